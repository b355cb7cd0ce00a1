"""What `analyze` finds, against llvm-mca's timelines, real runs and worked examples."""

import dataclasses
import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import corpus
from support.effort import examples
from support.executables import executable
from support.tools import TARGETS, call

import pysched

REGISTERS = st.sampled_from(["a0", "a1", "a2", "a3"])
OPERATIONS = st.builds(
    str.format,
    st.sampled_from(
        ["add {}, {}, {}", "mul {}, {}, {}", "div {}, {}, {}", "addi {}, {}, 1", "lbu {}, 0(sp)"]
    ),
    REGISTERS,
    REGISTERS,
    REGISTERS,
)
BODIES = st.lists(OPERATIONS, min_size=1, max_size=10).map("\n".join)


def function(text, target="rocket-rv32"):
    return pysched.analyze(f".globl f\nf:\n{text}\n", target)["f"]


def lines(region, chain):
    return [region.steps[index].line for index in chain.steps]


@examples(30)
@given(BODIES, st.sampled_from(["rocket-rv64", "sifive-u74"]))
def test_a_straight_line_has_llvm_mcas_timeline(body, target):
    command = f"llvm-mca-22 -mtriple=riscv64 -mcpu={target} -mattr=+m -iterations=1 -json"
    report = json.loads(call(command, "-timeline", "-timeline-max-cycles=0", input=body).stdout)
    expected = report["CodeRegions"][0]
    analysis = pysched.analyze(
        f"{body}\n", target, features="+in-order-writeback", block=True, iterations=1
    )
    assert analysis.total_cycles == expected["SummaryView"]["TotalCycles"]
    assert [step.cycle for step in analysis.functions[0].steps] == [
        row["CycleIssued"] for row in expected["TimelineView"]["TimelineInfo"]
    ]


@examples(20)
@given(body=BODIES, target=st.sampled_from(["rocket-rv64", "sifive-u74"]))
def test_an_iteration_takes_what_it_takes_in_a_run(tmp_path, body, target):
    text = f"1: {body}\n addi t0, t0, -1\n bnez t0, 1b"
    short, long = (
        pysched.run(executable(tmp_path, "rocket-rv64", f"li t0, {count}\n{text}"), target)
        for count in (30, 90)
    )
    (loop,) = function(text, target).loops
    assert loop.cycles == pytest.approx((long.cycles - short.cycles) / 60)
    assert loop.stalls == pytest.approx((long.stalls - short.stalls) / 60)


@given(BODIES)
def test_the_recurrence_is_the_pace_of_a_machine_without_limits(body):
    latencies = {"add": 1, "addi": 1, "mul": 4, "div": 33, "lbu": 3}
    ready, finished = {}, []
    for _ in range(1201):
        for mnemonic, result, *sources in map(str.split, body.replace(",", "").splitlines()):
            ready[result] = latencies[mnemonic] + max(ready.get(each, 0) for each in sources)
        finished.append(max(ready.values()))
    (line,) = pysched.analyze(f"{body}\n", "rocket-rv32", block=True).functions
    pace = (finished[1200] - finished[600]) / 600
    assert (line.recurrence.cycles if line.recurrence else 0) == pytest.approx(pace)


def test_a_recurrence_may_span_iterations_and_memory():
    swapping = "1: mul a2, a0, a0\n mv a0, a1\n mv a1, a2\n bnez a3, 1b"
    (loop,) = function(swapping).loops
    assert (loop.recurrence.cycles, lines(loop, loop.recurrence)) == (3, [3, 4, 5])
    in_memory = "1: lw a1, 8(a0)\n mul a1, a1, a1\n sw a1, 8(a0)\n{}\n bnez a3, 1b"
    assert function(in_memory.format("")).loops[0].recurrence.cycles == 7
    assert function(in_memory.format("addi a0, a0, 4")).loops[0].recurrence.cycles == 1
    moving = in_memory.replace("sw a1, 8", "sw a1, 12").format("addi a0, a0, 4")
    assert function(moving).loops[0].recurrence.cycles == 7


