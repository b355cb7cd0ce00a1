"""One file on its way to machine code; see state.pxd."""

cimport cython
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from pysched.base.registers cimport is_empty, mask_from_set
from pysched.base.storage cimport append, decoded, text_between, text_of
from pysched.program.instructions cimport field_of, rule_of
from pysched.program.program cimport (
    ASSIGNED, GLOBAL, NUMBERED, TEMPORARY, WEAK, Node, constant_value, is_constant,
)
from pysched.reader.scanner cimport equals
from pysched.tables.target cimport SUB as SUBTRACT

from pysched.errors import AssemblyError, Diagnostic, Location

cdef dict USES = {
    "data": DATA, "distance": DISTANCE, "add": ADD, "sub": SUB, "set": SET, "relax": RELAX,
    "align": ALIGN, "set_leb": SET_LEB, "sub_leb": SUB_LEB,
}
cdef dict PARTS = {"": WHOLE, "high": HIGH, "low": LOW, "both": BOTH}
cdef const char *UNNAMED = ".L0 "  # what GNU as calls the labels that it makes up


@cython.final
cdef class Assembly:
    """Its Python methods serve the directives and tables that are written in Python."""

    def __init__(self, Program program, format, bint may_relax):
        self.program, self.target, self.format = program, program.target, format
        self.parser, self.letters = Parser(program), Buffer()
        self.warnings, self.remarks, self.embedded = [], [], []
        self.keeps_locals, self.strips_absolute = format.keeps_locals, format.strips_absolute
        self.statement = self.dialect = self.frame_section = NONE
        self.is_big_endian, self.has_addends = format.is_big_endian, format.has_addends
        self.linker_relaxes = format.linker_relaxes
        self.low_bits, self.branch_bias = format.low_bits, format.branch_bias
        if may_relax and format.linker_relaxes:
            self.relax_mode = 1 << self.target.catalog.modes["relax"]
        for size, word in format.nops.items():
            self.nops[size] = word
            self.nop_sizes |= 1 << size
        self.nop_size = max(format.nops)
        self.marks_code = bool(format.code_marker)
        self.data_marker = keep(self, format.data_marker)
        self.code_marker = keep(self, format.code_marker)
        self.dialects = NameTable()
        cdef size_t rows = self.target.row_count
        self.touched = <RegisterSet *>program.arena.take(rows * sizeof(RegisterSet))
        self.forms_used = <uint8_t *>program.arena.take(self.target.form_count)
        load_kinds(self)

    def __dealloc__(self):
        for index in range(self.stream_count):
            free(self.streams[index].data)
        free(self.streams)
        free(self.sections)
        free(self.gaps)
        free(self.fixups)
        free(self.entries)
        free(self.pending)
        free(self.dialect_names)

    def error(self, str message, str hint=""):
        return AssemblyError(message, self.location(), help=hint)

    def location(self):
        if self.statement == NONE:
            return Location(self.program.files[0])
        return self.program.statement_location(self.statement)

    def add_section(self, int type, uint64_t flags):
        cdef SectionState section = SectionState(0, 0, 1, flags, type, NONE, NONE, NONE, NONE)
        section.symbol = self.program.add_symbol(text_of(b""), 0)
        cdef int32_t index = append(
            &self.sections, &self.section_count, &self.section_room, &section, sizeof(SectionState)
        )
        cdef Position start = Position(self.stream_of(index, 0), 0, NONE)
        self.entry(section.symbol).place = start
        self.entry(section.symbol).type = SECTION
        return index

    def align_section(self, int section, int64_t alignment):
        self.sections[section].alignment = max(self.sections[section].alignment, alignment)

    def enter(self, int section, int subsection=0):
        self.stream = self.stream_of(section, subsection)

    @property
    def section(self):
        return self.streams[self.stream].section

    def measure(self, int section):
        """Return its size and its alignment, once it is laid out."""
        return self.sections[section].padded_size, self.sections[section].alignment

    def content_size(self, int section):
        return self.sections[section].size

    def store_length(self, int label):
        """Put the number of bytes since `label` into the four before it."""
        cdef Position start = self.entries[label].place
        cdef int64_t length = self.streams[start.stream].length - start.offset
        store(self.streams[start.stream].data + start.offset - 4, length, 4, self.is_big_endian)

    def write(self, data):
        """Add bytes to the current section."""
        cdef bytes whole = bytes(data)
        if whole:
            memcpy(extend(self, len(whole)), <const char *>whole, len(whole))

    def refer(
        self, int back, int width, int plus, int minus=NONE, int64_t addend=0, str use=""
    ):
        """Make `width` bytes, `back` before the section's end, `plus - minus + addend`."""
        cdef Expr value = symbol_plus(plus, addend)
        if minus != NONE:
            value = Expr(addend, NONE, difference(self, plus, minus))
        cdef int32_t kind = self.find_kind(USES[use], width) if use else NONE
        self.add_fixup(value, kind, width or 1).place.offset -= back

    def label(self, int back=0):
        """Return a new symbol for the place `back` bytes before the end of the section."""
        cdef int32_t symbol = self.new_label(text_between(UNNAMED, UNNAMED + 4))
        self.entries[symbol].place.offset -= back
        return symbol

    def symbol(self, str name):
        return self.program.symbol_named(keep(self, name))

    def address(self, int symbol):
        """Return the offset of a label in its section, once it is laid out."""
        return address_of(self, self.entry(symbol).place)

    def section_of(self, int symbol):
        if self.entry(symbol).is_weak_alias and self.program.symbols[symbol].value.symbol >= 0:
            symbol = self.program.symbols[symbol].value.symbol
        if self.entry(symbol).place.stream == NONE:
            raise self.error(f"`{decoded(self.program.symbols[symbol].name)}` is not a label")
        return self.streams[self.entries[symbol].place.stream].section

    def is_here(self, int label):
        cdef Position place = self.entries[label].place, end = here(self)
        return place.stream == end.stream and place.offset == end.offset and place.gap == end.gap

    def signature(self, str name, int section):
        """Return the symbol that names a group. If the file lacks it, it goes into `section`."""
        cdef int32_t symbol = self.symbol(name)
        cdef SymbolEntry *entry = self.entry(symbol)
        if entry.is_weak_alias and self.program.symbols[symbol].statement == NONE:
            return self.program.symbols[symbol].value.symbol  # it is a section's name
        entry.is_relocated = True
        if self.program.symbols[symbol].statement == NONE and entry.section == UNDEFINED:
            if not self.program.symbols[symbol].flags & GLOBAL:
                entry.place = Position(self.sections[section].first_stream, 0, NONE)
        return symbol

    def strings(self, str text):
        """Return the strings at the start of `text`, and what follows them."""
        found = []
        self.parser.start(keep(self, text))
        while self.parser.peek() == c'"':
            self.letters.length = 0
            self.parser.string(self.letters)
            found.append(self.letters.contents())
        return found, decoded(text_between(self.parser.at, self.parser.end))

    def is_rigid(self, int first, int second):
        """Whether the distance between two labels is safe from the linker."""
        return not self.linker_relaxes or self.entries[first].run == self.entries[second].run

    def set_type(self, int symbol, int type):
        self.entry(symbol).type = type

    def add_other(self, int symbol, int bits):
        self.entry(symbol).other |= bits
        self.entry(symbol).is_declared = True

    def end_symbol(self, int symbol):
        """Give a symbol the size that ends it here."""
        cdef Expr size = Expr(0, NONE, difference(self, self.label(), symbol))
        self.entry(symbol).size = size
        self.entry(symbol).size_statement = self.statement

    def value(self, str text):
        """Read an expression, and return its symbol, or -1, and its constant."""
        cdef Expr value
        self.parser.start(keep(self, text))
        self.parser.expression(&value)
        self.parser.finish()
        if value.node != NONE:
            raise self.error(f"`{text}` must be a symbol or a constant here")
        self.bind_dots(&value)
        return value.symbol, value.constant

    def number(self, str text):
        cdef int64_t number
        self.parser.start(keep(self, text))
        self.parser.constant(&number)
        self.parser.finish()
        return number

    def registers_by_mnemonic(self):
        """Return, for each machine instruction that touches registers here, a mask of units."""
        cdef int32_t row
        masks = {}
        for row in range(1, self.target.row_count):
            if not is_empty(self.touched[row]):
                name = mnemonic_of(self.target, self.target.rows[row].form)
                masks[name] = masks.get(name, 0) | mask_from_set(self.touched[row])
        return masks

    def mnemonics_used(self):
        cdef int32_t form, count = self.target.form_count
        return {mnemonic_of(self.target, form) for form in range(count) if self.forms_used[form]}

    def start_of(self, int section):
        return self.sections[section].symbol

    def define(self, int symbol, int alignment):
        """Pad the current section with zeros, and put a label there."""
        self.add_gap(ALIGN_DATA, constant_value(alignment))
        self.bind(symbol)

    def name_section(self, str name, int section):
        """Let a section's name stand for its start, unless the file has such a symbol."""
        cdef int32_t symbol = self.symbol(name)
        if not (self.is_defined(symbol) or self.program.symbols[symbol].flags & GLOBAL):
            self.program.symbols[symbol].value = symbol_plus(self.sections[section].symbol, 0)
            self.program.flag_symbol(symbol, ASSIGNED)
            self.entry(symbol).is_weak_alias = True

    def is_defined(self, int symbol):
        return (
            self.program.symbols[symbol].statement != NONE
            or self.program.symbols[symbol].flags & ASSIGNED != 0
            or self.entry(symbol).place.stream != NONE
            or self.entry(symbol).section == COMMON
        )

    def add_name(self, int symbol, str name, bint replaces):
        """List a symbol under a second name, or under that alone."""
        if replaces:
            self.program.symbols[symbol].name = keep(self, name)
            return
        cdef uint32_t flags = self.program.symbols[symbol].flags & (GLOBAL | WEAK)
        cdef int32_t alias = self.program.add_symbol(keep(self, name), flags | ASSIGNED)
        self.program.symbols[alias].value = symbol_plus(symbol, 0)
        self.add_other(alias, self.entry(symbol).other)

    def make_local(self, int symbol):
        self.program.symbols[symbol].flags &= ~(GLOBAL | WEAK)

    def functions(self):
        """Return the name, whether it is global, the label and the end of each that has a size.

        The end is a label and an offset.
        """
        cdef const SymbolEntry *entry
        cdef const Node *node
        cdef Expr end
        found = []
        for symbol in range(self.entry_count):
            entry = &self.entries[symbol]
            if entry.type != FUNCTION or NONE in (entry.place.stream, entry.size_statement):
                continue
            end = symbol_plus(symbol, entry.size.constant)
            if entry.size.node != NONE:
                node = &self.program.nodes[entry.size.node]
                if node.operator != SUBTRACT or node.right.symbol != symbol or node.left.symbol < 0:
                    continue
                end.symbol = node.left.symbol
                end.constant += node.left.constant - node.right.constant
            elif not is_constant(&entry.size) or end.constant == 0:
                continue
            is_global = self.program.symbols[symbol].flags & (GLOBAL | WEAK) == GLOBAL
            name = decoded(self.program.symbols[symbol].name)
            found.append((name, is_global, symbol, end.symbol, end.constant))
        return found

    def set_dialect(self, str marker):
        """Name the symbol that marks code from here on."""
        cdef Text name = keep(self, marker)
        self.dialect = self.dialects.find(name)
        if self.dialect == NONE:
            self.dialect = append(
                &self.dialect_names, &self.dialect_count, &self.dialect_room, &name, sizeof(Text)
            )
            self.dialects.put(name, self.dialect)

    cdef int fail(self, const char *message, Text subject) except -1 nogil:
        with gil:
            raise self.error(message.decode().format(decoded(subject)[:80]))

    cdef int fail_with(self, const char *message, int64_t number) except -1 nogil:
        with gil:
            raise self.error(message.decode().format(number))

    cdef int warn(self, const char *message, Text subject) except -1 nogil:
        with gil:
            text = message.decode().format(" ".join(decoded(subject).split()))
            self.warnings.append(Diagnostic("warning", text, self.location()))
        return 0

    cdef SymbolEntry *entry(self, int32_t symbol) except NULL nogil:
        """The pointer dies when a symbol is added."""
        cdef SymbolEntry *entry
        if symbol >= self.entry_count:
            reserve(&self.entries, &self.entry_room, self.program.symbol_count, sizeof(SymbolEntry))
        while symbol >= self.entry_count:
            entry = &self.entries[self.entry_count]
            memset(entry, 0, sizeof(SymbolEntry))
            entry.place.stream = entry.size_statement = NONE
            entry.section = UNDEFINED
            self.entry_count += 1
        return &self.entries[symbol]

    cdef int bind(self, int32_t symbol) except -1 nogil:
        """Put `symbol` at the end of the current stream."""
        cdef SymbolEntry *entry = self.entry(symbol)
        cdef const Stream *stream = &self.streams[self.stream]
        entry.place, entry.cuts = here(self), stream.cuts
        entry.run, entry.run_offset = stream.run, stream.length - stream.run_start
        return 0

    cdef int bind_dots(self, const Expr *value) except -1 nogil:
        """Bind each `.` in `value`."""
        if value.symbol >= 0 and self.program.symbols[value.symbol].flags & NUMBERED:
            if equals(self.program.symbols[value.symbol].name, "."):
                self.bind(value.symbol)
        if value.node != NONE:
            self.bind_dots(&self.program.nodes[value.node].left)
            self.bind_dots(&self.program.nodes[value.node].right)
        return 0

    cdef int move_labels(self) except -1 nogil:
        cdef int32_t index
        for index in range(self.pending_count):
            self.bind(self.pending[index])
        return 0

    cdef int32_t new_label(self, Text name) except -1 nogil:
        cdef int32_t symbol = self.program.add_symbol(name, TEMPORARY)
        self.bind(symbol)
        return symbol

    cdef int32_t label_at(self, Position place) except -1 nogil:
        cdef int32_t symbol = self.new_label(text_between(UNNAMED, UNNAMED + 4))
        self.entries[symbol].place = place
        return symbol

    cdef int mark(self, bint is_code, bint is_padding) except -1 nogil:
        """Add the symbol that tells a disassembler what follows, if that changes."""
        cdef SectionState *section = current_section(self)
        cdef Text name = self.code_marker if is_code else self.data_marker
        if not self.marks_code or not section.flags & EXECUTABLE:
            return 0
        cdef bint may_change = section.dialect == NONE or not is_padding
        if is_code and section.dialect != self.dialect and may_change:
            section.dialect = self.dialect
            name = self.dialect_names[self.dialect]
        elif section.last_marker != NONE and self.entries[section.last_marker].value == is_code:
            return 0
        cdef int32_t symbol = self.new_label(name)
        self.entries[symbol].value, self.entries[symbol].previous = is_code, section.last_marker
        section.last_marker = symbol
        return 0

    cdef Gap *add_gap(self, GapKind kind, Expr value) except NULL nogil:
        cdef Gap gap = Gap(
            kind, here(self), NONE, self.statement, 0, 0, value, 0, 0, 1, NONE,
            NULL, NULL, NULL, 0, 0, 0,
        )
        cdef int32_t index = append(&self.gaps, &self.gap_count, &self.gap_room, &gap, sizeof(Gap))
        cdef Stream *stream = &self.streams[self.stream]
        if stream.last_gap == NONE:
            stream.first_gap = index
        else:
            self.gaps[stream.last_gap].next = index
        stream.last_gap = index
        self.end_run()
        return &self.gaps[index]

    cdef Fixup *add_fixup(self, Expr value, int32_t kind, int width) except NULL nogil:
        """Add one for the bytes that come next."""
        cdef Fixup fixup = Fixup(
            here(self), value, constant_value(0), NULL, kind, self.statement, width, False
        )
        if kind != NONE and self.kinds[kind].use in (RELAX, ALIGN):
            self.streams[self.stream].cuts += 1
        append(&self.fixups, &self.fixup_count, &self.fixup_room, &fixup, sizeof(Fixup))
        return &self.fixups[self.fixup_count - 1]

    cdef void end_run(self) noexcept nogil:
        self.run_count += 1
        self.streams[self.stream].run = self.run_count
        self.streams[self.stream].run_start = self.streams[self.stream].length

    cdef int32_t find_kind(self, int use, int width) noexcept nogil:
        cdef int32_t index
        for index in range(self.kind_count):
            if self.kinds[index].use == use and self.kinds[index].width == width:
                return index
        return NONE

    cdef int32_t kind_for(self, const OperandRule *rule, int modifier) noexcept nogil:
        cdef uint64_t field = field_of(rule, -1)
        cdef int32_t index
        for index in range(self.kind_count if rule.modifiers >> modifier & 1 else 0):
            if self.kinds[index].use == modifier and self.kinds[index].field in (0, field):
                return index
        return NONE

    cdef void write_nops(self, char *out, int64_t size) noexcept nogil:
        """Fill with the longest nops, after zeros and shorter ones for what is left over."""
        cdef int width
        while size:
            width = min(size & -size, self.nop_size)
            store(out, self.nops[width] if self.nop_sizes >> width & 1 else 0, width, False)
            out, size = out + width, size - width

    cdef int32_t stream_of(self, int32_t section, int32_t subsection) except -1 nogil:
        cdef int32_t before = NONE, after = self.sections[section].first_stream
        while after != NONE and self.streams[after].subsection < subsection:
            before, after = after, self.streams[after].next
        if after != NONE and self.streams[after].subsection == subsection:
            return after
        self.run_count += 1
        cdef Stream stream = Stream(
            NULL, 0, 0, section, subsection, after, NONE, NONE, self.run_count, 0, 0, 0
        )
        after = append(
            &self.streams, &self.stream_count, &self.stream_room, &stream, sizeof(Stream)
        )
        if before == NONE:
            self.sections[section].first_stream = after
        else:
            self.streams[before].next = after
        return after


