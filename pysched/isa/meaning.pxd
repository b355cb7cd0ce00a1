cdef class Access:  # at `base + offset`, or in the aligned word around it if not `exact`
    cdef readonly int bytes
    cdef readonly str base, offset
    cdef readonly bint exact


cdef class Meaning:  # the facts that passes need. Names are those of operands or of fixed registers
    cdef readonly tuple assignments
    cdef readonly frozenset inputs, outputs
    cdef readonly bint loads, stores, reads_pc
    cdef readonly Access access
    cdef readonly object jump     # the Assignment to pc
    cdef readonly object link     # where the return address goes
    cdef readonly tuple sum       # the two names, if all that it does is to add them
    cdef readonly tuple commutes  # two names that may change places


cpdef Meaning meaning_of(str effect)
