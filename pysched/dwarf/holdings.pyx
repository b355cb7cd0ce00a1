"""Following the original's values through the scheduled code; see holdings.pxd."""

from libc.stdint cimport int64_t
from libc.string cimport memcmp, memset

from pysched.base.registers cimport RegisterSet, has, pop_unit
from pysched.dwarf.homes cimport (
    as_written, former_unit, goal_of, has_same_result, home_of, is_extra, may_lag, paths_of,
    place_reached, reads_as_written, row_of,
)
from pysched.dwarf.original cimport COLUMN_BITS, Original, Values, row_at
from pysched.flow cimport graph as g
from pysched.flow.graph cimport Block, instruction_in
from pysched.program cimport program as p
from pysched.program.instructions cimport copied_register
from pysched.tables cimport target as t

from itertools import pairwise


cdef class Holdings(Homes):
    def __init__(self, Original original, int32_t function, int32_t registers, bint keeps_all):
        super().__init__(original, function, registers)
        self.keeps_all, self.paths = keeps_all, {}
        solve(self)
        name_by_readers(self)

    cdef int reach(self, int32_t index, int32_t position, bint is_early) except -1:
        """`run_block` calls this before each instruction."""
        return 0


cdef int solve(Holdings self) except -1:
    """Find what each column holds at the start of each block."""
    successors, is_entry, order = self.successors, self.is_entry, self.order
    cdef int32_t index, goal, column, width = self.values.width
    cdef size_t size = len(order) * width * sizeof(Contents)
    cdef Contents *arriving = <Contents *>memset(self.values.arena.take(size), NONE, size)
    cdef Contents crossing[MOST_COLUMNS]
    cdef const int32_t *names
    self.arriving = arriving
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
            run_block(self, index)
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
    return 0


cdef int name_by_readers(Holdings self) except -1:
    """Go backwards: a register already holds what an instruction further on will read in it."""
    cdef Values values = self.values
    cdef size_t size = len(self.order) * values.width * sizeof(Contents)
    cdef Contents *wanted = <Contents *>memset(values.arena.take(size), NONE, size)
    cdef Contents *held
    cdef const Instruction *instruction
    cdef int32_t index, goal, home, unit, position, name
    for index in reversed(self.order):
        home, held = self.homes[index], wanted + index * values.width
        if home == NONE or self.is_opaque[index]:
            continue
        for goal in self.successors[index]:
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
                give(&self.arriving[index * values.width + unit], name)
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


cdef int cross(Holdings self, Contents *held, int32_t index, int32_t goal) except -1:
    """Follow an edge. A new block that only leads on counts as part of the edge into it."""
    cdef const RegisterSet *live = &self.blocks[goal].live_in
    cdef Contents start[MOST_COLUMNS]
    cdef Contents other[MOST_COLUMNS]
    cdef int32_t unit
    if self.homes[index] == NONE and not self.is_opaque[index]:
        return 0
    goal = goal_of(self, goal)
    if self.homes[goal] == NONE:
        return 0
    if (index, goal) not in self.paths:
        paths = paths_of(self, index, self.homes[goal])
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
        elif has(live, unit) and not self.is_stale[unit] and (
            self.blocks[goal].flags & g.ENTRY_POINT
            or leaves_loop and not self.has_strayed[unit] and not held[unit].is_foreign
        ):
            give(&held[unit], names[unit])
    return 0


cdef int enter(Holdings self, Contents *held, int32_t source, int32_t home) except -1:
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


cdef bint varies(Holdings self, int32_t home, int32_t column) except -1:
    """Whether a reshaped loop brings a new value to this block of it."""
    cdef int32_t source, name = row_at(self.values, self.values.first_row[home])[column]
    for source in self.recast.intersection(self.values.predecessors[home]):
        if row_at(self.values, self.values.first_row[source + 1] - 1)[column] != name:
            return True
    return False


cdef int run_block(Holdings self, int32_t index) except -1:
    """Leave in `held` what holds at the block's end."""
    cdef const Block *block = &self.blocks[index]
    cdef const Instruction *instruction
    cdef int32_t position, home = self.homes[index]
    cdef bint is_early, is_opaque = self.is_opaque[index]
    load(self, self.held, self.arriving + index * self.values.width)
    for position in range(block.count):
        instruction = instruction_in(self.graph, block, position)
        if home == NONE and not is_opaque and not (
            block.skips_first and position == block.count - 1
        ):
            is_early = instruction.flags & p.IS_COPY and (
                home_of(self, instruction) != place_reached(self, index, instruction)
            )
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
        self.reach(index, position, is_early)
        run(self, instruction, index, is_early)
    if not block.flags & g.CALL_EXIT:
        return 0
    instruction = &self.graph.program.instructions[block.jump]
    cdef int32_t row = self.values.first_row[home_of(self, instruction) + 1] - 1
    return_from_call(self, NONE if is_opaque or instruction.flags & p.IS_COPY else row)
    return 0


cdef void name_inputs(Holdings self, Contents *held, const Instruction *instruction) noexcept:
    """An instruction reads what it always did, which brings back names that were lost."""
    cdef const t.Row *row = &self.graph.target.rows[instruction.row]
    cdef const int32_t *names = row_at(self.values, row_of(self, instruction))
    cdef RegisterSet uses = instruction.uses
    cdef int former, unit = pop_unit(&uses)
    if not reads_as_written(self, instruction):
        return
    while 0 <= unit < self.values.registers:
        former = former_unit(self, instruction, unit, row.inputs)
        if former < self.values.registers:
            give(&held[unit], names[former])
        unit = pop_unit(&uses)


cdef int run(Holdings self, const Instruction *instruction, int32_t index, bint is_early) except -1:
    cdef Values values = self.values
    cdef bint is_opaque = self.is_opaque[index]
    cdef int32_t home = self.homes[index], origin = home_of(self, instruction)
    cdef bint is_before_loop = (
        home != NONE and home not in self.recast and values.rank[home] < values.rank[origin]
    )
    cdef bint is_at_home = origin == home or (
        is_opaque and origin in self.recast and not is_before_loop
    )
    cdef int32_t name, row = row_of(self, instruction) + 1
    cdef const t.Row *meaning = &self.graph.target.rows[instruction.row]
    cdef bint is_known = not self.is_unsafe[row] and has_same_result(self, instruction) and (
        origin == home or not may_lag(self, index, instruction)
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
            for twin in self.twins.get(row, ()):
                if row_at(values, twin)[former] >> COLUMN_BITS == twin:
                    give(&self.held[unit], row_at(values, twin)[former] | EARLY)
        unit = pop_unit(&defs)
    unit = values.stored[values.number_of(instruction.statement)]
    if unit != NONE and instruction.flags & t.STORES and not is_extra(self, instruction):
        memset(&self.held[unit], NONE, sizeof(Contents))
        if is_known:
            self.held[unit].name[0] = row_at(values, row)[unit] | EARLY * is_early
    return 0


cdef void return_from_call(Holdings self, int32_t row) noexcept:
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
