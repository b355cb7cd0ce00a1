"""`pysched.analyze`: where the cycles of each function and loop go."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from pysched.analysis.results import AnalysisData, TimedCode, as_json
from pysched.analysis.summaries import Placer, analyze_functions, analyze_line
from pysched.api.source import Source, load, read_program
from pysched.disassembler import is_binary
from pysched.errors import Location, PyschedError, suggestion
from pysched.program.program import Program
from pysched.tables.lookup import TargetLike, load_target
from pysched.tables.target import Target

if TYPE_CHECKING:
    from pysched.disassembler.listing import Listing

DEFAULT_ITERATIONS = 100
MAX_ITERATIONS = 10**9


@dataclass(kw_only=True, repr=False)
class Analysis(AnalysisData):
    """The outcome of `analyze`. It prints as the command's report, and displays in a notebook."""

    def __getitem__(self, name: str) -> TimedCode:
        """Return the function called `name`."""
        return {function.name: function for function in self.functions}[name]

    def to_json(self) -> dict[str, Any]:
        """Return what `--json` writes."""
        fields: dict[str, Any] = as_json(self)
        return fields

    def to_html(self) -> str:
        """Return the page that `--html` writes."""
        from pysched.report.page import page

        return page(self)

    def __repr__(self) -> str:
        return f"<Analysis of {self.file} on {self.target}>"

    def __rich__(self) -> Any:
        from pysched.report.analysis import analysis_report

        return analysis_report(self)

    def __str__(self) -> str:
        from pysched.report.console import as_text

        return as_text(self.__rich__())

    def _repr_html_(self) -> str:
        from pysched.report.page import framed

        return framed(self)


def analyze(
    source: Source,
    target: TargetLike | Sequence[TargetLike],
    *,
    features: str | Sequence[str] = "",
    after: Source | None = None,
    schedule: bool = False,
    block: bool = False,
    iterations: int | None = None,
    functions: Iterable[str] = (),
    name: str = "",
    include_paths: Iterable[str | os.PathLike[str]] = (),
    symbols: Mapping[str, int] | None = None,
) -> Analysis:
    """Time assembly, an object or an executable as it is written, without running it.

    The result's `compared` holds a second analysis: for the second of two targets (`features` may
    then be a pair too), for the code `after` a change, or with `schedule`, for what
    `pysched.schedule` makes of the source. With `block`, the source is one straight line that runs
    `iterations` times. `functions` names the only ones to look at.
    """
    sides = _sides(target, features)
    if (len(sides) > 1) + (after is not None) + schedule > 1:
        raise PyschedError("compare with one thing: a second target, `after`, or `schedule`")
    request = _Request(
        _iterations(block, iterations),
        {functions} if isinstance(functions, str) else set(functions),
        {"include_paths": list(include_paths), "symbols": symbols},
    )
    data, name = load(source, name)
    title, compiled = sides[0]
    result = request.analyze(data, name, compiled, title)
    request.check_found(result)
    if len(sides) > 1:
        result.compared = request.analyze(data, name, sides[1][1], sides[1][0])
    elif after is not None:
        result.compared = request.analyze(*load(after), compiled, "after")
    elif schedule:
        result.compared = request.analyze_scheduled(data, compiled, result)
    if result.compared and len(sides) == 1:
        result.title = "before"
    return result


@dataclass
class _Request:
    iterations: int | None  # only for a straight line
    functions: set[str]
    reading: dict[str, Any]

    def __post_init__(self) -> None:
        self.seen: list[str] = []
        if self.functions and self.iterations:
            raise PyschedError("with --block, there are no functions to choose from")

    def analyze(self, data: bytes, name: str, target: Target, title: str) -> Analysis:
        result = Analysis(title=title, target=target.name, file=name, functions=[])
        for number, (program, place_of) in enumerate(self._programs(data, name, target)):
            if not self.iterations:
                analyze_functions(program, place_of, self._wants, result)
            elif number:
                raise PyschedError("an archive is not one basic block", Location(name))
            else:
                analyze_line(program, place_of, self.iterations, result)
        return result

    def analyze_scheduled(self, data: bytes, target: Target, before: Analysis) -> Analysis | None:
        """Code that cannot be scheduled still gets its own analysis, with a note."""
        from pysched.api.schedule import schedule

        if is_binary(data):
            before.notes.append("there is no scheduled version, since only assembly is scheduled")
            return None
        try:
            data = schedule(data, target=target, name=before.file, **self.reading).data
        except PyschedError as error:
            before.notes.append(f"there is no scheduled version: {str(error).splitlines()[0]}")
            return None
        return self.analyze(data, before.file, target, "after")

    def check_found(self, result: Analysis) -> None:
        for missing in sorted(self.functions.difference(self.seen)):
            hint = suggestion(missing, self.seen[:1000]) if self.seen else ""
            raise PyschedError(f"no function named {missing}", Location(result.file), help=hint)

    def _wants(self, function: str) -> bool:
        self.seen.append(function)
        return not self.functions or function in self.functions

    def _programs(self, data: bytes, name: str, target: Target) -> Iterator[tuple[Program, Placer]]:
        if not is_binary(data):
            program = read_program(data, target, name, **self.reading)
            yield program, lambda at: "" if at.file == name else f"{at.file}:{at.line}"
            return
        from pysched.disassembler.listing import listings

        for listing in listings(target, data, name):
            yield listing.program(), partial(_in_binary, listing)


def _in_binary(listing: "Listing", location: Location) -> str:
    return listing.place(location.line).file.removeprefix(f"{listing.name}:")


def _iterations(block: bool, iterations: int | None) -> int | None:
    if iterations is None:
        return DEFAULT_ITERATIONS if block else None
    if not block:
        raise PyschedError("iterations apply only to a single basic block", help="add --block")
    if not isinstance(iterations, int) or not 0 < iterations <= MAX_ITERATIONS:
        raise PyschedError(f"iterations must be from 1 to {MAX_ITERATIONS:,}, not {iterations}")
    return iterations


def _sides(
    target: TargetLike | Sequence[TargetLike], features: str | Sequence[str]
) -> list[tuple[str, Target]]:
    """Return each target, after a title that tells it from the other."""
    targets = [target] if isinstance(target, str) or not isinstance(target, Sequence) else target
    switches = [features] * len(targets) if isinstance(features, str) else features
    if not 1 <= len(targets) <= 2:
        raise PyschedError(f"give one target, or two to compare, not {len(targets)}")
    if len(switches) != len(targets):
        raise PyschedError("give features once, or once for each target")
    loaded = list(map(load_target, targets, switches))
    names = [each.name for each in loaded]
    if len(set(names)) < len(names):  # such as a model and an edited copy of it
        names = [each if isinstance(each, str) else names[0] for each in targets]
    titles = [f"{name} {on}".strip() for name, on in zip(names, switches, strict=True)]
    return list(zip(titles, loaded, strict=True))
