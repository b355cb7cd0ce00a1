"""Breaking a block's false dependences, by spreading its values over the spare registers."""

from pysched.base.registers cimport (
    MAX_UNITS, NONE, RegisterSet, add_unit, drop_unit, has, is_empty, no_registers, pop_unit, unite,
)
from pysched.flow.graph cimport Block, Graph, instruction_in
from pysched.flow.liveness cimport live_at, live_before, live_out
from pysched.passes.context.editor cimport Editor, Mark, gained, mark_of
from pysched.passes.context.rename cimport Web, output_of, rename_web, web_of
from pysched.program.program cimport Instruction


cdef enum:
    FAR = 48   # a reuse this many instructions later holds nothing back
    NEAR = 10  # how far back earlier uses of a register count


cdef int spread_registers(Context ctx, int32_t index, int variants) except -1 nogil:
    """Rename and reschedule a block, and keep that if it costs less."""
    cdef const Block *block = &ctx.graph.blocks[index]
    cdef Mark mark = mark_of(ctx.editor)
    if block.count < 3 or ctx.cost.waste(block) <= 0:
        return False
    if (
        rename_apart(ctx.editor, index) and ctx.reschedule(index, variants)
        and gained(ctx.editor, mark)
    ):
        mark = mark_of(ctx.editor)
        restore_names(ctx.editor, index)
        if ctx.graph.target.costs.has_rules:  # under which overwriting a register may wait
            ctx.cost.take_out(index)
            ctx.cost.refresh(index)
            if ctx.editor.totals.cost > mark.totals.cost + 1e-7:
                ctx.editor.undo(mark)
        return True
    ctx.editor.undo(mark)
    return False


cdef int rename_apart(Editor editor, int32_t number) except -1 nogil:
    """Going backwards, give each value the free register that is mentioned furthest from it."""
    cdef const Block *block = &editor.graph.blocks[number]
    cdef RegisterSet units, live = live_out(editor.graph, block)
    cdef RegisterSet spare = editor.graph.functions[block.function].spare
    cdef int32_t next_write[MAX_UNITS]
    cdef Instruction *instruction
    cdef Web web
    cdef int32_t index, old, new, renamed = 0
    for index in range(MAX_UNITS):
        next_write[index] = block.count + FAR
    for index in range(block.count - 1, -1, -1):
        instruction = instruction_in(editor.graph, block, index)
        old = output_of(editor.graph, instruction)
        if old != NONE:
            instruction.former_output = old
            units = recently_mentioned(editor.graph, block, index)
            if (
                (next_write[old] - index < FAR or has(&units, old))
                and web_of(editor.graph, &web, number, index, live, spare)
            ):
                new = least_crowded(web.choices, old, index, next_write, units)
                if new != old and rename_web(editor, &web, new):
                    live = relive(editor.graph, block, index, &web, live)
                    renamed += 1
        live = live_before(editor.graph, instruction, live)
        units = instruction.defs
        while not is_empty(units):
            next_write[pop_unit(&units)] = index
    return renamed


cdef inline RegisterSet relive(
    Graph graph, const Block *block, int32_t index, const Web *web, RegisterSet live
) noexcept nogil:
    """Return what is live after `index`, now that its web has a new name."""
    if web.count > 1:
        return live_at(graph, block, index + 1)
    drop_unit(&live, web.unit)
    return live


cdef RegisterSet recently_mentioned(Graph graph, const Block *block, int32_t index) noexcept nogil:
    """Return the registers whose earlier use would hold a write at `index` back."""
    cdef RegisterSet units = no_registers()
    cdef const Instruction *earlier
    cdef int32_t position
    for position in range(max(index - NEAR, 0), index):
        earlier = instruction_in(graph, block, position)
        units = unite(units, unite(earlier.uses, earlier.defs))
    return units


cdef int least_crowded(
    RegisterSet choices, int old, int32_t index, const int32_t *next_write, RegisterSet recent
) noexcept nogil:
    cdef int unit = old, best = old, score, best_score = -FAR
    while unit != NONE:
        score = min(next_write[unit] - index, <int>FAR) - (2 * NEAR if has(&recent, unit) else 0)
        if score > best_score:
            best, best_score = unit, score
        unit = pop_unit(&choices)
    return best


cdef int restore_names(Editor editor, int32_t number) except -1 nogil:
    """Give back each name that the new order leaves free, so that fewer lines change."""
    cdef const Block *block = &editor.graph.blocks[number]
    cdef RegisterSet choices, live = live_out(editor.graph, block)
    cdef const Instruction *instruction
    cdef Web web
    cdef int32_t index, unit
    for index in range(block.count - 1, -1, -1):
        instruction = instruction_in(editor.graph, block, index)
        unit, choices = output_of(editor.graph, instruction), no_registers()
        if unit != NONE and unit != instruction.former_output:
            add_unit(&choices, instruction.former_output)
            if web_of(editor.graph, &web, number, index, live, choices):
                if rename_web(editor, &web, instruction.former_output):
                    live = relive(editor.graph, block, index, &web, live)
        live = live_before(editor.graph, instruction, live)
    return 0
