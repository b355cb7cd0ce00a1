"""The exact search, against trying every order with the independent checker."""

import shlex
import sys
from itertools import permutations

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from ortools.sat.python import cp_model
from support.drawn_blocks import R3000A, ROCKET, blocks, processors, source_of
from support.effort import examples
from support.models import processor
from support.order_checker import Machine, Memory, complaints, cycles_taken, read_back
from support.tools import call

import pysched
from pysched import LoadShadow, MemoryRegion
from pysched.api.source import read_program
from pysched.flow.build import build_graph
from pysched.flow.frequency import estimate_frequencies
from pysched.passes.driver import prepare
from pysched.passes.exact.orders import movable_blocks
from pysched.passes.exact.search import search
from pysched.passes.exact.solver import Best, _Problem
from pysched.targets.riscv import writes as W

DOT_PRODUCT = """f:
1:  lw t0, 0(a0)
    lw t1, 0(a1)
    mul t0, t0, t1
    add a3, a3, t0
    addi a0, a0, 4
    addi a1, a1, 4
    bne a0, a2, 1b
    ret
"""


def searched(source, target, **options):
    """At level 0, so that the search has all the work to do."""
    return pysched.schedule(source, target=target, level=0, exact=20, repair=True, **options)


def first_bound(source, target):
    graph = build_graph(read_program(source, pysched.load_target(target)))
    estimate_frequencies(graph)
    problem = _Problem(movable_blocks(prepare(graph, 0, {}))[0], Best([], 200, 0))
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    assert solver.solve(problem.model) == cp_model.OPTIMAL
    return solver.value(problem.length)


def agrees_with_brute_force(machine, target, steps):
    steps = [step for step in steps if step.kind != "jump"]
    result = searched(source_of("riscv", machine, steps), target)
    order = read_back(result.text, steps)
    assert not complaints(machine, steps, order)
    legal = [each for each in permutations(steps) if not complaints(machine, steps, each)]
    fewest = min(cycles_taken(machine, each) for each in legal)
    (block,) = result.exact
    assert block.bound == block.cycles == cycles_taken(machine, order) == fewest


@examples(40)
@given(blocks("riscv", 6))
def test_the_optimum_on_rocket(steps):
    agrees_with_brute_force(ROCKET, "rocket-rv32", steps)


@examples(25)
@given(processors("riscv", most_gaps=0), st.lists(blocks("riscv", 5), min_size=2, max_size=2))
def test_the_optimum_on_drawn_processors(drawn, some_blocks):
    machine, model = drawn
    for steps in some_blocks:
        agrees_with_brute_force(machine, model, steps)


@examples(40)
@given(blocks("mips", 12))
def test_hazards_and_slots_stay_right(steps):
    result = searched(source_of("mips", R3000A, steps), "r3000a")
    order = read_back(result.text, steps)
    assert not complaints(R3000A, steps, order)
    assert result.exact[0].bound <= cycles_taken(R3000A, order) == result.exact[0].cycles


@pytest.mark.parametrize("target", ["r3000a", "rocket-litex", "sifive-u74", "vexriscv"])
@examples(15)
@given(st.data())
def test_no_order_beats_the_bound(target, data):
    """Also in loops, and with rules of the pipeline that the solver is not told."""
    family = "mips" if target == "r3000a" else "riscv"
    body = [step.text for step in data.draw(blocks(family, 5)) if step.kind != "jump"]
    mark = "$" * (family == "mips")
    ending = data.draw(st.sampled_from([f"bnez {mark}t0, 2b", f"beqz {mark}t1, 1f", "j g"]))
    source = "\n".join(["f:", "2:", *body, ending, f"1: sw {mark}t0, 0({mark}t1)", ""])
    graph = build_graph(read_program(source, pysched.load_target(target)))
    estimate_frequencies(graph)

    def compare(local):
        block = movable_blocks(local)[0]
        pairs, cycles = block.precedences(), []
        for order in permutations(range(block.count)):
            after = order[order.index(block.jump) + 1 :]
            if len(after) <= block.delay_slots and all(map(block.fits_slot, after)):
                is_legal = all(order.index(one) < order.index(other) for one, other in pairs)
                cycles += [block.cycles_of(order)] if is_legal else []
        assert search(block, 20).bound == min(filter(None, cycles))

    compare(prepare(graph, 0, {}))


@examples(20)
@given(blocks("riscv", 7))
def test_the_solver_knows_the_shadow_of_a_load(steps):
    """Its own bound is the optimum, without an order being timed and ruled out."""
    steps = [step for step in steps if step.kind in ("alu", "load", "narrow load", "store")]
    assume(len(steps) > 1)
    machine = Machine({}, memory=Memory(7, hides=5, back_to_back=2))
    target = processor(
        MemoryRegion(0, 1 << 20, load=7, usual=True), LoadShadow(W.LDW, hides=5, back_to_back=2)
    )
    assert first_bound(source_of("riscv", machine, steps), target) == min(
        cycles_taken(machine, order)
        for order in permutations(steps)
        if not complaints(machine, steps, order)
    )


@pytest.mark.parametrize(
    ("body", "cycles"),
    [
        ("div a0, a1, a2; addi a3, a3, 1; addi a4, a4, 1", 34 + 2),
        ("1: addi a1, a1, -1; lw a0, 0(a0); bnez a1, 1b", 3 + 1),
        ("1: bnez a1, 2f; 2: lw a0, 0(a0); j 2b", 2 + 1),
    ],
)
def test_the_solver_knows_blocking_and_the_cost_of_a_branch(body, cycles):
    assert first_bound(f"f: {body}\n", "vexriscv") == cycles


def test_a_loop_is_timed_in_its_steady_state():
    seen = []
    result = searched(DOT_PRODUCT, "rocket-rv32", progress=lambda *report: seen.append(report))
    (loop,) = result.exact
    assert (loop.function, loop.is_loop, loop.listed, loop.cycles) == ("f", True, 11, 9)
    assert str(loop) == "<input>:2: loop of 7, 11 -> 9 cycles, optimal"
    assert seen == [(loop, 1, 1)]


def test_without_time_there_is_still_a_schedule_and_a_bound():
    result = pysched.schedule(DOT_PRODUCT, target="rocket-rv32", level=0, exact=1e-9)
    assert result.text == DOT_PRODUCT
    assert str(result.exact[0]).endswith("11 -> 11 cycles, at least 7")


@pytest.mark.parametrize("seconds", [0, -1, float("nan"), float("inf"), True])
def test_a_senseless_limit_is_refused(seconds):
    with pytest.raises(pysched.PyschedError, match="positive number of seconds"):
        pysched.schedule(DOT_PRODUCT, target="rocket-rv32", exact=seconds)


def test_the_command_shows_its_progress(tmp_path):
    (tmp_path / "dot.s").write_text(DOT_PRODUCT)
    command = "-m pysched schedule --target rocket-rv32 -O0 --exact dot.s".split()
    done = call(shlex.quote(sys.executable), *command, cwd=tmp_path)
    assert "[1/1] dot.s:2: loop of 7, 11 -> 9 cycles, optimal" in done.stderr
    assert "1 of 1 blocks are optimal" in done.stderr
    assert done.stdout != DOT_PRODUCT
