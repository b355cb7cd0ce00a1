"""Code that must stay word for word: its addresses matter, or the proof cannot speak for it."""

from libc.stdint cimport int32_t

from pysched.base.registers cimport NONE
from pysched.program cimport program as p
from pysched.tables.target cimport NUMBER
from pysched.verifier.routines cimport NEW, Routine, Routines
from pysched.verifier.surroundings cimport tidied
from pysched.verifier.terms cimport LOW, PART, SYMBOL, Symbolic, TermRef, subterms
from pysched.verifier.words cimport (
    CODE, DEBUG, Version, Word, Written, goes_on, is_immediate, names_in,
)

from pysched.errors import Diagnostic
from pysched.tables.formats import object_format
from pysched.verifier.destinations import sections_with_computed_jumps


cdef enum:
    FURTHEST_OFFSET = 65536  # bytes; beyond that, a constant is no offset into neighbouring code


def changed_layout(Routines routines):
    cdef Version before = routines.before, after = routines.after
    cdef Routine routine
    cdef Word word
    cdef set bases = set()
    reasons, found = frozen_functions(routines, bases), []
    for routine, ours, theirs in routines.versions:
        reason = reasons.get(ours[0], "")
        for word in <list>theirs:
            if is_fragile(word):
                reason = "depends on where its instructions lie"
        if pinned(routines, ours) != pinned(routines, theirs):
            reason = "has an instruction whose value depends on its address"
        if not (reason or routine.is_delicate):
            continue
        old, new = [written(before, words, bases, bool(reason)) for words in (ours, theirs)]
        reason = reason or "can be entered by an exception, a long jump or unknown code"
        for one, other in zip([*old, (None, None)], [*new, (None, None)]):
            if one[1] != other[1]:
                place = after.location(other[0] or routine.entries[NEW])
                message = f"{routine.title} {reason}, and has changed"
                found.append((Diagnostic("error", message, place), ours[0]))
                break
    return found


cdef list pinned(Routines routines, list words):
    """Return how far into a function each word lies that names one of the ABI's pinned symbols."""
    cdef Word word, head = words[0]
    cdef frozenset names = routines.convention.pinned_symbols
    return [
        word.index - head.index for word in words
        if word.symbol is not None and word.symbol.detail in names
    ]


cdef list written(Version before, list words, set bases, bint is_exact):
    cdef Word word
    found = []
    for word in words:
        found += [(word, name) for name in word.labels if name in bases or before.is_visible(name)]
        if word.effect is None:
            found.append((word, tidied(word.code.text(word.number))))
        elif is_exact:  # the mnemonic and the modes decide its size
            modes = word.code.lines[word.number].modes
            spelling = word.text.split()[0].lower(), word.reorders, modes
            found.append((word, (word.effect, word.operands, word.alignments, spelling)))
        elif not word.is_nop:
            found.append((word, (word.effect, word.operands)))
    return found


cdef dict frozen_functions(Routines routines, set bases):
    """Return why each function of BEFORE keeps its layout, if it does, by its first word."""
    cdef Version code = routines.before
    cdef Word word
    cdef list fragile = []
    for word in code.words:
        # The processor may reach a jump that nothing leads to, as in a table of vectors.
        if is_fragile(word) or (may_hide_jump(word) if word.is_reached else word.is_jump):
            fragile.append(word)
        if len(word.alignments) and runs_through_fill(word):
            fragile += code.runs[word.section][:word.index]
    frozen = {word.head: "depends on where its instructions lie" for word in fragile}
    for section in sections_with_computed_jumps(routines):
        for word in code.runs[section]:
            frozen[word.head] = "may be entered at a computed address"
    for word in measured(code, bases):
        frozen[word.head] = "has its size, or an offset into it, in use"
    return frozen


cdef bint may_hide_jump(Word word) except -1:
    """A string is not decoded, even if it runs."""
    return (
        not word.is_instruction and word.code.lines[word.number].kind == p.BYTES
        and '"' in word.code.text(word.number) and word.next is not None
        and word.next.effect is not None and word.next.routine is None
    )


cdef bint runs_through_fill(Word word) except -1:
    """Whether the padding before a word may run, and is no nops. Outside code, it is zeros."""
    cdef Word last = word.code.before(word)
    last = word.code.before(last) if last is not None and last.in_slot else last
    if last is None or last.effect is None or not goes_on(last):
        return False
    fills = [f"{text},".split(",")[1] for text in word.alignments]
    if any([fill.strip("0xX") for fill in fills]):
        return True
    if word.code.section_kinds[word.section] == CODE and not any(fills):
        return False
    target = word.code.program.target
    return not target.model.isa.object_format or any(object_format(target).nops.values())


cdef bint is_fragile(Word word) except -1:
    cdef Word slot = word
    for _ in range(word.code.slots if word.has_slots else 0):
        slot = slot.next
        if slot is None or slot.is_jump or slot.may_vanish:  # then the next word is the slot
            return True
    return word.is_fragile


