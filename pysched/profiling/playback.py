"""Timing a path that was recorded elsewhere, where the registers' values are lost."""

import ctypes
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence

from pysched.disassembler.executable import Executable
from pysched.disassembler.linked_names import DataObject
from pysched.profiling.locality import Locality, recorder_for
from pysched.profiling.survey import Holds, LinkedBlock, Surveyor, Tracked, is_cold_part
from pysched.profiling.tracer import RunTracer
from pysched.tables.target import Target
from pysched.tables.variants import variant_after

NO_LIMIT = 1 << 62
SPARE = 16  # bytes after the code, since the tracer reads ahead
DEEPEST_ARGUMENT = 4  # calls through which a pointer is followed


class Playback:
    """Stands in for the emulator: it has the program's code, and no registers."""

    handle, register_ids, stack = 0, (), (0, 0)

    def __init__(self, target: Target, image: Executable, objects: Sequence[DataObject]) -> None:
        self.image, self.objects = image, objects
        self.variant = variant_after(target, image.extensions)
        self.code = {
            range(start, start + len(data)): ctypes.create_string_buffer(data, len(data) + SPARE)
            for start, _, data, _, executable in image.segments
            if executable
        }
        self.recorder = recorder_for(target, image, objects)
        self.tracer = RunTracer(target, self, None, NO_LIMIT, None)
        self.tracer.recorder = self.recorder

    def c_function(self, name: str) -> int:
        return 0

    def locate(self, address: int) -> int:
        span = next(span for span in self.code if address in span)
        return ctypes.addressof(self.code[span]) + address - span.start

    def locality(self, surveyor: Surveyor, runs: Mapping[int, float]) -> Locality:
        """`runs` tells how often each instruction ran."""
        locality = Locality.of(self.image, self.objects, self.recorder)
        _guess_accesses(surveyor, self.objects, runs, locality)
        return locality


def _guess_accesses(
    surveyor: Surveyor, objects: Sequence[DataObject], runs: Mapping[int, float], into: Locality
) -> None:
    """Count the accesses whose object or frame the code shows, or its callers' code."""
    functions = surveyor.image.functions
    callers: dict[int, list[tuple[int, LinkedBlock, float]]] = {}
    amounts: dict[tuple[int, Tracked, bool], float] = defaultdict(float)
    for index, function in enumerate(functions):
        if is_cold_part(function) or not any(at in runs for at in range(*function[:2])):
            continue
        for address, block in surveyor.survey(function).blocks.items():
            if block.callee and runs.get(address):
                callers.setdefault(block.callee.address, []).append((index, block, runs[address]))
            for word, place in block.accesses:
                amounts[index, place, word.stores] += runs.get(word.address, 0)
    for _ in range(DEEPEST_ARGUMENT):
        pending, amounts = amounts, defaultdict(float)
        for (index, place, stores), amount in pending.items():
            owner = None
            if place.kind is Holds.STACK and place.number >= 0:  # in the caller's frame
                place = Tracked(Holds.ARGUMENT, surveyor.stack_pointer)
            if place.kind in (Holds.STACK, Holds.IN_FRAME):
                owner = into.functions[index]
            elif place.kind in (Holds.NUMBER, Holds.NEAR):
                at = bisect_right(objects, place.number, key=lambda each: each.address) - 1
                if at >= 0 and place.number < objects[at].address + objects[at].size:
                    owner = into.objects[at]
            elif place.kind is Holds.ARGUMENT:
                sites = callers.get(functions[index].address, [])
                calls = sum(times for _, _, times in sites)
                for caller, block, times in sites:
                    if place.number in block.passed:
                        amounts[caller, block.passed[place.number], stores] += (
                            amount * times / calls
                        )
            if owner:
                owner.add(amount * (not stores), amount * stores, 0)
