"""Small processors for testing the model vocabulary, and a way to time code on them."""

from hypothesis import strategies as st

from pysched.api.pipeline import Pipeline
from pysched.model import (
    BranchCost,
    BranchPredictor,
    DataCache,
    Hazard,
    InstructionCache,
    JumpCost,
    LoadShadow,
    MemoryRegion,
    OverwriteInterlock,
    Processor,
    ProcResource,
    ReadAdvance,
    Replay,
    WritePort,
    WriteRes,
)
from pysched.model.entries import RELATIONS
from pysched.targets.riscv import reads as R
from pysched.targets.riscv import writes as W
from pysched.targets.riscv.isa import RV64, RiscV

WRITES = (W.IALU, W.IMul, W.IDiv, W.LDD, W.STD)
LINES = (
    "add a0,a1,a2", "addi a1,a0,8", "mul a2,a0,a1", "mulh a0,a2,a2", "div a1,a2,a0",
    "ld a0,0(a1)", "ld a2,8(a1)", "sd a2,0(a1)",
)  # fmt: skip


def processor(*entries, base=RiscV, name="Toy", **settings) -> type[Processor]:
    """Return an RV64 processor on which all that `entries` leave out takes a cycle."""
    body = {f"entry{index}": entry for index, entry in enumerate(entries)}
    if base is RiscV:
        settings = {"isa": RV64, "complete_model": False, "load_latency": 1, **settings}
    return type(name, (base,), body, **settings)


def named(name, entry):
    return entry(type(name, (), {}))


def steps(target, code, features=""):
    pipeline = Pipeline(target, features)
    return [pipeline.issue(line) for line in code.split(";")]


def cycles(target, code, features=""):
    """Return the cycle in which each of the `;`-separated instructions issues."""
    return [step.cycle for step in steps(target, code, features)]


code = st.lists(st.sampled_from(LINES), min_size=1, max_size=12).map(";".join)


@st.composite
def processors(draw):
    """Draw a processor that may use any part of the vocabulary."""

    def number(low, high):
        return draw(st.integers(low, high))

    def some(items, least=1):
        return draw(st.lists(st.sampled_from(items), min_size=least, max_size=3, unique=True))

    def flag():
        return number(0, 3) == 3

    def timing(write, **case):
        spans = {unit: (number(0, 1), number(1, 4)) for unit in some(["A", "B", "C", "G", "H"], 0)}
        return WriteRes(
            write, latency=number(0, 9), holds=spans, micro_ops=number(0, 3), begin_group=flag(),
            end_group=flag(), retire_ooo=flag(), blocks=2 * flag(), **case,
        )  # fmt: skip

    entries = [
        named("A", ProcResource(number(1, 3), buffer_size=number(0, 1), round_robin=flag())),
        named("B", ProcResource(super="A" if flag() else None)),
        named("C", ProcResource()),
        named("G", ProcResource(group=some(["A", "B", "C"], 2), round_robin=flag())),
        named("H", ProcResource(group=some(["B", "C", "G"], 2))),
        *map(timing, WRITES),
    ]
    optional = [
        timing(W.IMul, when="fits(first, 8)", usual=flag()),
        timing(W.IMul, only=["mulh"]),
        timing(W.LDD, feature="c"),
        ReadAdvance(R.IALU, R.StoreData, cycles=number(-2, 3), after=some(WRITES, 0)),
        Hazard(
            *some(WRITES), gap=number(1, 3), before=some(WRITES, 0), ended_by=some(WRITES, 0),
            relation=draw(st.sampled_from(RELATIONS)), registers="a0-a1" if flag() else "",
            unless=R.StoreData if flag() else None, assembler_gap=number(0, 1), at_exits=flag(),
            precaution=flag(),
        ),
        OverwriteInterlock(),
        WritePort(*some(WRITES), taken_by=some(WRITES), stage=number(1, 3)),
        Replay(
            *some(WRITES), after=some(WRITES), distance=(number(0, 1), number(1, 6)),
            penalty=number(1, 5), same_address=flag(),
        ),
        WriteRes(
            W.IDiv, only=["div"], latency="3 + clz(second)", assume=number(3, 9),
            blocks="latency - 2", holds={"C": (1, "latency + 1")},
        ),
        BranchCost(forward=(number(0, 3), 0), backward=(1, number(0, 3))),
        JumpCost(jump=1, call=2, indirect=3, returns=number(0, 4)),
        BranchPredictor(
            penalty=3, counters=64, counter_bits=1, history=4, targets=8, target_miss=1,
            return_stack=number(0, 2),
        ),
        InstructionCache(size=512, line=16, ways=2, miss=5, per_word=1, partial_fill=flag()),
        DataCache(size=256, line=32, ways=4, miss=7, write_allocate=flag(), write_back=3),
    ]  # fmt: skip
    entries += [entry for entry in optional if draw(st.booleans())]
    if flag():
        entries += [
            named("Ram", MemoryRegion(0, 1 << 63, load=4, store=1, cached=flag(), usual=True)),
            named("Flash", MemoryRegion(1 << 63, 1 << 20, load=9, fetch=2)),
            LoadShadow(W.LDD, hides=3, back_to_back=number(0, 2), ended_by=some([W.IMul], 0)),
        ]
    features = "+in-order-writeback" if flag() else ""
    return processor(*entries, issue_width=number(1, 3), features=features)
