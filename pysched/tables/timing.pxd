# A processor's costs and hazards, as flat arrays. `pysched.tables.compile_timing` fills them.

from libc.stdint cimport int8_t, int32_t, uint8_t, uint64_t

from pysched.tables.registers cimport RegisterSet
from pysched.tables.storage cimport Arena


cdef enum:
    MAX_HOLDS = 8
    MAX_INSTANCES = 64  # units of all resources together
    MAX_REPLAYS = 8
    MAX_ROTATIONS = 4

cdef enum Relation:
    READ_AFTER_WRITE, WRITE_AFTER_READ, WRITE_AFTER_WRITE, ANY_RELATION

cdef struct Timing:
    int32_t latency, micro_ops
    int32_t duration                # until its result is ready and its units are free
    bint begins_group, ends_group
    bint retires_out_of_order
    int32_t when, otherwise         # a variant's predicate, and the timing to try next
    int32_t usual                   # in a row's first timing: the one for unknown values
    int32_t hold_count
    uint64_t instances[MAX_HOLDS]   # any one of these units will do
    int32_t acquire[MAX_HOLDS]
    int32_t release[MAX_HOLDS]

cdef struct HazardRule:
    Relation relation
    int32_t gap, assembler_gap
    int32_t exempt_read
    RegisterSet registers
    bint at_exits

cdef struct ReplayRule:
    int32_t name                    # like every rule's: an index of `model.rules`
    int32_t nearest, furthest, penalty
    bint same_address

cdef struct WriteRules:             # the part that one SchedWrite has in the rules
    uint8_t causes, suffers         # one bit for each replay
    uint8_t takes_port, awaits_port

cdef struct Rules:
    int32_t writeback_order         # its name, or NONE
    bint overwrites_wait
    bint keeps_history              # it has any of the three below
    int32_t port_stage
    int32_t replay_count, rotation_count
    ReplayRule replays[MAX_REPLAYS]
    uint64_t rotations[MAX_ROTATIONS]  # the units of each round-robin resource

cdef struct Costs:
    int32_t issue_width
    Timing *timings
    HazardRule *hazards
    int32_t hazard_count
    int8_t *advances                # [read * write_count + write]
    int32_t write_count
    bint has_advances
    int32_t rival_units             # the units up to the last that any hold can choose among
    bint has_rules                  # if not, the pipeline looks at nothing below
    Rules rules
    WriteRules *write_rules


cdef int load_costs(Costs *costs, Arena arena, model, catalog, dict tables) except -1
