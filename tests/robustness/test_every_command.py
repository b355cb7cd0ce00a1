"""What all commands have in common: odd files, wrong files, output, Ctrl-C and closed pipes."""

import json
import os
import re
import resource
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import corpus
from support.tools import call

import pysched
from pysched.cli.main import COMMANDS, main

SOURCE = b"""\
\t.text
\t.globl sum
sum:\tmove $v0, $zero
1:\tlw $t0, 0($a0)  # a comment
\taddu $v0, $v0, $t0
\taddiu $a0, $a0, 4
\tbne $a0, $a1, 1b
\tjr $ra
"""
READERS = {
    "schedule": "schedule in.s",
    "check": "check in.s --json",
    "verify": "verify in.s fast.s",
    "analyze": "analyze in.s",
    "loops": "loops in.s",
    "assemble": "assemble in.s -o -",
}
PRINTERS = {
    **READERS,
    "disassemble": "disassemble in.o",
    "run": "run in.elf --json -",
    "profile": "profile in.elf in.json",
    "place": "place in.elf --profile in.json",
    "model": "model",
    "as-dir": "as-dir --folder tools",
    "targets": "targets",
}
WRITERS = {
    "schedule": "schedule in.s -o out",
    "analyze": "analyze in.s --json out",
    "loops": "loops in.s -o out",
    "assemble": "assemble in.s -o out",
    "disassemble": "disassemble in.o -o out",
    "run": "run in.elf --json out",
    "profile": "profile in.elf in.json -o out",
    "place": "place in.elf --profile in.json --format ld -o out",
    "model": "model -o out",
}
SAVED = {
    "crlf": SOURCE.replace(b"\n", b"\r\n"),
    "bom": b"\xef\xbb\xbf" + SOURCE,
    "no final newline": SOURCE.rstrip(),
    "upper case": re.sub(rb"\t[a-z]+ ", lambda word: word[0].upper(), SOURCE),
    "latin-1": SOURCE.replace(b"a comment", b"caf\xe9 \xff"),
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.s").write_bytes(SOURCE)
    Path("fast.s").write_bytes(pysched.schedule(SOURCE, target="r3000a").data)
    Path("in.o").write_bytes(pysched.assemble(SOURCE, "r3000a").data)


def words(line, target="r3000a"):
    if "in.elf" in line:
        program = ".globl __start\n__start: li $a0, 0\nli $v0, 4001\nsyscall\n"
        Path("exit.o").write_bytes(pysched.assemble(program, "r3000a").data)
        call("ld.lld-22 exit.o -o in.elf")
    if "in.json" in line:
        Path("in.json").write_text(json.dumps(pysched.run("in.elf", "r3000a").to_json()))
    return line.split() + ([] if line.startswith(("targets", "fit")) else ["--target", target])


def process(line):
    return [sys.executable, "-m", "pysched", *words(line)]


def gist(output):
    """Output may quote the input, as it was spelt."""
    return re.sub(rb"#.*|\xef\xbb\xbf", b"", output).lower().split()


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("command", READERS)
def test_files_as_people_save_them(command, form, capsysbinary):
    assert main(words(READERS[command])) == 0
    expected = capsysbinary.readouterr().out
    Path("in.s").write_bytes(SAVED[form])
    assert main(words(READERS[command])) == 0
    output = capsysbinary.readouterr().out
    assert output == expected if command == "assemble" else gist(output) == gist(expected)


@pytest.mark.parametrize("target", ["r3000a", "rocket-rv32"])
def test_directives_mean_the_same_in_upper_case(target):
    text = corpus.assembly(target, "gcc-O2-g", "json").read_text()
    text += "\t.weakref alias,main\n\t.data\n\t.word alias\n\t.space 3\n\t.double 1.5\n"
    upper = re.sub(r"(?m)^\t\.\w+", lambda name: name[0].upper(), text)
    assert pysched.assemble(upper, target).data == pysched.assemble(text, target).data
    ours, usual = (pysched.schedule(each, target=target, abi=True).text for each in (upper, text))
    assert ours.lower() == usual.lower()
    assert pysched.verify(upper, usual, target=target, abi=True)


@pytest.mark.parametrize("line", ["schedule in.s", "loops in.s --annotate"])
def test_bytes_that_are_not_utf8_come_out_unchanged(line, capsysbinary):
    Path("in.s").write_bytes(SAVED["latin-1"] + b'.data\n.ascii "\x83\x5a\xff"\n')
    assert main(words(line)) == 0
    output = capsysbinary.readouterr().out
    assert b"caf\xe9 \xff" in output and b'"\x83\x5a\xff"' in output
    assert b"\x83\x5a\xff" in pysched.assemble(output, "r3000a").data


@pytest.mark.parametrize(
    ("text", "target", "message"),
    [
        (b"#include <regdef.h>\n" + SOURCE, "r3000a", "needs the C preprocessor"),
        (b"#if defined(FAST)\nnop\n#else\n#endif\n", "r3000a", "needs the C preprocessor"),
        (SOURCE, "rocket-rv32", "another target"),
        (b"lw t0, 0(a0)\n", "r3000a", "another target"),
        (b"lw $t0, 0($a0)\n", "rocket-rv64", "another target"),
        (b"f:\txorl\t%eax, %eax\n\tret\n", "rocket-rv64", "another target"),
        (b"f:\tincl\t4(%rdi)\n\tret\n", "r3000a", "another target"),
        (b'.attribute arch, "rv64i2p1"\n', "rocket-rv32", "is for RV64"),
        (SOURCE.decode().encode("utf-16"), "r3000a", "UTF-16"),
        (b"# sum\r" + SOURCE.replace(b"\n", b"\r"), "r3000a", "carriage return"),
    ],
    ids=range(10),
)
@pytest.mark.parametrize("command", READERS)
def test_the_wrong_kind_of_file_is_named(command, text, target, message, capsys):
    Path("in.s").write_bytes(text)
    assert main(words(READERS[command], target)) == 2
    printed = capsys.readouterr()
    assert printed.err.startswith("in.s:") and message in printed.err and not printed.out


@pytest.mark.parametrize("line", ["check in.o", "analyze in.o", "disassemble in.o", "run in.elf"])
def test_a_binary_for_another_target_is_named(line, capsys):
    assert main(words(line, "rocket-rv32")) == 2
    assert re.search("MIPS.*rocket-rv32", capsys.readouterr().err)


@pytest.mark.parametrize("command", WRITERS)
def test_a_full_disk_leaves_the_old_output(command):
    line = process(WRITERS[command])
    Path("out").write_text("old")
    before = sorted(os.listdir())
    done = subprocess.run(
        line, capture_output=True, text=True, env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20)),
    )  # fmt: skip
    assert (done.returncode, done.stderr) == (2, "out: error: cannot write it: File too large\n")
    assert Path("out").read_text() == "old" and sorted(os.listdir()) == before


