"""`pysched analyze` as users meet it."""

import json

import pytest

from pysched.cli.main import main

SOURCE = """\
.globl square, idle
square: lw a0, 0(a0)
        mul a0, a0, a0
        addi a0, a0, 1
        addi a1, a1, 1
        ret
idle:   ret
"""


@pytest.fixture
def analyze(tmp_path, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(options, source=SOURCE):
        (tmp_path / "in.s").write_text(source)
        status = main(["analyze", "--target", "rocket-rv64", *options.split()])
        return status, *capfd.readouterr()

    return command


def test_the_timeline_says_who_waits_for_whom(analyze):
    status, output, _ = analyze("in.s --function square")
    (row,) = (line for line in output.splitlines() if "addi a0" in line)
    assert status == 0 and "idle" not in output
    assert "xxx#" in row and row.endswith("waits 3 cycles for a0 from mul (line 3)")


@pytest.mark.parametrize("options", ["in.s --json", "--json in.s", "--json - in.s"])
def test_json_goes_to_standard_output(analyze, options):
    functions = json.loads(analyze(options)[1])["functions"]
    assert [(each["name"], each["cycles"]) for each in functions] == [("square", 9), ("idle", 1)]


def test_a_block_has_total_cycles(analyze):
    output = analyze("--block --iterations 10 in.s --json", "mul a0, a0, a0\n")[1]
    assert json.loads(output)["total_cycles"] == 41


def test_two_targets_are_compared(analyze):
    output = analyze("--target rocket-rv64 --features +m --features +in-order-writeback in.s")[1]
    assert "on rocket-rv64 +m -> rocket-rv64 +in-order-writeback" in output
    result = json.loads(analyze("--target sifive-u74 in.s --json")[1])
    assert result["compared"]["target"] == "sifive-u74"
    assert result["compared"]["functions"][0]["cycles"] < result["functions"][0]["cycles"]


def test_the_scheduled_code_is_compared(analyze):
    assert "9 -> 8" in analyze("in.s --schedule")[1]


def test_a_long_report_is_cut_unless_all_is_asked_for(analyze):
    source = "".join(f".globl f{n}\nf{n}:\n" + "addi a0, a0, 1\n" * 150 for n in range(4))
    assert "2 timelines are left out" in analyze("in.s", source)[1]
    assert analyze("in.s --all", source)[1].count("addi") == 600


@pytest.mark.parametrize("options", ["in.s", "in.s --block", "in.s --html"])
def test_an_empty_file_is_no_error(analyze, options):
    status, output, _ = analyze(options, "")
    assert status == 0 and "It has no instructions." in output


def test_an_unknown_instruction_is_noted_and_stays_text(analyze):
    assert "lacks `frob [red]?x` (line 1)" in analyze("in.s", "frob [red]\x1bx\n")[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("in.s --function sqare", "did you mean square?"),
        ("in.s --iterations 5", "add --block"),
        ("in.s --block --iterations 0", "iterations must be from 1"),
        ("in.s --block --function square", "no functions to choose from"),
        ("in.s --target r3000a --target r3000a", "two to compare, not 3"),
        ("in.s --target sifive-u74 --schedule", "compare with one thing"),
        ("in.s --features +m --features +m", "once for each target"),
        ("in.s --after absent.s", "absent.s: error: cannot read it"),
        ("in.s --html ./in.s", "would overwrite the input"),
        ("in.s --html --json", "need different files"),
        ("--json", "name the file"),
    ],
)
def test_a_bad_request_is_refused(analyze, options, message):
    status, output, errors = analyze(options)
    assert (status, output) == (2, "") and message in errors
