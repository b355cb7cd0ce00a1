"""Registers that AFTER may write only as BEFORE does, whatever their values."""

from pysched.base.registers cimport RegisterSet, common, no_registers, overlap, unite, without
from pysched.verifier.routines cimport Routine, Routines
from pysched.verifier.rules cimport units_named
from pysched.verifier.words cimport Word, units_in

from pysched.errors import Diagnostic


def forbidden_registers(Routines routines):
    cdef Routine routine
    cdef Word word
    cdef RegisterSet barred, absent
    cdef int modes
    found = []
    for routine, ours, theirs in routines.versions:
        modes, absent = 0, no_registers()
        for word in <list>ours:
            modes |= routines.before.lines[word.number].modes
        for mode, names in routines.convention.absent.items():
            if mode & modes:
                absent = unite(absent, units_named(routines.before.program.target, names))
        barred = without(routines.convention.reserved, routine.rules.scratch)
        barred = unite(unite(barred, routine.rules.reserve), absent)
        usual = {write for _, write in writes_of(ours, barred)}
        for word in [word for word, write in writes_of(theirs, barred) if write not in usual][:1]:
            is_absent = overlap(word.written, absent)
            reason = "this instruction set lacks" if is_absent else "is reserved"
            message = f"in {routine.title}, `{word.text}` writes a register that {reason}"
            found.append((Diagnostic("error", message, routines.after.location(word)), ours[0]))
    return found


cdef list writes_of(list words, RegisterSet barred):
    cdef Word word
    return [
        (word, (unit, word.effect, len(word.uses)))
        for word in words if overlap(word.written, barred)
        for unit in units_in(common(word.written, barred))
    ]
