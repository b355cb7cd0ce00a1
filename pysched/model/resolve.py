"""From a class hierarchy and feature switches to the one table that holds, checked."""

from collections.abc import Callable, Hashable, Iterable
from typing import ClassVar, NamedTuple, TypeVar

from pysched.errors import Location, ModelError, PyschedError, suggestion
from pysched.isa import Immediate, InstructionSet, Macro, Op, Register, SchedRead, SchedWrite
from pysched.isa.extensions import assumed, meets
from pysched.isa.meaning import Meaning, meaning_of
from pysched.model.branch_costs import BranchCost, BranchPredictor, JumpCost
from pysched.model.entries import (
    PREDICATE_VARIABLES,
    Entry,
    Feature,
    Hazard,
    ProcResource,
    ReadAdvance,
    WriteRes,
)
from pysched.model.interlocks import Rule
from pysched.model.memory_system import DataCache, InstructionCache, MemoryRegion

MAX_RESOURCES = 128

E = TypeVar("E", bound=Entry)
K = TypeVar("K", bound=Hashable)
Layers = list[list[Entry]]  # the entries of each class, base class first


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
        """Those of a file that names none."""
        return assumed(self.isa.syntax, self.features)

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


def resolve(processor: type[ProcessorFacts], layers: Layers, switches: str) -> Model:
    """Apply overriding and `switches` to `layers`."""
    declared = {e.flag: e for layer in layers for e in layer if isinstance(e, Feature)}
    _check_features(processor, layers, declared)
    features = _switch(processor.name, declared, switches)

    def table(kind: type[E], keys: Callable[[E], Iterable[K]]) -> dict[K, E]:
        return _override(processor.name, layers, features, kind, keys)

    def single(kind: type[E]) -> E | None:
        return table(kind, lambda entry: [kind.__name__]).get(kind.__name__)

    resources = table(ProcResource, lambda entry: [entry.name])
    timings = _timings(processor.name, layers, features)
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
    _check_units(model)
    _check_classes(processor.isa, layers)
    _complete(processor, model)
    return model


def _timings(
    name: str, layers: Layers, features: frozenset[str]
) -> dict[SchedWrite, list[WriteRes]]:
    def keys(entry: WriteRes) -> list[_Case]:
        return [_Case(write, entry.when, entry.only) for write in entry.writes]

    cases = _override(name, layers, features, WriteRes, keys)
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
        if case.write not in timings:
            message = f"{case.write} has a variant but no plain timing"
            raise ModelError(message, cases[case].location)
        # A subclass that gives a write a new timing replaces the inherited variants too.
        if depth[cases[case]] >= depth[timings[case.write][-1]]:
            timings[case.write].insert(-1, cases[case])
    return timings


def _override(
    name: str,
    layers: Layers,
    features: frozenset[str],
    kind: type[E],
    keys: Callable[[E], Iterable[K]],
) -> dict[K, E]:
    """A later class wins over an earlier one; in one class, an entry with a feature wins."""
    chosen: dict[K, E] = {}
    for layer in layers:
        seen: dict[tuple[K, str], E] = {}
        entries = [entry for entry in layer if isinstance(entry, kind)]
        for entry in sorted(entries, key=lambda entry: bool(entry.feature)):
            for key in keys(entry):
                first = seen.setdefault((key, entry.feature), entry)
                if first is not entry:
                    raise _declared_twice(name, key, first, entry)
                if not entry.feature or entry.feature in features:
                    chosen[key] = entry
    return chosen


def _declared_twice(name: str, key: object, first: Entry, second: Entry) -> ModelError:
    what = "two entries"
    if isinstance(first, WriteRes) and isinstance(second, WriteRes):
        what = f"two timings, latency {first.latency} and latency {second.latency}"
    notes = ((first.location, "the first one is here"),)
    return ModelError(f"{name} gives {key} {what}", second.location, notes)


def _check_features(
    processor: type[ProcessorFacts], layers: Layers, declared: dict[str, Feature]
) -> None:
    for entry in (entry for layer in layers for entry in layer):
        for flag in entry.implies if isinstance(entry, Feature) else filter(None, [entry.feature]):
            if flag not in declared:
                message = f"{processor.name} has no feature {flag}"
                raise ModelError(message, entry.location, help="declare it with @Feature")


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


