"""Pseudo-instructions, with the expansions of GNU as."""

from collections.abc import Iterator

from pysched.isa import Immediate, Macro
from pysched.targets.mips import addresses
from pysched.targets.mips import operands as o

MACRO_OPERANDS = (
    o.RD, o.RS, o.RT, o.IMM, o.UIMM, o.SHAMT, o.COP_RT,
    Immediate("value", limits=o.WORD_LIMITS),
    Immediate("address", limits=o.WORD_LIMITS, accepts=[""]),
    Immediate("target", limits=o.WORD_LIMITS, accepts=[""]),
    Immediate("near", limits=(-0x8000, 0x7FFF), accepts=["%gp_rel", "%gprel", "%literal"]),
)  # fmt: skip


def macros() -> Iterator[Macro]:
    yield from _constants()
    yield from _arithmetic()
    yield from _comparisons()
    yield from _products()
    yield from addresses.macros()
    yield from _branches()
    yield from _calls()


def _constants() -> Iterator[Macro]:
    high = "lui rd, zext(value >> 16, 16)"
    yield from (
        Macro("nop", "sll $0, $0, 0"),
        Macro("ssnop", "sll $0, $0, 1", traits="pinned"),
        Macro("ehb", "sll $0, $0, 3", traits="pinned"),
        Macro("move rd, rs", "or rd, rs, $0"),
        Macro("li rd, imm", "addiu rd, $0, imm"),
        Macro("li rd, uimm", "ori rd, $0, uimm"),
        Macro("li rd, value", high, when="zext(value, 16) == 0"),
        Macro("li rd, value", high, "ori rd, rd, zext(value, 16)"),
    )


def _arithmetic() -> Iterator[Macro]:
    signed = {"add": "addi", "addu": "addiu", "slt": "slti", "sltu": "sltiu"}
    unsigned = {"and": "andi", "or": "ori", "xor": "xori"}
    for name, immediate in signed.items():
        yield Macro(f"{name} rd, rs, imm", f"{immediate} rd, rs, imm")
        yield Macro(f"{immediate} rd, rs, uimm", f"{immediate} rd, rs, sext(uimm, 16)")
        yield Macro(f"{immediate} rd, imm", f"{immediate} rd, rd, imm")
        yield Macro(f"{immediate} rd, uimm", f"{immediate} rd, rd, uimm")
    for name, immediate in unsigned.items():
        yield Macro(f"{name} rd, rs, uimm", f"{immediate} rd, rs, uimm")
        yield Macro(f"{immediate} rd, uimm", f"{immediate} rd, rd, uimm")
    for name, immediate in {"sub": "addi", "subu": "addiu"}.items():
        yield Macro(f"{name} rd, rs, value", f"{immediate} rd, rs, -value", when="fits(-value, 16)")
    yield Macro("nor rd, rs, uimm", "ori rd, rs, uimm", "nor rd, rd, $0")
    for name in (*signed, *unsigned, "sub", "subu", "nor"):
        yield Macro(f"{name} rd, rs, value", "li $at, value", f"{name} rd, rs, $at")
        yield from _in_place(name)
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
        yield Macro(f"{name} rd, rs, value", "srl rd, rs, 0", when="value & 31 == 0")
        shifts = f"{first} $at, rs, value & 31", f"{second} rd, rs, -value & 31"
        yield Macro(f"{name} rd, rs, value", *shifts, merge)
        yield from _in_place(name)
    skip = "bgez rs, here + 12"
    yield Macro("abs rd, rs", skip, "nop", "neg rd, rs", when="rd == rs", exact=3)
    yield Macro("abs rd, rs", skip, "move rd, rs", "neg rd, rs", exact=3)
    yield Macro("abs rd", "abs rd, rd")


def _in_place(name: str) -> Iterator[Macro]:
    yield Macro(f"{name} rd, rt", f"{name} rd, rd, rt")
    yield Macro(f"{name} rd, value", f"{name} rd, rd, value")


