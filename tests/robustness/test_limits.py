"""Past a stated limit, the refusal is clean, under a memory cap. bench/speed/ times it."""

import os
import re

import pytest
from support.excesses import IN_READING, IN_WRITING, run_capped

import pysched

CASES = [("schedule", name) for name in IN_READING] + [("assemble", name) for name in IN_WRITING]


@pytest.mark.build("ordinary")  # the sanitizer reserves terabytes
@pytest.mark.parametrize(("command", "name"), CASES)
def test_excess_is_refused(command, name, tmp_path):
    text, message = (IN_READING | IN_WRITING)[name]
    done = run_capped(command, text, tmp_path, seconds=4)
    assert done.returncode == 2
    assert re.match(rf"in\.s:\d+:\d+: error: .*{message}", done.stderr), done.stderr[-500:]
    assert len(done.stderr) < 500
    assert os.listdir(tmp_path) == ["in.s"]


@pytest.mark.parametrize(
    ("text", "size"),
    [
        (".rept 500000\n.byte 1\n.endr", 500_000),
        (".macro m n\n.byte 1\n.if \\n\nm \\n-1\n.endif\n.endm\nm 95", 96),
        (".macro m n\n.byte \\n\n.endm\n.rept 90000\nm 1\n.endr", 90_000),
        (".byte " + "(" * 90 + "1" + ")" * 90, 1),
    ],
    ids=["repetitions", "depth", "calls", "parentheses"],
)
def test_heavy_use_within_the_limits_works(text, size):
    data = pysched.assemble(f".data\n{text}\n", "rocket-rv32", format="bin").data
    assert data == b"\1" * size
