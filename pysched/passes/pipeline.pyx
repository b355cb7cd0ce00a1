"""The passes, in their order."""

cimport cython
from libc.stdint cimport int32_t

from pysched.flow.graph cimport (
    BLOCKS_ONLY, NEXT, TAKEN, Block, Function, Graph, has_empty_slot, instruction_in,
)
from pysched.flow.stack cimport find_frames
from pysched.passes.close cimport close_hazards
from pysched.passes.cost cimport CostModel
from pysched.passes.editor cimport Editor
from pysched.passes.fillers cimport drop_fillers, find_fillers
from pysched.passes.local cimport BlockScheduler
from pysched.program.program cimport IS_NOP, Instruction
from pysched.flow.values cimport resolve_timings


cdef struct Figures:
    double cycles
    int32_t nops, bytes


def run_passes(Graph graph, int level):
    """Schedule `graph`, which has its frequencies. Return (cycles, nops, bytes) before and after."""
    cdef Pipeline pipeline = Pipeline(graph, level)
    cdef Figures before, after
    cdef int32_t index
    find_frames(graph)
    find_fillers(graph)
    with nogil:
        resolve_timings(graph)
        before = size_of(graph, pipeline.cost)
        for index in range(graph.function_count):
            before.cycles += pipeline.time_function(&graph.functions[index])
            pipeline.improve(&graph.functions[index])
    close_hazards(graph)
    after = size_of(graph, pipeline.cost)
    after.cycles = pipeline.cycles
    return (before.cycles, before.nops, before.bytes), (after.cycles, after.nops, after.bytes)


@cython.final
cdef class Pipeline:
    cdef Graph graph
    cdef Editor editor
    cdef CostModel cost
    cdef BlockScheduler local
    cdef int level
    cdef double cycles

    def __init__(self, Graph graph, int level):
        self.graph = graph
        self.level = level
        self.editor = Editor(graph)
        self.cost = CostModel(self.editor)
        self.local = BlockScheduler(self.cost, level >= 2)

    cdef double time_function(self, const Function *function) noexcept nogil:
        cdef int32_t index
        for index in range(function.first_block, function.end_block):
            self.cost.time_block(&self.graph.blocks[index])
        for index in range(function.first_block, function.end_block):
            self.cost.time_edges(&self.graph.blocks[index], 3)
        return self.cycles_of(function)

    cdef double cycles_of(self, const Function *function) noexcept nogil:
        cdef int32_t index
        cdef const Block *block
        cdef double cycles = 0
        for index in range(function.first_block, function.end_block):
            block = &self.graph.blocks[index]
            cycles += block.frequency * (
                block.cycles + block.stall[NEXT] + block.taken_share * (block.stall[TAKEN] - block.stall[NEXT])
            )
        return cycles

    cdef int improve(self, const Function *function) except -1 nogil:
        cdef int32_t index
        cdef Block *block
        self.editor.totals.cost = 0
        for index in range(function.first_block, function.end_block):
            block = &self.graph.blocks[index]
            if drop_fillers(self.graph, block):
                self.cost.refresh(index)
        if function.freedom >= BLOCKS_ONLY and self.level:
            for index in range(function.first_block, function.end_block):
                self.editor.make_room(0)
                block = &self.graph.blocks[self.graph.ordered[index]]
                self.local.improve(self.graph.ordered[index], 6 if block.depth else 1)
        self.cycles += self.cycles_of(function)
        return 0


cdef Figures size_of(Graph graph, CostModel cost) noexcept nogil:
    cdef Figures figures = Figures(0, 0, 0)
    cdef const Block *block
    cdef const Instruction *instruction
    cdef int32_t index, position, added = 0
    for index in range(graph.block_count):
        block = &graph.blocks[index]
        added += block.tail_padding + has_empty_slot(graph, block)
        for position in range(block.count):
            instruction = instruction_in(graph, block, position)
            added += block.entries[position].padding
            figures.nops += instruction.flags & IS_NOP != 0
            figures.bytes += instruction.size
    figures.nops += added
    figures.bytes += added * cost.nop_bytes
    return figures
