"""A model from llvm-mca. Its tables give latencies and units, and timing blocks the rest."""

import json
import random
import re
import shutil
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, product

from pysched.analysis.machine_code import straight_line
from pysched.api.source import read_program
from pysched.errors import PyschedError
from pysched.fitting.held_out import Comparison, by_write
from pysched.fitting.laboratory import best_of
from pysched.fitting.model_draft import ModelDraft, OpTiming, Peers, short_name
from pysched.fitting.specimens import reads_of, result_of, spelled
from pysched.fitting.starting_point import StartingPoint, probing_modules, starting_point
from pysched.isa import Op, Register, SchedRead
from pysched.isa.idioms import LlvmFamily
from pysched.isa.meaning import meaning_of
from pysched.model import ProcResource, ReadAdvance
from pysched.tables.target import Target

PROGRAMS = ("llvm-mca-22", "llvm-mca")
LIKE_LLVM = "+in-order-writeback"
ITERATIONS = 10
FIRST_REGISTER = 10  # clear of those that make a jump a call, or an instruction a hint
_RESOURCE = re.compile(r"^\[\d+\] +- (\w+):(\d+) *(.*)$", re.M)
_ROW = re.compile(r"^ (\d+) +(\d+) +[\d.]+ +[*U ]*\d+ +(\S*) +\w+ {2,}\S", re.M)
_HOLD = re.compile(r"(\w+)(?:\[(?:(\d+),)?(\d+)\])?")


class LlvmMca:
    """llvm-mca for one in-order processor."""

    def __init__(self, processor: str) -> None:
        self.processor, self.call_latency = processor, 1
        self.program = next(filter(None, map(shutil.which, PROGRAMS)), "")
        if not self.program:
            raise PyschedError("--llvm needs llvm-mca", help="install LLVM 22")
        families: list[LlvmFamily] = [m.LLVM for m in probing_modules() if hasattr(m, "LLVM")]
        cause = f"LLVM has no processor {processor!r} for an instruction set that pysched knows"
        for self.family, self.triple in ((each, t) for each in families for t in each.triples):
            self.isa = self.family.triples[self.triple]
            start = starting_point(self.isa)
            done = self._call([start.isa.syntax.nop], "--bottleneck-analysis")
            if "scheduling information" in done.stderr and "recognized" not in done.stderr:
                cause = f"LLVM has no scheduling model for {processor}"
            if not done.returncode and "recognized" not in done.stderr:
                break
        else:
            raise PyschedError(cause)
        if "in-order" not in done.stderr:
            raise PyschedError(
                f"{processor} is out of order; pysched schedules in-order processors"
            )
        self.width = int(re.findall(r"Dispatch Width: +(\d+)", done.stdout)[0])
        self.resources: dict[str, tuple[int, list[str]]] = {}  # units, and members

    def timings(self, lines: Sequence[str]) -> list[OpTiming | None]:
        """Return what the tables say of each instruction, or None if the processor lacks it."""
        options = "--instruction-tables=full", "--skip-unsupported-instructions=any"
        report = self._report(lines, *options, "--resource-pressure=0")
        found: list[OpTiming | None] = [None] * len(lines)
        for name, units, members in _RESOURCE.findall(report):
            self.resources[name] = int(units), re.findall(r"\w+", members)
        for number, text in re.findall(r"Code Region - (\d+)(.*?)(?=Code Region|\Z)", report, re.S):
            if row := _ROW.search(text):
                holds = [(u, int(a or 0), int(r or 1)) for u, a, r in _HOLD.findall(row[3])]
                found[int(number)] = OpTiming(int(row[2]), 0, self._own(holds), "", int(row[1]))
        return found

    def cycles(self, blocks: Sequence[str], iterations: int = ITERATIONS) -> list[int]:
        options = f"--iterations={iterations}", f"--call-latency={self.call_latency}"
        views = "--resource-pressure=0", "--instruction-info=0"
        regions = json.loads(self._report(blocks, "--json", *options, *views))["CodeRegions"]
        return [region["SummaryView"]["TotalCycles"] for region in regions]

    def _own(self, holds: list[tuple[str, int, int]]) -> tuple[tuple[str, int, int], ...]:
        """LLVM lists a use again under each group that contains it."""
        own: list[tuple[str, int, int]] = []
        members = {unit: set(self.resources[unit][1]) or {unit} for unit, _, _ in holds}
        for unit, start, end in sorted(holds, key=lambda hold: len(members[hold[0]])):
            inner = sum(cycles for other, _, cycles in own if members[other] < members[unit])
            if end > inner or not inner:
                own.append((unit, min(start, end - inner), end - inner))
        return tuple(own)

    def _call(self, blocks: Sequence[str], *options: str) -> "subprocess.CompletedProcess[str]":
        regions = (f"# LLVM-MCA-BEGIN {n}\n{b}\n# LLVM-MCA-END\n" for n, b in enumerate(blocks))
        command = [self.program, f"-mtriple={self.triple}", f"-mcpu={self.processor}", *options]
        text = f"{self.family.preamble}\n{''.join(regions)}"
        return subprocess.run(command, input=text, capture_output=True, errors="replace")

    def _report(self, blocks: Sequence[str], *options: str) -> str:
        done = self._call(blocks, *options)
        if done.returncode:
            errors = re.findall(r"error: (.*)", done.stderr) or [done.stderr.strip()[:200]]
            raise PyschedError(f"llvm-mca failed: {errors[0]}", help="--llvm is made for LLVM 22")
        return done.stdout


