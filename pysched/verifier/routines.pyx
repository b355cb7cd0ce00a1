"""The places where code can be entered, and what a call to each may do to registers."""

cimport cython
from libc.stdint cimport int32_t

from pysched.base.registers cimport (
    NONE, common, drop_unit, has, is_empty, no_registers, unite, within, without,
)
from pysched.program cimport program as p
from pysched.verifier.terms cimport SYMBOL, Symbolic, subterms
from pysched.verifier.words cimport base_unit, goes_on, is_barrier, is_call, stores, units_in

BEFORE, AFTER = SIDES = OLD, NEW

cdef enum:
    TAKEN = p.TAKEN_BY_CODE | p.TAKEN_BY_DATA

cdef set RETURNS_TWICE = {"setjmp", "sigsetjmp", "savectx", "vfork", "getcontext"}


@cython.final
cdef class Routine:
    """A pair of entry points with one name: a function, or a label that unknown code may reach."""

    def __init__(self, str name, tuple entries, Rules rules, Terms terms):
        self.name, self.entries, self.rules = name, entries, rules
        self.title = name or "the code at the top of its section"
        self.terms = Terms(terms.bits, terms)
        self.labels, self.words, self.callees = [], ([], []), (set(), set())
        self.other_entries = []

    cdef bint ends_with(self, Word call, Word following) except -1:
        """Under the ABI, no function runs into the next with its frame still there."""
        if not (self.rules.abi and self.saves_link) or call.is_conditional:
            return False
        while following is not None and following.is_nop and following.routine is None:
            following = following.next
        return following is None or following.routine is not None

    @property
    def reached(self):
        """The words of each version, without delay slots."""
        if self._reached is None:
            self._reached = set(self.words[OLD]), set(self.words[NEW])
        return self._reached

    @property
    def size(self):
        return len(self.words[OLD]) + len(self.words[NEW])

    @property
    def has_same_branches(self):
        """Whether both versions have as many conditional branches."""
        ours, theirs = [sum([each.is_conditional for each in words]) for words in self.words]
        return ours == theirs

    @property
    def may_be_unrolled(self):
        """Whether BEFORE has a loop, or AFTER has other branches."""
        cdef Word word
        for word in self.words[OLD]:
            if word.destination is not None and not is_call(word):
                if word.destination.number <= word.number:
                    return True
        return not self.has_same_branches


@cython.final
cdef class CallSummary:
    pass


