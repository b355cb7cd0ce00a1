"""With a profile, blocks are ordered for the model's branch costs and its cache."""

import pytest
from support.tools import ASSEMBLERS, call

import pysched

RARELY, MOSTLY = [10, 990], [990, 10]
DIAMOND = "f:|beqz a0,.L1|sw a1,0(a2)|j .L2|.L1:|sw a3,4(a2)|.L2:|sw a0,8(a2)|ret"
SKIP = "f:|beqz a0,.L1|sw a1,0(a2)|{}.L1:|sw a0,8(a2)|ret"


def laid_out(code, *counts, target="cv32e40p", **options):
    profile = {"branches": {"f": counts}}
    text = code.replace("|", "\n") + "\n"
    result = pysched.schedule(text, target=target, profile=profile, verify=True, **options)
    assert not result.warnings
    return "|".join(" ".join(line.split()) for line in result.text.splitlines())


def test_the_likely_path_falls_through():
    assert laid_out(DIAMOND, MOSTLY) == (
        "f:|bne a0,zero,.Lsched1|.L1:|sw a3,4(a2)|.L2:|sw a0,8(a2)|ret|.Lsched1:|sw a1,0(a2)|j .L2"
    )
    assert laid_out(DIAMOND, RARELY) == (
        "f:|beqz a0,.L1|sw a1,0(a2)|.L2:|sw a0,8(a2)|ret|.L1:|sw a3,4(a2)|jal zero,.L2"
    )


def test_an_order_that_suits_the_profile_stays():
    assert laid_out(SKIP.format(""), RARELY) == SKIP.format("")
    assert laid_out(SKIP.format(""), MOSTLY, level=1) == SKIP.format("")


def test_a_backward_branch_that_is_seldom_taken_is_turned_round_where_that_is_dear():
    code = "f:|.L1:|lw a0,0(a1)|sw a0,4(a1)|bnez a2,.L1|sw a0,8(a1)|ret"
    assert "bnez a2,.L1|" in laid_out(code, RARELY)
    lines = laid_out(code, RARELY, target="vexriscv").split("|")
    assert "bnez a2,.L1" not in lines
    assert lines[-1].endswith(".L1")


def test_a_loop_that_could_not_be_pipelined_is_still_laid_out():
    code = "f:|.L2:|lw t0,2040(a3)|lw a1,-4(t0)|mv a1,a1|addi a3,a3,3|bge a1,a3,.L2|li a1,7|ret"
    assert "jal zero" in laid_out(code, [0, 30], target="vexriscv", level=3, abi=True)


def test_cold_code_leaves_the_lines_of_a_cache():
    code = (
        "f:|.set noreorder|beqz $4,$L1|nop|" + "sw $5,0($6)|" * 20 + "$L1:|sw $4,8($6)|jr $31|nop"
    )
    lines = laid_out(code, [1000, 0], target="r3000a").split("|")
    assert lines.index("jr $31") < lines.index("sw $5,0($6)")
    lines = laid_out(code, [1000, 0], target="r3000a", features="-instruction-cache").split("|")
    assert lines.index("jr $31") > lines.index("sw $5,0($6)")


def test_a_branch_to_cold_code_stays_in_range(tmp_path):
    code = SKIP.format("").replace("sw a0,8(a2)|", "sw a0,8(a2)|" * 1100)
    code = code.replace("f:|", "f:|bltz a1,.L0|ret|.L0:|")
    lines = laid_out(code, MOSTLY, [1000, 0]).split("|")
    assert lines.index("sw a1,0(a2)") > 1100
    (tmp_path / "f.s").write_text("\n".join([*lines, ""]))
    call(ASSEMBLERS["rocket-rv32"], "-o", tmp_path / "f.o", tmp_path / "f.s")
    listing = call("llvm-objdump-22 -d", tmp_path / "f.o").stdout
    assert listing.count("\tj\t") == sum(line.startswith(("j ", "jal ")) for line in lines) == 2


