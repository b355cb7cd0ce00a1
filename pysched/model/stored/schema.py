"""Holding JSON to type annotations, with no coercion, and with each fault's place in the file."""

import json
import re
from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import MISSING, fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from pysched.errors import Location, ModelError, suggestion

_WORDS = {int: "a whole number", str: "a string", bool: "true or false", NoneType: "null"}
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]|\\.)*+"|[{}]')


class Object(dict[str, Any]):
    location: Location


def parse(data: bytes, name: str) -> Any:
    """Return the value in `data`, with an Object for each object and a tuple for each array."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise ModelError("it is not JSON text", Location(name)) from None
    places = _object_places(text, name)

    def read_object(pairs: list[tuple[str, Any]]) -> Object:
        found = Object()
        found.location = next(places)
        for key, value in pairs:
            if key in found:
                raise ModelError(f"{_quoted(key)} is given twice", found.location)
            found[key] = _frozen(value)
        return found

    try:
        value = json.loads(text, object_pairs_hook=read_object)
        json.dumps(value, ensure_ascii=False).encode()  # half a surrogate pair cannot be printed
    except json.JSONDecodeError as error:
        place = Location(name, error.lineno, error.colno)
        raise ModelError(f"it is not valid JSON: {error.msg}", place) from None
    except (RecursionError, ValueError):
        message = "it is nested too deeply, or holds a huge number or a broken character"
        raise ModelError(message, Location(name)) from None
    return value


def _object_places(text: str, name: str) -> Iterator[Location]:
    """Yield where each object starts, in the order in which they end."""
    lines, opened = [0, *(match.end() for match in re.finditer("\n", text))], []
    for token in _STRING_OR_BRACE.finditer(text):
        if token[0] == "{":
            opened.append(token.start())
        elif token[0] == "}":
            line = bisect(lines, opened[-1])
            yield Location(name, line, opened.pop() - lines[line - 1] + 1)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def check(kind: Any, value: Any, what: str, location: Location) -> None:
    inner = get_args(kind)
    if inner and is_dataclass(inner[0]) and isinstance(value, tuple):
        for item in value:
            check(inner[0], item, f"each of {what}", location)
    elif is_dataclass(kind) and isinstance(value, Object):
        known = {each.name: each for each in fields(kind)}
        for key in (key for key in value if key not in known):
            hint = suggestion(key[:40], list(known))
            raise ModelError(f"unknown field {_quoted(key)}", value.location, help=hint)
        for key, each in known.items():
            if key in value:
                check(each.type, value[key], key, value.location)
            elif each.default is MISSING and each.default_factory is MISSING:
                raise ModelError(f'the field "{key}" is missing', value.location)
    elif not _conforms(kind, value):
        raise ModelError(f"{what} must be {_described(kind)}, not {_quoted(value)}", location)


def _conforms(kind: Any, value: Any) -> bool:
    origin, inner = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return any(_conforms(each, value) for each in inner)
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
    return (
        "an object" * is_dataclass(kind)
        or _WORDS.get(kind)
        or f"a {getattr(kind, '__name__', kind)}"
    )


def _quoted(value: Any) -> str:
    text = json.dumps(value, default=lambda other: type(other).__name__)
    return text if len(text) <= 40 else f"{text[:37]}..."
