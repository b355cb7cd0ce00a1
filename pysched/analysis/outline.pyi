from collections.abc import Callable

from pysched.analysis.shapes import Function
from pysched.analysis.words import Words

def outline(words: Words, wanted: Callable[[str], bool]) -> list[Function]: ...
