from pysched.flow.tracing cimport Tracer


cdef list arithmetic_on_code(Tracer tracer)
