"""Whether a function zeroes a register so that no secret stays in it."""

from pysched.base.registers cimport RegisterSet, add_unit, has, is_empty, no_registers, overlap
from pysched.tables.target cimport AND, OPAQUE, SUB, XOR
from pysched.verifier.control_flow cimport ControlFlow
from pysched.verifier.rules cimport AbiUnits
from pysched.verifier.terms cimport TermRef
from pysched.verifier.words cimport Version, Word, has_protector, is_barrier, is_immediate


def wipes_a_register(ControlFlow flow, AbiUnits convention, list words):
    """Whether a zero that nothing reads gets to an exit at which the ABI does not need it."""
    if has_protector(words):
        return True
    for word in zeroing(flow, words):
        if is_left_unread(flow, convention, word):
            return True
    return False


cdef bint is_left_unread(ControlFlow flow, AbiUnits convention, Word word) except -1:
    cdef int unit = word.defs[0]
    cdef RegisterSet held = no_registers()
    cdef Word each
    add_unit(&held, unit)
    if word in flow.calls:
        return False
    later = flow.after([word], held)
    for each in later:
        if has(&each.read, unit) or is_barrier(each):
            return False
    for each in [word, *later]:
        if each is word or not has(&each.written, unit):
            if flow.tail_calls.get(each) or (<Word>flow.calls.get(each, word)).destination:
                return False  # it may be an argument of a callee in the file
            if has(&convention.arguments, unit) and (each in flow.calls or each in flow.tail_calls):
                return False
    for each in [word, *flow.after([word], held, flow.calls)]:
        if each is word or not (has(&each.written, unit) or each in flow.calls):
            if each.head is word.head and is_undefined_at(flow, convention, each, unit):
                return True
    return False


cdef bint is_undefined_at(ControlFlow flow, AbiUnits convention, Word last, int unit) except -1:
    """Whether control may leave after `last`, and the ABI does not need the register then."""
    if not has(&convention.temporaries, unit) or unit == convention.return_address:
        return False
    cdef bint is_result = has(&convention.first_results, unit)
    if last in flow.returns.get(last.head, ()):
        return not is_result
    # A jump through a register may stay in the function, or return from it.
    return last in flow.tail_calls and not (is_result and flow.tail_calls[last] is None)


cdef list zeroing(ControlFlow flow, list words):
    """Return the words that make a zero, or may copy one."""
    cdef Word word, later
    cdef TermRef result, zero = flow.code.terms.no_bits
    found = []
    for word in words:
        result = plain_result(flow.code, word)
        if result != NULL and (
            is_empty(word.read)
            or (result.kind == AND and (result.args[0] == zero or result.args[1] == zero))
            or (result.kind in (XOR, SUB) and result.args[0] == result.args[1])
        ):
            found.append(word)
    known = set(found)
    for word in found:
        for later in flow.after([word], word.written):
            if overlap(later.read, word.written) and later.head is word.head:
                if plain_result(flow.code, later) != NULL and later.uses == word.defs:
                    found += [later] * (later not in known)
                    known.add(later)
    return found


cdef TermRef plain_result(Version code, Word word) except? NULL:
    """Return what a word computes from registers and zeros alone, or else NULL."""
    if is_empty(word.written) or word.is_jump or is_barrier(word):
        return NULL
    if word.effect.loads or word.effect.reads_pc:
        return NULL
    cdef TermRef result = code.result(word)
    cdef int index
    if word.effect.input_count and result.kind == OPAQUE:  # a conversion, with its mode
        return result
    for index in range(word.effect.count):
        if is_immediate(word, index) and word.operand[index] != code.terms.no_bits:
            return NULL
    return result
