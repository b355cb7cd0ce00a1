"""The reader remembers instructions, but the same words may come to mean something else."""

import pytest

import pysched
from pysched.base.substrings import mentions

MIPS, RISCV = "r3000a", "rocket-rv32"
BULK = "#" * 100_000 + "\n"  # the larger a file, the more is remembered


def code(target, *lines):
    text = BULK + "\n".join(lines).replace("|", "\n") + "\n"
    return pysched.assemble(text, target, flags="-no-pad-sections").sections[".text"].data


@pytest.mark.parametrize(
    ("target", "line", "first", "second"),
    [
        (MIPS, "addiu $2,$2,N", "N = 1", "N = 2"),
        (MIPS, "lw $2,N*4($3)|nop", ".set noreorder|N = 1", ".set noreorder|N = 2"),
        (MIPS, "addu R,$2,$3", "R = $4", "R = $5"),
        (MIPS, "addu $2,$3,0x12345", ".set at", ".set at=$8"),
        (MIPS, "addu $2,$3,$4", "", ".macro addu a,b,c|subu \\a,\\b,\\c|.endm"),
        (RISCV, "addi a0,a0,1|addi a0,a0,1", ".option norvc", ".option rvc"),
        (RISCV, "zext.b a0,a0|zext.b a0,a0", ".option arch, rv32ic", ".option arch, rv32ic_zcb"),
        (RISCV, "li a0,rne", "rne = 1", "rne = 2"),
    ],
)
def test_a_line_is_read_in_its_own_setting(target, line, first, second):
    before, after = code(target, first, line), code(target, second, line)
    assert before != after
    assert code(target, first, line, second, line) == before + after


def test_an_extension_that_is_switched_off_is_missed():
    with pytest.raises(pysched.AssemblyError, match=r":5:1: error: `andn` needs the extension"):
        code(RISCV, ".option arch, +zbb|andn a0,a1,a2|.option arch, rv32i|andn a0,a1,a2")


def test_a_repeat_has_its_own_place():
    text = BULK + ".set noreorder\n" + "lw $2,0($4)\naddu $3,$2,$2\n" * 2
    findings = pysched.check(text, target=MIPS).findings
    lines = [(each.first.location.line, each.second.location.line) for each in findings]
    assert lines == [(3, 4), (5, 6)]


@pytest.mark.parametrize("text", [b"", b"ab", b"a\0b", b"\0\0ab\0", b"b\0a", b"aab", b"ba"])
def test_a_search_goes_past_zero_bytes(text):
    assert mentions(text, b"ab") == (b"ab" in text)
