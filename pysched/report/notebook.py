"""Schedules and dependence graphs as tables and pictures, for notebooks."""

from collections import defaultdict
from collections.abc import Sequence
from html import escape

from pysched.base.html_table import html_table

MOST_ROWS = 300
WIDEST_TIMELINE = 120  # cycles
EDGE_COLOURS = {"data": "#1f6feb", "memory": "#bf8700", "hazard": "#cf222e"}
OTHER_EDGES = "#8c959f"
CHARACTER, BOX, ROW, MARGIN = 7.3, 22, 56, 16  # pixels

Link = tuple[int, int, str, int, int, str]  # source, goal, kind, latency, distance, subject


def timeline(title: str, rows: Sequence[tuple[object, str, int]], period: int = 0) -> str:
    """Return a table with a mark in the cycle of each row. A `period` folds the cycles."""
    lines = []
    for key, text, cycle in rows[:MOST_ROWS]:
        stage, column = divmod(cycle, period) if period else (0, cycle)
        mark = "·" * min(column, WIDEST_TIMELINE) + "■"
        cells = [key, text, cycle, *[stage] * bool(period), mark]
        lines.append(cells)
    headings = ["", "instruction", "cycle", *["stage"] * bool(period), ""]
    more = f", of which the first {MOST_ROWS} rows are shown" * (len(rows) > MOST_ROWS)
    return html_table(title + more, headings, lines)


def graphviz(names: Sequence[str], edges: Sequence[Link]) -> str:
    lines = ["digraph dag {", "  node [shape=box, fontname=monospace];"]
    lines += [f"  {index} [label={_quoted(name)}];" for index, name in enumerate(names)]
    for edge in edges:
        style = ", style=dashed, constraint=false" * bool(edge[4])
        colour = EDGE_COLOURS.get(edge[2], OTHER_EDGES)
        label = _quoted(_label(edge))
        lines.append(f'  {edge[0]} -> {edge[1]} [label={label}, color="{colour}"{style}];')
    return "\n".join([*lines, "}", ""])


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return '"' + " ".join(escaped.split()) + '"'


def _label(edge: Link) -> str:
    _, _, kind, latency, distance, subject = edge
    parts = kind, subject, latency, distance and f"distance {distance}"
    return " ".join(str(part) for part in parts if part)


def drawing(names: Sequence[str], edges: Sequence[Link]) -> str:
    """Return an SVG picture, with each node one row below the last of its predecessors."""
    names, edges = names[:MOST_ROWS], [edge for edge in edges if max(edge[:2]) < MOST_ROWS]
    depths = [0] * len(names)
    for source, goal, _, _, distance, _ in sorted(edges):
        depths[goal] = depths[goal] if distance else max(depths[goal], depths[source] + 1)
    filled: dict[int, float] = defaultdict(lambda: MARGIN)
    boxes = []
    for name, depth in zip(names, depths, strict=True):
        width = CHARACTER * len(name) + MARGIN
        boxes.append((filled[depth], MARGIN + ROW * depth, width))
        filled[depth] += width + MARGIN
    shapes = [_curve(edge, boxes[edge[0]], boxes[edge[1]]) for edge in edges]
    for name, (x, y, width) in zip(names, boxes, strict=True):
        text = escape("".join(each if each.isprintable() else " " for each in name))
        shapes.append(
            f'<rect x="{x:.0f}" y="{y}" width="{width:.0f}" height="{BOX}" rx="4" fill="#f6f8fa" '
            f'stroke="#57606a"/><text x="{x + MARGIN / 2:.0f}" y="{y + 15}">{text}</text>'
        )
    width, height = max(filled.values(), default=0) + ROW, ROW * len(filled) + MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}" '
        f'font-family="monospace" font-size="12">{"".join(shapes)}</svg>'
    )


def _curve(edge: Link, source: tuple[float, int, float], goal: tuple[float, int, float]) -> str:
    x1, y1, x2, y2 = source[0] + source[2] / 2, source[1] + BOX, goal[0] + goal[2] / 2, goal[1]
    bend = ROW if edge[4] or y2 - y1 > ROW else 0  # round the boxes between
    colour, dashes = EDGE_COLOURS.get(edge[2], OTHER_EDGES), ' stroke-dasharray="4"' * bool(edge[4])
    path = f"M{x1:.0f} {y1}C{x1 + bend:.0f} {y1 + 20} {x2 + bend:.0f} {y2 - 20} {x2:.0f} {y2}"
    return (
        f'<path d="{path}m-3 -6l3 6l3 -6" fill="none" stroke="{colour}"{dashes}>'
        f"<title>{escape(_label(edge))}</title></path>"
    )