cdef int32_t difference(Assembly unit, int32_t plus, int32_t minus) except -1 nogil:
    """Return a node."""
    return unit.program.add_node(Node(SUBTRACT, symbol_plus(plus, 0), symbol_plus(minus, 0)))


cdef Text keep(Assembly unit, str text) except *:
    return unit.program.arena.keep(text.encode(errors="surrogateescape"))


cdef str mnemonic_of(Target target, int32_t form):
    return decoded(target.mnemonic_names[target.forms[form].mnemonic])


cdef load_kinds(Assembly unit):
    cdef Kind *kind
    cdef int32_t index
    catalog = unit.target.catalog
    unit.kind_count = len(unit.format.relocations)
    unit.kinds = <Kind *>unit.program.arena.take(unit.kind_count * sizeof(Kind))
    unit.kind_names = NameTable()
    for index, each in enumerate(unit.format.relocations):
        kind = &unit.kinds[index]
        kind.number, kind.width, kind.part = each.number, each.width, PARTS[each.part]
        kind.use = catalog.modifiers.get(each.use, USES.get(each.use, NAMED))
        kind.modes = 1 << catalog.modes[each.mode] if each.mode else 0
        kind.from_pc, kind.from_got = each.base == "pc", each.base == "got"
        kind.is_absolute, kind.from_thread = each.base == "", each.base == "thread"
        kind.relaxable, kind.stored = each.relaxable, each.stored or not unit.has_addends
        kind.keeps_symbol, kind.paired = each.keeps_symbol or unit.linker_relaxes, each.paired
        for piece in each.operand.pieces if each.operand else ():
            kind.field |= ((<object>1 << piece.width) - 1) << piece.position
        unit.kind_names.put(keep(unit, each.name), index)
        if each.use and each.use[0] == ".":
            unit.kind_names.put(keep(unit, each.use), index)
    unit.ends_run = <uint8_t *>unit.program.arena.take(unit.target.row_count)
    highs = {each.use for each in unit.format.relocations if each.relaxable and each.part == "high"}
    highs &= catalog.modifiers.keys()
    cdef uint64_t modifiers = sum([1 << catalog.modifiers[use] for use in highs])
    cdef int last
    for index in range(1, unit.target.row_count):
        last = unit.target.forms[unit.target.rows[index].form].operand_count - 1
        if last >= 0:
            unit.ends_run[index] = rule_of(unit.target, index, last).modifiers & modifiers != 0
    unit.far_kind = unit.far_rule = NONE
    if unit.format.far_jump:
        unit.far_jump, name = unit.format.far_jump
        unit.far_kind = unit.kind_names.find(keep(unit, name))
        unit.far_rule = catalog.rules[unit.format.relocations[unit.far_kind].operand.layout]
