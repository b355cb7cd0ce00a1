"""Code that must stay word for word: its addresses matter, or the proof cannot speak for it."""

from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from pysched.errors import Diagnostic
from pysched.isa import Short
from pysched.verifier.destinations import sections_with_computed_jumps
from pysched.verifier.plain_program import Line
from pysched.verifier.routines import AFTER, BEFORE, Routines
from pysched.verifier.surroundings import names_in, tidied
from pysched.verifier.terms import Symbolic, subterms
from pysched.verifier.words import Version, Word

FURTHEST_OFFSET = 1 << 16  # bytes; beyond that, a constant is no offset into neighbouring code


def changed_layout(routines: Routines) -> Iterator[Diagnostic]:
    before, after = routines.codes
    reasons = _frozen_words(routines)
    for routine, versions in routines.versions():
        reason = next((reasons[word] for word in versions[BEFORE] if word in reasons), "")
        if any(_is_fragile(after, word) for word in versions[AFTER]):
            reason = "depends on where its instructions lie"
        ours_pinned, theirs_pinned = (_pinned(routines, words) for words in versions)
        if ours_pinned != theirs_pinned:
            reason = "has an instruction whose value depends on its address"
        is_exact = bool(reason)
        if routine.is_delicate:
            reason = reason or "can be entered by an exception, a long jump or unknown code"
        ours, theirs = (_written(before, words, is_exact) for words in versions)
        for one, other in zip_longest(ours, theirs) if reason else ():
            if one is None or other is None or one[1] != other[1]:
                place = after.location(other[0] if other else routine.entries[AFTER])
                yield Diagnostic("error", f"{routine.title} {reason}, and has changed", place)
                break


def _pinned(routines: Routines, words: list[Word]) -> list[int]:
    """Return how far into a function each word lies that names one of the ABI's pinned symbols."""
    names = routines.convention.pinned_symbols
    return [n for n, word in enumerate(words) if word.symbol and word.symbol.detail in names]


def _written(before: Version, words: list[Word], is_exact: bool) -> Iterator[tuple[Word, Any]]:
    for word in words:
        for label in word.labels:
            if label in before.traits and before.is_visible(label):
                yield word, label
        if word.effect is None:
            yield word, tidied(word.line.text)
        elif is_exact:  # the mnemonic and the modes decide its size
            spelling = word.line.text.split()[0].lower(), word.line.reorders, word.line.modes
            yield word, (word.effect, word.operands, word.alignments, spelling)
        elif not word.is_nop:
            yield word, (word.effect, word.operands)


def _frozen_words(routines: Routines) -> dict[Word, str]:
    """Return words of BEFORE whose functions keep their layout, each with the reason."""
    code = routines.codes[BEFORE]
    reached = {word for each in routines.by_entry.values() for word in each.reached[BEFORE]}
    fragile = [word for word in code.words() if _is_fragile(code, word)]
    # The processor may reach a jump that nothing leads to, as in a table of vectors.
    fragile += [word for word in code.words() if word.is_jump and word not in reached]
    fragile += filter(_may_hide_jump, reached)
    for run in code.runs.values():
        fragile += run[: max((w.index for w in run if _runs_through_fill(run, w)), default=0)]
    frozen = dict.fromkeys(fragile, "depends on where its instructions lie")
    for section in sections_with_computed_jumps(routines):
        frozen |= dict.fromkeys(code.runs[section], "may be entered at a computed address")
    return frozen | dict.fromkeys(_measured(code), "has its size, or an offset into it, in use")


def _may_hide_jump(word: Word) -> bool:
    """A string is not decoded, even if it runs."""
    is_string = word.line.kind == "bytes" and '"' in word.line.text
    return is_string and bool(word.next and word.next.effect and not word.next.routine)


def _runs_through_fill(run: list[Word], word: Word) -> bool:
    """Whether the padding before a word may run, and has a value other than zero."""
    fills = [fill for text in word.alignments for fill in text.split(",")[1:2]]
    if not (word.index and any(fill.strip("0xX") for fill in fills)):
        return False
    last = run[word.index - 1 - run[word.index - 1].in_slot]
    return bool(last.effect) and (not last.is_jump or last.is_conditional or last.link is not None)


def _is_fragile(code: Version, word: Word) -> bool:
    if word.has_slots:
        slots = code.slots_of(word)[0]
        if len(slots) < code.slots or any(slot.is_jump for slot in slots):
            return True
    return word.is_fragile


