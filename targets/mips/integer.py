"""The rows of the MIPS I integer unit."""

from pysched.isa import Format, Immediate, Op
from pysched.targets.mips import reads as R
from pysched.targets.mips import writes as W
from pysched.targets.mips.operands import FAR, IMM, NEAR, RD, RS, RT, SHAMT, UIMM

R_TYPE = Format("rd, rs, rt", RD, RS, RT, funct=0)
SHIFT = Format("rd, rt, shamt", RD, RT, SHAMT, funct=0)
SHIFT_BY = Format("rd, rt, rs", RD, RT, RS, funct=0)
SIGNED = Format("rt, rs, imm", RT, RS, IMM, opcode=26)
UNSIGNED = Format("rt, rs, uimm", RT, RS, UIMM, opcode=26)
UPPER = Format("rt, uimm", RT, UIMM, opcode=26)
MEMORY = Format("rt, imm(rs)", RT, IMM, RS, opcode=26)
COMPARE = Format("rs, rt, target", RS, RT, NEAR, opcode=26)
TEST = Format("rs, target", RS, NEAR, opcode=26, kind=16)
JUMP = Format("target", FAR, opcode=26)
PAIR = Format("rs, rt", RS, RT, funct=0)
DIVIDE = Format("rd, rs, rt", RD, RS, RT, funct=0)
SOURCE = Format("rs", RS, funct=0)
RESULT = Format("rd", RD, funct=0)
LINKED = Format("rd, rs", RD, RS, funct=0)
SYSCALL = Format("code", Immediate("code", "19:0@6", default=0), funct=0)
BREAK = Format(
    "code, subcode",
    Immediate("code", "9:0@16", default=0),
    Immediate("subcode", "9:0@6", default=0),
    funct=0,
)

_WORD = "mem32[(rs + imm) & -4]"
_STORE_READS, _MERGE_READS = (R.StoreData, R.Base), (R.Merge, R.Base)

