"""Following a value of BEFORE backwards to the words that may have made it.

It is followed through copies and frame slots, and into callers and callees.
"""

cimport cython
from libc.stdint cimport int64_t
from libc.stdlib cimport free

from pysched.base.registers cimport (
    NONE, RegisterSet, common, has, is_empty, no_registers, unite, without,
)
from pysched.base.storage cimport reserve
from pysched.tables.target cimport AND, EQ, GEU, NUMBER, OR, SELECT, SEXT, SUB
from pysched.verifier.control_flow cimport has_one_way_in
from pysched.verifier.effects cimport unit_at
from pysched.verifier.terms cimport (
    CELL, JOINED, LOW, OFFSET, PART, REGISTER, Terms, addend_of, base_of,
)
from pysched.verifier.words cimport base_unit, is_call, is_immediate, loads, stores


cdef enum:
    LOWEST_SLOT = 256  # bytes below the stack pointer, so that a search ends
    HIGHEST = 65536    # and above it


@cython.final
cdef class Lineage:
    def __init__(self, Routines routines):
        self.routines, self.code, self.flow = routines, routines.before, routines.flow
        self.abi, self.exits, self.changed, self.frames = routines.convention, {}, {}, {}
        self.entry_modifiers = {  # by name and by number, as a term may have either
            key
            for number, each in enumerate(self.code.program.target.model.isa.modifiers, 1)
            if each.names_entry
            for key in (each.name, number)
        }

    def __dealloc__(self):
        free(self.pending)

    cdef list origins(self, list uses, KeyTable seen=None):
        """It takes no path that may never run, since a register can hold anything there."""
        cdef list found = []
        cdef Word word
        cdef TermRef holder
        cdef int32_t edge, start = self.count
        seen = KeyTable() if seen is None else seen
        seek_all(self, uses)
        while self.count > start:
            self.count -= 1
            word, holder = <Word>self.pending[self.count].word, self.pending[self.count].holder
            if not seen.add(<void *>word, holder, 0):
                continue
            edge = self.flow.ends[word.serial].first_in
            while edge != NONE:
                if not self.flow.is_doubtful(&self.flow.edges[edge]):
                    come_from(self, self.code.words[self.flow.edges[edge].source], holder, found)
                edge = self.flow.edges[edge].next_in
            if word.head is not word:
                continue
            if holder.kind == REGISTER:
                found.append(holder.code)
            if holder.code != self.abi.return_address if holder.kind == REGISTER else (
                stack_offset(holder) >= 0  # it is an argument
            ):
                for last in self.flow.callers.get(word, ()):
                    step_back(self, last, holder, found)
        return found

    cdef list sources(self, list uses):
        """Return the origins, and those of all that goes into their arithmetic."""
        seen, every = KeyTable(), []
        while found := self.origins(uses, seen):
            every += found
            uses = uses_of([word for word in words_among(found) if self.is_arithmetic(word)])
        return every

    cdef list chosen_by(self, Word word):
        """Return the registers that a word copies or chooses among, if that is all it does."""
        cdef TermRef result = self.code.result(word)
        if (result.args[0] if result.kind == SEXT else result).kind == REGISTER:
            return word.uses
        if result.kind == SELECT:
            arms = self.code.terms.view(result).args[1:]
            if {arm.op for arm in arms} <= {"register", "number"}:
                return [arm.detail for arm in arms if arm.op == "register"]
        uses = word.uses if result.kind in (AND, OR) else []
        for mask in uses if len(uses) == 2 else ():
            if is_mask(self, word, mask, result.kind):  # it gives its other operand, or a constant
                return [unit for unit in uses if unit != mask]
        return None

    cdef bint names_entry(self, Word word) except -1:
        """Whether it names its symbol's entry in the global offset table."""
        cdef TermRef half = half_in(word)
        return half != NULL and not self.entry_modifiers.isdisjoint(
            self.code.terms.subject_of(half)[:2]
        )

    cdef bint makes_address(self, Word word) except -1:
        """Whether it has a half of an address. A low half that has no upper one is an offset."""
        cdef TermRef half = half_in(word)
        cdef Word each
        if half == NULL or half.kind == PART:
            return half != NULL
        if self.uppers is None:
            self.uppers = {
                <size_t>base_of(self.code.terms, half_in(each).args[0]) for each in self.code.words
                if each.symbol is not None and half_in(each) != NULL and half_in(each).kind == PART
            }
        return <size_t>base_of(self.code.terms, half.args[0]) in self.uppers

    cdef Symbolic variable_of(self, Word access):
        """Return what an access names, or the word that has just made its pointer does."""
        cdef Symbolic name = None if self.names_entry(access) else address_named(access)
        if half_in(access) != NULL or name is not None or base_unit(access) == NONE:
            return name
        cdef Word maker = writer_of(self.flow, access, base_unit(access))
        if maker is None or (loads(maker) and not self.names_entry(maker)):
            return None
        offset = sum([each.detail for each in access.immediates if each.op == "number"])
        return address_named(maker) and self.code.terms.plus(address_named(maker), offset)

    cdef bint is_arithmetic(self, Word word) except -1:
        if is_empty(word.read) or word.is_jump or loads(word) or self.makes_address(word):
            return False
        return not compares(self.code.result(word))

    cdef TermRef slot_of(self, Word access) except? NULL:
        cdef Terms terms = self.code.terms
        cdef int index, count = 0, base = base_unit(access)
        if not has(&self.abi.frame_pointers, base):
            return NULL
        distance = 0 if base == self.abi.stack_pointer else frame_distance(self, access.head, base)
        if distance is None:
            return NULL
        for index in range(access.effect.count):
            if is_immediate(access, index):
                terms.push(access.operand[index])
                count += 1
        if count == 1:
            terms.stacked_count -= 1
            return terms.shifted(terms.stacked[terms.stacked_count], distance)
        return terms.gathered(JOINED, 0, count) if count else terms.constant(distance)


