"""The reader and the directives: whole objects against GNU as, and what is refused."""

import io

import pytest
from elftools.elf.elffile import ELFFile
from support.gnu_objects import assert_as_gnu

import pysched

ANY_TARGET = {
    "data": """.data
        .byte 1, -1, 'a', 255; .2byte 0x1234; .word 1 << 20 | 3, 7 / 2, -7 % 4, 1 < 2, ~0 & 0xF0
        .ascii "a\\n\\x41\\101", "b"; .asciz "c"; .string "d"; .string16 "e"
        .balign 8, 0x55; .fill 2, 3, 0x010203; .space 3, 9; .zero 2; .p2align 3
        .float 1.5, -0.1, 3e-39; .double 1e300; .quad -2; .octa 5
        .uleb128 300; .sleb128 -129
        1: .org 200, 7
        2: .word 2b - 1b, outside + 4, 1b""",
    "symbols": """.data
        .globl a; .weak b; .hidden a; .type a, @object; .size a, 4; .local l
        a: .word b, c, d; b: .word n; c = a + 2; .set d, outside; .comm e, 12, 4; .comm l, 20, 8
        .lcomm f, 40; .equ n, 3; .rept 3; .set n, n + 1; .space n; .word n; .endr
        p = b""",
    "sections": """.section .rodata.str,"aMS",@progbits,1; s: .string "x"
        .section .text.f,"axG",@progbits,f,comdat; .weak f; f: nop
        .pushsection .init_array; .word f; .popsection; nop
        .data 2; .word 2; .data 1; .word 1, s; .subsection 0; .word 0; .previous; .word 11
        .section .tbss,"awT",@nobits; t: .zero 4; .ident "x" """,
    "macros": """.macro pair a, b=2, rest:vararg; .word \\a, \\b; .ifnb \\rest; pair \\rest; .endif
        .endm
        .data; pair 1; pair 3, 4, 5, 6; .irp x, 7, 8; .byte \\x; .endr
        .irpc x, 12; .byte \\x; .endr
        .ifdef nothing; .byte 1; .elseif 2 > 1; .byte 2; .else; .byte 3; .endif""",
    "frames": """.cfi_sections .eh_frame, .debug_frame
        f: .cfi_startproc; .cfi_personality 0, p; .cfi_lsda 0, f; nop; .cfi_def_cfa_offset 16
        .cfi_offset 8, -4; .cfi_remember_state; .space 300; .cfi_restore 8; nop; .cfi_restore_state
        .cfi_escape 1, 2; .cfi_endproc
        g: .cfi_startproc; .cfi_undefined 1; nop; .cfi_endproc""",
}
ONE_TARGET = {
    "small data": ("r3000a", "", "lw $2, a; sw $2, b($3); la $4, c; .comm a, 4; .extern b, 4\n"
                   ".sdata; c: .word 1"),
    "pic": ("r3000a", "-KPIC", ".ent f; f: .frame $fp, 32, $31\n"
            ".set noreorder; .cpload $25; .set reorder\n"
            ".cprestore 24; la $2, l; la $3, g + 4; lw $4, l; jal g; jal $25\n"
            "l: j l; .gpword l; .end f"),
    "temporary": ("r3000a", "", ".set at=$26; sw $2, x; .set push; .set at; sw $2, x; .set pop\n"
                  "sw $2, x; count = $9; addu count, count, 1; lw $2, 4(count)"),
    "shared high part": ("r3000a", "", ".set noreorder; lui $8, %hi(n + 0x9004); lui $9, %hi(s)\n"
                         "addiu $2, $8, %lo(n + 0x9004); addiu $3, $9, %lo(s); lw $4, %lo(s)($9)"),
    "distances": ("r3000a", "", ".data; 1: .uleb128 2f - 1b; .space 126; 2: .sleb128 1b - 2b"),
    "far": ("r3000a", "", "1: .space 0x20000; b 1b; bal 1b"),
    "constants": ("r3000a", "", "li.d $f2, 1.0; li.d $4, 0.1; li.s $f4, 0.1; li.s $5, 2.5"),
    "raw": ("rocket-rv64", "", ".insn r CUSTOM_0, 1, 2, a0, fa1, a2; .insn i 3, 2, a0, %lo(x)(a1)\n"
            "1: .insn b 0x63, 0, a0, a1, 1b; .insn 0x13; .insn ci C1, 0, a0, -3"),
    "relaxing": ("rocket-rv64", "", "f: call g; .align 3; lla a0, f; .option norelax; tail g\n"
                 ".align 4; 1: .data; .word 1b - f"),
}  # fmt: skip


@pytest.mark.parametrize("target", ["r3000a", "rocket-rv64"])
@pytest.mark.parametrize("name", ANY_TARGET)
def test_common_directives(target, name):
    assert_as_gnu(target, ANY_TARGET[name] + "\n")


