"""Rocket as its RTL behaves, in LiteX's full configuration. Every number was timed in Verilator."""

from pysched.model import (
    BranchPredictor,
    DataCache,
    InstructionCache,
    OverwriteInterlock,
    ProcResource,
    Replay,
    WritePort,
    WriteRes,
)
from pysched.targets.riscv import writes as W
from pysched.targets.riscv.isa import RV64, RiscV

# fmt: off
SINGLE, DOUBLE = (W.FAdd32, W.FMul32, W.FMA32), (W.FAdd64, W.FMul64, W.FMA64)
MOVES = (W.FSGNJ32, W.FSGNJ64, W.FMinMax32, W.FMinMax64, W.FCvtF32ToF64, W.FCvtF64ToF32,
         W.FCvtI32ToF32, W.FCvtI32ToF64, W.FCvtI64ToF32, W.FCvtI64ToF64, W.FMovI32ToF32,
         W.FMovI64ToF64)
TO_INTEGER = (W.FCmp32, W.FCmp64, W.FClass32, W.FClass64, W.FCvtF32ToI32, W.FCvtF32ToI64,
              W.FCvtF64ToI32, W.FCvtF64ToI64, W.FMovF32ToI32, W.FMovF64ToI64)
FLOATING = (*SINGLE, *DOUBLE, *MOVES, *TO_INTEGER, W.FDiv32, W.FDiv64, W.FSqrt32, W.FSqrt64,
            W.FLD32, W.FLD64, W.FST32, W.FST64)
WIDE_LOADS = (W.LDW, W.LDD, W.AtomicW, W.AtomicD, W.AtomicLDW, W.AtomicLDD)

# Each kind of division, with the magnitude of an operand as the divider sees it.
DIVISIONS = (
    (64, (W.IDiv, W.IRem),     ("divu", "remu"),   "{0}"),
    (64, (W.IDiv, W.IRem),     ("div", "rem"),     "({0} if {0} >= 0 else -{0})"),
    (32, (W.IDiv32, W.IRem32), ("divuw", "remuw"), "zext({0}, 32)"),
    (32, (W.IDiv32, W.IRem32), ("divw", "remw"),   "zext({0} if sext({0}, 32) >= 0 else -{0}, 32)"),
)
# Quotients of up to so many bits, and the mean cycles of those since the step before.
QUOTIENTS = {1: 5, 3: 7, 5: 9, 8: 11, 12: 15, 16: 19, 20: 23, 24: 27, 28: 31, 32: 35, 40: 41,
             48: 49, 56: 57}


class RocketLitex(RiscV, isa=RV64, name="rocket-litex", load_latency=2, mispredict_penalty=3):
    """RISC-V Rocket, RV64IMAFDC, fitted to the RTL of LiteX's full configuration."""

    @ProcResource()
    class MulDiv:
        """One iterative unit does both."""

    @WriteRes(*W.ARITHMETIC, *W.STORES, W.Jmp, W.Jal, W.Jalr, W.Nop, W.System, latency=1)
    class Simple: ...
    @WriteRes(*WIDE_LOADS, latency=2)
    class Load: ...
    @WriteRes(W.LDB, W.LDH, W.CSR, W.AtomicSTW, W.AtomicSTD, *TO_INTEGER, latency=3)
    class NotBypassed: ...
    @WriteRes(*SINGLE, *MOVES, W.FLD32, W.FLD64, latency=4)
    class Float: ...
    @WriteRes(*DOUBLE, latency=6)
    class DoubleArithmetic: ...
    @WriteRes(W.FSqrt32, latency=27)
    class SingleRoot: ...
    @WriteRes(W.FDiv32, latency=29)
    class SingleDivide: ...
    @WriteRes(W.FSqrt64, latency=56)
    class DoubleRoot: ...
    @WriteRes(W.FDiv64, latency=58)
    class DoubleDivide: ...

    # A multiplication takes a cycle for each byte of rs1. Unknown values get the middle.
    for size in range(1, 7):
        @WriteRes(W.IMul, when=f"ufits(first, {8 * size})", usual=size == 4,
                  latency=3 + size, holds={MulDiv: 3 + size})
        class ShortMultiply: ...
    for size in range(1, 3):
        @WriteRes(W.IMul32, when=f"ufits(zext(first, 32), {8 * size})", usual=size == 2,
                  latency=3 + size, holds={MulDiv: 3 + size})
        class ShortMultiplyWord: ...
    @WriteRes(W.IMul, latency=10, holds={MulDiv: 10})
    class Multiply: ...
    @WriteRes(W.IMul, only=["mulh", "mulhsu", "mulhu"], latency=10, holds={MulDiv: 10})
    class MultiplyHigh: ...
    @WriteRes(W.IMul32, latency=6, holds={MulDiv: 6})
    class MultiplyWord: ...

    # A division takes a cycle for each bit of the quotient, unless the dividend is the shorter.
    for width, writes, mnemonics, magnitude in DIVISIONS:
        a, b = magnitude.format("first"), magnitude.format("second")
        @WriteRes(*writes, only=mnemonics, when=f"ltu({a} | 1, {b} & ~({a} | 1))",
                  latency=67, holds={MulDiv: 67})
        class ShortDividend: ...
        for bits, cycles in QUOTIENTS.items():
            if bits <= width:
                @WriteRes(*writes, only=mnemonics, when=f"ufits(divu({a}, {b}), {bits})",
                          usual=bits == width // 2, latency=cycles, holds={MulDiv: cycles})
                class ShortQuotient: ...
    @WriteRes(W.IDiv, W.IRem, W.IDiv32, W.IRem32, latency=67, holds={MulDiv: 67})
    class Divide: ...

    @BranchPredictor(penalty=3, counters=512, counter_bits=1, history=8, targets=28,
                     target_miss=1, return_stack=6)
    class Predictor: ...
    @InstructionCache(size=16 << 10, line=64, ways=4, miss=25)
    class CodeCache: ...
    @DataCache(size=16 << 10, line=64, ways=4, miss=25, write_allocate=True, write_back=10)
    class WriteBack: ...

    @OverwriteInterlock()
    class Scoreboard: ...

    @WritePort(*W.MULTIPLY_DIVIDE, stage=3,
               taken_by=[*W.ARITHMETIC, *WIDE_LOADS, *TO_INTEGER, W.LDB, W.LDH, W.CSR, W.Jal,
                         W.Jalr, W.Nop, W.AtomicSTW, W.AtomicSTD])
    class IntegerPort:
        """Only a stall, a store, a branch or floating-point work lets the result be written."""

    @Replay(*W.LOADS, after=W.STORES, distance=(1, 2), penalty=5, same_address=True)
    class LoadAfterStore:
        """The store has not reached the cache yet."""

    @Replay(*SINGLE, after=DOUBLE, distance=1, penalty=5)
    class SingleAfterDouble:
        """Both want the floating-point write port in the same cycle, as in the next two."""
    @Replay(*MOVES, after=DOUBLE, distance=2, penalty=5)
    class MoveAfterDouble: ...
    @Replay(*MOVES, after=SINGLE, distance=1, penalty=5)
    class MoveAfterSingle: ...

    @Replay(*FLOATING, after=[W.FDiv32, W.FSqrt32], distance=(1, 25), penalty=5)
    class BehindSingleDivide:
        """The floating-point unit refuses all work while it divides."""
    @Replay(*FLOATING, after=[W.FDiv64, W.FSqrt64], distance=(1, 54), penalty=5)
    class BehindDoubleDivide: ...
# fmt: on
