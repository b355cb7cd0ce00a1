# Where each saved register is in its slot: its zone, from the save to the restores.
#
# Nothing can be put on an edge, so all edges that share the start or the end of a block agree on
# such things. They form a bundle, as in LLVM's register allocator.

from libc.stdint cimport int32_t, uint8_t

from pysched.base.registers cimport RegisterSet
from pysched.flow.graph cimport Function, Graph
from pysched.passes.frame.slots cimport SlotMap


cdef struct ZonePart:  # of a block
    int32_t entry, exit       # its bundles
    RegisterSet named, moved  # by any of its instructions, and by its saves and restores
    bint is_bound             # a callee, a barrier or a jump table needs the frame as it was
    bint moves_stack
    # For the latest register:
    bint is_held              # some of it lies in the zone: the positions from `start` to `end`
    int32_t start, end
    int32_t save, restore     # instructions, or NONE
    bint follows_core, precedes_core  # on some path: see shrink_wrap.pyx

cdef struct Zones:
    const Function *function
    int32_t count             # of its blocks
    ZonePart *parts           # counted from its first block
    uint8_t *marks            # by bundle
    SlotMap slots
    RegisterSet saved
    bint has_frame_pointer
    # For the latest register:
    int unit
    int32_t save
    bint is_written           # in its zone
    bint is_bound, moves_stack
    bint is_portable          # a copy of its save, or of `restore`, will do anywhere in the zone
    int32_t restore


cdef enum:  # marks
    IN_ZONE = 1


cdef int open_zones(Graph graph, const Function *function, Zones *zones) except -1 nogil
cdef void close_zones(Zones *zones) noexcept nogil
cdef void survey_blocks(Graph graph, Zones *zones) noexcept nogil
cdef bint find_zone(Graph graph, Zones *zones, int unit) noexcept nogil