@cython.final
cdef class Routines:
    """Finds the routines of BEFORE, and their namesakes in AFTER."""

    def __init__(self, Version before, Version after, Rules rules):
        cdef Routine routine
        cdef Word head
        cdef Version code
        self.codes, self.before, self.after = (before, after), before, after
        self.convention = AbiUnits(before.program.target, before.effects.plain)
        self.missing, self.landings, self.by_entry, self.functions = [], [], {}, {}
        self.summaries, self.delays, self.cases = {}, {}, set()
        self.barrier = CallSummary.__new__(CallSummary)
        self.barrier.reads = self.convention.everything
        self.written = unite(before.written, after.written)
        tracked = units_in(unite(self.written, self.convention.savable))
        self.width = max([0, self.convention.stack_pointer] + tracked) + 1
        mark_functions(self)
        for code in self.codes:
            pragmas = statements_with(code, "inline-asm")
            if rules.inline_asm or pragmas:
                from pysched.verifier.stretches import admit_inline_assembly

                admit_inline_assembly(code, rules.inline_asm, pragmas)
        self.meant = mark_pinned(before), mark_pinned(after)
        self.flow = ControlFlow(before, self.functions, self.convention.return_address)
        read_pragmas(self, rules)
        for head in self.functions:
            add_routine(self, head.routine or "", head)
        find_moved_callees(self)
        self.versions = [
            (routine, self.functions[head], body_from(routine.entries[NEW]))
            for head, routine in self.by_entry.items()
        ]
        for routine in list(self.by_entry.values()):
            explore(self, routine)
        add_other_entries(self)
        close_writes(list(self.by_entry.values()))
        self.taken = [routine for routine in self.by_entry.values() if routine.is_taken]

    def discard(self):
        """Break the circles among its words, since collecting them takes longer than the proof."""
        cdef Version code
        cdef Word word
        cdef Routine routine
        for routine in self.by_entry.values():
            routine.callees = routine.words = routine.entries = routine._reached = None
        for code in self.codes:
            for word in code.words:
                word.code = word.head = word.next = word.destination = None

    def switches(self):
        """Return the cases of each function that has several, with one routine for them all.

        They share most of their code, and where there are no promises, one proof can serve.
        """
        cdef Routine case, whole
        groups, found = {}, []
        for case in self.landings:
            if not case.is_irregular:
                groups.setdefault((<Word>case.entries[OLD]).head, []).append(case)
        for cases in [each for each in groups.values() if len(each) > 1]:
            case = cases[0]
            whole = Routine(case.name, case.entries, case.rules, self.before.terms)
            whole.stack_holders = case.stack_holders
            whole.other_entries = [each.entries for each in cases[1:]]
            whole.words = tuple([distinct(cases, side, self.codes[side]) for side in SIDES])
            for case in cases:
                whole.own_writes = unite(whole.own_writes, case.own_writes)
            found.append((cases, whole))
        return found

    def passed(self):
        return units_in(self.convention.arguments)

    def seen_at_exit(self, Routine routine):
        return units_in(self.live_at_exit(routine.rules))

    def function_at(self, int side, Word word):
        """Return the first word in BEFORE of the function that a word of either version is in."""
        if side == OLD:
            return word.head
        for _, ours, theirs in self.versions:
            if (<Word>theirs[0]).serial <= word.serial <= (<Word>theirs[-1]).serial:
                return ours[0]

    cdef Routine named(self, str name):
        return self.by_entry.get(self.before.word_at.get(name))

    cdef str callee_name(self, Word call):
        if call.symbol is not None:
            return call.symbol.detail if call.symbol.term.kind == SYMBOL else ""
        return call.relocation.rpartition(",")[2] if call.relocation is not None else ""

    cdef bint is_irregular(self, Word call) except -1:
        if is_call(call) and (
            call.link_unit != self.convention.return_address or call.is_conditional
        ):
            return True
        return self.callee_name(call).startswith(self.convention.irregular_calls)

    cdef RegisterSet free(self, Rules rules) noexcept:
        """Return the registers that a function with these rules may overwrite."""
        cdef RegisterSet free = rules.scratch
        if rules.abi and not rules.wipes:
            free = unite(free, self.convention.temporaries)
        return without(without(free, rules.reserve), self.convention.stack)

    cdef RegisterSet may_differ(self, Routine routine, RegisterSet units) noexcept:
        """Where all registers are the same at every entry and call, only a write can part them."""
        return common(units, self.written if self.has_promises else routine.own_writes)

    cdef RegisterSet live_at_exit(self, Rules rules) noexcept:
        cdef RegisterSet live = without(self.convention.everything, self.free(rules))
        return unite(live, without(self.convention.results, rules.scratch)) if rules.abi else live

    cdef CallSummary summary(self, str name, Rules rules, bint is_irregular):
        key = name, rules, is_irregular
        found = self.summaries.get(key)
        if found is None:
            found = self.summaries[key] = summarise(self, name, rules, is_irregular)
        return found


cdef list distinct(list routines, int side, Version code):
    cdef Routine routine
    cdef Word word
    code.visits += 1
    words = []
    for routine in routines:
        for word in <list>routine.words[side]:
            if word.visit != code.visits:
                word.visit = code.visits
                words.append(word)
    return words


cdef CallSummary summarise(Routines routines, str name, Rules rules, bint is_irregular):
    cdef Routine callee = routines.named(name)
    cdef AbiUnits abi = routines.convention
    cdef CallSummary call = CallSummary.__new__(CallSummary)
    cdef RegisterSet free = routines.free(rules), theirs, loose
    cdef RegisterSet outputs = unite(abi.reserved, without(rules.reserve, abi.preserved))
    call.callee, call.reads = callee, abi.everything
    if is_irregular or (callee is not None and callee.is_irregular):
        return call
    if rules.abi:
        call.reads = unite(unite(abi.reserved, rules.reserve), without(abi.temporaries, free))
        if callee is None or callee.is_replaceable:
            call.reads = unite(call.reads, abi.arguments)
        if callee is not None and not callee.rules.abi:
            call.reads = unite(call.reads, abi.preserved)
        call.kept, outputs = without(abi.preserved, rules.reserve), unite(outputs, abi.results)
    else:
        call.reads = unite(without(abi.everything, free), abi.arguments)
    call.reads, call.kept = unite(call.reads, abi.stack), unite(call.kept, abi.stack)
    loose = without(without(free, outputs), call.kept)
    if callee is None:
        call.untouched = call.undefined = loose
        return call
    call.kept = without(call.kept, callee.unsaved)
    theirs = routines.free(callee.rules)
    call.untouched = without(abi.everything, callee.writes[OLD])
    drop_unit(&call.untouched, abi.return_address)
    call.spoilt = common(
        common(call.untouched, callee.writes[NEW]),
        without(theirs, abi.preserved) if rules.abi else theirs,
    )
    if rules.abi and not rules.wipes:
        theirs = callee.rules.scratch
    else:  # the user has said that nobody needs these
        theirs = without(abi.everything, routines.live_at_exit(callee.rules))
    call.undefined = unite(without(loose, call.untouched), without(theirs, call.kept))
    if routines.before.traits_of(name) & p.WEAK:  # another body may well overwrite them
        call.undefined = unite(call.undefined, loose)
    elif not (callee.is_replaceable or callee.has_barrier):
        call.kept = unite(call.kept, without(without(call.untouched, call.spoilt), call.undefined))
    return call


