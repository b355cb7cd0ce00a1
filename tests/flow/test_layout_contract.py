"""The code that keeps its layout, and the code that need not."""

import re

import pytest
from support.listings import CASES, instructions
from support.tools import compile_c

import pysched
from pysched.api.source import read_program
from pysched.flow.build import build_graph

RISCV, MIPS = "rocket-rv32", "r3000a"
STALL = "lw a2,0(a0)|add a2,a2,a2|li a3,1"  # it changes wherever it may
UNSTALLED = "lw a2,0(a0)|li a3,1|add a2,a2,a2"
RELOAD = "ret|.globl g|g:|lw t0,cell|{}|sw t0,0(a0)|lw t0,0(a1)|jr t0"
options = pytest.mark.parametrize(
    "options", [{"level": n, "abi": abi} for n in (1, 2, 3) for abi in (False, True)], ids=str
)


def case(name):
    return (CASES / "lost-values" / f"{name}.s").read_text()


def scheduled(text, target=RISCV, **options):
    return pysched.schedule(text.replace("|", "\n") + "\n", target=target, **options).text


def is_frozen(text, target=RISCV, **options):
    return scheduled(text, target, **options) == text.replace("|", "\n") + "\n"


def is_proved(*texts):
    return bool(pysched.verify(*(text.replace("|", "\n") + "\n" for text in texts), target=RISCV))


def assert_stall_stays(text, stays):
    """The scheduler and the verifier must agree on it."""
    assert (STALL.replace("|", "\n") in scheduled(text)) == stays
    pair = (each.replace("|", "\n") + "\n" for each in (text, text.replace(STALL, UNSTALLED)))
    assert bool(pysched.verify(*pair, target=RISCV)) != stays


def scheduled_case(name, target, **options):
    return pysched.schedule(case(name), target=target, **options).text


