"""Pickling targets, so that they can go to another process. It compiles them again."""

import io
import pickle
import sys
from collections.abc import Callable
from functools import lru_cache, reduce
from typing import Any

from pysched.isa import SchedRead, SchedWrite
from pysched.isa.rows import SchedClass
from pysched.model import Entry, Processor
from pysched.model.checks import layers_of
from pysched.tables.lookup import (
    as_loaded,
    find_processor,
    installed_targets,
    load_target,
    with_rows,
)
from pysched.tables.target import Target


def dumps_naming(value: object, name_of: Callable[[Any], object]) -> bytes:
    """Pickle `value`. What has a `name_of` other than None goes by that name."""
    file = io.BytesIO()
    methods = {"persistent_id": lambda _, each: name_of(each)}
    type("Pickler", (pickle.Pickler,), methods)(file, pickle.HIGHEST_PROTOCOL).dump(value)
    return file.getvalue()


def loads_naming(data: bytes, named: Callable[[Any], object]) -> Any:
    methods = {"persistent_load": lambda _, name: named(name)}
    return type("Unpickler", (pickle.Unpickler,), methods)(io.BytesIO(data)).load()


def reduce_target(target: Target) -> tuple[Any, ...]:
    return load_target, as_loaded(target)


def reduce_processor(processor: type[Processor]) -> Any:
    """A class goes by name, or as it was loaded, or as what it adds to its bases, or as JSON."""
    own = vars(processor)
    if _is_importable(processor):
        return processor.__qualname__
    if "origin" in own:
        return own["origin"]
    base: Any = processor.__bases__[0]
    if with_rows(base) is processor and (_is_importable(base) or "origin" in vars(base)):
        return with_rows, (base,)
    owner = None
    if "isa" in own:
        owner = next((p for _, p in installed_targets() if p.isa is processor.isa), None)
        if owner is None:
            from pysched.model.stored import to_json

            return find_processor, (to_json(processor.model(), installed_targets()),)
    facts = ("name", "location", "settings", "switches", "complete_model", "__doc__")
    values = [*own.get("_entries", ()), *own.values()]
    entries = list({value: None for value in values if isinstance(value, Entry)})
    body = dumps_naming(({key: own[key] for key in facts if key in own}, entries), _class_name)
    return _subclass, (processor.__name__, processor.__bases__, owner, body)


def _is_importable(kind: type) -> bool:
    module, path = sys.modules.get(kind.__module__), kind.__qualname__.split(".")
    named: object = reduce(lambda at, name: getattr(at, name, None), path, module)
    return named is kind


def _class_name(value: object) -> tuple[bool, str] | None:
    """SchedWrites and SchedReads are compared by identity, so a copy would not do."""
    return (isinstance(value, SchedRead), value.name) if isinstance(value, SchedClass) else None


@lru_cache(maxsize=64)
def _subclass(
    name: str, bases: tuple[type, ...], owner: type[Processor] | None, body: bytes
) -> type[Processor]:
    processor: Any = type(name, bases, {}, abstract=True, isa=owner and owner.isa)
    known = _sched_classes(processor)

    def named(key: tuple[bool, str]) -> SchedClass:
        return known.setdefault(key, (SchedRead if key[0] else SchedWrite)(key[1]))

    facts, processor._entries = loads_naming(body, named)
    for key, value in facts.items():
        setattr(processor, key, value)
    result: type[Processor] = processor
    return result


def _sched_classes(processor: type[Processor]) -> dict[Any, SchedClass]:
    entries = [entry for layer in layers_of(processor) for entry in layer]
    values = [value for entry in entries for value in vars(entry).values()]
    for op in processor.isa.ops if hasattr(processor, "isa") else ():
        values += op.write, op.reads
    flat = [x for value in values for x in (value if isinstance(value, tuple | list) else [value])]
    flat += [getattr(each, "like", None) for each in flat]
    return {_class_name(each): each for each in flat if isinstance(each, SchedClass)}
