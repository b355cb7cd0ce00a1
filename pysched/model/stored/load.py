"""Reading a model from JSON. It then passes the same checks as one that is declared in Python."""

import sys
from collections.abc import Callable
from copy import copy
from dataclasses import fields
from typing import Any

from pysched.errors import Location, ModelError, PyschedError, suggestion
from pysched.isa import InstructionSet, Macro, Op, SchedRead, SchedWrite, Short
from pysched.model import Processor
from pysched.model.checks import check_predicates, layers_of
from pysched.model.entries import Entry, whole_number
from pysched.model.faults import Faults, UnknownName
from pysched.model.stored import records, schema
from pysched.model.stored.declarations import PartDecoder
from pysched.model.stored.save import sched_classes

MAX_BYTES = 4 << 20
MAX_LAYERS = 64


def from_json(data: bytes, name: str, find: Callable[[str], type[Processor]]) -> type[Processor]:
    """Return the processor in the file `name`. `find` gives an installed target."""
    source = _checked(data, name)
    document = records.Document.from_dict(source)
    place = source["instruction_set"].location
    try:
        isa, classes = _instruction_set(document.instruction_set, place, find)
    except PyschedError as error:
        raise _moved(error, name, place) from None
    except RecursionError:
        raise ModelError("the instruction set is nested too deeply", place) from None
    processor: Any = Processor
    for layer, written in zip(document.layers, source["layers"], strict=True):
        entries = [
            _entry(kind, record, each.location, classes)
            for key, (kind, _) in records.KINDS.items()
            for record, each in zip(getattr(layer, key), written.get(key, ()), strict=True)
        ]
        processor = type("Layer", (processor,), {"_entries": entries}, abstract=True)
    faults, warnings = Faults(), Faults()
    with faults.caught(lambda found: found if found and found.file == name else source.location):
        processor = type(
            "Stored",
            (processor,),
            {"__doc__": document.doc},
            abstract=True,
            isa=isa,
            name=document.name,
            complete_model=document.complete_model,
            features=document.features,
            **vars(document.settings),
        )
        processor.location = source.location
        processor.model()
    faults.report()
    check_predicates(isa, layers_of(processor), warnings)
    for warning in warnings:  # earlier releases saved such models, so they must open
        print(warning._replace(severity="warning"), file=sys.stderr)
    result: type[Processor] = processor
    return result


def _checked(data: bytes, name: str) -> schema.Object:
    if len(data) > MAX_BYTES:
        raise ModelError(f"a model file has at most {MAX_BYTES >> 20} MiB", Location(name))
    value = schema.parse(data, name)
    if not isinstance(value, schema.Object) or value.get("format") != records.FORMAT:
        hint = "`pysched model TARGET --json` writes one"
        raise ModelError("it is not a pysched model", Location(name), help=hint)
    schema.check(int, value.get("version"), "version", value.location)
    if not 1 <= value["version"] <= records.VERSION:
        message = f"its format version is {value['version']}; this pysched reads up to "
        hint = "upgrade pysched" if value["version"] > 0 else ""
        raise ModelError(f"{message}{records.VERSION}", value.location, help=hint)
    schema.check(records.Document, value, "a model", value.location)
    if len(value["layers"]) > MAX_LAYERS:
        raise ModelError(f"a model has at most {MAX_LAYERS} layers", value.location)
    return value


def _moved(error: PyschedError, name: str, place: Location) -> ModelError:
    """Return `error` at `place`, unless it points into the file already."""
    _, message, location, notes, hint = error.diagnostic
    return ModelError(
        message, location if location and location.file == name else place, notes, hint
    )


def _instruction_set(
    stored: records.InstructionSetRecord, place: Location, find: Callable[[str], type[Processor]]
) -> tuple[InstructionSet, dict[type, dict[str, Any]]]:
    """Return it, and its SchedWrites and SchedReads by name."""
    if bool(stored.target) == (stored.definition is not None):
        raise ModelError("an instruction set has either a target or a definition")
    if stored.target:
        isa = find(stored.target).isa
        decoder = PartDecoder([*isa.registers, *sched_classes(isa)])
    else:
        decoder = PartDecoder([])
        isa = decoder.decode(stored.definition)
        schema.check(InstructionSet, isa, "definition", place)
        for what, value in (("bits", isa.bits), *isa.syntax.data.items()):
            whole_number(what, value, 1, 64, place)
    rows = decoder.decode(stored.rows)
    schema.check(tuple[Op | Short | Macro, ...], rows, "rows", place)
    isa = copy(isa)
    known = set(stored.writes)
    isa.rows = tuple(_lacked_unless(known, row) for row in isa.rows)
    classes: dict[type, dict[str, Any]] = {
        kind: {name: decoder.named.get((kind.__name__, name)) or kind(name) for name in names}
        for kind, names in ((SchedWrite, stored.writes), (SchedRead, stored.reads))
    }
    return isa.extend(stored.name, *rows), classes


def _lacked_unless(known: set[str], row: Op | Short | Macro) -> Op | Short | Macro:
    """The file cannot know the hazards of a kind of work that was added after it was saved."""
    if isinstance(row, Op) and known.isdisjoint([row.write.name, str(row.write.like)]):
        row = copy(row)
        row.feature = records.NEWER_THAN_THE_FILE
    return row


def _restore_formulas(given: dict[str, Any]) -> None:
    """Turn the stored fields of a WriteRes into the arguments that state them."""
    if formula := given.pop("formula"):
        given["latency"], given["assume"] = formula, given["latency"]
    if (distance := given.pop("block_distance")) is not None:
        given["blocks"] = f"latency{distance:+}"
    for unit, distance in given.pop("hold_distances").items():
        if distance is not None and unit in given["holds"]:
            given["holds"][unit] = given["holds"][unit][0], f"latency{distance:+}"


def _entry(
    kind: Any, record: records.Named, place: Location, classes: dict[type, dict[str, Any]]
) -> Entry:
    def resolved(key: str, value: Any) -> Any:
        if value is None or key not in records.WRITE_FIELDS + records.READ_FIELDS:
            return value
        if isinstance(value, tuple):
            return tuple(resolved(key, item) for item in value)
        sort = SchedRead if key in records.READ_FIELDS else SchedWrite
        if value not in classes[sort]:
            hint = suggestion(value[:40], list(classes[sort]))
            return UnknownName(f"unknown {sort.__name__} {value}", hint)
        return classes[sort][value]

    given = {f.name: resolved(f.name, getattr(record, f.name)) for f in fields(record)}
    name, doc = given.pop("name"), given.pop("doc")
    if isinstance(record, records.WriteResRecord):
        _restore_formulas(given)
    entry: Entry = kind(*given.pop("writes", ()), *given.pop("reads", ()), **given)
    entry.faults = Faults(fault._replace(location=place) for fault in entry.faults)
    entry.name, entry.doc, entry.location = name, doc, place
    return entry
