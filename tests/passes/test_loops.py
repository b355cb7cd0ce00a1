"""`schedule -O3`, judged by running the code before and after."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.random_loops import Case, Machine, random_loop
from support.tools import ASSEMBLERS, TARGETS, call

import pysched
from pysched.passes.loops.budget import Offer, share_budget

DOT = (Path(__file__).parents[2] / "examples" / "dot.s").read_text()
PRAGMAS = ["", "", "", "2", "3", "4", "8", "full"]


def compare(target, case, folder, model=None, **options):
    text = pysched.schedule(case.text, target=model or target, repair=True, **options).text
    assert pysched.check(text, target=target).is_clean, text
    before, after = (Machine(target, each, folder) for each in (case.text, text))
    for values in case.inputs:
        if expected := before.run(*values):
            found = after.run(*values)
            assert found and found[:2] == expected[:2], f"{values}\n{case.text}\n{text}"


@pytest.mark.parametrize("target", TARGETS)
@settings(max_examples=60)
@given(seed=st.integers(0, 1 << 30), pragma=st.sampled_from(PRAGMAS))
def test_results_and_accesses_stay_the_same(target, tmp_path_factory, seed, pragma):
    case = random_loop(target, seed, pragma)
    compare(target, case, tmp_path_factory.getbasetemp(), level=3, abi=True)


@settings(max_examples=60)
@given(seed=st.integers(0, 1 << 30), model=st.sampled_from(["cv32e40p", "vexriscv"]))
def test_so_they_do_where_branches_cost(tmp_path_factory, seed, model):
    case = random_loop("rocket-rv32", seed)
    compare("rocket-rv32", case, tmp_path_factory.getbasetemp(), model, level=3, abi=True)


@pytest.mark.parametrize("target", TARGETS[:2])
@settings(max_examples=40)
@given(seed=st.integers(0, 1 << 30), level=st.sampled_from([2, 3, 3]), abi=st.booleans())
def test_a_loop_that_culls_stays_the_same(target, tmp_path_factory, seed, level, abi):
    case, folder = random_loop(target, seed, culls=True), tmp_path_factory.getbasetemp()
    compare(target, case, folder, level=level, abi=abi, unroll_factor=1)


CULLING = """
.globl f
f:  move $v1, $0
.Lnext:
    lwc2 $0, 0($a0)
    lwc2 $1, 4($a0)
    cop2 0x180001
    mfc2 $v0, $19
    blez $v0, 1f
    addiu $v1, $a1, 4
    swc2 $14, 0($v1)
    lw $v1, 8($a0)
    sw $v1, 0($a1)
1:  addiu $a0, $a0, 12
    addiu $a1, $a1, 8
    bne $a0, $a2, .Lnext
    jr $ra
