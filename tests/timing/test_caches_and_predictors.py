"""Each cache, region and predictor on a processor where nothing else costs anything."""

import json
import re

import pytest
from support.executables import executable
from support.models import cycles, named, processor

import pysched
from pysched import (
    BranchCost,
    BranchPredictor,
    DataCache,
    InstructionCache,
    JumpCost,
    LoadShadow,
    MemoryRegion,
    WriteRes,
)
from pysched.kernel.row_facts import RowFacts
from pysched.targets.riscv import writes as W

CODE, DATA = 0x20000, 0x40000
LAYOUT = f"-Ttext={CODE:#x} -Tdata={DATA:#x}"


def run(folder, body, *entries, rest=""):
    """Without compressed instructions, so that each takes four bytes."""
    rest += "\n.data\n.space 2048"
    elf = executable(folder, "rocket-rv64", f".option norvc\n{body}", rest, ld_flags=LAYOUT)
    return pysched.run(elf, processor(*entries))


def accesses(text):
    """`l0 s64` loads from offset 0, and stores at 64."""
    lines = [f"{each[0]}d t0, {each[1:]}(s0)" for each in text.split()]
    return "\n".join([f"li s0, {DATA}", *lines])


@pytest.mark.parametrize(
    ("text", "shape", "misses", "stalls"),
    [
        ("l0 l8 l24 l32", {}, 2, 20),
        ("l0 l128 l0", {}, 3, 30),
        ("l0 l128 l0", {"ways": 2}, 2, 20),
        ("l0 l64 l0 l128 l0 l64", {"ways": 2}, 4, 40),  # 64 is unused for longest
        ("s0 l0", {}, 1, 10),
        ("l0 s128 l0", {}, 1, 10),
        ("s0 l0", {"write_allocate": True}, 1, 10),
        ("s0 l128 l0", {"write_allocate": True, "write_back": 4}, 3, 34),
    ],
)
def test_a_data_cache(tmp_path, text, shape, misses, stalls):
    profile = run(tmp_path, accesses(text), DataCache(size=128, line=32, miss=10, **shape))
    assert (profile.data_misses, profile.causes) == (misses, {"data cache misses": stalls})


@pytest.mark.parametrize(
    ("shape", "misses", "stalls"),
    [
        ({}, 3, 15),
        ({"per_word": 1}, 3, 15 + 3 * 4),
        ({"per_word": 1, "partial_fill": True}, 4, 20 + 4 + 1 + 4 + 4),
    ],
)
def test_an_instruction_cache(tmp_path, shape, misses, stalls):
    """The second line is entered at its last word, and then at its first. The third exits."""
    body = "j 2f\n .balign 16\n1: j 3f\n nop\n nop\n2: j 1b\n3:"
    profile = run(tmp_path, body, InstructionCache(size=256, line=16, miss=5, **shape))
    assert (profile.instruction_misses, profile.stalls) == (misses, stalls)


SLOW = named("Slow", MemoryRegion(DATA, 1024, load=6, store=2, usual=True))


@pytest.mark.parametrize(
    ("text", "entries", "stalls"),
    [
        ("l0 s0", [], 6 + 2),
        ("l0 l1024", [named("Fast", MemoryRegion(DATA + 1024, 8, load=1))], 6 + 1),
        ("l1024", [], 6),  # in no region
        ("l0 l8", [DataCache(size=64, line=32, miss=10)], 10 + 6),
        (
            "l1024 l1024",
            [
                named("Device", MemoryRegion(DATA + 1024, 8, load=3, cached=False)),
                DataCache(size=64, line=32, miss=10),
            ],
            3 + 3,
        ),
        ("", [named("Flash", MemoryRegion(CODE, 4096, fetch=2))], 3 * 2),
    ],
)
def test_memory_regions(tmp_path, text, entries, stalls):
    assert run(tmp_path, accesses(text), SLOW, *entries).stalls == stalls


def test_a_shadow_lets_other_work_run_until_the_next_load():
    toy = processor(SLOW, LoadShadow(W.LDD, hides=4, back_to_back=1, ended_by=[W.IMul]))
    assert cycles(toy, "ld a0,0(s0); nop; nop; add a1,a0,a0") == [0, 3, 4, 7]
    assert cycles(toy, "ld a0,0(s0); nop; ld a1,0(s0)") == [0, 3, 7]
    assert cycles(toy, "ld a0,0(s0); ld a1,0(s0)") == [0, 6]
    assert cycles(toy, "ld a0,0(s0); nop; mul a1,a1,a1") == [0, 3, 7]
    assert cycles(toy, "lw a0,0(s0); nop") == [0, 7]


def loop(turns, body=""):
    return f"li s1, {turns}\n9: {body}\n addi s1, s1, -1\n bnez s1, 9b"


ALTERNATES = "andi t0, s1, 1\n beqz t0, 1f\n nop\n1:"


