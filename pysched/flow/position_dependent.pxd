from libc.stdint cimport int32_t

from pysched.flow.graph cimport Graph
from pysched.program.program cimport Program


cdef int protect_layout(Graph graph) except -1
cdef int freeze_sections(Graph graph, set sections, const char *reason) except -1
cdef list labels_of(Graph graph, int32_t statement)
cdef int32_t code_at(Graph graph, int32_t symbol) noexcept nogil
cdef bint describes_code(Program program, int32_t section) noexcept nogil
