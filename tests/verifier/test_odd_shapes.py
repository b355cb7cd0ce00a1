"""Hand-written shapes of control flow and padding, with what must be said of each pair."""

import pytest
from support.verifying import function, mips, riscv

import pysched

COPY, NO_COPY = "lw t0,0(a0)|mv t1,t0|addi t1,t1,1|", "lw t0,0(a0)|addi t1,t0,1|"


@pytest.mark.parametrize(
    ("section", "padding", "status"),
    [
        (".text", ".balign 16", "proved"),
        (".text", ".balign 16,0", "not proved"),
        (".section .ram", ".balign 16", "not proved"),
    ],
)
def test_code_may_not_shrink_into_padding_that_is_no_nops(section, padding, status):
    bodies = (f"ret|{section}|.globl g|g: {head}{padding}|li t0,0|ret" for head in (COPY, NO_COPY))
    assert riscv(*bodies).status == status


def test_zeros_are_nops_where_a_nop_is_zero():
    before = "move $8,$4|addiu $8,$8,1|.balign 16,0|jr $31|nop"
    assert mips(before, before.replace("move $8,$4|addiu $8,$8", "addiu $8,$4"))


def test_a_delay_that_shares_its_header_keeps_its_trips():
    before = "li t0,100|.L1: addi t0,t0,-1|bnez t0,.L1|lbu t1,0(a0)|li t0,100|bnez t1,.L1|ret"
    assert riscv(before, before)
    assert riscv(before, before.replace("t0,-1", "t0,-4")).status == "differs"


def test_a_named_label_may_be_left_with_no_code():
    assert riscv("beqz a0,done|li a0,1|done: ret", "bnez a0,.L1|ret|.L1: li a0,1|ret|done:")


def test_a_named_label_that_a_case_leads_to_is_no_entry():
    before = ".L0: la t3,.L2|jr t3|again: j .L0|.L2: beqz t2,again|ret"
    assert riscv(before, before.replace("beqz t2,again", "beqz t2,.L0").replace("j .L0", "ret"))


@pytest.mark.parametrize(("pointer", "is_proved"), [("la t3,.L3", True), ("mv t3,a1", False)])
def test_a_jump_to_a_known_label_calls_nobody(pointer, is_proved):
    before = f"li a2,1|{pointer}|jr t3|.L3: ret|.data|.word .L3"
    assert bool(riscv(before, before.replace("a2,1", "a2,2"), abi=True)) == is_proved


def test_an_endless_loop_that_is_unrolled_is_not_said_to_differ():
    body = "lw t2,4(a0)|sw t2,0(a1)|"
    assert riscv(f".L1: {body}j .L1", f".L1: {body * 3}j .L1").status != "differs"


def test_a_search_that_starts_again_is_no_delay():
    before = (
        ".L1: addi a1,a1,1|la t0,table|.L2: lw t1,0(t0)|bltz t1,.L3|beq t1,a1,.L1"
        "|.L3: addi t0,t0,4|bne t0,a2,.L2|ret"
    )
    assert riscv(before, before.replace("addi a1,a1,1|la t0,table", "la t0,table|addi a1,a1,1"))


def test_a_zero_that_is_an_argument_on_one_path_wipes_nothing():
    before = "li a2,0|mv t0,a0|beqz t0,.L1|tail g|.L1: ret"
    assert riscv(before, before.replace("t0", "t1"), abi=True)


@pytest.mark.parametrize(("use", "is_proved"), [("call h", True), ("sw a2,0(s0)", False)])
def test_what_is_left_over_across_a_weak_callee_is_no_argument(use, is_proved):
    before = f"li a2,1|call g|{use}|ret|.weak g|g: lw t0,0(a0)|sw t0,4(a0)|ret"
    assert bool(riscv(before, before.replace("t0", "a2"), abi=True)) == is_proved


@pytest.mark.parametrize(("reader", "is_proved"), [("other", True), ("f", False)])
def test_what_passes_through_a_callee_matters_only_to_the_caller_that_reads_it(reader, is_proved):
    calls = {"f": "li t0,1|call g|", "other": "li t0,3|call g|"}
    calls[reader] += "sw t0,0(s0)|"
    before = "{f}ret|.globl other|other: {other}ret|g: beqz a0,.L1|li t0,7|.L1: ret".format(**calls)
    assert bool(riscv(before, before.replace("t0,1", "t0,2"), abi=True)) == is_proved


