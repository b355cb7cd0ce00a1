"""The most stack that a function and all that it calls can use, on any path.

A pointer is taken to lead to any function whose address the program holds or computes.
"""

from collections.abc import Iterator, Mapping
from copy import copy
from functools import cached_property
from typing import NamedTuple

from pysched.disassembler.executable import FunctionExtent
from pysched.placement.taken_functions import taken_functions
from pysched.profiling.survey import Holds, LinkedBlock, Surveyor


class Depth(NamedTuple):
    size: int
    arguments: int  # bytes that it takes on its caller's stack
    why_unknown: str
    pointer_call: str = ""  # a function in the tree that makes one


class StackDepths:
    def __init__(self, surveyor: Surveyor) -> None:
        self.surveyor = surveyor
        self._depths: dict[FunctionExtent, Depth] = {}

    def assuming(self, sizes: Mapping[FunctionExtent, int]) -> "StackDepths":
        """Return the depths that follow if some functions have these."""
        other = copy(self)
        other._depths = {each: Depth(size, 0, "") for each, size in sizes.items()}
        return other

    @cached_property
    def taken(self) -> list[FunctionExtent]:
        return taken_functions(self.surveyor)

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

    def callees(
        self, function: FunctionExtent, follows_pointers: bool = True
    ) -> Iterator[FunctionExtent]:
        for block in self.surveyor.survey(function).blocks.values():
            if follows_pointers or not block.through_pointer:
                yield from self._goals(block)

    def _goals(self, block: LinkedBlock) -> list[FunctionExtent]:
        return self.taken if block.through_pointer else [block.callee] if block.callee else []

    def _sum(self, function: FunctionExtent) -> Depth:
        survey, name = self.surveyor.survey(function), function.names[0]
        size, arguments, pointer_call = survey.frame, survey.arguments, ""
        why = survey.doubt and f"{name} {survey.doubt}"
        for block in survey.blocks.values():
            pointer = block.passed.get(self.surveyor.stack_pointer)
            if block.through_pointer:
                pointer_call = name
                why = why or f"{name} calls through a pointer" * (not self.taken)
            for callee in self._goals(block):
                below = self._depths.get(callee, Depth(0, 0, f"{callee.names[0]} is recursive"))
                if pointer and pointer.kind is Holds.STACK:
                    size = max(size, below.size - pointer.number)
                    arguments = max(arguments, below.arguments + pointer.number)
                if below.why_unknown and block.through_pointer:
                    why = why or f"{name} calls through a pointer, perhaps to {callee.names[0]}"
                why, pointer_call = why or below.why_unknown, pointer_call or below.pointer_call
        return Depth(size, arguments, why, pointer_call)
