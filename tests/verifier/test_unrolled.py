"""Loops whose tests have been dropped, moved or replaced."""

import pytest
from support.verifying import function, riscv

import pysched

STEP = "lw t0,{}(a1) | add a0,a0,t0"
LOOP = f"1: {STEP.format(0)} | addi a1,a1,4 | bne a1,a2,1b"
TWICE = f"{STEP.format(0)} | {STEP.format(4)} | addi a1,a1,8"
THRICE = f"{STEP.format(0)} | {STEP.format(4)} | {STEP.format(8)} | addi a1,a1,12"
ROUNDS = (
    f"sub t1,a2,a1 | andi t2,t1,7 | sub t3,a2,t2 | beq t1,t2,1f | 2: {TWICE} | bne a1,t3,2b"
    " | beq t3,a2,3f"
)
BELOW = LOOP.replace("bne", "bltu")
NARROW = "lw t0,0(a3) | addiw a1,a1,1"
CULL = "beqz t0,4f | sw t0,0(a3) | 4:"
SCALED = "slli a2,a2,2 | add a2,a2,a1"
LESS = "1: sw a0,0(a3) | addi a1,a1,1 | slt t0,a1,a2 | bnez t0,1b"
PAIRS = (
    "andi t2,a2,1 | beq a2,t2,1f | sub t3,a2,t2 | 2: sw a0,0(a3) | sw a0,0(a3) | addi a1,a1,2"
    " | bne a1,t3,2b | beq t3,a2,3f"
)
COPIED = "addiw a4,a1,1 | lw t0,0(a3) | bge a1,a5,{0}f | sw t0,4(a3) | {0}: sext.w a1,a4"
BYTES = "mv a1,sp | addi a2,sp,16 | 1: {} | bne a1,a2,1b | addi sp,sp,16 | ret"
BUFFER = "beqz a1,3f | addi sp,sp,-64 | mv a3,sp | add a1,a1,a3"
BYTE, CLAMP = "lbu t0,0(a3) | addi a3,a3,1", "beqz t0,{0}f | 6: li t0,16 | {0}: sb t0,0(a4)"
FAR = " | ".join(["beqz a4,5f | sw a0,0(a4) | 5:"] * 4 + ["lw t0,0(a4)"] * 250)

