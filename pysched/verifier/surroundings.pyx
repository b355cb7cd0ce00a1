"""All that is no instruction. It must be the same in both files, unless it is listed here."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t

from pysched.base.registers cimport NONE, RegisterSet, has, mask_from_set, no_registers, unite
from pysched.base.storage cimport as_bytes
from pysched.program cimport program as p
from pysched.verifier.routines cimport NEW, OLD, Routine, Routines
from pysched.verifier.terms cimport subterms
from pysched.verifier.words cimport (
    DEBUG, EMPTY_DATA, Written, Version, Word, is_barrier, is_call, is_indirect, names_in,
)

from pysched.errors import Diagnostic, PyschedError

cdef tuple DEBUG_NOTES = (".file", ".loc_mark_labels", ".stab")
# The unwind directives that describe a whole function. The rest follow its instructions.
cdef tuple FRAME_NOTES = (
    b".cfi_startproc", b".cfi_endproc", b".cfi_personality", b".cfi_lsda", b".cfi_signal_frame",
    b".cfi_return_column",
)

cdef enum:
    TAKEN = p.TAKEN_BY_CODE | p.TAKEN_BY_DATA


@cython.final
cdef class Declared:
    cdef object key
    cdef tuple section      # with its subsection; None in debug data
    cdef bint is_last       # in code: it is at the end of a function
    cdef bint follows_data
    cdef int32_t number     # of its statement
    cdef tuple alignments   # of a label; it may gain some, as code is deleted

    cdef bint is_placed_like(self, Declared other) except -1:
        return (
            self.is_last == other.is_last and self.follows_data == other.follows_data
            and self.section == other.section
        )

    cdef bint is_kept_as(self, Declared other) except -1:
        if self.key != other.key or not self.is_placed_like(other):
            return False
        return not self.alignments or set(self.alignments) <= set(other.alignments)


cdef Declared declared(key, int32_t number):
    cdef Declared item = Declared.__new__(Declared)
    item.key, item.number, item.alignments = key, number, ()
    return item


cdef str tidied(str text):
    """Drop the blanks that do not matter."""
    cdef bint is_exact = '"' in text or "'" in text or not text.isascii()
    cdef list parts = text.split(None, 1) if is_exact else text.split()
    if '"' in parts[0]:  # the blank is inside the string
        return text
    return f"{parts[0]} {''.join(parts[1:]).strip()}"


def changed_directives(Routines routines):
    """Return the first statement that is not the same, and if other data or symbols say so."""
    cdef Version before = routines.before, after = routines.after
    cdef Declared one, other
    cdef dict cases = table_cases(routines), texts = {}
    cdef list ours = items_of(before, before, cases, texts)
    cdef list theirs = items_of(after, before, cases, texts)
    found = []
    for index in range(max(len(ours), len(theirs))):
        one = ours[index] if index < len(ours) else None
        other = theirs[index] if index < len(theirs) else None
        if one is not None and other is not None:
            if one.is_kept_as(other) or gives_up_registers(before, after, one, other):
                continue
            if one.key != other.key and len(ours) != len(theirs):
                one, other = (one, None) if len(ours) > len(theirs) else (None, other)
        differs = facts_in(before, ours) != facts_in(after, theirs)
        found.append((differs, mismatch(before, after, one, other)))
        break
    sections = {before.section_keys[each] for each in before.runs}
    for section, run in after.runs.items():
        if after.section_keys[section] not in sections:
            found.append((True, mismatch(before, after, None, declared(None, run[0].number))))
    return found


cdef dict table_cases(Routines routines):
    """Number the labels that may change their order: only a table names them, for a jump."""
    cdef Version code = routines.before
    cdef Word word
    cdef uint32_t fixed = p.GLOBAL | p.FUNCTION | p.NUMBERED | p.TAKEN_BY_CODE
    heads = {
        word.head: None for word in code.words
        if is_indirect(word) and not is_call(word)
        and not has(&word.read, routines.convention.return_address)
    }
    names = [
        name for head in heads for word in routines.functions[head]
        if not (word.is_watched or is_barrier(word) or word.routine is not None)
        for name in word.labels if not code.traits_of(name) & fixed
    ]
    return {name: number for number, name in enumerate(names)}


cdef bint gives_up_registers(Version before, Version after, Declared old, Declared new) except -1:
    """Whether a note on the frame only leaves out registers that its function no longer writes."""
    if not (isinstance(old.key, str) and isinstance(new.key, str) and old.is_placed_like(new)):
        return False
    first, _, rest = old.key.partition(",")
    other_first, _, other_rest = new.key.partition(",")
    name, _, ours = first.partition(" ")
    other_name, _, theirs = other_first.partition(" ")
    if (name, rest) != (other_name, other_rest):
        return False
    target = after.program.target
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
    return not lost & (~written_around(before, old.number) | written_around(after, new.number))


cdef object written_around(Version code, int32_t number):
    """Return a bit for each register that the function at this statement writes."""
    cdef list run = code.runs.get(code.lines[number].section, [])
    cdef RegisterSet units = no_registers()
    cdef Word word
    start = end = max(code.lines[number].index, 0)
    while 0 < start < len(run) and not run[start].routine:
        start -= 1
    while end < len(run) and (end == start or not run[end].routine):
        end += 1
    for word in run[start:end]:
        units = unite(units, word.written)
    return mask_from_set(units)


cdef dict facts_in(Version code, list items):
    cdef Declared item
    cdef const Written *line
    counts = {}
    for item in items:
        line = &code.lines[item.number]
        if line.kind not in (p.MODE_CHANGE, p.OTHER_DIRECTIVE, p.CALL_FRAME):
            if line.kind != p.ALIGNMENT or line.index == NONE:  # padding in code is no fact
                counts[item.key] = counts.get(item.key, 0) + 1
    return counts


cdef tuple read_text(Version code, int32_t number, dict texts):
    """Return a statement tidied, and the names in it. The two files share most `texts`."""
    cdef bytes raw = as_bytes(code.program.statements[number].text)
    found = texts.get(raw)
    if found is None:
        text = raw.decode(errors="surrogateescape")  # a string may be in any encoding
        found = texts[raw] = tidied(text), () if text.startswith(DEBUG_NOTES) else names_in(text)
    return found


cdef list items_of(Version code, Version before, dict cases, dict texts):
    """Return what it declares, in order; but the labels among `cases` last, in their order."""
    cdef int32_t number
    cdef const Written *line
    cdef Declared item
    cdef Word word
    cdef list items = [], moved = []
    cdef set named = unfollowed_goals(before), entered = set(), tables = raw_tables(code)
    # Where text names one of these, its place among their assignments decides what it means.
    cdef set reassigned = {name for name in code.traits if code.traits_of(name) & p.REASSIGNED}
    for number in range(code.line_count):
        line = &code.lines[number]
        if line.kind in (p.NOTE, p.BYTES, p.ORIGIN, p.ALIGNMENT, p.OTHER_DIRECTIVE, p.RELOCATION):
            if code.section_kinds[line.section] != DEBUG and not line.is_relocation:
                named.update(read_text(code, number, texts)[1])
    named.update(numbered_labels(code, named))
    for number in range(code.line_count):
        line = &code.lines[number]
        if line.kind == p.INSTRUCTION and tables and number in tables or (
            reassigned and is_text(code, number)
            and not reassigned.isdisjoint(read_text(code, number, texts)[1])
        ):
            items.append(declared(tidied(code.text(number)), number))
        if line.kind in (p.COMMENT, p.INSTRUCTION) or line.is_relocation:
            continue
        if line.index == NONE and code.section_kinds[line.section] == DEBUG and line.kind in (
            p.LABEL, p.VALUES, p.BYTES, EMPTY_DATA, p.ALIGNMENT, p.ORIGIN, p.SECTION_CHANGE,
            p.RELOCATION,
        ):
            continue
        if line.kind == p.LABEL or line.kind == p.ASSIGNMENT:
            item = declared_symbol(code, before, number, named)
        else:
            item = declared_otherwise(code, number, entered, texts)
        if item is None:
            continue
        item.is_last = item.is_last and line.index != NONE and ends_function(code, line)
        if code.section_kinds[line.section] != DEBUG:
            item.section = code.section_keys[line.section], line.subsection
        if line.index > 0 and line.kind in (p.VALUES, p.BYTES):
            word = code.runs[line.section][line.index - 1]
            item.follows_data = not word.is_instruction
        if line.kind == p.LABEL and item.key[0] in cases:
            moved.append((cases[item.key[0]], number, item))
        else:
            items.append(item)
    return items + [each[2] for each in sorted(moved)]


cdef list numbered_labels(Version code, set named):
    """Return each label that a name such as `1b` may stand for."""
    numbers = {name.rstrip("bf") for name in named if name[0].isdigit() and name[-1] in "bf$"}
    return [name for name in code.traits if name.partition(" ")[0] in numbers] if numbers else []


cdef bint is_text(Version code, int32_t number) except -1:
    """Whether it is part of the code, and has operands that are compared as they are written."""
    cdef const Written *line = &code.lines[number]
    return line.is_relocation or line.kind == p.INSTRUCTION and (
        (<Word>code.runs[line.section][line.index]).effect is None
    )


cdef tuple wide_numbers(Version code, const p.Expr *value):
    """Return the constants in an expression of which a term keeps only a register's worth."""
    cdef tuple found = ()
    if value.constant >> (code.terms.bits - 1) not in (0, -1):
        found = (value.constant,)
    if value.node != NONE:
        found += wide_numbers(code, &code.program.nodes[value.node].left)
        found += wide_numbers(code, &code.program.nodes[value.node].right)
    return found


