"""Hazards in one file, found by following every path from each instruction that opens one."""

cimport cython
from libc.stdlib cimport free

from pysched.base.registers cimport (
    RegisterSet, add_unit, common, has, is_empty, no_registers, overlap, unite, without,
)
from pysched.base.storage cimport reserve
from pysched.program cimport program as p
from pysched.verifier.control_flow cimport ControlFlow
from pysched.verifier.effects cimport Effect, unit_at
from pysched.verifier.memory cimport any_base
from pysched.verifier.routines cimport Routine, Routines
from pysched.verifier.rules cimport units_named
from pysched.verifier.words cimport following, goes_on, is_call, is_indirect

from pysched.errors import Diagnostic


@cython.final
cdef class Spacing:
    """A Hazard of the model."""

    cdef str name
    cdef tuple before, ended_by
    cdef int gap, assembler_gap, unless
    cdef bint is_precaution, at_exits, takes_any, follows_read, is_read
    cdef RegisterSet units

    def __init__(self, dict hazard, target):
        self.name, self.unless, relation = hazard["name"], hazard["unless"], hazard["relation"]
        self.before, self.ended_by = hazard["before"], hazard["ended_by"]
        self.gap, self.assembler_gap = hazard["gap"], hazard["assembler_gap"]
        self.is_precaution, self.at_exits = hazard["precaution"], hazard["at_exits"]
        self.takes_any, self.follows_read = relation == "any", relation == "write after read"
        self.is_read = relation == "read after write"
        self.units = units_named(target, hazard["registers"]) if hazard["registers"] else any_base()


cdef list opened_by(Word word):
    cdef Effect effect = word.effect
    if effect.hazards is None:
        effect.hazards = [
            Spacing(each, word.code.program.target)
            for each in word.code.effects.plain["hazards"] if effect.write in each["writes"]
        ]
    return effect.hazards


@cython.final
cdef class HazardFinder:
    def __init__(self, Routines routines, int side):
        self.code, self.meant, self.memory = routines.codes[side], routines.meant[side], KeyTable()
        self.return_address = routines.convention.return_address

    def __dealloc__(self):
        free(self.steps)

    def mark_shadows(self):
        """Set `in_shadow` on each nop between the start of a hazard and what may be its end."""
        cdef Word first
        cdef Spacing rule
        cdef int32_t index
        for first in self.code.words if self.code.effects.plain["hazards"] else ():
            for rule in opened_by(first) if first.effect is not None else ():
                for index in range(begin_search(self, first)):
                    leads_to_end(self, first, rule, self.steps[index])
            if first.is_nop and first.next is not None and self.may_fill(first, first.next):
                first.in_shadow = True  # the assembler makes it a slot's filler

    def find(self):
        """Return each hazard's diagnostic, with the word at which it starts."""
        cdef Word word
        cdef Spacing rule
        cdef bint is_swapped
        found = []
        for word in self.code.words:
            if word.effect is None:
                continue
            if word.effect.is_barred_from_slots and not word.effect.is_barrier:
                is_swapped = word.next is not None and self.may_fill(word, word.next)
                if is_swapped or word.in_slot:
                    cause = ", where the assembler would put it" if is_swapped else ""
                    message = f"`{word.text}` cannot be in a delay slot{cause}"
                    found.append((Diagnostic("error", message, self.code.location(word)), word))
            for rule in opened_by(word):
                if not rule.is_precaution and (diagnostic := follow(self, word, rule)):
                    found.append((diagnostic, word))
        return found

    cdef bint may_fill(self, Word word, Word jump) except -1:
        """Whether the assembler may move `word` into the delay slot of the jump that follows."""
        cdef Spacing rule
        if not (jump.is_jump and jump.reorders and word.reorders and self.code.slots):
            return False
        if len(jump.labels) or jump.has_slots or word.is_jump or word.effect is None:
            return False
        for rule in opened_by(word):
            if rule.assembler_gap and not rule.is_precaution:
                return False
        return not overlap(word.written, unite(jump.read, jump.written))


cdef int32_t begin_search(HazardFinder finder, Word first) except -1:
    """Return how many first steps there are. A delay slot also runs alone if it is jumped to."""
    cdef Word jump = first
    cdef int left
    finder.count, finder.searches = 0, finder.searches + 1
    for left in range(finder.code.slots if first.in_slot else 0, 0, -1):
        jump = finder.code.before(jump) if jump is not None else None
        if jump is not None and jump.has_slots:
            add_steps(finder, first, jump, left, 0, True)
    if first.is_entered or not first.in_slot:
        add_steps(finder, first, None, 0, 0, True)
    return finder.count


cdef inline int add_step(
    HazardFinder finder, Word word, Word jump, int left, int distance, bint is_straight,
    bint is_jumped_to,
) except -1:
    reserve(&finder.steps, &finder.room, finder.count + 1, sizeof(HazardStep))
    finder.steps[finder.count] = HazardStep(
        <void *>word, <void *>jump, left, distance, is_straight, is_jumped_to
    )
    finder.count += 1
    return 0


