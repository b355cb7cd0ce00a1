"""Options, and the `# pysched: ...` comments that set them for one function or pin a region."""

from typing import Any, NamedTuple

from pysched.errors import AssemblyError, PyschedError, suggestion
from pysched.flow.graph import Graph
from pysched.flow.promises import pin_statements, pragma_comments, promise

MEMORY_MODELS = ("ordered", "plain", "noalias")
_WORDS = ["abi", "scratch", "reserve", "memory", "pin", "unpin", "unroll"]


class Promises(NamedTuple):
    """What the user vouches for. Registers are lists such as `"t0-t6,a7"`."""

    abi: bool = False
    scratch: str = ""
    reserve: str = ""
    memory: str = ""


def apply_promises(graph: Graph, promises: Promises) -> dict[int, str]:
    """Apply the options, and then the file's pragmas. Return its `unroll=` values, by statement."""
    _promise(graph, None, promises)
    unrolls = {}
    pinned_from = None
    for statement, text in pragma_comments(graph.program):
        for word, _, value in (item.partition("=") for item in text.split()):
            if word in ("pin", "unpin"):
                if pinned_from is not None:
                    pin_statements(graph, pinned_from, statement)
                pinned_from = statement if word == "pin" else None
            elif word == "unroll":
                unrolls[statement] = value
            else:
                _apply_pragma(graph, statement, word, value)
    if pinned_from is not None:
        pin_statements(graph, pinned_from, graph.program.statement_count)
    return unrolls


def _apply_pragma(graph: Graph, statement: int, word: str, value: str) -> None:
    try:
        if word not in _WORDS:
            raise PyschedError(f"unknown pragma {word}", help=suggestion(word, _WORDS))
        if bool(value) == (word == "abi"):
            raise PyschedError(
                "abi takes no value" if value else f"{word} needs a value: {word}=..."
            )
        function = graph.function_of(statement)
        if function is not None:
            given: dict[str, Any] = {word: value or True}
            _promise(graph, function, Promises(**given))
    except PyschedError as error:
        place = graph.program.statement_location(statement)
        raise AssemblyError(error.diagnostic.message, place, help=error.diagnostic.help) from None


def _promise(graph: Graph, function: int | None, promises: Promises) -> None:
    if promises.memory and promises.memory not in MEMORY_MODELS:
        hint = suggestion(promises.memory, list(MEMORY_MODELS))
        raise PyschedError(f"unknown memory model {promises.memory}", help=hint)
    registers = graph.program.target.catalog.registers
    memory = MEMORY_MODELS.index(promises.memory) if promises.memory else -1
    scratch, reserved = registers(promises.scratch), registers(promises.reserve)
    promise(graph, function, promises.abi, scratch, reserved, memory)
