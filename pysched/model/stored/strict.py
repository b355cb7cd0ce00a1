"""JSON that is read without coercion, and whose objects know their place in the file."""

import json
import json.decoder
import json.scanner
import re
from bisect import bisect
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pysched.errors import Location, ModelError, suggestion

_WORDS = {int: "a whole number", str: "a string", bool: "true or false", NoneType: "null"}


class Object(dict[str, Any]):
    location: Location


def parse(data: bytes, name: str) -> Any:
    """Return the value in `data`, with an Object for each object and a tuple for each array."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise ModelError("it is not JSON text", Location(name)) from None
    starts = [0, *(match.end() for match in re.finditer("\n", text))]
    reading: Any = json.decoder

    def read_object(state: tuple[str, int], strict: bool, scan: Any, *_: Any) -> tuple[Object, int]:
        pairs, end = reading.JSONObject(state, strict, scan, None, list)
        line = bisect(starts, state[1] - 1)
        found = Object()
        found.location = Location(name, line, state[1] - starts[line - 1])
        for key, value in pairs:
            if key in found:
                raise ModelError(f"{_quoted(key)} is given twice", found.location)
            found[key] = value
        return found, end

    def read_array(state: tuple[str, int], scan: Any) -> tuple[tuple[Any, ...], int]:
        values, end = reading.JSONArray(state, scan)
        return tuple(values), end

    decoder: Any = json.JSONDecoder()
    decoder.parse_object, decoder.parse_array = read_object, read_array
    decoder.scan_once = vars(json.scanner)["py_make_scanner"](decoder)
    try:
        value = decoder.decode(text)
        json.dumps(value, ensure_ascii=False).encode()  # half a surrogate pair cannot be printed
    except json.JSONDecodeError as error:
        place = Location(name, error.lineno, error.colno)
        raise ModelError(f"it is not valid JSON: {error.msg}", place) from None
    except (RecursionError, ValueError):
        message = "it is nested too deeply, or holds a huge number or a broken character"
        raise ModelError(message, Location(name)) from None
    return value


def build(kind: Any, value: Any, what: str, location: Location) -> Any:
    """Return `value` as a `kind`. Each record that is made gets a `location`."""
    if is_dataclass(kind):
        return _record(kind, value, what, location)
    inner = get_args(kind)
    if inner and is_dataclass(inner[0]) and isinstance(value, tuple):
        return tuple(_record(inner[0], item, f"each of {what}", location) for item in value)
    check(kind, value, what, location)
    return value


def check(kind: Any, value: Any, what: str, location: Location) -> None:
    if not _conforms(kind, value):
        raise ModelError(f"{what} must be {_described(kind)}, not {_quoted(value)}", location)


def _record(kind: Any, value: Any, what: str, location: Location) -> Any:
    if not isinstance(value, Object):
        raise ModelError(f"{what} must be an object, not {_quoted(value)}", location)
    known = {each.name: each for each in fields(kind)}
    for key in value:
        if key not in known:
            hint = suggestion(key[:40], list(known))
            raise ModelError(f"unknown field {_quoted(key)}", value.location, help=hint)
    for key, each in known.items():
        if key not in value and each.default is MISSING and each.default_factory is MISSING:
            raise ModelError(f'the field "{key}" is missing', value.location)
    made = kind(**{k: build(known[k].type, v, k, value.location) for k, v in value.items()})
    made.location = value.location
    return made


def _conforms(kind: Any, value: Any) -> bool:
    origin, inner = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return any(_conforms(each, value) for each in inner)
    if origin is Literal:
        return value in inner
    if origin in (dict, Mapping):
        return isinstance(value, dict) and all(_conforms(inner[1], v) for v in value.values())
    if origin in (tuple, Sequence):
        if type(value) is not tuple:
            return False
        kinds = inner if origin is tuple and inner[-1] is not ... else inner[:1] * len(value)
        return len(kinds) == len(value) and all(map(_conforms, kinds, value))
    return kind is Any or (type(value) is int if kind is int else isinstance(value, origin or kind))


def _described(kind: Any) -> str:
    origin, inner = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return " or ".join(map(_described, inner))
    if origin in (dict, Mapping):
        return f"an object in which each value is {_described(inner[1])}"
    if origin is tuple and inner[-1] is not ...:
        return f"a list of {len(inner)} items, the first {_described(inner[0])}"
    if origin in (tuple, Sequence):
        return f"a list in which each item is {_described(inner[0])}"
    return _WORDS.get(kind) or f"a {getattr(kind, '__name__', kind)}"


def _quoted(value: Any) -> str:
    text = json.dumps(value, default=lambda other: type(other).__name__)
    return text if len(text) <= 40 else f"{text[:37]}..."
