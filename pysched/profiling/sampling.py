"""From sampled addresses to a whole profile.

Samples measure time, so how often a block ran depends on what it costs, and that on the path. Flows
are first fitted with a guessed cost. A random walk that follows them is then timed on the model,
and they are fitted again. A second walk gives the stalls' causes and the path for `place`.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from random import Random
from statistics import fmean

from pysched.disassembler.executable import FunctionExtent
from pysched.disassembler.linked_names import DataObject
from pysched.profiling.flow_fit import fit_flow
from pysched.profiling.locality import Locality
from pysched.profiling.playback import Playback
from pysched.profiling.survey import LinkedBlock, Surveyor, is_cold_part, whole_name
from pysched.profiling.trace_reader import execute_addresses

PRIOR = 0.1  # the samples that each edge is given, so that none is thought impossible
ACCESS_CYCLES = 2  # the first guess, beyond one for each instruction
WALKS, WALK_LENGTH = 48, 20_000  # instructions
DEEPEST_WALK = 64  # calls


@dataclass(eq=False)
class _Node:
    block: LinkedBlock
    function: FunctionExtent
    addresses: list[int]
    cycles: float
    is_code: bool
    samples: float = 0
    runs: float = 0
    successors: list["_Node"] = field(default_factory=list)
    flows: list[float] = field(default_factory=list)  # to each successor, and then out


class SampledRun:
    """Has the `counts` and `events` of a `RunTracer`, as estimates."""

    def __init__(
        self,
        surveyor: Surveyor,
        objects: Sequence[DataObject],
        samples: Mapping[int, int],
        period: float,
    ) -> None:
        self.surveyor, self.objects, self.period = surveyor, objects, period
        self.functions: dict[FunctionExtent, list[_Node]] = {}
        self.nodes = self._sampled_nodes(samples)
        self.placed = sum(node.samples for node in self.nodes)  # on code that control can reach

    def infer(self) -> None:
        for _ in range(2):
            for nodes in self.functions.values():
                _fit(nodes, self.period)
            self._link_calls()
            self.playback = self._walk()
            self.walked = self.playback.tracer.counts()
            costs = {at: cycles / count for at, _, _, count, cycles, _ in self.walked if count}
            usual = fmean(costs.values())
            for node in self.nodes:  # several issue together on some processors
                node.cycles = max(sum(costs.get(at, usual) for at in node.addresses), 0.5)
        self.runs: dict[int, float] = defaultdict(float)
        self.taken: dict[int, float] = defaultdict(float)
        for node in self.nodes:
            for address in node.addresses:
                self.runs[address] += node.runs
            if (jump := node.block.jump) and jump.is_conditional:
                stays = (
                    node.successors and node.successors[-1].addresses[0] == node.block.words[-1].end
                )
                self.taken[jump.address] += node.runs - (
                    node.flows[len(node.successors) - 1] if stays else 0
                )

    def counts(self) -> list[tuple[int, int, bool, int, int, int]]:
        sites = {
            at: (row, is_nop, cycles / count) for at, row, is_nop, count, cycles, _ in self.walked
        }
        for word in (word for node in self.nodes for word in node.block.words):
            sites.setdefault(word.address, (word.row, word.is_nop, 1))
        return [
            (
                at,
                row,
                is_nop,
                round(self.runs[at]),
                round(round(self.runs[at]) * cost),
                round(self.taken[at]),
            )
            for at, (row, is_nop, cost) in sites.items()
        ]

    def events(self) -> tuple[list[tuple[int, int, int, int, int, int]], ...]:
        """The walk skips calls and jumps about, so the hazards that it meets are not real."""
        scales = [round(self.runs[at]) / count for at, _, _, count, _, _ in self.walked]
        stalls, _, _, penalties = (
            [
                (
                    site,
                    culprit,
                    cause,
                    subject,
                    round(times * scales[site]),
                    round(cycles * scales[site]),
                )
                for site, culprit, cause, subject, times, cycles in events
            ]
            for events in self.playback.tracer.events()
        )
        return stalls, [], [], penalties

    def locality(self) -> Locality:
        locality = self.playback.locality(self.surveyor, self.runs)
        walked = {at: count for at, _, _, count, _, _ in self.walked}
        functions, ranges = self.surveyor.image.functions, locality.ranges
        starts = [functions[function].address + offset for function, offset, _, _ in ranges]
        # A walk drifts, so each part of it counts by how far it falls short of the fitted flow.
        scales = [self.runs[at] / walked[at] for at in starts]
        locality.ranges = [
            (*r[:3], round(r[3] * s) or 1) for r, s in zip(ranges, scales, strict=True)
        ]
        locality.path = [
            each._replace(weight=each.weight * fmean(scales[step] for step in each.steps))
            for each in locality.path
        ]
        index = {function: at for at, function in enumerate(functions)}
        calls: dict[tuple[int, int], float] = defaultdict(float)
        for callee, sites in self.callers.items():
            for site, times in sites.items():
                calls[index[site.function], index[callee]] += times
        locality.calls = [(*pair, round(times)) for pair, times in calls.items() if round(times)]
        return locality

    def _sampled_nodes(self, samples: Mapping[int, int]) -> list[_Node]:
        hit = set(map(self.surveyor.function, samples))
        wholes = {whole_name(function) for function in hit if is_cold_part(function)}
        holders: dict[int, _Node] = {}
        for function in self.surveyor.image.functions:
            if is_cold_part(function) or not (function in hit or function.names[0] in wholes):
                continue
            nodes = {}
            for address, block in self.surveyor.survey(function).blocks.items():
                cycles = sum(1 + ACCESS_CYCLES * word.loads for word in block.words)
                addresses = [word.address for word in block.words]
                is_code = not any(word.is_unknown for word in block.words)
                nodes[address] = _Node(block, function, addresses, cycles, is_code)
            for node in nodes.values():
                node.successors = [nodes[address] for address in node.block.successors]
                holders |= dict.fromkeys(node.addresses if node.is_code else (), node)
            self.functions[function] = list(nodes.values())
        for address, count in samples.items():
            if address in holders:
                holders[address].samples += count
        self.functions = {
            f: nodes for f, nodes in self.functions.items() if any(n.samples for n in nodes)
        }
        return [node for nodes in self.functions.values() for node in nodes]

    def _link_calls(self) -> None:
        """Calls through pointers share the entries that direct calls do not account for."""
        self.callers: dict[FunctionExtent, dict[_Node, float]] = {f: {} for f in self.functions}
        for node in self.nodes:
            if node.block.callee in self.callers:
                self.callers[node.block.callee][node] = node.runs
        pointers = [node for node in self.nodes if node.block.calls and not node.block.callee]
        entry, total = self.surveyor.image.entry, sum(node.runs for node in pointers)
        self.pointed = {
            function: nodes[0].runs
            for function, nodes in self.functions.items()
            if not self.callers[function] and function.address != entry
        }
        share = (
            min(total / sum(self.pointed.values()), 1) / total if pointers and self.pointed else 0
        )
        for function, runs in self.pointed.items():
            self.callers[function] = {node: runs * node.runs * share for node in pointers}

    def _walk(self) -> Playback:
        playback = Playback(self.surveyor.target, self.surveyor.image, self.objects)
        sampled = [node for node in self.nodes if node.samples]
        totals, random = list(accumulate(node.samples for node in sampled)), Random(0)
        walks = min(WALKS, len(sampled))
        for number in range(walks):  # neighbours in turn, so that few start with a cold cache
            addresses: list[int] = []
            while len(addresses) < WALK_LENGTH:
                start = bisect_right(totals, (number + random.random()) / walks * totals[-1])
                self._wander(sampled[min(start, len(sampled) - 1)], random, addresses)
            execute_addresses(playback.tracer, addresses)
        if playback.tracer.failure:
            raise playback.tracer.failure
        return playback

    def _wander(self, node: _Node, random: Random, addresses: list[int]) -> None:
        """Functions without samples are stepped over. Callers are made up when they are needed."""
        returns: list[_Node] = []
        while len(addresses) < WALK_LENGTH and node.is_code:
            addresses += node.addresses
            callee = node.block.callee
            if node.block.calls and not callee and self.pointed:
                callee = random.choices([*self.pointed], [*self.pointed.values()])[0]
            if callee in self.functions and len(returns) < DEEPEST_WALK:
                returns.append(node)
                node = self.functions[callee][0]
                continue
            while (way := _choose(node.flows, random)) >= len(node.successors):
                sites = self.callers[node.function]
                if not returns and not sites:
                    return
                node = returns.pop() if returns else [*sites][_choose([*sites.values()], random)]
                if random.random() < 1 / WALK_LENGTH:  # functions may only jump to each other
                    return
            node = node.successors[way]


def _choose(weights: list[float], random: Random) -> int:
    if len(weights) <= 2:  # the usual case, and several times as fast
        return len(weights) == 2 and random.random() * (weights[0] + weights[1]) >= weights[0]
    return random.choices(range(len(weights)), weights)[0]


def _fit(nodes: list[_Node], period: float) -> None:
    """Node 0 is the rest of the program. A block is an arc, from an odd node to the next."""
    heads = {node: 2 * index + 1 for index, node in enumerate(nodes)}
    ways = {
        node: [heads[each] for each in node.successors]
        + [0] * (node.block.leaves or not node.successors)
        for node in nodes
    }
    _open_endless_loops(nodes, ways)
    samples = sum(node.samples for node in nodes)
    prior = min(PRIOR, samples / sum(map(len, ways.values())))
    arcs = [(heads[n], heads[n] + 1, n.cycles, n.samples + prior / 100) for n in nodes]
    arcs += [(heads[n] + 1, head, 0, prior) for n in nodes for head in ways[n]]
    flows = fit_flow(2 * len(nodes) + 1, [*arcs, (0, 1, 0, prior)])
    scale = (
        period * samples / sum(node.cycles * flow for node, flow in zip(nodes, flows, strict=False))
    )
    edges = iter(flows[len(nodes) :])
    for node in nodes:
        node.flows = [scale * next(edges) for _ in ways[node]]
        node.runs = sum(node.flows)


def _open_endless_loops(nodes: list[_Node], ways: dict[_Node, list[int]]) -> None:
    """Give the last block of each a way out, so that what enters the function can leave it."""
    sources: dict[_Node, list[_Node]] = {node: [] for node in nodes}
    for node in nodes:
        for successor in node.successors:
            sources[successor].append(node)
    ending: set[_Node] = set()
    for last in sorted(nodes, key=lambda node: (0 not in ways[node], -node.addresses[0])):
        pending = [] if last in ending else [last]
        ways[last] += [0] * bool(pending and 0 not in ways[last])
        while pending:
            ending.add(node := pending.pop())
            pending += [each for each in sources[node] if each not in ending]
