"""From a file of executed or sampled addresses to the fields of a profile."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from pysched.disassembler.executable import Executable
from pysched.disassembler.linked_names import DataObject
from pysched.errors import Diagnostic, Location, PyschedError
from pysched.profiling.locality import Locality
from pysched.profiling.playback import Playback
from pysched.profiling.sampling import SampledRun
from pysched.profiling.session import emulation_of
from pysched.profiling.survey import Surveyor
from pysched.profiling.tally import Tally
from pysched.profiling.trace_reader import TraceReader
from pysched.tables.target import Target

MOST_STRAYS = 0.2  # of jumps or of samples. Interrupts explain a few
MOST_OUTSIDE, MANY_OUTSIDE = 0.9, 0.1  # a BIOS or an overlay explains the rest
SAME_BUILD = "trace the very executable that you give here"


class TraceProfiler:
    def __init__(self, target: Target, image: Executable, objects: Sequence[DataObject]) -> None:
        self.target, self.image, self.objects = target, image, objects
        self.surveyor = Surveyor(target, image)
        self.warnings: list[Diagnostic] = []

    def read(
        self, pieces: Iterable[bytes], name: str, column: int, is_sampled: bool, period: float
    ) -> dict[str, Any]:
        playback = Playback(self.target, self.image, self.objects)
        tracer, alignment = playback.tracer, self.surveyor.decoder.shortest
        reader = TraceReader(
            name, self._code(playback.code), self.target.bits, alignment, column, is_sampled, tracer
        )
        for piece in chain(pieces, [b"\n"]):
            reader.feed(piece)
            if tracer.failure:
                raise tracer.failure
            if tracer.met_stranger and tracer.last_address is not None:
                label = self.surveyor.place(tracer.last_address).label
                raise self._foreign(
                    name, f"{self.target.name} has no instruction like that at {label}"
                )
        self._check_inside(reader, name)
        if reader.samples is None:
            runs = {address: count for address, _, _, count, _, _ in tracer.counts()}
            locality = playback.locality(self.surveyor, runs)
            self._check_jumps(locality, name)
            return Tally(self.surveyor, tracer).fields() | {"locality": locality}
        run = SampledRun(self.surveyor, self.objects, reader.samples, period)
        if run.placed < (1 - MOST_STRAYS) * reader.inside:
            share = 1 - run.placed / reader.inside
            raise self._foreign(
                name, f"{share:.0%} of the samples are not on a function's instructions"
            )
        run.infer()
        return Tally(self.surveyor, run).fields() | {"locality": run.locality()}

    def _code(self, spans: Iterable[range]) -> list[tuple[int, int, int]]:
        """Code may also run through another window on the same memory."""
        windows = emulation_of(self.target).windows
        code = [(span.start, len(span), span.start) for span in spans]
        for start, size, _ in list(code):
            for physical in (start - low for low, high in windows if low <= start < high):
                code += [(low + physical, size, start) for low, _ in [(0, 0), *windows]]
        return code

    def _foreign(self, name: str, cause: str, advice: str = SAME_BUILD) -> PyschedError:
        message = f"this is not a trace of {self.image.name}: {cause}"
        return PyschedError(message, Location(name), help=advice)

    def _check_inside(self, reader: TraceReader, name: str) -> None:
        if not reader.inside + reader.outside:
            raise PyschedError("it holds no addresses", Location(name))
        share = reader.outside / (reader.inside + reader.outside)
        cause = (
            f"{share:.0%} of the addresses are not in its code, such as {reader.first_outside:#x}"
        )
        if share > MOST_OUTSIDE:
            raise self._foreign(name, cause, f"{SAME_BUILD}; --column N picks another field")
        if share > MANY_OUTSIDE:
            message = f"{self.image.name}: {cause}, and are left out"
            self.warnings.append(Diagnostic("warning", message, Location(name)))

    def _check_jumps(self, locality: Locality, name: str) -> None:
        """Control leaves straight code only after a jump or a trap, and must after some."""
        slots, strays, total, worst = self.target.delay_slots, 0, 0, (0, 0)
        for index, offset, size, times in locality.ranges:
            function = self.image.functions[index]
            start, words = function.address + offset, self.surveyor.words(function)
            first, end = (
                bisect_left(words, at, key=lambda w: w.address) for at in (start, start + size)
            )
            ends = start + size == function.end or any(
                word.jumps or word.may_trap for word in words[max(end - 1 - slots, first) : end][:1]
            )
            passes = any(
                word.jumps
                and not word.is_conditional
                and word.destination != words[at + 1 + slots].address
                for at, word in enumerate(words[first : max(end - 1 - slots, 0)], first)
            )
            total += times
            if passes or not ends:
                strays, worst = strays + times, max(worst, (times, start))
        if not total:
            raise self._foreign(name, "no address is in a function")
        if strays > max(MOST_STRAYS * total, 1):
            label = self.surveyor.place(worst[1]).label
            cause = f"{strays / total:.0%} of its jumps are not the code's, as after {label}"
            raise self._foreign(
                name, cause, f"if these are samples, add --samples; if not, {SAME_BUILD}"
            )