@pytest.mark.parametrize("command", COMMANDS)
def test_a_closed_pipe_is_quiet(command):
    reading, writing = os.pipe()
    os.close(reading)
    quiet = " -q" * (command in ("schedule", "run", "profile", "place"))
    line = "fit --llvm rocket-rv32 --sequences 1" if command == "fit" else PRINTERS[command]
    done = subprocess.run(process(line + quiet),
                          stdout=writing, stderr=subprocess.PIPE)  # fmt: skip
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize("command", sorted(COMMANDS.keys() - {"targets"}))
def test_ctrl_c_is_quiet(command):
    os.mkfifo("slow.json")
    start = "fit --run false --check r3000a" if command == "fit" else PRINTERS[command]
    line = [*process(start)[:-1], "slow.json"]
    running = subprocess.Popen(
        line, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )  # fmt: skip
    with open("slow.json", "wb"):  # returns once the command is waiting for its model
        running.send_signal(signal.SIGINT)
    assert (*running.communicate(), running.returncode) == (b"", b"", 130)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_whose_options_exist(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    text = capsys.readouterr().out
    examples = re.findall(rf"pysched {command}\b([^)|\n]*)", text.partition("example")[2])
    assert examples
    for word in shlex.split(" ".join(examples)):
        if word.startswith("--"):
            assert re.search(rf"^  (-\w( \w+)?, )?{word.partition('=')[0]}\b", text, re.M)
