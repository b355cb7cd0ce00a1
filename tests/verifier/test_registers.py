"""Values in registers: through blocks, joins, loops, calls and exits."""

import pytest
from support.verifying import function, mips, riscv

import pysched

LOOP = "1: lw t0,0(a1) | addi a1,a1,4 | add a0,a0,t0 | bne a1,a2,1b | ret"
DIAMOND = "beqz a0,1f | addi a1,a1,1 | j 2f | 1: li a1,7 | 2: slli a0,a1,2 | ret"

SAME = {
    "reordered": ("li a0,1 | li a1,2 | ret", "li a1,2 | li a0,1 | ret"),
    "renamed": ("slli t0,a0,2 | add a0,t0,a1 | ret", "slli t3,a0,2 | add a0,t3,a1 | ret"),
    "commuted": ("mul a0,a2,a3 | ret", "mul a0,a3,a2 | ret"),
    "commuted and renamed": (
        "addi t0,a0,1 | slli t1,a1,1 | bltz a2,1f | 1: mul a0,t0,t1 | ret",
        "addi t1,a0,1 | slli t0,a1,1 | bltz a2,1f | 1: mul a0,t0,t1 | ret",
    ),
    "offset rewritten": (
        LOOP,
        "1: addi a1,a1,4 | lw t0,-4(a1) | add a0,a0,t0 | bne a1,a2,1b | ret",
    ),
    "branch inverted": (
        "beqz a0,1f | li a0,1 | ret | 1: li a0,2 | ret",
        "bnez a0,1f | li a0,2 | ret | 1: li a0,1 | ret",
    ),
    "hoisted over a join": (
        DIAMOND,
        "beqz a0,1f | addi a1,a1,1 | slli a0,a1,2 | ret | 1: li a1,7 | slli a0,a1,2 | ret",
    ),
    "hoisted round a loop": (
        "1: slli t0,a2,3 | sw t0,0(a0) | xor a2,a2,t0 | bnez a2,1b | ret",
        "slli t0,a2,3 | 1: sw t0,0(a0) | xor a2,a2,t0 | slli t0,a2,3 | bnez a2,1b | ret",
    ),
    "sunk": (
        "slli t0,a2,2 | beqz a0,1f | mv a0,t0 | 1: ret",
        "beqz a0,1f | slli a0,a2,2 | 1: ret",
    ),
    "hoisted over a call": (
        "mv s1,ra | call g | addi a0,s2,1 | mv ra,s1 | li s2,0 | ret",
        "mv s1,ra | addi s2,s2,1 | call g | mv a0,s2 | mv ra,s1 | li s2,0 | ret",
    ),
}
DIFFERENT = {
    "operands swapped": ("sub a0,a2,a3 | ret", "sub a0,a3,a2 | ret"),
    "offset forgotten": (LOOP, "1: addi a1,a1,4 | lw t0,0(a1) | add a0,a0,t0 | bne a1,a2,1b | ret"),
    "hoisted into one path only": (
        DIAMOND,
        "beqz a0,1f | addi a1,a1,1 | slli a0,a1,2 | j 2f | 1: li a1,7 | 2: ret",
    ),
    "stale round a loop": (
        "1: slli t0,a2,3 | sw t0,0(a0) | xor a2,a2,t0 | bnez a2,1b | ret",
        "slli t0,a2,3 | 1: sw t0,0(a0) | xor a2,a2,t0 | bnez a2,1b | ret",
    ),
    "only the condition inverted": (DIAMOND, DIAMOND.replace("beqz", "bnez")),
    "unsigned": ("blt a0,a1,1f | li a0,0 | 1: ret", "bltu a0,a1,1f | li a0,0 | 1: ret"),
    "off by one": ("slti a0,a0,100 | ret", "slti a0,a0,101 | ret"),
    "branch dropped": ("beqz a0,1f | li a1,0 | 1: ret", "li a1,0 | ret"),
    "preserved register lost": ("li t0,1 | ret", "li s1,1 | ret"),
    "argument lost": ("li a7,1 | tail g", "tail g"),
    "another callee": ("tail g", "tail h"),
    "kept in a temporary across a call": (
        "li s1,5 | call g | mv a0,s1 | li s1,0 | ret",
        "li t1,5 | call g | mv a0,t1 | li s1,0 | ret",
    ),
    "copy of an unusual argument": ("mv a0,t3 | ret", "mv a0,t4 | ret"),
    "moved over a barrier": ("li t0,1 | ecall | ret", "ecall | li t0,1 | ret"),
    "flags raised on a new path": (
        "beqz a0,1f | fadd.s fa0,fa1,fa2 | 1: ret",
        "fadd.s ft0,fa1,fa2 | beqz a0,1f | fadd.s fa0,fa1,fa2 | 1: ret",
    ),
}


