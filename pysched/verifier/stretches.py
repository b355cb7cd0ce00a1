"""Inline assembly under `--inline-asm`: which stretches of it count as ordinary code."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from pysched.isa.instruction_set import MODES
from pysched.verifier.words import Version, Word


def admit_inline_assembly(code: Version, everywhere: bool) -> None:
    """Without `everywhere`, only in the functions that have the pragma."""
    pragmas = [n for n, line in enumerate(code.lines) if "inline-asm" in line.remark.split()]
    if not (everywhere or pragmas):
        return
    words_at: dict[int, list[Word]] = defaultdict(list)
    head: dict[int, Word] = {}
    for run in code.runs.values():
        for word in run:
            if word.routine or word is run[0]:
                first = word
            words_at[word.number].append(word)
            head[word.number] = first
    wanted = {head.get(min((n for n in head if n >= pragma), default=-1)) for pragma in pragmas}
    admitted: set[Word] = set()
    for numbers in _stretches(code):
        words = [word for number in numbers for word in words_at.get(number, ())]
        is_wanted = words and (everywhere or head[words[0].number] in wanted)
        if is_wanted and _is_plain(code, numbers, words):
            _admit(code, numbers, words)
            admitted.update(words)
    for run in code.runs.values():
        pieces: list[list[Word]] = [[]]
        for word in run:
            if word.routine or word.is_entered or word not in admitted:
                pieces.append([])
            pieces[-1] += [word] * (word in admitted)
        for piece in filter(None, pieces):
            _mark_padding(code, piece)


def _stretches(code: Version) -> Iterator[list[int]]:
    for is_inline, numbers in groupby(range(len(code.lines)), lambda n: code.lines[n].is_inline):
        if is_inline:
            yield list(numbers)


def _is_plain(code: Version, numbers: list[int], words: list[Word]) -> bool:
    lines = [code.lines[number] for number in numbers]
    return (
        all(line.kind in ("", "instruction", "label", "mode", "note", "frame") for line in lines)
        and lines[0].modes == lines[-1].modes
        and not any(word.is_barrier or word.link is not None for word in words)
        and all(word.destination for word in words if word.is_jump)
    )


def _admit(code: Version, numbers: list[int], words: list[Word]) -> None:
    """Its words show what the common modes did to them. A target's own may speak to the linker."""
    outside, common = code.lines[numbers[0]].modes, (1 << len(MODES)) - 1
    for number in numbers:
        line = code.lines[number]
        kind = "" if line.kind == "mode" else line.kind
        modes = outside & common | line.modes & ~common
        code.lines[number] = line._replace(kind=kind, modes=modes, is_inline=False)
    for word in words:
        word.line = code.lines[word.number]


def _mark_padding(code: Version, words: list[Word]) -> None:
    """`words` follow each other, and all were inline."""
    hazards = [each for each in code.program.target.model.hazards if each.at_exits]
    for is_nop, group in groupby(range(len(words)), lambda index: words[index].is_nop):
        if is_nop:
            run = list(group)
            earlier = _kinds(words[: run[0]][-1:])
            later = _kinds(words[run[-1] + 1 :][:1])
            opened = [each.gap for each in hazards if earlier.intersection(each.writes)]
            closed = [each.gap for each in hazards if later.intersection(each.before)]
            for index in run if len(run) <= max([0, *opened]) + max([0, *closed]) else ():
                words[index].in_shadow = words[index].is_promised_filler = True


def _kinds(words: list[Word]) -> set[object]:
    return {word.effect.op.write for word in words if word.effect}