def test_an_address_may_be_finished_on_either_side_of_a_branch():
    start, low, end = "lui t0,%hi(x)|", "addi t1,t0,%lo(x)|", "lw a0,0(t1)|.L2: li t1,0|ret"
    join = "beqz a1,.L1|ecall|.L1: "
    assert riscv(f"{start}{join}beqz a2,.L2|{low}{end}", f"{start}{join}{low}beqz a2,.L2|{end}")


def test_low_halves_that_are_far_apart_may_be_one_address():
    store, load = "sw a1,%lo(v+4096)(t0)|", "lw a0,%lo(v)(t0)|"
    for offset, is_proved in ("4096", False), ("4", True):
        pair = (f"lui t0,%hi(v)|{one}ret" for one in (store + load, load + store))
        verdict = riscv(*(each.replace("4096", offset) for each in pair), memory="plain")
        assert bool(verdict) == is_proved


def test_a_delay_that_sets_a_constant_keeps_its_length():
    before = "1: addiu $4,$4,-1|li $5,1|bnez $4,1b|nop|jr $31|nop"
    assert mips(before, before.replace("li $5,1|bnez $4,1b|nop", "bnez $4,1b|li $5,1")).status == (
        "differs"
    )


@pytest.mark.parametrize(("write", "status"), [("mthi", "proved"), ("mtlo", "differs")])
def test_only_a_write_to_the_half_that_was_read_is_a_hazard(write, status):
    body = f"mflo $2|{write} $4|li $3,1|jr $31|nop"
    assert mips(body, body).status == status


@pytest.mark.parametrize(("alias", "is_proved"), [(".LC9", True), ("shared", False)])
def test_a_literal_may_have_a_second_local_name(alias, is_proved):
    load, other = "lui t0,%hi(.LC7)|lw a2,%lo(.LC7)(t0)|", "lw a3,0(a0)|"
    end = f"lui t1,%hi({alias})|ret|.section .rodata|.LC7: .word 1|.set {alias},.LC7"
    assert bool(riscv(other + load + end, load + other + end)) == is_proved
    chase = function(f"lw a0,0(a0)|lw a0,0(a0)|{other}{load}add a2,a2,a2|{end}")
    assert pysched.schedule(chase, target="vexriscv", verify=True).text != chase


def test_two_delays_may_change_places():
    one, two = ".L1: addi a1,a1,-1|bnez a1,.L1|ret", ".L2: addi a2,a2,-2|bnez a2,.L2|ret"
    assert riscv(f"beqz a0,.L2|{one}|{two}", f"bnez a0,.L1|{two}|{one}")


def test_plain_loads_pair_off_though_their_narrow_indexes_often_agree():
    loads = [f"andi t0,s{n},1|add t0,t0,a0|lbu t0,0(t0)|mv a{n},t0|" for n in range(1, 8)]
    bodies = ("".join(each) + "li t0,0|ret" for each in (loads, loads[::-1]))
    assert riscv(*bodies, memory="plain")


@pytest.mark.parametrize("abi", [False, True])
@pytest.mark.parametrize("register", ["$2", "$8", "$16"])
def test_a_trap_may_change_any_register(register, abi):
    before = f"li {register},1|break 7|{{}}sw {register},0($4)|jr $31|nop"
    assert mips(before.format(""), before.format(f"li {register},1|"), abi=abi).status == "differs"


def test_a_delay_may_span_two_sections():
    before = '.L1: addiu $4,$4,-1|b .L2|nop|.section .more,"ax"|.L2: bnez $4,.L1|nop|jr $31|nop'
    after = before.replace("addiu $4,$4,-1|b .L2|nop", "b .L2|addiu $4,$4,-1")
    assert mips(before, before) and mips(before, after).status == "differs"


def test_a_delay_that_nothing_leads_to_is_equal_to_itself():
    body = "tail g|.L1: addi a1,a1,-1|bnez a1,.L1|ret"
    assert riscv(body, body)


def test_a_recursion_does_not_pass_a_code_address_up_the_stack_for_ever():
    body = "addi sp,sp,-16|sw ra,12(sp)|la t0,f|sw t0,0(sp)|call f|lw ra,12(sp)|addi sp,sp,16|ret"
    text = function(body)
    assert pysched.schedule(text, target="rocket-rv32", verify=True).text == text