"""


@pytest.mark.parametrize("start", ["move $v1, $0", "addiu $a2, $a0, 600"])
def test_a_loop_that_culls_turns_round_while_it_waits(start):
    """The exit test comes between the loads for a command and the read of its result."""
    text = CULLING.replace("move $v1, $0", start)
    result = pysched.schedule(text, target="r3000a", level=3, unroll_factor=1, verify=True)
    waits = [part.partition("mfc2")[0] for part in result.text.split("lwc2")[1:]]
    assert any("bne" in wait for wait in waits)


def test_without_growing_its_increments_pass_the_culled_work():
    text = pysched.schedule(CULLING, target="r3000a", verify=True).text
    assert text.partition("blez")[0].count("addiu") == 2 == text.count("addiu")
    assert re.findall(r"(-?\d)\(", text.partition("blez")[2]) == ["-4", "-4", "-8"]


def scheduled(text, **options):
    return pysched.schedule(text, target="rocket-rv32", level=3, **options)


@pytest.mark.parametrize("factor", [1, 4])
def test_the_dot_product_has_no_stall(factor):
    """The first loop is the pipelined kernel, or the unrolled loop."""
    text = scheduled(DOT, unroll_factor=factor).text
    loop = pysched.loops(text, target="rocket-rv32").loops[0]
    assert loop.induction_variables[0].step == 4 * factor
    assert loop.cycles == loop.size / 4


@pytest.mark.parametrize("growth", [0, 0.05, 0.15])
def test_growth_stays_within_the_budget(growth):
    text = "".join(DOT.replace("dot", f"dot{n}").replace("next", f"next{n}") for n in range(1000))
    result = scheduled(text, growth=growth)
    # Later passes shrink what the budget bought.
    assert 0.85 * growth * result.before.size <= result.after.size - result.before.size
    assert result.after.size <= (1 + growth) * result.before.size


def with_pragma(value, text=DOT):
    return text.replace(".Lnext:", f".Lnext:\n\t# pysched: unroll={value}")


def test_pragmas_are_obeyed():
    counted = DOT.replace("li\ta3, 0", "li\ta3, 0\n\taddi\ta2, a0, 80")
    assert scheduled(with_pragma("none")).text.count("mul") == 1
    assert scheduled(with_pragma(8)).text.count("mul") == 8 + 1
    assert scheduled(with_pragma(5, counted)).text.count("mul") == 5
    full = scheduled(with_pragma("full", counted)).text
    assert (full.count("mul"), full.count("bne")) == (20, 0)


def test_a_pragma_that_cannot_be_obeyed_gives_a_warning():
    (warning,) = scheduled(with_pragma("full")).warnings
    assert str(warning).startswith("<input>:9:")
    assert "the trip count is not a constant" in warning.message


def test_a_test_that_is_unknown_on_the_first_trip_gives_no_count():
    loop = "beqz a1,2f\nlw a2,0(a0)\nadd a3,a3,a2\naddi a0,a0,4\nli a1,0\nsrli t0,t0,1\nbnez t0,1b"
    text = scheduled(f"f:\nli t0,8\n1:\n# pysched: unroll=full\n{loop}\n2:\nret\n").text
    assert "beqz a1" in text


def test_an_object_may_end_the_address_space():
    """At 0xfffffff0 the limit wraps to 0, and the loop runs once."""
    loop = ".L1:\nsw a1,0(a0)\naddi a0,a0,4\nbltu a0,a2,.L1\n"
    text = f"f:\nlui a0,%hi(ports)\naddi a0,a0,%lo(ports)\naddi a2,a0,16\n{loop}ret\n"
    after = pysched.schedule(text, target="rocket-rv32", level=3, abi=True, verify=True).text
    assert re.search("bltu|bgeu", after)


@pytest.mark.parametrize("value", ["0", "65", "-1", "four", "", "9" * 5000])
def test_a_bad_pragma_is_refused(value):
    with pytest.raises(pysched.AssemblyError, match=r"<input>:9:.*cannot unroll by"):
        scheduled(with_pragma(value))


def test_branches_stay_in_reach(tmp_path):
    """GNU as would add a jump for a branch that no longer reaches."""
    filler = "\taddi\ta3, a3, 1\n" * 950
    text = DOT.replace(".Lnext:", f"\tbeqz\ta2, .Lend\n{filler}.Lnext:").replace(
        "\tmv", ".Lend:\n\tmv"
    )
    (tmp_path / "far.s").write_text(scheduled(with_pragma(64, text)).text)
    call(ASSEMBLERS["rocket-rv32"], tmp_path / "far.s", "-o", tmp_path / "far.o")
    assert "\tj\t" not in call("llvm-objdump-22 -d", tmp_path / "far.o").stdout


SUM = """
f:  lui a3, %hi(scale)
    li a2, 0
.Lnext:
    lw a4, 0(a0)
    lw a5, %lo(scale)(a3)
    addi a0, a0, 4
    mul a4, a4, a5
    add a2, a2, a4
    bne a0, a1, .Lnext
    mv a0, a2
    ret
"""
MIPS_SUM = """
f:  {before}
.Lnext:
    {inside}
    sw $a2, %lo(port)($v1)
    addiu $a2, $a2, 1
    bne $a2, $a1, .Lnext
    jr $ra
