"""The rules that keep a schedule correct. Each case has a twin in which the move is made."""

import pytest
from support.tools import ASSEMBLERS, call

import pysched

RISCV, MIPS = "rocket-rv32", "r3000a"
GCC = '|.ident "GCC: (GNU) 12.2.0"'
STALL = "lw a0,0(a0)|add a0,a0,a0"  # whatever follows would like to go between these
# The second half would run during the first, if its value had a register of its own.
CROWDED = "lw a0,0(a1)|sw a0,0(a2)|mul a0,a3,a3|sw a0,4(a2)|li a0,0"


def text_of(lines):
    return lines.replace("|", "\n") + "\n"


def scheduled(lines, target=RISCV, **options):
    text = pysched.schedule(text_of(lines), target=target, **options).text
    return [" ".join(line.split()) for line in text.splitlines()]


def is_unchanged(lines, target=RISCV, **options):
    return scheduled(lines, target, **options) == lines.split("|")


def passes(lines, later, earlier, target=RISCV, **options):
    """Whether the line that ends in `later` now comes before the one that ends in `earlier`."""
    output = scheduled(lines, target, **options)
    first, second = (
        next(place for place, line in enumerate(output) if line.endswith(end))
        for end in (later, earlier)
    )
    return first < second


class TestMemory:
    def test_accesses_keep_their_order_unless_memory_is_plain(self):
        lines = "f:|lw a2,0(a0)|sw a2,4(a0)|lw a3,8(a0)|ret"
        assert is_unchanged(lines)
        assert passes(lines, "8(a0)", "4(a0)", memory="plain")

    def test_different_pointers_pass_only_with_noalias(self):
        lines = "f:|lw a2,0(a0)|sw a2,4(a0)|lw a3,8(a1)|ret"
        assert is_unchanged(lines, memory="plain")
        assert passes(lines, "8(a1)", "4(a0)", memory="noalias")

    @pytest.mark.parametrize(("flags", "moves"), [("a", True), ("aw", False)])
    def test_only_read_only_data_passes_a_store(self, flags, moves):
        lines = "f:|lw a3,0(a3)|sw a3,0(a0)|lui a1,%hi(.Lc)|lw a1,%lo(.Lc)(a1)|mul a1,a1,a1"
        lines += f'|add a1,a1,a1|ret|.section .rodata.c,"{flags}"|.Lc:|.word 1'
        assert passes(lines, "%lo(.Lc)(a1)", "0(a0)") == moves

    @pytest.mark.parametrize(
        ("guarded", "moves"),
        [("xori a4,a1,8", True), ("lw a4,8(a1)", False), ("sw a1,8(a1)", False)],
    )
    def test_no_access_is_speculated(self, guarded, moves):
        lines = f"f:|lw a0,0(a0)|beqz a0,.L1|{guarded}|sw a4,0(a2)|.L1:|ret{GCC}"
        assert passes(lines, guarded.rpartition(",")[2], ",.L1", abi=True, memory="plain") == moves

    @pytest.mark.parametrize(("other", "moves"), [("addi a5,a4,8", True), ("addi a5,sp,8", False)])
    def test_a_frame_is_private_until_its_address_escapes(self, other, moves):
        lines = f"f:|addi sp,sp,-16|{other}|sw a5,0(a2)|mul a3,a3,a3|sw a3,4(a1)|lw a0,8(sp)"
        assert passes(f"{lines}|addi sp,sp,16|ret{GCC}", "8(sp)", "4(a1)") == moves

    def test_a_copy_of_the_stack_pointer_is_not_used_below_it(self):
        lines = "f:|addi sp,sp,-16|mv a1,sp|mul a0,a0,a0|sw a0,0(a1)|addi sp,sp,16|ret"
        assert not passes(lines, "sp,16", "0(a1)")


