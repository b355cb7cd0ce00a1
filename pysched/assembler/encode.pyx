"""One pass over the statements, and the steps from there to the bytes of sections."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint8_t

from pysched.assembler cimport state as u
from pysched.assembler.data cimport align, put_bytes, put_values, read_alignment, set_origin
from pysched.assembler.dwarf_lines cimport LineProgram
from pysched.assembler.relax cimport lay_out, render
from pysched.assembler.state cimport (
    BRANCH, LOW, Assembly, Fixup, Gap, Position, current_section, extend, here, put, symbol_plus,
)
from pysched.assembler.symbols cimport NO_DECLARATION, declaration_named, declare, symbol_table
from pysched.base.registers cimport NONE, unite
from pysched.base.storage cimport NameTable, Text, append, decoded, fetch, store
from pysched.program cimport program as p
from pysched.program.instructions cimport Encoding, derive, encode, field_of, shorten
from pysched.program.program cimport (
    AS_WRITTEN, HERE, NEEDS_LAYOUT, Expr, Instruction, Program, Reference, Statement,
    constant_value, parts_of, word_count,
)
from pysched.reader cimport dialect as d
from pysched.reader.dialect cimport Dialect, Directive, dialect_of
from pysched.reader.gas_reorder cimport Manner, arrange, gets_slot
from pysched.reader.markers cimport SourceLine, follow_marker, source_line
from pysched.reader.scanner cimport after, end_of, equals, first_word, starts_with
from pysched.tables.target cimport (
    CONDITIONAL, JUMPS, LACKED, MACROS_MODE, REORDER_MODE, UNKNOWN_ROW, Target,
)

from pysched.errors import Diagnostic, mistyped
from pysched.tables.variants import needed_extensions


cdef extern from *:
    """
    /* Both cache lines of an Instruction. An address past the end does no harm. */
    #define prefetch(at) (__builtin_prefetch(at), __builtin_prefetch((const char *)(at) + 64))
    """
    void prefetch(const Instruction *at) noexcept nogil


@cython.final
cdef class Walker:
    """Whatever is rare goes to `listener`, a `pysched.assembler.rare_directives.Listener`."""

    cdef Assembly unit
    cdef Program program
    cdef Dialect dialect
    cdef readonly LineProgram lines
    cdef object listener
    cdef NameTable wanted, self_aligning, instances
    cdef uint8_t *nops
    cdef int32_t *streams       # of each of the program's sections
    cdef uint32_t *entered      # the actions that each has been entered with, one bit each
    cdef bint aligns_data
    cdef bint is_marked         # as code, and no directive has come since
    cdef SourceLine marker
    cdef public bint lists_source  # in the line table
    cdef const Instruction *last_word

    def __init__(self, Assembly unit):
        self.unit, self.program, self.dialect = unit, unit.program, dialect_of(unit.target)
        self.lines = LineProgram(unit)
        self.wanted = self.table_of(unit.format.directives)
        self.self_aligning = self.table_of(unit.format.aligned_data)
        self.instances = NameTable()
        self.aligns_data = True
        self.nops = <uint8_t *>self.program.arena.take(self.program.statement_count + 1)
        self.streams = <int32_t *>self.program.arena.take(8 * self.program.section_count)
        self.entered = <uint32_t *>self.streams + self.program.section_count

    cdef NameTable table_of(self, names):
        cdef NameTable table = NameTable()
        for name in names:
            table.put(self.program.arena.keep(name.encode()), 0)
        return table

    def numbers_files(self):
        cdef Text text
        for index in range(self.program.statement_count):
            text = self.program.statements[index].text
            if self.program.statements[index].kind == p.NOTE and starts_with(text, ".file"):
                if not starts_with(after(text, first_word(text)), '"'):
                    return True
        return False

    def read(self, listener):
        """Go through the statements, and lay out what they give."""
        cdef Manner manner = Manner(self.unit.format.effort, True, self.nops)
        cdef int32_t index
        self.listener = listener
        self.place_nops(manner)
        with nogil:
            for index in range(self.program.statement_count):
                self.visit(index)
            self.pad(self.nops[self.program.statement_count])
            lay_out(self.unit, True)
            if self.lines.count:
                self.lines.number_views()
                lay_out(self.unit, False)
        self.listener = None
        self.unit.statement = NONE

    cdef int place_nops(self, Manner manner) except -1:
        """Also find the first instruction that GNU as would pad or swap otherwise."""
        cdef int32_t index, count = self.program.instruction_count
        cdef Instruction *instructions = self.program.instructions
        cdef int *theirs = <int *>self.program.arena.take(count * sizeof(int))
        with nogil:
            if not arrange(self.program, manner):
                return 0
            arrange(self.program, Manner(manner.effort, False, NULL))
            for index in range(count):
                theirs[index] = placement(&instructions[index])
            arrange(self.program, Manner(manner.effort, True, NULL))
        for index in range(count):
            if theirs[index] != placement(&instructions[index]):
                text = " ".join(self.program.source_text(index).split())
                message = f"unlike GNU as, this closes a hazard at `{text}` with a nop"
                self.unit.remarks.append(Diagnostic("note", message, self.program.location(index)))
                break
        return 0

    def settle(self):
        """Return the bytes of each section, with no fixup in them yet."""
        cdef int32_t section
        with nogil:
            for section in range(self.unit.section_count):
                self.unit.stream = self.unit.sections[section].first_stream
                if self.unit.streams[self.unit.stream].next == NONE:
                    self.unit.mark(True, True)
            lay_out(self.unit, False)
        return render(self.unit)

    def symbol_table(self, list files, list numbers):
        return symbol_table(self.unit, files, numbers)

    def symbol_index(self, int symbol):
        return self.unit.entries[symbol].index

    cdef int visit(self, int32_t index) except -1 nogil:
        cdef const Statement *statement = &self.program.statements[index]
        self.unit.statement = index
        note_modes(self.unit, statement.modes)
        if statement.kind == p.INSTRUCTION:
            prefetch(&self.program.instructions[statement.subject] + 8)
            if self.lists_source:
                self.expect_line(statement)
            if statement.text.start[0] == c".":
                self.offer(statement.text)
            self.put_instruction(&self.program.instructions[statement.subject])
        elif statement.kind == p.LABEL:
            self.put_label(statement)
        elif statement.kind == p.COMMENT:
            if self.lists_source:
                follow_marker(self.program, statement, &self.marker)
        elif statement.kind != p.DEFINITION:
            self.pad(self.nops[index])
            self.obey(statement)
            self.is_marked = False
        return 0

    cdef inline void expect_line(self, const Statement *statement) noexcept nogil:
        cdef SourceLine origin = source_line(statement, self.marker)
        self.lines.expect(origin.file + 1, origin.line)

    cdef inline int pad(self, int nops) except -1 nogil:
        cdef int size = nops * self.unit.nop_size
        if nops:
            self.unit.write_nops(extend(self.unit, size), size)
            self.unit.move_labels()
        return 0

    cdef int put_label(self, const Statement *statement) except -1 nogil:
        cdef int32_t symbol = statement.subject, waiting
        cdef Text name = self.program.symbols[symbol].name
        self.unit.bind(symbol)
        if end_of(statement.text)[-1] == c":":  # `name = .` stays where it is
            append(
                &self.unit.pending, &self.unit.pending_count, &self.unit.pending_room,
                &symbol, sizeof(int32_t),
            )
        if self.program.symbols[symbol].flags & p.NUMBERED:
            # Directives are parsed only now, and must find the same `1b` and `1f`.
            self.unit.entries[symbol].instance = max(self.instances.find(name), 0) + 1
            self.instances.put(name, self.unit.entries[symbol].instance)
            self.unit.parser.latest.put(name, symbol)
            waiting = self.unit.parser.upcoming.find(name)
            if waiting != NONE:
                self.unit.bind(waiting)
                self.unit.parser.upcoming.put(name, NONE)
        elif not self.program.symbols[symbol].flags & p.TEMPORARY:
            self.unit.parser.scope = self.unit.statement
        return 0

    cdef inline int put_instruction(self, const Instruction *whole) except -1 nogil:
        cdef const Instruction *parts = parts_of(self.program, whole)
        cdef int part = 0
        if whole.flags & LACKED or current_section(self.unit).type == u.NO_BITS:
            with gil:
                raise self.refusal(whole)
        if whole.part_count:
            self.check_macro(whole)
        self.unit.forms_used[whole.form] = True
        while part < word_count(whole):
            self.pad(parts[part].padding)
            if not self.is_marked:
                self.unit.mark(True, False)
                self.is_marked = True
            if self.lines.is_waiting:
                self.lines.add_row()
            self.unit.pending_count = 0
            note_registers(self.unit, &parts[part])
            if gets_slot(self.unit.target, &parts[part]):
                self.put_jump(&parts[part])
                part += 1
            else:
                put_word(self.unit, &parts[part])
                self.last_word = &parts[part]
            self.lines.settled = self.lines.count
            part += 1
        return 0

    cdef int put_jump(self, const Instruction *jump) except -1 nogil:
        """Add a jump and its slot, which is a nop or the word before it."""
        cdef int size = self.unit.nop_size
        cdef const Instruction *moved = self.last_word
        self.last_word = NULL
        if moved == NULL or not moved.flags & p.SWAPPED:
            put_word(self.unit, jump)
            return self.pad(self.unit.target.delay_slots)
        self.lines.move_back(size)
        cdef u.Stream *stream = &self.unit.streams[self.unit.stream]
        stream.length -= size
        cdef u.Position place = u.here(self.unit)
        cdef int64_t bits = fetch(stream.data + place.offset, size, False)
        cdef u.Fixup *fixup
        cdef int32_t index
        for index in range(self.unit.fixup_count - 1, -1, -1):
            fixup = &self.unit.fixups[index]
            if fixup.statement < moved.statement:
                break
            if fixup.width and fixup.place.offset == place.offset:
                fixup.place.offset += size
        put_word(self.unit, jump)
        store(extend(self.unit, size), bits, size, False)
        return 0

    cdef int check_macro(self, const Instruction *macro) except -1 nogil:
        cdef Text text = self.program.statements[macro.statement].text
        cdef const Instruction *last = self.last_word
        if macro.flags & AS_WRITTEN:
            note_modes(self.unit, macro.modes & ~REORDER_MODE)
        if self.unit.target.delay_slots and last != NULL and last.flags & JUMPS:
            self.unit.warn("only the first instruction of `{}` is in the delay slot", text)
        elif not macro.modes & MACROS_MODE and not starts_with(text, "."):
            self.unit.warn("`{}` is several instructions, though macros are switched off", text)
        return 0

    cdef refusal(self, const Instruction *whole):
        name = decoded(first_word(self.program.statements[whole.statement].text))
        catalog = self.unit.target.catalog
        if not whole.flags & LACKED:
            return self.unit.error("this section can hold only zeros")
        rows = [parts_of(self.program, whole)[part].row for part in range(word_count(whole))]
        if rows == [UNKNOWN_ROW] and name.lower() not in catalog.mnemonics:
            meant = mistyped(name.lower(), catalog.mnemonics)
            hint = f"did you mean {meant}?" if meant else "is the file for another target?"
            return self.unit.error(f"{self.unit.target.name} has no instruction `{name}`", hint)
        entries = [catalog.ops[row] for row in rows if row]
        entries += [] if whole.form == NONE else [catalog.forms[whole.form]]
        lacked = {each.feature for each in entries} - {"", *self.unit.target.model.features}
        if not lacked:
            needed = needed_extensions(self.unit.target, name.lower())
            hint = "name it in -march, or switch it on with a directive"
            return self.unit.error(f"`{name}` needs the extension {needed}", hint)
        # Its plainest form may need less than the one that matched.
        lacked |= {each.feature for each in catalog.ops[1:] if each.mnemonic == name.lower()}
        feature = min(lacked - {"", *self.unit.target.model.features})
        return self.unit.error(
            f"`{name}` needs the feature {feature}", f"switch it on with --features +{feature}"
        )

    cdef int obey(self, const Statement *statement) except -1 nogil:
        cdef Text name = first_word(statement.text)
        cdef Text operands = after(statement.text, name)
        if statement.kind == p.MODE_CHANGE:
            return self.offer(statement.text)
        self.unit.parser.statement = statement[0]
        self.unit.parser.in_macro = statement.passage != NONE
        self.unit.parser.start(operands)
        if statement.kind == p.ASSIGNMENT:
            self.program.symbol_names.put(
                self.program.symbols[statement.subject].name, statement.subject
            )
            self.unit.entry(statement.subject).is_weak_alias = equals(name, ".weakref")
            return self.unit.bind_dots(&self.program.symbols[statement.subject].value)
        if statement.kind == p.SOURCE_LINE:
            return self.lines.read()
        if statement.kind == p.RELOCATION:
            return self.put_relocation()
        if statement.kind == p.NOTE and declaration_named(name) != NO_DECLARATION:
            return declare(self.unit, declaration_named(name))
        if statement.kind in (p.NOTE, p.CALL_FRAME, p.OTHER_DIRECTIVE):
            return self.tell(name, operands)
        if statement.kind == p.SECTION_CHANGE:
            self.change_section(statement, name, operands)
        else:
            self.put_data(statement, name)
        self.unit.pending_count = 0
        self.last_word = NULL
        return 0

    cdef int offer(self, Text text) except -1 nogil:
        """Show the target a directive that the reader has obeyed, if it wants to know."""
        cdef Text name = first_word(text)
        return self.tell(name, after(text, name)) if self.wanted.find_any_case(name) != NONE else 0

    cdef int tell(self, Text name, Text operands) except -1 with gil:
        self.listener.obey(decoded(name), exact_text(operands))
        return 0

    cdef int change_section(
        self, const Statement *statement, Text name, Text operands
    ) except -1 nogil:
        cdef d.Action action = self.dialect.find(name).action
        cdef uint32_t bit = 1 << (action - d.ENTER_SECTION)
        self.aligns_data |= action == d.ENTER_SECTION
        if action in (d.POP_SECTION, d.PREVIOUS_SECTION) or self.entered[statement.section] & bit:
            self.unit.stream = self.streams[statement.section]
            return 0
        with gil:
            self.listener.sections.change(decoded(name), exact_text(operands))
        self.entered[statement.section] |= bit
        self.streams[statement.section] = self.unit.stream
        return 0

    cdef int put_data(self, const Statement *statement, Text name) except -1 nogil:
        cdef const Directive *directive = self.dialect.find(name)
        cdef bint is_self_aligning = self.self_aligning.find_any_case(name) != NONE
        cdef int64_t width = directive.width or (8 if equals(name, ".double") else 4)
        if statement.kind == p.ALIGNMENT:
            width = read_alignment(self.unit, name)
            if is_self_aligning:
                self.aligns_data = width > 1
                self.unit.move_labels()
            return 0
        if is_self_aligning and self.aligns_data:
            self.align_value(width)
        self.unit.mark(False, False)
        if statement.kind == p.VALUES:
            return put_values(self.unit, statement, name, directive.width)
        if statement.kind == p.BYTES:
            return put_bytes(self.unit, name)
        if not equals(name, ".org"):  # `. = x`, or `.set ., x`
            self.unit.parser.name()
            self.unit.parser.take(c",")
            self.unit.parser.take(c"=")
        return set_origin(self.unit)

    cdef int align_value(self, int64_t width) except -1 nogil:
        cdef const u.Stream *stream = &self.unit.streams[self.unit.stream]
        cdef int32_t last = stream.last_gap
        cdef const u.Gap *gap = NULL if last == NONE else &self.unit.gaps[last]
        # In a table, only the first value needs a gap.
        if (
            gap == NULL or gap.kind > u.ALIGN_CODE or gap.limit or gap.value.constant < width
            or (stream.length - gap.place.offset) & (width - 1)
        ):
            align(self.unit, width)
        return self.unit.move_labels()

    cdef int put_relocation(self) except -1 nogil:
        cdef Expr spot, value = p.constant_value(0)
        self.unit.parser.expression(&spot)
        self.unit.bind_dots(&spot)
        if p.is_constant(&spot):
            spot.symbol = current_section(self.unit).symbol
        self.unit.parser.take(c",")
        cdef Text name = self.unit.parser.name()
        cdef int32_t kind = self.unit.kind_names.find(name)
        if kind == NONE:
            self.unit.fail("unknown relocation `{}`", name)
        if self.unit.parser.take(c","):
            self.unit.parser.expression(&value)
            self.unit.bind_dots(&value)
        self.unit.parser.finish()
        if value.constant and not self.unit.has_addends:
            self.unit.fail("`.reloc` cannot give `{}` an addend", name)
        self.unit.add_fixup(value, kind, 0).spot = spot
        return 0


cdef inline int placement(const Instruction *instruction) noexcept nogil:
    return instruction.padding | instruction.flags & p.SWAPPED


cdef inline void note_registers(Assembly unit, const Instruction *word) noexcept nogil:
    cdef Instruction exact
    if word.flags & p.UNRESOLVED and word.row != UNKNOWN_ROW:  # it claims more than it has
        exact, word = word[0], &exact
        derive(unit.target, &exact)
    unit.touched[word.row] = unite(unit.touched[word.row], unite(word.uses, word.defs))


cdef inline void note_modes(Assembly unit, uint32_t modes) noexcept nogil:
    unit.final_modes = modes
    unit.modes_seen |= modes
    unit.modes_missed |= ~modes


cdef inline str exact_text(Text text):
    return text.start[:text.length].decode("utf-8", "surrogateescape")


# From instructions to bytes, gaps and fixups.

cdef int put_word(Assembly unit, const Instruction *word) except -1 nogil:
    cdef Encoding encoding
    cdef Reference reference
    if word.reference != NONE:
        return put_reference(unit, word, unit.program.references[word.reference])
    if word.flags & NEEDS_LAYOUT and unit.far_kind != NONE:
        # Where branches can be extended, a number is an address and not a distance.
        reference.position = unit.target.rows[word.row].destination
        if reference.position != NONE:
            reference.value = constant_value(word.operand[reference.position])
            reference.modifier = 0
            return put_reference(unit, word, reference)
    if word.size == unit.nop_size or not shorten(unit.target, word, NONE, &encoding):
        encoding = encode(unit.target, word, NONE)
    put(unit, encoding.bits, encoding.size)
    if unit.ends_run[word.row] and encoding.size == unit.nop_size:
        unit.end_run()
    return 0


cdef inline bint can_reverse(Target target, const Instruction *branch) noexcept nogil:
    return target.rows[branch.row].flags & CONDITIONAL and target.rows[branch.row].opposite != NONE


cdef int put_reference(Assembly unit, const Instruction *word, Reference reference) except -1 nogil:
    cdef Encoding encoding = encode(unit.target, word, reference.position)
    cdef int32_t kind = unit.kind_for(encoding.rule, reference.modifier)
    cdef Position place = here(unit)
    cdef Gap *gap
    if reference.value.symbol == HERE and encoding.rule.relative:
        encoding.bits |= field_of(encoding.rule, reference.value.constant - unit.branch_bias)
        return put(unit, encoding.bits, encoding.size)
    if reference.value.symbol == HERE:
        place.offset += reference.value.constant
        reference.value = symbol_plus(unit.label_at(place), 0)
    unit.bind_dots(&reference.value)
    cdef Fixup *fixup = unit.add_fixup(reference.value, kind, encoding.size)
    fixup.rule = encoding.rule
    fixup.is_relaxable = word.modes & unit.relax_mode != 0
    if encoding.rule.relative and unit.far_kind != NONE and word.row != UNKNOWN_ROW:
        gap = unit.add_gap(BRANCH, reference.value)
        gap.branch, gap.fixup, gap.limit = word, unit.fixup_count - 1, reference.position
        gap.plain, gap.plain_size = encoding.rule, encoding.size
        gap.longest = encoding.size + (unit.nop_size if can_reverse(unit.target, word) else 0)
        if shorten(unit.target, word, reference.position, &encoding):
            gap.brief, gap.brief_size = encoding.rule, encoding.size
        return 0
    if word.size < encoding.size:
        unit.fail("`{}` must be a constant here", reference.text)
    put(unit, encoding.bits, encoding.size)
    if kind != NONE and unit.kinds[kind].relaxable and fixup.is_relaxable:
        unit.streams[unit.stream].cuts += 1
    if kind != NONE and unit.kinds[kind].relaxable and unit.kinds[kind].part != LOW:
        unit.end_run()
    return 0
