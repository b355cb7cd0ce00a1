"""Code is followed as it is assembled, and hazards with it. `|` stands for the end of a line."""

import pytest
from support.listings import CASES, instructions
from support.objects import gnu_object

import pysched

LOAD, USE, RETURN = "lw $2,0($4)", "addu $2,$2,$2", "jr $31|nop"
MISSED = {
    "empty-data-between": [("hazard", "LoadDelay")],
    "fall-through-after-ident": [("hazard", "LoadDelay")],
    "gte-word": [("hazard", "CoprocessorWrite")],
    "indirect-exit-beside-table": [("open hazard", "LoadDelay")],
    "object-symbol-hides-code": [("hazard", "LoadDelay")],
    "raw-word-reads-load": [("hazard", "LoadDelay")],
    "slot-past-end": [("shared slot", "")],
    "table-target-in-other-section": [("hazard", "LoadDelay"), ("open hazard", "LoadDelay")],
}


def mips(body):
    return f".set noreorder|.globl f|.type f,@function|f:|{body}|".replace("|", "\n")


def found(source, target="r3000a", **options):
    findings = pysched.check(source, target=target, **options).findings
    return sorted((each.kind, each.rule) for each in findings)


@pytest.mark.parametrize("name", MISSED)
def test_a_case_is_found_in_text_and_object(name, tmp_path):
    text = (CASES / "missed-hazard" / f"{name}.s").read_text()
    assert found(text) == found(gnu_object(tmp_path, "r3000a", text)) == MISSED[name]


def test_every_use_of_a_coprocessor_waits_for_its_enabling():
    path = CASES / "missed-hazard" / "cu1-enable.s"
    assert found(path, "mips1", features="+fpu") == [("hazard", "StatusChange")] * 2
    for use in ("mfc1 $2,$f0", "cfc1 $2,$31", "add.s $f0,$f2,$f4", "bc1t f"):
        text = mips(f"mtc0 $8,$12|{use}|nop|{RETURN}")
        assert found(text, "mips1", features="+fpu") == [("hazard", "StatusChange")]


@pytest.mark.parametrize(
    "body",
    [
        f"{LOAD}|.subsection 2|{RETURN}|.subsection 1|{USE}",
        f"{LOAD}|.pushsection .text,1|{USE}|{RETURN}|.popsection",
        f"{LOAD}|.data|.word 1|.text|{USE}|{RETURN}",
        f'{LOAD}|.ascii ""|.fill 0,4,0|.skip LATER|{USE}|{RETURN}|LATER = 0',
        f"nop|{LOAD}|.align 3|{USE}|{RETURN}",
        f"jal g|{LOAD}|{RETURN}|g:|{USE}|{RETURN}",
        f"jal g|nop|{USE}|{RETURN}|g:|j h|nop|h:|jr $31|{LOAD}",
        f"jal g|nop|{USE}|{RETURN}|g:|nop|.type h,@function|h:|jr $31|{LOAD}",
        f"jal g|mtc0 $8,$12|{RETURN}|g:|mtc2 $0,$0|{RETURN}",
        f"jalr $25|mtc0 $8,$12|{RETURN}|g:|mtc2 $0,$0|{RETURN}|.data|.word g",
        f"jal g|nop|mtc2 $0,$0|{RETURN}|g:|jr $31|mtc0 $8,$12",
        f"b 1f|{LOAD}|.set reorder|lw $2,4($4)|1:|{USE}|move $3,$4|jr $31",
        f"b .Lalias|{LOAD}|.Lalias = .L1|.L1:|{USE}|{RETURN}",
    ],
)
def test_a_hazard_is_found_and_closed(body, tmp_path):
    text = mips(body)
    assert [kind for kind, _ in found(text)] == ["hazard"]
    assert found(gnu_object(tmp_path, "r3000a", text)) == found(text)
    output = pysched.schedule(text, target="r3000a", repair=True).text
    assert not found(gnu_object(tmp_path, "r3000a", output))


