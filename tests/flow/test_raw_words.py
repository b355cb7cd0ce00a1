"""Data on a path that runs is code. `|` stands for the end of a line."""

import pytest
from support.listings import CASES, IDEAL
from support.objects import code_of, gnu_object

import pysched

LOAD, USE, RETURN = "lw $2,0($4)", "addu $2,$2,$2", "jr $31|nop"
WORDS = ".word 0x8c820000, 0x00421021"  # LOAD and USE


def source(body, target="r3000a"):
    head = ".set noreorder|" * (target == "r3000a")
    return f"{head}.globl f|.type f,@function|f:|{body}|".replace("|", "\n")


def rules(body):
    return [each.rule for each in pysched.check(source(body), target="r3000a").findings]


def scheduled(body, target="r3000a", **options):
    """Return the lines after `f:`, with single spaces."""
    text = pysched.schedule(source(body, target), target=target, **options).text
    return "|".join(" ".join(line.split()) for line in text.partition("f:\n")[2].splitlines())


@pytest.mark.parametrize(
    "use",
    [
        ".4byte 0x00421021",
        ".long 0x42 << 16 + 0 ^ 0x1021",
        ".word 0x00421021, 0",
        ".word LATER|LATER = 0x00421021",
        ".half 0x1021, 0x42",
        ".half 0x1021|.half 0x42",
        ".byte 0x21, 0x10, 0x42, 0",
        r'.asciz "\041\020\102"',
        ".fill 2, 4, 0x00421021",
    ],
)
def test_every_spelling_is_decoded(use):
    assert rules(f"{LOAD}|{use}|{RETURN}") == ["LoadDelay"]


@pytest.mark.parametrize(
    "body",
    [
        f"{WORDS}, 0x03e00008, 0",
        f"jal g|nop|{WORDS}|{RETURN}",
        f"jr $25|nop|.L1:|{WORDS}|{RETURN}|.data|.word .L1",
        f"{RETURN}|.globl g|g:|{WORDS}, 0x03e00008, 0",
        f".word 0xffffffff|{WORDS}|{RETURN}",
        f"jr $31|.word 0x8c820000|{WORDS}",
    ],
)
def test_words_that_may_run_are_checked(body):
    assert rules(body) == ["LoadDelay"]


@pytest.mark.parametrize(
    "body",
    [
        f"{RETURN}|{WORDS}",
        f"la $2,table|{RETURN}|table:|{WORDS}|.globl g|g:|{RETURN}",
        f"jal abort|nop|.type table,@object|table:|{WORDS}",
        f"jal print|nop|.word 0xffffffff|{WORDS}|{RETURN}",
        f"{RETURN}|.data|table:|{WORDS}, 0x03e00008, 0",
    ],
)
def test_a_table_stays_data(body):
    assert rules(body) == []
    assert WORDS in scheduled(body)


def test_a_word_moves_and_keeps_its_text():
    word = ".word (9 << 26) + 0xa30001 # addiu $3,$5,1"
    assert scheduled(f"{LOAD}|nop|{USE}|{word}|sw $2,0($4)|sw $3,4($4)|{RETURN}").startswith(
        f"{LOAD}|{word}|{USE}"
    )


@pytest.mark.parametrize("word", [".word 0x00160693", ".insn i 0x13, 0, a3, a2, 1", ".half 0x0685"])
def test_so_does_one_for_another_processor(word):
    body = f"lw a0,0(a1)|addi a0,a0,1|{word}|ret"
    output = scheduled(body, "rocket-rv64", features="+c", verify=True)
    assert output == f"lw a0,0(a1)|{word}|addi a0,a0,1|ret"


def test_a_nop_goes_between_the_words_of_a_statement(tmp_path):
    text = pysched.schedule(source(f"{WORDS}, f|{RETURN}"), target="r3000a", repair=True).text
    wanted = source(f"{LOAD}|nop|{USE}|.word f|{RETURN}")
    codes = [code_of(gnu_object(tmp_path, "r3000a", each)) for each in (text, wanted)]
    assert codes[0] == codes[1]


@pytest.mark.parametrize(
    "body",
    [
        f"jal g|nop|.word 0x24a30001|{LOAD}|nop|{USE}",  # it may be an argument
        f"{LOAD}|nop|{USE}|.L1:|.word 0x24a30001|.data|.word .L1|.text",
        f"{LOAD}|nop|{USE}|.word 0xffffffff",
        "jal g|nop|.word 0x8c820000, 0xffffffff",
        f"{LOAD}|.space 4|{USE}|addiu $3,$5,1",  # room for a patch
        f".word 0x14a00003, 0|{LOAD}|nop|{USE}|addiu $3,$5,1",  # a branch
        f"jal g|nop|.word 0xffffffff, 0x14a00005, 0|move $6,$7|move $8,$7|{LOAD}|nop|{USE}|li $3,1",
    ],
)
def test_some_words_stay_where_they_are(body):
    assert scheduled(f"{body}|syscall|{RETURN}", features=IDEAL).startswith(body)


def test_a_command_in_a_word_is_timed():
    text = (CASES / "missed-hazard" / "gte-word.s").read_text()
    spelt = text.replace(".word\t0x4A180001", "cop2 0x180001")
    raw, named = (pysched.schedule(each, target="r3000a", repair=True) for each in (text, spelt))
    assert raw.before == named.before
    block = ".word 0x4A180001\nswc2 $14, 0($5)\n"
    raw, named = (
        pysched.analyze(each, target="r3000a", block=True).to_json()
        for each in (block, block.replace(".word 0x4A180001", "cop2 0x180001"))
    )
    assert str(raw).replace("cop2 <.word 0x4A180001>", "cop2 0x180001") == str(named)
