# The stages of a loop of one block, by modulo scheduling.
#
# The exit test is in stage 0, and no part of an iteration runs before the test of the one before.
# So nothing runs that would not have. Registers keep their names, so a value lives for at most one
# interval. Only a pointer's users may fall behind it: their offsets make up for that.

from libc.stdint cimport int32_t, int64_t

from pysched.flow.graph cimport Block, Graph
from pysched.passes.loops.modulo cimport ModuloScheduler


cdef enum:
    LONGEST_BODY = 256
    MOST_STAGES = 8

cdef struct Stages:  # arrays are by position in the block
    int32_t count                    # of stages
    int32_t stage[LONGEST_BODY]
    int32_t order[LONGEST_BODY]      # the positions, as the kernel has them
    int32_t increment[LONGEST_BODY]  # the position of one that it need not keep up with, or NONE


cdef int find_stages(
    ModuloScheduler scheduler, Graph graph, const Block *block, int32_t most_stages,
    int64_t longest, Stages *stages,
) except -1 nogil
cdef int latency_between(
    Graph graph, const Block *block, int32_t first, int32_t second, bint is_carried
) noexcept nogil
