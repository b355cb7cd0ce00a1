"""`pysched loops`: what it reports, advises and writes."""

import json
from pathlib import Path

import pytest
from support.tools import compile_c

import pysched
from pysched.cli.main import main

HERE = Path(__file__).parent
DOT = (HERE.parents[1] / "examples" / "dot.s").read_text()


def only_loop(body, **options):
    (loop,) = pysched.loops(f"f:\n{body}\nret\n", target="rocket-rv32", **options).loops
    return loop


def test_the_dot_product():
    (loop,) = pysched.loops(DOT, target="rocket-rv32").loops
    assert (loop.function, loop.header, loop.line, loop.depth) == ("dot", ".Lnext", 9, 1)
    assert [(each.register, each.step) for each in loop.induction_variables] == [
        ("a0", 4),
        ("a1", 4),
    ]
    assert (loop.trip_count, loop.trip_expression) == (None, "(a2 - a0) / 4")
    assert (loop.cycles, loop.resource_bound, loop.recurrence_bound) == (11, 7, 1)
    assert loop.best.factor == 4
    assert "cannot determine unroll strategy" in str(loop)


@pytest.mark.parametrize(
    ("trips", "options", "advice"),
    [
        (1, {}, ("full", 1)),
        (16, {}, ("full", 16)),
        (17, {}, ("partial", 4)),
        (17, {"unroll_threshold": 20}, ("full", 17)),
        (17, {"unroll_factor": 2}, ("partial", 2)),
    ],
)
def test_the_rule(trips, options, advice):
    loop = only_loop(f"li a0, {trips}\n1: addi a0, a0, -1\nbnez a0, 1b", **options)
    assert (loop.trip_count, (loop.advice, loop.factor)) == (trips, advice)


@pytest.mark.parametrize(
    ("body", "trips"),
    [
        ("li a0, 0\n1: addi a0, a0, -1\nbnez a0, 1b", 1 << 32),
        ("li a0, 7\n1: addi a0, a0, -2\nbnez a0, 1b", None),
        ("li a0, 7\n1: addi a0, a0, -1\ncall g\nbnez a0, 1b", None),
        ("li a0, 7\n1: addi a0, a0, -1\necall\nbnez a0, 1b", None),
        ("li a0, 7\nbeqz a1, 1f\nli a0, 8\n1: addi a0, a0, -1\nbnez a0, 1b", None),
        ("li a0, 7\n1: beqz a1, 2f\naddi a0, a0, -1\n2: bnez a0, 1b", None),
    ],
)
def test_counts_that_wrap_or_cannot_be_known(body, trips):
    assert only_loop(body).trip_count == trips


@pytest.mark.parametrize(
    ("test", "expression"),
    [
        ("blt a0, a1", "max(1, ceil((a1 - a0) / 2))"),
        ("bge a1, a0", "max(1, ceil((a1 - a0 + 1) / 2))"),
    ],
)
def test_expressions(test, expression):
    assert only_loop(f"1: addi a0, a0, 2\n{test}, 1b").trip_expression == expression


def test_recurrences_through_memory_and_two_registers():
    loop = only_loop(
        "1: lw t0, 0(a0)\nmul t0, t0, t0\nsw t0, 8(a0)\naddi a0, a0, 4\nbne a0, a1, 1b"
    )
    assert loop.recurrences[0][:5] == ("memory", None, 2 + 4 + 1, 2, True)
    loop = only_loop("1: mul t0, a0, a0\nmv a0, a1\nmv a1, t0\nbnez a2, 1b")
    assert loop.recurrence_bound == (4 + 1 + 1) / 2


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_annotation_marks_innermost_loops_once(ending):
    source = compile_c("r3000a", "gcc", HERE.parent / "flow" / "counted.c", "-O1").replace(
        "\n", ending
    )
    report = pysched.loops(source, target="r3000a")
    marked = report.annotated_text.split(ending)
    pragmas = [line for line in marked if "pysched:" in line]
    assert len(pragmas) == sum(loop.innermost for loop in report.loops) < len(report.loops)
    assert all(loop.advice is None for loop in report.loops if not loop.innermost)
    assert [line for line in marked if line not in pragmas] == source.split(ending)
    assert pysched.loops(report.annotated, target="r3000a").annotated == report.annotated


def test_the_command(tmp_path, capfd):
    source, marked = tmp_path / "f.s", tmp_path / "marked.s"
    source.write_text("f: li a0, 3\n1: sw a0, 0(a1)\naddi a0, a0, -1\nbnez a0, 1b\nret\n")
    assert main(["loops", "--target", "rocket-rv32", "--json", str(source)]) == 0
    (loop,) = json.loads(capfd.readouterr().out)["loops"]
    keys = "function", "depth", "innermost", "trip_count", "advice"
    assert [loop[key] for key in keys] == ["f", 1, True, 3, "full"]
    assert (
        main(["loops", "--target", "rocket-rv32", "--annotate", str(source), "-o", str(marked)])
        == 0
    )
    assert pysched.schedule(marked, target="rocket-rv32", level=3).text.count("sw") == 3
    assert main(["loops", "--target", "rocket-rv32", "--unroll-factor", "0", str(source)]) == 2


def test_a_delay_loop_is_annotated_to_stay():
    delay = "f: li a0,1000\n1: addi a0,a0,-1\nbnez a0,1b\nret\n"
    annotated = pysched.loops(delay, target="rocket-rv32").annotated_text
    assert "unroll=none" in annotated
    assert pysched.schedule(annotated, target="rocket-rv32", level=3).text == annotated


@pytest.mark.parametrize("format", ["elf", "psexe"])
def test_machine_code_has_the_loops_of_its_source(format, tmp_path, capsys):
    text = ".globl f\nf: li $t0, 40\n1: sw $0, 0($a0)\naddiu $t0, $t0, -1\naddiu $a0, $a0, 4\n"
    text += "bnez $t0, 1b\njr $ra\n"
    path = tmp_path / "game"
    path.write_bytes(pysched.assemble(text, "r3000a", format=format).data)
    (ours,), (theirs,) = (pysched.loops(each, target="r3000a").loops for each in (path, text))
    assert (ours.trip_count, ours.cycles, ours.size) == (40, theirs.cycles, theirs.size)
    start = {"elf": 0, "psexe": 0x80010000}[format]
    assert ours.file.endswith(f"{start + 4:#x}") and ours.line == 0
    assert {line for each in ours.recurrences for line in each.lines} >= {start + 8}
    assert main(["loops", "--target", "r3000a", str(path)]) == 0
    assert f"(at {start + 8:#x})" in capsys.readouterr().out
    assert main(["loops", "--target", "r3000a", "--annotate", str(path)]) == 2
    assert "cannot be annotated" in capsys.readouterr().err
