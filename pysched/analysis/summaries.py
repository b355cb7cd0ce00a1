"""Timing each function and loop of a program, or all of it as a straight line, and summing up."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from pysched.analysis.chains import critical_path, find_recurrences
from pysched.analysis.machine_code import MachineCode, Timeline, code_of, straight_line
from pysched.analysis.outline import Outline, prepare
from pysched.analysis.results import AnalysisData, Chain, DataDependence, Details, Step, TimedCode
from pysched.errors import Location
from pysched.flow.build import build_graph
from pysched.program.program import Program
from pysched.timing.path import Producers

if TYPE_CHECKING:
    from pysched.timing.path import Edge

WARM_ITERATIONS = 8
TIMED_ITERATIONS = 12  # a multiple of each short period, since they need not take equally long

Placer = Callable[[Location], str]


def analyze_functions(
    program: Program, place_of: Placer, wanted: Callable[[str], bool], into: AnalysisData
) -> None:
    prepare(graph := build_graph(program))
    outline, unknown = Outline(graph), []
    for number in range(graph.function_count):
        name = graph.function_name(number) or "(no label)"
        if wanted(name) and (code := code_of(graph, outline.blocks(number))):
            unknown += [(code, word) for word in code.unknown()]
            function = _function(outline, number, name, code, place_of)
            function.loops = [_loop(outline, *loop, place_of) for loop in outline.loops(number)]
            into.functions.append(function)
    _note_unknown(unknown, place_of, into)


def analyze_line(program: Program, place_of: Placer, iterations: int, into: AnalysisData) -> None:
    code = straight_line(program)
    into.iterations, into.total_cycles = iterations, code.total_cycles(iterations)
    if code:
        timeline = _repeated(code, iterations)
        details = partial(_line_details, code, timeline, place_of, iterations > 1)
        cycles = timeline.clock / timeline.runs
        into.functions.append(
            _summary(code, timeline, cycles, place_of, details, kind="block", name="straight line")
        )
    _note_unknown([(code, word) for word in code.unknown()], place_of, into)


def _function(
    outline: Outline, number: int, name: str, code: MachineCode, place_of: Placer
) -> TimedCode:
    """Each block starts with the pipeline as the likeliest way there leaves it."""
    timeline = Timeline(code)
    estimate = timeline.branch_out(outline.likeliest_ways(number))
    return _summary(
        code, timeline, timeline.clock, place_of,
        partial(_function_details, outline, number, place_of),
        kind="function", name=name, estimated_cycles=round(estimate, 2),
    )  # fmt: skip


def _loop(outline: Outline, header: int, depth: int, place_of: Placer) -> TimedCode:
    code = outline.iteration(header)
    return _summary(
        code, _repeated(code), code.steady_cycles(), place_of,
        partial(_loop_details, outline, header, place_of),
        kind="loop", name=outline.label(header) or f"at line {code.location(0).line}", depth=depth,
    )  # fmt: skip


def _repeated(code: MachineCode, iterations: int = WARM_ITERATIONS + TIMED_ITERATIONS) -> Timeline:
    """Its first run is in the steady state, unless there are too few."""
    timeline, warm = Timeline(code), min(iterations - 1, WARM_ITERATIONS)
    timeline.repeat(warm, min(iterations - warm, TIMED_ITERATIONS))
    return timeline


def _summary(
    code: MachineCode,
    timeline: Timeline,
    cycles: float,
    place_of: Placer,
    details: Callable[[], Details],
    **fields: Any,
) -> TimedCode:
    causes, start = _largest_first(timeline.causes()), code.location(0)
    return TimedCode(
        line=start.line,
        cycles=cycles,
        ipc=len(code) / cycles if cycles else 0.0,
        instructions=len(code),
        nops=code.nops(),
        stalls=sum(causes.values()),
        causes=causes,
        calls=timeline.calls // timeline.runs,
        start=place_of(start),
        describe=details,
        **fields,
    )


# Details time their code again, which costs less than keeping all code for the few that are read.


def _function_details(outline: Outline, number: int, place_of: Placer) -> Details:
    code, ways = code_of(outline.graph, outline.blocks(number)), outline.likeliest_ways(number)
    timeline, spans, edges = Timeline(code), code.block_spans(), []
    timeline.branch_out(ways)
    producers: dict[int | None, Producers] = {None: Producers(code)}
    for block, parent in ways.items():
        producers[block] = producers[parent].copy()
        edges += producers[block].follow(*spans[block])
    return _details(code, _labelled(timeline.steps(place_of), code, outline), edges, None)


def _loop_details(outline: Outline, header: int, place_of: Placer) -> Details:
    code = outline.iteration(header)
    steps, edges = _labelled(_repeated(code).steps(place_of), code, outline), code.dependences(True)
    memory, _ = outline.memory_dependences(code)
    return _details(code, steps, edges, _slowest_recurrence(code, edges, memory))


def _line_details(
    code: MachineCode, timeline: Timeline, place_of: Placer, repeats: bool
) -> Details:
    edges = code.dependences(repeats)
    recurrence = _slowest_recurrence(code, edges) if repeats else None
    return _details(code, timeline.steps(place_of), edges, recurrence)


def _details(
    code: MachineCode, steps: list[Step], edges: list["Edge"], recurrence: Chain | None
) -> Details:
    names = code.target.catalog.unit_names
    for source, reader, unit, latency, distance in edges:
        through = "memory" if unit is None else names[unit]
        steps[reader].dependences.append(DataDependence(source, through, latency, distance > 0))
    path = Chain(*critical_path([step.latency for step in steps], edges))
    return Details(_largest_first(code.pressure()), path, steps, recurrence)


def _slowest_recurrence(
    code: MachineCode, edges: list["Edge"], memory: Iterable["Edge"] = ()
) -> Chain | None:
    found = find_recurrences([*edges, *code.overwrites(), *memory])
    return Chain(found[0].cycles, sorted(found[0].words)) if found else None


def _labelled(steps: list[Step], code: MachineCode, outline: Outline) -> list[Step]:
    for block, (first, end) in code.block_spans().items():
        frequency = round(outline.frequency(block), 4)
        for step in steps[first:end]:
            step.frequency = frequency
        if first < end:
            steps[first].label = outline.label(block)
    return steps


def _largest_first(amounts: dict[str, float]) -> dict[str, float]:
    return {
        name: amounts[name] for name in sorted(amounts, key=lambda n: -amounts[n]) if amounts[name]
    }


def _note_unknown(
    unknown: list[tuple[MachineCode, int]], place_of: Placer, into: AnalysisData
) -> None:
    if unknown:
        code, word = unknown[0]
        others = f" and {len(unknown) - 1} more" if len(unknown) > 1 else ""
        where = place_of(code.location(word)) or f"line {code.location(word).line}"
        lack = f"{into.target} lacks `{code.text(word)}` ({where})"
        into.notes.append(f"{lack}{others}; timings are guesses")
