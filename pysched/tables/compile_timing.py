"""Compiling a processor's costs: timings, read advances, hazards and other rules."""

from collections.abc import Sequence
from itertools import repeat

from pysched.errors import ModelError, PyschedError
from pysched.isa import Op, SchedWrite
from pysched.isa.meaning import meaning_of
from pysched.model import Hazard, Model, WriteRes
from pysched.model.branch_costs import BranchCost, BranchPredictor, JumpCost
from pysched.model.entries import PREDICATE_VARIABLES, RELATIONS, Entry
from pysched.model.interlocks import (
    InOrderWriteback,
    LoadShadow,
    OverwriteInterlock,
    Replay,
    WritePort,
)
from pysched.model.memory_system import Cache, MemoryRegion
from pysched.tables.catalog import NONE, Catalog, Struct
from pysched.tables.compile_isa import TermTable, check_limit, mask_of, padded, register_set
from pysched.tables.target import LIMITS

MAX_TIMINGS = 1 << 14  # an Instruction names its timing in 16 bits


def compile_timings(
    model: Model, catalog: Catalog, terms: TermTable
) -> tuple[list[Struct], dict[Op, int]]:
    """Return the timings, and the first to try for each row. Timing 0 is one plain cycle."""
    for resource in model.resources.values():
        catalog.instances += [] if resource.group else [resource.name] * resource.units
        check_limit("units", catalog.instances, resource.location)
    units = _units(model, catalog)
    plain = _timing(model, units, terms, WriteRes(SchedWrite("unknown")))
    timings = [plain | {"otherwise": NONE, "usual": 0}]
    first: dict[object, int] = {}
    shadows = [rule for rule in model.rules if isinstance(rule, LoadShadow)]
    timing_of: dict[Op, int] = {}
    for op in model.isa.ops:
        entries = tuple(model.timings_of(op))
        access = _access(op, shadows) if model.regions else {}
        key = entries, *access.values()
        if entries and key not in first:
            start = first[key] = len(timings)
            usual = start + entries.index(model.usual_entry(list(entries)))
            if {name for entry in entries for name in entry.variables()} == {"immediate"}:
                usual = NONE
            for entry in entries:
                links = {"otherwise": len(timings) + 1 if entry.when else NONE, "usual": usual}
                timings.append(_timing(model, units, terms, entry) | links | access)
            if len(timings) > MAX_TIMINGS:
                raise ModelError(f"more than {MAX_TIMINGS} timings", entries[0].location)
        timing_of[op] = first.get(key, 0)
    return timings, timing_of


def _access(op: Op, shadows: list[LoadShadow]) -> Struct:
    meaning = meaning_of(op.effect)
    shadow = next((each for each in shadows if op.write in each.writes), None)
    loads = bool(meaning.loads) and not meaning.stores  # a partial store reads nothing
    sooner = [each.back_to_back if loads else op.write in each.ended_by for each in shadows]
    return {
        "loads": loads,
        "stores": bool(meaning.stores),
        "shadow": shadow.hides if shadow else 0,
        "back_to_back": sum(sooner),
    }


def compile_costs(model: Model, catalog: Catalog, timings: list[Struct]) -> Struct:
    """Return what `load_costs` takes. The rows must have numbered their writes by now."""
    choices = [mask for mask in _units(model, catalog).values() if mask.bit_count() > 1]
    return {
        "timings": timings,
        "advances": _advances(model, catalog),
        "hazards": _hazards(model, catalog),
        "rival_units": max(choices, default=0).bit_length(),
        "control": _control(model),
        "caches": [_cache(model.instruction_cache), _cache(model.data_cache)],
        "regions": _regions(model),
        **_rules(model, catalog),
    }


def _control(model: Model) -> Struct:
    free = BranchCost(forward=(0, 0)), JumpCost(jump=0, indirect=0)
    predictor = vars(model.predictor or BranchPredictor(penalty=1, counters=1))
    return {
        **vars(model.branch_cost or free[0]),
        **vars(model.jump_cost or free[1]),
        **(predictor if model.predictor else dict.fromkeys(predictor, 0)),
        "is_charged": bool(model.branch_cost or model.jump_cost or model.predictor),
    }


def _cache(cache: Cache | None) -> Struct:
    names = "sets ways line_bits miss per_word write_back partial_fill write_allocate"
    shape: Struct = dict.fromkeys(names.split(), 0)
    if cache:
        shape |= vars(cache)
        shape["sets"] = cache.size // cache.line // cache.ways
        shape["line_bits"] = cache.line.bit_length() - 1
    return shape


def _regions(model: Model) -> list[Struct]:
    if not model.regions:
        return []
    check_limit("memory regions", model.regions, model.regions[-1].location)
    usual = [region for region in model.regions if region.usual] or [MemoryRegion(0, 1)]
    return [vars(region) for region in (usual[-1], *model.regions)]


