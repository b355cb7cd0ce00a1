from pysched.flow.graph cimport Function
from pysched.passes.context.block_scheduler cimport BlockScheduler


cdef int time_function(BlockScheduler local, const Function *function) except -1 nogil
cdef int schedule_function(BlockScheduler local, const Function *function) except -1 nogil
