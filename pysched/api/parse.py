"""`pysched.parse`, and a script's passes among those of `schedule`."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from types import EllipsisType

from pysched.api.outcome import Schedule, figures_of
from pysched.api.preparation import InputFile, Prepared
from pysched.api.source import Source, load
from pysched.disassembler import is_binary
from pysched.errors import Diagnostic, Location, PyschedError
from pysched.flow.pragmas import Promises
from pysched.passes.driver import close_all_hazards, run_over_functions
from pysched.passes.order import FUNCTION_PASSES
from pysched.scripting.code import Code, Edit
from pysched.scripting.emitted import Emitted
from pysched.scripting.open_program import OpenProgram
from pysched.tables.lookup import TargetLike, load_target

ScriptPass = Callable[[Code], object]
_FIRST_PASSES = [each for each in FUNCTION_PASSES if each.level == 0]


def parse(
    source: Source | Sequence[str],
    *,
    target: TargetLike,
    features: str = "",
    abi: bool = False,
    scratch: str = "",
    reserve: str = "",
    memory: str = "ordered",
    inline_asm: bool = False,
    repair: bool = False,
    base: int | None = None,
    name: str = "",
    include_paths: Iterable[str | os.PathLike[str]] = (),
    symbols: Mapping[str, int] | None = None,
) -> Code:
    """Read assembly, a list of its lines, or machine code, as objects. See docs/scripting.md.

    Bytes with a `base` address are a flat image. The other options are those of `schedule`.
    """
    processor = load_target(target, features)
    if not isinstance(source, str | bytes | os.PathLike):
        if not isinstance(source, Sequence) or not all(isinstance(each, str) for each in source):
            raise PyschedError(
                f"a source is text, bytes, a path or a list of lines, not {source!r}"
            )
        source = "".join(str(line).rstrip("\r\n") + "\n" for line in source)
    data, name = load(source, name)
    if base is not None or is_binary(data):
        from pysched.api.disassemble import disassemble

        data = disassemble(data, target=processor, base=base, name=name).encode()
    promises = Promises(abi, scratch, reserve, memory, inline_asm)
    return _code_of(
        InputFile(data, name, processor, promises, repair, list(include_paths), symbols)
    )


def run_in_turn(
    file: InputFile,
    passes: Sequence[ScriptPass | EllipsisType],
    run_ours: Callable[[InputFile, bool], Schedule],
    debug: bool,
) -> Schedule:
    """Each pass reads what the one before wrote, so that no analysis outlives a script's edit."""
    for each in passes:
        if each is not ... and not callable(each):
            raise PyschedError(f"a pass is a function, or ... for pysched's own, not {each!r}")
    results: list[Schedule] = []
    for each in passes if ... in passes else [*passes, ...]:
        if isinstance(each, EllipsisType):
            result = run_ours(file, debug)
        else:
            each(code := _code_of(file))
            result = _written(file, code._edits, debug)
        if results and isinstance(result.instructions, Emitted):
            result.instructions.follow(results[-1].instructions)
        results.append(result)
        name = file.name if len(results) > 1 else f"{file.name} (after a pass)"
        file, debug = file._replace(data=result.data, name=name), False
    return results[-1]._replace(
        before=results[0].before,
        warnings=_warnings(results),
        explanations=[each for result in results for each in result.explanations],
        exact=[each for result in results for each in result.exact],
    )


def _warnings(results: list[Schedule]) -> list[Diagnostic]:
    """Each pass would warn again of what the input has."""
    found: list[Diagnostic] = []
    for result in results:
        said = {each.message for each in found}
        found += [each for each in result.warnings if each.message not in said]
    return found


def _opened(work: Prepared) -> OpenProgram:
    run_over_functions(work.context, _FIRST_PASSES)
    return OpenProgram(work.context)


def _code_of(file: InputFile) -> Code:
    work = Prepared(file, 1)
    return Code(_opened(work), work.warnings, partial(_written, file, debug=False))


def _written(file: InputFile, edits: Sequence[Edit], debug: bool) -> Schedule:
    """Printing uses up a graph, so the edits are made again on a new one."""
    work = Prepared(file, 1)
    before, program = figures_of(work.context), _opened(work)
    for edit in edits:
        edit(program)
    program.fill_slots()
    close_all_hazards(work.context)
    if program.edited and work.revision:
        message = "variable locations are not updated where a script adds or removes instructions"
        work.warnings.append(Diagnostic("warning", message, Location(file.name)))
        work.revision = None
    after, data = figures_of(work.context), work.printed(debug)
    return Schedule(data, before, after, work.warnings, [], (), Emitted(work.context))