@pytest.mark.parametrize("case", SAME)
def test_what_a_scheduler_may_do_is_proved(case):
    verdict = riscv(*SAME[case], abi=True)
    assert (verdict.status, verdict.bounded, verdict.diagnostics) == ("proved", False, ())


@pytest.mark.parametrize("case", DIFFERENT)
def test_what_it_may_not_do_differs(case):
    assert riscv(*DIFFERENT[case], abi=True).status == "differs"


def test_the_same_value_by_other_arithmetic_is_neither():
    verdict = riscv("slli a0,a0,1 | ret", "add a0,a0,a0 | ret")
    assert verdict.status == "not proved"
    assert not verdict


def test_the_first_difference_is_named():
    (diagnostic,) = riscv(*DIFFERENT["offset forgotten"], abi=True).diagnostics
    assert str(diagnostic).startswith(
        "<after>:5:2: error: in f, the address in `lw t0,0(a1)` differs\n<before>:4:5: note:"
    )


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({}, "differs"),
        ({"abi": True}, "proved"),
        ({"scratch": "t0-t6"}, "proved"),
        ({"scratch": "t0"}, "differs"),
        ({"abi": True, "reserve": "t3"}, "differs"),
    ],
)
def test_hand_written_code_keeps_every_register_unless_told(options, status):
    assert riscv(*SAME["renamed"], **options).status == status


@pytest.mark.parametrize("pragma", ["abi", "scratch=t0,t3 memory=plain"])
def test_a_pragma_speaks_for_its_function_alone(pragma):
    def source(body):
        return f"# pysched: {pragma}\n{function(body)}{function(body, 'g')}"

    verdict = pysched.verify(*map(source, SAME["renamed"]), target="rocket-rv32")
    assert [each.message.split(",")[0] for each in verdict.diagnostics] == ["in g"]


def test_an_ident_frees_no_register():
    tail = function("li t3,0 | ret", "g") + '.ident "GCC: (GNU) 12.2.0"\n'
    assert riscv(*SAME["renamed"], tail).status == "differs"


def test_a_register_is_free_until_it_is_overwritten():
    assert riscv(*(body.replace("ret", "li t0,0 | li t3,0 | ret") for body in SAME["renamed"]))


def test_a_scratch_register_is_still_an_argument():
    assert not riscv("li a7,1 | tail g", "tail g", scratch="a7")


def test_a_scratch_register_may_be_live_across_an_indirect_jump():
    body, table = "li t3,{} | jr a0 | .L1: mv a0,t3 | ret", ".data\n.word .L1\n"
    assert riscv(body.format(1), body.format(1), table, scratch="t3")
    assert not riscv(body.format(1), body.format(2), table, scratch="t3")


def test_an_indirect_jump_may_reach_a_label_in_another_function():
    tail = function("ret | .L1: mv a0,t3 | ret", "g") + ".data\n.word .L1\n"
    assert not riscv("li t3,1 | jr a0", "jr a0", tail, abi=True)


@pytest.mark.parametrize("abi", [False, True])
def test_control_runs_into_the_next_function(abi):
    assert not riscv("li t3,1", "li t3,2", function("mv a0,t3 | ret", "g"), abi=abi)


@pytest.mark.parametrize("wipe", ["li t0,0", "xor t0,t0,t0", "li t1,0 | mv t0,t1"])
def test_a_function_that_wipes_leaves_no_new_value(wipe):
    before, after = (body.replace("ret", f"{wipe} | ret") for body in SAME["renamed"])
    assert riscv(before, after, abi=True).status == "differs"


def _with_callee(caller, callee, exported=False):
    framed = f"addi sp,sp,-16 | sw ra,12(sp) | {caller} | lw ra,12(sp) | addi sp,sp,16 | ret"
    return function(framed) + function(callee, "g", exported)


@pytest.mark.parametrize("exported", [False, True])
def test_a_callee_may_not_start_to_clobber_what_its_caller_keeps(exported):
    def source(temporary):
        callee = f"slli {temporary},a0,1 | addi a0,{temporary},1 | ret"
        return _with_callee("mv t3,a1 | jal g | add a0,a0,t3", callee, exported)

    assert pysched.verify(source("t0"), source("t1"), target="rocket-rv32", abi=True)
    assert (
        pysched.verify(source("t0"), source("t3"), target="rocket-rv32", abi=True).status
        == "differs"
    )


