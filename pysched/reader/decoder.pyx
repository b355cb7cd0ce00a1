"""From bytes to instructions; see decoder.pxd."""

cimport cython

from pysched.base.registers cimport NONE, RegisterSet, count_ones, has, is_empty, pop_unit, unite
from pysched.base.storage cimport fetch, store
from pysched.program.instructions cimport accepts, derive, field_of, rule_of, start_instruction
from pysched.program.program cimport FIXED_OPERANDS, IS_NOP
from pysched.program.spelling cimport keyword_for
from pysched.tables.target cimport (
    IMMEDIATE_OPERAND, INDIRECT, JUMPS, KEYWORD_OPERAND, LACKED, MODE_SLOT, REGISTER_OPERAND,
    SYMBOLIC_SLOT, UNKNOWN_ROW, VARIABLE_SLOTS, Form, Row, RowAlias, evaluate, sign_extend,
)

from pysched.tables.variants import MISSING, variant_of


cpdef Decoder decoder_for(Target target, bint big_endian=False, variant=None):
    """Extensions may give one word different meanings, so it knows only those of `variant`."""
    variant = variant or variant_of(target)
    key = f"{'big' if big_endian else 'little'}-endian decoder {sorted(variant.names)}"
    if key not in target.derived:
        target.derived[key] = Decoder(target, big_endian, variant)
    return target.derived[key]


@cython.final
cdef class Decoder:
    def __init__(self, Target target, bint big_endian, variant):
        self.target, self.big_endian, self.arena = target, big_endian, Arena()
        self.modes = target.initial_modes & ~variant.clears | variant.sets
        cdef int32_t form, count = 0
        cdef Candidate *every = <Candidate *>self.arena.take(target.form_count * sizeof(Candidate))
        # What the processor has comes first, and then a special case before the general one.
        ranks = sorted([
            (
                target.forms[form].flags & LACKED, -count_ones(fixed_bits(target, form)),
                target.catalog.needs[form] != "", form,
            )
            for form in range(target.form_count)
            if is_decodable(&target.forms[form]) and variant.forms[form] != MISSING
        ])
        for _, _, _, form in ranks:
            every[count] = candidate_for(self, form)
            count += 1
        find_lengths(self, every, count)
        self.key_byte = min([
            (fill_buckets(self, every, count, byte), byte) for byte in range(self.shortest)
        ])[1]
        self.candidates = <Candidate *>self.arena.take(
            fill_buckets(self, every, count, self.key_byte) * sizeof(Candidate)
        )
        fill_buckets(self, every, count, self.key_byte)

    cdef int decode(
        self, const uint8_t *code, Py_ssize_t available, Instruction *out
    ) noexcept nogil:
        """Fill `out`, and return its size, which is from 1 to `available`.

        A short encoding gives its full row, and stays in `form`. A branch's operand is its
        distance. What matches no form has UNKNOWN_ROW.
        """
        cdef int64_t values[VARIABLE_SLOTS]
        cdef int index, size = min(available, <Py_ssize_t>LONGEST_WORD)
        cdef uint64_t window = fetch(<const char *>code, size, False)
        cdef const Candidate *candidate
        cdef int key = window >> 8 * self.key_byte & 255
        for index in range(self.first[key], self.first[key + 1]):
            candidate = &self.candidates[index]
            if window & candidate.mask == candidate.bits and candidate.size <= available:
                if self.read_operands(candidate.form, self.word_at(code, candidate.size), values):
                    build(self.target, candidate.form, values, out)
                    out.modes = self.modes
                    return out.size
        start_instruction(self.target, out, UNKNOWN_ROW)
        out.flags |= LACKED | FIXED_OPERANDS
        candidate = self.lengths
        while candidate.size > self.shortest and window & candidate.mask != candidate.bits:
            candidate += 1
        out.size = min(<Py_ssize_t>candidate.size, available)
        return out.size

    cdef uint64_t word_at(self, const uint8_t *code, int size) noexcept nogil:
        return fetch(<const char *>code, size, self.big_endian)

    cdef bint read_operands(self, int32_t form, uint64_t word, int64_t *values) noexcept nogil:
        """Whether `word` holds legal operands of `form`. `values` has VARIABLE_SLOTS."""
        values[MODE_SLOT], values[SYMBOLIC_SLOT] = self.modes, 0
        return (
            extract(self.target, &self.target.forms[form], word, False, values)
            or extract(self.target, &self.target.forms[form], word, True, values)
        )


cdef bint is_unusual(Target target, const Instruction *instruction) noexcept nogil:
    """Whether it is something that data decodes to, and that programs hardly hold."""
    cdef const Row *row = &target.rows[instruction.row]
    cdef int position
    if instruction.flags & LACKED:
        return True
    if instruction.flags & JUMPS:
        return instruction.flags & INDIRECT and row.inputs and is_empty(instruction.uses)
    if row.base != NONE and has(&target.abi.zeros, instruction.operand[row.base]):
        return True
    if row.outputs and is_empty(instruction.defs):  # only the plain nop throws its result away
        for position in range(target.forms[row.form].operand_count):
            if rule_of(target, instruction.row, position).kind == IMMEDIATE_OPERAND:
                return instruction.operand[position] != 0 or not instruction.flags & IS_NOP
        return True
    return False


