"""A build that works with GNU as works with the drop-in `as`."""

import gc
import io
import os
import re
import shutil
from pathlib import Path
from signal import SIGFPE, SIGTRAP

import pytest
from elftools.elf.elffile import ELFFile
from support.gnu_objects import GNU_AS, USUAL_FLAGS, assert_as_gnu, differences, gnu_object
from support.tools import COMPILERS, call, require

import pysched
from pysched.cli import gnu_as
from pysched.cli.main import main

CASES = Path(__file__).parents[1] / "cases" / "builds"
IDENT = '\t.ident\t"GCC: (GNU) 12.2.0"\n'
SLOW = "f: lw $2, 0($4)\naddu $2, $2, $2\nli $3, 1\nli $5, 2\njr $31\n"
HAZARD = ".set noreorder\nf: lw $2, 0($4)\nmove $3, $2\njr $31\nnop\n"
VECTOR = "f: lw a0, 0(a0)\nadd a0, a0, a0\nli a1, 1\nvadd.vv v1, v2, v3\nret\n" + IDENT


class Outcome:
    def __init__(self, status, out, err):
        self.status, self.out, self.err = status, out, err
        self.data = Path("x.o").read_bytes() if Path("x.o").exists() else None
        self.fate = Path("log").read_text().partition("\t")[0] if Path("log").exists() else None


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Run the `as` on x.s, in this process."""
    monkeypatch.chdir(tmp_path)

    def run(text, words="", target="r3000a", **defaults):
        Path("x.s").write_text(text)
        for name in ("x.o", "log"):
            Path(name).unlink(missing_ok=True)
        defaults = {"target": target, "log": "log", **defaults}
        status = gnu_as.main(["-o", "x.o", *words.split(), "x.s"], defaults)
        gc.enable()
        return Outcome(status, *capfd.readouterr())

    return run


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


SYMBOLS = """.file "x.c"
size = 5; .Lsize = 6; .globl kept; kept = 7
.Lloop: nop; 1: nop; .word 1b, .Lloop; named: nop
.data; .byte 1, 2, 3
"""


@pytest.mark.parametrize("target", ["r3000a", "rocket-rv64"])
@pytest.mark.parametrize("flag", ["-L", "--strip-local-absolute", "-no-pad-sections"])
def test_flags_that_change_the_object(target, flag):
    assert_as_gnu(target, SYMBOLS, f"{USUAL_FLAGS[target]} {flag}")


def test_harmless_flags_change_nothing(run):
    negatives = re.findall(r"(?m)^(-mno-[\w-]+)\s", call(GNU_AS["r3000a"], "--help").stdout)
    assert "-mno-mt" in negatives
    done = run(SLOW, " ".join(negatives) + " -w -X -nocpp --hash-size 9 --traditional-format")
    assert (done.fate, done.data) == ("only assembled", run(SLOW).data)


@pytest.mark.parametrize("target", ["r3000a", "rocket-rv64"])
def test_debug_sections_are_compressed(run, target):
    text = '.section .debug_loc\n.fill 300, 1, 7\n.word f\n.section .debug_str\n.asciz "a"\n'
    flags = USUAL_FLAGS[target] + " --compress-debug-sections=zlib"
    done = run(text, flags, target)
    assert ELFFile(io.BytesIO(done.data)).get_section_by_name(".debug_loc").compressed
    lines = differences(done.data, gnu_object(target, text, flags))
    assert done.fate == "only assembled" and lines == []
    assert run(text, USUAL_FLAGS[target] + " -gz", target).data == done.data


def test_folders_in_debug_data_are_mapped(run, tmp_path):
    assert bytes(tmp_path) in run(SLOW, "--gdwarf-5").data
    data = run(SLOW, f"--gdwarf-5 --debug-prefix-map {tmp_path}=/src").data
    assert bytes(tmp_path) not in data and b"/src\0" in data


@pytest.mark.parametrize("words", ["", "--schedule=0", "--schedule=2", "-al"])
def test_dependencies_are_listed(run, words):
    require(GNU_AS["r3000a"])
    Path("code.inc").write_text(SLOW)
    Path("a font").write_text("abcd")
    assert run('.include "code.inc"\n.data\n.incbin "a font"\n', f"--MD x.d {words}").status == 0
    rule, *needs = re.split(r"(?<!\\) ", Path("x.d").read_text().strip())
    assert (rule, sorted(needs)) == ("x.o:", ["a\\ font", "code.inc", "x.s"])


def test_response_files_are_read(run):
    Path("outer").write_text("--defsym 'A=010'\r\n@inner")
    Path("inner").write_text('-I "a b"')
    Path("a b").mkdir()
    Path("a b/word.inc").write_text(".word A\n")
    assert run('.include "word.inc"\n', "@outer").data == run(".word 8\n", "--defsym A=8").data
    Path("inner").write_text("@outer")
    assert "name each other without end" in run("", "@outer").err


def test_probes_are_answered(run, tmp_path):
    driver = f"{COMPILERS['r3000a']['gcc']} -B{pysched.as_dir('r3000a', folder=str(tmp_path))}"
    nothing = "-c -x assembler /dev/null -o /dev/null"
    words = call(f"{driver} -Wa,--version {nothing}").stdout.splitlines()[0].split()
    assert (words[:2], words[-1]) == (["GNU", "assembler"], "2.40") and "(pysched" in words
    assert call(f"{driver} {nothing}").stderr == ""
    assert call(f"{driver} -Wa,-mbogus {nothing}", check=False).returncode
    assert call(f"{tmp_path}/as /dev/null -o /dev/null").stderr == ""
    assert run("", "-v").err.startswith("GNU assembler version 2.40 ")
    assert "--noexecstack" in run("", "--help").out


def test_options_of_the_command_reach_the_as_and_can_be_overridden(tmp_path, capsys):
    words = ["--hand-written", "--log", str(tmp_path / "log"), "--folder", str(tmp_path)]
    assert main(["as-dir", "--target", "r3000a", *words]) == 0
    command = capsys.readouterr().out.strip() + "as"
    for name, words in {"fast": [], "plain": ["--schedule=0"]}.items():
        call(command, *words, "-o", tmp_path / name, input=SLOW)
    assert (tmp_path / "plain").read_bytes() == pysched.assemble(SLOW, "r3000a").data
    assert (tmp_path / "fast").read_bytes() == pysched.assemble(SLOW, "r3000a", level=2).data
    log = f"scheduled\t{tmp_path}/fast\nonly assembled\t{tmp_path}/plain\n"
    assert (tmp_path / "log").read_text() == log


@pytest.mark.parametrize(
    ("text", "words", "fate"),
    [
        (SLOW, "", "only assembled"),
        (SLOW + IDENT, "", "scheduled"),
        (SLOW + IDENT, "--schedule=0", "only assembled"),
        (SLOW, "--schedule=1", "scheduled"),
        (SLOW, "--repair", "scheduled"),
        ("# pysched: schedule\n" + SLOW, "-EB -KPIC", "scheduled"),
    ],
)
def test_only_compiler_output_is_scheduled_unasked(run, text, words, fate):
    done = run(text, words)
    assert (done.fate, done.err) == (fate, "")
    assert (done.data == run(text, words + " --schedule=0").data) == (fate != "scheduled")


def test_rustc_is_a_compiler(run):
    text = (CASES / "rust-ident.s").read_text()
    assert run(text).fate == "scheduled"
    as_clang = text.replace("rustc version", "clang version")
    rust, clang = (pysched.schedule(each, target="r3000a") for each in (text, as_clang))
    assert rust.text.replace("rustc version", "clang version") == clang.text
    assert run(HAZARD + text.splitlines()[-1]).err.endswith("help: repaired\n")


@pytest.mark.parametrize(
    "text", [HAZARD, ".set noreorder\nf: b f\nb f\nnop\n", f"#APP\n{HAZARD}#NO_APP\n{IDENT}"]
)
def test_start_up_code_never_stops_a_build(run, text):
    done = run(text, "-march=r3000 --fatal-warnings")
    assert done.fate == "only assembled" and done.err.count("warning:") == 1
    assert differences(done.data, gnu_object("r3000a", text)) == []
    assert run(text, "-W").err == ""
    asked = run(text, "--schedule=2")
    assert (asked.status, asked.data) == (2, None)


def test_hazards_that_the_assembler_closes_are_not_reported(run):
    assert run("f: mflo $2\nmtlo $3\njr $31\n").err == ""


def test_messages_name_the_file_before_the_preprocessor(run):
    assert run(f'\n\n# 40 "crt0.S"\n{HAZARD}').err.startswith("crt0.S:41:4: warning:")


def test_messages_about_inline_assembly_name_the_c_file(run):
    text = f'#APP\n # 7 "irq.c" 1\n{HAZARD} # 0 "" 2\n#NO_APP\n{IDENT}'
    assert run(text).err.startswith("irq.c:8:4: warning:")


GCC_FLAGS = {
    # Those of the PlayStation's SDKs, the PS2's, and the Raspberry Pi Pico's.
    "-G8 -mgpopt -mno-extern-sdata -mno-mt -mdivide-breaks -Wa,--strip-local-absolute": "r3000a",
    "-fPIC -mabicalls -mshared -g": "r3000a",
    "-gdwarf-2 -gz -mno-explicit-relocs -mno-split-addresses": "r3000a",
    "-march=rv32imac_zicsr_zifencei_zba_zbb_zbs_zbkb": "rocket-rv32",
}


@pytest.mark.parametrize("flags", GCC_FLAGS)
def test_the_flags_of_real_builds_are_scheduled(flags, tmp_path):
    target = GCC_FLAGS[flags]
    folder = pysched.as_dir(target, folder=str(tmp_path), log=str(tmp_path / "log"))
    line = f"{COMPILERS[target]['gcc']} -fno-pic -O2 {flags} -B{folder} -c -x c - -o x.o"
    source = "int g, t[9]; int f(int a, signed char b) { return t[a] / g + b; }"
    assert call(line, input=source, cwd=tmp_path).stderr == ""
    assert (tmp_path / "log").read_text() == f"scheduled\t{tmp_path}/x.o\n"


def test_a_build_system_s_probe_of_another_processor_passes(tmp_path):
    """CMake tries the compiler before it adds the project's -march."""
    folder = pysched.as_dir("r3000a", folder=str(tmp_path))
    done = call(f"mipsel-linux-gnu-gcc -B{folder} -c -x c - -o x.o", input="int x;", cwd=tmp_path)
    assert "compile with -march=r3000" in done.stderr and (tmp_path / "x.o").exists()


