"""The PlayStation's R3000A. Hazards and arithmetic follow psx-spx, and memory Mednafen."""

from pysched.model import Feature, InstructionCache, LoadShadow, MemoryRegion, ReadAdvance, WriteRes
from pysched.targets.mips import reads as R
from pysched.targets.mips import writes as W
from pysched.targets.mips.gte_timing import WithGte


# fmt: off
class R3000A(WithGte, name="r3000a"):
    """MIPS R3000A, as in the PlayStation and the PS2's IOP."""

    @Feature("ra-restore-first", default=True)
    class RestoreReturnAddressFirst:
        """A kernel's epilogue restores the return address before the other registers."""

    @Feature("slow-loads", default=True)
    class SlowLoads:
        """Data lies in the PlayStation's main memory, unless it is known to lie elsewhere."""

    @Feature("instruction-cache", default=True)
    class Cached:
        """Code goes through the instruction cache. Without this, fetching it costs nothing."""

    @InstructionCache(size=4096, line=16, miss=3, per_word=1, partial_fill=True,
                      feature="instruction-cache")
    class CodeCache: ...

    @MemoryRegion(0x8000_0000, 2 << 20, load=7, usual=True, feature="slow-loads")
    class MainMemory:
        """There is no data cache."""
    @MemoryRegion(0xA000_0000, 2 << 20, load=7, fetch=4, cached=False, feature="slow-loads")
    class UncachedMemory: ...
    @MemoryRegion(0x1F80_0000, 1 << 10, cached=False, feature="slow-loads")
    class Scratchpad: ...
    @MemoryRegion(0x1F80_1000, 8 << 10, load=5, cached=False, feature="slow-loads")
    class Devices: ...

    @LoadShadow(W.Load, hides=5, back_to_back=2, ended_by=[W.FromCop2, *W.GTE.values()],
                feature="slow-loads")
    class MemoryBus: ...

    @ReadAdvance(R.Merge, cycles=2, after=[W.Load], feature="slow-loads")
    class MergeBypass:
        """lwl and lwr go back to back like any other loads."""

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
