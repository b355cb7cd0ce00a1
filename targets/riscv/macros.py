"""Pseudo-instructions, with the expansions of GNU as."""

from collections.abc import Iterator

from pysched.isa import Immediate, Macro, Operand
from pysched.targets.riscv import operands as o

FLOAT = "f|zfinx"


def macro_operands(xlen: int) -> tuple[Operand, ...]:
    limits = (-(1 << 31), (1 << 31) - 1) if xlen == 32 else None
    value = Immediate("value", limits=limits)
    symbol = Immediate("symbol", limits=limits, accepts=[""])
    return (o.RD, o.RS1, o.RS2, o.FD, o.FS1, o.FS2, o.IMM, o.FAR, o.CSR, o.CSR_IMM, value, symbol)


def macros(xlen: int) -> Iterator[Macro]:
    yield from _arithmetic(xlen)
    yield from _constants(xlen)
    yield from _control()
    yield from _addresses(xlen)
    yield from _floating()
    yield from _system(xlen)
    yield from _hints()


def _arithmetic(xlen: int) -> Iterator[Macro]:
    yield from (
        Macro("nop", "addi zero, zero, 0"),
        Macro("mv rd, rs1", "addi rd, rs1, 0", when="rs1 != zero or not compress"),
        Macro("mv rd, rs1", "addi rd, rs1, 0", exact=1),
        Macro("move rd, rs1", "mv rd, rs1"),
        Macro("not rd, rs1", "xori rd, rs1, -1"),
        Macro("neg rd, rs1", "sub rd, zero, rs1"),
        Macro("seqz rd, rs1", "sltiu rd, rs1, 1"),
        Macro("snez rd, rs1", "sltu rd, zero, rs1"),
        Macro("sltz rd, rs1", "slt rd, rs1, zero"),
        Macro("sgtz rd, rs1", "slt rd, zero, rs1"),
        Macro("sgt rd, rs1, rs2", "slt rd, rs2, rs1"),
        Macro("sgtu rd, rs1, rs2", "sltu rd, rs2, rs1"),
        Macro("zext.b rd, rs1", "andi rd, rs1, 255"),
    )
    extensions = {"sext.b": ("srai", 8), "sext.h": ("srai", 16), "zext.h": ("srli", 16)}
    immediates = {
        name: f"{name}i" for name in ("add", "and", "or", "xor", "slt", "sll", "srl", "sra")
    }
    immediates |= {name: f"{name}i" for name in ("ror", "bclr", "bset", "binv", "bext")}
    immediates["sltu"] = "sltiu"
    if xlen == 64:
        extensions["zext.w"] = ("srli", 32)
        immediates |= {f"{name}w": f"{name}iw" for name in ("add", "sll", "srl", "sra", "ror")}
        yield Macro("zext.w rd, rs1", "add.uw rd, rs1, zero", extension="zba")
        yield Macro("negw rd, rs1", "subw rd, zero, rs1")
        yield Macro("sext.w rd, rs1", "addiw rd, rs1, 0")
    for name, (shift, bits) in extensions.items():
        spare = xlen - bits
        yield Macro(f"{name} rd, rs1", f"slli rd, rs1, {spare}", f"{shift} rd, rd, {spare}")
    # GNU as shortens by how an instruction is spelt, so these miss forms that `addi` would get.
    misses = "compress and (rs1 == zero or imm == 0 and rd != rs1)"
    yield Macro("add rd, rs1, imm", "addi rd, rs1, imm", when=misses, exact=1)
    for name, immediate in immediates.items():
        yield Macro(f"{name} rd, rs1, imm", f"{immediate} rd, rs1, imm")


