"""Pinning each loop that only counts, in registers or in memory: it is there to take time."""

from libc.stdint cimport int32_t, int64_t, uint64_t

from pysched.base.registers cimport (
    NONE, RegisterSet, common, has, is_empty, no_registers, overlap, pop_unit, unite, within,
    without,
)
from pysched.flow cimport graph as g
from pysched.flow.edges cimport fallen_into
from pysched.flow.graph cimport NEXT, TAKEN, Block, Graph, following_edge, instruction_in
from pysched.flow.loops cimport Loop, find_loops, is_inside, is_near, is_shared, loop_at
from pysched.flow.transfers cimport Place, destination
from pysched.program cimport program as p
from pysched.program.instructions cimport (
    copied_register, has_nonzero_immediate, operand_units, rule_of,
)
from pysched.program.program cimport Instruction, parts_of, word_count
from pysched.tables cimport target as t


cdef enum:
    LONGEST_DELAY = 128   # instructions, apart from nops
    LONGEST_CHAIN = 8     # of tail calls that is told from a circle
    LONGEST_SEARCH = 256  # blocks and instructions that one value may be followed through
    BY_PRAGMA = 2         # a bit of a loop's exemption, beside the one for its contents
    VARIES = 0            # as a fingerprint. Any other stands for a value that all trips share


cdef struct LoopBody:
    int count
    int fuel
    bint knows_addresses
    const Instruction *instructions[LONGEST_DELAY]
    Place places[LONGEST_DELAY]
    uint64_t addresses[LONGEST_DELAY]  # fingerprints


def pin_delay_loops(Graph graph, factors):
    """Needs `find_loops`. `factors` has what pragmas ask for, by statement, and overrules this."""
    pin_loops(graph, factors, None)
    if functions := functions_in_circles(graph):
        pin_loops_across_functions(graph, factors, functions)


def is_delay(Loop loop):
    cdef LoopBody body
    return list_body(loop, &body) and only_counts(loop, &body)


cdef set functions_in_circles(Graph graph):
    """Return at least those that jumps between functions, or to one's own name, lead back to."""
    cdef const Block *block
    cdef int32_t index, way, goal
    cdef set links = set()
    for index in range(graph.block_count):
        block = &graph.blocks[index]
        for way in range(2):
            goal = block.successor[way]
            if block.flags & (g.TAIL_EXIT if way == TAKEN else g.FALLS_OFF):
                goal = goal_beyond(graph, index, way)
            elif goal != NONE and graph.blocks[goal].function == block.function:
                continue
            if goal != NONE:
                links.add((block.function, graph.blocks[goal].function))
    for _ in range(LONGEST_CHAIN):
        inner = {first for first, _ in links} & {second for _, second in links}
        links = {link for link in links if inner.issuperset(link)}
    return inner


cdef inline int32_t goal_beyond(Graph graph, int32_t index, int way) noexcept nogil:
    return destination(graph, index).block if way == TAKEN else fallen_into(graph, index)


cdef pin_loops_across_functions(Graph graph, factors, set functions):
    """For a moment the file is one function, with edges for tail calls and falling through."""
    cdef int32_t index, count = graph.function_count, end = graph.functions[0].end_block
    edges = []
    for index in range(graph.block_count):
        if graph.blocks[index].flags & g.TAIL_EXIT:
            edges.append((index, TAKEN, goal_beyond(graph, index, TAKEN)))
        if graph.blocks[index].flags & g.FALLS_OFF:
            edges.append((index, NEXT, goal_beyond(graph, index, NEXT)))
    for index, way, goal in edges:
        graph.link(index, way, goal)
    graph.function_count, graph.functions[0].end_block = 1, graph.block_count
    find_loops(graph)
    pin_loops(graph, factors, functions)
    graph.function_count, graph.functions[0].end_block = count, end
    for index, way, _ in edges:
        graph.link(index, way, NONE)
    find_loops(graph)


cdef pin_loops(Graph graph, factors, set functions):
    """Look at the loops that start in `functions`, or with None at all."""
    cdef Loop loop = Loop(graph)
    cdef char *is_exempt = <char *>graph.arena.take(graph.block_count)  # by header
    cdef int32_t index, header
    cdef LoopBody body
    for index in range(0 if functions is None else graph.block_count):
        if graph.blocks[index].flags & g.LOOP_HEADER:
            is_exempt[index] = 0 if graph.blocks[index].function in functions else BY_PRAGMA
    for statement, factor in factors.items():
        if factor not in (0, 1) and loop_at(graph, statement) != NONE:
            is_exempt[loop_at(graph, statement)] = BY_PRAGMA
    with nogil:
        for index in range(graph.block_count - 1, -1, -1):  # inner loops first
            header = graph.ordered[index]
            if not graph.blocks[header].flags & g.LOOP_HEADER:
                continue
            if not is_exempt[header] & BY_PRAGMA:
                pin_sharers(loop, header, &body)
            if not is_exempt[header]:
                is_exempt[header] = not (
                    loop.collect(header, LONGEST_DELAY) and list_body(loop, &body)
                )
            if not is_exempt[header]:
                if only_counts(loop, &body):
                    pin(loop)
            elif graph.blocks[header].outer_loop != NONE:  # the same goes for the loops around it
                is_exempt[graph.blocks[header].outer_loop] |= is_exempt[header]


