"""Gathering what `pysched.loops` reports about each loop. This reorders the graph's blocks."""

from libc.stdint cimport int32_t

from pysched.flow cimport graph as g
from pysched.flow.graph cimport Block, Graph, instruction_in
from pysched.looping.bounds cimport Path
from pysched.looping.choose cimport AS_IT_IS, COUNTED, IN_STAGES, Chooser
from pysched.looping.counts cimport ExitTest, Trips, count_trips, read_test, step_of
from pysched.looping.draft cimport Draft
from pysched.looping.shape cimport Loop, loop_at
from pysched.looping.sums cimport FIRST_ADDRESS, Sum, combine, is_number, register_sum
from pysched.looping.tracing cimport number_on_entry
from pysched.passes.fillers cimport drop_fillers
from pysched.passes.local cimport BlockScheduler
from pysched.tables cimport target as t
from pysched.tables.registers cimport NONE, RegisterSet, common, is_empty, pop_unit
from pysched.tables.storage cimport decoded
from pysched.tables.target cimport MAX_SPELLINGS

from pysched.looping.facts import Choice, Formula, Induction, LoopFacts, Trip


def survey_loops(BlockScheduler local, int threshold, int factor):
    cdef Chooser chooser = Chooser(Draft(local), threshold, factor)
    cdef Path path = Path(chooser.loop)
    cdef Graph graph = local.graph
    cdef int32_t index
    headers = [
        index for index in range(graph.block_count)
        if graph.blocks[index].flags & g.LOOP_HEADER and graph.blocks[index].written_count
    ]
    found = []
    for index in headers:
        chooser.loop.collect(index)
        found.append(describe(chooser.loop, path))
    for index in sorted({graph.blocks[header].function for header in headers}):
        local.editor.make_room(0)
        drop_fillers(local.cost, &graph.functions[index])
    chooser.draft.budget = 1 << 30
    return [facts._replace(choice=choose(chooser, header)) for header, facts in zip(headers, found)]


def header_statement(Graph graph, int statement):
    """Return the first statement of the loop that a pragma at `statement` belongs to, or -1."""
    cdef int32_t header = loop_at(graph, statement)
    return NONE if header == NONE else graph.blocks[header].first_statement


cdef describe(Loop loop, Path path):
    cdef Graph graph = loop.graph
    cdef const Block *header = &graph.blocks[loop.header]
    cdef Trips trips = count_trips(loop, True)
    cdef int32_t index, size = 0
    for index in range(loop.count):
        size += graph.blocks[loop.members[index]].bytes
    path.find()
    return LoopFacts(
        function=graph.function_name(header.function),
        label=label_of(graph, loop.header),
        statement=header.first_statement,
        depth=header.depth,
        is_innermost=loop.is_innermost and not holds_header(graph, loop.header, loop.is_regular),
        has_calls=loop.has_calls,
        blocks=loop.count,
        size=size,
        inductions=inductions_of(loop) if loop.is_regular else [],
        trip_count=trips.most if trips.is_exact else None,
        most_trips=trips.most or None,
        formula=formula_of(loop) if loop.is_regular and not trips.is_exact else None,
        trip=trip_along(path) if path.count else None,
    )


cdef bint holds_header(Graph graph, int32_t header, bint is_regular) noexcept:
    """Behind a jump table there may be loops that following the edges does not find."""
    cdef const g.Function *function = &graph.functions[graph.blocks[header].function]
    cdef int32_t index
    for index in range(
        function.first_block, function.first_block if is_regular else function.end_block
    ):
        if graph.blocks[index].outer_loop == header:
            return True
    return False


cdef str label_of(Graph graph, int32_t header):
    cdef int32_t index = graph.blocks[header].first_statement - 1
    while index >= 0 and graph.block_at[index] == NONE:
        index -= 1
    if index < 0 or graph.block_at[index] != header:
        return ""
    return decoded(graph.program.statements[index].text).rstrip(": \t")


