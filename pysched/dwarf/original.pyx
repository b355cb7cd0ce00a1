"""The code as it was written, and its values; see original.pxd."""

cimport cython
from libc.string cimport memcmp, memcpy, memset

from pysched.base.registers cimport NONE, RegisterSet, has, pop_unit
from pysched.flow cimport graph as g
from pysched.program cimport program as p
from pysched.program.instructions cimport copied_register
from pysched.tables cimport target as t

from itertools import accumulate


cdef enum:
    MOST_ROWS = 1 << 21
    HOPEFUL_ROUNDS = 6  # after these a join keeps its own name, so that the names settle
    WIDEST_ACCESS = 8


class UnsupportedError(Exception):
    """The debug data is of a kind that cannot be kept true."""


@cython.final
cdef class Original:
    def __init__(self, Graph graph):
        """Call this before any pass, once the graph has its loops."""
        cdef p.Program program = graph.program
        self.graph = graph
        self.instructions = <Instruction *>copy_of(
            graph, program.instructions, program.instruction_count * sizeof(Instruction)
        )
        self.blocks = <Block *>copy_of(graph, graph.blocks, graph.block_count * sizeof(Block))
        self.functions = <Function *>copy_of(
            graph, graph.functions, graph.function_count * sizeof(Function)
        )
        self.block_at = <int32_t *>copy_of(
            graph, graph.block_at, program.statement_count * sizeof(int32_t)
        )
        number_places(self)

    def place_of(self, int32_t symbol):
        """Return the place of a label among the code, or None."""
        symbol = self.graph.program.label_behind(symbol)
        if symbol == NONE:
            return None
        return self.place[self.graph.program.symbols[symbol].statement]

    def is_changed(self, int32_t function):
        return self.graph.functions[function].is_changed

    def jump_near(self, int32_t place):
        """Return the place of the jump in the block of that instruction, or None."""
        cdef int32_t jump = self.blocks[self.block_at[<int32_t>self.statements[place // 2]]].jump
        return None if jump == NONE else self.place[self.instructions[jump].statement]


cdef void *copy_of(Graph graph, const void *array, size_t size) except NULL:
    return memcpy(graph.arena.take(size + 1), array, size)


cdef int number_places(Original self) except -1:
    cdef p.Program program = self.graph.program
    cdef int32_t index, section
    cdef list by_section = [[] for _ in range(program.section_count)]
    self.place = <int32_t *>self.graph.arena.take(program.statement_count * sizeof(int32_t))
    cdef list sizes = [0] * self.graph.function_count
    for index in range(program.statement_count):
        section = program.statements[index].section
        if not program.sections[section].flags & p.DEBUG_SECTION:
            by_section[section].append(index)
    self.statements = []
    for statements in by_section:
        for index in statements:
            self.place[index] = 2 * len(self.statements)
            if self.graph.instruction_at[index] != NONE:
                sizes[self.blocks[self.block_at[index]].function] += 2
                self.statements.append(index)
    self.function_places = [0, *accumulate(sizes)]
    return 0


cdef tuple control_flow(const Block *blocks, const Function *function):
    """Return each block's successors, whether each is entered from outside, and their order."""
    cdef int32_t index, way, first = function.first_block, count = function.end_block - first
    blocks += first
    targets = [index for index in range(count) if blocks[index].flags & g.TABLE_TARGET]
    successors, dispatches = [], False
    for index in range(count):
        successors.append([
            blocks[index].successor[way] - first for way in range(2)
            if 0 <= blocks[index].successor[way] - first < count
        ])
        if blocks[index].flags & g.INDIRECT_EXIT:
            successors[index] += targets
            dispatches = True
    is_entry = [
        index == 0 or blocks[index].flags & g.ENTRY_POINT != 0
        and not (dispatches and blocks[index].flags & g.TABLE_TARGET)
        for index in range(count)
    ]
    seen, order = set(), []
    for root in sorted(range(count), key=is_entry.__getitem__, reverse=True):
        if root in seen:
            continue
        is_reached, is_entry[root], start = is_entry[root], True, len(order)
        seen.add(root)
        stack = [(root, iter(successors[root]))]
        while stack:
            for following in stack[-1][1]:
                if following not in seen:
                    seen.add(following)
                    stack.append((following, iter(successors[following])))
                    break
            else:
                order.append(stack.pop()[0])
        dead = set() if is_reached else set(order[start:])
        for index in dead:  # it must not spoil what is known of the code that runs
            successors[index] = [each for each in successors[index] if each in dead]
    return successors, is_entry, order[::-1]


@cython.final
cdef class Values:
    def __init__(self, Original original, int32_t function, int32_t registers):
        """The columns are the first `registers` units, all other memory, and the `slots`."""
        cdef int32_t index, row = 0
        self.original, self.target, self.arena = original, original.graph.target, Arena()
        self.registers = registers
        self.first_block = original.functions[function].first_block
        self.block_count = original.functions[function].end_block - self.first_block
        self.first_place = original.function_places[function]
        self.successors, self.is_entry, self.order = control_flow(
            original.blocks, &original.functions[function]
        )
        self.predecessors = [[] for _ in self.successors]
        self.rank = <int32_t *>self.arena.take((2 * self.block_count + 1) * sizeof(int32_t))
        self.first_row = self.rank + self.block_count
        for index in range(self.block_count):
            self.rank[<int32_t>self.order[index]] = index
            row += original.blocks[self.first_block + index].written_count + 2
            self.first_row[index + 1] = row
            for following in self.successors[index]:
                self.predecessors[following].append(index)
        if row > MOST_ROWS:
            raise UnsupportedError("a function is too long")
        self.rows = <int32_t *>self.arena.take(2 * row * sizeof(int32_t))
        self.stored = self.rows + row
        self.sums = <Displaced *>self.arena.take(row * sizeof(Displaced))
        self.slots, self.computed_by, self.width = {}, {}, registers + 1
        for block, position, instruction in each_instruction(self):
            index = self.number_of(original.instructions[<int32_t>instruction].statement)
            self.rows[index], self.stored[index] = self.first_row[<int32_t>block] + position, NONE
            self.computed_by[self.rows[index] + 1] = instruction
        name_values(self)  # first those of the registers, which tell where each store goes
        find_slots(self)
        name_values(self)
        self.pointed_at = {frame_offset(self, self.sums[index]) for index in range(row)}
        find_spills(self)
        find_users(self)

    def definition(self, int32_t name):
        """Return the table row and operands of the instruction that computes it, and its unit."""
        if name >> COLUMN_BITS not in self.computed_by:
            return None
        cdef const Instruction *instruction = &self.original.instructions[
            <int32_t>self.computed_by[name >> COLUMN_BITS]
        ]
        if instruction.row == t.UNKNOWN_ROW or instruction.flags & (p.UNRESOLVED | t.BARRIER):
            return None
        if instruction.part_count or instruction.reference != NONE:
            return None
        return instruction.row, instruction.operand, name % MOST_COLUMNS

    def address(self, int32_t name):
        """Return the symbol and the constant, if it is their sum made of two halves."""
        cdef const p.Reference *low = self.reference_of(name)
        if low == NULL or self.target.modifiers[low.modifier].completes == NONE:
            return None
        cdef const Instruction *adder = &self.original.instructions[
            <int32_t>self.computed_by[name >> COLUMN_BITS]
        ]
        cdef RegisterSet uses = adder.uses
        cdef int unit = pop_unit(&uses)
        if self.target.rows[adder.row].addend == NONE or not 0 <= unit < self.registers:
            return None
        cdef int32_t other = row_at(self, (name >> COLUMN_BITS) - 1)[unit]
        cdef const p.Reference *high = self.reference_of(other)
        if high == NULL or high.modifier != self.target.modifiers[low.modifier].completes:
            return None
        if self.target.modifiers[high.modifier].value == NONE:  # it is no plain part of an address
            return None
        cdef const p.Symbol *symbol = &self.original.graph.program.symbols[low.value.symbol]
        if symbol.flags & p.PINS or b"0" <= symbol.name.start[0] <= b"9":  # data cannot name these
            return None
        value = low.value.symbol, low.value.constant
        return value if value == (high.value.symbol, high.value.constant) else None

    cdef const p.Reference *reference_of(self, int32_t name) except? NULL:
        """Return the symbol that the instruction which computes a value names, if it is plain."""
        if name >> COLUMN_BITS not in self.computed_by:
            return NULL
        cdef const Instruction *instruction = &self.original.instructions[
            <int32_t>self.computed_by[name >> COLUMN_BITS]
        ]
        if instruction.reference == NONE or instruction.part_count or instruction.flags & (
            t.LOADS | t.STORES | t.JUMPS | t.READS_PC
        ):
            return NULL
        cdef const p.Reference *reference = &self.original.graph.program.references[
            instruction.reference
        ]
        return reference if reference.value.node == NONE and reference.value.symbol >= 0 else NULL

    def input_of(self, int32_t name, int32_t unit):
        """Return what `unit` holds where that instruction starts: a name, ZERO or None."""
        if has(&self.target.abi.zeros, unit):
            return ZERO
        return row_at(self, (name >> COLUMN_BITS) - 1)[unit] if unit < self.registers else None

    cdef int32_t number_of(self, int32_t statement) noexcept nogil:
        return (self.original.place[statement] - self.first_place) // 2


cdef list each_instruction(Values self):
    cdef const Block *blocks = self.original.blocks + self.first_block
    cdef int32_t index, position
    return [
        (index, position, blocks[index].written[position].instruction)
        for index in range(self.block_count) for position in range(blocks[index].written_count)
    ]


cdef int find_slots(Values self) except -1:
    cdef const Instruction *instruction
    cdef const Instruction *part
    cdef const t.Row *row
    cdef int32_t index, number, base
    cdef int64_t start
    for _, _, index in each_instruction(self):
        instruction = &self.original.instructions[index]
        if not instruction.flags & t.STORES:
            continue
        part = p.parts_of(self.original.graph.program, instruction)
        number, row = self.number_of(instruction.statement), &self.target.rows[part.row]
        self.stored[number] = self.registers
        if not part.flags & t.STORES or row.base == NONE or part.reference != NONE:
            continue
        base = row_at(self, self.rows[number])[part.operand[row.base]]
        start = frame_offset(self, sum_of(self, base))
        if start == g.UNKNOWN_OFFSET:
            continue
        start += 0 if row.offset == NONE else part.operand[row.offset]
        span = start, start + row.access_bytes * p.word_count(instruction) - 1
        if not row.access_is_exact or instruction.part_count:
            span = start - WIDEST_ACCESS + 1, start + WIDEST_ACCESS - 1
        if self.registers + 1 + len(self.slots) < MOST_COLUMNS:
            self.slots.setdefault(span, self.registers + 1 + len(self.slots))
        self.stored[number] = self.slots.get(span, self.registers)
    self.width += len(self.slots)
    return 0


cdef int find_users(Values self) except -1:
    cdef RegisterSet uses, defs
    cdef int32_t after, unit, result
    self.users = {}
    for after, index in self.computed_by.items():
        uses = self.original.instructions[<int32_t>index].uses
        defs = self.original.instructions[<int32_t>index].defs
        unit, result = pop_unit(&uses), pop_unit(&defs)
        while 0 <= unit < self.registers and 0 <= result < self.registers:
            name = row_at(self, after - 1)[unit]
            self.users.setdefault(name, []).append(after << COLUMN_BITS | result)
            unit = pop_unit(&uses)
    return 0


cdef int find_spills(Values self) except -1:
    """Note each whole word that is stored in the frame, or loaded from it."""
    cdef const Instruction *instruction
    cdef const t.Row *row
    cdef const int32_t *names
    cdef int32_t after, base, name, position, column, data
    self.spills, self.spilled = {}, {}
    for after, index in self.computed_by.items():
        instruction = &self.original.instructions[<int32_t>index]
        row, names, data = &self.target.rows[instruction.row], row_at(self, after), NONE
        if instruction.flags & (t.LOADS | t.STORES | t.BARRIER) not in (t.LOADS, t.STORES):
            continue
        if instruction.part_count or instruction.reference != NONE or row.offset == NONE:
            continue
        for position in range(t.MAX_OPERANDS):
            if position != row.base and (row.inputs | row.outputs) >> position & 1:
                data = instruction.operand[position]
        if not (
            row.access_is_exact and 8 * row.access_bytes == self.target.bits
            and has(&self.original.graph.general, data)
        ):
            continue
        base = row_at(self, after - 1)[instruction.operand[row.base]]
        offset = instruction.operand[row.offset]
        start = frame_offset(self, sum_of(self, base))
        if start == g.UNKNOWN_OFFSET:
            continue
        start += offset
        memory = [(self.registers, names[self.registers])]
        for (first, last), column in self.slots.items():
            if first < start + row.access_bytes and start <= last:
                memory.append((column, names[column]))
        name = ZERO if has(&self.target.abi.zeros, data) else names[data]
        self.spills.setdefault(name, []).append((base, offset, memory))
        if instruction.flags & t.STORES and len(memory) == 2:
            self.spilled[memory[1][1]] = name
    return 0


cdef int name_values(Values self) except -1:
    cdef size_t rows = self.first_row[self.block_count], size = rows * self.width * sizeof(int32_t)
    self.cells = <int32_t *>memset(self.arena.take(size), NONE, size)
    memset(self.sums, NONE, rows * sizeof(Displaced))
    rounds = 0
    while [index for index in self.order if name_block(self, index, rounds < HOPEFUL_ROUNDS)]:
        rounds += 1
    return 0


cdef bint name_block(Values self, int32_t index, bint is_hopeful) except -1:
    """Name what arrives and what the block computes, and return whether any name has changed."""
    cdef int32_t names[MOST_COLUMNS]
    cdef int32_t column, own, earlier, row = self.first_row[index]
    cdef int32_t *cells = row_at(self, row)
    cdef const int32_t *arriving
    cdef const Block *block = &self.original.blocks[self.first_block + index]
    cdef bint is_entry = self.is_entry[index]
    for column in range(self.width):
        own = row << COLUMN_BITS | column
        names[column] = own if is_entry or (cells[column] == own and not is_hopeful) else NONE
    for earlier in self.predecessors[index]:
        arriving = row_at(self, self.first_row[earlier + 1] - 1)
        for column in range(self.width):
            own = row << COLUMN_BITS | column
            if arriving[column] != NONE and arriving[column] not in (own, names[column]):
                names[column] = arriving[column] if names[column] == NONE else own
    cdef bint has_changed = memcmp(cells, names, self.width * sizeof(int32_t)) != 0
    memcpy(cells, names, self.width * sizeof(int32_t))
    for earlier in range(block.written_count):
        row += 1
        name_results(self, &self.original.instructions[block.written[earlier].instruction], row)
    row += 1
    cells = row_at(self, row)
    memcpy(cells, row_at(self, row - 1), self.width * sizeof(int32_t))
    for column in range(self.width if block.flags & g.CALL_EXIT else 0):
        if column >= self.registers or has(&self.target.abi.clobbered, column):
            cells[column] = row << COLUMN_BITS | column
    return has_changed


cdef void name_results(Values self, const Instruction *instruction, int32_t row) noexcept nogil:
    cdef const int32_t *before = row_at(self, row - 1)
    cdef int32_t *cells = <int32_t *>memcpy(row_at(self, row), before, self.width * sizeof(int32_t))
    cdef int64_t constant = 0
    cdef RegisterSet defs = instruction.defs
    cdef int source = copied_register(self.target, instruction, &constant), unit = pop_unit(&defs)
    if 0 <= source < self.registers and 0 <= unit < self.registers:
        if has(&self.target.abi.zeros, source):
            self.sums[row] = Displaced(ZERO, constant)
        elif constant:
            self.sums[row] = sum_of(self, before[source])
            self.sums[row].constant += constant
        else:
            cells[unit] = before[source]
            return
    while 0 <= unit < self.registers:
        cells[unit] = row << COLUMN_BITS | unit
        unit = pop_unit(&defs)
    unit = self.stored[self.number_of(instruction.statement)]
    if unit != NONE:
        cells[unit] = row << COLUMN_BITS | unit