cdef int64_t destination_of(
    Target target, const Instruction *jump, int64_t address
) noexcept nogil:
    """Return where a direct jump at `address` goes. An absolute one stays in its own region."""
    cdef int position = target.rows[jump.row].destination
    cdef const OperandRule *rule = rule_of(target, jump.row, position)
    if rule.relative:
        # On a processor with delay slots, distances count from the slot.
        return address + jump.operand[position] + target.delay_slots * jump.size
    return (address + jump.size) >> width_of(rule) << width_of(rule) | jump.operand[position]


cdef inline bint is_decodable(const Form *form) noexcept nogil:
    return 0 < form.size <= LONGEST_WORD and (form.row != NONE or form.pattern != NONE)


cdef inline uint64_t low_bits(int count) noexcept nogil:
    return (<uint64_t>2 << count - 1) - 1 if count else 0


cdef inline int width_of(const OperandRule *rule) noexcept nogil:
    cdef int piece, width = 0
    for piece in range(rule.piece_count):
        width = max(width, rule.piece_source[piece] + rule.piece_width[piece])
    return width


cdef uint64_t fixed_bits(Target target, int32_t index) noexcept nogil:
    cdef const Form *form = &target.forms[index]
    cdef uint64_t mask = low_bits(8 * form.size)
    cdef int position
    for position in range(form.operand_count):
        mask &= ~field_of(&target.rules[form.rule[position]], -1)
    return mask


cdef Candidate candidate_for(Decoder decoder, int32_t form) noexcept nogil:
    cdef char mask[LONGEST_WORD]
    cdef char bits[LONGEST_WORD]
    cdef int size = decoder.target.forms[form].size
    cdef uint64_t fixed = fixed_bits(decoder.target, form)
    store(mask, fixed, size, decoder.big_endian)
    store(bits, decoder.target.forms[form].bits & fixed, size, decoder.big_endian)
    return Candidate(fetch(mask, size, False), fetch(bits, size, False), form, size)


cdef void find_lengths(Decoder decoder, const Candidate *every, int32_t count) noexcept nogil:
    """Learn how long an unknown instruction is from the bits that known ones agree on."""
    cdef Candidate *shared = decoder.lengths
    cdef int size, index
    for size in range(LONGEST_WORD, 0, -1):
        for index in range(count):
            if every[index].size == size:
                if shared.size == 0:
                    shared[0] = every[index]
                shared.mask &= every[index].mask & ~(shared.bits ^ every[index].bits)
                shared.bits &= shared.mask
        if shared.size:
            decoder.shortest = size
            if size > 1:
                shared += 1


cdef int32_t fill_buckets(
    Decoder decoder, const Candidate *every, int32_t count, int byte
) noexcept nogil:
    """List the candidates for each value of `byte`, once there is room. Return their total."""
    cdef int32_t value, index, total = 0
    for value in range(256):
        for index in range(count):
            if (value ^ every[index].bits >> 8 * byte) & every[index].mask >> 8 * byte & 255 == 0:
                if decoder.candidates != NULL:
                    decoder.candidates[total] = every[index]
                total += 1
        decoder.first[value + 1] = total
    return total


cdef bint extract(
    Target target, const Form *form, uint64_t word, bint widen, int64_t *values
) noexcept nogil:
    """With `widen`, a field that is narrower than its operand's range repeats its top bit."""
    cdef const OperandRule *rule
    cdef RegisterSet allowed
    cdef int64_t value
    cdef int position, piece
    for position in range(form.operand_count):
        rule = &target.rules[form.rule[position]]
        value = 0
        for piece in range(rule.piece_count):
            value |= (
                word >> rule.piece_position[piece] & low_bits(rule.piece_width[piece])
            ) << rule.piece_source[piece]
        if rule.unpacked != NONE:
            values[position] = value
            value = evaluate(target.terms, rule.unpacked, values, 64) + rule.first_unit
        elif rule.kind == REGISTER_OPERAND:
            allowed = rule.allowed
            value = value + rule.first_unit if rule.piece_count else pop_unit(&allowed)
        elif rule.is_signed and rule.piece_count:
            value = sign_extend(value, width_of(rule))
        elif widen and rule.piece_count and rule.high >> width_of(rule) > 0:
            value = sign_extend(value, width_of(rule)) & rule.high
        if not accepts(rule, value):
            if rule.kind != KEYWORD_OPERAND or keyword_for(target, rule, value) == NONE:
                return False
        values[position] = value
    return form.when == NONE or evaluate(target.terms, form.when, values, 64)


cdef void build(
    Target target, int32_t index, const int64_t *values, Instruction *out
) noexcept nogil:
    cdef const Form *form = &target.forms[index]
    cdef const RowAlias *meaning = NULL if form.row != NONE else &target.patterns[form.pattern]
    cdef int position, source
    start_instruction(target, out, form.row if meaning == NULL else meaning.row)
    for position in range(target.forms[out.form].operand_count):
        source = position if meaning == NULL else meaning.source[position]
        out.operand[position] = <int32_t>(
            meaning.fixed[position] if source == NONE else values[source]
        )
    derive(target, out)
    out.form, out.size = index, form.size
    out.flags |= form.flags
    if not out.flags and is_empty(unite(out.uses, out.defs)):
        out.flags |= IS_NOP
