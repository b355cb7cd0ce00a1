"""Symbolic execution of one side, from a place in the code up to the next decision."""

cimport cython
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from pysched.base.registers cimport (
    NONE, add_unit, common, has, no_registers, overlap, pop_unit, unite, within, without,
)
from pysched.base.storage cimport reserve
from pysched.tables.target cimport NUMBER, ZEXT
from pysched.verifier cimport terms as k
from pysched.verifier.context cimport FIRST_SLOT as LEAST_SLOT_UNIT, blank_facts
from pysched.verifier.effects cimport Assigned, Effect, computed, unit_at
from pysched.verifier.memory cimport (
    NOTED, ORDERED, PRIVATE, STORED, Memory, any_base, is_large, unstacked,
)
from pysched.verifier.routines cimport NEW, OLD, CallSummary, Routine, Routines
from pysched.verifier.rules cimport AbiUnits
from pysched.verifier.terms cimport (
    NO_OFFSET, Symbolic, Terms, base_of, frame_offset, slot_at, slot_start, symbol_named,
)
from pysched.verifier.words cimport base_unit, is_barrier, is_call, is_immediate, is_indirect

FIRST_SLOT = LEAST_SLOT_UNIT
# A Word; None, past the end of the code; or a tail call, as a tuple of the word that makes it,
# its symbol or None if it goes to a pointer, and its linkage.
Position = object

cdef enum:
    CALL_WEIGHT = 1000  # no access moves across a call

cdef enum:  # the code of an access or a note is four times a size or a unit, plus one of these
    LOADS, STORES, RESTORES, SETS

cdef tuple ENDINGS = ("start", "branch", "jump", "exit", "end", "cycle", "pause")


cdef Trace new_trace(Setting context, int side, Facts facts):
    cdef Trace trace = Trace.__new__(Trace)
    begin(trace, context, side, facts)
    return trace


cdef int begin(Trace trace, Setting context, int side, Facts facts) except -1:
    cdef Terms terms = context.terms
    trace.context, trace.side, trace.terms, trace.start = context, side, terms, facts
    trace.code = context.routines.after if side else context.routines.before
    trace.zeros, trace.strays = trace.code.effects.zeros, facts.strays
    trace.has_leaked = facts.has_leaked
    renew_registers(trace, facts.values)
    memcpy(trace.histories, terms.histories, sizeof(trace.histories))
    terms.root.stamps += 1
    trace.stamp, trace.decisive = terms.root.stamps, terms.no_value
    trace.word, trace.successors = <Word>context.routine.entries[side], []
    return 0


cdef int renew_registers(Trace trace, const TermRef *values) except -1:
    """Go on in a copy. Just before each array lies the address of the one that it follows."""
    cdef TermRef *copy = <TermRef *>malloc((trace.start.size + 1) * sizeof(TermRef))
    if copy == NULL:
        raise MemoryError
    copy[0], trace.registers = <TermRef>trace.registers, copy + 1
    memcpy(trace.registers, values, trace.start.size * sizeof(TermRef))
    return 0


