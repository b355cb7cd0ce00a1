"""What `--abi` keeps: what callees read, what callers hold, and wipes. `|` ends a line."""

import re

import pytest
from support.listings import CASES, instructions
from support.tools import call, compile_c

import pysched

RISCV, MIPS = "rocket-rv32", "r3000a"
ENTER = ".globl f|f:|addi sp,sp,-16|sw ra,12(sp)|sw s1,8(sp)"
LEAVE = "lw s1,8(sp)|lw ra,12(sp)|addi sp,sp,16|ret"
OPEN, CLOSE = "addi sp,sp,-16|sw ra,12(sp)", "lw ra,12(sp)|addi sp,sp,16"
# It wants another register.
SUM = "lw a5,0(a0)|add a1,a1,a5|lw a5,4(a0)|add a1,a1,a5|lw a5,8(a0)|add a0,a1,a5"
ROUTES = {  # from a call to the code at `h`
    "direct": ("call h", "h:"),
    "register": ("la a4,h|jalr a4", ".type h,@function|h:"),
    "table": ("lw a4,.Lt|jalr a4", ".data|.Lt:|.word h|.text|.type h,@function|h:"),
    "second name": ("la a4,h|jalr a4", ".type g,@function|g:|h:"),
    "temporary label": ("la a4,.Lh|jalr a4", ".type h,@function|h:|ret|.Lh:"),
    "weak": ("call h", ".weak h|h:"),
    "alias": ("call g", ".set g,h|.type h,@function|h:"),
    "tail call": ("call g", "g:|j h|.globl h|h:"),
    "conditional tail call": ("call g", "g:|bnez a0,h|ret|.globl h|h:"),
    "indirect tail call": ("call g", "g:|la a4,h|jr a4|.type h,@function|h:"),
    "nested call": ("call g", f"g:|{OPEN}|call h|{CLOSE}|ret|h:"),
    "falling in": ("call g", "g:|addi a0,a0,4|.globl h|h:"),
    "falling in after a call": ("call g", "e:|ret|g:|mv a6,ra|call e|.globl h|h:|mv ra,a6"),
    "shared tail": ("call g", "g:|addi a0,a0,4|j .Lh|.globl h|h:|li t3,1|li s1,1|.Lh:"),
}
routes = pytest.mark.parametrize("route", ROUTES)


def scheduled(text, target=RISCV, level=2):
    text = text.replace("|", "\n") + "\n"
    return pysched.schedule(text, target=target, abi=True, level=level).text


def passes(register, jump, callee):
    """Whether a copy stays that only a callee can need."""
    copy = f"mv {register},a1"
    text = f"{ENTER}|{copy}|sw {register},0(a2)|{jump}|{LEAVE}|{callee}|ret"
    return copy in instructions(scheduled(text))


def registers(text):
    named = re.findall(r"\$f?\d+\b|\bf?[ats]\d+\b", "\n".join(instructions(text)))
    return set(named) - {"$29", "$30"}  # compilers write these as $sp and $fp


class TestWhatCalleesRead:
    @routes
    @pytest.mark.parametrize("register", ["t3", "s1"])
    def test_however_control_gets_there(self, route, register):
        jump, way = ROUTES[route]
        assert passes(register, jump, f"{way}|and a0,a0,{register}")

    @pytest.mark.parametrize("route", ["direct", "register", "weak", "tail call", "falling in"])
    def test_what_none_reads_is_free(self, route):
        jump, way = ROUTES[route]
        assert not passes("t3", jump, f"{way}|and a0,a0,a1")

    @pytest.mark.parametrize(
        "reader", ["andn a0,a0,t3", ".insn r 0x33,7,32,a0,a0,t3", "ecall", "#APP|nop|#NO_APP"]
    )
    def test_a_barrier_reads_every_register(self, reader):
        assert passes("t3", "call g", f"g:|{reader}")

    @pytest.mark.parametrize(
        ("body", "is_read"),
        [
            ("li s1,1|sw s1,0(a0)|lw s1,8(sp)", False),
            ("lw a0,8(sp)|lw s1,8(sp)", True),
            ("lbu a0,9(sp)|lw s1,8(sp)", True),
            ("sw s1,4(sp)|lw a0,4(sp)|lw s1,8(sp)", True),
            ("li s1,1|sw s1,0(a0)|lw s1,8(sp)|mv a0,s1", True),
            ("li s1,1|sw s1,0(a0)|lw s1,8(sp)|beqz a0,1f|mv a0,s1|1:", True),
            ("mv a0,sp|sw ra,12(sp)|call out|lw ra,12(sp)", True),
        ],
    )
    def test_a_mere_save_is_no_read(self, body, is_read):
        callee = f"g:|addi sp,sp,-16|sw s1,8(sp)|{body}|addi sp,sp,16"
        assert passes("s1", "call g", callee) == is_read

    def test_a_conditional_call(self):
        text = "f:|move $16,$31|move $11,$5|sw $11,0($6)|bltzal $4,g|jr $16|g:|move $2,$11|jr $31"
        assert "move $11,$5" in instructions(scheduled(text, MIPS))

    @pytest.mark.parametrize("level", [2, 3])
    @pytest.mark.parametrize(
        ("name", "target", "flags", "extra"),
        [
            ("fastcc-got", MIPS, "mipsel-linux-gnu -march=mips1 -msoft-float -fPIC", ("$8", "$9")),
            ("fastcc-literal", "rocket-rv64", "riscv64 -march=rv64im -mcmodel=large", ("t3", "t4")),
        ],
    )
    def test_clang_passes_more_arguments_to_its_own(self, name, target, flags, extra, level):
        before = call(f"clang-22 -S -O2 --target={flags} -o -", CASES / "abi" / f"{name}.c").stdout
        after = scheduled(before, target, level)
        caller = after[after.index("\nf:") : after.index("\ng:")]
        assert "jalr" in caller and after != before and set(extra) <= registers(caller)
        assert pysched.verify(before, after, target=target, abi=True).status == "proved"


