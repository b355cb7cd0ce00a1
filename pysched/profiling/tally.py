"""From a tracer's counts for each instruction to totals by function and by cause."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from typing import Any, Protocol

from pysched.analysis.causes import stall_wordings
from pysched.disassembler.executable import Executable, FunctionExtent
from pysched.disassembler.text import text_at
from pysched.profiling.branch_counts import branch_fields
from pysched.profiling.profile_data import (
    CodeAddress,
    Counts,
    FunctionProfile,
    HazardMet,
    StallSite,
)
from pysched.profiling.tracer import PENALTIES
from pysched.reader.decoder import decoder_for
from pysched.tables.catalog import NONE
from pysched.tables.target import Target
from pysched.tables.variants import variant_after

LISTED_STALLS = 100
LONGEST_INSTRUCTION = 8
STACK_HAZARD = "access below the stack pointer"
# For each of PENALTIES: its kind, the cause that totals go by, and the field that counts it.
CHARGES = {
    "jump": ("branch", "branches", ""),
    "misprediction": ("branch", "mispredictions", "mispredictions"),
    "instruction miss": ("cache", "instruction cache misses", "instruction_misses"),
    "data miss": ("cache", "data cache misses", "data_misses"),
    "slow fetch": ("fetch", "uncached instructions", ""),
}
NAMELESS = FunctionExtent(0, 0, ("(no symbol)",))


class Places:
    """Names addresses."""

    def __init__(self, target: Target, image: Executable) -> None:
        self.target, self.image = target, image
        self.decoder = decoder_for(target, False, variant_after(target, image.extensions))
        self.starts = [function.address for function in image.functions]

    def function(self, address: int) -> FunctionExtent:
        index = bisect_right(self.starts, address) - 1
        inside = index >= 0 and address < self.image.functions[index].end
        return self.image.functions[index] if inside else NAMELESS

    def place(self, address: int) -> CodeAddress:
        function = self.function(address)
        label = f"{function.names[0]}+{address - function.address:#x}"
        code = self.image.code(address, address + LONGEST_INSTRUCTION)
        text = (
            " ".join(text_at(self.target, code, address, decoder=self.decoder).split())
            if code
            else "?"
        )
        return CodeAddress(address, f"{address:#x}" if function is NAMELESS else label, text)


class Counted(Protocol):
    """A `RunTracer`, or estimates in its terms."""

    def counts(self) -> list[tuple[int, int, bool, int, int, int]]: ...
    def events(self) -> tuple[list[tuple[int, int, int, int, int, int]], ...]: ...


class Tally:
    def __init__(self, places: Places, tracer: Counted) -> None:
        self.places, self.target = places, places.target
        self.sites = tracer.counts()
        self.stalls, self.hazards, self.stack_hazards, self.penalties = tracer.events()
        self.total = Counts()
        self.functions: dict[FunctionExtent, FunctionProfile] = {}
        self.totals = list(self._totals_by_site())

    def fields(self) -> dict[str, Any]:
        """Return what a `ProfileData` takes, apart from the names and the exit status."""
        for (_, _, is_nop, count, cycles, _), totals in zip(self.sites, self.totals, strict=True):
            for counts in totals:
                counts.cycles += cycles
                counts.instructions += count
                counts.nops += count * is_nop
        stall_sites, hazards = self._stalls(), self._hazards()
        return {
            **vars(self.total),
            "hazard_count": sum(hazard.times for hazard in hazards),
            "hazards": hazards,
            "functions": sorted(self.functions.values(), key=lambda function: -function.cycles),
            "stall_sites": stall_sites,
            **self._branches(),
        }

    def _totals_by_site(self) -> Iterator[tuple[Counts, Counts]]:
        key, totals = NAMELESS, (self.total, self.total)
        for address, *_ in self.sites:
            if not key.address <= address < key.end:
                key = self.places.function(address)
                if key not in self.functions:
                    self.functions[key] = FunctionProfile(name=key.names[0], address=key.address)
                totals = self.total, self.functions[key]
            yield totals

    def _places(self, site: int, culprit: int) -> tuple[CodeAddress, CodeAddress | None]:
        blamed = None if culprit == NONE else self.places.place(self.sites[culprit][0])
        return self.places.place(self.sites[site][0]), blamed

    def _described(self) -> Iterator[tuple[int, int, int, int, str, str, str]]:
        wordings = stall_wordings(self.target)
        for site, culprit, reason, subject, times, cycles in self.stalls:
            row = None if culprit == NONE else self.sites[culprit][1]
            yield cycles, times, site, culprit, *wordings[reason, subject, row]
        for site, _, _, subject, times, cycles in self.penalties:
            kind, cause, counter = CHARGES[PENALTIES[subject]]
            for counts in self.totals[site] if counter else ():
                setattr(counts, counter, getattr(counts, counter) + times)
            yield cycles, times, site, NONE, kind, PENALTIES[subject], cause

    def _stalls(self) -> list[StallSite]:
        listed: list[StallSite] = []
        stalls = sorted(self._described(), key=lambda stall: -stall[0])
        for cycles, times, site, culprit, kind, name, cause in stalls:
            for counts in self.totals[site]:
                counts.stalls += cycles
                counts.causes[cause] = counts.causes.get(cause, 0) + cycles
            if len(listed) < LISTED_STALLS:
                at, blamed = self._places(site, NONE if culprit == site else culprit)
                listed.append(StallSite(at, blamed, kind, name, cause, cycles, times))
        for counts in (self.total, *self.functions.values()):
            counts.causes = dict(Counter(counts.causes).most_common())
        return listed

    def _hazards(self) -> list[HazardMet]:
        rules = self.target.model.hazards
        met = [
            HazardMet(*self._places(site, culprit), rules[rule].name, times)
            for site, culprit, _, rule, times, _ in self.hazards
        ] + [
            HazardMet(*self._places(site, culprit), STACK_HAZARD, times)
            for site, culprit, _, _, times, _ in self.stack_hazards
        ]
        return sorted(met, key=lambda hazard: -hazard.times)

    def _branches(self) -> dict[str, Any]:
        runs = {address: count for address, _, _, count, _, _ in self.sites}
        outcomes = {
            address: (taken, count - taken) for address, _, _, count, _, taken in self.sites
        }
        return branch_fields(self.target, self.places.image, outcomes, runs)
