"""Changes that keep every value in sight, or seem to, and still break the contract."""

import pytest
from support.verifying import source

import pysched

RISCV, MIPS = "rocket-rv32", "r3000a"
SWAP = {"addi a1,a1,1|addi a2,a2,1": "addi a2,a2,1|addi a1,a1,1"}
# Each has a target, a text, the replacements that spoil it, and any further promises.
# fmt: off
ALWAYS = {
    "code behind a raw word": (
        RISCV,
        ".globl f|f: j .L2|.L1: .word 0xb|addi a0,a0,1|.L2: ret|.data|.word .L1",
        {"a0,1": "a0,2"},
    ),
    "an anchor whose address is taken": (
        RISCV,
        ".globl f|f: li a1,1|.L1: auipc a0,%pcrel_hi(x)|addi a0,a0,%pcrel_lo(.L1)|ret|.data|"
        ".word .L1",
        {"li a1,1|": "", "ret": "li a1,1|ret"},
    ),
    "a literal with a global alias": (
        RISCV,
        ".globl f|f: lui a5,%hi(.LC0)|lw a0,%lo(.LC0)(a5)|lw a1,0(a1)|ret|.section .rodata|"
        ".LC0: .word 1|.globl v|.set v,.LC0",
        {"lw a0,%lo(.LC0)(a5)|lw a1,0(a1)": "lw a1,0(a1)|lw a0,%lo(.LC0)(a5)"},
    ),
    "a load from beyond a literal": (
        RISCV,
        ".globl f|f: lui a5,%hi(.LC0+4096)|lw a0,%lo(.LC0)(a5)|lw a1,0(a1)|ret|.section .rodata|"
        ".LC0: .word 1",
        {"lw a0,%lo(.LC0)(a5)|lw a1,0(a1)": "lw a1,0(a1)|lw a0,%lo(.LC0)(a5)"},
    ),
    "a delay left as dead code": (
        RISCV,
        "f: li a1,1|.L1: addi a0,a0,-1|bnez a0,.L1|ret",
        {".L1: addi a0,a0,-1|bnez a0,.L1|ret":
         ".L3: addi a0,a0,-1|beqz a0,.L4|j .L3|.L4: ret|.L1: addi a0,a0,-1|bnez a0,.L1"},
    ),
    "a delay that shifts": (
        MIPS,
        ".set noreorder|f: nop|.L1: move $2,$4|srl $4,$4,1|bnez $2,.L1|nop|jr $31|nop",
        {"srl $4,$4,1|bnez $2,.L1|nop": "bnez $2,.L1|srl $4,$4,1"},
    ),
    "a delay in two pieces": (
        MIPS,
        ".set noreorder|f: b .L1|nop|.L3: b .L1|nop|.L2: jr $31|nop|.L1: move $2,$4|"
        "addiu $4,$4,-1|bnez $2,.L3|nop|b .L2|nop",
        {"addiu $4,$4,-1|bnez $2,.L3|nop": "bnez $2,.L3|addiu $4,$4,-1"},
    ),
    "a delay that counts through a pointer": (
        MIPS,
        ".set noreorder|f: li $3,1|.L1: lw $2,0($4)|nop|addiu $3,$2,-1|sw $3,0($4)|bnez $2,.L1|"
        "nop|jr $31|nop",
        {"sw $3,0($4)|bnez $2,.L1|nop": "bnez $2,.L1|sw $3,0($4)"},
    ),
    "a delay that counts in a variable": (
        MIPS,
        ".set noreorder|f: li $5,1|.L1: lui $3,%hi(n)|lw $2,%lo(n)($3)|nop|addiu $6,$2,-1|"
        "sw $6,%lo(n)($3)|bnez $2,.L1|nop|jr $31|nop",
        {"sw $6,%lo(n)($3)|bnez $2,.L1|nop": "bnez $2,.L1|sw $6,%lo(n)($3)"},
    ),
    "a delay that counts in floating point": (
        RISCV,
        "f: li a1,1|.L1: flt.s a0,fa0,fa2|fadd.s fa0,fa0,fa1|addi a2,a2,1|bnez a0,.L1|ret",
        {"fadd.s fa0,fa0,fa1|addi a2,a2,1": "addi a2,a2,1|fadd.s fa0,fa0,fa1"},
    ),
    "a delay that counts in a pair of floating-point registers": (
        "mips1",
        ".set noreorder|f: li $2,1|.L1: c.lt.d $f0,$f4|add.d $f0,$f0,$f2|addiu $3,$3,1|bc1t .L1|"
        "nop|jr $31|nop",
        {"addiu $3,$3,1|bc1t .L1|nop": "bc1t .L1|addiu $3,$3,1"},
    ),
    **{
        f"a code address in a variable, loaded {how}": (
            RISCV,
            f".globl f,g,h|f: la t0,.L1|lui t1,%hi(v+8)|sw t0,%lo(v+8)(t1)|ret|g: {load}|"
            "addi t0,t0,4|sw t0,0(a0)|ret|h: lw t0,0(a0)|jr t0|.L1: addi a1,a1,1|addi a2,a2,1|ret|"
            ".data|v: .word 0,0,0",
            SWAP,
        )
        for how, load in {
            "by name": "lui t1,%hi(v+8)|lw t0,%lo(v+8)(t1)",
            "through a pointer": "la t1,v|lw t0,8(t1)",
            "with an index": "la t1,v|addi t1,t1,4|add t1,t1,a1|lw t0,4(t1)",
        }.items()
    },
    "a delay with a barrier": (
        MIPS,
        ".set noreorder|f: li $5,1|.L1: mfc0 $3,$12|move $2,$4|addiu $4,$4,-1|bnez $2,.L1|nop|"
        "jr $31|nop",
        {"addiu $4,$4,-1|bnez $2,.L1|nop": "bnez $2,.L1|addiu $4,$4,-1"},
    ),
    "a nop that pads nothing after mflo": (
        MIPS,
        ".set noreorder|f: mflo $2|nop|sw $2,0($4)|sw $2,4($4)|jr $31|nop",
        {"nop|sw": "sw"},
    ),
    "a nop that pads nothing after a load": (
        MIPS,
        ".set noreorder|f: lw $2,0($4)|nop|sw $3,0($5)|jr $31|nop",
        {"nop|sw": "sw"},
    ),
    "the frame given up for a moment": (
        RISCV,
        "f: addi sp,sp,-16|sw a0,0(sp)|lw a1,0(sp)|addi sp,sp,16|ret",
        {"lw a1": "addi sp,sp,16|addi sp,sp,-16|lw a1"},
    ),
    "a value kept in the stack pointer": (
        RISCV,
        "f: addi a0,a0,1|li a1,0|ret",
        {"addi a0,a0,1": "mv a1,sp|addi sp,a0,1|mv a0,sp|mv sp,a1"},
    ),
    "a value kept in a kernel register": (
        MIPS,
        ".set noreorder|f: addiu $2,$4,1|li $3,0|jr $31|nop",
        {"addiu $2,$4,1": "move $3,$26|addiu $26,$4,1|move $2,$26|move $26,$3"},
    ),
    "a value kept in a reserved register": (
        RISCV,
        "f: addi a0,a0,1|li t6,0|ret",
        {"addi a0,a0,1": "addi t6,a0,1|mv a0,t6"},
        {"reserve": "t6"},
    ),
    "a reserved register renamed": (
        RISCV,
        "f: addi t6,a0,1|sw t6,0(a1)|li t6,0|li a0,0|ret",
        {"addi t6,a0,1|sw t6": "addi a0,a0,1|sw a0"},
        {"reserve": "t6"},
    ),
    "an unknown branch to an offset": (
        RISCV,
        "f: beqi a0,1,.+8|addi a1,a1,1|addi a2,a2,1|ret",
        SWAP,
    ),
    "a string that runs": (
        RISCV,
        'f: .ascii "c\\004\\005\\000"|addi a1,a1,1|addi a2,a2,1|ret',
        SWAP,
    ),
    "a pinned instruction": (
        RISCV,
        "f: li a2,1 # pysched: pin|li a1,1|ret",
        {"li a1,1|": "", "f:": "f: li a1,1|"},
    ),
    "growth before an origin": (
        RISCV,
        ".globl f,g,h|f: li a0,1|ret|g: ret|.org 12|h: ret",
        {"li a0,1": "li a0,2|li a0,1"},
    ),
    "a size in a common block": (
        RISCV,
        ".globl f|f: mv a2,a1|mv a2,a1|ret|.Le:|.comm buf,.Le-f",
        {"mv a2,a1|": ""},
    ),
    "a size stored in the code": (
        RISCV,
        ".globl f|t: .word .Le-t|f: mv a2,a1|mv a2,a1|ret|.Le:",
        {"mv a2,a1|": ""},
    ),
    "an offset from data": (
        RISCV,
        ".globl f|g: j .Lt+8|.Lt: .word 0|f: addi a1,a1,1|addi a2,a2,1|ret",
        SWAP,
    ),
    "an offset from the end": (
        RISCV,
        ".globl f,g|g: j .Le-8|f: addi a1,a1,1|addi a2,a2,1|ret|.Le:",
        SWAP,
    ),
    "an offset into compressed code": (
        RISCV,
        ".option rvc|.globl f,g,h|g: j f+8|f: addi a1,a1,1|ret|h: addi a1,a1,1|addi a3,a3,1|"
        "addi a2,a2,1|ret",
        {"addi a3,a3,1|addi a2,a2,1": "addi a2,a2,1|addi a3,a3,1"},
    ),
    "an offset that is defined later": (
        RISCV,
        ".globl f,g|g: j f+N*2|f: addi a1,a1,1|addi a2,a2,1|ret|.equ N,2",
        SWAP,
    ),
    "a hint parted from its barrier": (
        RISCV,
        "f: slli x0,x0,31|ebreak|srai x0,x0,7|ret",
        {"ebreak|": "ebreak|mv a0,a0|"},
    ),
    "a frame left to the caller": (
        RISCV,
        "f: addi sp,sp,-16|sw a0,0(sp)|sw a1,4(sp)|ret",
        {"sw a0,0(sp)|sw a1,4(sp)": "sw a1,4(sp)|sw a0,0(sp)"},
    ),
    "a frame left to the next function": (
        RISCV,
        ".globl f,g|f: addi sp,sp,-16|sw a0,0(sp)|sw a1,4(sp)|g: sw sp,0(a2)|addi sp,sp,16|ret",
        {"sw a0,0(sp)|sw a1,4(sp)": "sw a1,4(sp)|sw a0,0(sp)"},
    ),
    "data parted by an instruction": (
        RISCV,
        "f: la a0,t|ret|t: .word -1|.word -1|.globl g|g: ret",
        {"-1|.word": "-1|nop|.word"},
    ),
    "a table that decodes": (
        RISCV,
        ".globl f|f: la a0,t|lw a0,0(a0)|ret|t: .word 0x00100593|.word 0x00200613|.word 0x8067",
        {".word 0x00100593|.word 0x00200613": ".word 0x00200613|.word 0x00100593"},
    ),
    "copies of a pointer at a taken label": (
        RISCV,
        "f: mv a1,a0|la a5,.L1|jr a5|.L1: sw a2,0(a0)|lw a3,0(a1)|mv a0,a3|ret",
        {"sw a2,0(a0)|lw a3,0(a1)": "lw a3,0(a1)|sw a2,0(a0)"},
        {"memory": "noalias"},
    ),
    "a sum made by a callee": (
        RISCV,
        ".globl f|f:addi sp,sp,-16|sw ra,12(sp)|la a1,run|call p|lw a5,0(a0)|lw ra,12(sp)|"
        "addi sp,sp,16|jr a5|p: addi a1,a1,4|sw a1,0(a0)|ret|run: addi a1,a1,1|addi a2,a2,1|ret",
        SWAP,
    ),
    "a sum that is returned": (
        RISCV,
        ".globl f|f:addi sp,sp,-16|sw ra,12(sp)|call p|sw a0,0(s1)|lw a5,0(s2)|jalr a5|"
        "lw ra,12(sp)|addi sp,sp,16|ret|p: la a0,run|addi a0,a0,4|ret|run: addi a1,a1,1|"
        "addi a2,a2,1|ret",
        SWAP,
    ),
    "a sum stored over a slot": (
        RISCV,
        ".globl f|f:addi sp,sp,-16|sw a0,0(sp)|la a1,run|addi a1,a1,4|mv a3,sp|sw a1,0(a3)|"
        "lw a1,0(sp)|addi sp,sp,16|jr a1|run: addi a1,a1,1|addi a2,a2,1|ret",
        SWAP,
    ),
    "a sum with the program counter": (
        RISCV,
        ".globl f|f:auipc a1,0|add a1,a1,a0|jr a1|.globl g|g: ret|.globl run|run: addi a1,a1,1|"
        "addi a2,a2,1|ret",
        SWAP,
    ),
    "a sum from a descriptor": (
        RISCV,
        ".globl f|f:la a1,t|lw a1,4(a1)|addi a1,a1,4|sw a1,0(a0)|lw a1,0(a0)|jr a1|"
        "run: addi a1,a1,1|addi a2,a2,1|ret|.data|t: .word 2,run",
        SWAP,
    ),
    "a sum in a system register": (
        RISCV,
        ".globl f|f:la a1,run|addi a1,a1,4|csrw mepc,a1|mret|.globl run|run: addi a1,a1,1|"
        "addi a2,a2,1|ret",
        SWAP,
    ),
    "a sum passed on the stack": (
        RISCV,
        ".globl f|f:la a1,run|addi a1,a1,4|sw a1,0(sp)|j g|.globl g|g: lw ra,0(sp)|ret|"
        "run: addi a1,a1,1|addi a2,a2,1|ret",
        SWAP,
    ),
    "a sum by an unknown instruction": (
        RISCV,
        ".globl f|f:la a1,run|sh2add a1,a0,a1|jr a1|run: addi a1,a1,1|addi a2,a2,1|ret",
        SWAP,
    ),
}
UNDER_ABI = {
    "a return to a label": (
        RISCV,
        ".globl f|f: li t3,1|la ra,.L1|ret|.L1: mv a0,t3|tail x",
        {"li t3,1": "li t3,2"},
    ),
    "a return through another register": (
        MIPS,
        ".set noreorder|.globl f|f: move $8,$31|li $2,5|jr $8|nop",
        {"li $2,5": "li $2,6"},
    ),
    "what an indirect callee reads": (
        RISCV,
        ".globl f|f:addi sp,sp,-16|sw ra,12(sp)|li t3,1|la a5,g|jalr a5|lw ra,12(sp)|"
        "addi sp,sp,16|ret|.type g,@function|g: mv a0,t3|ret",
        {"li t3,1": "li t3,2"},
    ),
    "what an indirect tail callee reads": (
        RISCV,
        ".globl f|f: li t3,1|la a5,g|jr a5|.type g,@function|g: mv a0,t3|ret",
        {"li t3,1": "li t3,2"},
    ),
    "what is held across an indirect call": (
        RISCV,
        ".globl f|f:addi sp,sp,-16|sw ra,12(sp)|li t3,1|la a5,g|jalr a5|add a0,a0,t3|"
        "lw ra,12(sp)|addi sp,sp,16|ret|.type g,@function|g: li a1,4|add a0,a0,a1|ret",
        {"li a1,4": "li t3,4|li a1,4"},
    ),
    "a jump to another function's label": (
        RISCV,
        ".globl f,g|f: li t3,1|la a5,.L1|jr a5|g: li t3,7|jr a0|.L1: mv a0,t3|ret",
        {"li t3,1": "li t3,2"},
    ),
    "a jump through a global table": (
        RISCV,
        ".globl f,g,t|f: li t3,1|jr a1|g: li t3,7|jr a0|.L1: mv a0,t3|ret|.data|t: .word .L1",
        {"li t3,1": "li t3,2"},
    ),
    "a jump out of a frame": (
        RISCV,
        ".globl f|f: addi sp,sp,-16|li a2,1|jr a0|.L1: li a2,0|addi sp,sp,16|ret|.data|"
        ".word .L1",
        {"li a2,1": "li a2,2"},
    ),
    "what an unknown instruction names": (
        RISCV,
        ".globl f|f: andn a0,a0,t3|ret",
        {"andn": "li t3,0|andn"},
    ),
    "what it names in a callee": (
        RISCV,
        ".globl f|f: li t3,1|j g|.type g,@function|g: andn a0,a0,t3|ret",
        {"t3,1": "t3,2"},
    ),
    "what a raw word may read": (
        RISCV,
        ".globl f|f: .word 0x01c5050b|ret",
        {".word": "li t3,0|.word"},
    ),
    "what a callee's barrier may read": (
        RISCV,
        ".globl f|f:addi sp,sp,-16|sw ra,12(sp)|li t0,1|call g|lw ra,12(sp)|addi sp,sp,16|ret|"
        "g: ecall|ret",
        {"li t0,1": "li t0,2"},
    ),
    "a save that is restored and read": (
        RISCV,
        ".globl f|f:addi sp,sp,-16|sw ra,12(sp)|sw s1,8(sp)|li s1,1|call g|lw s1,8(sp)|"
        "lw ra,12(sp)|addi sp,sp,16|ret|g: addi sp,sp,-16|sw s1,0(sp)|lw s1,0(sp)|mv a0,s1|"
        "addi sp,sp,16|ret",
        {"li s1,1": "li s1,2"},
    ),
    "a store into the caller's frame": (
        RISCV,
        ".globl f|f:addi sp,sp,-16|sw ra,12(sp)|sw s1,8(sp)|li s1,1|call g|lw s1,8(sp)|"
        "lw ra,12(sp)|addi sp,sp,16|ret|g: sw s1,0(sp)|ret",
        {"li s1,1": "li s1,2"},
    ),
    "a save that is read in part": (
        RISCV,
        ".globl f|f:addi sp,sp,-16|sw ra,12(sp)|sw s1,8(sp)|li s1,1|call g|lw s1,8(sp)|"
        "lw ra,12(sp)|addi sp,sp,16|ret|g: addi sp,sp,-16|sw s1,0(sp)|lbu a0,1(sp)|"
        "addi sp,sp,16|ret",
        {"li s1,1": "li s1,2"},
    ),
    "a wipe of a second result register": (
        RISCV,
        ".globl f|f: lw a1,0(a0)|add a0,a0,a1|li a1,0|ret",
        {"lw a1,0(a0)|add a0,a0,a1": "lw t1,0(a0)|add a0,a0,t1"},
    ),
    "a wipe by masking": (
        RISCV,
        ".globl f|f: lw t1,0(a0)|add a0,a0,t1|andi t1,t1,0|ret",
        {"andi t1,t1,0|": ""},
    ),
    "a wipe across blocks": (
        RISCV,
        ".globl f|f: li a5,0|beqz a0,.L1|addi a0,a0,1|.L1: mv a4,a5|ret",
        {"mv a4,a5|": ""},
    ),
    "a stack protector": (
        RISCV,
        ".globl f|f: lw a5,__stack_chk_guard|sw a5,0(a0)|ret",
        {"sw a5": "mv a4,a5|sw a4"},
    ),
    "what is read at an offset into a callee": (
        RISCV,
        ".globl f|f: li t3,1|j g+4|.type g,@function|g: li t3,0|mv a0,t3|ret",
        {"t3,1": "t3,2"},
    ),
    "a return that may go to a label": (
        RISCV,
        ".globl f|f: li t3,1|beqz a0,.L2|la ra,.L1|.L2: beqz a1,.L3|li a1,1|.L3: ret|"
        ".L1: mv a0,t3|tail x",
        {"t3,1": "t3,2"},
    ),
    "what is held across a callee's indirect jump": (
        RISCV,
        ".globl f|f: mv t4,ra|li t3,1|call g|mv a0,t3|jr t4|g: la a5,h|jr a5|"
        ".type h,@function|h: ret",
        {"h: ret": "h: li t3,0|ret"},
    ),
    "a wipe before an indirect jump": (
        RISCV,
        ".globl f|f: lw t3,0(a0)|sw t3,0(a1)|li t3,0|jr a2",
        {"li t3,0|": ""},
    ),
}
# fmt: on
CASES = ALWAYS | UNDER_ABI


