"""What the contract keeps although no instruction in the file shows that it matters."""

import os
import re

import pytest
from support.listings import CASES, instructions
from support.tools import call

import pysched
from pysched.api.as_dir import as_dir

RISCV, MIPS = "rocket-rv32", "r3000a"
STALL = "lw a2,0(a0)|add a2,a2,a2|li a3,1"  # it changes wherever it may
CROWDED = "lw a0,0(a1)|sw a0,0(a2)|mul a0,a3,a3|sw a0,4(a2)|li a0,0"  # it wants another register
options = pytest.mark.parametrize(
    "options", [{"level": n, "abi": abi} for n in (1, 2, 3) for abi in (False, True)], ids=str
)


def case(name):
    return (CASES / "lost-values" / f"{name}.s").read_text()


def scheduled(text, target=RISCV, **options):
    return pysched.schedule(text.replace("|", "\n") + "\n", target=target, **options).text


def is_frozen(text, target=RISCV, **options):
    return scheduled(text, target, **options) == text.replace("|", "\n") + "\n"


def scheduled_case(name, target, **options):
    return pysched.schedule(case(name), target=target, **options).text


def last_writes(lines):
    """Return the last instruction to name each register first."""
    return {line.split()[1].split(",")[0]: line for line in lines if " " in line}


class TestRegisters:
    @options
    def test_a_bios_call_keeps_its_number(self, options):
        lines = instructions(scheduled_case("bios-call", MIPS, **options))
        assert last_writes(lines)["$9"] == "li $9,61"

    @options
    def test_the_canary_is_wiped_on_the_way_out(self, options):
        lines = instructions(scheduled_case("canary", RISCV, **options))
        assert last_writes(lines[: lines.index("bne a5,zero,.L5")])["a4"] == "li a4,0"

    @options
    def test_cleared_registers_stay_clear_and_no_other_is_used(self, options):
        before = instructions(case("cleared-registers"))
        after = instructions(scheduled_case("cleared-registers", MIPS, **options))
        before, after = (last_writes(each[: each.index("jr $31") + 2]) for each in (before, after))
        assert all(after[f"${n}"] == f"move ${n},$0" for n in range(3, 9))
        assert after.keys() <= before.keys()

    @pytest.mark.parametrize("wipe", ["li t0,0", "xor t0,t0,t0", "li a1,0|mv t0,a1"])
    def test_a_function_that_wipes_borrows_nothing(self, wipe):
        def borrows(ending):
            return "mul a0,a3,a3" not in scheduled(f"f:|{CROWDED}|{ending}|ret", abi=True)

        assert borrows("li t0,1")
        assert not borrows(wipe)

    def test_rv32e_has_sixteen_registers(self):
        text = "f:|" + "|".join(f"lw t0,{4 * n}(a0)|mul t0,t0,a1|sw t0,0(a2)" for n in range(4))
        held = {"abi": True, "memory": "noalias", "reserve": "t1-t2,a3-a5"}
        high = r"\b(a[67]|t[3-6])\b"
        assert re.search(high, scheduled(f"{text}|ret", **held))
        assert not re.search(high, scheduled(f'.attribute arch,"rv32em"|{text}|ret', **held))
        assert not re.search(high, scheduled_case("rv32e", RISCV, abi=True))
        source = f"{text}|ret|".replace("|", "\n")
        code = pysched.assemble(source, RISCV, flags="-march=rv32em", level=2, **held).data
        assert not re.search(high, pysched.disassemble(code, target=RISCV))

    def test_a_register_is_free_until_it_is_overwritten(self):
        assert "mul t3,a3,a3" in scheduled(f"f:|{CROWDED}|mv t3,a0|ret")
        assert "mul t3,a3,a3" not in scheduled(f"f:|{CROWDED}|call g|mv t3,a0|ret")

    def test_no_register_is_free_in_a_loop_that_never_ends(self):
        assert "mul t3" not in scheduled(f"f:|li t3,1|1:|{CROWDED}|j 1b")

    def test_an_ident_changes_nothing(self):
        text = f"f:|{CROWDED}|ret|.globl g|g:|li t3,1|sw t3,0(a0)|ret"
        assert instructions(scheduled(f'{text}|.ident "GCC: 12"')) == instructions(scheduled(text))

    @pytest.mark.parametrize("flag", ["-ffixed-t0", "-fcall-saved-x5", "-ffixed-5"])
    def test_the_drop_in_as_keeps_what_gcc_has_fixed(self, flag, tmp_path):
        command = as_dir(RISCV, folder=str(tmp_path)) + "as"

        def listing(given):
            environment = {**os.environ, "COLLECT_GCC_OPTIONS": f"'-O2' '{given}' '-c'"}
            text = f"f:|{CROWDED}|ret|".replace("|", "\n")
            words = "--abi", "--schedule=2", "-o", tmp_path / "f.o"
            call(command, *words, input=text, env=environment)
            return pysched.disassemble(tmp_path / "f.o", target=RISCV)

        assert "t0" in listing("-ffixed-frm")
        assert "t0" not in listing(flag)


