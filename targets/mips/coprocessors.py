"""All that coprocessors add to the instruction set, and their rows that are only barriers."""

from collections.abc import Iterator

from pysched.isa import Format, Macro, Op
from pysched.targets.mips import floating, gte
from pysched.targets.mips import writes as W
from pysched.targets.mips.addresses import access_macros
from pysched.targets.mips.operands import COP_RD, COP_RT, FPR, IMM, NEAR, RS, RT

MOVE = Format("rt, cs", RT, COP_RD, word=0)
TRANSFER = Format("ct, imm(rs)", COP_RT, IMM, RS, word=0)
BRANCH = Format("target", NEAR, opcode=26, word=0)
BARE = Format("", word=0)

# fmt: off
SYSTEM = (
    Op("rfe",   BARE, "", W.System, traits="barrier resumes", word=0x42000010),
    Op("mtc0",  MOVE, "_ = rt", W.ToStatus, traits="barrier", when="cs == 12", word=0x40800000),
    Op("tlbr",  BARE, "", W.System, traits="barrier", word=0x42000001),
    Op("tlbwi", BARE, "", W.System, traits="barrier", word=0x42000002),
    Op("tlbwr", BARE, "", W.System, traits="barrier", word=0x42000006),
    Op("tlbp",  BARE, "", W.System, traits="barrier", word=0x42000008),
)
# fmt: on


def _barriers(number: int) -> Iterator[Op | Macro]:
    """The instructions that any coprocessor has. COP2's are taken only where no GTE row fits."""
    read, write, control, load, store, command = (
        (W.FromCop2, W.ToCop2, W.ToCop2Control, W.LoadCop2, W.StoreCop2, W.Cop2)
        if number == 2
        else (W.FromCop0, W.ToCop0, W.ToCop0Control, W.LoadCop0, W.Cop0, W.Cop0)
    )
    opcode = 16 + number
    move, memory = opcode << 26, number << 26
    for name, format, effect, kind, word in (
        ("mfc", MOVE, f"rt = cop{number}(cs)", read, move),
        ("cfc", MOVE, f"rt = control{number}(cs)", read, move | 2 << 21),
        ("mtc", MOVE, "_ = rt", write, move | 4 << 21),
        ("ctc", MOVE, "_ = rt", control, move | 6 << 21),
        ("lwc", TRANSFER, "_ = mem32[rs + imm]", load, memory | 48 << 26),
        ("swc", TRANSFER, f"mem32[rs + imm] = cop{number}(ct)", store, memory | 56 << 26),
    ):
        yield Op(f"{name}{number}", format, effect, kind, traits="barrier", word=word)
    for sense, letter in enumerate("ft"):
        effect = f"if condition{number}{letter}(): pc = target"
        yield Op(
            f"bc{number}{letter}", BRANCH, effect, W.CopBranch,
            traits="barrier", opcode=opcode, word=0x01000000 | sense << 16,
        )  # fmt: skip
    # An interrupt makes a command in a delay slot run twice.
    word = opcode << 26 | 1 << 25
    yield Op(f"cop{number}", gte.COMMAND, "", command, traits="barrier no_slot", word=word)
    yield Macro(f"c{number} value", f"cop{number} value")


REGISTERS = (FPR, floating.CONDITION, gte.DATA, gte.CONTROL)
MACRO_OPERANDS = (*floating.MACRO_OPERANDS, *gte.MACRO_OPERANDS)
ABI = floating.ABI._replace(reserved=f"{floating.ABI.reserved} {gte.RESERVED}")
ROWS = (
    *SYSTEM, *_barriers(0), *floating.rows(), *gte.rows(), *_barriers(2), *_barriers(3),
    *access_macros("lwc3", "ct"), *access_macros("swc3", "ct"),
    Op("cop1", gte.COMMAND, "", W.System, traits="barrier", feature="fpu", word=0x46000000),
    Macro("c1 value", "cop1 value"),
)  # fmt: skip
