# Which registers hold a value that may still be needed. The sets may be too large, never too small.
#
# A block's `exit_reads` are read by whatever runs after it beyond the graph's edges (a callee, the
# caller, a jump table's targets); its `exit_kills` are those that its call leaves undefined.

from pysched.base.registers cimport NONE, RegisterSet, common, no_registers, unite, without
from pysched.flow.graph cimport Block, Graph, instruction_in
from pysched.program.program cimport Instruction
from pysched.tables.target cimport BARRIER


cdef int find_liveness(Graph graph) except -1


cdef inline RegisterSet live_out(Graph graph, const Block *block) noexcept nogil:
    cdef RegisterSet live = no_registers()
    cdef int way
    for way in range(2):
        if block.successor[way] != NONE:
            live = unite(live, graph.blocks[block.successor[way]].live_in)
    return unite(without(live, block.exit_kills), block.exit_reads)


cdef inline RegisterSet live_before(
    Graph graph, const Instruction *instruction, RegisterSet live
) noexcept nogil:
    if instruction.flags & BARRIER:
        return graph.target.abi.everything
    return unite(without(live, instruction.defs), instruction.uses)


cdef inline RegisterSet live_at(Graph graph, const Block *block, int index) noexcept nogil:
    """Return what is live just before the block's instruction at `index`."""
    cdef RegisterSet live = live_out(graph, block)
    cdef int position
    for position in range(block.count - 1, index - 1, -1):
        live = live_before(graph, instruction_in(graph, block, position), live)
    return live


cdef inline RegisterSet live_aside(Graph graph, const Block *block, int way) noexcept nogil:
    """Return what is live when the block is not left by `way`."""
    if block.successor[1 - way] == NONE:
        return block.exit_reads
    return unite(block.exit_reads, graph.blocks[block.successor[1 - way]].live_in)


cdef inline RegisterSet stable_across(Graph graph, const Block *call) noexcept nogil:
    """Return the registers that the block's callee neither sees nor changes: those it has saved."""
    if not graph.functions[call.function].follows_abi:
        return no_registers()
    return without(common(call.saved, graph.target.abi.preserved), call.exit_reads)