cdef list wide_data(Version code, int32_t number):
    """Return them for each value of a statement in which their upper bits may count."""
    cdef const p.Statement *statement = &code.program.statements[number]
    cdef const p.Expr *values = &code.program.values[statement.subject]
    cdef bint is_narrow = 0 <= code.data_size(number) <= statement.count * code.terms.bits // 8
    cdef int32_t index
    return [
        (index, wide) for index in range(statement.count)
        if not (is_narrow and values[index].node == NONE)
        and (wide := wide_numbers(code, &values[index]))
    ]


cdef set unfollowed_goals(Version code):
    """Return the names that jumps go to, where the proof does not follow: in data, or elsewhere."""
    cdef Word word
    return {
        each.detail for word in code.words
        if word.is_jump and word.symbol is not None and word.destination is None
        for each in subterms(word.symbol) if each.op == "symbol" and each.detail not in code.word_at
    }


cdef Declared declared_symbol(Version code, Version before, int32_t number, set named):
    cdef int32_t index = code.program.statements[number].subject
    cdef const p.Symbol *symbol = &code.program.symbols[index]
    cdef str name = code.names[index]
    cdef Word word = code.word_at.get(name)
    cdef Word old = before.word_at.get(name)  # its block may be empty by now, and come last
    cdef bint is_in_code = word is not None and word.effect is not None
    cdef bint was_in_code = word is None and old is not None and old.effect is not None
    cdef tuple wide = wide_numbers(code, &symbol.value) if symbol.flags & p.ASSIGNED else ()
    if (code.traits_of(name) & p.TEMPORARY or is_in_code or was_in_code) and name not in named:
        # In AFTER, its use may be gone.
        if not (wide or before.is_visible(name) or code.is_visible(name)):
            return None
    value = None
    if symbol.flags & p.ASSIGNED:
        value = code.terms.view(code.value(&symbol.value, 0)), code.says(number, b".weakref"), wide
    cdef Declared item = declared((name, value), number)
    item.alignments = word.alignments if word is not None else ()
    item.is_last = name in named or not is_in_code or word.routine is not None  # if it matters
    return item


