"""From a Program to a Version. It takes only what was written, and nothing that was derived."""

cimport cython
from libc.stdint cimport int32_t, uint32_t

from pysched.base.registers cimport (
    NONE, RegisterSet, add_unit, has, is_empty, no_registers, unite, without,
)
from pysched.base.storage cimport as_bytes, decoded
from pysched.program cimport program as p
from pysched.program.program cimport (
    HERE, Expr, Instruction, Program, Reference, Statement, Symbol, parts_of, word_count,
)
from pysched.reader.scanner cimport contains
from pysched.tables.target cimport AND, MACROS_MODE, NUMBER, REORDER_MODE
from pysched.verifier.effects cimport Effect, Effects, Recipe, Valuation, computed, unit_at
from pysched.verifier.terms cimport (
    CELL, LOW, PART, REGISTER, SYMBOL, Symbolic, TermRef, Terms, base_of, subterms,
)
from pysched.verifier.words cimport (
    CODE, CONSTANTS, DATA, DEBUG, EMPTY_DATA, Written, Version, Word, following, is_call,
    is_immediate, is_indirect, names_in,
)

from pysched.errors import Location


cdef enum:
    SLOT_MODES = REORDER_MODE | MACROS_MODE  # the words that are read show all that these do
    TAKEN = p.TAKEN_BY_CODE | p.TAKEN_BY_DATA
    LONGEST_ALIAS = 200

# Jump tables and pointers to functions lie in these. A table elsewhere may name a faulting load.
cdef set ORDINARY_SECTIONS = {
    "text", "data", "sdata", "rodata", "srodata", "rdata", "gcc_except_table",
    "init_array", "fini_array", "ctors", "dtors",
}


def version_of(Program program, Effects effects):
    cdef Version code = Version.__new__(Version)
    cdef Word word, slot
    code.program, code.effects, code.terms = program, effects, effects.terms
    code.file, code.slots = Location(program.files[0]), program.target.delay_slots
    code.blank = Valuation()
    code.blank.terms, code.blank.zeros = effects.terms, effects.zeros
    read_sections(code)
    read_lines(code)
    read_symbols(code)
    cdef list order = as_assembled(code)
    lay_out(code, order)
    add_aliases(code)
    modifiers = program.target.model.isa.modifiers
    find_anchors(code, modifiers)
    for word in code.words:
        decode(code, word, modifiers)
        code.written = unite(code.written, word.written)
    read_data(code, order)
    for word in code.words:
        slot = code.last_slot(word) if word.has_slots else word
        while slot is not word:
            slot.in_slot, slot = True, code.before(slot)
        if word.destination is not None:
            word.destination.is_entered = True
        if word.symbol is not None and not word.is_jump and code.anchors:
            code.anchors.difference_update(code.code_named(word.symbol.term))
    for _, _, term in code.stored if code.anchors else ():
        code.anchors.difference_update(code.code_named((<Symbolic>term).term))
    for name, word in code.word_at.items():
        word.is_entered |= code.is_visible(name) or not code.traits_of(name) & p.TEMPORARY
    return code


cdef read_sections(Version code):
    cdef const p.Section *section
    code.section_names, code.section_kinds, code.section_keys, ranks = [], [], [], {}
    for index in range(code.program.section_count):
        section = &code.program.sections[index]
        name = decoded(section.name)
        ranks[name] = ranks.get(name, -1) + 1
        code.section_names.append(name)
        code.section_keys.append((name, ranks[name]))
        code.section_kinds.append(
            DEBUG if section.flags & p.DEBUG_SECTION
            else CODE if section.flags & p.CODE_SECTION
            else CONSTANTS if section.flags & p.READ_ONLY_SECTION
            else DATA
        )