TABLE = (
    "f:|lui a4,%hi(.LT)|add a4,a4,a0|lw a4,%lo(.LT)(a4)|jr a4|.section .rodata|.LT:|.word .L1,.L2"
    "|.text|.L1:|beqz a1,.L3|sw a1,0(a2)|.L2:|beqz a3,.L3|sw a3,0(a2)|.L3:|sw a0,8(a2)|ret"
)


@pytest.mark.parametrize("abi", [False, True])
def test_the_cases_of_a_table_may_change_places(abi):
    lines = laid_out(TABLE, [0, 0], MOSTLY, abi=abi).split("|")
    assert lines.index(".L2:") < lines.index("ret") < lines.index(".L1:") < lines.index(".LT:")


@pytest.mark.parametrize(
    "inside",
    [
        "lui a3,%hi(.L1)|addi a3,a3,%lo(.L1)|",  # its address may be compared with another
        ".p2align 3|",
        ".pushsection .text.other|ret|.popsection|",
        ".hidden f|",
        "1$: sw a1,4(a2)|",  # another label ends its scope
    ],
)
def test_what_cannot_go_with_a_block_keeps_the_order(inside):
    assert "beqz a0,.L1" not in laid_out(SKIP.format(""), MOSTLY)
    assert "beqz a0,.L1" in laid_out(SKIP.format(inside), MOSTLY)


@pytest.mark.parametrize(
    "after", [".reloc 1b,R_RISCV_NONE,x", ".Lalias = 1b", ".globl g|g: addi a4,a4,%pcrel_lo(1b)"]
)
def test_a_numbered_label_that_is_named_from_outside_keeps_the_order(after):
    code = SKIP.format("1: auipc a4,%pcrel_hi(x)|").replace(".L1:", ".L1:|1: auipc a4,%pcrel_hi(y)")
    assert "beqz a0,.L1" in laid_out(f"{code}|{after}", MOSTLY)


def test_a_relocation_stays_before_the_numbered_label_that_it_names():
    code = SKIP.format(".reloc 1f,R_RISCV_HI20,x|sw a1,4(a2)|")
    assert "beqz a0,.L1" in laid_out(code.replace("ret", "1: lui a4,0|ret"), MOSTLY)


def test_a_label_that_needs_quotes_is_not_named_without_them():
    assert ",.L 2" not in laid_out(DIAMOND.replace(".L2", '".L 2"'), RARELY)


def test_macros_that_count_their_calls_are_not_called_in_another_order():
    code = DIAMOND.replace(".L1:", "label").replace(".L2:", "label").replace(".L1", ".L0")
    start = ".macro label|.L\\@:|.endm|.globl e|e: ret|.globl f|"
    lines = laid_out(start + code.replace(".L2", ".L1"), RARELY).split("|")
    assert lines.index(".L1:") < lines.index(".L0:")


def test_labels_that_code_compares_keep_their_order_in_a_proof():
    before = "f:|la a0,.L1|la a1,.L2|jr a2|.L1:|li a0,1|ret|.L2:|li a0,2|ret|"
    after = "f:|la a0,.L1|la a1,.L2|jr a2|.L2:|li a0,2|ret|.L1:|li a0,1|ret|"
    texts = (each.replace("|", "\n") for each in (before, after))
    assert not pysched.verify(*texts, target="rocket-rv32")


def test_a_numbered_label_stays_beside_its_branch():
    code = SKIP.format("beqz a3,1f|sw a3,0(a2)|1:|").replace(
        ".L1:", ".L1:|beqz a4,1f|sw a4,0(a2)|1:"
    )
    text = laid_out(code, MOSTLY, MOSTLY, MOSTLY)
    assert "beqz a3,1f|sw a3,0(a2)|1:" in text
    assert "beqz a4,1f|sw a4,0(a2)|1:" in text


