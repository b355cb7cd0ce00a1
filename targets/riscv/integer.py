"""The rows of I, M, A, Zicsr, Zifencei and Zihintpause, and the privileged instructions."""

from collections.abc import Iterator

from pysched.isa import Format, Immediate, Op
from pysched.targets.riscv import operands as o
from pysched.targets.riscv import reads as R
from pysched.targets.riscv import writes as W

FIELDS = {"opcode": 0, "funct3": 12, "funct7": 25}
R_TYPE = Format("rd, rs1, rs2", o.RD, o.RS1, o.RS2, **FIELDS)
I_TYPE = Format("rd, rs1, imm", o.RD, o.RS1, o.IMM, **FIELDS)
LOAD = Format("rd, imm(rs1)", o.RD, o.IMM, o.RS1, **FIELDS)
STORE = Format("rs2, imm(rs1)", o.RS2, o.STORE_IMM, o.RS1, **FIELDS)
BRANCH = Format("rs1, rs2, target", o.RS1, o.RS2, o.NEAR, **FIELDS)
U_TYPE = Format("rd, upper", o.RD, o.UPPER, opcode=0)
PC_U_TYPE = Format("rd, upper", o.RD, o.PC_UPPER, opcode=0)
J_TYPE = Format("rd, target", o.RD, o.FAR, opcode=0)
THREAD_ADD = Format("rd, rs1, rs2, variable", o.RD, o.RS1, o.RS2, o.THREAD_SYMBOL, opcode=0)
THREAD_CALL = Format("rd, imm(rs1), label", o.RD, o.IMM, o.RS1, o.DESCRIPTOR_LABEL, opcode=0)
RESERVE = Format("rd, (rs1)", o.RD, o.RS1, **FIELDS)
ATOMIC = Format("rd, rs2, (rs1)", o.RD, o.RS2, o.RS1, **FIELDS)
CSR_REGISTER = Format("rd, csr, rs1", o.RD, o.CSR, o.RS1, **FIELDS)
CSR_IMMEDIATE = Format("rd, csr, uimm", o.RD, o.CSR, o.CSR_IMM, **FIELDS)
FENCE = Format("pred, succ", o.PREDECESSORS, o.SUCCESSORS, opcode=0)
TRANSLATION_FENCE = Format("rs1, rs2", o.RS1, o.RS2, **FIELDS)
BARE = Format("", word=0)

ALU, ALU32 = (W.IALU, R.IALU), (W.IALU32, R.IALU32)
STORE_READS = (R.StoreData, R.MemBase)


def shift_format(bits: int) -> Format:
    amount = Immediate("shamt", f"{(bits - 1).bit_length() - 1}:0@20")
    return Format("rd, rs1, shamt", o.RD, o.RS1, amount, **FIELDS)