@pytest.mark.parametrize(
    ("name", "abi"), [*((name, False) for name in ALWAYS), *((name, True) for name in CASES)]
)
def test_the_change_is_refused_and_the_original_proved(name, abi):
    target, text, replacements, *promises = CASES[name]
    options = dict(*promises, target=target, abi=abi)
    changed = text
    for old, new in replacements.items():
        changed = changed.replace(old, new, 1)
    assert pysched.verify(source(text), source(text), **options)
    assert not pysched.verify(source(text), source(changed), **options)


def test_a_branch_must_stay_in_range():
    text = ".set noreorder|f: beqz $4,.L1|nop|{}jr $31|nop|.L1: jr $31|nop"
    before, near, far = (source(text.format("move $2,$2|" * n)) for n in (0, 100, 33_000))
    assert pysched.verify(before, near, target=MIPS)
    assert pysched.verify(before, far, target=MIPS).status == "differs"


def test_code_after_cprestore_may_be_renamed():
    text = ".abicalls|.set noreorder|f: addiu $sp,$sp,-24|.cprestore 16|{}|jr $31|addiu $sp,$sp,24"
    before, after = (source(text.format(body)) for body in ("li $8,1|move $2,$8", "li $2,1"))
    assert pysched.verify(before, after, target=MIPS, abi=True)


