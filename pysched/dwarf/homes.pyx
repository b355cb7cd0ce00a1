"""Matching a scheduled function with the one that was written; see homes.pxd."""

from libc.stdint cimport int64_t

from pysched.base.registers cimport NONE, RegisterSet, has, is_empty, pop_unit
from pysched.dwarf.original cimport control_flow, row_at
from pysched.flow cimport graph as g
from pysched.flow.frames cimport sets_frame_pointer
from pysched.flow.graph cimport instruction_in
from pysched.program cimport program as p
from pysched.program.instructions cimport copied_register, rule_of
from pysched.tables cimport target as t
from pysched.tables.target cimport MAX_OPERANDS

from collections import Counter


cdef enum:
    LONGEST_DETOUR = 8  # blocks that an edge may have skipped
    MOST_DETOURS = 64
    HAS_EFFECTS = t.JUMPS | t.LOADS | t.STORES


cdef class Homes:
    def __init__(self, Original original, int32_t function, int32_t registers):
        self.graph, self.original = original.graph, original
        self.values = Values(original, function, registers)
        self.function = &self.graph.functions[function]
        self.blocks = self.graph.blocks + self.function.first_block
        self.successors, self.is_entry, self.order = control_flow(self.graph.blocks, self.function)
        find_homes(self, self.successors)
        find_births(self)
        find_dropped_stores(self)
        find_twins(self)


cdef bint is_extra(Homes self, const Instruction *instruction) noexcept:
    """Whether it is a new save, restore or move. Its statement only tells where it stands."""
    cdef int64_t constant = 0
    if not instruction.flags & p.IS_COPY:
        return False
    if instruction.flags & (t.LOADS | t.STORES):
        return instruction.flags & p.SAVES != 0
    return instruction.flags & p.REWRITTEN != 0 and (
        copied_register(self.graph.target, instruction, &constant) != NONE and constant == 0
    )


cdef bint has_same_numbers(Homes self, const Instruction *instruction) noexcept:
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


cdef bint has_same_result(Homes self, const Instruction *instruction) noexcept:
    """An access may have another offset, to make up for a base that has changed."""
    return not is_extra(self, instruction) and (
        has_same_numbers(self, instruction) or (
            instruction.flags & (t.LOADS | t.STORES) != 0
            and instruction.row == as_written(self, instruction).row
        )
    )


cdef bint reads_as_written(Homes self, const Instruction *instruction) noexcept:
    """Whether each operand still has the value that it had, if in another register."""
    return not instruction.flags & p.REWRITTEN or (
        self.graph.target.rows[instruction.row].commutes[0] == NONE
        and has_same_numbers(self, instruction)
    )


cdef int former_unit(Homes self, const Instruction *new, int unit, int positions) noexcept:
    """Return the register that was written in place of `unit`, at one of these operands."""
    cdef int position, extra
    for position in range(MAX_OPERANDS if new.flags & p.REWRITTEN else 0):
        if positions >> position & 1:
            extra = unit - new.operand[position]
            if 0 <= extra < rule_of(self.graph.target, new.row, position).span:
                return as_written(self, new).operand[position] + extra
    return unit


