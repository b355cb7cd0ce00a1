"""The most stack that a function and all that it calls can use, on any path."""

from collections.abc import Iterator
from typing import NamedTuple

from pysched.disassembler.executable import FunctionExtent
from pysched.profiling.survey import Holds, LinkedBlock, Surveyor


class Depth(NamedTuple):
    size: int
    arguments: int  # bytes that it takes on its caller's stack
    why_unknown: str


class StackDepths:
    def __init__(self, surveyor: Surveyor) -> None:
        self.surveyor = surveyor
        self._depths: dict[FunctionExtent, Depth] = {}

    def of(self, root: FunctionExtent) -> Depth:
        path = {} if root in self._depths else {root: self.callees(root)}
        while path:  # depth first, without Python's own stack
            function, callees = next(reversed(path.items()))
            callee = next(callees, None)
            if callee is None:
                del path[function]
                self._depths[function] = self._sum(function)
            elif callee not in path and callee not in self._depths:
                path[callee] = self.callees(callee)
        return self._depths[root]

    def callees(self, function: FunctionExtent) -> Iterator[FunctionExtent]:
        return (callee for _, callee in self._calls(function))

    def _calls(self, function: FunctionExtent) -> list[tuple[LinkedBlock, FunctionExtent]]:
        blocks = self.surveyor.survey(function).blocks.values()
        return [(block, block.callee) for block in blocks if block.callee]

    def _sum(self, function: FunctionExtent) -> Depth:
        survey = self.surveyor.survey(function)
        size, arguments = survey.frame, survey.arguments
        why = survey.doubt and f"{function.names[0]} {survey.doubt}"
        for block, callee in self._calls(function):
            below = self._depths.get(callee, Depth(0, 0, f"{callee.names[0]} is recursive"))
            pointer = block.passed.get(self.surveyor.stack_pointer)
            if pointer and pointer.kind is Holds.STACK:
                size = max(size, below.size - pointer.number)
                arguments = max(arguments, below.arguments + pointer.number)
            why = why or below.why_unknown
        return Depth(size, arguments, why)