def restrictions(text, target):
    """Return why each function that is not scheduled freely, and loses cycles, is not."""
    result = pysched.schedule(text, target=target, level=1, explain=True)
    return {
        each.function: reason
        for each in result.explanations
        for reason in each.obstacles
        if "scheduling is restricted" in reason
    }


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
            "la t0,goal|{}|csrw mepc,t0|mret",
            "mv t0,a1|{}|.globl g|g:|jr t0",
            "addi sp,sp,-16|mv t0,a1|{}|sw t0,4(sp)|call g|unimp|g:|lw t0,4(sp)|jr t0",
            "la t0,goal|{}|mv a1,t0|call elsewhere|lw t0,0(a0)|jr t0",
            "la t0,goal|tail g|.globl g|g:|{}|sw t0,0(a0)|lw t0,0(a1)|jr t0",
            "call g|{}|sw t0,0(a0)|lw t0,0(a1)|jr t0|g:|la t0,goal|ret",
            "la t0,goal|sw t0,cell,t1|ret|.globl g|g:|lw t0,cell|{}|sw t0,0(a0)|lw t0,0(a1)|jr t0",
            f"la t0,goal|la t1,cell|sw t0,0(t1)|{RELOAD}",
            f"la t0,goal|la t1,cell|addi t1,t1,-8|add t1,t1,a3|sw t0,8(t1)|{RELOAD}",
            f".option pic|la t0,goal|la t1,cell|sw t0,0(t1)|{RELOAD}",
            "la t0,goal|la t1,far|sw t0,4(t1)|ret|.globl g|g:|la t1,far|lw t0,4(t1)|{}"
            "|sw t0,0(a0)|lw t0,0(a1)|jr t0",
            "la t1,cell|add t1,t1,a3|lw t0,-4(t1)|{}|sw t0,0(a0)|lw t0,0(a1)|jr t0",
            "1:|auipc t0,%pcrel_hi(table)|lw t0,%pcrel_lo(1b)(t0)|{}|sw t0,0(a0)|jr a1",
            ".option pic|la t0,table|lw t0,0(t0)|{}|sw t0,0(a0)|jr a1",
            "la t0,goal|sw t0,-4(sp)|addi sp,sp,-16|lw t0,12(sp)|{}|sw t0,0(a0)|jr a1",
        ],
    )
    @pytest.mark.parametrize("arithmetic", ["addi t0,t0,4", "or t0,t0,a2"])
    def test_arithmetic_on_the_way_to_a_jump_freezes_what_is_taken(self, route, arithmetic):
        def keeps_goal(step):
            text = scheduled(f"f:|{route.format(step)}|{self.GOAL}")
            return STALL.replace("|", "\n") in text

        assert keeps_goal(arithmetic)
        assert not keeps_goal("addi t2,t2,4")
        for step in (arithmetic, "addi t2,t2,4"):
            text = f"f:|{route.format(step)}|{self.GOAL}"
            assert is_proved(text, text.replace(STALL, UNSTALLED)) == (step != arithmetic)

    @pytest.mark.parametrize(
        "route",
        [
            "{}|sw t0,table+4,t1|ret|.globl g|g:|lw t0,cell|jr t0",
            ".set alias,cell|{}|sw t0,alias,t1|ret|.globl g|g:|lw t0,cell|jr t0",
            "{}|la t1,table|sw t0,4(t1)|ret|.globl g|g:|la t1,cell|lw t0,0(t1)|jr t0",
            "call g|jr s1|g:|{}|mv s1,t0|ret",
            "call g|jr a0|g:|{}|mv a0,t0|.globl h|h:|ret",
            "call g|jr a0|g:|j 1f|.globl h|h:|li a1,1|1:|{}|mv a0,t0|ret",
            "jal .L1|jr a0|.globl h|h:|li a1,1|.L1:|{}|mv a0,t0|ret",
            "{}|jal .L1|ret|.globl h|h:|li a1,1|.L1:|jr t0",
        ],
    )
    def test_a_sum_is_followed_under_any_name_and_through_any_callee(self, route):
        for step, stays in ("addi t0,t0,4", True), ("addi t2,t2,4", False):
            assert_stall_stays(f"f:|{route.format(step)}|{self.GOAL}", stays)

    @pytest.mark.parametrize(
        ("code", "stays"),
        [
            ("jalr zero,K(a0)", True),
            ("jalr zero,%lo(K)(a0)", True),
            ("addi a0,a0,%lo(elsewhere)|jr a0", True),
            ("lui t0,%hi(K)|addi t0,t0,%lo(K)|lw t1,0(a0)|add t1,t1,t0|jr t1", True),
            ("lui t0,%hi(K)|jalr zero,%lo(K)(t0)", False),
            ("call g|jr s1|g:|sw s1,-4(sp)|addi s1,s1,4|lw s1,-4(sp)|ret", False),
        ],
    )
    def test_a_named_number_is_an_offset_too(self, code, stays):
        assert_stall_stays(f"f:|{code}|{self.GOAL}|.set K,8", stays)

    @pytest.mark.parametrize(
        ("code", "is_known"),
        [
            ("la t0,goal|beqz a1,1f|li t0,255|1:|{}", False),
            ("la t0,goal|beqz a1,1f|lw t0,table|1:|{}", True),
            ("la t0,goal|1:|sw t0,0(a0)|addi t0,t0,8|addi a0,a0,4|bne a0,a1,1b", True),
            ("la t1,table|1:|lw t0,0(t1)|addi t1,t1,4|{}|bne t1,a1,1b", True),
            ("la t0,goal|call h|li t0,1|call h|ret|h:|{}", False),
            ("la t0,goal|call h|la t0,goal|call h|ret|h:|{}", True),
            ("call h|{}|ret|h:|la t0,goal|beqz a1,1f|ret|1:|li t0,1", False),
            ("call h|{}|ret|h:|tail k|.globl k|k:|la t0,goal", True),
            ("la t0,goal|call elsewhere|{}", True),
            ("la a0,goal|call elsewhere|mv t0,a0|{}", False),
            ("la t0,goal|addi sp,sp,-16|sw t0,0(sp)|call h|unimp|h:|lw t0,0(sp)|{}", True),
            ("la t0,goal|sw t0,-4(sp)|sw a1,-4(sp)|lw t0,-4(sp)|{}", False),
            ("la t0,goal|jr a1|1:|{}|.data|.word 1b|.text", True),
            ("la t1,table|amoadd.w zero,a1,(t1)", True),
            ("la t1,table|amoswap.w t0,a1,(t1)", False),
            ("lbu t0,table|{}", False),
            ("la t0,goal|xor t0,t0,a1|seqz t0,t0|{}", False),
            ("la t0,goal|sub t0,t0,a1|seqz t0,t0|{}", False),
            ("la t0,goal|sub t0,t0,a1|sw t0,0(a0)", True),
            ("la t0,goal|andi t0,t0,3|beqz t0,1f|li a0,1|1:", False),
            ("la t0,goal|srli a1,a1,31|addi a1,a1,-1|and t0,t0,a1|sw t0,0(a0)", False),
            ("la t0,goal|seqz a1,a1|addi a1,a1,-1|or t0,t0,a1|sw t0,0(a0)", False),
            ("la t0,goal|seqz a1,a1|neg a1,a1|or t0,t0,a1|sw t0,0(a0)", False),
            ("la t0,goal|seqz a1,a1|slli a1,a1,3|or t0,t0,a1|sw t0,0(a0)", True),
            ("la t0,goal|custom t0,a1|sw t0,0(a0)", False),
            ("la t0,goal|custom t1,t0|sw t1,0(a0)", True),
        ],
    )
    def test_only_what_is_code_on_every_path_is_a_known_address(self, code, is_known):
        data = self.GOAL.replace(".word goal", ".word goal,goal")
        text = f"f:|{code.format('addi t0,t0,4|sw t0,0(a0)')}|ret|{data}"
        assert (STALL.replace("|", "\n") in scheduled(text)) == is_known
        assert is_proved(text, text.replace(STALL, UNSTALLED)) != is_known

    @pytest.mark.parametrize(
        "skip", ["addi t0,ra,4|sw t0,0(a0)|ret", "beqz a0,1f|mv ra,a0|1:|addi ra,ra,4|ret"]
    )
    def test_an_offset_from_a_return_address_freezes_the_callers(self, skip):
        text = f".section .text.f|f:|call g|{STALL}|tail h|.section .text.g|g:|{skip}"
        assert is_frozen(text)
        assert not is_proved(text, text.replace(STALL, UNSTALLED))

    @pytest.mark.parametrize("mode", ["nopic", "pic"])
    @pytest.mark.parametrize("offset", [0, 4])
    def test_only_the_word_that_gets_a_code_address_holds_one(self, mode, offset):
        text = (
            f".option {mode}|f:|la t0,goal|la t1,far|addi t1,t1,4|sw t0,0(t1)|ret|.globl g|g:"
            f"|la t1,far|lw t0,{offset}(t1)|addi t0,t0,4|sw t0,0(a0)|addi t1,t1,8|sw t1,4(a0)"
            f"|lw t0,0(a1)|jr t0|{self.GOAL}"
        )
        assert (STALL.replace("|", "\n") in scheduled(text, verify=True)) == (offset == 4)
        assert is_proved(text, text.replace(STALL, UNSTALLED)) == (offset != 4)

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
            ".comm copy,.Le-f",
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

    @pytest.mark.parametrize("section", [".rodata.faults", ".data.faults"])
    def test_a_fault_table_among_the_data_beside_an_indirect_jump(self, section):
        text = f"f:|li a5,1|1:|li a4,1|{STALL}|jr a1|.section {section}|.word 1b"
        assert re.search(r"^1:\s+li a4,1", scheduled(text), re.MULTILINE)

    @options
    @pytest.mark.parametrize("before", ["lw $2,0($4)", "beqz $6,1f|lw $2,0($4)|li $2,1"])
    def test_padding_goes_before_a_fault_tables_label(self, before, options):
        code = f".set noreorder|f:|{before}|1:|sw $2,0($5)|jr $31|nop"
        text = scheduled(f'.ident "GCC: 12"|{code}|.section x,"a"|.word 1b', MIPS, **options)
        assert re.search(r"^1:\s+sw\s", text, re.MULTILINE)
        assert pysched.check(text, target=MIPS).is_clean

    @pytest.mark.parametrize(
        ("padding", "runs"),
        [
            (".balignl 16,0x00150513", True),
            ("beqz a0,1f|.p2alignw 4,0x0505|1:", True),
            ("j 1f|.balignl 16,0x00150513|1:", False),
            (".p2align 4,,12", False),
        ],
    )
    def test_a_fill_value_that_runs_is_code_of_a_fixed_length(self, padding, runs):
        text = f".globl e,f|e:|{STALL}|ret|f:|li a0,1|{padding}|ret"
        assert (STALL.replace("|", "\n") in scheduled(text, verify=True)) == runs
        assert is_proved(text, text.replace(STALL, UNSTALLED)) != runs

    @pytest.mark.parametrize(("section", "fill"), [(".text", ",0"), (".section .ram", "")])
    def test_zeros_pad_harmlessly_only_where_they_are_nops(self, section, fill):
        text = f"{section}|f:|{{}}|.balign 16{fill}|{{}}"
        assert is_frozen(text.format(f"li a4,1|{STALL}", "ret"))
        assert not is_frozen(text.format("lw $2,0($4)|addu $2,$2,$2|li $3,1", "jr $31"), MIPS)

    @pytest.mark.parametrize("name", [".debug_vectors", ".stable"])
    def test_a_loaded_section_is_no_debug_data_whatever_its_name(self, name):
        text = f'f:|lw a2,0(a0)|add a2,a2,a2|m:|li a3,1|ret|.section {name},"a"|.word m,1'
        assert is_frozen(text)
        assert not is_proved(text, text.replace("m,1", "m,2"))

    @options
    @pytest.mark.parametrize("place", [".reloc .,R_RISCV_LO12_I,x", ".La:"])
    @pytest.mark.parametrize(
        "code",
        [
            "lw a2,0(a0)|add a2,a2,a2|{}|addi a3,a3,4|lw a4,0(a3)|add a4,a4,a4",
            "lw a2,0(a0)|add a3,a3,a2|addi a3,a3,4|{}|lw a4,0(a3)|add a4,a4,a4",
            "addi sp,sp,-16|sw a0,4(sp)|{}|lw a4,0(sp)|add a4,a4,a4|addi sp,sp,16",
            "{}|addi sp,sp,0|sw a1,0(a0)|lw a2,-4(sp)|add a2,a2,a2",
            "{}|li t0,2|1:|lw a2,0(a0)|addi t0,t0,-1|add a3,a3,a2|addi a0,a0,4|bnez t0,1b",
        ],
    )
    def test_a_number_that_a_relocation_replaces_is_not_known(self, code, place, options):
        text = f"f:|{code.format(place)}|ret" + "|.reloc .La,R_RISCV_LO12_I,x" * (place == ".La:")
        after = scheduled(text, verify=True, **options)
        assert f"{place}\n{code.split('{}|')[1].split('|')[0]}\n" in after
        assert ("bne" in after) == ("bne" in code)

    def test_a_relocated_store_may_reach_any_slot(self):
        store, load = ".La:|sw a0,0(sp)", "lw a4,4(sp)"
        frame = "f:|addi sp,sp,-16|{}|{}|addi sp,sp,16|ret|.reloc .La,R_RISCV_LO12_S,x"
        assert not is_proved(frame.format(store, load), frame.format(load, store))

    def test_a_relocated_jump_may_go_anywhere(self):
        text = "f:|li a0,1|.La:|j 1f|1:|add a0,a0,a0|ret|.reloc .La,R_RISCV_JAL,g"
        assert is_frozen(text.replace("li a0,1", STALL))
        assert not is_proved(text, text.replace("li a0,1|.La:|j 1f|1:", ".La:|j 1f|1:|li a0,1"))

    def test_nothing_before_an_org_grows(self):
        loop = "li a2,16|1:|lw a5,0(a0)|add a1,a1,a5|addi a0,a0,4|addi a2,a2,-1|bnez a2,1b|ret"
        code = f".globl f,g,h|f:|{loop}|g:|ret"
        assert is_frozen(f"{code}|.org 0x30|h:|ret", level=3)
        assert not is_frozen(code, level=3)


