"""RISC-V registers, relocation operators and operands."""

from pysched.isa import Immediate, Keyword, Modifier, Register, RegisterFile
from pysched.targets.riscv.csrs import CSRS

_X_NAMES = """zero ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7
    s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6"""
_F_NAMES = """ft0 ft1 ft2 ft3 ft4 ft5 ft6 ft7 fs0 fs1 fa0 fa1 fa2 fa3 fa4 fa5 fa6 fa7
    fs2 fs3 fs4 fs5 fs6 fs7 fs8 fs9 fs10 fs11 ft8 ft9 ft10 ft11"""

X = RegisterFile("x", _X_NAMES.split(), [f"x{n}" for n in range(32)], zero=0, aliases={"fp": 8})
F = RegisterFile("f", _F_NAMES.split(), [f"f{n}" for n in range(32)], bits=64)

MODIFIERS = (
    Modifier("%hi", value="zext((x + 0x800) >> 12, 20)"),
    Modifier("%lo", value="sext(x, 12)", completes="%hi"),
    Modifier("%pcrel_hi"),
    Modifier("%pcrel_lo", names_anchor=True),
    Modifier("%got_pcrel_hi", names_entry=True),
    Modifier("%tls_ie_pcrel_hi"),
    Modifier("%tls_gd_pcrel_hi"),
    Modifier("%tprel_hi"),
    Modifier("%tprel_lo"),
    Modifier("%tprel_add"),
    Modifier("%tlsdesc_hi"),
    Modifier("%tlsdesc_load_lo", names_anchor=True),
    Modifier("%tlsdesc_add_lo", names_anchor=True),
    Modifier("%tlsdesc_call", names_anchor=True),
    Modifier("%call"),  # covers an auipc and its jalr; only macros write it
)
LOW_PARTS = ("%lo", "%pcrel_lo", "%tprel_lo")
DESCRIPTOR_PARTS = ("%tlsdesc_load_lo", "%tlsdesc_add_lo")
PC_HIGH_PARTS = (
    "%pcrel_hi", "%got_pcrel_hi", "%tls_ie_pcrel_hi", "%tls_gd_pcrel_hi", "%tlsdesc_hi", "%call",
)  # fmt: skip

ROUNDING_MODES = {"rne": 0, "rtz": 1, "rdn": 2, "rup": 3, "rmm": 4, "dyn": 7}
LOCALITIES = {"p1": 2, "pall": 3, "s1": 4, "all": 5}  # the register that each ntl hint adds
ACCESS_SETS = {
    "".join(letter for bit, letter in enumerate("iorw") if mask & 8 >> bit): mask
    for mask in range(1, 16)
}

RD, RS1, RS2 = (
    Register("rd", X, "4:0@7"),
    Register("rs1", X, "4:0@15"),
    Register("rs2", X, "4:0@20"),
)
FD, FS1, FS2 = (
    Register("fd", F, "4:0@7"),
    Register("fs1", F, "4:0@15"),
    Register("fs2", F, "4:0@20"),
)
RS3, FS3 = Register("rs3", X, "4:0@27"), Register("fs3", F, "4:0@27")

IMM = Immediate("imm", "11:0@20", signed=True, accepts=LOW_PARTS + DESCRIPTOR_PARTS)
STORE_IMM = Immediate("imm", "11:5@25 4:0@7", signed=True, accepts=LOW_PARTS)
UPPER = Immediate("upper", "19:0@12", accepts=("%hi", "%tprel_hi"))
PC_UPPER = Immediate("upper", "19:0@12", accepts=PC_HIGH_PARTS)
NEAR = Immediate("target", "12@31 10:5@25 4:1@8 11@7", signed=True, accepts=[""], relative=True)
FAR = Immediate("target", "20@31 10:1@21 11@20 19:12@12", signed=True, accepts=[""], relative=True)
THREAD_SYMBOL = Immediate("variable", limits=(0, -1), accepts=["%tprel_add"])
DESCRIPTOR_LABEL = Immediate("label", limits=(0, -1), accepts=["%tlsdesc_call"])
CSR = Keyword("csr", CSRS, "11:0@20", numeric=True)
CSR_IMM = Immediate("uimm", "4:0@15")
ROUNDING = Keyword("rm", ROUNDING_MODES, "2:0@12", default=ROUNDING_MODES["dyn"])
EXACT_ROUNDING = Keyword("rm", ROUNDING_MODES, "2:0@12", default=ROUNDING_MODES["rne"])
PREDECESSORS = Keyword("pred", ACCESS_SETS, "3:0@24")
SUCCESSORS = Keyword("succ", ACCESS_SETS, "3:0@20")

# Where the two-byte forms hold their distances.
JUMP_BITS = "11@12 4@11 9:8@9 10@8 6@7 7@6 3:1@3 5@2"
BRANCH_BITS = "8@12 4:3@10 7:6@5 2:1@3 5@2"