def _comparisons() -> Iterator[Macro]:
    for u in ("", "u"):
        yield Macro(f"sgt{u} rd, rs, rt", f"slt{u} rd, rt, rs")
        yield Macro(f"sgt{u} rd, rs, value", "li $at, value", f"slt{u} rd, $at, rs")
        for other in ("rt", "value"):
            yield Macro(f"sge{u} rd, rs, {other}", f"slt{u} rd, rs, {other}", "xori rd, rd, 1")
            yield Macro(f"sle{u} rd, rs, {other}", f"sgt{u} rd, rs, {other}", "xori rd, rd, 1")
    for name, test, never_equal in (
        ("seq", "sltiu rd, {}, 1", "move rd, $0"),
        ("sne", "sltu rd, $0, {}", "addiu rd, $0, 1"),
    ):
        yield Macro(f"{name} rd, rs, rt", test.format("rt"), when="rs == 0")
        for other in ("rt", "value"):
            yield Macro(f"{name} rd, rs, {other}", test.format("rs"), when=f"{other} == 0")
        syntax, last = f"{name} rd, rs, value", test.format("rd")
        yield Macro(syntax, never_equal, when="rs == 0")
        yield Macro(syntax, "addiu rd, rs, -value", last, when="value < 0 and value > -0x8000")
        yield Macro(syntax, "xor rd, rs, value", last)
        yield Macro(f"{name} rd, rs, rt", "xor rd, rs, rt", last)
    for name in ("sgt", "sgtu", "sge", "sgeu", "sle", "sleu", "seq", "sne"):
        yield from _in_place(name)


def _products() -> Iterator[Macro]:
    yield Macro("mul rd, rs, rt", "multu rs, rt", "mflo rd")
    yield Macro("mul rd, rs, value", "li $at, value", "mult rs, $at", "mflo rd")
    yield from _in_place("mul")
    trap = "nop", "break 6"
    signed = "mult rs, rt", "mflo rd", "sra rd, rd, 31", "mfhi $at", "beq rd, $at, here + 12"
    unsigned = "multu rs, rt", "mfhi $at", "mflo rd", "beq $at, $0, here + 12"
    yield Macro("mulo rd, rs, rt", *signed, *trap, "mflo rd", exact=7)
    yield Macro("mulou rd, rs, rt", *unsigned, *trap, exact=6)
    for name in ("mulo", "mulou"):
        yield Macro(f"{name} rd, rs, value", "li $at, value", f"{name} rd, rs, $at")
    overflow_test = "li $at, -1", "bne rt, $at, here + 20", "lui $at, 0x8000"
    lowest_test = "bne rs, $at, here + 12", *trap
    for name, divide, result in (
        ("div", "div", "mflo"), ("rem", "div", "mfhi"),
        ("divu", "divu", "mflo"), ("remu", "divu", "mfhi"),
    ):  # fmt: skip
        by_register, by_value = f"{name} rd, rs, rt", f"{name} rd, rs, value"
        steps = "bne rt, $0, here + 12", f"{divide} $0, rs, rt", "break 7"
        if name != divide:
            yield Macro(by_register, f"{divide} $0, rs, rt", when="rd == 0")
        if divide == "div":
            yield Macro(by_register, "break 7", when="rt == 0")
            yield Macro(by_register, *steps, *overflow_test, *lowest_test, f"{result} rd", exact=8)
            yield Macro(by_value, "neg rd, rs" if name == "div" else "move rd, $0",
                        when="value == -1")  # fmt: skip
        else:
            yield Macro(by_register, *steps, f"{result} rd", exact=2)
        yield Macro(by_value, "break 7", when="value == 0")
        yield Macro(by_value, "move rd, rs" if name == divide else "move rd, $0", when="value == 1")
        yield Macro(by_value, "li $at, value", f"{divide} $0, rs, $at", f"{result} rd")
        if name == "remu":  # with two operands, `$0` does not ask for the bare instruction
            checked = [step.replace("rs", "rd") for step in steps]
            yield Macro("remu rd, rt", *checked, "mfhi rd", exact=2)
        yield from _in_place(name)


