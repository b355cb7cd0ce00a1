"""Issue width, latencies, units, bypasses and interlocks, from loops that hit in every cache.

Differences between probes give a first guess at each number. Then nearby numbers and each kind of
rule are tried on the same probes, and kept if they explain them better. Operands have typical
values throughout, and the loop's own branch is given its cost as blocked cycles.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product

from pysched.fitting.formula_fit import assorted_values, fit_formula
from pysched.fitting.laboratory import Laboratory
from pysched.fitting.model_draft import ModelDraft, OpTiming, Peers, role_of, short_name
from pysched.fitting.probes import COPIES, PASSED, STORED, TYPICAL, OperandValues, Probe
from pysched.fitting.specimens import reads_of, result_of
from pysched.isa import Op, Register, SchedRead, SchedWrite
from pysched.isa.meaning import meaning_of
from pysched.model import (
    LoadShadow,
    MemoryRegion,
    OverwriteInterlock,
    ReadAdvance,
    Replay,
    WritePort,
)

LONGEST_PADDING = 160  # keeps a probe within the smallest instruction caches


def writes_of(groups: Iterable[Peers]) -> list[SchedWrite]:
    return list(dict.fromkeys(peers[0].write for peers in groups))


def advances(draft: ModelDraft, read: SchedRead) -> Iterator[ModelDraft]:
    """Yield the drafts in which `read` needs its operand sooner or later than an addition does."""
    producers = [peers for peers in draft.timings if result_of(peers[0])]
    loads = writes_of(p for p in producers if meaning_of(p[0].effect).loads)
    others = [write for write in writes_of(producers) if write not in loads]
    for after, cycles in product([{}, {"after": loads}, {"after": others}], (-1, 1, -2, 2, -3, 3)):
        yield draft.having(f"{short_name(read)}Read", ReadAdvance, read, cycles=cycles, **after)


class PipelineFit:
    def __init__(self, lab: Laboratory) -> None:
        self.lab, self.repertoire = lab, lab.repertoire
        self.draft = ModelDraft(lab.writer.start)
        self.values: dict[Op, OperandValues] = {}
        self.probes: dict[Peers, list[Probe]] = {}
        self.least_latency: dict[Peers, int] = {}
        self.varying: dict[tuple[object, ...], list[Peers]] = defaultdict(list)

    def fit(self) -> ModelDraft:
        self.lab.stage = "instructions"
        self._guess(self._sort_instructions())
        self.lab.stage = "interlocks"
        self._overwrites()
        self._refine()
        self._slow_memory()
        self._overwrites()
        self._write_port()
        self._refine()
        self.lab.stage = "units"
        self._shared_units()
        self._replays()
        self.lab.stage = "bypasses"
        self._bypasses()
        self.lab.stage = "operands"
        draft, branches = self.draft, self.repertoire.branches
        for groups in self.varying.values():
            formula = fit_formula(self.lab, groups[0][0], draft.timings[groups[0]].latency)
            for peers in groups:
                draft = draft.timed(peers, draft.timings[peers]._replace(formula=formula))
        return draft.timed(branches, draft.timings[branches]._replace(blocks=0))

    def _sequence(self, *items: Op | int) -> Probe:
        """A number stands for so many additions."""
        sketch = self.lab.sketch()
        for item in items:
            if isinstance(item, int):
                sketch.fill(item)
            else:
                sketch.emit(item, self.values.get(item, TYPICAL))
        return sketch.done()

    def _used(self, op: Op, values: Iterable[OperandValues], apart: int = 0) -> Probe:
        sketch = self.lab.sketch()
        for each in values:
            sketch.emit_and_use(op, each, apart)
        return sketch.done()

    def _choose(self, rivals: Iterable[ModelDraft], probes: list[Probe]) -> bool:
        before, self.draft = self.draft, self.lab.choose(self.draft, rivals, probes)
        return self.draft is not before

    def _gives_integer(self, peers: Peers) -> bool:
        result = result_of(peers[0])
        return result is not None and result.file is self.repertoire.integers

    def _sort_instructions(self) -> list[Peers]:
        """Time each three ways: back to back, with its result used, and on other values."""
        lab, ops = self.lab, self.repertoire.ops
        lab.measure([probe for op in ops for probe in lab.loader_trials(op).values()])
        probes = {}
        for op in ops:
            self.values[op], _ = lab.typical_values(op)
            used, assorted = self._used(op, [self.values[op]] * COPIES), assorted_values(lab, op)
            varied = self._used(op, assorted) if assorted else used
            probes[op] = [self._sequence(*[op] * COPIES), used, varied]
        lab.measure([probe for each in probes.values() for probe in each])
        groups: dict[tuple[object, ...], list[Op]] = defaultdict(list)
        for op in ops:
            signature = lab.measure(probes[op])
            shape = [type(each) for each in op.format.operands] * (signature[1] != signature[2])
            groups[op.write, *signature, *shape].append(op)
        for (_, *key), members in groups.items():
            self.probes[tuple(members)] = probes[members[0]][:2]
            if key[1] != key[2]:
                self.varying[tuple(key)].append(tuple(members))
        return list(self.probes)

    def _guess(self, groups: list[Peers]) -> None:
        lab, branches = self.lab, self.repertoire.branches
        plain = [self._sequence(count) for count in (0, 1, 2, 3, 12, 36)]
        empty, *_, few, many = lab.measure(plain)
        rate = max((many - few) / 24, 1 / 8)  # cycles for an addition
        width, costs = max(round(1 / rate), 1), {}
        for peers in groups:
            op, used = peers[0], self.probes[peers][1]
            nops = len(self._used(op, [self.values[op]]).loop) - len(plain[0].loop) - 2
            costs[peers] = (lab.measure([used])[0] - empty) / COPIES - rate
            self.least_latency[peers] = nops + 1
            padding = min(round(max(costs[peers], 0) / rate) + 2 * width, LONGEST_PADDING)
            self.probes[peers] += [self._sequence(op, padding)]
            self.probes[peers] += [self._used(op, [self.values[op]], n) for n in (1, padding // 2)]
        lab.measure([probe for each in self.probes.values() for probe in each])
        timings = {}
        for peers, (_, _, padded, *_) in self.probes.items():
            padding = len(padded.loop) - len(plain[0].loop) - 1
            blocks = max(round(lab.measure([padded])[0] - empty - padding * rate - 1), 0)
            latency = max(round(costs[peers] + 0.01), self.least_latency[peers])
            is_store = meaning_of(peers[0].effect).stores
            timings[peers] = OpTiming(1 if is_store else latency, blocks)
        self.draft = replace(self.draft, width=width, timings=timings | {branches: OpTiming()})
        loops = product(range(round(empty) + 1), (False, True)[: min(width, 2)])
        rivals = (OpTiming(blocks=blocks, end_group=ends) for blocks, ends in loops)
        self._choose([self.draft.timed(branches, each) for each in rivals], plain)
        self.empty = empty

    def _refine(self) -> None:
        for peers in sorted(self.probes, key=lambda peers: self.repertoire.add not in peers):
            while self._choose(self._neighbours(peers), self.probes[peers]):
                pass

    def _neighbours(self, peers: Peers) -> Iterator[ModelDraft]:
        draft, timing = self.draft, self.draft.timings[peers]
        unit, burst = (
            f"{role_of(peers[0]) or short_name(peers[0].write)}Unit",
            self.lab.measure(self.probes[peers])[0],
        )
        spans = {1, 2, round(burst / COPIES), round((burst - self.empty - 1) / (COPIES - 1))}
        spans |= {end + step for _, _, end in timing.holds for step in (-1, 1)}
        rivals = [timing.holding(unit, None)]
        rivals += [timing.holding(unit, span) for span in sorted(spans) if span > 0]
        for latency, blocks in product((0, -1, 1, -2, 2), (0, -1, 1)):
            rivals += [
                timing._replace(latency=timing.latency + latency, blocks=timing.blocks + blocks)
            ]
        if draft.width > 1:
            flags = product((False, True), repeat=2)
            rivals += [timing._replace(begin_group=a, end_group=b) for a, b in flags]
        for rival in rivals:
            if rival != timing and rival.latency >= self.least_latency[peers] and rival.blocks >= 0:
                yield draft.timed(peers, rival)

    def _unhidden(self, peers: Peers) -> int:
        """The cycles for which other work can go on before the result is ready."""
        return self.draft.timings[peers].latency - self.draft.timings[peers].blocks - 1

    def _padding(self, peers: Peers) -> int:
        return min((self._unhidden(peers) + 2) * self.draft.width, LONGEST_PADDING)

    def _overwrites(self) -> None:
        probes = []
        for peers in self.probes:
            if self._gives_integer(peers) and self._unhidden(peers) >= self.least_latency[peers]:
                sketch = self.lab.sketch()
                sketch.put(sketch.filler(sketch.emit(peers[0], self.values[peers[0]])))
                sketch.fill(self._padding(peers))
                probes.append(sketch.done())
            elif not result_of(peers[0]) and self._unhidden(peers):  # it writes a fixed register
                probes.append(self.probes[peers][0])
        others = {name: each for name, each in self.draft.others.items() if name != "Scoreboard"}
        self.draft = replace(self.draft, others=others)
        self._choose([self.draft.having("Scoreboard", OverwriteInterlock)], probes)

    def _accesses(self, stores: bool) -> list[Peers]:
        meanings = {peers: meaning_of(peers[0].effect) for peers in self.probes}
        return [peers for peers, m in meanings.items() if m.access and bool(m.stores) == stores]

    def _slow_memory(self) -> None:
        """A load that waits for memory may let some other instructions pass, but no load."""
        draft, load, loads = self.draft, self.repertoire.load, self._accesses(stores=False)
        own = next(peers for peers in loads if load in peers)
        wait, hides = draft.timings[own].latency - 1, self._unhidden(own)
        if hides < 2 or not (draft.timings[own].blocks or draft.timings[own].holds):
            return
        self.probes[own] += [self._sequence(load, gap, load, hides + 1) for gap in (0, 1, 2, hides)]
        for peers in loads:
            draft = draft.timed(peers, OpTiming(self.least_latency[own]))
        rivals = (
            draft.having(
                "Memory",
                MemoryRegion,
                0,
                (1 << draft.start.isa.bits) - 1,
                load=wait + a,
                usual=True,
            ).having("MemoryBus", LoadShadow, *writes_of(loads), hides=hides + b, back_to_back=c)
            for a, b, c in product((0, -1, 1), (0, -1, 1), range(min(hides, 4)))
        )
        self._choose(rivals, self.probes[own])

    def _write_port(self) -> None:
        """A unit that is not pipelined may have to wait for a cycle in which nothing is written."""
        writers = list(filter(self._gives_integer, self.probes))
        slow = [p for p in writers if self._unhidden(p) > 2 and self.draft.timings[p].holds]
        slow = [peers for peers in slow if not meaning_of(peers[0].effect).loads]
        if not slow:
            return
        for peers in slow:
            self.probes[peers] += [
                self._used(peers[0], [self.values[peers[0]]], self._padding(peers))
            ]
        waiting = writes_of(slow)
        others = [write for write in writes_of(writers) if write not in waiting]
        unblocked = self.draft  # the wait for the port looks like blocked cycles at first
        for peers in slow:
            unblocked = unblocked.timed(peers, unblocked.timings[peers]._replace(blocks=0))
        rivals = [
            draft.having("ResultPort", WritePort, *waiting, taken_by=others, stage=stage)
            for draft, stage in product((unblocked, self.draft), range(1, 6))
        ]
        self._choose(rivals, [probe for peers in slow for probe in self.probes[peers]])

    def _shared_units(self) -> None:
        """Put each unit's first holder beside every other kind of instruction."""
        met: set[str] = set()
        for holder in self.probes:
            for unit, _, span in self.draft.timings[holder].holds:
                if unit in met:
                    continue
                met.add(unit)
                padding = min((span + 2) * self.draft.width, LONGEST_PADDING)
                pairs = {
                    peers: [
                        self._sequence(holder[0], peers[0], padding),
                        self._sequence(*[peers[0], holder[0]] * 2),
                    ]
                    for peers in self.probes
                    if peers is not holder
                }
                self.lab.measure([probe for each in pairs.values() for probe in each])
                for peers, probes in pairs.items():
                    self._choose(self._sharing(peers, unit), probes + self.probes[peers])

    def _sharing(self, peers: Peers, unit: str) -> Iterator[ModelDraft]:
        draft, timing = self.draft, self.draft.timings[peers]
        for own, _, span in timing.holds:
            yield draft.timed(peers, timing.holding(own, None).holding(unit, span))
        if len(timing.holds) < 4:
            yield from (draft.timed(peers, timing.holding(unit, span)) for span in (0, 1))

    def _replays(self) -> None:
        probes, writer = [], self.lab.writer
        for gap, offset in [(0, 0), *((gap, STORED) for gap in range(5 * self.draft.width))]:
            sketch = self.lab.sketch()
            sketch.emit(self.repertoire.store)
            sketch.fill(gap)
            sketch.put(writer.idioms.load.format(sketch.register(), offset, writer.base))
            sketch.fill(8)
            probes.append(sketch.done())
        draft, loads = self.draft, writes_of(self._accesses(stores=False))
        stores, target = writes_of(self._accesses(stores=True)), self.draft.compile()
        pairs = zip(probes, self.lab.measure(probes), strict=True)
        worst = round(max(cycles - self.lab.step_through(target, probe) for probe, cycles in pairs))
        rivals = (
            draft.having(
                "LoadAfterStore", Replay, *loads, after=stores, distance=(1, furthest),
                penalty=penalty, same_address=same,
            )
            for same, penalty, furthest in product((True, False), {worst, 1}, range(1, 6))
            if worst > 0
        )  # fmt: skip
        self._choose(rivals, probes)

    def _bypasses(self) -> None:
        """Pass each kind of operand to its reader from an addition, and from a load."""
        readers: dict[SchedRead, tuple[Op, Register]] = {}
        for op, *_ in self.probes:
            for operand, read in reads_of(op).items():
                if operand.file is self.repertoire.integers:
                    readers.setdefault(read, (op, operand))
        for read in reads_of(self.repertoire.add).values():
            readers.pop(read, None)
        probes = {
            read: [self._passed(op, operand, is_loaded) for is_loaded in (False, True)]
            for read, (op, operand) in readers.items()
        }
        self.lab.measure([probe for each in probes.values() for probe in each])
        for read, each in probes.items():
            self._choose(advances(self.draft, read), each)

    def _passed(self, op: Op, operand: Register, is_loaded: bool) -> Probe:
        sketch, idioms, writer = self.lab.sketch(), self.lab.writer.idioms, self.lab.writer
        source = sketch.operand_sources(op, self.values[op])[operand.name]
        register = sketch.register()
        sketch.setup.append(idioms.store.format(source, PASSED, writer.base))
        if is_loaded:
            sketch.put(idioms.load.format(register, PASSED, writer.base))
        else:
            sketch.put(idioms.add.format(register, source, writer.zero))
        sketch.emit(op, self.values[op], **{operand.name: register})
        sketch.fill(self._padding(next(peers for peers in self.probes if op in peers)) + 4)
        return sketch.done()
