"""A compiled target as bytes, which load without the target's Python or the model's classes.

They hold the tables, and those attributes of the model and the catalog that are plain data. Asking
a thawed target for any other compiles the real one, so it answers as that does.
"""

import marshal
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module

from pysched.hints import TYPE_CHECKING, Any
from pysched.tables.catalog import Catalog, Numbering
from pysched.tables.target import Target

if TYPE_CHECKING:
    from pysched.model import Model

# The objects, and lists of them, whose attributes are kept in turn. Rows, operands and register
# files are not among them, since they are told apart by their identity.
_PARTS = ("isa", "syntax", "abi", "modifiers", "hazards", "instruction_cache")

Outline = tuple[dict[str, Any], dict[str, Any], dict[str, tuple[str, str]]]


class StandIn:
    """Some attributes of the object that `load` returns."""

    def __init__(self, outline: Outline, load: Callable[[], Any]) -> None:
        values, parts, functions = outline
        vars(self).update(values, _load=load)
        for name, part in parts.items():
            setattr(self, name, _stand_in(part, _later(getattr, load, name)))
        for name, (module, function) in functions.items():
            setattr(self, name, getattr(import_module(module), function))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._load(), name)


class _ThawedCatalog(StandIn, Catalog):
    pass


def freeze(model: "Model") -> bytes:
    from pysched.tables.compile import compile_tables
    from pysched.tables.plain_rows import plain_rows

    untimed, catalog, costs = compile_tables(model)
    plain_rows(model, catalog)
    numberings = {name: dict(getattr(catalog, name)) for name in ("mnemonics", "words", "modes")}
    outline = _outline(model)
    outline[0]["extensions"] = model.extensions
    return marshal.dumps((outline, _outline(catalog), numberings, untimed.tables, costs))


def thaw(data: bytes | memoryview, load: Callable[[], Target]) -> Target:
    """`data` must be what `freeze` of this very pysched made of the target that `load` gives."""
    model_outline, catalog_outline, numberings, syntax, costs = marshal.loads(data)
    load = cache(load)
    model: Any = StandIn(model_outline, _later(getattr, load, "model"))
    catalog = _ThawedCatalog(catalog_outline, _later(getattr, load, "catalog"))
    vars(catalog).update({name: Numbering(numbers) for name, numbers in numberings.items()})
    return Target(model, catalog, syntax).timed(model, catalog, costs)


def _outline(whole: Any) -> Outline:
    values, parts, functions = {}, {}, {}
    for name, value in (whole._asdict() if hasattr(whole, "_asdict") else vars(whole)).items():
        if _is_plain(value):
            values[name] = value
        elif name in _PARTS:
            is_list = type(value) in (list, tuple)
            parts[name] = list(map(_outline, value)) if is_list else _outline(value)
        elif callable(value) and not isinstance(value, type):
            module, function = getattr(value, "__module__", ""), getattr(value, "__name__", "")
            if getattr(sys.modules.get(module), function, None) is value:
                functions[name] = module, function
    return values, parts, functions


def _is_plain(value: Any) -> bool:
    try:
        marshal.dumps(value)
    except ValueError:
        return False
    return True


def _stand_in(part: Outline | list[Outline], load: Callable[[], Any]) -> Any:
    if not isinstance(part, list):
        return StandIn(part, load)
    return [StandIn(each, _later(_item, load, index)) for index, each in enumerate(part)]


def _item(items: Any, index: int) -> Any:
    return items[index]


def _later(pick: Callable[[Any, Any], Any], load: Callable[[], Any], key: Any) -> Callable[[], Any]:
    return lambda: pick(load(), key)
