"""Wren: a small invented instruction set and its processor, in one file.

Commands take it too: `pysched schedule --target examples/wren.py:Wren input.s`.
"""

import pysched
from pysched import Hazard, Kernel, Processor, ProcResource, WriteRes
from pysched.isa import (
    Abi,
    Format,
    Immediate,
    InstructionSet,
    Macro,
    Op,
    Register,
    RegisterFile,
    SchedWrite,
)
from pysched.isa.objects import ObjectFormat, Relocation
from pysched.kernel import Convention, Lowering, Pattern, RegBank, i32, ptr, single_bank_rules

R = RegisterFile("r", [f"r{n}" for n in range(16)], zero=0, aliases={"lr": 14, "sp": 15})
RD, RA, RB = Register("rd", R, "3:0@8"), Register("ra", R, "3:0@12"), Register("rb", R, "3:0@16")
IMM = Immediate("imm", "15:0@16", signed=True)
TARGET = Immediate("target", "17:2@16", signed=True, accepts=[""], relative=True)

THREE = Format("rd, ra, rb", RD, RA, RB, opcode=0)
CONSTANT = Format("rd, ra, imm", RD, RA, IMM, opcode=0)
UPPER = Format("rd, imm", RD, IMM, opcode=0)
MEMORY = Format("rd, imm(ra)", RD, IMM, RA, opcode=0)
BRANCH = Format("rd, ra, target", RD, RA, TARGET, opcode=0)
JUMP = Format("rd, target", RD, TARGET, opcode=0)
INDIRECT = Format("rd, ra", RD, RA, opcode=0)

Alu, Multiply, Load, Store, Jump = map(SchedWrite, ["Alu", "Multiply", "Load", "Store", "Jump"])

# fmt: off
ROWS = (
    Op("addi", CONSTANT, "rd = ra + imm",            Alu,      opcode=0),
    Op("lui",  UPPER,    "rd = imm << 16",           Alu,      opcode=1),
    Op("add",  THREE,    "rd = ra + rb",             Alu,      opcode=2),
    Op("sub",  THREE,    "rd = ra - rb",             Alu,      opcode=3),
    Op("shl",  THREE,    "rd = ra << (rb & 31)",     Alu,      opcode=4),
    Op("mul",  THREE,    "rd = ra * rb",             Multiply, opcode=5),
    Op("ld",   MEMORY,   "rd = mem32[ra + imm]",     Load,     opcode=6),
    Op("st",   MEMORY,   "mem32[ra + imm] = rd",     Store,    opcode=7),
    Op("beq",  BRANCH,   "if rd == ra: pc = target", Jump,     opcode=8),
    Op("bne",  BRANCH,   "if rd != ra: pc = target", Jump,     opcode=9),
    Op("blt",  BRANCH,   "if rd < ra: pc = target",  Jump,     opcode=10),
    Op("bge",  BRANCH,   "if rd >= ra: pc = target", Jump,     opcode=11),
    Op("jal",  JUMP,     "rd = link; pc = target",   Jump,     opcode=12),
    Op("jalr", INDIRECT, "rd = link; pc = ra",       Jump,     opcode=13),
    Macro("nop", "addi r0, r0, 0"),
    Macro("ret", "jalr r0, lr"),
)
# fmt: on

GPR = RegBank("GPR", R, "r5-r9 r4 r3 r2 r1 r10-r13")


class WrenLowering(Lowering):
    """Only kernels need this class."""

    banks = (GPR,)
    rules = single_bank_rules(GPR)
    conventions = (Convention("wren", arguments="r1-r4", results="r1 r2", stack_alignment=8),)
    jump, call, call_indirect, ret = "jal r0, {}", "jal lr, {}", "jalr lr, {}", "ret"
    patterns = (
        Pattern("copy", "addi d, a, 0"),
        Pattern("const", "addi d, r0, a"),
        Pattern("const", "lui t, sext(a + 0x8000 >> 16, 16)", "addi d, t, sext(a, 16)"),
        Pattern("add", "addi d, a, b"),
        Pattern("load", "ld d, b(a)"),
        Pattern("store", "st a, c(b)"),
        *(Pattern(name, f"{name} d, a, b") for name in ("add", "sub", "shl", "mul")),
        *(Pattern(f"br_{test}", f"b{test} a, b, label") for test in ("eq", "ne", "lt", "ge")),
    )


class WrenObjects(ObjectFormat):
    """How an operand that names a symbol is filled in."""

    relocations = (Relocation("R_WREN_BRANCH", 1, "", TARGET, base="pc"),)


WREN = InstructionSet(
    "Wren",
    bits=32,
    registers=[R],
    rows=ROWS,
    abi=Abi("sp", return_address="lr", arguments="r1-r4", results="r1 r2", preserved="r10-r13"),
    lowering=WrenLowering,
    object_format=WrenObjects,
)


class Wren(Processor, isa=WREN, issue_width=1, mispredict_penalty=0):
    """One instruction a cycle, a slow multiplier, and no interlock on loads."""

    @ProcResource()
    class Multiplier: ...

    @WriteRes(Alu, Store, Jump, latency=1)
    class Simple: ...

    @WriteRes(Multiply, latency=3, holds={Multiplier: 2})
    class Product: ...

    @WriteRes(Load, latency=2)
    class Fetch: ...

    @Hazard(Load, gap=1)
    class LoadDelay:
        """The next instruction still sees the register's old value."""


SOURCE = """
    .globl sum_of_squares
sum_of_squares:
    ld r2, 0(r1)
    mul r2, r2, r2
    ld r3, 4(r1)
    mul r3, r3, r3
    add r1, r2, r3
    ret
"""


def build():
    k = Kernel("sum_of_squares", Wren)
    values, count = k.args(ptr, i32)
    total = k.var(0)
    with k.range(count):
        value = k.load(i32, values)
        total += value * value
        values += 4
    k.ret(total)
    return k


if __name__ == "__main__":
    print(pysched.check(SOURCE, target=Wren))
    scheduled = pysched.schedule(SOURCE, target=Wren, repair=True)
    print(scheduled.text)
    print("hazards left:", len(pysched.check(scheduled.text, target=Wren).findings))
    print(pysched.assemble(scheduled.text, Wren, format="bin").data.hex(" ", 4))
    print(build().assembly())
    print(build().code().hex(" ", 4))
