"""Every row, and every macro, against GNU as."""

import re
from random import Random

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from support.gnu_objects import GNU_AS, assert_as_gnu, differences, gnu_object
from support.objects import code_of
from support.tools import call

import pysched
from pysched.isa import Keyword, Macro, Register
from pysched.isa.rows import split_operands
from pysched.targets.riscv.operands import EXACT_ROUNDING

SETTINGS = settings(
    max_examples=3,
    deadline=None,
    derandomize=True,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
# Each has a target, its features, and the flags of GNU as.
SETUPS = {
    "mips": ("r3000a", "+fpu", "-march=r3000 -G0"),
    "mips-big": ("r3000a", "+fpu", "-march=r3000 -G0 -EB"),
    "rv32": ("rocket-rv32", "", "-march=rv32g"),
    "rv32c": ("rocket-rv32", "", "-march=rv32gc"),
    "rv64c": ("rocket-rv64", "", "-march=rv64gc"),
}
# Rows that a file must ask for: those that GNU as 2.40 has, and those that only llvm-mc has.
BITS = "zba zbb zbc zbs zbkb zfinx zihintpause zicbop"
LATER = "zicond zcb zcmp zihintntl"
EDGES = [0, 1, -1, 31, 32, 2047, 2048, -2048, -2049, 0x7FFC, 0x7FFF, 0x8000, -0x8000, -0x8001,
         0xFFFF, 0x10000, 0x12345678, 0x7FFFFFFF, -0x80000000, 0x80000400,
         0x123456789ABC]  # fmt: skip


def spell(operand, random):
    """Return a way to write `operand`, or None."""
    if isinstance(operand, Register):
        return operand.file.spellings[0][random.choice(operand.numbers)]
    if operand is EXACT_ROUNDING:
        return ""  # GNU as 2.40 takes none
    if isinstance(operand, Keyword):
        return random.choice(sorted(operand.words))
    low, high = operand.limits
    if operand.name == "target":
        return "start"
    if high < low:
        return None
    if "" in operand.accepts and random.random() < 0.4:
        return random.choice(["outside", "start + 8"])
    if "" in operand.accepts:
        low, high = max(low, -0x7FFFF000), min(high, 0x7FFFF000)
    if operand.packed:
        return str(random.randrange(low, high + 1, 16))
    edges = [each for each in (*EDGES, low, high) if low <= each <= high]
    number = random.choice([*edges, *(random.randint(low, high) for _ in edges)])
    return str(number - number % operand.multiple)


def lines_for(isa, entries, random):
    shared = {operand.name: operand for operand in isa.operands}
    for entry in entries:
        syntax = entry.syntax if isinstance(entry, Macro) else entry.format.syntax
        written = split_operands(syntax)
        is_macro = isinstance(entry, Macro)
        operands = [shared[name] for name, _ in written] if is_macro else entry.format.operands
        words = [spell(operand, random) for operand in operands]
        if None not in words:
            spelt = dict(zip((name for name, _ in written), words, strict=True))
            pieces = re.split(r"(\w+)", syntax)
            yield f"{entry.mnemonic} {''.join(spelt.get(piece, piece) for piece in pieces)}".rstrip(
                ", "
            )


def accepted(lines, target, flags):
    kept = []
    for line in lines:
        try:
            pysched.assemble(f"start: {line}\n", target, flags=flags)
            kept.append(line)
        except pysched.AssemblyError:
            pass  # the operands break the row's own condition
    return kept


@pytest.mark.parametrize("setup", SETUPS)
@SETTINGS
@given(seed=st.integers(0, 1 << 32))
def test_rows_and_macros_encode_as_gnu_as_does(setup, tmp_path, seed):
    random = Random(seed)
    name, features, flags = SETUPS[setup]
    target = pysched.load_target(name, features)
    isa = target.model.isa
    entries = [
        each for each in isa.rows
        if each.mnemonic[0] not in "@." and ".tls." not in each.mnemonic and target.model.has(each)
        and not (isinstance(each, Macro) and each.feature == "gte")
        and ("c" in setup or not each.mnemonic.startswith("c.") or "mips" in setup)
    ]  # fmt: skip
    lines = accepted(lines_for(isa, entries, random), target, flags)
    assert len(lines) > 0.6 * len(entries)
    # In reorder mode we would pad coprocessor hazards further than GNU as does.
    between = "\n.set noreorder\n" if "mips" in setup else "\n"
    text = f"{between}start:\n" + "\n".join(lines) + "\n"
    ours = pysched.assemble(text, target, flags=flags).data
    theirs = gnu_object(name, text, flags)
    assert theirs is not None, call(
        GNU_AS[name], *flags.split(), "-o", tmp_path / "a.o", input=text, check=False
    ).stderr
    faults = differences(ours, theirs, ("bytes", "relocations"), skipped=(".reginfo",))
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize(
    ("rest", "names"), [("im", BITS), ("imc", BITS), ("imc_zba_zbb", LATER)], ids=["i", "c", "llvm"]
)
def test_later_extensions_encode_as_others_do_and_decode_back(tmp_path, bits, rest, names):
    target = pysched.load_target(f"rocket-rv{bits}")
    arch = f"rv{bits}{rest}_{'_'.join(names.split())}"
    model, random = target.model, Random(bits)
    mnemonics = {
        each.mnemonic
        for each in model.isa.rows
        if set(re.split("[ |]", each.extension)[:1]) & set(names.split())
    }
    entries = [each for each in model.isa.rows if each.mnemonic in mnemonics]
    lines = [f"prefetch.{kind} {offset}(a1)" for kind in "irw" for offset in (-2048, "", 2016)]
    lines += lines_for(
        model.isa, entries * 6 + [e for e in entries if "cm.p" in e.mnemonic] * 60, random
    )
    # What a short form stands for is shortened.
    lines += [line[2:] for line in lines if re.match(r"c\.(l|s[bh] |ntl)", line)]
    lines += [
        re.sub(r"c\.(\S+) (\w+)", r"\1 \2, \2", line)
        for line in lines
        if re.match(r"c\.(mul|not|.ext)", line)
    ]
    lines = accepted(lines, target, f"-march={arch}")
    assert mnemonics <= {line.split()[0] for line in lines}
    text = f'.attribute arch, "{arch}"\n' + "\n".join(lines) + "\n"
    ours = pysched.assemble(text, target)
    if names == BITS:
        assert not differences(ours.data, gnu_object(target.name, text, f"-march={arch}"))
    else:
        call(f"llvm-mc-22 -triple=riscv{bits} -filetype=obj -o", tmp_path / "a.o", input=text)
        assert ours.sections[".text"].data == code_of(tmp_path / "a.o")[".text"]
    listing = pysched.disassemble(ours.data, target=target)
    assert "byte" not in listing
    again = pysched.assemble(listing, target).sections[".text"].data
    assert again.removesuffix(bytes(2)) == ours.sections[".text"].data  # it ends on a word


REORDERED = [
    "lw $2, 0($3)", "lw $3, sym", "addu $2, $2, $3", "sw $2, sym($3)", "li $3, 0x12345", "mflo $4",
    "mult $4, $2", "la $4, sym", "div $2, $3, $4", "beq $2, $3, 1b", "jal sym", "jr $31", "b 1b",
    "1:", ".set noreorder", ".set reorder", ".word 7", "nop", "blt $2, 9, 1b", "addiu $5, $5, 4",
    "ulw $2, 1($2)", "ld $2, 8($3)", ".align 3", "$L{} = .", ".byte 1, 2, 3, 4",
]  # fmt: skip


@pytest.mark.parametrize("flags", ["-G0", "-G8", "-G0 -O1"])
@settings(SETTINGS, max_examples=25)
@given(lines=st.lists(st.sampled_from(REORDERED), min_size=20, max_size=60))
def test_reorder_mode_pads_and_swaps_as_gnu_as_does(flags, lines):
    text = "1:\n" + "".join(line.format(n) + "\n" for n, line in enumerate(lines))
    assert_as_gnu("r3000a", text, f"-march=r3000 {flags}", topics=("bytes", "relocations"))


@settings(SETTINGS, max_examples=15)
@given(gaps=st.lists(st.sampled_from([0, 2, 120, 250, 254, 2040, 4090]), min_size=2, max_size=9))
def test_branches_grow_as_in_gnu_as(gaps):
    text = "".join(
        f"L{n}: beqz a0, L{(n + 1) % len(gaps)}\n blt a1, a2, L{n // 2}\n j L{len(gaps) - 1 - n}\n"
        f".space {gap}\n"
        for n, gap in enumerate(gaps)
    )
    assert_as_gnu("rocket-rv64", text, "-march=rv64gc")
