"""From the control-flow graph to the shapes that an analysis times: the code as it is written."""

from libc.stdint cimport int32_t

from pysched.analysis.words cimport Words
from pysched.flow cimport graph as g
from pysched.flow.graph cimport Graph, share_of
from pysched.program.program cimport INSTRUCTION, LABEL, Program, Statement
from pysched.tables.registers cimport NONE
from pysched.tables.storage cimport decoded

from pysched.analysis import shapes
from pysched.flow.build import build_graph
from pysched.flow.frequency import estimate_frequencies


def outline(Words words, wanted):
    """Return the functions whose names are `wanted`, and add their instructions to `words`."""
    cdef Graph graph = build_graph(words.program)
    cdef const g.Function *function
    close_self_jumps(graph)
    estimate_frequencies(graph)
    labels = labels_of(graph)
    found = []
    for number in range(graph.function_count):
        function = &graph.functions[number]
        name = graph.function_name(number) or "(no label)"
        if not wanted(name):
            continue
        blocks = [
            shapes.Block(
                labels.get(index, ""), add_words(graph, &graph.blocks[index], words),
                graph.blocks[index].frequency, successors_of(graph, function, index),
            )
            for index in range(function.first_block, function.end_block)
        ]
        if any([block.words for block in blocks]):
            found.append(shapes.Function(name, blocks, loops_of(graph, function)))
    return found


cdef void close_self_jumps(Graph graph) noexcept:
    """A scheduler must allow that a jump to the function's own name leaves it. Here it loops."""
    cdef g.Block *block
    for index in range(graph.block_count):
        block = &graph.blocks[index]
        if block.flags & g.TAIL_EXIT and block.callee == block.function:
            block.flags &= ~g.TAIL_EXIT
            graph.link(index, g.TAKEN, graph.functions[block.function].first_block)


cdef dict labels_of(Graph graph):
    """Return the last label before each block. Those that only debug data names start none."""
    cdef const Statement *statement
    cdef int32_t index
    labels = {}
    for index in range(graph.program.statement_count):
        statement = &graph.program.statements[index]
        if statement.kind == LABEL and graph.block_at[index] != NONE:
            labels[graph.block_at[index]] = decoded(statement.text).rstrip(": \t")
    return labels


cdef object add_words(Graph graph, const g.Block *block, Words words):
    cdef int32_t index, first = words.count
    if not is_data(graph.program, block):
        for index in range(block.written_count):
            words.add_nops(block.written[index].padding, block.written[index].instruction)
            words.add(block.written[index].instruction)
        if block.jump != NONE and block.written[block.written_count - 1].instruction == block.jump:
            words.add_nops(graph.target.delay_slots, block.jump)
    return range(first, words.count)


cdef bint is_data(Program program, const g.Block *block) noexcept:
    """Data between instructions may be code in numbers, but a block of nothing else is a table."""
    cdef int32_t index, statement
    for index in range(block.written_count):
        statement = program.instructions[block.written[index].instruction].statement
        if program.statements[statement].kind == INSTRUCTION:
            return False
    return True


cdef dict successors_of(Graph graph, const g.Function *function, int32_t index):
    cdef const g.Block *block = &graph.blocks[index]
    cdef int32_t other, first = function.first_block
    found = {}
    for way in range(2):
        other = block.successor[way]
        if first <= other < function.end_block:
            flow = block.frequency * share_of(block, way)
            found[other - first] = found.get(other - first, 0) + flow
    if block.flags & g.INDIRECT_EXIT:
        for other in range(first, function.end_block):
            if graph.blocks[other].flags & g.TABLE_TARGET:
                found[other - first] = graph.blocks[other].frequency
    return found


cdef list loops_of(Graph graph, const g.Function *function):
    """Return them with each one before those inside it."""
    cdef int32_t index, header, first = function.first_block
    members, nests = {}, {}
    for index in range(first, function.end_block):
        header, nest = graph.blocks[index].loop, []
        while header != NONE:
            members.setdefault(header, []).append(index - first)
            nest.append(header)
            header = graph.blocks[header].outer_loop
        if graph.blocks[index].flags & g.LOOP_HEADER:
            nests[index] = nest[::-1]
    return [
        shapes.Loop(header - first, frozenset(members[header]), graph.blocks[header].depth)
        for header in sorted(nests, key=nests.get)
    ]
