"""The words of BEFORE that do arithmetic on what is a code address on every path.

A fact is "label" or "link" for a code address; a number, for an address in the stack; or a set of
the addresses in data that a pointer may be, each with whether a constant was added to it. Facts
go by register, or by an address in the stack in a tuple.
"""

cimport cython
from libc.stdint cimport int32_t

from pysched.base.registers cimport (
    NONE, RegisterSet, add_unit, drop_unit, has, is_empty, overlap,
)
from pysched.tables.target cimport ADD, AND, NUMBER, SUB, XOR
from pysched.verifier.control_flow cimport ControlFlow
from pysched.verifier.lineage cimport address_named, compares, values_stored
from pysched.verifier.rules cimport AbiUnits
from pysched.verifier.terms cimport (
    CELL, REGISTER, Symbolic, TermRef, Terms, addend_of, base_of,
)
from pysched.verifier.words cimport (
    Version, Word, base_unit, is_barrier, is_immediate, loads, stores, units_in,
)

cdef str LABEL = "label", LINK = "link"


@cython.final
cdef class Known:
    """Facts that are shared, and so never change."""

    cdef dict facts
    cdef RegisterSet units  # of which they speak


cdef Known known_of(dict facts):
    cdef Known known = Known.__new__(Known)
    known.facts = facts
    for key in facts:
        if type(key) is int:
            add_unit(&known.units, key)
    return known


cdef Known changed(Known known, dict changes):
    cdef Known other = known
    for key, fact in changes.items():
        if known.facts.get(key) == fact:
            continue
        if other is known:
            other = Known.__new__(Known)
            other.facts, other.units = known.facts.copy(), known.units
        if fact is None:
            del other.facts[key]
        else:
            other.facts[key] = fact
        if type(key) is int and fact is None:
            drop_unit(&other.units, key)
        elif type(key) is int:
            add_unit(&other.units, key)
    return other


@cython.final
cdef class KnownAddresses:
    """Nothing is known at first of arguments, results and variables. Each round may add some."""

    cdef Lineage lineage
    cdef Version code
    cdef ControlFlow flow
    cdef AbiUnits abi
    cdef Cells data
    cdef set cells       # of data, that hold code addresses
    cdef set sums
    cdef dict written    # by word: the cells that it stores a code address in
    cdef dict missed     # by function: the cells that it has read, and that held none
    cdef dict passed     # by the last word of one function, and the word of another
    cdef dict results    # by function
    cdef dict ways_in    # from other functions, by word
    cdef dict ways_out   # by word. None stands for the caller
    cdef list before     # by word
    cdef char *is_end    # by word: it has a way in or out


cdef list sums_on_code(Lineage lineage, Cells data):
    cdef KnownAddresses finder = KnownAddresses()
    cdef Word word, goal
    cdef int32_t index
    finder.lineage, finder.code = lineage, lineage.code
    finder.flow, finder.abi = lineage.flow, lineage.abi
    finder.sums, finder.written, finder.missed = set(), {}, {}
    finder.passed, finder.results = {}, {}
    finder.before, finder.ways_out = [None] * len(finder.code.words), {}
    finder.is_end = <char *>finder.code.terms.arena.take(len(finder.code.words))
    finder.data, finder.cells = data, data.with_code
    finder.ways_in = {goal: list(lasts) for goal, lasts in finder.flow.callers.items()}
    for index in range(finder.flow.edge_count):
        word = finder.code.words[finder.flow.edges[index].source]
        goal = finder.code.words[finder.flow.edges[index].goal]
        if goal.head is not word.head:
            finder.ways_in.setdefault(goal, []).append(word)
    returns = [(None, lasts) for lasts in finder.flow.returns.values()]
    for goal, lasts in [*finder.ways_in.items(), *returns]:
        for word in lasts:
            finder.ways_out.setdefault(word, []).append(goal)
            finder.is_end[word.serial] = True
        if goal is not None:
            finder.is_end[goal.serial] = True
    functions = lineage.routines.functions
    stale = set(functions)
    while stale:
        for head, words in functions.items():
            if head in stale:
                stale.remove(head)
                stale.update(publish(finder, head, solve(finder, words)))
        for cells in finder.written.values():
            finder.cells.update(cells)
        for head, missed in finder.missed.items():
            if not finder.cells.isdisjoint(missed):
                missed -= finder.cells
                stale.add(head)
    return list(finder.sums)


