"""Which accesses may change places, under each memory model."""

import pytest
from support.verifying import riscv, source

import pysched

MODELS = ("ordered", "plain", "noalias")
RODATA = ".section .rodata\nlimit: .Lshared: .word 5\n.Lk: .word 5\n.data\ncount: .word 5\n"


def framed(body):
    return f"addi sp,sp,-16 | {body} | addi sp,sp,16 | ret"


def swapped(first, second, prefix="nop"):
    return framed(f"{prefix} | {first} | {second}"), framed(f"{prefix} | {second} | {first}")


# Each case, with the weakest promise under which it is right.
CASES = {
    "two loads": (swapped("lw a0,0(a2)", "lw a1,0(a3)"), "plain"),
    "neighbouring stores": (swapped("sw a0,0(a2)", "sw a1,4(a2)"), "plain"),
    "overlapping stores": (swapped("sw a0,0(a2)", "sb a1,3(a2)"), None),
    "two pointers": (swapped("sw a0,0(a2)", "lw a1,0(a3)"), "noalias"),
    "a pointer and its copy": (
        swapped("sw a0,0(a2)", "lw a1,0(a3)", "add a3,a2,a4 | bltz a0,1f | 1: nop"),
        None,
    ),
    "a loaded pointer": (swapped("sw a0,0(a2)", "lw a1,0(a3)", "lw a3,0(a4)"), None),
    "frame slots": (swapped("sw a0,0(sp)", "lw a1,4(sp)"), "ordered"),
    "one frame slot": (swapped("sh a0,6(sp)", "lw a1,4(sp)"), None),
    "private frame and pointer": (swapped("sw a0,0(a2)", "lw a1,4(sp)"), "ordered"),
    "escaped frame and pointer": (
        swapped("sw a0,0(a2)", "lw a1,4(sp)", "sw sp,0(a4) | lw a2,0(a5)"),
        None,
    ),
    "a save and a pointer": (
        swapped("sw a0,0(a2)", "lw s1,12(sp)", "sw s1,12(sp) | sw sp,0(a4)"),
        "ordered",
    ),
    "an outgoing argument": (swapped("sw a0,0(sp)", "call g"), None),
    "a literal": (swapped("sw a0,0(a2)", "lw a1,%lo(.Lk)(t0)", "lui t0,%hi(.Lk)"), "ordered"),
    "an indexed literal and an escaped frame": (
        swapped(
            "sw a0,0(sp)", "lw a1,%lo(.Lk)(t0)", "sw sp,0(a4) | lui t0,%hi(.Lk) | add t0,t0,a2"
        ),
        "plain",
    ),
    "half a literal's address and an escaped frame": (
        swapped("sw a0,0(sp)", "lw a1,%lo(.Lk)(t0)", "sw sp,0(a4) | add t0,t0,a2"),
        None,
    ),
    "a named constant": (
        swapped("sw a0,0(a2)", "lw a1,%lo(limit)(t0)", "lui t0,%hi(limit)"),
        None,
    ),
    "a named constant, by its anchor": (
        swapped("sw a0,0(a2)", "lw a1,%lo(.Lshared)(t0)", "lui t0,%hi(.Lshared)"),
        None,
    ),
    "the caller's frame": (swapped("lw a0,16(sp)", "lw a1,20(sp)"), "plain"),
    "slots of an escaped frame": (swapped("sw a0,0(sp)", "sw a1,4(sp)", "sw sp,0(a4)"), "plain"),
    "a frame that was given up": (
        swapped("sw a0,0(sp)", "sw a1,4(sp)", "addi sp,sp,32 | addi sp,sp,-32"),
        "plain",
    ),
    "a store of ra that saves nothing": (
        swapped("sw ra,12(sp)", "lw a1,0(a2)", "sw sp,0(a4) | lw a2,0(a5)"),
        None,
    ),
    "a variable": (swapped("sw a0,0(a2)", "lw a1,%lo(count)(t0)", "lui t0,%hi(count)"), None),
    "a speculated load": (
        ("beqz a2,1f | lw a0,0(a2) | 1: ret", "lw t0,0(a2) | beqz a2,1f | mv a0,t0 | 1: ret"),
        None,
    ),
    "a speculated frame load": (
        (
            framed("beqz a2,1f | lw a0,0(sp) | 1: nop"),
            framed("lw t0,0(sp) | beqz a2,1f | mv a0,t0 | 1: nop"),
        ),
        "ordered",
    ),
    "a store sunk into both paths": (
        (
            "sw a0,0(a2) | lw a1,4(a2) | beqz a3,1f | ret | 1: li a0,0 | ret",
            "lw a1,4(a2) | beqz a3,1f | sw a0,0(a2) | ret | 1: sw a0,0(a2) | li a0,0 | ret",
        ),
        "plain",
    ),
    "a store sunk into one path": (
        ("sw a0,0(a2) | beqz a3,1f | ret | 1: ret", "beqz a3,1f | sw a0,0(a2) | ret | 1: ret"),
        None,
    ),
    "a narrower load": (("lw a0,0(a2) | ret", "lh a0,0(a2) | ret"), None),
    "below the stack pointer": (
        (framed("lw a0,0(sp)"), "addi sp,sp,-16 | addi sp,sp,16 | lw a0,-16(sp) | ret"),
        None,
    ),
    "below it, through a pointer": (
        (
            framed("add t0,sp,a2 | lw a0,0(t0)"),
            "addi sp,sp,-16 | add t0,sp,a2 | addi sp,sp,16 | lw a0,0(t0) | ret",
        ),
        None,
    ),
    "an endless loop, rotated": (
        (
            "1: sw a0,0(a2) | sw a1,0(a3) | j 1b",
            "sw a0,0(a2) | 1: sw a1,0(a3) | sw a0,0(a2) | j 1b",
        ),
        "ordered",
    ),
    "an endless loop, changed": (
        ("1: sw a0,0(a2) | addi a0,a0,1 | j 1b", "1: sw a0,0(a2) | addi a0,a0,2 | j 1b"),
        None,
    ),
}


