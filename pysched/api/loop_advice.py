"""`pysched.loops`: trip counts, bounds and unroll advice."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from pysched.analysis.annotate import annotate
from pysched.analysis.loop_report import describe_loops, header_statement
from pysched.api.source import Source, read_program
from pysched.flow.build import build_graph
from pysched.flow.frequency import estimate_frequencies
from pysched.flow.pragmas import Promises, apply_promises
from pysched.passes.driver import prepare
from pysched.passes.loops.options import Unrolling, requested_factors
from pysched.report.loop_text import LoopReport
from pysched.tables.lookup import TargetLike, load_target


class Loops(NamedTuple):
    """`annotated` is the source, with the advice for each innermost loop as a pragma."""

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
    name: str = "",
    include_paths: Iterable[str | os.PathLike[str]] = (),
    symbols: Mapping[str, int] | None = None,
) -> Loops:
    """Report every loop of some assembly, in the order of the source. See docs/loops.md."""
    options = Unrolling(unroll_threshold, unroll_factor).checked()
    program = read_program(source, load_target(target, features), name, include_paths, symbols)
    graph = build_graph(program)
    graph.trusts_compiler = program.is_compiler_output
    pragmas = requested_factors(
        graph, apply_promises(graph, Promises(abi, scratch, reserve, memory))
    )
    estimate_frequencies(graph)
    found = describe_loops(prepare(graph, 3, {}), options.threshold, options.factor)
    reports = {statement: LoopReport(**found[statement]) for statement in sorted(found)}
    wishes = {
        statement: str(loop.factor) if loop.advice == "partial" else loop.advice
        for statement, loop in reports.items()
        if loop.advice
    }
    # A pragma would overrule what keeps a delay loop as it is.
    wishes |= {statement: "none" for statement in wishes if reports[statement].obstacle}
    marked = (header_statement(graph, statement) for statement in pragmas)
    return Loops(list(reports.values()), annotate(graph, wishes, marked))
