"""Options, and the `# pysched: ...` comments that set them for one function or mark some code."""

from collections.abc import Iterator

from pysched.errors import AssemblyError, PyschedError, suggestion
from pysched.flow.graph import Graph
from pysched.flow.inline_assembly import open_stretches
from pysched.flow.promises import (
    freeze_function,
    instruction_from,
    pin_statements,
    pragma_comments,
    promise,
)
from pysched.hints import Any, NamedTuple
from pysched.program.program import Program

MEMORY_MODELS = ("ordered", "plain", "noalias")
_WORDS = "abi scratch reserve memory pin unpin unroll inline-asm hazard schedule".split()
_SWITCHES = ("abi", "inline-asm")


class Promises(NamedTuple):
    """What the user vouches for. Registers are lists such as `"t0-t6,a7"`."""

    abi: bool = False
    scratch: str = ""
    reserve: str = ""
    memory: str = ""
    inline_asm: bool = False


def open_inline_assembly(program: Program, promises: Promises) -> None:
    """Apply the one promise that decides how blocks are cut, before the graph is built."""
    pragmas = [statement for statement, word, _ in _pragmas(program) if word == "inline-asm"]
    if promises.inline_asm or pragmas:
        open_stretches(program, None if promises.inline_asm else pragmas)


def apply_promises(graph: Graph, promises: Promises) -> dict[int, str]:
    """Apply the options, and then the file's pragmas. Return its `unroll=` values, by statement."""
    _promise(graph, None, promises)
    unrolls = {}
    pinned_from = None
    for statement, word, value in _pragmas(graph.program):
        if word in ("pin", "unpin"):
            if pinned_from is not None:
                pin_statements(graph, pinned_from, statement)
            pinned_from = statement if word == "pin" else None
        elif word == "unroll":
            unrolls[statement] = value
        elif word != "schedule":  # which is for the drop-in `as`
            _apply_pragma(graph, statement, word, value)
    if pinned_from is not None:
        pin_statements(graph, pinned_from, graph.program.statement_count)
    return unrolls


def meant_hazards(graph: Graph) -> dict[tuple[int | None, str], int]:
    """Return the statement of each `hazard=` pragma, by the instruction and rule that it marks."""
    return {
        (instruction_from(graph, statement), value): statement
        for statement, word, value in _pragmas(graph.program)
        if word == "hazard"
    }


def _pragmas(program: Program) -> Iterator[tuple[int, str, str]]:
    for statement, text in pragma_comments(program):
        for word, _, value in (item.partition("=") for item in text.split()):
            yield statement, word, value


def _apply_pragma(graph: Graph, statement: int, word: str, value: str) -> None:
    try:
        if word not in _WORDS:
            raise PyschedError(f"unknown pragma {word}", help=suggestion(word, _WORDS))
        if bool(value) == (word in _SWITCHES):
            raise PyschedError(
                f"{word} takes no value" if value else f"{word} needs a value: {word}=..."
            )
        function = graph.function_of(statement)
        if word == "hazard":
            rules = [hazard.name for hazard in graph.program.target.model.hazards]
            if value not in rules:
                raise PyschedError(f"unknown hazard {value}", help=suggestion(value, rules))
            if function is not None:
                freeze_function(graph, function)
        elif function is not None:
            given: dict[str, Any] = {word.replace("-", "_"): value or True}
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
