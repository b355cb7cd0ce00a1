"""Pseudo-instructions, with the expansions of GNU as."""

from collections.abc import Iterator

from pysched.isa import Immediate, Macro
from pysched.targets.mips import operands as o

MACRO_OPERANDS = (
    o.RD, o.RS, o.RT, o.IMM, o.UIMM, o.SHAMT, o.COP_RT,
    Immediate("value", limits=o.WORD_LIMITS),
    Immediate("address", limits=o.WORD_LIMITS, accepts=[""]),
    Immediate("target", limits=o.WORD_LIMITS, accepts=[""]),
)  # fmt: skip


def macros() -> Iterator[Macro]:
    yield from _constants()
    yield from _arithmetic()
    yield from _comparisons()
    yield from _products()
    yield from _memory()
    yield from _branches()
    yield from _calls()


def _constants() -> Iterator[Macro]:
    high = "lui rd, zext(value >> 16, 16)"
    yield from (
        Macro("nop", "sll $0, $0, 0"),
        Macro("move rd, rs", "or rd, rs, $0"),
        Macro("li rd, imm", "addiu rd, $0, imm"),
        Macro("li rd, uimm", "ori rd, $0, uimm"),
        Macro("li rd, value", high, when="zext(value, 16) == 0"),
        Macro("li rd, value", high, "ori rd, rd, zext(value, 16)"),
        Macro("la rd, value", "li rd, value"),
        Macro("la rd, address", "lw rd, %got(address)($gp)", "nop", "addiu rd, rd, %lo(address)",
              when="pic"),
        Macro("la rd, address", "lui rd, %hi(address)", "addiu rd, rd, %lo(address)"),
        Macro("la rd, imm(rs)", "addiu rd, rs, imm"),
        Macro("la rd, address(rs)", "la rd, address", "addu rd, rd, rs", when="rd != rs"),
        Macro("la rd, address(rs)", "la $at, address", "addu rd, $at, rs"),
    )  # fmt: skip


def _arithmetic() -> Iterator[Macro]:
    signed = {"add": "addi", "addu": "addiu", "slt": "slti", "sltu": "sltiu"}
    unsigned = {"and": "andi", "or": "ori", "xor": "xori"}
    for name, immediate in signed.items():
        yield Macro(f"{name} rd, rs, imm", f"{immediate} rd, rs, imm")
        yield Macro(f"{immediate} rd, rs, uimm", f"{immediate} rd, rs, sext(uimm, 16)")
        yield Macro(f"{immediate} rd, value", f"{immediate} rd, rd, value")
        yield Macro(f"{immediate} rd, imm", f"{immediate} rd, rd, imm")
    for name, immediate in unsigned.items():
        yield Macro(f"{name} rd, rs, uimm", f"{immediate} rd, rs, uimm")
        yield Macro(f"{immediate} rd, uimm", f"{immediate} rd, rd, uimm")
    for name, immediate in {"sub": "addi", "subu": "addiu"}.items():
        yield Macro(f"{name} rd, rs, value", f"{immediate} rd, rs, -value", when="fits(-value, 16)")
    yield Macro("nor rd, rs, uimm", "ori rd, rs, uimm", "nor rd, rd, $0")
    for name in (*signed, *unsigned, "sub", "subu", "nor"):
        yield Macro(f"{name} rd, rs, value", "li $at, value", f"{name} rd, rs, $at")
        yield Macro(f"{name} rd, rt", f"{name} rd, rd, rt")
        yield Macro(f"{name} rd, value", f"{name} rd, rd, value")
    for name in ("sll", "srl", "sra"):
        yield Macro(f"{name} rd, rt, rs", f"{name}v rd, rt, rs")
        yield Macro(f"{name} rd, rs", f"{name}v rd, rd, rs")
        yield Macro(f"{name} rd, shamt", f"{name} rd, rd, shamt")
    for name, step in {
        "not": "nor rd, {}, $0",
        "neg": "sub rd, $0, {}",
        "negu": "subu rd, $0, {}",
    }.items():
        yield Macro(f"{name} rd, rs", step.format("rs"))
        yield Macro(f"{name} rd", step.format("rd"))
    for name, (first, second) in {"rol": ("sll", "srl"), "ror": ("srl", "sll")}.items():
        merge = "or rd, rd, $at"
        steps = "subu $at, $0, rt", f"{second}v $at, rs, $at", f"{first}v rd, rs, rt", merge
        yield Macro(f"{name} rd, rs, rt", *steps)
        steps = f"{first} $at, rs, shamt", f"{second} rd, rs, -shamt & 31", merge
        yield Macro(f"{name} rd, rs, shamt", *steps)
    yield Macro("abs rd, rs", "bgez rs, here + 12", "move rd, rs", "neg rd, rs")


def _comparisons() -> Iterator[Macro]:
    for u in ("", "u"):
        yield Macro(f"sgt{u} rd, rs, rt", f"slt{u} rd, rt, rs")
        yield Macro(f"sgt{u} rd, rs, value", "li $at, value", f"slt{u} rd, $at, rs")
        for other in ("rt", "value"):
            yield Macro(f"sge{u} rd, rs, {other}", f"slt{u} rd, rs, {other}", "xori rd, rd, 1")
            yield Macro(f"sle{u} rd, rs, {other}", f"sgt{u} rd, rs, {other}", "xori rd, rd, 1")
    for name, test in {"seq": "sltiu rd, {}, 1", "sne": "sltu rd, $0, {}"}.items():
        for other in ("rt", "value"):
            syntax = f"{name} rd, rs, {other}"
            yield Macro(syntax, test.format("rs"), when=f"{other} == 0")
            yield Macro(syntax, f"xor rd, rs, {other}", test.format("rd"))


