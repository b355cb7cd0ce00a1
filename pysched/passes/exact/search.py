"""`--exact`: searching each block and one-block loop for its best order, within a time limit."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from math import inf
from time import monotonic
from typing import NamedTuple

from pysched.errors import Location, PyschedError
from pysched.passes.context.block_scheduler import Context
from pysched.passes.exact.orders import BlockOrders, movable_blocks

LONGEST_SEARCHED = 400  # machine instructions; a longer block gets the bound of its issue slots
LEAST_SHARE = 1 / 4  # of the time that is left, for one block


class ExactBlock(NamedTuple):
    """One block's cycles as the list scheduler left it, now, and at the very least."""

    function: str
    location: Location
    instructions: int
    is_loop: bool
    listed: int
    cycles: int
    bound: int

    @property
    def is_optimal(self) -> bool:
        return self.cycles == self.bound

    def __str__(self) -> str:
        verdict = "optimal" if self.is_optimal else f"at least {self.bound}"
        kind = "loop" if self.is_loop else "block"
        return (
            f"{self.location.file}:{self.location.line}: {kind} of {self.instructions}, "
            f"{self.listed} -> {self.cycles} cycles, {verdict}"
        )


Progress = Callable[[ExactBlock, int, int], object]


class ExactSearch:
    """A pass. `progress` gets each searched block, its number and their count."""

    def __init__(self, seconds: float, progress: Progress | None = None) -> None:
        if isinstance(seconds, bool) or not 0 < seconds < inf:
            raise PyschedError(
                f"the exact search needs a positive number of seconds, not {seconds}"
            )
        if not find_spec("ortools"):
            hint = "pip install 'pysched[exact]'"
            raise PyschedError("the exact search needs OR-Tools", help=hint)
        self.seconds, self.progress = seconds, progress
        self.blocks: list[ExactBlock] = []

    def __call__(self, ctx: Context) -> None:
        measured = [(block, measure(block)) for block in movable_blocks(ctx)]
        self.blocks += [result for _, result in measured if result.is_optimal]
        waiting = [(block, result) for block, result in measured if not result.is_optimal]
        waiting.sort(key=lambda pair: pair[0].frequency * (pair[1].bound - pair[1].cycles))
        deadline = monotonic() + self.seconds
        for done, (block, _) in enumerate(waiting):
            seconds = (deadline - monotonic()) * max(1 / (len(waiting) - done), LEAST_SHARE)
            self.blocks.append(search(block, seconds))
            if self.progress and seconds > 0:
                self.progress(self.blocks[-1], done + 1, len(waiting))
        self.blocks.sort(key=lambda result: (result.location.file, result.location.line))


def measure(block: BlockOrders) -> ExactBlock:
    """Time the block as it is, and bound it by the issue slots that it takes or blocks."""
    slots = sum(micro_ops for _, micro_ops, *_ in block.words())
    blocked = sum(blocks for _, _, blocks, *_ in block.words())
    bound = -(-slots // block.issue_width) + blocked + block.penalty * block.is_loop
    cycles = block.cycles_of(range(block.count))
    if cycles is None:  # its slot is yet to be emptied, which takes a nop
        cycles = bound + 1
    return ExactBlock(
        *block.place(), block.count, block.is_loop, cycles, cycles, min(bound, cycles)
    )


def search(block: BlockOrders, seconds: float) -> ExactBlock:
    """Give the block the best order found, unless its neighbours would lose more than it wins."""
    result = measure(block)
    if result.is_optimal or seconds <= 0 or block.word_count > LONGEST_SEARCHED:
        return result
    from pysched.passes.exact.solver import Best, best_order

    best = best_order(block, Best(list(range(block.count)), result.cycles, result.bound), seconds)
    is_taken = best.cycles < result.cycles and block.adopt(best.order)
    return result._replace(cycles=best.cycles if is_taken else result.cycles, bound=best.bound)


def summary(blocks: Sequence[ExactBlock]) -> str:
    listed, cycles, bound = (
        sum(getattr(block, name) for block in blocks) for name in ("listed", "cycles", "bound")
    )
    optimal = sum(block.is_optimal for block in blocks)
    return (
        f"{optimal:,} of {len(blocks):,} blocks are optimal; "
        f"their cycles {listed:,} -> {cycles:,}, lower bound {bound:,}"
    )
