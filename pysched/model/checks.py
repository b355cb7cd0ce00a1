"""The mistakes that show only between a model's entries, or against its instruction set."""

from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import combinations, filterfalse

from pysched.errors import Diagnostic, ModelError, suggestion
from pysched.isa import Immediate, InstructionSet, Op, Register, SchedWrite
from pysched.isa.meaning import Meaning, meaning_of
from pysched.model.entries import PREDICATE_VARIABLES, Entry, Feature, ProcResource, WriteRes
from pysched.model.faults import Faults
from pysched.model.interlocks import LoadShadow, Rule
from pysched.model.memory_system import MemoryRegion

MAX_RESOURCES = 128

Layers = list[list[Entry]]  # the entries of each class, base class first


def layers_of(processor: type) -> Layers:
    """Return the entries of each class that has any, base class first."""
    layers = []
    for base in reversed(processor.__mro__):
        values = [*vars(base).get("_entries", ()), *vars(base).values()]
        layers.append(list({value: None for value in values if isinstance(value, Entry)}))
    return [layer for layer in layers if layer]


def check_features(name: str, layers: Layers, declared: Collection[str], faults: Faults) -> None:
    for entry in (entry for layer in layers for entry in layer):
        for flag in entry.implies if isinstance(entry, Feature) else filter(None, [entry.feature]):
            if flag not in declared:
                message = f"{name} has no feature {flag}"
                faults.add(message, entry.location, "declare it with @Feature")


def check_units(
    name: str,
    resources: dict[str, ProcResource],
    timings: Iterable[WriteRes],
    excused: Collection[str],
    faults: Faults,
) -> None:
    seen: set[str] = set()

    def check(entry: Entry, units: Iterable[str], path: tuple[str, ...] = ()) -> None:
        for unit in units:
            if unit in path:
                faults.add(f"the unit {unit} contains itself", entry.location)
            elif unit not in resources and unit not in excused:
                hint = suggestion(unit, list(resources)) if resources else ""
                faults.add(f"{name} has no unit {unit}", entry.location, hint)
            elif unit in resources and unit not in seen:
                seen.add(unit)
                resource = resources[unit]
                check(resource, filter(None, (*resource.group, resource.super)), (*path, unit))

    if len(resources) > MAX_RESOURCES:
        message = f"{len(resources)} resources are too many; the limit is {MAX_RESOURCES}"
        faults.add(message, list(resources.values())[-1].location)
        return
    for resource in resources.values():
        check(resource, [resource.name])
    for entry in timings:
        check(entry, entry.holds)


def check_classes(isa: InstructionSet, layers: Layers, faults: Faults) -> None:
    """A class that no row uses is allowed, since instruction sets of a family share one table."""
    for layer in layers:
        faults += _class_faults(isa, tuple(layer))


@lru_cache(maxsize=64)
def _class_faults(isa: InstructionSet, layer: tuple[Entry, ...]) -> Faults:
    (writes, names), faults = _writes_of(isa), Faults()
    for entry in layer:
        for write in filterfalse(writes.__contains__, getattr(entry, "writes", ())):
            if write.name in names:
                message = f"this {write} is not the one that {isa.name} uses"
                faults.add(message, entry.location, "import the instruction set's own")
        if isinstance(entry, WriteRes) and entry.only and writes.intersection(entry.writes):
            known = [op.mnemonic for op in isa.ops if op.write in entry.writes]
            for mnemonic in entry.only:
                if mnemonic not in known:
                    message = f"{mnemonic} is not one of {', '.join(map(str, entry.writes))}"
                    faults.add(message, entry.location, suggestion(mnemonic, known))
    return faults


@lru_cache(maxsize=16)
def _writes_of(isa: InstructionSet) -> tuple[set[SchedWrite], set[str]]:
    writes = {op.write for op in isa.ops}
    return writes, {write.name for write in writes}


def check_memory(regions: list[MemoryRegion], rules: list[Rule], faults: Faults) -> None:
    for first, second in combinations(regions, 2):
        clashes = {
            "overlap": first.start < second.start + second.size
            and second.start < first.start + first.size,
            "are both usual": first.usual and second.usual,
        }
        for clash in filter(clashes.get, clashes):
            message = f"the regions {first.name} and {second.name} {clash}"
            notes = ((first.location, f"{first.name} is here"),)
            hint = "a subclass replaces a region by using its name again"
            faults.append(Diagnostic("error", message, second.location, notes, hint))
    for rule in rules:
        if isinstance(rule, LoadShadow) and not regions:
            hint = "add @MemoryRegion(start, size, load=..., usual=True)"
            faults.add(f"{rule.name} has no wait to hide: there is no region", rule.location, hint)


def check_predicates(isa: InstructionSet, layers: Layers, faults: Faults) -> None:
    """A predicate or a formula may name only operands that each of its instructions has."""
    for entry in (e for layer in layers for e in layer if isinstance(e, WriteRes) and not e.faults):
        names = entry.variables()
        for op in isa.ops if names else ():
            applies = op.write in entry.writes and (not entry.only or op.mnemonic in entry.only)
            if applies and (name := max(names - _variables_of(op), default="")):
                what = "an immediate" if name == "immediate" else f"a {name} register"
                text = entry.when if name in entry.when else entry.formula
                hint = "only=[...] leaves instructions out, and `immediate` names a constant"
                message = f"`{text}` needs {what}, and {op.mnemonic} has none"
                faults.add(message, entry.location, hint)
                break


def _variables_of(op: Op) -> set[str]:
    operands = op.format.operands
    registers = {each.name for each in operands if isinstance(each, Register)} & meaning_of_row(
        op
    ).inputs
    names = set(list(PREDICATE_VARIABLES)[: min(len(registers), 2)])
    return names | {"immediate" for each in operands if isinstance(each, Immediate)}


def meaning_of_row(op: Op) -> Meaning:
    try:
        return meaning_of(op.effect)
    except ValueError as error:
        raise ModelError(f"{op.mnemonic}: {error}", op.location) from None
