"""Writing a model as JSON."""

import re
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import fields
from typing import Any

from pysched.isa import InstructionSet, SchedRead
from pysched.isa.rows import SchedClass
from pysched.model import Model, Processor
from pysched.model.checks import Layers, layers_of
from pysched.model.entries import Entry
from pysched.model.stored import records
from pysched.model.stored.declarations import encode

# A list of strings or numbers, as `indent` spreads it out. A string holds no raw line end.
_FLAT_LIST = re.compile(r"\[\n(?: *(?:\".*\"|-?\d+),?\n)+ *\]")


def to_json(model: Model, installed: Iterable[tuple[str, type[Processor]]]) -> str:
    """Return the text. An instruction set that one of the `installed` targets has goes by name."""
    layers = [layer for layer in layers_of(model.processor) if layer not in layers_of(Processor)]
    document = records.Document(
        format=records.FORMAT,
        version=records.VERSION,
        name=model.name,
        doc=model.processor.__doc__ or "",
        settings=records.Settings(**model.settings),
        complete_model=model.processor.complete_model,
        features=model.switches,
        layers=tuple(map(_layer, layers)),
        instruction_set=_instruction_set(model, layers, installed),
    )
    text = document.to_json(indent=2)
    return _FLAT_LIST.sub(lambda found: _one_line(found[0]), text) + "\n"


def sched_classes(isa: InstructionSet) -> Iterator[SchedClass]:
    for op in isa.ops:
        yield op.write
        yield from filter(None, [op.reads] if isinstance(op.reads, SchedRead) else op.reads)


def _one_line(text: str) -> str:
    return f"[{' '.join(line.strip() for line in text.splitlines()[1:-1])}]"


def _layer(entries: list[Entry]) -> records.Layer:
    lists: dict[str, Any] = {
        key: tuple(_record(record, entry) for entry in entries if isinstance(entry, kind))
        for key, (kind, record) in records.KINDS.items()
    }
    return records.Layer(**lists)


def _record(record: type[records.Named], entry: Entry) -> records.Named:
    def named(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(named, value))
        return value.name if isinstance(value, SchedClass) else value

    return record(**{each.name: named(getattr(entry, each.name)) for each in fields(record)})


def _instruction_set(
    model: Model, layers: Layers, installed: Iterable[tuple[str, type[Processor]]]
) -> records.InstructionSetRecord:
    isa, entries = model.isa, [entry for layer in layers for entry in layer]
    classes = set(sched_classes(isa)) - {op.write for op in isa.ops if _is_newer(op)}
    for key in records.WRITE_FIELDS + records.READ_FIELDS:
        for value in filter(None, (getattr(entry, key, None) for entry in entries)):
            classes.update(value if isinstance(value, tuple) else [value])
    stored = records.InstructionSetRecord(
        name=isa.name,
        target="",
        writes=tuple(sorted({each.name for each in classes if not isinstance(each, SchedRead)})),
        reads=tuple(sorted({each.name for each in classes if isinstance(each, SchedRead)})),
    )

    def kinship(pair: tuple[str, type[Processor]]) -> tuple[bool, int]:
        return pair[0] == model.name, len({*pair[1].__mro__} & {*model.processor.__mro__})

    bases = [pair for pair in installed if _extends(isa, pair[1].isa)]
    base = max(bases, key=kinship, default=None)
    if base:
        stored.target, rows = base[0], isa.rows[len(base[1].isa.rows) :]
    else:
        bare, rows = copy(isa), isa.rows
        bare.rows, bare.operands = (), ()
        stored.definition = encode(bare) | {"operands": encode(isa.operands, isa.registers)}
    stored.rows = tuple(encode(rows, isa.registers))
    return stored


def _extends(isa: InstructionSet, base: InstructionSet) -> bool:
    shared = vars(base).keys() - {"name", "rows", "ops"}
    same = all(getattr(isa, key) == getattr(base, key) for key in shared)
    pairs = zip(isa.rows, base.rows, strict=False)
    return same and sum(ours == theirs or _is_newer(ours) for ours, theirs in pairs) == len(
        base.rows
    )


def _is_newer(row: object) -> bool:
    """Whether the model came from a file that is older than the row, and so lacks it."""
    return getattr(row, "feature", "") == records.NEWER_THAN_THE_FILE
