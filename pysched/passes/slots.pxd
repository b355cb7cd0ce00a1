from libc.stdint cimport int32_t

from pysched.flow.graph cimport Block
from pysched.passes.local cimport BlockScheduler


cdef int fill_from_target(BlockScheduler local, int32_t index) except -1 nogil
cdef bint can_fill_from_target(BlockScheduler local, const Block *block) noexcept nogil
