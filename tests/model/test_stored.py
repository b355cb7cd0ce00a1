"""Models as JSON.

The files in stored/ were written by earlier releases. Add to them, and never change one.
"""

import json
import re
from inspect import signature
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.executables import executable
from support.models import code, cycles, processor, processors, steps
from support.tools import compile_c

from pysched import PyschedError, check, list_targets, load_target, run, schedule
from pysched.api.model import model_json, model_tables
from pysched.cli.main import main
from pysched.isa import Op, SchedWrite
from pysched.model import WriteRes
from pysched.model.stored import from_json, records, to_json
from pysched.model.stored.declarations import encode
from pysched.tables.lookup import installed_target
from pysched.targets.riscv import reads as R
from pysched.targets.riscv import writes as W
from pysched.targets.riscv.integer import R_TYPE
from pysched.targets.riscv.isa import RV64
from pysched.targets.riscv.rocket import RocketRV64

STORED = Path(__file__).parent / "stored"


def loaded(text):
    return from_json(text.encode(), "m.json", installed_target)


@pytest.mark.parametrize("target", list_targets())
def test_a_target_survives(target, tmp_path):
    path = tmp_path / "model.json"
    assert main(["model", target, "--json", "-o", str(path)]) == 0
    assert model_json(path) == path.read_text()
    for features in ("", "+in-order-writeback"):
        assert model_tables(path, features) == model_tables(target, features)


@settings(max_examples=25)
@given(processors(), code)
def test_any_model_survives(toy, text):
    again = loaded(model_json(toy))
    assert model_tables(again) == model_tables(toy)
    assert steps(again, text, "-c") == steps(toy, text, "-c")
    assert model_json(again) == model_json(toy)


@pytest.mark.parametrize("target", ["r3000a", "rocket-litex", "sifive-u74"])
def test_schedules_are_identical(target, tmp_path):
    kernels = Path(__file__).parents[2] / "bench/rtl/kernels.c"
    text = compile_c(
        "r3000a" if target == "r3000a" else "rocket-rv64", "gcc", kernels, "-O2 -D__int128=long"
    )
    (tmp_path / "model.json").write_text(model_json(target))
    expected = schedule(text, target=target).text
    assert schedule(text, target=tmp_path / "model.json").text == expected != text


def test_features_are_saved_as_defaults():
    again = loaded(model_json("rocket-rv64", "+in-order-writeback,-d"))
    assert again.model().features == {"in-order-writeback", *"mafc"}
    assert again.model("-in-order-writeback,+d").features == set("mafdc")


def test_a_record_holds_every_parameter_of_its_entry():
    for kind, record in records.KINDS.values():
        parameters = signature(kind.__init__).parameters.keys() - {"self", "single_issue", "assume"}
        assert parameters <= record.__dataclass_fields__.keys()


def test_added_instructions_are_saved():
    mac = SchedWrite("WriteMac")
    row = Op("mac", R_TYPE, "rd = rd + rs1 * rs2", mac, R.IMul, opcode=0x0B, funct3=5, funct7=3)
    toy = processor(WriteRes(mac, latency=6), base=RocketRV64, isa=RV64.extend("RV64X", row))
    again = loaded(model_json(toy))
    assert cycles(again, "mac a0,a1,a2; mac a0,a1,a2; add a1,a2,a2") == [0, 6, 7]
    assert again.isa.ops[-1].bits == row.bits


@pytest.mark.parametrize("target", ["r3000a", "rocket-rv64"])
def test_a_whole_instruction_set_is_saved_when_no_target_has_it(target):
    model = load_target(target).model
    with pytest.raises(PyschedError, match="JSON cannot hold the instruction set's function"):
        to_json(model, installed=[])
    isa = model.isa.extend(model.isa.name)
    isa.syntax = isa.syntax._replace(interpret=None)
    again = loaded(to_json(model._replace(isa=isa), installed=[]))
    assert model_tables(again) == model_tables(target)
    assert encode(again.isa.rows) == encode(model.isa.rows)
    for ours, theirs in zip(again.isa.ops, model.isa.ops, strict=True):
        assert ours.bits == theirs.bits
        for a, b in zip(ours.format.operands, theirs.format.operands, strict=True):
            assert {**vars(a), "file": None} == {**vars(b), "file": None}