class TestWhatCallersHold:
    HELD = ("t0", "t1", "t2", "t3", "t4", "t5", "t6", "a2", "a3", "a7")

    def program(self, jump, callee):
        hold = "|".join(f"li {each},{n + 1}" for n, each in enumerate(self.HELD))
        use = "|".join(f"sw {each},{4 * n}(s2)" for n, each in enumerate(self.HELD))
        return f"{ENTER}|{hold}|{jump}|{use}|{LEAVE}|{callee}"

    @routes
    def test_however_control_gets_there(self, route):
        jump, way = ROUTES[route]
        text = scheduled(self.program(jump, f"{way}|{SUM}|ret"))
        used = registers(text[text.index("h:") :]) - registers(way.replace("|", "\n"))
        assert not used & set(self.HELD)

    def test_across_a_callee_that_writes_it_on_another_path(self):
        callee = f"g:|{OPEN}|{SUM}|call h|{CLOSE}|ret|h:|bnez a0,1f|li t1,0|li t3,0|li a2,0|1:|ret"
        text = scheduled(self.program("call g", callee))
        assert not registers(text[text.index("g:") : text.index("h:")]) & set(self.HELD)


class TestWiping:
    @pytest.mark.parametrize(
        "wipe",
        [
            "li a5,0|beqz a0,1f|addi a0,a0,1|1:|mv a4,a5",
            "beqz a0,1f|li a5,0|1:|mv a4,a5",
            "li a5,0|1:|addi a0,a0,-3|sw a0,0(a2)|bgtz a0,1b|mv a4,a5",
            "li a1,0",
            "fmv.w.x fa1,zero",
        ],
    )
    def test_a_wipe_leaves_no_value_in_a_new_register(self, wipe):
        text = f".globl f|f:|{SUM}|{wipe}|ret".replace("|", "\n")
        assert registers(scheduled(text)) == registers(text)

    def test_a_result_of_zero_before_a_jump_through_a_register_is_no_wipe(self):
        text = ".globl f|f:|lw $8,0($4)|sw $8,0($5)|li $2,0|jr $6|".replace("|", "\n")
        renamed = text.replace("$8", "$10")
        assert pysched.verify(text, renamed, target=MIPS, abi=True).status == "proved"

    def test_a_result_of_zero_is_no_wipe(self):
        text = f".globl f|f:|{SUM}|sw a0,0(a2)|li a0,0|ret".replace("|", "\n")
        assert registers(scheduled(text)) > registers(text)

    @pytest.mark.parametrize("level", ["-O1", "-O2"])
    @pytest.mark.parametrize("target", [MIPS, RISCV, "rocket-rv64"])
    @pytest.mark.parametrize(
        ("compiler", "flag"),
        [
            ("gcc", "-fzero-call-used-regs=used-gpr"),
            ("gcc", "-fzero-call-used-regs=all-gpr"),
            ("gcc", "-fstack-protector-all"),
            ("clang", "-fstack-protector-all"),
        ],
    )
    def test_compilers_wipes(self, compiler, flag, target, level):
        before = compile_c(target, compiler, CASES / "abi" / "secrets.c", f"{level} {flag}")
        after = scheduled(before, target)
        old, new = (re.split(r"(?m)^[a-z]+:", text)[1:] for text in (before, after))
        assert len(old) == 5
        for ours, theirs in zip(old, new, strict=True):
            assert registers(theirs) <= registers(ours)
        assert pysched.verify(before, after, target=target, abi=True).status == "proved"


