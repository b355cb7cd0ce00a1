"""`pysched.schedule`: assembly in, faster and hazard-free assembly out."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from types import EllipsisType

from pysched.api.outcome import Schedule, figures_of
from pysched.api.preparation import InputFile, Prepared
from pysched.api.source import Source, load
from pysched.errors import Diagnostic, PyschedError, VerificationError
from pysched.flow.pragmas import Promises
from pysched.hints import TYPE_CHECKING, Any
from pysched.passes.loops.options import MEASURED_FACTOR, MEASURED_GROWTH, Unrolling
from pysched.passes.order import run_passes
from pysched.scripting.emitted import Emitted
from pysched.tables.lookup import TargetLike, load_target

if TYPE_CHECKING:
    from pysched.api.parse import ScriptPass
    from pysched.passes.exact.search import Progress

LEVELS = (0, 1, 2, 3)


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
    prove: bool = False,
    explain: bool = False,
    debug: bool = False,
    exact: float | None = None,
    progress: "Progress | None" = None,
    unroll_threshold: int = Unrolling().threshold,
    unroll_factor: int | None = None,
    growth: float | None = None,
    profile: Mapping[str, Any] | None = None,
    passes: Sequence["ScriptPass | EllipsisType"] = (),
    name: str = "",
    include_paths: Iterable[str | os.PathLike[str]] = (),
    symbols: Mapping[str, int] | None = None,
) -> Schedule:
    """Schedule assembly, given as text, bytes or a path. See docs/scheduling.md for the options."""
    if level not in LEVELS:
        raise PyschedError(f"the level must be 0, 1, 2 or 3, not {level!r}")
    processor = load_target(target, features)
    promises = Promises(abi, scratch, reserve, memory, inline_asm)
    file = InputFile(*load(source, name), processor, promises, repair, list(include_paths), symbols)
    if unroll_factor is None:
        unroll_factor = Unrolling().factor if profile is None else MEASURED_FACTOR
    if growth is None:
        growth = Unrolling().growth if profile is None else MEASURED_GROWTH
    unrolling = Unrolling(unroll_threshold, unroll_factor, growth).checked()
    search = None
    if exact is not None:
        from pysched.passes.exact.search import ExactSearch

        search = ExactSearch(exact, progress)

    def run_ours(file: InputFile, debug: bool) -> Schedule:
        if verify or not (prove and level):
            return run_without(file, debug, ())
        from pysched.api.proved import keep_proved

        return keep_proved(file, lambda unproved: run_without(file, debug, unproved))

    def run_without(file: InputFile, debug: bool, unproved: Collection[int] | None) -> Schedule:
        work = Prepared(file, level, profile, unproved)
        context, before = work.context, figures_of(work.context)
        for statement, reason in run_passes(context, unrolling, work.pragmas, search, work.heat):
            place = context.graph.program.statement_location(statement)
            message = f"this pragma is not obeyed: {reason}"
            work.warnings.append(Diagnostic("warning", message, place))
        after, data, explanations = figures_of(context), work.printed(debug), []
        if explain:
            from pysched.report.explanations import explain as explain_waste

            explanations = explain_waste(context)
        blocks = search.blocks if search else ()
        return Schedule(data, before, after, work.warnings, explanations, blocks, Emitted(context))

    if passes:
        from pysched.api.parse import run_in_turn

        result = run_in_turn(file, passes, run_ours, debug)
    else:
        result = run_ours(file, debug)
    if verify:
        _insist_on_proof(file, result.data)
    return result


def _insist_on_proof(file: InputFile, output: bytes) -> None:
    from pysched.api.verify import verify

    verdict = verify(
        file.data,
        output,
        target=file.target,
        include_paths=[*file.include_paths, os.path.dirname(file.name)],
        symbols=file.symbols,
        names=(file.name, "<scheduled>"),
        **file.promises._asdict(),
    )
    if not verdict:
        raise VerificationError(verdict.status, verdict.diagnostics[0])