class TestRegisters:
    def test_every_register_is_kept(self):
        lines = f"f:|{CROWDED}|ret"
        assert is_unchanged(lines)
        assert "mul t3,a3,a3" in scheduled(lines, scratch="t3")

    def test_the_abi_frees_what_is_not_reserved(self):
        lines = f"f:|{CROWDED}|ret"
        assert is_unchanged(lines + GCC)
        assert "mul t0,a3,a3" in scheduled(lines, abi=True)
        assert "mul t0,a3,a3" not in scheduled(lines, abi=True, reserve="t0")

    @pytest.mark.parametrize("callee", ["f", "h"])
    def test_what_a_caller_keeps_across_a_call_is_not_borrowed(self, callee):
        def lines(after):
            caller = f"g:|addi sp,sp,-16|sw ra,12(sp)|li t0,1|sw t0,0(a0)|call {callee}|{after}"
            return f"f:|{CROWDED}|ret|.globl g,h|h:|j f|{caller}|lw ra,12(sp)|addi sp,sp,16|ret"

        assert "mul t0,a3,a3" in scheduled(lines("sw a0,0(s1)"), abi=True)
        assert "mul t0,a3,a3" not in scheduled(lines("sw t0,0(s1)"), abi=True)

    @pytest.mark.parametrize("sign", [".cfi_lsda 0x1b,x", "call _setjmp", "call t0,millicode"])
    def test_irregular_functions_are_left_alone(self, sign):
        assert is_unchanged(f"f:|{sign}|{STALL}|li a1,1|tail g{GCC}")
        assert not is_unchanged(f"f:|call h|{STALL}|li a1,1|tail g{GCC}")

    def test_what_only_a_landing_pad_reads_is_kept(self):
        lines = "f:|addi sp,sp,-16|sw ra,12(sp)|sw s1,8(sp)|mv s1,a4|sw s1,0(a5)|.L1:|call g|.L2:"
        lines += "|lw ra,12(sp)|lw s1,8(sp)|addi sp,sp,16|ret"
        pad = '|.L3:|mv a0,s1|call h|.section .gcc_except_table,"a"|.word .L1-f,.L2-.L1,.L3-f'
        assert "mv s1,a4" not in scheduled(lines, abi=True)
        assert "mv s1,a4" in scheduled(lines + pad, abi=True)

    def test_interrupt_handlers_are_left_alone(self):
        assert is_unchanged(f"f:|{STALL}|li a1,1|mret{GCC}")

    def test_the_assemblers_register_is_not_borrowed(self, tmp_path):
        lines = "f:|sw $4,x|lw $2,0($5)|sw $2,0($29)|addu $2,$4,$4|addu $6,$2,$2|lw $2,4($5)"
        output = "\n".join(scheduled(f"{lines}|addu $2,$2,$6|jr $31{GCC}", MIPS)) + "\n"
        call(ASSEMBLERS[MIPS], "--fatal-warnings", "-o", tmp_path / "f.o", input=output)


class TestNopsAndHazards:
    def test_only_fillers_go(self):
        start = ".set noreorder|f:|lw $2,0($4)"
        end = "addu $2,$2,$2|li $3,1|li $5,1|jr $31|nop"
        assert "nop" not in scheduled(f"{start}|nop|{end}", MIPS)
        assert scheduled(f"{start}|li $6,1|nop|{end}", MIPS).count("nop") == 1

    def test_a_hazard_across_a_branch_is_an_error_by_hand_and_repaired_in_compiler_output(self):
        lines = ".set noreorder|f:|beqz $4,$L1|lw $2,0($5)|li $2,1|$L1:|addu $2,$2,$2|jr $31|nop"
        with pytest.raises(pysched.AssemblyError, match=r"(?s):7:.*:4:|:4:.*:7:"):
            scheduled(lines, MIPS)
        for source, options in [(lines + GCC, {}), (lines, {"repair": True})]:
            result = pysched.schedule(text_of(source), target=MIPS, **options)
            assert result.warnings
            assert pysched.check(result.text, target=MIPS).is_clean

    def test_a_slot_is_filled_where_nothing_else_is_wasted(self):
        assert "nop" not in scheduled(".set noreorder|f:|li $3,1|li $5,1|jr $31|nop", MIPS, level=1)

    def test_an_unknown_branch_keeps_the_slot_that_the_assembler_gives_it(self):
        lines = "f:|lw $2,0($4)|addu $2,$2,$2|li $3,1|.set mips2|bnel $2,$3,1f|li $5,1|1:|jr $31"
        output = scheduled(lines, MIPS)
        modes = [line for line in output[: output.index("bnel $2,$3,1f")] if "reorder" in line]
        assert modes[-1:] != [".set noreorder"]

    def test_no_load_moves_to_the_end_of_a_section(self):
        lines = ".set noreorder|lw $5,0($4)|nop|addu $6,$5,$5|lw $2,0($6)|li $3,1"
        assert scheduled(lines, MIPS)[-1] == "li $3,1"


@pytest.mark.parametrize(
    "barrier",
    [
        "fence",
        "csrr a2,mcycle",
        "ecall",
        "amoadd.w a2,a3,(a4)",
        "mystery a2",
        ".word 0x0000000b",
        "nop",
        "#APP|xori a2,a2,1|#NO_APP",
        ".set N,2",
        ".option norelax",
        ".pushsection .data|.set N,2|.popsection",
        ".pushsection .data|.option norelax|.popsection",
        "mv gp,a3",
    ],
)
def test_nothing_crosses(barrier):
    def lines(between):
        return f".set N,1|f:|lw a0,0(a0)|mul a0,a0,a0|add a0,a0,a0|{between}|lui a1,%hi(x+N)|ret"

    assert passes(lines("xori a2,a2,1"), "(x+N)", "add a0,a0,a0")
    assert not passes(lines(barrier), "(x+N)", "add a0,a0,a0")


