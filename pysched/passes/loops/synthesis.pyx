"""Making instructions by what they should do; see synthesis.pxd."""

from pysched.base.registers cimport (
    NONE, RegisterSet, count_ones, count_trailing_zeros, has, is_empty, pop_unit, unite,
)
from pysched.program cimport program as p
from pysched.program.instructions cimport (
    accepts, commit_operands, operand_units, rule_of, start_instruction,
)
from pysched.tables cimport target as t


cdef enum:
    ANY_SIZE = 255
    BRANCHES = t.JUMPS | t.CONDITIONAL


cdef const Term *core_of(Target target, int row, bint *is_narrow) noexcept nogil:
    """Return the row's result or condition if it is one operation on two operands, or NULL."""
    cdef const t.Row *entry = &target.rows[row]
    cdef int32_t root = entry.condition if entry.flags & t.JUMPS else entry.result
    if root == NONE:
        return NULL
    cdef const Term *term = &target.terms[root]
    is_narrow[0] = term.operator == t.SEXT and target.terms[term.right].operator == t.NUMBER and (
        target.terms[term.right].value == 32
    )
    if is_narrow[0]:
        term = &target.terms[term.left]
    if term.operator < t.ADD or term.right == NONE:
        return NULL
    if (
        target.terms[term.left].operator != t.VARIABLE
        or target.terms[term.right].operator != t.VARIABLE
    ):
        return NULL
    return term


cdef Toolkit find_toolkit(Target target) noexcept nogil:
    cdef Toolkit kit
    cdef const t.Row *row
    cdef const Term *term
    cdef RegisterSet zeros = target.abi.zeros
    cdef bint is_narrow = False
    cdef int index, registers
    for index in range(2):
        kit.add[index] = kit.subtract[index] = kit.add_number[index] = NONE
    kit.mask = kit.if_equal = kit.if_unequal = kit.jump = NONE
    kit.zero = pop_unit(&zeros)
    for index in range(target.row_count - 1, 0, -1):  # so the first that is declared wins
        row, term = &target.rows[index], core_of(target, index, &is_narrow)
        registers = count_ones(row.inputs)
        if not is_empty(unite(row.fixed_uses, row.fixed_defs)):
            continue
        if row.flags & ~(t.CALLS | t.NO_SLOT | t.READS_PC) == t.JUMPS:
            kit.jump = index if rule_of(target, index, row.destination).relative else kit.jump
        elif term == NULL:
            continue
        elif row.flags & ~(t.NO_SLOT | t.READS_PC) == BRANCHES and registers == 2:
            kit.if_equal = index if term.operator == t.EQ else kit.if_equal
            kit.if_unequal = index if term.operator == t.NE else kit.if_unequal
        elif row.flags or not row.inputs >> target.terms[term.left].value & 1:
            continue
        elif term.operator == t.ADD and registers == 2:
            kit.add[is_narrow] = index
        elif term.operator == t.ADD:
            kit.add_number[is_narrow] = index
        elif term.operator == t.SUB and registers == 2:
            kit.subtract[is_narrow] = index
        elif term.operator == t.AND and registers == 1 and not is_narrow:
            kit.mask = index
    if kit.jump == NONE:
        kit.jump = kit.if_equal  # on the zero register
    return kit


cdef bint synthesise(
    Target target, Instruction *made, const Instruction *model, int row, int output, int64_t left,
    int64_t right
) noexcept nogil:
    """Make `output = left <row> right`, spelt like `model`. False if it cannot be encoded."""
    cdef bint is_narrow
    if row == NONE:
        return False
    cdef const Term *term = core_of(target, row, &is_narrow)
    start_instruction(target, made, row)
    made.statement, made.modes, made.spelling = model.statement, model.modes, model.spelling
    made.flags |= p.IS_COPY
    made.size = ANY_SIZE
    if (
        target.rows[row].outputs
        and not place(target, made, count_trailing_zeros(target.rows[row].outputs), output)
    ):
        return False
    if term != NULL and not (
        place(target, made, target.terms[term.left].value, left)
        and place(target, made, target.terms[term.right].value, right)
    ):
        return False
    if not commit_operands(target, made):
        return False
    if made.flags & t.JUMPS:  # its label, which comes later, rules out a short form
        made.size = target.forms[made.form].size
    return True


cdef inline bint place(
    Target target, Instruction *made, int position, int64_t operand
) noexcept nogil:
    made.operand[position] = operand
    return accepts(rule_of(target, made.row, position), operand)


cdef bint add_to_constant(
    Target target, Instruction *user, int unit, int64_t change, bint only_narrow
) noexcept nogil:
    """Add `change` to the constant that `user` adds to `unit`, which it reads for nothing else."""
    cdef const t.Row *row = &target.rows[user.row]
    cdef bint is_narrow = False
    cdef const Term *term = core_of(target, user.row, &is_narrow)
    cdef int base = row.base, offset = row.offset
    if base == NONE:
        if term == NULL or term.operator != t.ADD or count_ones(row.inputs) != 1:
            return False
        base, offset = target.terms[term.left].value, target.terms[term.right].value
    if offset == NONE or row.inputs >> offset & 1 or user.reference != NONE or user.part_count:
        return False
    if (
        user.flags & (t.TRAPS | t.PINNED | p.UNRESOLVED)
        or (only_narrow and (row.base != NONE or not is_narrow))
    ):
        return False
    cdef RegisterSet others = unite(
        row.fixed_uses, operand_units(target, user, row.inputs & ~(1 << base))
    )
    if user.operand[base] != unit or has(&others, unit):
        return False
    user.size = ANY_SIZE
    return (
        place(target, user, offset, user.operand[offset] + change) and commit_operands(target, user)
    )
