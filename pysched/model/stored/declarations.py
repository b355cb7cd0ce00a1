"""Parts of an instruction set as JSON: each is the call of `pysched.isa` that declares it.

`{"@": "Keyword", "name": "mode", "words": {"up": 1}}` stands for `Keyword(name="mode", ...)`. A
stored instruction set therefore lasts as long as one written in Python.
"""

import re
from collections.abc import Mapping
from functools import cache
from inspect import Parameter, signature
from typing import Any

from pysched import isa
from pysched.errors import ModelError, PyschedError
from pysched.isa import Format, Macro, Op, Operand, Register, RegisterFile, Short
from pysched.isa.rows import SchedClass
from pysched.model.stored.schema import Object, check

KIND = "@"
_CLASSES = {name: getattr(isa, name) for name in isa.__all__}
_HUGE_BIT_NUMBER = re.compile(r"[\d_]{4}")


def encode(value: Any, files: tuple[RegisterFile, ...] = ()) -> Any:
    """Return `value` as JSON data. The register `files` are declared already, and go by name."""
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, RegisterFile) and value in files:
        return {KIND: "RegisterFile", "name": value.name}
    if type(value) in _CLASSES.values():
        stated = _arguments(value)
        return {KIND: type(value).__name__} | {k: encode(v, files) for k, v in stated.items()}
    if isinstance(value, Mapping) and all(isinstance(key, str) and key != KIND for key in value):
        return {key: encode(item, files) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [encode(item, files) for item in value]
    what = f"{type(value).__name__} {getattr(value, '__name__', '')}".strip()
    hint = "offer a target with that instruction set through an entry point, and it goes by name"
    raise ModelError(f"JSON cannot hold the instruction set's {what}", help=hint)


@cache
def _parameters(kind: Any) -> Mapping[str, Parameter]:
    """Those typed `object` hold Python code, or name a module to import, and are never stored."""
    parameters = signature(kind, eval_str=True).parameters
    return {key: each for key, each in parameters.items() if each.annotation is not object}


def _arguments(value: Any) -> dict[str, Any]:
    """Return arguments that make an equal object, less those that have their default."""
    derived: dict[str, Any] = {}
    if isinstance(value, Operand):
        pieces = (f"{p.source + p.width - 1}:{p.source}@{p.position}" for p in value.pieces)
        derived["at"] = " ".join(pieces)
    if isinstance(value, Register):
        given: dict[str, Any] = {key: getattr(value, key) for key in ("first", "span", "unpacked")}
        plain = Register("", value.file, derived["at"], **given).numbers
        only = value.numbers[0] if len(value.numbers) == 1 else None
        exclude = tuple(n for n in plain if n not in value.numbers and only is None)
        derived |= {"only": only, "exclude": exclude}
    if isinstance(value, Op | Macro):
        derived["traits"] = " ".join(value.traits)
    if isinstance(value, Macro):
        derived["syntax"] = f"{value.mnemonic} {value.syntax}".strip()
    if isinstance(value, Op | Short):
        derived["fields"] = _fields(value.format, value.bits)
    parameters = _parameters(value.__class__)
    every = {key: derived[key] if key in derived else getattr(value, key) for key in parameters}
    return {key: item for key, item in every.items() if item != parameters[key].default}


def _fields(format: Format, bits: int) -> dict[str, int]:
    values = {}
    for name, lowest in sorted(format.fields.items(), key=lambda field: -field[1]):
        if bits >> lowest:
            values[name], bits = bits >> lowest, bits & (1 << lowest) - 1
    return values


class PartDecoder:
    """Makes each distinct part once, since rows that share one are compared by identity."""

    def __init__(self, known: list[RegisterFile | SchedClass]) -> None:
        self.named = {(type(each).__name__, each.name): each for each in known}
        self._made: dict[str, Any] = {}

    def decode(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(self.decode, value))
        if not isinstance(value, Object):
            return value
        if KIND not in value:
            return {key: self.decode(item) for key, item in value.items()}
        name = (str(value[KIND]), str(value.get("name")))
        if name in self.named:
            return self.named[name]
        if repr(value) not in self._made:
            self._made[repr(value)] = self._declare(value)
        made = self._made[repr(value)]
        if isinstance(made, RegisterFile | SchedClass):
            self.named[name] = made
        return made

    def _declare(self, call: Object) -> Any:
        kind = _CLASSES.get(str(call[KIND]))
        if not isinstance(kind, type):
            raise ModelError(f"an instruction set has no part {call[KIND]!r}", call.location)
        # Other fields refer to the register files by name, and tools may have sorted the keys.
        keys = sorted(call, key=lambda key: key != "registers")
        given = {key: self.decode(call[key]) for key in keys if key != KIND}
        positional, keywords = _bind(kind, given, call)
        try:
            made = kind(*positional, **keywords)
        except PyschedError as error:
            raise ModelError(error.diagnostic.message, call.location) from None
        except (TypeError, ValueError) as error:
            raise ModelError(f"bad {kind.__name__}: {error}", call.location) from None
        if hasattr(made, "location"):
            made.location = call.location
        return made


def _bind(kind: type, given: dict[str, Any], call: Object) -> tuple[list[Any], dict[str, Any]]:
    parameters = _parameters(kind)
    for key in sorted(given.keys() - parameters.keys()):
        raise ModelError(f"{kind.__name__} has no field {key!r}", call.location)
    positional: list[Any] = []
    keywords: dict[str, Any] = {}
    for key, parameter in parameters.items():
        hint: Any = int | bool if type(parameter.default) is bool else parameter.annotation
        value = given.get(key, parameter.default)
        if parameter.kind is Parameter.VAR_POSITIONAL:
            check(tuple[hint, ...], given.get(key, ()), key, call.location)
            positional += given.get(key, ())
        elif parameter.kind is Parameter.VAR_KEYWORD:
            check(dict[str, hint], given.get(key, {}), key, call.location)
            keywords |= given.get(key, {})
        elif value is Parameter.empty:
            raise ModelError(f'the field "{key}" is missing', call.location)
        else:
            if key in given:
                check(hint, value, key, call.location)
            if parameter.kind is Parameter.KEYWORD_ONLY:
                keywords[key] = value
            else:
                positional.append(value)
    _check_sizes(kind, given, call)
    return positional, keywords


def _check_sizes(kind: type, given: dict[str, Any], call: Object) -> None:
    """Numbers of bits and of registers become shift counts, so a huge one would fill memory."""
    numbers = [value for key, value in given.items() if isinstance(value, int) and key != "default"]
    numbers += (given.get("aliases") or {}).values()
    numbers += given.get("fields", {}).values() if kind is Format else ()
    if _HUGE_BIT_NUMBER.search(given.get("at", "")) or not all(0 <= n < 1000 for n in numbers):
        raise ModelError("a bit or register number is out of range", call.location)