def _constants(xlen: int) -> Iterator[Macro]:
    low, high = "sext(value, 12)", "lui rd, %hi(value)"
    add = "addiw" if xlen == 64 else "addi"
    yield Macro("li rd, imm", "addi rd, zero, imm")
    yield Macro("@li rd, imm", f"{add} rd, zero, imm")
    for syntax in ("li rd, value", "@li rd, value"):
        yield Macro(syntax, high, when=f"fits(value, 32) and {low} == 0")
        yield Macro(syntax, high, f"{add} rd, rd, {low}", when="fits(value, 32)")
        if xlen == 64:
            shift = f"trailing_zeros(value - {low})"
            steps = f"@li rd, (value - {low}) >> {shift}", f"slli rd, rd, {shift}"
            yield Macro(syntax, *steps, when=f"{low} == 0")
            yield Macro(syntax, *steps, f"addi rd, rd, {low}")


def _control() -> Iterator[Macro]:
    yield from (
        Macro("beqz rs1, target", "beq rs1, zero, target"),
        Macro("bnez rs1, target", "bne rs1, zero, target"),
        Macro("blez rs1, target", "bge zero, rs1, target"),
        Macro("bgez rs1, target", "bge rs1, zero, target"),
        Macro("bltz rs1, target", "blt rs1, zero, target"),
        Macro("bgtz rs1, target", "blt zero, rs1, target"),
        Macro("bgt rs1, rs2, target", "blt rs2, rs1, target"),
        Macro("ble rs1, rs2, target", "bge rs2, rs1, target"),
        Macro("bgtu rs1, rs2, target", "bltu rs2, rs1, target"),
        Macro("bleu rs1, rs2, target", "bgeu rs2, rs1, target"),
        Macro("j target", "jal zero, target"),
        Macro("jal target", "jal ra, target", exact=1),
        Macro("ret", "jalr zero, 0(ra)"),
        Macro("jr rs1", "jalr zero, 0(rs1)"),
        Macro("jalr rs1", "jalr ra, 0(rs1)"),
    )
    for syntax, *steps in (
        ("jr imm(rs1)", "jalr zero, imm(rs1)"),
        ("jr rs1, imm", "jalr zero, imm(rs1)"),
        ("jalr imm(rs1)", "jalr ra, imm(rs1)"),
        ("jalr rd, rs1", "jalr rd, 0(rs1)"),
        ("jalr rs1, imm", "jalr ra, imm(rs1)"),
        ("jalr rd, rs1, imm", "jalr rd, imm(rs1)"),
        ("call symbol", "auipc ra, %call(symbol)", "jalr ra, 0(ra)"),
        ("call rd, symbol", "auipc t1, %call(symbol)", "jalr rd, 0(t1)"),
        ("tail symbol", "auipc t1, %call(symbol)", "jalr zero, 0(t1)"),
        ("jump symbol, rs1", "auipc rs1, %call(symbol)", "jalr zero, 0(rs1)"),
    ):
        yield Macro(syntax, *steps, exact=len(steps))


def _addresses(xlen: int) -> Iterator[Macro]:
    low, load = "%pcrel_lo(here - 4)", "ld" if xlen == 64 else "lw"
    add, fetch = f"addi rd, rd, {low}", f"{load} rd, {low}(rd)"
    for name in ("la", "lla"):
        yield Macro(f"{name} rd, symbol", "@li rd, symbol", when="constant(symbol)")
    yield Macro("lla rd, symbol", "auipc rd, %pcrel_hi(symbol)", add)
    yield Macro("la rd, symbol", "auipc rd, %got_pcrel_hi(symbol)", fetch, when="pic")
    yield Macro("la rd, symbol", "lla rd, symbol")
    yield Macro("la.tls.gd rd, symbol", "auipc rd, %tls_gd_pcrel_hi(symbol)", add)
    yield Macro("la.tls.ie rd, symbol", "auipc rd, %tls_ie_pcrel_hi(symbol)", fetch)
    wide, symbolic = xlen == 64, "not constant(symbol)"
    for name in ["lb", "lbu", "lh", "lhu", "lw"] + ["lwu", "ld"] * wide:
        steps = "auipc rd, %pcrel_hi(symbol)", f"{name} rd, {low}(rd)"
        yield Macro(f"{name} rd, symbol", *steps, when=symbolic)
    through = dict.fromkeys(["sb", "sh", "sw"] + ["sd"] * wide, "rs2")
    for name, data in (through | dict.fromkeys(["flw", "fld", "fsw", "fsd"], "fd")).items():
        steps = "auipc rs1, %pcrel_hi(symbol)", f"{name} {data}, {low}(rs1)"
        yield Macro(f"{name} {data}, symbol, rs1", *steps, when=symbolic)


