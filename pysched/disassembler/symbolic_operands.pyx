"""An object's relocations, as the symbolic operands that an assembler made them from."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from pysched.base.registers cimport NONE
from pysched.base.storage cimport fetch
from pysched.disassembler.discover cimport RELOCATED, Discovery
from pysched.disassembler.elf_tables cimport ImageRelocation
from pysched.disassembler.labels cimport Labels, symbol_text
from pysched.program.instructions cimport rule_of
from pysched.program.program cimport Instruction
from pysched.reader.decoder cimport destination_of
from pysched.tables.target cimport INDIRECT, JUMPS, UNKNOWN_ROW, Target, sign_extend

from pysched.disassembler.image import format_of
from pysched.disassembler.macro_matching import macro_for

DATA_USES = ("data", "distance", "add", "sub", "set")


@cython.final
cdef class RelocationUse:
    """What a `pysched.isa.objects.Relocation` says, for quick access."""

    cdef str use
    cdef int width
    cdef bint is_data, is_plain_data, is_modifier, is_high, is_low, is_both, is_paired

    def __init__(self, str use="", int width=0, str part="", bint is_paired=False):
        self.use, self.width, self.is_paired = use, width, is_paired
        self.is_data = use in DATA_USES or use.startswith(".")
        self.is_plain_data, self.is_modifier = use == "data", use.startswith("%")
        self.is_high, self.is_low, self.is_both = part == "high", part == "low", part == "both"


cdef RelocationUse UNKNOWN_USE = RelocationUse()


@cython.final
cdef class Relocations:
    cdef Target target
    cdef object sections
    cdef bint big_endian
    cdef int low_bits
    cdef dict uses, macros

    def __init__(self, Target target, image):
        format = format_of(target)
        self.target, self.sections, self.big_endian = target, image.sections, image.big_endian
        self.low_bits, self.macros = format.low_bits, {}
        self.uses = {
            kind.number: RelocationUse(kind.use, kind.width, kind.part, kind.paired)
            for kind in reversed(format.relocations) if kind.use is not None
        }

    def declare(self, int32_t number, Discovery discovery):
        """Tell `discovery` which words of a section are data, and which are not final."""
        cdef ImageRelocation each
        cdef RelocationUse kind
        for each in self.sections[number].relocations:
            kind = self.uses.get(each.type, UNKNOWN_USE)
            if kind.is_data:
                (<object>discovery).declare_data(each.offset, each.offset + max(kind.width, 1))
            elif each.name:
                discovery.marks[each.offset] |= RELOCATED

    def data_sections(self):
        """Return the names of those that operands refer to."""
        cdef ImageRelocation each
        return sorted({
            each.name for section in self.sections for each in section.relocations
            if each.is_section and each.section == NONE
        })

    def texts(self, int32_t number, Discovery discovery, Labels labels):
        """Return by offset the operands, and the whole statements with their sizes."""
        cdef ImageRelocation each
        cdef RelocationUse kind
        cdef dict operands = {}, statements = {}
        for each, addend in self.with_addends(number, discovery):
            kind, value = self.uses.get(each.type, UNKNOWN_USE), expression(each, addend, labels)
            if kind.is_plain_data:
                statements[each.offset] = f".{kind.width}byte\t{value}", kind.width
            elif kind.is_modifier:
                operands[each.offset] = f"{kind.use}({value})"
                if kind.is_both and (pieces := self.macro_at(discovery, each.offset, kind)):
                    statements[each.offset] = value.join(pieces), 2 * kind.width
            else:
                operands[each.offset] = value
        return operands, statements

    cdef list with_addends(self, int32_t number, Discovery discovery):
        """Return those that can be written. An addend may lie in the word, or be split over two."""
        cdef ImageRelocation each
        cdef RelocationUse kind
        cdef int64_t stored, whole
        cdef dict waiting = {}, wholes = {}
        found = []
        for each in self.sections[number].relocations:
            kind = self.uses.get(each.type, UNKNOWN_USE)
            if not each.name or not self.read_field(discovery, each.offset, kind, &stored):
                continue
            if each.has_addend:
                found.append((each, each.addend))
            elif kind.is_high or (kind.is_paired and not each.is_global):
                high = each, stored << self.low_bits
                waiting.setdefault((each.name, each.value), []).append(high)
            elif kind.is_low:
                key = each.name, each.value, stored
                for other, part in waiting.pop((each.name, each.value), ()):
                    wholes[key] = whole = <int64_t>part + stored
                    found.append((other, whole))
                found.append((each, wholes.get(key, stored)))
            else:
                found.append((each, stored))
        for orphans in waiting.values():
            found += orphans
        return found

    cdef bint read_field(
        self, Discovery discovery, int32_t offset, RelocationUse kind, int64_t *stored
    ) noexcept:
        """Whether an operand can stand for the relocated field. If so, give the number in it."""
        cdef Instruction word
        cdef int position
        if kind.is_data:
            if not (kind.is_plain_data and 1 < kind.width <= discovery.size - offset):
                return False
            stored[0] = fetch(<const char *>discovery.code + offset, kind.width, self.big_endian)
            stored[0] = sign_extend(stored[0], 8 * kind.width)
            return True
        discovery.decode(offset, &word)
        if word.row == UNKNOWN_ROW:
            return False
        if word.flags & (JUMPS | INDIRECT) == JUMPS:
            stored[0] = destination_of(self.target, &word, 0)
            return True
        if word.form == self.target.rows[word.row].form and kind.use and self.low_bits:
            for position in range(self.target.forms[word.form].operand_count):
                if rule_of(self.target, word.row, position).modifiers:
                    stored[0] = sign_extend(word.operand[position], self.low_bits)
                    return True
        return False

    cdef list macro_at(self, Discovery discovery, int32_t offset, RelocationUse kind):
        key = kind.use, discovery.contents[offset:offset + 2 * kind.width]
        if key not in self.macros:
            self.macros[key] = macro_for(self.target, *key, kind.width, self.big_endian)
        return self.macros[key]


cdef str expression(ImageRelocation relocation, addend, Labels labels):
    if relocation.section != NONE and not relocation.is_global:
        if label := labels.at(relocation.section, addend + relocation.value):
            return label
    return symbol_text(relocation.name) + (f"{addend:+#x}" if addend else "")
