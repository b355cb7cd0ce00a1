"""What is compared as written: data, symbols, and code that depends on its own layout."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from pysched.errors import Diagnostic
from pysched.verifier.code import Code, Word
from pysched.verifier.routines import AFTER, BEFORE, Routines

Item = tuple[Any, int]  # what must match, and its statement

_LINKAGE = frozenset({"global", "weak"})
_COMMONS = (".comm", ".lcomm", ".local", ".hidden", ".protected", ".internal")


def data_differences(codes: tuple[Code, Code]) -> Iterator[Diagnostic]:
    before, after = codes
    ours, theirs = map(_data, codes)
    for section in {**ours, **theirs}:
        for one, other in zip_longest(ours.get(section, ()), theirs.get(section, ())):
            if one is None or other is None or one[0] != other[0]:
                yield _mismatch(codes, one and one[1], other and other[1])
                break
    for number, run in after.runs.items():
        name = after.sections[number][0]
        if not any(before.sections[each][0] == name for each in before.runs):
            yield _mismatch(codes, None, run[0].number)
    for name in {**before.traits, **after.traits}:
        linkages = [code.traits.get(name, frozenset()) & _LINKAGE for code in codes]
        if linkages[BEFORE] != linkages[AFTER]:
            words = [" and ".join(sorted(each)) or "not exported" for each in linkages]
            message = f"`{name}` is {words[AFTER]}, but was {words[BEFORE]}"
            yield Diagnostic("error", message, after.file)


def _data(code: Code) -> dict[str, list[Item]]:
    """Return all that is not an instruction, by the name of its section."""
    found: dict[str, list[Item]] = defaultdict(list)
    for number, line in enumerate(code.lines):
        name, kind = code.sections[line.section]
        if kind == "debug" or line.parts or not line.kind:
            continue
        is_code = line.section in code.code_sections
        key: Any = None
        if line.kind == "values":
            key = line.text.split()[0].lower(), *map(code.value, line.values)
        elif line.kind == "label":
            label = code.names[line.symbol]
            word = code.word_at.get(label)
            is_data = not is_code or (word is not None and _is_data(word))
            key = label if is_data and (not is_code or "taken" in code.traits[label]) else None
        elif line.kind == "assignment":
            value = code.symbols[line.symbol].value
            name, key = "", (code.names[line.symbol], value and code.value(value))
        elif (
            line.kind in ("bytes", "origin", "directive")
            or line.text.startswith(_COMMONS)
            or (line.kind in ("alignment", "relocation") and not is_code)
            or (line.kind == "section" and kind != "code" and "," in line.text)
        ):
            key = _tidied(line.text)
        if key is not None:
            found[name].append((key, number))
    return found


def _is_data(word: Word) -> bool:
    return not word.line.parts


def _tidied(text: str) -> str:
    """Drop the blanks and the case that do not matter."""
    directive, *rest = text.split(None, 1)
    operands = "".join(rest).strip()
    is_quoted = '"' in operands or "'" in operands
    return f"{directive.lower()} {operands if is_quoted else ''.join(operands.split())}"


def _mismatch(codes: tuple[Code, Code], ours: int | None, theirs: int | None) -> Diagnostic:
    before, after = codes
    notes = () if ours is None else ((before.program.statement_location(ours), "this was here"),)
    if theirs is None:
        assert ours is not None
        return Diagnostic("error", f"`{_shown(before, ours)}` is missing", after.file, notes)
    change = "is new" if ours is None else f"replaces `{_shown(before, ours)}`"
    place = after.program.statement_location(theirs)
    return Diagnostic("error", f"`{_shown(after, theirs)}` {change}", place, notes)


def _shown(code: Code, number: int) -> str:
    return " ".join(code.lines[number].text.split())[:60]


def unmodelled_changes(routines: Routines) -> Iterator[Diagnostic]:
    """Report each function that has changed although the proof cannot speak for it."""
    before, after = routines.codes
    reached = {word for each in routines.by_entry.values() for word in each.reached[BEFORE]}
    pointed_into = {
        routines.head[before.word_at[name]] for name in _labels_with_offsets(before)
    }  # fmt: skip
    for head, words in routines.regions.items():
        routine = routines.by_entry.get(head)
        if routine is None:
            continue
        twins = [routine.entries[AFTER]]
        while twins[-1].next and not twins[-1].next.routine:
            twins.append(twins[-1].next)
        is_fragile = head in pointed_into or any(
            _is_fragile(code, word)
            for code, run in zip(routines.codes, (words, twins), strict=True)
            for word in run
        )
        if is_fragile or (not routines.is_compiled and _may_be_indexed(routines, words, reached)):
            reason = "depends on where its instructions lie"
        elif routine.is_delicate:
            reason = "can be entered again by an exception or a long jump"
            words, twins = ([word for word in run if not word.is_nop] for run in (words, twins))
        else:
            continue
        for one, other in zip_longest(words, twins):
            if (
                one is None
                or other is None
                or _written(one, is_fragile) != _written(other, is_fragile)
            ):
                place = after.location(other or routine.entries[AFTER])
                message = f"{routine.title} {reason}, and has changed"
                yield Diagnostic("error", message, place)
                break


def borrowed_registers(routines: Routines) -> Iterator[Diagnostic]:
    """Report writes to registers that may have been set aside for someone else."""
    before, after = routines.codes
    in_use = {unit for word in before.words() for unit in word.defs}
    for routine in routines.by_entry.values():
        rules, (ours, theirs) = routine.rules, routine.reached
        barred = set(rules.reserve)
        if rules.abi and not rules.is_abi_promised:  # `-ffixed-REG` leaves no trace
            barred |= routines.convention.everything - in_use - rules.scratch
        for word in ours:
            for each in (word, *before.slots_of(word)[0]):
                barred.difference_update(each.defs)
        words = [each for word in theirs for each in (word, *after.slots_of(word)[0])]
        if found := [word for word in words if not barred.isdisjoint(word.defs)]:
            word = min(found, key=lambda each: each.number)
            is_reserved = not rules.reserve.isdisjoint(word.defs)
            kind = "is reserved" if is_reserved else "the original never writes"
            message = f"in {routine.title}, `{word.text}` writes a register that {kind}"
            hint = "" if is_reserved else "if no compiler flag sets it aside, pass --abi"
            yield Diagnostic("error", message, after.location(word), help=hint)


def _labels_with_offsets(code: Code) -> Iterator[str]:
    terms = [word.symbol for word in code.words() if word.symbol]
    terms += [
        code.value(value)
        for line in code.lines
        if code.sections[line.section][1] != "debug"
        for value in line.values
        if value[0] and value[1] >= 0
    ]
    for term in terms:
        if term.op == "offset":
            yield from code.code_named(term.args[0]) if term.args[0].op == "symbol" else ()


def _is_fragile(code: Code, word: Word) -> bool:
    if word.has_slots:
        slots = code.slots_of(word)[0]
        if len(slots) < code.slots or any(slot.is_jump for slot in slots):
            return True
    return word.is_fragile


def _may_be_indexed(routines: Routines, words: list[Word], reached: set[Word]) -> bool:
    """Whether there is code that only a computed address could reach."""
    code = routines.codes[BEFORE]
    covered = {slot for word in words if word in reached for slot in code.slots_of(word)[0]}
    is_taken = False
    for word in words:
        is_taken |= any("taken" in code.traits[name] for name in word.labels)
        if is_taken and word.effect and not (word.is_nop or word in reached or word in covered):
            return True
    return False


def _written(word: Word, with_mode: bool) -> tuple[Any, ...]:
    if word.effect is None:
        return (_tidied(word.line.text),)
    return word.effect.op, word.operands, word.has_slots and with_mode
