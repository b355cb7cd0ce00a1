"""`schedule -O3`, judged by running the code before and after."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.random_loops import Machine, random_loop
from support.tools import ASSEMBLERS, TARGETS, call

import pysched

DOT = (Path(__file__).parents[2] / "examples" / "dot.s").read_text()
PRAGMAS = ["", "", "", "2", "3", "4", "8", "full"]


def compare(target, case, folder, **options):
    text = pysched.schedule(case.text, target=target, repair=True, **options).text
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


def test_a_loop_that_culls_turns_round_while_it_waits():
    """The exit test comes between the command and the read of its result."""
    result = pysched.schedule(CULLING, target="r3000a", level=3, unroll_factor=1, verify=True)
    waits = [part.partition("mfc2")[0] for part in result.text.split("cop2")[1:]]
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
    assert (growth - 0.01) * result.before.size <= result.after.size - result.before.size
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
