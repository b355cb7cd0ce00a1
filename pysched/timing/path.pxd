# A run of machine instructions. Every command takes a loop's cycles, dependences and pressure
# from here. Its instructions must have their timings: see `resolve_timings`.

from libc.stdint cimport int32_t, uint8_t

from pysched.program.program cimport Instruction, Program
from pysched.tables.target cimport CALLS, Target


cdef class Path:
    cdef Program program
    cdef readonly Target target
    cdef Instruction *words  # with macros expanded
    cdef uint8_t *penalties  # by word: the cycles lost to a jump that takes effect after it
    cdef int32_t count, room, penalty_room
    cdef bint follows_calls  # if so, all results are ready when a callee returns

    cdef int add(self, const Instruction *instruction, int padding) except -1 nogil
    cdef double time_loop(self) noexcept nogil


cdef int read_latency(
    Target target, const Instruction *writer, const Instruction *reader, int unit
) noexcept nogil


cdef inline bint callee_runs_after(Path path, int32_t word) noexcept nogil:
    word -= path.target.delay_slots
    return path.follows_calls and word >= 0 and path.words[word].flags & CALLS != 0