# Each has an original, a right version of it, and changes that make that wrong.
CASES = {
    "a remainder loop": (
        f"{LOOP} | ret",
        f"{ROUNDS} | {LOOP} | 3: ret",
        [
            ("andi t2,t1,7", "andi t2,t1,3"),
            ("beq t1,t2,1f", "nop"),
            ("beq t3,a2,3f", "nop"),
            ("beq t3,a2,3f", "j 3f"),
            ("lw t0,4(a1)", "lw t0,8(a1)"),
            ("bne a1,t3,2b", "blt a1,t3,2b"),  # only where the pointer crosses the sign bit
            ("andi t2,t1,7", "andi t2,t1,256 | bnez t2,3f | andi t2,t1,7"),  # from 64 trips
        ],
    ),
    "a count from zero": (
        f"li a1,0 | {LOOP} | ret",
        f"li a1,0 | {ROUNDS} | {LOOP} | 3: ret",
        [("sub t1,a2,a1", "addi t1,a2,-4")],
    ),
    "a limit that is scaled from a count": (
        f"slli a2,a3,2 | add a2,a2,a1 | {LOOP} | ret",
        f"slli a2,a3,2 | add a2,a2,a1 | {ROUNDS} | {LOOP} | 3: ret",
        [("beq t1,t2,1f", "beqz t1,1f")],
    ),
    "a count with a bound": (
        f"andi a3,a3,124 | beqz a3,3f | add a2,a1,a3 | {LOOP} | 3: ret",
        f"andi a3,a3,124 | beqz a3,3f | add a2,a1,a3 | {ROUNDS} | {LOOP} | 3: ret",
        [("beq t3,a2,3f", "j 3f")],
    ),
    "a test of order": (
        f"{BELOW} | ret",
        f"bgeu a1,a2,1f | {ROUNDS} | {BELOW} | 3: ret",
        [("bgeu a1,a2,1f", "nop"), ("bgeu a1,a2,1f", "bge a1,a2,1f")],
    ),
    "a narrow counter": (
        f"1: {NARROW} | bne a1,a2,1b | ret",
        "subw t1,a2,a1 | andi t2,t1,1 | subw t3,a2,t2 | beq t1,t2,1f"
        " | 2: lw t0,0(a3) | lw t0,0(a3) | addiw a1,a1,2 | bne a1,t3,2b | beq t3,a2,3f"
        f" | 1: {NARROW} | bne a1,a2,1b | 3: ret",
        [("subw t3", "sub t3"), ("addiw a1,a1,2", "addi a1,a1,2"), ("beq t3,a2,3f", "beqz t2,3f")],
    ),
    "a constant distance": (
        f"addi a2,a1,1200 | beqz a3,4f | {LOOP} | 4: ret",
        f"addi a2,a1,1200 | beqz a3,4f | 1: {THRICE} | bne a1,a2,1b | 4: ret",
        [("a1,1200", "a1,1212"), ("bne", "bltu")],
    ),
    "the length of an array": (
        f"la a1,v | la a2,v+1200 | {LOOP} | ret",
        f"la a1,v | la a2,v+1200 | 1: {THRICE} | bne a1,a2,1b | ret",
        [(THRICE, f"{THRICE} | {THRICE} | {THRICE}")],
    ),
    "a million trips": (
        f"li a1,0 | li a2,4000000 | {BELOW} | ret",
        f"li a1,0 | li a2,4000000 | 1: {TWICE} | bltu a1,a2,1b | ret",
        [(TWICE, THRICE)],
    ),
    "a limit from an outer counter": (
        f"li a3,0 | mv a4,a5 | 2: slli a2,a3,2 | add a2,a2,a5 | addi a2,a2,64 | mv a1,a4 | {LOOP}"
        " | addi a3,a3,1 | addi a4,a4,4 | bne a3,a6,2b | ret",
        "li a3,0 | mv a4,a5 | 2: slli a2,a3,2 | add a2,a2,a5 | addi a2,a2,64 | mv a1,a4"
        f" | 1: {TWICE} | bne a1,a2,1b | addi a3,a3,1 | addi a4,a4,4 | bne a3,a6,2b | ret",
        [(TWICE, THRICE)],
    ),
    "inside a loop with no end": (
        f"5: mv a1,a4 | {LOOP} | sw a0,0(a4) | j 5b",
        f"5: mv a1,a4 | {ROUNDS} | {LOOP} | 3: sw a0,0(a4) | j 5b",
        [("lw t0,4(a1)", "lw t0,8(a1)"), ("sw a0,0(a4)", "")],
    ),
    "no loop left": (
        f"addi a2,a1,12 | {LOOP} | ret",
        f"{THRICE} | ret",
        [(THRICE, TWICE), ("ret", f"{STEP.format(0)} | ret")],
    ),
    "every test kept": (
        "1: lw t0,0(a1) | addi a1,a1,4 | bnez t0,1b | ret",
        "1: lw t0,0(a1) | addi a1,a1,4 | beqz t0,2f | lw t0,0(a1) | addi a1,a1,4 | bnez t0,1b"
        " | 2: ret",
        [("beqz t0,2f", "nop")],
    ),
    "an early test": (
        f"1: lw t0,0(a1) | {CULL} addi a1,a1,4 | bne a1,a2,1b | ret",
        f"j 2f | 1: {CULL} 2: lw t0,0(a1) | addi a1,a1,4 | bne a1,a2,1b | {CULL} ret",
        [("bne a1,a2", "bne a1,a4"), ("bne", "bltu"), (f"{CULL} ret", "ret")],
    ),
    "an early test of a scaled count": (
        f"{SCALED} | 1: lw t0,0(a1) | {CULL} addi a1,a1,4 | bne a1,a2,1b | ret",
        f"{SCALED} | lw t0,0(a1) | addi a1,a1,4 | beq a1,a2,2f"
        f" | 1: {CULL} lw t0,0(a1) | addi a1,a1,4 | bne a1,a2,1b | 2: {CULL} ret",
        [("beq a1,a2,2f", "bgeu a1,a2,2f"), ("slli a2,a2,2", "slli a2,a2,3")],
    ),
    "a comparison that waits in a register": (
        f"li a1,0 | {LESS} | ret",
        f"li a1,0 | blez a2,1f | {PAIRS} | {LESS} | 3: ret",
        [("blez a2,1f", "nop"), ("beq a2,t2,1f", "nop")],
    ),
    "a guard that repeats a test": (
        f"li a1,0 | slt t0,a1,a2 | beqz t0,3f | {LESS} | 3: ret",
        f"li a1,0 | slt t0,a1,a2 | beqz t0,3f | beqz t0,1f | {PAIRS} | {LESS} | 3: ret",
        [("beqz t0,3f", "nop"), ("beq a2,t2,1f", "nop")],
    ),
    "a narrow counter that is copied": (
        f"li a1,0 | blez a2,3f | 1: {COPIED.format(4)} | bne a1,a2,1b | 3: ret",
        "li a1,0 | blez a2,3f | subw t1,a2,a1 | andi t2,t1,1 | beq t1,t2,1f | subw t3,a2,t2"
        f" | 2: {COPIED.format(4)} | {COPIED.format(5)} | bne a1,t3,2b | beq t3,a2,3f"
        f" | 1: {COPIED.format(4)} | bne a1,a2,1b | 3: ret",
        [("subw t3", "sub t3"), ("beq t1,t2,1f", "nop")],
    ),
    "a buffer in the frame": (
        "addi sp,sp,-16 | " + BYTES.format(f"{STEP.format(0)} | addi a1,a1,4"),
        "addi sp,sp,-16 | " + BYTES.format(TWICE),
        [(TWICE, THRICE), ("addi a2,sp,16", "addi a2,sp,8")],
    ),
    "a test that is far from the loop": (
        f"andi t1,a2,7 | bnez t1,3f | {FAR} | li a1,0 | {LOOP} | 3: ret",
        f"andi t1,a2,7 | bnez t1,3f | {FAR} | li a1,0 | 1: {TWICE} | bne a1,a2,1b | 3: ret",
        [(TWICE, THRICE), ("bnez t1,3f", "nop")],
    ),
    "a count that is its own remainder": (
        f"andi a3,a3,3 | addi a3,a3,8 | add a2,a1,a3 | {LOOP} | ret",
        "andi a3,a3,3 | addi a3,a3,8 | add a2,a1,a3 | andi t1,a3,3 | sub t1,a3,t1 | li t2,8"
        f" | bne t1,t2,3f | {LOOP} | 3: ret",
        [("andi t1,a3,3", "andi t1,a3,1"), ("li t2,8", "li t2,0"), ("a3,a3,8", "a3,a3,9")],
    ),
    "two ways into a pipelined loop": (
        f"beqz a6,5f | sw a0,0(a6) | 5: {BUFFER} | 1: {BYTE} | {CLAMP.format(4)} | bne a1,a3,1b"
        " | addi sp,sp,64 | 3: ret",
        f"beqz a6,5f | sw a0,0(a6) | {BUFFER} | {BYTE} | beq a1,a3,2f | beqz t0,4f | j 6f"
        f" | 5: {BUFFER} | {BYTE} | beq a3,a1,2f | 1: {CLAMP.format(4)} | {BYTE} | bne a1,a3,1b"
        f" | 2: {CLAMP.format(7)} | addi sp,sp,64 | 3: ret",
        [("beq a1,a3,2f", "nop"), ("beq a3,a1,2f", "nop"), ("j 6f", "j 4f")],
    ),
    "a loop that never runs": (
        f"li a2,0 | beqz a2,2f | {LOOP} | 2: ret",
        f"li a2,0 | beqz a2,2f | {TWICE} | 2: ret",
        [("beqz", "bnez")],
    ),
}