cdef int pin_sharers(Loop loop, int32_t header, LoopBody *body) except -1 nogil:
    """A delay may start where the loop around it does, so each back edge is judged alone too."""
    cdef int32_t latch, edge = loop.graph.blocks[header].first_edge
    cdef bint has_several = is_shared(loop.graph, header)
    while edge != NONE:
        latch, edge = edge >> 1, following_edge(loop.graph, edge)
        if goes_round(loop.graph, latch, header):
            if has_several:
                pin_round(loop, latch, header, body)
            pin_by_jump(loop, latch, header, body)
    return 0


cdef int pin_by_jump(Loop loop, int32_t latch, int32_t header, LoopBody *body) except -1 nogil:
    """The ways into a lone jump to the header are as good as back edges."""
    cdef const Block *block = &loop.graph.blocks[latch]
    cdef int32_t index, edge = block.first_edge
    if block.predecessor_count < 2 or block.successor[NEXT] != NONE:
        return 0
    for index in range(block.count):
        if not instruction_in(loop.graph, block, index).flags & (t.JUMPS | p.IS_NOP):
            return 0
    while edge != NONE:
        if goes_round(loop.graph, edge >> 1, header) and pin_round(loop, edge >> 1, header, body):
            pin_block(loop.graph, block)
        edge = following_edge(loop.graph, edge)
    return 0


cdef inline bint goes_round(Graph graph, int32_t block, int32_t header) noexcept nogil:
    return is_near(graph, block, header, LONGEST_DELAY) and is_inside(graph, block, header)


cdef int pin_round(Loop loop, int32_t latch, int32_t header, LoopBody *body) except -1 nogil:
    """Return whether the ways from the header to `latch` only count."""
    if loop.collect_round(latch, header, LONGEST_DELAY) and list_body(loop, body):
        if only_counts(loop, body):
            pin(loop)
            return True
    return False


cdef void pin(Loop loop) noexcept nogil:
    cdef int32_t member
    for member in range(loop.count):
        pin_block(loop.graph, &loop.graph.blocks[loop.members[member]])


cdef void pin_block(Graph graph, const Block *block) noexcept nogil:
    cdef Instruction *instruction
    cdef int32_t index
    for index in range(block.count):
        instruction = instruction_in(graph, block, index)
        instruction.flags = instruction.flags & ~p.DROPPED | t.PINNED


cdef bint list_body(Loop loop, LoopBody *body) noexcept nogil:
    """Fail if it is too long for a delay, or calls or jumps to unknown code."""
    cdef const Instruction *instruction
    cdef const Block *block
    cdef int32_t member, index
    body.count, body.knows_addresses = 0, False
    if loop.has_calls:
        return False
    for member in range(loop.count):
        block = &loop.graph.blocks[loop.members[member]]
        for index in range(block.count):
            instruction = instruction_in(loop.graph, block, index)
            if instruction.flags & (p.IS_NOP | t.BARRIER):
                continue
            if body.count == LONGEST_DELAY or instruction.flags & t.INDIRECT:
                return False
            body.instructions[body.count] = instruction
            body.places[body.count] = Place(loop.members[member], index)
            body.count += 1
    return True


cdef bint only_counts(Loop loop, LoopBody *body) noexcept nogil:
    """Whether all that it carries from trip to trip are counters, or values that its tests read."""
    cdef const Instruction *instruction
    cdef int32_t index
    # The second time, loads of what the loop stores are known to vary.
    for _ in range(2):
        for index in range(body.count):
            if not is_simple(loop, body, index):
                return False
        body.knows_addresses = True
    cdef RegisterSet tested = tested_registers(loop, body), fetched = fetched_counters(body)
    for index in range(body.count):
        instruction = body.instructions[index]
        if instruction.flags & t.STORES:
            if not feeds(body, index, tested) and not (
                overlap(instruction.uses, fetched) and feeds(body, index, fetched)
            ):
                return False
        elif overlap(instruction.defs, loop.uses) and not overlap(instruction.defs, tested):
            if overlap(instruction.uses, loop.defs) and not (
                steps_itself(loop, instruction) or passes_on(body, index, fetched)
            ):
                return False
    return True