cdef mark_functions(Routines routines):
    cdef Version before = routines.before
    cdef Word word, twin, head = None
    cdef list body = None
    called = {word.destination for word in before.words if is_call(word)}
    for word in before.words:
        if len(word.labels):
            names = [n for n in word.labels if before.traits_of(n) & (p.GLOBAL | p.FUNCTION)]
            if names or word in called:
                word.routine = (names or word.labels)[0]
                if (twin := routines.after.word_at.get(word.routine)) is not None:
                    twin.routine = word.routine
        if word.routine is not None or word.index == 0:
            head = word
            routines.functions[head] = body = []
        body.append(word)
        word.head = head


cdef list body_from(Word word):
    cdef list body = [word]
    while word.next is not None and word.next.routine is None:
        word = word.next
        body.append(word)
    return body


cdef list statements_with(Version code, str pragma):
    return [number for number, remark in code.remarks.items() if pragma in remark.split()]


cdef Word word_from(Version code, int32_t number, bint takes_data):
    """Return the first word of the first statement from `number` on that has one."""
    for number in range(number, code.line_count):
        if code.lines[number].index != NONE and (
            code.lines[number].kind == p.INSTRUCTION
            or (takes_data and code.lines[number].kind in (p.VALUES, p.BYTES))
        ):
            return code.runs[code.lines[number].section][code.lines[number].index]


cdef read_pragmas(Routines routines, Rules given):
    """A comment belongs to the function of the next instruction."""
    cdef Version before = routines.before
    cdef Word head, word
    cdef Rules rules, strict = Rules(before.program.target, False, "", "", given.memory, False)
    routines.rules = dict.fromkeys(routines.functions, given)
    for word in before.words:
        if (word.effect is not None and word.effect.resumes) or (
            word.routine is not None
            and word.routine.startswith(routines.convention.irregular_calls)
        ):
            routines.rules[word.head] = strict
    for number, remark in before.remarks.items():
        if (word := word_from(before, number, False)) is not None:
            place = before.program.statement_location(number)
            rules = routines.rules[word.head]
            routines.rules[word.head] = rules.amended(remark, before.program.target, place)
    for head, words in routines.functions.items():
        rules = routines.rules[head]
        routines.has_promises |= rules.abi or not is_empty(rules.scratch)
        if rules.abi:
            from pysched.verifier.wipes import wipes_a_register

            if wipes_a_register(routines.flow, routines.convention, words):
                routines.rules[head] = rules = rules.copy()
                rules.wipes = True


cdef dict mark_pinned(Version code):
    """From a `pin` pragma to `unpin`, or the function's end, code counts as inline assembly.

    So does a whole function in which a hazard is meant. Return the words of such a function, by
    each word and rule that a `hazard=` pragma marks in it.
    """
    cdef Word word, first
    meant, ends = {}, statements_with(code, "unpin")
    for number, remark in code.remarks.items():
        for name, _, rule in [each.partition("=") for each in remark.split()]:
            if name == "hazard" and (first := word_from(code, number, True)) is not None:
                word = first
                while word.routine is None and word.index:
                    word = code.before(word)
                body = body_from(word)
                for word in body:
                    word.is_inline = True
                    if word.number == first.number:
                        meant[word, rule] = body
    for number in statements_with(code, "pin"):
        end = min([n for n in ends if n > number], default=code.line_count)
        index, run = code.lines[number].index, code.runs.get(code.lines[number].section, ())
        for word in body_from(run[index]) if 0 <= index < len(run) else ():
            if word.number >= end:
                break
            word.is_inline = True
    return meant


