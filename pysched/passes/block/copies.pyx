"""Taking out moves that change nothing, or whose two registers can be one."""

from pysched.base.registers cimport NONE, RegisterSet, add_unit, has, no_registers
from pysched.flow.graph cimport Block, Graph, instruction_in
from pysched.flow.liveness cimport live_at
from pysched.passes.context.editor cimport Mark, gained, mark_of
from pysched.passes.context.rename cimport (
    Web, add_reaching, add_writer, complete_web, moved_register, output_of, rename_web, start_web,
)
from pysched.program.program cimport Instruction
from pysched.tables.target cimport PINNED


cdef enum:
    LONGEST_BLOCK = 256


cdef int remove_copies(Context ctx, int32_t index) except -1 nogil:
    cdef const Block *block = &ctx.graph.blocks[index]
    cdef int32_t position = 0, removed = 0
    if block.count > LONGEST_BLOCK:
        return 0
    while position < block.count:
        if try_removing(ctx, index, position):
            removed += 1
            position = 0
        else:
            position += 1
    return removed


cdef int try_removing(Context ctx, int32_t index, int32_t position) except -1 nogil:
    cdef const Instruction *copy = instruction_in(ctx.graph, &ctx.graph.blocks[index], position)
    cdef int source = moved_register(ctx.graph, copy), attempt
    cdef bint is_idle = (copy.keeps_stack and not copy.flags & PINNED) or has(&copy.defs, source)
    if source == NONE and not is_idle:
        return False
    # A move to itself may be there for its time, and only the ABI says what a call preserves.
    if is_idle and not ctx.graph.functions[ctx.graph.blocks[index].function].follows_abi:
        return False
    ctx.editor.commit()
    cdef Mark mark = mark_of(ctx.editor)
    for attempt in range(1 if is_idle else 2):
        if delete_copy(ctx, index, position) if is_idle else (
            merge_copy(ctx, index, position, attempt)
        ):
            ctx.reschedule(index, 0)
            if gained(ctx.editor, mark):
                return True
            ctx.editor.undo(mark)
    return False


cdef int merge_copy(Context ctx, int32_t index, int32_t position, bint of_source) except -1 nogil:
    """Give the value on one side of a move the other's register, and delete the move."""
    cdef const Instruction *copy = instruction_in(ctx.graph, &ctx.graph.blocks[index], position)
    cdef int source = moved_register(ctx.graph, copy)
    cdef Web web
    if has(&copy.defs, source):
        return delete_copy(ctx, index, position)
    if source == NONE or not find_web(ctx.graph, &web, index, position, of_source):
        return False
    if not rename_web(ctx.editor, &web, web.twin):
        return False
    delete_copy(ctx, index, position)
    retime(ctx, &web, index)
    return True


cdef int delete_copy(Context ctx, int32_t index, int32_t position) except -1 nogil:
    ctx.editor.delete(ctx.cost.take_out(index), position)
    ctx.cost.refresh(index)
    return True


cdef bint find_web(
    Graph graph, Web *web, int32_t index, int32_t position, bint of_source
) noexcept nogil:
    """Find the web on one side of the move, if it can take the other side's register."""
    cdef const Block *block = &graph.blocks[index]
    cdef const Instruction *copy = instruction_in(graph, block, position)
    cdef int source = moved_register(graph, copy), result = output_of(graph, copy)
    cdef RegisterSet only = no_registers(), spare = graph.functions[block.function].spare
    if result == NONE or not has(&spare, result) or has(&graph.target.abi.reserved, source):
        return False
    if (
        source == graph.target.abi.frame_pointer
        and graph.functions[block.function].uses_frame_pointer
    ):
        return False
    if source == graph.target.abi.temporary and graph.functions[block.function].lends_temporary:
        return False
    add_unit(&only, result if of_source else source)
    if of_source:
        start_web(web, source, only, result)
        return (
            has(&spare, source) and add_reaching(graph, web, index, position)
            and complete_web(graph, web)
        )
    cdef RegisterSet live = live_at(graph, block, position + 1)
    start_web(web, result, only, source)
    return (
        has(&live, result) and add_writer(graph, web, index, position, live)
        and complete_web(graph, web) and (web.writers == 0 or has(&spare, source))
    )


cdef int retime(Context ctx, const Web *web, int32_t done) except -1 nogil:
    """Readers in other blocks may now wait for another writer."""
    cdef int span
    for span in range(web.count):
        if web.spans[span].block != done:
            ctx.cost.take_out(web.spans[span].block)
            ctx.cost.refresh(web.spans[span].block)
    return 0
