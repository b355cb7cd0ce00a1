"""The best order of one block, by CP-SAT.

The constraints are a relaxation: every legal order satisfies them, with the cycles that the
pipeline gives it. So the solver's bound is a true one. Each order that it proposes is timed by the
pipeline, and then ruled out before the next try. That way the rules that have no constraint here,
such as replays, cost search time and never a wrong answer.
"""

from collections import defaultdict
from itertools import pairwise
from time import monotonic
from typing import Any, NamedTuple

from ortools.sat.python import cp_model

from pysched.passes.exact.orders import BlockOrders


class Best(NamedTuple):
    order: list[int]
    cycles: int
    bound: int


def best_order(block: BlockOrders, start: Best, seconds: float) -> Best:
    """Search for an order faster than `start`, and raise its bound."""
    deadline = monotonic() + seconds
    best, problem = start, _Problem(block, start)
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1  # so that a search that finishes always gives the same order
    while best.bound < best.cycles and monotonic() < deadline:
        problem.model.add(problem.length < best.cycles)
        solver.parameters.max_time_in_seconds = max(deadline - monotonic(), 0)
        status = solver.solve(problem.model)
        if status == cp_model.INFEASIBLE:
            return best._replace(bound=best.cycles)
        if status != cp_model.OPTIMAL and status != cp_model.FEASIBLE:
            break
        bound = max(best.bound, round(solver.best_objective_bound))
        order = problem.order_in(solver)
        cycles = block.cycles_of(order)
        if cycles is not None and cycles < best.cycles:
            best = Best(order, cycles, bound)
        best = best._replace(bound=min(bound, best.cycles))
        problem.rule_out(order)
    return best


