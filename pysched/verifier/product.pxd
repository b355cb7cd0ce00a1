from pysched.verifier.context cimport Setting
from pysched.verifier.cutpoints cimport CutPoint
from pysched.verifier.routines cimport Routine, Routines
from pysched.verifier.samples cimport Samples


cdef class Product:
    cdef readonly Setting context
    cdef readonly Routines routines
    cdef readonly Routine routine
    cdef readonly CutPoint root
    cdef readonly list points
    cdef object aligner
    cdef bint reads_tables, has_read_table
    cdef tuple on_any_path  # for each version, traces that take each branch both ways
    # These are for one exploration.
    cdef dict known, partners
    cdef list queue
    cdef Samples samples
    cdef long sweep, tickets

    cdef list traces(self, int side)
