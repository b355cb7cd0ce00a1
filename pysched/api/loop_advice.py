"""`pysched.loops`: trip counts, bounds and unroll advice."""

import os
from collections.abc import Iterable, Iterator, Mapping

from pysched.analysis.annotate import annotate
from pysched.analysis.loop_report import describe_loops, header_statement
from pysched.api.source import Source, load, read_program
from pysched.disassembler import is_binary
from pysched.flow.build import build_graph
from pysched.flow.frequency import estimate_frequencies
from pysched.flow.graph import Graph
from pysched.flow.pragmas import Promises, apply_promises, open_inline_assembly
from pysched.hints import Any, NamedTuple
from pysched.passes.driver import prepare
from pysched.passes.loops.options import Unrolling, requested_factors
from pysched.program.program import Program
from pysched.report.loop_text import LoopReport
from pysched.tables.lookup import TargetLike, load_target
from pysched.tables.target import Target


class Loops(NamedTuple):
    """`annotated` is the source with its advice as pragmas, or empty for machine code."""

    loops: list[LoopReport]
    annotated: bytes

    @property
    def annotated_text(self) -> str:
        return self.annotated.decode(errors="surrogateescape")

    def to_json(self) -> dict[str, Any]:
        return {"loops": [loop.to_json() for loop in self.loops]}

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.loops)) or "no loops"


def loops(
    source: Source,
    *,
    target: TargetLike,
    features: str = "",
    unroll_threshold: int = 16,
    unroll_factor: int = 4,
    abi: bool = False,
    scratch: str = "",
    reserve: str = "",
    memory: str = "ordered",
    inline_asm: bool = False,
    name: str = "",
    include_paths: Iterable[str | os.PathLike[str]] = (),
    symbols: Mapping[str, int] | None = None,
) -> Loops:
    """Report every loop of assembly, an object or an executable, in order. See docs/loops.md."""
    options = Unrolling(unroll_threshold, unroll_factor).checked()
    processor = load_target(target, features)
    promises = Promises(abi, scratch, reserve, memory, inline_asm)
    data, name = load(source, name)
    if is_binary(data):
        return Loops(list(_in_binary(processor, data, name, promises, options)), b"")
    program = read_program(data, processor, name, include_paths, symbols)
    graph, pragmas, reports = _survey(program, promises, options)
    wishes = {
        statement: str(loop.factor) if loop.advice == "partial" else loop.advice
        for statement, loop in reports.items()
        if loop.advice
    }
    # A pragma would overrule what keeps a delay loop as it is.
    wishes |= {statement: "none" for statement in wishes if reports[statement].obstacle}
    marked = (header_statement(graph, statement) for statement in pragmas)
    return Loops(list(reports.values()), annotate(graph, wishes, marked))


def _survey(
    program: Program, promises: Promises, options: Unrolling
) -> tuple[Graph, Mapping[int, int], dict[int, LoopReport]]:
    """Return the graph, and by statement its `unroll=` pragmas and its loops."""
    open_inline_assembly(program, promises)
    graph = build_graph(program)
    graph.trusts_compiler = program.is_compiler_output
    pragmas = requested_factors(graph, apply_promises(graph, promises))
    estimate_frequencies(graph)
    found = describe_loops(prepare(graph, 3, {}), options.threshold, options.factor)
    return graph, pragmas, {each: LoopReport(**found[each]) for each in sorted(found)}


def _in_binary(
    target: Target, data: bytes, name: str, promises: Promises, options: Unrolling
) -> Iterator[LoopReport]:
    from pysched.disassembler.listing import listings

    for listing in listings(target, data, name):
        for loop in _survey(listing.program(), promises, options)[2].values():
            recurrences = [
                each._replace(lines=[listing.offset(line) or 0 for line in each.lines])
                for each in loop.recurrences
            ]
            yield loop._replace(file=listing.place(loop.line).file, line=0, recurrences=recurrences)