def _branches() -> Iterator[Macro]:
    always, never = "b target", "nop"
    yield Macro("b target", "beq $0, $0, target")
    yield Macro("j target", always, when="pic")
    yield Macro("beqz rs, target", "beq rs, $0, target")
    yield Macro("bnez rs, target", "bne rs, $0, target")
    for name in ("beq", "bne"):
        yield Macro(f"{name} rs, value, target", f"{name} rs, $0, target", when="value == 0")
        yield Macro(f"{name} rs, value, target", "li $at, value", f"{name} rs, $at, target")
    # For each branch, what it comes to where a register is $0 or a constant is at an edge.
    shortcuts = {
        "blt": {"rt == 0": "bltz rs", "rs == 0": "bgtz rt", "value == 0": "bltz rs",
                "value == 1": "blez rs"},
        "bge": {"rt == 0": "bgez rs", "rs == 0": "blez rt", "value == 0": "bgez rs",
                "value == 1": "bgtz rs", "value == -0x80000000": always},
        "bgt": {"rt == 0": "bgtz rs", "rs == 0": "bltz rt", "value == 0x7FFFFFFF": never},
        "ble": {"rt == 0": "blez rs", "rs == 0": "bgez rt", "value == 0x7FFFFFFF": always},
        "bltu": {"rt == 0": never, "rs == 0": "bne $0, rt", "value == 0": never,
                 "value == 1": "beqz rs"},
        "bgeu": {"rt == 0": always, "rs == 0": "beq $0, rt", "value == 0": always,
                 "value == 1": "bnez rs"},
        "bgtu": {"rt == 0": "bnez rs", "rs == 0": never, "value == -1 or rs == 0": never},
        "bleu": {"rt == 0": "beqz rs", "rs == 0": always, "value == -1 or rs == 0": always},
    }  # fmt: skip
    for name, cases in shortcuts.items():
        for when, step in cases.items():
            syntax = f"{name} rs, {'value' if 'value' in when else 'rt'}, target"
            yield Macro(syntax, step if step in (always, never) else f"{step}, target", when=when)
    for u in ("", "u"):
        for name, mirrored, next_up, branch in (
            ("blt", "bgt", "ble", "bnez $at, target"),
            ("bge", "ble", "bgt", "beqz $at, target"),
        ):
            yield Macro(f"{name}{u} rs, rt, target", f"slt{u} $at, rs, rt", branch)
            yield Macro(f"{name}{u} rs, value, target", f"slt{u} $at, rs, value", branch)
            yield Macro(f"{mirrored}{u} rs, rt, target", f"slt{u} $at, rt, rs", branch)
            yield Macro(f"{next_up}{u} rs, value, target", f"{name}{u} rs, value + 1, target")


def _calls() -> Iterator[Macro]:
    restore, fixed = "pic and cprestore", "pinned no_slot"
    yield from (
        Macro("bal target", "bgezal $0, target"),
        Macro("nal", "bltzal $0, here + 4"),
        Macro("j rs", "jr rs"),
        Macro("jalr rs", "jalr $31, rs"),
        Macro("jal rs", "jal $31, rs"),
        Macro("jal rd, rs", "jalr rd, rs", "nop", "lw $gp, gp_offset([frame_register])",
              when=f"{restore} and fits(gp_offset, 16)"),
        Macro("jal rd, rs", "jalr rd, rs", "nop", "@lw $gp, $at, gp_offset, [frame_register]",
              when=restore),
        Macro("jal rd, rs", "jalr rd, rs"),
        Macro("jal target", "@local $25, target", "jal $25", when="local(target)"),
        Macro("jal target", "lw $25, %call16(target)($gp)", "nop", "jal $25"),
        Macro(".cpload rs", "lui $gp, %hi(_gp_disp)", "addiu $gp, $gp, %lo(_gp_disp)",
              "addu $gp, $gp, rs", when="pic and shared", traits=fixed),
        Macro(".cpload rs", "lui $gp, %hi(__gnu_local_gp)", "addiu $gp, $gp, %lo(__gnu_local_gp)",
              when="pic", traits=fixed),
        Macro(".cprestore value", "sw $gp, value($sp)", when="pic", traits="pinned",
              sets="cprestore", keeps="gp_offset"),
        Macro(".cpadd rs", "addu rs, rs, $gp", when="pic", traits=fixed),
        Macro(".cpload rs"),
        Macro(".cprestore value"),
        Macro(".cpadd rs"),
        Macro(".frame rs, value, rt", keeps="frame_register"),
    )  # fmt: skip
