"""The cycles of a trip, and the dependences and resources that bound them; see bounds.pxd."""

cimport cython
from libc.stdint cimport int64_t

from pysched._core cimport MEMORY_ORDER, effect_order
from pysched.flow.graph cimport Block, has_empty_slot, instruction_in, share_of
from pysched.looping.counts cimport step_of
from pysched.looping.sums cimport Sum, combine, constant_sum, is_number, register_sum, unknown_sum
from pysched.looping.tracing cimport lost_in_call, number_on_entry, sum_at_header
from pysched.program.program cimport IS_NOP, Instruction, parts_of, word_count
from pysched.tables cimport target as t
from pysched.tables.registers cimport (
    MAX_UNITS, NONE, RegisterSet, count_ones, count_trailing_zeros, has, is_empty, pop_unit, unite,
)
from pysched.tables.target cimport Timing
from pysched.timing.step cimport (
    earliest, forget, issue, issue_nops, nops_needed, start_pipeline,
)


cdef enum:
    WARM_UP = 4  # trips
    TIMED = 12
    MOST_ACCESSES = 64


@cython.final
cdef class Path:
    def __init__(self, Loop loop):
        self.loop = loop
        start_pipeline(loop.graph.target, &self.pipeline)

    cdef void find(self) noexcept nogil:
        cdef const Block *block
        cdef int32_t index, way, best, number = self.loop.header
        self.count = 0
        for _ in range(self.loop.count if self.loop.is_innermost else 0):
            block, best = &self.loop.graph.blocks[number], NONE
            if self.count + block.count > LONGEST_PATH:
                break
            for index in range(block.count):
                self.stops[self.count] = Stop(
                    number, index,
                    index + 1 == block.count and has_empty_slot(self.loop.graph, block)
                )
                self.count += 1
            for way in range(2):
                if (
                    self.loop.holds(block.successor[way])
                    and (best == NONE or share_of(block, way) > share_of(block, best))
                ):
                    best = way
            if best == NONE:
                break
            number = block.successor[best]
            if number == self.loop.header:
                return
        self.count = 0

    cdef double steady_cycles(self) noexcept nogil:
        cdef int64_t start = 0
        cdef int32_t trip, index
        forget(self.loop.graph.target, &self.pipeline)
        for trip in range(WARM_UP + TIMED):
            start = self.pipeline.cycle if trip == WARM_UP else start
            for index in range(self.count):
                pad(self, nops_needed(self.loop.graph.target, &self.pipeline, at(self, index)))
                issue(self.loop.graph.program, &self.pipeline, at(self, index))
                pad(self, self.stops[index].nops)
        return <double>(self.pipeline.cycle - start) / TIMED

    cdef tuple resource_bound(self):
        """Return the cycles for which the busiest resource is held, and its name."""
        cdef const Timing *timing
        cdef int32_t index, part, hold
        cdef double slots = 0
        held = {}
        for index in range(self.count):
            for part in range(0 if at(self, index).flags & IS_NOP else word_count(at(self, index))):
                timing = &self.loop.graph.target.costs.timings[
                    parts_of(self.loop.graph.program, at(self, index))[part].timing
                ]
                slots += timing.micro_ops
                for hold in range(timing.hold_count):
                    units = timing.instances[hold]
                    held[units] = held.get(units, 0) + timing.release[hold] - timing.acquire[hold]
        bound = slots / self.loop.graph.target.costs.issue_width, "issue"
        for units, cycles in held.items():
            if <double>cycles / count_ones(units) > bound[0]:
                bound = (
                    <double>cycles / count_ones(units),
                    self.loop.graph.target.catalog.instances[count_trailing_zeros(units)]
                )
        return bound

    cdef list dependences(self):
        """Return (writer, reader, register, cycles, trips between) for each value that is read.

        A register that no operand names cannot be renamed, so its next write waits for its readers.
        """
        cdef int32_t writers[MAX_UNITS]
        cdef int32_t readers[MAX_UNITS]
        cdef int32_t index, unit, turn
        cdef RegisterSet units
        cdef const Block *block
        found = []
        for unit in range(MAX_UNITS):
            writers[unit] = readers[unit] = NONE
        for turn in range(2):
            for index in range(self.count):
                units = at(self, index).uses
                while not is_empty(units):
                    unit = pop_unit(&units)
                    readers[unit] = index
                    if turn and writers[unit] != NONE:
                        found.append(link(self, writers[unit], index, unit))
                units = self.loop.graph.target.rows[at(self, index).row].fixed_defs
                while turn and not is_empty(units):
                    unit = pop_unit(&units)
                    if readers[unit] not in (NONE, index) and not at(self, index).flags & t.JUMPS:
                        found.append(link(self, readers[unit], index, unit))
                units, block = at(self, index).defs, &self.loop.graph.blocks[
                    self.stops[index].block
                ]
                if self.stops[index].index + 1 == block.count:
                    units = unite(units, lost_in_call(self.loop.graph, block))
                while not is_empty(units):
                    unit = pop_unit(&units)
                    writers[unit] = index if has(&at(self, index).defs, unit) else NONE
        return found

    cdef list memory_dependences(self):
        """Return (store, load, trips between, is certain) where a later trip may load the store."""
        cdef Sum addresses[MOST_ACCESSES]
        cdef Sum gap, step
        cdef int32_t first, second
        cdef list accesses = [
            index for index in range(self.count) if at(self, index).flags & (t.LOADS | t.STORES)
        ][:MOST_ACCESSES]
        memory = self.loop.graph.functions[self.loop.graph.blocks[self.loop.header].function].memory
        found = []
        for first in range(len(accesses)):
            addresses[first] = address_of(self, accesses[first])
        for first, store in enumerate(accesses):
            if not at(self, store).flags & t.STORES:
                continue
            step = step_of(self.loop, addresses[first])
            for second, load in enumerate(accesses):
                if not at(self, load).flags & t.LOADS:
                    continue
                if effect_order(
                    self.loop.graph.target, memory, at(self, store), at(self, load)
                ) != MEMORY_ORDER:
                    continue
                gap = combine(addresses[first], addresses[second], -1)
                if gap.count and is_number(&step) and is_steady(self.loop, gap):
                    gap = number_on_entry(self.loop.graph, gap, self.loop.header)
                if not is_number(&gap) or not is_number(&step):
                    found.append((store, load, 1, False))
                elif step.constant == 0 == gap.constant and load < store:
                    found.append((store, load, 1, True))
                elif (
                    step.constant and gap.constant % step.constant == 0
                    and gap.constant // step.constant > 0
                ):
                    found.append((store, load, gap.constant // step.constant, True))
        return found


cdef inline const Instruction *at(Path path, int32_t index) noexcept nogil:
    return instruction_in(
        path.loop.graph, &path.loop.graph.blocks[path.stops[index].block], path.stops[index].index
    )


cdef inline void pad(Path path, int nops) noexcept nogil:
    if nops:
        issue_nops(path.loop.graph.target, &path.pipeline, nops)


cdef tuple link(Path path, int32_t first, int32_t second, int unit):
    return first, second, unit, delay(path, first, second), int(first >= second)


cdef int delay(Path path, int32_t writer, int32_t reader) noexcept nogil:
    forget(path.loop.graph.target, &path.pipeline)
    cdef int64_t start = issue(path.loop.graph.program, &path.pipeline, at(path, writer))
    cdef int nops = nops_needed(path.loop.graph.target, &path.pipeline, at(path, reader))
    return max(
        earliest(path.loop.graph.target, &path.pipeline, at(path, reader)) - start,
        nops + 1 if nops else 0
    )


cdef bint is_steady(Loop loop, Sum value) noexcept nogil:
    cdef Sum step = step_of(loop, value)
    return is_number(&step) and step.constant == 0


cdef Sum address_of(Path path, int32_t index) noexcept nogil:
    cdef const Instruction *access = at(path, index)
    cdef const t.Row *row = &path.loop.graph.target.rows[access.row]
    if (
        row.base == NONE or access.part_count or access.reference != NONE
        or not path.loop.is_regular
    ):
        return unknown_sum()
    cdef Sum offset = constant_sum(
        0 if row.offset == NONE else access.operand[row.offset], path.loop.graph.target.bits
    )
    return sum_at_header(
        path.loop.graph,
        combine(register_sum(path.loop.graph.program, access.operand[row.base]), offset, 1),
        path.stops[index].block, path.stops[index].index, path.loop.header,
    )
