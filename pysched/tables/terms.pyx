"""Evaluation of compiled expressions."""

from libc.stdint cimport uint64_t

from pysched.tables.registers cimport NONE, count_trailing_zeros

cdef dict OPERATORS = {
    "number": NUMBER, "variable": VARIABLE, "fixed": FIXED, "load": LOAD, "opaque": OPAQUE,
    "select": SELECT, "add": ADD, "sub": SUB, "mul": MUL, "and": AND, "or": OR, "xor": XOR,
    "sll": SLL, "srl": SRL, "sra": SRA, "eq": EQ, "ne": NE, "lt": LT, "ge": GE, "ltu": LTU,
    "geu": GEU, "both": BOTH, "either": EITHER, "sext": SEXT, "zext": ZEXT, "fits": FITS,
    "ufits": UFITS, "trailing_zeros": TRAILING_ZEROS, "mulh": MULH, "mulhu": MULHU,
    "mulhsu": MULHSU, "div": DIV, "divu": DIVU, "rem": REM, "remu": REMU,
}


cdef Operator operator_named(str name) except *:
    return OPERATORS[name]


cdef inline uint64_t zero_extend(int64_t value, int64_t bits) noexcept nogil:
    return value if <uint64_t>bits >= 64 else value & ((<uint64_t>1 << bits) - 1)


cdef uint64_t high_product(uint64_t a, uint64_t b, int bits) noexcept nogil:
    if bits <= 32:
        return a * b >> bits
    cdef uint64_t a_low = a & 0xFFFFFFFFU, b_low = b & 0xFFFFFFFFU
    cdef uint64_t middle = (a >> 32) * b_low + (a_low * b_low >> 32)
    cdef uint64_t other = a_low * (b >> 32) + (middle & 0xFFFFFFFFU)
    return (a >> 32) * (b >> 32) + (middle >> 32) + (other >> 32)


cdef int64_t unwrapped(Operator operator, int64_t a, int64_t b, int bits) noexcept nogil:
    cdef uint64_t x = zero_extend(a, bits), y = zero_extend(b, bits)
    if operator == ADD:
        return x + y
    elif operator == SUB:
        return x - y
    elif operator == MUL:
        return x * y
    elif operator == AND:
        return a & b
    elif operator == OR:
        return a | b
    elif operator == XOR:
        return a ^ b
    elif operator == SLL:
        return x << y if y < 64 else 0
    elif operator == SRL:
        return x >> y if y < 64 else 0
    elif operator == SRA:
        return a >> (y if y < 64 else 63)
    elif operator == EQ:
        return a == b
    elif operator == NE:
        return a != b
    elif operator == LT:
        return a < b
    elif operator == GE:
        return a >= b
    elif operator == LTU:
        return x < y
    elif operator == GEU:
        return x >= y
    elif operator == BOTH:
        return a != 0 and b != 0
    elif operator == EITHER:
        return a != 0 or b != 0
    elif operator == SEXT:
        return sign_extend(a, b) if 0 < b < 64 else a
    elif operator == ZEXT:
        return zero_extend(a, b)
    elif operator == FITS:
        return b >= 64 or (b > 0 and sign_extend(a, b) == a)
    elif operator == UFITS:
        return zero_extend(x, b) == x
    elif operator == TRAILING_ZEROS:
        return count_trailing_zeros(x) if x else bits
    elif operator == MULHU:
        return high_product(x, y, bits)
    elif operator == MULHSU:
        return high_product(x, y, bits) - (y if a < 0 else 0)
    elif operator == MULH:
        return high_product(x, y, bits) - (y if a < 0 else 0) - (x if b < 0 else 0)
    elif operator == DIV:
        return -1 if b == 0 else <int64_t>(0 - x) if b == -1 else a // b
    elif operator == DIVU:
        return <int64_t>(x // y) if y else -1
    elif operator == REM:
        return a if b == 0 else 0 if b == -1 else a % b
    elif operator == REMU:
        return x % y if y else x
    return 0


cdef int64_t apply(Operator operator, int64_t a, int64_t b, int bits) noexcept nogil:
    """Apply a binary operator to values that are `bits` wide and held sign-extended."""
    return sign_extend(unwrapped(operator, a, b, bits), bits)


cdef int64_t evaluate(
    const Term *terms, int32_t root, const int64_t *variables, int bits
) noexcept nogil:
    """Evaluate a term with no FIXED, LOAD or OPAQUE in it."""
    cdef const Term *term = &terms[root]
    if term.operator == NUMBER:
        return sign_extend(term.value, bits)
    if term.operator == VARIABLE:
        return sign_extend(variables[term.value], bits)
    cdef int64_t left = 0 if term.left == NONE else evaluate(terms, term.left, variables, bits)
    if term.operator == SELECT:
        return evaluate(terms, term.right if left else <int32_t>term.value, variables, bits)
    cdef int64_t right = 0 if term.right == NONE else evaluate(terms, term.right, variables, bits)
    return apply(term.operator, left, right, bits)
