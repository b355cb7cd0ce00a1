"""The rows of Zba, Zbb, Zbc, Zbs, Zbkb, Zbkc and Zicond."""

from collections.abc import Iterator

from pysched.isa import Format, Op, SchedRead, SchedWrite
from pysched.targets.riscv import operands as o
from pysched.targets.riscv import reads as R
from pysched.targets.riscv import writes as W
from pysched.targets.riscv.integer import ALU, ALU32, R_TYPE, shift_format

UNARY = Format("rd, rs1", o.RD, o.RS1, opcode=0, funct3=12, funct7=20)  # funct7 takes in rs2
SHARED = "zbb|zbkb"

# The mnemonic, the extension, the format, the value of rd, its classes, opcode, funct3 and funct7.
Entry = tuple[str, str, Format, str, tuple[SchedWrite, SchedRead], int, int, int]


def bit_rows(xlen: int) -> Iterator[Op]:
    entries = (*_entries(xlen), *(_word_entries() if xlen == 64 else _interleavings()))
    for mnemonic, extension, format, value, classes, opcode, funct3, funct7 in entries:
        yield Op(
            mnemonic, format, f"rd = {value}", *classes, extension=extension,
            opcode=opcode, funct3=funct3, funct7=funct7,
        )  # fmt: skip


