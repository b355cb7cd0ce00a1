"""Each thing that -O2 does, on the smallest code that shows it, and each promise."""

from pathlib import Path

import pytest
from support.listings import IDEAL, scheduled

import pysched

RV = "rocket-rv32"
GCC = '|.ident "GCC: 12"'
FRAGMENTS = Path(__file__).parents[2] / "bench" / "corpus" / "fragments"


def test_an_instruction_is_hoisted_into_a_stall():
    code = "f:|lw a1,0(a0)|beqz a1,1f|addi a2,a2,1|sw a2,0(a3)|1: ret"
    assert scheduled(code, RV, abi=True).startswith("lw a1,0(a0)|addi a2,a2,1|beqz")
    assert scheduled(code, RV).startswith("lw a1,0(a0)|beqz")  # a2 is live at the return
    assert scheduled(code, RV, abi=True, level=1).startswith("lw a1,0(a0)|beqz")


@pytest.mark.parametrize("risky", ["lw a2,0(a3)", "sw a2,0(a3)", "fadd.s ft0,ft1,ft2"])
def test_nothing_with_an_effect_is_speculated(risky):
    code = f"f:|lw a1,0(a0)|beqz a1,1f|{risky}|fsw ft0,4(a2)|1: ret"
    assert scheduled(code, RV, abi=True, memory="plain").startswith("lw a1,0(a0)|beqz")


def test_an_instruction_sinks_to_the_path_that_needs_it():
    code = "f:|slli a2,a3,2|beqz a0,1f|lw a1,0(a0)|add a0,a1,a2|1: ret"
    assert scheduled(code, RV, abi=True).startswith("beqz a0,1f|lw a1,0(a0)|slli a2,a3,2|add")


def test_a_load_passes_the_increment_of_its_base():
    code = "f:|addi a0,a0,8|lw a1,4(a0)|add a1,a1,a1|ret"
    assert scheduled(code, RV) == "lw a1,12(a0)|addi a0,a0,8|add a1,a1,a1|ret"


def test_an_offset_is_folded_into_its_accesses():
    code = "f:|addi a1,a0,8|sw a2,4(a1)|lw a1,0(a1)|ret"
    assert scheduled(code, RV) == "sw a2,12(a0)|lw a1,8(a0)|ret"


@pytest.mark.parametrize(
    "uses",
    [
        "sw a2,0(a1)",  # the pointer is live at the return
        "sw a1,0(a1)|li a1,0",
        "sw a2,2040(a1)|li a1,0",
        "lw a0,0(a1)|sw a2,4(a1)|li a1,0",
        "sw a2,0(a1)|fence|li a1,0",
        "sw a2,0(a1)|add a3,a1,a1|li a1,0",
    ],
)
def test_an_address_that_is_needed_stays(uses):
    assert ",a0,8|" in scheduled(f"f:|addi a1,a0,8|{uses}|ret", RV)


def test_renaming_uses_only_what_it_is_given():
    code = "f:|lw a2,0(a0)|add a3,a3,a2|lw a2,4(a0)|add a3,a3,a2|li a2,0|ret"
    assert "t3" in scheduled(code, RV, scratch="t3")
    assert "t3" not in scheduled(code, RV, scratch="t3,t4", reserve="t3")
    assert "t" not in scheduled(code, RV).removesuffix("ret")
    assert "t5" in scheduled("# pysched: scratch=t5|" + code, RV)


def test_a_pragma_holds_for_one_function():
    body = "|lw a2,0(a0)|add a3,a3,a2|lw a2,4(a0)|add a3,a3,a2|li a2,0|ret"
    code = f".globl f,g|f:|# pysched: scratch=t5{body}|g:{body}"
    first, second, _ = scheduled(code, RV).split("ret")
    assert "t5" in first
    assert "t5" not in second


def test_a_pinned_region_stays():
    code = "lw a1,0(a0)|add a1,a1,a1|li a2,1"
    assert scheduled(f"f:|{code}|ret", RV) != f"{code}|ret"
    assert scheduled(f"f:|# pysched: pin|{code}|# pysched: unpin|ret", RV) == f"{code}|ret"


@pytest.mark.parametrize(
    "code",
    [
        "lw a1,0(a0)|add a1,a1,a1|beqz a3,1f|1:|li a4,2|{}|li a5,3|ret",
        "addi sp,sp,-16|sw a1,0(sp)|lw a1,0(sp)|{}|li a5,3|addi sp,sp,16|ret",
    ],
)
def test_the_pragmas_of_a_pinned_region_stay_around_it(code):
    region = "# pysched: pin\nli a2,1\n# pysched: unpin"
    source = f"f:|{code.format(region)}|".replace("|", "\n")
    text = pysched.schedule(source, target=RV, verify=True).text
    assert text != source
    assert region in text


