"""Dependence graphs, and their list, exact and modulo schedules."""

import operator
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from pysched.errors import OrderError, PyschedError, suggestion
from pysched.isa import SchedWrite
from pysched.model import WriteRes
from pysched.model.entries import MAX_CYCLES
from pysched.scripting.operations_graph import OperationGraph
from pysched.tables.lookup import TargetLike, find_processor, load_target, with_rows
from pysched.tables.target import Target

if TYPE_CHECKING:
    from pysched.scripting.block_graph import BlockGraph
    from pysched.scripting.code import InstructionView

T = TypeVar("T")
EXACT_SECONDS = 10.0


class NodeView:
    """One instruction or operation of a DAG. It can stand for its `index`."""

    __slots__ = ("dag", "index")

    def __init__(self, dag: "DagView", index: int) -> None:
        self.dag, self.index = dag, index

    def __index__(self) -> int:
        return self.index

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NodeView) and (self.dag, self.index) == (other.dag, other.index)

    def __hash__(self) -> int:
        return self.index

    def __repr__(self) -> str:
        return f"<Node {self.index}: {self.name}>"

    @property
    def name(self) -> str:
        """An instruction's text, or an operation's name."""
        return self.dag._name(self.index)

    @property
    def instruction(self) -> "InstructionView | None":
        return self.dag._instruction(self.index)

    @property
    def latency(self) -> int:
        return self.dag._graph.latency(self.index)

    @property
    def height(self) -> int:
        """The cycles of the longest path from its issue to the end."""
        return self.dag._derived("heights", lambda: self.dag._graph.heights())[self.index]

    @property
    def predecessors(self) -> list["EdgeView"]:
        return self.dag._derived("in", lambda: self.dag._edges_by("goal"))[self.index]

    @property
    def successors(self) -> list["EdgeView"]:
        return self.dag._derived("out", lambda: self.dag._edges_by("source"))[self.index]


class EdgeView(NamedTuple):
    """`goal` issues at least `latency` cycles after the `source` of `distance` iterations ago."""

    source: NodeView
    goal: NodeView
    kind: str  # data, anti, output, memory, hazard, barrier or control
    latency: int
    distance: int
    subject: str  # the register or the hazard

    def __str__(self) -> str:
        what = f"{self.kind} edge{self.subject and f' ({self.subject})'}"
        ends = (f"{node.index} `{node.name}`" for node in (self.source, self.goal))
        return f"{what} from {' to '.join(ends)}"


class Order(NamedTuple):
    """The nodes in the order of their issue. `cycles` and `names` are by node."""

    permutation: list[int]
    cycles: list[int]
    length: int  # the cycles that it takes to issue them all
    finish: int  # the cycle in which the last result is ready
    names: Sequence[str]
    is_optimal: bool = False  # proved by an exact search

    def __repr__(self) -> str:
        return f"<Order of {len(self.permutation)} in {self.length} cycles>"

    def _repr_html_(self) -> str:
        from pysched.report.notebook import timeline

        rows = [(node, self.names[node], self.cycles[node]) for node in self.permutation]
        return timeline(f"{self.length} cycles", rows)


class ModuloSchedule(NamedTuple):
    """An iteration starts every `interval` cycles. `cycles`, `stages` and `names` are by node."""

    interval: int
    cycles: list[int]
    stages: list[int]
    resource_bound: int
    recurrence_bound: int
    names: Sequence[str]

    @property
    def lower_bound(self) -> int:
        return max(self.resource_bound, self.recurrence_bound)

    @property
    def stage_count(self) -> int:
        return max(self.stages, default=0) + 1

    def __repr__(self) -> str:
        return f"<ModuloSchedule every {self.interval} cycles, in {self.stage_count} stages>"

    def _repr_html_(self) -> str:
        from pysched.report.notebook import timeline

        rows = sorted(enumerate(self.cycles), key=lambda pair: pair[1])
        title = f"every {self.interval} cycles; the lower bound is {self.lower_bound}"
        return timeline(title, [(n, self.names[n], cycle) for n, cycle in rows], self.interval)


