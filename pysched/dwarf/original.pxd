# The code as it was written, kept aside while the passes run, and the values that it computes.
#
# A function's `Values` are a table with a row for each place in it, and a column for each register
# and each part of memory. A cell names the value there, as in SSA form: by the cell where it first
# appears. A move gives no new name, and a sum with a constant remembers what it was added to.

from libc.stdint cimport int32_t, int64_t

from pysched.base.storage cimport Arena
from pysched.flow.graph cimport UNKNOWN_OFFSET, Block, Function, Graph
from pysched.program.program cimport Instruction, Reference
from pysched.tables.target cimport Target


cdef enum:
    COLUMN_BITS = 8  # a name is `row << COLUMN_BITS | column`
    MOST_COLUMNS = 1 << COLUMN_BITS
    ZERO = -2        # as a Displaced's base

cdef struct Displaced:
    int32_t base  # a name
    int64_t constant


cdef class Original:
    cdef readonly Graph graph
    cdef Instruction *instructions
    cdef Block *blocks
    cdef Function *functions
    cdef int32_t *block_at  # by statement, and
    cdef int32_t *place     # twice the number of instructions before it, section by section
    cdef readonly list statements       # of the instructions, in that order
    cdef readonly list function_places  # where each function starts, and where the last ends


cdef class Values:
    cdef Original original
    cdef Target target
    cdef Arena arena
    cdef int32_t first_block, block_count, first_place
    cdef list successors, predecessors, order, is_entry  # by block, counted from `first_block`
    cdef int32_t *rank       # by block: its position in `order`, which is reverse postorder
    cdef int32_t *first_row  # by block. The last two are its end, and where its call returns
    cdef int32_t *rows       # by instruction, counted from `first_place`: the one before it
    cdef int32_t *stored     # likewise: the column that it stores to
    cdef int32_t registers, width
    cdef readonly dict slots  # the columns of the frame, by their first and last offset
    cdef readonly set pointed_at       # the offsets in the frame whose address some register gets
    cdef int32_t *cells
    cdef Displaced *sums           # by row
    cdef readonly dict spills  # by name: (base, offset, the memory's names) of words that hold it
    cdef readonly dict spilled  # by a slot's name: the word that has been stored in it
    cdef readonly dict users   # by name: the results of the instructions that read it
    cdef dict computed_by    # by row: the instruction before it

    cdef const Reference *reference_of(self, int32_t name) except? NULL
    cdef int32_t number_of(self, int32_t statement) noexcept nogil


cdef tuple control_flow(const Block *blocks, const Function *function)


cdef inline int32_t *row_at(Values values, int32_t row) noexcept nogil:
    return values.cells + <size_t>row * values.width


cdef inline Displaced sum_of(Values values, int32_t name) noexcept nogil:
    cdef Displaced known = values.sums[name >> COLUMN_BITS]
    return Displaced(name, 0) if known.base == -1 else known


cdef inline int64_t frame_offset(Values values, Displaced address) noexcept nogil:
    """Count from the stack pointer on entry. One that is realigned starts a range far from that."""
    if address.base < 0 or address.base % (1 << COLUMN_BITS) != values.target.abi.stack_pointer:
        return UNKNOWN_OFFSET
    return (<int64_t>(address.base >> COLUMN_BITS) << 32) + address.constant
