"""Which slots of a stack frame are as good as registers, and which only save one."""

from libc.stdint cimport INT64_MIN, int32_t, int64_t

from pysched.base.registers cimport (
    add_unit, common, is_empty, no_registers, overlap, unite, within,
)
from pysched.verifier.effects cimport Effect, unit_at
from pysched.verifier.terms cimport slot_end, slot_start
from pysched.verifier.trace cimport Trace
from pysched.verifier.words cimport Word


cdef dict by_slot(list traces):
    """Return the words that store to each slot, and those that load from it."""
    cdef Trace trace
    cdef Word word
    cdef int32_t index
    cdef dict slots = {}
    for trace in traces:
        for index in range(trace.access_count):
            slot, word = trace.accesses[index].slot, <Word>trace.accesses[index].word
            if slot not in slots:
                slots[slot] = set(), set()
            (<set>(<tuple>slots[slot])[not is_empty(word.written)]).add(word)
    return slots


cdef set proven_saves(Routines routines, dict slots, RegisterSet reserve):
    """Return the slots that only take a register's value on entry to the function's exits."""
    cdef RegisterSet units
    cdef Word word
    saves = set()
    for slot in unshared(slots):
        stores, loads = slots[slot]
        if not (stores and loads and are_entry_values(routines, stores, &units)):
            continue
        if overlap(units, reserve) or not all_move(loads, units):
            continue
        for word in routines.flow.after(loads, no_registers()):
            if overlap(units, word.written) and word not in loads:
                break
        else:
            saves.add(slot)
    return saves


cdef RegisterSet reloaded_elsewhere(Routines routines, dict slots, bint escapes) except *:
    """Return the preserved registers whose values on entry go through the frame to a use."""
    cdef RegisterSet units, read, found = no_registers()
    cdef Word word
    cdef bint is_used
    for stores, loads in slots.values():
        if stores and are_entry_values(routines, stores, &units):
            read = common(units, routines.convention.preserved)
            is_used = (escapes and not loads) or not all_move(loads, units)
            for word in routines.flow.after(loads, read) if not is_empty(read) else ():
                is_used |= overlap(read, word.read)
            found = unite(found, read) if is_used else found
    return found


cdef set whole_slots(dict before, dict after, RegisterSet zeros):
    """Return the slots that BEFORE reads, and that neither version reaches in part.

    A store of zero may wipe a secret, so a slot that has lost one is not among them.
    """
    return {
        slot for slot in unshared(before.keys() | after.keys())
        if slot in before and before[slot][1]
        and wipes(before[slot][0], zeros) <= wipes(after[slot][0] if slot in after else (), zeros)
    }


cdef int wipes(stores, RegisterSet zeros) except -1:
    return sum([within(moved(word), zeros) for word in stores])


cdef list unshared(slots):
    """Return those that lie in the frame, and overlap no other."""
    cdef list ordered = sorted(slots), found = []
    cdef int64_t slot, reach = INT64_MIN
    cdef Py_ssize_t index
    for index in range(len(ordered)):
        slot = ordered[index]
        if reach <= slot_start(slot) and slot_end(slot) <= 0:
            if index + 1 == len(ordered) or slot_end(slot) <= slot_start(ordered[index + 1]):
                found.append(ordered[index])
        reach = max(reach, slot_end(slot))
    return found


cdef RegisterSet moved(Word access) noexcept:
    cdef Effect effect = access.effect
    cdef RegisterSet units = no_registers()
    cdef int index, position, extra
    for index in range(effect.input_count + effect.output_count):
        position = (
            effect.inputs[index] if index < effect.input_count
            else effect.outputs[index - effect.input_count]
        )
        for extra in range(effect.spans[position] * (position != effect.base)):
            add_unit(&units, unit_at(effect, access.operand, position) + extra)
    return units


cdef bint all_move(set accesses, RegisterSet units) except -1:
    for word in accesses:
        if not (within(moved(word), units) and within(units, moved(word))):
            return False
    return True


cdef bint are_entry_values(Routines routines, set stores, RegisterSet *units) except -1:
    """Whether all store the same `units`, which can be saved and have not been written."""
    units[0] = moved(next(iter(stores)))
    return (
        not is_empty(units[0]) and within(units[0], routines.convention.savable)
        and all_move(stores, units[0]) and not routines.flow.may_be_written(stores, units[0])
    )
