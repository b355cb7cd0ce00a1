"""The stages of a loop of one block; see stages.pxd."""

from pysched._core cimport INDEPENDENT, dependence, increment_of
from pysched.base.registers cimport (
    NONE, RegisterSet, common, has, is_empty, no_registers, pop_unit, unite, without,
)
from pysched.flow.graph cimport instruction_in, jump_index
from pysched.passes.loops.synthesis cimport add_to_constant
from pysched.program.program cimport Instruction, word_count
from pysched.timing.control_cost cimport jump_cost
from pysched.timing.path cimport read_latency
from pysched.timing.step cimport hazard_gap


cdef int find_stages(
    ModuloScheduler scheduler, Graph graph, const Block *block, int32_t most_stages,
    int64_t longest, Stages *stages,
) except -1 nogil:
    """Fail if no interval of at most `longest` is found."""
    cdef int32_t index, jump = jump_index(block)
    cdef const Instruction *instruction
    scheduler.clear()
    find_increments(graph, block, most_stages, stages.increment)
    for index in range(block.count):
        instruction = instruction_in(graph, block, index)
        scheduler.add_node(
            instruction.timing, word_count(instruction) - 1,
            jump_cost(graph.target, instruction, True, True) if index == jump else 0,
        )
        scheduler.add_edge(jump, index, 1, 1)
        scheduler.add_edge(index, jump, 0, most_stages - 1)
        if stages.increment[index] != NONE:
            scheduler.add_edge(stages.increment[index], jump, 0, 0)
        add_dependences(scheduler, graph, block, index, stages.increment)
    if not scheduler.run(longest):
        return False
    read_stages(scheduler, jump, stages)
    return True


cdef void find_increments(
    Graph graph, const Block *block, int32_t most_stages, int32_t *increments
) noexcept nogil:
    cdef RegisterSet once = no_registers(), twice = no_registers()
    cdef Instruction behind, ahead
    cdef int32_t index, user, unit, jump = jump_index(block)
    cdef int64_t step
    for index in range(block.count):
        increments[index] = NONE
        twice = unite(twice, common(once, instruction_in(graph, block, index).defs))
        once = unite(once, instruction_in(graph, block, index).defs)
    for index in range(block.count):
        unit = increment_of(graph.target, instruction_in(graph, block, index), &step)
        if unit == NONE or has(&twice, unit) or (
            index > jump and has(&instruction_in(graph, block, jump).uses, unit)
        ):
            continue
        for user in range(block.count):
            behind = ahead = instruction_in(graph, block, user)[0]
            if (
                user != index and has(&behind.uses, unit)
                and add_to_constant(graph.target, &behind, unit, -most_stages * step, False)
                and add_to_constant(graph.target, &ahead, unit, step, False)
            ):
                increments[user] = index


cdef int add_dependences(
    ModuloScheduler scheduler, Graph graph, const Block *block, int32_t first,
    const int32_t *increments,
) except -1 nogil:
    """Add the edges to the next run of each instruction. Those to later runs follow from them."""
    cdef int32_t second
    for second in range(block.count):
        if increments[first] != second and increments[second] != first and dependence(
            graph.target, graph.functions[block.function].memory,
            instruction_in(graph, block, first), instruction_in(graph, block, second),
        ) != INDEPENDENT:
            scheduler.add_edge(
                first, second, latency_between(graph, block, first, second, second <= first),
                second <= first,
            )
    return 0


cdef int latency_between(
    Graph graph, const Block *block, int32_t first, int32_t second, bint is_carried
) noexcept nogil:
    """Return the cycles from one instruction's issue to that of another, which depends on it."""
    cdef const Instruction *writer = instruction_in(graph, block, first)
    cdef const Instruction *reader = instruction_in(graph, block, second)
    cdef RegisterSet values = common(writer.defs, reader.uses)
    cdef int32_t index = first + 1, end = second + block.count * is_carried
    cdef int rule, cycles = block.entries[first].instruction == block.jump
    while index < end and not is_empty(values):
        values = without(values, instruction_in(graph, block, index % block.count).defs)
        index += 1
    while not is_empty(values):
        cycles = max(cycles, read_latency(graph.target, writer, reader, pop_unit(&values)))
    index = hazard_gap(graph.target, writer, reader, &rule) if writer.opens else 0
    return max(cycles, (index + 1) // graph.target.costs.issue_width if index else 0)


cdef void read_stages(ModuloScheduler scheduler, int32_t jump, Stages *stages) noexcept nogil:
    """The kernel ends with the jump. Within a cycle, the older iteration goes first."""
    cdef int64_t keys[LONGEST_BODY]
    cdef int32_t index, place, cycle, interval = scheduler.interval
    stages.count = 1
    for index in range(scheduler.count):
        cycle = scheduler.nodes[index].cycle - scheduler.nodes[jump].cycle + interval - 1
        stages.stage[index] = cycle // interval
        stages.count = max(stages.count, stages.stage[index] + 1)
        keys[index] = (2 * <int64_t>(cycle % interval) + (index == jump)) * MOST_STAGES
        keys[index] -= stages.stage[index]
        place = index
        while place and keys[stages.order[place - 1]] > keys[index]:
            stages.order[place] = stages.order[place - 1]
            place -= 1
        stages.order[place] = index
