# Which values of the original each register and slot of a scheduled function holds.
#
# The passes are not asked what they did. Each column holds a few of the names that `Values` gives:
# an instruction's result gets the name that its result had, an edge adds the names of the join that
# it leads to, and only what arrives on every edge is kept. What a recast loop computes gets no name
# here, since it is not said of which trip it is.

from libc.stdint cimport int32_t
from libc.string cimport memcpy, memmove

from pysched.base.registers cimport NONE
from pysched.dwarf.homes cimport Homes
from pysched.dwarf.original cimport MOST_COLUMNS
from pysched.program.program cimport Instruction


cdef enum:
    NAMES = 4        # that a register may have at once
    EARLY = 1 << 30  # on a name: it will be so once the block that computed it is entered

cdef struct Contents:
    int32_t name[NAMES]
    int32_t is_foreign  # its last writer may have been renamed, or have left its place


cdef class Holdings(Homes):
    cdef bint keeps_all
    cdef dict paths          # by edge
    cdef Contents *arriving  # by block and column
    cdef Contents held[MOST_COLUMNS]
    cdef Contents before_slot[MOST_COLUMNS]

    cdef int reach(self, int32_t index, int32_t position, bint is_early) except -1


cdef int run_block(Holdings self, int32_t index) except -1
cdef int cross(Holdings self, Contents *held, int32_t index, int32_t goal) except -1
cdef int enter(Holdings self, Contents *held, int32_t source, int32_t home) except -1
cdef void name_inputs(Holdings self, Contents *held, const Instruction *instruction) noexcept


cdef inline void load(Holdings self, Contents *held, const Contents *source) noexcept:
    memcpy(held, source, self.values.width * sizeof(Contents))


cdef inline bint holds(const Contents *held, int32_t name) noexcept:
    return name in (held.name[0], held.name[1], held.name[2], held.name[3])


cdef inline void give(Contents *held, int32_t name) noexcept:
    """Add a name. If there is no room, the second oldest goes."""
    cdef int index = 0
    if holds(held, name):
        return
    while index < NAMES - 1 and held.name[index] != NONE:
        index += 1
    if held.name[index] != NONE:
        memmove(&held.name[1], &held.name[2], (NAMES - 2) * sizeof(int32_t))
    held.name[index] = name
