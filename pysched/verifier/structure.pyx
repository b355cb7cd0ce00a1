"""What must hold of a product, apart from its values: no stray access, and no lost time."""

from libc.stdint cimport int32_t, int64_t

from pysched.base.registers cimport RegisterSet, add_unit, is_empty, no_registers, overlap, without
from pysched.verifier.cutpoints cimport CutPoint, ours, theirs
from pysched.verifier.effects cimport Valuation, computed
from pysched.verifier.memory cimport ORDERED, Extent, Memory
from pysched.verifier.product cimport Product
from pysched.verifier.routines cimport NEW, OLD
from pysched.verifier.rules cimport AbiUnits
from pysched.verifier.samples cimport Sample, Samples, events_in
from pysched.verifier.saves cimport by_slot, moved
from pysched.verifier.terms cimport NO_OFFSET, OFFSET, Symbolic, TermRef, slot_end, slot_start
from pysched.verifier.timing cimport delays_in
from pysched.verifier.trace cimport AT_BRANCH, FrameAccess, Trace
from pysched.verifier.words cimport Version, Word, is_call


def flaws_of(Product product not None):
    """Return each as whether the versions surely differ, a message, and a word of each.

    Where the decisions do not pair off, the first is None. BEFORE's word may be None.
    """
    cdef CutPoint point
    cdef Samples samples = Samples()
    cdef Word nop, store
    flaws, entries = [], product.routine.entries
    for point in product.points:
        if point.is_mismatched and ours(point).halt != theirs(point).halt:
            old, new = ours(point).word, theirs(point).word
            flaws.append((None, f"control reaches `{new.text}` instead of `{old.text}`", old, new))
            break
    if not product.is_complete:
        message = "the branches do not correspond, or give too many cases"
        flaws.append((False, message, None, entries[NEW]))
    flaws += [(True, f"`{word.text}` {fault}", None, word) for word, fault in strays(product)]
    if (store := lost_store(product)) is not None:
        message = f"`{store.text}`, which nothing reads and so may wipe a secret, is gone"
        flaws.append((False, message, store, entries[NEW]))
    if (store := lost_save(product)) is not None:
        message = f"`{store.text}`, which saves a register only for a callee's sake, is gone"
        flaws.append((False, message, store, entries[NEW]))
    if (link := lost_link(product)) is not None:
        message = f"`{link.text}`, which may link the frames for a profiler, is gone"
        flaws.append((False, message, link, entries[NEW]))
    if loop := peeled_delay(product):
        flaws.append((False, "a delay loop has been peeled", loop, entries[NEW]))
    for point in product.points:
        if ours(point).nops is not None and (nop := lost_nop(point, samples)) is not None:
            message = f"a `{nop.text}` that no slot or hazard asked for is gone"
            flaws.append((True, message, nop, theirs(point).word))
    return flaws


cdef list strays(Product product):
    """Return the accesses that only AFTER can fault on, each with the reason."""
    cdef list before = product.traces(OLD), after = product.traces(NEW)
    cdef Memory memory = product.context.memory
    cdef Trace trace
    cdef FrameAccess access
    cdef int64_t top = 0, lowest = 0, offset
    below, misaligned, constants, found = set(), set(), set(), []
    for trace in before:
        for access in trace.accesses[:trace.access_count]:
            top, offset = max(top, slot_end(access.slot)), slot_start(access.slot)
            if is_misaligned(access.slot):
                misaligned.add(access.slot)
            if access.floor == NO_OFFSET:
                lowest = min(lowest, offset)
            elif offset < access.floor:
                below.add(offset)
        for _, address, size in trace.constant_loads or ():
            constants.add(constant_read(memory, address, size))
    # A slot that is only sometimes below the stack pointer is so for the same accesses.
    for offset in list(below):
        exposed = exposure(before, offset)
        if not all([is_below for _, is_below in exposed]) and exposed != exposure(after, offset):
            below.remove(offset)
    for trace in after:
        for access in trace.accesses[:trace.access_count]:
            offset = slot_start(access.slot)
            if offset < (lowest if access.floor == NO_OFFSET else access.floor) and (
                offset not in below
            ):
                found.append((<Word>access.word, "touches memory below the stack pointer"))
            elif slot_end(access.slot) > top:
                found.append((<Word>access.word, "reaches further up the stack than the original"))
            elif is_misaligned(access.slot) and access.slot not in misaligned:
                found.append((<Word>access.word, "is misaligned, unlike the original"))
        for word, address, size in trace.constant_loads or ():
            if constant_read(memory, address, size) not in constants:
                found.append((word, "reads a constant that the original does not"))
    return found


