"""Each file in tests/cases says on its first line what is right."""

from itertools import pairwise

import pytest
from support.listings import CASES, instructions
from support.tools import ASSEMBLERS, call

import pysched

REFUSED = {"load-in-branch-slot", "macro-in-slot"}
levels = pytest.mark.parametrize("level", [1, 2])


def target_of(name):
    return (CASES / f"{name}.s").read_text().split()[2]


def schedule(name, level, **options):
    return pysched.schedule(CASES / f"{name}.s", target=target_of(name), level=level, **options)


def order(name, level):
    return instructions(schedule(name, level).text)


def findings(name):
    found = pysched.check(CASES / f"{name}.s", target=target_of(name)).findings
    return [(each.kind, each.first.location.line, each.second.location.line) for each in found]


def distance(lines, first, second):
    """Return how many instructions lie between the two."""
    return lines.index(second) - lines.index(first) - 1


@levels
@pytest.mark.parametrize("name", sorted({path.stem for path in CASES.glob("*.s")} - REFUSED))
def test_output_assembles_and_is_clean(name, level, tmp_path):
    text = schedule(name, level).text
    assert pysched.check(text, target=target_of(name)).is_clean
    call(ASSEMBLERS[target_of(name)], "-o", tmp_path / "out.o", input=text)


@levels
def test_debug_directives_change_nothing(level):
    lines = (CASES / "debug-directives.s").read_text().replace(".cfi_startproc", "").splitlines()
    plain = "\n".join(
        line for line in lines if not line.startswith(("\t.loc", "\t.cfi", "\t.file"))
    )
    stripped = pysched.schedule(plain, target="rocket-rv64", level=level)
    assert order("debug-directives", level) == instructions(stripped.text)
    assert stripped.after.cycles < stripped.before.cycles


def test_the_divide_macro_overwrites_its_first_operand():
    assert order("div-forms", 2) == instructions((CASES / "div-forms.s").read_text())
    result = schedule("div-forms", 2)
    assert result.before.size == 4 * (4 + 12)


@levels
def test_the_return_address_is_restored_first(level):
    lines = order("epilogue", level)
    assert next(line for line in lines if line.startswith("lw")) == "lw $ra,28($sp)"
    assert "nop" not in lines
    assert lines[-2:] == ["jr $ra", "addiu $sp,$sp,32"]


@pytest.mark.parametrize("name", ["far-branch", "gas-syntax", "li-edges", "hi-lo-pairs"])
def test_what_does_not_move_comes_out_as_it_went_in(name):
    assert schedule(name, 1).data == (CASES / f"{name}.s").read_bytes()


@levels
def test_gte_moves(level):
    lines = order("gte-moves", level)
    assert distance(lines, "ctc2 $a1,$26", "cop2 0x0a00428") >= 1
    assert distance(lines, "mtc2 $a0,$9", "cop2 0x0a00428") >= 2
    assert distance(lines, "mfc2 $t0,$25", "sra $v0,$t0,2") >= 1
    assert distance(lines, "cfc2 $t1,$31", "srl $v1,$t1,31") >= 1
    assert not any(a.startswith("jr") and b.startswith("cop2") for a, b in pairwise(lines))
    assert lines[-2:] == ["jr $k1", "rfe"]


@levels
def test_inline_assembly_is_split_and_padded(level):
    assert order("inline-asm-semicolons", level)[:6] == [
        "lw $10,20($4)", "nop", "lbu $2,1($10)", "lbu $3,2($10)", "nop", "addu $2,$2,$3",
    ]  # fmt: skip


def test_a_load_in_a_slot_is_checked_on_the_edges_that_exist():
    assert findings("load-in-branch-slot") == [("hazard", 6, 9)]
    with pytest.raises(pysched.AssemblyError, match=r"(?s)slot\.s:6:2: error.*slot\.s:9:4: note"):
        schedule("load-in-branch-slot", 1)
    repaired = schedule("load-in-branch-slot", 1, repair=True)
    assert pysched.check(repaired.text, target="r3000a").is_clean
    assert len(repaired.warnings) == 1


@levels
def test_lwl_merges_with_a_load_in_flight(level):
    lines = order("lwl-lwr-pair", level)
    assert lines == ["lwr $t4,1($a2)", "lwl $t4,4($a2)", "jr $ra", "xori $v0,$t4,0x55"]


def test_a_macro_in_a_slot():
    assert findings("macro-in-slot") == [("macro in slot", 6, 5), ("macro in slot", 8, 7)]
    with pytest.raises(pysched.AssemblyError, match=r"slot\.s:6:2: error"):
        schedule("macro-in-slot", 1, repair=True)


@levels
def test_accesses_keep_their_order(level):
    def accesses(lines):
        return [line for line in lines if line[:2] in ("lw", "sw")]

    source = instructions((CASES / "mmio-order.s").read_text())
    assert accesses(order("mmio-order", level)) == accesses(source)


@pytest.mark.parametrize("abi", [False, True])
def test_registers_kept_across_a_call(abi):
    lines = instructions(schedule("registers-kept-across-call", 2, abi=abi).text)
    leaf = lines[: lines.index("jr $31") + 2]
    written = {line.split()[1].split(",")[0] for line in leaf if line != "nop"}
    assert not written & {"$5", "$7", "$8"}
    assert lines.index("mult $5,$6") < lines.index("jal leaf") < lines.index("mflo $3")


@levels
def test_reorder_mode_gets_its_distances(level):
    text = schedule("reorder-load-use", level).text
    lines = instructions(text)
    assert distance(lines, "lh $t0,2($a0)", "sh $t0,%lo(mailbox)($t1)") >= 1
    assert distance(lines, "lw $t2,4($a0)", "lw $t9,12($t2)") >= 1
    assert distance(lines, "lw $t9,12($t2)", "jr $t9") >= 1
    assert "first:\nsecond:" in text