@pytest.mark.parametrize("name", ONE_TARGET)
def test_directives_of_one_target(name):
    target, flags, text = ONE_TARGET[name]
    is_mips = target == "r3000a"
    flags += " -march=r3000" if is_mips else " -march=rv64gc"
    assert_as_gnu(target, text + "\n", flags, "+fpu" * is_mips, ("bytes", "section"))


def test_spelling_does_not_matter():
    plain = pysched.assemble("f: lw $t0, 4($sp)\n.word 1\n", "r3000a").data
    odd = b"\xef\xbb\xbff :\tLW  $T0 , 4 ( $SP )\r\n.WORD 1 /* one */\r\n"
    assert pysched.assemble(odd, "r3000a").data == plain


def test_compiler_output_without_small_data_needs_no_global_pointer():
    text = ".local x\n.comm x, 4\nlw $2, x\n"
    assert pysched.assemble(text, "r3000a").symbols["x"].section == ".sbss"
    assert pysched.assemble(text + '\t.ident\t"GCC: 12"\n', "r3000a").symbols["x"].section == ".bss"


def test_lines_of_a_preprocessed_file_are_those_of_its_source():
    data = pysched.assemble('# 40 "boot.S"\nnop\n\nnop\n', "r3000a", flags="-g").data
    dwarf = ELFFile(io.BytesIO(data)).get_dwarf_info()
    table = dwarf.line_program_for_CU(next(dwarf.iter_CUs()))
    rows = [each.state for each in table.get_entries() if each.state][:2]
    assert [(row.address, row.line) for row in rows] == [(0, 40), (4, 42)]
    assert table["file_entry"][rows[0].file - 1].name == b"boot.S"


def test_incbin(tmp_path):
    (tmp_path / "blob").write_bytes(bytes(range(8)))
    result = pysched.assemble(
        '.data\n.incbin "blob", 2, 3\n', "rocket-rv32", include_paths=[tmp_path]
    )
    assert result.sections[".data"].data == b"\2\3\4"


@pytest.mark.parametrize(
    ("target", "text", "message"),
    [
        ("r3000a", ".byte 256", "256 does not fit"),
        ("r3000a", ".half 2f - 1f; 1: .space 70000; 2:", "70000 does not fit"),
        ("r3000a", "addiu $2, $3, 0x10000", "does not fit"),
        ("r3000a", "beqz $2, 1f; .space 0x20000; 1:", "the distance 131076 does not fit"),
        ("r3000a", "addiu $2, $2, LATER; LATER = 0x12345", "does not fit"),
        ("r3000a", ".set noat; sw $2, x", "temporary register"),
        ("r3000a", "add.s $f0, $f2, $f4", "needs the feature fpu"),
        ("r3000a", "adu $2, $3, $4", "did you mean"),
        ("r3000a", "addi sp, sp, -16", "another target"),
        ("r3000a", ".set mips16", "not part of MIPS I"),
        ("r3000a", ".bss; .word 1", "only zeros"),
        ("r3000a", ".word 1; .org 0", "backwards"),
        ("r3000a", "a = b; b = a; .word a", "defined by itself"),
        ("r3000a", ".text 99999999999", "out of range"),
        ("r3000a", ".nonsense", "unknown directive"),
        ("rocket-rv32", '.attribute arch, "rv64i"', "for RV64"),
        ("rocket-rv32", "li a0, 0x100000000", "does not fit"),
        ("rocket-rv32", ".word a * 2", "needs a constant"),
        ("rocket-rv32", ".cfi_offset 1, -4", "no `.cfi_startproc`"),
    ],
)
def test_refusals_name_the_line(target, text, message):
    with pytest.raises(pysched.AssemblyError, match=r"^<input>:2:\d+: error") as caught:
        pysched.assemble(f"\n{text}\n", target)
    assert message in str(caught.value)


def test_only_a_long_macro_in_a_slot_gets_a_warning():
    text = ".set noreorder\njr $31\nli $2, 0x2468ace\njr $31\nli $2, 0x9000\n"
    assert [each.location.line for each in pysched.assemble(text, "r3000a").warnings] == [3]


def test_hazards_that_gnu_as_leaves_open_are_closed():
    code = pysched.assemble("mtc2 $2, $0\ncop2 0x180001\njr $31\n", "r3000a").sections[".text"].data
    words = memoryview(code).cast("I").tolist()
    assert words[:4] == [0x48820000, 0, 0, 0x4A180001]


def test_a_raw_instruction_is_a_barrier_to_the_scheduler():
    text = "f: lw a0, 0(a1)\n.insn r 0x0B, 0, 0, a2, a3, a4\nli a5, 1\nadd a0, a0, a0\nret\n"
    scheduled = pysched.schedule(text, target="rocket-rv32").text
    assert scheduled.index("lw") < scheduled.index(".insn") < scheduled.index("li")