cdef object frame_distance(Lineage search, Word head, int unit):
    """Return how far above the stack pointer a function sets its frame pointer, or None."""
    cdef Terms terms = search.code.terms
    cdef Word word
    cdef TermRef result
    if head not in search.frames:
        distances = set()
        for word in search.routines.functions[head]:
            if has(&word.written, unit) and not loads(word):
                result = search.code.result(word)
                is_frame = base_of(terms, result) == terms.register_at(search.abi.stack_pointer)
                distances.add(addend_of(result) if is_frame else None)
        search.frames[head] = distances.pop() if len(distances) == 1 else None
    return search.frames[head]


cdef inline int seek(Lineage search, Word word, TermRef holder) except -1:
    reserve(&search.pending, &search.room, search.count + 1, sizeof(Sought))
    search.pending[search.count] = Sought(<void *>word, holder)
    search.count += 1
    return 0


cdef int seek_all(Lineage search, list uses) except -1:
    for word, holder in uses:
        seek(search, word, (<Symbolic>holder).term)
    return 0


cdef inline int64_t stack_offset(TermRef holder) noexcept:
    """Return how far above the stack pointer a slot lies, or else a negative number."""
    return holder.code if holder.kind == NUMBER else -LOWEST_SLOT


cdef int come_from(Lineage search, Word last, TermRef holder, list found) except -1:
    cdef AbiUnits abi = search.abi
    cdef int unit = holder.code if holder.kind == REGISTER else NONE
    cdef Word callee
    cdef RegisterSet changed
    if search.flow.ends[last.serial].ends_call and unit not in (NONE, abi.return_address):
        callee = (<Word>search.flow.calls[last]).destination
        if callee is not None and not has(&abi.reserved, unit):
            exits, changed = exits_of(search, callee.head), search.changed[callee.head]
            for each in exits if has(&abi.results, unit) or has(&changed, unit) else ():
                step_back(search, each, holder, found)
        if has(&abi.results, unit):
            found.append(unit)
            return 0
    return step_back(search, last, holder, found)


cdef list exits_of(Lineage search, Word head):
    """Return the returns that a function may end in. Note the registers that it leaves changed."""
    cdef RegisterSet written = no_registers(), reloaded = no_registers()
    cdef Word word, later
    cdef int32_t edge
    if head in search.exits:
        return search.exits[head]
    heads, exits = [head], []
    for each in heads:
        exits += search.flow.returns.get(each, [])
        for word in <list>search.routines.functions[each]:
            written = unite(written, word.written)
            if loads(word):
                reloaded = unite(reloaded, word.written)
            elif is_call(word) and word.link_unit != search.abi.return_address:
                reloaded = search.abi.everything  # by a routine that makes the frame
            onward = [search.flow.tail_calls.get(word)]
            edge = search.flow.ends[word.serial].first_out
            while edge != NONE:
                onward.append(search.code.words[search.flow.edges[edge].goal])
                edge = search.flow.edges[edge].next_out
            for later in onward:
                if later is not None and later.head is not each and later.head not in heads:
                    heads.append(later.head)
    search.changed[head] = without(written, common(reloaded, search.abi.preserved))
    search.exits[head] = exits
    return exits


