"""`prove` keeps only proved functions. The faults here are put into the printed schedule."""

import gc

import pytest
from support import corpus

import pysched
from pysched.api.preparation import Prepared
from pysched.cli import gnu_as

BODY = """\
\t.globl {0}
{0}:
\tlw $8,0($4)
\tnop
\taddu $2,$8,$8
\taddiu $3,$5,{1}
\tjr $31
\tnop
"""
SOURCE = (
    "\t.set noreorder\n"
    + BODY.format("good", 1)
    + BODY.format("bad", 77)
    + '\t.ident "GCC: (GNU) 12"\n'
)


@pytest.fixture
def spoil(monkeypatch):
    """Make the scheduler write one thing for another, in a schedule that has changed `bad`."""

    def spoil_with(old, new):
        printed = Prepared.printed

        def spoilt(self, debug):
            head, mark, tail = printed(self, debug).decode().partition("bad:")
            return (head + mark + (tail if "nop" in tail else tail.replace(old, new))).encode()

        monkeypatch.setattr(Prepared, "printed", spoilt)

    return spoil_with


def test_a_function_that_differs_stays_as_it_came_with_a_plea_for_a_report(spoil):
    spoil("77", "78")
    assert "78" in pysched.schedule(SOURCE, target="r3000a").text
    result = pysched.schedule(SOURCE, target="r3000a", prove=True)
    good, bad = result.text.split("bad:")
    assert "nop" not in good and bad == SOURCE.split("bad:")[1]
    (warning,) = result.warnings
    assert warning.location.line == 12
    assert "$v1 on leaving" in warning.help and "please report it" in warning.help


def test_a_function_that_is_not_proved_stays_without_a_word(spoil):
    spoil("addu $2,$8,$8", "sll $2,$8,1")
    result = pysched.schedule(SOURCE, target="r3000a", prove=True, explain=True)
    assert result.text.split("bad:")[1] == SOURCE.split("bad:")[1]
    assert not result.warnings
    assert {each.function for each in result.explanations if "not proved" in str(each)} == {"bad"}


def test_its_hazards_are_still_closed(spoil):
    spoil("77", "78")
    source = SOURCE.replace("\tnop\n\taddu", "\taddu")
    result = pysched.schedule(source, target="r3000a", prove=True, repair=True)
    assert result.text.split("bad:")[1].split() == SOURCE.split("bad:")[1].split()


def test_a_fault_outside_any_function_leaves_the_whole_file(spoil):
    spoil(".ident", ".word 1\n.ident")
    result = pysched.schedule(SOURCE, target="r3000a", prove=True)
    assert result.text == SOURCE
    assert "this file is not scheduled" in result.warnings[0].message


@pytest.mark.parametrize(("words", "is_proved"), [([], True), (["--no-prove"], False)])
def test_the_drop_in_proves_unless_it_is_told_not_to(spoil, tmp_path, capsys, words, is_proved):
    spoil("77", "78")
    (tmp_path / "in.s").write_text(SOURCE)
    line = [str(tmp_path / "in.s"), "-o", str(tmp_path / "out.o"), *words]
    try:
        assert gnu_as.main(line, {"target": "r3000a"}) == 0
    finally:
        gc.enable()
    assert ("77" in pysched.disassemble(tmp_path / "out.o", target="r3000a")) == is_proved
    assert ("please report it" in capsys.readouterr().err) == is_proved


@pytest.mark.parametrize("options", [{}, {"level": 3, "abi": True}])
def test_proving_changes_no_right_schedule(options):
    path = corpus.assembly("r3000a", "clang-O2", corpus.programs("r3000a")[0])
    plain = pysched.schedule(path, target="r3000a", **options)
    assert pysched.schedule(path, target="r3000a", prove=True, **options).data == plain.data