cdef read_lines(Version code):
    cdef Program program = code.program
    cdef const Statement *statement
    cdef Written *line
    cdef int32_t number
    cdef bint has_remarks = len(program.files) > 1 or b"pysched:" in program.source
    code.line_count, code.remarks = program.statement_count, {}
    code.lines = <Written *>code.terms.arena.take(code.line_count * sizeof(Written))
    for number in range(code.line_count):
        statement, line = &program.statements[number], &code.lines[number]
        line.section = program.sections[statement.section].whole
        line.subsection = program.sections[statement.section].subsection
        line.index, line.modes = NONE, statement.modes & ~SLOT_MODES
        line.kind, line.is_inline = kind_of(statement), statement.is_inline != 0
        # GCC's end of an `asm` statement is no part of it.
        if line.is_inline and decoded(statement.raw).strip() == '# 0 "" 2':
            line.is_inline = False
        if has_remarks and contains(statement.raw, "pysched:"):
            comment = decoded(statement.raw).replace(decoded(statement.text), "", 1)
            mark, _, words = comment.partition("pysched:")
            if len(mark.split()) == 1 and (remark := words.strip().removesuffix("*/")):
                code.remarks[number] = remark


cdef inline int kind_of(const Statement *statement) noexcept:
    if statement.kind == p.MODE_CHANGE:
        if statement.subject and not statement.subject & ~SLOT_MODES:
            return p.COMMENT
        if statement.subject >> 16 > 0:  # it changes more than the modes show
            return p.OTHER_DIRECTIVE
    elif statement.kind in (p.VALUES, p.BYTES) and statement.count == 0:
        return EMPTY_DATA
    return p.COMMENT if statement.kind in (p.SOURCE_LINE, p.DEFINITION) else statement.kind


cdef read_symbols(Version code):
    cdef const Symbol *symbol
    cdef int32_t index, count = code.program.symbol_count, section
    cdef list numbered = []
    code.symbol_terms = <TermRef *>code.terms.arena.take(count * sizeof(TermRef))
    code.names, code.traits, code.labels_at, seen = [], {}, {}, {}
    for index in range(count):
        symbol = &code.program.symbols[index]
        code.names.append(as_bytes(symbol.name).decode(errors="backslashreplace"))
        if symbol.flags & p.NUMBERED and 0 <= symbol.statement < code.line_count:
            if code.lines[symbol.statement].kind != p.NOTE:  # `.size f, .-f` names no place
                numbered.append((symbol.statement, index))
    # The definitions of `1:`, and the uses of `.`, are numbered within their sections.
    for number, index in sorted(numbered):
        key = f"{code.names[index]} in {code.section_names[code.lines[number].section]}"
        seen[key] = seen.get(key, 0) + 1
        code.names[index] = f"{key} ({seen[key]})"
    for index in range(count):
        symbol, name = &code.program.symbols[index], code.names[index]
        code.traits[name] = symbol.flags
        if not symbol.flags & p.ASSIGNED and 0 <= symbol.statement < code.line_count:
            code.labels_at.setdefault(symbol.statement, []).append(name)
            code.lines[symbol.statement].has_labels = True
            section = code.lines[symbol.statement].section
            if symbol.flags & TAKEN and code.section_kinds[section] == DEBUG:
                code.section_kinds[section] = DATA


cdef list as_assembled(Version code):
    """Return ranges of statements, each in one section, in the order in which they are laid out."""
    cdef int32_t number, start = 0
    cdef const Written *lines = code.lines
    ranges = []
    for number in range(1, code.line_count + 1):
        if (
            number == code.line_count or lines[number].section != lines[start].section
            or lines[number].subsection != lines[start].subsection
        ):
            ranges.append((lines[start].subsection, start, number, lines[start].section))
            start = number
    return sorted(ranges)