def test_the_assembler_s_own_warnings_can_be_fatal(run):
    done = run('.warning "old"\n', "--fatal-warnings")
    assert (done.status, done.data) == (2, None)


def test_vector_code_is_scheduled_and_handed_on(run):
    flags = "-march=rv64gcv"
    scheduled = pysched.schedule(".option rvc\n" + VECTOR, target="rocket-rv64").text
    theirs = gnu_object("rocket-rv64", scheduled, flags)
    done = run(VECTOR, flags, "rocket-rv64")
    assert done.fate == "scheduled and handed on" and "handed on to" in done.err
    assert differences(done.data, theirs, ["bytes"]) == []
    assert differences(done.data, gnu_object("rocket-rv64", VECTOR, flags), ["bytes"])


def test_a_listing_shows_the_scheduled_code_once(run):
    require(GNU_AS["r3000a"])
    done = run(SLOW + IDENT, "-EB -al")
    assert (done.fate, done.err) == ("scheduled and handed on", "")
    assert done.out.count("addu") == 1 and done.out.index("li") < done.out.index("addu")
    assert differences(done.data, run(SLOW + IDENT, "-EB").data) == []


@pytest.mark.parametrize("flags", ["-mips32r2", "-march=r3000 -xgot", "-march=r3000 -R"])
def test_a_flag_that_changes_meaning_stops_scheduling(run, flags):
    theirs = gnu_object("r3000a", SLOW + IDENT, flags)
    done = run(SLOW + IDENT, flags)
    assert (done.fate, done.data) == ("handed on", theirs)
    assert f"warning: cannot honour {flags.split()[-1]}" in done.err


