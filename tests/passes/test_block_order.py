"""Every schedule of a block is a legal order, is timed truly, and is never worse.

At -O2 registers and offsets may change too, as long as each instruction gets the same values.
"""

import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st
from support.drawn_blocks import (
    IDEAL_R3000A,
    R3000A,
    ROCKET,
    VEXRISCV,
    blocks,
    processors,
    source_of,
)
from support.effort import examples
from support.listings import IDEAL
from support.order_checker import (
    NOP,
    Cost,
    Machine,
    Step,
    complaints,
    cycles_taken,
    read_back,
    read_rewritten,
    rewritten_complaints,
)

import pysched
from pysched import Hazard, WriteRes
from pysched.model import JumpCost, LoadShadow, Replay
from pysched.targets.mips import r3000a
from pysched.targets.mips import writes as mips
from pysched.targets.riscv import rocket, vexriscv
from pysched.targets.riscv import writes as riscv


class NoReplay(vexriscv.VexRiscv):
    """The checker knows no replays, and the drawn blocks have no doubleword loads."""

    @Replay(riscv.LDD, after=[riscv.STD], distance=1, penalty=1)
    class LoadAfterStore: ...

    @JumpCost(jump=0, indirect=0)
    class Jumps: ...


MEMORY = st.sampled_from(["ordered", "plain"])
# The blocks to draw, the checker's description of the processor, and the model with its features.
CASES = {
    "rocket-rv32": ("riscv", ROCKET, "rocket-rv32", ""),
    "rocket-rv64": ("riscv", ROCKET, "rocket-rv64", ""),
    "floating point": ("float", ROCKET, "rocket-rv64", ""),
    "r3000a": ("mips", R3000A, "r3000a", ""),
    "gte": ("gte", R3000A, "r3000a", ""),
    "ideal": ("mips", IDEAL_R3000A, "r3000a", IDEAL),
    "blocking": ("riscv", VEXRISCV, NoReplay, ""),
}


def faults(family, machine, target, steps, memory, level):
    """Return what is wrong with the schedule at `level`, its cycles, and its text."""
    source = source_of(family, machine, steps)
    result = pysched.schedule(source, target=target, level=level, memory=memory, repair=True)
    read, check = (read_back, complaints) if level < 2 else (read_rewritten, rewritten_complaints)
    order = read(result.text, steps)
    found = check(machine, steps, order, memory == "ordered")
    excess = result.after.cycles - cycles_taken(machine, order)
    # After a return, the estimate adds a share of what is still in flight.
    if excess < 0 or (excess and steps[-1].kind != "jump"):
        found.add("cycles")
    return found, result.after.cycles, source + result.text


def judge(family, machine, target, steps, memory):
    results = [faults(family, machine, target, steps, memory, level) for level in range(3)]
    for found, cycles, text in results:
        assert not found, text
        assert cycles <= results[0][1], text


@pytest.mark.parametrize("case", CASES)
@examples(150)
@given(st.data(), MEMORY)
def test_the_models(case, data, memory):
    family, machine, *model = CASES[case]
    judge(family, machine, pysched.load_target(*model), data.draw(blocks(family)), memory)


@examples(10)
@given(blocks("mips", longest=200), MEMORY)
def test_blocks_longer_than_the_window(steps, memory):
    judge("mips", R3000A, "r3000a", steps, memory)


@pytest.mark.parametrize("family", ["riscv", "mips"])
@examples(40)
@given(st.data())
def test_drawn_processors(family, data):
    machine, model = data.draw(processors(family))
    target = pysched.load_target(model)
    for _ in range(4):
        judge(family, machine, target, data.draw(blocks(family, 16)), data.draw(MEMORY))


class NoFloatLatency(rocket.RocketRV64):
    @WriteRes(riscv.FMA64, latency=1)
    class DoubleMultiply: ...


class NoFloatDivider(rocket.RocketRV64):
    @WriteRes(riscv.FDiv64, latency=20)
    class FloatDivide: ...


class NoGteUnit(r3000a.R3000A):
    @WriteRes(mips.GTE["nclip"], latency=8, feature="gte")
    class Clip: ...


class NoShadow(r3000a.R3000A):
    @LoadShadow(mips.LoadCop0, hides=5, back_to_back=2)
    class MemoryBus: ...


class NoBackToBack(r3000a.R3000A):
    @LoadShadow(mips.Load, hides=5)
    class MemoryBus: ...


class NoBlocking(NoReplay):
    @WriteRes(riscv.IDiv, latency=35)
    class Divide: ...


class NoHiLoHazard(r3000a.R3000A):
    @Hazard(mips.FromHiLo, gap=0, assembler_gap=2, before=[mips.Mult], relation="any")
    class HiLoOverwrite: ...


@pytest.mark.parametrize("level", [1, 2])
@pytest.mark.parametrize(
    ("case", "broken", "complaint"),
    [
        ("floating point", NoFloatLatency, "cycles"),
        ("floating point", NoFloatDivider, "cycles"),
        ("gte", NoGteUnit, "cycles"),
        ("r3000a", NoShadow, "cycles"),
        ("r3000a", NoBackToBack, "cycles"),
        ("blocking", NoBlocking, "cycles"),
        ("r3000a", NoHiLoHazard, "hazard"),
    ],
)
def test_a_model_without_a_rule_fails(case, broken, complaint, level):
    family, machine, sound, features = CASES[case]

    def found(model, steps):
        target = pysched.load_target(model, features)
        return faults(family, machine, target, steps, "ordered", level)[0]

    search = settings(max_examples=500, phases=[Phase.generate])
    steps = find(blocks(family), lambda steps: complaint in found(broken, steps), settings=search)
    assert not found(sound, steps)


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


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("addi p, p, 4 # 2; lw y, -4(p) # 0; add y, y, y # 1; li x, 1 # 3", None),
        ("addi p, p, 4 # 2; lw x, 0(p) # 0; add y, x, x # 1; li x, 1 # 3", "values"),
        ("lw z, 0(p) # 0; addi p, p, 4 # 2; add y, z, z # 1; li x, 1 # 3", "values"),
        ("lw y, 0(p) # 0; addi p, p, 4 # 2; add y, x, x # 1; li x, 1 # 3", "values"),
    ],
)
def test_the_checker_follows_values_through_renaming(text, complaint):
    increment = Step("addi p, p, 4", "alu", (("p", "alu"),), ("p",))
    steps = [LOAD, USE, increment, REDEFINE]
    steps = [step._replace(text=f"{step.text} # {number}") for number, step in enumerate(steps)]
    order = read_rewritten(text.replace(";", "\n"), steps)
    assert rewritten_complaints(ROCKET, steps, order) == {complaint} - {None}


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
        (VEXRISCV, [DIVIDE, STORE], 35),
        (R3000A, [LOAD, NOP, USE], 9),
        (R3000A, [LOAD, *[NOP] * 5, USE], 9),
        (R3000A, [LOAD, NOP, REDEFINE], 9),
        (R3000A, [LOAD, OTHER_LOAD], 6 + 3),
        (R3000A, [LOAD, NOP, OTHER_LOAD], 8 + 3),
        (Machine({}, width=2), [LOAD, STORE, OTHER_LOAD], 2),
        (Machine({"store": Cost(begins_group=True)}, width=2), [LOAD, STORE], 2),
        (Machine({"load": Cost(1, ((("m", "n"), 0, 3),))}, width=4), [LOAD] * 3, 4),
    ],
)
def test_the_checker_counts_latency_width_and_occupancy(machine, order, cycles):
    assert cycles_taken(machine, order) == cycles
