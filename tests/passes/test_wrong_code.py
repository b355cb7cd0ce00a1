"""The programs in tests/cases/wrong-code run under QEMU as they did before scheduling.

Line 1 of each lists its builds before the colon: a target, and for C a build and further flags. A C
file that mentions OTHER is linked with an unscheduled copy of itself, built with -DOTHER.
"""

import pytest
from support import corpus
from support.listings import CASES

import pysched

BUILDS = [
    pytest.param(path, build.split(), id=f"{path.stem} {build.strip()}")
    for path in sorted(CASES.glob("wrong-code/*.[cs]"))
    for build in path.read_text().lstrip("/*# ").split(":")[0].split(",")
]


@pytest.mark.parametrize(("case", "words"), BUILDS)
def test_it_runs_as_before(case, words, tmp_path):
    target, build, *flags = words if len(words) > 1 else (*words, "gcc")
    source, others = case, []
    if case.suffix == ".c":
        flags = " ".join(["-fno-function-sections", *flags])
        source = corpus.assembly(target, build, case, flags)
        if "OTHER" in case.read_text():
            other = corpus.assembly(target, build, case, f"{flags} -DOTHER")
            others = [corpus.assemble(target, build, other, tmp_path / "other.o")]

    def outcome(text):
        (tmp_path / "case.s").write_text(text)
        program = corpus.link(target, build, tmp_path / "case.s", tmp_path / "case", *others)
        return corpus.outcome(target, program)

    expected = outcome(source.read_text())
    assert expected[0] >= 0
    for text in {pysched.schedule(source, target=target, level=n).text for n in (1, 2, 3)}:
        assert outcome(text) == expected
        if case.suffix == ".s":
            assert pysched.verify(source, text, target=target)
