"""Real compiler output under many options: it assembles, does the same, and still unwinds."""

import re
from pathlib import Path

import pytest
from support.tools import ASSEMBLERS, COMPILERS, TARGETS, compile_c
from support.traced_runs import OTHERS, PRESERVED, runs
from support.unwinding import false_rules

import pysched

SOURCE = Path(__file__).with_name("constructs.c")
VALUES = {name: 11 * number for number, name in enumerate(PRESERVED + OTHERS)}
BUILDS = [
    *((target, "gcc", "-O2 -DJUMPS_BACK") for target in TARGETS),
    *((target, "clang", "-Oz -mno-outline" if "rv" in target else "-Oz") for target in TARGETS),
    ("r3000a", "gcc", "-O0"),
    ("r3000a", "gcc", "-Os -mno-explicit-relocs -mno-split-addresses"),
    ("r3000a", "gcc", "-O2 -mabicalls"),
    ("r3000a", "clang", "-O3"),
    ("r3000a", "clang", "-O2 -mllvm -force-mips-long-branch"),
    ("rocket-rv32", "gcc", "-O1 -fno-omit-frame-pointer -mcmodel=medany -mexplicit-relocs -mrelax"),
    ("rocket-rv32", "clang", "-O2 -fPIC"),
    ("rocket-rv64", "gcc", "-Os -march=rv64gc -fPIC"),
    ("rocket-rv64", "clang", "-Oz -march=rv64gc -mcmodel=medany -mrelax"),
]


def assembler_for(target, compiler, flags):
    """GNU as takes GCC's output, and LLVM's assembler takes clang's."""
    gnu = f"{ASSEMBLERS[target]} --fatal-warnings" + " -march=rv64gc" * ("rv64gc" in flags)
    llvm = f"{COMPILERS[target]['clang']} {flags} -w -g0 -c -x assembler -"
    return gnu if compiler == "gcc" else llvm


def observed(target, text, assembler):
    (run,) = runs(target, text, [VALUES], assembler)
    result = run.registers["v0" if target == "r3000a" else "a0"]
    return result, [run.registers[name] for name in PRESERVED], run.accesses, run.strays


@pytest.mark.parametrize(("target", "compiler", "flags"), BUILDS)
def test_it_does_the_same(target, compiler, flags):
    source = compile_c(target, compiler, SOURCE, flags)
    output = pysched.schedule(source, target=target).text
    assert output != source
    assert pysched.check(output, target=target).is_clean
    assembler = assembler_for(target, compiler, flags)
    assert observed(target, output, assembler) == observed(target, source, assembler)


@pytest.mark.parametrize("target", ["r3000a", "rocket-rv64"])
def test_the_exact_search_keeps_its_meaning(target):
    source = compile_c(target, "gcc", SOURCE, "-O2 -fno-schedule-insns -fno-schedule-insns2")
    result = pysched.schedule(source, target=target, level=0, exact=5)
    assert any(block.cycles < block.listed for block in result.exact)
    assert observed(target, result.text, None) == observed(target, source, None)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_debug_data_changes_no_instruction_and_stays_true(target, compiler):
    source = compile_c(target, compiler, SOURCE, "-O2 -g -fasynchronous-unwind-tables")
    output = pysched.schedule(source, target=target).text
    assembler = assembler_for(target, compiler, "")
    (before, _), (after, checked) = (false_rules(target, s, assembler) for s in (source, output))
    assert checked > 1000
    assert after.keys() <= before.keys()

    plain = compile_c(target, compiler, SOURCE, "-O2 -fasynchronous-unwind-tables")
    if mnemonics(plain) == mnemonics(source):
        assert mnemonics(pysched.schedule(plain, target=target).text) == mnemonics(output)


def mnemonics(text):
    return re.findall(r"^\t([a-z]\S*)", text, re.MULTILINE)


def test_a_false_unwind_rule_is_noticed():
    source = compile_c("rocket-rv32", "gcc", SOURCE, "-O2 -g")
    before, _ = false_rules("rocket-rv32", source)
    after, _ = false_rules("rocket-rv32", source.replace(".cfi_offset 9,", ".cfi_offset 8,"))
    assert after.keys() - before.keys()
