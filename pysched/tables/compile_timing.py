"""Compiling a processor's costs: timings, read advances, hazards and other rules."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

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
from pysched.tables.compile_isa import TermTable, padded, register_set
from pysched.tables.target import LIMITS, check_limit, mask_of

MAX_TIMINGS = 1 << 14  # an Instruction names its timing in 16 bits
Hold = tuple[int, int, int, int | None]  # units, acquire, release, distance from the latency
_PLAIN = WriteRes(SchedWrite("unknown"))
_FREE_BRANCHES, _FREE_JUMPS = BranchCost(forward=(0, 0)), JumpCost(jump=0, indirect=0)
_ANY_PREDICTOR = BranchPredictor(penalty=1, counters=1)


class RowKind(NamedTuple):
    """Rows that cost the same, unless an entry is `only` for some of them."""

    write: SchedWrite
    loads: bool
    stores: bool
    ops: list[Op]
    rows: list[int]


def row_kinds(ops: Sequence[Op]) -> list[RowKind]:
    kinds: dict[object, RowKind] = {}
    for row, op in enumerate(ops, 1):
        meaning = meaning_of(op.effect)
        loads = bool(meaning.loads) and not meaning.stores  # a partial store reads nothing
        key = op.write, loads, bool(meaning.stores)
        kind = kinds.setdefault(key, RowKind(*key, [], []))
        kind.ops.append(op)
        kind.rows.append(row)
    return list(kinds.values())


def compile_costs(model: Model, catalog: Catalog, terms: TermTable, kinds: list[RowKind]) -> Struct:
    """Return what `Target.timed` takes. The rows must have numbered their writes by now."""
    for resource in model.resources.values():
        catalog.instances += [] if resource.group else [resource.name] * resource.units
        check_limit("units", catalog.instances, resource.location)
    catalog.aimed_hazards = mask_of(bit for bit, each in enumerate(model.hazards) if each.before)
    units = _units(model, catalog)
    choices = [mask for mask in units.values() if mask.bit_count() > 1]
    return {
        "hazards": _hazards(model, catalog),
        **_timings(model, units, terms, kinds),
        "advances": _advances(model, catalog),
        "rival_units": max(choices, default=0).bit_length(),
        "control": _control(model),
        "caches": [_cache(model.instruction_cache), _cache(model.data_cache)],
        "regions": _regions(model),
        **_rules(model, catalog, units),
        "read_count": len(catalog.reads),
        "write_count": len(catalog.writes),
    }


def _timings(model: Model, units: dict[str, int], terms: TermTable, kinds: list[RowKind]) -> Struct:
    """Return the timings, and for rows the first to try and their hazards. 0 is one plain cycle."""
    timings = [_timing(model, units, terms, _PLAIN) | {"otherwise": NONE, "usual": 0}]
    first: dict[object, int] = {}
    shadow = next((rule for rule in model.rules if isinstance(rule, LoadShadow)), None)
    shadowed = {*shadow.writes, *shadow.ended_by} if shadow else ()
    opens = _masks(hazard.writes for hazard in model.hazards)
    closes = _masks(hazard.before for hazard in model.hazards)
    ends = _masks(hazard.ended_by for hazard in model.hazards)
    any_closes = mask_of(bit for bit, hazard in enumerate(model.hazards) if not hazard.before)
    costs = []
    for kind in kinds:
        is_access = kind.loads or kind.stores or kind.write in shadowed
        access = _access(kind, shadow) if model.regions and is_access else {}
        hazards = opens[kind.write], closes[kind.write] | any_closes, ends[kind.write]
        for entries, rows in _entries(model, kind):
            key = entries, *access.values()
            if entries and key not in first:
                usual = first[key] = len(timings)
                usual += entries.index(model.usual_entry(list(entries)))
                formulas = [entry for entry in entries if entry.when or entry.formula]
                if {name for entry in formulas for name in entry.variables()} == {"immediate"}:
                    usual = NONE
                for entry in entries:
                    timings.append(_timing(model, units, terms, entry))
                    otherwise = len(timings) if entry.when else NONE
                    timings[-1].update(access, otherwise=otherwise, usual=usual)
                if len(timings) > MAX_TIMINGS:
                    raise ModelError(f"more than {MAX_TIMINGS} timings", entries[0].location)
            costs.append((rows, first.get(key, 0), hazards))
    return {"timings": timings, "rows": costs}


def _entries(model: Model, kind: RowKind) -> list[tuple[tuple[WriteRes, ...], list[int]]]:
    """Return the entries to try, each time with the rows that they are for."""
    entries = model.timings.get(kind.write, ())
    if len(entries) < 2:
        return [(tuple(entries), kind.rows)]
    if not any(entry.only for entry in entries):
        return [(tuple(model.timings_of(kind.ops[0])), kind.rows)]
    pairs = zip(kind.ops, kind.rows, strict=True)
    return [(tuple(model.timings_of(op)), [row]) for op, row in pairs]


def _access(kind: RowKind, shadow: LoadShadow | None) -> Struct:
    access: Struct = {"loads": kind.loads, "stores": kind.stores, "shadow": 0, "back_to_back": 0}
    if shadow:
        access["shadow"] = shadow.hides * (kind.write in shadow.writes)
        access["back_to_back"] = (
            shadow.back_to_back if kind.loads else kind.write in shadow.ended_by
        )
    return access


def _masks(lists: Iterable[Iterable[SchedWrite]]) -> dict[SchedWrite | None, int]:
    """Return, for each write, one bit for each of the `lists` that has it."""
    masks: dict[SchedWrite | None, int] = defaultdict(int)
    for bit, writes in enumerate(lists):
        for write in writes:
            masks[write] |= 1 << bit
    return masks


def _numbers(entry: Entry) -> Struct:
    return {key: value for key, value in vars(entry).items() if type(value) in (int, bool, tuple)}


def _control(model: Model) -> Struct:
    predictor = _numbers(model.predictor or _ANY_PREDICTOR)
    return {
        **_numbers(model.branch_cost or _FREE_BRANCHES),
        **_numbers(model.jump_cost or _FREE_JUMPS),
        **(predictor if model.predictor else dict.fromkeys(predictor, 0)),
        "is_charged": bool(model.branch_cost or model.jump_cost or model.predictor),
    }


def _cache(cache: Cache | None) -> Struct:
    names = "sets ways line_bits miss per_word write_back partial_fill write_allocate"
    shape: Struct = dict.fromkeys(names.split(), 0)
    if cache:
        shape |= _numbers(cache)
        shape["sets"] = cache.size // cache.line // cache.ways
        shape["line_bits"] = cache.line.bit_length() - 1
    return shape


def _regions(model: Model) -> list[Struct]:
    if not model.regions:
        return []
    check_limit("memory regions", model.regions, model.regions[-1].location)
    usual = [region for region in model.regions if region.usual] or [MemoryRegion(0, 1)]
    return [_numbers(region) for region in (usual[-1], *model.regions)]


def _rules(model: Model, catalog: Catalog, units: dict[str, int]) -> Struct:
    replays = [rule for rule in model.rules if isinstance(rule, Replay)]
    ports = [rule for rule in model.rules if isinstance(rule, WritePort)]
    rotating = [resource for resource in model.resources.values() if resource.round_robin]
    shadows = [rule for rule in model.rules if isinstance(rule, LoadShadow)]
    limited: dict[str, Sequence[Entry]]
    limited = {"replays": replays, "write ports": ports, "round-robin resources": rotating}
    for what, entries in (limited | {"load shadows": shadows}).items():
        check_limit(what, entries, entries[-1].location if entries else None)
    rotations = [units[each.name] for each in rotating]
    orders = [n for n, rule in enumerate(model.rules) if isinstance(rule, InOrderWriteback)]
    fields = ("name", "nearest", "furthest", "penalty", "same_address")
    rows = [(model.rules.index(r), *r.distance, r.penalty, r.same_address) for r in replays]
    rows += [(0, 0, 0, 0, False)] * (LIMITS["replays"] - len(rows))
    causes, suffers = _masks(r.after for r in replays), _masks(r.writes for r in replays)
    takes, awaits = _masks(p.taken_by for p in ports), _masks(p.writes for p in ports)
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
                "causes": causes[write],
                "suffers": suffers[write],
                "takes_port": takes[write],
                "awaits_port": awaits[write],
            }
            for write in (catalog.writes if model.rules else ())
        ],
    }


def _advances(model: Model, catalog: Catalog) -> list[tuple[int, int, Sequence[int]]]:
    """Return each read with its cycles, and the writes after which it has them."""
    writes = catalog.writes
    after = {
        entry: [writes[each] for each in entry.after if each in writes]
        if entry.after
        else list(range(len(writes)))
        for entry in set(model.advances.values())
    }
    return [(catalog.reads[read], e.cycles, after[e]) for read, e in model.advances.items()]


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
    holds: list[Hold] = []
    for unit, (acquire, release) in entry.holds.items():
        distance = entry.hold_distances.get(unit)
        while unit:
            holds.append((units[unit], acquire, release, distance))
            unit = model.resources[unit].super
    check_limit("holds", holds, entry.location)
    return _held(tuple(holds), entry.block_distance) | {
        "latency": entry.latency,
        "formula": terms.formula(entry.formula, PREDICATE_VARIABLES),
        "blocks": entry.blocks,
        "micro_ops": entry.micro_ops,
        "begins_group": entry.begin_group,
        "ends_group": entry.end_group,
        "retires_out_of_order": entry.retire_ooo,
        "when": terms.formula(entry.when, PREDICATE_VARIABLES),
    }


@lru_cache(maxsize=1024)
def _held(unsorted: tuple[Hold, ...], block_distance: int | None) -> Struct:
    # The narrowest choice is made first, so that a group takes what is left.
    holds = sorted(unsorted, key=lambda hold: hold[0].bit_count())
    following: dict[object, int | None] = {n: hold[3] for n, hold in enumerate(holds)}
    following["blocks"] = block_distance
    return {
        "following": {key: value for key, value in following.items() if value is not None},
        **dict.fromkeys(["by_latency", "by_region"], NONE),
        **dict.fromkeys(["duration", "loads", "stores", "shadow", "back_to_back"], 0),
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
