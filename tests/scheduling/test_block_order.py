"""Every -O1 schedule is a legal permutation, is timed truly, and is never worse."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.drawn_blocks import R3000A, ROCKET, blocks, processors, source_of
from support.order_checker import (
    NOP,
    Cost,
    Machine,
    Step,
    complaints,
    cycles_taken,
    read_back,
)

import pysched

MEMORY = st.sampled_from(["ordered", "plain"])


def judge(family, machine, target, steps, memory):
    source = source_of(family, machine, steps)
    cycles = []
    for level in (0, 1):
        result = pysched.schedule(source, target=target, level=level, memory=memory, repair=True)
        order = read_back(result.text, steps)
        assert not complaints(machine, steps, order, memory == "ordered"), source + result.text
        cycles.append(result.after.cycles)
        # After a return, the estimate adds a share of what is still in flight.
        if steps[-1].kind == "jump":
            assert cycles[-1] >= cycles_taken(machine, order), source + result.text
        else:
            assert cycles[-1] == cycles_taken(machine, order), source + result.text
    assert cycles[1] <= cycles[0], source + result.text


@pytest.mark.parametrize("target", ["rocket-rv32", "rocket-rv64"])
@given(blocks("riscv"), MEMORY)
def test_rocket(target, steps, memory):
    judge("riscv", ROCKET, target, steps, memory)


@settings(max_examples=200)
@given(blocks("mips"), MEMORY)
def test_r3000a(steps, memory):
    judge("mips", R3000A, "r3000a", steps, memory)


@settings(max_examples=10)
@given(blocks("mips", longest=200), MEMORY)
def test_blocks_longer_than_the_window(steps, memory):
    judge("mips", R3000A, "r3000a", steps, memory)


@pytest.mark.parametrize("family", ["riscv", "mips"])
@settings(max_examples=40)
@given(st.data())
def test_drawn_processors(family, data):
    machine, model = data.draw(processors(family))
    target = pysched.load_target(model)
    for _ in range(4):
        judge(family, machine, target, data.draw(blocks(family, 16)), data.draw(MEMORY))


LOAD = Step("lw x, 0(p)", "load", (("p", "base"),), ("x",), ("p", 0, 4))
USE = Step("add y, x, x", "alu", (("x", "alu"),), ("y",))
REDEFINE = Step("li x, 1", "alu", (), ("x",))
STORE = Step("sw z, 0(q)", "store", (("z", "store"), ("q", "base")), (), ("q", 0, 4))
OTHER_LOAD = Step("lw w, 4(q)", "load", (("q", "base"),), ("w",), ("q", 4, 4))
FROM_LO = Step("mflo v", "from hilo", (("lo", ""),), ("v",))
MULTIPLY = Step("mult z, z", "multiply", (("z", "multiply"),), ("hi", "lo"))
DIVIDE = Step("div u, z, z", "divide", (("z", "divide"),), ("u",))
RETURN = Step("jr ra", "jump")


@pytest.mark.parametrize(
    ("steps", "order", "complaint"),
    [
        ([LOAD, STORE], [LOAD], "permutation"),
        ([LOAD, STORE], [LOAD, STORE, STORE], "permutation"),
        ([LOAD], read_back("lw x, 4(p)", [LOAD]), "permutation"),
        ([LOAD, USE], [USE, LOAD], "read after write"),
        ([USE, REDEFINE], [REDEFINE, USE], "write after read"),
        ([LOAD, REDEFINE], [REDEFINE, LOAD], "write after write"),
        ([LOAD, STORE], [STORE, LOAD], "memory"),
        ([LOAD, OTHER_LOAD], [OTHER_LOAD, LOAD], "memory"),
        ([LOAD, USE], [LOAD, USE], "hazard"),
        ([FROM_LO, MULTIPLY], [FROM_LO, NOP, MULTIPLY], "hazard"),
        ([LOAD, RETURN], [RETURN, LOAD], "hazard"),
        ([USE, STORE, RETURN], [RETURN, USE, STORE], "jump"),
        ([USE, RETURN], [USE, RETURN], "jump"),
    ],
)
def test_the_checker_rejects_broken_schedules(steps, order, complaint):
    assert complaints(R3000A, steps, order) == {complaint}


def test_the_checker_lets_only_separate_plain_accesses_pass():
    assert not complaints(ROCKET, [STORE, OTHER_LOAD], [OTHER_LOAD, STORE], ordered_memory=False)
    assert complaints(ROCKET, [STORE, LOAD], [LOAD, STORE], ordered_memory=False) == {"memory"}


@pytest.mark.parametrize(
    ("machine", "order", "cycles"),
    [
        (ROCKET, [LOAD, USE], 3),
        (ROCKET._replace(advances=(("alu", ("load",), 1),)), [LOAD, USE], 2),
        (ROCKET._replace(advances=(("alu", ("store",), 1),)), [LOAD, USE], 3),
        (ROCKET, [DIVIDE, DIVIDE], 34),
        (Machine({}, width=2), [LOAD, STORE, OTHER_LOAD], 2),
        (Machine({"store": Cost(begins_group=True)}, width=2), [LOAD, STORE], 2),
        (Machine({"load": Cost(1, ((("m", "n"), 0, 3),))}, width=4), [LOAD] * 3, 4),
    ],
)
def test_the_checker_counts_latency_width_and_occupancy(machine, order, cycles):
    assert cycles_taken(machine, order) == cycles