class TestCompilerOutput:
    @pytest.mark.parametrize("source", ["switches.c", "pointers.c"])
    @pytest.mark.parametrize("level", ["-O0", "-O2"])
    @pytest.mark.parametrize(
        ("target", "compiler", "flags"),
        [
            ("rocket-rv64", "gcc", "-fPIC"),
            ("rocket-rv64", "gcc", "-mcmodel=medany -mexplicit-relocs"),
            ("rocket-rv64", "clang", "-fPIC"),
            (MIPS, "gcc", "-mabicalls -fPIC"),
            (MIPS, "clang", "-mabicalls -fPIC"),
        ],
    )
    def test_tables_and_pointers_freeze_nothing(self, target, compiler, flags, level, source):
        text = compile_c(target, compiler, CASES / "layout" / source, f"{level} {flags}")
        assert not [each for each in restrictions(text, target).values() if "jump" in each]
        if level == "-O2":
            pysched.schedule(text, target=target, level=1, verify=True)

    @pytest.mark.parametrize("compiler", ["gcc", "clang"])
    def test_only_a_function_with_landing_pads_is_left_alone(self, compiler):
        flags = "-O2 -x c++ -std=c++17 -fexceptions"
        text = compile_c("rocket-rv64", compiler, CASES / "layout" / "exceptions.c", flags)
        graph = build_graph(read_program(text, pysched.load_target("rocket-rv64"), "", [], None))
        restricted = filter(graph.restriction, range(graph.function_count))
        assert set(map(graph.function_name, restricted)) == {"_Z1ti", "_Z2stv"}