def test_a_function_that_runs_into_the_next_keeps_its_end():
    code = "f:|beqz a0,.L1|sw a1,0(a2)|.L1:|beqz a1,.L2|ret|.L2:|sw a0,8(a2)|.globl g|g:|ret"
    text = laid_out(code, MOSTLY, MOSTLY)
    assert "beqz a0,.L1" not in text
    assert text.endswith("sw a0,8(a2)|.globl g|g:|ret")


def test_only_what_ran_often_grows():
    loop = "{0}:\n.L{0}: lw a1,0(a0)\nadd a2,a2,a1\naddi a0,a0,4\nbne a0,a3,.L{0}\nret\n"
    text = "".join(f".globl {name}\n{loop.format(name)}" for name in ("idle", "rare", "hot"))
    profile = {"branches": {"rare": [[99, 1]], "hot": [[10**7, 10**4]]}, "functions": []}
    for given, grown in (None, [True] * 3), (profile, [False, False, True]):
        result = pysched.schedule(text, target="cv32e40p", level=3, abi=True, profile=given)
        assert [part.count("lw") > 1 for part in result.text.split(".globl")[1:]] == grown


def test_a_loop_is_unrolled_by_its_measured_trips():
    code = "f:|sw a0,0(a4)|.L1:|lw a1,0(a0)|add a2,a2,a1|addi a0,a0,4|bne a0,a3,.L1|ret"
    for counts, is_unrolled in ([100, 1000], False), ([100_000, 1000], True):
        profile = {"branches": {"f": [counts]}}
        text = code.replace("|", "\n")
        result = pysched.schedule(text, target="cv32e40p", level=3, abi=True, profile=profile)
        assert (result.text.count("lw") > 2) == is_unrolled


def test_nothing_crosses_a_nop_in_a_tail_that_could_be_copied():
    code = "f:|j .L1|.L1:|nop|lw a1,0(a0)|add a1,a1,a1|bnez a2,.L2|li a3,1|.L2:|ret"
    assert "nop|lw a1,0(a0)" in laid_out(code, MOSTLY, target="vexriscv", level=3)


def test_an_added_block_that_loses_its_way_in_keeps_its_way_out():
    code = (
        "f:|addi sp,sp,-32|sw s0,0(sp)|sw a2,16(sp)|sw a3,20(sp)|li s0,3|j .L9|2:|n2:|slli t0,a3,2"
        "|add a1,a1,t0|bne a0,a2,5f|5:|sw t2,0(a1)|.L6:|beqz s0,2b|bgez s0,.L9|n8:|slli t0,a3,2"
        "|add t0,a1,t0|j .L6|.L9:|lw s0,0(a0)|slli t0,a3,2|add s0,a2,t0|beqz s0,n2|lw t1,20(sp)"
        "|add a2,s0,t0|slli t0,a3,2|add t1,a2,t0|add a0,a0,a1|slli t0,a3,2|add s0,a1,t0"
        "|lw s0,0(sp)|addi sp,sp,32|ret"
    ).replace("|", "\n")
    profile = {"branches": {"f": [[0, 1000], [0, 0], [0, 0], [30, 30]]}}
    text = pysched.schedule(code, target="vexriscv", level=3, profile=profile).text
    assert pysched.verify(*(each.replace("n8:", "") for each in (code, text)), target="vexriscv")


def test_a_branch_that_is_glued_to_the_next_block_is_relayed_too():
    code = "f:|beqz a0,.L1|beqz a1,.L2|1:|sw a1,0(a2)|bnez a3,1b|{}ret|.L1:|ret|.L2:|li a0,1|ret"
    code = code.format("beqz a4,.L3|" + "sw a0,8(a2)|" * 1000 + ".L3:|")
    code = code.replace("beqz a1,.L2|1:", "1:|beqz a1,.L2")
    lines = laid_out(code, MOSTLY, [0, 10], [5, 10], [0, 10]).split("|")
    assert lines.index(".L1:") < lines.index("sw a1,0(a2)")
    assert "beqz a1,.L2" not in lines