cdef list measured(Version code, set bases):
    """Return the words that lie between the labels of an expression, or within an offset of one.

    Those labels are added to `bases`.
    """
    cdef Word word
    cdef int32_t number
    cdef const Written *line
    cdef const p.Symbol *symbol
    cdef list found = [], uses = []
    cdef dict places = {  # of labels with no word; `place_of` has the others
        name: (code.lines[number].section, code.lines[number].index)
        for number, names in code.labels_at.items() if code.lines[number].index != NONE
        for name in names if name not in code.word_at
    }
    destinations = set()
    for word in code.words:
        if word.symbol is not None and word.symbol.term.kind != SYMBOL:
            uses.append((word.symbol, []))
            if word.is_jump:
                destinations.add(word.symbol)
            if word.is_jump and word.is_fragile and word.symbol.term.kind == NUMBER:
                found += within(code, word, word.symbol.detail)
    for number, labels, term in code.stored:
        if not code.section_names[code.lines[number].section].startswith(".gcc_except_table"):
            uses.append((term, labels))
    for number in range(code.line_count):
        line = &code.lines[number]
        if line.kind in (p.COMMENT, p.INSTRUCTION) or code.section_kinds[line.section] == DEBUG:
            continue
        if line.kind == p.ASSIGNMENT:
            symbol = &code.program.symbols[code.program.statements[number].subject]
            if symbol.flags & (p.ASSIGNED | p.TEMPORARY) == p.ASSIGNED:  # else only its uses count
                uses.append((code.terms.view(code.value(&symbol.value, 0)), []))
        elif line.kind in (p.BYTES, p.ALIGNMENT, p.ORIGIN, p.RELOCATION) or has_size(code, number):
            found += measured_by_text(code, places, number)
            bases.update(names_in(code.text(number)))
    for term, table in uses:
        if (<Symbolic>term).term.kind != SYMBOL:
            found += measured_by_term(code, places, term, table, term in destinations)
            if term in destinations:  # any other use takes the address
                bases.update([each.detail for each in subterms(term) if each.op == "symbol"])
    return found


cdef list places_of(Version code, dict places, names):
    """Return the section and the index of each name that is a label in code."""
    cdef Word word
    found = []
    for name in names:
        if (word := code.word_at.get(name)) is not None:
            found.append((word.section, word.index))
        elif name in places:
            found.append(places[name])
    return found


cdef list measured_by_text(Version code, dict places, int32_t number):
    cdef const Written *line = &code.lines[number]
    names = names_in(code.text(number))
    found = places_of(code, places, [name for name in names if name != "."])
    if line.kind == p.RELOCATION:
        section = found[0][0] if found else line.section
        return [] if line.is_relocation else code.runs.get(section, [])
    if line.kind == p.ORIGIN and line.index > 0:
        return [code.runs[line.section][line.index - 1]]
    if line.index != NONE and "." in names:
        found.append((line.section, line.index))
    return between(code, found)


cdef list measured_by_term(Version code, dict places, Symbolic term, list table, bint is_jumped_to):
    cdef Word start
    inside, found = subterms(term), []
    symbols = [each.detail for each in inside if each.op == "symbol"]
    names = [name for name in symbols if name in code.word_at or name in places]
    spots = places_of(code, places, names)
    for each in inside if names else ():
        start = code.labelled((<Symbolic>each.args[0]).term) if each.op == "offset" else None
        if start is not None:
            found += within(code, start, each.detail)
        elif each.op in ("offset", "expression") and len(symbols) == 1:
            if is_jumped_to or code.code_named(term.term):
                found += code.runs.get(spots[0][0], [])  # how far is not known
    # An entry of a jump table that lies in the code counts from that table.
    is_entry = len(names) == 2 and names[1] in table and term.op == "expression"
    return found if is_entry and code.code_named(term.term) else found + between(code, spots)


cdef bint has_size(Version code, int32_t number) except -1:
    """Whether it declares something, such as a common block, by a difference of labels."""
    return (
        code.lines[number].kind == p.NOTE and not code.says(number, b".size")
        and not code.says(number, b".stab") and "-" in code.text(number)
    )


cdef list within(Version code, Word start, offset):
    shortest = start.effect.size // (2 if code.effects.plain["has_short_forms"] else 1)
    count = -(-min(abs(offset), FURTHEST_OFFSET) // shortest)
    first = start.index if offset > 0 else max(start.index - count, 0)
    return [start, *code.runs[start.section][first:first + count]]


cdef list between(Version code, list places):
    cdef Word word
    found = []
    for section in {section for section, _ in places}:
        indices = [index for each, index in places if each == section]
        run = code.runs.get(section, [])
        span = run[min(indices):max(indices)]
        # The size of an alignment depends on all that comes before it.
        if [word for word in span[1:] if word.alignments] and [w for w in span if w.effect]:
            span = run[:max(indices)]
        found += [word for word in span if word.effect is not None]
    return found


def unpaired_halves(Routines routines):
    """Some loaders pair the relocations for the two halves of an address one to one."""
    cdef Routine routine
    modifiers = routines.before.program.target.model.isa.modifiers
    signs = {each.name: -1 for each in modifiers if each.one_to_one}
    signs |= {each.completes: 1 for each in modifiers if each.one_to_one}
    found = []
    for routine, ours, theirs in routines.versions if signs else ():
        if excess_halves(ours, signs) != excess_halves(theirs, signs):
            message = f"in {routine.title}, half of an address has been copied or dropped"
            place = routines.after.location(theirs[0])
            found.append((Diagnostic("error", message, place), ours[0]))
    return found


cdef dict excess_halves(list words, dict signs):
    cdef Word word
    cdef TermRef half
    cdef int index
    cdef dict excess = {}
    for word in words:
        for index in range(word.effect.count if word.symbol and word.effect is not None else 0):
            half = word.operand[index]
            if (half.kind == PART or half.kind == LOW) and is_immediate(word, index):
                sign = signs.get(word.code.terms.subject_of(half)[0], 0)
                excess[<size_t>half.args[0]] = excess.get(<size_t>half.args[0], 0) + sign
    return {value: count for value, count in excess.items() if count}
