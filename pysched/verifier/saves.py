"""Which slots of a stack frame are as good as registers, and which only save one."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator

from pysched.verifier.routines import Routines
from pysched.verifier.rules import Units
from pysched.verifier.trace import FrameAccess
from pysched.verifier.words import Word

Slot = tuple[int, int]  # an offset from the stack pointer on entry, and a size


def proven_saves(routines: Routines, accesses: Iterable[FrameAccess], reserve: Units) -> set[Slot]:
    """Return the slots that only take a register's value on entry to the function's exits."""
    slots, flow, saves = _by_slot(accesses), routines.flow, set()
    for offset, size in _unshared(slots):
        stores, loads = slots[offset, size]
        units, *others = {_moved(word) for word in stores | loads}
        if others or not (stores and loads and _are_entry_values(routines, stores, units)):
            continue
        is_restored = all(units.isdisjoint(word.defs) for word in flow.after(loads) - loads)
        if is_restored and units.isdisjoint(reserve):
            saves.add((offset, size))
    return saves


def reloaded_elsewhere(
    routines: Routines, accesses: Iterable[FrameAccess], escapes: bool
) -> Iterator[int]:
    """Yield the preserved registers whose values on entry go through the frame to a use."""
    for stores, loads in _by_slot(accesses).values():
        units, *others = {_moved(word) for word in stores} or [frozenset[int]()]
        read = units & routines.convention.preserved
        if read and not others and _are_entry_values(routines, stores, units):
            later = routines.flow.while_held(loads, read)
            is_used = any(read & set(w.uses) for w in later) or (escapes and not loads)
            if is_used or any(_moved(w) != units for w in loads):
                yield from read


def whole_slots(before: list[FrameAccess], after: list[FrameAccess], zeros: Units) -> set[Slot]:
    """Return the slots that BEFORE reads, and that neither version reaches in part.

    A store of zero may wipe a secret, so a slot that has lost one is not among them.
    """
    ours, theirs = _by_slot(before), _by_slot(after)

    def wipes(stores: set[Word]) -> int:
        return sum(_moved(word) <= zeros for word in stores)

    return {
        slot
        for slot in _unshared({*ours, *theirs})
        if ours[slot][1] and wipes(ours[slot][0]) <= wipes(theirs[slot][0])
    }


def _unshared(slots: Collection[Slot]) -> list[Slot]:
    """Return those that lie in the frame, and overlap no other."""
    users = Counter(byte for offset, size in slots for byte in range(offset, offset + size))
    return [
        (offset, size)
        for offset, size in slots
        if offset + size <= 0 and all(users[byte] == 1 for byte in range(offset, offset + size))
    ]


def _by_slot(accesses: Iterable[FrameAccess]) -> dict[Slot, tuple[set[Word], set[Word]]]:
    slots: dict[Slot, tuple[set[Word], set[Word]]] = defaultdict(lambda: (set(), set()))
    for word, offset, size, _ in accesses:
        slots[offset, size][bool(word.defs)].add(word)
    return slots


def _moved(access: Word) -> frozenset[int]:
    effect = access.effect
    assert effect
    positions = [n for n in (*effect.inputs, *effect.outputs) if n != effect.base]
    return frozenset(effect.units(positions, access.operands))


def _are_entry_values(routines: Routines, stores: set[Word], units: frozenset[int]) -> bool:
    if not units or not units <= routines.convention.savable:
        return False
    bodies = (routines.functions[head] for head in {routines.head[word] for word in stores})
    writers = [word for body in bodies for word in body if not units.isdisjoint(word.defs)]
    return stores.isdisjoint(routines.flow.after(writers))