@cython.final
cdef class Trace(Pointers):
    """The state at the next decision, in terms of the state at its start."""

    def __init__(self, Setting context not None, int side, Facts facts not None):
        begin(self, context, side, facts)

    def __dealloc__(self):
        free(self.derived)
        free(self.accesses)
        cdef TermRef *block
        while self.registers != NULL:
            block, self.registers = self.registers - 1, <TermRef *>self.registers[-1]
            free(block)

    @property
    def ending(self):
        return ENDINGS[self.halt]

    @property
    def subject(self):
        return self.terms.view(self.decisive)

    def read(self, int unit):
        return self.terms.view(self.value_of(unit))

    def has_written(self, int unit):
        return held(self, self.registers, unit) != NULL

    def ordered_events(self):
        """Return each call's key and each access's operands, the earliest first."""
        cdef TermRef history = unstacked(self.histories[ORDERED])
        found = []
        while history.kind == k.ACCESS or history.kind == k.CALL:
            if history.kind == k.CALL:
                found.append(self.terms.view(call_of(history).key))
                history = unstacked(call_of(history).histories[ORDERED])
            else:
                found.append(self.terms.view(history).args[1:3])
                history = unstacked(history.args[0])
        return found[::-1]

    cdef Facts facts(self):
        cdef Facts facts = blank_facts(self.context)
        cdef int index
        for index in range(min(facts.size, self.start.size)):
            if self.registers[index] != NULL and not self.registers[index].flags:
                facts.values[index] = self.registers[index]
        for index in range(facts.width if facts.bases != NULL else 0):
            self.bases_of(self.value_of(index), &facts.bases[index])
        facts.strays, facts.has_leaked = self.strays, self.has_leaked
        return facts

    cdef int bases_of(self, TermRef term, RegisterSet *bases) except -1:
        cdef int32_t index
        bases[0] = no_registers()
        for index in range(self.terms.search(term)):
            term = self.terms.found[index]
            if term.kind == k.REGISTER and 0 <= term.code < self.start.width:
                bases[0] = unite(bases[0], self.start.bases[term.code])
            elif term.kind == k.ENTRY:
                add_unit(bases, term.code)
            elif term.kind == k.STACK:
                add_unit(bases, self.context.convention.stack_pointer)
            elif term.kind in (
                k.REGISTER, k.LOADED, k.FETCH, k.READ, k.CONSTANT, k.RESULT, k.JUNK, k.SYMBOL
            ) or (term.kind in (NUMBER, k.OFFSET) and is_large(term.code)):
                bases[0] = any_base()
        return 0

    cpdef int run(self, position, int32_t most_steps=ENDLESS) except -1:
        cdef str name = (<Word>self.context.routine.entries[OLD]).routine  # AFTER's may differ
        cdef Word word
        cdef list jumps = None
        while isinstance(position, Word):
            word = <Word>position
            if word.routine is not None and (name is None or word.routine != name):
                position = self.word, symbol_named(self.terms, word.routine), 0
            elif self.steps >= most_steps:
                self.word, self.halt, self.successors = word, PAUSED, [word]
                return 0
            elif not word.is_jump:
                self.steps += 1
                execute(self, word)
                position = word.next
            elif jumps is not None and word in jumps:
                self.word, self.halt, self.successors = word, IN_CYCLE, [word]
                return 0
            else:
                self.steps += 1
                position = jump(self, word)
                if self.halt != RUNNING:
                    return 0
                if not is_call(word):
                    jumps = jumps or []
                    jumps.append(word)
        self.halt = AT_END if position is None else AT_EXIT
        if position is not None:
            self.word, symbol, linkage = <tuple>position
            make_call(self, self.word, symbol, linkage, NULL, NULL)
        return 0

    cpdef int go_on(self, int way, int32_t most_steps) except -1:
        """Go past a branch whose outcome is known, to the successor with that index."""
        position, self.successors = self.successors[way], []
        self.halt, self.decisive = RUNNING, self.terms.no_value
        return self.run(position, most_steps)

    cdef bint may_return(self) except -1:
        """Under the ABI, nothing comes back from a last call, or from a jump out of a frame."""
        cdef Routine routine = self.context.routine
        if self.halt == AT_EXIT and is_indirect(self.word) and len(routine.labels):
            return self.stack_offset() in (0, NO_OFFSET)
        return self.halt != AT_END or not is_call(self.word) or not routine.rules.abi

    cdef int32_t stack_offset(self) except? -1:
        return frame_offset(self.value_of(self.context.convention.stack_pointer))

    cdef TermRef value_of(self, int unit) except NULL:
        cdef TermRef value = held(self, self.registers, unit)
        return value if value != NULL else unwritten(self, unit, self.latest)

    cdef TermRef read_before(self, const Call *call, int unit) except NULL:
        cdef TermRef value = held(self, call.registers, unit)
        return value if value != NULL else unwritten(self, unit, call.previous)

    cdef TermRef substitute(self, TermRef term) except NULL:
        """Restate a term about the state after this trace in terms of the state before it."""
        cdef TermRef result
        cdef int index
        if not term.flags & k.OPEN:
            return term
        if term.kind == k.REGISTER:
            return self.value_of(term.code)
        if term.kind == k.HISTORY:
            return self.histories[term.code]
        if term.stamp == self.stamp:
            return term.image
        if term.kind == k.CELL:
            result = self.context.memory.frame_view(self.histories[PRIVATE], term.code)
        elif term.kind == k.READ:
            result = self.substitute(term.args[0])
            result = self.context.memory.plain_read(
                result, self.substitute(term.args[1]), term.code, self
            )
        else:
            for index in range(term.count):
                self.terms.push(self.substitute(term.args[index]))
            result = self.terms.gathered(term.kind, term.code, term.count)
        term.stamp, term.image = self.stamp, result
        return result

    cdef void *origin_of(self, TermRef term) except? NULL:
        """Return the first word that made `term`, or NULL."""
        cdef int32_t index
        if self.origins is None:
            self.origins = KeyTable()
            for index in reversed(range(self.derived_count)):
                self.origins.put(self.derived[index].term, NULL, 0)[0] = index
        cdef const int64_t *found = self.origins.find(term, NULL, 0)
        return self.derived[found[0]].word if found != NULL else NULL

    cdef TermRef link(self) except NULL:
        return self.terms.unary(k.LINK, 0, self.histories[ORDERED])

    cdef TermRef load(self, TermRef address, int size) except NULL:
        if address != self.loaded_from or size != self.loaded_size:  # an effect may name it twice
            self.loaded = load(self, address, size)
            self.loaded_from, self.loaded_size = address, size
        return self.loaded