"""


def for_small_core(text, **options):
    return pysched.schedule(text, target="cv32e40p", level=3, abi=True, verify=True, **options).text


def test_a_loop_that_names_a_symbol_is_unrolled():
    assert for_small_core(SUM).count("%lo(scale)") == 4 + 1


@pytest.mark.parametrize("place", ["inside", "before"])
def test_on_mips_the_halves_of_an_address_are_copied_only_together(place):
    parts = {"before": "", "inside": "", place: "lui $v1, %hi(port)"}
    text = pysched.schedule(
        MIPS_SUM.format(**parts), target="r3000a", level=3, abi=True, verify=True
    ).text
    assert text.count("%hi") == text.count("%lo")
    assert (text.count("%lo") > 1) == (place == "inside")


def test_a_search_is_unrolled_where_taken_branches_cost():
    search = "f:\n.Lnext:\nlbu a1,0(a0)\naddi a0,a0,1\nbnez a1,.Lnext\nret\n"
    assert for_small_core(search).count("lbu") == 4
    assert scheduled(search, abi=True).text.count("lbu") == 1


SHARED_HEADER = """
f:  li t0, 0
header:
    lw t1, 0(a4)
    addi a4, a4, 4
    addi t0, t0, 1
    add a0, a0, t1
    li t2, 8
    bne t0, t2, header
    sw a0, 0(a5)
    li t0, 0
    addi a2, a2, 1
    bne a2, a3, header
    ret
"""


def test_an_inner_loop_that_shares_its_header_is_counted_and_unrolled(tmp_path):
    (loop,) = pysched.loops(SHARED_HEADER, target="cv32e40p").loops
    assert (loop.trip_count, loop.blocks, loop.advice) == (8, 1, "full")
    text = pysched.schedule(SHARED_HEADER, target="cv32e40p", level=3).text
    assert (text.count("lw"), text.count("bne"), text.count("sw")) == (8, 1, 1)
    compare("rocket-rv32", Case(SHARED_HEADER, [(0, 1), (2, 7)]), tmp_path, "cv32e40p", level=3)


def test_a_function_that_fills_the_cache_is_not_unrolled():
    def copies(target, padding):
        text = SUM.replace("    mv a0", "    xor a2, a2, a1\n" * padding + "    mv a0")
        return pysched.schedule(text, target=target, level=3, abi=True).text.count("mul")

    assert copies("vexriscv", 0) > 2 >= copies("vexriscv", 1024)
    assert copies("cv32e40p", 0) == copies("cv32e40p", 1024)


def test_the_budget_goes_to_the_most_gain_for_a_byte():
    offers = {1: [Offer(10, 100, "big"), Offer(6, 20, "small")], 2: [Offer(5, 50, "other")]}
    assert share_budget(offers, 10) == {}
    assert share_budget(offers, 100) == {1: "small", 2: "other"}
    assert share_budget(offers, 150) == {1: "big", 2: "other"}


@pytest.mark.parametrize(("fillers", "between"), [(1, 0), (2, 0), (10, 5)])
def test_loads_go_back_to_back_unless_a_shadow_can_be_filled(fillers, between):
    work = "".join(f"addiu ${8 + n}, $a2, {n}\n" for n in range(fillers))
    text = f"f:\nlw $2, 0($a0)\n{work}lw $3, 4($a0)\nsw $2, 0($a1)\nsw $3, 4($a1)\nsyscall\n"
    result = pysched.schedule(text, target="r3000a", level=1).text
    assert min(result.split("lw")[1].count("\n") - 1, 5) == between


REENTERED = (
    "f:|.L1:|addi t0,t0,-1|bltz t0,.L3|.L2:|{}j .L1"
    "|.L3:|lw t0,0(a0)|addi a0,a0,4|sw t1,0(a1)|bnez t0,.L2|ret|"
).replace("|", "\n")


def test_a_delay_that_is_entered_again_at_its_jump_stays_as_it_is():
    text = pysched.schedule(REENTERED.format(""), target="vexriscv", level=3, abi=True).text
    assert text.partition(".L3:")[0] == REENTERED.format("").partition(".L3:")[0]


def test_a_counting_loop_that_rotation_lays_bare_is_not_unrolled():
    code = REENTERED.format("addi t1,t1,1\n")
    text = pysched.schedule(code, target="vexriscv", level=3, abi=True).text
    assert {line.split(",")[-1] for line in text.splitlines() if "t0,t0," in line} == {"-1"}