cdef int find_homes(Homes self, list successors) except -1:
    """Match the blocks with those that were written, and find the loops that have been reshaped."""
    cdef const Block *block
    cdef const Instruction *instruction
    cdef int32_t index, position, home, loop, first = self.values.first_block
    self.homes, self.copied, self.lent, self.recast = [], set(), set(), set()
    reshaped, strays, borrowed, stand_ins = set(), set(), [set() for _ in successors], {}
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
            if instruction.flags & p.IS_COPY:
                self.copied.add(instruction.statement)
                self.lent.add(home_of(self, instruction))
            if is_empty(instruction.uses) and not instruction.flags & HAS_EFFECTS:
                continue  # a constant is the same on every trip
            counts[instruction.statement] += 1
            if instruction.flags & p.IS_COPY:
                borrowed[index].add(home_of(self, instruction))
                if starts_early(self, index, instruction):
                    reshaped.add(home_of(self, instruction))
            if counts[instruction.statement] > 1 or (
                home == NONE and instruction.flags & (p.IS_COPY | t.JUMPS)
            ):
                is_stray = counts[instruction.statement] == len(successors[index]) == 1 and (
                    not instruction.flags & (t.JUMPS | t.STORES)
                )
                (strays if is_stray else reshaped).add(home_of(self, instruction))
        if index in successors[index] and self.homes[index] != NONE:
            if any([self.blocks[<int32_t>each].flags & g.ADDED for each in successors[index]]):
                reshaped.add(home)
    # A new block stands for an old one, unless more of its loop has been copied.
    loops = {written(self, home).loop for home in reshaped | strays} - {NONE}
    for index, home in stand_ins.items():
        if home in reshaped or written(self, home).loop in loops:
            (reshaped if len(successors[index]) > 1 else strays).add(home)
        elif len(successors[index]) > 1:
            self.homes[index] = home
    # A stray copy does not make a loop reshaped: its header, or half of its blocks, must have some.
    strays |= reshaped
    sizes = Counter([written(self, home).loop for home in range(self.values.block_count)])
    loops = {
        loop for loop, count in Counter([written(self, home).loop for home in strays]).items()
        if loop - first in strays or 2 * count >= sizes[loop]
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


cdef bint starts_early(Homes self, int32_t index, const Instruction *copy) except -1:
    """Whether a copy leads into a loop that has its original, which then works a trip ahead."""
    cdef const Instruction *other
    cdef int32_t goal, position
    for goal in self.successors[index]:
        if goal != index and goal in self.successors[goal]:
            for position in range(self.blocks[goal].count):
                other = instruction_in(self.graph, &self.blocks[goal], position)
                if other.statement == copy.statement and not other.flags & p.IS_COPY:
                    return True
    return False


cdef int32_t stands_for(Homes self, const Block *block) noexcept:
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


cdef int find_births(Homes self) except -1:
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
                self.is_unsafe[row] &= home in self.recast or (
                    home == NONE and self.is_opaque[index]
                )
            if not is_extra(self, instruction):
                note_stray(self, instruction, index)
    return 0


cdef int find_dropped_stores(Homes self) except -1:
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
                self.is_stale[self.graph.target.abi.frame_pointer] = True
            elif instruction.flags & t.STORES and instruction.region == p.PRIVATE_FRAME:
                column = self.values.stored[self.values.number_of(instruction.statement)]
                self.has_strayed[column] = True
                if instruction.flags & p.SAVES:
                    self.is_stale[column] = True
                else:
                    self.dropped_columns.add(column)
    return 0


cdef int find_twins(Homes self) except -1:
    """An instruction that leaves its block may stand for an equal one on a branch's other way."""
    cdef const Instruction *instruction
    cdef int32_t index, position, home
    present, moved, absent = set(), {}, {}
    for index, home in enumerate(self.homes):
        for position in range(self.blocks[index].count):
            instruction = instruction_in(self.graph, &self.blocks[index], position)
            present.add(instruction.statement)
            if home_of(self, instruction) != home or instruction.flags & p.IS_COPY:
                moved[row_of(self, instruction) + 1] = home_of(self, instruction)
    for row, number in self.values.computed_by.items():
        instruction = &self.original.instructions[<int32_t>number]
        if instruction.statement not in present and (key := computation(self, row)):
            absent.setdefault(key, []).append((row, home_of(self, instruction)))
    self.twins = {}
    for row, home in moved.items() if absent else ():
        # At the top of a loop, it may be working for the next trip.
        if written(self, home).loop != self.values.first_block + home:
            sources = set(self.values.predecessors[home])
            for twin, other in absent.get(computation(self, row), ()):
                if other != home and not sources.isdisjoint(self.values.predecessors[other]):
                    self.twins.setdefault(row, []).append(twin)
    return 0


cdef tuple computation(Homes self, int32_t row):
    """Return what is equal for two instructions that compute the same, or else nothing."""
    cdef const Instruction *instruction = &self.original.instructions[
        <int32_t>self.values.computed_by[row]
    ]
    cdef const p.Reference *reference
    cdef const int32_t *names = row_at(self.values, row - 1)
    cdef RegisterSet uses = instruction.uses
    if is_empty(instruction.defs) or instruction.flags & (
        t.STORES | t.JUMPS | t.BARRIER | t.READS_PC | p.UNRESOLVED
    ):
        return ()
    key = [instruction.row] + list(instruction.operand)
    if instruction.reference != NONE:
        reference = &self.graph.program.references[instruction.reference]
        key += reference.modifier, reference.value.symbol, reference.value.constant
        key.append(reference.value.node)
    while not is_empty(uses):
        unit = pop_unit(&uses)
        if unit >= self.values.registers:
            return ()
        key.append(names[unit])
    for column in range(self.values.registers, self.values.width):
        key += [names[column]] * (instruction.flags & t.LOADS != 0)
    return tuple(key)


cdef int note_stray(Homes self, const Instruction *instruction, int32_t index) except -1:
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


cdef int32_t goal_of(Homes self, int32_t index) except -2:
    """Return the block that stands for it: a new one that only leads on is part of an edge."""
    for _ in self.homes:
        if self.homes[index] != NONE or self.is_opaque[index]:
            break
        index = self.successors[index][0]
    return index


cdef int32_t place_reached(Homes self, int32_t index, const Instruction *instruction) except -2:
    """Return the block that the original has got to, at an instruction of a scheduled block.

    One that is part of an edge has entered its goal, and may catch up with what it skipped.
    """
    cdef int32_t source = home_of(self, instruction), goal = self.homes[goal_of(self, index)]
    if goal_of(self, index) == index:
        return goal
    if goal == NONE or instruction.flags & t.JUMPS:
        return source
    is_behind = goal in self.values.successors[source] or sure_path(self, source, goal)
    return source if is_behind else goal


cdef list paths_of(Homes self, int32_t index, int32_t goal):
    """Return the ways through the original that this edge may stand for."""
    cdef int32_t last = self.homes[index], home = last, jump = self.blocks[index].jump
    if self.is_opaque[index]:
        starts = (self.recast | {home}) - {NONE}
        return [path for each in starts if (path := detour(self, each, goal))]
    if jump != NONE and self.graph.program.instructions[jump].flags & t.CONDITIONAL:
        last = home_of(self, &self.graph.program.instructions[jump])
    if last == home:
        return detours(self, home, goal)
    return [
        there + onward[1:]
        for there in detours(self, home, last) for onward in detours(self, last, goal)
    ]


cdef list detours(Homes self, int32_t start, int32_t goal):
    """Failing a plain way, return all that lead through blocks whose work may have moved away."""
    cdef const Block *block
    if path := detour(self, start, goal):
        return [path]
    found, paths = [], [[start]]
    for path in paths:
        if len(paths) > MOST_DETOURS:
            return []
        for following in self.values.successors[path[-1]]:
            block = written(self, following)
            if following == goal:
                found.append([*path, goal])
            elif following not in path and following not in self.recast and (
                following in self.lent or len(self.values.successors[following]) == 1
                and not block.flags & g.UNKNOWN_EXIT
            ):
                paths.append([*path, following])
    return found


cdef list detour(Homes self, int32_t start, int32_t goal):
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


cdef list sure_path(Homes self, int32_t start, int32_t goal):
    """Return the way from `start` to `goal` if the original has no other to go, or else []."""
    path = [start]
    while len(path) <= LONGEST_DETOUR and len(self.values.successors[path[-1]]) == 1:
        if written(self, path[-1]).flags & (g.UNKNOWN_EXIT | g.FALLS_OFF):
            break
        path += self.values.successors[path[-1]]
        if path[-1] == goal:
            return path
    return []


cdef list way_ahead(Homes self, int32_t start):
    """Return `start` and the blocks that must follow it, up to the header of a loop."""
    path = [] if start == NONE else [start]
    while 0 < len(path) <= LONGEST_DETOUR and len(self.values.successors[path[-1]]) == 1:
        following = self.values.successors[path[-1]][0]
        if written(self, path[-1]).flags & (g.UNKNOWN_EXIT | g.FALLS_OFF) or any([
            self.values.rank[<int32_t>each] >= self.values.rank[<int32_t>following]
            for each in self.values.predecessors[following]
        ]):
            break
        path.append(following)
    return path


cdef bint is_in_this_trip(Homes self, int32_t start, int32_t goal) except -1:
    """Whether `goal` comes soon after `start`, and sooner than another trip of a loop around it."""
    cdef int32_t loop = written(self, goal).loop
    headers, reached = set(), {start}
    while loop != NONE:
        headers.add(loop - self.values.first_block)
        loop = self.original.blocks[loop].outer_loop
    for _ in range(LONGEST_DETOUR):
        reached = {each for block in reached for each in self.values.successors[block]}
        if not headers.isdisjoint(reached):
            break
        if goal in reached:
            return True
    return False


cdef bint may_lag(Homes self, int32_t index, const Instruction *instruction) except -1:
    """Whether it may have sunk from the end of one trip to the start of the next."""
    cdef int32_t home = self.homes[index], source = home_of(self, instruction)
    if home == NONE or source in self.recast or written(self, source).loop == NONE:
        return False
    if self.values.rank[source] <= self.values.rank[home]:
        return False
    if self.is_opaque[index]:
        return bool(sure_path(self, source, home))
    # Once the way into a loop has a copy of the header, only the latch leads to the header itself.
    return self.blocks[index].predecessor_count == 1 and home in self.values.successors[source]
