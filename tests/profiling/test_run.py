"""What `pysched.run` counts. Outputs and paths are QEMU's; cycles are worked out from manuals."""

import os
import re

import pytest
from support import corpus
from support.executables import executable
from support.listings import IDEAL
from support.tools import EMULATORS, TARGETS, call

import pysched


def run(folder, target, body, rest="", features="", **flags):
    return pysched.run(executable(folder, target, body, rest, **flags), target, features=features)


@pytest.mark.parametrize(
    ("target", "program"), [(each, "dsp") for each in TARGETS] + [("rocket-rv64", "float_cglm")]
)
def test_a_corpus_program_gives_qemus_result_and_its_totals_add_up(tmp_path, target, program):
    elf = corpus.link(target, "gcc-O2", corpus.assembly(target, "gcc-O2", program), tmp_path / "a")
    profile = pysched.run(elf, target)
    assert (profile.exit_status, profile.stdout.decode()) == corpus.outcome(target, elf)
    assert profile.cycles == profile.instructions + profile.stalls
    assert profile.cycles == sum(function.cycles for function in profile.functions)
    assert 0 < profile.stalls == sum(profile.causes.values())
    assert not profile.hazards


@pytest.mark.parametrize(
    ("target", "flags"),
    [("r3000a", ""), ("rocket-rv32", ""), ("rocket-rv64", "-march=rv64imafdc")],
)
def test_instructions_and_branches_are_those_in_qemus_trace(tmp_path, target, flags):
    source = tmp_path / "collatz.c"
    source.write_text("""
        volatile int seed = 27, seen;
        int main(void) {
            for (int n = seed; n != 1; n = n & 1 ? 3 * n + 1 : n >> 1) if (n > 999) seen++;
            if (seen < 0) for (int i = seed; i; i--) seen = i;
            return seen;
        }""")
    elf = corpus.link(
        target, "gcc", corpus.assembly(target, "gcc-O1", source, flags), tmp_path / "a"
    )
    stepping = {**os.environ, "QEMU_SINGLESTEP": "1", "QEMU_ONE_INSN_PER_TB": "1"}  # old and new
    log = call(EMULATORS[target], "-d", "exec,nochain", elf, check=False, env=stepping).stderr
    path = [int(address, 16) for address in re.findall(r"Trace.*?\[\w+/(\w+)/", log)]
    listing = call("llvm-objdump-22 -d --no-show-raw-insn", elf).stdout
    listing = re.search(r"<main>:(.*?)\n\w+ <\w", listing, re.S)[1]
    slots = target == "r3000a"
    expected = []
    for at, goal in re.findall(r"^ *(\w+):\s+b(?:eq|ne|l|g)\w*\s.*0x(\w+) <", listing, re.M):
        went = [path[n + 1 + slots] for n, address in enumerate(path) if address == int(at, 16)]
        expected.append([went.count(int(goal, 16)), len(went) - went.count(int(goal, 16))])
    profile = pysched.run(elf, target)
    assert profile.instructions == len(path)
    assert profile.branches["main"] == expected
    assert [0, 0] in expected and len(expected) > 3


@pytest.mark.parametrize(
    ("mnemonic", "value", "wait"),
    [("mult", 0x7FF, 6), ("mult", -0x800, 6), ("mult", 0x800, 9), ("mult", 0x100000, 13),
     ("multu", 0xFFFFF, 9), ("multu", -1, 13)],
)  # fmt: skip
def test_a_multiply_takes_as_long_as_its_operand_asks(tmp_path, mnemonic, value, wait):
    body = f"li $t0, {value}\n {mnemonic} $t0, $sp\n mflo $t1"
    (stall,) = run(tmp_path, "r3000a", body, features=IDEAL).stall_sites
    assert (stall.cycles, stall.kind, stall.subject) == (wait, "operand", "lo")
    assert stall.culprit.text.startswith(mnemonic)


def test_a_busy_unit_names_its_holder(tmp_path):
    profile = run(tmp_path, "rocket-rv32", "div t0, sp, sp\n nop\n rem t1, sp, sp")
    (stall,) = profile.stall_sites
    assert (stall.at.label, stall.culprit.label) == ("_start+0x8", "_start+0x0")
    assert (profile.causes, profile.nops) == ({"IDiv busy": 31}, 1)


def test_cycles_go_to_the_function_that_waits(tmp_path):
    rest = ".globl square\nsquare: mul a0, a0, a0\n ret"
    profile = run(tmp_path, "rocket-rv64", "li a0, 3\n jal square\n addi a0, a0, 1", rest)
    assert profile.exit_status == 10
    assert [(f.name, f.cycles, f.stalls) for f in profile.functions] == [
        ("_start", 7, 2),
        ("square", 2, 0),
    ]


@pytest.mark.parametrize(
    ("body", "name", "culprit"),
    [
        ("b 1f\n lw $t0, 0($sp)\n nop\n1: move $t1, $t0", "LoadDelay", "_start+0x4"),
        ("mflo $t0\n nop\n mult $t1, $t1", "HiLoOverwrite", "_start+0x0"),
        ("move $t0, $sp\n sw $0, -4($t0)", "access below the stack pointer", None),
    ],
)
def test_a_hazard_is_reported_and_costs_no_cycle(tmp_path, body, name, culprit):
    profile = run(tmp_path, "r3000a", body, features=IDEAL)
    (hazard,) = profile.hazards
    assert (hazard.name, hazard.times, hazard.culprit and hazard.culprit.label) == (
        name,
        1,
        culprit,
    )
    assert profile.stalls == 0


def test_code_that_is_overwritten_is_timed_afresh(tmp_path):
    body = "jal 1f\n lw t0, 2f\n sw t0, 1f, t1\n fence.i\n jal 1f"
    rest = "1: add t2, sp, sp\n mv t3, t2\n ret\n2: mul t2, sp, sp"
    assert run(tmp_path, "rocket-rv32", body, rest, ld_flags="-N").causes["Multiply result"] == 3


def test_a_program_may_lie_in_the_playstations_kernel_segment(tmp_path):
    body = "la $a1, text\n li $a0, 1\n li $a2, 3\n li $v0, 4004\n syscall\n move $a0, $v0"
    flags = "--image-base=0x80010000"
    profile = run(tmp_path, "r3000a", body, '.data\ntext: .ascii "ps1"', ld_flags=flags)
    assert (profile.stdout, profile.exit_status) == (b"ps1", 3)


@pytest.mark.parametrize(("descriptor", "address"), [(77, "sp"), (1, "zero")])
def test_a_bad_write_fails_as_on_linux(tmp_path, descriptor, address):
    body = f"li a0, {descriptor}\n mv a1, {address}\n li a2, 4\n li a7, 64\n ecall\n neg a0, a0"
    elf = executable(tmp_path, "rocket-rv64", body)
    assert pysched.run(elf, "rocket-rv64").exit_status == corpus.outcome("rocket-rv64", elf)[0] > 0


@pytest.mark.parametrize("target", ["r3000a", "rocket-rv64"])
def test_the_scheduler_takes_a_profile_in_place_of_its_estimates(tmp_path, target):
    source = corpus.assembly(target, "gcc-O2", "json")
    profile = pysched.run(corpus.link(target, "gcc-O2", source, tmp_path / "a"), target).to_json()
    guided = pysched.schedule(source, target=target, profile=profile)
    assert not guided.warnings
    assert guided.before.cycles != pysched.schedule(source, target=target).before.cycles