cdef inline int place_of(Trace trace, int unit) noexcept:
    cdef int width = trace.start.width
    cdef int place = unit if unit < LEAST_SLOT_UNIT else width + unit - LEAST_SLOT_UNIT
    return place if 0 <= place < (width if unit < LEAST_SLOT_UNIT else trace.start.size) else NONE


cdef inline TermRef held(Trace trace, const TermRef *registers, int unit) noexcept:
    cdef int place = place_of(trace, unit)
    return registers[place] if place != NONE else NULL


cdef inline int assign(Trace trace, int unit, TermRef value) except -1:
    cdef int place = place_of(trace, unit)
    if place == NONE:
        raise IndexError(unit)
    trace.registers[place] = value
    return 0


cdef TermRef unwritten(Trace trace, int unit, const Call *call) except NULL:
    cdef bint is_register = unit < LEAST_SLOT_UNIT
    if is_register and has(&trace.zeros, unit):
        return trace.terms.no_bits
    while is_register and call != NULL and has(&call.kept, unit):
        call = call.previous
    if call == NULL:
        return trace.terms.register_at(unit)
    if is_register and trace.side == NEW and has(&(<CallSummary>call.summary).spoilt, unit):
        return trace.terms.leaf(k.JUNK, trace.terms.code_of((<CallSummary>call.summary).callee))
    return trace.terms.unary(k.RESULT, unit, call.term)


cdef TermRef load(Trace trace, TermRef address, int size) except NULL:
    cdef Terms terms = trace.terms
    cdef Memory memory = trace.context.memory
    cdef int32_t offset = anchored_offset(trace, address)
    cdef int64_t slot = slot_at(offset, size)
    if offset != NO_OFFSET:
        if is_private(trace, slot):
            if trace.context.slot_units and (unit := trace.context.slot_units.get(slot)):
                return trace.value_of(unit)
            return terms.unary(k.FETCH, slot, memory.frame_view(trace.histories[PRIVATE], slot))
        if not memory.is_ordered:
            return memory.plain_read(trace.histories[ORDERED], address, size, trace)
        if trace.context.saves and slot in trace.context.saves:
            record(trace, NOTED, k.NOTE, 4 * size + RESTORES, address, NULL, NULL)
            return terms.unary(k.FETCH, slot, trace.histories[STORED])
    if trace.word.symbol is not None and not address.flags:
        if memory.is_constant(memory.extent(address, size)):
            trace.constant_loads = trace.constant_loads or []
            trace.constant_loads.append((trace.word, terms.view(address), size))
            return terms.unary(k.CONSTANT, size, address)
    cdef TermRef floor = floor_of(trace) if offset == NO_OFFSET else terms.no_value
    if memory.is_ordered:
        trace.events += 1
        return terms.unary(k.LOADED, 0, record(
            trace, ORDERED, k.ACCESS, 4 * size + LOADS, address, terms.no_value, floor
        ))
    record(trace, NOTED, k.NOTE, 4 * size + LOADS, address, floor, NULL)
    return memory.plain_read(trace.histories[ORDERED], address, size, trace)


