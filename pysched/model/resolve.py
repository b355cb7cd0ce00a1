"""From a class hierarchy and feature switches to the one table that holds, checked."""

from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, TypeVar

from pysched.base.extensions import meets, switched
from pysched.errors import Diagnostic, Location, PyschedError, suggestion
from pysched.isa import InstructionSet, Macro, Op, SchedRead, SchedWrite
from pysched.model.branch_costs import BranchCost, BranchPredictor, JumpCost
from pysched.model.checks import (
    Layers,
    check_classes,
    check_features,
    check_memory,
    check_units,
    meaning_of_row,
)
from pysched.model.entries import (
    Entry,
    Feature,
    Hazard,
    ProcResource,
    ReadAdvance,
    WriteRes,
)
from pysched.model.faults import Faults
from pysched.model.interlocks import Rule
from pysched.model.memory_system import DataCache, InstructionCache, MemoryRegion

E = TypeVar("E", bound=Entry)
K = TypeVar("K", bound=Hashable)


class ProcessorFacts:
    """What a `Processor` says besides its entries."""

    name: ClassVar[str]
    isa: ClassVar[InstructionSet]
    location: ClassVar[Location]
    complete_model: ClassVar[bool] = True
    settings: ClassVar[dict[str, int]]


class Model(NamedTuple):
    """A processor's table, with inheritance and features applied."""

    name: str
    isa: InstructionSet
    settings: dict[str, int]
    features: frozenset[str]  # those that are on
    resources: dict[str, ProcResource]
    timings: dict[SchedWrite, list[WriteRes]]  # the variants in order, then the plain entry
    advances: dict[SchedRead, ReadAdvance]
    hazards: list[Hazard]
    rules: list[Rule]
    branch_cost: BranchCost | None
    jump_cost: JumpCost | None
    predictor: BranchPredictor | None
    instruction_cache: InstructionCache | None
    data_cache: DataCache | None
    regions: list[MemoryRegion]
    processor: type[ProcessorFacts]  # with `switches`, what it was resolved from
    switches: str

    @property
    def extensions(self) -> frozenset[str]:
        """Those of a file that names none. A feature adds its namesake."""
        words = [self.isa.syntax.assumed, *(f"+{each}" for each in self.features)]
        return switched(self.isa.syntax.extensions, frozenset(), " ".join(words))

    def has(self, row: Op | Macro) -> bool:
        """Whether a file that names no extension may use `row`."""
        is_named = not row.extension or meets(self.extensions, row.extension)
        return is_named and (not row.feature or row.feature in self.features)

    def timings_of(self, op: Op) -> list[WriteRes]:
        """Return the variants to try for `op`, and last the entry that holds if none does."""
        found = []
        for entry in self.timings.get(op.write, ()):
            if not entry.only or op.mnemonic in entry.only:
                found.append(entry)
                if not entry.when:
                    break
        return found

    @staticmethod
    def usual_entry(entries: list[WriteRes]) -> WriteRes:
        """Return the one of `timings_of` that is assumed when the operands' values are unknown."""
        return next(entry for entry in entries if entry.usual or not entry.when)

    def members(self) -> dict[str, list[str]]:
        """Return, for each resource, those with units of their own that a use of it may take."""
        found: dict[str, list[str]] = {}

        def visit(name: str) -> list[str]:
            if name not in found:
                inner = [unit for member in self.resources[name].group for unit in visit(member)]
                found[name] = list(dict.fromkeys(inner)) or [name]
            return found[name]

        return {name: visit(name) for name in self.resources}


class _Case(NamedTuple):
    """What a WriteRes times, and so what a later one must time to replace it."""

    write: SchedWrite
    when: str
    only: tuple[str, ...]

    def __str__(self) -> str:
        mnemonics = f" for {', '.join(self.only)}" if self.only else ""
        return f"{self.write}{mnemonics}{self.when and f' when {self.when}'}"


@lru_cache(maxsize=1024)
def _cases(writes: tuple[SchedWrite, ...], when: str, only: tuple[str, ...]) -> list[_Case]:
    return [_Case(write, when, only) for write in writes]