cdef dict solve(KnownAddresses finder, list words):
    """Return the facts on each way out of a function."""
    cdef ControlFlow flow = finder.flow
    cdef Word start, word, call, goal, head = words[0]
    cdef Known known, earlier, after
    cdef int32_t edge
    cdef list pending
    exits = {}
    for word in words:
        finder.before[word.serial] = None
    for start in words:
        if finder.before[start.serial] is not None and not (
            finder.is_end[start.serial] and start in finder.ways_in
        ):
            continue
        ways = [finder.passed.get((last, start), {}) for last in finder.ways_in.get(start, ())]
        facts = common(ways) | {finder.abi.stack_pointer: 0}
        if start is head:
            facts[finder.abi.return_address] = LINK
        pending = [start, known_of(facts)]
        while pending:
            known, word = pending.pop(), pending.pop()
            earlier = finder.before[word.serial]
            if earlier is not None:
                if earlier is known or earlier.facts == known.facts:
                    continue
                facts = common([earlier.facts, known.facts])
                if facts == earlier.facts:
                    continue
                known = known_of(facts)
            finder.before[word.serial] = known
            known = after = run(finder, word, known)
            call = flow.calls[word] if flow.ends[word.serial].ends_call else None
            if call is not None:
                after = without_results(finder, known)
                if call.destination is not None and call.destination.head in finder.results:
                    after = changed(after, finder.results[call.destination.head])
            for goal in finder.ways_out.get(word, ()) if finder.is_end[word.serial] else ():
                is_callee = call is not None and goal is call.destination
                exits[word, goal] = known if is_callee else after
            edge = flow.ends[word.serial].first_out
            while edge != NONE:
                goal, edge = finder.code.words[flow.edges[edge].goal], flow.edges[edge].next_out
                if goal.head is head:
                    pending.append(goal)
                    pending.append(after)
    return exits


cdef list publish(KnownAddresses finder, Word head, dict exits):
    """Return the functions of which more is now known."""
    cdef Word last, goal
    results, stale = [], []
    for (last, goal), known in exits.items():
        passed = passed_by(finder, (<Known>known).facts)
        if goal is None:
            results.append({key: fact for key, fact in passed.items() if type(key) is int})
            continue
        if passed and grow(finder.passed.setdefault((last, goal), {}), passed):
            stale.append(goal.head)
        if goal is not (<Word>finder.flow.calls.get(last, last)).destination or (
            last not in finder.flow.calls
        ):
            results.append(finder.results.get(goal.head, {}))
    if (shared := common(results)) and grow(finder.results.setdefault(head, {}), shared):
        for goal in finder.lineage.routines.functions[head]:
            stale += [last.head for last in finder.ways_in.get(goal, ())]
    return stale


cdef dict passed_by(KnownAddresses finder, dict facts):
    top, passed = facts.get(finder.abi.stack_pointer), {}
    for key, fact in facts.items():
        if type(key) is int:
            if is_code(fact) and not has(&finder.abi.savable, key):
                passed[key] = fact
        elif fact is LABEL and type(top) is int and key[0] >= top:
            if top >= 0 or key[0] < 0:  # or a recursion would pass it on without end
                passed[key[0] - top,] = fact
    return passed


cdef Known without_results(KnownAddresses finder, Known known):
    if not overlap(known.units, finder.abi.results):
        return known
    return changed(known, dict.fromkeys(units_in(finder.abi.results)))


cdef inline bint is_code(fact) noexcept:
    return fact is LABEL or fact is LINK


cdef bint reads_code(Known known, units) except -1:
    for unit in units:
        if is_code(known.facts.get(unit)):
            return True
    return False


cdef Known run(KnownAddresses finder, Word word, Known known):
    """Return what holds after a word."""
    cdef int stack_pointer = finder.abi.stack_pointer
    cdef Symbolic name = None if word.is_jump else address_named(word)
    if finder.sums:
        finder.sums.discard(word)
    if finder.written and stores(word):
        finder.written.pop(word, None)
    if not (
        name is not None or is_barrier(word) or overlap(word.read, known.units)
        or overlap(word.written, known.units) or word.link_unit != NONE
    ):
        return known
    changes, fact = {}, None
    if word.effect is None:
        uses = word.uses
        if reads_code(known, uses[1:] or uses):
            finder.sums.add(word)
        return changed(known, dict.fromkeys(uses[:1]))
    if word.copies is not None:
        for goal, value in word.copies.items():
            key = key_of(finder, (<Symbolic>goal).term, known) if goal is not None else None
            if key is not None:
                changes[key] = fact_of(finder, (<Symbolic>value).term, known)
        return changed(known, changes)
    if word.is_jump:
        fact = LINK
    elif loads(word) or stores(word):
        fact = access(finder, word, name, known, changes)
    elif name is not None:
        fact = address(finder, word, name, known)
    elif overlap(word.read, known.units):
        fact = compute(finder, word, known)
    if fact is not None or overlap(word.written, known.units):
        for unit in units_in(word.written):
            changes[unit] = fact
    if has(&word.written, stack_pointer) and type(fact) is not int:
        changes[stack_pointer] = <object>(word.number + 1) << 32  # another stack
    return changed(without_results(finder, known) if word.effect.is_barrier else known, changes)


