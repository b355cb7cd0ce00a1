"""Registers that AFTER may not start to write, whatever their values."""

from collections.abc import Iterator

from pysched.errors import Diagnostic
from pysched.verifier.routines import AFTER, Routines


def forbidden_registers(routines: Routines) -> Iterator[Diagnostic]:
    after = routines.codes[AFTER]
    for routine, (ours, theirs) in routines.versions():
        barred = dict.fromkeys(routine.rules.reserve, "is reserved")
        for mode, units in routines.convention.absent.items():
            if any(word.line.modes & mode for word in ours):
                barred |= dict.fromkeys(units, "this instruction set lacks")
        for unit in {unit for word in ours for unit in word.defs} if barred else ():
            barred.pop(unit, None)
        found = ((word, barred[unit]) for word in theirs for unit in word.defs if unit in barred)
        for word, reason in found:
            message = f"in {routine.title}, `{word.text}` writes a register that {reason}"
            yield Diagnostic("error", message, after.location(word))
            break