@pytest.mark.parametrize(
    ("pragma", "message"),
    [("scrach=t0", "did you mean scratch"), ("scratch=q9", "unknown register q9"),
     ("memory=fast", "unknown memory model"), ("abi=1", "takes no value")],
)  # fmt: skip
def test_a_bad_pragma_is_an_error_on_its_line(pragma, message):
    with pytest.raises(pysched.AssemblyError, match=f"(?s)<input>:2:1: error.*{message}"):
        scheduled(f"f:|# pysched: {pragma}|ret", RV)


@pytest.mark.parametrize(
    ("memory", "same_base", "other_base"),
    [("ordered", False, False), ("plain", True, False), ("noalias", True, True)],
)
def test_memory_promises(memory, same_base, other_base):
    def passes(load):
        return scheduled(f"f:|sw a2,0(a0)|{load}|add a3,a3,a3|ret", RV, memory=memory)[:2] == "lw"

    assert passes("lw a3,4(a0)") == same_base
    assert passes("lw a3,0(a1)") == other_base
    assert not passes("lw a3,0(a0)")


def test_a_pointer_made_from_a_base_may_overlap_it():
    code = "f:|add a1,a0,a4|sw a2,0(a1)|lw a3,0(a0)|add a3,a3,a3|ret"
    lines = scheduled(code, RV, memory="noalias").split("|")
    assert lines.index("sw a2,0(a1)") < lines.index("lw a3,0(a0)")


def test_overlapping_frame_accesses_keep_their_order():
    code = "f:|addi sp,sp,-16|mul a1,a1,a1|sw a1,4(sp)|lbu a0,5(sp)|addi sp,sp,16|ret" + GCC
    lines = scheduled(code, RV).split("|")
    assert lines.index("sw a1,4(sp)") < lines.index("lbu a0,5(sp)")
    lines = scheduled(code.replace("5(sp)", "8(sp)"), RV).split("|")
    assert lines.index("sw a1,4(sp)") > lines.index("lbu a0,8(sp)")


def test_a_slot_is_filled_from_the_target():
    code = "f:|$L1: addiu $4,$4,1|lb $2,0($4)|bnez $2,$L1|jr $31"
    result = pysched.schedule(code.replace("|", "\n"), target="r3000a", abi=True, reserve="$5")
    assert result.after.cycles < result.before.cycles
    assert result.after.size <= result.before.size


def test_a_load_sits_in_a_slot_if_every_successor_allows_it():
    code = "f:|lw $2,0($4)|beq $5,$6,1f|sw $5,0($7)|sw $2,4($7)|1: sw $6,8($7)|jr $31"
    assert scheduled(code, features=IDEAL).startswith("beq $5,$6,1f|lw $2,0($4)|sw $5")
    needed_at_once = code.replace("sw $6,8", "sw $2,8").replace("sw $5,0", "sw $2,0")
    assert "nop" in scheduled(needed_at_once, features=IDEAL)


def test_the_small_operand_of_a_multiply_goes_first():
    assert "mult $2,$5" in scheduled("f:|lbu $2,0($4)|mult $5,$2|mflo $2|jr $31")
    assert "mult $5,$2" in scheduled("f:|lw $2,0($4)|mult $5,$2|mflo $2|jr $31")


def test_a_jump_to_a_jump_goes_straight_there():
    code = "f:|beqz a0,.L1|li a0,1|ret|.L1: j .L2|.L3: li a0,2|.L2: addi a0,a0,1|bnez a1,.L3|ret"
    assert scheduled(code, RV).startswith("beqz a0,.L2")


def test_a_reversed_branch_does_not_fall_into_a_jump_that_stays():
    code = (
        "f:|lw a0,0(a0)|j .L1|.L1: sw a1,0(a2)|bgez a0,.L2|named: j .L3|.L2: fence|bnez a1,f"
        "|.L3: ret"
    )
    assert "sw a1,0(a2)|bgez a0,.L2|ret" in scheduled(code, RV, level=3, verify=True)


def test_a_member_that_threading_bypasses_is_a_second_way_into_its_loop():
    code = (
        "f:|bnez a0,.L2|addi a1,a1,1|.L1: j .L3|.L2: addi a1,a1,2|.L3: slli t0,a3,3|lw t1,0(a2)"
        "|addi a2,a2,4|add t1,t1,t0|sw t1,0(a2)|addi a1,a1,-1|bnez a1,.L1|ret"
    )
    assert scheduled(code, RV, abi=True, verify=True).endswith("bnez a1,.L3|ret")