def _measured(code: Version) -> Iterator[Word]:
    """Yield the words that lie between the labels of an expression, or within an offset of one."""
    places = {
        name: (code.lines[number].section, code.indices[number])
        for number, names in code.labels_at.items()
        if number in code.indices
        for name in names
    } | {name: (word.line.section, word.index) for name, word in code.word_at.items()}
    uses: list[tuple[Symbolic, list[str]]] = [
        (word.symbol, []) for word in code.words() if word.symbol
    ]
    for number, labels, term in code.stored:
        if not code.sections[code.lines[number].section][0].startswith(".gcc_except_table"):
            uses.append((term, labels))
    for word in code.words():
        if word.is_jump and word.is_fragile and word.symbol and word.symbol.op == "number":
            yield from _within(code, word, word.symbol.detail)
    for number, line in enumerate(code.lines):
        if code.sections[line.section][1] == "debug":
            continue
        if line.kind == "assignment" and (value := code.symbols[line.symbol].value):
            if "temporary" not in code.symbols[line.symbol].traits:  # else only its uses count
                uses.append((code.value(value), []))
        elif line.kind in ("bytes", "alignment", "origin", "relocation") or _has_size(line):
            here = [(line.section, code.indices[number])] if number in code.indices else []
            found = [places[n] for n in names_in(line.text) if n in places and n != "."]
            if line.kind == "relocation" and number not in code.relocations:
                yield from code.runs.get(found[0][0] if found else line.section, ())
            elif line.kind == "origin" and here and here[0][1]:
                yield code.runs[line.section][here[0][1] - 1]
            elif line.kind != "relocation":
                yield from _between(code, found + here * ("." in names_in(line.text)))
    destinations = {word.symbol for word in code.words() if word.is_jump}
    for term, table in uses:
        inside = subterms(term)
        symbols = [each.detail for each in inside if each.op == "symbol"]
        names = [name for name in symbols if name in places]
        for each in inside if names else ():
            if each.op == "offset" and each.args[0].op == "symbol":
                start = code.word_at.get(each.args[0].detail)
                if start and start.effect:
                    yield from _within(code, start, each.detail)
                    continue
            is_offset = each.op in ("offset", "expression") and len(symbols) == 1
            if is_offset and (term in destinations or code.code_named(term)):
                yield from code.runs.get(places[names[0]][0], ())  # how far is not known
        # An entry of a jump table that lies in the code counts from that table.
        is_entry = len(names) == 2 and names[1] in table and term.op == "expression"
        if not (is_entry and code.code_named(term)):
            yield from _between(code, [places[name] for name in names])


def _has_size(line: Line) -> bool:
    """Whether it declares something, such as a common block, by a difference of labels."""
    is_about_code = line.text.lower().startswith((".size", ".stab"))
    return line.kind == "note" and "-" in line.text and not is_about_code


def _within(code: Version, start: Word, offset: int) -> list[Word]:
    assert start.effect
    may_compress = any(isinstance(row, Short) for row in code.program.target.model.isa.rows)
    shortest = start.effect.op.format.size // (2 if may_compress else 1)
    count = -(-min(abs(offset), FURTHEST_OFFSET) // shortest)
    first = start.index if offset > 0 else max(start.index - count, 0)
    return [start, *code.runs[start.line.section][first : first + count]]


def _between(code: Version, places: list[tuple[int, int]]) -> Iterator[Word]:
    for section in {section for section, _ in places}:
        indices = [index for each, index in places if each == section]
        run = code.runs.get(section, [])
        span = run[min(indices) : max(indices)]
        # The size of an alignment depends on all that comes before it.
        is_padded = any(word.alignments for word in span[1:]) and any(w.effect for w in span)
        yield from (word for word in (run[: max(indices)] if is_padded else span) if word.effect)


def unpaired_halves(routines: Routines) -> Iterator[Diagnostic]:
    """Some loaders pair the relocations for the two halves of an address one to one."""
    modifiers = routines.codes[BEFORE].program.target.model.isa.modifiers
    signs = {each.name: -1 for each in modifiers if each.one_to_one}
    signs |= {each.completes: 1 for each in modifiers if each.one_to_one}
    for routine, versions in routines.versions():
        excess: Counter[Symbolic] = Counter()
        for side, words in zip((1, -1), versions, strict=True):
            for word in words:
                for half in word.immediates if word.symbol else ():
                    if half.op in ("part", "low") and half.detail[0] in signs:
                        excess[half.args[0]] += side * signs[half.detail[0]]
        if any(excess.values()):
            message = f"in {routine.title}, half of an address has been copied or dropped"
            yield Diagnostic("error", message, routines.codes[AFTER].location(versions[AFTER][0]))