def test_gnu_as_is_told_the_processor(run):
    text = SLOW + '.stabs "x", 100, 0, 0, 0\n'
    theirs = gnu_object("r3000a", text)
    assert differences(run(text).data, theirs, ["header"]) == []
    assert run("nop\n", "-al", "rocket-rv32").data[:5] == b"\x7fELF\1"


def test_a_real_error_is_reported_at_its_own_line(run):
    require(GNU_AS["rocket-rv64"])
    done = run(VECTOR + "adid a0, a0, 1\n", "-march=rv64gcv", "rocket-rv64")
    assert (done.status, done.data, done.fate) == (2, None, None)
    assert "x.s:7: Error" in done.err and "x.s:4:1: note: it was handed on because" in done.err
    assert "x.s:1:1: error: r3000a has no instruction `adud`" in run("adud $2, $2, $2\n").err


def test_a_doubtful_value_is_not_hidden(run):
    require(GNU_AS["r3000a"])
    done = run(".byte 300\n")
    assert done.fate == "handed on" and "x.s:1:1: warning: 300 does not fit" in done.err


def test_a_bad_promise_is_not_handed_on(run):
    assert run(SLOW + IDENT, "--reserve=bogus").status == 2


def test_the_error_says_when_there_is_no_other_assembler(run, monkeypatch):
    monkeypatch.setenv("PATH", "")
    done = run(VECTOR, "-march=rv64gcv", "rocket-rv64")
    assert (done.status, done.data) == (2, None)
    assert "x.s:4:1: error:" in done.err and "there is no GNU as to hand the file on to" in done.err


