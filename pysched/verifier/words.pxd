from libc.stdint cimport int16_t, int32_t, int64_t, uint16_t, uint32_t, uint8_t

from pysched.base.registers cimport NONE, RegisterSet
from pysched.program.program cimport OTHER_DIRECTIVE, Expr, Program
from pysched.tables.target cimport MAX_OPERANDS
from pysched.verifier.effects cimport Effect, Effects, Valuation, unit_at
from pysched.verifier.terms cimport Symbolic, TermRef, Terms


cdef enum:
    EMPTY_DATA = OTHER_DIRECTIVE + 1  # a kind of statement: data of no bytes

cdef enum SectionKind:
    CODE, CONSTANTS, DEBUG, DATA

cdef struct Written:  # what matters of a statement
    int32_t section, subsection
    int32_t index       # how many words of its section precede it, or NONE outside code
    uint16_t modes      # but for those whose whole effect the words show
    uint8_t kind        # a StatementKind. COMMENT is for all that does not matter
    uint8_t is_inline, has_labels, is_relocation  # the last: it is some word's `relocation`


cdef class Word:
    cdef readonly Effect effect          # None for data, or an unknown mnemonic
    cdef readonly Word next, destination
    cdef readonly Symbolic symbol        # what a direct jump names, or any other word mentions
    cdef readonly str routine            # the one that starts here, or None
    cdef str relocation                  # the text of a `.reloc` that is applied to it, or None
    cdef readonly tuple labels
    cdef tuple alignments                # the directives that come just before it
    # If it only copies several values: what each register or cell of the stack gets. The
    # key None is the program counter.
    cdef dict copies
    cdef Version code
    cdef Word head                       # in BEFORE: the first word of its function
    cdef TermRef operand[MAX_OPERANDS]
    cdef RegisterSet read, written       # without the zero register
    cdef int64_t linkage                 # of a jump that the linker resolves: a code for how
    cdef readonly int32_t number         # of its statement
    cdef readonly int32_t index          # in its section
    cdef readonly int32_t serial         # in the file
    cdef int32_t section
    cdef uint32_t visit                  # the latest search that came here
    cdef int32_t steps                   # that search's own
    cdef int16_t link_unit               # where a call leaves its return address, or NONE
    cdef readonly uint8_t is_jump, is_conditional, is_nop
    cdef uint8_t is_instruction, is_inline, reorders
    cdef uint8_t is_hint                 # it has no effect, but is no plain nop
    cdef uint8_t is_watched              # a table in a section of its own names it
    cdef uint8_t is_fragile              # it depends on where instructions lie
    cdef uint8_t may_use_pointer         # the global or thread one, in place of an upper half
    cdef uint8_t may_vanish              # it starts a macro that is shorter for small data
    cdef uint8_t has_slots               # the words that follow it in the text are its delay slots
    cdef readonly uint8_t in_slot
    cdef uint8_t is_entered              # control may come to its label, which is no mere mark
    cdef uint8_t in_shadow               # it is a nop that a hazard may need
    cdef uint8_t is_promised_filler      # it pads inline assembly, under `--inline-asm`
    cdef uint8_t is_reached              # by some routine

    cdef list units(self, const int32_t *positions, int count)


cdef class Version:
    # Symbols go by name, which is what two files share.
    cdef readonly Program program
    cdef Effects effects
    cdef readonly Terms terms
    cdef Valuation blank
    cdef readonly object file
    cdef readonly int slots
    cdef Written *lines
    cdef int32_t line_count
    cdef dict remarks           # by statement: the words of a `pysched:` comment
    cdef list section_names, section_kinds
    cdef list section_keys      # groups may share a name, so each has its rank among its namesakes
    cdef list names             # by symbol
    cdef TermRef *symbol_terms  # as they are asked for
    cdef dict traits            # by name: the symbol's flags
    cdef dict labels_at         # by statement
    cdef dict runs              # the words of each section that has some
    cdef list words
    cdef readonly dict word_at
    cdef dict tables            # by label: the code that the data there points to
    cdef set literals           # labels of read-only data that has no other name
    cdef set anchors            # labels that only the other half of an address names
    cdef list stored            # symbols in data: each statement, its labels and the term
    cdef RegisterSet written    # by any word
    cdef uint32_t visits

    cdef str text(self, int32_t number)
    cdef bint says(self, int32_t number, bytes prefix) noexcept
    cdef int32_t preamble(self, Word head) noexcept
    cdef int32_t data_size(self, int32_t number) except -2
    cdef list values(self, int32_t number)
    cdef TermRef value(self, const Expr *value, int depth) except NULL
    cdef uint32_t traits_of(self, str name) except? 0
    cdef bint is_visible(self, str label) except -1
    cdef bint has_visible_label(self, Word word) except -1
    cdef TermRef result(self, Word word) except NULL
    cdef Word labelled(self, TermRef term)
    cdef list code_named(self, TermRef term)
    cdef Word last_slot(self, Word jump)
    cdef Word before(self, Word word)


cdef inline bint is_barrier(Word word) noexcept:
    return word.effect is None or word.effect.is_barrier


cdef inline bint is_indirect(Word word) noexcept:
    return word.is_jump and word.symbol is None and word.destination is None


cdef inline bint is_call(Word word) noexcept:
    return word.link_unit != NONE


cdef inline bint goes_on(Word word) noexcept:
    """Whether control may come to the word after it, or after its slots."""
    return not word.is_jump or word.is_conditional or word.link_unit != NONE


cdef inline bint loads(Word word) noexcept:
    return word.effect is not None and word.effect.loads


cdef inline bint stores(Word word) noexcept:
    return word.effect is not None and word.effect.store_count > 0


cdef inline int base_unit(Word word) noexcept:
    if word.effect is None or word.effect.base == NONE or not word.effect.spans[word.effect.base]:
        return NONE
    return unit_at(word.effect, word.operand, word.effect.base)


cdef inline bint is_immediate(Word word, int position) noexcept:
    """Whether an operand is neither a register nor a jump's destination."""
    return word.effect.spans[position] == 0 and position != word.effect.target


cdef inline Word following(Word word):
    """Return the word after it, or after its slots."""
    return word.code.last_slot(word).next if word.has_slots else word.next


cdef list names_in(str text)
cdef list units_in(RegisterSet units)
cdef bint has_protector(list words) except -1
