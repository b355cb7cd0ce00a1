"""Analysing every function of a program, or all of it as one straight line."""

from collections.abc import Callable

from pysched._straight_line import total_cycles
from pysched.analysis.outline import outline
from pysched.analysis.regions import Regions
from pysched.analysis.results import AnalysisData
from pysched.analysis.words import Words
from pysched.errors import Location
from pysched.program.program import Program

Placer = Callable[[Location], str]


def survey_functions(
    program: Program, place_of: Placer, wanted: Callable[[str], bool], into: AnalysisData
) -> None:
    words = Words(program, place_of)
    functions = outline(words, wanted)
    into.functions += map(Regions(program.target, words).function, functions)
    _note_unknown(words, into)


def survey_line(program: Program, place_of: Placer, iterations: int, into: AnalysisData) -> None:
    words = Words(program, place_of)
    words.add_everything()
    into.iterations, into.total_cycles = iterations, total_cycles(program, iterations)
    if len(words):
        into.functions.append(Regions(program.target, words).straight_line(iterations))
    _note_unknown(words, into)


def _note_unknown(words: Words, into: AnalysisData) -> None:
    if unknown := words.unknown():
        line, place, text = unknown[0]
        others = f" and {len(unknown) - 1} more" if len(unknown) > 1 else ""
        where = place or f"line {line}"
        into.notes.append(f"{into.target} lacks `{text}` ({where}){others}; timings are guesses")
