# Issuing what a run executes, and laying each cycle at an instruction's door.
#
# The pipeline is a finite automaton: the same entries from the same state cost the same cycles for
# the same reasons. So entries are gathered into *stretches*, up to a taken jump, and each stretch
# is timed when it is first met, counted whenever it comes again, and booked for those in `close`.

cimport cython
from libc.stdint cimport int16_t, int32_t, int64_t, uint32_t, uint64_t, uint8_t

from pysched.base.storage cimport Arena
from pysched.program.program cimport Instruction
from pysched.tables.target cimport MemoryRange, Target
from pysched.timing.blame cimport Blame


cdef enum:
    LONGEST_STRETCH = 64  # entries

cdef enum EventKind:
    STALL, HAZARD, STACK_HAZARD, PENALTY

cdef enum EntryKind:  # all but the last are penalties, as in PENALTIES
    JUMP, MISPREDICTION, FETCH_MISS, DATA_MISS, SLOW_FETCH, ISSUE

cdef struct Event:  # one thing that went wrong at a site, however often
    EventKind kind
    int32_t cause, subject, culprit
    int64_t cycles, times
    Event *next

cdef struct Site:
    uint64_t address
    const uint8_t *code  # in the emulator's memory
    Site *successor      # the last time round
    const MemoryRange *memory  # that holds the instruction
    uint32_t word        # what was there when it was decoded
    int32_t index
    int32_t base, offset  # of its address, if it loads or stores: a register and a number
    uint32_t flags       # of the instruction
    int16_t timing       # wherever its data lies
    uint8_t size
    uint8_t varies       # its timing depends on its operands
    uint8_t is_backward
    uint8_t is_foreign   # to the emulator, so it has a substitute
    int64_t count, cycles, taken
    Event *events
    Instruction instruction

cdef struct PipelineState:  # followed by its `pack`ed words
    PipelineState *rival    # with the same hash
    int32_t length, charged

cdef struct TimedStretch:   # followed by its entries
    TimedStretch *rival
    const PipelineState *start
    const PipelineState *end
    int64_t repeats         # that are not booked yet
    int32_t length, cycles


@cython.final
cdef class Ledger:
    cdef Target target
    cdef Arena arena
    cdef Site **sites
    cdef int32_t site_count, site_room
    cdef int64_t cycles          # of the stretches that have ended
    cdef bint is_out_of_memory

    cdef uint64_t entries[LONGEST_STRETCH]  # each has a site's index, an amount and a kind
    cdef int32_t length
    cdef Blame blame
    cdef int32_t charged         # cycles before the next instruction that have their cause already
    cdef int lateness            # see `normalise`
    cdef const PipelineState *state  # or NULL while stretches are not remembered
    cdef const PipelineState *loaded  # the one that `blame` and `charged` are in
    cdef int64_t patience        # stretches until they are remembered
    cdef int64_t met, learnt     # stretches, since the memory was last emptied
    cdef char *memory
    cdef size_t used, size
    cdef TimedStretch **stretches
    cdef PipelineState **states

    cdef void end_stretch(self) noexcept nogil
    cdef void close(self) noexcept nogil
    cdef void note(
        self, Site *site, EventKind kind, int cause, int subject, int culprit, int64_t cycles,
        int64_t times,
    ) noexcept nogil


cdef inline void enter(Ledger ledger, const Site *site, EntryKind kind, int amount) noexcept nogil:
    """The `amount` is a penalty's cycles, or the timing that the instruction issues with."""
    ledger.entries[ledger.length] = <uint64_t>site.index << 32 | <uint32_t>amount << 3 | kind
    ledger.length += 1
    if ledger.length == LONGEST_STRETCH:
        ledger.end_stretch()