cdef lay_out(Version code, list order):
    """Make the words of each statement, and give them their labels."""
    cdef int32_t number, start, end, index
    cdef Written *line
    cdef Word word
    cdef list run, labels, alignments
    sections = {section for section, kind in enumerate(code.section_kinds) if kind == CODE}
    for _, start, end, section in order:
        for number in range(start, end):
            if code.lines[number].kind == p.INSTRUCTION:
                sections.add(section)
                break
    code.runs, code.word_at, code.words, waiting = {}, {}, [], {}
    for _, start, end, section in order:
        if section not in sections:
            continue
        run, labels, alignments = waiting.setdefault(section, ([], [], []))
        for number in range(start, end):
            line = &code.lines[number]
            line.index = index = len(run)
            if line.has_labels:
                labels += [name for name in code.labels_at[number] if name != "."]
            if line.kind in (p.ALIGNMENT, p.ORIGIN):
                alignments.append("".join(code.text(number).split()))
            if line.kind in (p.INSTRUCTION, p.VALUES, p.BYTES):
                add_words(code, number, run)
                word = <Word>run[index]
                if labels or alignments:
                    word.labels, word.alignments = tuple(labels), tuple(alignments)
                    for name in labels:
                        code.word_at[name] = word
                    del labels[:], alignments[:]
        if run:
            code.runs[section] = run
    for run in code.runs.values():
        code.words += run
    for index in range(len(code.words)):
        (<Word>code.words[index]).serial = index


cdef int add_words(Version code, int32_t number, list run) except -1:
    cdef const Statement *statement = &code.program.statements[number]
    cdef const Instruction *whole = NULL
    cdef Word word
    cdef int index, row
    if statement.kind == p.INSTRUCTION:
        whole = &code.program.instructions[statement.subject]
    for index in range(word_count(whole) if whole != NULL else 1):
        word = Word.__new__(Word)
        word.code, word.number, word.index, word.link_unit = code, number, len(run), NONE
        word.labels = word.alignments = ()
        word.section, word.is_inline = code.lines[number].section, code.lines[number].is_inline
        word.is_instruction = whole != NULL
        word.reorders = statement.modes & REORDER_MODE and not p.is_raw_word(statement)
        row = parts_of(code.program, whole)[index].row if whole != NULL else 0
        if row:
            word.effect = code.effects.of(row)
        if word.index:
            (<Word>run[word.index - 1]).next = word
        run.append(word)
    return 0


cdef add_aliases(Version code):
    cdef const Symbol *symbol
    cdef TermRef term
    cdef Word word
    aliases = {}
    for index in range(code.program.symbol_count):
        symbol = &code.program.symbols[index]
        if symbol.flags & p.ASSIGNED and symbol.flags & (p.GLOBAL | p.WEAK):
            term = code.value(&symbol.value, 0)
            if term.kind == SYMBOL:
                aliases[code.names[index]] = code.terms.subject_of(term)
    for name, label in aliases.items():
        for _ in range(LONGEST_ALIAS):
            label = aliases.get(label, label)
        if (word := code.word_at.get(label)) is not None:
            code.word_at[name] = word
            word.labels += (name,)


cdef find_anchors(Version code, modifiers):
    cdef Word word
    cdef const Reference *reference
    naming = {index for index, modifier in enumerate(modifiers, 1) if modifier.names_anchor}
    code.anchors = set()
    for word in code.words if naming else ():
        reference = reference_of(code, word) if word.is_instruction else NULL
        if reference != NULL and reference.value.symbol >= 0 and reference.modifier in naming:
            code.anchors.add(code.names[reference.value.symbol])


cdef inline int part_index(Version code, Word word) noexcept:
    return word.index - code.lines[word.number].index


cdef inline const Instruction *whole_of(Version code, Word word) noexcept:
    return &code.program.instructions[code.program.statements[word.number].subject]


cdef inline const Instruction *part_of(Version code, Word word) noexcept:
    return &parts_of(code.program, whole_of(code, word))[part_index(code, word)]


cdef inline const Reference *reference_of(Version code, Word word) noexcept:
    cdef int32_t index = part_of(code, word).reference
    return &code.program.references[index] if index != NONE else NULL


