"""An analysis in the terminal: a summary, and a timeline for each function and loop."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from pysched.analysis.results import AnalysisData, Step, TimedCode
from pysched.report.console import plain, share, table
from pysched.report.wording import chain_texts, explanation, headline, number, position, scope

Pair = tuple[TimedCode, TimedCode | None]

TIMELINE_WIDTH = 32
WIDEST_INSTRUCTION = 32
DEEPEST_INDENT = 6
SHOWN_STEPS = 400  # without `everything`, timelines stop after about this many lines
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
        if len(region.steps) <= room:
            room -= len(region.steps)
            chosen.add(id(region))
    return [pair for pair in pairs if id(pair[0]) in chosen]


def _summary(pairs: list[Pair]) -> RenderableType:
    listing = table("", ">line", ">size", ">cycles", ">IPC", ">nops", ">stalls", "main cause")
    for pair in pairs:
        region, figures = pair[0], [_figures(each) for each in pair if each]
        indent = "  " * min(region.depth, DEEPEST_INDENT)
        listing.add_row(
            plain(f"{indent}loop {region.name}" if region.depth else region.name),
            plain(position(region.steps[0])),
            *(" -> ".join(dict.fromkeys(column)) for column in zip(*figures, strict=True)),
            next(iter(region.causes), ""),
        )
    return listing


def _figures(region: TimedCode) -> list[str]:
    size, cycles, nops = map(number, (region.instructions, region.cycles, region.nops))
    return [size, cycles, f"{region.ipc:.2f}", nops, number(region.stalls)]


def _details(region: TimedCode, title: str) -> Text:
    pressure = ", ".join(
        f"{name} {number(busy)} ({share(busy, region.cycles)})"
        for name, busy in region.pressure.items()
    )
    name = "" if region.kind == "block" else f" {region.name}"
    lines = [
        plain(f"{region.kind}{name}{f', {title}' if title else ''}", "bold"),
        plain(f"  {headline(region)}"),
        *(plain(f"{'*' if marked else ' '} {text}") for text, marked in chain_texts(region)),
        plain(f"  pressure: {pressure}"),
        *_timeline(region),
    ]
    return Text("\n").join(lines)


def _timeline(region: TimedCode) -> Iterator[Text]:
    width = min(max(len(step.text) for step in region.steps), WIDEST_INSTRUCTION)
    span = min(max(step.cycle + step.latency for step in region.steps) + 1, TIMELINE_WIDTH)
    margin = max(6, *(len(position(step)) + 2 for step in region.steps))
    critical, origin = set(region.marked_chain.steps), 0
    yield Text(f"{'line':>{margin}} cycle", "dim")
    for index, step in enumerate(region.steps):
        if step.label:
            yield plain(f"{'':{margin + 7}}{step.label}:", "cyan")
        waited = step.stall.cycles if step.stall else 0
        if step.cycle - origin >= TIMELINE_WIDTH:
            origin = step.cycle - min(waited, TIMELINE_WIDTH - 4)
        line = Text.assemble(plain(f"{position(step):>{margin}}{step.cycle:6}", "dim"))
        line.append(" * " if index in critical else "   ")
        line.append(plain(f"{step.text:{width}}  ", "yellow" if step.is_nop else ""))
        line.append(_bar(step, step.cycle - origin, waited, span))
        line.append(plain(f" {explanation(region, step)}", "red"))
        line.rstrip()
        yield line


def _bar(step: Step, column: int, waited: int, span: int) -> Text:
    waited = min(waited, column)
    bar = Text.assemble(
        " " * (column - waited),
        ("x" * waited, "red"),
        ("#", "yellow" if step.is_nop else "green"),
        ("=" * min(step.latency - 1, span), "blue"),
    )
    bar.truncate(span, overflow="ellipsis", pad=True)
    return bar
