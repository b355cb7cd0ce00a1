"""Gathering what `pysched.loops` reports about each loop. This reorders the graph's blocks."""

from libc.stdint cimport int32_t
from libc.string cimport memchr

from pysched.base.registers cimport NONE, RegisterSet, common, is_empty, pop_unit
from pysched.base.storage cimport decoded
from pysched.flow cimport graph as g
from pysched.flow.frequency cimport DEEPEST_NEST
from pysched.flow.graph cimport Block, Graph, instruction_in
from pysched.flow.loops cimport Loop, loop_at
from pysched.flow.sums cimport FIRST_ADDRESS, Sum, combine, is_number, number_on_entry, register_sum
from pysched.flow.trip_counts cimport ExitTest, Trips, count_trips, read_test, step_of
from pysched.passes.context.block_scheduler cimport Context
from pysched.passes.loops.choose cimport AS_IT_IS, COUNTED, IN_STAGES, Chooser
from pysched.passes.loops.draft cimport Draft
from pysched.tables cimport target as t
from pysched.tables.target cimport MAX_SPELLINGS

from pysched.analysis.chains import find_recurrences
from pysched.analysis.outline import Outline
from pysched.analysis.loop_facts import BestUnrolling, Induction, LoopRecurrence


def describe_loops(Context ctx, int threshold, int factor):
    """Return the fields of each loop's `LoopReport`, by the loop's first statement."""
    cdef Graph graph = ctx.graph
    cdef Loop loop = Loop(graph)
    cdef int32_t index
    headers = [
        index for index in range(graph.block_count)
        if graph.blocks[index].flags & g.LOOP_HEADER and graph.blocks[index].written_count
        and graph.blocks[index].depth <= DEEPEST_NEST
    ]
    outline, found = Outline(graph), {}
    for index in headers:
        loop.collect(index)
        if loop.narrow() and not count_trips(loop, True).most and formula_of(loop) is None:
            loop.widen()  # an uncounted way round is as likely to be a `continue`
            loop.collect(index)
        found[index] = describe(loop, outline)
        loop.widen()
        found[index] |= advise(found[index], threshold, factor)
    cdef Chooser chooser = Chooser(Draft(ctx), threshold, factor)
    chooser.draft.budget = 1 << 30
    for index in headers:
        chooser.loop.collect(index)
        chooser.loop.narrow()
        if chooser.obstacle() == NULL:
            found[index]["best"] = choose(chooser)
        elif found[index]["innermost"]:
            found[index]["obstacle"] = chooser.obstacle().decode()
        chooser.loop.widen()
    return {graph.blocks[index].first_statement: found[index] for index in headers}


def line_starts(bytes text, lines):
    """Return the offset of each of these lines, counted from 1, that `text` has."""
    cdef const char *start = text
    cdef const char *at = start
    cdef int line = 1, wanted
    found = {}
    for wanted in sorted(lines):
        while at and line < wanted:
            at, line = <const char *>memchr(at, c"\n", start + len(text) - at), line + 1
            at += at != NULL
        if at and line == wanted:
            found[wanted] = at - start
    return found


def header_statement(Graph graph, int statement):
    """Return the first statement of the loop that a pragma at `statement` belongs to, or -1."""
    cdef int32_t header = loop_at(graph, statement)
    return NONE if header == NONE else graph.blocks[header].first_statement


cdef dict describe(Loop loop, outline):
    cdef Graph graph = loop.graph
    cdef const Block *header = &graph.blocks[loop.header]
    cdef Trips trips = count_trips(loop, True)
    file, line, _ = graph.program.statement_location(header.first_statement)
    return dict(
        function=graph.function_name(header.function),
        header=outline.label(loop.header),
        file=file,
        line=line,
        depth=header.depth,
        innermost=loop.is_innermost and not holds_header(graph, loop.header, loop.is_regular),
        blocks=loop.count,
        size=size_of(loop),
        has_calls=loop.has_calls,
        induction_variables=inductions_of(loop) if loop.is_regular else [],
        trip_count=trips.most if trips.is_exact else None,
        max_trip_count=trips.most or None,
        trip_expression=formula_of(loop) if loop.is_regular and not trips.is_exact else None,
    ) | (timing_of(loop, outline) if loop.is_innermost else {"recurrences": []})


cdef dict advise(dict loop, int threshold, int factor):
    if not loop["innermost"]:
        return {}
    if loop["trip_count"] is None:
        return {"advice": "unknown"}
    if loop["trip_count"] <= threshold:
        return {"advice": "full", "factor": loop["trip_count"]}
    return {"advice": "partial", "factor": factor}


cdef int32_t size_of(Loop loop) noexcept:
    cdef int32_t index, size = 0
    for index in range(loop.count):
        size += loop.graph.blocks[loop.members[index]].bytes
    return size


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
    """The count of a loop with one way out, by the registers on entry.

    If the loop tests for equality, the difference wraps, and the division must be exact for the
    loop to end. If it tests for order, the formula holds as long as the counter does not wrap.
    """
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
    weights = {
        name_of(loop, distance.atom[index]): sign * distance.weight[index]
        for index in range(distance.count)
    }
    text = quotient(weights, sign * distance.constant + abs(step) + (not is_strict), abs(step))
    if test.relation == t.NE:
        return text
    return f"max(1, {text})" if abs(step) == 1 else f"max(1, ceil({text}))"


def quotient(dict weights, constant, divisor):
    parts = [
        (weight, name if abs(weight) == 1 else f"{abs(weight)} * {name}")
        for name, weight in sorted(weights.items(), key=lambda term: -term[1])
    ]
    if constant or not parts:
        parts.append((constant, str(abs(constant))))
    text = "".join([f" {'-' if weight < 0 else '+'} {part}" for weight, part in parts])
    text = text[3:] if text[1] == "+" else f"-{text[3:]}"
    if divisor == 1:
        return text
    return f"({text}) / {divisor}" if len(parts) > 1 else f"{text} / {divisor}"


cdef dict timing_of(Loop loop, outline):
    code = outline.iteration(loop.header)
    certain, possible = outline.memory_dependences(code)
    edges = code.dependences(True) + code.overwrites() + certain
    known = set(edges)
    found = find_recurrences(edges, [edge for edge in possible if edge not in known])
    recurrences = [
        LoopRecurrence(
            "memory" if unit is None else "register", None if unit is None else name_of(loop, unit),
            latency, distance, is_certain,
            [code.location(word).line for word in words],
        )
        for unit, latency, distance, is_certain, words in found
    ]
    bound, resource = code.resource_bound()
    return dict(
        recurrences=recurrences,
        cycles=round(code.steady_cycles(), 2),
        resource_bound=round(bound, 2),
        resource=resource,
        recurrence_bound=round(max([0] + [each.cycles for each in found if each.is_certain]), 2),
    )


cdef choose(Chooser chooser):
    chooser.prepare(True)
    chooser.consider_stages()
    chooser.consider_unrolling()
    cdef double trips = chooser.loop.graph.blocks[chooser.loop.header].frequency
    return BestUnrolling(
        factor=1 if chooser.best.method in (AS_IT_IS, IN_STAGES) else chooser.best.factor,
        full=chooser.best.method == COUNTED and chooser.best.factor == chooser.trips.most,
        pipelined=chooser.best.method == IN_STAGES,
        cycles=round((chooser.cycles - chooser.best.outcome.saved) / trips, 2),
        size=size_of(chooser.loop) + chooser.best.outcome.growth,
    )