cdef object key_of(KnownAddresses finder, TermRef place, Known known):
    if place.kind == CELL:
        address = fact_of(finder, place.args[0], known)
        return (address,) if type(address) is int else None
    return <object>place.code if place.kind == REGISTER else None


cdef object fact_of(KnownAddresses finder, TermRef term, Known known):
    fact = known.facts.get(key_of(finder, base_of(finder.code.terms, term), known))
    return fact + addend_of(term) if type(fact) is int else fact


cdef object address(KnownAddresses finder, Word word, Symbolic name, Known known):
    if finder.lineage.names_entry(word) and not loads(word):
        return None
    if finder.code.code_named(name.term):
        return LABEL
    if not loads(word) and overlap(word.read, known.units) and reads_code(known, word.uses):
        finder.sums.add(word)
    return frozenset([(name, False)])


cdef object access(KnownAddresses finder, Word word, Symbolic name, Known known, dict changes):
    cdef long long offset = 0
    cdef int index
    if name is not None and finder.lineage.names_entry(word):
        return address(finder, word, name, known)
    base = known.facts.get(base_unit(word)) if base_unit(word) != NONE else None
    if name is None and (base is None or is_code(base)):
        return None
    stored = [known.facts.get(each.detail) for _, each in values_stored([word] * stores(word))]
    for index in range(word.effect.count if name is None else 0):
        if is_immediate(word, index) and word.operand[index].kind == NUMBER:
            offset += word.operand[index].code
    if name is None and type(base) is int:
        key = base + offset,
        if stores(word):
            changes[key] = stored[0] if stored else None
        return known.facts.get(key)
    addresses = [name] if name is not None else [each for each, _ in base]
    cells = [finder.data.at(each, offset, word.effect.access_size) for each in addresses]
    if LABEL in stored:
        finder.written[word] = cells
    if not loads(word):
        return None
    if not finder.cells.issuperset(cells):
        finder.missed.setdefault(word.head, set()).update(set(cells) - finder.cells)
        return None
    if word.effect.output_count and word.effect.stores_what_it_loads:
        finder.sums.add(word)
    return LABEL


cdef object compute(KnownAddresses finder, Word word, Known known):
    cdef Terms terms = finder.code.terms
    cdef TermRef result = finder.code.result(word), base = base_of(terms, result)
    cdef long long step = addend_of(result)
    source = known.facts.get(base.code) if base.kind == REGISTER else None
    if type(source) is int:
        return source + step if overlap(finder.abi.frame_pointers, word.written) else None
    if (units := finder.lineage.chosen_by(word)) is not None:
        fact = known.facts.get(units[0]) if units else None
        for unit in units[1:]:
            fact = either(fact, known.facts.get(unit))
        return None if type(fact) is int else fact
    uses = word.uses
    if reads_code(known, uses):
        if is_empty(word.written) or only_tests(finder.code, word, result):
            return None
        finder.sums.add(word)
        return None if overlap(finder.abi.reserved, word.written) else LABEL
    # An index is taken to choose a record, so the first record tells what a field holds.
    operands = [known.facts.get(unit) for unit in uses]
    pointers = [pair for each in operands if type(each) is frozenset for pair in each]
    if source is not None:
        pointers = [(terms.plus(each, step), True) for each, moved in pointers if not moved]
    return frozenset(pointers) if pointers and (source is not None or result.kind == ADD) else None


cdef bint only_tests(Version code, Word word, TermRef result) except -1:
    if compares(result) or (result.kind in (XOR, AND) and len(word.uses) == 2):
        return True
    cdef int unit = word.defs[0]
    cdef Word reader = word.next if result.kind in (SUB, AND) and not word.in_slot else None
    while reader is not None and not (has(&reader.read, unit) or has(&reader.written, unit)):
        reader = reader.next if not reader.is_jump or reader.has_slots else None
        if reader is not None and reader.in_slot and not has(&reader.read, unit):
            return False
    if reader is None or set(reader.uses) != set(word.defs):
        return False
    return reader.is_conditional or compares(code.result(reader))


cdef dict common(list ways):
    """Return what holds on all of some ways to a place, and nothing if there is none."""
    cdef dict other, shared = ways[0] if ways else {}
    for other in ways[1:]:
        if shared and other != shared:
            pairs = [(key, either(fact, other.get(key))) for key, fact in shared.items()]
            shared = {key: fact for key, fact in pairs if fact is not None}
    return shared


cdef object either(one, other):
    if one == other:
        return one
    if type(one) is frozenset and type(other) is frozenset:
        return one | other
    return LINK if is_code(one) and is_code(other) else None


cdef bint grow(dict known, dict found) except -1:
    fresh = {key: fact for key, fact in found.items() if key not in known}
    known.update(fresh)
    return len(fresh) > 0
