"""Tables and text of thousands of lines.

Rich takes up to half a millisecond to lay out a line, so it gets only those that must be folded.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import zip_longest
from operator import le

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.measure import Measurement
from rich.segment import Segment
from rich.text import Text

from pysched.report.console import table

Line = list[tuple[str, str]]  # pieces of text, each with its style


class StyledLines:
    def __init__(self, lines: Iterable[Line]) -> None:
        self.lines = list(lines)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        shows_styles = console.color_system or console.record or console.is_jupyter
        for line in self.lines:
            whole = "".join([text for text, _ in line])
            if _cells(whole) > options.max_width:
                yield Text.assemble(*line)
            elif shows_styles:
                yield from (Segment(text, console.get_style(style)) for text, style in line if text)
                yield Segment.line()
            else:
                yield Segment(f"{whole}\n")


class LongTable:
    """A `table` whose cells are plain text."""

    def __init__(self, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        self.headings, self.rows = headings, rows

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        columns = [_ColumnProbe(max(map(_cells, cells))) for cells in zip(*self.rows, strict=True)]
        head = table(*self.headings)
        head.add_row(*columns)
        for line in console.render_lines(head, options, pad=False, new_lines=True)[:-1]:
            yield from line
        widths = [column.granted for column in columns]
        numeric = [heading.startswith(">") for heading in self.headings]
        gap = " | " if options.ascii_only else "   "
        form = gap.join(f"%{'-' * (not n)}{w}s" for w, n in zip(widths, numeric, strict=True))
        for row in self.rows:
            if all(map(le, map(len, row), widths)) and "".join(row).isascii():
                yield Segment(f"{form % tuple(row)}\n")
                continue
            cells = map(partial(_folded, console), row, widths, numeric)
            for pieces in zip_longest(*cells):
                padded = (each or " " * width for each, width in zip(pieces, widths, strict=True))
                yield Segment(f"{gap.join(padded)}\n")


def _folded(console: Console, cell: str, width: int, is_number: bool) -> list[str]:
    if not width or (cell.isascii() and len(cell) <= width):
        return [(cell.rjust if is_number else cell.ljust)(width)[:width]]
    if is_number:
        lines = Text(cell).wrap(console, width, justify="right", overflow="ellipsis", no_wrap=True)
    else:
        lines = Text(cell).wrap(console, width, justify="left", overflow="fold")
    return [line.plain for line in lines]


class _ColumnProbe:
    """Stands for all cells of a column, and notes the width that the table gives them."""

    def __init__(self, wanted: int) -> None:
        self.wanted, self.granted = wanted, 0

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement(self.wanted, self.wanted)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        self.granted = options.max_width
        yield Segment.line()


def _cells(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)
