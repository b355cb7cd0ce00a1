"""`pysched verify`, and what is compared outside the code."""

import pytest
from support.verifying import function

import pysched
from pysched.cli.main import main

BEFORE = function("slli a0,a0,1 | ret") + '.data\nx: .word 1, 2\n.string "a b"\n'


def run(tmp_path, after, *options):
    (tmp_path / "before.s").write_text(BEFORE)
    (tmp_path / "after.s").write_bytes(after.encode())
    paths = [str(tmp_path / name) for name in ("before.s", "after.s")]
    return main(["verify", "--target", "rocket-rv32", *options, *paths])


@pytest.mark.parametrize(
    ("old", "new", "status", "said"),
    [
        ("\n", " \r\n", 0, "proved"),
        ("slli a0,a0,1", "SLLI  a0, a0, 1", 0, "proved"),
        ("1, 2", "0x1,2", 0, "proved"),
        ("a0,a0,1", "a0,a0,2", 1, "differs"),
        ("1, 2", "1, 3", 1, "differs"),
        ("a b", "ab", 1, "differs"),
        (".globl f", "", 1, "differs"),
        ("f:", "g:", 1, "differs"),
        ("slli a0,a0,1", "add a0,a0,a0", 3, "not proved"),
    ],
)
def test_the_exit_status_gives_the_verdict(tmp_path, capsys, old, new, status, said):
    assert run(tmp_path, BEFORE.replace(old, new)) == status
    out, err = capsys.readouterr()
    assert out == f"{said}\n"
    assert ("after.s" in err) == bool(status)


@pytest.mark.parametrize(
    ("after", "options", "message"),
    [
        ("addi a0,a0\n", (), "after.s:1:1: error:"),
        (BEFORE, ("--scratch", "q9"), "unknown register q9"),
    ],
)
def test_bad_input_is_refused(tmp_path, capsys, after, options, message):
    assert run(tmp_path, after, *options) == 2
    assert message in capsys.readouterr().err


def test_a_bad_pragma_is_refused_at_its_line():
    source = "\n# pysched: memory=loose\n" + BEFORE
    with pytest.raises(pysched.PyschedError, match=r"<before>:2:\d+: error: unknown memory model"):
        pysched.verify(source, source, target="rocket-rv32")


def test_code_with_no_label_is_compared_too():
    assert pysched.verify("li a0,1\nli a1,2\n", "li a1,2\nli a0,1\n", target="rocket-rv32")
    assert not pysched.verify("li a0,1\nli a1,2\n", "li a1,2\n", target="rocket-rv32")
    assert not pysched.verify("li a0,1\n", "\n", target="rocket-rv32")
    assert not pysched.verify("\n", "li a0,1\n", target="rocket-rv32")


def test_a_symbol_that_is_assigned_twice_means_what_it_did_at_the_time():
    before = ".set x, a\nlui a0,%hi(x)\n.set x, b\n"
    after = ".set x, a\n.set x, b\nlui a0,%hi(x)\n"
    assert pysched.verify(before, before, target="rocket-rv32")
    assert not pysched.verify(before, after, target="rocket-rv32")
