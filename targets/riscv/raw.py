"""`.insn`: any instruction, by its fields. Each is a barrier, since its meaning is unknown."""

from collections.abc import Iterator

from pysched.isa import Format, Immediate, Keyword, Operand, Short
from pysched.targets.riscv import operands as o
from pysched.targets.riscv.compressed import SMALL

_OPCODE_NAMES = """LOAD LOAD_FP CUSTOM_0 MISC_MEM OP_IMM AUIPC OP_IMM_32 - STORE STORE_FP CUSTOM_1
    AMO OP LUI OP_32 - MADD MSUB NMSUB NMADD OP_FP OP_V CUSTOM_2 - BRANCH JALR - JAL SYSTEM -
    CUSTOM_3"""
_OPCODES = {name: 4 * n + 3 for n, name in enumerate(_OPCODE_NAMES.split()) if name != "-"}
_REGISTERS = o.X.numbers | o.F.numbers
_POPULAR = {name: number - 8 for name, number in _REGISTERS.items() if 8 <= number < 16}

_SHARED: tuple[Operand, ...] = (
    Keyword("opcode", _OPCODES, "6:0@0", numeric=True),
    Keyword("quadrant", {"C0": 0, "C1": 1, "C2": 2}, "1:0@0", numeric=True),
    *(Keyword(name, _REGISTERS, f"4:0@{at}")
      for name, at in {"rd": 7, "rs1": 15, "rs2": 20, "rs3": 27, "cs2": 2}.items()),
    Keyword("low", _POPULAR, "2:0@2"),
    Keyword("high", _POPULAR, "2:0@7"),
    *(Immediate(name, at) for name, at in {
        "funct2": "1:0@25", "funct3": "2:0@12", "funct7": "6:0@25", "c2": "1:0@5", "c3": "2:0@13",
        "c4": "3:0@12", "c6": "5:0@10", "uimm5": "4:2@10 1:0@5", "uimm6": "5:0@7",
        "uimm8": "7:0@5", "half": "15:0@0", "word": "31:0@0",
    }.items()),
    Immediate("length"),
)  # fmt: skip


def raw_rows() -> Iterator[Short]:
    upper = Immediate("upper", "19:0@12", accepts=(*o.UPPER.accepts, *o.PC_UPPER.accepts))
    near, far = (
        Immediate("target", bits, signed=True, accepts=[""], relative=True)
        for bits in (o.BRANCH_BITS, o.JUMP_BITS)
    )
    for kinds, syntax, *special in (
        ("r", "opcode, funct3, funct7, rd, rs1, rs2"),
        ("r r4", "opcode, funct3, funct2, rd, rs1, rs2, rs3"),
        ("i", "opcode, funct3, rd, rs1, imm", o.IMM),
        ("i", "opcode, funct3, rd, imm(rs1)", o.IMM),
        ("s", "opcode, funct3, rs2, imm(rs1)", o.STORE_IMM),
        ("b sb", "opcode, funct3, rs1, rs2, target", o.NEAR),
        ("u", "opcode, rd, upper", upper),
        ("j uj", "opcode, rd, target", o.FAR),
        ("cr", "quadrant, c4, rd, cs2"),
        ("ci", "quadrant, c3, rd, imm", SMALL),
        ("ciw", "quadrant, c3, low, uimm8"),
        ("css", "quadrant, c3, cs2, uimm6"),
        ("cl cs", "quadrant, c3, low, uimm5(high)"),
        ("ca", "quadrant, c6, c2, high, low"),
        ("cb", "quadrant, c3, high, target", near),
        ("cj", "quadrant, c3, target", far),
    ):
        is_short = kinds.startswith("c")
        format = _format(syntax, 2 if is_short else 4, *special)
        when = "quadrant != 3" if is_short else "opcode & 3 == 3"
        for kind in kinds.split():
            yield Short(f".insn {kind}", format, when=when)
    for name, size, when in (
        ("half", 2, "half & 3 != 3"),
        ("word", 4, "word & 3 == 3 and word & 28 != 28"),
    ):
        yield Short(".insn", _format(name, size), when=when)
        yield Short(".insn", _format(f"length, {name}", size), when=f"length == {size} and {when}")


def long_instruction(operands: str) -> str:
    """Return the halfwords of `.insn [length,] number`, if its low bits ask for over two."""
    try:
        *length, word = (int(each, 0) for each in operands.split(","))
    except ValueError:
        return ""
    if word & 0x1F != 0x1F:
        return ""
    size = 6 if not word & 0x20 else 8 if not word & 0x40 else 10 + 2 * (word >> 12 & 7)
    if size > 22 or word >> 8 * size or length not in ([], [size]):
        raise ValueError("the low bits of this instruction give it another length")
    return ".2byte " + ", ".join(str(word >> shift & 0xFFFF) for shift in range(0, 8 * size, 16))


def _format(syntax: str, size: int, *special: Operand) -> Format:
    names = syntax.replace("(", ", ").removesuffix(")").split(", ")
    return Format(syntax, *special, *(each for each in _SHARED if each.name in names), size=size)