cdef Declared declared_otherwise(Version code, int32_t number, set entered, dict texts):
    cdef int kind = code.lines[number].kind, section = code.lines[number].section
    if kind == p.CALL_FRAME:
        for note in FRAME_NOTES:
            if code.says(number, note):
                break
        else:
            return None
    cdef str text = read_text(code, number, texts)[0]
    cdef Declared item = declared(text, number)
    item.is_last = kind not in (p.MODE_CHANGE, p.ALIGNMENT, p.SECTION_CHANGE)  # if it matters
    if kind == p.VALUES:
        item.key = text.partition(" ")[0], operators_in(code.text(number)), *code.values(number)
        item.key += tuple(wide_data(code, number))
    elif kind == p.SECTION_CHANGE:
        if "," not in text:  # then it only counts if it makes the section
            if section in entered or section == 0:
                return None
            item.key = code.section_keys[section]
        elif (section, text) in entered:
            return None
        entered.update([section, (section, text)])
    elif kind == p.ALIGNMENT and code.lines[number].index == len(code.runs.get(section, ())):
        item.alignments = (text,)  # it aligns the end of the code, and any label there
    elif text.startswith(DEBUG_NOTES):
        return None
    return item


cdef tuple operators_in(str text):
    if "%" not in text and "@" not in text:
        return ()
    import re

    return tuple(re.findall(r"[%@]\w+", text))


