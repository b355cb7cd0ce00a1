"""The R3000A. Timings and hazards are the PlayStation's, as psx-spx gives them."""

from pysched.model import Hazard, Processor, WriteRes
from pysched.targets.mips import reads as R
from pysched.targets.mips import writes as W
from pysched.targets.mips.isa import MIPS1


# fmt: off
class R3000A(Processor, isa=MIPS1, name="r3000a", delay_slots=1, load_latency=2,
             mispredict_penalty=0):
    """MIPS R3000A, as in the PlayStation and the PS2's IOP."""

    @WriteRes(W.ALU, W.Branch, W.Store, W.FromHiLo, W.ToHiLo, W.System, W.ToCop0, W.ToCop2,
              W.LoadCop2, W.StoreCop2, W.Cop2, latency=1)
    class Simple: ...

    @WriteRes(W.Load, W.FromCop0, W.FromCop2, latency=2)
    class Load: ...

    # A multiply takes 6, 9 or 13 cycles after the one in which it issues, by the size of rs.
    @WriteRes(W.Mult, latency=7, when="fits(first, 12)")
    class ShortMultiply: ...
    @WriteRes(W.Mult, latency=10, when="fits(first, 21)")
    class MediumMultiply: ...
    @WriteRes(W.MultU, latency=7, when="ufits(first, 11)")
    class ShortUnsignedMultiply: ...
    @WriteRes(W.MultU, latency=10, when="ufits(first, 20)")
    class MediumUnsignedMultiply: ...
    @WriteRes(W.Mult, W.MultU, latency=14)
    class Multiply: ...
    @WriteRes(W.Div, latency=37)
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
    class GteWrite:
        """The GTE does not have the new value yet."""

    @Hazard(W.LoadCop2, gap=2, before=[W.Cop2, W.FromCop2, W.StoreCop2], relation="any",
            assembler_gap=0)
    class GteLoad:
        """The GTE does not have the loaded value yet."""
# fmt: on
