"""Looking at assembly text in tests."""

import re
from pathlib import Path

import pysched

CASES = Path(__file__).parents[1] / "cases"
IDEAL = "-slow-loads,-instruction-cache"  # the features of r3000a with memory that never waits


def instructions(text):
    """Return the instructions in `text`, without labels, comments or spaces after commas."""
    found = []
    for line in (
        re.sub(r"/\*.*?\*/|#[^\n]*", "", text, flags=re.DOTALL).replace(";", "\n").split("\n")
    ):
        words = re.sub(r"^\s*([\w.$]+:\s*)+", "", line).split()
        if words and not words[0].startswith(".") and "=" not in words[:2]:
            found.append(f"{words[0]} {''.join(words[1:])}".strip())
    return found


def scheduled(text, target="r3000a", **options):
    """Schedule lines that are separated by `|`, and return the instructions likewise."""
    result = pysched.schedule(text.replace("|", "\n") + "\n", target=target, **options)
    assert pysched.check(result.text, target=target).is_clean
    return "|".join(instructions(result.text))
