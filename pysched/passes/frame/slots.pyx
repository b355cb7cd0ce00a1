"""The slots of a frame that are as good as registers; see slots.pxd."""

from libc.string cimport memset

from pysched.base.registers cimport NONE, count_trailing_zeros, drop_unit, has, unite, without
from pysched.flow.graph cimport instruction_in
from pysched.flow.wiping cimport names_protector
from pysched.passes.loops.synthesis cimport find_toolkit, synthesise
from pysched.program cimport program as p
from pysched.tables cimport target as t


cdef enum:
    UNUSED = 0
    MIXED = -1


cdef void map_slots(Graph graph, const Function *function, SlotMap *slots) noexcept nogil:
    cdef const Instruction *access
    cdef const t.Row *row
    cdef int32_t index, position, depth, top, kind, slack
    memset(slots, UNUSED, sizeof(SlotMap))
    for index in range(function.first_block, function.end_block):
        for position in range(graph.blocks[index].count):
            access = instruction_in(graph, &graph.blocks[index], position)
            # A canary is only of use in memory.
            if access.reference != NONE and names_protector(graph, access):
                memset(slots, MIXED, sizeof(SlotMap))
                return
            if access.region < p.SHARED_FRAME:
                continue
            row, kind = &graph.target.rows[access.row], kind_of(graph, access)
            slack = 0 if row.access_is_exact else row.access_bytes - 1
            top = max(-access.frame_offset - row.access_bytes, 0)
            for depth in range(top, min(slack - access.frame_offset, <int>MAPPED_BYTES)):
                slots.owner[depth] = kind if slots.owner[depth] in (UNUSED, kind) else MIXED


cdef int32_t kind_of(Graph graph, const Instruction *access) noexcept nogil:
    cdef int size = graph.target.rows[access.row].access_bytes, unit = data_of(graph, access)
    if access.region != p.PRIVATE_FRAME or unit == NONE:
        return MIXED
    if not size <= -access.frame_offset <= MAPPED_BYTES:
        return MIXED
    return -access.frame_offset << 16 | size << 8 | (unit + 1 if access.flags & p.SAVES else 0)


cdef bint uses_whole_slot(
    Graph graph, const SlotMap *slots, const Instruction *access
) noexcept nogil:
    cdef int32_t byte, kind = kind_of(graph, access) if access.region == p.PRIVATE_FRAME else MIXED
    for byte in range(0 if kind == MIXED else graph.target.rows[access.row].access_bytes):
        if slots.owner[-access.frame_offset - 1 - byte] != kind:
            return False
    return kind != MIXED


cdef int data_of(Graph graph, const Instruction *access) noexcept nogil:
    """Return the general register that it loads or stores, if that is all that it does."""
    cdef const t.Row *row = &graph.target.rows[access.row]
    cdef unsigned data = (row.inputs | row.outputs) & ~(1 << row.base)
    if row.flags & ~t.NO_SLOT not in (t.LOADS, t.STORES) or not row.access_is_exact:
        return NONE
    if not data or data & (data - 1) or row.inputs & row.outputs or row.offset == NONE:
        return NONE
    cdef int unit = access.operand[count_trailing_zeros(data)]
    return unit if has(&graph.general, unit) else NONE


cdef bint is_full_width(Graph graph, const Instruction *access) noexcept nogil:
    return 8 * graph.target.rows[access.row].access_bytes == graph.target.bits


cdef RegisterSet steady_registers(Graph graph, const Function *function) noexcept nogil:
    """Return the general registers that neither a handler nor the assembler may change."""
    cdef const t.AbiRegisters *abi = &graph.target.abi
    cdef RegisterSet steady = without(
        graph.general, unite(abi.zeros, unite(abi.reserved, function.reserved))
    )
    drop_unit(&steady, abi.temporary if function.lends_temporary else NONE)
    return steady


cdef int position_in(const Block *block, int32_t instruction) noexcept nogil:
    cdef int position
    for position in range(block.count):
        if block.entries[position].instruction == instruction:
            return position
    return NONE


cdef int put(Context ctx, int32_t block, int position, int32_t instruction) except -1 nogil:
    ctx.graph.insert(ctx.cost.take_out(block), position, instruction)
    return ctx.cost.refresh(block)


cdef int take(Context ctx, int32_t block, int32_t instruction) except -1 nogil:
    cdef int position = position_in(&ctx.graph.blocks[block], instruction)
    ctx.editor.delete(ctx.cost.take_out(block), position)
    return ctx.cost.refresh(block)


cdef int32_t new_move(Context ctx, int32_t model, int output, int source) except -2 nogil:
    """Return a move that is spelt like `model`, or NONE if the target has none."""
    cdef Instruction move
    if not synthesise(
        ctx.graph.target, &move, &ctx.graph.program.instructions[model],
        find_toolkit(ctx.graph.target).add_number[0], output, source, 0,
    ):
        return NONE
    return ctx.graph.program.add_instruction(move)