cdef Word part_at(Version code, Word word, long long distance):
    """Return the word `distance` bytes from one of a macro's, in the macro or just after it."""
    cdef int index = part_index(code, word), count = word_count(whole_of(code, word))
    place = index + <object>distance // word.effect.size
    if not 0 <= place <= count:
        return None
    if place < count:
        return code.words[word.serial - index + place]
    return (<Word>code.words[word.serial - index + count - 1]).next


cdef RegisterSet units_at(Word word, const int32_t *positions, int count) noexcept:
    cdef RegisterSet units = no_registers()
    cdef int index, extra
    for index in range(count):
        for extra in range(word.effect.spans[positions[index]]):
            add_unit(&units, unit_at(word.effect, word.operand, positions[index]) + extra)
    return without(units, word.code.effects.zeros)


cdef int decode(Version code, Word word, modifiers) except -1:
    cdef Effect effect = word.effect
    cdef Terms terms = code.terms
    cdef int index
    if not word.is_instruction:
        return 0
    cdef const Instruction *part = part_of(code, word)
    cdef const Reference *reference = reference_of(code, word)
    if effect is None:  # it may jump to `.+8`
        if reference != NULL:
            word.symbol = terms.view(code.value(&reference.value, 0))
        for unit in word.uses:
            add_unit(&word.read, unit)
        word.is_fragile = "." in names_in(word.text)
        return 0
    for index in range(effect.count):
        if effect.spans[index]:
            word.operand[index] = terms.register_at(part.operand[index])
        else:
            word.operand[index] = terms.constant(part.operand[index])
    if reference != NULL:
        word.operand[reference.position] = referred(code, word, reference, modifiers)
    elif effect.reads_pc:
        word.is_fragile = True
    word.read = units_at(word, effect.inputs, effect.input_count)
    word.written = units_at(word, effect.outputs, effect.output_count)
    if effect.write_count + effect.store_count > 1:
        word.copies = CellValuation(code).copies(word)
    if effect.jumps:
        decode_jump(code, word, reference)
    elif is_empty(word.written) and not (effect.store_count or effect.loads or effect.has_traits):
        word.is_hint = not is_empty(word.read)
        for index in range(effect.count):
            word.is_hint |= is_immediate(word, index) and word.operand[index] != terms.no_bits
        word.is_nop = not word.is_hint
    return 0


cdef TermRef referred(Version code, Word word, const Reference *reference, modifiers) except NULL:
    """Return a symbolic operand. The two halves of a pc-relative pair share their anchor."""
    cdef TermRef value = code.value(&reference.value, 0)
    cdef const Reference *first = NULL
    cdef bint is_own = reference.value.symbol == HERE
    if not is_own:
        word.symbol = code.terms.view(value)
    if not reference.modifier:
        return value
    modifier, other = modifiers[reference.modifier - 1], 0
    cdef Word anchor = word if word.effect.reads_pc else None
    cdef bint names_anchor = modifier.names_anchor
    if names_anchor:
        anchor = part_at(code, word, reference.value.constant) if is_own else code.labelled(value)
        if anchor is not None and anchor.is_instruction:
            first = reference_of(code, anchor)
        word.symbol, word.is_fragile = None, first == NULL
        if first != NULL:
            value, other = code.value(&first.value, 0), first.modifier
    pair = tuple([n for n in anchor.labels if n in code.anchors]) if anchor is not None else ()
    if names_anchor or modifier.completes:
        allow_for_pointer(code, word)
        return code.terms.unary(LOW, code.terms.code_of((modifier.name, other, pair, False)), value)
    if word.effect.input_count and not whole_of(code, word).part_count:  # as for a thread's data
        allow_for_pointer(code, word)
    is_upper = not word.effect.input_count and (
        word.effect.reads_pc or modifier.name in [each.completes for each in modifiers]
    )
    return code.terms.unary(PART, code.terms.code_of((modifier.name, other, pair, is_upper)), value)