def fit_to_llvm(mca: LlvmMca, features: str) -> ModelDraft:
    witnesses = mca.family.witnesses
    *present, _ = mca.timings([*witnesses.values(), starting_point(mca.isa).isa.syntax.nop])
    base = starting_point(mca.isa)
    on = [flag for flag, timing in zip(witnesses, present, strict=True) if timing]
    switches = [s for s in base.features.split(",") if s[1:] not in on]
    switches += [f"+{flag}" for flag in on if f"-{flag}" not in base.features.split(",")]
    start = StartingPoint(base.processor, base.isa, ",".join([*switches, features]).strip(","))
    groups: dict[tuple[object, OpTiming], list[Op]] = defaultdict(list)
    for op, timing in _timed_ops(mca, start).items():
        groups[op.write, timing].append(op)
    draft = ModelDraft(start, mca.width, {tuple(ops): key[1] for key, ops in groups.items()})
    held = {hold[0] for timing in draft.timings.values() for hold in timing.holds}
    held |= {member for unit in held for member in mca.resources[unit][1]}
    for unit, (units, members) in sorted(mca.resources.items(), key=lambda item: len(item[1][1])):
        if unit in held:
            shape = {"group": members} if members else {"units": units} if units > 1 else {}
            draft = draft.having(
                unit, ProcResource, **shape, **{"round_robin": True} if members else {}
            )
    # A bypass can hide behind a flag, and the other way round.
    return _bypasses(mca, _flags(mca, _bypasses(mca, _flags(mca, draft))))


def compare_with_llvm(mca: LlvmMca, draft: ModelDraft, sequences: int) -> list[Comparison]:
    """Each block draws on a few kinds of work, so that no slow kind hides the rest in most."""
    kinds, draw, blocks = by_write(_timed_ops(mca, draft.start)), random.Random(0), []
    common = sorted(kinds, key=lambda ops: draft.start.ops.index(ops[0]))[:12]
    for _ in range(sequences):
        mix = draw.choices(common, k=draw.randint(1, 6)) + draw.choices(kinds, k=draw.randint(0, 5))
        numbers = iter(partial(draw.randrange, draw.choice([2, 4, 8, 16])), None)
        ops = [draw.choice(draw.choice(mix)) for _ in range(draw.randint(1, 24))]
        blocks.append("\n".join(_written(op, numbers) for op in ops))
    target = draft.compile(LIKE_LLVM) if draft.timings else draft.start.derive([], LIKE_LLVM)
    pairs = zip(blocks, mca.cycles(blocks), strict=True)
    return [Comparison(block, cycles, _predict(target, block)) for block, cycles in pairs]


def _timed_ops(mca: LlvmMca, start: StartingPoint) -> dict[Op, OpTiming]:
    """Those without an effect, such as fences, have no class in LLVM."""
    ops = [op for op in start.ops if op.effect]
    timings = zip(ops, mca.timings([_written(op, count()) for op in ops]), strict=True)
    found = {op: timing for op, timing in timings if timing}
    calls = [timing.latency for op, timing in found.items() if meaning_of(op.effect).link]
    mca.call_latency = max(calls, default=1)  # and not that of the function that is called
    return found