@pytest.mark.parametrize(
    ("body", "shape", "wrong"),
    [
        (loop(10), {}, 2 + 1),  # until the counter is half way up, and the exit
        (loop(10), {"counter_bits": 1}, 1 + 1),
        (loop(10, ALTERNATES), {"counter_bits": 1}, 10 + 2),
    ],
)
def test_a_predictors_counters(tmp_path, body, shape, wrong):
    profile = run(tmp_path, body, BranchPredictor(penalty=3, counters=64, **shape))
    assert (profile.mispredictions, profile.causes) == (wrong, {"mispredictions": 3 * wrong})


def test_history_learns_a_pattern(tmp_path):
    entry = BranchPredictor(penalty=3, counters=256, counter_bits=1, history=4)
    short, long = (run(tmp_path, loop(turns, ALTERNATES), entry) for turns in (20, 200))
    assert short.mispredictions == long.mispredictions < 12


@pytest.mark.parametrize(
    ("shape", "causes"),
    [
        ({}, {"mispredictions": 4 * 5, "branches": 4}),
        ({"return_stack": 1}, {"branches": 4}),
        (
            {"targets": 4},
            {"mispredictions": 4 * 5, "branches": 4},
        ),  # it returns elsewhere each time
    ],
)
def test_a_predictors_return_stack(tmp_path, shape, causes):
    entry = BranchPredictor(penalty=5, counters=1, target_miss=1, **shape)
    assert run(tmp_path, "jal leaf\n" * 4, entry, rest="leaf: ret").causes == causes


@pytest.mark.parametrize(("targets", "unknown"), [(3, 3), (2, 10 + 10 + 9)])
def test_a_predictor_remembers_so_many_jumps(tmp_path, targets, unknown):
    entry = BranchPredictor(penalty=5, counters=16, counter_bits=1, targets=targets, target_miss=1)
    profile = run(tmp_path, loop(10, "j 1f\n nop\n1: j 2f\n nop\n2:"), entry)
    assert profile.causes["branches"] == unknown - 1  # the loop's branch is first guessed wrongly


def test_costs_go_to_their_function_and_site(tmp_path):
    entries = (
        BranchCost(forward=(0, 0), backward=(2, 1)),
        JumpCost(jump=0, call=4, indirect=0, returns=7),
        DataCache(size=64, line=32, miss=30),
    )
    rest = f".globl work\nwork: {accesses('l0')}\n{loop(5)}\n ret"
    profile = run(tmp_path, "jal work", *entries, rest=rest)
    assert [(f.name, f.causes, f.data_misses) for f in profile.functions] == [
        ("work", {"data cache misses": 30, "branches": 4 * 2 + 1 + 7}, 1),
        ("_start", {"branches": 4}, 0),
    ]
    assert [(s.at.label, s.kind, s.subject, s.cycles, s.times) for s in profile.stall_sites] == [
        ("work+0x4", "cache", "data miss", 30, 1),
        ("work+0x10", "branch", "jump", 9, 5),
        ("work+0x14", "branch", "jump", 7, 1),
        ("_start+0x0", "branch", "jump", 4, 1),
    ]
    assert re.search(r"stalls +branch cycles +D-misses.*\n.*\nwork .* 46 +16 +1 ", str(profile))
    assert re.search(r"work\+0x4 ld .* 30 +1 +data miss", str(profile))


def test_a_timeline_and_its_page_say_what_holds_the_pipeline_up():
    toy = processor(
        SLOW,
        named("Bus", LoadShadow(W.LDD, hides=6)),
        named("Divide", WriteRes(W.IDiv, latency=5, blocks=4)),
        BranchCost(forward=(0, 0), backward=(3, 0)),
    )
    source = "f:\n1: nop\n ld t0, 0(a0)\n ld t1, 0(a1)\n div a2, a2, t1\n bnez a3, 1b\n ret\n"
    analysis = pysched.analyze(source, toy)
    causes = {"Bus": 6, "(default) result": 6, "blocked by Divide": 4, "branches": 3}
    assert (analysis["f"].loops[0].cycles, analysis["f"].loops[0].causes) == (24, causes)
    for sentence in (
        "waits 3 cycles for the pipeline to refill after bnez (line 6)",
        "waits 6 cycles: Bus, after ld (line 3)",
        "waits 4 cycles while div (line 5) blocks the pipeline",
    ):
        assert sentence in " ".join(str(analysis).split())
        assert json.dumps(sentence) in analysis.to_html()


@pytest.mark.parametrize(
    ("setup", "latency"),
    [("nop", 35), ("li a2, 10", 35), ("lbu a1, 0(a0); li a2, 10", 35), ("li a1, 100; li a2, 7", 9)],
)
def test_a_formula_is_planned_by_what_its_operands_can_be(setup, latency):
    steps = pysched.analyze(f"f: {setup}; divu a0, a1, a2; ret\n", "rocket-litex")["f"].steps
    assert steps[-2].latency == latency


@pytest.mark.parametrize(("features", "slots"), [("", 8 - 2), ("-slow-loads", 2)])
def test_a_kernel_has_the_usual_memorys_wait_to_fill(features, slots):
    target = pysched.load_target("r3000a", features)
    row = next(n for n, op in enumerate(target.catalog.ops) if op and op.mnemonic == "lw")
    assert RowFacts(target, row).latency == slots
