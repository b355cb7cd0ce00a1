"""Inline assembly under `--inline-asm`: which stretches of it count as ordinary code."""

from pysched.program cimport program as p
from pysched.verifier.words cimport Written, Version, Word, is_barrier, is_call


def admit_inline_assembly(Version code, bint everywhere, list pragmas):
    """Without `everywhere`, only in the functions that have one of the `pragmas`."""
    cdef Word word
    cdef list words
    words_at, head = {}, {}
    for word in code.words:
        if word.routine is not None or word.index == 0:
            first = word
        words_at.setdefault(word.number, []).append(word)
        head[word.number] = first
    wanted = {head.get(min([n for n in head if n >= pragma], default=-1)) for pragma in pragmas}
    admitted = set()
    for numbers in stretches(code):
        words = [each for number in numbers for each in words_at.get(number, ())]
        if words and (everywhere or head[words[0].number] in wanted):
            if is_plain(code, numbers, words):
                admit(code, numbers, words)
                admitted.update(words)
    pieces = []
    for word in code.words:
        if word in admitted:
            if word.routine is not None or word.is_entered or code.before(word) not in admitted:
                pieces.append([])
            pieces[-1].append(word)
    for words in pieces:
        mark_padding(code, words)


cdef list stretches(Version code):
    found = []
    for number in range(code.line_count):
        if code.lines[number].is_inline:
            if number == 0 or not code.lines[number - 1].is_inline:
                found.append([])
            found[-1].append(number)
    return found


cdef bint is_plain(Version code, list numbers, list words) except -1:
    cdef Word word
    for number in numbers:
        if code.lines[number].kind not in (
            p.COMMENT, p.INSTRUCTION, p.LABEL, p.MODE_CHANGE, p.NOTE, p.CALL_FRAME
        ):
            return False
    for word in words:
        if is_barrier(word) or is_call(word) or (word.is_jump and word.destination is None):
            return False
    return code.lines[numbers[0]].modes == code.lines[numbers[-1]].modes


cdef admit(Version code, list numbers, list words):
    """Its words show what the common modes did to them. A target's own may speak to the linker."""
    cdef int outside = code.lines[numbers[0]].modes, common = code.effects.plain["common_modes"]
    cdef Written *line
    cdef Word word
    for number in numbers:
        line = &code.lines[number]
        line.kind = p.COMMENT if line.kind == p.MODE_CHANGE else line.kind
        line.modes, line.is_inline = outside & common | line.modes & ~common, False
    for word in words:
        word.is_inline = False


cdef mark_padding(Version code, list words):
    """`words` follow each other, and all were inline."""
    cdef Word word
    hazards = [each for each in code.effects.plain["hazards"] if each["at_exits"]]
    run, opened = [], 0
    for word in [*words, None]:
        if word is not None and word.is_nop:
            run.append(word)
            continue
        write = word.effect.write if word is not None else None
        closed = max([each["gap"] for each in hazards if write in each["before"]], default=0)
        for nop in run if len(run) <= opened + closed else ():
            (<Word>nop).in_shadow = (<Word>nop).is_promised_filler = True
        opened = max([each["gap"] for each in hazards if write in each["writes"]], default=0)
        run = []