@pytest.mark.parametrize(
    ("reads", "exported", "status"),
    [("a0", False, "proved"), ("a5", False, "differs"), ("a0", True, "differs")],
)
def test_only_a_local_callee_narrows_what_a_call_reads(reads, exported, status):
    before, after = (
        _with_callee(
            f"li {temporary},3 | sw {temporary},0(a0) | jal g", f"lw a0,0({reads}) | ret", exported
        )
        for temporary in ("t0", "a5")
    )
    assert pysched.verify(before, after, target="rocket-rv32", abi=True).status == status


@pytest.mark.parametrize(
    ("register", "callee", "status"),
    [
        ("t3", "mv a0,t3", "differs"),
        ("s1", "addi a0,s1,1", "differs"),
        ("s1", "sw s1,-4(sp) | lw a0,-4(sp)", "differs"),
        ("s1", "sw s1,-4(sp) | li s1,7 | mv a0,s1 | lw s1,-4(sp)", "proved"),
    ],
)
def test_a_local_callee_may_take_arguments_anywhere(register, callee, status):
    caller = f"li {register},{{}} | jal g | li {register},3"
    before, after = (_with_callee(caller.format(n), callee + "| ret") for n in (1, 2))
    assert pysched.verify(before, after, target="rocket-rv32", abi=True).status == status


@pytest.mark.parametrize("abi", [False, True])
def test_every_entry_of_a_jump_table_is_followed(abi):
    body = (
        "lui t0,%hi(table) | add t0,t0,a0 | lw t0,%lo(table)(t0) | jr t0"
        " | .L1: li a0,1 | ret | .L2: li a0,{} | ret"
    )
    table = ".section .rodata\ntable: .word .L1, .L2\n"
    assert riscv(body.format(2), body.format(2), table, abi=abi)
    assert riscv(body.format(2), body.format(3), table, abi=abi).status == "differs"


def test_a_trapping_addition_stays_on_its_paths():
    before = "beqz $a0,1f | nop | add $t0,$a2,$a3 | 1: jr $ra | nop"
    after = "beqz $a0,1f | add $t0,$a2,$a3 | 1: jr $ra | nop"
    assert mips(before, after, abi=True).status == "differs"
    assert mips(before.replace("add", "addu"), after.replace("add", "addu"), abi=True)


@pytest.mark.parametrize(("read", "status"), [("a1", "proved"), ("a3", "differs")])
def test_a_jump_through_a_fixed_entry_of_a_table_is_no_tail_call(read, status):
    body = "li a3,{} | lui t0,%hi(.Lt) | lw t0,%lo(.Lt)(t0) | jr t0 | .L1: mv a0,{} | ret"
    table = ".section .rodata\n.Lt: .word .L1\n"
    assert riscv(body.format(1, read), body.format(2, read), table, abi=True).status == status


@pytest.mark.parametrize("access", ["la a0,x", "lw a0,x", "sw a0,x,t0", "lw a0,x | li a0,1"])
def test_the_linker_may_reach_a_symbol_through_the_global_pointer(access):
    before, after = f"mv gp,a1 | {access} | ret", f"{access} | mv gp,a1 | ret"
    assert riscv(before, before)
    assert not riscv(before, after)
    assert riscv(f".option norelax | {before}", f".option norelax | {after}")


def test_so_may_a_macro_that_names_small_data():
    for access, is_right in ("la $a0,x", False), ("lui $a0,%hi(x) | addiu $a0,%lo(x)", True):
        before, after = f"move $gp,$a1 | {access} | jr $ra", f"{access} | move $gp,$a1 | jr $ra"
        assert bool(mips(before, after, ".comm x,4\n", mode="reorder")) == is_right


@pytest.mark.parametrize(
    "body",
    [
        "jal g | move $t0,{} | jr $s0 | nop | g: lwl $t0,1($a1) | nop | jr $ra | move $v0,$t0",
        "jal g | nop | lwl $t0,1($a1) | nop | jr $s0 | move $v0,$t0 | g: jr $ra | move $t0,{}",
    ],
)
def test_what_a_partial_load_keeps_may_come_from_another_function_in_the_file(body):
    before, after = (f"move $s0,$ra | {body.format(source)}" for source in ("$a0", "$a2"))
    assert mips(before, before, abi=True)
    assert not mips(before, after, abi=True)
