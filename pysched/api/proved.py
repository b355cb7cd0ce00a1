"""Scheduling that keeps only the functions whose schedules are proved."""

from collections.abc import Callable, Collection

from pysched.api.outcome import Schedule
from pysched.api.preparation import InputFile
from pysched.api.source import read_program
from pysched.errors import AssemblyError, Diagnostic
from pysched.verifier.objections import Objection, find_objections
from pysched.verifier.rules import Rules

MOST_ROUNDS = 4  # under promises, leaving one function alone may undo the proof of another

_PLEA = "this is a fault in pysched: please report it, with this file and these options"


def keep_proved(file: InputFile, run: Callable[[Collection[int] | None], Schedule]) -> Schedule:
    """`run` leaves alone the functions at some statements, or with None, all of them."""
    rules = Rules(file.target, *file.promises)
    before = read_program(file.data, file.target, file.name, file.include_paths, file.symbols)
    folders = [*file.include_paths, file.name.rpartition("/")[0]]
    unproved: set[int] = set()
    warnings: list[Diagnostic] = []
    for _ in range(MOST_ROUNDS):
        result = run(unproved)
        try:
            after = read_program(result.data, file.target, "<scheduled>", folders, file.symbols)
            objections = find_objections(before, after, rules)[0]
        except AssemblyError as error:
            objections = [Objection(False, error.diagnostic, None)]
        if not objections:
            break
        for each in objections:
            if each.differs:
                place = before.statement_location(each.statement or 0)
                part = "file" if each.statement is None else "function"
                message = f"this {part} is not scheduled, since its schedule differs from it"
                hint = f"{each.diagnostic.message}\nhelp: {_PLEA}"
                warnings.append(Diagnostic("warning", message, place, help=hint))
        blamed = {each.statement for each in objections}
        if None in blamed or blamed <= unproved:
            break
        unproved.update(each for each in blamed if each is not None)
    if objections:
        result = run(None)
    result.warnings.extend({each.location: each for each in reversed(warnings)}.values())
    return result