def _products() -> Iterator[Macro]:
    yield Macro("mul rd, rs, rt", "multu rs, rt", "mflo rd")
    yield Macro("mul rd, rs, value", "li $at, value", "mult rs, $at", "mflo rd")
    overflow_test = "li $at, -1", "bne rt, $at, here + 20", "lui $at, 0x8000"
    overflow_test += ("bne rs, $at, here + 12", "nop", "break 6")
    for name, divide, result in (
        ("div", "div", "mflo"), ("rem", "div", "mfhi"),
        ("divu", "divu", "mflo"), ("remu", "divu", "mfhi"),
    ):  # fmt: skip
        steps = ["bne rt, $0, here + 12", f"{divide} $0, rs, rt", "break 7"]
        steps += overflow_test if divide == "div" else ()
        if name != divide:
            yield Macro(f"{name} rd, rs, rt", f"{divide} $0, rs, rt", when="rd == 0")
        yield Macro(f"{name} rd, rs, rt", *steps, f"{result} rd")
        yield Macro(
            f"{name} rd, rs, value", "li $at, value", f"{divide} $0, rs, $at", f"{result} rd"
        )
        yield Macro(f"{name} rd, rt", f"{name} rd, rd, rt")
        yield Macro(f"{name} rd, value", f"{name} rd, rd, value")


def _memory() -> Iterator[Macro]:
    loads = ("lb", "lbu", "lh", "lhu", "lw")
    for name in (*loads, "lwl", "lwr", "sb", "sh", "sw", "swl", "swr", "lwc2", "swc2"):
        data = "ct" if name.endswith("c2") else "rt"
        yield Macro(f"{name} {data}, imm", f"{name} {data}, imm($0)")
        # A plain load builds the address in its own destination.
        for scratch in ("rt", "$at") if name in loads else ("$at",):
            high, access = f"lui {scratch}, %hi(address)", f"{name} {data}, %lo(address)({scratch})"
            add, is_own = f"addu {scratch}, {scratch}, rs", scratch == "rt"
            yield Macro(f"{name} {data}, address", high, access, when="rt != 0" * is_own)
            when = "rt != 0 and rt != rs" * is_own
            yield Macro(f"{name} {data}, address(rs)", high, add, access, when=when)
    fits = "constant(address) and fits(address, 16) and fits(address + 3, 16)"
    for name, (left, right) in {"ulw": ("lwl", "lwr"), "usw": ("swl", "swr")}.items():
        steps = f"{left} rt, address + 3(rs)", f"{right} rt, address(rs)"
        yield Macro(
            f"{name} rt, address(rs)", *steps, when=fits + " and rt != rs" * (name == "ulw")
        )
    steps = "ulw $at, address(rs)", "nop", "move rt, $at"
    yield Macro("ulw rt, address(rs)", *steps, when=fits)


def _branches() -> Iterator[Macro]:
    yield Macro("b target", "beq $0, $0, target")
    yield Macro("beqz rs, target", "beq rs, $0, target")
    yield Macro("bnez rs, target", "bne rs, $0, target")
    for name in ("beq", "bne"):
        yield Macro(f"{name} rs, value, target", f"{name} rs, $0, target", when="value == 0")
        yield Macro(f"{name} rs, value, target", "li $at, value", f"{name} rs, $at, target")
    for name, compare, branch in (
        ("blt", "slt", "bnez"), ("bge", "slt", "beqz"),
        ("bgt", "sgt", "bnez"), ("ble", "sgt", "beqz"),
    ):  # fmt: skip
        for other in ("rt", "value"):
            yield Macro(f"{name} rs, {other}, target", f"{name}z rs, target", when=f"{other} == 0")
            for u in ("", "u"):
                steps = f"{compare}{u} $at, rs, {other}", f"{branch} $at, target"
                yield Macro(f"{name}{u} rs, {other}, target", *steps)


def _calls() -> Iterator[Macro]:
    lookup = "lw $25, %call16(target)($gp)", "nop"
    yield from (
        Macro("bal target", "bgezal $0, target"),
        Macro("j rs", "jr rs"),
        Macro("jalr rs", "jalr $31, rs"),
        Macro("jal rs", "jal $31, rs"),
        Macro("jal rd, rs", "jalr rd, rs", "nop", "lw $gp, 16($sp)", when="pic and cprestore"),
        Macro("jal rd, rs", "jalr rd, rs"),
        Macro("jal target", *lookup, "jal $25"),
        Macro(".cpload rs", "lui $gp, %hi(_gp_disp)", "addiu $gp, $gp, %lo(_gp_disp)",
              "addu $gp, $gp, rs", when="pic", traits="pinned no_slot"),
        Macro(".cprestore value", "sw $gp, value($sp)", when="pic", traits="pinned no_slot",
              sets="cprestore"),
        Macro(".cpadd rs", "addu rs, rs, $gp", when="pic", traits="pinned no_slot"),
        Macro(".cpload rs"),
        Macro(".cprestore value"),
        Macro(".cpadd rs"),
    )  # fmt: skip
