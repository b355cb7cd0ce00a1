"""`--inline-asm`: what it opens to the scheduler, and what it leaves a barrier."""

import re
from pathlib import Path

import pytest
from support.objects import gnu_object
from support.tools import compile_c

import pysched
from pysched.cli.main import main

CASES = Path(__file__).parents[1] / "cases" / "playstation"
BENCH = Path(__file__).parents[2] / "bench"
POINT = (CASES / "gte-inline-asm.s").read_text()
CLANG = "#APP\n.set push\n.set at\n.set macro\n.set reorder\n{}\n.set pop\n#NO_APP\n"


def schedule(text, target="r3000a", **options):
    return pysched.schedule(text, target=target, verify=True, **{"inline_asm": True} | options).text


def mnemonics(text):
    return re.findall(r"(?m)(?:^|[:;])\s*([a-z]\w*)(?![\w:])", text)


def around(stretch):
    """A function that is faster if `li` can cross the stretch."""
    stretch = stretch.replace("|", "\n")
    rest = "lw $v0, 0($a0)\nsw $v0, 0($a1)\njr $ra\n"
    return f".globl f\nf: li $v1, 1\n#APP\n{stretch}\n#NO_APP\n{rest}"


def test_other_work_moves_into_the_wait_for_a_command():
    order = mnemonics(schedule(POINT))
    assert "nop" not in order and order.index("cop2") < order.index("andi") < order.index("swc2")
    assert "nop; nop; cop2" in schedule(POINT, inline_asm=False)


def test_explain_blames_the_inline_assembly():
    explanations = pysched.schedule(POINT, target="r3000a", explain=True).explanations
    (stall,) = (each for each in explanations if "swc2" in each.cause)
    assert "`srl" in stall.obstacles[0] and "--inline-asm" in stall.obstacles[0]


def test_verify_needs_the_same_promise(tmp_path):
    before, after = CASES / "gte-inline-asm.s", tmp_path / "after.s"
    common = ["--target", "r3000a", str(before)]
    assert main(["schedule", "--inline-asm", *common, "-o", str(after)]) == 0
    assert main(["verify", "--inline-asm", *common, str(after)]) == 0
    assert main(["verify", *common, str(after)]) != 0


def test_verify_still_sees_a_wrong_change():
    good = schedule(POINT)
    for old, new in (("swc2 $14", "swc2 $13"), ("0x0180001", "0x0280030"), ("4($4)", "8($4)")):
        assert not pysched.verify(POINT, good.replace(old, new), target="r3000a", inline_asm=True)
    for nops in (2, 6):
        before = around("nop|" * nops + "cop2 0x180001")
        after = before.replace("nop\n", "")
        assert bool(pysched.verify(before, after, target="r3000a", inline_asm=True)) == (nops == 2)


@pytest.mark.parametrize("place", ["point:", "\tjr", "\tswc2"])
def test_the_pragma_opens_its_own_function(place):
    first = POINT.replace(place, f"# pysched: inline-asm\n{place}")
    text = schedule(first + POINT.replace("point", "second"), inline_asm=False)
    ours, _, theirs = text.partition("second:")
    assert "nop" not in mnemonics(ours) and "nop; nop; cop2" in theirs


def test_the_assembler_and_the_drop_in_take_it(tmp_path):
    ours = pysched.assemble(POINT, "r3000a", level=2, format="bin", inline_asm=True)
    assert ours.data == pysched.assemble(schedule(POINT), "r3000a", format="bin").data
    assert main(["as-dir", "--target", "r3000a", "--inline-asm", "--folder", str(tmp_path)]) == 0
    assert any("'inline_asm': True" in path.read_text() for path in tmp_path.iterdir())


@pytest.mark.parametrize(
    ("stretch", "kept"),
    [
        ("nop|nop|cop2 0x180001", 0),
        ("mfc2 $t0, $7|nop", 0),
        ("mfc2 $t0, $7|nop|nop|nop|cop2 0x180001", 0),
        ("ctc2 $t0, $7|nop|nop", 0),
        ("nop", 1),
        ("sw $0, 0($a2)|nop|nop|sw $0, 0($a2)", 2),
        ("mfc2 $t0, $7|nop|nop", 2),
        ("nop|" * 5 + "cop2 0x180001", 5),
        ("cop2 0x180001" + "|nop" * 4, 4),  # a caller may write the command's registers
        ("# pysched: pin|nop|nop|cop2 0x180001|# pysched: unpin", 2),
    ],
)
def test_only_padding_is_filler(stretch, kept):
    order = mnemonics(schedule(around(stretch)))
    assert order[: order.index("lw")].count("nop") == kept


@pytest.mark.parametrize(
    "stretch",
    [
        "",
        "mfc2 $t0, $7|nop|frobnicate $t1",
        "mfc2 $t0, $7|nop|mtc0 $t1, $12",
        "mfc2 $t0, $7|nop|syscall",
        "mfc2 $t0, $7|nop|jal helper",
        "mfc2 $t0, $7|nop|beqz $t1, elsewhere",
        "mfc2 $t0, $7|nop|.word 0xffffffff",
        "1: mfc2 $t0, $7|nop|.pushsection .fixups|.word 1b|.popsection",
        ".set noat|mfc2 $1, $7|nop|.set at",
        ".set push|mfc2 $t0, $7|nop",
        ".set at=$8|lw $t1, x($t1)|mfc2 $t0, $7|nop|.set at",
    ],
)
def test_a_stretch_that_may_mean_more_stays_a_barrier(stretch):
    assert schedule(around(stretch)) == schedule(around(stretch), inline_asm=False)