class TestMemory:
    FRAME = "f:|addi sp,sp,-16|sw s1,12(sp)|{}|lw s1,12(sp)|addi sp,sp,16|ret"

    def test_an_escaping_frame_keeps_the_order_of_its_own_accesses(self):
        body = "mul a1,a1,a1|sw a1,0(sp)|sw a2,4(sp)"
        assert not is_frozen(self.FRAME.format(body))
        lines = instructions(scheduled(self.FRAME.format(f"sw sp,0(a0)|{body}"), abi=True))
        assert lines.index("sw a1,0(sp)") < lines.index("sw a2,4(sp)")

    @pytest.mark.parametrize(
        ("access", "abi", "passes"), [("lw", False, True), ("sw", False, False), ("sw", True, True)]
    )
    def test_a_restore_passes_loads_and_with_the_abi_stores(self, access, abi, passes):
        body = f"sw sp,0(a0)|lw a1,4(a0)|mul a1,a1,a1|{access} a2,0(a1)"
        lines = instructions(scheduled(self.FRAME.format(body), abi=abi, level=1))
        assert (lines.index("lw s1,12(sp)") < lines.index(f"{access} a2,0(a1)")) == passes

    @pytest.mark.parametrize("abi", [False, True])
    def test_the_callers_frame_is_ordinary_memory(self, abi):
        assert is_frozen("f:|mul a1,a1,a1|sw a1,0(a0)|lw a2,0(sp)|ret", abi=abi)

    @pytest.mark.parametrize(
        ("labels", "moves"),
        [
            (".Lc:", True),
            ("c:|.Lc:", False),
            (".Lc:|c:", False),
            ('c:|.ascii "c"|.balign 4|.Lc:', True),
            ("c:|.zero 0|.Lc:", False),
            ('c:|.ascii ""|.Lc:', False),
            ("c:|.text|.section .rodata|.Lc:", False),
            (".Lc:|.text|.section .rodata|c:", False),
        ],
    )
    def test_only_a_literal_without_a_name_passes_a_store(self, labels, moves):
        text = "f:|lui a1,%hi(.Lc)|mul a3,a3,a3|sw a3,0(a0)|lw a1,%lo(.Lc)(a1)|ret"
        lines = instructions(scheduled(f"{text}|.section .rodata|{labels}|.word 1"))
        assert (lines.index("lw a1,%lo(.Lc)(a1)") < lines.index("sw a3,0(a0)")) == moves