cdef inline bint is_misaligned(int64_t slot) noexcept:
    return slot_start(slot) & (slot_end(slot) - slot_start(slot) - 1) != 0


cdef Word lost_store(Product product):
    """Return a store that nothing reads, if AFTER has fewer such to its slot."""
    if not product.context.slot_units:
        return None
    (unread, read), slots, words = stores_by_fate(product, OLD), None, product.routines.before.words
    kept = stores_by_fate(product, NEW)[0] if unread else {}
    for slot in sorted(unread):
        found = [words[serial] for serial in sorted(unread[slot] - read.get(slot, set()))]
        if len(found) <= len(kept.get(slot, ())):
            continue
        # A load counts even on a path that the invariant rules out.
        slots = slots or by_slot(product.traces(OLD) + product.on_any_path[OLD])
        stores, loads = slots[slot]
        found = [
            store for store in found
            if loads.isdisjoint(product.routines.flow.after([store], no_registers(), stores))
        ]
        if len(found) > len(kept.get(slot, ())):
            return found[-1]
    return None


cdef Word lost_save(Product product):
    """Return a save that spans a call, of a register that is never written, if AFTER has none."""
    cdef Word word, store
    cdef RegisterSet units
    slots = by_slot(product.traces(OLD)) if product.context.lasting else {}
    for slot in sorted(product.context.lasting.intersection(slots)):
        stores, loads = slots[slot]
        if not (stores and loads):
            continue
        units = (<Word>next(iter(loads))).written
        span = product.routines.flow.after(stores, no_registers(), loads)
        if not any([is_call(word) for word in span]):
            continue
        if any([overlap(word.written, units) for word in set(span).difference(loads)]):
            continue
        if not is_saved(product, NEW, units):
            return product.routines.before.words[min([store.serial for store in stores])]
    return None


cdef Word lost_link(Product product):
    """Return what sets a frame pointer, if AFTER lacks that, its save or the return address's."""
    cdef Word link = frame_link(product, OLD) if product.routine.rules.abi else None
    cdef RegisterSet address = no_registers()
    if link is None:
        return None
    add_unit(&address, product.context.convention.return_address)
    is_kept = (
        frame_link(product, NEW) is not None
        and is_saved(product, NEW, link.written) >= is_saved(product, OLD, link.written)
        and is_saved(product, NEW, address) >= is_saved(product, OLD, address)
    )
    return None if is_kept else link


cdef Word frame_link(Product product, int side):
    """Return a word that sets the frame pointer some way from the stack pointer."""
    cdef AbiUnits abi = product.context.convention
    cdef Valuation state = Valuation.__new__(Valuation)
    cdef Word word
    cdef TermRef value
    state.terms, state.zeros = product.context.terms, product.routines.before.effects.zeros
    for word in product.routine.words[side]:
        word = (<Version>product.routines.codes[side]).last_slot(word)
        if word.effect is not None and word.effect.write_count == 1 and (
            overlap(word.written, without(abi.frame_pointers, abi.stack))
        ):
            value = computed(state, &word.effect.writes[0].value, word.operand)
            if value.kind == OFFSET and value.args[0] == state.value_of(abi.stack_pointer):
                return word
    return None


cdef bint is_saved(Product product, int side, RegisterSet units) except -1:
    cdef Word store
    for stores, _ in by_slot(product.traces(side) + product.on_any_path[side]).values():
        for store in stores:
            if overlap(moved(store), units):
                return True
    return False


