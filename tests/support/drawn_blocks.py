"""Hypothesis strategies for blocks and processors, in the terms of `order_checker`."""

from collections import Counter

from hypothesis import strategies as st

from pysched import Hazard, Processor, ProcResource, ReadAdvance, WriteRes
from pysched.targets.mips import reads as mips_reads
from pysched.targets.mips import writes as mips
from pysched.targets.mips.isa import MIPS1
from pysched.targets.riscv import reads as riscv_reads
from pysched.targets.riscv import writes as riscv
from pysched.targets.riscv.isa import RV32, RiscV
from support.order_checker import Cost, Gap, Machine, Step

# `d` is written, `a` and `b` are read, and `p` is a pointer. Then come the registers that no
# operand names, read and written.
# fmt: off
SHAPES = {
    "riscv": [
        ("add {d}, {a}, {b}", "alu"), ("xori {d}, {a}, 5", "alu"), ("slli {d}, {a}, 3", "shift"),
        ("mul {d}, {a}, {b}", "multiply"), ("div {d}, {a}, {b}", "divide"),
        ("lw {d}, {offset}({p})", "load"), ("lbu {d}, {offset}({p})", "narrow load"),
        ("sw {a}, {offset}({p})", "store"), ("addi {p}, {p}, 4", "alu"),
    ],
    "mips": [
        ("addu {d}, {a}, {b}", "alu"), ("xor {d}, {a}, {b}", "alu"),
        ("mult {a}, {b}", "multiply", "", "hi lo"), ("divu $0, {a}, {b}", "divide", "", "hi lo"),
        ("mflo {d}", "from hilo", "lo", ""), ("mfhi {d}", "from hilo", "hi", ""),
        ("mtlo {a}", "to hilo", "hi", "hi lo"), ("lw {d}, {offset}({p})", "load"),
        ("lw {d}, {offset}({p})", "load"), ("sw {a}, {offset}({p})", "store"),
        ("addiu {p}, {p}, 4", "alu"),
    ],
}
WRITES = {
    "riscv": {
        "alu": riscv.IALU, "shift": riscv.ShiftImm, "multiply": riscv.IMul, "divide": riscv.IDiv,
        "load": riscv.LDW, "narrow load": riscv.LDB, "store": riscv.STW,
    },
    "mips": {
        "multiply": mips.Mult, "divide": mips.Div, "from hilo": mips.FromHiLo,
        "to hilo": mips.ToHiLo, "load": mips.Load, "store": mips.Store,
    },
}
READS = {
    "riscv": {"base": riscv_reads.MemBase, "store": riscv_reads.StoreData,
              "alu": riscv_reads.IALU, "multiply": riscv_reads.IMul},
    "mips": {"base": mips_reads.Base, "store": mips_reads.StoreData},
}
RELATIONS = ("read after write", "write after read", "write after write", "any")

ROCKET = Machine({
    "multiply": Cost(4), "divide": Cost(33, ((("divider",), 0, 33),)),
    "load": Cost(2), "narrow load": Cost(3),
})
R3000A = Machine(
    {"multiply": Cost(14), "divide": Cost(37), "load": Cost(2)},
    delay_slots=1,
    gaps=(Gap(("load",), 1), Gap(("from hilo",), 2, ("multiply", "divide", "to hilo"), "any")),
)
# fmt: on