def resolve(processor: type[ProcessorFacts], layers: Layers, switches: str) -> Model:
    """Apply overriding and `switches` to `layers`.

    An entry with faults is left out. What may only follow from its absence is not reported.
    """
    broken = [entry for layer in layers for entry in layer if entry.faults]
    faults, doubted = Faults(f for entry in broken for f in entry.faults), set(map(type, broken))
    layers = [[entry for entry in layer if not entry.faults] for layer in layers]
    declared = {e.flag: e for layer in layers for e in layer if isinstance(e, Feature)}
    if Feature not in doubted:
        check_features(processor.name, layers, declared, faults)
    if any(flag not in declared for each in declared.values() for flag in each.implies):
        doubted.add(Feature)
    if Feature in doubted:  # nothing further can be known
        faults.report()
    try:
        features = _switch(processor.name, declared, switches)
    except PyschedError as error:
        if not faults:
            raise
        faults.append(error.diagnostic._replace(location=processor.location))
        faults.report()

    sorted_layers = [_by_kind(tuple(layer)) for layer in layers]

    def table(kind: type[E], keys: Callable[[E], Iterable[K]]) -> dict[K, E]:
        found = [by_kind[kind] for by_kind in sorted_layers if kind in by_kind]
        return _override(processor.name, found, features, keys, faults) if found else {}

    def single(kind: type[E]) -> E | None:
        return table(kind, lambda entry: [kind.__name__]).get(kind.__name__)

    resources = table(ProcResource, lambda entry: [entry.name])
    lacks_timings = WriteRes in doubted or any(
        isinstance(entry, WriteRes) and entry.feature and entry.feature not in declared
        for layer in layers
        for entry in layer
    )
    timings = _timings(processor, layers, features, faults, lacks_timings)
    model = Model(
        name=processor.name,
        isa=processor.isa.timed_by(timings),
        settings=processor.settings,
        features=features,
        resources=resources,
        timings=timings,
        advances=table(ReadAdvance, lambda entry: entry.reads),
        hazards=list(table(Hazard, lambda entry: [entry.name]).values()),
        rules=list(table(Rule, lambda entry: [entry.name]).values()),
        branch_cost=single(BranchCost),
        jump_cost=single(JumpCost),
        predictor=single(BranchPredictor),
        instruction_cache=single(InstructionCache),
        data_cache=single(DataCache),
        regions=list(table(MemoryRegion, lambda entry: [entry.name]).values()),
        processor=processor,
        switches=",".join(switches.replace(",", " ").split()),
    )
    users = {entry: None for entries in timings.values() for entry in entries}
    check_units(model.name, resources, users, {entry.name for entry in broken}, faults)
    check_classes(processor.isa, layers, faults)
    if MemoryRegion not in doubted:
        check_memory(model.regions, model.rules, faults)
    _complete(processor, model, faults, lacks_timings)
    faults.report()
    return model


def _timings(
    processor: type[ProcessorFacts],
    layers: Layers,
    features: frozenset[str],
    faults: Faults,
    is_in_doubt: bool,
) -> dict[SchedWrite, list[WriteRes]]:
    def keys(entry: WriteRes) -> list[_Case]:
        return _cases(entry.writes, entry.when, entry.only)

    own: list[list[WriteRes]] = [_by_kind(tuple(layer)).get(WriteRes, []) for layer in layers]
    cases = _override(processor.name, own, features, keys, faults)
    timings = {case.write: [e] for case, e in cases.items() if not case.when and not case.only}
    depth = {entry: level for level, layer in enumerate(layers) for entry in layer}
    first_seen: dict[_Case, tuple[int, int]] = {}
    for position, entry in enumerate(depth):
        if isinstance(entry, WriteRes) and (entry.when or entry.only):
            for case in keys(entry):
                first_seen.setdefault(case, (-depth[entry], position))
    # The narrower case is tried first, and then the one that a later class added.
    for case in sorted(first_seen, key=lambda c: (not c.only, not c.when, first_seen[c])):
        if case not in cases:
            continue
        if case.write not in timings and not processor.complete_model:
            ops = [op for op in processor.isa.ops if op.write is case.write]
            timings[case.write] = [_default(processor, case.write, ops[:1])]
        if case.write not in timings:
            if not is_in_doubt:
                faults.add(f"{case.write} has a variant but no plain timing", cases[case].location)
            continue
        # A subclass that gives a write a new timing replaces the inherited variants too.
        if depth[cases[case]] >= depth.get(timings[case.write][-1], 0):
            timings[case.write].insert(-1, cases[case])
    return timings