cdef str name_of(Loop loop, int unit):
    """Spell a register as the loop does."""
    cdef const Block *block
    cdef int32_t index, position, spelling = 0
    for index in range(loop.count):
        block = &loop.graph.blocks[loop.members[index]]
        for position in range(block.count):
            spelling = max(spelling, instruction_in(loop.graph, block, position).spelling)
    return decoded(
        loop.graph.target.word_names[loop.graph.target.unit_words[unit * MAX_SPELLINGS + spelling]]
    )


cdef list inductions_of(Loop loop):
    cdef RegisterSet units = common(
        common(loop.defs, loop.uses), loop.graph.blocks[loop.header].live_in
    )
    cdef Sum step, start
    cdef int unit
    found = []
    while not is_empty(units):
        unit = pop_unit(&units)
        step = step_of(loop, register_sum(loop.graph.program, unit))
        if is_number(&step) and step.constant:
            start = number_on_entry(loop.graph, register_sum(loop.graph.program, unit), loop.header)
            found.append(
                Induction(
                    name_of(loop, unit), step.constant,
                    start.constant if start.bits >= step.bits else None
                )
            )
    return found


cdef formula_of(Loop loop):
    """The count of a loop with one way out, by the registers on entry."""
    cdef ExitTest test
    cdef int32_t index
    exits = [
        loop.members[index] for index in range(loop.count)
        if loop.way_out(loop.members[index]) != NONE
    ]
    if (
        len(exits) != 1 or not loop.runs_every_trip(exits[0])
        or not read_test(loop, exits[0], &test)
    ):
        return None
    cdef bint is_strict = test.relation not in (t.GE, t.GEU)
    step = test.left.step - test.right.step
    sign = (1 if step > 0 else -1) if test.relation == t.NE else 1 if is_strict else -1
    if (
        test.relation == t.EQ or step * sign <= 0
        or (test.left.step and test.right.step and test.relation != t.NE)
    ):
        return None
    cdef Sum distance = combine(test.right.value, test.left.value, -1)
    if (
        not distance.bits
        or any([not 0 <= distance.atom[index] < FIRST_ADDRESS for index in range(distance.count)])
    ):
        return None
    terms = [
        (name_of(loop, distance.atom[index]), sign * distance.weight[index])
        for index in range(distance.count)
    ]
    return Formula(
        terms, sign * distance.constant + abs(step) + (not is_strict), abs(step),
        test.relation == t.NE
    )


cdef trip_along(Path path):
    cdef Graph graph = path.loop.graph
    cdef int32_t index
    statements = [
        instruction_in(
            graph, &graph.blocks[path.stops[index].block], path.stops[index].index
        ).statement
        for index in range(path.count)
    ]
    dependences = path.dependences()
    carried = {unit for _, _, unit, _, distance in dependences if distance}
    names = {unit: name_of(path.loop, unit) for unit in carried}
    return Trip(
        statements, path.steady_cycles(), *path.resource_bound(), dependences, names,
        path.memory_dependences()
    )


cdef choose(Chooser chooser, int32_t header):
    chooser.loop.collect(header)
    if chooser.obstacle() != NULL:
        return Choice(obstacle=chooser.obstacle().decode())
    chooser.prepare(True)
    chooser.consider_stages()
    chooser.consider_unrolling()
    cdef int32_t index, size = chooser.best.outcome.growth
    for index in range(chooser.loop.count):
        size += chooser.draft.graph.blocks[chooser.loop.members[index]].bytes
    cdef double trips = chooser.draft.graph.blocks[header].frequency
    cdef bint is_unrolled = chooser.best.method not in (AS_IT_IS, IN_STAGES)
    return Choice(
        factor=chooser.best.factor if is_unrolled else 1,
        is_full=chooser.best.method == COUNTED and chooser.best.factor == chooser.trips.most,
        is_pipelined=chooser.best.method == IN_STAGES,
        cycles=(chooser.cycles - chooser.best.outcome.saved) / trips,
        size=size,
    )