@pytest.mark.parametrize(
    ("old", "new"),
    [('"comment": "@"', '"comment": "//"'), ('".half": 2', '".half": 99'),
     ('"bits": 32', '"bits": 0'), ('"zero": 0', '"zero": 8589934592'),
     ('"2:0@0"', '"99999999999:0@0"'), ('"@": "Op"', '"@": "eval"'), ('"d = s + t"', '"d = s +"')],
)  # fmt: skip
def test_a_bad_instruction_set_is_refused(old, new):
    text = (STORED / "v1-own-isa.json").read_text()
    with pytest.raises(PyschedError, match=r"^m\.json:\d+"):
        load_target(loaded(text.replace(old, new, 1)))


def test_a_file_cannot_name_code_to_import():
    document = json.loads((STORED / "v1-own-isa.json").read_text())
    document["instruction_set"]["definition"]["lowering"] = "this:s"
    with pytest.raises(PyschedError, match="InstructionSet has no field 'lowering'"):
        loaded(json.dumps(document))


def test_a_predicate_on_a_missing_register_opens_with_a_warning(capsys):
    variant = WriteRes(W.ShiftImm, latency=9, when="first == 1")
    text = model_json(processor(WriteRes(W.ShiftImm), variant))
    assert cycles(loaded(text), "slli a0,a0,1") == [0] and not capsys.readouterr().err
    assert cycles(loaded(text.replace("first == 1", "second == 1")), "slli a0,a0,1") == [0]
    assert re.match(r"m.json:\d+:\d+: warning: .* slli has none", capsys.readouterr().err)


def test_work_that_is_newer_than_the_file_is_lacked():
    document = json.loads(model_json(processor()))
    document["instruction_set"]["writes"].remove("WriteIMul")
    older = loaded(json.dumps(document))
    assert cycles(older, "div a0,a1,a2") == [0]
    with pytest.raises(PyschedError, match="no such instruction"):
        cycles(older, "mul a0,a1,a2")


@pytest.mark.parametrize("path", sorted(STORED.glob("*.json")), ids=lambda path: path.name)
def test_a_file_from_an_earlier_release_opens_whole(path):
    def kept(old, new):
        if isinstance(old, dict):
            return all(kept(value, new[key]) for key, value in old.items() if key != "version")
        if isinstance(old, list):
            return len(old) == len(new) and all(map(kept, old, new))
        return old == new

    old, new = json.loads(path.read_text()), json.loads(model_json(path))
    assert kept({**old, "instruction_set": {}}, new)
    lines = [line.split("  # ") for line in path.with_suffix(".s").read_text().splitlines()]
    timed = steps(path, ";".join(text for text, _ in lines))
    assert [str(step.cycle) for step in timed] == [cycle for _, cycle in lines]


