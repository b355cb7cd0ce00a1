"""The rarer syntax of GNU as, with GNU as for the oracle."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.gnu_objects import USUAL_FLAGS, assert_as_gnu, differences, gnu_object

import pysched
from pysched.assembler import dwarf_files

CASES = Path(__file__).parents[1] / "cases" / "builds"
BOTH = ["r3000a", "rocket-rv32"]


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("altmacro", "rocket-rv64"),
        ("complement-mask", "rocket-rv32"),
        ("label-distance", "r3000a"),
        ("link-order", "rocket-rv64"),
        ("macro-parens", "r3000a"),
    ],
)
def test_cases_from_real_builds(name, target):
    text = (CASES / f"{name}.s").read_text()
    assert_as_gnu(target, text)
    assert_as_gnu(target, pysched.schedule(text, target=target, verify=True).text)
    assert not [each for each in pysched.check(text, target=target).findings if each.rule]


def test_base64():
    text = (CASES / "base64.s").read_text() + '.base64 "/w==", "YWJj"\n.byte . - t\n'
    assert pysched.assemble(text, "r3000a").sections[".rodata"].data == b"\0\1\2\3\xffabc\x08"


SHOW = '.macro show a, b=none, c\n.ascii "\\a|\\b|\\c;"\n.endm\n.data\n'
TEXTS = {
    "calls": SHOW + "show(1, 2)\nshow (1,2) 3\nshow [1,2]\nshow (a)(b), c\n"
    "show a (b) c\nshow (a + b c) d e\nshow a %lo(b), ~ c\nshow a -b c\n"
    'show "a b" c "d"\nshow "a" (b)',
    "ampersands": '.macro m x, y\nl&x&_&y: .byte \\x&\\y, 1&&\\y\n.ascii "\\(x)&z"\n.endm\nm 3, 5',
    "alternate": """.altmacro
        .macro show x, y=<7, 8>
        LOCAL here, there
        here: .byte x, y, there - here
        there: .ascii "x"
        .endm
        .macro say text; .ascii text; .endm
        .macro name prefix, n; prefix&n: .byte n; .endm
        .data
        k = 5
        show %k * 2, %(k << 2)
        show <1> <2>, <3 !> 2>
        show 9
        say "a b!!"
        name irq, %k + 1
        .irp n, %k, <1, 2>; .byte n; .endr
        .noaltmacro
        .macro plain k; .byte k, \\k; .endm
        plain 1""",
    "sizes": """.section .rodata
        a: .ascii "abc"; .asciz "d", "ef"; .string16 "g"; .space 70000; .fill 3, 2; b:
        .if b - a == 70018; .byte 1; .endif
        .data
        n = 4; c: .space n; n = 8; .byte 1, 2, 3, 4; size = . - c
        .rept size / 4; .byte 2; .endr
        d: .double 1.5, 2
        .text; nop; .data
        .byte 4; e:
        .if e - d == 17 && (e - d) % 4 == 1; .byte 5; .endif
        .comm room, size
        .text
        message: .ascii "four"; length = . - message
        .if length == 4; nop; .endif""",
    "structures": """.data; .byte 1
        .struct 4
        a: .byte 0; b: .word 0; c: .space 3; .balign 8; d: .half 0; size = .
        .struct size + 2
        e: .org 40; f: . = . + 2; g:
        .data; .byte a, b, c, d, size, e, f, g
        .offset 0; .half 0; h:
        .previous; .byte h""",
    "functions": ".func f; f: nop; .endfunc",
    "versions": """.globl f, h, k, m, n
        .symver f, f@V1; .symver f, old@V0; .symver g, g@V2; .symver h, h@@@V3
        .symver k, k@V1, remove; .symver u, u@@@V4; .symver m, m@@V5, hidden
        .symver n, n@V6, local; .type f, @function; .size f, 4
        f: h: k: m: n: .word g, u, f""",
    "scoped labels": "1$: nop; j 1$; j 2$; .La: 2$: j 1$; f: j 1$; nop; 1$: 1: j 1b; .word 1$",
    "names of sections": """.section .a, "a"; .word .text + 4, .b; .section .b, "a"; .word 0
        .section .c, "aG", @progbits, .c; .word 1""",
    "complements": ".data; .word ~0xff000000, ~0xffffffff; .byte ~0xff",
}


@pytest.mark.parametrize("target", BOTH)
@pytest.mark.parametrize("name", TEXTS)
def test_objects_equal_those_of_gnu_as(name, target):
    text = TEXTS[name] + "\n"
    assert_as_gnu(target, text)
    scheduled = pysched.schedule(text, target=target).text
    assert differences(gnu_object(target, scheduled), gnu_object(target, text), ["symbols"]) == []


@pytest.mark.parametrize(
    ("target", "text"),
    [
        (
            "r3000a",
            "li $2, ~0xff000000; and $2, $3, ~0xffff0000; lw $2, ~0x80000000; sd $31, 0($4)",
        ),
        ("r3000a", ".set volatile; sw $2, 0($4); jr $31; .set novolatile; sw $2, 0($4); jr $31"),
        ("r3000a", ".set nomove; sw $2, 0($4); .set move; jr $31; li $2, 1; .set nomove; jr $31"),
        ("rocket-rv32", "li a0, ~0xff000000; lw a0, ~0xfffffff0(a1)"),
        ("rocket-rv64", "li a0, ~0xff000000; .data; .float16 0.123, -65504, 5.9605e-8, 0h:7c01"),
        ("r3000a", '.data; a: .incbin "FILE", 2, 9; b: .text; and $2, $3, b - a'),
    ],
)
def test_instructions_equal_those_of_gnu_as(target, text):
    assert_as_gnu(target, text.replace("FILE", __file__) + "\n")


@pytest.mark.parametrize(("target", "mode"), [("r3000a", ""), ("rocket-rv32", ".option rvc")])
def test_nop_fills_a_size(target, mode):
    assert_as_gnu("r3000a", "mflo $2; .nop; mult $2, $2; .nop; jr $31; .set noreorder; b .; .nop\n")
    assert_as_gnu(target, f"{mode}\n.nop; j .; .nop 9; j .; .nop 0; j .\n", topics=["bytes"])


def test_floating_registers_spelt_as_numbers():
    assert_as_gnu("r3000a", "lwc1 $4, 0($fp); mtc1 $2, $6\n", features="+fpu")


def test_long_raw_instructions():
    text = ".insn 0x1f; .insn 8, 0x1234567800003f; .insn 0x8000000000000000007f\n"
    assert_as_gnu("rocket-rv64", text, "-march=rv64gc", topics=["bytes"])


DATA = """.byte 1 | .half 2, 3 | .word 4 | .quad 5 | .double 6 | .ascii "abc" | .space 5 | .align 2
    | .align 0 | .balign 8 | .text | .data | lw $2, 0($4) | .data 1 | .uleb128 300"""


@settings(max_examples=60)
@given(st.lists(st.tuples(st.sampled_from(DATA.split("|")), st.booleans()), max_size=6))
def test_a_distance_that_is_known_early_is_the_final_one(items):
    text = "".join(
        f"{item}\nl{n}{':' if moves else ' = .'}\n" for n, (item, moves) in enumerate(items)
    )
    text += ".byte 0\n"
    for first in range(len(items)):
        ask = f"{text}.section .answer\n.rept l{len(items) - 1} - l{first}\n.byte 0\n.endr\n"
        try:
            result = pysched.assemble(ask, "r3000a")
        except pysched.AssemblyError as error:
            assert "must be a constant here" in str(error)
            continue
        distance = result.symbols[f"l{len(items) - 1}"].value - result.symbols[f"l{first}"].value
        assert result.sections[".answer"].size == distance


def test_words_that_run_keep_a_size_that_was_used():
    code = (
        ".set noreorder\nf: lw $2, 0($4)\na: .word 0\nb: addu $2, $2, $2\nli $3, 1\njr $31\nnop\n"
    )
    text = code + ".data\n.rept b - a\n.byte 0\n.endr\n"
    assert pysched.schedule(code, target="r3000a").text != code
    assert pysched.schedule(text, target="r3000a").text == text


def test_the_scheduler_moves_nothing_under_nomove():
    code = "lw $2, 0($4)\naddu $2, $2, $2\nli $3, 1\n"
    for mode, stays in (("move", False), ("nomove", True)):
        text = pysched.schedule(
            f".set {mode}\nf: {code}jr $31\n", target="r3000a", verify=True
        ).text
        assert (text.index("addu") < text.index("li") < text.index("jr")) == stays


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: nop\n.if . - a\n.endif", "`. - a` must be a constant here"),
        (".struct 0\nnop", "`nop` has no fixed size in a structure"),
        ("1$: nop\n1$: nop", "`1$` is already defined"),
        ("nop\nj 1$", "no label `1$:` follows this"),
        ("nop\n.symver f, g", "expected `symbol, name@VERSION`"),
        ('nop\n.base64 "A"', "does not fit .base64"),
        (".altmacro; .macro m a; .endm\nm <1", "this `<` is never closed"),
        (".altmacro; .macro m a; .endm\nm %x", "`x` must be a constant here"),
        (".set mips3\nld $2, 0($4)", "these operands do not fit ld"),
        ("nop\n.module mips2", "the target is a MIPS I"),
    ],
)
def test_misuse_is_an_error_at_its_line(text, message):
    with pytest.raises(pysched.AssemblyError) as caught:
        pysched.assemble(text + "\n", "r3000a")
    assert message in str(caught.value) and caught.value.diagnostic.location.line == 2


@pytest.mark.parametrize(
    ("word", "meant"),
    [("adu", "addu"), ("addui", "addiu"), ("adddu", "addu"), ("syscal", "syscall")]
    + [(word, "") for word in ("addw", "jalx", "teq", "ddiv", "daddiu", "beql", "vadd")],
)
def test_only_a_likely_typo_gets_a_guess(word, meant):
    with pytest.raises(pysched.AssemblyError) as caught:
        pysched.assemble(f"{word} $2, $3, $4\n", "r3000a")
    hint = f"did you mean {meant}?" if meant else "is the file for another target?"
    assert caught.value.diagnostic.help == hint


def test_a_nop_that_gnu_as_lacks_is_told_of():
    result = pysched.assemble("mtc2 $2, $0\ncop2 1\n", "r3000a")
    assert [str(each) for each in result.warnings] == [
        "<input>:2:1: note: unlike GNU as, this closes a hazard at `cop2 1` with a nop"
    ]
    assert pysched.assemble("mflo $2\nmult $3, $3\n", "r3000a").warnings == []


@pytest.mark.parametrize("target", ["r3000a", "rocket-rv64"])
@pytest.mark.parametrize("more", ["", '.section .text.b, "ax"\n.loc 1 9\nnop\n'])
def test_the_unit_for_hand_written_code_is_that_of_gnu_as(target, more, monkeypatch):
    monkeypatch.setattr(dwarf_files, "PRODUCER", "GNU AS 2.40")
    text = '.file 1 "src/a.s"\n.globl f0\n'
    for n in range(9):
        text += f".type f{n}, @function\nf{n}:\n.loc 1 {n + 1}\nnop\n.size f{n}, . - f{n}\n"
    assert_as_gnu(target, text + more, USUAL_FLAGS[target], topics=["bytes"])
