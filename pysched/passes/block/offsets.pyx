"""Folding `pointer = base + constant` into the accesses that use it.

Inline assembly takes each address in a register, so compilers leave one of these for every field.
"""

from libc.stdint cimport int64_t

from pysched.base.registers cimport NONE, RegisterSet, has, unite
from pysched.flow.graph cimport Block, Graph, instruction_in
from pysched.flow.liveness cimport live_at
from pysched.passes.context.editor cimport Editor, Mark, gained, mark_of
from pysched.passes.context.rename cimport output_of
from pysched.program cimport program as p
from pysched.program.instructions cimport (
    accepts, commit_operands, copied_register, operand_units, replace_register, rule_of,
)
from pysched.program.program cimport Instruction
from pysched.tables cimport target as t


cdef enum:
    FURTHEST_USE = 32
    FIXED = t.PINNED | t.TRAPS | p.SAVES | p.ANCHORED | p.STAYS_IN_BLOCK | p.UNRESOLVED


cdef int fold_offsets(Context ctx, int32_t index) except -1 nogil:
    cdef int32_t position, folded = 0
    for position in range(ctx.graph.blocks[index].count - 2, -1, -1):
        folded += try_folding(ctx, index, position)
    return folded


cdef int try_folding(Context ctx, int32_t index, int32_t position) except -1 nogil:
    cdef const Block *block = &ctx.graph.blocks[index]
    cdef const Instruction *addition = instruction_in(ctx.graph, block, position)
    cdef int64_t constant
    if addition.flags & FIXED or ctx.graph.target.rows[addition.row].addend == NONE:
        return False
    cdef int base = copied_register(ctx.graph.target, addition, &constant)
    cdef int pointer = output_of(ctx.graph, addition)
    if base == NONE or pointer == NONE or base == pointer or not has(&addition.uses, base):
        return False
    if may_hold_frame(ctx.graph, block, base) or may_hold_frame(ctx.graph, block, pointer):
        return False
    cdef int32_t user, last = last_access(ctx.graph, block, position, pointer, base)
    if last == NONE:
        return False
    ctx.editor.commit()
    cdef Mark mark = mark_of(ctx.editor)
    for user in range(position + 1, last + 1):
        if has(&instruction_in(ctx.graph, block, user).uses, pointer):
            if not rebase(ctx.editor, block.entries[user].instruction, pointer, base, constant):
                ctx.editor.undo(mark)
                return False
    ctx.editor.delete(ctx.cost.take_out(index), position)
    ctx.cost.refresh(index)
    if gained(ctx.editor, mark):
        return True
    ctx.editor.undo(mark)
    return False


cdef bint may_hold_frame(Graph graph, const Block *block, int unit) noexcept nogil:
    """What is known of the frame's accesses depends on the registers that they go through."""
    return unit == graph.target.abi.stack_pointer or (
        unit == graph.target.abi.frame_pointer
        and graph.functions[block.function].uses_frame_pointer
    )


cdef int32_t last_access(
    Graph graph, const Block *block, int32_t position, int pointer, int base
) noexcept nogil:
    """Return the pointer's last use, if all are as a base and `base` holds until then; or NONE."""
    cdef const Instruction *user
    cdef const t.Row *row
    cdef RegisterSet others
    cdef int32_t last = NONE
    for position in range(position + 1, min(position + FURTHEST_USE, block.count)):
        user = instruction_in(graph, block, position)
        row = &graph.target.rows[user.row]
        if user.flags & t.BARRIER:
            return NONE
        if has(&user.uses, pointer):
            if row.base == NONE or row.offset == NONE or user.flags & FIXED:
                return NONE
            others = unite(
                row.fixed_uses, operand_units(graph.target, user, row.inputs & ~(1 << row.base))
            )
            if user.part_count or user.reference != NONE or has(&others, pointer):
                return NONE
            last = position
        if has(&user.defs, pointer):
            return last
        if has(&user.defs, base):
            break
    if last == NONE:
        return NONE
    others = live_at(graph, block, last + 1)
    return NONE if has(&others, pointer) else last


cdef int rebase(
    Editor editor, int32_t number, int pointer, int base, int64_t constant
) except -1 nogil:
    cdef Instruction *access = editor.instruction(number)
    cdef const t.Row *row = &editor.target.rows[access.row]
    constant += access.operand[row.offset]
    if not accepts(rule_of(editor.target, access.row, row.offset), constant):
        return False
    access.operand[row.offset] = constant
    return (
        replace_register(editor.target, access, 1 << row.base, pointer, base)
        and commit_operands(editor.target, access)
    )
