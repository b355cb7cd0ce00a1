# What a function costs, kept up to date block by block.
#
# A block's `cycles`, `nops` and `bytes` are its own, with nothing in flight at its start; `busy` is
# how long its results and hazards outlast it. Each edge adds the `stall` and the `edge_nops` that
# this causes further on. On an edge back to the same block, the stall is what brings `cycles` to
# those of the steady state. `blocked` cycles and the `branch_cost` are those that no order can
# fill. The editor's totals sum all these, weighted by frequency.

from libc.stdint cimport int32_t, int64_t

from pysched.base.registers cimport RegisterSet
from pysched.flow.graph cimport NEXT, TAKEN, Block, Function, Graph
from pysched.passes.context.editor cimport Editor
from pysched.program.program cimport Program
from pysched.tables.target cimport Target
from pysched.timing.path cimport Path
from pysched.timing.step cimport Scoreboard


cdef enum:
    MOST_PREDECESSORS = 24  # that a change to a block will look at


cdef class CostModel:
    cdef Editor editor
    cdef Graph graph
    cdef Program program
    cdef Target target
    cdef Scoreboard pipeline
    cdef Path path
    cdef RegisterSet in_flight
    cdef int nop_bytes, longest_gap

    cdef void time_block(self, Block *block) noexcept nogil
    cdef int time_edges(self, Block *block, int ways) except -1 nogil
    cdef int time_function(self, const Function *function) except -1 nogil
    cdef void count(self, const Block *block, int sign) noexcept nogil
    cdef Block *take_out(self, int32_t index) except NULL nogil
    cdef int refresh(self, int32_t index) except -1 nogil
    cdef void enter_from(self, const Block *block) noexcept nogil
    cdef float room(self, const Block *block) noexcept nogil
    cdef float waste(self, const Block *block) noexcept nogil


cdef inline int unfilled_cycles(const Block *block) noexcept nogil:
    return block.cycles - block.issued - block.blocked


cdef inline float expected_cycles(const Block *block) noexcept nogil:
    """Return the cycles of one run of the block, with its jump and the stalls it causes later."""
    cdef float stall = (
        block.stall[NEXT] + block.taken_share * (block.stall[TAKEN] - block.stall[NEXT])
    )
    cdef float skipped = block.taken_share if block.skips_first else 0
    return block.cycles + stall + block.branch_cost - skipped
