"""Writing advice into assembly, as pragma comments."""

import re
from collections.abc import Iterable, Mapping

from pysched.flow.graph import Graph

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


def annotate(graph: Graph, wishes: Mapping[int, str], existing: Iterable[int]) -> bytes:
    """Put a pragma on a line of its own before each statement of `wishes`, an instruction.

    A loop that has a pragma keeps it. One whose line holds other instructions before it gets none.
    """
    program = graph.program
    comment = program.target.model.isa.syntax.comment
    source = program.source.removeprefix(_BYTE_ORDER_MARK)
    lines = source.split(b"\n")
    taken = set(existing)
    for statement, value in wishes.items():
        file, line, column = program.statement_location(statement)
        if statement in taken or file != program.files[0] or not 0 < line <= len(lines):
            continue
        text = lines[line - 1]
        if re.fullmatch(rb"\s*([\w.$]+\s*:\s*)*", text[: column - 1]):
            ending = "\r\n" if text.endswith(b"\r") else "\n"
            lines[line - 1] = f"\t{comment} pysched: unroll={value}{ending}".encode() + text
    return program.source[: len(program.source) - len(source)] + b"\n".join(lines)