def test_a_version_1_playstation_keeps_its_memory(tmp_path):
    """Its loads were free by default, and took 7 cycles with `slow-loads`. It had no cache."""
    path, loads = STORED / "v1-r3000a.json", "lw $2,0($4); li $5,1; lw $3,4($4)"
    assert (cycles(path, loads), cycles(path, loads, "+slow-loads")) == ([0, 1, 2], [0, 5, 7])
    elf = executable(tmp_path, "r3000a", "lw $t0, 0($sp)\n nop\n move $a0, $t0")
    assert run(elf, path).stalls == 0
    # Writing the Status register has had a SchedWrite of its own since.
    assert check("mtc0 $2, $12\n.word 0x40826000\n", target=path).is_clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"latency": 4', '"latency": 2.7', "latency must be a whole number, not 2.7"),
        ('"latency": 4', '"latency": "4"', 'latency must be a whole number, not "4"'),
        ('"latency": 4', '"latency": true', "latency must be a whole number, not true"),
        ('"latency": 4', '"latency": -4', "latency must be a whole number from 0 to 10000"),
        ('"latency": 4', '"latncy": 4', 'unknown field "latncy"\nhelp: did you mean latency?'),
        ('"latency": 4,', "", 'the field "latency" is missing'),
        ('"latency": 4', '"latency": 4, "latency": 3', '"latency" is given twice'),
        ('"latency": 4,', '"latency": 4', "it is not valid JSON: Expecting ',' delimiter"),
        ('["WriteIMul", "WriteIMul32"]', '["WriteIMull"]', "unknown SchedWrite WriteIMull"),
        ('["WriteIMul", "WriteIMul32"]', '"WriteIMul"', "writes must be a list in which each"),
        ('"IMul": [0, 1]', '"Mul": [0, 1]', "rocket-rv64 has no unit Mul"),
        ('"IMul": [0, 1]', '"IMul": [0]', "holds must be an object in which each value is a list"),
        ('["WriteIDiv", "WriteIRem"]', '["WriteIMul"]', "gives WriteIMul two timings"),
        ('"buffer_size": 1', '"buffer_size": 8', "describes an out-of-order core"),
        ('"issue_width": 1', '"issue_width": 0', "issue_width must be a whole number from 1"),
        ('"version": 2', '"version": 99', "format version is 99; this pysched reads up to 2"),
        ('"target": "rocket-rv64"', '"target": "x.py:Y"', "unknown target x.py:Y"),
    ],
)
def test_a_bad_file_is_refused_near_the_fault(old, new, message):
    text = model_json("rocket-rv64")
    with pytest.raises(PyschedError) as raised:
        loaded(text.replace(old, new, 1))
    (file, line, _), *_ = (d.location for d in raised.value.diagnostics if message in str(d))
    assert file == "m.json"
    assert -1 <= text[: text.index(old)].count("\n") + 1 - line <= 8


def test_a_files_mistakes_come_together():
    text = model_json("rocket-rv64").replace('"latency": 4', '"latency": -4', 1)
    with pytest.raises(PyschedError) as raised:
        loaded(text.replace('["WriteIDiv", ', '["WriteIDivv", ', 1))
    found = re.findall(r"m.json:\d+:\d+: error: (\w+ \w+)", str(raised.value))
    assert sorted(found) == ["latency must", "unknown SchedWrite"]


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"[]",
        b"{}",
        b"\xff\x00\xfe",
        b"[" * 100_000,
        b"9" * 9999,
        b'"\\ud800"',
        b" " * (5 << 20),
    ],
    ids=range(8),
)
def test_what_is_no_model(data):
    with pytest.raises(PyschedError, match=r"^m\.json"):
        from_json(data, "m.json", installed_target)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(encoding):
    text = model_json("sifive-u74")
    data = text.replace("\n", "\r\n").encode(encoding)
    assert model_json(from_json(data, "m.json", installed_target)) == text


@settings(max_examples=150)
@given(st.sampled_from(["v1-vocabulary.json", "v1-own-isa.json"]), st.randoms(use_true_random=True))
def test_a_damaged_file_loads_or_is_refused(name, draw):
    def places(value):
        for key in range(len(value)) if isinstance(value, list) else value:
            yield value, key
            if isinstance(value[key], list | dict):
                yield from places(value[key])

    document = json.loads((STORED / name).read_text())
    every = list(places(document))
    (parent, key), (other, other_key) = draw.choice(every), draw.choice(every)
    odd = [None, -1, 0, 1 << 70, 1.5, True, "", "x\0(", [], {}, [[]], other[other_key]]
    parent[key] = json.loads(json.dumps(draw.choice(odd)))
    try:
        target = load_target(loaded(json.dumps(document)))
    except PyschedError as error:
        assert str(error).startswith("m.json:")
    else:
        assert model_tables(target).startswith(document["name"])


def test_null_stands_for_no_aliases():
    text, count = re.subn(
        r'"aliases": \{[^}]*\}', '"aliases": null', (STORED / "v1-own-isa.json").read_text()
    )
    assert count
    assert load_target(loaded(text)).name == json.loads(text)["name"]
