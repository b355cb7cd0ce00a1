"""What the rows of RISC-V's later extensions compute, against QEMU.

`pysched.run` executes them by their effects, so this tests both.
"""

import re
import subprocess
from hashlib import sha256
from itertools import product
from random import Random

import pytest
from support.executables import executable
from support.tools import call

import pysched
from pysched.isa import Immediate, Keyword, Op, Register, Short
from pysched.targets.mips import integer as mips_integer
from pysched.targets.mips import isa as mips
from pysched.targets.mips import r3000a
from pysched.targets.mips import writes as mips_writes
from pysched.targets.riscv import integer, isa, rocket, writes

# The rows under test, the rest of the architecture, and QEMU's options.
GROUPS = {
    "bits": ("zba zbb zbc zbs zbkb", "", "zbkb=true"),
    "zfinx": ("zfinx", "", "zfinx=true,f=false,d=false"),
    "hints": ("zihintpause zihintntl zicbop", "c", "c=true"),
    "zicond": ("zicond", "", "zicond=true"),
    "zcb": ("zcb", "_zba_zbb", "zcb=true"),
    "zcmp": ("zcmp", "", "c=false,zca=true,zcmp=true"),
}
# Debian 12's QEMU lacks these extensions, and has a bug in ctzw. The digests are of the output of
# QEMU 10.0.2, which is in its backports.
RECORDED = {
    ("bits", 64): "65b41c32c385d3da",
    ("zicond", 32): "d73f0900e74c9216",
    ("zicond", 64): "0fad2e9024156fa7",
    ("zcb", 32): "2e50e9bb29fd6872",
    ("zcb", 64): "5433ce4477970b5e",
    ("zcmp", 32): "ea5a79a9ff5bc28b",
    ("zcmp", 64): "4584c1e1de221e41",
}
EDGES = [0, 1, -1, 31, 32, 63, 0x80, 0x8000, 0xFF00FF, 1 << 31, (1 << 31) - 1, 1 << 63]
FLOATS = [0, 1 << 31, 0x3F800000, 0xC0490FDB, 0x7F800000, 0x7FC00000, 1, 0x4F000000, 0x7F800001]
SAVED = ["ra", "a0", "a1", *(f"s{n}" for n in range(12))]


