"""Variables, scopes and call sites are as true after scheduling as they were before."""

import re
import subprocess
import sys
from pathlib import Path
from random import Random
from statistics import mean

import pytest
from support import corpus
from support.drawn_profiles import draw_profile
from support.tools import ASSEMBLERS, COMPILERS, call, compile_c
from support.variables import Debugger, coverage, false_values, numbered

import pysched

SOURCE = Path(__file__).with_name("variables.c")
CASES = Path(__file__).parents[1] / "cases" / "debug"
UNROLLED = {"abi": True, "level": 3}
REORDERED = {"abi": True, "profile": "drawn"}


def trace(target, compiler, flags, text, folder):
    (folder / "code.s").write_text(text)
    call(COMPILERS[target][compiler], *flags.split(), "-w", "-c", "code.s", cwd=folder)
    return Debugger(target, corpus.link(target, compiler, folder / "code.o", folder / "code")).run()


@pytest.mark.parametrize(
    ("target", "compiler", "flags", "options"),
    [
        ("r3000a", "gcc", "-O2 -gdwarf-5", {}),
        ("r3000a", "gcc", "-O0 -gdwarf-5", {}),
        ("r3000a", "gcc", "-O1 -gdwarf-4", UNROLLED),
        ("r3000a", "gcc", "-Os -gdwarf-3", {"abi": True}),
        ("r3000a", "clang", "-O2 -gdwarf-4", {}),
        ("r3000a", "clang", "-Os -gdwarf-5", UNROLLED),
        ("rocket-rv32", "gcc", "-O1 -gdwarf-5 -mrelax", {"abi": True}),
        ("rocket-rv32", "clang", "-O2 -gdwarf-5 -mrelax", UNROLLED),
        ("rocket-rv64", "gcc", "-O2 -gdwarf-4", UNROLLED),
        ("rocket-rv64", "clang", "-O1 -gdwarf-4", {}),
        ("r3000a", "gcc", "-O1 -gdwarf-5", REORDERED),
        ("r3000a", "clang", "-O2 -gdwarf-4", REORDERED),
        ("rocket-rv32", "gcc", "-O1 -gdwarf-5 -mrelax", REORDERED),
        ("rocket-rv32", "clang", "-O2 -gdwarf-5", REORDERED),
    ],
)
def test_each_variable_shows_the_value_that_it_showed(target, compiler, flags, options, tmp_path):
    source = numbered(compile_c(target, compiler, SOURCE, flags))
    if options is REORDERED:
        options = options | {"profile": draw_profile(Random(0), source, target)}
    result = pysched.schedule(source, target=target, **options)
    assert result.after.cycles < result.before.cycles
    assert not [each for each in result.warnings if "debug" in each.message]
    before, after = (
        trace(target, compiler, flags, text, tmp_path) for text in (source, result.text)
    )
    wrong, count = false_values(before, after)
    assert not wrong
    assert count > 0.6 * false_values(before, before)[1] > 1000
    both = before.scopes.keys() & after.scopes.keys()
    assert {each: after.scopes[each] for each in both} == {
        each: before.scopes[each] for each in both
    }
    assert after.arguments.count(False) <= before.arguments.count(False)
    assert len(after.arguments) >= 0.9 * len(before.arguments)


def test_locations_that_are_left_as_they_were_are_noticed(tmp_path, monkeypatch):
    source = numbered(compile_c("rocket-rv32", "gcc", SOURCE, "-O1 -g"))
    monkeypatch.setattr("pysched.api.preparation.has_debug_info", lambda graph: False)
    stale = pysched.schedule(source, target="rocket-rv32", abi=True).text
    before, after = (trace("rocket-rv32", "gcc", "", text, tmp_path) for text in (source, stale))
    assert false_values(before, after)[0]
    assert before.scopes != after.scopes


