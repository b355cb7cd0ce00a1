"""Finding a loop's values after it has been unrolled or pipelined, with several trips under way.

The nth run of an instruction, or of any copy of it, belongs to the nth trip. The scheduled code is
run symbolically on each path that goes round a few times, by when it has settled, and what is true
at an instruction on all of them is kept. This is done for loops that were a single block.

A value is a name, the trip that computed it or else NONE, and a constant that is added.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t

from pysched.base.registers cimport NONE, RegisterSet, has, pop_unit
from pysched.dwarf.holdings cimport EARLY, Contents, Holdings
from pysched.dwarf.homes cimport (
    as_written, former_unit, has_same_result, home_of, is_extra, reads_as_written, row_of,
)
from pysched.dwarf.original cimport (
    COLUMN_BITS, MOST_COLUMNS, ZERO, Displaced, Values, row_at, sum_of,
)
from pysched.flow cimport graph as g
from pysched.flow.graph cimport Block, instruction_in
from pysched.program cimport program as p
from pysched.program.instructions cimport copied_register
from pysched.program.program cimport Instruction

from collections import Counter


cdef enum:
    MOST_ROUNDS = 4  # of one block, on a path
    MOST_STEPS = 2000  # in the search for paths


cdef dict follow_trips(Holdings holdings):
    """Return, by block and position, each `(name, holder, excess)` of the trip that runs there."""
    cdef dict found = {}
    cdef TripRunner runner
    for home in holdings.recast:
        if home not in holdings.values.successors[home]:
            continue
        runner = TripRunner(holdings, home)
        runner.run()
        for point, facts in runner.facts.items():
            found[point] = [*found.get(point, ()), *facts]
    return found


def length_of(counted_path):
    return counted_path[0].total()


@cython.final
cdef class TripRunner:
    cdef Holdings code
    cdef Values values
    cdef int32_t home, first_row, last_row  # of the loop, as it was written
    cdef const int32_t *entering  # the names that it starts with, if it has one way in
    cdef list statements  # by scheduled block: those of the loop that it runs
    cdef list names       # that the loop gives
    cdef set counted      # the statements that run once for each trip
    cdef dict trips       # by trip: the value of each name
    cdef dict facts       # by block and position

    def __init__(self, Holdings code, int32_t home):
        self.code, self.values, self.home = code, code.values, home
        self.first_row = self.values.first_row[home]
        self.last_row = self.values.first_row[home + 1] - 1
        sources = [each for each in self.values.predecessors[home] if each != home]
        if len(sources) == 1 and not self.values.is_entry[home]:
            self.entering = row_at(self.values, self.values.first_row[<int32_t>sources[0] + 1] - 1)
        self.names = [
            row << COLUMN_BITS | unit
            for row in range(self.first_row, self.last_row) for unit in range(self.values.registers)
            if row_at(self.values, row)[unit] == row << COLUMN_BITS | unit
        ]
        self.statements = [self.statements_in(index) for index in range(len(code.homes))]
        self.trips, self.facts = {}, {}

    cdef list statements_in(self, int32_t index):
        cdef const Block *block = &self.code.blocks[index]
        cdef int32_t position
        return [
            instruction_in(self.code.graph, block, position).statement
            for position in range(block.count - block.skips_first)
            if self.is_ours(instruction_in(self.code.graph, block, position))
        ]

    cdef bint is_ours(self, const Instruction *instruction) noexcept:
        """A new instruction, such as one that counts the trips, only borrows its statement."""
        return home_of(self.code, instruction) == self.home and (
            not is_extra(self.code, instruction)
            and instruction.row == as_written(self.code, instruction).row
        )

    cdef int run(self) except -1:
        runs, counted = [], None
        counts = [
            (Counter([each for index in path for each in self.statements[index]]), path)
            for path in self.paths()
        ]
        # The longest path shows which instructions were folded into others, and so tell no trip.
        for count, path in sorted(counts, key=length_of, reverse=True):
            if counted is None:
                most = max(count.values(), default=0)
                counted = {each for each in count if count[each] >= most - 1}
            if not counted:
                return 0
            total = sorted([count[each] for each in counted])[len(counted) // 2]
            counted = {each for each in counted if count[each] == total}
            runs.append((path, total))
        self.counted = counted
        for path, total in runs:
            self.run_path(path, total)
        return 0

    cdef list paths(self):
        """Return the ways through the loop's code, or none if they are too many."""
        cdef Holdings code = self.code
        cdef int32_t index
        inside = {
            index for index, home in enumerate(code.homes)
            if self.statements[index] or home in (NONE, self.home)
        }
        starts = {index for index in inside if code.is_entry[index]}
        onward = {}
        for index, successors in enumerate(code.successors):
            onward[index] = [
                goal for goal in successors
                if index in inside and goal in inside and not self.is_outer_edge(index, goal)
            ]
            starts.update(inside.intersection(successors).difference(onward[index]))
        paths, pending = [], [[start] for start in starts]
        for path in pending:
            if len(pending) > MOST_STEPS:
                return []
            index = path[-1]
            if len(onward[index]) < max(len(code.successors[index]), 1):
                paths.append(path)
            pending += [[*path, goal] for goal in onward[index] if path.count(goal) < MOST_ROUNDS]
        return paths

    cdef bint is_outer_edge(self, int32_t index, int32_t goal) except -1:
        """Whether it goes round a loop that lies around this one."""
        cdef int32_t jump = self.code.blocks[index].jump
        return self.code.order.index(goal) <= self.code.order.index(index) and not (
            jump != NONE
            and home_of(self.code, &self.code.graph.program.instructions[jump]) == self.home
        )

    cdef tuple value_of(self, int32_t name, int32_t trip):
        cdef Displaced known = sum_of(self.values, name)
        cdef int32_t base = known.base, row = base >> COLUMN_BITS, column = base % MOST_COLUMNS
        if base == ZERO or not self.first_row <= row <= self.last_row:
            return base, NONE, known.constant
        if row != self.first_row or trip < 0 or (trip == 0 and self.entering == NULL):
            return base, trip, known.constant
        name = row_at(self.values, self.last_row)[column] if trip else self.entering[column]
        value = self.values_in(trip - 1).get(name) if trip else None
        base, former, constant = value or self.value_of(name, trip - 1)
        return base, former, constant + known.constant

    cdef dict values_in(self, int32_t trip):
        if trip not in self.trips:
            self.trips[trip] = {name: self.value_of(name, trip) for name in self.names}
        return self.trips[trip]

    cdef int run_path(self, list path, int32_t total) except -1:
        cdef const Block *block
        cdef const Instruction *instruction
        cdef int32_t index, position, unit, trip, source, name
        cdef const Contents *start = self.code.arriving + <int32_t>path[0] * self.values.width
        cdef dict held = {
            unit: [
                self.value_of(name, 0) for name in start[unit].name
                if 0 <= name < EARLY and not self.code.is_unsafe[name >> COLUMN_BITS]
                and not self.first_row <= name >> COLUMN_BITS <= self.last_row
            ]
            for unit in range(self.values.registers)
        }
        held = {unit: values for unit, values in held.items() if values}
        runs = Counter()
        for step, index in enumerate(path):
            block = &self.code.blocks[index]
            for position in range(block.count):
                instruction, trip = instruction_in(self.code.graph, block, position), NONE
                source = home_of(self.code, instruction)
                if block.skips_first and position == block.count - 1:
                    if path[step + 1 : step + 2] == self.code.successors[index][:1]:
                        break  # it runs as the first instruction of the goal
                elif not self.is_ours(instruction):
                    if source in self.values.successors[self.home]:
                        self.note(index, position, held, total - 1)
                elif instruction.statement in self.counted:
                    trip = runs[instruction.statement]
                    runs[instruction.statement] += 1
                    self.name_inputs(held, instruction, trip)
                    self.note(index, position, held, trip)
                self.execute(held, instruction, trip)
            if block.flags & g.CALL_EXIT:
                held = {}
        return 0

    cdef int name_inputs(self, dict held, const Instruction *instruction, int32_t trip) except -1:
        cdef RegisterSet uses = instruction.uses
        cdef const int32_t *names = row_at(self.values, row_of(self.code, instruction))
        cdef int former, unit = pop_unit(&uses)
        while 0 <= unit < self.values.registers and reads_as_written(self.code, instruction):
            former = former_unit(
                self.code, instruction, unit, self.code.graph.target.rows[instruction.row].inputs
            )
            if unit not in held and former < self.values.registers:
                held[unit] = [self.value_of(names[former], trip)]
            unit = pop_unit(&uses)
        return 0

    cdef int execute(self, dict held, const Instruction *instruction, int32_t trip) except -1:
        cdef int64_t constant = 0
        cdef int source = copied_register(self.code.graph.target, instruction, &constant)
        cdef RegisterSet defs = instruction.defs
        cdef const int32_t *names = row_at(self.values, row_of(self.code, instruction) + 1)
        cdef int former, unit = pop_unit(&defs)
        cdef bint is_named = trip != NONE or not (
            instruction.flags & p.IS_COPY or home_of(self.code, instruction) in self.code.recast
            or instruction.statement in self.code.copied
        )
        result = []
        if source != NONE and has(&self.code.graph.target.abi.zeros, source):
            result = [(ZERO, NONE, constant)]
        elif source in held:
            result = [(name, at, more + constant) for name, at, more in held[source]]
        while 0 <= unit < self.values.registers:
            former = former_unit(
                self.code, instruction, unit, self.code.graph.target.rows[instruction.row].outputs
            )
            if result:
                held[unit] = result
            elif is_named and source == NONE and has_same_result(self.code, instruction) and (
                former < self.values.registers
            ):
                held[unit] = [self.value_of(names[former], trip)]
            else:
                held.pop(unit, None)
            unit = pop_unit(&defs)
        return 0

    cdef int note(self, int32_t index, int32_t position, dict held, int32_t trip) except -1:
        holders = {(ZERO, NONE): [(ZERO, 0)]}
        for unit, values in held.items():
            for base, at, constant in values:
                holders.setdefault((base, at), []).append((unit, constant))
        facts = {
            (name, unit, wanted - constant)
            for name, (base, at, wanted) in (self.values_in(trip) if trip >= 0 else {}).items()
            for unit, constant in holders.get((base, at), ())
        }
        self.facts[index, position] = facts & self.facts.get((index, position), facts)
        return 0
