"""MIPS registers, relocation operators and operands."""

from pysched.isa import Immediate, Keyword, Modifier, Register, RegisterFile

_NUMBERED = [f"${number}" for number in range(32)]
_NAMED = """$zero $at $v0 $v1 $a0 $a1 $a2 $a3 $t0 $t1 $t2 $t3 $t4 $t5 $t6 $t7
    $s0 $s1 $s2 $s3 $s4 $s5 $s6 $s7 $t8 $t9 $k0 $k1 $gp $sp $fp $ra"""
_ALIASES = {"$AT": 1, "$ta0": 12, "$ta1": 13, "$ta2": 14, "$ta3": 15, "$kt0": 26, "$kt1": 27}

GPR = RegisterFile("gpr", _NUMBERED, _NAMED.split(), zero=0, aliases={**_ALIASES, "$s8": 30})
HILO = RegisterFile("hilo", ["hi", "lo"])
_FLOAT_NAMES = "fv0 fv1 ft0 ft1 ft2 ft3 fa0 fa1 ft4 ft5 fs0 fs1 fs2 fs3 fs4 fs5".split()
_FLOAT_ALIASES = {
    **{f"${number}": number for number in range(32)},
    **{f"${name}{'f' * odd}": 2 * n + odd for n, name in enumerate(_FLOAT_NAMES) for odd in (0, 1)},
}
FPR = RegisterFile("fpr", [f"$f{number}" for number in range(32)], aliases=_FLOAT_ALIASES)

MODIFIERS = (
    Modifier("%hi", value="zext((x + 0x8000) >> 16, 16)"),
    Modifier("%lo", value="sext(x, 16)", completes="%hi", one_to_one=True),
    *(
        Modifier(name, names_entry=name.startswith(("%got", "%call")) and name != "%got_ofst")
        for name in """%gp_rel %gprel %literal %got %call16 %got_disp %got_page %got_ofst %got_hi
        %got_lo %call_hi %call_lo %tlsgd %tlsldm %dtprel_hi %dtprel_lo %gottprel
        %tprel_hi %tprel_lo""".split()
    ),
)
HALVES = [modifier.name for modifier in MODIFIERS]
WORD_LIMITS = (-(1 << 31), (1 << 31) - 1)

RS, RT = Register("rs", GPR, "4:0@21"), Register("rt", GPR, "4:0@16")
RD = Register("rd", GPR, "4:0@11")
IMM = Immediate("imm", "15:0@0", signed=True, accepts=HALVES)
UIMM = Immediate("uimm", "15:0@0", accepts=HALVES)
SHAMT = Immediate("shamt", "4:0@6")
NEAR = Immediate("target", "17:2@0", signed=True, accepts=[""], relative=True)
FAR = Immediate("target", "27:2@0", limits=WORD_LIMITS, accepts=[""])

# Only barriers touch a coprocessor's registers, so the dependence graph need not know them.
_COPROCESSOR = {name: number for number, name in enumerate(_NUMBERED)}
COP_RD = Keyword("cs", _COPROCESSOR, "4:0@11")
COP_RT = Keyword("ct", _COPROCESSOR, "4:0@16")