cdef int store(Trace trace, TermRef address, int size, TermRef value) except -1:
    cdef Terms terms = trace.terms
    cdef int32_t offset = anchored_offset(trace, address)
    cdef int64_t slot = slot_at(offset, size)
    cdef TermRef floor = floor_of(trace) if offset == NO_OFFSET else terms.no_value
    if offset != NO_OFFSET and is_private(trace, slot):
        if trace.context.slot_units and (unit := trace.context.slot_units.get(slot)):
            assign(trace, unit, terms.operated(ZEXT, value, terms.constant(8 * size)))
        else:
            record(trace, PRIVATE, k.PUT, slot, value, NULL, NULL)
    elif trace.context.memory.is_ordered:
        take_effect(trace, 4 * size + STORES, address, value, floor)
    else:
        record(trace, ORDERED, k.WRITE, size, address, value, floor)
    return 0


cdef inline int32_t anchored_offset(Trace trace, TermRef address) noexcept:
    cdef int32_t offset = frame_offset(address)
    if offset == NO_OFFSET or base_unit(trace.word) == NONE:
        return NO_OFFSET
    if has(&trace.context.anchors, base_unit(trace.word)):
        return offset
    trace.has_leaked = True
    return NO_OFFSET


cdef bint is_private(Trace trace, int64_t slot) except -1:
    """Note an access to the frame, and return whether nothing else can see it."""
    reserve(&trace.accesses, &trace.access_room, trace.access_count + 1, sizeof(FrameAccess))
    trace.accesses[trace.access_count] = FrameAccess(<void *>trace.word, slot, trace.stack_offset())
    trace.access_count += 1
    return trace.context.is_private(slot)


cdef int take_effect(
    Trace trace, int64_t what, TermRef operand, TermRef value, TermRef floor
) except -1:
    """Record an ordered effect that is no load."""
    cdef TermRef access = record(trace, ORDERED, k.ACCESS, what, operand, value, floor)
    trace.events += 1
    if trace.context.saves and not trace.context.hides_saves:
        trace.histories[STORED] = access
    return 0


cdef TermRef floor_of(Trace trace) except NULL:
    """Return the stack pointer, if an access through a pointer could fall below it."""
    cdef Symbolic symbol = trace.word.symbol
    if trace.context.saves is None or (
        symbol is not None and base_of(trace.terms, symbol.term).kind == k.SYMBOL
    ):
        return trace.terms.no_value
    cdef TermRef pointer = trace.value_of(trace.context.convention.stack_pointer)
    return trace.terms.unary(k.FLOOR, trace.has_leaked != 0, pointer)


cdef TermRef record(
    Trace trace, int history, int kind, int64_t code, TermRef first, TermRef second, TermRef third
) except NULL:
    cdef TermRef args[4]
    args[0], args[1], args[2], args[3] = trace.histories[history], first, second, third
    trace.histories[history] = trace.terms.made(
        kind, code, args, 2 + (second != NULL) + (third != NULL)
    )
    note_origin(trace, trace.histories[history], trace.word)
    return trace.histories[history]


cdef inline int note_origin(Trace trace, TermRef term, Word word) except -1:
    reserve(&trace.derived, &trace.derived_room, trace.derived_count + 1, sizeof(Derived))
    trace.derived[trace.derived_count] = Derived(term, <void *>word)
    trace.derived_count += 1
    return 0


