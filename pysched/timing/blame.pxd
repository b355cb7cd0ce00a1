# A pipeline that remembers who did what, so that each stall and hazard can name its culprit.
# The caller gives every instruction a tag, by which culprits are named. A Blame may be copied.

from libc.stdint cimport int32_t, int64_t, uint64_t

from pysched.base.registers cimport MAX_UNITS
from pysched.program.program cimport Instruction
from pysched.tables.target cimport MAX_INSTANCES, Target
from pysched.timing.step cimport MAX_OPEN_HAZARDS, Scoreboard


cdef enum:
    PACKED_WORDS = 1536  # the most that `pack` gives

cdef struct Blame:
    Scoreboard pipeline
    int32_t writer[MAX_UNITS]
    int32_t holder[MAX_INSTANCES]
    int32_t recent[MAX_OPEN_HAZARDS]  # by position, which wraps

cdef struct Observation:
    int64_t cycle
    int32_t elapsed         # cycles since the instruction before; these add up to the total
    int32_t stall           # those of them in which nothing issued
    int32_t cause, subject  # as in a Wait. Losing a cycle's second slot has a cause but no stall
    int32_t culprit
    int32_t hazard          # the rule that it breaks, or NONE
    int32_t hazard_culprit


cdef void start_blame(Target target, Blame *blame) noexcept nogil
cdef void observe(
    Target target, Blame *blame, const Instruction *instruction, int32_t tag, Observation *issued
) noexcept nogil
cdef int close_hazard(
    Target target, Blame *blame, const Instruction *instruction, Observation *issued
) noexcept nogil
cdef void normalise(Target target, Blame *blame, int lateness) noexcept nogil
cdef int pack(const Blame *blame, uint64_t *words) noexcept nogil
cdef void unpack(const uint64_t *words, int count, Blame *blame) noexcept nogil