def test_each_stall_names_its_producer_or_its_unit():
    region = function("lw a0, 0(a0)\n div a1, a0, a0\n rem a2, a3, a3\n ret")
    stalls = [step.stall for step in region.steps if step.stall]
    assert [(s.cycles, s.kind, s.subject, s.culprit) for s in stalls] == [
        (1, "operand", "a0", 0),
        (32, "unit", "IDiv", 1),
    ]
    assert (region.cycles, region.stalls, region.pressure["IDiv"]) == (37, 33, 66)
    assert (region.critical_path.cycles, lines(region, region.critical_path)) == (35, [3, 4])


def test_a_block_waits_for_the_one_that_leads_to_it_and_not_its_neighbour():
    region = function("mul a0, a0, a0\n j 2f\n1: div a0, a1, a1\n ret\n2: addi a0, a0, 1\n j 1b")
    assert [(step.line, step.stall.culprit) for step in region.steps if step.stall] == [(7, 0)]


def test_results_are_ready_after_a_call():
    region = function("div s0, a0, a0\n jal g\n mv a0, s0\n tail h")
    assert (region.stalls, region.calls) == (0, 1)


def test_a_loop_goes_the_likely_way_and_through_inner_loops_once():
    outer, inner = function("""
        .Louter: beqz a0, .Lrare
        .Linner: addi a1, a1, -1
                 bnez a1, .Linner
        .Lback:  bnez a2, .Louter
                 ret
        .Lrare:  div a0, a0, a0
                 j .Lback""").loops
    assert (outer.name, outer.depth, outer.cycles) == (".Louter", 1, 4)
    assert (inner.name, inner.depth, inner.cycles) == (".Linner", 2, 2)


def test_the_nops_that_gnu_as_adds_are_counted(tmp_path):
    text = "lw $2, 0($4)\n addu $2, $2, $2\n beqz $2, f\n li $3, 0x12345678\n move $5, $3\n jr $31"
    (tmp_path / "f.s").write_text(f".globl f\nf:\n{text}\n")
    written = pysched.analyze(tmp_path / "f.s", "r3000a")["f"]
    code = corpus.assemble("r3000a", "gcc", tmp_path / "f.s", tmp_path / "f.o")
    assembled = pysched.analyze(code, "r3000a")["f"].steps[: written.instructions]
    assert [step.is_nop for step in written.steps] == [step.is_nop for step in assembled]
    assert (written.cycles, written.nops) == (9 + 6, 2)  # the load takes 8 cycles, not 2
    assert assembled[2].place == ".text+0x8"


def test_a_hazard_is_shown_and_in_a_straight_line_closed():
    text = ".set noreorder\n mflo $2\n mult $4, $5\n"
    assert function(text, "r3000a").steps[1].hazard.name == "HiLoOverwrite"
    (line,) = pysched.analyze(text, "r3000a", block=True, iterations=1).functions
    assert (line.steps[1].cycle, line.steps[1].stall.kind) == (3, "hazard")


@pytest.mark.parametrize("target", TARGETS)
def test_assembly_and_its_executable_have_the_same_loops(tmp_path, target):
    source = corpus.assembly(target, "clang-O2", "dsp")
    results = [
        pysched.analyze(each, target, functions=["main"])["main"]
        for each in (source, corpus.link(target, "clang-O2", source, tmp_path / "dsp.elf"))
    ]
    written, linked = ([(loop.cycles, loop.causes) for loop in each.loops] for each in results)
    assert written == linked != []


def test_a_table_among_the_code_takes_no_time():
    assert function("la a0, .Ltable\n ret\n.Ltable: .word 1, 2\n .word 3").instructions == 3


def test_a_jump_to_the_functions_own_name_is_a_loop():
    (loop,) = function("lw a0, 0(a0)\n bnez a0, f\n ret").loops
    assert (loop.name, loop.cycles, loop.recurrence.cycles) == ("f", 3, 2)


def test_details_that_were_never_read_survive_pickling_and_comparing():
    text = "f: lw a2, 0(a0); mul a3, a3, a2; addi a0, a0, 4; bne a0, a1, f; ret\n"
    first, second, third = (pysched.analyze(text, "rocket-rv32") for _ in range(3))
    restored = pickle.loads(pickle.dumps(first))
    assert restored["f"].loops[0].recurrence.steps == [1]
    assert restored == second
    assert third.to_json() == dataclasses.asdict(second)
    assert not hasattr(third["f"], "stepz")