class _Problem:
    """Time is counted in issue slots, `issue_width` to a cycle, so that it also gives the order."""

    def __init__(self, block: BlockOrders, start: Best) -> None:
        self.block, self.model, self.limit = block, cp_model.CpModel(), start.cycles
        self.length = self.model.new_int_var(start.bound, start.cycles, "")
        # An iteration may start in the cycle in which the one before ends.
        self.start = self.model.new_int_var(0, (block.issue_width - 1) * block.is_loop, "")
        self.end = self.start + block.issue_width * (self.length - block.penalty * block.is_loop)
        self.cycle: list[Any] = []
        self.slot: list[Any] = []
        self.next_slot: list[Any] = []
        self.idle_until: dict[int, Any] = {}  # of a load: the slot before which nothing follows it
        self.first: dict[int, int] = {}  # each instruction's first word
        self.last: dict[int, int] = {}
        self.words = block.words()
        self.precedences = block.precedences()
        self.shadows = block.shadows()
        self._issue()
        self._depend()
        self._wait_for_loads()
        self._share_units()
        if all(micro_ops for _, micro_ops, *_ in self.words):  # else a word need take no slot
            self._keep_gaps()
        if block.jump is not None:
            self._end_with(block.jump)
        self.model.minimize(self.length)

    def _issue(self) -> None:
        model, width, intervals = self.model, self.block.issue_width, []
        for word, (number, micro_ops, blocks, begins_group, ends_group, _) in enumerate(self.words):
            cycle = slot = model.new_int_var(0, self.limit, "")
            if width > 1 or not micro_ops:
                slot = model.new_int_var(0, width * (self.limit + 1), "")
                room = 0 if begins_group else max(width - micro_ops, 0)
                model.add_linear_constraint(slot - width * cycle, 0, room)
            if blocks or (ends_group and width > 1):
                size = model.new_int_var(0, micro_ops + width * (1 + blocks), "")
                next_slot = width * (cycle + max(-(-micro_ops // width), 1) + blocks)
                intervals.append(model.new_interval_var(slot, size, next_slot, ""))
            else:
                next_slot = slot + micro_ops
                intervals.append(model.new_fixed_size_interval_var(slot, micro_ops, ""))
            model.add(slot >= self.start)
            model.add(next_slot <= self.end)
            self.cycle.append(cycle)
            self.slot.append(slot)
            self.next_slot.append(next_slot)
            if self.first.setdefault(number, word) != word:
                model.add(slot >= self.next_slot[word - 1])
            self.last[number] = word
        loads = {load for load, *_ in self.shadows}
        for number, first in self.first.items():  # nothing comes between the words of a macro
            last = self.last[number]
            end = self.next_slot[last]
            if last in loads:
                end = self.idle_until[last] = model.new_int_var(0, width * (self.limit + 1), "")
                model.add(end >= self.next_slot[last])
            if last != first or last in loads:
                size = model.new_int_var(0, width * (self.limit + 1), "")
                intervals[first] = model.new_interval_var(self.slot[first], size, end, "")
        model.add_no_overlap(intervals[first] for first in self.first.values())

    def _before(self, first: int, second: int) -> Any:
        return self.model.add(self.next_slot[self.last[first]] <= self.slot[self.first[second]])

    def _depend(self) -> None:
        self.later = [0] * self.block.count  # a bit for each instruction that must follow
        for first, second in sorted(self.precedences, key=lambda pair: (-pair[0], pair[1])):
            if not self.later[first] >> second & 1:
                self.later[first] |= 1 << second | self.later[second]
                self._before(first, second)
        for writer, reader, cycles, apart in self.block.latencies():
            self.model.add(self.cycle[reader] + apart * self.length >= self.cycle[writer] + cycles)
        for word, cycles in self.block.tails():
            if word in self.last.values():
                self.model.add(self.length >= self.cycle[word] + cycles)

    def _wait_for_loads(self) -> None:
        model, jump = self.model, self.block.jump
        for load, word, near, far in self.shadows:
            distance = self.cycle[word] - self.cycle[load]
            first, second = self.words[load][0], self.words[word][0]
            if self.block.is_loop:
                is_last = model.new_bool_var("")
                model.add(distance + self.length >= far - (far - near) * is_last)
                if jump is not None:
                    self._before(jump, first).only_enforce_if(is_last)
            if self.later[second] >> first & 1 or (first == second and word <= load):
                continue
            follows, is_next = model.new_bool_var(""), model.new_bool_var("")
            self._before(second, first).only_enforce_if(~follows)
            model.add(distance >= far - (far - near) * is_next).only_enforce_if(follows)
            if load in self.idle_until:
                model.add(self.idle_until[load] >= self.slot[word]).only_enforce_if(is_next)

    def _share_units(self) -> None:
        model = self.model
        for units in sorted({hold[0] for *_, holds in self.words for hold in holds}):
            spans = defaultdict(list)
            for word, (*_, holds) in enumerate(self.words):
                for choices, acquire, release in holds:
                    if not choices & ~units and release > acquire:
                        spans[word].append((release - acquire, acquire))
            # Two holds of one word may fall on the same unit, so only the longer counts.
            uses = [(self.cycle[word], *max(each)) for word, each in spans.items()]
            if self.block.is_loop:
                model.add(units.bit_count() * self.length >= sum(size for _, size, _ in uses))
            if self.block.is_loop and units.bit_count() == 1:
                for cycle, size, acquire in uses[:]:
                    again = model.new_int_var(0, 2 * self.limit, "")
                    model.add(again == cycle + self.length)
                    uses.append((again, size, acquire))
            intervals = [
                model.new_fixed_size_interval_var(cycle + acquire, size, "")
                for cycle, size, acquire in uses
            ]
            model.add_cumulative(intervals, [1] * len(intervals), units.bit_count())

    def _keep_gaps(self) -> None:
        for word, other, gap in self.block.gaps():
            far_enough = self.next_slot[word] + gap
            if other is None:
                self.model.add(self.end >= far_enough)
                continue
            first, second = self.words[word][0], self.words[other][0]
            if self.later[first] >> second & 1:
                self.model.add(self.slot[other] >= far_enough)
            elif not self.later[second] >> first & 1:
                follows = self.model.new_bool_var("")
                self.model.add(self.slot[other] >= far_enough).only_enforce_if(follows)
                self._before(second, first).only_enforce_if(~follows)

    def _end_with(self, jump: int) -> None:
        in_slot = []
        for number in range(self.block.count):
            if number == jump or self.later[jump] >> number & 1:
                continue
            is_free = self.block.delay_slots and not self.later[number] and not self.later[jump]
            if is_free and self.block.fits_slot(number):
                in_slot.append(self.model.new_bool_var(""))
                self._before(jump, number).only_enforce_if(in_slot[-1])
                self._before(number, jump).only_enforce_if(~in_slot[-1])
            else:
                self._before(number, jump)
        self.model.add_at_most_one(in_slot)
        if self.block.delay_slots and not self.later[jump]:
            self.model.add(self.end >= self.next_slot[self.last[jump]] + 1 - sum(in_slot))

    def order_in(self, solver: cp_model.CpSolver) -> list[int]:
        """Instructions without micro-ops may tie, and then keep their order, which is legal."""
        return sorted(
            self.first,
            key=lambda number: (
                solver.value(self.slot[self.first[number]]),
                solver.value(self.next_slot[self.last[number]]),
            ),
        )

    def rule_out(self, order: list[int]) -> None:
        swaps = []
        for first, second in pairwise(order):
            if not self.later[first] >> second & 1:
                swaps.append(self.model.new_bool_var(""))
                self._before(second, first).only_enforce_if(swaps[-1])
        self.model.add_bool_or(swaps)
