# The arguments of an instruction as they were written, before any form is chosen.

from libc.stdint cimport int32_t, uint32_t

from pysched.base.registers cimport NONE
from pysched.base.storage cimport Text, text_between
from pysched.program.program cimport Expr, constant_value
from pysched.reader.expressions cimport Parser
from pysched.tables.target cimport Target


cdef enum:
    MAX_ARGUMENTS = 10

cdef struct Argument:
    Expr value
    Text text
    int32_t word       # a lone name that is a register or keyword; it may also be a symbol
    int32_t unit       # a register that a macro passes on
    int32_t modifier
    bint is_base       # in parentheses
    int32_t folded_by  # a modifier that was applied to a constant, so only its bits count


cdef inline Argument plain_argument() noexcept nogil:
    return Argument(constant_value(0), text_between(NULL, NULL), NONE, NONE, 0, False, 0)


cdef int parse_arguments(Parser parser, Text operands, Argument *arguments) except -1 nogil
cdef void fold_modifier(Target target, Argument *argument) noexcept nogil
cdef int refuse_foreign_registers(Parser parser, Text operands) except -1 nogil
cdef int32_t mark_names(Parser parser, Text operands, uint32_t flags) except -2 nogil
cdef explain_mismatch(Parser parser, int32_t mnemonic, const Argument *arguments, int count)
