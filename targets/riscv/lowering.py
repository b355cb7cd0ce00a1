"""How kernels are lowered to RISC-V: banks, patterns and the standard calling conventions."""

from collections.abc import Iterator

from pysched.kernel import (
    Convention,
    Lowering,
    Pattern,
    RegBank,
    RegBankInstrMapping,
    RegBankMappingRule,
    RegBankTypeMapping,
    single_bank_rules,
)
from pysched.kernel import opcodes as G
from pysched.targets.riscv.operands import F, X

GPR = RegBank("GPR", X, "t0-t6 a7 a6 a5 a4 a3 a2 a1 a0 s0-s11")
FPR = RegBank(
    "FPR", F, "ft0-ft11 fa7 fa6 fa5 fa4 fa3 fa2 fa1 fa0 fs0-fs11", sizes={32: "f", 64: "d"}
)


def _integer_patterns(xlen: int) -> Iterator[Pattern]:
    yield Pattern("copy", "addi d, a, 0")
    yield Pattern("const", "addi d, zero, a")
    upper = "zext(a + 0x800 >> 12, 20)"
    yield Pattern("const", f"lui d, {upper}", when="fits(a, 32) and zext(a, 12) == 0")
    add = "addiw" if xlen == 64 else "addi"
    yield Pattern("const", f"lui t, {upper}", f"{add} d, t, sext(a, 12)", when="fits(a, 32)")
    yield Pattern("address", "lla d, a")
    for size, w in {32: "w", xlen: ""}.items():
        for name, row in {"add": "add", "shl": "sll", "lshr": "srl", "ashr": "sra"}.items():
            yield Pattern(f"{name} {size}", f"{row}i{w} d, a, b")
            yield Pattern(f"{name} {size}", f"{row}{w} d, a, b")
        for name in ("sub", "mul", "div", "divu", "rem", "remu"):
            yield Pattern(f"{name} {size}", f"{name}{w} d, a, b")
    for name in ("mulh", "mulhu"):
        yield Pattern(f"{name} {xlen}", f"{name} d, a, b")
    for name in ("and", "or", "xor"):
        yield Pattern(name, f"{name}i d, a, b")
        yield Pattern(name, f"{name} d, a, b")
    for u in ("", "u"):
        yield Pattern(f"lt{u}", f"slti{u} d, a, b")
        yield Pattern(f"lt{u}", f"slt{u} d, a, b")
    for test in ("eq", "ne", "lt", "ge", "ltu", "geu"):
        yield Pattern(f"br_{test}", f"b{test} a, b, label")
    for name, row in {"_i8": "lb", "_u8": "lbu", "_i16": "lh", "_u16": "lhu", " 32": "lw"}.items():
        yield Pattern(f"load{name}", f"{row} d, b(a)")
    for name, row in {"_8": "sb", "_16": "sh", " 32": "sw"}.items():
        yield Pattern(f"store{name}", f"{row} a, c(b)")
    if xlen == 64:
        yield Pattern("load 64", "ld d, b(a)")
        yield Pattern("store 64", "sd a, c(b)")
        yield Pattern("trunc", "addiw d, a, 0")
        yield Pattern("add(trunc)", "addw d, a, b")
        yield Pattern("mul(trunc)", "mulw d, a, b")


def _bit_patterns(xlen: int) -> Iterator[Pattern]:
    """Those of Zba and Zbb. They come first, and count where the processor has their rows."""
    for size, w in {32: "w", xlen: ""}.items():
        yield Pattern(f"rotr {size}", f"rori{w} d, a, b")
        yield Pattern(f"rotr {size}", f"ror{w} d, a, b")
        yield Pattern(f"rotl {size}", f"rol{w} d, a, b")
        for bits, letter in ((8, "b"), (16, "h")):
            when = f"b == {size - bits} and c == b"
            yield Pattern(f"ashr(shl) {size}", f"sext.{letter} d, a", when=when)
    yield Pattern(f"bswap {xlen}", "rev8 d, a")
    yield Pattern("and", "zext.h d, a", when="b == 0xFFFF")
    for name in ("min", "minu", "max", "maxu"):
        yield Pattern(name, f"{name} d, a, b")
    for name, row in {"and": "andn", "or": "orn", "xor": "xnor"}.items():
        yield Pattern(f"{name}(xor)", f"{row} d, c, a", when="b == -1")
    yield Pattern("xor(xor)", "xnor d, a, b", when="c == -1")
    for n in (1, 2, 3):
        yield Pattern(f"add(shl) {xlen}", f"sh{n}add d, a, c", when=f"b == {n}")
        yield Pattern(f"mul {xlen}", f"sh{n}add d, a, a", when=f"b == {1 + 2**n}")
    if xlen == 64:
        yield Pattern("bswap 32", "rev8 t, a", "srai d, t, 32")
        yield Pattern("zext", "add.uw d, a, zero")
        yield Pattern("add(zext)", "add.uw d, a, b")
        yield Pattern("shl(zext)", "slli.uw d, a, b")


