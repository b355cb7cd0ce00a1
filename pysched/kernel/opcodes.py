"""The generic operations. Operands with the same type index have the same type."""

from typing import NamedTuple


class Shape(NamedTuple):
    """The type index of each operand, results first. If `variadic`, the last one repeats."""

    results: tuple[int, ...]
    inputs: tuple[int, ...]
    variadic: bool = False

    @property
    def indices(self) -> tuple[int, ...]:
        return self.results + self.inputs

    def __str__(self) -> str:
        inputs = ", ".join([f"type{index}" for index in self.inputs] + ["..."] * self.variadic)
        return "".join(f"type{index} = " for index in self.results) + f"({inputs})"


BY_NAME: dict[str, "Opcode"] = {}


class Opcode:
    """An operation. One with no `shape` takes its banks from a row or the calling convention."""

    def __init__(self, name: str, shape: Shape | None = None) -> None:
        self.name = name
        self.shape = shape
        BY_NAME.setdefault(name, self)

    def __repr__(self) -> str:
        return self.name


def _family(names: str, shape: Shape) -> tuple[Opcode, ...]:
    return tuple(Opcode(name, shape) for name in names.split())


_UNARY, _BINARY, _MIXED = Shape((0,), (0,)), Shape((0,), (0, 0)), Shape((0,), (1,))
_COMPARE = Shape((0,), (1, 1))

ARITHMETIC = _family("add sub mul and or xor mulh mulhu div divu rem remu", _BINARY)
ADD, SUB, MUL, AND, OR, XOR, MULH, MULHU, DIV, DIVU, REM, REMU = ARITHMETIC
SHIFTS = SHL, LSHR, ASHR = _family("shl lshr ashr", Shape((0,), (0, 1)))
ROTATES = ROTL, ROTR = _family("rotl rotr", Shape((0,), (0, 1)))
EXTREMA = MIN, MINU, MAX, MAXU = _family("min minu max maxu", _BINARY)
BSWAP = Opcode("bswap", _UNARY)
PTR_ADD = Opcode("ptr_add", Shape((0,), (0, 1)))
SUM = Opcode("sum", Shape((0,), (0,), variadic=True))
COMPARES = EQ, NE, LT, LTU = _family("eq ne lt ltu", _COMPARE)
BRANCHES = _family("br_eq br_ne br_lt br_ge br_ltu br_geu", Shape((), (0, 0)))
BR_EQ, BR_NE, BR_LT, BR_GE, BR_LTU, BR_GEU = BRANCHES
RESIZES = SEXT, ZEXT, TRUNC = _family("sext zext trunc", _MIXED)

FLOAT_ARITHMETIC = FADD, FSUB, FMUL, FDIV = _family("fadd fsub fmul fdiv", _BINARY)
FMIN, FMAX = _family("fmin fmax", _BINARY)
FNEG, FABS, FSQRT = _family("fneg fabs fsqrt", _UNARY)
FMA = Opcode("fma", Shape((0,), (0, 0, 0)))
FLOAT_COMPARES = FEQ, FLT, FLE = _family("feq flt fle", _COMPARE)
FLOAT_RESIZES = FPEXT, FPTRUNC = _family("fpext fptrunc", _MIXED)
TO_FLOAT = SITOFP, UITOFP = _family("sitofp uitofp", _MIXED)
FROM_FLOAT = FPTOSI, FPTOUI = _family("fptosi fptoui", _MIXED)

COPY = Opcode("copy", _UNARY)
BITCAST = Opcode("bitcast", _MIXED)
SELECT = Opcode("select", Shape((0,), (1, 0, 0)))
ADDRESS, SLOT = _family("address slot", Shape((0,), ()))
LOAD = Opcode("load", _MIXED)
NARROW_LOADS = _family("load_i8 load_u8 load_i16 load_u16", _MIXED)
STORE = Opcode("store", Shape((), (0, 1)))
NARROW_STORES = _family("store_8 store_16", Shape((), (0, 1)))
ACCESSES = frozenset([LOAD, *NARROW_LOADS, STORE, *NARROW_STORES])

ARGUMENT, CALL, ROW = Opcode("argument"), Opcode("call"), Opcode("row")
LABEL, JUMP, RETURN = Opcode("label"), Opcode("jump"), Opcode("return")
LOOP_START, LOOP_END = Opcode("loop_start"), Opcode("loop_end")
