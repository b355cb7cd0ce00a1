"""`pysched run` as users meet it: output, progress and failures."""

import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.executables import executable

import pysched
from pysched.cli.main import main

HELLO = "li a0, 1\n la a1, text\n li a2, 3\n li a7, 64\n ecall\n mul a0, a0, a0\n addi a0, a0, 1"
TEXT = '.data\ntext: .ascii "hi\\n"'


def test_the_program_keeps_its_output_and_status(tmp_path, capfd):
    elf, path = executable(tmp_path, "rocket-rv32", HELLO, TEXT), tmp_path / "profile.json"
    assert main(["run", "--target", "rocket-rv32", str(elf), "--json", str(path)]) == 10
    output, report = capfd.readouterr()
    assert output == "hi\n"
    assert "13 cycles, 10 instructions" in report and "Multiply result" in report
    assert json.loads(path.read_text())["cycles"] == 13


def test_json_on_standard_output_is_not_mixed_with_the_programs(tmp_path, capfd):
    elf = executable(tmp_path, "rocket-rv32", HELLO, TEXT)
    main(["run", "--target", "rocket-rv32", str(elf), "--json", "-", "--quiet"])
    output, errors = capfd.readouterr()
    assert (json.loads(output)["exit_status"], errors) == (10, "hi\n")


def test_a_name_stays_text_in_a_notebook(tmp_path):
    elf = executable(tmp_path, "rocket-rv32", '.globl "<b>[red]f"\n nop\n"<b>[red]f":')
    assert "&lt;b&gt;[red]f" in pysched.run(elf, "rocket-rv32")._repr_html_()


@pytest.mark.parametrize(
    ("target", "body", "message"),
    [
        ("rocket-rv32", "nop\n lw a0, 16(zero)", "load from unmapped address 0x10, at _start+0x4"),
        ("rocket-rv32", "auipc a0, 0\n sw a0, 0(a0)", "store to read-only address"),
        ("rocket-rv32", "jr zero", "jump to 0x0, where there is no code"),
        ("rocket-rv32", "li a7, 214\n ecall", "system call 214 is neither write nor exit"),
        ("rocket-rv32", "ebreak", "the emulator cannot execute, at _start+0x0 (`ebreak`)"),
        ("rocket-rv64", ".word 0xffffffff", "an instruction that rocket-rv64 does not have"),
        ("r3000a", ".set mips32\n mul $t0, $t1, $t2", "an instruction that r3000a does not have"),
        ("r3000a", "lw $t0, 1($sp)", "misaligned load"),
        ("r3000a", "mtc2 $t0, $0", "the emulator cannot execute"),
        ("r3000a", "1: b 1b\n nop", "no exit after 1,001 instructions"),
    ],
)
def test_a_program_that_stops_is_an_error_with_no_profile(tmp_path, capfd, target, body, message):
    elf, path = executable(tmp_path, target, body), tmp_path / "profile.json"
    assert main(["run", "--target", target, str(elf), "--limit=1001", f"--json={path}"]) == 2
    errors = capfd.readouterr().err
    assert errors.startswith(f"{elf}: error: the program stopped: ") and message in errors
    assert not path.exists()


def test_an_instruction_of_a_feature_that_is_off_stops_the_program(tmp_path):
    elf = executable(tmp_path, "rocket-rv32", "mul a0, a0, a0")
    with pytest.raises(pysched.PyschedError, match="does not have, at _start"):
        pysched.run(elf, "rocket-rv32", features="-m")


@pytest.mark.parametrize(
    ("name", "target", "message"),
    [
        ("program.s", "rocket-rv32", "not an ELF file"),
        ("program.o", "rocket-rv32", "link it first"),
        ("program.elf", "rocket-rv64", "built for 32-bit RISC-V, not for rocket-rv64"),
        ("absent.elf", "rocket-rv32", "cannot read it"),
    ],
)
def test_the_wrong_file_is_refused(tmp_path, name, target, message):
    executable(tmp_path, "rocket-rv32", "nop")
    with pytest.raises(pysched.PyschedError, match=message):
        pysched.run(tmp_path / name, target)


def test_a_damaged_file_runs_or_is_refused(tmp_path):
    data = executable(tmp_path, "rocket-rv64", HELLO, TEXT).read_bytes()
    places = st.integers(0, len(data) - 1)

    @settings(max_examples=300)
    @given(st.dictionaries(places, st.integers(0, 255), max_size=8), st.none() | places)
    def check(changes, length):
        damaged = bytes(changes.get(at, byte) for at, byte in enumerate(data))[:length]
        with suppress(pysched.PyschedError):
            assert pysched.run(damaged, "rocket-rv64", limit=1000).cycles > 0

    check()


def test_a_long_run_shows_a_bar_and_can_be_interrupted(tmp_path):
    elf = executable(tmp_path, "r3000a", "1: b 1b\n nop")
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "pysched", "run", "--target", "r3000a", elf]
    with subprocess.Popen(
        command,
        stderr=terminal,
        env={**os.environ, "TERM": "xterm", "COLUMNS": "200"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(terminal)
        shown = b""
        while b" cycles" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=20) == 130
    os.close(screen)
    assert "━".encode() in shown