@pytest.mark.parametrize("abi", [False, True])
def test_an_unused_argument_loses_its_register_only_when_that_is_overwritten(abi, tmp_path):
    program = tmp_path / "program.c"
    main = "int words[5] = {1, 2, 3, 4, 5}; int main(void) { return h(words, 10, 20, 30); }"
    program.write_text((CASES / "stale-register.c").read_text() + main)
    source = numbered(compile_c("rocket-rv32", "gcc", program, "-O1 -g -fno-inline"))
    text = pysched.schedule(source, target="rocket-rv32", abi=abi).text
    before, after = (trace("rocket-rv32", "gcc", "", each, tmp_path) for each in (source, text))
    assert not false_values(before, after)[0]
    assert any((21, 4) in values.values() for times in after.values.values() for values in times)


def test_inlined_calls_follow_their_instructions(tmp_path):
    flags = "--target=mipsel-linux-gnu -march=mips1 -msoft-float -mno-abicalls -fno-pic -O2 -g"
    folder = pysched.as_dir("r3000a", folder=str(tmp_path))
    call(
        f"clang-22 {flags} -fno-integrated-as -c -o a.o",
        f"-B{folder}",
        CASES / "inline-ranges.c",
        cwd=tmp_path,
    )
    listing = call("llvm-objdump-22 -d --no-show-raw-insn a.o", cwd=tmp_path).stdout

    def functions(pattern):
        addresses = [f"0x{each}" for each in re.findall(rf"(\w+):\s+{pattern}", listing)]
        report = call("llvm-symbolizer-22 -e a.o", *addresses, cwd=tmp_path).stdout
        return [each.split()[0] for each in report.strip().split("\n\n")]

    assert functions(r"lw\s.*\(\$5\)") == ["pick", "pick"]
    assert functions("mflo") == ["f"]


@pytest.mark.parametrize("build", ["gcc-O2", "clang-O2"])
@pytest.mark.parametrize("target", ["r3000a", "rocket-rv64"])
def test_nine_tenths_of_the_coverage_is_kept(target, build, tmp_path):
    source = corpus.assembly(target, f"{build}-g", "qoi").read_text()
    text = pysched.schedule(source, target=target).text
    before, after = (coverage(target, build, each, tmp_path) for each in (source, text))
    assert text != source
    assert after.covered >= 0.9 * before.covered > 0


@pytest.mark.parametrize("flags", ["-g", "-gdwarf-4", "-g3 -gpubnames", "-g -fdebug-types-section"])
@pytest.mark.parametrize("target", ["r3000a", "rocket-rv64"])
def test_the_output_can_be_scheduled_again_and_both_assemblers_read_it(target, flags, tmp_path):
    text = compile_c(target, "gcc", SOURCE, f"-O1 {flags}")
    for options in ({"level": 1}, {"abi": True}):
        result = pysched.schedule(text, target=target, **options)
        assert (result.text != text, result.warnings) == (True, [])
        text = result.text
    call(ASSEMBLERS[target], "--fatal-warnings", "-o", tmp_path / "gnu.o", input=text)
    (tmp_path / "own.o").write_bytes(pysched.assemble(text, target).data)
    gnu, own = (
        call("readelf --debug-dump=info,loc", tmp_path / name) for name in ("gnu.o", "own.o")
    )
    assert "Error" not in gnu.stderr + own.stderr
    assert gnu.stdout.count("DW_OP") == own.stdout.count("DW_OP") > 100


def test_debug_data_that_cannot_be_updated_is_dropped_with_a_warning(tmp_path):
    source = compile_c("r3000a", "gcc", SOURCE, "-O2 -g -gsplit-dwarf")
    result = pysched.schedule(source, target="r3000a")
    assert "only the line table is kept" in result.warnings[0].message
    call(ASSEMBLERS["r3000a"], "-o", tmp_path / "a.o", input=result.text)
    listing = call("llvm-dwarfdump-22 --all", tmp_path / "a.o").stdout
    assert "DW_AT_location" not in listing
    assert "is_stmt" in listing


