"""Finding where each value of the original is, at each point of a scheduled function.

A point is an instruction that is about to run, and stands for the place where it was written.
Two kinds have no instruction of their own: the last byte of a call, where a debugger looks while
the callee runs, and the second point of an instruction that has moved up, which stands for the
place that the program has really reached. Sets of points are Python integers.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcmp

from pysched.base.registers cimport NONE, RegisterSet, add_unit, has
from pysched.dwarf.holdings cimport (
    EARLY, NAMES, Contents, Holdings, cross, enter, give, holds, load, name_inputs, run_block,
)
from pysched.dwarf.homes cimport (
    goal_of, home_of, is_extra, is_in_this_trip, may_lag, place_reached, row_of, sure_path,
    way_ahead, written,
)
from pysched.dwarf.original cimport (
    COLUMN_BITS, MOST_COLUMNS, ZERO, Displaced, Original, Values, frame_offset, row_at, sum_of,
)
from pysched.dwarf.trips cimport follow_trips
from pysched.flow cimport graph as g
from pysched.flow.graph cimport Block, instruction_in
from pysched.program.program cimport Instruction
from pysched.tables cimport target as t

from bisect import bisect_left
from itertools import pairwise


BEFORE_PADDING, BEFORE, AFTER = range(3)  # the sides of an instruction
CONSTANT = ZERO  # as a holder

cdef struct Holder:
    int32_t column  # or NONE or ZERO
    int64_t excess  # of the value over what the column holds
    int64_t offset  # the value's `frame_offset`


def keeps_all_registers(Original original):
    """Whether a call leaves the same in every register as before, for want of any promise."""
    return not any([
        original.graph.functions[index].follows_abi
        for index in range(original.graph.function_count)
    ])


@cython.final
cdef class Tracking(Holdings):
    cdef RegisterSet described   # the registers that debug data can name
    cdef dict trips              # see `follow_trips`
    cdef list ahead              # the blocks that surely follow the one in hand, in this trip
    cdef bint is_recording
    cdef int32_t jump_point      # of the block in hand
    cdef Holder current[MOST_COLUMNS]
    cdef int32_t since[MOST_COLUMNS]
    cdef list places, by_place, rows  # the last by point
    cdef Contents recorded[MOST_COLUMNS]  # at the last point, and
    cdef int32_t held_since[MOST_COLUMNS]

    cdef readonly list instructions  # by point
    cdef readonly object calls, checks  # the points of the two other kinds
    cdef readonly dict jumps     # by a jump's place: its point, and the last of its block
    cdef readonly list holders   # by column: the points for each (holder, excess, frame offset)
    cdef readonly dict columns_with  # by name: the points at which each column holds it
    cdef readonly dict joins_ahead   # by a join's name: the points at which it will get each other

    def __init__(self, Original original, int32_t function, registers, bint keeps_all):
        super().__init__(original, function, max(registers, default=0) + 1, keeps_all)
        for unit in registers:
            add_unit(&self.described, unit)
        self.instructions, self.places, self.jumps, self.calls, self.checks = [], [], {}, 0, 0
        self.rows, self.columns_with, self.joins_ahead, self.is_recording = [], {}, {}, True
        self.holders = [{} for _ in range(self.values.width)]
        self.trips = follow_trips(self)
        cdef int32_t index
        for index in range(len(self.order)):
            record_block(self, index)
        for index in range(self.values.width):
            end_run(self, index)
            end_holding(self, index)
        self.by_place = sorted(range(len(self.places)), key=self.places.__getitem__)
        self.places.sort()

    cdef int reach(self, int32_t index, int32_t position, bint is_early) except -1:
        if not self.is_recording:
            return 0
        if self.blocks[index].entries[position].instruction == self.blocks[index].jump:
            self.jump_point = len(self.places)
        return record_instruction(self, index, position, is_early)

    def between(self, start, end):
        """Return the points that stand for the places from `start` up to `end`."""
        cdef bytearray points = bytearray(len(self.places) // 8 + 1)
        cdef char *bits = points
        cdef int32_t index, point
        for index in range(bisect_left(self.places, start), bisect_left(self.places, end)):
            point = self.by_place[index]
            bits[point >> 3] |= 1 << (point & 7)
        return int.from_bytes(points, "little")

    def name_at(self, point, int32_t unit):
        """Return the value that the original has in `unit`, where this point stands for."""
        return row_at(self.values, self.rows[point])[unit]

    def memory_in_step(self, offset, size):
        """Return where these bytes of the frame, or with None any bytes, are as they were."""
        columns = range(self.values.registers, self.values.width)
        if offset is not None:
            columns = [
                column for (first, last), column in self.values.slots.items()
                if first < offset + size and offset <= last
            ]
            if self.values.width == MOST_COLUMNS or not self.values.pointed_at.isdisjoint(
                range(offset, offset + size)
            ):
                columns.append(self.values.registers)
        return in_step(self, columns)

    def no_store_lost(self, offset, size):
        """Return where an object lacks no store that has been dropped. Either may be None."""
        return in_step(self, [
            column for (first, last), column in self.values.slots.items()
            if column in self.dropped_columns and (
                offset is None or offset <= last and (size is None or first < offset + size)
            )
        ] + [self.values.registers] * (self.values.registers in self.dropped_columns))


cdef object in_step(Tracking self, columns):
    points = -1
    for column in columns:
        points &= self.holders[column].get((column, 0, None), 0)
    return points


cdef int record_block(Tracking self, int32_t index) except -1:
    cdef Values values = self.values
    cdef int32_t column, row, source, home, first = len(self.places)
    path = [] if self.is_opaque[index] else way_ahead(self, self.homes[index])
    self.ahead = path[1:]
    run_block(self, index)
    points = (<object>1 << len(self.places)) - (<object>1 << first)
    for source, home in pairwise(path):
        row = values.first_row[home]
        for column in range(values.registers):
            if row_at(values, row)[column] == row << COLUMN_BITS | column:
                brought = row_at(values, values.first_row[source + 1] - 1)[column]
                where = self.joins_ahead.setdefault(row << COLUMN_BITS | column, {})
                where[brought] = where.get(brought, 0) | points
    return 0 if self.blocks[index].jump == NONE else record_jump(self, &self.blocks[index])


cdef void admit_early(Tracking self, Contents *held) noexcept:
    """What has been computed for a block that surely follows is as good as any value."""
    cdef int32_t home, column, index, name
    for home in self.ahead:
        for column in range(self.values.registers):
            for index in range(NAMES):
                name = held[column].name[index]
                if name >= EARLY and (
                    self.values.first_row[home] <= (name ^ EARLY) >> COLUMN_BITS
                    < self.values.first_row[home + 1]
                ):
                    held[column].name[index] = name ^ EARLY


cdef int record_jump(Tracking self, const Block *block) except -1:
    cdef const Instruction *jump = &self.graph.program.instructions[block.jump]
    cdef int32_t home = home_of(self, jump)
    if block.flags & g.CALL_EXIT:
        self.calls |= <object>1 << len(self.places)
        record(
            self, self.held, self.values.first_row[home + 1] - 1,
            self.original.place[written(self, home).last_statement] + 1,
            block.entries[block.count - 1].instruction,
        )
    self.jumps.setdefault(
        self.original.place[jump.statement], (self.jump_point, len(self.places) - 1)
    )
    return 0


cdef int record_instruction(
    Tracking self, int32_t index, int32_t position, bint is_early
) except -1:
    cdef const Block *block = &self.blocks[index]
    cdef const Instruction *instruction = instruction_in(self.graph, block, position)
    cdef int32_t number = block.entries[position].instruction
    cdef int32_t home = place_reached(self, index, instruction)
    cdef int32_t source = home_of(self, instruction), loop = written(self, source).loop
    cdef int32_t goal = self.homes[goal_of(self, index)]
    cdef Contents held[MOST_COLUMNS]
    cdef list path = []
    cdef bint is_sure = False
    if not (self.is_opaque[index] or home in (NONE, source) or source in self.recast):
        if is_early or self.values.rank[source] > self.values.rank[home]:
            path = sure_path(self, home, source)
            is_sure = bool(path)
            # If the other way leads there too, it is still open what the join will get.
            if not is_sure and source in self.values.successors[home] and not any([
                is_in_this_trip(self, each, source) for each in self.values.successors[home]
                if each != source
            ]):
                path = [home, source]
    load(self, held, self.held)
    if self.is_opaque[index] and not (instruction.flags & t.JUMPS or is_extra(self, instruction)):
        name_inputs(self, held, instruction)  # true of its own trip, and so of this point alone
    if block.skips_first and position == block.count - 1:
        cross(self, held, index, block.successor[g.TAKEN] - self.function.first_block)
    elif may_lag(self, index, instruction):
        enter(self, held, NONE, loop - self.values.first_block)
    elif path:
        for earlier, following in pairwise(path):
            enter(self, held, earlier, following)
    elif goal != self.homes[index] and home == source != goal:
        # The edge has been followed, so the names may be those of the next trip.
        if written(self, goal).loop != NONE and not is_in_this_trip(self, source, goal):
            enter(self, held, NONE, written(self, goal).loop - self.values.first_block)
    elif is_early and loop != NONE and (
        self.is_opaque[index] or home in (NONE, source) or not is_in_this_trip(self, home, source)
    ):
        enter(self, held, NONE, loop - self.values.first_block)
    cdef int32_t place = self.original.place[instruction.statement]
    admit_early(self, held)
    near = self.trips.get((index, position), ()) if self.is_opaque[index] else ()
    for name, unit, excess in near:
        if unit != ZERO and not excess:
            give(&held[<int32_t>unit], name)
    record(self, held, row_of(self, instruction), place, number, near)
    if self.is_opaque[index] or home in (NONE, source) or is_sure:
        return 0
    if not is_early and self.values.rank[source] < self.values.rank[home]:
        return 0
    # The original may never get there, so what is shown must also be so where it has got to.
    instruction = &self.original.instructions[written(self, home).written[0].instruction]
    for other in range(block.count):
        if home_of(self, instruction_in(self.graph, block, other)) == home:
            instruction = instruction_in(self.graph, block, other)
            if other > position:
                break
    self.checks |= <object>1 << len(self.places)
    place = self.original.place[instruction.statement]
    load(self, held, self.held)
    admit_early(self, held)
    return record(self, held, row_of(self, instruction), place, number)


cdef int record(
    Tracking self, const Contents *held, int32_t row, int32_t place, int32_t instruction, near=()
) except -1:
    """Add a point, at which the original has the values of `row`.

    `near` has further names, each with a holder and the constant to add to that.
    """
    cdef const int32_t *names = row_at(self.values, row)
    cdef int32_t column
    cdef Holder holder
    cdef Holder *current
    for column in range(self.values.width):
        holder, current = holder_of(self, held, column, names[column]), &self.current[column]
        for name, unit, excess in near if holder.column == NONE else ():
            if name == names[column] and (unit == ZERO or has(&self.described, unit)):
                holder.column, holder.excess = unit, excess
        if (
            holder.column != current.column or holder.excess != current.excess
            or holder.offset != current.offset
        ):
            end_run(self, column)
            current[0] = holder
        if memcmp(held[column].name, self.recorded[column].name, NAMES * sizeof(int32_t)):
            end_holding(self, column)
            self.recorded[column] = held[column]
    self.rows.append(row)
    self.places.append(place)
    self.instructions.append(instruction)
    return 0


cdef int end_run(Tracking self, int32_t column) except -1:
    cdef Holder holder = self.current[column]
    cdef object one = 1
    start, end = self.since[column], len(self.places)
    self.since[column] = end
    if holder.column != NONE and start < end:
        offset = None if holder.offset == g.UNKNOWN_OFFSET else holder.offset
        key = holder.column, holder.excess, offset
        self.holders[column][key] = self.holders[column].get(key, 0) | (one << end) - (one << start)
    return 0


cdef int end_holding(Tracking self, int32_t column) except -1:
    cdef object one = 1
    cdef int32_t name
    start, end = self.held_since[column], len(self.places)
    self.held_since[column] = end
    if start < end:
        for name in self.recorded[column].name:
            if 0 <= name < EARLY:
                where = self.columns_with.setdefault(name, {})
                where[column] = where.get(column, 0) | (one << end) - (one << start)
    return 0


cdef Holder holder_of(Tracking self, const Contents *held, int32_t column, int32_t name) noexcept:
    """Prefer the same register, then another, then a constant, then a sum."""
    cdef Displaced other, wanted = sum_of(self.values, name)
    cdef Holder holder = Holder(column, 0, frame_offset(self.values, wanted))
    cdef int32_t unit, index
    if holds(&held[column], name):
        return holder
    holder.column = NONE
    if column >= self.values.registers or not has(&self.described, column):
        return holder
    if wanted.base == ZERO:
        holder.column, holder.excess = ZERO, wanted.constant
    for unit in range(self.values.registers):
        for index in range(NAMES if has(&self.described, unit) else 0):
            if held[unit].name[index] == name:
                return Holder(unit, 0, holder.offset)
            if holder.column == NONE and 0 <= held[unit].name[index] < EARLY:
                other = sum_of(self.values, held[unit].name[index])
                if other.base == wanted.base:
                    holder.column, holder.excess = unit, wanted.constant - other.constant
    return holder
