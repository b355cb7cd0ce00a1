"""The GTE's timings and hazards. The figures are psx-spx's, measured on a PlayStation."""

from collections.abc import Iterator, Sequence
from string import ascii_lowercase

from pysched.isa import SchedWrite
from pysched.model import Entry, Feature, Hazard, ProcResource, WriteRes
from pysched.targets.mips import gte
from pysched.targets.mips import writes as W
from pysched.targets.mips.mips1 import COP2_READS, COP2_WRITES, Mips1

# The commands that take each number of cycles, and the latest that any of them was seen to read
# an input, in instructions.
COMMANDS = {
    5: ("avsz3 sqr gpf gpl", 1), 6: ("avsz4 op", 1), 8: ("nclip mvmva dpcs dcpl intpl", 2),
    11: ("cc", 2), 13: ("cdp", 3), 14: ("ncs", 3), 15: ("rtps", 4), 17: ("nccs dpct", 4),
    19: ("ncds", 4), 23: ("rtpt", 7), 30: ("nct", 9), 39: ("ncct", 12), 44: ("ncdt", 15),
}  # fmt: skip
# The inputs that mtc2 or ctc2 showed to be read sooner. A vector or matrix has the figure of its
# latest element, since a product with zero hides a read. mvmva's list adds to its fixed inputs.
LATCHED = {
    "rtps":  {"V0 RT TR": 0, "ofx ofy h": 1, "dqb": 3},
    "rtpt":  {"V0": 0, "V2": 2, "V1": 3, "RT TR": 4, "ofx ofy h": 5, "dqb": 6},
    "ncs":   {"V0 LLM": 0, "BK": 2},
    "nccs":  {"LLM": 0, "V0": 1, "BK": 2, "LCM rgbc": 3},
    "ncds":  {"LLM": 0, "V0": 1, "BK": 2, "LCM rgbc": 3},
    "nct":   {"V1": 1, "V0": 2, "V2 LLM": 3, "LCM": 8},
    "ncct":  {"V1": 1, "V0": 2, "V2 LLM": 3, "LCM": 8, "BK": 9},
    "ncdt":  {"V0": 0, "V1": 1, "LLM": 3, "V2": 4, "LCM BK": 7, "FC": 14},
    "cc":    {"rgbc BK": 0, "LCM": 1},
    "cdp":   {"BK": 0, "rgbc LCM": 1, "ir0 FC": 2},
    "dpcs":  {"rgbc FC": 0, "ir0": 1},
    "dpct":  {"FC": 3},
    "dcpl":  {"rgbc ir0 FC": 0},
    "intpl": {"FC": 0, "ir0": 1},
    "mvmva": {"V0 V1 V2 rgbc ir0": 2},
    "sqr":   {},
    "op":    {"RT": 0},
    "nclip": {"sxy0": 0, "sxy1 sxy2": 1},
    "avsz3": {"SZ zsf3": 0},
    "avsz4": {"SZ zsf4": 0},
    "gpf":   {"ir0": 0},
    "gpl":   {"ir0": 0},
}  # fmt: skip
NOISE = 2  # in those measurements
MOVES = (W.ToCop2, W.ToCop2Control)
WAITING = (W.FromCop2, W.StoreCop2, *W.GTE.values())  # these stall until a command has finished


def _command_entries() -> Iterator[tuple[str, Entry]]:
    """Yield the entries of each group of commands, with their attribute names."""
    reading = "The GTE command may still be reading the register; writes do not wait for it."
    writing = "The GTE command's result may land last; writes do not wait for it."
    unmeasured = [write for write in COP2_WRITES if write not in MOVES]
    for cycles, (names, hold) in COMMANDS.items():
        commands = names.split()
        writes = [W.GTE[name] for name in commands]
        timing = WriteRes(*writes, latency=cycles, holds={"Gte": cycles}, feature="gte")
        yield f"Command{cycles}", timing(type(f"Command{cycles}", (), {}))
        yield _overwrite(f"GteInput{cycles}", reading, commands, cycles, feature="gte")
        yield _overwrite(f"GteInput{cycles}", reading, commands, hold + NOISE, before=unmeasured)
        yield _overwrite(
            f"GteOutput{cycles}", writing, commands, cycles, relation="write after write",
            feature="gte",
        )  # fmt: skip
    for latest, groups in _latch_groups().items():
        for letter, (commands, registers, _) in zip(ascii_lowercase, groups, strict=False):
            gap, listed = latest + NOISE, " ".join(sorted(registers))
            name = f"GteLatch{gap}{letter}"
            yield _overwrite(name, reading, commands, gap, before=MOVES, registers=listed)


def _overwrite(
    name: str,
    doc: str,
    commands: list[str],
    gap: int,
    before: Sequence[SchedWrite] = COP2_WRITES,
    registers: str = "",
    relation: str = "write after read",
    feature: str = "gte-early-writes",
) -> tuple[str, Entry]:
    hazard = Hazard(
        *(W.GTE[command] for command in commands), gap=gap, before=before, relation=relation,
        registers=registers, ended_by=WAITING, assembler_gap=0, at_exits=False, feature=feature,
    )  # fmt: skip
    return f"{name} {feature}", hazard(type(name, (), {"__doc__": doc}))


def _latch_groups() -> dict[int, list[tuple[list[str], set[str], set[str]]]]:
    """By figure: commands, inputs that they read so late, and inputs that one reads sooner.

    A model has few hazards to spare, so commands share one wherever that lengthens no gap.
    """
    groups: dict[int, list[tuple[list[str], set[str], set[str]]]] = {}
    for names, hold in COMMANDS.values():
        for name in names.split():
            _, reads, writes = gte.COMMANDS[name]
            figures = dict.fromkeys(set(gte.registers(reads)) - set(gte.registers(writes)), hold)
            for inputs, figure in LATCHED[name].items():
                figures |= dict.fromkeys(gte.registers(inputs), figure)
            for figure in set(figures.values()):
                late = {each for each in figures if figures[each] == figure}
                early = {each for each in figures if figures[each] < figure}
                for commands, registers, sooner in groups.setdefault(figure, []):
                    if late.isdisjoint(sooner) and early.isdisjoint(registers):
                        commands.append(name)
                        registers |= late
                        sooner |= early
                        break
                else:
                    groups[figure].append(([name], late, early))
    return groups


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
