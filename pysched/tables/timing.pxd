# A processor's costs and hazards, as flat arrays. `pysched.tables.compile_timing` fills them.

from libc.stdint cimport int8_t, int32_t, uint64_t

from pysched.tables.registers cimport RegisterSet
from pysched.tables.storage cimport Arena


cdef enum:
    MAX_HOLDS = 8
    MAX_INSTANCES = 64  # units of all resources together

cdef enum Relation:
    READ_AFTER_WRITE, WRITE_AFTER_READ, WRITE_AFTER_WRITE, ANY_RELATION

cdef struct Timing:
    int32_t latency, micro_ops
    int32_t duration                # until its result is ready and its units are free
    bint begins_group, ends_group
    bint shares_units               # two of its holds may want the same unit
    int32_t when, otherwise         # a variant's predicate, and the timing to try next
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

cdef struct Costs:
    int32_t issue_width
    Timing *timings
    HazardRule *hazards
    int32_t hazard_count
    int8_t *advances                # [read * write_count + write]
    int32_t write_count
    bint has_advances


cdef int load_costs(Costs *costs, Arena arena, model, catalog, dict tables) except -1
