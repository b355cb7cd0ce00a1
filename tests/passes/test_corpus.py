"""Real compiler output, run under QEMU before and after."""

import re

import pytest
from support import corpus
from support.listings import instructions
from support.tools import COMPILERS, TARGETS, call

import pysched

BUILDS = [(target, build) for target in TARGETS for build in corpus.BUILDS[target]]
QUICK = ["dsp", "json", "qoi", "sprintf", "uthash", "xxhash"]


def outcome(target, build, text, folder, flags=""):
    (folder / "program.s").write_text(text)
    driver = f"{COMPILERS[target][build.split('-')[0]]} {flags}"
    call(driver, "-w", "-c", folder / "program.s", "-o", folder / "program.o")
    return corpus.outcome(
        target, corpus.link(target, build, folder / "program.o", folder / "a.elf")
    )


@pytest.mark.parametrize("program", QUICK)
@pytest.mark.parametrize(("target", "build"), BUILDS)
def test_programs_keep_their_results(target, build, program, tmp_path):
    source = corpus.assembly(target, build, program)
    expected = outcome(target, build, source.read_text(), tmp_path)
    assert expected[0] == 0
    for level in (1, 2):
        result = pysched.schedule(source, target=target, level=level)
        assert outcome(target, build, result.text, tmp_path) == expected
        assert pysched.check(result.text, target=target).is_clean
        assert result.after.cycles <= result.before.cycles or result.warnings
        assert result.after.size <= result.before.size or result.warnings


@pytest.mark.parametrize("program", ["json", "sprintf", "regions"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", ["-march=rv64gc -mrelax", "-fpic", "-mcmodel=medany"])
def test_compressed_and_position_independent_risc_v(flags, compiler, program, tmp_path):
    target, build = "rocket-rv64", f"{compiler}-O2"
    source = corpus.assembly(target, build, program, flags)
    result = pysched.schedule(source, target=target)
    assert result.after.cycles < result.before.cycles
    sizes = []
    for text in (source.read_text(), result.text):
        sizes.append(outcome(target, build, text, tmp_path, flags))
        listing = call("llvm-size-22 -A", tmp_path / "a.elf").stdout
        sizes.append(int(re.search(r"^\.text\s+(\d+)", listing, re.MULTILINE)[1]))
    assert sizes[2] == sizes[0]
    assert sizes[3] <= sizes[1]


@pytest.mark.parametrize("program", ["json", "sprintf", "regions"])
@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("gcc", ""), ("gcc", "-mno-explicit-relocs"), ("clang", "--target=mipsel-linux-gnu")],
)
def test_position_independent_mips(compiler, flags, program, tmp_path):
    build, flags = f"{compiler}-O2", f"-mabicalls -fpic {flags}"
    source = corpus.assembly("r3000a", build, program, flags)
    runtime = corpus.assembly(
        "r3000a", "gcc-O2", corpus.CORPUS / "runtime.c", "-mabicalls -fpic -fno-builtin"
    )
    # A PIC function finds its data through its own address, which it expects in $25.
    (tmp_path / "start.s").write_text(".globl enter\nenter: la $25, _start\njr $25\n")
    call(COMPILERS["r3000a"]["gcc"], "-c", tmp_path / "start.s", "-o", tmp_path / "start.o")
    call(f"{COMPILERS['r3000a']['gcc']} -mabicalls -fpic -c", runtime, "-o", tmp_path / "runtime.o")
    outcomes = []
    for text in (source.read_text(), pysched.schedule(source, target="r3000a").text):
        (tmp_path / "program.s").write_text(text)
        call(f"{COMPILERS['r3000a'][compiler]} {flags} -w -c program.s", cwd=tmp_path)
        call("ld.lld-22 -e enter start.o program.o runtime.o -o a.elf", cwd=tmp_path)
        outcomes.append(corpus.outcome("r3000a", tmp_path / "a.elf"))
    assert outcomes[0] == outcomes[1]
    assert outcomes[0][0] == 0


def without_debug_data(text):
    text = re.sub(
        r"(?ms)^\t\.section\t\.debug_.*?(?=^\t\.(section|ident|text))", "", text + "\t.text"
    )
    return re.sub(r"(?m)^\t\.(loc|cfi_\w+|file)\b.*\n", "", text)


@pytest.mark.parametrize("program", ["json", "sprintf", "rectpack"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("target", TARGETS)
def test_debug_data_changes_no_instruction(target, compiler, program, tmp_path):
    build = f"{compiler}-O2-g"
    text = corpus.assembly(target, build, program).read_text()
    result = pysched.schedule(text, target=target).text
    stripped = pysched.schedule(without_debug_data(text), target=target).text
    assert ".debug_info" not in stripped
    assert instructions(result) == instructions(stripped)
    assert outcome(target, build, result, tmp_path)[0] == 0


@pytest.mark.parametrize(
    ("build", "program", "rule"),
    [("clang-O2", "xxhash", "HiLoOverwrite"), ("clang-Os", "png", "HiLoOverwrite"),
     ("clang-Os", "jpeg", "LoadDelay")],
)  # fmt: skip
def test_clangs_hazards_are_found_and_repaired(build, program, rule):
    source = corpus.assembly("r3000a", build, program)
    assert rule in {each.rule for each in pysched.check(source, target="r3000a").findings}
    result = pysched.schedule(source, target="r3000a")
    assert any(rule in warning.message for warning in result.warnings)
    assert pysched.check(result.text, target="r3000a").is_clean


@pytest.mark.parametrize("flags", ["", "-mabicalls -fpic"])
@pytest.mark.parametrize("program", ["json", "sprintf", "regions"])
def test_gccs_output_has_no_hazard(program, flags):
    assert pysched.check(
        corpus.assembly("r3000a", "gcc-O2", program, flags), target="r3000a"
    ).is_clean
