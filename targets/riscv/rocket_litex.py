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

# Each kind of division: an operand's magnitude, whether it is negative, and the latency to assume.
DIVISIONS = {
    ("divu", "remu"):   ("{0}", "0", 35),
    ("div", "rem"):     ("({0} if {0} >= 0 else -{0})", "(first < 0)", 35),
    ("divuw", "remuw"): ("zext({0}, 32)", "0", 19),
    ("divw", "remw"):   ("zext({0} if sext({0}, 32) >= 0 else -{0}, 32)", "(first >> 31 & 1)", 19),
}
DIVIDES = (W.IDiv, W.IRem, W.IDiv32, W.IRem32)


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

    @WriteRes(W.IMul, latency="11 - (clz(first | 1) >> 3) - (clz(first) < 8)", assume=7,
              holds={MulDiv: "latency"})
    class Multiply:
        """A cycle for each byte of rs1."""
    @WriteRes(W.IMul, only=["mulh", "mulhsu", "mulhu"], latency=10, holds={MulDiv: 10})
    class MultiplyHigh: ...
    @WriteRes(W.IMul32, latency="4 + (zext(first, 32) > 255) + (zext(first, 32) > 65535)",
              assume=5, holds={MulDiv: "latency"})
    class MultiplyWord: ...

    @WriteRes(*DIVIDES, latency=67, holds={MulDiv: 67})
    class FullDivide: ...
    for mnemonics, (magnitude, is_negative, usual) in DIVISIONS.items():
        a, b = f"clz({magnitude.format('first')} | 1)", f"clz({magnitude.format('second')})"
        @WriteRes(*DIVIDES, only=mnemonics, assume=usual, holds={MulDiv: "latency"},
                  latency=f"5 + {b} - {a} + 2 * {is_negative} if {a} <= {b} and {b} < 64 else 67")
        class Divide:
            """A cycle for each bit of the quotient, unless the dividend is the shorter."""

    @BranchPredictor(penalty=3, counters=512, counter_bits=1, history=8, targets=28,
                     target_miss=1, return_stack=6)
    class Predictor: ...
    @InstructionCache(size=16 << 10, line=64, ways=4, miss=19)
    class CodeCache: ...
    @DataCache(size=16 << 10, line=64, ways=4, miss=14, write_allocate=True, write_back=18)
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