@lru_cache(maxsize=64)
def _by_kind(layer: tuple[Entry, ...]) -> dict[type, list[Any]]:
    found: dict[type, list[Any]] = {}
    for entry in layer:
        for kind in type(entry).__mro__[:-2]:  # but for Entry and object
            found.setdefault(kind, []).append(entry)
    return found


def _override(
    name: str,
    layers: list[list[E]],
    features: frozenset[str],
    keys: Callable[[E], Iterable[K]],
    faults: Faults,
) -> dict[K, E]:
    """A later class wins over an earlier one; in one class, an entry with a feature wins."""
    chosen: dict[K, E] = {}
    for entries in filter(None, layers):
        seen: dict[tuple[K, str], E] = {}
        for entry in sorted(entries, key=lambda entry: bool(entry.feature)):
            for key in keys(entry):
                first = seen.setdefault((key, entry.feature), entry)
                if first is not entry:
                    faults.append(_declared_twice(name, key, first, entry))
                if not entry.feature or entry.feature in features:
                    chosen[key] = entry
    return chosen


def _declared_twice(name: str, key: object, first: Entry, second: Entry) -> Diagnostic:
    what = "two entries"
    if isinstance(first, WriteRes) and isinstance(second, WriteRes):
        what = f"two timings, latency {first.latency} and latency {second.latency}"
    notes = ((first.location, "the first one is here"),)
    return Diagnostic("error", f"{name} gives {key} {what}", second.location, notes)


def _switch(name: str, declared: dict[str, Feature], switches: str) -> frozenset[str]:
    """As in LLVM, `+a` adds what a implies, and `-a` removes what implies a."""

    def implied(flag: str) -> set[str]:
        found = [flag]
        for each in found:
            found += [other for other in declared[each].implies if other not in found]
        return set(found)

    on = {each for flag, feature in declared.items() if feature.default for each in implied(flag)}
    for switch in switches.replace(",", " ").split():
        flag = switch.lstrip("+-")
        if flag not in declared:
            hint = suggestion(flag, list(declared)) if declared else ""
            raise PyschedError(f"{name} has no feature {flag}", help=hint)
        if switch.startswith("-"):
            on = {each for each in on if flag not in implied(each)}
        else:
            on |= implied(flag)
    return frozenset(on)


def _default(processor: type[ProcessorFacts], write: SchedWrite, ops: list[Op]) -> WriteRes:
    loads = any(meaning_of_row(op).loads for op in ops)
    return _default_entry(write, processor.settings["load_latency"] if loads else 1)


@lru_cache(maxsize=1024)
def _default_entry(write: SchedWrite, latency: int) -> WriteRes:
    entry = WriteRes(write, latency=latency)
    entry.name = "(default)"
    return entry


def _complete(
    processor: type[ProcessorFacts], model: Model, faults: Faults, is_in_doubt: bool
) -> None:
    """Where it `is_in_doubt`, a timing that is missing may be that of an entry with a fault."""
    missing: dict[SchedWrite, str] = {}
    for op in model.isa.ops:
        if op.write in model.timings or (op.feature and op.feature not in model.features):
            continue
        if processor.complete_model and op in processor.isa.ops:  # and so is no fallback
            missing[op.write] = op.mnemonic
        model.timings[op.write] = [_default(processor, op.write, [op])]
    if missing and not is_in_doubt:
        (write, mnemonic), *others = missing.items()
        more = f", nor {', '.join(str(other) for other, _ in others)}" if others else ""
        message = f"{model.name} gives {write} (used by {mnemonic}) no timing{more}"
        hint = f"add @WriteRes({write}, ...), or set complete_model=False"
        faults.add(message, processor.location, hint)
