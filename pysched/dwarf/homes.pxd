# How a scheduled function corresponds to the one that was written.
#
# Each block has its `home` among those that were written, or NONE. A loop that has been unrolled or
# pipelined is `recast`, and the blocks that hold its code are opaque: several trips are under way.

from libc.stdint cimport int32_t, uint8_t

from pysched.dwarf.original cimport MOST_COLUMNS, Original, Values
from pysched.flow.graph cimport Block, Function, Graph
from pysched.program.program cimport Instruction


cdef class Homes:
    cdef readonly Graph graph
    cdef Original original
    cdef readonly Values values
    cdef const Function *function
    cdef const Block *blocks  # as scheduled
    cdef list successors, is_entry, order, homes, is_opaque  # by scheduled block
    cdef set copied, recast, lent  # statements with copies; blocks of reshaped loops; with copies
    cdef dict twins              # by a moved instruction's result: those that it was merged with
    cdef int32_t *born           # by row: the rank of the block that now computes its names
    cdef uint8_t *is_unsafe      # by row: a reshaped loop computes them
    # By column: a store to it has left its block, or a write to the register has left its loop.
    cdef bint has_strayed[MOST_COLUMNS]
    cdef bint is_stale[MOST_COLUMNS]  # it held a save that has moved, or a frame pointer
    cdef set dropped_columns     # those that have lost a store
    cdef readonly dict stand_ins  # for a frame pointer that has been dropped


cdef bint is_extra(Homes self, const Instruction *instruction) noexcept
cdef bint has_same_result(Homes self, const Instruction *instruction) noexcept
cdef bint reads_as_written(Homes self, const Instruction *instruction) noexcept
cdef int former_unit(Homes self, const Instruction *new, int unit, int positions) noexcept
cdef int32_t goal_of(Homes self, int32_t index) except -2
cdef int32_t place_reached(Homes self, int32_t index, const Instruction *instruction) except -2
cdef list paths_of(Homes self, int32_t index, int32_t goal)
cdef bint is_in_this_trip(Homes self, int32_t start, int32_t goal) except -1
cdef bint may_lag(Homes self, int32_t index, const Instruction *instruction) except -1
cdef list way_ahead(Homes self, int32_t start)
cdef list sure_path(Homes self, int32_t start, int32_t goal)


cdef inline int32_t home_of(Homes self, const Instruction *instruction) noexcept:
    return self.original.block_at[instruction.statement] - self.values.first_block


cdef inline int32_t row_of(Homes self, const Instruction *instruction) noexcept:
    return self.values.rows[self.values.number_of(instruction.statement)]


cdef inline const Block *written(Homes self, int32_t home) noexcept:
    return &self.original.blocks[self.values.first_block + home]


cdef inline const Instruction *as_written(Homes self, const Instruction *instruction) noexcept:
    return &self.original.instructions[self.graph.instruction_at[instruction.statement]]
