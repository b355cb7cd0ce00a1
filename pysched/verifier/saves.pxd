from pysched.base.registers cimport RegisterSet
from pysched.verifier.routines cimport Routines
from pysched.verifier.words cimport Word


cdef dict by_slot(list traces)
cdef set proven_saves(Routines routines, dict slots, RegisterSet reserve)
cdef RegisterSet reloaded_elsewhere(Routines routines, dict slots, bint escapes) except *
cdef set whole_slots(dict before, dict after, RegisterSet zeros)
cdef RegisterSet moved(Word access) noexcept
