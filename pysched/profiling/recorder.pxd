# What `place` needs to know of a run: which code and data it touched, and in what order.

from libc.stdint cimport int32_t, int64_t, uint64_t

from pysched.base.storage cimport Arena, NameTable


cdef struct Accesses:
    int64_t loads, stores, misses

cdef struct Watched:  # a function, with the accesses to its frames, or a data object
    uint64_t start, end
    Accesses accesses
    uint64_t deepest  # bytes of stack that a call of the function has touched

cdef struct Straight:  # instructions of one function that ran one after another
    uint64_t start, end  # its key. An entry to a function has the caller's index as its `end`
    int32_t index, function
    bint is_call
    int64_t times
    int64_t visit        # the latest in which it ran
    Straight *successor  # the last time round
    Straight *newer
    Straight *older

cdef struct Activation:
    uint64_t top         # the stack pointer at its entry
    uint64_t lowest      # address that it or its callees have touched
    int32_t function


cdef class Recorder:
    cdef Arena arena
    cdef NameTable by_bounds
    cdef Watched *functions
    cdef Watched *objects
    cdef Straight **straights
    cdef Activation *activations
    cdef int32_t function_count, object_count, straight_count, straight_room, depth, depth_room
    cdef int32_t function            # that is running, or NONE
    cdef uint64_t start, next, limit  # of the straight code that is running, and its function's end
    cdef Straight *previous
    cdef Straight *newest
    cdef int64_t visit
    cdef uint64_t visit_start, visit_end, cache_size
    cdef int64_t position, period    # steps of the path so far, and from one excerpt to the next
    cdef int32_t *steps
    cdef int32_t filled
    cdef list excerpts, before

    cdef int turn(self, uint64_t address) except -1 nogil
    cdef int enter(self, uint64_t stack_pointer) except -1 nogil
    cdef bint touch_object(self, uint64_t address, bint writes, bint misses) noexcept nogil
    cdef void touch_stack(self, uint64_t address, bint writes, bint misses) noexcept nogil


cdef inline int record_fetch(Recorder recorder, uint64_t address, int size) except -1 nogil:
    """Return whether control has come to another function; if so, call `enter` next."""
    cdef int has_moved = False
    if address != recorder.next or address == recorder.limit:
        has_moved = recorder.turn(address)
    recorder.next = address + size
    return has_moved