@st.composite
def blocks(draw, family, longest=24):
    """Draw a list of steps. Half of them end in a return."""
    mark = "$" if family == "mips" else ""
    values = st.sampled_from([f"{mark}t{number}" for number in range(draw(st.integers(3, 7)))])
    pointers = st.sampled_from([f"{mark}a0", f"{mark}a1"])
    steps, moved = [], Counter()
    for number in range(draw(st.integers(2, longest))):
        template, kind, *hidden = draw(st.sampled_from(SHAPES[family]))
        names = {key: draw(values) for key in "dab" if f"{{{key}}}" in template}
        reads = [(names[key], kind) for key in "ab" if key in names]
        writes = [names["d"]] if "d" in names else []
        access = None
        if "{offset}" in template:
            names.update(p=draw(pointers), offset=4 * draw(st.integers(0, 2)))
            reads.append((names["p"], "base"))
            start = moved[names["p"]] + names["offset"]
            access = names["p"], start, 1 if kind == "narrow load" else 4
        elif "{p}" in template:
            names["p"] = draw(pointers)
            reads, writes = [(names["p"], kind)], [names["p"]]
            moved[names["p"]] += 4
        if hidden:
            reads += [(register, "") for register in hidden[0].split()]
            writes += hidden[1].split()
        text = f"{template.format(**names)} # {number}"
        steps.append(Step(text, kind, tuple(reads), tuple(writes), access))
    if draw(st.booleans()):
        steps.append(Step(f"jr {mark}ra", "jump"))
    return steps


def source_of(family, machine, steps):
    lines = [".set noreorder"] * (family == "mips") + ["f:", *(step.text for step in steps)]
    return "\n".join(lines + ["nop"] * (steps[-1].kind == "jump") * machine.delay_slots) + "\n"


@st.composite
def processors(draw, family, most_gaps=2):
    """Draw one description of a processor, and return it as a Machine and as a model."""
    kinds = st.sampled_from(list(WRITES[family]))
    some_kinds = st.lists(kinds, max_size=2, unique=True).map(tuple)

    def writes(names):
        return [WRITES[family][name] for name in names]

    body, units = {}, {}
    for name in "ABC":
        units[name] = tuple(f"{name}{index}" for index in range(draw(st.integers(1, 2))))
        body[name] = ProcResource(len(units[name]), buffer_size=draw(st.integers(0, 1)))
    units["Either"], body["Either"] = units["A"] + units["B"], ProcResource(group=["A", "B"])

    costs = {}
    for kind, write in WRITES[family].items():
        holds = {}
        for name in draw(st.sampled_from(["", "A", "B", "Either", "A C", "Either C"])).split():
            acquire = draw(st.sampled_from([0, 0, 1, 2]))
            holds[name] = acquire, acquire + draw(st.integers(1, 4))
        cost = costs[kind] = Cost(
            draw(st.integers(0, 7)),
            tuple((units[name], *span) for name, span in holds.items()),
            draw(st.sampled_from([1, 1, 1, 2, 3])),
            *(draw(st.integers(0, 5)) == 5 for _ in range(2)),
        )
        body[kind] = WriteRes(
            write, latency=cost.latency, holds=holds, micro_ops=cost.micro_ops,
            begin_group=cost.begins_group, end_group=cost.ends_group,
        )  # fmt: skip

    advances = []
    for role in draw(st.lists(st.sampled_from(list(READS[family])), unique=True)):
        producers, cycles = draw(some_kinds), draw(st.integers(-2, 3))
        advances.append((role, producers, cycles))
        body[f"{role} read"] = ReadAdvance(
            READS[family][role], cycles=cycles, after=writes(producers)
        )

    gaps = st.builds(
        Gap, st.tuples(kinds), st.integers(1, 3), some_kinds, st.sampled_from(RELATIONS)
    )
    machine = Machine(
        costs,
        draw(st.integers(1, 3)),
        draw(st.integers(0, 1)),
        tuple(advances),
        tuple(draw(st.lists(gaps, max_size=most_gaps))),
    )
    for number, gap in enumerate(machine.gaps):
        body[f"gap {number}"] = Hazard(
            *writes(gap.first), gap=gap.size, before=writes(gap.second), relation=gap.relation
        )

    base, isa = (RiscV, RV32) if family == "riscv" else (Processor, MIPS1)
    model = type(base)(
        "Drawn",
        (base,),
        {name: entry(type(name, (), {})) for name, entry in body.items()},
        isa=isa,
        complete_model=False,
        issue_width=machine.width,
        delay_slots=machine.delay_slots,
    )
    return machine, model