cdef int execute(Trace trace, Word word) except -1:
    if word.is_nop:
        if not (word.in_slot or word.is_promised_filler):
            trace.nops = trace.nops or {}
            trace.nops.setdefault((trace.events, trace.word), []).append(word)
        return 0
    cdef Effect effect = word.effect
    cdef Terms terms = trace.terms
    cdef const Assigned *assigned
    cdef TermRef result
    cdef int index, unit, part, base = base_unit(word)
    trace.word = word
    if is_barrier(word):
        return make_barrier(trace, word)
    # A relocation may move an access to any address.
    if word.is_inline or word.is_watched or (word.relocation is not None and effect.base != NONE):
        make_barrier(trace, word)
    if effect.base != NONE:  # saves and reloads may have moved far, or gone
        trace.progress += (
            not has(&trace.context.anchors, base) or frame_offset(trace.value_of(base)) == NO_OFFSET
        )
    if effect.loads:
        trace.loaded_from = NULL
    cdef int32_t results = terms.stacked_count  # they stay on the stack, from here on
    for index in range(effect.write_count):
        terms.push(computed(trace, &effect.writes[index].value, word.operand))
    if not trace.has_leaked:
        watch_frame(trace, word, terms.stacked[results] if effect.write_count == 1 else NULL)
    if word.is_hint:
        hint(trace, word)
    if word.relocation is not None or effect.has_extras:
        relocate(trace, word, results)
    if word.may_use_pointer:
        read_pointers(trace, word, results)
    if effect.traps or effect.raises_flags:
        side_effect(trace, word, results)
    for index in range(effect.store_count):
        assigned = &effect.stores[index]
        result = computed(trace, &assigned.address, word.operand)
        store(trace, result, assigned.position, computed(trace, &assigned.value, word.operand))
    for index in range(effect.write_count):
        assigned, result = &effect.writes[index], terms.stacked[results + index]
        unit = unit_at(effect, word.operand, assigned.position)
        if has(&trace.context.exposed, unit) and result != trace.value_of(unit):
            record(trace, NOTED, k.NOTE, 4 * unit + SETS, result, NULL, NULL)
        note_origin(trace, result, word)
        for part in range(effect.spans[assigned.position]):
            if not has(&trace.zeros, unit + part):
                assign(trace, unit + part, (
                    terms.unary(k.PIECE, part, result) if effect.spans[assigned.position] > 1
                    else result
                ))
    terms.stacked_count = results
    trace.strays = without(trace.strays, word.written)
    return 0


cdef inline void watch_frame(Trace trace, Word word, TermRef result) noexcept:
    """Notice when a pointer into the frame is used other than as a base or to make a frame."""
    cdef int index, position, unit
    cdef TermRef value
    cdef bint is_copied
    for index in range(word.effect.input_count):
        position = word.effect.inputs[index]
        unit = unit_at(word.effect, word.operand, position)
        value = held(trace, trace.registers, unit)
        if value != NULL and frame_offset(value) != NO_OFFSET:
            is_copied = result != NULL and frame_offset(result) != NO_OFFSET
            is_copied &= within(word.written, trace.context.convention.frame_pointers)
            trace.has_leaked |= not (is_copied or position == word.effect.base)
            if is_copied and has(&word.written, trace.context.convention.stack_pointer):
                trace.has_leaked |= frame_offset(result) > 0  # the frame is given up
        elif has(&trace.strays, unit):
            trace.has_leaked = True


cdef TermRef joined_inputs(Trace trace, Word word, int kind) except NULL:
    """Return its registers and its immediates. OPERANDS is only for two."""
    cdef int32_t start = trace.terms.stacked_count
    cdef int index, unit, extra
    cdef Effect effect = word.effect if word is not None else None
    for index in range(effect.input_count if effect is not None else 0):
        unit = unit_at(effect, word.operand, effect.inputs[index])
        for extra in range(effect.spans[effect.inputs[index]]):
            trace.terms.push(trace.value_of(unit + extra))
    for index in range(effect.count if effect is not None else 0):
        if is_immediate(word, index):
            trace.terms.push(word.operand[index])
    cdef int count = trace.terms.stacked_count - start
    return trace.terms.gathered(kind if count == 2 else k.JOINED, 0, count)