def test_a_copy_goes_only_if_nothing_can_see_its_result():
    code = "f:|add a2,a0,a1|mv a3,a2|sw a3,0(a0)|ret"
    assert "mv" in scheduled(code + GCC, RV)
    assert "mv" not in scheduled(code, RV, abi=True)
    assert "mv" not in scheduled(code.replace("ret", "li a3,0|ret"), RV)


def test_a_result_is_not_renamed_across_the_call_that_makes_it():
    code = (
        ".type g,@function|g:|li a0,1|ret|.globl f|f:|addi sp,sp,-16|sw ra,12(sp)|sw s1,8(sp)"
        "|lw a0,0(a0)|call g|mv s1,a0|call h|mv a0,s1|lw s1,8(sp)|lw ra,12(sp)|addi sp,sp,16|ret"
        '|.ident "clang version 22"'
    )
    assert "call g|mv s1,a0" in scheduled(code, RV, verify=True)


def test_a_nop_that_is_no_filler_stays():
    code = "f:|.set noreorder|lw $2,0($4)|nop|nop|nop|addu $2,$2,$2|li $3,1|jr $31|nop"
    assert scheduled(code).startswith("lw $2,0($4)|nop|nop|nop|")
    assert "nop" not in scheduled(code.replace("nop|nop|nop", "nop"))


@pytest.mark.parametrize(
    ("name", "cycles"),
    [("dot8", 33), ("fir8x3", 83), ("ntt8", 107), ("bigmul4", 120), ("matmul4", 162)],
)
def test_naive_fragments_lose_their_stalls(name, cycles):
    promises = {"memory": "noalias", "scratch": "x5-x31"}
    result = pysched.schedule(FRAGMENTS / f"{name}.s", target=RV, verify=True, **promises)
    assert result.after.cycles <= cycles


def test_explanations_name_the_producer_and_the_obstacle():
    code = "f:\nlw a1,0(a0)\nbeqz a1,1f\nsw a2,0(a3)\n1: ret\n"
    (stall,) = pysched.schedule(code, target=RV, explain=True).explanations
    assert str(stall).startswith(
        "<input>:3:1: `beqz a1,1f` waits 1 cycle for a1, from `lw a1,0(a0)`"
    )
    assert "`sw a2,0(a3)` (line 4) is not safe to execute on the other path" in stall.obstacles


def test_every_nop_that_is_left_is_explained():
    code = "f:\nlw $2,0($4)\nlw $2,0($2)\nmflo $3\nmult $2,$3\nnop\njr $31\n"
    result = pysched.schedule(code, target="r3000a", explain=True)
    nops = sum(each.cycles for each in result.explanations if each.kind != "stall")
    assert nops == result.after.nops == result.text.count("nop") > 0


def test_a_profile_decides_which_path_is_helped():
    code = (
        "f:|lw a1,0(a0)|beqz a1,.L1|addi a2,a2,1|sw a2,0(a0)|ret|.L1: addi a3,a3,1|sw a3,0(a0)|ret"
    )
    for counts, hoisted in (([99, 1], "addi a3,a3,1"), ([1, 99], "addi a2,a2,1")):
        lines = scheduled(code, RV, abi=True, profile={"branches": {"f": [counts]}})
        assert lines.split("|")[1] == hoisted
    with pytest.raises(pysched.PyschedError, match="not a profile"):
        scheduled(code, RV, profile={"branches": {"f": [[1]]}})


def test_no_value_is_moved_across_a_call_into_a_floating_point_register():
    code = (
        "f:|addi sp,sp,-16|sw ra,12(sp)|fsw fs0,8(sp)|sw s1,4(sp)|.L1: fmv.w.x ft0,s1|fsw ft0,0(a0)"
        "|call g|bnez a0,.L1|lw s1,4(sp)|flw fs0,8(sp)|lw ra,12(sp)|addi sp,sp,16|ret"
    )
    assert scheduled(code, RV, abi=True).count("fs0") == 2


@pytest.mark.parametrize("sign", ["get:|mv a0,t3|ret", "set:|mv t3,a0|ret"])
def test_a_global_register_variable_is_noticed(sign):
    code = f".globl f,get,set|f:|mv t3,a0|sw t3,0(a1)|li a0,0|ret|{sign}" + GCC
    assert scheduled(code, RV).startswith("mv t3,a0")