def test_such_a_branch_is_relayed_where_a_backward_one_is_dear():
    code = "f:|.L1:|sw a0,0(a1)|1:|lw a0,4(a1)|beqz a0,.L1|sw a0,8(a1)|bnez a2,1b|ret"
    assert "beqz a0,.L1" not in laid_out(code, RARELY, MOSTLY, target="vexriscv")
    assert "beqz a0,.L1" in laid_out(code, RARELY, MOSTLY)


CLAMP = "f:|not a3,a0|srai a3,a3,31|bltu a1,a0,.L1|andi a3,a0,255|.L1:|sb a3,0(a2)|ret"


def test_work_for_a_rare_path_moves_onto_its_edge():
    hot, _, cold = laid_out(CLAMP, RARELY, level=3).partition("ret")
    assert "srai" not in hot and "not" not in hot
    assert "not a3,a0|srai a3,a3,31|" in cold
    assert laid_out(CLAMP, [500, 500], level=3) == CLAMP
    assert laid_out(CLAMP, RARELY, level=3, growth=0) == CLAMP


@pytest.mark.parametrize("between", ["sw a3,4(a2)", "addi a0,a0,1", "nop", "fence"])
def test_it_passes_nothing_that_it_depends_on(between):
    code = CLAMP.replace("not a3,a0|srai a3,a3,31", f"not a3,a0|{between}")
    assert f"not a3,a0|{between}|bltu" in laid_out(code, RARELY, level=3)


FLUSHING = (
    "f:|.L1:|lbu a1,0(s1)|beq s2,s3,.L3|.L2:|sb a1,0(s2)|addi s2,s2,1|addi s1,s1,1|bne s1,s4,.L1"
    "|jr s5|.L3:|call flush|j .L2"
)


def test_a_loop_with_a_rare_call_is_unrolled_along_its_hot_path():
    counts = [1, 10**4], [10**4, 10]
    text = laid_out(FLUSHING, *counts, level=3)
    assert (text.count("sb a1"), text.count("call flush")) == (2, 1)
    pinned = FLUSHING.replace("lbu", "# pysched: unroll=none|lbu")
    assert laid_out(pinned, *counts, level=3).count("sb a1") == 1


def test_nothing_is_hoisted_into_an_empty_block_that_is_fallen_through():
    code = (
        "f:|addiu $sp,$sp,-32|sw $7,20($sp)|n0:|b .L1|.L1:|addiu $4,$4,-1|.p2align 2|lw $16,0($4)"
        "|blt $9,$7,.L5|blt $9,$8,n4|bgez $7,.L5|n4:|bgez $16,.L7|.L5:|lw $7,0($4)|.L7:"
        "|addiu $sp,$sp,32|jr $31|"
    ).replace("|", "\n")
    profile = {"branches": {"f": [[30, 0], [100000, 30], [1000, 1000], [0, 1000]]}}
    options = {"target": "r3000a", "abi": True, "level": 3, "profile": profile}
    text = pysched.schedule(code, verify=True, **options).text
    assert text.count("lw\t$16") + text.count("lw $16") == 1
    assert "b .L1" not in text


@pytest.mark.parametrize("start", ["", ".globl g|g:|"])
def test_no_loop_grows_under_a_long_branch_over_data(start):
    loop = "li $8,3|.L1:|lw $2,0($4)|sw $2,0($6)|addiu $8,$8,-1|bnez $8,.L1|"
    loops = loop + loop.replace(".L1", ".L3")
    code = "f:|beqz $4,.L2|" + start + loops + "jr $31|.space {}|.L2:|jr $31|"
    near, far = (
        pysched.schedule(code.format(size).replace("|", "\n"), target="r3000a", level=3).text
        for size in (4, 131000)
    )
    assert near.count("sw") > far.count("sw") == 2
