"""All that is no instruction. It must be the same in both files, unless it is listed here."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise, zip_longest
from typing import Any, NamedTuple

from pysched.errors import Diagnostic, PyschedError
from pysched.verifier.reporter import Objection
from pysched.verifier.routines import AFTER, BEFORE, Routines
from pysched.verifier.words import NAME, Version

_DEBUG_NOTES = (".file", ".loc_mark_labels", ".stab")
# The unwind directives that describe a whole function. The rest follow its instructions.
_FRAME_NOTES = re.compile(r"\.cfi_(startproc|endproc|personality|lsda|signal_frame|return_column)")
_CONTENTS = frozenset({"label", "values", "bytes", "empty", "alignment", "origin", "section"})
_NOTE = re.compile(r"(\S+) ([^,]+)(.*)")  # its name, its first operand and the rest
_OPERATOR = re.compile(r"[%@]\w+")


class Declared(NamedTuple):
    key: Any
    position: Any  # its section, and in code whether it is at the end of a function, or after data
    number: int  # of its statement
    alignments: frozenset[str] = frozenset()  # of a label; it may gain some, as code is deleted


def tidied(text: str) -> str:
    """Drop the blanks and the case that do not matter."""
    directive, *rest = text.split(None, 1)
    operands = "".join(rest).strip()
    is_quoted = '"' in operands or "'" in operands
    return f"{directive.lower()} {operands if is_quoted else ''.join(operands.split())}"


def names_in(text: str) -> list[str]:
    """Return what may be symbols in a directive whose operands are left as text."""
    return NAME.findall(text.partition('"')[0])[1:]


def changed_directives(routines: Routines) -> Iterator[Objection]:
    """Report the first statement that is not the same. Only other data or symbols surely differ."""
    codes = routines.codes
    cases = _table_cases(routines)
    ours, theirs = (
        sorted(_items(code, codes[BEFORE]), key=lambda item: cases.get(_label_of(code, item), -1))
        for code in codes
    )
    for one, other in zip_longest(ours, theirs):
        if one is None or other is None or one[:2] != other[:2] or one[3] - other[3]:
            if one and other and _gives_up_registers(codes, one, other):
                continue
            facts = [
                Counter(each.key for each in items if _is_fact(code, each.number))
                for code, items in zip(codes, (ours, theirs), strict=True)
            ]
            if one and other and one.key != other.key and len(ours) != len(theirs):
                one, other = (one, None) if len(ours) > len(theirs) else (None, other)
            yield Objection(facts[BEFORE] != facts[AFTER], _mismatch(codes, one, other))
            break
    before, after = codes
    for number, run in after.runs.items():
        if not any(before.section_keys[each] == after.section_keys[number] for each in before.runs):
            yield Objection(True, _mismatch(codes, None, Declared(None, None, run[0].number)))


def _table_cases(routines: Routines) -> dict[str, int]:
    """Number the labels that may change their order: only a table names them, for a jump."""
    code, link = routines.codes[BEFORE], routines.convention.return_address
    names = [
        name
        for words in routines.functions.values()
        if any(each.is_indirect and each.link is None and link not in each.uses for each in words)
        for word in words
        if not (word.is_watched or word.is_barrier or word.routine)
        for name in word.labels
        if code.traits[name].isdisjoint(("global", "function", "numbered", "taken by code"))
    ]
    return {name: number for number, name in enumerate(names)}


def _label_of(code: Version, item: Declared) -> str:
    line = code.lines[item.number]
    return code.names[line.symbol] if line.kind == "label" else ""


def _gives_up_registers(codes: tuple[Version, Version], old: Declared, new: Declared) -> bool:
    """Whether a note on the frame only leaves out registers that its function no longer writes."""
    target, notes = codes[AFTER].program.target, [_NOTE.match(str(n.key)) for n in (old, new)]
    if not (notes[0] and notes[1]) or old.position != new.position:
        return False
    (name, ours, rest), (other_name, theirs, other_rest) = notes[0].groups(), notes[1].groups()
    if (name, rest) != (other_name, other_rest):
        return False
    syntax, abi = target.model.isa.syntax, target.model.isa.abi
    try:
        if name == syntax.mask_note and not int(theirs, 0) & ~int(ours, 0):
            lost = int(ours, 0) & ~int(theirs, 0)
        elif name == syntax.frame_note and theirs == abi.stack_pointer:
            lost = target.catalog.registers(ours)
        else:
            return False
    except (ValueError, PyschedError):
        return False
    return not lost & (~_written(codes[BEFORE], old.number) | _written(codes[AFTER], new.number))


def _written(code: Version, number: int) -> int:
    """Return a bit for each register that the function at this statement writes."""
    run = code.runs.get(code.lines[number].section, [])
    start = end = code.indices[number]
    while 0 < start < len(run) and not run[start].routine:
        start -= 1
    while end < len(run) and (end == start or not run[end].routine):
        end += 1
    return sum({1 << unit for word in run[start:end] for unit in word.defs})


def _is_fact(code: Version, number: int) -> bool:
    line = code.lines[number]
    is_padding = line.kind == "alignment" and line.section in code.code_sections
    return not is_padding and line.kind not in ("mode", "directive", "frame")


def _items(code: Version, before: Version) -> Iterator[Declared]:
    textual = ("note", "bytes", "origin", "alignment", "directive", "relocation")
    named = {
        name
        for number, line in enumerate(code.lines)
        if line.kind in textual and code.sections[line.section][1] != "debug"
        if number not in code.relocations and not line.text.startswith(_DEBUG_NOTES)
        for name in names_in(line.text)
    }
    entered, tables = set(), set(_raw_tables(code))
    for number, line in enumerate(code.lines):
        if number in tables:
            yield Declared(tidied(line.text), None, number)
        if not line.kind or line.kind == "instruction" or number in code.relocations:
            continue
        is_debug = code.sections[line.section][1] == "debug"
        is_code = line.section in code.code_sections
        key: Any = tidied(line.text)
        alignments: tuple[str, ...] = ()
        has_place = line.kind not in ("mode", "alignment", "section")
        if is_debug and not is_code and line.kind in (*_CONTENTS, "relocation"):
            continue
        if line.kind == "values":
            key = key.split()[0], *_OPERATOR.findall(line.text), *map(code.value, line.values)
        elif line.kind in ("label", "assignment"):
            name, value = code.names[line.symbol], code.symbols[line.symbol].value
            word = code.word_at.get(name)
            is_local = "temporary" in code.traits[name] or bool(word and word.effect)
            was_visible = name in before.traits and before.is_visible(name)  # its use may be gone
            if is_local and name not in named and not (was_visible or code.is_visible(name)):
                continue
            key = name, value and (code.value(value), line.text.lower().startswith(".weakref"))
            alignments = word.alignments if word else ()
            has_place = name in named or not (word and word.effect) or bool(word.routine)
        elif line.kind == "section":
            if "," not in line.text or (line.section, key) in entered:
                continue
            entered.add((line.section, key))
        elif key.startswith(_DEBUG_NOTES) or (line.kind == "frame" and not _FRAME_NOTES.match(key)):
            continue
        is_last = is_code and has_place and _ends_function(code, number)
        section = None if is_debug else (code.section_keys[line.section], line.subsection)
        is_data = is_code and line.kind in ("values", "bytes")
        word = code.runs[line.section][code.indices[number] - 1] if is_data else None
        follows_data = bool(word and code.indices[number] and not word.line.parts)
        yield Declared(key, (section, is_last, follows_data), number, frozenset(alignments))


def _raw_tables(code: Version) -> Iterator[int]:
    """Yield the statements of data that happens to decode, and whose address is taken."""
    for name, first in code.word_at.items():
        word = first if code.traits[name] & {"taken", "function"} == {"taken"} else None
        while word and word.line.text.startswith(".") and (word is first or not word.routine):
            yield from [word.number] if word.effect else ()
            word = word.next


def _ends_function(code: Version, number: int) -> bool:
    run, index = code.runs.get(code.lines[number].section, ()), code.indices[number]
    while index < len(run) and run[index].is_nop and not run[index].routine:
        index += 1
    return index == len(run) or bool(run[index].routine) or not run[index].line.parts


def _mismatch(
    codes: tuple[Version, Version], ours: Declared | None, theirs: Declared | None
) -> Diagnostic:
    before, after = codes
    notes = ((before.program.statement_location(ours.number), "this was here"),) if ours else ()
    if theirs is None:
        assert ours
        return Diagnostic("error", f"`{_shown(before, ours)}` is missing", after.file, notes)
    change = "is new"
    if ours:
        change = "has moved" if ours.key == theirs.key else f"replaces `{_shown(before, ours)}`"
    place = after.program.statement_location(theirs.number)
    return Diagnostic("error", f"`{_shown(after, theirs)}` {change}", place, notes)


def _shown(code: Version, item: Declared) -> str:
    return " ".join(code.lines[item.number].text.split())[:60]


def changed_surroundings(routines: Routines) -> Iterator[Diagnostic]:
    """Report an instruction that is now in another section, or under other assembler options."""
    codes = routines.codes
    states = [_states(code) for code in codes]
    for routine, versions in routines.versions():
        first = next((word for word in versions[BEFORE] if not word.line.is_inline), None)
        usual = first and states[BEFORE][first.number]
        ours, theirs = (
            {each[word.number] for word in reached if not word.is_nop}
            for each, reached in zip(states, routine.reached, strict=True)
        )
        unusual = [
            Counter(
                (each[word.number], word.effect, word.symbol, tuple(word.defs))
                for word in words
                if each[word.number] != usual and not word.is_nop
            )
            for each, words in zip(states, versions, strict=True)
        ]
        if unusual[BEFORE] != unusual[AFTER] or theirs - ours:
            message = f"in {routine.title}, an instruction is under other directives than it was"
            yield Diagnostic("error", message, codes[AFTER].location(routine.entries[AFTER]))


def _states(code: Version) -> list[tuple[Any, ...]]:
    """Return each statement's section and modes, and the latest unknown directive in force."""
    states, latest, count = [], 0, 0
    stack: list[int] = []
    ignored = 0  # the modes that macros set for later ones, whose words show the effect
    for earlier, line in pairwise(code.lines):
        ignored |= line.modes ^ earlier.modes if line.kind == "instruction" else 0
    for line in code.lines:
        if line.kind == "directive":
            latest = count = count + 1
        elif line.kind == "mode" and line.symbol < 0:
            if "pop" in line.text.lower():
                latest = stack.pop() if stack else latest
            else:
                stack.append(latest)
        states.append((code.section_keys[line.section], line.modes & ~ignored, latest))
    return states
