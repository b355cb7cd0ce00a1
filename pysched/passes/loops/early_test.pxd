from libc.stdint cimport int32_t

from pysched.flow.loops cimport Loop
from pysched.passes.loops.draft cimport Draft


cdef bint may_test_early(Loop loop) noexcept nogil
cdef int test_early(Draft draft, Loop loop, int32_t cut, bint is_constant) except -1 nogil
