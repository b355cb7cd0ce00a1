"""Writing advice into assembly, as pragma comments."""

from collections.abc import Iterable, Mapping

from pysched.analysis.loop_report import line_starts
from pysched.flow.graph import Graph

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


def annotate(graph: Graph, wishes: Mapping[int, str], existing: Iterable[int]) -> bytes:
    """Put a pragma on a line of its own before each statement of `wishes`, an instruction.

    A loop that has a pragma keeps it. One whose line holds other instructions before it gets none.
    """
    program = graph.program
    comment = program.target.model.isa.syntax.comment
    source, taken = program.source.removeprefix(_BYTE_ORDER_MARK), set(existing)
    places = {each: program.statement_location(each) for each in wishes if each not in taken}
    starts = line_starts(source, {place.line for place in places.values()})
    pieces, done = [program.source[: len(program.source) - len(source)]], 0
    for statement, (file, line, column) in sorted(places.items(), key=lambda pair: pair[1].line):
        start = starts.get(line, -1)
        if file != program.files[0] or start < done or (start == done and len(pieces) > 1):
            continue  # a line takes one pragma, however many loops its macro holds
        text = source[start : source.find(b"\n", start) + 1 or None].removesuffix(b"\n")
        if _only_labels(text[: column - 1]):
            ending = "\r\n" if text.endswith(b"\r") else "\n"
            pragma = f"\t{comment} pysched: unroll={wishes[statement]}{ending}"
            pieces += source[done:start], pragma.encode()
            done = start
    return b"".join([*pieces, source[done:]])


def _only_labels(text: bytes) -> bool:
    *labels, rest = text.translate(bytes.maketrans(b"_.$", b"xxx")).split(b":")
    return not rest.strip() and all(label.strip().isalnum() for label in labels)
