"""The R3010 floating-point coprocessor. Only barriers change the rounding mode.

A double is an even register and the one after it. A single result leaves that second register
undefined, so it counts as writing both, except where odd registers can hold results.
"""

from collections.abc import Iterator
from functools import cache, partial

from pysched.isa import Abi, Format, Keyword, Macro, Op, Operand, Register, RegisterFile, SchedWrite
from pysched.targets.mips import writes as W
from pysched.targets.mips.operands import COP_RD, FPR, IMM, NEAR, RS, RT

CONDITION = RegisterFile("fcc", ["fcc0"])

# Odd registers cannot take part in arithmetic, so nothing is renamed to one.
ABI = Abi(
    arguments="$f12-$f15",
    results="$f0-$f3",
    preserved="$f20-$f31",
    reserved=" ".join(f"$f{number}" for number in range(1, 32, 2)),
)

_PLACES = {"fd": "4:0@6", "fs": "4:0@11", "ft": "4:0@16"}
FD, FS, FT = (Register(name, FPR, at) for name, at in _PLACES.items())
PAIR_D, PAIR_S, PAIR_T = (Register(name, FPR, at, span=2) for name, at in _PLACES.items())
CONTROL = Keyword("cs", {**COP_RD.words, **{f"$f{n}": n for n in range(32)}}, "4:0@11")
MACRO_OPERANDS = (FD, FS, FT, Register("pair", FPR, span=2))

FPU, LATER_FPU = "fpu", "mips2-fpu"
_FORMATS = {"s": 16, "d": 17, "w": 20}
_CONDITIONS = "f un eq ueq olt ult ole ule sf ngle seq ngl lt nge le ngt".split()


def rows() -> Iterator[Op | Macro]:
    yield from _transfers()
    for kind in "sd":
        yield from _arithmetic(kind)
    for result, source in ("sd", "sw", "ds", "dw", "ws", "wd"):
        function = {"s": 32, "d": 33, "w": 36}[result]
        yield from _computing(f"cvt.{result}.{source}", 1, function, W.FConvert)
    yield from _macros()


@cache
def _format(*operands: Operand) -> Format:
    return Format(", ".join(each.name for each in operands), *operands, word=0, kind=21)


def _transfers() -> Iterator[Op]:
    single = Format("ft, imm(rs)", FT, IMM, RS, opcode=26)
    double = Format("ft, imm(rs)", PAIR_T, IMM, RS, opcode=26)
    move, control, branch = _format(RT, FS), _format(RT, CONTROL), _format(NEAR)
    guarded = partial(Op, traits="raises_flags")  # they trap while the coprocessor is off
    # fmt: off
    yield from (
        guarded("lwc1", single, "ft = mem32[rs + imm]", W.FLoad,  feature=FPU, opcode=49),
        guarded("swc1", single, "mem32[rs + imm] = ft", W.FStore, feature=FPU, opcode=57),
        guarded("ldc1", double, "ft = mem64[rs + imm]", W.FLoad,  feature=LATER_FPU, opcode=53),
        guarded("sdc1", double, "mem64[rs + imm] = ft", W.FStore, feature=LATER_FPU, opcode=61),
        guarded("mfc1", move,   "rt = fs", W.FromFloat, feature=FPU, word=0x44000000),
        guarded("mtc1", move,   "fs = rt", W.ToFloat,   feature=FPU, word=0x44800000),
        Op("cfc1", control, "rt = status(cs, fcc0)", W.FromFloatControl, traits="barrier",
           feature=FPU, word=0x44400000),
        Op("ctc1", control, "fcc0 = condition(cs, rt, fcc0)", W.ToFloatControl, traits="barrier",
           feature=FPU, word=0x44C00000),
        Op("bc1f", branch, "if fcc0 == 0: pc = target", W.FBranch, feature=FPU, word=0x45000000),
        Op("bc1t", branch, "if fcc0 != 0: pc = target", W.FBranch, feature=FPU, word=0x45010000),
    )
    # fmt: on


def _arithmetic(kind: str) -> Iterator[Op]:
    multiply, divide = (W.FMul32, W.FDiv32) if kind == "s" else (W.FMul64, W.FDiv64)
    for name, sources, function, write, feature in (
        ("add", 2, 0, W.FAdd, FPU), ("sub", 2, 1, W.FAdd, FPU),
        ("mul", 2, 2, multiply, FPU), ("div", 2, 3, divide, FPU),
        ("abs", 1, 5, W.FMove, FPU), ("mov", 1, 6, W.FMove, FPU), ("neg", 1, 7, W.FMove, FPU),
        ("sqrt", 1, 4, divide, LATER_FPU), ("trunc.w", 1, 13, W.FConvert, LATER_FPU),
    ):  # fmt: skip
        yield from _computing(f"{name}.{kind}", sources, function, write, feature)
    format = _format(FS, FT) if kind == "s" else _format(PAIR_S, PAIR_T)
    for code, name in enumerate(_CONDITIONS):
        yield Op(
            f"c.{name}.{kind}", format, f"fcc0 = c_{name}_{kind}(fs, ft)", W.FCompare,
            traits="raises_flags", feature=FPU, word=0x44000030 | code, kind=_FORMATS[kind],
        )  # fmt: skip


def _computing(
    mnemonic: str, count: int, function: int, write: SchedWrite, feature: str = FPU
) -> Iterator[Op]:
    """The mnemonic ends in the format of its result, and then that of its sources if it differs."""
    _, result, *rest = mnemonic.split(".")
    source = rest[0] if rest else result
    sources = ((PAIR_S, PAIR_T) if source == "d" else (FS, FT))[:count]
    effect = f"fd = {mnemonic.replace('.', '_')}({', '.join(each.name for each in sources)})"
    single = [] if result == "d" else [(FD, LATER_FPU)]
    for destination, needs in (*single, (PAIR_D, feature)):
        yield Op(
            mnemonic, _format(destination, *sources), effect, write, traits="raises_flags",
            feature=needs, word=0x44000000 | function, kind=_FORMATS[source],
        )  # fmt: skip


def _macros() -> Iterator[Macro]:
    """Their steps say whether the processor has them."""
    for short, name in {"l.s": "lwc1", "s.s": "swc1"}.items():
        for place in ("imm(rs)", "imm", "address(rs)", "address"):
            yield Macro(f"{short} ft, {place}", f"{name} ft, {place}")
    for kind in "sd":
        for name in ("add", "sub", "mul", "div"):
            yield Macro(f"{name}.{kind} fd, ft", f"{name}.{kind} fd, fd, ft")
        for name in ("abs", "neg"):
            yield Macro(f"{name}.{kind} fd", f"{name}.{kind} fd, fd")
        # Round towards zero for one conversion. The first read waits for earlier operations.
        yield Macro(
            f"trunc.w.{kind} fd, fs, rt", "cfc1 rt, $31", "cfc1 rt, $31", "nop", "ori $at, rt, 3",
            "xori $at, $at, 2", "ctc1 $at, $31", "nop", f"cvt.w.{kind} fd, fs",
            "ctc1 rt, $31", "nop", exact=10,
        )  # fmt: skip
