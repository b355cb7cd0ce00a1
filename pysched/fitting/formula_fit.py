"""A latency as a formula of the operands: a short list of cases, each a constant or a line."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from heapq import nlargest

from pysched.fitting.laboratory import Laboratory
from pysched.fitting.probes import TYPICAL, OperandValues
from pysched.fitting.specimens import immediate_of, inputs_of, nearest
from pysched.isa import Op
from pysched.isa.expression import Term, parse_term, subterms
from pysched.isa.meaning import meaning_of
from pysched.model.entries import MAX_FORMULA_LATENCY, MAX_PREDICATE, PREDICATE_VARIABLES
from pysched.tables.compile import compile_formula
from pysched.tables.target import Target

RIVALS = 8  # lines that are tried for each case
CHARACTERS_FOR_A_SAMPLE = 36  # that a formula may grow by, to explain one more
Samples = dict[OperandValues, int]


def variables_of(lab: Laboratory, op: Op) -> list[str]:
    """Return those that a probe may set freely."""
    if meaning_of(op.effect).access or "traps" in op.traits:
        return []
    inputs = zip(("first", "second"), inputs_of(op), strict=False)
    names = [name for name, each in inputs if each.file is lab.repertoire.integers]
    return names + ["immediate"] * bool(immediate_of(op))


def assorted_values(lab: Laboratory, op: Op) -> list[OperandValues]:
    """Return operands that together are unlikely to take as long as typical ones, if any matter."""
    top = (1 << lab.writer.start.isa.bits - 1) - 3
    assorted = [(5, 1, 1), (top, 3, 31), (-top, top >> 3, 21), (-77, -6, 14)]
    return [OperandValues(*each) for each in assorted] if variables_of(lab, op) else []


def fit_formula(lab: Laboratory, op: Op, typical: int) -> str:
    """`typical` is the latency for typical operands. Return "" if no formula is better than it."""
    if typical > MAX_FORMULA_LATENCY:
        return ""
    target, names = lab.writer.start.target, variables_of(lab, op)
    amounts = [name for name in names if name == "immediate" or _shifts_by(op, name)]
    samples = _sample(lab, op, typical, names, amounts)
    formula = _decision_list(target, samples, [n for n in names if n not in amounts], amounts)
    return "" if formula.isdecimal() else formula


def _shifts_by(op: Op, variable: str) -> bool:
    operand = "name", inputs_of(op)[PREDICATE_VARIABLES[variable]].name
    terms = (term for each in meaning_of(op.effect).assignments for term in subterms(each.value))
    return any(t[0] in ("sll", "sra", "srl") and operand in subterms(t[2]) for t in terms)


def _sample(lab: Laboratory, op: Op, typical: int, names: list[str], amounts: list[str]) -> Samples:
    bits, immediate = lab.writer.start.isa.bits, immediate_of(op)
    samples: Samples = {}

    def latencies(points: list[OperandValues]) -> list[int]:
        probes = []
        if immediate:
            points = [p._replace(immediate=nearest(immediate, p.immediate)) for p in points]
        for values in (TYPICAL, *points):
            sketch = lab.sketch()
            sketch.emit_and_use(op, values)
            probes.append(sketch.done())
        reference, *cycles = lab.measure(probes)
        found = [typical + round(each - reference) for each in cycles]
        samples.update(zip(points, found, strict=True))
        return found

    def point(name: str, sign: int, step: int) -> OperandValues:
        value = step if name in amounts else sign * (0xB5 << step >> 8)  # of `step` bits
        widest = (1 << bits - 1) - 3 & ~(1 << 31)  # its low word is positive too
        fixed = TYPICAL._replace(second=3) if name == "first" else TYPICAL._replace(first=widest)
        return fixed._replace(**{name: value})

    for name in names:
        for sign in (1,) if name in amounts else (1, -1):
            _bisect(partial(point, name, sign), latencies, 0, bits - 1)
    draw = random.Random(0)

    def number(width: int) -> int:
        return draw.getrandbits(draw.randrange(1, width)) * draw.choice((1, 1, -1))

    widths = [width for width in sorted({32, bits}) for _ in range(16)]
    latencies([TYPICAL, *(OperandValues(number(n), number(n), draw.randrange(n)) for n in widths)])
    return samples


def _bisect(
    point: Callable[[int], OperandValues],
    latencies: Callable[[list[OperandValues]], list[int]],
    low: int,
    high: int,
) -> None:
    """Measure between two steps, until every stretch is straight."""
    middle = (low + high) // 2
    first, between, last = latencies([point(low), point(middle), point(high)])
    slope, rest = divmod(last - first, high - low)
    if high - low > 2 and (rest or between != first + slope * (middle - low)):
        _bisect(point, latencies, low, middle)
        _bisect(point, latencies, middle, high)


def _views(name: str, bits: int) -> list[str]:
    """Return the ways in which hardware may look at a number, the simplest first."""
    views = [name, f"-{name} if {name} < 0 else {name}", f"~{name} if {name} < 0 else {name}"]
    if bits > 32:
        views += [f"zext({name}, 32)", f"zext(-{name} if {name} >> 31 & 1 else {name}, 32)"]
    return views


def _vocabulary(numbers: list[str], amounts: list[str], bits: int) -> tuple[list[str], list[str]]:
    """Return the terms that a latency may be proportional to, and the tests that split cases."""
    terms, tests = [], []
    for name in amounts:
        masked = [f"({name} & {mask})" for mask in dict.fromkeys((bits - 1, 31))]
        for amount in [name] if name == "immediate" else masked:
            terms += [amount, *(f"({amount} >> {n})" for n in (1, 2, 3))]
            terms += [f"(({amount} >> {n}) + ({amount} & {(1 << n) - 1}))" for n in (1, 2, 3)]
            terms += [f"({amount} + {(1 << n) - 1} >> {n})" for n in (1, 2, 3)]
            tests += [f"{amount} {relation} {n}" for n in range(bits) for relation in ("<=", ">")]
    for name in numbers:
        for view in _views(name, bits):
            terms += [f"clz({view})", *(f"(clz({view}) >> {n})" for n in (1, 2, 3, 4))]
        terms += [f"clz(~{name})"]
        tests += [f"{name} {relation} 0" for relation in ("==", "!=", "<", ">=")]
    if len(numbers) == 2:
        for a, b in zip(*(_views(name, bits) for name in numbers), strict=True):
            sign = "(first >> 31 & 1)" if "zext" in a else "(first < 0)"
            # The steps of a division that ends early. Its counter may wrap round.
            for steps in (f"(clz({b}) - clz({a}){wrap})" for wrap in ("", f" & {bits - 1}")):
                terms += [steps, f"({steps} + {sign})", f"({steps} + 2 * {sign})"]
            tests += [f"clz({a}) > clz({b})", f"clz({a}) <= clz({b})"]
        tests += ["zext(second, 32) == 0"] * (bits > 32)
    for name in numbers:
        widths = [f"{kind}({name}, {n})" for kind in ("ufits", "fits") for n in range(1, bits)]
        tests += [*widths, *(f"not {test}" for test in widths)]
    return terms, tests


def _narrowed(term: Term, bits: int) -> Term:
    """`compile_formula` counts leading zeros in 64 bits, and a model in those of a register."""
    term = tuple(_narrowed(part, bits) if isinstance(part, tuple) else part for part in term)
    if term[0] != "clz":
        return term
    return "sub", ("clz", ("zext", term[1], ("number", bits))), ("number", 64 - bits)


def _decision_list(target: Target, samples: Samples, numbers: list[str], amounts: list[str]) -> str:
    """Sets of samples are bit masks. A line that fits many is the rule, after its exceptions."""

    def values(text: str) -> list[int]:
        formula = compile_formula(
            target, _narrowed(parse_term(text), target.bits), PREDICATE_VARIABLES
        )
        return [formula(point[:3]) for point in samples]

    def lines(term: str, slopes: tuple[int, ...]) -> Iterator[tuple[int, str]]:
        pairs = list(zip(values(term), samples.values(), strict=True))
        for slope in slopes:
            by_offset: dict[int, list[int]] = defaultdict(list)
            for index, (value, latency) in enumerate(pairs):
                by_offset[latency - slope * value].append(index)
            for offset, on in by_offset.items():
                scale = f"{'-+'[slope > 0]} {f'{abs(slope)} * ' * (abs(slope) > 1)}{term}"
                # Three points lie on some line by chance.
                if not slope or len({pairs[index][0] for index in on}) > 3:
                    yield sum(1 << n for n in on), f"{offset} {scale}" if slope else str(offset)

    terms, tests = _vocabulary(numbers, amounts, target.bits)
    leaves = dict(lines("0", (0,)))
    for term in sorted(terms, key=len):
        for mask, text in lines(term, (1, -1, 2, -2, 3, -3, 4, -4)):
            leaves.setdefault(mask, text.removeprefix("0 + "))
    splits: dict[int, str] = {}
    for test in tests:
        splits.setdefault(sum(bool(v) << n for n, v in enumerate(values(test))), test)
    everything = (1 << len(samples)) - 1

    def broadest(among: int) -> list[int]:
        return nlargest(RIVALS, leaves, key=lambda leaf: (leaf & among).bit_count())

    def simplest(leaf: int, among: int) -> str:
        return min((text for each, text in leaves.items() if not leaf & among & ~each), key=len)

    def with_exceptions(rule: int) -> tuple[int, str]:
        """Return a demerit, for its length and for the samples that it gets wrong, and its text."""
        left, wrong, text = everything, 0, ""
        while left & ~rule:
            rivals = broadest(left & ~rule)
            cases = (
                ((taken & leaf & ~rule).bit_count() - 2 * (taken & ~leaf).bit_count(), taken, leaf)
                for taken in {split & left for split in splits}
                for leaf in rivals
            )
            gain, taken, leaf = max(cases, key=lambda case: (case[0], case[1].bit_count()))
            test = next(test for split, test in splits.items() if split & left == taken)
            case = f"{simplest(leaf, taken)} if {test} else "
            is_worth_it = CHARACTERS_FOR_A_SAMPLE * gain > len(case)
            if not is_worth_it or len(text + case + leaves[rule]) > MAX_PREDICATE:
                break
            left, wrong, text = left & ~taken, wrong | taken & ~leaf, text + case
        wrong |= left & ~rule
        text += simplest(rule, left)
        return CHARACTERS_FOR_A_SAMPLE * wrong.bit_count() + len(text), text

    return min(map(with_exceptions, broadest(everything)))[1]
