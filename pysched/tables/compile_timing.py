"""Compiling a processor's costs: timings, read advances and hazard rules."""

from itertools import combinations

from pysched.errors import ModelError
from pysched.isa import SchedWrite
from pysched.model import Model, WriteRes
from pysched.model.entries import RELATIONS
from pysched.tables.catalog import NONE, Catalog, Struct, check_limit, padded, register_set
from pysched.tables.compile_terms import TermTable

PREDICATE_VARIABLES = {"first": 0, "second": 1}


def compile_timings(
    model: Model, catalog: Catalog, terms: TermTable
) -> tuple[list[Struct], dict[SchedWrite, int]]:
    """Return the timings, and the first to try for each write. Timing 0 is one plain cycle."""
    for resource in model.resources.values():
        catalog.instances += [] if resource.group else [resource.name] * resource.units
        check_limit("units", catalog.instances, resource.location)
    timings = [_timing(model, catalog, terms, WriteRes(SchedWrite("unknown")), NONE)]
    first: dict[tuple[WriteRes, ...], int] = {}
    for entries in map(tuple, model.timings.values()):
        if entries not in first:
            first[entries] = len(timings)
            for entry in entries:
                otherwise = len(timings) + 1 if entry.when else NONE
                timings.append(_timing(model, catalog, terms, entry, otherwise))
    return timings, {write: first[tuple(entries)] for write, entries in model.timings.items()}


def compile_costs(model: Model, catalog: Catalog, timings: list[Struct]) -> Struct:
    """Return what `load_costs` takes. The rows must have numbered their writes by now."""
    advances, hazards = _advances(model, catalog), _hazards(model, catalog)
    return {"timings": timings, "advances": advances, "hazards": hazards}


def _advances(model: Model, catalog: Catalog) -> dict[tuple[int, int], int]:
    return {
        (catalog.reads[read], index): entry.cycles
        for read, entry in model.advances.items()
        for write, index in catalog.writes.items()
        if not entry.after or write in entry.after
    }


def _hazards(model: Model, catalog: Catalog) -> list[Struct]:
    check_limit("hazards", model.hazards)
    everything = (1 << len(catalog.unit_names)) - 1
    return [
        {
            "relation": RELATIONS.index(hazard.relation),
            "gap": hazard.gap,
            "assembler_gap": hazard.assembler_gap,
            "exempt_read": catalog.reads[hazard.unless] if hazard.unless else NONE,
            "registers": register_set(catalog.registers(hazard.registers) or everything),
            "at_exits": hazard.at_exits,
        }
        for hazard in model.hazards
    ]


def _timing(
    model: Model, catalog: Catalog, terms: TermTable, entry: WriteRes, otherwise: int
) -> Struct:
    holds = []
    for unit, (acquire, release) in entry.holds.items():
        while unit:
            holds.append((_instances(model, catalog, unit), acquire, release))
            unit = model.resources[unit].super
    # The narrowest choice is made first, so that a group takes what is left.
    holds.sort(key=lambda hold: hold[0].bit_count())
    check_limit("holds", holds, entry.location)
    try:
        when = terms.formula(entry.when, PREDICATE_VARIABLES)
    except ValueError as error:
        raise ModelError(str(error), entry.location) from None
    return {
        "latency": entry.latency,
        "micro_ops": entry.micro_ops,
        "duration": max([entry.latency] + [release for _, _, release in holds]),
        "shares_units": any(a[0] & b[0] for a, b in combinations(holds, 2)),
        "begins_group": entry.begin_group,
        "ends_group": entry.end_group,
        "when": when,
        "otherwise": otherwise,
        "hold_count": len(holds),
        "instances": padded([hold[0] for hold in holds], "holds", 0),
        "acquire": padded([hold[1] for hold in holds], "holds", 0),
        "release": padded([hold[2] for hold in holds], "holds", 0),
    }


def _instances(model: Model, catalog: Catalog, unit: str) -> int:
    mask = sum(1 << index for index, name in enumerate(catalog.instances) if name == unit)
    for member in model.resources[unit].group:
        mask |= _instances(model, catalog, member)
    return mask