def _float_patterns(xlen: int) -> Iterator[Pattern]:
    yield Pattern("fpext 64", "fcvt.d.s d, a")
    yield Pattern("fptrunc 32", "fcvt.s.d d, a")
    yield Pattern("const 64", "fcvt.d.w d, zero", when="a == 0")
    yield Pattern("const 32", "fmv.w.x d, zero", when="a == 0")
    for size, s, letter in ((32, "s", "w"), (64, "d", "d")):
        yield Pattern(f"load {size}", f"fl{letter} d, b(a)")
        yield Pattern(f"store {size}", f"fs{letter} a, c(b)")
        for name in ("fadd", "fsub", "fmul", "fdiv", "fmin", "fmax"):
            yield Pattern(f"{name} {size}", f"{name}.{s} d, a, b")
        for name, row in {"copy": "fsgnj", "fneg": "fsgnjn", "fabs": "fsgnjx"}.items():
            yield Pattern(f"{name} {size}", f"{row}.{s} d, a, a")
        for name in ("feq", "flt", "fle"):
            yield Pattern(f"{name} 32 {size}", f"{name}.{s} d, a, b")
        yield Pattern(f"fsqrt {size}", f"fsqrt.{s} d, a")
        yield Pattern(f"fma {size}", f"fmadd.{s} d, a, b, c")
        if size <= xlen:
            yield Pattern(f"copy {size}", f"fmv.x.{letter} d, a")
            yield Pattern(f"copy {size}", f"fmv.{letter}.x d, a")
        for bits, integer in ((32, "w"), (64, "l"))[: xlen // 32]:
            for sign, u in (("s", ""), ("u", "u")):
                yield Pattern(f"{sign}itofp {size} {bits}", f"fcvt.{s}.{integer}{u} d, a")
                yield Pattern(f"fpto{sign}i {bits} {size}", f"fcvt.{integer}{u}.{s} d, a, rtz")


def _conventions(base: str) -> list[Convention]:
    return [
        Convention(
            name, "a0-a7", "a0 a1", 16, "fa0-fa7", "fa0", bits, assembler_flags=f"-mabi={name}"
        )
        for name, bits in ((f"{base}d", 64), (f"{base}f", 32), (base, 0))
    ]


# fmt: off
class _RiscV(Lowering):
    banks = (GPR, FPR)
    jump, call, call_indirect, ret = "j {}", "call {}", "jalr {}", "ret"
    header = ".text", ".globl\t{}", ".p2align\t2", ".type\t{}, @function"
    integer_rules = single_bank_rules(GPR)

    @RegBankMappingRule([RegBankTypeMapping(FPR, 0)])
    class Float: ...
    @RegBankMappingRule([RegBankTypeMapping(FPR, 0), RegBankTypeMapping(FPR, 1)])
    class FloatMixed: ...
    @RegBankMappingRule([RegBankTypeMapping(FPR, 0), RegBankTypeMapping(GPR, 1)])
    class FloatAndInteger: ...
    @RegBankMappingRule([RegBankTypeMapping(GPR, 0), RegBankTypeMapping(FPR, 1)])
    class IntegerAndFloat: ...
    @RegBankMappingRule([RegBankTypeMapping(FPR, 0), RegBankTypeMapping(GPR, 1)], cost=2)
    class MoveIn: ...
    @RegBankMappingRule([RegBankTypeMapping(GPR, 0), RegBankTypeMapping(FPR, 1)], cost=2)
    class MoveOut: ...

    float_rules = (
        RegBankInstrMapping([*G.FLOAT_ARITHMETIC, G.FMIN, G.FMAX], [Float]),
        RegBankInstrMapping([G.FNEG, G.FABS, G.FSQRT, G.COPY], [Float]),
        RegBankInstrMapping([G.FMA], [Float]),
        RegBankInstrMapping(G.FLOAT_RESIZES, [FloatMixed]),
        RegBankInstrMapping([G.BITCAST], [FloatMixed, MoveIn, MoveOut]),
        RegBankInstrMapping([*G.TO_FLOAT, G.LOAD], [FloatAndInteger]),
        RegBankInstrMapping([G.STORE], [FloatAndInteger]),
        RegBankInstrMapping([G.SELECT], [FloatAndInteger]),
        RegBankInstrMapping(G.FROM_FLOAT, [IntegerAndFloat]),
        RegBankInstrMapping(G.FLOAT_COMPARES, [IntegerAndFloat]),
    )
# fmt: on


class RV32(_RiscV):
    patterns = (*_bit_patterns(32), *_integer_patterns(32), *_float_patterns(32))
    conventions = _conventions("ilp32")


class RV64(_RiscV):
    patterns = (*_bit_patterns(64), *_integer_patterns(64), *_float_patterns(64))
    conventions = _conventions("lp64")