class TestTime:
    @options
    def test_a_delay_loop_keeps_its_cycles(self, options):
        assert scheduled_case("delay-loop", MIPS, **options) == case("delay-loop")

    @options
    @pytest.mark.parametrize(
        "loop",
        [
            "1:|lw $2,0($sp)|nop|addiu $2,$2,-1|sw $2,0($sp)|addiu $3,$3,1|bnez $2,1b|nop",
            "2:|li $3,9|1:|addiu $3,$3,-1|bnez $3,1b|nop|addiu $2,$2,-1|bnez $2,2b|nop",
            "1:|sltu $3,$2,$4|beqz $3,2f|nop|addiu $2,$2,1|andi $2,$2,255|j 1b|nop|2:",
        ],
    )
    def test_other_loops_that_only_count(self, loop, options):
        text = scheduled(f".set noreorder|f:|{loop}|li $2,0|jr $31|nop", MIPS, **options)
        assert loop.replace("|", "\n") in text

    def test_a_loop_that_works_is_no_delay(self):
        loop = "1:|addiu $2,$2,-1|xor $3,$3,$2|bnez $2,1b|nop"
        assert "nop" not in scheduled(f".set noreorder|f:|{loop}|jr $31|li $2,0", MIPS)

    @options
    def test_a_hint_stays_with_its_instruction(self, options):
        lines = instructions(scheduled_case("ntl-hint", RISCV, **options))
        assert lines[lines.index("add zero,zero,t0") + 1] == "sw a2,0(a1)"
        lines = instructions(scheduled(f"f:|mul a1,a1,a1|add zero,zero,t0|sw a1,0(a0)|{STALL}|ret"))
        assert lines[lines.index("add zero,zero,t0") + 1] == "sw a1,0(a0)"

    @pytest.mark.parametrize("subject", ["jr $31", "xor $8,$8,$9|jr $31"])
    def test_a_hint_and_its_instruction_are_not_swapped_with_a_jump(self, subject):
        source = f"f:|lw $2,0($4)|addu $2,$2,$2|li $3,1|sll $0,$0,1|{subject}|".replace("|", "\n")
        text = scheduled(source, MIPS)
        assert f"sll $0,$0,1|{subject}|nop" in "|".join(instructions(text))
        assert pysched.verify(source, text, target=MIPS).status == "proved"

    def test_a_hint_may_be_about_the_start_of_the_next_function(self):
        text = scheduled("f:|add zero,zero,t0|.globl g|g:|li a3,1|lw a2,0(a0)|add a2,a2,a2|ret")
        assert instructions(text)[1] == "li a3,1"

    def test_a_slot_that_cannot_be_repaired_is_an_error(self):
        text = ".set noreorder|f:|bnez $2,{}|cop2 0x180001|li $2,1|1:|jr $31|nop"
        assert instructions(scheduled(text.format("1f"), MIPS, repair=True))[0].startswith("cop2")
        with pytest.raises(pysched.AssemblyError, match="delay slot"):
            scheduled(text.format(".+12"), MIPS, repair=True)

    def test_no_repair_comes_between_a_hint_and_its_jump(self):
        with pytest.raises(pysched.AssemblyError, match="HiLoOverwrite"):
            scheduled(".set noreorder|.globl f|f:|sll $0,$0,1|jr $31|mfhi $2", MIPS, repair=True)

    def test_a_loop_without_a_test_is_proved(self):
        source = "f:\n.L1:\nsw $4,4($2)\naddiu $2,$2,4\nand $9,$4,$9\nj .L1\n"
        text = scheduled(source, MIPS, level=3)
        assert pysched.verify(source, text, target=MIPS).status == "proved"

    def test_a_marker_in_a_delay_slot_is_no_filler(self):
        assert is_frozen(".set noreorder|f:|li $2,1|jr $31|addiu $0,$0,5", MIPS)


