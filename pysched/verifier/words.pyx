"""One file as machine words, linked by what runs after each. `decoding` fills it in."""

cimport cython

from pysched.base.registers cimport has, pop_unit
from pysched.base.storage cimport decoded
from pysched.program cimport program as p
from pysched.program.program cimport Statement, Symbol
from pysched.reader.dialect cimport dialect_of
from pysched.reader.scanner cimport first_word, starts_with
from pysched.tables.target cimport ADD
from pysched.verifier.effects cimport computed
from pysched.verifier.terms cimport EXPRESSION, SYMBOL

from pysched.errors import AssemblyError


cdef enum:
    DEEPEST_VALUE = 200  # of operations and aliases together


@cython.final
@cython.trashcan(True)  # each holds the next, and freeing them must not recurse
cdef class Word:
    """A machine instruction, or a statement of data among them."""

    @property
    def text(self):
        return " ".join(self.code.text(self.number).split())

    @property
    def link(self):
        return self.link_unit if is_call(self) else None

    @property
    def is_indirect(self):
        return is_indirect(self)

    @property
    def uses(self):
        if self.effect is None:  # it may read any register that it names
            units = self.code.program.target.catalog.units
            names = names_in(self.text.replace('"', " ")) if self.is_instruction else ()
            named = [units[name] for name in names if name in units]
            return [unit for unit in named if not has(&self.code.effects.zeros, unit)]
        return self.units(self.effect.inputs, self.effect.input_count)

    @property
    def defs(self):
        if self.effect is None:
            return []
        return self.units(self.effect.outputs, self.effect.output_count)

    @property
    def operands(self):
        if self.effect is None:
            return ()
        return tuple([self.code.terms.view(self.operand[n]) for n in range(self.effect.count)])

    @property
    def immediates(self):
        cdef int count = 0 if self.effect is None else self.effect.count, index
        return tuple([
            self.code.terms.view(self.operand[index])
            for index in range(count) if is_immediate(self, index)
        ])

    cdef list units(self, const int32_t *positions, int count):
        """Return the registers at these positions, apart from the zero register."""
        cdef int index, unit, first
        units = []
        for index in range(count):
            first = unit_at(self.effect, self.operand, positions[index])
            for unit in range(first, first + self.effect.spans[positions[index]]):
                if not has(&self.code.effects.zeros, unit):
                    units.append(unit)
        return units


