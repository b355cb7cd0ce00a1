"""Distances in RISC-V code that the linker shortens, and the flags that it compares."""

import re
from pathlib import Path

import pytest
from support.gnu_objects import assert_as_gnu
from support.tools import call

import pysched

CASES = Path(__file__).parents[1] / "cases" / "lost-values"
RV = "rocket-rv64"
# The linker shortens `a` to `b` from 8 bytes to 4, and sizes the padding at `c`.
CODE = """
    .globl _start
    _start: la a0, length; lbu a0, 0(a0); li a7, 93; ecall
    a: call g
    b: nop; nop
    c: .p2align 3
    g: ret
"""


def exit_status(source, folder, **options):
    (folder / "a.o").write_bytes(pysched.assemble(source, RV, **options).data)
    call("ld.lld-22", folder / "a.o", "-o", folder / "a")
    return call("qemu-riscv64", folder / "a", check=False).returncode


@pytest.mark.parametrize("level", [0, 2])
def test_an_exception_table_holds_the_relaxed_distance(level, tmp_path):
    assert exit_status(CASES / "uleb-relax.s", tmp_path, level=level) == 4


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (".uleb128 b - a + 3", 7),
        (".uleb128 size; size = b - a", 4),
        (".byte size; .set size, b - a", 4),
        (".uleb128 other - a; other = b", 4),
        (".uleb128 (b - a) + (c - b)", 12),
        (".sleb128 c - b", 8),
        (".byte (c - b) / 2", 4),
        (".byte (c - other) / 2; other = b", 4),
    ],
)
def test_data_holds_the_distance_after_linking(data, expected, tmp_path):
    assert exit_status(f"{CODE}.data; length: {data}", tmp_path) == expected


@pytest.mark.parametrize(
    "use",
    [".sleb128 b - a", ".sleb128 g - c", ".uleb128 (b - a) / 2", ".word (b - a) >> 1",
     ".space b - a", ".fill b - a, 1, 0", ".org b - a", ".text; addi a0, a0, b - a",
     ".text; lui a0, %hi(b - a)", ".globl size; size = b - a", ".word (b - a) + (b - a)",
     ".text 1; d: .data; .sleb128 d - a"],
)  # fmt: skip
def test_a_distance_that_no_relocation_can_follow_is_refused(use):
    source = f"{CODE}.data\n{use}\nlength:"
    with pytest.raises(pysched.AssemblyError, match=r":9:\d+: error: .* the linker may shorten"):
        pysched.assemble(source, RV)
    assert pysched.assemble(source, RV, format="bin").data
    assert pysched.assemble(f".option norelax; {source}", RV).data


def test_only_a_distance_that_can_change_needs_a_recent_linker(tmp_path):
    source = f"{CODE}.size _start, g - _start; local = b - a; .data; length: .uleb128 c - b"
    (tmp_path / "a.o").write_bytes(pysched.assemble(source, RV).data)
    call("riscv64-unknown-elf-ld", tmp_path / "a.o", "-o", tmp_path / "a")
    assert not [each for each in pysched.assemble(source, RV).relocations if "LEB" in each.type]


def test_clangs_location_ranges_are_those_of_its_own_assembler(tmp_path):
    def ranges(flags):
        line = f"clang-22 --target=riscv64 -O2 -g -c {flags}"
        call(line, CASES / "uleb-debug.c", "-o", tmp_path / "a.o")
        call("ld.lld-22", tmp_path / "a.o", "-o", tmp_path / "a")
        listed = call("llvm-dwarfdump-22 --debug-info", tmp_path / "a").stdout
        base = int(re.search(r"DW_AT_low_pc\s+\((\w+)\)", listed)[1], 16)
        found = re.findall(r"\[(0x\w+), (0x\w+)\): (.*)", listed)
        return [(int(low, 16) - base, int(high, 16) - base, place) for low, high, place in found]

    folder = pysched.as_dir(RV, folder=str(tmp_path / "as"))
    assert ranges(f"-fno-integrated-as -B{folder} -Wa,--schedule=0") == ranges("") != []


@pytest.mark.parametrize(
    ("flags", "source"),
    [
        ("-march=rv64g", CASES / "ztso.s"),
        ("-march=rv64g_ztso", "nop"),
        ("-march=rv64g_ztso", '.attribute arch, "rv64g"; nop'),
        ("-march=rv64g", ".option push; .option arch, +ztso; nop; .option pop"),
        ("-march=rv64g", ".option arch, rv64i_ztso; nop"),
        ("-march=rv64i", "nop; .option arch, +d; nop"),
        ("-march=rv64i", ".option arch, +c; .option arch, -c; nop"),
        ("-march=rv64gq", "nop"),
        ("-march=rv64iv", "nop"),
        ("-march=rv64i_zfh", "nop"),
        ("-march=rv32e", "nop; .option arch, rv32i; nop"),
        ("-march=rv32i", '.attribute arch, "rv32ec"; nop'),
        ("-march=rv32i", ".option arch, rv32e; nop"),
        ("-march=rv32i -mabi=ilp32e", "nop"),
    ],
)
def test_the_headers_flags_are_those_of_gnu_as(flags, source):
    assert_as_gnu(f"rocket-{flags[7:11]}", source, flags, topics=("header", "bytes"))


def test_the_embedded_base_needs_its_own_abi():
    with pytest.raises(pysched.PyschedError, match="needs an E ABI"):
        pysched.assemble("nop", "rocket-rv32", flags="-march=rv32e -mabi=ilp32")
