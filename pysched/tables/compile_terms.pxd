cdef class TermTable:
    cdef object catalog
    cdef dict formulas
    cdef readonly dict indices  # of each distinct term, as `(operator, left, right, value)`

    cpdef formula(self, str text, variables)
    cpdef add(self, tuple term, variables, str registers=*)
    cdef name(self, str name, variables, str registers)
    cdef intern(self, operator, left, right, value)
    cdef leaf(self, operator, value)
    cdef bit(self, comparison, slot, bit)
