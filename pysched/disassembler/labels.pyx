"""Names for places in an image's code; see labels.pxd."""

from libc.stdint cimport uint64_t

from pysched.base.registers cimport NONE
from pysched.disassembler.discover cimport DIRECT, INSIDE, RELOCATED, Discovery
from pysched.disassembler.elf_tables cimport ImageRelocation, ImageSymbol
from pysched.program.instructions cimport rule_of
from pysched.program.program cimport Instruction
from pysched.reader.decoder cimport destination_of
from pysched.tables.target cimport CALLS, Target, sign_extend


cpdef str symbol_text(str name):
    """Return `name`, changed as little as it takes for an assembler to read it as a symbol."""
    cdef Py_UCS4 each
    if name.startswith("$L"):
        name = f".{name[1:]}"
    for each in name:
        if not is_in_names(each):
            return symbol_text("".join([each if is_in_names(each) else "_" for each in name]))
    if name == ".":
        return "_"
    return f"_{name}" if not name or name[0] in "$0123456789" else name


cdef inline bint is_in_names(Py_UCS4 each) noexcept:
    return "a" <= each <= "z" or "A" <= each <= "Z" or "0" <= each <= "9" or each in "_.$"


cdef class Labels:
    def __init__(self, Target target, image, list surveys):
        cdef ImageRelocation relocation
        cdef ImageSymbol symbol
        cdef Discovery survey
        cdef int32_t number
        cdef bint is_global
        self.image, self.surveys, self.is_linked = image, surveys, image.is_linked
        self.prefix, self.bits = target.model.isa.syntax.local_prefixes[-1], target.bits
        self.lines, self.names, self.locals = [[{} for _ in surveys] for _ in range(3)]
        outside = {
            relocation.name
            for section in image.sections for relocation in section.relocations
            if relocation.section == NONE
        }
        self.taken = {symbol_text(name) for name in outside}
        for is_global in (True, False):  # exported names are never the ones to give way
            for number, survey in enumerate(surveys):
                for symbol in image.sections[number].symbols:
                    if symbol.is_global == is_global and not survey.marks[symbol.offset] & INSIDE:
                        export = ".weak" if symbol.is_weak else ".globl" if is_global else ""
                        self.define(number, symbol.offset, symbol.name, symbol.kind, export)

    cpdef str at(self, int32_t section, offset, bint is_called=False):
        """Return a label for the place, or None if there can be none."""
        if not 0 <= offset <= (<Discovery>self.surveys[section]).size:
            return None
        return self.label(section, offset, is_called)

    def destinations(self, int32_t section):
        """Return the operand of each direct jump in a section that is not relocated, by offset."""
        cdef Discovery other, survey = self.surveys[section]
        cdef Target target = survey.decoder.target
        cdef Instruction jump
        cdef int32_t offset, index
        cdef uint64_t goal, start = survey.address
        cdef bint is_relative
        operands = {}
        for offset in range(survey.size):
            if survey.marks[offset] & (DIRECT | RELOCATED) != DIRECT:
                continue
            survey.decode(offset, &jump)
            is_relative = rule_of(target, jump.row, target.rows[jump.row].destination).relative
            goal = destination_of(target, &jump, start + offset)
            goal, label = goal & ~<uint64_t>0 >> (64 - self.bits), None
            if holds(survey, goal, 1) and (is_relative or self.is_linked):
                label = self.label(section, goal - start, jump.flags & CALLS)
            elif self.is_linked:
                for index, other in enumerate(self.surveys):
                    if holds(other, goal, 0):
                        label = self.label(index, goal - other.address, jump.flags & CALLS)
                        break
            operands[offset] = label or (
                f".{sign_extend(goal - start - offset, self.bits):+}" if is_relative
                else f"0x{goal:x}"
            )
        return operands

    cdef str label(self, int32_t section, int64_t offset, bint is_called):
        cdef Discovery survey = self.surveys[section]
        cdef uint64_t address = survey.address + offset
        if survey.marks[offset] & INSIDE:
            return None
        # In an object, a jump to an exported name would be left to the linker.
        cdef dict names = self.names[section] if self.is_linked else self.locals[section]
        cdef object place = offset
        if place not in names:
            if is_called and self.is_linked:
                self.define(section, place, f"function_{address:x}", "function", "")
            else:
                owner = f"{section}_" if section and not self.is_linked else ""
                self.define(section, place, f"{self.prefix}{owner}{address:x}", "", "")
        return names[place]

    cdef int define(self, int32_t section, offset, str name, str kind, str export) except -1:
        cdef dict lines = self.lines[section]
        name = symbol_text(name)
        if name in self.taken:
            name += f".{section}.{offset:x}"
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        (<dict>self.names[section]).setdefault(offset, name)
        if not export:
            (<dict>self.locals[section]).setdefault(offset, name)
        cdef str text = "\n" if kind else ""
        text += f"\t{export}\t{name}\n" if export else ""
        text += f"\t.type\t{name}, @{kind}\n" if kind else ""
        lines[offset] = f"{lines.get(offset, '')}{text}{name}:\n"
        return 0


cdef inline bint holds(Discovery survey, uint64_t address, int beyond) noexcept:
    cdef uint64_t start = survey.address
    return start <= address and address - start < <uint64_t>survey.size + beyond