def test_a_file_without_debug_data_does_not_import_the_updater():
    script = (
        "import sys, pysched; pysched.schedule('f: lw $2,0($4); addu $2,$2,$2; jr $31', "
        "target='r3000a'); assert 'pysched.dwarf' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_variable_that_an_unchanged_caller_keeps_across_a_call_does_not_go_stale(tmp_path):
    source = numbered(compile_c("rocket-rv32", "gcc", SOURCE.with_name("caller.c"), "-O1 -g"))
    # Say that the arguments stay where they are, as a compiler may that knows the callee.
    source = re.sub(r"\.LVL\d+-1", ".LFE1", source)
    text = pysched.schedule(source, target="rocket-rv32", abi=True).text
    assert re.search(r"lw\s+a2,", text.partition("keep:")[0])
    before, after = (trace("rocket-rv32", "gcc", "", each, tmp_path) for each in (source, text))
    assert not false_values(before, after)[0]
    assert 0 < stops_that_show(20, after) < stops_that_show(20, before)


def stops_that_show(value, steps):
    return sum((value, 4) in times[0].values() for times in steps.values.values())


# `rot` is part of the upper half of a product.
@pytest.mark.parametrize(("target", "operation"), [("r3000a", "rot"), ("rocket-rv64", "xor")])
def test_values_that_no_register_holds_are_worked_out(target, operation, tmp_path):
    source = numbered(compile_c(target, "clang", SOURCE.with_name("mixing.c"), "-O2 -gdwarf-4"))
    text = pysched.schedule(source, target=target, abi=True).text
    before, after = (trace(target, "clang", "", each, tmp_path) for each in (source, text))
    assert not false_values(before, after)[0]
    listing = call("llvm-dwarfdump-22 --debug-info", tmp_path / "code").stdout
    assert f"DW_OP_{operation}" in listing


@pytest.mark.parametrize(
    ("target", "compiler", "flags", "options"),
    [
        ("r3000a", "clang", "-Os", {}),
        ("r3000a", "gcc", "-O2", UNROLLED),
        ("rocket-rv32", "clang", "-Os", UNROLLED),
        ("rocket-rv64", "gcc", "-O1", UNROLLED),
    ],
)
def test_a_reshaped_loop_shows_the_values_of_each_trip(target, compiler, flags, options, tmp_path):
    source = numbered(compile_c(target, compiler, SOURCE.with_name("loops.c"), f"{flags} -g"))
    text = pysched.schedule(source, target=target, **options).text
    assert text.count("mul") > source.count("mul")
    before, after = (trace(target, compiler, "", each, tmp_path) for each in (source, text))
    assert not false_values(before, after)[0]
    assert shown_at_a_stop(after) > 0.55 * shown_at_a_stop(before)


@pytest.mark.parametrize(
    ("target", "compiler", "level", "options"),
    [
        ("rocket-rv32", "gcc", "-Os", UNROLLED),  # moves in a pipelined loop
        ("r3000a", "gcc", "-O1", UNROLLED),  # a counter that steps before its loop is entered
        ("r3000a", "clang", "-O1", {"level": 3}),  # steps that sink, and no frame pointer
    ],
)
def test_no_variable_shows_the_value_of_another_trip(target, compiler, level, options, tmp_path):
    source = numbered(compile_c(target, compiler, SOURCE.with_name("loops.c"), f"{level} -g"))
    text = pysched.schedule(source, target=target, **options).text
    traces = (trace(target, compiler, "", each, tmp_path) for each in (source, text))
    assert not false_values(*traces)[0]


def shown_at_a_stop(steps):
    return mean(len(values) for times in steps.values.values() for values in times)


@pytest.mark.parametrize(("build", "program"), [("clang-O2", "rectpack"), ("clang-Os", "dsp")])
def test_copied_tails_and_pipelined_loops_keep_their_variables(build, program, tmp_path):
    source = corpus.assembly("r3000a", f"{build}-g", program).read_text()
    text = pysched.schedule(source, target="r3000a").text
    before, after = (coverage("r3000a", build, each, tmp_path) for each in (source, text))
    assert after.covered >= 0.93 * before.covered