def verify(before, after, case):
    target = "rocket-rv64" if "narrow" in case else "rocket-rv32"
    return pysched.verify(function(before), function(after), target=target, abi=True)


@pytest.mark.parametrize("case", CASES)
def test_it_is_proved_for_every_count_and_its_faults_are_found(case):
    before, after, faults = CASES[case]
    verdict = verify(before, after, case)
    assert verdict, verdict.diagnostics[0]
    assert not verdict.bounded
    for right, wrong in faults:
        assert right in after
        assert not verify(before, after.replace(right, wrong), case), wrong


@pytest.mark.parametrize("size", [404, 402, 0x7FFFFFFC])
def test_a_constant_count_must_be_a_multiple_of_the_factor(size):
    start = f"li a2,{size} | add a2,a2,a1"
    is_right = size % 4 != 0  # it never ends
    after = f"{start} | 1: {TWICE} | bne a1,a2,1b | ret"
    assert bool(riscv(f"{start} | {LOOP} | ret", after, abi=True)) == is_right


@pytest.mark.parametrize("end", ["%hi(v) | addi a2,a2,%lo(v+1200)", "%hi(w) | addi a2,a2,%lo(w)"])
def test_only_matching_halves_of_one_symbol_give_a_count(end):
    start = f"lui a1,%hi(v) | addi a1,a1,%lo(v) | lui a2,{end}"
    after = f"{start} | 1: {THRICE} | bne a1,a2,1b | ret"
    assert not riscv(f"{start} | {LOOP} | ret", after, abi=True)


