"""A function whose loops nest too deep is scheduled block by block, and keeps the contract."""

import random

import pytest
from support.listings import instructions

import pysched

MIPS = "r3000a"
TOO_DEEP = "scheduling is restricted in this function: its loops nest more than 64 deep"


def function(name, lines):
    return "\n".join([f".globl {name}", f"{name}:", *lines, "jr $31", ""])


def nest(depth, core="addu $2,$2,$3", prefix="$L"):
    heads = [f"{prefix}{level}: addiu $4,$4,4" for level in range(depth)]
    tails = [f"lw $3,0($4)\nbnez $3,{prefix}{level}" for level in reversed(range(depth))]
    return [*heads, core, *tails]


def gotos(count):
    goal = random.Random(1).randrange
    return [f"$L{n}: lw $3,0($4)\naddiu $4,$4,4\nbnez $3,$L{goal(count)}" for n in range(count)]


def confined(text, **options):
    result = pysched.schedule(text, target=MIPS, explain=True, **options)
    assert result.explanations
    return {each.function for each in result.explanations if TOO_DEEP in each.obstacles}


def mnemonics_by_block(result):
    pairs = ((each.block, each.text.split()[0]) for each in result.instructions)
    return sorted(pair for pair in pairs if pair[1] != "nop")


@pytest.mark.parametrize("level", [2, 3])
def test_only_the_function_past_the_limit_falls_back(level):
    text = function("at", nest(64, prefix="$La")) + function("past", nest(65))
    assert confined(text, level=level) == {"past"}


@pytest.mark.parametrize("lines", [nest(3000), gotos(3000)], ids=["nest", "gotos"])
def test_thousands_of_levels_get_block_scheduling(lines):
    text = function("f", lines)
    assert confined(text, abi=True, memory="noalias") == {"f"}
    by_blocks, whole = (pysched.schedule(text, target=MIPS, level=level) for level in (1, 3))
    assert mnemonics_by_block(whole) == mnemonics_by_block(by_blocks)
    assert pysched.check(whole.text, target=MIPS).is_clean


def test_its_blocks_are_still_scheduled():
    text = function("f", nest(200, "lw $8,0($5)\naddu $2,$2,$8\nli $9,1"))
    lines = instructions(pysched.schedule(text, target=MIPS).text)
    assert lines.index("addu $2,$2,$8") > lines.index("lw $8,0($5)") + 1


def test_a_delay_loop_at_the_bottom_stays():
    delay = "$Lwait: addiu $7,$7,1\naddiu $6,$6,-1\nbnez $6,$Lwait\nnop\n"
    text = function("f", nest(200, f".set noreorder\n{delay}.set reorder"))
    assert delay in pysched.schedule(text, target=MIPS).text


def test_a_register_is_live_through_a_chain_of_back_edges():
    """Only the first block reads `$9`, so no later one may put a value there."""
    rungs = [f"$L{n}: lw $3,0($4)\naddiu $4,$3,4\nbnez $3,$L{n - 1}" for n in range(1, 30)]
    text = function("f", ["$L0: sw $9,0($5)", *rungs, "li $9,1"])
    result = pysched.schedule(text, target=MIPS, abi=True)
    assert [line for line in instructions(result.text) if "$9" in line][:1] == ["sw $9,0($5)"]
    assert pysched.verify(text, result.text, target=MIPS, abi=True)


def test_reports_list_the_outer_levels_of_a_deep_nest():
    text = function("f", nest(70))
    assert [each.depth for each in pysched.loops(text, target=MIPS).loops] == list(range(1, 65))
    assert max(each.depth for each in pysched.analyze(text, MIPS).functions[0].loops) == 64
