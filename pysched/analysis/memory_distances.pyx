"""How many iterations of a loop pass between a store and a load from the same address."""

from libc.stdint cimport int32_t, int64_t

from pysched._core cimport MEMORY_ORDER, effect_order
from pysched.base.registers cimport NONE
from pysched.flow.graph cimport Graph, instruction_in
from pysched.flow.loops cimport Loop
from pysched.flow.sums cimport (
    Sum, combine, constant_sum, is_number, number_on_entry, register_sum, sum_at_header,
    unknown_sum,
)
from pysched.flow.trip_counts cimport step_of
from pysched.program.program cimport Instruction
from pysched.tables.target cimport LOADS, STORES, Row
from pysched.timing.path cimport Path


cdef enum:
    MOST_ACCESSES = 64


def memory_distances(Loop loop, Path code):
    """Return the dependences in `code`, a way round `loop`, that are certain and that may be."""
    cdef Graph graph = loop.graph
    cdef const Instruction *accesses[MOST_ACCESSES]
    cdef Sum addresses[MOST_ACCESSES]
    cdef Sum gap, step
    cdef int32_t store, load
    cdef int64_t distance
    cdef list words = [
        word for word in range(code.count if loop.is_innermost else 0)
        if code.words[word].flags & (LOADS | STORES)
    ][:MOST_ACCESSES]
    for load, word in enumerate(words):
        block, index = (<object>code).entries[word]
        accesses[load] = instruction_in(graph, &graph.blocks[<int32_t>block], index)
        addresses[load] = address_of(loop, accesses[load], block, index)
    memory = graph.functions[graph.blocks[loop.header].function].memory
    certain, possible = [], []
    for store in range(len(words)):
        if not accesses[store].flags & STORES:
            continue
        step = step_of(loop, addresses[store])
        for load in range(len(words)):
            if not accesses[load].flags & LOADS:
                continue
            gap = combine(addresses[store], addresses[load], -1)
            if gap.count and is_number(&step) and is_steady(loop, gap):
                gap = number_on_entry(graph, gap, loop.header)
            if not is_number(&gap) or not is_number(&step):
                order = effect_order(graph.target, memory, accesses[store], accesses[load])
                possible += [(words[store], words[load], None, 1, 1)] * (order == MEMORY_ORDER)
                continue
            distance = gap.constant // step.constant if step.constant else load < store
            if distance > 0 and gap.constant == distance * step.constant:
                certain.append((words[store], words[load], None, 1, distance))
    return certain, possible


cdef bint is_steady(Loop loop, Sum value) noexcept nogil:
    cdef Sum step = step_of(loop, value)
    return is_number(&step) and step.constant == 0


cdef Sum address_of(Loop loop, const Instruction *access, int block, int index) noexcept nogil:
    cdef const Row *row = &loop.graph.target.rows[access.row]
    if row.base == NONE or access.part_count or access.reference != NONE or not loop.is_regular:
        return unknown_sum()
    cdef Sum base = register_sum(loop.graph.program, access.operand[row.base])
    cdef Sum offset = constant_sum(
        0 if row.offset == NONE else access.operand[row.offset], loop.graph.target.bits
    )
    return sum_at_header(loop.graph, combine(base, offset, 1), block, index, loop.header)