def _rules(model: Model, catalog: Catalog) -> Struct:
    replays = [rule for rule in model.rules if isinstance(rule, Replay)]
    ports = [rule for rule in model.rules if isinstance(rule, WritePort)]
    rotating = [resource for resource in model.resources.values() if resource.round_robin]
    shadows = [rule for rule in model.rules if isinstance(rule, LoadShadow)]
    limited: dict[str, Sequence[Entry]]
    limited = {"replays": replays, "write ports": ports, "round-robin resources": rotating}
    for what, entries in (limited | {"load shadows": shadows}).items():
        check_limit(what, entries, entries[-1].location if entries else None)
    units = _units(model, catalog)
    rotations = [units[each.name] for each in rotating]
    orders = [n for n, rule in enumerate(model.rules) if isinstance(rule, InOrderWriteback)]
    fields = ("name", "nearest", "furthest", "penalty", "same_address")
    rows = [(model.rules.index(r), *r.distance, r.penalty, r.same_address) for r in replays]
    rows += [(0, 0, 0, 0, False)] * (LIMITS["replays"] - len(rows))
    return {
        "has_rules": bool(model.rules or rotations),
        "rules": {
            "writeback_order": orders[0] if orders else NONE,
            "load_shadow": model.rules.index(shadows[0]) if shadows else NONE,
            "overwrites_wait": any(isinstance(rule, OverwriteInterlock) for rule in model.rules),
            "keeps_history": bool(ports or replays or rotations),
            "port_stage": ports[0].stage if ports else 0,
            "replay_count": len(replays),
            "rotation_count": len(rotations),
            "replays": [dict(zip(fields, row, strict=True)) for row in rows],
            "rotations": padded(rotations, "round-robin resources", 0),
        },
        "write_rules": [
            {
                "causes": mask_of(n for n, rule in enumerate(replays) if write in rule.after),
                "suffers": mask_of(n for n, rule in enumerate(replays) if write in rule.writes),
                "takes_port": any(write in port.taken_by for port in ports),
                "awaits_port": any(write in port.writes for port in ports),
            }
            for write in (catalog.writes if model.rules else ())
        ],
    }


def _advances(model: Model, catalog: Catalog) -> dict[tuple[int, int], int]:
    writes = {
        entry: [n for write, n in catalog.writes.items() if not entry.after or write in entry.after]
        for entry in set(model.advances.values())
    }
    return {
        key: entry.cycles
        for read, entry in model.advances.items()
        for key in zip(repeat(catalog.reads[read]), writes[entry])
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
            "registers": register_set(_registers(catalog, hazard) or everything),
            "at_exits": hazard.at_exits,
        }
        for hazard in model.hazards
    ]


def _registers(catalog: Catalog, hazard: Hazard) -> int:
    try:
        return catalog.registers(hazard.registers)
    except PyschedError as error:
        raise ModelError(error.diagnostic.message, hazard.location) from None


def _timing(model: Model, units: dict[str, int], terms: TermTable, entry: WriteRes) -> Struct:
    holds: list[tuple[int, int, int, int | None]] = []
    for unit, (acquire, release) in entry.holds.items():
        distance = entry.hold_distances.get(unit)
        while unit:
            holds.append((units[unit], acquire, release, distance))
            unit = model.resources[unit].super
    # The narrowest choice is made first, so that a group takes what is left.
    holds.sort(key=lambda hold: hold[0].bit_count())
    check_limit("holds", holds, entry.location)
    following: dict[object, int | None] = {n: hold[3] for n, hold in enumerate(holds)}
    following["blocks"] = entry.block_distance
    return {
        "latency": entry.latency,
        "formula": terms.formula(entry.formula, PREDICATE_VARIABLES),
        "following": {key: value for key, value in following.items() if value is not None},
        "blocks": entry.blocks,
        **dict.fromkeys(["by_latency", "by_region"], NONE),
        **dict.fromkeys(["duration", "loads", "stores", "shadow", "back_to_back"], 0),
        "micro_ops": entry.micro_ops,
        "begins_group": entry.begin_group,
        "ends_group": entry.end_group,
        "retires_out_of_order": entry.retire_ooo,
        "when": terms.formula(entry.when, PREDICATE_VARIABLES),
        "hold_count": len(holds),
        "instances": padded([hold[0] for hold in holds], "holds", 0),
        "acquire": padded([hold[1] for hold in holds], "holds", 0),
        "release": padded([hold[2] for hold in holds], "holds", 0),
    }


def _units(model: Model, catalog: Catalog) -> dict[str, int]:
    """Return, for each resource, one bit for each unit that a use of it may take."""
    return {
        resource: mask_of(n for n, name in enumerate(catalog.instances) if name in members)
        for resource, members in model.members().items()
    }