cdef Routine add_routine(Routines routines, str name, Word word):
    cdef Version before = routines.before, after = routines.after
    cdef Word twin = after.word_at.get(name) if name else first_word_like(before, after, word)
    if twin is None:
        routines.missing.append((name, word))
        return None
    cdef Routine routine = Routine(name, (word, twin), routines.rules[word.head], before.terms)
    for label in word.labels:
        if before.is_visible(label) and after.word_at.get(label) is not twin:
            routines.missing.append((label, word))
        routine.is_replaceable |= before.traits_of(label) & p.GLOBAL != 0
        routine.is_taken |= before.traits_of(label) & TAKEN != 0
    routine.is_irregular = name.startswith(routines.convention.irregular_calls)
    routines.by_entry[word] = routine
    return routine


cdef find_moved_callees(Routines routines):
    """A function is proved under one of its names, and may be called by another."""
    cdef Word call
    cdef Routine callee
    moved = {}
    for call in routines.after.words:
        if is_call(call) and call.symbol is not None and call.destination is not None:
            callee = routines.named(name := routines.callee_name(call))
            if callee is not None and call.destination is not callee.entries[NEW]:
                moved[name] = callee.entries[OLD]
    routines.missing += [each for each in moved.items() if each not in routines.missing]


cdef Word first_word_like(Version before, Version after, Word word):
    """Return the start of the same section in AFTER."""
    name = before.section_names[word.section]
    ours = [before.runs[n][0] for n in sorted(before.runs) if before.section_names[n] == name]
    theirs = [after.runs[n][0] for n in sorted(after.runs) if after.section_names[n] == name]
    return theirs[ours.index(word)] if len(ours) == len(theirs) else None


cdef add_other_entries(Routines routines):
    """Code may be entered at a label whose address is taken, or that only a name leads to."""
    cdef Version before = routines.before
    cdef Word word, first
    cdef Routine owner, routine
    cdef bint is_taken
    public = [table for name, table in before.tables.items() if before.traits_of(name) & p.GLOBAL]
    cases = routines.cases.difference(*public)
    visible = [name for name in before.word_at if before.is_visible(name)]
    for name in visible + [n for n in before.word_at if not before.traits_of(n) & p.TEMPORARY]:
        word, is_taken = before.word_at[name], before.is_visible(name)
        if not is_taken and word.is_reached:
            continue
        owner, first = routines.by_entry.get(word.head), word
        while first is not None and not first.is_instruction:
            first = first.next  # data is code, if only it leads to some instruction
        if word in routines.by_entry or owner is None:
            continue
        if first is not word and (first is None or first.is_reached):
            continue
        # The proof takes a watched word for a barrier, after which any state may come.
        if word.is_reached and (
            (name in cases and not before.traits_of(name) & p.TAKEN_BY_CODE)
            or (word.is_watched and owner.rules.abi) or owner.is_delicate
        ):
            continue
        if (routine := add_routine(routines, name, word)) is not None:
            explore(routines, routine)
            routines.landings += [routine] * is_taken


cdef explore(Routines routines, Routine routine):
    cdef Routine owner = routines.by_entry[(<Word>routine.entries[OLD]).head]
    if owner is routine:
        survey_function(routines, routine)
    routine.saves_link, routine.labels = owner.saves_link, owner.labels
    routine.stack_holders = owner.stack_holders
    walk(routines, routine, OLD)
    walk(routines, routine, NEW)
    find_unsaved(routines, routine)


cdef inline bint is_outside(Word goal) noexcept:
    return goal is None or goal.routine is not None


cdef find_unsaved(Routines routines, Routine routine):
    """Find the preserved registers that it returns changed, unless a routine may save them."""
    cdef AbiUnits abi = routines.convention
    cdef RegisterSet data, written = no_registers(), unguarded = without(abi.preserved, abi.stack)
    cdef Word word, each, last
    cdef bint returns = False
    for word in routine.words[OLD]:
        if word.is_jump and routines.is_irregular(word):
            return
        last = routines.before.last_slot(word)
        if not is_call(word):
            returns |= word.is_jump and is_outside(word.destination)
            returns |= goes_on(word) and is_outside(last.next)
        for each in routines.before.words[word.serial:last.serial + 1]:
            if stores(each):
                data = common(each.read, unguarded)
                drop_unit(&data, base_unit(each))
                if not is_empty(data) and (
                    has(&abi.frame_pointers, base_unit(each))
                    or not routines.flow.may_be_written([each], data)
                ):
                    unguarded = without(unguarded, data)
            elif not (each.is_inline or is_barrier(each)):
                written = unite(written, each.written)
    if returns:
        routine.unguarded = without(unguarded, unite(abi.reserved, routine.rules.reserve))
        routine.unsaved = common(written, routine.unguarded)


