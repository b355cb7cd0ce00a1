"""`pysched fit` with commands that misbehave, with noise, and with llvm-mca."""

import random
import re
import shlex
from pathlib import Path

import pytest
from support.tools import require

import pysched
from pysched.cli.main import main
from pysched.fitting.runner import SimulatorCommand


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))


def script(text):
    return shlex.join(["sh", "-c", text, "{elf}"])


def on_model(elf):
    return pysched.run(elf, "cv32e40p").cycles


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (script("echo no board >&2; exit 3"), "sh failed with status 3: no board"),
        (script("sleep 30"), "sh did not end in 0.5 seconds"),
        (script("echo 12; echo done"), "is no cycle count: 'done'"),
        (script("echo 12 34"), "is no cycle count: '12 34'"),
        (script("echo 1.5"), "is no cycle count: '1.5'"),
        (script("echo 7"), "does not grow with the program's length"),
        ("no-such-simulator {elf}", "cannot run no-such-simulator"),
    ],
)
def test_a_bad_run_is_an_error_and_its_probe_is_kept(command, cause, tmp_path, capsys):
    output, timeout = tmp_path / "model.py", "0.5" if "sleep" in command else "60"
    words = ["--isa", "rv32i", "--run", command, "--timeout", timeout, "-o", str(output)]
    assert main(["fit", *words]) == 2
    message = capsys.readouterr().err
    probe = Path(re.search(r"kept as (.*\.elf)", message)[1])
    assert cause in message and not output.exists()
    assert pysched.run(probe, "cv32e40p").exit_status == 0
    assert "ecall" in probe.with_suffix(".s").read_text()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--isa rv32i", "either --run or --llvm"),
        ("--run '{elf}'", "needs --isa"),
        ("--isa rv32i --run simulate", "must have {elf}"),
        ("--isa rv33 --run '{elf}'", "unknown target rv33"),
        ("--isa rv32i --run '{elf}' --name 'A: pass#'", "cannot name the model's class"),
        ("--isa rv32i --run '{elf}' -j 0", "jobs must be above 0"),
        ("--isa rv32i --run '{elf}' --address 2", "cannot start at 0x2"),
        ("--isa rv32i --run '{elf}' -o nowhere/model.py", "no such folder"),
    ],
)
def test_bad_options(words, cause, capsys):
    assert main(["fit", *shlex.split(words)]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    "line", ["1234", "took 1,234 cycles in 2 s", '{"status": 0, "cycles": 1234}', "Cycles=1234\r"]
)
def test_ways_of_printing_a_count(line):
    assert SimulatorCommand(script(f"echo 5; echo '{line}'; echo"), 60)(Path("x")) == 1234


def test_a_check_lists_what_the_model_gets_wrong():
    assert not pysched.fit(run=on_model, check="cv32e40p", sequences=5).unexplained
    wrong = pysched.fit(run=on_model, check="vexriscv", sequences=5)
    assert wrong.error > 0 and not wrong.source
    assert f"{wrong.unexplained[0].measured:g} cycles measured" in str(wrong)


def test_noise_is_noticed_and_outvoted():
    draw = random.Random(0)
    noisy = pysched.fit(
        run=lambda elf: on_model(elf) + draw.randrange(150), check="cv32e40p", sequences=3
    )
    assert noisy.error == 0


def test_an_interrupted_fit_resumes(tmp_path):
    programs = []

    def run(elf):
        if len(programs) == 8:
            programs.append(None)
            raise KeyboardInterrupt
        programs.append(elf.read_bytes())
        return on_model(elf)

    options = {"run": run, "check": "cv32e40p", "sequences": 4, "cache": tmp_path / "counts"}
    with pytest.raises(KeyboardInterrupt):
        pysched.fit(**options)
    assert pysched.fit(**options).error == 0
    assert programs[9:] and not set(programs[:8]) & set(programs[9:])


def test_another_address_and_ending():
    def run(elf):
        profile = pysched.run(elf, "cv32e40p")
        assert profile.exit_status == 9 and elf.read_bytes()[24:28] == b"\0\0\0\x80"
        return profile.cycles

    options = {"address": 0x8000_0000, "ending": "li a0, 9; li a7, 93; ecall"}
    assert pysched.fit(run=run, check="cv32e40p", sequences=2, **options).error == 0


def test_a_model_from_llvm(tmp_path, capsys):
    require("llvm-mca-22")
    path = tmp_path / "model.py"
    assert main(["fit", "--llvm", "sifive-e76", "--name", "E76", "-o", str(path)]) == 0
    assert "E76 explains 100 of 100" in capsys.readouterr().err
    assert not pysched.fit(llvm="sifive-e76", check=f"{path}:E76").unexplained
    assert pysched.fit(llvm="sifive-e76", check="rocket-rv32").unexplained


@pytest.mark.parametrize(
    ("processor", "cause"),
    [("sifive-p670", "out of order"), ("generic", "no scheduling model"), ("z80", "no processor")],
)
def test_processors_that_llvm_cannot_give(processor, cause):
    require("llvm-mca-22")
    with pytest.raises(pysched.PyschedError, match=cause):
        pysched.fit(llvm=processor)