@pytest.mark.parametrize("memory", MODELS)
@pytest.mark.parametrize("case", CASES)
def test_accesses_move_only_as_far_as_the_model_allows(case, memory):
    bodies, weakest = CASES[case]
    is_right = weakest is not None and MODELS.index(memory) >= MODELS.index(weakest)
    verdict = riscv(*bodies, RODATA, abi=True, memory=memory)
    is_past_branch = case == "a pointer and its copy" and memory != "ordered"
    refusal = "not proved" if is_past_branch else "differs"
    assert verdict.status == ("proved" if is_right else refusal)


@pytest.mark.parametrize(
    ("first", "second", "is_right"),
    [
        ("lw a0,0(a2)", "lw s1,12(sp)", True),
        ("sw a0,0(a2)", "lw s1,12(sp)", False),
        ("lw a0,0(a2)", "lw s1,12(sp) | addi s1,s1,1", False),
        ("lw a0,0(a2)", "lw a1,12(sp)", False),
    ],
)
def test_without_the_abi_a_restore_passes_only_loads(first, second, is_right):
    bodies = swapped(first, second, "sw s1,12(sp) | sw sp,0(a4)")
    assert bool(riscv(*bodies)) == is_right


def test_a_frame_pointer_at_a_call_lets_the_frame_escape_unless_the_abi_holds():
    prefix = "sw ra,12(sp) | sw s0,8(sp) | mv s0,sp | call g"
    bodies = (
        body.replace("addi sp,sp,16", "lw s0,8(sp) | lw ra,12(sp) | addi sp,sp,16")
        for body in swapped("sw a0,0(sp)", "sw a1,4(sp)", prefix)
    )
    before, after = bodies
    assert riscv(before, after, abi=True)
    assert not riscv(before, after)


def test_a_frame_that_is_open_at_the_end_of_a_function_escapes_for_the_scheduler_too():
    before = source(
        ".globl f,g | f: addiu $sp,$sp,-16 | lhu $8,0($2) | move $5,$2 | lb $5,4($sp)"
        " | addiu $8,$5,12 | g: syscall | addiu $sp,$sp,16 | jr $31"
    )
    after = pysched.schedule(before, target="r3000a").text
    assert after.index("lhu") < after.index("lb")
    assert pysched.verify(before, after, target="r3000a")


@pytest.mark.parametrize("between", ["fence", "call g"])
def test_a_slot_below_the_stack_pointer_may_outlast_a_barrier_or_a_call(between):
    rest = f"{between} | lw a1,-4(sp) | jr s1"
    before = f"mv s1,ra | sw a0,-4(sp) | lw a2,-4(sp) | {rest}"
    assert riscv(before, f"mv s1,ra | sw a0,-4(sp) | mv a2,a0 | {rest}", "g: ret\n")
    assert not riscv(before, f"mv s1,ra | mv a2,a0 | {rest}", "g: ret\n")
    assert not riscv(before, f"mv s1,ra | sw a1,-4(sp) | mv a2,a0 | {rest}", "g: ret\n")


@pytest.mark.parametrize(
    ("base", "is_right"),
    [
        ("lui t0,%hi(.Lk)", True),
        ("lui t0,%hi(.Lk) | slli t0,t0,4", False),
        ("lui t0,%hi(.Lk) | xori t0,t0,4", False),
        ("addi t0,zero,%lo(.Lk)", False),
        ("auipc t0,%pcrel_hi(.Lk)", False),
        ("lui t0,%tprel_hi(.Lk)", False),
    ],
)
def test_only_its_own_upper_half_leads_to_a_literal(base, is_right):
    bodies = swapped("sw a0,0(a2)", "lw a1,%lo(.Lk)(t0)", base)
    assert bool(riscv(*bodies, RODATA)) == is_right


@pytest.mark.parametrize(("offset", "is_right"), [(4, True), (1, False)])
def test_a_new_load_from_the_frame_must_be_aligned(offset, is_right):
    after = framed(f"sw a0,8(sp) | lw t0,{offset}(sp) | li t0,1")
    assert bool(riscv(framed("sw a0,8(sp) | li t0,1"), after)) == is_right


def test_a_store_that_nothing_reads_stays():
    before = framed("sw a0,0(sp) | lw a1,0(sp) | sw a2,0(sp)")
    assert riscv(before, framed("mv a1,a0 | sw a2,0(sp)"))
    assert not riscv(before, framed("sw a0,0(sp) | lw a1,0(sp)"))
    assert not riscv(before, framed("mv a1,a0"))