cdef int hint(Trace trace, Word word) except -1:
    """Its registers are not values but part of its name, and it speaks of the next word."""
    cdef Word subject = None if word.in_slot else word.next, earlier = trace.code.before(word)
    while subject is not None and subject.in_shadow:
        subject = subject.next
    about = subject and subject.effect, earlier is not None and is_barrier(earlier)
    cdef int64_t what = trace.terms.code_of(("hint", word.effect, word.operands, about))
    return take_effect(trace, what, joined_inputs(trace, subject, k.JOINED), NULL, NULL)


cdef int relocate(Trace trace, Word word, int32_t results) except -1:
    """The linker may rewrite this word, so only the same word gives the same results."""
    cdef Terms terms = trace.terms
    cdef int64_t what = terms.code_of((word.effect, word.relocation, word.immediates))
    cdef int32_t index
    if word.relocation is not None or not word.effect.write_count:
        record(trace, NOTED, k.NOTE, what, joined_inputs(trace, word, k.JOINED), NULL, NULL)
    for index in range(results, results if word.is_jump else terms.stacked_count):
        terms.stacked[index] = terms.unary(k.RELOCATED, what, terms.stacked[index])
    return 0


cdef int read_pointers(Trace trace, Word word, int32_t results) except -1:
    """Its address depends on the global or thread pointer, if the routine changes that."""
    cdef Terms terms = trace.terms
    cdef Setting context = trace.context
    cdef RegisterSet changed = common(context.routine.own_writes, context.convention.pointers)
    cdef TermRef pointer
    cdef int32_t index, unit
    for unit in word.uses:  # what was added to the upper half goes with it
        pointer = trace.value_of(unit)
        if pointer.kind == k.OFFSET and (word.effect.base == NONE or unit == base_unit(word)):
            record(trace, NOTED, k.NOTE, terms.code_of("upper half"), pointer, NULL, NULL)
    while (unit := pop_unit(&changed)) != NONE:
        pointer = trace.value_of(unit)
        is_literal = word.symbol is not None and word.symbol.detail in trace.code.literals
        if word.effect.base != NONE and not is_literal:
            record(trace, NOTED, k.NOTE, terms.code_of(("pointer", unit)), pointer, NULL, NULL)
        for index in range(results, terms.stacked_count):
            terms.stacked[index] = terms.pair(k.JOINED, 0, terms.stacked[index], pointer)
    return 0


cdef int side_effect(Trace trace, Word word, int32_t results) except -1:
    cdef Terms terms = trace.terms
    cdef int64_t what = terms.code_of(("row", word.effect.mnemonic))
    cdef TermRef operands
    if word.effect.raises_flags:
        operands = terms.made(k.JOINED, 0, terms.stacked + results, word.effect.write_count)
        record(trace, NOTED, k.NOTE, what, operands, NULL, NULL)
    if word.effect.traps:
        operands = joined_inputs(trace, word, k.OPERANDS if word.effect.commutes else k.JOINED)
        take_effect(trace, what, operands, NULL, NULL)
    return 0


cdef bint is_swap_of_inline_code(Word word) except -1:
    """Whether its slot could as well come first, as it does before the assembler has moved it."""
    cdef Word slot = word.next
    if not word.has_slots or slot is None or not (word.is_inline or slot.is_inline):
        return False
    return not (
        slot.is_nop or slot.is_jump or is_barrier(slot) or slot.is_watched or word.is_watched
        or overlap(slot.written, unite(word.read, word.written)) or overlap(slot.read, word.written)
    )


