"""The rows of the system coprocessor, COP0, and of COP2."""

from pysched.isa import Abi, Format, Immediate, Op, Operand, RegisterFile
from pysched.targets.mips import writes as W
from pysched.targets.mips.operands import COP_RD, COP_RT, IMM, RS, RT

REGISTERS: tuple[RegisterFile, ...] = ()
MACRO_OPERANDS: tuple[Operand, ...] = ()
ABI = Abi()

MOVE = Format("rt, cs", RT, COP_RD, opcode=26, kind=21)
TRANSFER = Format("ct, imm(rs)", COP_RT, IMM, RS, opcode=26)
COMMAND = Format("command", Immediate("command", "24:0@0"), word=0)
BARE = Format("", word=0)

# fmt: off
ROWS = (
    Op("mfc0",  MOVE, "rt = cop0(cs)", W.FromCop0, traits="barrier", opcode=16, kind=0),
    Op("mtc0",  MOVE, "_ = rt", W.ToCop0, traits="barrier", opcode=16, kind=4),
    Op("rfe",   BARE, "", W.System, traits="barrier resumes", word=0x42000010),
    Op("tlbr",  BARE, "", W.System, traits="barrier", word=0x42000001),
    Op("tlbwi", BARE, "", W.System, traits="barrier", word=0x42000002),
    Op("tlbwr", BARE, "", W.System, traits="barrier", word=0x42000006),
    Op("tlbp",  BARE, "", W.System, traits="barrier", word=0x42000008),

    Op("mfc2", MOVE, "rt = data(cs)",    W.FromCop2, traits="barrier", opcode=18, kind=0),
    Op("cfc2", MOVE, "rt = control(cs)", W.FromCop2, traits="barrier", opcode=18, kind=2),
    Op("mtc2", MOVE, "_ = rt",           W.ToCop2,   traits="barrier", opcode=18, kind=4),
    Op("ctc2", MOVE, "_ = rt",           W.ToCop2,   traits="barrier", opcode=18, kind=6),
    Op("lwc2", TRANSFER, "_ = mem32[rs + imm]",        W.LoadCop2,  traits="barrier", opcode=50),
    Op("swc2", TRANSFER, "mem32[rs + imm] = data(ct)", W.StoreCop2, traits="barrier", opcode=58),
    # An interrupt makes a command in a delay slot run twice.
    Op("cop2", COMMAND, "", W.Cop2, traits="barrier no_slot", word=0x4A000000),
)
# fmt: on