# fmt: off
def base_rows(xlen: int) -> tuple[Op, ...]:
    shift, amount = shift_format(xlen), f"rs2 & {xlen - 1}"
    by_register, by_constant = (W.ShiftReg, R.ShiftReg), (W.ShiftImm, R.ShiftImm)
    return (
        Op("lui",   U_TYPE,    "rd = sext(upper << 12, 32)",      W.IALU, opcode=0x37),
        Op("auipc", PC_U_TYPE, "rd = pc + sext(upper << 12, 32)", W.IALU, opcode=0x17),
        Op("jal",   J_TYPE, "rd = link; pc = target",           W.Jal, exact=True, opcode=0x6F),
        Op("jalr",  LOAD,   "rd = link; pc = (rs1 + imm) & -2", W.Jalr, R.Jalr, exact=True,
           opcode=0x67),
        Op("jalr",  THREAD_CALL, "rd = link; pc = (rs1 + imm) & -2", W.Jalr, R.Jalr, exact=True,
           opcode=0x67),
        Op("beq",   BRANCH, "if rs1 == rs2: pc = target",    W.Jmp, R.Jmp, opcode=0x63, funct3=0),
        Op("bne",   BRANCH, "if rs1 != rs2: pc = target",    W.Jmp, R.Jmp, opcode=0x63, funct3=1),
        Op("blt",   BRANCH, "if rs1 < rs2: pc = target",     W.Jmp, R.Jmp, opcode=0x63, funct3=4),
        Op("bge",   BRANCH, "if rs1 >= rs2: pc = target",    W.Jmp, R.Jmp, opcode=0x63, funct3=5),
        Op("bltu",  BRANCH, "if ltu(rs1, rs2): pc = target", W.Jmp, R.Jmp, opcode=0x63, funct3=6),
        Op("bgeu",  BRANCH, "if geu(rs1, rs2): pc = target", W.Jmp, R.Jmp, opcode=0x63, funct3=7),
        Op("lb",    LOAD, "rd = sext(mem8[rs1 + imm], 8)",   W.LDB, R.MemBase, opcode=3, funct3=0),
        Op("lh",    LOAD, "rd = sext(mem16[rs1 + imm], 16)", W.LDH, R.MemBase, opcode=3, funct3=1),
        Op("lw",    LOAD, "rd = sext(mem32[rs1 + imm], 32)", W.LDW, R.MemBase, opcode=3, funct3=2),
        Op("lbu",   LOAD, "rd = mem8[rs1 + imm]",            W.LDB, R.MemBase, opcode=3, funct3=4),
        Op("lhu",   LOAD, "rd = mem16[rs1 + imm]",           W.LDH, R.MemBase, opcode=3, funct3=5),
        Op("sb",    STORE, "mem8[rs1 + imm] = rs2",  W.STB, STORE_READS, opcode=0x23, funct3=0),
        Op("sh",    STORE, "mem16[rs1 + imm] = rs2", W.STH, STORE_READS, opcode=0x23, funct3=1),
        Op("sw",    STORE, "mem32[rs1 + imm] = rs2", W.STW, STORE_READS, opcode=0x23, funct3=2),
        Op("addi",  I_TYPE, "rd = rs1 + imm",     *ALU, opcode=0x13, funct3=0),
        Op("slti",  I_TYPE, "rd = rs1 < imm",     *ALU, opcode=0x13, funct3=2),
        Op("sltiu", I_TYPE, "rd = ltu(rs1, imm)", *ALU, opcode=0x13, funct3=3),
        Op("xori",  I_TYPE, "rd = rs1 ^ imm",     *ALU, opcode=0x13, funct3=4),
        Op("ori",   I_TYPE, "rd = rs1 | imm",     *ALU, opcode=0x13, funct3=6),
        Op("andi",  I_TYPE, "rd = rs1 & imm",     *ALU, opcode=0x13, funct3=7),
        Op("slli",  shift, "rd = rs1 << shamt",    *by_constant, opcode=0x13, funct3=1),
        Op("srli",  shift, "rd = srl(rs1, shamt)", *by_constant, opcode=0x13, funct3=5),
        Op("srai",  shift, "rd = rs1 >> shamt",    *by_constant, opcode=0x13, funct3=5, funct7=32),
        Op("add",   R_TYPE, "rd = rs1 + rs2",     *ALU, opcode=0x33, funct3=0),
        Op("add",   THREAD_ADD, "rd = rs1 + rs2", *ALU, opcode=0x33),
        Op("sub",   R_TYPE, "rd = rs1 - rs2",     *ALU, opcode=0x33, funct3=0, funct7=32),
        Op("slt",   R_TYPE, "rd = rs1 < rs2",     *ALU, opcode=0x33, funct3=2),
        Op("sltu",  R_TYPE, "rd = ltu(rs1, rs2)", *ALU, opcode=0x33, funct3=3),
        Op("xor",   R_TYPE, "rd = rs1 ^ rs2",     *ALU, opcode=0x33, funct3=4),
        Op("or",    R_TYPE, "rd = rs1 | rs2",     *ALU, opcode=0x33, funct3=6),
        Op("and",   R_TYPE, "rd = rs1 & rs2",     *ALU, opcode=0x33, funct3=7),
        Op("sll",   R_TYPE, f"rd = rs1 << ({amount})", *by_register, opcode=0x33, funct3=1),
        Op("srl",   R_TYPE, f"rd = srl(rs1, {amount})", *by_register, opcode=0x33, funct3=5),
        Op("sra",   R_TYPE, f"rd = rs1 >> ({amount})", *by_register, opcode=0x33, funct3=5,
           funct7=32),
    )


