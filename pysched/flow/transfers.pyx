"""Where calls, returns and indirect jumps go; see transfers.pxd."""

cimport cython
from libc.stdint cimport int64_t

from pysched.base.registers cimport NONE, has
from pysched.flow cimport graph as g
from pysched.flow.edges cimport block_named, fallen_into
from pysched.flow.graph cimport (
    NEXT, TAKEN, Block, following_edge, has_empty_slot, instruction_in, jump_index,
)
from pysched.program cimport program as p
from pysched.program.instructions cimport rule_of
from pysched.program.program cimport Instruction, is_raw_word
from pysched.reader.decoder cimport destination_of
from pysched.tables cimport target as t


@cython.final
cdef class Transfers:
    def __init__(self, Graph graph):
        cdef const Block *block
        cdef int32_t index, goal, way
        self.graph, self.indirect, self.arrivals, self.returns = graph, [], {}, {}
        self.taken = blocks_labelled(graph, p.TAKEN_BY_CODE | p.TAKEN_BY_DATA)
        self.exposed = blocks_labelled(graph, p.GLOBAL) | self.taken
        for index in range(graph.block_count):
            block = &graph.blocks[index]
            if self.may_go_to_taken(index):
                self.indirect.append(2 * index + TAKEN)
            for way in range(2):
                goal = next_of(graph, index) if way == NEXT else destination(graph, index).block
                if goal != block.successor[way]:
                    self.arrivals.setdefault(goal, []).append(2 * index + way)

    cdef tuple callers_of(self, int32_t block):
        """Return the calls that `block` may return to, and whether unknown code may be one."""
        if block not in self.returns:
            calls, is_open, is_taken = self.search_back([], [block])
            if is_taken and NONE not in self.returns:  # the same for every taken function
                self.returns[NONE] = self.search_back(self.indirect, [])
            if is_taken:
                calls, is_open = calls + self.returns[NONE][0], is_open or self.returns[NONE][1]
            self.returns[block] = calls, is_open
        return self.returns[block]

    cdef tuple search_back(self, list first_edges, list queue):
        """Return the calls that lead here, and whether unknown code or an indirect jump may."""
        cdef int32_t edge, index, done = 0
        cdef bint is_open = False, is_taken = False
        cdef list edges = first_edges, calls = []
        cdef set seen = set(queue)
        while True:
            for edge in edges:
                if edge & 1 == TAKEN and self.graph.blocks[edge >> 1].flags & g.CALL_EXIT:
                    calls.append(edge >> 1)
                elif edge >> 1 not in seen:
                    seen.add(edge >> 1)
                    queue.append(edge >> 1)
            if done == len(queue):
                return calls, is_open, is_taken
            index, done = queue[done], done + 1
            edges, edge = list(self.arrivals.get(index, ())), self.graph.blocks[index].first_edge
            while edge != NONE:
                edges.append(edge)
                edge = following_edge(self.graph, edge)
            is_open |= index in self.exposed or (not edges and is_stray(self.graph, index))
            is_taken |= index in self.taken

    cdef bint may_go_to_taken(self, int32_t index) noexcept nogil:
        """A return may too, if its block puts something else than a saved address into the link."""
        cdef const Block *block = &self.graph.blocks[index]
        cdef const Instruction *writer
        cdef int position
        if not block.flags & g.RETURN_EXIT:
            return block.jump != NONE and (
                self.graph.program.instructions[block.jump].flags & t.INDIRECT != 0
            )
        for position in range(jump_index(block) - 1, -1, -1):
            writer = instruction_in(self.graph, block, position)
            if has(&writer.defs, self.graph.target.abi.return_address):
                return not writer.flags & t.LOADS
        return False


cdef bint is_stray(Graph graph, int32_t index) noexcept:
    """Whether a block that nothing leads to is code without a name, which anything may reach."""
    cdef const Block *block = &graph.blocks[index]
    cdef const Instruction *instruction
    for position in range(0 if block.flags & g.NAMED else block.count):
        instruction = instruction_in(graph, block, position)
        if instruction.row != t.UNKNOWN_ROW and not instruction.flags & p.IS_NOP:
            return True
    return False


cdef set blocks_labelled(Graph graph, int flags):
    cdef int32_t index
    return {
        block_named(graph, index) for index in range(graph.program.symbol_count)
        if graph.program.symbols[index].flags & flags
    } - {NONE}


cdef int32_t next_of(Graph graph, int32_t block) noexcept nogil:
    """Return the block that runs next if `block` does not jump, or to which its call returns."""
    cdef int32_t successor = graph.blocks[block].successor[NEXT]
    return fallen_into(graph, block) if successor == NONE else successor


cdef Place destination(Graph graph, int32_t index) noexcept nogil:
    """Return where a block's direct jump goes, unless a weak name is given another meaning."""
    cdef const Block *block = &graph.blocks[index]
    if not block.flags & (g.CALL_EXIT | g.TAIL_EXIT):
        return Place(block.successor[TAKEN], 0)
    cdef const Instruction *jump = &graph.program.instructions[block.jump]
    cdef int32_t symbol = graph.program.symbol_of(jump)
    cdef int64_t distance
    if symbol != NONE:
        distance = graph.program.references[jump.reference].value.constant
        if graph.program.symbols[symbol].statement != jump.statement:
            return step(graph, Place(block_named(graph, symbol), 0), distance)
    elif (
        is_raw_word(&graph.program.statements[jump.statement]) and not jump.flags & t.INDIRECT
        and rule_of(graph.target, jump.row, graph.target.rows[jump.row].destination).relative
    ):
        distance = destination_of(graph.target, jump, 0)
    else:
        return Place(NONE, 0)
    return step(graph, Place(index, jump_index(block)), distance)


cdef Place step(Graph graph, Place place, int64_t distance) noexcept nogil:
    """Go `distance` bytes on or back. Give up where the assembler has a say in the layout."""
    cdef const Block *block
    cdef const Instruction *passed
    cdef bint is_back = distance < 0
    while place.block != NONE and (distance < 0 if is_back else distance > 0):
        block = &graph.blocks[place.block]
        if place.index == (0 if is_back else block.count):
            place.block += -1 if is_back else 1
            if not 0 <= place.block < graph.block_count or (
                graph.blocks[place.block + is_back].flags & g.PADDED
            ):
                return Place(NONE, 0)
            place.index = graph.blocks[place.block].count if is_back else 0
            continue
        passed = instruction_in(graph, block, place.index - is_back)
        if (
            passed.row == t.UNKNOWN_ROW or passed.modes & (t.REORDER_MODE | t.COMPRESS_MODE)
            or has_empty_slot(graph, block)
        ):
            break
        if graph.block_at[passed.statement] == place.block:  # a shared slot counts once
            distance += passed.size if is_back else -<int>passed.size
        place.index += -1 if is_back else 1
    if place.index and place.index == graph.blocks[place.block].count:
        place = Place(place.block + 1, 0)
        if place.block == graph.block_count or graph.blocks[place.block].flags & g.PADDED:
            return Place(NONE, 0)
    # What follows a delay slot depends on the way in.
    if distance or (place.index and place.index > jump_index(&graph.blocks[place.block])):
        return Place(NONE, 0)
    return place
