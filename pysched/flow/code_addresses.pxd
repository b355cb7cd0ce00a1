from pysched.flow.graph cimport Graph


cdef enum:  # what may get an address with an offset
    REACHES_JUMP = 1   # an indirect jump, or a system register
    REACHES_OTHERS = 2  # memory, or code outside the file
    FROM_CALL = 4      # and the address may be a return address


cdef int follow_code_addresses(Graph graph, set table_sums) except -1
