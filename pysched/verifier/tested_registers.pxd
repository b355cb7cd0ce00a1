from libc.stdint cimport int32_t, uint8_t

from pysched.base.registers cimport RegisterSet
from pysched.base.storage cimport Arena
from pysched.verifier.trace cimport Trace


cdef struct Ranked:  # a word
    void *word
    RegisterSet tested
    int32_t first_successor, successor_count  # in `links`
    int32_t first_predecessor, predecessor_count
    int32_t loop, guards    # for the search that is going on
    uint8_t is_head
    uint8_t is_innermost    # it is in an innermost loop with no call
    uint8_t is_near_loop    # it leaves such a loop, or is among the last branches before one


cdef class TestedRegisters:
    # Every way leads to a higher rank, unless it closes a loop.
    cdef Arena arena
    cdef Ranked *ranked
    cdef int32_t *ranks  # by serial number, from `least` on; NONE if the word is not reached
    cdef int32_t *links  # ranks
    cdef int32_t *pending
    cdef int32_t count, least, span, link_count, link_room
    cdef Ranked nowhere

    cdef const Ranked *at(self, position) noexcept
    cdef int32_t rank(self, position) noexcept
    cdef RegisterSet after(self, Trace trace) noexcept
