# The one answer to "when can this instruction issue?", for the scheduler and every analysis.
# Cycles and positions only grow; `forget` starts afresh by skipping past all that is pending.

from libc.stdint cimport int16_t, int32_t, int64_t, uint64_t

from pysched.base.registers cimport MAX_UNITS, NONE, RegisterSet, count_trailing_zeros
from pysched.program.program cimport Instruction, Program
from pysched.tables.target cimport MAX_INSTANCES, MAX_REPLAYS, MAX_ROTATIONS, Target, Timing


cdef enum:
    MAX_OPEN_HAZARDS = 64  # a gap is at most 63 instructions
    REPLAY_MEMORY = 4      # the instructions that each replay rule looks back at

cdef struct OpenHazard:
    const Instruction *first  # it must stay where it is while the hazard is open
    int64_t position

cdef struct Trigger:  # an instruction that may make a later one replay
    int64_t cycle
    int32_t offset
    int16_t base, size  # the size is 0 if its address is not known

cdef struct Rotation:  # a round robin, which goes from the highest unit down
    uint64_t due      # the units whose turn is still to come
    uint64_t skipped  # those used out of turn, which miss the next round

cdef struct RuleState:
    int64_t last_writeback
    int64_t port_wanted         # the cycle in which a result will ask for the write port
    int64_t shadow_end          # the cycle in which the last load's wait for memory is over
    int64_t after_load          # the position that follows that load
    RegisterSet loaded
    RegisterSet port_registers  # what waits for that
    uint64_t port_units
    Rotation rotations[MAX_ROTATIONS]
    Trigger triggers[MAX_REPLAYS][REPLAY_MEMORY]  # the latest first

cdef struct Scoreboard:
    int64_t cycle             # in which the last instruction issued
    int64_t position          # instructions issued, nops included
    int32_t slots_used        # micro-ops issued in `cycle`; past the issue width once closed
    int32_t open_count
    int64_t unblocked         # nothing issues before this cycle
    int32_t blocker           # why not: BLOCK_WAIT or JUMP_WAIT
    int64_t horizon           # everything has finished by this cycle
    int64_t ready[MAX_UNITS]  # when each register's value can be read, before any advance
    int32_t write[MAX_UNITS]  # the SchedWrite that gave it
    int64_t free[MAX_INSTANCES]
    OpenHazard open[MAX_OPEN_HAZARDS]
    RuleState rules

cdef enum Cause:    # with what `Wait.subject` then is; `describe_wait` puts the two into words
    NO_WAIT         # it can issue in `next_slot`
    OPERAND_WAIT    # the register that it reads, whose last writer has not finished
    OVERWRITE_WAIT  # the register that it writes, likewise
    UNIT_WAIT       # the busy unit, an index of `catalog.instances`
    GROUP_WAIT      # NONE: it must start a cycle, or its micro-ops do not fit in this one
    RULE_WAIT       # one of the model's other rules, an index of `model.rules`
    BLOCK_WAIT      # NONE: the instruction before has blocked the pipeline
    JUMP_WAIT       # NONE: the pipeline is being refilled after a jump

cdef struct Wait:
    int64_t cycle   # what `earliest` returns
    Cause cause     # the constraint that is met last
    int32_t subject


cdef int timing_for(
    Target target, const Instruction *instruction, int64_t first, int64_t second
) noexcept nogil
cdef int usual_timing(Target target, const Instruction *instruction) noexcept nogil
cdef int register_read(Target target, const Instruction *instruction, int nth) noexcept nogil
cdef void start_pipeline(Target target, Scoreboard *pipeline) noexcept nogil
cdef void forget(Target target, Scoreboard *pipeline) noexcept nogil
cdef int hazard_gap(
    Target target, const Instruction *first, const Instruction *second, int *rule
) noexcept nogil
cdef int exit_gap(Target target, const Instruction *first, int *rule) noexcept nogil
cdef int nops_needed(
    Target target, const Scoreboard *pipeline, const Instruction *instruction
) noexcept nogil
cdef int64_t earliest(
    Target target, const Scoreboard *pipeline, const Instruction *instruction
) noexcept nogil
cdef Wait why_waiting(
    Target target, const Scoreboard *pipeline, const Instruction *instruction
) noexcept nogil
cdef void occupy(
    Target target, Scoreboard *pipeline, const Instruction *instruction, int64_t cycle, int since
) noexcept nogil
cdef int await_fetch(Scoreboard *pipeline, int cycles) noexcept nogil
cdef void issue_nops(Target target, Scoreboard *pipeline, int count) noexcept nogil
cdef void issue_at(
    Target target, Scoreboard *pipeline, const Instruction *instruction, int64_t cycle
) noexcept nogil
cdef int64_t issue(
    Program program, Scoreboard *pipeline, const Instruction *instruction
) noexcept nogil
cdef int64_t issue_line(
    Target target, Scoreboard *pipeline, const Instruction *line, int count, int64_t times
) noexcept nogil


cdef inline bint has_variants(Target target, int row) noexcept nogil:
    """Whether the row's timing depends on the values of its operands."""
    cdef const Timing *timing = &target.costs.timings[target.rows[row].timing]
    return timing.when != NONE or timing.formula != NONE


cdef inline int64_t next_slot(Target target, const Scoreboard *pipeline) noexcept nogil:
    """Return the first cycle with a free issue slot."""
    return pipeline.cycle + (pipeline.slots_used >= target.costs.issue_width)


cdef inline int64_t next_cycle(Target target, const Scoreboard *pipeline) noexcept nogil:
    """Return the first cycle in which anything can issue."""
    return max(next_slot(target, pipeline), pipeline.unblocked)


cdef inline int64_t end_cycle(const Scoreboard *pipeline) noexcept nogil:
    """Return the cycle after the last that the issued instructions take or block."""
    return max(pipeline.cycle + 1, pipeline.unblocked)


cdef inline void block_issue(Scoreboard *pipeline, int cycles, Cause why) noexcept nogil:
    """Let nothing issue for so many more cycles. Results in flight go on meanwhile."""
    if cycles:
        pipeline.unblocked, pipeline.blocker = end_cycle(pipeline) + cycles, why


cdef inline int reach_of(Target target, const Instruction *first) noexcept nogil:
    """Return the longest gap that anything needs after `first`."""
    cdef uint64_t rules = first.opens
    cdef int reach = 0
    while rules:
        reach = max(reach, target.costs.hazards[count_trailing_zeros(rules)].gap)
        rules &= rules - 1
    return reach
