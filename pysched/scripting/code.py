"""Views of a parsed file: its functions, blocks and instructions, and the edits to them.

A view holds only numbers. It checks that they still mean what they did before it reads anything.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from pysched.errors import (
    AssemblyError,
    Diagnostic,
    Location,
    OrderError,
    PyschedError,
    StaleViewError,
)
from pysched.program.program import Program
from pysched.reader.read import read
from pysched.scripting.block_graph import BlockGraph
from pysched.scripting.dags import DagView, ModuloSchedule, NodeView, Order
from pysched.scripting.open_program import OpenProgram, foreign_statement
from pysched.tables.target import Target

T = TypeVar("T")
Edit = Callable[[OpenProgram], object]
_OPERAND_BREAK = re.compile(r",(?![^(]*\))")


class MemoryAccess(NamedTuple):
    kind: str  # "load" or "store"
    size: int
    base: str
    offset: int | None  # None if it is symbolic
    is_private: bool  # nothing outside the function can see it


class InstructionView:
    """It stays valid when its block is reordered, and until it is deleted or replaced."""

    def __init__(self, block: "BlockView", number: int) -> None:
        self.block, self._number = block, number

    def __eq__(self, other: object) -> bool:
        return isinstance(other, InstructionView) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return self._number

    @property
    def index(self) -> int:
        """Its position in the block."""
        if (place := self.block._places.get(self._number)) is None:
            raise StaleViewError("this instruction has been deleted or replaced")
        return place

    def _ask(self, question: Callable[[OpenProgram, int], T]) -> T:
        _ = self.index
        return question(self.block._program, self._number)

    @property
    def text(self) -> str:
        return self._ask(OpenProgram.text)

    @property
    def mnemonic(self) -> str:
        return self.text.partition(" ")[0].lower()

    @property
    def operands(self) -> tuple[str, ...]:
        """As they are written, such as `("a0", "4(sp)")`."""
        written = self.text.partition(" ")[2]
        return tuple(each.strip() for each in _OPERAND_BREAK.split(written)) if written else ()

    @property
    def reads(self) -> frozenset[str]:
        return frozenset(self._ask(OpenProgram.facts)[2])

    @property
    def writes(self) -> frozenset[str]:
        return frozenset(self._ask(OpenProgram.facts)[3])

    @property
    def accesses(self) -> list[MemoryAccess]:
        found = self._ask(OpenProgram.accesses)
        return [MemoryAccess("store" if each[0] else "load", *each[1:]) for each in found]

    @property
    def timing_class(self) -> str:
        """The name of its SchedWrite, or "" if the target does not know it."""
        op = self.block.code.target.catalog.ops[self._ask(OpenProgram.facts)[0]]
        return op.write.name if op else ""

    @property
    def latency(self) -> int:
        return self._ask(OpenProgram.facts)[1]

    @property
    def is_jump(self) -> bool:
        return self._ask(OpenProgram.facts)[4]

    @property
    def is_pinned(self) -> bool:
        return self._ask(OpenProgram.facts)[5]

    @property
    def location(self) -> Location | None:
        """Where it was written, or None if a script has inserted it."""
        return self._ask(OpenProgram.location)

    @property
    def line(self) -> int | None:
        return location.line if (location := self.location) else None

    def __repr__(self) -> str:
        try:
            return f"<Instruction {self.text}>"
        except StaleViewError:
            return "<Instruction, outdated>"


class BlockDag(DagView):
    """The dependences of a block as it was when this was made. Any edit to it outdates this."""

    def __init__(self, block: "BlockView") -> None:
        super().__init__()
        self.block, self._version = block, block._version
        self._arrays = BlockGraph(block._program, block.index)

    @property
    def _graph(self) -> BlockGraph:
        if self.block._version != self._version:
            raise StaleViewError("the block has changed since this DAG was made")
        return self._arrays

    def _names(self) -> Sequence[str]:
        return tuple(map(self.block._program.text, self.block._places))

    def _instruction(self, index: int) -> InstructionView:
        return self._derived("instructions", lambda: self.block.instructions)[index]

    def _legal(self, permutation: Iterable[int | NodeView]) -> list[int]:
        order = super()._legal(permutation)
        if objection := self._graph.objection(order):
            raise OrderError(f"this order breaks a control edge: {objection}")
        return order

    def _exact_order(self, seconds: float) -> tuple[list[int], bool]:
        from pysched.passes.exact.orders import BlockOrders
        from pysched.passes.exact.search import ExactSearch, search

        limit, results = ExactSearch(seconds).seconds, []
        if self._graph.is_frozen or len(self) < 2:
            return list(range(len(self))), True
        order = self._graph.own_order(
            lambda context, index: results.append(search(BlockOrders(context, index), limit))
        )
        return order, results[0].is_optimal


class BlockView:
    """A basic block, in the machine's order: a filled delay slot follows its jump."""

    def __init__(self, code: "Code", index: int) -> None:
        self.code, self.index = code, index
        self._edits = 0
        self._known_places: dict[int, int] | None = None

    @property
    def _program(self) -> OpenProgram:
        if self.code._blocks.get(self.index) is not self:
            raise StaleViewError("a loop has been pipelined since this block was looked up")
        return self.code._program

    @property
    def _version(self) -> tuple[int, OpenProgram]:
        return self._edits, self._program

    @property
    def _places(self) -> dict[int, int]:
        program = self._program
        if self._known_places is None:
            self._known_places = {n: place for place, n in enumerate(program.numbers(self.index))}
        return self._known_places

    @property
    def instructions(self) -> list[InstructionView]:
        """A new list each time. Nops that only fill a slot or pad a hazard are left out."""
        return [InstructionView(self, number) for number in self._places]

    @property
    def label(self) -> str:
        return self._program.block_facts(self.index)[0]

    @property
    def frequency(self) -> float:
        """How often it runs for each call of its function, by a guess."""
        return self._program.block_facts(self.index)[1]

    @property
    def successors(self) -> list["BlockView"]:
        return list(map(self.code._block, self._program.block_facts(self.index)[2]))

    @property
    def live_in(self) -> frozenset[str]:
        return frozenset(self._program.live(self.index, False))

    @property
    def live_out(self) -> frozenset[str]:
        return frozenset(self._program.live(self.index, True))

    def dag(self) -> BlockDag:
        return BlockDag(self)

    def reorder(self, permutation: Order | Iterable[int | NodeView]) -> None:
        """Put the instructions in this order. One that breaks an edge raises an `OrderError`."""
        nodes = permutation.permutation if isinstance(permutation, Order) else permutation
        order, index = self.dag()._legal(nodes), self.index
        self._edit(lambda program: BlockGraph(program, index).adopt(order))

    def pipeline(self, schedule: ModuloSchedule | None = None) -> None:
        """Give a loop of one block its modulo schedule. This outdates all views of the file."""
        if schedule is not None and schedule != self.dag().modulo_schedule():
            raise StaleViewError("this is not the modulo schedule of the block as it is now")
        index = self.index
        self._edit(lambda program: BlockGraph(program, index).pipeline())
        self.code._blocks.clear()

    def insert(self, where: int | InstructionView, text: str) -> list[InstructionView]:
        """Put one or more lines of assembly before an instruction, and return them."""
        return self._splice(where, False, text)

    def replace(self, where: int | InstructionView, text: str) -> list[InstructionView]:
        return self._splice(where, True, text)

    def delete(self, where: int | InstructionView) -> None:
        self._splice(where, True, None)

    def _splice(
        self, where: int | InstructionView, deletes: bool, text: str | None
    ) -> list[InstructionView]:
        count, index = len(self._places), self.index
        if isinstance(where, InstructionView) and where.block is not self:
            raise PyschedError("that instruction is in another block")
        place = where.index if isinstance(where, InstructionView) else where
        if type(place) is not int or not -count <= place <= count - deletes:
            raise PyschedError(f"the block has no position {place!r}")
        place += count * (place < 0)
        new = None if text is None else _instructions_in(self.code.target, text)
        self._edit(lambda program: program.splice(index, place, deletes, new))
        added = self._program.numbers(index)[place : place + (new.instruction_count if new else 0)]
        return [InstructionView(self, number) for number in added]

    def _edit(self, edit: Edit) -> None:
        edit(self._program)
        self.code._edits.append(edit)
        self._edits, self._known_places = self._edits + 1, None

    def __repr__(self) -> str:
        return f"<Block {self.index}>"

    def _repr_html_(self) -> str:
        return self.dag().time(range(len(self._places)))._repr_html_()


