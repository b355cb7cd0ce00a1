"""How kernels are lowered to MIPS I, with the o32 calling convention and soft float."""

from collections.abc import Iterator

from pysched.kernel import Convention, Lowering, Pattern, RegBank, single_bank_rules
from pysched.targets.mips import operands

GPR = RegBank("GPR", operands.GPR, "$t0-$t9 $v1 $a3 $a2 $a1 $a0 $v0 $s0-$s7 $fp")


def _arithmetic() -> Iterator[Pattern]:
    yield Pattern("copy", "or d, a, $0")
    yield Pattern("const", "addiu d, $0, a")
    yield Pattern("const", "ori d, $0, a")
    yield Pattern("const", "lui d, zext(a >> 16, 16)", when="zext(a, 16) == 0")
    yield Pattern("const", "lui t, zext(a >> 16, 16)", "ori d, t, zext(a, 16)")
    yield Pattern("address", "lui t, %hi(a)", "addiu d, t, %lo(a)")
    yield Pattern("sub", "subu d, a, b")
    yield Pattern("xor", "nor d, a, $0", when="b == -1")
    for name, with_constant, with_register in (
        ("add", "addiu", "addu"), ("and", "andi", "and"), ("or", "ori", "or"),
        ("xor", "xori", "xor"), ("lt", "slti", "slt"), ("ltu", "sltiu", "sltu"),
        ("shl", "sll", "sllv"), ("lshr", "srl", "srlv"), ("ashr", "sra", "srav"),
    ):  # fmt: skip
        yield Pattern(name, f"{with_constant} d, a, b")
        yield Pattern(name, f"{with_register} d, a, b")
    # A multiply is quicker when its first operand is small.
    yield Pattern("mul", "mult b, a", "mflo d", when="fits(b, 21)")
    yield Pattern("mul", "mult a, b", "mflo d")
    for u in ("", "u"):
        yield Pattern(f"mulh{u}", f"mult{u} a, b", "mfhi d")
        yield Pattern(f"div{u}", f"div{u} $0, a, b", "mflo d")
        yield Pattern(f"rem{u}", f"div{u} $0, a, b", "mfhi d")


def _memory_and_branches() -> Iterator[Pattern]:
    for name, row in {"_i8": "lb", "_u8": "lbu", "_i16": "lh", "_u16": "lhu", "": "lw"}.items():
        yield Pattern(f"load{name}", f"{row} d, b(a)")
    for name, row in {"_8": "sb", "_16": "sh", "": "sw"}.items():
        yield Pattern(f"store{name}", f"{row} a, c(b)")
    yield Pattern("br_eq", "beq a, b, label")
    yield Pattern("br_ne", "bne a, b, label")
    yield Pattern("br_lt", "bltz a, label", when="b == 0")
    yield Pattern("br_lt", "blez a, label", when="b == 1")
    yield Pattern("br_lt", "bgtz b, label", when="a == 0")
    yield Pattern("br_ge", "bgez a, label", when="b == 0")
    yield Pattern("br_ge", "bgtz a, label", when="b == 1")
    yield Pattern("br_ge", "blez b, label", when="a == 0")


class MIPS1(Lowering):
    banks = (GPR,)
    rules = single_bank_rules(GPR)
    patterns = (*_arithmetic(), *_memory_and_branches())
    conventions = (
        Convention(
            "o32",
            "$a0-$a3",
            "$v0 $v1",
            8,
            even_pairs=True,
            home_area=True,
            assembler_flags="-msoft-float -G0",
        ),
    )
    jump, call, call_indirect, ret = "b {}", "jal {}", "jalr {}", "jr $31"
    far_jump, reach = "j {}", 32_767
    header = ".text", ".globl\t{}", ".p2align\t2", ".type\t{}, @function"
    return_address_first = "ra-restore-first"