cdef int allow_for_pointer(Version code, Word low) except -1:
    """The linker, or for small data the assembler, may do without an address's upper half."""
    cdef const Instruction *whole = whole_of(code, low)
    cdef Word first = code.words[low.serial - part_index(code, low)]
    modes = code.program.target.catalog.modes
    if whole.flags & p.MAY_SHRINK and first is not low and is_empty(first.read):
        low.may_use_pointer = first.may_vanish = True
    elif "relax" in modes:
        low.may_use_pointer = whole.modes >> <int>modes["relax"] & 1
    return 0


cdef int decode_jump(Version code, Word word, const Reference *reference) except -1:
    cdef Effect effect = word.effect
    cdef int index = part_index(code, word), count = word_count(whole_of(code, word)), outcome
    cdef Word earlier
    word.is_jump = True
    word.has_slots = code.slots and (index + 1 < count or not word.reorders)
    if effect.link != NONE and not has(
        &code.effects.zeros, unit_at(effect, word.operand, effect.link)
    ):
        word.link_unit = unit_at(effect, word.operand, effect.link)
    if effect.has_condition:
        outcome = NONE
        if is_empty(word.read):
            outcome = code.terms.outcome(computed(code.blank, &effect.condition, word.operand))
        word.is_conditional = outcome == NONE or outcome == effect.is_negative
    if effect.target == NONE:
        # A macro that computes an address and jumps there goes to the symbol that it names.
        word.symbol = (<Word>code.words[word.serial - index]).symbol if index else None
        for earlier in code.words[word.serial - index:word.serial]:
            if earlier.effect is not None and earlier.effect.loads:
                word.symbol = None
    elif reference == NULL:
        word.symbol = code.terms.view(word.operand[effect.target])
        word.is_fragile = effect.is_relative
    elif reference.value.symbol == HERE:
        word.destination = part_at(code, word, reference.value.constant)
        word.is_fragile = word.destination is None
    if word.symbol is not None and word.symbol.term.kind == SYMBOL:
        resolve_name(code, word, word.symbol.detail)
    if is_call(word) and word.destination is not None and word.destination is following(word):
        # A call to the next word asks where it is.
        word.is_fragile |= not [n for n in word.destination.labels if code.traits[n] & p.FUNCTION]
    return 0


cdef resolve_name(Version code, Word jump, str name):
    cdef uint32_t traits = code.traits_of(name)
    cdef const Instruction *whole = whole_of(code, jump)
    cdef int32_t index, reference
    if not traits & p.WEAK:
        jump.destination = code.word_at.get(name)
    if traits & p.GLOBAL or jump.destination is None:
        how = [jump.effect.format, code.text(jump.number).partition("@")[2].strip()]
        for index in range(word_count(whole)):
            reference = parts_of(code.program, whole)[index].reference
            how.append(code.program.references[reference].modifier if reference != NONE else 0)
        jump.linkage = code.terms.code_of(tuple(how))


@cython.final
cdef class CellValuation(Valuation):
    """A state in which what is loaded goes by its address."""

    def __init__(self, Version code):
        self.terms, self.zeros = code.terms, code.effects.zeros

    cdef TermRef load(self, TermRef address, int size) except NULL:
        return self.terms.unary(CELL, 0, address)

    cdef dict copies(self, Word word):
        cdef Effect effect = word.effect
        cdef Terms terms = self.terms
        cdef TermRef term
        cdef Symbolic goal, value
        found = {}
        for index in range(effect.write_count):
            term = self.value_of(unit_at(effect, word.operand, effect.writes[index].position))
            found[terms.view(term)] = self.viewed(&effect.writes[index].value, word)
        for index in range(effect.store_count):
            term = self.load(computed(self, &effect.stores[index].address, word.operand), 0)
            found[terms.view(term)] = self.viewed(&effect.stores[index].value, word)
        if effect.jumps:
            term = computed(self, &effect.destination, word.operand)
            found[None] = terms.view(term.args[0] if term.kind == AND else term)
        target = word.code.program.target
        cdef TermRef stack = self.value_of(
            target.catalog.units.get(target.model.isa.abi.stack_pointer, NONE)
        )
        for goal, value in found.items():
            if goal is not None and not self.is_plain(goal.term, stack):
                return None
            if not self.is_plain(value.term, stack) and not (
                goal is not None and goal.term == stack and base_of(terms, value.term) == stack
            ):
                return None
        return {goal: value for goal, value in found.items() if value is not goal} or None

    cdef Symbolic viewed(self, const Recipe *recipe, Word word):
        return self.terms.view(computed(self, recipe, word.operand))

    cdef bint is_plain(self, TermRef term, TermRef stack) noexcept:
        if term.kind == CELL:
            return base_of(self.terms, term.args[0]) == stack
        return term.kind == REGISTER or term.kind == NUMBER


