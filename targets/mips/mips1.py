"""A plain MIPS I processor: the hazards that the architecture defines, and the R3000's timings."""

from pysched.model import Feature, Hazard, Processor, ProcResource, ReadAdvance, WriteRes
from pysched.targets.mips import reads as R
from pysched.targets.mips import writes as W
from pysched.targets.mips.isa import MIPS1

COP2_WRITES = (W.ToCop2, W.ToCop2Control, W.LoadCop2, W.ToColour, W.LoadColour)
COP2_READS = (W.FromCop2, W.StoreCop2, W.Cop2, *W.GTE.values())
MOVES_IN = (
    W.ToCop0,
    W.ToStatus,
    W.ToCop0Control,
    W.ToCop2,
    W.ToCop2Control,
    W.ToColour,
    W.ToFloatControl,
)
FLOAT_TRANSFERS = (
    W.FLoad, W.FStore, W.ToFloat, W.FromFloat, W.ToFloatControl, W.FromFloatControl, W.FBranch,
)  # fmt: skip
FLOAT_WORK = (W.FMove, W.FAdd, W.FCompare, W.FConvert, W.FMul32, W.FMul64, W.FDiv32, W.FDiv64)


# fmt: off
class Mips1(Processor, isa=MIPS1, name="mips1", delay_slots=1, load_latency=2,
            mispredict_penalty=0):
    """A plain MIPS I processor, such as the R2000 or R3000."""

    @Feature("ra-restore-first")
    class RestoreReturnAddressFirst:
        """A kernel's epilogue restores the return address before the other registers."""

    @Feature("fpu")
    class FloatingPoint:
        """The R3010 floating-point coprocessor."""

    @Feature("mips2-fpu", implies=["fpu"])
    class LaterFloatingPoint:
        """What clang emits and the R3010 lacks: ldc1, sdc1, sqrt, trunc, and odd registers."""

    @WriteRes(W.ALU, W.Branch, W.Store, W.FromHiLo, W.ToHiLo, W.System, W.CopBranch,
              W.ToCop0, W.ToStatus, W.ToCop0Control, W.LoadCop0, W.Cop0, W.ToCop2, W.ToCop2Control,
              W.LoadCop2, W.StoreCop2, W.Cop2, latency=1)
    class Simple: ...

    @WriteRes(W.Load, W.FromCop0, W.FromCop2, latency=2)
    class Load: ...

    @ReadAdvance(R.Merge, cycles=1, after=[W.Load])
    class MergeBypass:
        """lwl and lwr merge into a value that is still being loaded."""

    # These two are GCC's figures for the R3000.
    @WriteRes(W.Mult, W.MultU, latency=12)
    class Multiply: ...
    @WriteRes(W.Div, latency=35)
    class Divide: ...

    # So are these, for the R3010. Its adder, multiplier and divider each do one thing at a time.
    @ProcResource(feature="fpu")
    class FloatAdder: ...
    @ProcResource(feature="fpu")
    class FloatMultiplier: ...
    @ProcResource(feature="fpu")
    class FloatDivider: ...

    @WriteRes(W.FStore, W.FBranch, W.FMove, latency=1, feature="fpu")
    class SimpleFloat: ...
    @WriteRes(W.FLoad, W.ToFloat, W.FromFloat, W.ToFloatControl, W.FromFloatControl, latency=2,
              feature="fpu")
    class FloatTransfer: ...
    @WriteRes(W.FAdd, W.FCompare, W.FConvert, latency=2, holds={FloatAdder: 2}, feature="fpu")
    class FloatAdd: ...
    @WriteRes(W.FMul32, latency=4, holds={FloatMultiplier: 4}, feature="fpu")
    class SingleMultiply: ...
    @WriteRes(W.FMul64, latency=5, holds={FloatMultiplier: 5}, feature="fpu")
    class DoubleMultiply: ...
    @WriteRes(W.FDiv32, latency=12, holds={FloatDivider: 12}, feature="fpu")
    class SingleDivide: ...
    @WriteRes(W.FDiv64, latency=19, holds={FloatDivider: 19}, feature="fpu")
    class DoubleDivide: ...

    @Hazard(W.Load, W.FromCop0, W.FromCop2, W.FromFloat, W.FromFloatControl, gap=1, unless=R.Merge)
    class LoadDelay:
        """The next instruction still sees the register's old value."""

    @Hazard(W.FromHiLo, gap=2, before=[W.Mult, W.MultU, W.Div, W.ToHiLo],
            relation="write after read")
    class HiLoOverwrite:
        """Writing HI or LO this soon leaves the earlier read undefined."""

    @Hazard(W.FromHiLo, gap=2, before=[W.ToHiLo], relation="any", assembler_gap=0, precaution=True)
    class OtherHalfWrite:
        """No manual forbids mthi after mflo, or mtlo after mfhi, but the halves share a unit."""

    @Hazard(W.ToStatus, gap=2, relation="any", assembler_gap=0, at_exits=False,
            before=[W.CopBranch, *FLOAT_TRANSFERS, *FLOAT_WORK, *COP2_WRITES, *COP2_READS])
    class StatusChange:
        """Enabling a coprocessor takes two instructions to work."""

    @Hazard(W.ToStatus, W.ToCop0, gap=2, relation="any", assembler_gap=0, at_exits=False,
            before=[W.Load, W.Store, W.LoadCop2, W.StoreCop2, W.FLoad, W.FStore], precaution=True)
    class AccessAfterSystemWrite:
        """Kernels wait after they isolate the cache or mask interrupts, and any value might."""

    @Hazard(W.ToCop2, W.ToCop2Control, gap=2, before=[W.Cop2, W.FromCop2, W.StoreCop2],
            relation="any", assembler_gap=1)
    class CoprocessorWrite:
        """The coprocessor does not have the new value yet."""

    @Hazard(W.LoadCop2, gap=2, before=[W.Cop2, W.FromCop2, W.StoreCop2], relation="any",
            assembler_gap=0)
    class CoprocessorLoad:
        """The coprocessor does not have the loaded value yet."""

    # These hold without the feature too: code that has the instructions means to run them.
    @Hazard(W.ToFloat, gap=1)
    class FloatMoveDelay:
        """The next instruction still sees the register's old value."""

    @Hazard(W.FLoad, gap=1, assembler_gap=0)
    class FloatLoadDelay:
        """The next instruction still sees the register's old value."""

    @Hazard(W.FCompare, gap=1, before=[W.FBranch])
    class CompareDelay:
        """The branch still sees the old condition."""

    @Hazard(W.ToFloatControl, gap=2, before=[W.FBranch])
    class ConditionWrite:
        """The branch still sees the old condition."""

    @Hazard(W.ToFloatControl, gap=1, before=[W.FromFloatControl], relation="any")
    class FloatControlRead:
        """The control register does not have the new value yet."""

    @Hazard(W.ToFloatControl, gap=1, before=FLOAT_WORK, relation="any", assembler_gap=0)
    class RoundingChange:
        """The operation still uses the old rounding mode."""

    @Hazard(*MOVES_IN, gap=0, assembler_gap=1, relation="any",
            before=[W.FromCop0, W.ToCop0, W.ToStatus, W.Cop0, W.ToCop2, W.ToColour,
                    W.FromFloatControl, *COP2_READS])
    class AssemblerCoprocessorWait:
        """GNU as does not tell coprocessors or their registers apart."""

    @Hazard(*MOVES_IN, gap=0, assembler_gap=2, before=[W.CopBranch, W.FBranch], relation="any")
    class AssemblerConditionWait:
        """GNU as takes any move to a coprocessor to change the condition."""
# fmt: on