class DagView:
    """What a block's DAG and a `Dag` of operations have in common."""

    def __init__(self) -> None:
        self._cache: dict[str, Any] = {}

    @property
    def _graph(self) -> "OperationGraph | BlockGraph":
        raise NotImplementedError

    def _names(self) -> Sequence[str]:
        raise NotImplementedError

    def _exact_order(self, seconds: float) -> tuple[list[int], bool]:
        raise NotImplementedError

    def _name(self, index: int) -> str:
        return self._derived("names", self._names)[index]

    def _instruction(self, index: int) -> "InstructionView | None":
        return None

    def _derived(self, key: str, compute: Callable[[], Sequence[T]]) -> Sequence[T]:
        if self._graph and key not in self._cache:
            self._cache[key] = compute()
        found: Sequence[T] = self._cache[key]
        return found

    def _edges_by(self, end: str) -> list[list[EdgeView]]:
        found: list[list[EdgeView]] = [[] for _ in range(len(self))]
        for edge in self.edges:
            found[getattr(edge, end).index].append(edge)
        return found

    def __len__(self) -> int:
        return self._graph.count

    @property
    def nodes(self) -> Sequence[NodeView]:
        return self._derived("nodes", lambda: tuple(NodeView(self, n) for n in range(len(self))))

    @property
    def edges(self) -> Sequence[EdgeView]:
        def listed() -> tuple[EdgeView, ...]:
            nodes = self.nodes
            return tuple(EdgeView(nodes[e[0]], nodes[e[1]], *e[2:]) for e in self._graph.edges())

        return self._derived("edges", listed)

    def schedule(
        self, priority: Callable[[NodeView], Any] | None = None, *, exact: bool | float = False
    ) -> Order:
        """Issue, at each step, the ready node that can go first, and of those the highest.

        `priority` is asked once for each node. `exact` searches for the shortest order instead,
        for so many seconds, or for ten.
        """
        graph, names = self._graph, self._derived("names", self._names)
        if exact is not False:
            if priority:
                raise PyschedError("give a priority or exact=, not both")
            order, is_optimal = self._exact_order(EXACT_SECONDS if exact is True else exact)
            return Order(order, *graph.time(order), names, is_optimal)
        ranks = None
        if priority:
            keys = list(map(priority, self.nodes))
            ranks = [0] * len(keys)
            ranked = sorted(range(len(keys)), key=keys.__getitem__, reverse=True)
            for place, node in enumerate(ranked):
                ranks[node] = -place
        return Order(*self._graph.order(ranks), names)

    def time(self, permutation: Iterable[int | NodeView]) -> Order:
        """Return the cycles of an order of one's own. One that breaks an edge is an error."""
        order = self._legal(permutation)
        return Order(order, *self._graph.time(order), self._derived("names", self._names))

    def _legal(self, permutation: Iterable[int | NodeView]) -> list[int]:
        try:
            order = list(map(operator.index, permutation))
        except TypeError:
            raise PyschedError("an order is a list of nodes, or of their numbers") from None
        if sorted(order) != list(range(len(self))):
            raise PyschedError(f"an order must have each of the {len(self)} nodes once")
        places = {node: place for place, node in enumerate(order)}
        for edge in self.edges:
            is_broken = places[edge.source.index] > places[edge.goal.index]
            if is_broken and not edge.distance and edge.kind != "control":
                raise OrderError(f"this order breaks the {edge}")
        return order

    def modulo_schedule(self) -> ModuloSchedule:
        """Overlap the iterations of a loop, by iterative modulo scheduling."""
        found = self._graph.modulo_schedule()
        if found is None:
            raise PyschedError("no interval of a few million cycles or less was found")
        interval, resource_bound, recurrence_bound, cycles = found
        shift = min(cycles, default=0) // interval * interval
        cycles = [cycle - shift for cycle in cycles]
        stages, names = [each // interval for each in cycles], self._derived("names", self._names)
        return ModuloSchedule(interval, cycles, stages, resource_bound, recurrence_bound, names)

    def to_graphviz(self) -> str:
        from pysched.report.notebook import graphviz

        return graphviz(self._derived("names", self._names), self._graph.edges())

    def to_networkx(self) -> Any:
        """Return a `networkx.MultiDiGraph`, whose nodes are the indices."""
        try:
            graph = import_module("networkx").MultiDiGraph()
        except ImportError:
            raise PyschedError("this needs NetworkX", help="pip install networkx") from None
        for node in self.nodes:
            graph.add_node(node.index, name=node.name, latency=node.latency, height=node.height)
        for source, goal, *rest in self._graph.edges():
            graph.add_edge(source, goal, **dict(zip(EdgeView._fields[2:], rest, strict=True)))
        return graph

    def _repr_svg_(self) -> str:
        from pysched.report.notebook import drawing

        return drawing(self._derived("names", self._names), self._graph.edges())


class Dag(DagView):
    """Operations that are not assembly, for a model that need have no instruction set."""

    def __init__(self, target: TargetLike, features: str = "") -> None:
        super().__init__()
        if not isinstance(target, Target):
            target = with_rows(find_processor(target))
        self.target = load_target(target, features)
        self._operations, self._labels = OperationGraph(self.target), list[str]()
        self._rows: dict[object, tuple[int, str]] = {}
        for row, op in reversed(list(enumerate(self.target.catalog.ops))):
            if op and op.write in self.target.model.timings:
                self._rows[op.write] = self._rows[op.write.name] = row, op.write.name

    @property
    def _graph(self) -> OperationGraph:
        return self._operations

    def _names(self) -> Sequence[str]:
        return tuple(self._labels)

    def add(
        self, write: SchedWrite | WriteRes | str, after: Iterable[NodeView] = (), name: str = ""
    ) -> NodeView:
        """Add an operation of that kind, which needs the results of those that it comes `after`."""
        kind = write.writes[0] if isinstance(write, WriteRes) else write
        if not isinstance(kind, SchedWrite | str) or kind not in self._rows:
            hint = suggestion(str(kind), [each for each in self._rows if isinstance(each, str)])
            raise PyschedError(f"{self.target.name} has no timing for {kind}", help=hint)
        sources, (row, label) = [self._own(each) for each in after], self._rows[kind]
        index = self._operations.add(row)
        self._labels.append(str(name or label))
        self._cache.clear()
        for source in sources:
            self._operations.connect(source, index, self._operations.latency(source), 0)
        return NodeView(self, index)

    def connect(
        self, source: NodeView, goal: NodeView, *, latency: int | None = None, distance: int = 0
    ) -> None:
        """Add an edge. Without a `distance` in iterations, it must go to a later node."""
        first, second = self._own(source), self._own(goal)
        latency = self._operations.latency(first) if latency is None else latency
        for what, value in ("latency", latency), ("distance", distance):
            if type(value) is not int or not 0 <= value <= MAX_CYCLES:
                raise PyschedError(f"a {what} is from 0 to {MAX_CYCLES}, not {value!r}")
        if first >= second and not distance:
            message = f"an edge from {first} to {second} goes back, and so needs a distance"
            raise PyschedError(message, help="add the nodes in an order in which they can run")
        self._operations.connect(first, second, latency, distance)
        self._cache.clear()

    def _own(self, node: NodeView) -> int:
        if not isinstance(node, NodeView) or node.dag is not self:
            raise PyschedError(f"{node!r} is not a node of this DAG")
        return node.index

    def _exact_order(self, seconds: float) -> tuple[list[int], bool]:
        from pysched.scripting.exact_operations import best_operation_order

        return best_operation_order(self._operations, seconds)
