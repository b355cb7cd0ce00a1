"""Rich's consoles and tables, set up so that users' text is never read as markup."""

import errno
from io import StringIO
from typing import Any, TextIO

from rich import box
from rich.console import Console, RenderableType
from rich.table import Column, Table
from rich.text import Text

FILE_WIDTH = 140  # where there is no terminal to ask
_CONTROLS = dict.fromkeys([*range(32), *range(127, 160)], "?")


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError(errno.EPIPE, "Broken pipe")


def terminal(file: TextIO, **options: Any) -> Console:
    width = None if file.isatty() else FILE_WIDTH
    return _Console(file=file, width=width, markup=False, emoji=False, highlight=False, **options)


def as_text(report: RenderableType) -> str:
    file = StringIO()
    terminal(file, force_jupyter=False, color_system=None).print(report)
    return "\n".join(line.rstrip() for line in file.getvalue().splitlines())


def as_html(report: RenderableType) -> str:
    console = terminal(StringIO(), force_jupyter=False, record=True)
    console.print(report)
    wrapper = '<pre style="white-space:pre;overflow-x:auto;line-height:1.25">{code}</pre>'
    return console.export_html(inline_styles=True, code_format=wrapper)


def printable(text: str) -> str:
    """Return `text` without the control characters that a terminal would obey."""
    return text if text.isprintable() else text.translate(_CONTROLS)


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def table(*headings: str) -> Table:
    """A heading that starts with `>` is over numbers."""
    columns = [
        Column(heading[1:], justify="right", no_wrap=True)
        if heading.startswith(">")
        else Column(heading, overflow="fold")
        for heading in headings
    ]
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)


def share(part: float, whole: float) -> str:
    return f"{part / whole:.1%}" if whole else "-"
