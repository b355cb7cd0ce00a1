from pysched.asm.output.unit cimport Unit


cdef int lay_out(Unit unit, bint is_first) except -1 nogil
cdef list render(Unit unit)
