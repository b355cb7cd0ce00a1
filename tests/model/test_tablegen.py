"""The TableGen export, read back by LLVM's own tool."""

import json
import re
from functools import cache
from pathlib import Path

import pytest
from hypothesis import given, settings
from support.models import named, processor, processors
from support.tools import call, require

from pysched import list_targets, load_target
from pysched.api.model import model_tablegen
from pysched.cli.main import main
from pysched.model import BranchPredictor, Hazard, MemoryRegion, ProcResource, WriteRes
from pysched.targets.riscv import writes as W

INCLUDES = Path("/usr/include/llvm-22")


def tblgen(action, text):
    require(INCLUDES / "llvm/Target/Target.td")
    return call(f"llvm-tblgen-22 -I{INCLUDES} {action}", input=text).stdout


@cache
def dump(text):
    return json.loads(tblgen("--dump-json", text))


def records(text, kind):
    everything = dump(text)
    return [everything[name] for name in everything["!instanceof"][kind]]


@pytest.mark.parametrize("target", list_targets())
def test_llvm_builds_its_tables_from_every_target(target):
    assert "ModelSchedClasses[]" in tblgen("-gen-subtarget", model_tablegen(target).text)


@settings(max_examples=8)
@given(processors())
def test_llvm_builds_its_tables_from_any_model(toy):
    assert "ToyModelSchedClasses[]" in tblgen("-gen-subtarget", model_tablegen(toy).text)


def test_llvm_reads_the_same_numbers():
    text, omitted = model_tablegen("sifive-u74", "+in-order-writeback")
    assert not omitted
    theirs = {each["WriteType"]["def"]: each for each in records(text, "WriteRes")}
    timings = load_target("sifive-u74").model.timings
    assert {name: each["Latency"] for name, each in theirs.items()} == {
        write.name: entry.latency for write, (entry,) in timings.items() if write.name in theirs
    }
    assert len(theirs) > 60
    divide = theirs["WriteIDiv"]
    units = [unit["def"].removeprefix("SifiveU74Unit") for unit in divide["ProcResources"]]
    assert (units, divide["ReleaseAtCycles"]) == (["PipeB", "IDiv"], [1, 65])
    advances = {each["ReadType"]["def"]: each for each in records(text, "ReadAdvance")}
    assert [advances[read]["Cycles"] for read in ("ReadIALU", "ReadMemBase")] == [2, 0]
    assert "WriteLDW" in [write["def"] for write in advances["ReadIALU"]["ValidWrites"]]


@pytest.mark.parametrize(
    ("target", "write", "numbers"),
    [("r3000a", "WriteLoad", [8, 3, 1]), ("vexriscv", "WriteIDiv", [35, 34, 1])],
)
def test_blocking_and_the_usual_memory_become_latency_and_micro_ops(target, write, numbers):
    found = records(model_tablegen(target).text, "WriteRes")
    (theirs,) = (each for each in found if each["WriteType"]["def"] == write)
    assert [theirs[key] for key in ("Latency", "NumMicroOps", "EndGroup")] == numbers


def test_the_predictor_and_the_usual_memory_set_the_machine_wide_numbers():
    toy = processor(
        BranchPredictor(penalty=7, counters=16), MemoryRegion(0, 4096, load=5, usual=True)
    )
    theirs = dump(model_tablegen(toy).text)["ToyModel"]
    assert (theirs["MispredictPenalty"], theirs["LoadLatency"]) == (7, 6)


def test_a_backend_brings_its_own_classes():
    text = model_tablegen("rocket-litex").text
    classes = "\n".join(re.findall(r"^def \w+ : Sched(?:Write|Read);", text, re.MULTILINE))
    backend = f'include "llvm/Target/Target.td"\n{classes}\n#define IN_BACKEND\n{text}'
    assert "RocketLitexModel" in [each["!name"] for each in records(backend, "SchedMachineModel")]


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("r3000a", "delay slots|LoadDelay|WriteMult|MemoryBus|CodeCache|Scratchpad"),
        ("rocket-litex", "IntegerPort|WriteIDiv|WriteIMul|Predictor|CodeCache|WriteBack"),
        ("vexriscv-lite", "BackwardIsTaken|Jumps|WriteShiftImm|WriteShiftReg"),
    ],
)
def test_what_llvm_cannot_express_is_named(target, words, capsys):
    assert main(["model", target, "--tablegen"]) == 0
    out, err = capsys.readouterr()
    header = out.partition("\n\n")[0]
    assert all(word in header and word in err for word in words.split("|"))


def test_names_stay_text():
    units = [named(name, ProcResource()) for name in ("a-b", "a_b", 'x";\ndef Evil;')]
    toy = processor(
        *units,
        WriteRes(W.IMul, holds=dict.fromkeys(units, 1)),
        named("h\ndef Evil; /*", Hazard(W.IMul, gap=1)),
        name='7 "\\\ndef Evil;',
    )
    text = model_tablegen(toy).text
    assert "Evil" not in dump(text)
    assert len(records(text, "ProcResource")) == 3