def _check_units(model: Model) -> None:
    sound: set[str] = set()

    def check(entry: Entry, units: Iterable[str], path: tuple[str, ...] = ()) -> None:
        for unit in units:
            if unit in sound:
                continue
            if unit not in model.resources:
                hint = suggestion(unit, list(model.resources)) if model.resources else ""
                raise ModelError(f"{model.name} has no unit {unit}", entry.location, help=hint)
            if unit in path:
                raise ModelError(f"the unit {unit} contains itself", entry.location)
            resource = model.resources[unit]
            check(resource, filter(None, (*resource.group, resource.super)), (*path, unit))
            sound.add(unit)

    if len(model.resources) > MAX_RESOURCES:
        message = f"{len(model.resources)} resources are too many; the limit is {MAX_RESOURCES}"
        raise ModelError(message, list(model.resources.values())[-1].location)
    for resource in model.resources.values():
        check(resource, [resource.name])
    for entry in {entry: None for entries in model.timings.values() for entry in entries}:
        check(entry, entry.holds)


def _check_classes(isa: InstructionSet, layers: Layers) -> None:
    """A class that no row uses is allowed, since instruction sets of a family share one table."""
    writes = {op.write for op in isa.ops}
    names = {write.name for write in writes}
    for entry in (entry for layer in layers for entry in layer):
        for write in getattr(entry, "writes", ()):
            if write not in writes and write.name in names:
                message = f"this {write} is not the one that {isa.name} uses"
                raise ModelError(message, entry.location, help="import the instruction set's own")
        if isinstance(entry, WriteRes) and entry.only and writes.intersection(entry.writes):
            known = [op.mnemonic for op in isa.ops if op.write in entry.writes]
            for mnemonic in entry.only:
                if mnemonic not in known:
                    message = f"{mnemonic} is not one of {', '.join(map(str, entry.writes))}"
                    raise ModelError(message, entry.location, help=suggestion(mnemonic, known))


def check_predicates(isa: InstructionSet, layers: Layers) -> None:
    """A predicate or a formula may name only operands that each of its instructions has."""
    for entry in (e for layer in layers for e in layer if isinstance(e, WriteRes)):
        names = entry.variables()
        for op in isa.ops if names else ():
            if op.write in entry.writes and (not entry.only or op.mnemonic in entry.only):
                for name in sorted(names - _variables_of(op), reverse=True):
                    what = "an immediate" if name == "immediate" else f"a {name} register"
                    text = entry.when if name in entry.when else entry.formula
                    hint = "only=[...] leaves instructions out, and `immediate` names a constant"
                    message = f"`{text}` needs {what}, and {op.mnemonic} has none"
                    raise ModelError(message, entry.location, help=hint)


def _variables_of(op: Op) -> set[str]:
    operands = op.format.operands
    registers = {each.name for each in operands if isinstance(each, Register)} & _meaning(op).inputs
    names = set(list(PREDICATE_VARIABLES)[: min(len(registers), 2)])
    return names | {"immediate" for each in operands if isinstance(each, Immediate)}


def _meaning(op: Op) -> Meaning:
    try:
        return meaning_of(op.effect)
    except ValueError as error:
        raise ModelError(f"{op.mnemonic}: {error}", op.location) from None


def _complete(processor: type[ProcessorFacts], model: Model) -> None:
    for op in model.isa.ops:
        if op.write in model.timings or (op.feature and op.feature not in model.features):
            continue
        if processor.complete_model and op in processor.isa.ops:  # and so is no fallback
            raise ModelError(
                f"{model.name} gives {op.write} (used by {op.mnemonic}) no timing",
                processor.location,
                help=f"add @WriteRes({op.write}, ...), or set complete_model=False",
            )
        latency = model.settings["load_latency"] if _meaning(op).loads else 1
        model.timings[op.write] = [WriteRes(op.write, latency=latency)]
        model.timings[op.write][0].name = "(default)"