cdef bint steps_itself(Loop loop, const Instruction *instruction) noexcept nogil:
    """Whether it adds a constant to a register, in any width. A macro may, so it counts."""
    cdef const t.Term *terms = loop.graph.target.terms
    cdef int32_t term = computed_by(loop, instruction)
    cdef int64_t step
    if has(&instruction.defs, copied_register(loop.graph.target, instruction, &step)):
        return True
    if not within(common(instruction.uses, loop.defs), instruction.defs):
        return False
    return instruction.part_count or term != NONE and terms[term].operator == t.ADD and (
        instruction.reference != NONE or has_nonzero_immediate(loop.graph.target, instruction)
    )


cdef int32_t computed_by(Loop loop, const Instruction *instruction) noexcept nogil:
    """Return the term of its result, before that is extended."""
    cdef int32_t term = loop.graph.target.rows[instruction.row].result
    while term != NONE and loop.graph.target.terms[term].operator == t.SEXT:
        term = loop.graph.target.terms[term].left
    return term


cdef RegisterSet fetched_counters(const LoopBody *body) noexcept nogil:
    """Return the registers that a counter in memory may go through, from its load to its store."""
    cdef RegisterSet fetched = no_registers()
    cdef int index
    cdef bint changed = True
    while changed:
        changed = False
        for index in range(body.count):
            if not within(body.instructions[index].defs, fetched):
                if passes_on(body, index, fetched):
                    fetched, changed = unite(fetched, body.instructions[index].defs), True
    return fetched


cdef bint passes_on(const LoopBody *body, int index, RegisterSet fetched) noexcept nogil:
    """Whether it loads what the loop stores, or computes from one of `fetched` alone."""
    cdef const Instruction *instruction = body.instructions[index]
    cdef RegisterSet inputs = instruction.uses
    cdef int other
    if not instruction.flags & t.LOADS:
        return overlap(inputs, fetched) and pop_unit(&inputs) != NONE and is_empty(inputs)
    for other in range(body.count):
        if body.instructions[other].flags & t.STORES:
            if body.addresses[other] == body.addresses[index]:
                return True
    return False


cdef bint is_simple(Loop loop, LoopBody *body, int index) noexcept nogil:
    """Whether a count can need it: no product that changes, and no access at a changing address."""
    cdef const Instruction *instruction = body.instructions[index]
    cdef const t.Term *terms = loop.graph.target.terms
    cdef int32_t term = computed_by(loop, instruction)
    cdef RegisterSet results = instruction.defs
    body.fuel = LONGEST_SEARCH
    if instruction.flags & (t.LOADS | t.STORES):
        body.addresses[index] = address_of(loop, body, body.places[index])
        return body.addresses[index] != VARIES
    if term == NONE:  # a jump or a comparison, unless it has several results
        pop_unit(&results)
        if is_empty(results):
            return True
    elif terms[term].operator != t.MUL and terms[term].operator < t.MULH:
        return True
    return result_of(loop, body, body.places[index]) != VARIES


cdef RegisterSet tested_registers(Loop loop, const LoopBody *body) noexcept nogil:
    """Return the registers on which the branches depend, directly or through memory."""
    cdef RegisterSet tested = no_registers()
    cdef const Instruction *instruction
    cdef const Block *block
    cdef int index, member
    cdef bint changed = True
    while changed:
        changed = False
        for member in range(loop.count):  # the body leaves out inline assembly
            block = &loop.graph.blocks[loop.members[member]]
            for index in range(block.count):
                instruction = instruction_in(loop.graph, block, index)
                if instruction.flags & t.BARRIER and not within(instruction.uses, tested) and (
                    instruction.flags & t.JUMPS or overlap(instruction.defs, tested)
                ):
                    tested, changed = unite(tested, instruction.uses), True
        for index in range(body.count - 1, -1, -1):
            instruction = body.instructions[index]
            if not within(instruction.uses, tested) and (
                instruction.flags & t.JUMPS or overlap(instruction.defs, tested)
                or instruction.flags & t.STORES and feeds(body, index, tested)
            ):
                tested, changed = unite(tested, instruction.uses), True
    return tested


cdef bint feeds(const LoopBody *body, int store, RegisterSet tested) noexcept nogil:
    """Whether the loop loads what `store` writes into one of the `tested` registers."""
    cdef const Instruction *load
    cdef int index
    for index in range(body.count):
        load = body.instructions[index]
        if load.flags & t.LOADS and overlap(load.defs, tested):
            if body.addresses[index] == body.addresses[store]:
                return True
    return False


