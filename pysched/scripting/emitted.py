"""The instructions of a scheduled file, with where each came from and when it issues."""

from collections.abc import Sequence
from functools import cached_property

from pysched.errors import Location
from pysched.hints import Any, NamedTuple
from pysched.passes.context.block_scheduler import Context


class EmittedInstruction(NamedTuple):
    text: str
    origin: Location | None  # None for what was not in the input: padding, or a script's own
    cycle: int  # from the start of its block, with nothing in flight
    function: str
    block: int


class Emitted(Sequence[EmittedInstruction]):
    """They are listed on first use."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._earlier: Any = None

    def follow(self, earlier: Sequence[EmittedInstruction]) -> None:
        """Take the origins from the pass whose output was the input."""
        self._earlier = earlier

    @cached_property
    def _listed(self) -> list[tuple[EmittedInstruction, bool]]:
        from pysched.scripting.open_program import OpenProgram

        program, found = OpenProgram(self._context), []
        graph, origins = program.graph, None
        if self._earlier is not None:
            places = [each.origin for each, is_nop in self._earlier._listed if not is_nop]
            statements = program.as_written()
            origins = dict(zip(statements, places, strict=False))
            origins = origins if len(places) == len(statements) else {}
        for function, block, number, cycle in program.issued():
            text, origin = graph.program.target.model.isa.syntax.nop, None
            if number is not None:
                text, origin = program.text(number), program.location(number)
                if origin and origins is not None:
                    origin = origins.get(program.statement(number))
            each = EmittedInstruction(text, origin, cycle, graph.function_name(function), block)
            found.append((each, number is None or program.is_nop(number)))
        return found

    def __len__(self) -> int:
        return len(self._listed)

    def __getitem__(self, index: Any) -> Any:
        found = self._listed[index]
        return [each for each, _ in found] if isinstance(index, slice) else found[0]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def __repr__(self) -> str:
        return repr(list(self))