@pytest.mark.parametrize(
    "body",
    [
        f"{LOAD}|.align 3|{USE}|{RETURN}",
        f"mflo $2|.space 8|mult $4,$5|{RETURN}",
        f"{LOAD}|.subsection 1|{USE}|{RETURN}|.subsection 0|nop",
        f".set reorder|{LOAD}|.word 0x00421021|jr $31",
        f"b .+12|{LOAD}|{USE}|{RETURN}",
        f"nop|jr $31|.align 4|.globl g|g:|{RETURN}",
    ],
)
def test_what_the_assembler_puts_between_counts(body, tmp_path):
    assert found(mips(body)) == found(gnu_object(tmp_path, "r3000a", mips(body))) == []


@pytest.mark.parametrize(
    "definition", [".weak w|w = g", ".weak a|a = g|w = a", ".weakref w, g", ".weak w|w:"]
)
def test_a_weak_name_is_unknown_code(definition):
    for jump in ("j", "jal"):
        text = mips(f"{jump} w|{LOAD}|{RETURN}|{definition}|g:|{RETURN}")
        assert found(text) == [("open hazard", "LoadDelay")]


@pytest.mark.parametrize("level", [1, 2, 3])
@pytest.mark.parametrize("abi", [False, True])
def test_no_jump_is_threaded_past_a_weak_alias(level, abi):
    path = CASES / "lost-values" / "weak-alias-jump.s"
    output = pysched.schedule(path, target="rocket-rv64", level=level, abi=abi).text
    assert instructions(output) == instructions(path.read_text())


def test_a_command_that_the_assembler_moves_into_a_slot_is_reported(tmp_path):
    text = mips(".set reorder|cop2 0x180001|jr $31")
    assert found(text) == found(gnu_object(tmp_path, "r3000a", text)) == [("other in slot", "")]


def test_a_load_that_may_reach_small_data_keeps_its_order():
    text = mips(f"lw $3,first|lw $2,second|nop|{USE}|{RETURN}")
    output = instructions(pysched.schedule(text, target="r3000a").text)
    assert output.index("lw $3,first") < output.index("lw $2,second")


def test_the_end_of_a_macro_may_fill_a_slot(tmp_path):
    text = mips(".set reorder|cop2 0x180001|li $3,0x12345678|j g|g:|mtc2 $2,$0|jr $31")
    for source in (text, gnu_object(tmp_path, "r3000a", text)):
        assert pysched.check(source, target="r3000a").findings[0].message.endswith("has 3")


def test_a_slot_past_the_end_is_reported_and_left():
    text = mips(f"{LOAD}|nop|{USE}|addiu $3,$5,1|jr $31")
    assert found(text) == [("missing slot", "")]
    result = pysched.schedule(text, target="r3000a")
    assert result.text == text
    assert "past the end of its section" in result.warnings[0].message


def test_the_function_that_holds_another_s_slot_stays_too():
    text = mips(f"jr $31|.Lend:|.globl g|g:|{LOAD}|nop|{USE}|addiu $3,$5,1|{RETURN}")
    assert ("shared slot", "") in found(text)
    text = text.replace(LOAD, f"move $7,$6\n{LOAD}")
    assert pysched.schedule(text, target="r3000a").text == text


def test_a_slot_may_lie_in_the_next_subsection():
    assert found(mips(f"jr $31|.subsection 1|{USE}")) == []
    assert found(mips(f"jr $31|.subsection 1|{LOAD}")) == [("open hazard", "LoadDelay")]


@pytest.mark.parametrize("trap", ["syscall", "break"])
@pytest.mark.parametrize("jump", ["jr $31", "b f", "jal g"])
def test_the_assembler_leaves_a_trap_out_of_a_delay_slot(trap, jump):
    source = f"f: li $4, 1\n{trap}\n{jump}\njr $31\n"
    assert pysched.check(source, target="r3000a").is_clean
    assert not pysched.schedule(source, target="r3000a").warnings