class FunctionView:
    def __init__(self, code: "Code", index: int) -> None:
        self.code, self.index = code, index

    @property
    def name(self) -> str:
        return self.code._program.graph.function_name(self.index)

    @property
    def blocks(self) -> list[BlockView]:
        return list(map(self.code._block, self.code._program.blocks(self.index)))

    @property
    def restriction(self) -> str:
        """Why pysched would not change it freely, or ""."""
        return self.code._program.graph.restriction(self.index)

    def __repr__(self) -> str:
        return f"<Function {self.name}>"


class Code:
    """A parsed file; see `pysched.parse`."""

    def __init__(
        self,
        program: OpenProgram,
        warnings: list[Diagnostic],
        write: Callable[[Sequence[Edit]], Any],
    ) -> None:
        self.target, self.warnings = program.graph.program.target, warnings
        self._program, self._write = program, write
        self._blocks: dict[int, BlockView] = {}
        self._edits: list[Edit] = []

    def _block(self, index: int) -> BlockView:
        if index not in self._blocks:
            self._blocks[index] = BlockView(self, index)
        return self._blocks[index]

    @property
    def functions(self) -> list[FunctionView]:
        return [FunctionView(self, n) for n in range(self._program.graph.function_count)]

    @property
    def blocks(self) -> list[BlockView]:
        return [block for function in self.functions for block in function.blocks]

    @property
    def text(self) -> str:
        """The file as it is now, with delay slots filled and hazards closed."""
        text: str = self._write(self._edits).text
        return text


def _instructions_in(target: Target, text: str) -> Program:
    if not isinstance(text, str):
        raise PyschedError(f"an instruction is a string, not {text!r}")
    program = read(target, text.encode(), "<inserted>")
    if objection := foreign_statement(program):
        raise AssemblyError("only the target's instructions can be inserted", objection)
    return program
