"""Timing a function, a loop or a straight line, and summing it up."""

from collections import defaultdict
from collections.abc import Iterable
from heapq import heappop, heappush
from itertools import accumulate
from math import log
from typing import Any, Literal

from pysched.analysis.chains import critical_path, recurrence
from pysched.analysis.results import Chain, Region, Step
from pysched.analysis.shapes import Block, Function, Loop
from pysched.analysis.timer import Timer
from pysched.analysis.words import Words
from pysched.tables.target import Target

WARM_ROUNDS = 8
TIMED_ROUNDS = 12  # a multiple of each short period, since iterations need not take equally long
RARE = 1e-9


class Regions:
    def __init__(self, target: Target, words: Words) -> None:
        self.target, self.words = target, words

    def function(self, function: Function) -> Region:
        """Each block starts with the pipeline as the likeliest way there leaves it."""
        blocks = function.blocks
        path = [word for block in blocks for word in block.words]
        starts = [0, *accumulate(len(block.words) for block in blocks)]
        came_from: dict[int, int | None] = {}
        for root in range(len(blocks)):  # more than the entry, where no edge leads to a block
            _spread(blocks, root, range(len(blocks)), came_from)
        timers: dict[int, Timer] = {}
        timed: dict[int, list[Step]] = {}
        for index, parent in came_from.items():
            timers[index] = Timer(self.words, path) if parent is None else timers[parent].fork()
            timed[index] = timers[index].run(starts[index], starts[index + 1])
        steps: list[Step] = []
        clock = 0
        for index, block in enumerate(blocks):
            steps += _placed(timed[index], block, clock)
            clock += timers[index].clock
        order = [step for index in came_from for step in range(starts[index], starts[index + 1])]
        estimate = sum(timers[index].clock * blocks[index].frequency for index in came_from)
        return self._region(
            "function", function.name, path, steps, clock, critical_path(steps, order),
            _causes(steps), estimated_cycles=round(estimate, 2),
            calls=sum(timer.calls for timer in timers.values()),
            loops=[self.loop(blocks, loop) for loop in function.loops],
        )  # fmt: skip

    def loop(self, blocks: list[Block], loop: Loop) -> Region:
        """Time the likeliest way round, which passes through any inner loop once."""
        came_from: dict[int, int | None] = {}
        _spread(blocks, loop.header, loop.blocks, came_from)
        latches = [index for index in came_from if loop.header in blocks[index].successors]
        way = [max(latches, key=lambda index: blocks[index].successors[loop.header])]
        while (parent := came_from[way[-1]]) is not None:
            way.append(parent)
        body = [blocks[index] for index in reversed(way)]
        path = [word for block in body for word in block.words]
        region = self._repeated("loop", body[0].label, path, WARM_ROUNDS, TIMED_ROUNDS)
        start = 0
        for block in body:
            _placed(region.steps[start : start + len(block.words)], block, 0)
            start += len(block.words)
        region.depth, region.name = loop.depth, region.name or f"at line {region.line}"
        return region

    def straight_line(self, iterations: int) -> Region:
        path = list(range(len(self.words)))
        warm = min(iterations - 1, WARM_ROUNDS)
        timed = min(iterations - warm, TIMED_ROUNDS)
        return self._repeated("block", "straight line", path, warm, timed)

    def _repeated(
        self, kind: Literal["loop", "block"], name: str, path: list[int], warm: int, timed: int
    ) -> Region:
        timer = Timer(self.words, path, straight=kind == "block")
        for number in range(warm):
            timer.run(0, len(path), number, describe=False)
        timer.clock = timer.calls = 0
        rounds = [timer.run(0, len(path), warm + number) for number in range(timed)]
        steps = rounds[0]
        if steps[0].cycle < 0:  # it shares a cycle with the iteration before
            for step in steps:
                step.cycle += 1
        chain = critical_path(steps, list(range(len(steps))))
        causes = _causes((step for each in rounds for step in each), timed)
        cycles, calls = timer.clock / timed, timer.calls // timed
        return self._region(
            kind,
            name,
            path,
            steps,
            cycles,
            chain,
            causes,
            calls=calls,
            recurrence=recurrence(steps),
        )

    def _region(
        self,
        kind: Literal["function", "loop", "block"],
        name: str,
        path: list[int],
        steps: list[Step],
        cycles: float,
        chain: Chain,
        causes: dict[str, float],
        **others: Any,
    ) -> Region:
        slots, units = self.words.pressure(path)
        names = self.target.catalog.instances
        pressure = defaultdict(float, {"issue": slots})
        for resource, busy in zip(names, units, strict=True):
            pressure[resource] += busy / names.count(resource)
        return Region(
            kind, name, steps[0].line, cycles, len(steps) / cycles if cycles else 0.0, len(steps),
            sum(step.is_nop for step in steps), sum(causes.values()), causes,
            _largest_first(pressure), chain, steps, **others,
        )  # fmt: skip


def _spread(
    blocks: list[Block],
    root: int,
    allowed: range | frozenset[int],
    came_from: dict[int, int | None],
) -> None:
    """Add to `came_from` the likeliest way from `root` to each new block, parents first."""
    queue: list[tuple[float, int, int]] = [(0.0, root, root)]
    while queue:
        rarity, index, parent = heappop(queue)
        if index in came_from or index not in allowed:
            continue
        came_from[index] = None if index == root else parent
        # An inner loop is left sooner or later, so its back edge makes no exit rarer.
        onward = {
            successor: max(frequency, RARE)
            for successor, frequency in blocks[index].successors.items()
            if successor not in came_from
        }
        total = sum(onward.values())
        for successor, frequency in onward.items():
            heappush(queue, (rarity - log(frequency / total), successor, index))


def _placed(steps: list[Step], block: Block, clock: int) -> list[Step]:
    for step in steps:
        step.cycle += clock
        step.frequency = round(block.frequency, 4)
    if steps:
        steps[0].label = block.label
    return steps


def _causes(steps: Iterable[Step], rounds: int = 1) -> dict[str, float]:
    cycles: dict[str, float] = defaultdict(float)
    for step in steps:
        if step.stall:
            cycles[step.stall.cause] += step.stall.cycles
    return _largest_first({cause: total / rounds for cause, total in cycles.items()})


def _largest_first(amounts: dict[str, float]) -> dict[str, float]:
    return {
        name: amounts[name] for name in sorted(amounts, key=lambda n: -amounts[n]) if amounts[name]
    }