def _floating() -> Iterator[Macro]:
    for s, d, a, b, extension in (
        ("s", "fd", "fs1", "fs2", "f"),
        ("d", "fd", "fs1", "fs2", "d"),
        ("s", "rd", "rs1", "rs2", "zfinx"),
    ):
        for name, row in {"fmv": "fsgnj", "fneg": "fsgnjn", "fabs": "fsgnjx"}.items():
            yield Macro(f"{name}.{s} {d}, {a}", f"{row}.{s} {d}, {a}, {a}", extension=extension)
        for name, row in {"fgt": "flt", "fge": "fle"}.items():
            yield Macro(f"{name}.{s} rd, {a}, {b}", f"{row}.{s} rd, {b}, {a}", extension=extension)
    yield Macro("fmv.x.s rd, fs1", "fmv.x.w rd, fs1")
    yield Macro("fmv.s.x fd, rs1", "fmv.w.x fd, rs1")
    for name, csr in {"csr": "fcsr", "sr": "fcsr", "rm": "frm", "flags": "fflags"}.items():
        yield Macro(f"fr{name} rd", f"csrrs rd, {csr}, zero", extension=FLOAT)
        yield Macro(f"fs{name} rs1", f"csrrw zero, {csr}, rs1", extension=FLOAT)
        yield Macro(f"fs{name} rd, rs1", f"csrrw rd, {csr}, rs1", extension=FLOAT)
        if csr != "fcsr":
            yield Macro(f"fs{name}i uimm", f"csrrwi zero, {csr}, uimm", extension=FLOAT)
            yield Macro(f"fs{name}i rd, uimm", f"csrrwi rd, {csr}, uimm", extension=FLOAT)


def _system(xlen: int) -> Iterator[Macro]:
    yield Macro("csrr rd, csr", "csrrs rd, csr, zero")
    for kind in "wsc":
        yield Macro(f"csr{kind} csr, rs1", f"csrr{kind} zero, csr, rs1")
        yield Macro(f"csr{kind} csr, uimm", f"csrr{kind}i zero, csr, uimm")
        yield Macro(f"csr{kind}i csr, uimm", f"csrr{kind}i zero, csr, uimm")
        yield Macro(f"csrr{kind} rd, csr, uimm", f"csrr{kind}i rd, csr, uimm")
    for counter in ("cycle", "time", "instret"):
        for name in (counter, f"{counter}h") if xlen == 32 else (counter,):
            yield Macro(f"rd{name} rd", f"csrrs rd, {name}, zero", extension="i|e")
    yield Macro("fence", "fence iorw, iorw")
    yield Macro("sfence.vma", "sfence.vma zero, zero")
    yield Macro("sfence.vma rs1", "sfence.vma rs1, zero")
    yield Macro("scall", "ecall")
    yield Macro("sbreak", "ebreak")


def _hints() -> Iterator[Macro]:
    for name, number in o.LOCALITIES.items():
        yield Macro(f"ntl.{name}", f"add zero, zero, x{number}", extension="zihintntl")
    for name, code in {"i": 0, "r": 1, "w": 3}.items():
        step, when = f"ori zero, rs1, imm + {code}", "constant(imm) and imm & 31 == 0"
        yield Macro(f"prefetch.{name} imm(rs1)", step, when=when, extension="zicbop")
