"""A model as tables like those of a manual, in text or HTML."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from textwrap import wrap

from pysched.model.checks import layers_of
from pysched.model.entries import Entry, Feature, Hazard, ProcResource, WriteRes
from pysched.model.interlocks import LoadShadow, Replay, Rule, WritePort
from pysched.model.memory_system import Cache, DataCache, InstructionCache, MemoryRegion
from pysched.model.resolve import Model

CELL_WIDTH = 44
WIDEST_ROW = 150


def to_tables(model: Model) -> str:
    parts = [_title(model), *(_table(*each) for each in _contents(model))]
    return "\n\n".join(filter(None, parts)) + "\n"


def to_html_tables(model: Model) -> str:
    from pysched.base.html_table import html_table

    parts: list[str] = []
    for headings, rows in _contents(model):
        if lines := [tuple(map(str, row)) for row in rows]:
            used, *lines = zip(*_columns(headings, lines), strict=True)
            parts.append(html_table("" if parts else _title(model), used, lines))
    return "".join(parts)


def _title(model: Model) -> str:
    summary = _summary(model.processor.__doc__)
    settings = ", ".join(f"{key} {value}" for key, value in model.settings.items())
    return f"{model.name}{summary and f': {summary}'}\ninstruction set {model.isa.name}\n{settings}"


def _contents(model: Model) -> list[tuple[str, Iterable[Sequence[object]]]]:
    caches = model.instruction_cache, model.data_cache
    return [
        ("Feature|State|Implies|Meaning", _features(model)),
        ("Resource|Units|Notes", map(_resource, model.resources.values())),
        ("Timing|Latency|Blocks|Holds|Instructions|Notes", _timings(model)),
        ("Bypass|Cycles|Reads|After", _advances(model)),
        ("Hazard|Gap|After|Before|Ended by|Notes", _abridged(map(_hazard, model.hazards))),
        ("Rule|Effect|Applies to|Caused by", _abridged(map(_rule, model.rules))),
        ("Jump|Cycles lost|Declared by", _jumps(model)),
        ("Cache|For|Bytes|Line|Ways|Miss|Notes", map(_cache, filter(None, caches))),
        ("Region|Start|Bytes|Load|Store|Fetch|Notes", map(_region, model.regions)),
    ]


def _columns(headings: str, lines: Iterable[Sequence[str]]) -> list[tuple[str, ...]]:
    return [c for c in zip(headings.split("|"), *lines, strict=True) if any(c[1:])]


def _table(headings: str, rows: Iterable[Sequence[object]]) -> str:
    lines: list[Sequence[str]] = []
    width = min(CELL_WIDTH, WIDEST_ROW // headings.count("|"))
    for row in rows:
        cells = [wrap(str(cell), width, break_on_hyphens=False) for cell in row]
        lines += zip_longest(*cells, fillvalue="")
    if not lines:
        return ""
    columns = _columns(headings, lines)
    widths = [max(map(len, column)) for column in columns]
    ruled = [(c[0], "-" * width, *c[1:]) for c, width in zip(columns, widths, strict=True)]
    return "\n".join(
        "  ".join(map(str.ljust, line, widths)).rstrip() for line in zip(*ruled, strict=True)
    )


def _abridged(rows: Iterable[Sequence[object]]) -> Iterator[Sequence[object]]:
    """Give each long cell once, and after that only the name of the row that has it."""
    first: dict[tuple[int, str], object] = {}
    for name, *cells in rows:
        for column, cell in enumerate(map(str, cells)):
            if len(cell) > CELL_WIDTH and first.setdefault((column, cell), name) != name:
                cells[column] = f"as {first[column, cell]}"
        yield name, *cells


def _summary(doc: str | None) -> str:
    return (doc or "").strip().partition("\n")[0]


def _names(items: Iterable[object]) -> str:
    return " ".join(map(str, items))


def _notes(entry: Entry, *notes: object) -> str:
    return "; ".join(str(note) for note in (*notes, _summary(entry.doc)) if note)


def _features(model: Model) -> Iterator[Sequence[object]]:
    entries = [entry for layer in layers_of(model.processor) for entry in layer]
    for flag, each in {e.flag: e for e in entries if isinstance(e, Feature)}.items():
        yield flag, "on" if flag in model.features else "off", _names(each.implies), _notes(each)


def _resource(each: ProcResource) -> Sequence[object]:
    units = f"one of {_names(each.group)}" if each.group else each.units
    part = each.super and f"part of {each.super}"
    return each.name, units, _notes(each, part, each.round_robin and "round robin")


def _timings(model: Model) -> Iterator[Sequence[object]]:
    mnemonics: dict[WriteRes, dict[str, None]] = {
        entry: {} for entries in model.timings.values() for entry in entries
    }
    bare = getattr(model.processor, "with_operations", None)
    is_bare = bare and bare.isa is model.processor.isa  # its rows only stand for writes
    for op in model.isa.ops:
        if not op.feature or op.feature in model.features:
            for entry in model.timings_of(op):
                mnemonics[entry][op.write.name if is_bare else op.mnemonic] = None
    for entry, names in mnemonics.items():
        holds = ", ".join(_hold(entry, unit) for unit in entry.holds)
        notes = _notes(
            entry,
            entry.when and f"when {entry.when}",
            entry.formula and entry.variables() - {"immediate"} and f"{entry.latency} is assumed",
            entry.usual and "assumed for unknown values",
            entry.micro_ops != 1 and f"{entry.micro_ops} micro-ops",
            entry.begin_group and "first in its cycle",
            entry.end_group and "last in its cycle",
            entry.retire_ooo and "may finish out of order",
        )
        blocks = _span(entry, entry.blocks, entry.block_distance) or ""
        if names:
            yield entry.name, entry.formula or entry.latency, blocks, holds, _names(names), notes


def _hold(entry: WriteRes, unit: str) -> str:
    acquire, release = entry.holds[unit]
    end = _span(entry, release, entry.hold_distances[unit])
    return f"{unit} {acquire}-{end}" if acquire else f"{unit} {end}"


def _span(entry: WriteRes, cycles: int, distance: int | None) -> int | str:
    if distance is None or not entry.formula:
        return cycles
    return f"latency{distance:+}" if distance else "latency"


def _advances(model: Model) -> Iterator[Sequence[object]]:
    for entry in dict.fromkeys(model.advances.values()):
        reads = _names(read for read in entry.reads if model.advances[read] is entry)
        yield entry.name, entry.cycles, reads, _names(entry.after) or "any"


def _hazard(each: Hazard) -> Sequence[object]:
    notes = _notes(
        each,
        each.relation != "any" and each.relation,
        each.registers and f"among {each.registers}",
        each.unless and f"unless read as {each.unless}",
        each.assembler_gap != each.gap and f"GNU as pads {each.assembler_gap}",
        not each.at_exits and "unknown code is trusted",
        each.precaution and "a precaution",
    )
    before = _names(each.before) or "any"
    return each.name, each.gap, _names(each.writes), before, _names(each.ended_by), notes


def _rule(each: Rule) -> Sequence[object]:
    if isinstance(each, WritePort):
        effect = f"waits for the write port, which is taken {each.stage} cycles after issue"
        return each.name, effect, _names(each.writes), _names(each.taken_by)
    if isinstance(each, Replay):
        distance = " to ".join(map(str, dict.fromkeys(each.distance)))
        address = ", at the same address" if each.same_address else ""
        effect = f"replayed {each.penalty} cycles later at distance {distance}{address}"
        return each.name, effect, _names(each.writes), _names(each.after)
    if isinstance(each, LoadShadow):
        effect = _notes(
            each,
            f"other work runs in the last {each.hides} cycles of the wait for memory",
            each.back_to_back and f"a load directly after it starts {each.back_to_back} sooner",
            each.ended_by and f"ended by {_names(each.ended_by)}",
        )
        return each.name, effect, _names(each.writes), ""
    return each.name, _summary(type(each).__doc__), "any", ""


def _jumps(model: Model) -> Iterator[Sequence[object]]:
    if branch := model.branch_cost:
        for way, (taken, not_taken) in ("forward", branch.forward), ("backward", branch.backward):
            yield f"{way} branch", f"{taken} taken, {not_taken} not taken", branch.name
    if jump := model.jump_cost:
        yield "jump to a label", jump.jump, jump.name
        yield "call to a label", jump.call, jump.name
        yield "through a register", jump.indirect, jump.name
        yield "return", jump.returns, jump.name
    if each := model.predictor:
        table = f"{each.counters} {each.counter_bits}-bit counters, {each.history} bits of history"
        stack = f"{each.return_stack} return addresses"
        yield "wrong guess", f"{each.penalty} more", f"{each.name}: {table}, {stack}"
        yield "unknown target", f"{each.target_miss} more", f"{each.name}: {each.targets} targets"


def _cache(each: Cache) -> Sequence[object]:
    notes: list[object] = []
    if isinstance(each, InstructionCache):
        notes = [
            each.per_word and f"{each.per_word} more for each word fetched",
            each.partial_fill and "fills from the missed word on",
        ]
    elif isinstance(each, DataCache):
        notes = [
            f"a store that misses {'fetches its line' if each.write_allocate else 'goes past it'}",
            each.write_back and f"{each.write_back} more to write a line back",
        ]
    holds = "data" if isinstance(each, DataCache) else "code"
    return each.name, holds, each.size, each.line, each.ways, each.miss, _notes(each, *notes)


def _region(each: MemoryRegion) -> Sequence[object]:
    notes = _notes(each, each.usual and "the usual one", not each.cached and "uncached")
    return each.name, f"{each.start:#x}", each.size, each.load, each.store, each.fetch, notes