cdef set raw_tables(Version code):
    """Return the statements of data that happens to decode, and whose address is taken."""
    cdef Word word, first
    numbers = set()
    for name, first in code.word_at.items():
        word = first if code.says(first.number, b".") else None
        if word is None or code.traits_of(name) & p.FUNCTION or not code.traits_of(name) & TAKEN:
            continue
        while word is not None and code.says(word.number, b"."):
            if word is not first and word.routine is not None:
                break
            if word.effect is not None:
                numbers.add(word.number)
            word = word.next
    return numbers


cdef bint ends_function(Version code, const Written *line) except -1:
    cdef list run = code.runs.get(line.section, [])
    cdef Word word = run[line.index] if line.index < len(run) else None
    while word is not None and word.is_nop and word.routine is None:
        word = word.next
    return word is None or word.routine is not None or not word.is_instruction


cdef object mismatch(Version before, Version after, Declared ours, Declared theirs):
    notes = ((before.program.statement_location(ours.number), "this was here"),) if ours else ()
    if theirs is None:
        return Diagnostic("error", f"`{shown(before, ours)}` is missing", after.file, notes)
    change = "is new"
    if ours is not None:
        change = "has moved" if ours.key == theirs.key else f"replaces `{shown(before, ours)}`"
    place = after.program.statement_location(theirs.number)
    return Diagnostic("error", f"`{shown(after, theirs)}` {change}", place, notes)


cdef str shown(Version code, Declared item):
    return " ".join(code.text(item.number).split())[:60]


def changed_surroundings(Routines routines):
    """Report an instruction that is now in another section, or under other assembler options."""
    cdef const int64_t *old = states_of(routines.before)
    cdef const int64_t *new = states_of(routines.after)
    cdef Routine routine
    cdef Word word
    cdef int64_t usual
    found = []
    for routine, ours, theirs in routines.versions:
        usual = NONE
        for word in ours:
            if not word.is_inline:
                usual = old[word.number]
                break
        if unusual(ours, old, usual) != unusual(theirs, new, usual) or not (
            states_in(routine.words[NEW], new) <= states_in(routine.words[OLD], old)
        ):
            message = f"in {routine.title}, an instruction is under other directives than it was"
            place = routines.after.location(theirs[0])
            found.append((Diagnostic("error", message, place), ours[0]))
    return found


cdef dict unusual(list words, const int64_t *states, int64_t usual):
    cdef Word word
    counts = {}
    for word in words:
        if states[word.number] != usual and not word.is_nop:
            key = states[word.number], word.effect, word.symbol, *word.defs
            counts[key] = counts.get(key, 0) + 1
    return counts


cdef set states_in(list words, const int64_t *states):
    cdef Word word
    cdef int64_t latest = NONE
    found = set()
    for word in words:
        if states[word.number] != latest and not word.is_nop:
            latest = states[word.number]
            found.add(latest)
    return found


cdef int64_t *states_of(Version code) except NULL:
    """Return a code for each statement's section, modes, and latest unknown directive in force."""
    cdef int64_t *states = <int64_t *>code.terms.arena.take(code.line_count * sizeof(int64_t))
    cdef const Written *lines = code.lines
    cdef int32_t number, latest = 0, count = 0
    cdef int ignored = 0  # the modes that macros set for later ones, whose words show the effect
    stack = []
    for number in range(1, code.line_count):
        if lines[number].kind == p.INSTRUCTION:
            ignored |= lines[number].modes ^ lines[number - 1].modes
    for number in range(code.line_count):
        if lines[number].kind == p.OTHER_DIRECTIVE:
            latest = count = count + 1
        elif lines[number].kind == p.MODE_CHANGE and code.program.statements[number].subject < 0:
            if "pop" in code.text(number).lower():
                latest = stack.pop() if stack else latest
            else:
                stack.append(latest)
        elif number and lines[number].section == lines[number - 1].section and (
            lines[number].modes == lines[number - 1].modes
        ):
            states[number] = states[number - 1]
            continue
        states[number] = code.terms.code_of(
            (code.section_keys[lines[number].section], lines[number].modes & ~ignored, latest)
        )
    return states
