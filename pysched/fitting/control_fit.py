"""The costs of branches and jumps, and the predictor."""

import random
from collections.abc import Iterable, Sequence
from itertools import product

from pysched.fitting.laboratory import Laboratory
from pysched.fitting.model_draft import ModelDraft
from pysched.fitting.pipeline_fit import advances
from pysched.fitting.probes import PASSED, Probe, Sketch
from pysched.fitting.specimens import reads_of
from pysched.isa.meaning import meaning_of
from pysched.model import BranchCost, BranchPredictor, JumpCost

COPIES = 2  # few enough for any table of targets
PATTERN_ROUNDS = (128, 640)
CHAINS = (4, 8, 16, 24, 32, 48, 64, 128)
CAPACITIES = (0, 2, 4, 6, 8, 12, 16, 20, 24, 28, 32, 40, 48, 56, 64, 128)


def fit_steady_costs(lab: Laboratory, draft: ModelDraft) -> ModelDraft:
    """Time jumps that always go the same way. Each probe adds one unknown cost to those before."""
    lab.stage = "branches"
    idioms, zero, link = lab.writer.idioms, lab.writer.zero, lab.writer.start.isa.abi.return_address

    def cost(probe: Probe, count: int = COPIES) -> int:
        return max(round(lab.excess(draft, [probe])[0] / count), 0)

    def hops(idiom: str, through: bool = False, is_backward: bool = False) -> Probe:
        sketch = lab.sketch()
        for label in (f".Lhop{n}" for n in range(COPIES)):
            place = sketch.constant(label) if through else ".Lloop" if is_backward else label
            _hop(sketch, idiom.format(place), label)
        return sketch.done()

    never, always = idioms.if_nonzero.format(zero, "{0}"), idioms.if_zero.format(zero, "{0}")
    draft = draft.having("Branches", BranchCost, forward=(0, 0))
    draft = draft.having("Jumps", JumpCost, jump=0, indirect=0)
    empty = lab.sketch()
    empty.fill(4)
    loop = cost(empty.done(), 1)
    draft = draft.amended("Branches", backward=(loop, 0))
    draft = draft.amended(
        "Branches",
        forward=(cost(hops(always)), cost(hops(never))),
        backward=(loop, cost(hops(never, is_backward=True))),
    ).amended(
        "Jumps",
        jump=cost(hops(idioms.jump)),
        call=cost(hops(idioms.call)),
        indirect=cost(hops(idioms.jump_through, through=True)),
        returns=0,
    )
    sketch = lab.sketch()
    sketch.put_jump(idioms.call.format(".Lleaf"))
    sketch.aside += [".Lleaf:", *(sketch.filler() for _ in range(4))]
    sketch.aside += [idioms.jump_through.format(link), *lab.writer.slot]
    draft = draft.amended("Jumps", returns=cost(sketch.done(), 1))
    return _operands(lab, draft)


def _hop(sketch: Sketch, line: str, label: str) -> None:
    sketch.put_jump(line)
    sketch.fill(2)
    sketch.lines.append(f"{label}:")
    sketch.fill(2)


def _operands(lab: Laboratory, draft: ModelDraft) -> ModelDraft:
    """A jump may need its register sooner or later than an addition does."""
    writer, idioms = lab.writer, lab.writer.idioms
    jumps = [op for op in writer.start.ops if meaning_of(op.effect).jump and reads_of(op)]
    indirect = [op for op in jumps if not meaning_of(op.effect).jump.condition]  # type: ignore[union-attr]
    cases = (lab.repertoire.branches, idioms.if_zero), (indirect, idioms.jump_through)
    for ops, idiom in cases:
        probes = []
        for is_loaded in (False, True):
            sketch = lab.sketch()
            source, register = sketch.constant(".Lhop"), sketch.register()
            sketch.setup.append(idioms.store.format(source, PASSED, writer.base))
            load = idioms.load.format(register, PASSED, writer.base)
            sketch.put(load if is_loaded else idioms.add.format(register, source, writer.zero))
            _hop(sketch, idiom.format(register, ".Lhop"), ".Lhop")
            probes.append(sketch.done())
        for read in dict.fromkeys(read for op in ops[:1] for read in reads_of(op).values()):
            draft = lab.choose(draft, advances(draft, read), probes, emulated=True)
    return draft


