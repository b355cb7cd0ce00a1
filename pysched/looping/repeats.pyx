"""Computing only once what the copies of a loop have in common, such as `base + index`."""

from libc.stdint cimport int32_t

from pysched.flow.graph cimport Block, instruction_in
from pysched.flow.liveness cimport live_at
from pysched.looping.draft cimport block_in
from pysched.looping.finish cimport update_liveness
from pysched.looping.sums cimport is_computable
from pysched.passes.editor cimport Mark, mark_of
from pysched.passes.rename cimport Web, output_of, rename_web, web_of
from pysched.program.program cimport Instruction
from pysched.tables cimport target as t
from pysched.tables.registers cimport (
    NONE, RegisterSet, add_unit, has, no_registers, overlap, pop_unit, unite, without,
)


cdef enum:
    FURTHEST = 64  # instructions between the two


cdef int share_repeats(Draft draft) except -1 nogil:
    """Call this once the blocks are joined."""
    cdef int32_t opened, number, index, earlier
    update_liveness(draft)
    for opened in range(draft.open_count):
        number, index = draft.opened[opened], 1
        while index < block_in(draft, number).count:
            earlier = find_twin(draft, block_in(draft, number), index)
            index += earlier == NONE or not share(draft, number, earlier, index)
    return 0


cdef int32_t find_twin(Draft draft, const Block *block, int32_t index) noexcept nogil:
    """Return the position of an earlier instruction that gives the same value, or NONE."""
    cdef const Instruction *later = instruction_in(draft.graph, block, index)
    cdef const Instruction *other
    cdef const t.Row *row = &draft.graph.target.rows[later.row]
    cdef int32_t earlier, position
    if (
        row.flags or not is_computable(draft.graph.program, later)
        or output_of(draft.graph, later) == NONE
    ):
        return NONE
    for earlier in range(index - 1, max(index - FURTHEST, -1), -1):
        other = instruction_in(draft.graph, block, earlier)
        if overlap(other.defs, later.uses) or other.flags & (t.BARRIER | t.PINNED):
            break
        if other.row != later.row or not is_computable(draft.graph.program, other):
            continue
        for position in range(draft.graph.target.forms[row.form].operand_count):
            if (
                not row.outputs >> position & 1
                and other.operand[position] != later.operand[position]
            ):
                break
        else:
            return earlier
    return NONE


cdef int share(Draft draft, int32_t number, int32_t earlier, int32_t later) except -1 nogil:
    """Give both results one register that nothing between them writes, and delete the later."""
    cdef const Block *block = block_in(draft, number)
    cdef RegisterSet written = no_registers(), unused = draft.graph.functions[block.function].spare
    cdef int32_t index
    cdef int unit = output_of(draft.graph, instruction_in(draft.graph, block, earlier))
    cdef Mark mark = mark_of(draft.editor)
    for index in range(block.count):
        unused = without(
            unused,
            unite(
                instruction_in(draft.graph, block, index).defs,
                instruction_in(draft.graph, block, index).uses
            )
        )
        if earlier < index < later:
            written = unite(written, instruction_in(draft.graph, block, index).defs)
    if unit != NONE and has(&written, unit):
        unused = without(unused, block.live_in)
        unit = pop_unit(&unused)
        # The scheduler is left at least one register to rename into.
        if pop_unit(&unused) == NONE or not move_to(draft, number, earlier, unit):
            return False
    if unit == NONE or not move_to(draft, number, later, unit):
        draft.editor.undo(mark)
        return False
    draft.delete(number, later)
    return True


cdef int move_to(Draft draft, int32_t number, int32_t index, int unit) except -1 nogil:
    cdef const Block *block = block_in(draft, number)
    cdef RegisterSet choices = no_registers()
    cdef Web web
    if output_of(draft.graph, instruction_in(draft.graph, block, index)) == unit:
        return True
    add_unit(&choices, unit)
    if not web_of(
        draft.graph, &web, number, index, live_at(draft.graph, block, index + 1), choices
    ):
        return False
    return web.writers == 1 and web.count == 1 and rename_web(draft.editor, &web, unit)
