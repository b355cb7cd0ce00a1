"""Collecting a model's mistakes, so that one run reports them all."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from pysched.errors import Diagnostic, Location, ModelError, PyschedError, suggestion


class Faults(list[Diagnostic]):
    def add(self, message: str, location: Location, help: str = "") -> None:
        self.append(Diagnostic("error", message, location, help=help))

    @contextmanager
    def caught(self, place: Callable[[Location | None], Location]) -> Iterator[None]:
        """Add what the block raises. `place` is given each one's location, and returns a better."""
        try:
            yield
        except PyschedError as error:
            found = error.diagnostics if isinstance(error, ModelError) else [error.diagnostic]
            self.extend(each._replace(location=place(each.location)) for each in found)

    def report(self) -> None:
        """Raise them, if there are any, in the order of their lines."""
        if self:
            first, *others = sorted(dict.fromkeys(self), key=lambda each: each.location or ())
            error = ModelError(*first[1:])
            error.others = tuple(others)
            raise error


class ClassBody(dict[str, Any]):
    """The names of a processor's class, while it is being declared."""


class UnknownName:
    """Stands for a SchedWrite or SchedRead that does not exist. The entry that gets it reports it.

    It may have been meant for a group of them, so it can be unpacked and indexed.
    """

    def __init__(self, message: str, help: str) -> None:
        self.message, self.help = message, help

    def __iter__(self) -> Iterator["UnknownName"]:
        yield self

    def __getitem__(self, key: object) -> "UnknownName":
        return self


def refuse_unknown(values: Iterable[object], location: Location) -> None:
    faults = Faults()
    for value in values:
        if isinstance(value, UnknownName):
            faults.add(value.message, location, value.help)
    faults.report()


def suggesting(names: dict[str, Any]) -> Callable[[str], Any]:
    """Return a `__getattr__` for the module of SchedWrites or SchedReads that has these `names`."""

    def missing(name: str) -> UnknownName:
        message = f"{names['__name__']} has no {name}"
        if name.startswith("_"):
            raise AttributeError(message)
        known = [key for key, value in names.items() if key[0].isupper() and not callable(value)]
        longer = [key for key in known if key.lower().startswith(name.lower())]
        hint = suggestion(name, known)
        if longer:
            hint = f"did you mean {' or '.join(sorted(longer, key=len)[:4])}?"
        if isinstance(sys._getframe(1).f_locals, ClassBody):
            return UnknownName(message, hint)
        raise AttributeError(f"{message}; {hint}")

    return missing