def _written(op: Op, numbers: Iterable[int], **given: int) -> str:
    registers = [each for each in op.format.operands if isinstance(each, Register)]
    chosen = {
        each.name: each.file.spellings[0][FIRST_REGISTER + given.get(each.name, number)]
        for each, number in zip(registers, numbers, strict=False)
    }
    return spelled(op, chosen)


def _predict(target: Target, block: str, iterations: int = ITERATIONS) -> int:
    return straight_line(read_program(f"{block}\n", target)).total_cycles(iterations)


def _alone(op: Op, nth: int) -> str:
    """Write it to read registers that nothing writes."""
    result = result_of(op)
    return _written(op, [0] * 8, **{result.name: nth} if result else {})


def _flags(mca: LlvmMca, draft: ModelDraft) -> ModelDraft:
    """Find what begins or ends an issue group, and what may finish out of order."""
    quick, slow = (
        pick((p for p in draft.timings if result_of(p[0])), key=lambda p: draft.timings[p].latency)
        for pick in (min, max)
    )
    plain = next(iter(draft.timings))[0]
    blocks: dict[Peers, list[str]] = {}
    for peers in draft.timings:
        op = peers[0]
        shapes = [op], [op, plain], [plain, op, plain], [op, *[quick[0]] * 6], [slow[0], op, op, op]
        blocks[peers] = ["\n".join(map(_alone, shape, count(1))) for shape in shapes]
    everything = [block for each in blocks.values() for block in each]
    once, often = (dict(zip(everything, mca.cycles(everything, n), strict=True)) for n in (1, 5))

    def error(texts: list[str], each: ModelDraft) -> float:
        target = each.compile(LIKE_LLVM)
        return sum(
            (once[text] != _predict(target, text, 1)) + (often[text] != _predict(target, text, 5))
            for text in texts
        )

    unordered = {peers: each._replace(retire_ooo=True) for peers, each in draft.timings.items()}
    draft = best_of(draft, [replace(draft, timings=unordered)], partial(error, everything))
    for peers, texts in blocks.items():
        rivals = [
            draft.timed(
                peers, draft.timings[peers]._replace(retire_ooo=a, begin_group=b, end_group=c)
            )
            for a, b, c in product((False, True), repeat=3)
        ]
        draft = best_of(draft, rivals, partial(error, texts))
    return draft


def _bypasses(mca: LlvmMca, draft: ModelDraft) -> ModelDraft:
    """Time each kind of result with each kind of operand. The slowest reader shows the most."""
    readers: dict[SchedRead, tuple[Op, Register]] = {}
    for peers in sorted(draft.timings, key=lambda peers: -draft.timings[peers].latency):
        for op in peers:
            for operand, read in reads_of(op).items():
                readers.setdefault(read, (op, operand))
    blocks = {
        (read, op.write): f"{_alone(op, 1)}\n{_written(reader, count(2), **{operand.name: 1})}"
        for read, (reader, operand) in readers.items()
        for op in (next(filter(result_of, peers), peers[0]) for peers in draft.timings)
        if (result := result_of(op)) and result.file is operand.file
    }
    measured = dict(zip(blocks, mca.cycles(list(blocks.values()), 1), strict=True))
    draft = replace(
        draft, others={n: d for n, d in draft.others.items() if d.kind is not ReadAdvance}
    )

    def explained(cycles: int, keys: Iterable[tuple[SchedRead, object]]) -> set[object]:
        target = draft.having("All", ReadAdvance, *readers, cycles=cycles).compile(LIKE_LLVM)
        return {key for key in keys if _predict(target, blocks[key], 1) == measured[key]}  # type: ignore[index]

    plain = explained(0, blocks)
    doubted = {key[0] for key in blocks if key not in plain}
    keys = [key for key in blocks if key[0] in doubted]
    fits = {cycles: explained(cycles, keys) for cycles in (1, 2, 3, 4, 5, 6, -1, -2, -3)}
    entries = defaultdict(list)
    for read in filter(doubted.__contains__, readers):
        own = [key for key in keys if key[0] is read]
        votes = Counter({n: sum(k in fits[n] and k not in plain for k in own) for n in fits})
        cycles, gain = votes.most_common(1)[0]
        after = tuple(key[1] for key in own if key in fits[cycles])
        if gain:
            entries[cycles, after if len(after) < len(own) else ()].append(read)
    for (cycles, after), reads in entries.items():
        only = {"after": list(after)} if after else {}
        draft = draft.having(
            f"{short_name(reads[0])}Read", ReadAdvance, *reads, cycles=cycles, **only
        )
    return draft