def fit_predictor(lab: Laboratory, draft: ModelDraft) -> ModelDraft:
    """There is one if a branch that goes either way at random costs more than its two ways do."""
    lab.stage = "the predictor"
    draw = random.Random(0)
    noise = _pattern(lab, [draw.getrandbits(1) for _ in range(PATTERN_ROUNDS[1])])
    steady = [_pattern(lab, [0]), _pattern(lab, [1])]
    erratic, *regular = lab.excess(draft, [noise, *steady])
    penalty = round(2 * erratic - sum(regular))
    if penalty < 1:
        return draft
    draft = draft.having(
        "Predictor", BranchPredictor, penalty=penalty, counters=1024, counter_bits=2, history=0,
        targets=CAPACITIES[-1], target_miss=0, return_stack=16,
    )  # fmt: skip

    def tune(probes: list[Probe], **choices: Iterable[int]) -> ModelDraft:
        settings = (dict(zip(choices, each, strict=True)) for each in product(*choices.values()))
        rivals = [draft.amended("Predictor", **each) for each in settings]
        return lab.choose(draft, rivals, probes, emulated=True)

    periods = [_pattern(lab, [0] + [1] * taken) for taken in (1, 2, 3, 4, 5, 7, 11)]
    periods += [_pattern(lab, [0] * 16 + [1] * 16), noise]
    draft = tune(periods, counter_bits=(2, 1), history=(0, 2, 4, 6, 8, 10, 12))
    draft = tune(periods, penalty=range(max(penalty - 1, 1), penalty + 2))
    chains = [_chain(lab, length) for length in CHAINS]
    miss = max(round(lab.excess(draft, chains[-1:])[0] / CHAINS[-1]), 0)
    draft = draft.amended("Predictor", target_miss=miss)
    draft = tune(chains + _dispatch(lab), targets=CAPACITIES)
    draft = tune([_nest(lab, depth) for depth in (2, 3, 5, 7, 9, 13)], return_stack=CAPACITIES[:6])
    crowds = [_crowd(lab, count) for count in (8, 16, 32, 64, 96)]
    return tune(crowds, counters=[1 << n for n in range(4, 13)])


def _pattern(lab: Laboratory, outcomes: Sequence[int]) -> Probe:
    """One branch follows `outcomes`, which are repeated as needed."""
    sketch, idioms = lab.sketch(), lab.writer.idioms
    size = lab.writer.start.isa.bits // 8
    pointer, outcome = sketch.constant(".Ltable"), sketch.register()
    sketch.put(idioms.load.format(outcome, 0, pointer))
    sketch.put(idioms.add.format(pointer, pointer, sketch.constant(size)))
    sketch.fill(3)
    _hop(sketch, idioms.if_nonzero.format(outcome, ".Lhop"), ".Lhop")
    table = [outcomes[n // size % len(outcomes)] for n in range(size * PATTERN_ROUNDS[1])]
    return sketch.done(table, rounds=PATTERN_ROUNDS)


def _chain(lab: Laboratory, length: int) -> Probe:
    sketch = lab.sketch()
    for label in (f".Lhop{n}" for n in range(length)):
        sketch.lines += [*sketch.jump(label), sketch.filler(), f"{label}:"]
    return sketch.done()


def _dispatch(lab: Laboratory) -> list[Probe]:
    sketch = lab.sketch()
    _hop(sketch, lab.writer.idioms.jump_through.format(sketch.constant(".Lhop")), ".Lhop")
    return [sketch.done()]


def _nest(lab: Laboratory, depth: int) -> Probe:
    """Nested calls all return through one instruction, so only a stack can guess where to."""
    sketch, writer, idioms = lab.sketch(), lab.writer, lab.writer.idioms
    link = writer.start.isa.abi.return_address
    sketch.put_jump(idioms.call.format(".Llevel1"))
    for level in range(1, depth):
        saved = sketch.register()
        sketch.aside += [f".Llevel{level}:", idioms.add.format(saved, link, writer.zero)]
        sketch.aside += [idioms.call.format(f".Llevel{level + 1}"), *writer.slot]
        sketch.aside += [
            idioms.add.format(link, saved, writer.zero),
            *sketch.jump(f".Llevel{depth}"),
        ]
    sketch.aside += [sketch.filler(), f".Llevel{depth}:", *(sketch.filler() for _ in range(3))]
    sketch.aside += [idioms.jump_through.format(link), *writer.slot]
    return sketch.done()


def _crowd(lab: Laboratory, count: int) -> Probe:
    """Each branch keeps to its own way, so those that share a counter disturb each other."""
    sketch, idioms, draw = lab.sketch(), lab.writer.idioms, random.Random(count)
    for label in (f".Lhop{n}" for n in range(count)):
        idiom = draw.choice((idioms.if_zero, idioms.if_nonzero))
        sketch.put_jump(idiom.format(lab.writer.zero, label))
        sketch.fill(draw.randint(1, 3))
        sketch.lines.append(f"{label}:")
    return sketch.done(rounds=(6, 12))
