"""Finding where each value of the original is, at each point of a scheduled function.

A point is an instruction that is about to run, and stands for the place where it was written.
Two kinds have no instruction of their own: the last byte of a call, where a debugger looks while
the callee runs, and the second point of an instruction that has moved up, which stands for the
place that the program has really reached. Sets of points are Python integers.

The passes are not asked what they did. Each register holds a few of the names that `Values` gives:
an instruction's result gets the name that its result had, an edge adds the names of the join that
it leads to, and only what arrives on every edge is kept. A loop that has been unrolled or pipelined
has several trips under way at once, so what it computes gets no name.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcmp, memcpy, memmove, memset

from pysched.base.registers cimport NONE, RegisterSet, add_unit, has, pop_unit
from pysched.dwarf.original cimport (
    COLUMN_BITS, ZERO, Displaced, Original, Values, control_flow, frame_offset, row_at, sum_of,
)
from pysched.flow cimport graph as g
from pysched.flow.frames cimport sets_frame_pointer
from pysched.flow.graph cimport Block, Function, Graph, instruction_in
from pysched.program cimport program as p
from pysched.program.instructions cimport copied_register, rule_of
from pysched.program.program cimport Instruction
from pysched.tables cimport target as t
from pysched.tables.target cimport MAX_OPERANDS

from bisect import bisect_left
from collections import Counter
from itertools import pairwise


BEFORE_PADDING, BEFORE, AFTER = range(3)  # the sides of an instruction
CONSTANT = ZERO  # as a holder

cdef enum:
    NAMES = 4          # that a register may have at once
    EARLY = 1 << 30    # on a name: it will be so once the block that computed it is entered
    LONGEST_DETOUR = 8  # blocks that an edge may have skipped
    MOST_COLUMNS = 1 << COLUMN_BITS

cdef struct Contents:
    int32_t name[NAMES]
    int32_t is_foreign  # its last writer may have been renamed, or have left its place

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
cdef class Tracking:
    cdef Graph graph
    cdef Original original
    cdef readonly Values values
    cdef const Function *function
    cdef const Block *blocks     # as scheduled; each has its `home` among those that were written
    cdef RegisterSet described   # the registers that debug data can name
    # By column: a store to it has left its block, or a write to the register has left its loop.
    cdef bint has_strayed[MOST_COLUMNS]
    cdef bint is_stale[MOST_COLUMNS]  # it held a save, which has moved
    cdef set dropped_columns     # those that have lost a store
    cdef bint keeps_all
    cdef list homes, is_opaque   # by scheduled block
    cdef set copied, recast, lent  # statements with copies; blocks of reshaped loops; with copies
    cdef int32_t *born           # by row: the rank of the block that now computes its names
    cdef uint8_t *is_unsafe      # by row: a reshaped loop computes them
    cdef Contents held[MOST_COLUMNS]
    cdef Contents before_slot[MOST_COLUMNS]
    cdef Holder current[MOST_COLUMNS]
    cdef int32_t since[MOST_COLUMNS]
    cdef list places, by_place, rows  # the last by point
    cdef Contents recorded[MOST_COLUMNS]  # at the last point, and
    cdef int32_t held_since[MOST_COLUMNS]
    cdef dict paths              # by edge

    cdef readonly dict stand_ins     # for a frame pointer that has been dropped
    cdef readonly list instructions  # by point
    cdef readonly object calls, checks  # the points of the two other kinds
    cdef readonly dict jumps     # by a jump's place: its point, and the last of its block
    cdef readonly list holders   # by column: the points for each (holder, excess, frame offset)
    cdef readonly dict columns_with  # by name: the points at which each column holds it

    def __init__(self, Original original, int32_t function, registers, bint keeps_all):
        self.graph, self.original, self.keeps_all = original.graph, original, keeps_all
        self.values = Values(original, function, max(registers, default=0) + 1)
        self.function = &self.graph.functions[function]
        self.blocks = self.graph.blocks + self.function.first_block
        for unit in registers:
            add_unit(&self.described, unit)
        self.instructions, self.places, self.jumps, self.calls, self.checks = [], [], {}, 0, 0
        self.paths, self.rows, self.columns_with = {}, [], {}
        self.holders = [{} for _ in range(self.values.width)]
        successors, is_entry, order = control_flow(self.graph.blocks, self.function)
        find_homes(self, successors)
        find_births(self)
        find_dropped_stores(self)
        cdef Contents *arriving = solve(self, successors, is_entry, order)
        name_by_readers(self, arriving, successors, order)
        cdef int32_t index
        for index in range(len(order)):
            load(self, self.held, arriving + index * self.values.width)
            run_block(self, index, True)
        for index in range(self.values.width):
            end_run(self, index)
            end_holding(self, index)
        self.by_place = sorted(range(len(self.places)), key=self.places.__getitem__)
        self.places.sort()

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


cdef inline int32_t home_of(Tracking self, const Instruction *instruction) noexcept:
    return self.original.block_at[instruction.statement] - self.values.first_block


cdef inline int32_t row_of(Tracking self, const Instruction *instruction) noexcept:
    return self.values.rows[self.values.number_of(instruction.statement)]


cdef inline const Block *written(Tracking self, int32_t home) noexcept:
    return &self.original.blocks[self.values.first_block + home]


cdef inline const Instruction *as_written(Tracking self, const Instruction *instruction) noexcept:
    return &self.original.instructions[self.graph.instruction_at[instruction.statement]]


cdef bint is_extra(Tracking self, const Instruction *instruction) noexcept:
    """Whether it is a new save, restore or move. Its statement only tells where it stands."""
    cdef int64_t constant = 0
    if not instruction.flags & p.IS_COPY:
        return False
    if instruction.flags & (t.LOADS | t.STORES):
        return instruction.flags & p.SAVES != 0
    return instruction.flags & p.REWRITTEN != 0 and (
        copied_register(self.graph.target, instruction, &constant) != NONE and constant == 0
    )


cdef inline void load(Tracking self, Contents *held, const Contents *source) noexcept:
    memcpy(held, source, self.values.width * sizeof(Contents))


cdef int find_homes(Tracking self, list successors) except -1:
    """Match the blocks with those that were written, and find the loops that have been reshaped."""
    cdef const Block *block
    cdef const Instruction *instruction
    cdef int32_t index, position, home, loop, first = self.values.first_block
    self.homes, self.copied, self.lent, self.recast = [], set(), set(), set()
    reshaped, borrowed, stand_ins = set(), [set() for _ in successors], {}
    for index in range(len(successors)):
        block = &self.blocks[index]
        home = NONE if block.first_statement == NONE else (
            self.original.block_at[block.first_statement] - first
        )
        self.homes.append(home)
        if home == NONE and (model := stands_for(self, block)) != NONE:
            stand_ins[index] = home = model
        counts = Counter()
        for position in range(block.count - block.skips_first):
            instruction = instruction_in(self.graph, block, position)
            if instruction.flags & (t.JUMPS | t.CONDITIONAL) == t.JUMPS and (
                not instruction.flags & t.CALLS
            ):
                continue
            if is_extra(self, instruction):
                continue
            counts[instruction.statement] += 1
            if instruction.flags & p.IS_COPY:
                self.copied.add(instruction.statement)
                borrowed[index].add(home_of(self, instruction))
            if counts[instruction.statement] > 1 or (
                home == NONE and instruction.flags & (p.IS_COPY | t.JUMPS)
            ):
                reshaped.add(home_of(self, instruction))
        self.lent |= borrowed[index]
        if index in successors[index] and self.homes[index] != NONE:
            if any([self.blocks[<int32_t>each].flags & g.ADDED for each in successors[index]]):
                reshaped.add(home)
    # A new block stands for an old one, unless more of its loop has been copied.
    loops = {written(self, home).loop for home in reshaped} - {NONE}
    for index, home in stand_ins.items():
        if home in reshaped or written(self, home).loop in loops:
            reshaped.add(home)
        elif len(successors[index]) > 1:
            self.homes[index] = home
    # A stray copy does not make a loop reshaped: its header, or half of its blocks, must have some.
    sizes = Counter([written(self, home).loop for home in range(self.values.block_count)])
    loops = {
        loop for loop, count in Counter([written(self, home).loop for home in reshaped]).items()
        if loop - first in reshaped or 2 * count >= sizes[loop]
    }
    for home in range(self.values.block_count):
        loop = written(self, home).loop
        while loop != NONE and loop not in loops:
            loop = self.original.blocks[loop].outer_loop
        if loop != NONE or home in reshaped:
            self.recast.add(home)
    self.is_opaque = [
        self.homes[index] in self.recast or not self.recast.isdisjoint(borrowed[index])
        or (self.homes[index] == NONE and len(successors[index]) != 1)
        for index in range(len(successors))
    ]
    return 0


cdef int32_t stands_for(Tracking self, const Block *block) noexcept:
    """Return the lone test that a new jump copies, or the block that it starts in its slot."""
    if block.jump == NONE or g.jump_index(block) or block.predecessor_count != 1:
        return NONE
    cdef const Instruction *jump = &self.graph.program.instructions[block.jump]
    cdef int32_t home = home_of(self, jump), goal = block.successor[g.TAKEN]
    if goal == NONE or block.flags & g.UNKNOWN_EXIT:
        return NONE
    if block.successor[g.NEXT] == NONE:
        home = home_of(self, instruction_in(self.graph, block, block.count - 1))
        is_goal = self.graph.blocks[goal].first_statement == written(self, home).first_statement
        return home if block.count > 1 and is_goal else NONE
    return home if written(self, home).written[0].instruction == written(self, home).jump else NONE


cdef int find_births(Tracking self) except -1:
    cdef Values values = self.values
    cdef const Instruction *instruction
    cdef int32_t index, position, row, home, rows = values.first_row[values.block_count]
    self.born = <int32_t *>values.arena.take(rows * sizeof(int32_t))
    self.is_unsafe = <uint8_t *>values.arena.take(rows)
    for home in range(values.block_count):
        for row in range(values.first_row[home], values.first_row[home + 1]):
            self.born[row], self.is_unsafe[row] = values.rank[home], home in self.recast
    for index, home in enumerate(self.homes):
        for position in range(self.blocks[index].count):
            instruction = instruction_in(self.graph, &self.blocks[index], position)
            if not instruction.flags & p.IS_COPY and instruction.statement not in self.copied:
                row = row_of(self, instruction) + 1
                self.born[row] = NONE if home == NONE else values.rank[home]
                self.is_unsafe[row] &= home in self.recast
            if not is_extra(self, instruction):
                note_stray(self, instruction, index)
    return 0


cdef int find_dropped_stores(Tracking self) except -1:
    """Also notice a frame pointer that is no longer set."""
    cdef const Instruction *instruction
    cdef int32_t home, position, column
    self.dropped_columns, self.stand_ins = set(), {}
    for home in range(self.values.block_count):
        for position in range(written(self, home).written_count):
            instruction = &self.graph.program.instructions[
                written(self, home).written[position].instruction
            ]
            if not instruction.flags & p.DROPPED:
                continue
            if sets_frame_pointer(self.graph, instruction):
                self.stand_ins = {
                    self.graph.target.abi.frame_pointer: self.graph.target.abi.stack_pointer
                }
            elif instruction.flags & t.STORES and instruction.region == p.PRIVATE_FRAME:
                column = self.values.stored[self.values.number_of(instruction.statement)]
                self.has_strayed[column] = True
                if instruction.flags & p.SAVES:
                    self.is_stale[column] = True
                else:
                    self.dropped_columns.add(column)
    return 0


cdef int note_stray(Tracking self, const Instruction *instruction, int32_t index) except -1:
    cdef int32_t source = home_of(self, instruction), home = self.homes[index]
    cdef int32_t column = self.values.stored[self.values.number_of(instruction.statement)]
    cdef bint has_sunk = source in self.recast and home != NONE and home not in self.recast and (
        self.values.rank[home] > self.values.rank[source]
    )
    if column != NONE and instruction.flags & t.STORES and source != home:
        self.has_strayed[column] |= has_sunk or source not in self.recast
    for column in range(self.values.registers if has_sunk else 0):
        self.has_strayed[column] |= has(&instruction.defs, column)
    return 0


cdef Contents *solve(Tracking self, list successors, list is_entry, list order) except NULL:
    """Return what each column holds at the start of each block."""
    cdef int32_t index, goal, column, width = self.values.width
    cdef size_t size = len(order) * width * sizeof(Contents)
    cdef Contents *arriving = <Contents *>memset(self.values.arena.take(size), NONE, size)
    cdef Contents crossing[MOST_COLUMNS]
    cdef const int32_t *names
    reached = {index for index in order if is_entry[index]}
    for index in reached:
        if self.homes[index] != NONE and self.values.is_entry[self.homes[index]]:
            names = row_at(self.values, self.values.first_row[<int32_t>self.homes[index]])
            for column in range(width):
                arriving[index * width + column].name[0] = names[column]
                arriving[index * width + column].is_foreign = False
    waiting = set(reached)
    while waiting:
        for index in order:
            if index not in waiting:
                continue
            waiting.remove(index)
            load(self, self.held, arriving + index * width)
            run_block(self, index, False)
            for position, goal in enumerate(successors[index]):
                # The slot of such a jump runs again, as the first instruction of its goal.
                load(self, crossing, self.held)
                if position == 0 and self.blocks[index].skips_first:
                    load(self, crossing, self.before_slot)
                cross(self, crossing, index, goal)
                if goal not in reached:
                    reached.add(goal)
                    load(self, arriving + goal * width, crossing)
                    waiting.add(goal)
                elif keep_common(arriving + goal * width, crossing, width):
                    waiting.add(goal)
    return arriving


cdef int name_by_readers(Tracking self, Contents *arriving, list successors, list order) except -1:
    """Go backwards: a register already holds what an instruction further on will read in it."""
    cdef Values values = self.values
    cdef size_t size = len(order) * values.width * sizeof(Contents)
    cdef Contents *wanted = <Contents *>memset(values.arena.take(size), NONE, size)
    cdef Contents *held
    cdef const Instruction *instruction
    cdef int32_t index, goal, home, unit, position, name
    for index in reversed(order):
        home, held = self.homes[index], wanted + index * values.width
        if home == NONE or self.is_opaque[index]:
            continue
        for goal in successors[index]:
            if self.paths.get((index, goal)) != [[home, self.homes[goal]]]:
                continue
            if values.rank[home] < values.rank[<int32_t>self.homes[goal]]:
                for unit in range(values.registers):
                    if held[unit].name[0] == NONE and not (
                        self.blocks[index].flags & g.CALL_EXIT
                        and has(&self.graph.target.abi.clobbered, unit)
                    ):
                        held[unit] = wanted[goal * values.width + unit]
        for position in reversed(range(self.blocks[index].count)):
            instruction = instruction_in(self.graph, &self.blocks[index], position)
            for unit in range(values.registers):
                if has(&instruction.defs, unit):
                    memset(&held[unit], NONE, sizeof(Contents))
            if home_of(self, instruction) == home and not instruction.flags & p.IS_COPY:
                name_inputs(self, held, instruction)
        for unit in range(values.registers):
            name = held[unit].name[0]
            if name != NONE and (
                name >> COLUMN_BITS == values.first_row[home]
                or self.born[name >> COLUMN_BITS] < values.rank[home]
            ):
                give(&arriving[index * values.width + unit], name)
            else:
                held[unit].name[0] = NONE
    return 0


cdef bint keep_common(Contents *held, const Contents *other, int32_t width) noexcept:
    cdef int32_t column, index
    cdef bint has_changed = False
    for column in range(width):
        if memcmp(&held[column], &other[column], sizeof(Contents)) == 0:
            continue
        if other[column].is_foreign and not held[column].is_foreign:
            held[column].is_foreign = has_changed = True
        for index in range(NAMES):
            if held[column].name[index] != NONE:
                if not holds(&other[column], held[column].name[index]):
                    held[column].name[index], has_changed = NONE, True
    return has_changed


cdef inline bint holds(const Contents *held, int32_t name) noexcept:
    return name in (held.name[0], held.name[1], held.name[2], held.name[3])


cdef inline void give(Contents *held, int32_t name) noexcept:
    """Add a name. If there is no room, the second oldest goes."""
    cdef int index = 0
    if holds(held, name):
        return
    while index < NAMES - 1 and held.name[index] != NONE:
        index += 1
    if held.name[index] != NONE:
        memmove(&held.name[1], &held.name[2], (NAMES - 2) * sizeof(int32_t))
    held.name[index] = name


cdef int cross(Tracking self, Contents *held, int32_t index, int32_t goal) except -1:
    """Follow an edge. A new block that only leads on counts as part of the edge into it."""
    cdef const RegisterSet *live = &self.blocks[goal].live_in
    cdef Contents start[MOST_COLUMNS]
    cdef Contents other[MOST_COLUMNS]
    cdef int32_t unit
    if self.homes[index] == NONE and not self.is_opaque[index]:
        return 0
    for _ in self.homes:
        if self.homes[goal] != NONE or self.is_opaque[goal]:
            break
        goal = max(self.blocks[goal].successor[0], self.blocks[goal].successor[1])
        goal -= self.function.first_block
    if self.homes[goal] == NONE:
        return 0
    if (index, goal) not in self.paths:
        paths = [path for path in paths_of(self, index, self.homes[goal]) if path]
        self.paths[index, goal] = paths or [[NONE, self.homes[goal]]]
    load(self, start, held)
    for number, path in enumerate(self.paths[index, goal]):
        load(self, other, start)
        for source, following in pairwise(path):
            enter(self, other, source, following)
        if number:
            keep_common(held, other, self.values.width)
        else:
            load(self, held, other)
    cdef bint leaves_loop = self.is_opaque[index]
    cdef int32_t home = self.homes[goal]
    cdef const int32_t *names = row_at(self.values, self.values.first_row[home])
    for unit in range(0 if self.is_opaque[goal] else self.values.width):
        if unit >= self.values.registers:
            if not self.has_strayed[unit]:
                give(&held[unit], names[unit])
        # Nothing crosses a sealed start, and a loop leaves the same in what is read after it.
        elif has(live, unit) and (
            self.blocks[goal].flags & g.ENTRY_POINT
            or leaves_loop and not self.has_strayed[unit] and not held[unit].is_foreign
        ):
            give(&held[unit], names[unit])
    return 0


cdef list paths_of(Tracking self, int32_t index, int32_t goal):
    """Return the ways through the original that this edge may stand for. Some may be None."""
    cdef int32_t last = self.homes[index], home = last, jump = self.blocks[index].jump
    if self.is_opaque[index]:
        return [detour(self, each, goal) for each in (self.recast | {home}) - {NONE}]
    if jump != NONE and self.graph.program.instructions[jump].flags & t.CONDITIONAL:
        last = home_of(self, &self.graph.program.instructions[jump])
    if last == home:
        return [detour(self, home, goal)]
    there, onward = detour(self, home, last), detour(self, last, goal)
    return [there and onward and there + onward[1:]]


cdef list detour(Tracking self, int32_t start, int32_t goal):
    """Return the shortest way through blocks that only jump, or that have been copied."""
    cdef const Block *block
    cdef int32_t position
    paths = {start: [start]}
    for _ in range(LONGEST_DETOUR):
        longer = {}
        for last, path in paths.items():
            if goal in self.values.successors[last]:
                return [*path, goal]
            for following in self.values.successors[last]:
                block = written(self, following)
                if following not in self.recast and (following in self.lent or all([
                    self.original.instructions[block.written[position].instruction].flags
                    & (p.IS_NOP | t.JUMPS) for position in range(block.written_count)
                ])):
                    longer[following] = [*path, following]
        paths = longer
    return None


cdef list sure_path(Tracking self, int32_t start, int32_t goal):
    """Return the way from `start` to `goal` if the original has no other to go, or else []."""
    path = [start]
    while len(path) <= LONGEST_DETOUR and len(self.values.successors[path[-1]]) == 1:
        if written(self, path[-1]).flags & (g.UNKNOWN_EXIT | g.FALLS_OFF):
            break
        path += self.values.successors[path[-1]]
        if path[-1] == goal:
            return path
    return []


cdef int enter(Tracking self, Contents *held, int32_t source, int32_t home) except -1:
    """Follow an edge of the original. With no `source`, its join gives no names."""
    cdef Values values = self.values
    cdef Contents former[MOST_COLUMNS]
    cdef int32_t column, other, index, name, row = values.first_row[home]
    load(self, former, held)
    for column in range(values.width):
        for index in range(NAMES):
            name = held[column].name[index]
            if name == NONE:
                continue
            if not name & EARLY:
                if self.born[name >> COLUMN_BITS] >= values.rank[home]:  # of an earlier trip
                    held[column].name[index] = NONE
            elif source == NONE:
                held[column].name[index] = NONE
            elif row <= (name ^ EARLY) >> COLUMN_BITS < values.first_row[home + 1]:
                held[column].name[index] = name ^ EARLY
    if source == NONE:
        return 0
    cdef const int32_t *leaving = row_at(values, values.first_row[source + 1] - 1)
    for column in range(values.width):
        name = row_at(values, row)[column]
        if name != row << COLUMN_BITS | column:
            continue
        if self.is_unsafe[row] and varies(self, home, column):
            continue
        if holds(&former[column], leaving[column]):
            give(&held[column], name)
            continue
        for other in range(values.registers if column < values.registers else 0):
            if holds(&former[other], leaving[column]):
                give(&held[other], name)
    return 0


cdef bint varies(Tracking self, int32_t home, int32_t column) except -1:
    """Whether a reshaped loop brings a new value to this block of it."""
    cdef int32_t source, name = row_at(self.values, self.values.first_row[home])[column]
    for source in self.recast.intersection(self.values.predecessors[home]):
        if row_at(self.values, self.values.first_row[source + 1] - 1)[column] != name:
            return True
    return False


cdef int run_block(Tracking self, int32_t index, bint records) except -1:
    """Take `held` from the block's start to its end."""
    cdef const Block *block = &self.blocks[index]
    cdef const Instruction *instruction
    cdef int32_t position, jump_point = NONE, home = self.homes[index]
    cdef bint is_early, is_opaque = self.is_opaque[index]
    for position in range(block.count):
        instruction = instruction_in(self.graph, block, position)
        if home == NONE and not (is_opaque or block.skips_first):  # its goal has been entered
            is_early = False
        elif home_of(self, instruction) == home:
            is_early = instruction.flags & p.IS_COPY and not block.flags & g.ADDED
        else:
            is_early = instruction.flags & p.IS_COPY or instruction.statement in self.copied
        if is_extra(self, instruction):
            is_early = is_early and home_of(self, instruction) != home
        elif not is_opaque and not is_early and home_of(self, instruction) == home:
            name_inputs(self, self.held, instruction)
        if block.skips_first and position == block.count - 1:
            load(self, self.before_slot, self.held)
        if records:
            if block.entries[position].instruction == block.jump:
                jump_point = len(self.places)
            record_instruction(self, index, position, is_early)
        run(self, instruction, index, is_early)
    if block.jump == NONE:
        return 0
    instruction = &self.graph.program.instructions[block.jump]
    cdef const Block *source = written(self, home_of(self, instruction))
    cdef int32_t row = self.values.first_row[home_of(self, instruction) + 1] - 1
    if block.flags & g.CALL_EXIT:
        return_from_call(self, NONE if is_opaque or instruction.flags & p.IS_COPY else row)
        if records:
            self.calls |= <object>1 << len(self.places)
            record(
                self, self.held, row, self.original.place[source.last_statement] + 1,
                block.entries[block.count - 1].instruction,
            )
    if records:
        self.jumps.setdefault(
            self.original.place[instruction.statement], (jump_point, len(self.places) - 1)
        )
    return 0