def test_gcc_s_own_assembler_is_the_one(tmp_path):
    """Our folders come first, one of them twice, and no shell sees the odd names."""
    require(GNU_AS["r3000a"])
    ours = [pysched.as_dir("r3000a", folder=str(tmp_path / name)) for name in ("a", "b")]
    theirs = script(tmp_path / "c; $d" / "as", f'exec {GNU_AS["r3000a"]} --defsym ran=1 "$@"')
    source = tmp_path / "x $(y).s"
    source.write_text(".ifndef ran\n.jalx\n.endif\n")
    prefixes = [f"-B{each}" for each in (*ours, theirs.parent)]
    done = call(COMPILERS["r3000a"]["gcc"], *prefixes, "-c", source, "-o", tmp_path / "x.o")
    assert f"handed on to {theirs}" in done.stderr


def test_handing_on_never_comes_back(run, tmp_path, monkeypatch):
    ours = pysched.as_dir("r3000a", folder=str(tmp_path / "ours")) + "as"
    wrapper = script(tmp_path / "bin" / "mipsel-none-elf-as", f'exec {ours} "$@"')
    assert "is pysched itself" in run("", f"-al --assembler={wrapper}").err
    sly = script(tmp_path / "sly", f'[ "$1" = --version ] && echo other || exec {ours} "$@"')
    done = run("", f"-al --assembler={sly}")
    assert done.status == 2 and "leads back to pysched" in done.err
    require(GNU_AS["r3000a"])
    real = shutil.which(GNU_AS["r3000a"])
    monkeypatch.setenv("PATH", f"{wrapper.parent}{os.pathsep}{os.path.dirname(real)}")
    assert f"handed on to {real}" in run("", "-xgot").err


DIVIDE = """
void __start(void) {
    register int status asm("$4") = f(42, DIVISOR), call asm("$2") = 4001;
    asm volatile("syscall" : : "r"(status), "r"(call));
}
"""


@pytest.mark.parametrize(("divisor", "statuses"), [(6, [7]), (0, [-SIGTRAP, -SIGFPE])])
def test_clang_s_division_check_is_one_that_mips1_has(tmp_path, divisor, statuses):
    clang = COMPILERS["r3000a"]["clang"].replace("-mno-check-zero-division", "-O2 -fno-pic")
    folder = pysched.as_dir("r3000a", verify=True, folder=str(tmp_path))
    text = call(f"{clang} -S -o -", CASES / "clang-teq.c").stdout
    assert "has no instruction `teq`" in str(pysched.check(text, target="r3000a"))
    call(f"{clang} -fno-integrated-as -B{folder} -c -o f.o", CASES / "clang-teq.c", cwd=tmp_path)
    assert pysched.check(tmp_path / "f.o", target="r3000a").is_clean
    (tmp_path / "main.c").write_text("int f(int, int);" + DIVIDE)
    call(f"{clang} -DDIVISOR={divisor} -c main.c", cwd=tmp_path)
    call("mipsel-linux-gnu-ld main.o f.o -o main", cwd=tmp_path)
    assert call("qemu-mipsel main", cwd=tmp_path, check=False).returncode in statuses


@pytest.mark.parametrize("before", ["\t#APP", "\tjr\t$ra"])
def test_a_trap_in_inline_assembly_or_a_slot_is_not_rewritten(before):
    text = f'\t.set\tnoreorder\n{before}\n\tteq\t$5, $zero, 7\n\t.ident\t"clang version 22"\n'
    with pytest.raises(pysched.AssemblyError, match="no instruction `teq`"):
        pysched.assemble(text, "r3000a")
