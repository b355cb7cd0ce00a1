"""The manual's way of unrolling by advice, on nests of loops."""

import re
from pathlib import Path

import pytest
from support import corpus

import pysched

SOURCE = Path(__file__).parents[1] / "cases" / "nests.c"
REMAINDER = re.compile(r"(andi\s.*,\s*)(3|15)$", re.MULTILINE)


@pytest.mark.parametrize("build", ["gcc-O2", "clang-Os"])
@pytest.mark.parametrize("target", corpus.BUILDS)
def test_they_are_proved_unless_a_remainder_is_wrong(target, build):
    advised = pysched.loops(corpus.assembly(target, build, SOURCE), target=target).annotated_text
    for before in (advised, re.sub(r"unroll=\w+", "unroll=4", advised)):
        after = pysched.schedule(before, target=target, level=3, abi=True).text
        verdict = pysched.verify(before, after, target=target, abi=True)
        assert verdict, verdict.diagnostics[0]
    wrong, count = REMAINDER.subn(r"\g<1>1", after)
    assert count >= 4
    objections = pysched.verify(before, wrong, target=target, abi=True).diagnostics
    functions = {re.match(r"in (\w+)", each.message)[1] for each in objections}
    assert len(functions) >= 4
