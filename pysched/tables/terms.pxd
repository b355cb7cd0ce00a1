# The expressions of `pysched.isa.expression`, as trees in one flat array.

from libc.stdint cimport int32_t, int64_t


cdef enum Operator:
    NUMBER     # value
    VARIABLE   # variables[value]: an operand, or one of the slots below
    FIXED      # the register whose unit is `value`
    LOAD       # `right` bytes at `left`, zero-extended
    OPAQUE     # anything that cannot be evaluated
    SELECT     # `right` if `left`, else the term at index `value`
    ADD, SUB, MUL, AND, OR, XOR, SLL, SRL, SRA
    EQ, NE, LT, GE, LTU, GEU, BOTH, EITHER
    SEXT, ZEXT, FITS, UFITS, TRAILING_ZEROS
    MULH, MULHU, MULHSU, DIV, DIVU, REM, REMU

cdef enum:
    MAX_OPERANDS = 7
    MODE_SLOT = 7      # the mode bits
    SYMBOLIC_SLOT = 8  # one bit for each operand that holds a symbol
    LOCAL_SHIFT = 8    # that bit, this much higher, says that the symbol is local
    SMALL_SHIFT = 16   # or that it is small data
    KEPT_SLOT = 9      # the first of the variables that macros keep
    MAX_KEPT = 2
    VARIABLE_SLOTS = 11

cdef struct Term:
    Operator operator
    int32_t left, right
    int64_t value


cdef inline int64_t sign_extend(int64_t value, int bits) noexcept nogil:
    return <int64_t>(<unsigned long long>value << (64 - bits)) >> (64 - bits)


cdef Operator operator_named(str name) except *
cdef int64_t apply(Operator operator, int64_t a, int64_t b, int bits) noexcept nogil
cdef int64_t evaluate(
    const Term *terms, int32_t root, const int64_t *variables, int bits
) noexcept nogil
