from pysched.dwarf.holdings cimport Holdings


cdef dict follow_trips(Holdings holdings)
