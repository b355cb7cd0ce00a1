"""Registers that AFTER may write only as BEFORE does, whatever their values."""

from collections.abc import Iterator

from pysched.errors import Diagnostic
from pysched.verifier.routines import AFTER, Routines
from pysched.verifier.words import Word


def forbidden_registers(routines: Routines) -> Iterator[Diagnostic]:
    after = routines.codes[AFTER]
    for routine, (ours, theirs) in routines.versions():
        reserved = routine.rules.reserve | routines.convention.reserved - routine.rules.scratch
        barred = dict.fromkeys(reserved, "is reserved")
        for mode, units in routines.convention.absent.items():
            if any(word.line.modes & mode for word in ours):
                barred |= dict.fromkeys(units, "this instruction set lacks")
        usual = {_write(word, unit) for word in ours for unit in word.defs if unit in barred}
        found = (
            (word, barred[unit])
            for word in theirs
            for unit in word.defs
            if unit in barred and _write(word, unit) not in usual
        )
        for word, reason in found:
            message = f"in {routine.title}, `{word.text}` writes a register that {reason}"
            yield Diagnostic("error", message, after.location(word))
            break


def _write(word: Word, unit: int) -> tuple[object, ...]:
    return unit, word.effect, len(word.uses)