def test_a_store_may_lag_round_a_pipelined_loop_in_plain_memory():
    early, late = "lw t1,0(a2) | addi a2,a2,4", "sb t1,0(a0) | lb a1,0(a1)"
    before = f"1: {early} | {late} | bne a2,a3,1b | ret"
    after = f"{early} | beq a2,a3,2f | 1: {late} | {early} | bne a2,a3,1b | 2: {late} | ret"
    assert riscv(before, after, memory="plain")
    assert not riscv(before, after.replace(late, "lb a1,0(a1) | sb t1,0(a0)", 1), memory="plain")


def test_every_case_of_a_switch_is_proved_where_a_loop_is_unrolled():
    loop = "addi a2,a1,64 | 1: {} | bne a1,a2,1b | ret"
    cases = "jr a5 | .La: li a0,1 | j 2f | .Lb: li a0,2 | 2: "
    table = ".section .rodata\n.word .La, .Lb\n"
    before = cases + loop.format(f"{STEP.format(0)} | addi a1,a1,4")
    after = cases + loop.format(TWICE)
    assert riscv(before, after, table, scratch="t0")
    for right, wrong in (("a0,1", "a0,3"), ("a0,2", "a0,3"), (TWICE, THRICE)):
        assert not riscv(before, after.replace(right, wrong), table, scratch="t0")


def test_a_label_outlives_its_last_use():
    before = "li a1,1 | bnez a1,1f | la a0,.Lk | 1: ret"
    tail = ".section .rodata\n.Lk: .word 5\n"
    assert riscv(before, "li a1,1 | ret", tail)
    assert not riscv(before.replace("bnez", "beqz"), "li a1,1 | ret", tail)


def test_a_new_loop_may_never_end():
    assert not riscv("sw a0,0(a1) | ret", "1: bnez a2,1b | sw a0,0(a1) | ret", abi=True)


def test_equal_code_that_is_beyond_the_proof_is_not_said_to_differ():
    rounds = ROUNDS.replace("andi t2,t1,7", "slli t2,t1,29 | srli t2,t2,29")
    assert riscv(f"{LOOP} | ret", f"{rounds} | {LOOP} | 3: ret", abi=True).status == "not proved"


def test_an_unrolled_loop_differs_if_some_input_shows_it():
    after = f"{ROUNDS} | {LOOP} | 3: ret".replace("lw t0,4(a1)", "lw t0,8(a1)")
    assert riscv(f"{LOOP} | ret", after, abi=True).status == "differs"


@pytest.mark.parametrize(
    ("upper", "is_address"),
    [("lui $5,%hi(v+32)", True), ("li $5,%hi(v+32)", False), ("li $5,%hi(v+32); sll $5,2", False)],
)
def test_an_upper_half_must_be_in_its_place(upper, is_address):
    start = f"f: lui $4,%hi(v); addiu $4,%lo(v); {upper}; addiu $5,%lo(v+32); 1: "
    trip, end = "sw $2,0($4); addiu $4,4; ", "bne $4,$5,1b; jr $31\n"
    verdict = pysched.verify(start + trip + end, start + 2 * trip + end, target="r3000a")
    assert bool(verdict) == is_address


def test_a_slot_that_only_an_impossible_path_reads():
    tail = "li t1,1 | bnez t1,2f | {} | 2: addi sp,sp,16 | ret"
    loop = "li t2,2 | 1: sw a1,0(a2) | addi a2,a2,4 | addi t2,t2,-1 | bnez t2,1b"
    before = f"addi sp,sp,-16 | sw a1,0(sp) | {loop} | " + tail.format("lw a0,0(sp)")
    after = "addi sp,sp,-16 | sw a1,0(a2) | sw a1,4(a2) | " + tail.format("mv a0,a1")
    assert riscv(before, after, abi=True)
    assert not riscv(before.replace("li t1,1", "mv t1,a3"), after, abi=True)