def wide_rows() -> tuple[Op, ...]:
    """What RV64I adds to RV32I."""
    shift = shift_format(32)
    by_register, by_constant = (W.ShiftReg32, R.ShiftReg32), (W.ShiftImm32, R.ShiftImm32)
    return (
        Op("lwu",   LOAD,  "rd = mem32[rs1 + imm]",  W.LDW, R.MemBase, opcode=3, funct3=6),
        Op("ld",    LOAD,  "rd = mem64[rs1 + imm]",  W.LDD, R.MemBase, opcode=3, funct3=3),
        Op("sd",    STORE, "mem64[rs1 + imm] = rs2", W.STD, STORE_READS, opcode=0x23, funct3=3),
        Op("addiw", I_TYPE, "rd = sext(rs1 + imm, 32)", *ALU32, opcode=0x1B),
        Op("addw",  R_TYPE, "rd = sext(rs1 + rs2, 32)", *ALU32, opcode=0x3B),
        Op("subw",  R_TYPE, "rd = sext(rs1 - rs2, 32)", *ALU32, opcode=0x3B, funct7=32),
        Op("slliw", shift, "rd = sext(rs1 << shamt, 32)", *by_constant, opcode=0x1B, funct3=1),
        Op("srliw", shift, "rd = sext(srl(zext(rs1, 32), shamt), 32)", *by_constant,
           opcode=0x1B, funct3=5),
        Op("sraiw", shift, "rd = sext(rs1, 32) >> shamt", *by_constant,
           opcode=0x1B, funct3=5, funct7=32),
        Op("sllw",  R_TYPE, "rd = sext(rs1 << (rs2 & 31), 32)", *by_register,
           opcode=0x3B, funct3=1),
        Op("srlw",  R_TYPE, "rd = sext(srl(zext(rs1, 32), rs2 & 31), 32)", *by_register,
           opcode=0x3B, funct3=5),
        Op("sraw",  R_TYPE, "rd = sext(rs1, 32) >> (rs2 & 31)", *by_register,
           opcode=0x3B, funct3=5, funct7=32),
    )


def multiply_rows(xlen: int) -> Iterator[Op]:
    signed, unsigned = "sext(rs1, 32), sext(rs2, 32)", "zext(rs1, 32), zext(rs2, 32)"
    for mnemonic, value, write, read, opcode, funct3 in (
        ("mul",    "rs1 * rs2",        W.IMul, R.IMul, 0x33, 0),
        ("mulh",   "mulh(rs1, rs2)",   W.IMul, R.IMul, 0x33, 1),
        ("mulhsu", "mulhsu(rs1, rs2)", W.IMul, R.IMul, 0x33, 2),
        ("mulhu",  "mulhu(rs1, rs2)",  W.IMul, R.IMul, 0x33, 3),
        ("div",    "div(rs1, rs2)",    W.IDiv, R.IDiv, 0x33, 4),
        ("divu",   "divu(rs1, rs2)",   W.IDiv, R.IDiv, 0x33, 5),
        ("rem",    "rem(rs1, rs2)",    W.IRem, R.IRem, 0x33, 6),
        ("remu",   "remu(rs1, rs2)",   W.IRem, R.IRem, 0x33, 7),
        ("mulw",   "sext(rs1 * rs2, 32)",         W.IMul32, R.IMul32, 0x3B, 0),
        ("divw",   f"sext(div({signed}), 32)",    W.IDiv32, R.IDiv32, 0x3B, 4),
        ("divuw",  f"sext(divu({unsigned}), 32)", W.IDiv32, R.IDiv32, 0x3B, 5),
        ("remw",   f"sext(rem({signed}), 32)",    W.IRem32, R.IRem32, 0x3B, 6),
        ("remuw",  f"sext(remu({unsigned}), 32)", W.IRem32, R.IRem32, 0x3B, 7),
    ):
        if opcode == 0x33 or xlen == 64:
            yield Op(mnemonic, R_TYPE, f"rd = {value}", write, read, feature="m",
                     extension="m|zmmul" if funct3 < 4 else "m",
                     opcode=opcode, funct3=funct3, funct7=1)


