"""An assembly file as flat arrays; see program.pxd."""

cimport cython
from libc.stdlib cimport free

from pysched.base.registers cimport NONE
from pysched.base.storage cimport append, decoded

from pysched.errors import Location


cdef enum:
    LONGEST_ALIAS_CHAIN = 16


@cython.final
cdef class Program:
    """An assembly file, read for one target. Get one from `pysched.reader.read.read`."""

    def __init__(self, Target target, bytes source, str name):
        self.target = target
        self.source = source
        self.files = [name]
        self.arena = Arena()
        self.symbol_names = NameTable()

    def __dealloc__(self):
        free(self.statements)
        free(self.passages)
        free(self.instructions)
        free(self.parts)
        free(self.references)
        free(self.values)
        free(self.nodes)
        free(self.symbols)
        free(self.sections)

    def statement_location(self, int statement):
        if not 0 <= statement < self.statement_count:
            raise IndexError(statement)
        cdef const Statement *place = &self.statements[statement]
        return Location(self.files[place.file], place.line, place.column)

    def location(self, int instruction):
        """Return where an instruction was written."""
        return self.statement_location(statement_of(self, instruction))

    def source_text(self, int instruction):
        """Return an instruction as it was written, with single spaces."""
        return " ".join(decoded(self.statements[statement_of(self, instruction)].text).split())

    cdef int32_t add_statement(self, const Statement *statement) except -1 nogil:
        return append(
            &self.statements, &self.statement_count, &self.statement_room,
            statement, sizeof(Statement)
        )

    cdef int32_t add_passage(self, Passage passage) except -1 nogil:
        return append(
            &self.passages, &self.passage_count, &self.passage_room, &passage, sizeof(Passage)
        )

    cdef int32_t add_instruction(self, Instruction instruction) except -1 nogil:
        return append(
            &self.instructions, &self.instruction_count, &self.instruction_room,
            &instruction, sizeof(Instruction)
        )

    cdef int32_t add_part(self, const Instruction *part) except -1 nogil:
        return append(&self.parts, &self.part_count, &self.part_room, part, sizeof(Instruction))

    cdef int32_t add_reference(self, Reference reference) except -1 nogil:
        return append(
            &self.references, &self.reference_count, &self.reference_room,
            &reference, sizeof(Reference)
        )

    cdef int32_t add_value(self, Expr value) except -1 nogil:
        return append(&self.values, &self.value_count, &self.value_room, &value, sizeof(Expr))

    cdef int32_t add_node(self, Node node) except -1 nogil:
        return append(&self.nodes, &self.node_count, &self.node_room, &node, sizeof(Node))

    cdef int32_t add_section(self, Section section) except -1 nogil:
        return append(
            &self.sections, &self.section_count, &self.section_room, &section, sizeof(Section)
        )

    cdef int32_t add_symbol(self, Text name, uint32_t flags) except -1 nogil:
        """Add a symbol that cannot be found by its name."""
        cdef Symbol symbol = Symbol(name, constant_value(0), NONE, flags)
        return append(&self.symbols, &self.symbol_count, &self.symbol_room, &symbol, sizeof(Symbol))

    cdef int32_t symbol_named(self, Text name) except -1 nogil:
        """Find a symbol, or add it. `name` must live as long as the Program."""
        cdef int32_t symbol = self.symbol_names.find(name)
        if symbol == NONE:
            symbol = self.add_symbol(name, 0)
            self.symbol_names.put(name, symbol)
        return symbol

    cdef void flag_symbol(self, int32_t symbol, uint32_t flags) noexcept nogil:
        self.symbols[symbol].flags |= flags

    cdef int32_t label_behind(self, int32_t symbol) noexcept nogil:
        """Follow aliases from `symbol` to a label of this file, or return NONE."""
        cdef const Symbol *entry
        for _ in range(LONGEST_ALIAS_CHAIN):
            if symbol < 0:
                break
            entry = &self.symbols[symbol]
            if not entry.flags & ASSIGNED:
                return NONE if entry.statement == NONE else symbol
            if entry.value.constant or entry.value.node != NONE or entry.flags & REASSIGNED:
                break
            symbol = entry.value.symbol
        return NONE

    cdef bint is_weak(self, int32_t symbol) noexcept nogil:
        """Whether the linker may give another meaning to `symbol`, or to what it is an alias of."""
        for _ in range(LONGEST_ALIAS_CHAIN):
            if symbol < 0 or self.symbols[symbol].flags & WEAK:
                break
            symbol = self.symbols[symbol].value.symbol
        return symbol >= 0

    cdef bint resolve(self, Expr *value) noexcept nogil:
        """Put in a constant that was assigned after its use. Return whether `value` is one now."""
        cdef const Symbol *symbol = &self.symbols[value.symbol] if value.symbol >= 0 else NULL
        if symbol and symbol.flags & (ASSIGNED | REASSIGNED | WEAK) == ASSIGNED:
            if is_constant(&symbol.value):
                value.constant, value.symbol = value.constant + symbol.value.constant, NONE
        return is_constant(value)

    cdef int32_t *assembly_order(self) except NULL:
        """Return the indices of all statements, by section and then by subsection."""
        cdef int32_t *order = <int32_t *>self.arena.take(
            (self.statement_count + self.section_count) * sizeof(int32_t)
        )
        cdef int32_t *places = order + self.statement_count
        cdef int32_t index, total = 0
        for index in range(self.statement_count):
            places[self.statements[index].section] += 1
        for _, _, index in sorted([
            (self.sections[index].whole, self.sections[index].subsection, index)
            for index in range(self.section_count)
        ]):
            places[index], total = total, total + places[index]
        for index in range(self.statement_count):
            order[places[self.statements[index].section]] = index
            places[self.statements[index].section] += 1
        return order

    cdef int32_t symbol_of(self, const Instruction *instruction) noexcept nogil:
        """Return the symbol that `instruction` names, if it is at most a constant away."""
        if instruction.reference == NONE:
            return NONE
        cdef const Expr *value = &self.references[instruction.reference].value
        return value.symbol if value.symbol >= 0 and value.node == NONE else NONE


cdef int32_t statement_of(Program program, int instruction) except -1:
    if not 0 <= instruction < program.instruction_count:
        raise IndexError(instruction)
    return program.instructions[instruction].statement