cdef bint has_same_numbers(Tracking self, const Instruction *instruction) noexcept:
    """Whether nothing but its registers can have changed."""
    cdef const Instruction *old = as_written(self, instruction)
    cdef const t.Row *row = &self.graph.target.rows[old.row]
    cdef int position
    if instruction.row != old.row:
        return False
    for position in range(MAX_OPERANDS):
        if not (row.inputs | row.outputs) >> position & 1:
            if instruction.operand[position] != old.operand[position]:
                return False
    return True


cdef int former_unit(Tracking self, const Instruction *new, int unit, int positions) noexcept:
    """Return the register that was written in place of `unit`, at one of these operands."""
    cdef int position, extra
    for position in range(MAX_OPERANDS if new.flags & p.REWRITTEN else 0):
        if positions >> position & 1:
            extra = unit - new.operand[position]
            if 0 <= extra < rule_of(self.graph.target, new.row, position).span:
                return as_written(self, new).operand[position] + extra
    return unit


cdef void name_inputs(Tracking self, Contents *held, const Instruction *instruction) noexcept:
    """An instruction reads what it always did, which brings back names that were lost."""
    cdef const t.Row *row = &self.graph.target.rows[instruction.row]
    cdef const int32_t *names = row_at(self.values, row_of(self, instruction))
    cdef RegisterSet uses = instruction.uses
    cdef int former, unit = pop_unit(&uses)
    if instruction.flags & p.REWRITTEN and (
        row.commutes[0] != NONE or not has_same_numbers(self, instruction)
    ):
        return
    while 0 <= unit < self.values.registers:
        former = former_unit(self, instruction, unit, row.inputs)
        if former < self.values.registers:
            give(&held[unit], names[former])
        unit = pop_unit(&uses)