# fmt: off
def _entries(xlen: int) -> Iterator[Entry]:
    shift, top, half = shift_format(xlen), xlen - 1, xlen // 2
    choice, clmul = (W.IMinMax, R.IMinMax), (W.CLMUL, R.CLMUL)
    rotate, pack = (W.RotateReg, R.RotateReg), (W.PACK, R.PACK)
    sevens, tops = "0x" + "7F" * (xlen // 8), "0x" + "80" * (xlen // 8)
    swapped = " | ".join(f"zext(rs1 >> {at}, 8) << {xlen - 8 - at}" for at in range(0, xlen, 8))
    for n in (1, 2, 3):
        yield (f"sh{n}add", "zba", R_TYPE, f"(rs1 << {n}) + rs2", (W.SHXADD, R.SHXADD),
               0x33, 2 * n, 0x10)
    for name, value, by_register, by_constant, funct3, funct7 in (
        ("bclr", "rs1 & ~(1 << {})", W.SingleBit, W.SingleBitImm, 1, 0x24),
        ("bset", "rs1 | 1 << {}",    W.SingleBit, W.SingleBitImm, 1, 0x14),
        ("binv", "rs1 ^ 1 << {}",    W.SingleBit, W.SingleBitImm, 1, 0x34),
        ("bext", "rs1 >> {} & 1",    W.BEXT,      W.BEXTI,        5, 0x24),
    ):
        yield (name, "zbs", R_TYPE, value.format(f"(rs2 & {top})"), (by_register, R.SingleBit),
               0x33, funct3, funct7)
        yield (f"{name}i", "zbs", shift, value.format("shamt"), (by_constant, R.SingleBitImm),
               0x13, funct3, funct7)
    yield from (
        ("andn",   SHARED, R_TYPE, "rs1 & ~rs2",   ALU, 0x33, 7, 0x20),
        ("orn",    SHARED, R_TYPE, "rs1 | ~rs2",   ALU, 0x33, 6, 0x20),
        ("xnor",   SHARED, R_TYPE, "~(rs1 ^ rs2)", ALU, 0x33, 4, 0x20),
        ("rol",    SHARED, R_TYPE, f"rs1 << (rs2 & {top}) | srl(rs1, -rs2 & {top})", rotate,
         0x33, 1, 0x30),
        ("ror",    SHARED, R_TYPE, f"srl(rs1, rs2 & {top}) | rs1 << (-rs2 & {top})", rotate,
         0x33, 5, 0x30),
        ("rori",   SHARED, shift, f"srl(rs1, shamt) | rs1 << (-shamt & {top})",
         (W.RotateImm, R.RotateImm), 0x13, 5, 0x30),
        ("rev8",   SHARED, UNARY, swapped, (W.REV8, R.REV8), 0x13, 5, 0x680 | xlen - 8),
        ("min",    "zbb", R_TYPE, "rs1 if rs1 < rs2 else rs2",     choice, 0x33, 4, 5),
        ("minu",   "zbb", R_TYPE, "rs1 if ltu(rs1, rs2) else rs2", choice, 0x33, 5, 5),
        ("max",    "zbb", R_TYPE, "rs2 if rs1 < rs2 else rs1",     choice, 0x33, 6, 5),
        ("maxu",   "zbb", R_TYPE, "rs2 if ltu(rs1, rs2) else rs1", choice, 0x33, 7, 5),
        ("clz",    "zbb", UNARY, "clz(rs1)",            (W.CLZ, R.CLZ),   0x13, 1, 0x600),
        ("ctz",    "zbb", UNARY, "trailing_zeros(rs1)", (W.CTZ, R.CTZ),   0x13, 1, 0x601),
        ("cpop",   "zbb", UNARY, "cpop(rs1)",           (W.CPOP, R.CPOP), 0x13, 1, 0x602),
        ("sext.b", "zbb", UNARY, "sext(rs1, 8)",  ALU, 0x13, 1, 0x604),
        ("sext.h", "zbb", UNARY, "sext(rs1, 16)", ALU, 0x13, 1, 0x605),
        ("zext.h", "zbb", UNARY, "zext(rs1, 16)", ALU, 0x33 if xlen == 32 else 0x3B, 4, 0x080),
        ("orc.b",  "zbb", UNARY, f"srl(((rs1 & {sevens}) + {sevens} | rs1) & {tops}, 7) * 255",
         (W.ORCB, R.ORCB), 0x13, 5, 0x287),
        ("clmul",  "zbc|zbkc", R_TYPE, "clmul(rs1, rs2, 0)",        clmul, 0x33, 1, 5),
        ("clmulr", "zbc",      R_TYPE, f"clmul(rs1, rs2, {top})",  clmul, 0x33, 2, 5),
        ("clmulh", "zbc|zbkc", R_TYPE, f"clmul(rs1, rs2, {xlen})", clmul, 0x33, 3, 5),
        ("pack",   "zbkb", R_TYPE, f"zext(rs1, {half}) | rs2 << {half}", pack, 0x33, 4, 4),
        ("packh",  "zbkb", R_TYPE, "zext(rs1, 8) | zext(rs2, 8) << 8",   pack, 0x33, 7, 4),
        ("brev8",  "zbkb", UNARY, "brev8(rs1)", (W.BREV8, R.BREV8), 0x13, 5, 0x687),
        ("czero.eqz", "zicond", R_TYPE, "rs1 if rs2 else 0", ALU, 0x33, 5, 7),
        ("czero.nez", "zicond", R_TYPE, "0 if rs2 else rs1", ALU, 0x33, 7, 7),
    )


def _interleavings() -> Iterator[Entry]:
    """What only RV32 has."""
    yield "zip",   "zbkb", UNARY, "zip(rs1)",   (W.ZIP, R.ZIP), 0x13, 1, 0x08F
    yield "unzip", "zbkb", UNARY, "unzip(rs1)", (W.ZIP, R.ZIP), 0x13, 5, 0x08F


def _word_entries() -> Iterator[Entry]:
    """What only RV64 has."""
    low, rotate = "zext(rs1, 32)", (W.RotateReg32, R.RotateReg32)
    for n in (1, 2, 3):
        yield (f"sh{n}add.uw", "zba", R_TYPE, f"({low} << {n}) + rs2", (W.SHXADD32, R.SHXADD32),
               0x3B, 2 * n, 0x10)
    yield from (
        ("add.uw",  "zba", R_TYPE, f"{low} + rs2", ALU32, 0x3B, 0, 4),
        ("slli.uw", "zba", shift_format(64), f"{low} << shamt", (W.ShiftImm32, R.ShiftImm32),
         0x1B, 1, 4),
        ("rolw",  SHARED, R_TYPE, f"sext(rs1 << (rs2 & 31) | {low} >> (-rs2 & 31), 32)", rotate,
         0x3B, 1, 0x30),
        ("rorw",  SHARED, R_TYPE, f"sext({low} >> (rs2 & 31) | rs1 << (-rs2 & 31), 32)", rotate,
         0x3B, 5, 0x30),
        ("roriw", SHARED, shift_format(32), f"sext({low} >> shamt | rs1 << (-shamt & 31), 32)",
         (W.RotateImm32, R.RotateImm32), 0x1B, 5, 0x30),
        ("clzw",  "zbb", UNARY, f"clz({low}) - 32", (W.CLZ32, R.CLZ32), 0x1B, 1, 0x600),
        ("ctzw",  "zbb", UNARY, "trailing_zeros(rs1 | 0x100000000)", (W.CTZ32, R.CTZ32),
         0x1B, 1, 0x601),
        ("cpopw", "zbb", UNARY, f"cpop({low})", (W.CPOP32, R.CPOP32), 0x1B, 1, 0x602),
        ("packw", "zbkb", R_TYPE, "sext(zext(rs1, 16) | rs2 << 16, 32)", (W.PACK32, R.PACK32),
         0x3B, 4, 4),
    )
# fmt: on