cdef survey_function(Routines routines, Routine routine):
    cdef Version before = routines.before
    cdef AbiUnits abi = routines.convention
    cdef Word word, head = routine.entries[OLD]
    cdef list body = routines.functions[head]
    cdef int32_t number
    for word in body:
        routine.saves_link |= stores(word) and has(&word.read, abi.return_address)
        if has(&word.written, abi.stack_pointer):
            routine.stack_holders = unite(
                routine.stack_holders, common(word.read, abi.frame_pointers)
            )
        if word.effect is None and word.symbol is not None:  # it may jump to what it names
            for name in before.code_named(word.symbol.term):
                routine.is_delicate |= (<Word>before.word_at[name]).head is head
    if routine.rules.abi:
        routine.labels = case_labels(before, body)
    for number in range(before.preamble(head), (<Word>body[-1]).number):
        if before.lines[number].kind == p.CALL_FRAME and before.says(number, b".cfi_lsda"):
            routine.is_delicate = True


cdef list case_labels(Version before, list body):
    """Return a function's own taken labels, and those that it names, or its tables do."""
    cdef Word word
    cdef Symbolic term
    labels = [name for word in body for name in word.labels if before.is_visible(name)]
    for word in body:
        for term in subterms(word.symbol) if word.symbol is not None and not word.is_jump else ():
            if term.term.kind == SYMBOL:
                labels += before.code_named(term.term) + before.tables.get(term.detail, [])
    found = []
    for name in dict.fromkeys(labels):
        word = before.word_at[name]
        if word.effect is not None:
            if word.routine is None or before.traits_of(name) & p.TEMPORARY:
                found.append(name)
    return found


cdef walk(Routines routines, Routine routine, int side):
    cdef Version code = routines.codes[side]
    cdef AbiUnits abi = routines.convention
    cdef Word word, each, last, entry = routine.entries[side]
    cdef list pending = [entry], reached = routine.words[side]
    cdef RegisterSet writes = no_registers()
    cdef bint is_opaque = False
    cdef int32_t serial
    code.visits += 1
    while pending:
        word = pending.pop()
        if word is None or word.visit == code.visits:
            continue
        if word.routine is not None and word is not entry:
            note_call(routines, routine, side, word.routine)
            continue
        word.visit, word.is_reached, last = code.visits, True, code.last_slot(word)
        reached.append(word)
        for serial in range(word.serial, last.serial + 1):
            each = <Word>code.words[serial]
            writes = unite(writes, each.written)
            routine.has_barrier |= each.is_inline
            is_opaque |= is_barrier(each)
        if goes_on(word) and not (is_call(word) and routine.ends_with(word, last.next)):
            pending.append(last.next)
        if not word.is_jump:
            continue
        if not is_call(word) and word.destination is not None and not word.linkage:
            pending.append(word.destination)
        elif is_call(word) or word.symbol is not None:
            note_call(routines, routine, side, routines.callee_name(word))
            if routines.is_irregular(word):
                routine.writes[side] = abi.everything
        elif not has(&word.read, abi.return_address):
            pending += [code.word_at.get(label) for label in routine.labels]
            routines.cases.update(routine.labels)
            is_opaque |= len(routine.labels) > 0  # it may be a tail call as well
            if not routine.labels:
                note_call(routines, routine, side, routines.callee_name(word))
    routine.has_barrier |= is_opaque
    routine.own_writes = unite(routine.own_writes, writes)
    writes = unite(writes, abi.results) if is_opaque else writes
    routine.writes[side] = unite(routine.writes[side], writes)


cdef note_call(Routines routines, Routine routine, int side, str name):
    cdef AbiUnits abi = routines.convention
    cdef Routine callee = routines.named(name)
    routine.is_delicate |= name.lstrip("_") in RETURNS_TWICE
    if callee is not None:
        (<set>routine.callees[side]).add(callee)
    if callee is None or routines.before.traits_of(name) & p.WEAK:
        routine.writes[side] = unite(
            routine.writes[side],
            unite(abi.temporaries, abi.reserved) if routine.rules.abi else abi.everything,
        )


cdef close_writes(list routines):
    cdef Routine routine, callee
    cdef RegisterSet unsaved
    cdef bint has_changed = True
    cdef int side
    while has_changed:
        has_changed = False
        for routine in routines:
            for side in range(2):
                for callee in <set>routine.callees[side]:
                    has_changed |= not within(callee.writes[side], routine.writes[side])
                    has_changed |= callee.has_barrier and not routine.has_barrier
                    routine.writes[side] = unite(routine.writes[side], callee.writes[side])
                    routine.has_barrier |= callee.has_barrier
                    unsaved = common(callee.unsaved, routine.unguarded)
                    has_changed |= not within(unsaved, routine.unsaved)
                    routine.unsaved = unite(routine.unsaved, unsaved)
