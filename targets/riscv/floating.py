"""The rows of F, D and Zfinx. Only barriers change the rounding mode, so effects need not name it.

All may trap while the unit is off, and dirty its state, so none runs on a path where it did not.
"""

from collections.abc import Iterator
from functools import cache

from pysched.isa import Format, Op, Operand, SchedRead
from pysched.targets.riscv import operands as o
from pysched.targets.riscv import reads as R
from pysched.targets.riscv import writes as W


def _format(*operands: Operand) -> Format:
    syntax = ", ".join(operand.name for operand in operands)
    return Format(syntax, *operands, opcode=0, funct3=12, rs2=20, fmt=25, funct5=27)


LOAD = Format("fd, imm(rs1)", o.FD, o.IMM, o.RS1, opcode=0, funct3=12)
STORE = Format("fs2, imm(rs1)", o.FS2, o.STORE_IMM, o.RS1, opcode=0, funct3=12)
FUSED = _format(o.FD, o.FS1, o.FS2, o.FS3, o.ROUNDING)
ROUNDED = _format(o.FD, o.FS1, o.FS2, o.ROUNDING)
BINARY = _format(o.FD, o.FS1, o.FS2)
UNARY = _format(o.FD, o.FS1, o.ROUNDING)
WIDENING = _format(o.FD, o.FS1, o.EXACT_ROUNDING)
COMPARE = _format(o.RD, o.FS1, o.FS2)
TO_INTEGER = _format(o.RD, o.FS1, o.ROUNDING)
FROM_INTEGER = _format(o.FD, o.RS1, o.ROUNDING)
EXACT_FROM_INTEGER = _format(o.FD, o.RS1, o.EXACT_ROUNDING)
MOVE_OUT = _format(o.RD, o.FS1)
MOVE_IN = _format(o.FD, o.RS1)
INTEGER_TWINS: dict[Operand, Operand] = {o.FD: o.RD, o.FS1: o.RS1, o.FS2: o.RS2, o.FS3: o.RS3}


def float_rows(xlen: int) -> Iterator[Op]:
    yield from _precision_rows(xlen, 32, "f")
    yield from _precision_rows(xlen, 64, "d")
    yield from _precision_rows(xlen, 32, "zfinx")


@cache
def _in_integers(format: Format) -> Format:
    return _format(*(INTEGER_TWINS.get(operand, operand) for operand in format.operands))


def _precision_rows(xlen: int, bits: int, extension: str) -> Iterator[Op]:
    s, feature, letter, fmt = ("s", "f", "w", 0) if bits == 32 else ("d", "d", "d", 1)
    has_registers = extension == feature

    def op(mnemonic: str, format: Format, kind: str, **fields: int) -> Op:
        """An opaque function of its sources, timed by the SchedWrite and SchedRead `kind`."""
        reads: SchedRead | list[SchedRead] = getattr(R, kind)
        if format is FUSED:
            reads = [getattr(R, name) for name in (kind, kind, f"{kind}Addend")]
        format = format if has_registers else _in_integers(format)
        result, _, sources = format.syntax.partition(", ")
        effect = f"{result} = {mnemonic.replace('.', '_')}({sources})"
        return Op(
            mnemonic, format, effect, getattr(W, kind), reads,
            traits="raises_flags", feature=feature, extension=extension, when="",
            **{"opcode": 0x53, "fmt": fmt, **fields},
        )  # fmt: skip

    # fmt: off
    if has_registers:
        loaded = "mem64[rs1 + imm]" if fmt else "nan_box(mem32[rs1 + imm])"
        yield Op(f"fl{letter}", LOAD, f"fd = {loaded}", W.FLD64 if fmt else W.FLD32, R.FMemBase,
                 traits="raises_flags", feature=feature, extension=extension,
                 opcode=0x07, funct3=2 + fmt)
        yield Op(f"fs{letter}", STORE, f"mem{bits}[rs1 + imm] = fs2", W.FST64 if fmt else W.FST32,
                 (R.FStoreData, R.FMemBase), feature=feature, extension=extension,
                 opcode=0x27, funct3=2 + fmt)
    yield from (
        op(f"fmadd.{s}",  FUSED,    f"FMA{bits}", opcode=0x43),
        op(f"fmsub.{s}",  FUSED,    f"FMA{bits}", opcode=0x47),
        op(f"fnmsub.{s}", FUSED,    f"FMA{bits}", opcode=0x4B),
        op(f"fnmadd.{s}", FUSED,    f"FMA{bits}", opcode=0x4F),
        op(f"fadd.{s}",   ROUNDED,  f"FAdd{bits}", funct5=0),
        op(f"fsub.{s}",   ROUNDED,  f"FAdd{bits}", funct5=1),
        op(f"fmul.{s}",   ROUNDED,  f"FMul{bits}", funct5=2),
        op(f"fdiv.{s}",   ROUNDED,  f"FDiv{bits}", funct5=3),
        op(f"fsqrt.{s}",  UNARY,    f"FSqrt{bits}", funct5=11),
        op(f"fsgnj.{s}",  BINARY,   f"FSGNJ{bits}", funct5=4, funct3=0),
        op(f"fsgnjn.{s}", BINARY,   f"FSGNJ{bits}", funct5=4, funct3=1),
        op(f"fsgnjx.{s}", BINARY,   f"FSGNJ{bits}", funct5=4, funct3=2),
        op(f"fmin.{s}",   BINARY,   f"FMinMax{bits}", funct5=5, funct3=0),
        op(f"fmax.{s}",   BINARY,   f"FMinMax{bits}", funct5=5, funct3=1),
        op(f"fle.{s}",    COMPARE,  f"FCmp{bits}", funct5=20, funct3=0),
        op(f"flt.{s}",    COMPARE,  f"FCmp{bits}", funct5=20, funct3=1),
        op(f"feq.{s}",    COMPARE,  f"FCmp{bits}", funct5=20, funct3=2),
        op(f"fclass.{s}", MOVE_OUT, f"FClass{bits}", funct5=28, funct3=1),
    )
    # fmt: on
    for code, integer in enumerate(("w", "wu", "l", "lu")[: xlen // 16]):
        width = 32 if code < 2 else 64
        source = EXACT_FROM_INTEGER if width < bits else FROM_INTEGER
        yield op(f"fcvt.{integer}.{s}", TO_INTEGER, f"FCvtF{bits}ToI{width}", funct5=24, rs2=code)
        yield op(f"fcvt.{s}.{integer}", source, f"FCvtI{width}ToF{bits}", funct5=26, rs2=code)
    if bits <= xlen and has_registers:
        yield op(f"fmv.x.{letter}", MOVE_OUT, f"FMovF{bits}ToI{bits}", funct5=28)
        yield op(f"fmv.{letter}.x", MOVE_IN, f"FMovI{bits}ToF{bits}", funct5=30)
    if bits == 64:
        yield op("fcvt.s.d", UNARY, "FCvtF64ToF32", funct5=8, fmt=0, rs2=1)
        yield op("fcvt.d.s", WIDENING, "FCvtF32ToF64", funct5=8)
