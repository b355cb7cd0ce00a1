"""Real schedules are proved, and a mutant is proved only if QEMU finds nothing wrong with it."""

from itertools import islice

import pytest
from support import corpus
from support.mutations import mutants

import pysched

BUILDS = [(target, build) for target, builds in corpus.BUILDS.items() for build in builds]


@pytest.mark.parametrize("abi", [False, True])
@pytest.mark.parametrize("level", [1, 2])
@pytest.mark.parametrize(("target", "build"), BUILDS)
def test_schedules_are_proved(target, build, level, abi):
    for program in ("qoi", "uthash"):
        path = corpus.assembly(target, build, program)
        after = pysched.schedule(path, target=target, level=level, abi=abi).text
        verdict = pysched.verify(path, after, target=target, abi=abi)
        assert (verdict.status, verdict.diagnostics) == ("proved", ())


@pytest.mark.parametrize(("target", "build"), BUILDS)
def test_unrolled_loops_are_proved(target, build):
    path = corpus.assembly(target, build, "dsp")
    after = pysched.schedule(path, target=target, level=3, abi=True).text
    verdict = pysched.verify(path, after, target=target, abi=True)
    assert verdict, verdict.diagnostics[0]


@pytest.mark.parametrize(("target", "build"), [BUILDS[2], BUILDS[-2]])
def test_mutants_are_rejected_or_harmless(tmp_path, target, build):
    path = corpus.assembly(target, build, "dsp")
    expected = corpus.outcome(target, corpus.link(target, build, path, tmp_path / "before"))
    rejected = 0
    for _, line, text in islice(mutants(pysched.schedule(path, target=target).text, 1), 35):
        try:
            verdict = pysched.verify(path, text, target=target)
        except pysched.AssemblyError:
            continue
        rejected += not verdict
        if verdict:
            (tmp_path / "mutant.s").write_text(text)
            program = corpus.link(target, build, tmp_path / "mutant.s", tmp_path / "mutant")
            assert corpus.outcome(target, program) == expected, line
            assert not pysched.check(text, target=target).findings, line
    assert rejected >= 24
