from pysched.verifier.routines cimport Routines
from pysched.verifier.words cimport Word


cdef list delays_in(Routines routines, Word head)
