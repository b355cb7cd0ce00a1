"""`pysched schedule`, `check` and `targets`, as a build sees them."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.listings import CASES, instructions

import pysched

SLOW = b"f:\n\tlw $2, 0($4)  # first\n\taddu $2, $2, $2\n\tli $3, 1\n\tjr $31\n"


def command(*words, **options):
    line = [sys.executable, "-P", "-m", "pysched", *map(str, words)]
    return subprocess.run(line, capture_output=True, **options)


def test_a_pipe_gets_the_text_and_stderr_one_line():
    done = command("schedule", "--target", "r3000a", "-", "-o", "-", input=SLOW)
    assert done.stdout == pysched.schedule(SLOW, target="r3000a").data
    assert re.fullmatch(
        rb"<stdin>: estimated cycles 11 -> 9, nops 1 -> 0, bytes 20 -> 16\n", done.stderr
    )


def test_a_file_is_replaced_in_place(tmp_path):
    (path := tmp_path / "f.s").write_bytes(SLOW)
    path.chmod(0o640)
    assert command("schedule", "--target", "r3000a", path, "-o", path).returncode == 0
    assert path.read_bytes() == pysched.schedule(SLOW, target="r3000a").data
    assert path.stat().st_mode & 0o777 == 0o640
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nop\n addu $2, $3, $32\n", r"f\.s:2:\d+: error: "),
        (".if 1\nnop\n", r"f\.s:1:1: error: this `\.if` has no `\.endif`"),
        ("b 1f\n", r"f\.s:1:1: error: no label `1:` follows"),
        ('#include "regs.h"\n', r"f\.s:1:1: error: .*preprocessor"),
    ],
)
def test_bad_input_writes_nothing(text, message, tmp_path):
    (tmp_path / "f.s").write_text(text)
    done = command("schedule", "--target", "r3000a", "f.s", "-o", "out.s", cwd=tmp_path, text=True)
    assert done.returncode == 2
    assert re.match(message, done.stderr)
    assert not (tmp_path / "out.s").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--target", "r300", "-"], "did you mean r3000a?"),
        (["--target", "r3000a", "missing.s"], "missing.s: error: cannot read it"),
        (["--target", "r3000a", "-", "-o", "no/such/folder.s"], "cannot write it"),
        (["--target", "r3000a", "-", "--scratch", "t99"], "unknown register t99"),
        (["--target", "rocket-rv32", "-", "--features", "-z"], "has no feature z"),
    ],
)
def test_bad_options(words, message):
    done = command("schedule", *words, input="nop\n", text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_check_exits_by_what_it_finds():
    clean, faulty = CASES / "epilogue.s", CASES / "load-in-branch-slot.s"
    assert command("check", "--target", "r3000a", clean).returncode == 0
    assert command("check", "--target", "r3000a", clean, "missing.s").returncode == 2
    done = command("check", "--target", "r3000a", "--json", clean, faulty)
    (finding,) = json.loads(done.stdout)["findings"]
    assert done.returncode == 1
    assert (finding["rule"], finding["first"]["line"], finding["second"]["line"]) == (
        "LoadDelay",
        6,
        9,
    )


@pytest.mark.parametrize(
    ("target", "features", "text"),
    [("r3000a", "", "teq $2, $0, 7"), ("rocket-rv32", "-m", "mul a0, a0, a0")],
)
def test_check_reports_what_the_processor_lacks(target, features, text):
    (finding,) = pysched.check(f"{text}\n", target=target, features=features).findings
    assert finding.message == f"{target} has no instruction `{text.split()[0]}`"


def test_check_follows_calls_and_returns():
    code = ".set noreorder\ng: addu $2,$4,$4\njr $31\nlw $3,0($2)\n"
    code += ".globl f\nf: jal g\nlw $4,0($5)\nmove $2,$3\nj out\nnop\n"
    found = pysched.check(code, target="r3000a").findings
    assert [(each.first.location.line, each.second.location.line) for each in found] == [
        (4, 8),
        (7, 2),
    ]


def test_targets_lists_the_processors():
    names = [line.split()[0] for line in command("targets", text=True).stdout.splitlines()]
    assert {"r3000a", "rocket-rv32", "rocket-rv64"} <= set(names)


@pytest.mark.parametrize(
    "saved",
    [
        SLOW.replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + SLOW,
        SLOW.rstrip(),
        SLOW.replace(b"lw", b"LW").replace(b"jr", b"JR"),
        SLOW.replace(b", ", b" ,\t").replace(b"($4)", b" ( $4 )"),
        SLOW.replace(b"first", b"caf\xe9"),
    ],
)
def test_files_as_people_save_them(saved):
    result = pysched.schedule(saved, target="r3000a")
    assert instructions(result.text.lower()) == instructions(
        pysched.schedule(SLOW, target="r3000a").text
    )
    assert (b"caf\xe9" in result.data) == (b"caf\xe9" in saved)
    assert result.data.count(b"\r\n") in (0, result.data.count(b"\n"))


def test_a_macro_is_expanded_only_where_its_instructions_part():
    macro = ".macro fetch r\nlw \\r, 0(\\r)\nadd \\r, \\r, \\r\n.endm\n"
    source = f"{macro}f: fetch a3\nfence\nfetch a2\nli a1, 1\nret\n"
    assert pysched.schedule(source, target="rocket-rv32").text == (
        f"{macro}f: fetch a3\nfence\nlw a2, 0(a2)\nli a1, 1\nadd a2, a2, a2\nret\n"
    )


def test_the_demo_shows_a_gain_for_both_processors():
    demo = Path(__file__).parents[2] / "examples" / "demo.py"
    output = subprocess.run(
        [sys.executable, demo], capture_output=True, text=True, check=True
    ).stdout
    cycles = re.findall(r"estimated cycles (\d+) -> (\d+)", output)
    assert len(cycles) == 2
    assert all(int(after) < int(before) for before, after in cycles)


def test_many_files_go_into_a_folder(tmp_path):
    inputs = [CASES / f"{name}.s" for name in ("epilogue", "mmio-order", "gte-moves")]
    assert command("schedule", "--target", "r3000a", "-j2", *inputs, "-o", tmp_path).returncode == 0
    for path in inputs:
        assert (tmp_path / path.name).read_bytes() == pysched.schedule(path, target="r3000a").data


@pytest.mark.parametrize("second", ["macro-in-slot", "epilogue"])
def test_a_bad_or_clashing_file_among_many_leaves_no_output(second, tmp_path):
    inputs = CASES / "epilogue.s", CASES / f"{second}.s"
    assert command("schedule", "--target", "r3000a", *inputs, "-o", tmp_path).returncode == 2
    assert not list(tmp_path.iterdir())
