"""What each fuzzer calls, the inputs that it starts from, and how it changes them.

A harness may return or raise PyschedError; anything else is a finding.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

import file_harnesses as files
import object_harnesses as objects
import profile_harnesses as profiles


class Harness(NamedTuple):
    call: Callable
    seeds: Callable
    watched: str  # the packages whose Python guides it. Compiled modules always do
    mutate: Callable | None = None


def swap_json_value(data, random):
    """Random bytes seldom leave JSON whole, so put one value in the place of another."""
    values = list(re.finditer(rb'("[^"\\]*+"(?!:)|-?\d+|true|false|null|\[\]|\{\})', data[1:]))
    if not values:
        return data
    odd = [b"0", b"-1", b"64", b"65536", b"1e99", b"9" * 20, b'""', b'"\\ud800"', b"[]", b"null"]
    odd += [b"NaN", b"Infinity", b"0.5", b"9" * 400, b"{}", b"true", b"2147483648"]
    old = random.choice(values)
    choices = odd if random.random() < 0.4 else [each[0] for each in values]
    if random.random() < 0.8:  # one of another type is refused at once
        choices = [each for each in choices if _kind(each) == _kind(old[0])] or choices
    new, (start, end) = random.choice(choices), old.span()
    return data[: start + 1] + new + data[end + 1 :]


def _kind(value):
    return "number" if value[-1:].isdigit() else "flag" if value.endswith(b"e") else value[:1]


def move_lines(data, random):
    """Likewise for a file of lines, after four bytes of options."""
    lines = data[4:].splitlines(keepends=True)
    start, goal = random.randint(0, len(lines)), random.randint(0, len(lines))
    lines[goal : goal + random.randint(0, 3)] = lines[start : start + random.randint(0, 3)]
    return data[:4] + b"".join(lines)


HARNESSES = {
    "assembly": Harness(files.assembly, files.assembly_seeds, "reader"),
    "binary": Harness(files.binary, files.binary_seeds, "disassembler profiling"),
    "model": Harness(files.model, files.model_seeds, "model", swap_json_value),
    "trace": Harness(profiles.trace, profiles.trace_seeds, "profiling", move_lines),
    "profile": Harness(
        profiles.profile, profiles.profile_seeds, "profiling placement flow", swap_json_value
    ),
    "place": Harness(profiles.place, profiles.place_seeds, "placement"),
    "dag": Harness(objects.dag, objects.random_seeds, "scripting"),
    "views": Harness(objects.views, objects.random_seeds, "scripting"),
    "variant": Harness(objects.variant, objects.random_seeds, "model tables"),
    "kernel": Harness(objects.kernel, objects.random_seeds, "kernel"),
}
