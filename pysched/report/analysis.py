"""An analysis in the terminal: a summary, and a timeline for each function and loop."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from pysched.analysis.results import AnalysisData, Step, TimedCode
from pysched.report.console import plain, printable, share
from pysched.report.long_output import Line, LongTable, StyledLines
from pysched.report.wording import chain_texts, explanation, headline, number, position, scope

Pair = tuple[TimedCode, TimedCode | None]

TIMELINE_WIDTH = 32
WIDEST_INSTRUCTION = 32
DEEPEST_INDENT = 6
SHOWN_STEPS = 400  # without `everything`, timelines stop after about this many lines
HEADINGS = "", ">line", ">size", ">cycles", ">IPC", ">nops", ">stalls", "main cause"
LEGEND = "x stall   # issue   = result on its way   * on the critical path or recurrence"


def analysis_report(analysis: AnalysisData, everything: bool = False) -> RenderableType:
    pairs = list(analysis.pairs())
    sides = [analysis, analysis.compared] if analysis.compared else [analysis]
    parts: list[RenderableType] = [plain(f"{analysis.file} {scope(analysis)}", "bold")]
    for side in sides:
        if side.total_cycles is not None:
            whose = f" ({side.title})" if analysis.compared else ""
            total = f"{side.total_cycles:,} for {side.iterations:,} iterations{whose}"
            parts.append(plain(f"total cycles: {total}"))
    parts += [plain(f"note: {note}", "yellow") for side in sides for note in side.notes]
    if not pairs:
        return Group(*parts, Text("It has no instructions."))
    parts += ["", _summary(pairs)]
    shown = pairs if everything else _worth_showing(pairs)
    for pair in shown:
        for side, region in zip(sides, pair, strict=False):
            if region:
                parts += ["", _details(region, side.title if analysis.compared else "")]
    parts += ["", Text(LEGEND, "dim")]
    if len(shown) < len(pairs):
        left_out = len(pairs) - len(shown)
        parts.append(Text(f"{left_out:,} timelines are left out; see --function and --all", "dim"))
    return Group(*parts)


def _worth_showing(pairs: list[Pair]) -> list[Pair]:
    """Choose deep loops first, and then what wastes most, while there is room."""
    room, chosen = SHOWN_STEPS, set()
    for region, _ in sorted(pairs, key=lambda p: (-p[0].depth, -p[0].nops - p[0].stalls)):
        if region.instructions <= room:
            room -= region.instructions
            chosen.add(id(region))
    return [pair for pair in pairs if id(pair[0]) in chosen]


def _summary(pairs: list[Pair]) -> RenderableType:
    rows = []
    for region, other in pairs:
        figures = _figures(region)
        if other:
            both = zip(figures, _figures(other), strict=True)
            figures = [" -> ".join(dict.fromkeys(column)) for column in both]
        indent = "  " * min(region.depth, DEEPEST_INDENT)
        name = printable(f"{indent}loop {region.name}" if region.depth else region.name)
        rows.append([name, printable(position(region)), *figures, next(iter(region.causes), "")])
    return LongTable(HEADINGS, rows)


def _figures(region: TimedCode) -> list[str]:
    size, cycles, nops = map(number, (region.instructions, region.cycles, region.nops))
    return [size, cycles, f"{region.ipc:.2f}", nops, number(region.stalls)]


def _details(region: TimedCode, title: str) -> RenderableType:
    pressure = ", ".join(
        f"{name} {number(busy)} ({share(busy, region.cycles)})"
        for name, busy in region.pressure.items()
    )
    name = "" if region.kind == "block" else f" {region.name}"
    lines = [
        (f"{region.kind}{name}{f', {title}' if title else ''}", "bold"),
        (f"  {headline(region)}", "none"),
        *((f"{'*' if marked else ' '} {text}", "none") for text, marked in chain_texts(region)),
        (f"  pressure: {pressure}", "none"),
    ]
    return StyledLines([*([(printable(text), style)] for text, style in lines), *_timeline(region)])


def _timeline(region: TimedCode) -> Iterator[Line]:
    width = min(max(len(step.text) for step in region.steps), WIDEST_INSTRUCTION)
    span = min(max(step.cycle + step.latency for step in region.steps) + 1, TIMELINE_WIDTH)
    margin = max(6, *(len(position(step)) + 2 for step in region.steps))
    critical, origin = set(region.marked_chain.steps), 0
    yield [(f"{'line':>{margin}} cycle", "dim")]
    for index, step in enumerate(region.steps):
        if step.label:
            yield [(printable(f"{'':{margin + 7}}{step.label}:"), "cyan")]
        waited = step.stall.cycles if step.stall else 0
        if step.cycle - origin >= TIMELINE_WIDTH:
            origin = step.cycle - min(waited, TIMELINE_WIDTH - 4)
        line = [
            (printable(f"{position(step):>{margin}}{step.cycle:6}"), "dim"),
            (" * " if index in critical else "   ", "none"),
            (printable(f"{step.text:{width}}  "), "yellow" if step.is_nop else "none"),
        ]
        bar = _bar(step, step.cycle - origin, waited, span)
        if why := explanation(region, step):
            bar.append((" " * (span - sum(len(marks) for marks, _ in bar)), "none"))
            bar.append((printable(f" {why}"), "red"))
        yield line + bar


def _bar(step: Step, column: int, waited: int, span: int) -> Line:
    """One that is longer than `span` ends in an ellipsis."""
    waited = min(waited, column)
    marks = [
        (" " * (column - waited), "none"),
        ("x" * waited, "red"),
        ("#", "yellow" if step.is_nop else "green"),
        ("=" * min(step.latency - 1, span), "blue"),
    ]
    for index, (text, style) in enumerate(marks):
        if len(text) > span or (len(text) == span and any(rest for rest, _ in marks[index + 1 :])):
            return [*marks[:index], (f"{text[: span - 1]}\N{HORIZONTAL ELLIPSIS}", style)]
        span -= len(text)
    return marks