cdef int add_steps(
    HazardFinder finder, Word word, Word jump, int left, int distance, bint is_straight
) except -1:
    """Add what may run after `word`."""
    cdef Word earlier
    if word.has_slots and jump is None:
        jump, left = word, finder.code.slots + 1
    if jump is not None and left > 1:
        if word.next is not None:
            add_step(finder, word.next, jump, left - 1, distance, is_straight, False)
        return 0
    jump = word if jump is None else jump
    if jump.is_jump and not jump.has_slots and finder.code.slots:
        earlier = finder.code.before(jump)
        distance += finder.code.slots - (earlier is not None and finder.may_fill(earlier, jump))
    for destination in destinations(finder, jump) if jump.is_jump else ():
        add_step(finder, destination, None, 0, distance, False, True)
    if word.next is not None and (not jump.is_jump or jump.is_conditional):
        add_step(finder, word.next, None, 0, distance, is_straight, False)
    return 0


cdef inline int64_t key_of(HazardFinder finder, HazardStep step) noexcept:
    return finder.searches << 20 | step.distance


cdef bint leads_to_end(HazardFinder finder, Word first, Spacing rule, HazardStep step) except -1:
    cdef Word word = <Word>step.word
    if word is None or word.effect is None or (word.routine is not None and not word.is_nop):
        return True
    cdef bint is_end = word.routine is not None or is_second(first, word, rule, any_base())
    is_end |= rule.unless != 0 and overlap(first.written, word.read)
    if step.distance >= max(rule.gap, rule.assembler_gap):
        return is_end
    cdef const int64_t *known = NULL
    if step.is_jumped_to and (known := finder.memory.find(step.word, NULL, key_of(finder, step))):
        return known[0]
    cdef int32_t index, start = finder.count
    add_steps(finder, word, <Word>step.jump, step.left, step.distance + 1, False)
    cdef bint is_open = finder.count == start
    for index in range(start, finder.count):
        is_open |= leads_to_end(finder, first, rule, finder.steps[index])
    finder.count = start
    word.in_shadow |= is_open and word.is_nop and not word.is_inline
    is_end |= is_open or is_call(word)
    if step.is_jumped_to:
        finder.memory.put(step.word, NULL, key_of(finder, step))[0] = is_end
    return is_end


cdef object follow(HazardFinder finder, Word first, Spacing rule):
    cdef HazardStep step
    cdef Word word
    begin_search(finder, first)
    if not rule.assembler_gap and first.next is not None and finder.may_fill(first, first.next):
        for word in destinations(finder, first.next):
            add_step(finder, word, None, 0, 0, False, True)
    excused = finder.meant.get((first, rule.name)) if finder.meant else None
    while finder.count:
        finder.count -= 1
        step = finder.steps[finder.count]
        word = <Word>step.word
        if step.distance >= rule.gap:
            continue
        if step.is_jumped_to and not finder.memory.add(step.word, NULL, key_of(finder, step)):
            continue
        if excused is not None and (word is None or word in excused):
            pass
        elif word is None or word.effect is None:
            if rule.at_exits and (
                rule.before or rule.takes_any or not is_empty(first.written)
            ):
                return report(finder.code, first, word, rule)
        elif is_second(first, word, rule, without(rule.units, word.effect.disturbed)):
            if rule.assembler_gap < rule.gap or not (
                step.is_straight and assembler_pads(finder.code, first, word)
            ):
                return report(finder.code, first, word, rule)
        if word is None:
            continue
        # If it vanishes, so do the macro's reads of what it writes.
        if not word.may_vanish or (rule.is_read and overlap(first.written, word.written)):
            step.distance += 1
        if step.distance < rule.gap and (
            word.effect is None or word.effect.write not in rule.ended_by
        ):
            add_steps(finder, word, <Word>step.jump, step.left, step.distance, step.is_straight)
    return None


cdef bint assembler_pads(Version code, Word first, Word second) noexcept:
    """Outside reorder mode, data and many directives make it forget what came before."""
    cdef int32_t number
    if first.reorders or not second.reorders:
        return first.reorders
    for number in range(first.number, second.number):
        if p.is_raw_word(&code.program.statements[number]) or (
            code.program.statements[number].kind
            in (p.VALUES, p.BYTES, p.ALIGNMENT, p.ORIGIN, p.SECTION_CHANGE, p.NOTE)
        ):
            return False
    return first.number < second.number


