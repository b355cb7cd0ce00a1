"""Checking a model on random sequences, which no fit has seen."""

import random
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from pysched.fitting.laboratory import Laboratory
from pysched.fitting.probes import STORED, Probe
from pysched.fitting.specimens import inputs_of, result_of
from pysched.isa import Op, RegisterFile
from pysched.isa.meaning import meaning_of
from pysched.tables.target import Target


class Comparison(NamedTuple):
    """The cycles of one sequence, on the machine and on the model."""

    text: str
    measured: float
    predicted: float

    @property
    def error(self) -> float:
        return abs(self.predicted - self.measured) / max(self.measured, 1)


def by_write(ops: Iterable[Op]) -> list[list[Op]]:
    kinds = defaultdict(list)
    for op in ops:
        kinds[op.write].append(op)
    return list(kinds.values())


def compare(lab: Laboratory, target: Target, count: int) -> list[Comparison]:
    lab.stage = "the check"
    probes = [_random_probe(lab, random.Random(seed)) for seed in range(count)]
    return [
        Comparison("\n".join(probe.loop), cycles, lab.emulate(target, probe))
        for probe, cycles in zip(probes, lab.measure(probes), strict=True)
    ]


def _random_probe(lab: Laboratory, draw: random.Random) -> Probe:
    """Each draws on a few kinds of work, so that no slow kind hides the rest in most."""
    sketch, repertoire, idioms = lab.sketch(), lab.repertoire, lab.writer.idioms
    kinds = by_write(op for op in repertoire.ops if "traps" not in op.traits)
    mix = [[repertoire.add], [repertoire.load], *draw.choices(kinds, k=draw.randint(1, 4))]
    written: dict[RegisterFile, list[str]] = defaultdict(list)
    for position in range(draw.randint(4, 16)):
        op = draw.choice(draw.choice(mix))
        access, result = meaning_of(op.effect).access, result_of(op)
        values, is_choosy = lab.typical_values(op)
        given: dict[str, object] = {
            each.name: draw.choice(written[each.file][-3:])
            for each in inputs_of(op)
            if written[each.file]
            and not is_choosy
            and draw.random() < 0.5
            and not (access and each.name == access.base)
        }
        if access and access.offset:
            given[access.offset] = STORED + 8 * draw.randrange(4)
        register = sketch.emit(op, values, **given)
        if result:
            written[result.file].append(register)
        if draw.random() < 0.06:
            idiom, label = draw.choice((idioms.if_zero, idioms.if_nonzero)), f".Lhop{position}"
            sketch.put_jump(idiom.format(lab.writer.zero, label))
            sketch.fill(2)
            sketch.lines.append(f"{label}:")
            sketch.fill(2 * len(lab.writer.slot))  # the way that jumps must keep hazards too
    return sketch.done()
