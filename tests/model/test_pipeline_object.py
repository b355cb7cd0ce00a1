"""Issuing instructions from a script."""

import gc

import pytest
from hypothesis import given, settings
from support.listings import IDEAL
from support.models import code, named, processor, processors, steps

from pysched import PyschedError, load_target
from pysched.analysis.machine_code import straight_line
from pysched.api.pipeline import Issued, Pipeline
from pysched.api.source import read_program
from pysched.model import WriteRes
from pysched.targets.riscv import writes as W


@pytest.mark.parametrize(
    ("target", "features", "text", "expected"),
    [
        ("rocket-rv64", "", "mul a0,a1,a2; add a3,a1,a1", (0, "", "")),
        ("rocket-rv64", "", "mul a0,a1,a2; ld a1,0(sp); add a3,a1,a0", (2, "operand", "a0")),
        ("rocket-rv64", "", "div a0,a1,a2; div a3,a1,a2", (32, "unit", "IDiv")),
        ("rocket-rv64", "+in-order-writeback", "div a0,a1,a2; nop", (31, "rule", "WritebackOrder")),
        ("rocket-litex", "", "fld fa0,0(sp); fld fa0,8(sp)", (3, "overwrite", "fa0")),
        ("rocket-litex", "", "sd a0,0(sp); ld a1,0(sp)", (5, "rule", "LoadAfterStore")),
        ("sifive-u74", "", "ld a0,0(sp); ld a1,8(sp)", (1, "unit", "PipeA")),
    ],
)
def test_a_stall_has_its_cause(target, features, text, expected):
    assert steps(target, text, features)[-1][2:5] == expected


def test_a_group_boundary_is_a_cause():
    toy = processor(named("Alone", WriteRes(W.IMul, begin_group=True)), issue_width=2)
    assert steps(toy, "nop; mul a0,a1,a2")[-1][2:5] == (1, "group", "issue group")


@pytest.mark.parametrize("partner", ["ld a1,0(sp)", "mul a1,a2,a2", "add a1,a2,a2"])
def test_an_addition_pairs_with_work_for_either_pipe(partner):
    assert [step.cycle for step in steps("sifive-u74", f"add a0,a2,a3; {partner}")] == [0, 0]


def test_hazards_are_closed_with_nops_and_values_choose_the_timing():
    pipeline = Pipeline("r3000a", IDEAL)
    pipeline.issue("lw $t0, 0($a0)")
    assert pipeline.issue("mult $t0, $t1", [5]) == Issued(2, 9, 0, "", "", 1, "LoadDelay")
    assert pipeline.issue("mflo $v0").cycle == 9
    assert (pipeline.cycle, pipeline.instructions, pipeline.total_cycles) == (10, 4, 11)


def test_a_macro_issues_all_its_parts():
    pipeline = Pipeline("rocket-rv32")
    assert pipeline.issue("li a0, 0x12345678").cycle == 1
    assert pipeline.instructions == 2


def test_peek_copy_and_reset():
    pipeline = Pipeline("r3000a")
    pipeline.issue("lw $t0, 0($a0)")
    assert pipeline.peek("move $t1, $t0") == pipeline.peek("move $t1, $t0")
    other = pipeline.copy()
    for offset in range(300):  # the copy must keep the load alive on its own
        pipeline.issue(f"sw $t2, {offset}($a1)")
    pipeline.reset()
    gc.collect()
    assert other.issue("move $t1, $t0").nops == 1
    assert pipeline.issue("move $t1, $t0") == Issued(0, 1, 0, "", "", 0, "")


@pytest.mark.parametrize(
    ("text", "values"),
    [("", ()), ("nop; nop", ()), ("frob a0", ()), ("add a0,a1", ()), (None, ()), ("nop", [1.5])],
)
def test_bad_input_changes_nothing(text, values):
    pipeline = Pipeline("rocket-rv64")
    with pytest.raises(PyschedError):
        pipeline.issue(text, values)
    assert (pipeline.cycle, pipeline.instructions) == (0, 0)


@settings(max_examples=60)
@given(processors(), code)
def test_asking_why_changes_no_cycle(toy, text):
    pipeline = Pipeline(toy)
    issued = [pipeline.issue(line) for line in text.split(";") * 3]
    line = straight_line(read_program(f"{text}\n", load_target(toy)))
    assert pipeline.total_cycles == line.total_cycles(3)
    assert [step.cycle for step in issued] == sorted(max(0, step.cycle) for step in issued)
    assert all(bool(step.stall) == bool(step.cause) for step in issued)


@pytest.mark.parametrize(
    ("text", "each"),
    [
        ("1: addiu $t0,$t0,-1; bnez $t0,1b", 3),
        ("1: addiu $t1,$t1,-1; bnez $t0,1b", 2),
        (".set noreorder; 1: bnez $t0,1b; addiu $t0,$t0,-1", 2),
        ("lw $t0,0($a0); addu $t1,$t1,$t0", 3),
    ],
)
def test_a_straight_line_has_the_nops_that_the_assembler_adds(text, each):
    program = read_program(f"{text}\n", load_target("r3000a", IDEAL))
    assert straight_line(program).total_cycles(100) == 100 * each + 1


def test_an_empty_line_takes_no_cycles():
    assert straight_line(read_program("\n", load_target("r3000a"))).total_cycles(1 << 60) == 0