def atomic_rows(xlen: int) -> Iterator[Op]:
    operations = {
        "add": 0, "swap": 1, "xor": 4, "or": 8, "and": 12, "min": 16, "max": 20, "minu": 24,
        "maxu": 28,
    }
    widths = (
        ("w", 32, (W.AtomicLDW, R.AtomicLDW), (W.AtomicSTW, R.AtomicSTW),
         (W.AtomicW, (R.AtomicWD, R.AtomicWA))),
        ("d", 64, (W.AtomicLDD, R.AtomicLDD), (W.AtomicSTD, R.AtomicSTD),
         (W.AtomicD, (R.AtomicDD, R.AtomicDA))),
    )
    for letter, bits, reserve, release, update in widths[: xlen // 32]:
        cell, funct3 = f"mem{bits}[rs1]", 2 if bits == 32 else 3
        read = f"rd = sext({cell}, {bits})"
        for order, suffix in enumerate((letter, f"{letter}.rl", f"{letter}.aq", f"{letter}.aqrl")):
            yield Op(f"lr.{suffix}", RESERVE, read, *reserve, traits="barrier reserves",
                     feature="a", extension="zalrsc", opcode=0x2F, funct3=funct3, funct7=8 | order)
            yield Op(f"sc.{suffix}", ATOMIC, f"rd = lost(rs1); {cell} = sc({cell}, rs2)", *release,
                     traits="barrier releases", feature="a", extension="zalrsc",
                     opcode=0x2F, funct3=funct3, funct7=12 | order)
            for name, funct5 in operations.items():
                value = "rs2" if name == "swap" else f"amo{name}({cell}, rs2)"
                yield Op(f"amo{name}.{suffix}", ATOMIC, f"{read}; {cell} = {value}",
                         *update, traits="barrier", feature="a", extension="zaamo",
                         opcode=0x2F, funct3=funct3, funct7=funct5 << 2 | order)


def system_rows() -> Iterator[Op]:
    for funct3, mnemonic in enumerate(("csrrw", "csrrs", "csrrc"), 1):
        yield Op(mnemonic, CSR_REGISTER, f"rd = {mnemonic}(csr, rs1)", W.CSR, R.CSR,
                 traits="barrier", extension="zicsr", opcode=0x73, funct3=funct3)
        yield Op(f"{mnemonic}i", CSR_IMMEDIATE, f"rd = {mnemonic}(csr, uimm)", W.CSR,
                 traits="barrier", extension="zicsr", opcode=0x73, funct3=funct3 + 4)
    yield from (
        Op("fence",      FENCE, "", W.System, traits="barrier", opcode=0x0F),
        Op("fence.tso",  BARE,  "", W.System, traits="barrier", word=0x8330000F),
        Op("fence.i",    BARE,  "", W.System, traits="barrier", word=0x0000100F,
           extension="zifencei"),
        Op("pause",      BARE,  "", W.System, traits="barrier", word=0x0100000F,
           extension="zihintpause"),
        Op("ecall",      BARE,  "", W.Jmp,    traits="barrier", word=0x00000073),
        Op("ebreak",     BARE,  "", W.System, traits="barrier", word=0x00100073),
        Op("wfi",        BARE,  "", W.System, traits="barrier", word=0x10500073),
        Op("unimp",      BARE,  "", W.System, traits="barrier", word=0xC0001073),
        Op("sret",       BARE,  "", W.System, traits="barrier resumes", word=0x10200073),
        Op("mret",       BARE,  "", W.System, traits="barrier resumes", word=0x30200073),
        Op("dret",       BARE,  "", W.System, traits="barrier resumes", word=0x7B200073),
        Op("sfence.vma", TRANSLATION_FENCE, "", W.System, traits="barrier", opcode=0x73, funct7=9),
    )
# fmt: on
