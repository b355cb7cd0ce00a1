"""`--explain`: each nop and stall that is left, in words."""

from typing import TYPE_CHECKING, Any, NamedTuple

from pysched.analysis.explain import remaining_waste
from pysched.errors import Location
from pysched.flow.graph import Graph
from pysched.passes.context.block_scheduler import Context

if TYPE_CHECKING:
    from pysched.analysis.explain import Obstacle

_OBSTACLES = {
    "reads": "{0} needs the result of {1}",
    "overwrites": "{0} writes a register that {1} uses",
    "memory": "{0} and {1} access memory, and keep their order",
    "stack": "{0} and {1} keep their order, since nothing may touch memory below the stack pointer",
    "pinned": "{0} cannot cross {1}, since one of them is a barrier or is pinned",
    "no slot": "{0} is not allowed in this delay slot",
    "no gain": "moving {0} would gain nothing",
    "call": "most instructions cannot move across the call {0}",
    "exit": "unknown code runs after {0}",
    "entry": "{0} can be reached from elsewhere",
    "inline": "{0} cannot enter or leave inline assembly; see --inline-asm",
    "fixed": "{0} cannot leave its basic block",
    "speculation": "{0} is not safe to execute on the other path",
    "live": "{0} writes a register that the other path needs",
    "join": "{0} would need a copy on each path that leads to it",
}


class Explanation(NamedTuple):
    """Cycles that are still lost at one instruction. `location` is its place in the input."""

    location: Location
    function: str
    kind: str  # "stall", "hazard", "slot" or "kept"
    cycles: int
    cause: str
    obstacles: tuple[str, ...]  # why the nearest instructions cannot take its place

    def __str__(self) -> str:
        return "\n    ".join((f"{self.location}: {self.cause}", *self.obstacles))


def explain(context: Context) -> list[Explanation]:
    graph, level = context.graph, context.level
    explanations = []
    for kind, function, instruction, cycles, cause, detail, obstacles in remaining_waste(context):
        reasons = [_obstacle(graph, each) for each in obstacles]
        if restriction := graph.restriction(function):
            reasons = [f"scheduling is restricted in this function: {restriction}"]
        elif level < 2:
            reasons = [f"-O{level} moves nothing {'between basic blocks' if level else 'at all'}"]
            reasons += [_obstacle(graph, each) for each in obstacles if level and each[2] >= 0]
        text = _cause(graph, kind, _quoted(graph, instruction), cycles, cause, detail)
        place, name = graph.program.location(instruction), graph.function_name(function)
        explanations.append(Explanation(place, name, kind, cycles, text, tuple(reasons)))
    return explanations


def _cause(graph: Graph, kind: str, subject: str, cycles: int, cause: int, detail: Any) -> str:
    plural = "s" * (cycles > 1)
    if kind == "slot":
        return f"a nop fills the delay slot of {subject}"
    if kind == "kept":
        return (
            "no delay slot or hazard needs this nop, so it may be for timing or patching, and stays"
        )
    if kind == "hazard" and cause < 0:
        return f"{cycles} nop{plural} before {subject}, for a hazard in an earlier block"
    if kind == "hazard":
        rule = graph.program.target.model.hazards[detail].name
        return f"{cycles} nop{plural} before {subject}, for the {rule} of {_cited(graph, cause)}"
    category, name = detail
    awaited = f"{name}, from {_cited(graph, cause)}" if cause >= 0 else f"the {category} {name}"
    return f"{subject} waits {cycles} cycle{plural} for {awaited.strip()}"


def _obstacle(graph: Graph, obstacle: "Obstacle") -> str:
    why, *instructions = obstacle
    return _OBSTACLES[why].format(*(_cited(graph, each) for each in instructions if each >= 0))


def _quoted(graph: Graph, instruction: int) -> str:
    return f"`{graph.program.source_text(instruction)}`"


def _cited(graph: Graph, instruction: int) -> str:
    return f"{_quoted(graph, instruction)} (line {graph.program.location(instruction).line})"
