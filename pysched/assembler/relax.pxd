from pysched.assembler.state cimport Assembly


cdef int lay_out(Assembly unit, bint is_first) except -1 nogil
cdef list render(Assembly unit)
