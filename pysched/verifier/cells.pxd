from pysched.verifier.terms cimport Symbolic, Terms


cdef class Cells:
    # A cell is a stretch of data of known sizes, or else a symbol; an offset; and a size.
    cdef Terms terms
    cdef dict labels  # each as a stretch and an offset
    cdef set with_code

    cdef tuple at(self, Symbolic address, offset, int size)