# Fingerprints of values. Adding a constant to a value adds it to the fingerprint. Two that agree by
# chance can only pin a loop that did not need it.

cdef inline uint64_t mixed(uint64_t seed, uint64_t value) noexcept nogil:
    if seed == VARIES or value == VARIES:
        return VARIES
    return ((seed ^ seed >> 29) * 0x9E3779B97F4A7C15ULL + value) * 0xBF58476D1CE4E5B9ULL


cdef inline uint64_t plus(uint64_t value, int64_t constant) noexcept nogil:
    return VARIES if value == VARIES else value + constant


cdef uint64_t value_before(Loop loop, LoopBody *body, Place place, int unit) noexcept nogil:
    cdef const Block *block = &loop.graph.blocks[place.block]
    cdef int32_t index, edge = block.first_edge
    cdef uint64_t other, value = VARIES
    if not has(&loop.defs, unit):
        return mixed(1, unit + 1)
    body.fuel -= 1
    if body.fuel < 0:
        return VARIES
    for index in range(place.index - 1, -1, -1):
        if has(&instruction_in(loop.graph, block, index).defs, unit):
            return result_of(loop, body, Place(place.block, index))
    while edge != NONE:
        if loop.marks[edge >> 1] == loop.mark:
            place = Place(edge >> 1, loop.graph.blocks[edge >> 1].count)
            other = value_before(loop, body, place, unit)
            if other == VARIES or value not in (VARIES, other):
                return VARIES
            value = other
        edge = following_edge(loop.graph, edge)
    return value


cdef uint64_t combined(Loop loop, LoopBody *body, Place place, RegisterSet units) noexcept nogil:
    """Return the fingerprint of some inputs of an instruction, or that of the symbol it names."""
    cdef const Instruction *instruction = instruction_at(loop.graph, place)
    cdef const p.Reference *reference
    cdef uint64_t value = mixed(2, 1)
    if not is_empty(units):
        value = value_before(loop, body, place, pop_unit(&units))
    while not is_empty(units):
        value = mixed(value, value_before(loop, body, place, pop_unit(&units)))
    if value == VARIES or instruction.reference == NONE:
        return value
    reference = &loop.graph.program.references[instruction.reference]
    if loop.graph.target.modifiers[reference.modifier].names_anchor:
        return value
    return mixed(3, reference.value.symbol + 3) + reference.value.constant


cdef uint64_t address_of(Loop loop, LoopBody *body, Place place) noexcept nogil:
    cdef const Instruction *whole = instruction_at(loop.graph, place)
    cdef const Instruction *first = parts_of(loop.graph.program, whole)
    cdef const Instruction *access = first + word_count(whole) - 1
    while access > first and loop.graph.target.rows[access.row].base == NONE:
        access -= 1  # a macro may go on to combine what it has loaded
    cdef const t.Row *row = &loop.graph.target.rows[access.row]
    if row.base == NONE:
        return VARIES
    cdef RegisterSet data = without(
        access.uses, operand_units(loop.graph.target, access, 1 << row.base)
    )
    return plus(
        combined(loop, body, place, without(whole.uses, data)),
        0 if row.offset == NONE or whole.reference != NONE else access.operand[row.offset],
    )


cdef uint64_t result_of(Loop loop, LoopBody *body, Place place) noexcept nogil:
    cdef const Instruction *instruction = instruction_at(loop.graph, place)
    cdef int64_t constant = 0
    cdef uint64_t value
    cdef int index
    if instruction.flags & t.LOADS:
        value = address_of(loop, body, place)
        if instruction.reference != NONE and not instruction.part_count:
            index = loop.graph.program.references[instruction.reference].modifier
            if index and loop.graph.target.modifiers[index].completes <= 0:
                return value  # it may fetch the symbol's address from a table
        for index in range(body.count if body.knows_addresses else 0):
            if body.instructions[index].flags & t.STORES and body.addresses[index] == value:
                return VARIES
        return mixed(4, value)
    value = combined(loop, body, place, instruction.uses)
    if instruction.reference != NONE:
        return value
    if copied_register(loop.graph.target, instruction, &constant) != NONE:
        return plus(value, constant)
    for index in range(loop.graph.target.forms[
        loop.graph.target.rows[instruction.row].form
    ].operand_count):
        if rule_of(loop.graph.target, instruction.row, index).kind == t.IMMEDIATE_OPERAND:
            value = plus(value, instruction.operand[index])
    return mixed(value, instruction.row + 1)


cdef inline const Instruction *instruction_at(Graph graph, Place place) noexcept nogil:
    return instruction_in(graph, &graph.blocks[place.block], place.index)
