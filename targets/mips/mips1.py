"""A plain MIPS I processor: the hazards that the architecture defines, and the R3000's timings."""

from pysched.model import Feature, Hazard, Processor, WriteRes
from pysched.targets.mips import reads as R
from pysched.targets.mips import writes as W
from pysched.targets.mips.isa import MIPS1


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

    @WriteRes(W.ALU, W.Branch, W.Store, W.FromHiLo, W.ToHiLo, W.System, W.ToCop0, W.ToCop2,
              W.LoadCop2, W.StoreCop2, W.Cop2, latency=1)
    class Simple: ...

    @WriteRes(W.Load, W.FromCop0, W.FromCop2, latency=2)
    class Load: ...

    # These two are GCC's figures for the R3000.
    @WriteRes(W.Mult, W.MultU, latency=12)
    class Multiply: ...
    @WriteRes(W.Div, latency=35)
    class Divide: ...

    @Hazard(W.Load, W.FromCop0, W.FromCop2, gap=1, unless=R.Merge)
    class LoadDelay:
        """The next instruction still sees the register's old value."""

    @Hazard(W.FromHiLo, gap=2, before=[W.Mult, W.MultU, W.Div, W.ToHiLo], relation="any")
    class HiLoOverwrite:
        """Writing HI or LO this soon leaves the earlier read undefined."""

    @Hazard(W.ToCop0, gap=2, relation="any", assembler_gap=0, at_exits=False,
            before=[W.Load, W.Store, W.FromCop2, W.ToCop2, W.LoadCop2, W.StoreCop2, W.Cop2])
    class StatusChange:
        """Isolating the cache or enabling a coprocessor takes two instructions to work."""

    @Hazard(W.ToCop2, gap=2, before=[W.Cop2, W.FromCop2, W.StoreCop2], relation="any",
            assembler_gap=1)
    class CoprocessorWrite:
        """The coprocessor does not have the new value yet."""

    @Hazard(W.LoadCop2, gap=2, before=[W.Cop2, W.FromCop2, W.StoreCop2], relation="any",
            assembler_gap=0)
    class CoprocessorLoad:
        """The coprocessor does not have the loaded value yet."""
# fmt: on