cdef int run(Tracking self, const Instruction *instruction, int32_t index, bint is_early) except -1:
    cdef Values values = self.values
    cdef bint is_opaque = self.is_opaque[index]
    cdef bint is_at_home = home_of(self, instruction) == self.homes[index] or (
        is_opaque and home_of(self, instruction) in self.recast
    )
    cdef int32_t name, row = row_of(self, instruction) + 1
    cdef const t.Row *meaning = &self.graph.target.rows[instruction.row]
    cdef bint is_known = not self.is_unsafe[row] and not is_extra(self, instruction) and (
        has_same_numbers(self, instruction) or (
            instruction.flags & (t.LOADS | t.STORES) != 0
            and instruction.row == as_written(self, instruction).row
        )
    )
    cdef int64_t constant = 0
    cdef int source = copied_register(self.graph.target, instruction, &constant)
    cdef Contents result
    memset(&result, NONE, sizeof(Contents))
    if 0 <= source < values.registers and constant == 0:
        result = self.held[source]
    cdef RegisterSet defs = instruction.defs
    cdef int former, unit = pop_unit(&defs)
    while 0 <= unit < values.registers:
        self.held[unit] = result
        self.held[unit].is_foreign = not (
            is_at_home and has(&as_written(self, instruction).defs, unit)
            and not is_extra(self, instruction)
        )
        former = former_unit(self, instruction, unit, meaning.outputs) if is_known else NONE
        if 0 <= former < values.registers:
            name = row_at(values, row)[former]
            if name >> COLUMN_BITS >= values.first_row[home_of(self, instruction)] and (
                name >> COLUMN_BITS <= row
            ) or not (is_early or is_opaque):
                give(&self.held[unit], name | EARLY * is_early)
        unit = pop_unit(&defs)
    unit = values.stored[values.number_of(instruction.statement)]
    if unit != NONE and instruction.flags & t.STORES and not is_extra(self, instruction):
        memset(&self.held[unit], NONE, sizeof(Contents))
        if is_known:
            self.held[unit].name[0] = row_at(values, row)[unit] | EARLY * is_early
    return 0


