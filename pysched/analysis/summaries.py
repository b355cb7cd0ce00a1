"""Timing each function and loop of a program, or all of it as a straight line, and summing up."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from pysched.analysis.chains import Edge, critical_path, find_recurrences
from pysched.analysis.machine_code import MachineCode, Timeline, code_of, straight_line
from pysched.analysis.outline import Outline, prepare
from pysched.analysis.results import AnalysisData, Chain, DataDependence, Step, TimedCode
from pysched.errors import Location
from pysched.flow.build import build_graph
from pysched.program.program import Program
from pysched.timing.path import Producers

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
            lines = code.lines(place_of)
            unknown += [lines[word] for word in code.unknown()]
            function = _function(outline, number, name, code, lines)
            function.loops = [_loop(outline, *loop, place_of) for loop in outline.loops(number)]
            into.functions.append(function)
    _note_unknown(unknown, into)


def analyze_line(program: Program, place_of: Placer, iterations: int, into: AnalysisData) -> None:
    code = straight_line(program)
    into.iterations, into.total_cycles = iterations, code.total_cycles(iterations)
    if lines := code.lines(place_of):
        into.functions.append(
            _repeated(code, lines, iterations, kind="block", name="straight line")
        )
    _note_unknown([lines[word] for word in code.unknown()], into)


def _function(
    outline: Outline, number: int, name: str, code: MachineCode, lines: list[tuple[int, str, str]]
) -> TimedCode:
    """Each block starts with the pipeline as the likeliest way there leaves it."""
    timelines: dict[int | None, Timeline] = {None: Timeline(code, lines, False)}
    producers: dict[int | None, Producers] = {None: Producers(code)}
    timed, edges = {}, []
    for block, parent in outline.likeliest_ways(number).items():
        span = code.spans[block]
        timelines[block], producers[block] = timelines[parent].copy(), producers[parent].copy()
        if parent is not None:
            code.charge(outline.graph, parent, block)
        timed[block] = timelines[block].run(span.start, span.stop)
        edges += producers[block].follow(span.start, span.stop)
    steps: list[Step] = []
    clock = 0
    for block in code.spans:
        steps += _placed(timed[block], outline, block, clock)
        clock += timelines[block].clock
    estimate = sum(timelines[block].clock * outline.frequency(block) for block in timed)
    return _summary(
        code, steps, edges, clock, _causes(steps), kind="function", name=name,
        estimated_cycles=round(estimate, 2), calls=sum(each.calls for each in timelines.values()),
    )  # fmt: skip


def _loop(outline: Outline, header: int, depth: int, place_of: Placer) -> TimedCode:
    code, memory, _ = outline.iteration(header)
    lines = code.lines(place_of)
    name = outline.labels.get(header) or f"at line {lines[0][0]}"
    loop = _repeated(code, lines, None, memory, kind="loop", name=name, depth=depth)
    for block, span in code.spans.items():
        _placed(loop.steps[span.start : span.stop], outline, block, 0)
    return loop


def _repeated(
    code: MachineCode,
    lines: list[tuple[int, str, str]],
    iterations: int | None,
    memory: Iterable[Edge] = (),
    **fields: Any,
) -> TimedCode:
    """Show one iteration, in the steady state unless there are too few."""
    count = min(iterations or 1 << 30, WARM_ITERATIONS + TIMED_ITERATIONS)
    warm = min(count - 1, WARM_ITERATIONS)
    timeline = Timeline(code, lines, True)
    for _ in range(warm):
        timeline.run(0, len(code), describe=False)
    timeline.clock = timeline.calls = 0
    runs = [timeline.run(0, len(code)) for _ in range(count - warm)]
    if runs[0][0].cycle < 0:  # it shares a cycle with the iteration before
        for step in runs[0]:
            step.cycle += 1
    cycles = timeline.clock / len(runs) if iterations else code.steady_cycles()
    edges = code.dependences(warm > 0)
    if warm and (found := find_recurrences([*edges, *code.overwrites(), *memory])):
        fields["recurrence"] = Chain(found[0].cycles, sorted(found[0].words))
    causes = _causes((step for each in runs for step in each), len(runs))
    calls = timeline.calls // len(runs)
    return _summary(code, runs[0], edges, cycles, causes, calls=calls, **fields)


def _summary(
    code: MachineCode,
    steps: list[Step],
    edges: list[Edge],
    cycles: float,
    causes: dict[str, float],
    **fields: Any,
) -> TimedCode:
    names = code.target.catalog.unit_names
    for source, reader, unit, latency, distance in edges:
        through = "memory" if unit is None else names[unit]
        steps[reader].dependences.append(DataDependence(source, through, latency, distance > 0))
    return TimedCode(
        line=steps[0].line,
        cycles=cycles,
        ipc=len(steps) / cycles if cycles else 0.0,
        instructions=len(steps),
        nops=sum(step.is_nop for step in steps),
        stalls=sum(causes.values()),
        causes=causes,
        pressure=_largest_first(code.pressure()),
        critical_path=critical_path([step.latency for step in steps], edges),
        steps=steps,
        **fields,
    )


def _placed(steps: list[Step], outline: Outline, block: int, clock: int) -> list[Step]:
    frequency = round(outline.frequency(block), 4)
    for step in steps:
        step.cycle += clock
        step.frequency = frequency
    if steps:
        steps[0].label = outline.labels.get(block, "")
    return steps


def _causes(steps: Iterable[Step], iterations: int = 1) -> dict[str, float]:
    cycles: dict[str, float] = defaultdict(float)
    for step in steps:
        if step.stall:
            cycles[step.stall.cause] += step.stall.cycles
    return _largest_first({cause: total / iterations for cause, total in cycles.items()})


def _largest_first(amounts: dict[str, float]) -> dict[str, float]:
    return {
        name: amounts[name] for name in sorted(amounts, key=lambda n: -amounts[n]) if amounts[name]
    }


def _note_unknown(unknown: list[tuple[int, str, str]], into: AnalysisData) -> None:
    if unknown:
        line, place, text = unknown[0]
        others = f" and {len(unknown) - 1} more" if len(unknown) > 1 else ""
        where = place or f"line {line}"
        into.notes.append(f"{into.target} lacks `{text}` ({where}){others}; timings are guesses")
