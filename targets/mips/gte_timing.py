"""The GTE's timings and hazards. The figures are psx-spx's, measured on a PlayStation."""

from collections.abc import Iterator

from pysched.model import Entry, Feature, Hazard, ProcResource, WriteRes
from pysched.targets.mips import writes as W
from pysched.targets.mips.mips1 import COP2_READS, COP2_WRITES, Mips1

# The commands that take each number of cycles, and the latest that any of them was seen to read
# an input, in instructions.
COMMANDS = {
    5: ("avsz3 sqr gpf gpl", 1), 6: ("avsz4 op", 1), 8: ("nclip mvmva dpcs dcpl intpl", 2),
    11: ("cc", 2), 13: ("cdp", 3), 14: ("ncs", 3), 15: ("rtps", 4), 17: ("nccs dpct", 4),
    19: ("ncds", 4), 23: ("rtpt", 7), 30: ("nct", 9), 39: ("ncct", 12), 44: ("ncdt", 15),
}  # fmt: skip
NOISE = 2  # in those measurements
WAITING = (W.FromCop2, W.StoreCop2, *W.GTE.values())  # these stall until a command has finished


def _command_entries() -> Iterator[tuple[str, Entry]]:
    """Yield the entries of each group of commands, with their attribute names."""
    for cycles, (names, hold) in COMMANDS.items():
        writes = [W.GTE[name] for name in names.split()]
        timing = WriteRes(*writes, latency=cycles, holds={"Gte": cycles}, feature="gte")
        yield f"Command{cycles}", timing(type(f"Command{cycles}", (), {}))
        reading = "The GTE command may still be reading the register; writes do not wait for it."
        writing = "The GTE command's result may land last; writes do not wait for it."
        for name, doc, relation, gap, feature in (
            ("GteInput", reading, "write after read", cycles, "gte"),
            ("GteInput", reading, "write after read", hold + NOISE, "gte-early-writes"),
            ("GteOutput", writing, "write after write", cycles, "gte"),
        ):
            hazard = Hazard(
                *writes, gap=gap, before=COP2_WRITES, relation=relation, ended_by=WAITING,
                assembler_gap=0, at_exits=False, feature=feature,
            )  # fmt: skip
            named = type(f"{name}{cycles}", (), {"__doc__": doc})
            yield f"{name}{cycles} {feature}", hazard(named)


# fmt: off
class WithGte(Mips1, abstract=True):
    """A MIPS I processor whose COP2 is the GTE."""

    @Feature("gte", default=True)
    class GeometryEngine:
        """COP2 is the PlayStation's GTE. Without this, its instructions are barriers."""

    @Feature("gte-early-writes", implies=["gte"])
    class EarlyWrites:
        """A command's inputs may be overwritten once it was measured to have read them."""

    @ProcResource(feature="gte")
    class Gte:
        """It runs one command at a time, and no register can be read meanwhile."""

    @WriteRes(W.FromCop2, latency=2, holds={Gte: 1}, feature="gte")
    class GteRead: ...
    @WriteRes(W.StoreCop2, W.Cop2, latency=1, holds={Gte: 1}, feature="gte")
    class GteStore: ...
    @WriteRes(W.ToColour, W.LoadColour, latency=1, feature="gte")
    class GteColour: ...

    vars().update(_command_entries())

    @Hazard(W.ToCop2, W.ToCop2Control, gap=2, before=COP2_READS, assembler_gap=1, feature="gte")
    class CoprocessorWrite:
        """The GTE does not have the new value yet."""

    @Hazard(W.LoadCop2, gap=2, before=COP2_READS, assembler_gap=0, feature="gte")
    class CoprocessorLoad:
        """The GTE does not have the loaded value yet."""

    @Hazard(W.ToColour, W.LoadColour, gap=3, before=COP2_READS, assembler_gap=0, feature="gte")
    class ColourUnpacking:
        """The GTE has not unpacked IRGB into IR1, IR2 and IR3 yet."""

    @Hazard(W.ToColour, W.LoadColour, gap=3, before=[W.ToCop2, W.LoadCop2],
            relation="write after write", assembler_gap=0, feature="gte")
    class ColourOverwrite:
        """The value that the GTE unpacks from IRGB may land last."""

    @Hazard(*COP2_WRITES, gap=2, before=[W.Cop2], relation="any", assembler_gap=0, feature="gte")
    class UnknownCommand:
        """The GTE does not have the new value yet, and this command may read it."""

    @Hazard(*COP2_WRITES, gap=2, before=list(W.GTE.values()), relation="any", assembler_gap=0,
            precaution=True, feature="gte")
    class UnrelatedCommand:
        """The console's libraries wait before every command, whichever register they wrote."""
# fmt: on