cdef list destinations(HazardFinder finder, Word jump):
    cdef Version code = finder.code
    cdef Word word
    if jump.destination is not None:
        return [jump.destination]
    if jump.symbol is not None:  # a weak name may keep the definition that it has here
        return [None, code.word_at.get(jump.symbol.detail)]
    if not is_call(jump) and has(&jump.read, finder.return_address):
        if finder.return_points is None:
            finder.return_points = find_return_points(code)
        return [None, *finder.return_points.get(jump, ())]
    if finder.taken is None:
        finder.taken = [None, *{
            word: None for name, word in code.word_at.items()
            if code.traits_of(name) & (p.TAKEN_BY_CODE | p.TAKEN_BY_DATA)
            if word.effect is not None
        }]
    return finder.taken


cdef dict find_return_points(Version code):
    """By return: the words after the calls that may lead to it."""
    cdef Word word, point
    cdef list pending
    after_calls, found = {}, {}
    for word in code.words:
        if is_call(word) and word.destination is not None:
            if (point := following(word)) is not None:
                after_calls.setdefault(word.destination, []).append(point)
    for entry, points in after_calls.items():
        code.visits += 1
        pending = [entry]
        while pending:
            word = pending.pop()
            if word is None or word.visit == code.visits:
                continue
            word.visit = code.visits
            if goes_on(word):
                pending.append(following(word))
            if word.is_jump and not is_call(word):
                pending.append(word.destination)
                if is_indirect(word):
                    found.setdefault(word, []).extend(points)
    return found


cdef bint is_second(Word first, Word second, Spacing rule, RegisterSet units) except -1:
    cdef Effect effect = second.effect
    cdef RegisterSet later = no_registers()
    cdef int index, position, extra
    if len(rule.before) and effect.write not in rule.before:
        return False
    if rule.takes_any:
        return True
    units = common(units, first.read if rule.follows_read else first.written)
    if not rule.is_read:
        return overlap(units, second.written)
    for index in range(effect.input_count if overlap(units, second.read) else 0):
        position = effect.inputs[index]
        if rule.unless == 0 or effect.read_as.get(position) != rule.unless:
            for extra in range(effect.spans[position]):
                add_unit(&later, unit_at(effect, second.operand, position) + extra)
    return overlap(units, later)


cdef object report(Version code, Word first, Word second, Spacing rule):
    count = f"{rule.gap} instruction{'s' * (rule.gap > 1)}"
    other = f"`{second.text}`" if second else "code that is not in sight"
    message = f"hazard {rule.name}: {count} must run between `{first.text}` and {other}"
    notes = ((code.location(first), "it starts here"),) if second else ()
    return Diagnostic("error", message, code.location(second or first), notes)


def changed_meant_code(Routines routines):
    """What a hazard computes is not modelled, so a function that means one must be the same."""
    ours, theirs = [
        [
            (rule, words.index(first), [(each.text, (<Word>each).reorders) for each in words])
            for (first, rule), words in meant.items()
        ]
        for meant in routines.meant
    ]
    message = "a function in which a hazard is meant has changed"
    return [(Diagnostic("error", message, routines.after.file), None)] if ours != theirs else []


def skipped_waits(Routines routines):
    """Unknown code may leave a hazard open, if it trusts this code to wait before it closes one."""
    cdef Routine routine
    cdef ControlFlow flow = None
    hazards = routines.before.effects.plain["hazards"]
    writes = {(<Effect>each).write for each in routines.before.effects.by_row if each}
    kinds = {
        (each["before"], each["ended_by"]) for each in hazards if not each["at_exits"]
        if not (writes.isdisjoint(each["before"]) or writes.isdisjoint(each["ended_by"]))
    }
    found = []
    if kinds:
        from collections import Counter

        bodies = {theirs[0]: theirs for _, _, theirs in routines.versions}
        flow = ControlFlow(routines.after, bodies, routines.convention.return_address)
    for closing, waiting in kinds:
        for routine, ours, theirs in routines.versions:
            old = Counter(unguarded(routines.flow, ours, closing, waiting))
            new = Counter(unguarded(flow, theirs, closing, waiting))
            copies = Counter(written_by(theirs if new else [])) - Counter(written_by(ours))
            # A copy may lack a wait where an original does.
            if new - old - Counter({key: copies[key] for key in old}):
                message = f"in {routine.title}, an instruction no longer comes after its wait"
                place = routines.after.location(theirs[0])
                found.append((Diagnostic("error", message, place), ours[0]))
    return found


cdef list written_by(words):
    return [(word.effect, *word.defs) for word in words]


cdef list unguarded(ControlFlow flow, list words, tuple closing, tuple waiting):
    """List what may close the hazard with no wait since the entry, a call or an unknown word."""
    cdef Word word
    known = [word for word in words if word.effect is not None]
    closers = {word for word in known if word.effect.write in closing}
    waits = {word for word in known if word.effect.write in waiting}
    found = []
    for word in words if closers and waits else ():
        if word not in waits and (word is words[0] or flow.code.has_visible_label(word)):
            found += closers & {word, *flow.after([word], no_registers(), waits)} - waits
        if word.effect is None or word in flow.calls:
            found += closers.intersection(flow.after([word], no_registers(), waits)) - waits
    return written_by(found)