# fmt: off
ROWS = (
    Op("sll",   SHIFT,    "rd = rt << shamt",      W.ALU, funct=0),
    Op("srl",   SHIFT,    "rd = srl(rt, shamt)",   W.ALU, funct=2),
    Op("sra",   SHIFT,    "rd = rt >> shamt",      W.ALU, funct=3),
    Op("sllv",  SHIFT_BY, "rd = rt << (rs & 31)",  W.ALU, funct=4),
    Op("srlv",  SHIFT_BY, "rd = srl(rt, rs & 31)", W.ALU, funct=6),
    Op("srav",  SHIFT_BY, "rd = rt >> (rs & 31)",  W.ALU, funct=7),
    Op("add",   R_TYPE,   "rd = rs + rt",          W.ALU, funct=32, traits="traps"),
    Op("addu",  R_TYPE,   "rd = rs + rt",          W.ALU, funct=33),
    Op("sub",   R_TYPE,   "rd = rs - rt",          W.ALU, funct=34, traits="traps"),
    Op("subu",  R_TYPE,   "rd = rs - rt",          W.ALU, funct=35),
    Op("and",   R_TYPE,   "rd = rs & rt",          W.ALU, funct=36),
    Op("or",    R_TYPE,   "rd = rs | rt",          W.ALU, funct=37),
    Op("xor",   R_TYPE,   "rd = rs ^ rt",          W.ALU, funct=38),
    Op("nor",   R_TYPE,   "rd = ~(rs | rt)",       W.ALU, funct=39),
    Op("slt",   R_TYPE,   "rd = rs < rt",          W.ALU, funct=42),
    Op("sltu",  R_TYPE,   "rd = ltu(rs, rt)",      W.ALU, funct=43),
    Op("addi",  SIGNED,   "rt = rs + imm",         W.ALU, opcode=8, traits="traps"),
    Op("addiu", SIGNED,   "rt = rs + imm",         W.ALU, opcode=9),
    Op("slti",  SIGNED,   "rt = rs < imm",         W.ALU, opcode=10),
    Op("sltiu", SIGNED,   "rt = ltu(rs, imm)",     W.ALU, opcode=11),
    Op("andi",  UNSIGNED, "rt = rs & uimm",        W.ALU, opcode=12),
    Op("ori",   UNSIGNED, "rt = rs | uimm",        W.ALU, opcode=13),
    Op("xori",  UNSIGNED, "rt = rs ^ uimm",        W.ALU, opcode=14),
    Op("lui",   UPPER,    "rt = uimm << 16",       W.ALU, opcode=15),

    Op("mult",  PAIR,   "lo = rs * rt; hi = mulh(rs, rt)",  W.Mult,  funct=24),
    Op("multu", PAIR,   "lo = rs * rt; hi = mulhu(rs, rt)", W.MultU, funct=25),
    # Without $0 in front, GNU as takes a divide for its checking macro.
    Op("div",   DIVIDE, "lo = 1 if rt == 0 and rs < 0 else div(rs, rt); hi = rem(rs, rt)", W.Div,
       when="rd == 0", funct=26),
    Op("divu",  DIVIDE, "lo = divu(rs, rt); hi = remu(rs, rt)", W.Div, when="rd == 0", funct=27),
    Op("mfhi",  RESULT, "rd = hi", W.FromHiLo, funct=16),
    Op("mflo",  RESULT, "rd = lo", W.FromHiLo, funct=18),
    # Writing one half can spoil the other, so neither may cross a read of either.
    Op("mthi",  SOURCE, "hi = rs; lo = lo", W.ToHiLo, funct=17),
    Op("mtlo",  SOURCE, "lo = rs; hi = hi", W.ToHiLo, funct=19),

    Op("lb",    MEMORY, "rt = sext(mem8[rs + imm], 8)",     W.Load, R.Base, opcode=32),
    Op("lh",    MEMORY, "rt = sext(mem16[rs + imm], 16)",   W.Load, R.Base, opcode=33),
    Op("lw",    MEMORY, "rt = mem32[rs + imm]",             W.Load, R.Base, opcode=35),
    Op("lbu",   MEMORY, "rt = mem8[rs + imm]",              W.Load, R.Base, opcode=36),
    Op("lhu",   MEMORY, "rt = mem16[rs + imm]",             W.Load, R.Base, opcode=37),
    Op("lwl",   MEMORY, f"rt = lwl(rt, {_WORD}, rs + imm)", W.Load, _MERGE_READS, opcode=34),
    Op("lwr",   MEMORY, f"rt = lwr(rt, {_WORD}, rs + imm)", W.Load, _MERGE_READS, opcode=38),
    Op("sb",    MEMORY, "mem8[rs + imm] = rt",              W.Store, _STORE_READS, opcode=40),
    Op("sh",    MEMORY, "mem16[rs + imm] = rt",             W.Store, _STORE_READS, opcode=41),
    Op("sw",    MEMORY, "mem32[rs + imm] = rt",             W.Store, _STORE_READS, opcode=43),
    Op("swl",   MEMORY, f"{_WORD} = swl({_WORD}, rt, rs + imm)", W.Store, _STORE_READS, opcode=42),
    Op("swr",   MEMORY, f"{_WORD} = swr({_WORD}, rt, rs + imm)", W.Store, _STORE_READS, opcode=46),

    Op("beq",    COMPARE, "if rs == rt: pc = target", W.Branch, opcode=4),
    Op("bne",    COMPARE, "if rs != rt: pc = target", W.Branch, opcode=5),
    Op("blez",   TEST,    "if rs <= 0: pc = target",  W.Branch, opcode=6),
    Op("bgtz",   TEST,    "if rs > 0: pc = target",   W.Branch, opcode=7),
    Op("bltz",   TEST,    "if rs < 0: pc = target",   W.Branch, opcode=1, kind=0),
    Op("bgez",   TEST,    "if rs >= 0: pc = target",  W.Branch, opcode=1, kind=1),
    Op("bltzal", TEST,    "ra = link; if rs < 0: pc = target",  W.Branch, when="rs != 31",
       opcode=1, kind=16),
    Op("bgezal", TEST,    "ra = link; if rs >= 0: pc = target", W.Branch, when="rs != 31",
       opcode=1, kind=17),
    Op("j",      JUMP,    "pc = target",            W.Branch, when="not pic", opcode=2),
    Op("jal",    JUMP,    "ra = link; pc = target", W.Branch, when="not pic", opcode=3),
    Op("jr",     SOURCE,  "pc = rs",                W.Branch, funct=8),
    Op("jalr",   LINKED,  "rd = link; pc = rs",     W.Branch, when="rd != rs", funct=9),

    Op("syscall", SYSCALL, "", W.System, traits="barrier no_slot", funct=12),
    Op("break",   BREAK,   "", W.System, traits="barrier no_slot", funct=13),
)
# fmt: on
