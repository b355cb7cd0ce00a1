"""Interlocks beyond latencies and units. A subclass replaces one by using its name again."""

from collections.abc import Sequence

from pysched.errors import ModelError
from pysched.isa import SchedWrite
from pysched.model.entries import Entry

MAX_DISTANCE = 200  # less than the cycles that the pipeline skips when it starts afresh


class Rule(Entry):
    """An interlock. It can cost cycles, but never makes a program wrong."""


class InOrderWriteback(Rule):
    """No instruction finishes before the one before it, unless either has `retire_ooo`."""

    def __init__(self, *, feature: str = "") -> None:
        super().__init__(feature)


class OverwriteInterlock(Rule):
    """Overwriting a register waits for its pending result, as reading it does."""

    def __init__(self, *, feature: str = "") -> None:
        super().__init__(feature)


class WritePort(Rule):
    """`writes` finish only in a cycle in which the register file's write port is free.

    Each of `taken_by` has the port `stage` cycles after it issues, and goes first. Until the latest
    of `writes` gets a turn, it keeps the units that it would have released as it finished.
    """

    def __init__(
        self, *writes: SchedWrite, taken_by: Sequence[SchedWrite], stage: int, feature: str = ""
    ) -> None:
        super().__init__(feature)
        self.writes: tuple[SchedWrite, ...] = self._some(SchedWrite, writes)
        self.taken_by: tuple[SchedWrite, ...] = self._some(SchedWrite, taken_by)
        self.stage = self._whole("stage", stage, 1, MAX_DISTANCE)


class Replay(Rule):
    """One of `writes` that would issue `distance` cycles after one of `after` is tried again.

    Each try costs `penalty` cycles. `distance` is a number or a pair `(nearest, furthest)`. With
    `same_address`, only accesses to the same bytes through the same base register count.
    """

    def __init__(
        self,
        *writes: SchedWrite,
        after: Sequence[SchedWrite],
        distance: int | tuple[int, int],
        penalty: int,
        same_address: bool = False,
        feature: str = "",
    ) -> None:
        super().__init__(feature)
        self.writes: tuple[SchedWrite, ...] = self._some(SchedWrite, writes)
        self.after: tuple[SchedWrite, ...] = self._some(SchedWrite, after)
        span = distance if isinstance(distance, tuple) else (distance, distance)
        if len(span) != 2:
            raise ModelError("distance is a number or a pair (nearest, furthest)", self.location)
        nearest = self._whole("distance", span[0], 0, MAX_DISTANCE)
        self.distance = nearest, self._whole("distance", span[1], nearest, MAX_DISTANCE)
        self.penalty = self._whole("penalty", penalty, 1)
        self.same_address = self._switch("same_address", same_address)


class LoadShadow(Rule):
    """Later instructions run in the last `hides` cycles for which one of `writes` waits for memory.

    The wait is that of its `MemoryRegion`. Another load, or an instruction that reads or writes
    the loaded register, waits until it is over, and so does any of `ended_by`. Directly after one
    of `writes`, a load starts `back_to_back` cycles sooner, and one of `ended_by` a cycle sooner.
    """

    def __init__(
        self,
        *writes: SchedWrite,
        hides: int,
        back_to_back: int = 0,
        ended_by: Sequence[SchedWrite] = (),
        feature: str = "",
    ) -> None:
        super().__init__(feature)
        self.writes: tuple[SchedWrite, ...] = self._some(SchedWrite, writes)
        self.hides = self._whole("hides", hides, 1, MAX_DISTANCE)
        self.back_to_back = self._whole("back_to_back", back_to_back, 0, self.hides)
        self.ended_by: tuple[SchedWrite, ...] = self._all(SchedWrite, ended_by)
