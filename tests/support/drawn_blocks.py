"""Hypothesis strategies for blocks and processors, in the terms of `order_checker`."""

from collections import Counter

from hypothesis import strategies as st

from pysched import Hazard, Processor, ProcResource, ReadAdvance, WriteRes
from pysched.model import LoadShadow, MemoryRegion
from pysched.targets.mips import reads as mips_reads
from pysched.targets.mips import writes as mips
from pysched.targets.mips.isa import MIPS1
from pysched.targets.riscv import reads as riscv_reads
from pysched.targets.riscv import writes as riscv
from pysched.targets.riscv.isa import RV32, RiscV
from support.order_checker import Cost, Gap, Machine, Memory, Step

# `d` is written, `a`, `b` and `c` are read, and `p` is a pointer; capitals are floating-point. Then
# come the other registers that are read and written.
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
SHAPES["float"] = [
    ("fadd.s {D}, {A}, {B}", "single add"), ("fsub.d {D}, {A}, {B}", "double add"),
    ("fmul.s {D}, {A}, {B}", "single multiply"), ("fmadd.d {D}, {A}, {B}, {C}", "double multiply"),
    ("fdiv.d {D}, {A}, {B}", "float divide"), ("fsqrt.d {D}, {A}", "double root"),
    ("fcvt.d.w {D}, {a}", "convert"), ("flt.d {d}, {A}, {B}", "convert"),
    ("flw {D}, {offset}({p})", "load"), ("fsw {A}, {offset}({p})", "store"),
    ("add {d}, {a}, {b}", "alu"), ("addi {p}, {p}, 4", "alu"),
]
SHAPES["gte"] = [
    ("nclip", "clip", "", "mac0 flag"), ("avsz3", "short command", "", "mac0 flag"),
    ("sqr", "short command", "ir", "ir mac1 flag"),
    ("mfc2 {d}, $24", "from gte", "mac0", ""), ("mfc2 {d}, $25", "from gte", "mac1", ""),
    ("swc2 $25, {offset}({p})", "gte store", "mac1", ""), ("lw {d}, {offset}({p})", "load"),
    ("addu {d}, {a}, {b}", "alu"), ("addiu {p}, {p}, 4", "alu"),
]
MIPS_FAMILIES = ("mips", "gte")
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
    "single add": Cost(4), "double add": Cost(6), "convert": Cost(2),
    "single multiply": Cost(5), "double multiply": Cost(7),
    "float divide": Cost(20, ((("float divider",), 0, 20),)),
    "double root": Cost(25, ((("float divider",), 0, 25),)),
})
VEXRISCV = Machine({
    "shift": Cost(2), "multiply": Cost(3), "divide": Cost(35, blocks=33),
    "load": Cost(3), "narrow load": Cost(3),
})
IDEAL_R3000A = Machine(
    {
        "multiply": Cost(14), "divide": Cost(37), "load": Cost(2),
        "clip": Cost(8, ((("gte",), 0, 8),)), "short command": Cost(5, ((("gte",), 0, 5),)),
        "from gte": Cost(2, ((("gte",), 0, 1),)), "gte store": Cost(1, ((("gte",), 0, 1),)),
    },
    delay_slots=1,
    gaps=(
        Gap(("load", "from gte"), 1),
        Gap(("from hilo",), 2, ("multiply", "divide", "to hilo"), "any"),
    ),
)
R3000A = IDEAL_R3000A._replace(
    memory=Memory(7, hides=5, back_to_back=2, ended_by=("from gte", "clip", "short command"))
)
# fmt: on


@st.composite
def blocks(draw, family, longest=24):
    """Draw a list of steps. Half of them end in a return."""
    mark = "$" if family in MIPS_FAMILIES else ""
    values = st.sampled_from([f"{mark}t{number}" for number in range(draw(st.integers(3, 7)))])
    pointers = st.sampled_from([f"{mark}a0", f"{mark}a1"])
    floats = st.sampled_from([f"ft{number}" for number in range(5)])
    steps, moved = [], Counter()
    for number in range(draw(st.integers(2, longest))):
        template, kind, *hidden = draw(st.sampled_from(SHAPES[family]))
        keys = [key for key in "dabDABC" if f"{{{key}}}" in template]
        names = {key: draw(floats if key.isupper() else values) for key in keys}
        reads = [(names[key], kind) for key in keys if key not in "dD"]
        writes = [names[key] for key in keys if key in "dD"]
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
    lines = [".set noreorder"] * (family in MIPS_FAMILIES) + ["f:", *(step.text for step in steps)]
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
            draw(st.sampled_from([0, 0, 0, 1, 3])),
        )
        body[kind] = WriteRes(
            write, latency=cost.latency, holds=holds, micro_ops=cost.micro_ops,
            begin_group=cost.begins_group, end_group=cost.ends_group, blocks=cost.blocks,
        )  # fmt: skip

    memory = Memory()
    if wait := draw(st.sampled_from([0, 0, 2, 6])):
        hides = draw(st.integers(0, wait))
        memory = Memory(wait, hides, draw(st.integers(0, hides)))
        body["memory"] = MemoryRegion(0, 1 << 20, load=wait, usual=True)
        if hides:
            load = WRITES[family]["load"]
            body["shadow"] = LoadShadow(load, hides=hides, back_to_back=memory.back_to_back)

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
        memory,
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