cdef read_data(Version code, list order):
    """Find literals, the tables that point to code, and the relocations that apply to it."""
    cdef int32_t number, start, end
    cdef const Written *line
    cdef const Symbol *symbol
    cdef list names
    cdef bint is_open  # no data has followed the section's latest label
    cdef int kind
    code.tables, code.literals, code.stored, latest = {}, set(), [], {}
    for _, start, end, section in order:
        kind = code.section_kinds[section]
        names, is_open = latest.get(section, ([], False))
        for number in range(start, end):
            line = &code.lines[number]
            if line.kind == p.RELOCATION:
                relocate(code, number)
            elif kind == DEBUG:
                continue
            elif line.has_labels and line.kind in (p.LABEL, p.ASSIGNMENT):
                names, is_open = (names if is_open else []) + code.labels_at[number], True
            elif line.kind in (p.VALUES, p.BYTES, p.INSTRUCTION):
                if is_open and kind == CONSTANTS and not [
                    name for name in names if not is_local(code.traits_of(name))
                ]:
                    code.literals.update(names)
                is_open = False
                if line.kind == p.VALUES:
                    read_values(code, number, names)
        latest[section] = names, is_open
    local = tuple(code.program.target.model.isa.syntax.local_prefixes)
    for number in range(code.program.symbol_count):
        symbol = &code.program.symbols[number]
        if symbol.flags & p.ASSIGNED and (
            symbol.flags & (p.GLOBAL | p.WEAK) or not code.names[number].startswith(local)
        ):
            inside = subterms(code.terms.view(code.value(&symbol.value, 0)))
            code.literals.difference_update([each.detail for each in inside])


cdef inline bint is_local(uint32_t traits) noexcept:
    return traits & (p.TEMPORARY | p.GLOBAL) == p.TEMPORARY


cdef read_values(Version code, int32_t number, list labels):
    cdef const Statement *statement = &code.program.statements[number]
    cdef const Expr *value
    cdef int32_t index, section = code.lines[number].section
    cdef TermRef term
    cdef Word word
    for index in range(statement.count):
        value = &code.program.values[statement.subject + index]
        if value.symbol < 0 and value.node == NONE:
            continue
        term = code.value(value, 0)
        code.stored.append((number, labels, code.terms.view(term)))
        named = code.code_named(term)
        for label in labels:
            code.tables.setdefault(label, []).extend(named)
        if named and code.section_kinds[section] != CONSTANTS:
            prefix, name, *_ = f"{code.section_names[section]}.".split(".")
            for label in named if prefix or name not in ORDINARY_SECTIONS else ():
                word = code.word_at[label]
                if word.section != section:
                    word.is_watched, word.is_nop = True, False


cdef relocate(Version code, int32_t number):
    cdef int32_t symbol = code.program.statements[number].subject
    cdef Word word = code.word_at.get(code.names[symbol]) if symbol >= 0 else None
    place, _, rest = "".join(code.text(number).split()).partition(",")
    if word is not None and word.effect is not None and "-" not in place and "+" not in place:
        word.relocation, word.is_nop = (word.relocation or "") + rest or None, False
        word.is_fragile |= word.is_jump and not is_indirect(word)  # it may go anywhere
        code.lines[number].is_relocation = True
