from pysched.program.program cimport Program


cdef int follow_assembler(Program program) except -1 nogil
