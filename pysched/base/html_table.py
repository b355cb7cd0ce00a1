"""Tables for notebooks. Whatever is put in one stays text."""

from collections.abc import Iterable, Sequence
from html import escape

_STYLE = "text-align:left;vertical-align:top;font-family:monospace;white-space:pre-wrap"


def html_table(caption: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [_row("th", headings), *(_row("td", row) for row in rows)]
    title = caption and f'<caption style="{_STYLE}">{escape(caption)}</caption>'
    return f"<table>{title}{''.join(lines)}</table>"


def _row(tag: str, cells: Sequence[object]) -> str:
    return "<tr>{}</tr>".format(
        "".join(f'<{tag} style="{_STYLE}">{escape(str(cell))}</{tag}>' for cell in cells)
    )
