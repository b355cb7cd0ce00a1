cdef str tidied(str text)
