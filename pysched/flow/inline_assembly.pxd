# Inline assembly that the user lets pysched schedule like the code around it.

from libc.stdint cimport uint32_t

from pysched.flow.graph cimport Graph
from pysched.program cimport program as p


cdef enum:  # values of a statement's `is_inline`
    SEALED = 1  # as the reader leaves it: a barrier
    OPENED = 2  # ordinary code. A changed function is printed without its markers and modes


cdef void drop_padding(Graph graph) noexcept


cdef inline bint names_function(uint32_t symbol_flags) noexcept nogil:
    return symbol_flags & p.FUNCTION != 0 or (
        symbol_flags & (p.GLOBAL | p.CALLED) and not symbol_flags & p.TEMPORARY
    )
