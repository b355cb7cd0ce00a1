# A function of machine instructions on virtual registers.
#
# Registers below `units` are the target's own; the others are virtual, and may be written more than
# once. Instruction i reads at position 2i and writes at 2i + 1. A virtual register is live from
# `start` to `end`, with no holes.

from libc.stdint cimport int16_t, int32_t, uint8_t

from pysched.base.storage cimport Arena


cdef enum:
    MAX_BANKS = 8
    MAX_BANK_SIZE = 64

cdef enum Flag:
    LABEL = 1
    BRANCHES = 2  # may go to the label in `detail`
    STOPS = 4  # never goes on to the next instruction
    FIXED = 8  # nothing crosses it
    COPY = 16
    LOADS = 32
    STORES = 64
    VOLATILE = 128  # is kept, and stays in order with stores and with its like
    SPILL = 256  # to the slot in `detail`
    RELOAD = 512
    DELETED = 1024
    KEPT = 2048  # even if nothing reads its result

cdef struct VirtualOp:
    int32_t source  # its index in the list that was loaded, or NONE for spills and reloads
    int32_t first  # its registers are `operands[first:first + count]`, the written ones first
    int32_t detail  # a label or a slot
    int32_t origin  # what its address derives from: see `pysched.kernel.provenance`
    int32_t offset
    int16_t count, written, flags, latency
    int16_t guard  # cycles until a physical register that it reads may be overwritten
    int16_t base, bytes  # the operand that holds the address, and the width, if they are known
    int16_t depth  # of loops

cdef struct Virtual:
    int32_t start, end
    int32_t unit  # once allocated
    uint8_t bank
    uint8_t is_temporary  # made for a spill, so spilling it would gain nothing

cdef struct Bank:
    int32_t count  # of allocatable registers
    int32_t cheap  # the first so many need no saving
    int32_t units[MAX_BANK_SIZE]


cdef class Descriptor:
    cdef VirtualOp item
    cdef readonly str text
    cdef readonly bint branches


cdef class VirtualCode:
    cdef VirtualOp *items
    cdef int32_t count, capacity
    cdef int32_t *operands
    cdef int32_t operand_count, operand_capacity
    cdef Virtual *registers  # the physical ones have entries too, so that numbers index it
    cdef int32_t register_count, register_capacity
    cdef int32_t units, labels, bank_count
    cdef readonly int32_t slots
    cdef Bank banks[MAX_BANKS]

    cdef void compact(self) noexcept nogil


cdef inline int32_t *numbers(Arena arena, Py_ssize_t count, int32_t value) except NULL nogil:
    cdef int32_t *array = <int32_t *>arena.take((count + 1) * sizeof(int32_t))
    cdef Py_ssize_t index
    if value:
        for index in range(count + 1):
            array[index] = value
    return array


cdef inline float frequency(const VirtualOp *item) noexcept nogil:
    """A guess at how often it runs."""
    return <float>(1 << 3 * min(item.depth, 8))


# Sets each item's depth and each register's start and end (NONE if it is unused). Returns the
# source of an instruction that may read a register before it is written, or NONE.
cdef int32_t measure(VirtualCode code, Arena arena) except -2 nogil