cdef tuple stores_by_fate(Product product, int side):
    """Return, by followed slot, the stores that some trace leaves unread, and the others."""
    cdef CutPoint point, other
    cdef Trace trace
    cdef FrameAccess access
    cdef int32_t index
    bits = {slot: <object>1 << n for n, slot in enumerate(product.context.slot_units)}
    live_in, fates = [0] * len(product.points), [()] * len(product.points)
    pending = dict.fromkeys(product.points)
    while pending:
        point, live, found = pending.popitem()[0], 0, []
        trace = point.traces[side]
        for other in point.successors:
            live |= live_in[other.index]
        for index in range(trace.access_count - 1, -1, -1):
            access = trace.accesses[index]
            bit = bits.get(access.slot, 0)
            if (<Word>access.word).effect.loads:
                live |= bit
            elif bit:
                found.append((live & bit != 0, access.slot, (<Word>access.word).serial))
                live &= ~bit
        fates[point.index] = found
        if live != live_in[point.index]:
            live_in[point.index] = live
            pending.update(dict.fromkeys(point.predecessors))
    stores = {}, {}
    for found in fates:
        for is_read, slot, serial in found:
            stores[is_read].setdefault(slot, set()).add(serial)
    return stores


cdef tuple constant_read(Memory memory, Symbolic address, int size):
    cdef Extent extent = memory.extent(address.term, size)
    return <size_t>extent.symbol, extent.start, extent.end


cdef list exposure(list traces, int64_t offset):
    """Return whether each access to a byte is a load, and whether it is below the stack pointer."""
    cdef Trace trace
    cdef FrameAccess access
    cdef Word word
    found = set()
    for trace in traces:
        for access in trace.accesses[:trace.access_count]:
            if slot_start(access.slot) <= offset < slot_end(access.slot):
                word = <Word>access.word
                found.add((
                    word.index, not is_empty(word.written),
                    access.floor != NO_OFFSET and offset < access.floor,
                ))
    return [each[1:] for each in sorted(found)]


cdef Word peeled_delay(Product product):
    """Return the start of a delay loop, if some of its trips are made by other code in AFTER."""
    cdef CutPoint point
    delays = delays_in(product.routines, (<Word>product.routine.entries[OLD]).head)
    twins, copied = {}, set()
    for point in product.points if delays else ():
        copied.update(point.skipped)
        if ours(point).halt == AT_BRANCH:
            if twins.setdefault(ours(point).word, theirs(point).word) is not theirs(point).word:
                copied.add(ours(point).word)
    for loop in delays:
        if not copied.isdisjoint(loop):
            return loop[0]
    return None


cdef Word lost_nop(CutPoint point, Samples samples):
    """Return a nop that had to stay, if AFTER has too few between the same two ordered effects."""
    cdef dict before = ours(point).nops, after = theirs(point).nops or {}
    cdef list old, new
    kept = {key: old for key, old in before.items() if padding(old) < len(old)}
    if not kept:
        return None
    # One side may have run ahead of the other, with an access that has crossed the last branch.
    cdef Sample sample = samples.nearest(point)
    cdef TermRef history = point.context.terms.histories[ORDERED]
    cdef int32_t lead = events_in(sample.value_of(NEW, history))
    lead -= events_in(sample.value_of(OLD, history))
    fillers = {surroundings(key[0], key[1], old) for key, old in before.items() if key not in kept}
    runs = [[events + lead, word, new] for (events, word), new in after.items()]
    for (events, _), old in kept.items():
        for other in runs:
            new = other[2]
            # Padding that is still padding stands in for no other nop.
            if not padding(old) and padding(new) == len(new):
                spare = 0 if surroundings(other[0], other[1], new) in fillers else len(new)
            else:
                spare = len(new) - min(padding(old), padding(new))
            if other[0] == events and spare >= len(old) - padding(old):
                other[2] = new[len(old):]  # two runs may have met
                break
        else:
            return old[-1]
    return None


cdef int padding(list nops) except -1:
    cdef Word word
    cdef int count = 0
    for word in nops:
        count += word.in_shadow
    return count


cdef tuple surroundings(events, Word previous, list nops):
    later = nops[-1].next if nops else None
    return events, previous.effect, len(nops), later and later.text
