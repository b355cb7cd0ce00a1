"""What the proof does not model must be the same: symbols, relocations, options and sections."""

import pytest
from support.verifying import source

import pysched

F = ".globl f | f: lw a0,0(a0) | addi a1,a1,1 | ret"
NEXT = "| .globl g | g: li a0,2 | ret"
TAIL = "| .globl f | f: j {} | .globl g | {} g: .Lg: li a0,2 | ret"
# Each has a text with one gap, and what fills the gap before and after.
RISCV = {
    "type": (F + "| .type f,{}", "@function", "@object"),
    "size": (F + "| .size f,{}", ".-f", "4"),
    "size, taken early": (
        ".globl f | f: li a0,1 | {}",
        "ret | .size f,.-f",
        ".size f,.-f | ret",
    ),
    "end label, moved": (".globl f | f: li a0,1 | {} | .size f,.Le-f", "ret | .Le:", ".Le: ret"),
    "visibility": (F + "| {} f", ".hidden", ".protected"),
    "visibility, after debug data": (F + "| .section .debug_info | {}", ".hidden f", ""),
    "version": (F + "| {}", ".symver f,f@V1", ".symver f,f@V2"),
    "common": (F + "| .comm c,{}", "4", "8"),
    "attribute": (".attribute stack_align,{} |" + F, "16", "4"),
    "variant convention": (F + "| {}", ".variant_cc f", ""),
    "code after an unknown instruction": ("frob a0 | li a0,{} | ret", "1", "2"),
    "code after data": (".word x | .La: li a0,{} | ret | .data | .word .La", "1", "2"),
    "unknown directive": (F + "| .frobnicate {}", "1", "2"),
    "personality": (".cfi_startproc | .cfi_personality 0,{} |" + F + "| .cfi_endproc", "p", "q"),
    "option": (".option {} |" + F, "norelax", "relax"),
    "option, crossed": (
        ".globl f | f: li a1,1 | .option push | .option norelax | {} | ret",
        "lui a0,%hi(x) | .option pop",
        ".option pop | lui a0,%hi(x)",
    ),
    "unknown option, crossed": (
        ".globl f | f: li a1,1 | {} | ret",
        ".option arch,+zbb | li a0,1",
        "li a0,1 | .option arch,+zbb",
    ),
    "alignment": (F + "| .p2align {}" + NEXT, "6", "2"),
    "alignment of a handler": (
        "f: la a0,.Lh | {} | .Lh: ret",
        "li a1,1 | .p2align 4",
        ".p2align 4 | li a1,1",
    ),
    "section": ('.section .init.text,"ax" | nop | {} |' + F, ".text", ""),
    "section flags": ('.section .text.f,"{}" |' + F, "ax", "awx"),
    "group": ('.section .text.f,"axG",@progbits,{},comdat |' + F, "f", "g"),
    "block in another section": (
        '.section .init,"ax" | .globl g | g: ret | .text | .globl f | f: bnez a0,1f | ret | {}',
        "1: li a0,1 | ret",
        '.section .init,"ax" | 1: li a0,1 | ret',
    ),
    "subsection": (".globl f | f: li a0,1 | .subsection {} | ret | .text 2 | li a0,2", "1", "3"),
    "second name": (".globl f,g | f: {} | ret", "g: li a0,1", "li a0,1 | g:"),
    "second taken label": (
        ".globl f | f: li a1,1 | .La: {} | ret | .data | .word .La,.Lb",
        ".Lb: li a0,1",
        "li a0,1 | .Lb:",
    ),
    "weak name for a local label": (TAIL.format("{}", ".weak g |"), "g", ".Lg"),
    "global name for a local label": (TAIL.format("{}", ""), "g", ".Lg"),
    "global alias": (".globl h | .set h,g | lui a0,%hi({}) | ret" + NEXT, "h", "g"),
    "weak reference": (".weakref h,x | lui a0,%hi({}) | ret", "h", "x"),
    "kind of alias": ("{} h,x | lui a0,%hi(h) | ret", ".weakref", ".set"),
    "range of a call": (".globl f | f: {} g | ret", "call", "jal"),
    "operator in data": (F + "| .data | .word {}", "%dtprel(x)", "x"),
    "data in a section named like debug data": (
        "lui a0,%hi(x) | ret | .section .stable | x: .word {}",
        "1",
        "2",
    ),
    "relocation": ("1: addi a0,a0,0 | ret | {}", ".reloc 1b,R_RISCV_LO12_I,x", ""),
    "relocation, of another word": (
        ".reloc 1f,R_RISCV_LO12_I,x | {} | ret",
        "1: addi a0,a0,0 | addi a1,a1,0",
        "addi a0,a0,0 | 1: addi a1,a1,0",
    ),
    "relocation of a nop": ("li a0,1 | {} nop | ret", ".reloc .,R_RISCV_NONE,x |", ""),
    "relocation at an offset": (
        ".globl f | f: {} | ret | .reloc f+4,R_RISCV_LO12_I,x",
        "li a0,1 | li a1,2",
        "li a1,2 | li a0,1",
    ),
    "thread symbol": ("add a0,a0,tp,%tprel_add({}) | ret", "x", "y"),
}
MIPS = {
    "half of an address, copied": (
        "lui $4,%hi(x) | beqz $5,1f | li $5,1 | {} 1: addiu $4,$4,%lo(x) | jr $ra",
        "",
        "addiu $4,$4,%lo(x) | jr $ra |",
    ),
    "symbol that depends on its place": (
        ".set noreorder | f: {} | addiu $28,$28,%lo(_gp_disp) | jr $ra | addu $28,$28,$25",
        "lui $28,%hi(_gp_disp) | li $2,1",
        "li $2,1 | lui $28,%hi(_gp_disp)",
    ),
    "slot of an unknown jump": (
        ".set noreorder | f: frob $4,g | {} | jr $ra | nop",
        "li $2,1 | addu $3,$4,$5",
        "addu $3,$4,$5 | li $2,1",
    ),
    "destination of an unknown jump": (
        "f: frob $4,.La | li $2,1 | jr $6 | {} | jr $ra",
        ".La: li $2,2 | li $3,3",
        ".La: li $3,3 | li $2,2",
    ),
    "module": (".module {} | jr $ra", "softfloat", "hardfloat"),
    "register mask": (".ent f | f: .mask {},-4 | jr $ra | .end f", "0x80000000", "0"),
    "hinted callee": (".reloc 1f,R_MIPS_JALR,{} | 1: jr $25", "g", "h"),
    "condition of a call": ("move $8,$31 | {} $4,g | jr $8", "bgezal", "bltzal"),
}
CASES = {"rocket-rv32": RISCV, "r3000a": MIPS}


@pytest.mark.parametrize("abi", [False, True])
@pytest.mark.parametrize(("target", "case"), [(t, case) for t in CASES for case in CASES[t]])
def test_a_change_is_not_proved(target, case, abi):
    text, *fillings = CASES[target][case]
    before, after = (source(text.format(each)) for each in fillings)
    assert pysched.verify(before, before, target=target, abi=abi)
    assert not pysched.verify(before, after, target=target, abi=abi)


def test_debug_data_and_private_labels_may_change():
    before = '.file 1 "a.c" |' + F + "| .section .debug_info | .word f"
    after = (
        '.file 1 "a.c" | .file 2 "b.h" | .globl f | f: .loc 2 7 | addi a1,a1,1 | .Lnew: again:'
        "| lw a0,0(a0) | ret | .section .debug_info | .word .Lnew-f | .section .debug_loc | .byte 0"
    )
    assert pysched.verify(source(before), source(after), target="rocket-rv32")