@pytest.mark.parametrize(("operation", "moves"), [("addu", True), ("add", False)])
def test_what_may_trap_is_not_speculated(operation, moves):
    lines = f"f:|lw $2,0($4)|beqz $2,$L1|{operation} $3,$5,$6|sw $3,0($4)|$L1:|li $3,0|jr $31{GCC}"
    output = [line for line in scheduled(lines, MIPS) if not line.startswith(".")]
    slot = 1 + next(place for place, line in enumerate(output) if line.startswith("beq"))
    assert any(line.startswith("add") for line in output[: slot + 1]) == moves


class TestAddresses:
    @pytest.mark.parametrize(
        "lines",
        [
            f"f:|beqz a2,.+12|{STALL}|li a1,1|ret",
            f"f:|beqz a2,12|{STALL}|li a1,1|ret",
            f"f:|auipc a2,0|{STALL}|li a1,1|ret",
            f"f:|{STALL}|li a1,1|ret|.org 64",
            f"f:|{STALL}|li a1,1|ret|.data|.word f+8",
            f"f:|{STALL}|li a1,1|ret|.globl g|g = f+8",
            f"f:|.word 0x00060663|{STALL}|li a1,1|ret",  # beqz a2, .+12
            f"f:|.insn 4,0x00060663|{STALL}|li a1,1|ret",
            f"g:|la t0,f|jalr 8(t0)|ret|.globl f|f:|{STALL}|li a1,1|ret",
            f"g:|la t0,f|add t0,t0,a2|jr t0|.globl f|f:|{STALL}|li a1,1|ret",
            f"f:|call g|{STALL}|li a1,1|j h|g:|jr 4(ra)",
            ".globl f|f:|j two|one:|j end|two:|j end|end:|ret",
            f"g:|beqz a2,.+16|ret|.globl f|f:|{STALL}|li a1,1|ret",
            f"f:|{STALL}|.L1:|li a1,1|ret|.data|.word .L1",
        ],
    )
    def test_code_that_depends_on_its_layout_is_left_alone(self, lines):
        assert not is_unchanged(f"f:|{STALL}|li a1,1|ret")
        assert is_unchanged(lines)

    def test_a_label_moves_with_its_auipc(self):
        output = scheduled(f"f:|{STALL}|.L1:|auipc a1,%pcrel_hi(x)|addi a1,a1,%pcrel_lo(.L1)|ret")
        assert output[2:4] == [".L1:", "auipc a1,%pcrel_hi(x)"]

    def test_the_gp_disp_pair_stays_first(self):
        pair = ["lui $2,%hi(_gp_disp)", "addiu $2,$2,%lo(_gp_disp)"]
        lines = f".set noreorder|f:|{'|'.join(pair)}|lw $3,0($4)|nop|addu $3,$3,$3|jr $31|nop"
        assert scheduled(lines, MIPS)[2:4] == pair

    @pytest.mark.parametrize("filler", [".space 200000", ".align 18"])
    def test_a_branch_stays_in_range(self, filler, tmp_path):
        lines = f"f:|beqz $4,$L1|j $L2|$L1:|li $2,1|jr $31|{filler}|$L2:|li $2,2|jr $31"
        output = "\n".join(scheduled(lines, MIPS)) + "\n"
        call(ASSEMBLERS[MIPS], "-o", tmp_path / "f.o", input=output)

    def test_a_redefined_nop_is_never_called(self):
        lines = ".macro nop|break|.endm|f:|lw $2,0($4)|addu $2,$2,$2|sw $2,0($4)|jr $31"
        assert is_unchanged(lines, MIPS)


class TestDebugData:
    def test_a_line_and_a_comment_travel_with_their_instruction(self):
        output = scheduled(f'.file 1 "a.c"|f:|.loc 1 1|{STALL}|.loc 1 2|# one|li a1,1|ret')
        assert output[4:9] == [".loc 1 2", "# one", "li a1,1", ".loc 1 1", "add a0,a0,a0"]

    @pytest.mark.parametrize("rule", [".cfi_undefined ra", ".cfi_endproc|.cfi_startproc"])
    def test_nothing_crosses_an_unwind_rule_that_names_no_instruction(self, rule):
        assert is_unchanged(f"f:|.cfi_startproc|{STALL}|{rule}|li ra,0|j g|.cfi_endproc")

    def test_debug_sections_take_no_address(self):
        lines = f"f:|{STALL}|.L1:|li a1,1|ret|.section .debug_info|.word .L1{GCC}"
        assert passes(lines, "a1,1", "add a0,a0,a0")


def test_an_order_that_is_no_slower_is_kept():
    assert is_unchanged(f"f:|li a2,1|lw a0,0(a0)|li a1,1|add a0,a0,a0|ret{GCC}")


def test_a_schedule_does_not_depend_on_its_neighbours():
    function = f"f:|{STALL}|mul a1,a0,a0|add a1,a1,a1|li a2,1|li a3,1|ret"
    alone = scheduled(function)
    assert scheduled(f"g:|div a0,a0,a0|ret|.globl f|{function}")[4:] == alone
    assert alone != function.split("|")
