"""The code that keeps its layout, and the code that need not."""

import re

import pytest
from support.listings import CASES, instructions

import pysched

RISCV, MIPS = "rocket-rv32", "r3000a"
STALL = "lw a2,0(a0)|add a2,a2,a2|li a3,1"  # it changes wherever it may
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


class TestLayout:
    GOAL = f".section .text.goal|goal:|{STALL}|ret|.data|table:|.word goal|cell:|.word 0"

    @options
    def test_an_offset_from_a_loaded_address(self, options):
        assert scheduled_case("code-stride", "rocket-rv64", **options) == case("code-stride")

    @pytest.mark.parametrize(
        "route",
        [
            "la t0,goal|{}|beqz a0,1f|nop|1:|mv t1,t0|jr t1",
            "lw t0,table|{}|jr t0",
            "addi sp,sp,-16|mv t0,a1|{}|sw t0,0(sp)|call g|lw t0,0(sp)|addi sp,sp,16|jr t0",
            "mv t0,a1|{}|sw t0,cell,t1|ret|.globl g|g:|lw t0,cell|jr t0",
            "la t0,goal|{}|sw t0,8(a0)|ret|.globl g|g:|lw t0,8(a0)|jr t0",
            "la t0,table|lw t0,0(t0)|{}|sw t0,8(a0)|ret|.globl g|g:|lw t0,8(a0)|jalr t0|ret",
            "la t0,goal|{}|tail g|.globl g|g:|jr t0",
            "call g|jr a0|.globl g|g:|la t0,goal|{}|mv a0,t0|ret",
        ],
    )
    @pytest.mark.parametrize("arithmetic", ["addi t0,t0,4", "or t0,t0,a2"])
    def test_arithmetic_on_the_way_to_a_jump_freezes_what_is_taken(self, route, arithmetic):
        def keeps_goal(step):
            text = scheduled(f"f:|{route.format(step)}|{self.GOAL}")
            return STALL.replace("|", "\n") in text

        assert keeps_goal(arithmetic)
        assert not keeps_goal("addi t2,t2,4")

    def test_a_return_that_skips_freezes_its_callers(self):
        caller = f".section .text.f|f:|call g|{STALL}|tail h|.section .text.g|g:"
        assert is_frozen(f"{caller}|addi ra,ra,4|ret")
        assert not is_frozen(f"{caller}|ret")

    def test_a_table_of_offsets_is_no_arithmetic_on_code(self):
        jump = "f:|la t1,.Lt|add t0,t1,a1|lw t0,0(t0)|add t0,t0,t1|jr t0"
        assert not is_frozen(f"{jump}|.La:|{STALL}|ret|.section .rodata|.Lt:|.word .La-.Lt")

    @pytest.mark.parametrize(
        "use",
        [
            ".data|.word .Le-f",
            "size = .Le-f",
            "start = f|.data|.half (.Le-start)/4",
            ".bss|.space .Le-f",
            ".data|.word e+12",
            ".data|.word e+later|later = 12",
        ],
    )
    def test_code_whose_size_is_used_keeps_its_layout(self, use):
        code = f".globl e,f|e:|ret|f:|{STALL}|ret|.Le:|.size f,.Le-f"
        assert is_frozen(f"{code}|{use}")
        assert not is_frozen(code)

    @options
    def test_a_fault_tables_label_stays_on_its_store(self, options):
        text = scheduled_case("fault-table", MIPS, **options)
        assert re.search(r"^1:\s+sw\s", text, re.MULTILINE)
        assert [line.split()[0] for line in instructions(text)].count("sw") == 1

    def test_a_faulting_load_sees_every_register_as_it_was(self):
        text = 'f:|li a5,1|1:|lw a2,0(a0)|add a2,a2,a2|li a5,2|2:|ret|.section x,"a"|.word 1b,2b'
        assert instructions(scheduled(text, abi=True))[:2] == ["li a5,1", "lw a2,0(a0)"]