@pytest.mark.parametrize("mode", ["relax", "norelax"])
@pytest.mark.parametrize(
    ("upper", "lower"),
    [("%hi(x)", "%lo(x)"), ("%tprel_hi(x)\nadd a0,a0,tp,%tprel_add(x)", "%tprel_lo(x)")],
)
def test_relaxation_would_lose_a_constant_between_the_halves_of_an_address(upper, lower, mode):
    start = f".option {mode}\nf:\nlui a0,{upper}\n"
    before = f"{start}addi a0,a0,{lower}\nlw a0,4(a0)\nret\n"
    after = f"{start}addi a0,a0,4\nlw a0,{lower}(a0)\nret\n"
    assert bool(pysched.verify(before, after, target="rocket-rv32")) == (mode == "norelax")


def test_an_odd_register_outlives_a_single_result_where_it_can_hold_one():
    text = "f:\nmtc1 $4,$f{}\nmtc1 $5,$f{}\nadd.s $f0,$f12,$f12\nadd.s $f2,$f12,$f12\njr $31\n"
    options = {"target": "r3000a", "features": "+fpu,+mips2-fpu"}
    assert pysched.verify(text.format(1, 3), text.format(1, 3), **options)
    assert not pysched.verify(text.format(1, 3), text.format(3, 1), **options)