cdef object jump(Trace trace, Word word):
    cdef Effect effect = word.effect
    cdef Terms terms = trace.terms
    cdef TermRef condition = terms.no_value, pointer = terms.no_value, test = terms.no_value
    cdef Word last = word
    cdef Call *call
    if is_swap_of_inline_code(word):
        last = word.next
        execute(trace, last)
    trace.word, trace.loaded_from = word, NULL  # it may load its destination
    if effect.has_condition:
        condition = computed(trace, &effect.condition, word.operand)
    if is_indirect(word):
        pointer = computed(trace, &effect.destination, word.operand)
    execute(trace, word)
    cdef TermRef link = trace.value_of(word.link_unit) if is_call(word) else NULL
    while word.has_slots and last.next is not None and last.index - word.index < trace.code.slots:
        last = last.next
        execute(trace, last)
    trace.word = word
    if word.is_conditional and (is_call(word) or is_indirect(word)):
        test = terms.unary(k.JOINED, 1 + effect.is_negative, condition)
    if is_call(word):
        link = link if trace.value_of(word.link_unit) == link else NULL
        call = make_call(trace, word, word.symbol, word.linkage, pointer, test)
        call.skipped = word.link_unit if link != NULL else NONE
        return None if trace.context.routine.ends_with(word, last.next) else last.next
    if is_indirect(word):
        # An indirect jump with a condition is not modelled, beyond that it is kept.
        trace.halt, trace.decisive = AT_JUMP, pointer
        if word.is_conditional:
            trace.decisive, trace.successors = terms.pair(k.JOINED, 0, pointer, test), [last.next]
        return None
    destination = <object>word.destination
    if word.linkage or destination is None:
        destination = word, word.symbol, word.linkage
    if word.is_conditional:
        trace.halt, trace.decisive = AT_BRANCH, condition
        trace.successors = (
            [last.next, destination] if effect.is_negative else [destination, last.next]
        )
    return destination


cdef Call *make_call(
    Trace trace, Word word, Symbolic symbol, int64_t linkage, TermRef pointer, TermRef test
) except NULL:
    """Without a `pointer` and a `test`, which may both be nothing, it is a tail call."""
    cdef Routines routines = trace.context.routines
    cdef Routine routine = trace.context.routine
    cdef AbiUnits abi = routines.convention
    cdef Terms terms = trace.terms
    cdef bint is_named = symbol is not None and symbol.term.kind == k.SYMBOL
    cdef str name = symbol.detail if is_named else routines.callee_name(word)
    cdef bint is_irregular = pointer != NULL and routines.is_irregular(word)
    if symbol is not None and not is_named and trace.code.code_named(symbol.term):  # `f + 4`
        is_irregular = True
    cdef CallSummary summary = routines.summary(name, routine.rules, is_irregular)
    cdef TermRef key = terms.pair(
        k.JOINED, linkage, symbol.term if symbol is not None else terms.no_value,
        terms.constant(word.link_unit) if pointer != NULL else terms.no_value,
    )
    cdef int32_t inputs = terms.stacked_count
    if pointer != NULL:
        terms.push(pointer)
        terms.push(test)
    elif abi.return_address != NONE:
        terms.push(trace.value_of(abi.return_address))
    cdef Call *call = new_call(trace, word, key, summary)
    cdef RegisterSet reads = summary.reads
    call.is_indirect = not name and symbol is None and routine.rules.abi
    if call.is_indirect and pointer == NULL and trace.stack_offset() in (0, NO_OFFSET):
        call.may_return, reads = True, unite(reads, without(abi.results, routine.rules.scratch))
    # It returns with the stack pointer that it got, so what it takes that from has not changed.
    call.kept = unite(summary.kept, frame_addresses(trace, routine.stack_holders))
    cross(trace, call, inputs, reads)
    return call


cdef RegisterSet frame_addresses(Trace trace, RegisterSet units) noexcept:
    cdef RegisterSet found = no_registers()
    cdef TermRef value
    cdef int unit
    while (unit := pop_unit(&units)) != NONE:
        value = held(trace, trace.registers, unit)
        if value != NULL and frame_offset(value) != NO_OFFSET:
            add_unit(&found, unit)
    return found