cdef void return_from_call(Tracking self, int32_t row) noexcept:
    """Memory and the results are as they were, and without promises so is every register."""
    cdef const t.AbiRegisters *abi = &self.graph.target.abi
    cdef int32_t column
    cdef bint is_memory
    for column in range(self.values.width):
        is_memory = column >= self.values.registers
        if is_memory or has(&abi.clobbered, column):
            memset(&self.held[column], NONE, sizeof(Contents))
        if self.is_stale[column]:
            continue
        if row != NONE and (is_memory or has(&abi.results, column) or (
            self.keeps_all and not has(&self.function.scratch, column)
        )):
            give(&self.held[column], row_at(self.values, row)[column])
            self.held[column].is_foreign = False


cdef int record_instruction(
    Tracking self, int32_t index, int32_t position, bint is_early
) except -1:
    cdef const Block *block = &self.blocks[index]
    cdef const Instruction *instruction = instruction_in(self.graph, block, position)
    cdef int32_t number = block.entries[position].instruction, home = self.homes[index]
    cdef int32_t source = home_of(self, instruction), loop = written(self, source).loop
    cdef Contents held[MOST_COLUMNS]
    cdef list path = []
    cdef bint is_sure = False
    if not (self.is_opaque[index] or home in (NONE, source) or source in self.recast):
        if is_early or self.values.rank[source] > self.values.rank[home]:
            path = sure_path(self, home, source)
            is_sure = bool(path)
            if not is_sure and source in self.values.successors[home]:
                path = [home, source]
    load(self, held, self.held)
    if self.is_opaque[index] and not (instruction.flags & t.JUMPS or is_extra(self, instruction)):
        name_inputs(self, held, instruction)  # true of its own trip, and so of this point alone
    if block.skips_first and position == block.count - 1:
        cross(self, held, index, block.successor[g.TAKEN] - self.function.first_block)
    elif path:
        for earlier, following in pairwise(path):
            enter(self, held, earlier, following)
    elif is_early and loop != NONE:  # it may belong to the next trip
        enter(self, held, NONE, loop - self.values.first_block)
    cdef int32_t place = self.original.place[instruction.statement]
    record(self, held, row_of(self, instruction), place, number)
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
    return record(self, self.held, row_of(self, instruction), place, number)


cdef int record(
    Tracking self, const Contents *held, int32_t row, int32_t place, int32_t instruction
) except -1:
    """Add a point, at which the original has the values of `row`."""
    cdef const int32_t *names = row_at(self.values, row)
    cdef int32_t column
    cdef Holder holder
    cdef Holder *current
    for column in range(self.values.width):
        holder, current = holder_of(self, held, column, names[column]), &self.current[column]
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
