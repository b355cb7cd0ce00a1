"""The R3000A. Timings and hazards are the PlayStation's, as psx-spx gives them."""

from pysched.model import Feature, ProcResource, WriteRes
from pysched.targets.mips import writes as W
from pysched.targets.mips.gte_timing import WithGte


# fmt: off
class R3000A(WithGte, name="r3000a"):
    """MIPS R3000A, as in the PlayStation and the PS2's IOP."""

    @Feature("ra-restore-first", default=True)
    class RestoreReturnAddressFirst:
        """A kernel's epilogue restores the return address before the other registers."""

    @Feature("slow-loads")
    class SlowLoads:
        """Loads come from the PlayStation's main memory, not from its scratchpad."""

    @ProcResource(feature="slow-loads")
    class Bus:
        """The way to main memory. There is no data cache."""

    @WriteRes(W.Load, W.LoadCop2, W.LoadColour, latency=7, micro_ops=5, holds={Bus: 7},
              feature="slow-loads")
    class MainMemoryLoad:
        """Seven cycles, issue included. Independent work that is no load hides two of them."""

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
# fmt: on
