"""The errors and warnings that users see. Each renders as `file:line:column: severity: cause`."""

import sys
from collections.abc import Container

from pysched.hints import NamedTuple


class Location(NamedTuple):
    """A place in a user's file. A line or column of 0 is unknown."""

    file: str
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return ":".join(str(part) for part in self if part)


class Diagnostic(NamedTuple):
    """One message, with notes that point at the other places involved."""

    severity: str
    message: str
    location: Location | None = None
    notes: tuple[tuple[Location, str], ...] = ()
    help: str = ""

    def __str__(self) -> str:
        lines = [f"{self.location or 'pysched'}: {self.severity}: {self.message}"]
        lines += [f"{place}: note: {text}" for place, text in self.notes]
        if self.help:
            lines.append(f"help: {self.help}")
        return "\n".join(lines)


class PyschedError(Exception):
    """Something that the user can put right: bad input, a bad option or a bad model."""

    exit_status = 2

    def __init__(
        self,
        message: str,
        location: Location | None = None,
        notes: tuple[tuple[Location, str], ...] = (),
        help: str = "",
    ) -> None:
        super().__init__(message, location, notes, help)
        self.diagnostic = Diagnostic("error", message, location, notes, help)

    def __str__(self) -> str:
        return str(self.diagnostic)

    def __reduce__(self) -> tuple[object, ...]:
        import copyreg

        # Subclasses take other arguments, so unpickling must not call the class.
        return copyreg.__newobj__, (type(self),), {**vars(self), "args": self.args}  # type: ignore[attr-defined]


class AssemblyError(PyschedError):
    """The input is not assembly that can be processed safely."""


class ModelError(PyschedError):
    """A processor or an instruction set is declared wrongly. `others` are its further mistakes."""

    others: tuple[Diagnostic, ...] = ()

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        return self.diagnostic, *self.others

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class OrderError(PyschedError):
    """A script's order of instructions breaks a dependence."""


class StaleViewError(PyschedError):
    """A script has used a view that an edit has outdated."""


class VerificationError(PyschedError):
    """A schedule was not proved to compute what its input does. `status` is the verifier's."""

    def __init__(self, status: str, finding: Diagnostic) -> None:
        _, message, location, notes, hint = finding
        super().__init__(f"the schedule is withheld ({status}): {message}", location, notes, hint)
        self.status = status
        self.exit_status = 1 if status == "differs" else 3


def caller(depth: int = 1) -> Location:
    """Return the line that called the calling function, `depth` calls up."""
    frame = sys._getframe(depth + 1)
    # Each row of a target comes here, and this takes half the time of calling the class.
    return tuple.__new__(Location, (frame.f_code.co_filename, frame.f_lineno, 0))


def mistyped(word: str, choices: Container[str]) -> str:
    """Return the choice that has two of its letters swapped, or one doubled or undoubled, or "".

    A word that differs in any other way may well be another processor's instruction.
    """
    for at in range(1, len(word)):
        head, letter, tail = word[:at], word[at], word[at + 1 :]
        swapped = head[:-1] + letter + head[-1] + tail
        resized = head + tail if letter == head[-1] and at > 1 else head + 2 * letter + tail
        for guess in (swapped, resized):
            if guess in choices:
                return guess
    return ""


def suggestion(word: str, choices: list[str]) -> str:
    """Return a help line for a misspelt `word`."""
    from difflib import get_close_matches

    close = get_close_matches(word, choices, n=1)
    return f"did you mean {close[0]}?" if close else f"choose from: {', '.join(choices)}"