cdef int make_barrier(Trace trace, Word word) except -1:
    cdef AbiUnits abi = trace.context.convention
    cdef Terms terms = trace.terms
    cdef Word slot = word.next
    if word.effect is not None:  # inline assembly is pinned where it is, and has its usual effect
        what = word.effect, word.operands if word.effect.is_barrier else (), word.is_watched
    elif values := trace.code.values(word.number):
        what = word.text.split()[0].lower(), *values
    else:
        what = "".join(word.text.split()),
        if word.is_instruction and trace.code.slots and word.reorders:
            what += "the assembler fills its slot",
        elif word.is_instruction and trace.code.slots and slot is not None and slot.routine is None:
            what += slot.effect, slot.immediates, tuple(slot.uses)  # it may be a jump
    cdef TermRef key = terms.leaf(k.JOINED, terms.code_of(("barrier", what, word.relocation)))
    cdef int32_t inputs = terms.stacked_count
    for unit in word.uses if is_barrier(word) else ():
        terms.push(trace.value_of(unit))
        trace.has_leaked |= frame_offset(trace.value_of(unit)) != NO_OFFSET
    cdef Call *call = new_call(trace, word, key, trace.context.routines.barrier)
    call.is_barrier = True
    call.kept = frame_addresses(trace, without(abi.frame_pointers, word.written))
    cross(trace, call, inputs, without(abi.everything, call.kept))
    trace.has_leaked |= word.effect is None or overlap(trace.strays, word.read)
    return 0


cdef Call *new_call(Trace trace, Word word, TermRef key, CallSummary summary) except NULL:
    cdef Call *call = <Call *>trace.terms.arena.take(sizeof(Call))
    call.word, call.summary, call.key, call.skipped = <void *>word, <void *>summary, key, NONE
    call.registers, call.previous = trace.registers, trace.latest
    memcpy(call.histories, trace.histories, sizeof(call.histories))
    call.term = trace.terms.fresh(k.CALL, <size_t>call, NULL, 0)
    call.term.image = call.histories[ORDERED]  # what is EARLIER
    return call


cdef int cross(Trace trace, Call *call, int32_t inputs, RegisterSet visible) except -1:
    """Go on after `call`. Its inputs are on the stack, from `inputs` on."""
    cdef CallSummary summary = <CallSummary>call.summary
    cdef Terms terms = trace.terms
    cdef int unit, stack_pointer = trace.context.convention.stack_pointer
    cdef int32_t floor = trace.stack_offset()
    trace.has_leaked |= overlap(trace.strays, visible)
    trace.strays = common(
        trace.strays, unite(call.kept, without(summary.untouched, summary.undefined))
    )
    renew_registers(trace, call.registers)
    for unit in range(trace.start.width):
        if trace.registers[unit] == NULL:
            continue
        if frame_offset(trace.registers[unit]) != NO_OFFSET:
            trace.has_leaked |= unit != stack_pointer and has(&visible, unit)
            if not has(&call.kept, unit) and (
                unit == stack_pointer or not has(&summary.undefined, unit)
            ):
                add_unit(&trace.strays, unit)
        if not has(&call.kept, unit):
            trace.registers[unit] = NULL
    call.input_count = terms.stacked_count - inputs
    # Any slot may be an argument, to be read or changed.
    for slot, unit in trace.context.slot_units.items():
        if floor != NO_OFFSET and slot_start(slot) < floor:  # no argument, but it may survive
            assign(trace, unit, terms.pair(k.FETCH, slot, call.term, trace.value_of(unit)))
        elif slot in trace.context.lasting:
            assign(trace, unit, trace.value_of(unit))
        else:
            terms.push(trace.value_of(unit))
            assign(trace, unit, terms.unary(k.FETCH, slot, call.term))
    call.slot_count = terms.stacked_count - inputs - call.input_count
    cdef size_t size = (terms.stacked_count - inputs) * sizeof(TermRef)
    call.inputs = <TermRef *>terms.arena.take(size)
    if size:
        memcpy(call.inputs, terms.stacked + inputs, size)
    terms.stacked_count = inputs
    for unit in range(HISTORIES):
        trace.histories[unit] = call.term
    trace.events += 1
    trace.progress += CALL_WEIGHT
    trace.latest = call
    return note_origin(trace, call.term, <Word>call.word)
