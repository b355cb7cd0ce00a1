"""Keeping branches within their reach; see reach.pxd."""

cimport cython
from libc.stdint cimport int64_t

from pysched.flow.graph cimport TAKEN, Block
from pysched.passes.editor cimport mark_of
from pysched.program.instructions cimport match_pattern, rule_of
from pysched.tables.registers cimport NONE
from pysched.tables.target cimport COMPRESS_MODE, VARIABLE_SLOTS, OperandRule, Target


cdef enum:
    MOST_ROUNDS = 8
    HOPELESS = 1 << 20  # bytes, for a branch that no assembler would lengthen


@cython.final
cdef class Snapshot:
    def __init__(self, Graph graph):
        self.graph = graph
        self.saved = Editor(graph)

    cdef int take(self, const Function *function) except -1 nogil:
        cdef int32_t index, position
        cdef const Block *block
        self.size = relaxed_size(self.graph, function, &self.is_taken)
        # The passes' own copies must not move the array under the saved addresses.
        self.saved.make_room(self.size if self.is_taken else 0)
        self.mark = mark_of(self.saved)
        for index in range(function.first_block, function.end_block if self.is_taken else 0):
            block = self.saved.block(index)
            for position in range(block.count):
                self.saved.instruction(block.entries[position].instruction)
        self.instructions = self.graph.program.instructions
        return 0

    cdef int restore_if_grown(self, const Function *function) except -1 nogil:
        cdef bint unused
        if not self.is_taken:
            return False
        cdef int32_t growth = relaxed_size(self.graph, function, &unused) - self.size
        if growth > self.credit and self.instructions == self.graph.program.instructions:
            self.saved.undo(self.mark)
            return True
        self.credit -= growth
        return False


cdef int32_t relaxed_size(Graph graph, const Function *function, bint *is_at_risk) noexcept nogil:
    """Return its bytes once each branch has the encoding that it needs. Sets each `address`."""
    cdef int32_t index, address = 0, total = -1
    cdef Block *block
    is_at_risk[0] = False
    for index in range(function.first_block, function.end_block):
        graph.blocks[index].address = address
        address += own_bytes(graph, &graph.blocks[index])
    for _ in range(MOST_ROUNDS):
        if total == address:
            break
        total, address = address, 0
        for index in range(function.first_block, function.end_block):
            block = &graph.blocks[index]
            block.growth = growth_of(graph, block, total, is_at_risk)
        for index in range(function.first_block, function.end_block):
            block = &graph.blocks[index]
            block.address = address
            address += own_bytes(graph, block) + block.growth
    return address


cdef inline int32_t own_bytes(Graph graph, const Block *block) noexcept nogil:
    return block.bytes + graph.target.forms[0].size * (block.edge_nops[0] + block.edge_nops[1])


cdef int32_t growth_of(
    Graph graph, const Block *block, int32_t total, bint *is_at_risk
) noexcept nogil:
    """Return how much longer, or shorter, the block's jump is than its `size` says."""
    if (
        block.successor[TAKEN] == NONE
        or graph.blocks[block.successor[TAKEN]].function != block.function
    ):
        return 0
    cdef const Instruction *jump = &graph.program.instructions[block.jump]
    cdef int position = graph.target.rows[jump.row].destination
    if (
        jump.part_count or position == NONE
        or not rule_of(graph.target, jump.row, position).relative
    ):
        return 0
    cdef const OperandRule *rule = rule_of(graph.target, jump.row, position)
    cdef int32_t own = block.address + block.bytes - jump.size
    cdef int64_t distance = graph.blocks[block.successor[TAKEN]].address - own
    cdef int32_t shorter = short_size(graph.target, jump, position, distance)
    if jump.modes & COMPRESS_MODE or total > rule.high:
        is_at_risk[0] = True
    if not rule.low <= distance <= rule.high:
        return HOPELESS if graph.target.delay_slots else <int>jump.size
    return shorter - jump.size if shorter else 0


cdef int32_t short_size(
    Target target, const Instruction *jump, int position, int64_t distance
) noexcept nogil:
    cdef int64_t values[VARIABLE_SLOTS]
    cdef int32_t pattern = target.rows[jump.row].first_short if jump.modes & COMPRESS_MODE else NONE
    cdef Instruction resolved = jump[0]
    resolved.operand[position] = distance & -2
    while pattern != NONE:
        if match_pattern(target, pattern, &resolved, NONE, values):
            return target.forms[target.patterns[pattern].form].size
        pattern = target.patterns[pattern].next
    return 0