def test_a_stretch_keeps_the_extension_that_it_switches_on():
    stretch = "#APP\n.option push\n.option arch,+zbb\nclz a1,a1\n.option pop\n#NO_APP\n"
    source = f"f: lw a0,0(a0)\naddi a0,a0,1\n{stretch}addi a2,a2,1\nret\n"
    assert stretch in schedule(source, "rocket-rv32", features="+zbb")


def test_verify_sees_that_a_stretch_has_lost_an_option():
    before = "f:\n#APP\n.option push\n.option norelax\nla gp,x\n.option pop\n#NO_APP\nret\n"
    options = {"target": "rocket-rv32", "inline_asm": True}
    assert pysched.verify(before, before, **options)
    assert not pysched.verify(before, "f:\nla gp,x\nret\n", **options)


@pytest.mark.parametrize("between", ["", "#NO_APP\n1:\n#APP\n"])
def test_each_statement_that_gcc_has_joined_is_judged_alone(between):
    """With `-g`, GCC joins fewer."""
    parts = ["mfc2 $t0, $7; nop", "mtc0 $t1, $12", "nop; nop", "cop2 0x180001", "syscall"]
    joined = between.join(f' # 7 "a.c" 1\n{part}\n # 0 "" 2\n' for part in parts)
    text = schedule(around(joined))
    sealed = re.findall(r"(?s)#APP(.*?)#NO_APP", text)
    assert [set(mnemonics(each)) - {"nop"} for each in sealed] == [{"mtc0"}, {"syscall"}]
    assert mnemonics(text)[2:7] == ["mtc0", "nop", "nop", "cop2", "syscall"]


def test_a_nop_of_the_compilers_beside_padding_is_proved():
    text = ".set noreorder\nf: lw $t0, 0($a0)\nnop\n#APP\nnop; nop; cop2 0x1400006\n#NO_APP\n"
    assert mnemonics(schedule(f"{text}mult $t0, $a1\njr $ra\nnop\n")).count("nop") <= 2


def test_a_stretch_may_loop():
    text = schedule(around("1: lw $t0, 0($a2)|nop|addiu $a2, $a2, 4|bnez $t0, 1b"))
    assert "#APP" not in text and mnemonics(text)[1:3] == ["lw", "addiu"]


def test_clangs_modes_go_with_the_markers(tmp_path):
    parts = ["lwc2 $0, 0($4)", "nop; nop; cop2 0x180001", "swc2 $14, 0($5)"]
    body = "".join(map(CLANG.format, parts)) + "sll $1, $6, 2\naddu $2, $1, $6\njr $ra\nnop\n"
    text = f".set noreorder\n.set nomacro\n.set noat\n.globl f\nf:\n{body}"
    result = schedule(text)
    assert mnemonics(result)[:4] == ["lwc2", "sll", "addu", "cop2"] and ".set at" not in result
    assert pysched.check(gnu_object(tmp_path, "r3000a", result), target="r3000a").is_clean
    assert ".set at" in schedule(text.replace("swc2 $14, 0($5)", "sw $5, far"))


def test_it_holds_on_any_target():
    text = "f: lw a0, 0(a0)\nadd a0, a0, a0\n#APP\nmul a1, a2, a3\n#NO_APP\nret\n"
    assert mnemonics(schedule(text, "rocket-rv32"))[-2] == "add"
    assert mnemonics(schedule(text, "rocket-rv32", inline_asm=False))[-2] == "mul"


@pytest.mark.parametrize("inline_asm", [False, True])
@pytest.mark.parametrize("abi", [False, True])
def test_a_call_after_a_barrier_is_proved(inline_asm, abi):
    text = (CASES / "verify-after-asm.s").read_text()
    assert "mfc0\t$5, $13\n" in schedule(text, inline_asm=inline_asm, abi=abi)


@pytest.mark.parametrize(
    ("name", "compiler", "level"),
    [("mesh", "gcc", 2), ("mesh", "clang", 2), ("terrain", "gcc", 3), ("terrain", "clang", 3)],
)
def test_a_compiled_game_is_proved_and_faster(name, compiler, level, tmp_path):
    flags = f"-O2 -I{BENCH / 'corpus'}" + " -fno-integrated-as" * (compiler == "clang")
    text = compile_c("r3000a", compiler, BENCH / "playstation" / "gte" / f"{name}.c", flags)
    result = pysched.schedule(text, target="r3000a", level=level, inline_asm=True, verify=True)
    assert result.after.cycles < 0.97 * result.before.cycles
    assert "#APP" not in result.text.partition("main:")[0]
    assert pysched.check(gnu_object(tmp_path, "r3000a", result.text), target="r3000a").is_clean