class TestPromises:
    def test_a_reserved_register_may_change_in_a_call(self):
        loop = "1:|lw a2,0(s2)|sw a2,0(s3)|addi s1,s1,1|li a3,4|bne s1,a3,1b|tail h"
        text = f"f:|li s1,0|call g|{loop}"
        assert "bne" not in scheduled(text, level=3, abi=True)
        assert "bne" in scheduled(text, level=3, abi=True, reserve="s1")

    @pytest.mark.parametrize(
        "loop",
        [
            "li s11,1|lw a2,0(a0)|sw a2,0(a1)|li s11,0|addi a0,a0,4|addi a3,a3,-1|bnez a3,1b",
            "andi a2,s11,1|lw a4,0(a0)|addi a0,a0,4|sw a4,0(a1)|beqz a2,1b",
            "mv a2,s11|sw a2,0(a0)|sw a2,4(a0)|addi a0,a0,8|bne a0,a1,1b",
        ],
    )
    def test_each_use_of_a_reserved_register_stays_in_its_loop(self, loop):
        def uses(text):
            return [line for line in instructions(text.partition("1:")[2]) if "s11" in line]

        text = scheduled(f"f:|li a3,8|1:|{loop}|ret", level=3, abi=True, reserve="s11")
        assert uses(text) == [line for line in loop.split("|") if "s11" in line]

    def test_a_reserved_register_is_never_taken_for_a_save(self):
        text = TestMemory.FRAME.format("sw sp,0(a0)|lw a1,4(a0)|mul a1,a1,a1|sw a2,0(a1)")
        lines = instructions(scheduled(text, abi=True, reserve="s1"))
        assert lines.index("sw a2,0(a1)") < lines.index("lw s1,12(sp)")

    @pytest.mark.parametrize(
        ("addresses", "passes"),
        [
            ("li t0,4|add a0,a0,t0|add a1,a1,t0", True),
            ("lui t0,0x1f800|add a0,a0,t0|add a1,a1,t0", False),
            ("la a1,g", False),
            ("li t0,1|slli t0,t0,31|add a0,a0,t0", False),
            ("li t0,1|slli t0,t0,3|add a0,a0,t0", True),
        ],
    )
    def test_noalias_says_nothing_of_fixed_addresses(self, addresses, passes):
        text = f"f:|{addresses}|mul a2,a2,a2|sw a2,0(a0)|lw a3,0(a1)|add a3,a3,a3|ret"
        lines = instructions(scheduled(text, memory="noalias"))
        assert (lines.index("lw a3,0(a1)") < lines.index("sw a2,0(a0)")) == passes

    @pytest.mark.parametrize(("number", "passes"), [("8", True), ("0x80010000", False)])
    def test_noalias_sees_a_fixed_address_in_a_macro(self, number, passes):
        text = f"f:|addu $8,$6,{number}|mult $5,$5|mflo $5|sw $5,0($8)|lw $4,0($4)|jr $31"
        lines = instructions(scheduled(text, "r3000a", memory="noalias"))
        assert (lines.index("lw $4,0($4)") < lines.index("sw $5,0($8)")) == passes


@options
def test_a_coprocessor_write_stays_after_the_read_that_waits_for_a_callers_command(options):
    text = ".set noreorder|f:|mfc2 $2,$14|mtc2 $4,$0|mtc2 $5,$1|nop|nop|cop2 0x180001|jr $31|nop"
    assert instructions(scheduled(text, MIPS, **options))[0] == "mfc2 $2,$14"


def test_room_that_is_measured_by_numeric_labels_keeps_its_code():
    code = f"f:|1:|{STALL}|ret|2:"
    assert is_frozen(f"{code}|.space 48-(2b-1b)")
    assert not is_frozen(f"{code}|.space 48")


@pytest.mark.parametrize("directive", [".set mips2", ".set arch=mips32r2", ".module mips3"])
def test_check_knows_that_gnu_as_pads_no_load_for_a_later_mips(directive):
    code = "f: lw $2,0($4)\naddu $2,$2,$2\nsw $2,0($4)\njr $31\n"
    assert pysched.check(code, target=MIPS).is_clean
    assert pysched.check(f"{directive}\n{code}", target=MIPS).findings[0].rule == "LoadDelay"


@pytest.mark.parametrize(
    "data", [r'.ascii "\x63\x04\x05\x00"', ".byte 0x63,4,5,0", ".uleb128 0x63,4,5,0"]
)
@pytest.mark.parametrize("start", ["f:", "f:|li a1,0", "f:|call g"])
def test_a_branch_that_is_written_as_bytes_keeps_its_distance(start, data):
    assert is_frozen(f"{start}|{data}|{STALL}|ret")