@pytest.mark.parametrize(
    "first", ["fmv.w.x ft0,zero", "fsgnj.s ft0,fa0,fa1", "fclass.s a2,fa0", "flw ft0,4(sp)"]
)
def test_no_floating_point_runs_where_the_unit_may_be_off(first):
    body = f"lw a0,0(a0)|beqz a0,1f|{first}|fsw ft0,0(a1)|sw a2,4(a1)|1:"
    lines = instructions(scheduled(f".globl f|f:|addi sp,sp,-16|{body}|addi sp,sp,16|ret"))
    names = [line.split()[0] for line in lines]
    assert names.index("beqz") < names.index(first.split()[0])


@pytest.mark.parametrize("first", ["mtc1 $0,$f4", "mov.s $f4,$f12", "mfc1 $8,$f12"])
def test_nor_in_a_delay_slot(first):
    text = f".globl f|f:|lw $4,0($4)|beqz $4,1f|{first}|swc1 $f4,0($5)|sw $8,4($5)|1:|jr $31|"
    result = pysched.schedule(text.replace("|", "\n"), target="mips1", features="+fpu", abi=True)
    lines = instructions(result.text)
    slot = lines.index("beqz $4,1f") + ("noreorder" in result.text)
    assert lines.index(first) > slot


@pytest.mark.parametrize(
    ("abi", "ending", "is_kept"), [(False, "", False), (False, "mv sp,s0|", True), (True, "", True)]
)
def test_a_callee_may_change_a_frame_pointer_that_nothing_vouches_for(abi, ending, is_kept):
    body = "sw s0,8(sp)|mv s0,sp|call g|lw a2,0(a0)|beqz a2,1f|lw a1,0(s0)|addi a2,a1,1|1:|li a1,0"
    text = f"f:|{OPEN}|{body}|mv a0,a2|{ending}lw s0,8(sp)|{CLOSE}|ret|".replace("|", "\n")
    result = pysched.schedule(text, target=RISCV, abi=abi, memory="plain", verify=True).text
    assert bool(re.search(r"\b0\(s[0p]\)[\s\S]*beq", result)) == is_kept


@pytest.mark.parametrize("route", ["direct", "tail call", "nested call", "falling in"])
@pytest.mark.parametrize(
    ("body", "old", "new"),
    [
        (
            ".L1:|lui t0,1|add a0,s2,t0|li t0,1|call {}|addi s2,s2,-1|bnez s2,.L1",
            ".L1:|lui t0,1|add a0,s2,t0",
            "lui s1,1|.L1:|add a0,s2,s1",
        ),
        ("mv s1,s2|call {}|sw s1,0(s2)", "sw s1,0(s2)", "sw s2,0(s2)"),
    ],
    ids=["spare", "result"],
)
def test_no_value_stays_in_a_register_that_a_callee_changes(route, body, old, new):
    jump, callee = ROUTES[route]
    body = body.format(jump.split()[1])
    text = f"{ENTER}|sw s2,4(sp)|mv s2,a1|{body}|lw s2,4(sp)|{LEAVE}|{callee}|lw s1,0(a0)|ret|"
    before, wrong = (each.replace("|", "\n") for each in (text, text.replace(old, new)))
    after = scheduled(text)
    assert set(instructions(before)) == set(instructions(after))
    assert pysched.verify(before, after, target=RISCV, abi=True)
    assert not pysched.verify(before, wrong, target=RISCV, abi=True)


def test_a_save_for_a_callee_stays_where_a_register_is_wanted():
    busy = "lw t0,0(a0)|lw t1,4(a0)|lw t2,8(a0)|sw t0,4(a0)|sw t1,8(a0)|sw t2,0(a0)"
    text = f"{ENTER}|call g|lw t0,0(a1)|sw t0,0(sp)|{busy}|lw t0,0(sp)|sw t0,0(a1)|{LEAVE}"
    assert "sw s1,8(sp)" in instructions(scheduled(text))


def test_a_zero_may_come_to_a_wipe_through_a_jump_table():
    switch = "li a1,0|lw a4,.Lt|jr a4|.section .rodata|.Lt:|.word .Lcase|.text|.Lcase:"
    work = "lw t0,0(a0)|sw t0,0(sp)|lw t0,4(a0)|lw a0,0(sp)|add a0,a0,t0"
    text = f".globl f|f:|{OPEN}|{switch}|mv a3,a1|{work}|{CLOSE}|ret|".replace("|", "\n")
    assert pysched.verify(text, scheduled(text), target=RISCV, abi=True)
