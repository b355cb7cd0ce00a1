"""The directives of GNU as and of one target, by name."""

cimport cython

from pysched.base.registers cimport NONE
from pysched.base.storage cimport text_between
from pysched.reader.scanner cimport after, first_word, starts_with

cdef dict GNU_DIRECTIVES = {
    IF_NONZERO: ".if .ifne", IF_ZERO: ".ifeq", IF_NEGATIVE: ".iflt", IF_NOT_POSITIVE: ".ifle",
    IF_POSITIVE: ".ifgt", IF_NOT_NEGATIVE: ".ifge", IF_DEFINED: ".ifdef",
    IF_UNDEFINED: ".ifndef .ifnotdef", IF_BLANK: ".ifb", IF_NOT_BLANK: ".ifnb",
    IF_SAME: ".ifc .ifeqs", IF_DIFFERENT: ".ifnc .ifnes",
    ELSE_IF: ".elseif", OTHERWISE: ".else .elsec", END_IF: ".endif .endc",
    REPEAT: ".rept .rep", REPEAT_WORDS: ".irp .irep", REPEAT_LETTERS: ".irpc .irepc",
    END_REPEAT: ".endr",
    MACRO: ".macro", END_MACRO: ".endm", EXIT_MACRO: ".exitm", PURGE_MACRO: ".purgem",
    ALTERNATE_SYNTAX: ".altmacro", USUAL_SYNTAX: ".noaltmacro", PUT_NOPS: ".nop",
    INCLUDE: ".include", RAISE_ERROR: ".error .err .abort", END_OF_FILE: ".end",
    NAMED_SECTION: ".section .sect", PUSH_SECTION: ".pushsection", POP_SECTION: ".popsection",
    PREVIOUS_SECTION: ".previous", SUBSECTION: ".subsection", STRUCTURE: ".struct .offset",
    ASSIGN: ".set .equ .equiv .eqv .weakref",
    EXPORT: ".globl .global", EXPORT_WEAKLY: ".weak", SET_TYPE: ".type", IDENTIFY: ".ident",
    STORE_BYTES: """.ascii .asciz .string .string8 .string16 .string32 .string64 .asciiz .space
        .skip .zero .fill .incbin .float .single .double .float16 .octa .base64 .nops""",
    ALIGN: ".align .balign .balignw .balignl .p2align .p2alignw .p2alignl",
    SET_ORIGIN: ".org", LOCATE: ".loc", RELOCATE: ".reloc",
    DESCRIBE: """.size .file .local .hidden .internal .protected .comm .lcomm .extern .symver
        .addrsig .addrsig_sym .cg_profile .warning .print .list .nolist .title .sbttl .psize .eject
        .version .stabs .stabn .stabd .loc_mark_labels .func .endfunc""",
}
cdef dict GNU_DATA = {
    ".byte": 1, ".2byte": 2, ".short": 2, ".hword": 2, ".4byte": 4, ".long": 4, ".int": 4,
    ".8byte": 8, ".quad": 8, ".uleb128": 0, ".sleb128": -1, ".dc.b": 1, ".dc.w": 2, ".dc.l": 4,
}
cdef dict GNU_SECTIONS = {".text": ".text", ".data": ".data", ".bss": ".bss"}


cdef enum:
    LONGEST_SWITCH = 48


@cython.final
cdef class Dialect:
    def __init__(self, Target target):
        syntax = target.model.isa.syntax
        self.arena = Arena()
        self.names = NameTable()
        self.switch_names = NameTable()
        self.comment = ord(syntax.comment)
        self.nop = self.arena.keep(syntax.nop.encode())
        self.unlisted.action = UNLISTED
        self.frame.action = DESCRIBE_FRAME
        self.interpret = syntax.interpret
        self.prefix_count = len(syntax.local_prefixes)
        self.local_prefixes = <Text *>self.arena.take(self.prefix_count * sizeof(Text))
        for index, prefix in enumerate(syntax.local_prefixes):
            self.local_prefixes[index] = self.arena.keep(prefix.encode())
        list_directives(self, syntax)
        list_switches(self, syntax, target.catalog)

    cdef const Directive *find(self, Text name) noexcept nogil:
        cdef int32_t index = self.names.find_any_case(name)
        if index != NONE:
            return &self.directives[index]
        return &self.frame if starts_with(name, ".cfi_") else &self.unlisted

    cdef int32_t find_switch(self, Text statement) noexcept nogil:
        """Return the change of modes that `statement` makes, or NONE."""
        cdef char key[LONGEST_SWITCH]
        cdef Text name = first_word(statement)
        cdef Text rest = after(statement, name)
        cdef int32_t index, found = NONE, length = name.length + (rest.length > 0) + rest.length
        if length <= LONGEST_SWITCH:
            for index in range(length):
                key[index] = (
                    name.start[index] if index < name.length
                    else c" " if index == name.length
                    else rest.start[index - name.length - 1]
                )
            found = self.switch_names.find_any_case(text_between(key, key + length))
        return found

    cdef bint is_local(self, Text name) noexcept nogil:
        cdef int index
        for index in range(self.prefix_count):
            if starts_with(name, self.local_prefixes[index].start):
                return True
        return False


cdef list_directives(Dialect dialect, syntax):
    cdef Directive *directive
    widths, sections = {**GNU_DATA, **syntax.data}, {**GNU_SECTIONS, **syntax.sections}
    switching = {text.split()[0] for text in (*syntax.switches, *syntax.interpreted)}
    actions = dict.fromkeys(switching, UNLISTED)
    actions |= {name: action for action, names in GNU_DIRECTIVES.items() for name in names.split()}
    actions |= dict.fromkeys(widths, STORE_VALUES) | dict.fromkeys(sections, ENTER_SECTION)
    actions |= dict.fromkeys(syntax.notes, DESCRIBE)
    actions |= dict.fromkeys(syntax.function_starts, START_FUNCTION)
    dialect.directives = <Directive *>dialect.arena.take(len(actions) * sizeof(Directive))
    for index, (name, action) in enumerate(actions.items()):
        dialect.names.put(dialect.arena.keep(name.encode()), index)
        directive = &dialect.directives[<int>index]
        directive.action = action
        directive.width = widths.get(name, 0)
        directive.section = dialect.arena.keep(sections.get(name, "").encode())
        directive.may_switch = name in switching
        directive.settles = name in syntax.settling or action == IDENTIFY


cdef list_switches(Dialect dialect, syntax, catalog):
    cdef Switch *switch
    changes = syntax.switches.items()
    dialect.switch_count = len(syntax.switches)
    dialect.switches = <Switch *>dialect.arena.take(len(changes) * sizeof(Switch))
    for index, (text, change) in enumerate(changes):
        switch = &dialect.switches[<int>index]
        switch.sets, switch.clears = catalog.mode_change(change)
        switch.stack = {"push": PUSH_MODES, "pop": POP_MODES}.get(change, KEEP_STACK)
        switch.text = dialect.arena.keep(text.encode())
        dialect.switch_names.put(switch.text, index)


cdef Dialect dialect_of(Target target):
    if "dialect" not in target.derived:
        target.derived["dialect"] = Dialect(target)
    return target.derived["dialect"]
