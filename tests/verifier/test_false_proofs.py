"""Pairs of files that were once called the same. The first line of each names its target."""

from pathlib import Path

import pytest

import pysched

CASES = Path(__file__).parents[1] / "cases"
PAIRS = sorted([*CASES.glob("false-proof/*.before.s"), *CASES.glob("miscompiled/*.before.s")])
# No file shows that a register is a global variable, so the promise has to name it.
RESERVED = {"global-register-variable.before.s": "t6"}


@pytest.mark.parametrize("abi", [False, True])
@pytest.mark.parametrize("before", PAIRS, ids=lambda path: path.name.partition(".")[0])
def test_a_wrong_result_is_refused_and_a_right_one_proved(before, abi):
    options = {"target": before.read_text()[2:].partition(";")[0], "abi": abi}
    options["reserve"] = RESERVED.get(before.name, "") if abi else ""
    after = before.with_name(before.name.replace(".before", ".after"))
    assert not pysched.verify(before, after, **options)
    verdict = pysched.verify(before, pysched.schedule(before, **options).text, **options)
    assert verdict, verdict.diagnostics[0]


RELOCATION = ".reloc .,R_RISCV_HI20,x+K"
# A file with a gap, and two things to put there.
DECLARATIONS = [
    (".data|.quad {}", "0x100000000", "0x200000000"),
    (".data|.quad {}", "0xffffffff", "-1"),
    (".data|.uleb128 {}", "0x100000000", "0x200000000"),
    (".data|.word .LK>>32|.set .LK,{}", "0x100000000", "0x200000000"),
    ("f: lui a0,%hi((K+{})>>32)|ret|K=1", "0x100000000000", "0x200000000000"),
    ('.data|.ascii "{}"', "\xe9", "\xe8"),
    ("f: tail a{}", "\xe9", "\xe8"),
    ('.data|.ascii"a{}b"', " ", "  "),
    ("{}|.data|.word 1", ".section .note.GNU-stack", ""),
    (".globl end|f: {}|end:", "ret|.align 6", ".align 6|ret"),
    (".data|1: .word 1|{}|.space 2b-1b", "2: .word 2|3:", "3: .word 2|2:"),
    (".data|.word 1|{}|.org 1b+16", "1: .word 2", ".word 2|1:"),
    (".set K,1|f:|{}|lui a0,0|ret", f"{RELOCATION}|.set K,2", f".set K,2|{RELOCATION}"),
]


@pytest.mark.parametrize(("text", "one", "other"), DECLARATIONS)
def test_data_that_assembles_to_other_bytes_is_refused(text, one, other):
    before, after = (
        f"{text.format(each)}|".replace("|", "\n").encode("latin-1") for each in (one, other)
    )
    assert pysched.verify(before, before, target="rocket-rv32")
    assert not pysched.verify(before, after, target="rocket-rv32")
