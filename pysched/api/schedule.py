"""`pysched.schedule`: assembly in, faster and hazard-free assembly out."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from pysched.api.source import Source, load, read_program
from pysched.errors import AssemblyError, Diagnostic, Location, PyschedError, VerificationError
from pysched.flow.build import build_graph
from pysched.flow.findings import (
    Finding,
    hazard_findings,
    idle_marks,
    lacked_findings,
    slot_findings,
)
from pysched.flow.frequency import estimate_frequencies
from pysched.flow.graph import Graph
from pysched.flow.pragmas import Promises, apply_promises, open_inline_assembly
from pysched.flow.tuning import Heat
from pysched.passes.context.block_scheduler import Context
from pysched.passes.driver import prepare
from pysched.passes.loops.options import MEASURED_FACTOR, Unrolling, requested_factors
from pysched.passes.order import run_passes
from pysched.printer.print_graph import has_debug_info, print_graph
from pysched.tables.lookup import TargetLike, load_target

if TYPE_CHECKING:
    from pysched.dwarf.update import Revision
    from pysched.passes.exact.search import ExactBlock, Progress
    from pysched.report.explanations import Explanation

LEVELS = (0, 1, 2, 3)


class Figures(NamedTuple):
    """`cycles` is the model's estimate for one call of each function; `size` is in bytes."""

    cycles: int
    nops: int
    size: int


class Schedule(NamedTuple):
    """The scheduled file. `data` keeps bytes that are not UTF-8 as they were."""

    data: bytes
    before: Figures
    after: Figures
    warnings: list[Diagnostic]
    explanations: list["Explanation"]  # with `explain`
    exact: Sequence["ExactBlock"]  # with `exact`: each block's cycles and lower bound

    @property
    def text(self) -> str:
        return self.data.decode(errors="surrogateescape")

    def summary(self) -> str:
        names = ("estimated cycles", "nops", "bytes")
        changes = zip(names, self.before, self.after, strict=True)
        return ", ".join(f"{name} {old:,} -> {new:,}" for name, old, new in changes)


def schedule(
    source: Source,
    *,
    target: TargetLike,
    level: int = 2,
    features: str = "",
    abi: bool = False,
    scratch: str = "",
    reserve: str = "",
    memory: str = "ordered",
    inline_asm: bool = False,
    repair: bool = False,
    verify: bool = False,
    explain: bool = False,
    debug: bool = False,
    exact: float | None = None,
    progress: "Progress | None" = None,
    unroll_threshold: int = Unrolling().threshold,
    unroll_factor: int | None = None,
    growth: float = Unrolling().growth,
    profile: Mapping[str, Any] | None = None,
    name: str = "",
    include_paths: Iterable[str | os.PathLike[str]] = (),
    symbols: Mapping[str, int] | None = None,
) -> Schedule:
    """Schedule assembly, given as text, bytes or a path. See docs/scheduling.md for the options."""
    if level not in LEVELS:
        raise PyschedError(f"the level must be 0, 1, 2 or 3, not {level!r}")
    processor, include_paths = load_target(target, features), list(include_paths)
    source, name = load(source, name)
    promises = Promises(abi, scratch, reserve, memory, inline_asm)
    if unroll_factor is None:
        unroll_factor = Unrolling().factor if profile is None else MEASURED_FACTOR
    unrolling = Unrolling(unroll_threshold, unroll_factor, growth).checked()
    search = None
    if exact is not None:
        from pysched.passes.exact.search import ExactSearch

        search = ExactSearch(exact, progress)
    program = read_program(source, processor, name, include_paths, symbols)
    open_inline_assembly(program, promises)
    graph = build_graph(program)
    pragmas = requested_factors(graph, apply_promises(graph, promises))
    warnings = _vet(graph, repair)
    if level < 3:  # only `unroll=none` holds
        pragmas = {statement: 1 for statement, factor in pragmas.items() if factor == 1}
    heat, stale = _weigh_branches(graph, profile)
    warnings += stale
    revision = _revision_of(graph)
    context = prepare(graph, level, pragmas)
    before = _figures(context)
    for statement, reason in run_passes(context, unrolling, pragmas, search, heat):
        place = graph.program.statement_location(statement)
        warnings.append(Diagnostic("warning", f"this pragma is not obeyed: {reason}", place))
    for finding in hazard_findings(graph):
        raise _refusal(finding, "no nop can go between them here; change the source")
    after, data = _figures(context), print_graph(graph, debug, revision)
    warnings += revision.warnings if revision else []
    if verify:
        _prove(graph, data, promises, include_paths, symbols)
    explanations = []
    if explain:
        from pysched.report.explanations import explain as explain_waste

        explanations = explain_waste(context)
    return Schedule(data, before, after, warnings, explanations, search.blocks if search else ())


def _figures(context: Context) -> Figures:
    cycles, nops, size = context.figures()
    return Figures(round(cycles), nops, size)


def _revision_of(graph: Graph) -> "Revision | None":
    if not has_debug_info(graph):
        return None
    from pysched.dwarf.update import Revision

    return Revision(graph)


def _prove(
    graph: Graph,
    output: bytes,
    promises: Promises,
    include_paths: list[str | os.PathLike[str]],
    symbols: Mapping[str, int] | None,
) -> None:
    from pysched.api.verify import verify

    program = graph.program
    verdict = verify(
        program.source,
        output,
        target=program.target,
        include_paths=[*include_paths, os.path.dirname(program.files[0])],
        symbols=symbols,
        names=(program.files[0], "<scheduled>"),
        **promises._asdict(),
    )
    if not verdict:
        raise VerificationError(verdict.status, verdict.diagnostics[0])


def _weigh_branches(
    graph: Graph, profile: Mapping[str, Any] | None
) -> tuple[Heat, list[Diagnostic]]:
    if profile is None:
        return Heat(estimate_frequencies(graph)), []
    from pysched.flow.measurements import apply_profile

    message = "the profile of {} does not fit its branches, and is not used"
    heat, stale = apply_profile(graph, profile)
    place = Location(graph.program.files[0])
    return heat, [Diagnostic("warning", message.format(function), place) for function in stale]


def _vet(graph: Graph, repair: bool) -> list[Diagnostic]:
    """Refuse input whose meaning is in doubt, and return warnings for what will be repaired."""
    warnings = idle_marks(graph)
    for finding in slot_findings(graph) + hazard_findings(graph):
        if finding.kind in ("jump in slot", "macro in slot"):
            raise _refusal(finding, "move it out of the slot")
        if finding.kind in ("shared slot", "missing slot"):
            warnings.append(finding.diagnostic("warning", "the code on both sides stays as it is"))
            continue
        if not (repair or finding.is_repairable):
            hint = "if that is not meant, --repair separates them"
            if finding.rule:
                hint += f"; if it is, add `# pysched: hazard={finding.rule}` to this line"
            raise _refusal(finding, hint)
        warnings.append(finding.diagnostic("warning", "repaired"))
    if lacked := lacked_findings(graph):
        others = list(dict.fromkeys(finding.first.text.split()[0] for finding in lacked))[1:]
        hint = "it stays where it is, and nothing crosses it"
        if others:
            more = f" and {len(others) - 5} more" * (len(others) > 5)
            hint += f"; likewise {', '.join(others[:5])}{more}"
        warnings.append(lacked[0].diagnostic("warning", hint))
    return warnings


def _refusal(finding: Finding, hint: str) -> AssemblyError:
    _, message, location, notes, _ = finding.diagnostic()
    return AssemblyError(message, location, notes, hint)