class Exercise:
    """A program that writes out registers and memory after each instruction under test."""

    def __init__(self, bits):
        self.bits, self.random, self.lines = bits, Random(bits), []
        self.load, self.store = ("lw", "sw") if bits == 32 else ("ld", "sd")

    def set(self, register, value):
        self.lines.append(f"li {register}, {value % (1 << self.bits)}")

    def show(self, *registers):
        for register in registers:
            self.lines += [f"{self.store} {register}, 0(t1)", "addi t1, t1, 8"]

    def show_memory(self, words):
        for word in range(words):
            self.lines.append(f"{self.load} t2, {word * self.bits // 8}(tp)")
            self.show("t2")

    def values(self, count, pool):
        drawn = [self.random.getrandbits(self.bits) for _ in range(6)]
        choices = list(product(pool + drawn, repeat=min(count, 2)))
        for first in self.random.sample(choices, min(len(choices), 60)):
            yield *first, self.random.choice(pool)

    def add(self, row):
        if row.mnemonic.startswith("cm.p"):
            return self.add_stack(row)
        names = [each.name for each in row.format.operands if isinstance(each, Register)]
        is_float = row.extension == "zfinx"
        pool = FLOATS if is_float else EDGES
        if row.mnemonic in ("fmin.s", "fmax.s"):  # Unicorn has the old rule for a signalling NaN
            pool = FLOATS[:-1]
        for values in self.values(max(len(names) - isinstance(row, Op), 1), pool):
            text, registers = row.format.syntax, iter(["s1", "s0", "a5", "a4"])
            for register, value in zip(
                ["s0", "a5", "a4", "s1", "a0", "a1"], values * 3, strict=False
            ):
                self.set(register, value)
            for each in row.format.operands:
                if isinstance(each, Register):
                    word = next(registers)
                elif isinstance(each, Immediate):
                    word = self.random.randrange(0, each.limits[1] + 1, each.multiple)
                else:
                    word = self.random.choice(sorted(each.words))
                text = text.replace(each.name, str(word))
            self.lines += ["mv s0, tp"] * ("(" in text) + [f"{row.mnemonic} {text}"]
            self.show("s1", *["s0", "a0", "a1"] * row.mnemonic.startswith("cm."))
            self.show_memory("(" in text)
            if is_float:
                self.lines.append("fsflags t2, zero")
                self.show("t2")

    def add_stack(self, row):
        lists = next(each for each in row.format.operands if isinstance(each, Keyword)).words
        for (text, code), extra in product(lists.items(), (0, 16, 32, 48)):
            if not text.startswith("{ra"):
                continue
            size = ((code - 3 + (code == 15)) * self.bits // 8 + 15 & -16) + extra
            for register in SAVED:
                self.set(register, self.random.getrandbits(31))
            self.lines += ["addi sp, tp, 160"]
            if row.mnemonic == "cm.push":
                self.lines.append(f"cm.push {text}, -{size}")
                self.show_memory(1280 // self.bits)
            else:
                self.lines += ["la ra, 1f", f"cm.push {text}, -{size}", "li s1, 7", "li ra, 9"]
                self.lines += [f"li s{n}, {n}" for n in range(0, 12, 2)]
                self.lines += [f"{row.mnemonic} {text}, {size}", "li a1, 5", "1: la t2, 1b"]
                self.lines.append("sub ra, ra, t2")
            self.lines.append("sub sp, sp, tp")
            self.show("sp", *SAVED)

    def text(self):
        return "\n".join([
            ".globl _start", "_start: la t1, output", "la tp, memory", *self.lines,
            "li a0, 1", "la a1, output", "sub a2, t1, a1", "li a7, 64", "ecall",
            "li a0, 0", "li a7, 93", "ecall",
            ".data", "memory: .fill 80, 4, 0x8091A2B3", ".bss", "output: .space 1 << 18\n",
        ])  # fmt: skip


@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("group", GROUPS)
def test_every_row_computes_what_qemu_does(tmp_path, group, bits):
    names, rest, options = GROUPS[group]
    target, exercise = f"rocket-rv{bits}", Exercise(bits)
    rows = [
        row
        for row in pysched.load_target(target).model.isa.rows
        if isinstance(row, Op | Short)
        if set(row.extension.replace("|", " ").split()[:1]) & set(names.split())
    ]
    assert rows
    for row in rows:
        exercise.add(row)
    if group == "hints":
        exercise.lines += [f"prefetch.{kind} 32(tp)" for kind in "irw"]
    arch = f"rv{bits}im{rest}_{'_'.join(names.split())}"
    text = f'.attribute arch, "{arch}"\n{exercise.text()}'
    call(f"llvm-mc-22 -triple=riscv{bits} -filetype=obj -o", tmp_path / "a.o", input=text)
    call("ld.lld-22", tmp_path / "a.o", "-o", tmp_path / "a")
    ours = pysched.run(tmp_path / "a", target).stdout
    major = int(re.search(r"version (\d+)", call(f"qemu-riscv{bits} --version").stdout)[1])
    if (group, bits) in RECORDED:
        assert sha256(ours).hexdigest()[:16] == RECORDED[group, bits]
        if major < 9:
            return
    options += ",zfa=false" * (major >= 9 and group == "zfinx")
    command = [f"qemu-riscv{bits}", "-cpu", f"rv{bits},{options}", tmp_path / "a"]
    theirs = subprocess.run(command, capture_output=True)
    assert theirs.stdout, theirs.stderr
    assert memoryview(ours).cast("Q").tolist() == memoryview(theirs.stdout).cast("Q").tolist()


def built(folder, text, target, flags=""):
    (folder / "a.o").write_bytes(pysched.assemble(text, target, flags=flags).data)
    call("ld.lld-22", folder / "a.o", "-o", folder / "a")
    return folder / "a"


def rocket_with(row):
    return type("Custom", (rocket.RocketRV32,), {}, isa=isa.RV32.extend("custom", row))


@pytest.mark.parametrize("flags", ["", "-march=rv32im_zba"])
def test_a_users_row_runs_even_where_a_built_in_one_has_its_name(tmp_path, flags):
    fields = {"opcode": 0x33, "funct3": 4, "funct7": 16}
    target = rocket_with(
        Op("sh2add", integer.R_TYPE, "rd = (rs1 << 2) + rs2", writes.IMul, **fields)
    )
    text = ".globl _start\n_start: li a0,5\nsh2add a0,a0,a0\nmv a0,a0\nli a7,93\necall\n"
    profile = pysched.run(built(tmp_path, text, target, flags), target)
    assert (profile.exit_status, profile.instructions, profile.stalls) == (25, 5, 3)


@pytest.mark.parametrize(
    ("effect", "setup", "message"),
    [
        ("rd = mem32[rs1 + rs2]", "li a0, 8", "load from unmapped address 0x10"),
        ("mem32[rs1] = rs2", "la a0, _start", "store to read-only address"),
        ("rd = crc(rs1, rs2)", "", "illegal instruction"),
    ],
)
def test_a_users_row_that_cannot_run_stops_the_program(tmp_path, effect, setup, message):
    target = rocket_with(Op("mine", integer.R_TYPE, effect, writes.IALU, opcode=0x0B))
    text = f".globl _start\n_start: {setup}\nmine a0,a0,a0\n"
    with pytest.raises(pysched.PyschedError, match=rf"{message}.*`mine a0, a0, a0`"):
        pysched.run(built(tmp_path, text, target), target)


def test_a_users_row_runs_in_a_delay_slot(tmp_path):
    row = Op("mac", mips_integer.R_TYPE, "rd = rd + rs * rt", mips_writes.ALU, funct=0x3F)
    target = type("Custom", (r3000a.R3000A,), {}, isa=mips.MIPS1.extend("custom", row))
    text = """.set noreorder; .globl __start
        __start: li $t0, 3; li $a0, 0
        1: addiu $t0, $t0, -1; bnez $t0, 1b; mac $a0, $t0, $t0
        li $t0, 10; jal f; mac $a0, $t0, $t0
        li $v0, 4001; syscall
        f: li $t0, 2; jr $ra; mac $a0, $t0, $t0\n"""
    assert pysched.run(built(tmp_path, text, target), target).exit_status == 4 + 1 + 100 + 4


def test_rv32e_has_its_system_calls_number_in_t0(tmp_path):
    text = ".globl _start\n_start: li a0, 42\nli t0, 93\necall\n"
    path = built(tmp_path, text, "rocket-rv32", "-march=rv32e")
    assert pysched.run(path, "rocket-rv32").exit_status == 42
    assert call("qemu-riscv32", path, check=False).returncode == 42


def test_an_extension_that_the_executable_does_not_name_needs_its_feature(tmp_path):
    path = executable(tmp_path, "rocket-rv32", "li a0, 3\n.insn r 0x33, 4, 16, a0, a0, a0")
    with pytest.raises(pysched.PyschedError, match="an instruction that rocket-rv32 does not have"):
        pysched.run(path, "rocket-rv32")
    assert pysched.run(path, "rocket-rv32", features="+zba").exit_status == 15