cdef int step_back(Lineage search, Word word, TermRef holder, list found) except -1:
    cdef Terms terms = search.code.terms
    cdef TermRef result
    if word.copies is not None:
        return seek_all(search, before_copies(search, word, holder))
    if holder.kind != REGISTER:
        if stores(word) and search.slot_of(word) == holder:
            return seek_all(search, values_stored([word]))
        if not has(&word.written, search.abi.stack_pointer):
            return seek(search, word, holder)
        result = search.code.result(word)  # it may make the frame, or give it up
        if base_of(terms, result) == terms.register_at(search.abi.stack_pointer):
            if holder.kind == NUMBER and -LOWEST_SLOT < holder.code + addend_of(result) < HIGHEST:
                seek(search, word, terms.shifted(holder, addend_of(result)))
        return 0
    if not has(&word.written, holder.code):
        return seek(search, word, holder)
    if (units := search.chosen_by(word)) is not None:
        return seek_all(search, [use_of(word, unit) for unit in units])
    found.append(word)
    if loads(word) and search.slot_of(word) != NULL:
        seek(search, word, search.slot_of(word))
    elif search.makes_address(word) and not loads(word):  # the other half of the address
        seek_all(search, uses_of([word]))
    return 0


cdef list before_copies(Lineage search, Word word, TermRef holder):
    cdef Terms terms = search.code.terms
    cdef Symbolic pointer = terms.view(terms.register_at(search.abi.stack_pointer))
    if holder.kind != REGISTER:
        pointer = word.copies.get(pointer, pointer)
        holder = terms.unary(CELL, 0, terms.shifted(pointer.term, stack_offset(holder)))
    uses = holding(word, [word.copies.get(terms.view(holder), terms.view(holder))])
    return [use for use in uses if use[1].op == "register" or abs(use[1].detail) < LOWEST_SLOT]


cdef bint is_mask(Lineage search, Word word, int unit, int kind) except -1:
    """Whether an operand of an `and` or `or` was made in one step from a comparison."""
    cdef Word test, step = writer_of(search.flow, word, unit)
    if step is None or len(step.uses) != 1 or loads(step):
        return False
    cdef TermRef spread = search.code.result(step)
    # For an `or`, it must turn 0 and 1 into all ones and none, rather than into an offset.
    if not (kind == AND or spread.kind == SUB or (spread.kind == OFFSET and spread.code == -1)):
        return False
    test = writer_of(search.flow, step, step.uses[0])
    return test is not None and compares(search.code.result(test))


cdef Word writer_of(ControlFlow flow, Word word, int unit):
    """Return what last wrote a register, if straight code leads from there to `word`."""
    while word.index and has_one_way_in(flow, word.serial) and (
        flow.edges[flow.ends[word.serial].first_in].source == word.serial - 1
    ):
        word = flow.code.before(word)
        if has(&word.written, unit):
            return word
    return None


cdef bint compares(TermRef term) noexcept:
    return EQ <= term.kind <= GEU


cdef list words_among(list origins):
    return [each for each in dict.fromkeys(origins) if isinstance(each, Word)]


cdef tuple use_of(Word word, int unit):
    return word, word.code.terms.view(word.code.terms.register_at(unit))


cdef list uses_of(words):
    cdef Word word
    uses = []
    for word in words:
        if word.copies is None:
            uses += [use_of(word, unit) for unit in word.uses]
        elif word.is_jump:
            uses += holding(word, [word.copies[None]])
        else:
            kept = [value for goal, value in word.copies.items() if goal and goal.op == "cell"]
            uses += holding(word, kept)
    return uses


cdef list holding(Word word, list places):
    """Return the registers and slots among `places`, as they are before `word`."""
    cdef Symbolic place
    return [
        (word, word.code.terms.number(addend_of(place.term.args[0])) if place.args else place)
        for place in places if place.term.kind == REGISTER or place.term.kind == CELL
    ]


cdef list values_stored(stores):
    cdef Word word
    cdef int index, position
    uses = []
    for word in stores:
        if word.copies is not None:
            uses += uses_of([word])
            continue
        for index in range(word.effect.input_count):
            position = word.effect.inputs[index]
            unit = unit_at(word.effect, word.operand, position)
            if position != word.effect.base and has(&word.read, unit):
                uses.append(use_of(word, unit))
    return uses


cdef Symbolic address_named(Word word):
    """Return the address that a word names, be it through the label on its other half."""
    cdef TermRef half = half_in(word) if word.symbol is None else NULL
    return word.code.terms.view(half.args[0]) if half != NULL and half.kind == LOW else word.symbol


cdef TermRef half_in(Word word) noexcept:
    """Return its operand that is a part of an address, or NULL."""
    cdef int index
    for index in range(word.effect.count if word.effect is not None else 0):
        if word.operand[index].kind in (PART, LOW) and is_immediate(word, index):
            return word.operand[index]
    return NULL