@cython.final
cdef class Version:
    """The words and symbols of a Program."""

    def location(self, Word word not None):
        return self.program.statement_location(word.number)

    def slots_of(self, Word jump not None):
        """Return the delay slots of `jump`, and the word that follows them."""
        cdef Word last = self.last_slot(jump)
        return self.words[jump.serial + 1:last.serial + 1], last.next

    cdef Word last_slot(self, Word jump):
        """Return the last of its delay slots, or else itself."""
        cdef Word last = jump
        while jump.has_slots and last.next is not None and last.index - jump.index < self.slots:
            last = last.next
        return last

    cdef Word before(self, Word word):
        return <Word>self.words[word.serial - 1] if word.index else None

    cdef str text(self, int32_t number):
        return decoded(self.program.statements[number].text)

    cdef bint says(self, int32_t number, bytes prefix) noexcept:
        """Whether a statement starts so."""
        return starts_with(self.program.statements[number].text, prefix)

    cdef int32_t preamble(self, Word head) noexcept:
        """Return the first of the statements between a word and the instruction before it."""
        cdef int32_t number = head.number
        while number and self.lines[number - 1].kind != p.INSTRUCTION:
            number -= 1
        return number

    cdef int32_t data_size(self, int32_t number) except -2:
        """Return how many bytes of data a statement has, or NONE if that is not known."""
        cdef const Statement *statement = &self.program.statements[number]
        if statement.kind != p.VALUES:
            return statement.count if statement.kind == p.BYTES else 0
        cdef int width = dialect_of(self.program.target).find(first_word(statement.text)).width
        return width * statement.count if width > 0 else NONE

    cdef list values(self, int32_t number):
        cdef const Statement *statement = &self.program.statements[number]
        cdef int32_t index, count = statement.count if statement.kind == p.VALUES else 0
        return [
            self.terms.view(self.value(&self.program.values[statement.subject + index], 0))
            for index in range(count)
        ]

    cdef TermRef value(self, const Expr *value, int depth) except NULL:
        """Return the term for an expression, following the aliases that no linker sees."""
        cdef TermRef term = self.terms.no_bits
        cdef const p.Node *node
        cdef const Symbol *symbol
        if depth > DEEPEST_VALUE:
            raise AssemblyError(f"an expression is nested over {DEEPEST_VALUE} deep", self.file)
        if value.node != NONE:
            node = &self.program.nodes[value.node]
            term = operand_of(self, &node.left, depth)
            term = self.terms.pair(
                EXPRESSION, node.operator, term, operand_of(self, &node.right, depth)
            )
        elif value.symbol >= 0:
            symbol = &self.program.symbols[value.symbol]
            term = self.symbol_terms[value.symbol]
            if term == NULL and symbol.flags & p.ASSIGNED and not is_linked(symbol):
                term = self.value(&symbol.value, depth + 1)
            elif term == NULL:
                term = self.terms.leaf(SYMBOL, self.terms.code_of(self.names[value.symbol]))
            self.symbol_terms[value.symbol] = term
        return self.terms.shifted(term, value.constant)

    cdef uint32_t traits_of(self, str name) except? 0:
        return self.traits.get(name, 0)

    cdef bint is_visible(self, str label) except -1:
        """Whether more than the jumps of this file can tell where a label is."""
        cdef uint32_t traits = self.traits_of(label)
        if traits & (p.GLOBAL | p.FUNCTION):
            return True
        return traits & (p.TAKEN_BY_CODE | p.TAKEN_BY_DATA) and label not in self.anchors

    cdef bint has_visible_label(self, Word word) except -1:
        for label in word.labels:
            if self.is_visible(label):
                return True
        return False

    cdef TermRef result(self, Word word) except NULL:
        """Return what a word computes from its registers, if it has one result."""
        if word.effect is None or word.effect.write_count != 1:
            return self.terms.no_value
        return computed(self.blank, &word.effect.writes[0].value, word.operand)

    cdef Word labelled(self, TermRef term):
        """Return the instruction whose label `term` is, or None."""
        if term.kind != SYMBOL:
            return None
        cdef Word word = self.word_at.get(self.terms.subject_of(term))
        return word if word is not None and word.effect is not None else None

    cdef list code_named(self, TermRef term):
        """Return the labels of instructions that `term` mentions."""
        return [
            self.terms.subject_of(self.terms.found[index])
            for index in range(self.terms.search(term))
            if self.labelled(self.terms.found[index]) is not None
        ]


cdef inline bint is_linked(const Symbol *symbol) noexcept:
    cdef bint is_alias = symbol.value.symbol >= 0 and symbol.value.constant == 0
    return symbol.flags & p.WEAK or (is_alias and symbol.flags & p.GLOBAL)


cdef TermRef operand_of(Version code, const Expr *value, int depth) except NULL:
    """An assembler computes with 64 bits, so those that a register lacks may count too."""
    cdef TermRef term = code.value(value, depth + 1)
    if code.terms.bits == 64 or value.constant >> code.terms.bits in (0, -1):
        return term
    cdef TermRef upper = code.terms.constant(value.constant >> code.terms.bits)
    return code.terms.pair(EXPRESSION, ADD, term, upper)


cdef list names_in(str text):
    """Return what may be symbols or registers in a statement that is left as text."""
    cdef Py_ssize_t index = 0, start = 0
    cdef Py_UCS4 letter
    names = []
    for letter in text:
        if not (letter.isalnum() or letter in "_.$"):
            if index > start:
                names.append(text[start:index])
            if letter == '"':
                return names[1:]
            start = index + 1
        index += 1
    if index > start:
        names.append(text[start:])
    return names[1:]


cdef list units_in(RegisterSet units):
    cdef int unit
    found = []
    while (unit := pop_unit(&units)) != NONE:
        found.append(unit)
    return found


cdef bint has_protector(list words) except -1:
    """Whether they check a canary on the stack, which is a secret."""
    cdef Word word
    for word in words:
        if word.symbol is not None and word.symbol.term.kind == SYMBOL:
            if (<str>word.symbol.detail).startswith("__stack_chk_"):
                return True
    return False
