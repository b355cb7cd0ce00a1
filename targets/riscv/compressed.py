"""C and Zcb. Each row is a short encoding of an instruction, and has its effect and cost."""

from collections.abc import Iterator

from pysched.isa import Format, Immediate, Operand, Register, Short
from pysched.targets.riscv.operands import BRANCH_BITS, JUMP_BITS, LOCALITIES, F, X

RD, RS2 = Register("rd", X, "4:0@7", exclude=[0]), Register("rs2", X, "4:0@2", exclude=[0])
LOW, HIGH = Register("low", X, "2:0@2", first=8), Register("high", X, "2:0@7", first=8)
FLOAT_LOW = Register("low", F, "2:0@2", first=8)
SP = Register("base", X, only=2)
SMALL = Immediate("imm", "5@12 4:0@2", signed=True)


def _format(syntax: str, *operands: Operand) -> Format:
    return Format(syntax, *operands, size=2, word=0)


def _short(
    mnemonic: str, word: int, format: Format, *meanings: str, when: str = "", needs: str = "zca"
) -> Short:
    return Short(mnemonic, format, *meanings, feature="c", extension=needs, when=when, word=word)


def _target(bits: str) -> Immediate:
    return Immediate("target", bits, signed=True, accepts=[""], relative=True)


def compressed_rows(xlen: int) -> Iterator[Short]:
    amount = Immediate("imm", "5@12 4:0@2", limits=(1, xlen - 1))
    adjustment = Immediate("imm", "9@12 4@6 6@5 8:7@3 5@2", signed=True, nonzero=True)
    frame_offset = Immediate("imm", "5:4@11 9:6@7 2@6 3@5", nonzero=True)
    upper = Immediate("imm", "5@12 4:0@2", limits=(1, 0xFFFFF))
    small, shift = _format("rd, imm", RD, SMALL), _format("high, imm", HIGH, amount)
    pair, full_pair = _format("high, low", HIGH, LOW), _format("rd, rs2", RD, RS2)
    jump = _format("target", _target(JUMP_BITS))
    branch = _format("high, target", HIGH, _target(BRANCH_BITS))

    def commuting(mnemonic: str, word: int) -> Short:
        meanings = f"{mnemonic} high, high, low", f"{mnemonic} high, low, high"
        return _short(f"c.{mnemonic}", word, pair, *meanings)

    # fmt: off
    yield from (
        _short("c.addi4spn", 0x0000, _format("low, base, imm", LOW, SP, frame_offset),
               "addi low, base, imm"),
        _short("c.addi",  0x0001, small, "addi rd, rd, imm", when="imm != 0"),
        _short("c.nop",   0x0001, _format(""), "addi zero, zero, 0"),
        _short("c.addi16sp", 0x6101, _format("base, imm", SP, adjustment), "addi base, base, imm"),
        _short("c.li",    0x4001, small, "addi rd, zero, imm"),
        _short("c.lui",   0x6001, _format("rd, imm", RD, upper), "lui rd, imm",
               when="rd != sp and fits(sext(imm, 20), 6)"),
        _short("c.slli",  0x0002, _format("rd, imm", RD, amount), "slli rd, rd, imm"),
        _short("c.srli",  0x8001, shift, "srli high, high, imm"),
        _short("c.srai",  0x8401, shift, "srai high, high, imm"),
        _short("c.andi",  0x8801, _format("high, imm", HIGH, SMALL), "andi high, high, imm"),
        _short("c.sub",   0x8C01, pair, "sub high, high, low"),
        commuting("xor",  0x8C21),
        commuting("or",   0x8C41),
        commuting("and",  0x8C61),
        _short("c.mv",    0x8002, full_pair, "add rd, zero, rs2", "addi rd, rs2, 0"),
        _short("c.add",   0x9002, full_pair, "add rd, rd, rs2", "add rd, rs2, rd"),
        _short("c.j",     0xA001, jump, "jal zero, target"),
        _short("c.beqz",  0xC001, branch, "beq high, zero, target"),
        _short("c.bnez",  0xE001, branch, "bne high, zero, target"),
        _short("c.jr",    0x8002, _format("rd", RD), "jalr zero, 0(rd)"),
        _short("c.jalr",  0x9002, _format("rd", RD), "jalr ra, 0(rd)"),
        _short("c.ebreak", 0x9002, _format(""), "ebreak"),
        _short("c.unimp", 0x0000, _format(""), "unimp"),
    )
    # fmt: on
    yield from _zcb_rows(xlen, pair)
    yield from _hints(amount, upper)
    yield from _accesses("lw", "sw", 0x4000, 4)
    yield from _accesses("fld", "fsd", 0x2000, 8)
    if xlen == 32:
        yield from _accesses("flw", "fsw", 0x6000, 4)
        yield _short("c.jal", 0x2001, jump, "jal ra, target")
    else:
        yield from _accesses("ld", "sd", 0x6000, 8)
        yield _short("c.addiw", 0x2001, small, "addiw rd, rd, imm")
        yield _short("c.subw", 0x9C01, pair, "subw high, high, low")
        yield commuting("addw", 0x9C21)


def _zcb_rows(xlen: int, pair: Format) -> Iterator[Short]:
    byte = _format("low, imm(high)", LOW, Immediate("imm", "1@5 0@6"), HIGH)
    half = _format("low, imm(high)", LOW, Immediate("imm", "1@5"), HIGH)
    alone = _format("high", HIGH)
    for mnemonic, word, format, also, *meanings in (
        ("c.lbu",    0x8000, byte,  "",      "lbu low, imm(high)"),
        ("c.lhu",    0x8400, half,  "",      "lhu low, imm(high)"),
        ("c.lh",     0x8440, half,  "",      "lh low, imm(high)"),
        ("c.sb",     0x8800, byte,  "",      "sb low, imm(high)"),
        ("c.sh",     0x8C00, half,  "",      "sh low, imm(high)"),
        ("c.mul",    0x9C41, pair,  "m|zmmul", "mul high, high, low", "mul high, low, high"),
        ("c.not",    0x9C75, alone, "",      "xori high, high, -1"),
        ("c.zext.b", 0x9C61, alone, "",      "andi high, high, 255"),
        ("c.sext.b", 0x9C65, alone, "zbb",   "sext.b high, high"),
        ("c.zext.h", 0x9C69, alone, "zbb",   "zext.h high, high"),
        ("c.sext.h", 0x9C6D, alone, "zbb",   "sext.h high, high"),
        ("c.zext.w", 0x9C71, alone, "zba",   "add.uw high, high, zero"),
    ):  # fmt: skip
        if also != "zba" or xlen == 64:
            yield _short(mnemonic, word, format, *meanings, when="zcb", needs=f"zcb {also}".strip())


def _hints(amount: Immediate, upper: Immediate) -> Iterator[Short]:
    """Encodings that change nothing, and so are used only where they are written."""
    rd = Register("rd", X, "4:0@7")
    small, pair, high = (
        _format("rd, imm", rd, SMALL),
        _format("rd, rs2", rd, RS2),
        _format("high", HIGH),
    )
    for mnemonic, word, format, meaning, when in (
        ("c.addi", 0x0001, small, "addi rd, rd, imm", "rd == zero or imm == 0"),
        ("c.nop", 0x0001, _format("imm", SMALL), "addi zero, zero, imm", "imm != 0"),
        ("c.li", 0x4001, small, "addi rd, zero, imm", "rd == zero"),
        ("c.lui", 0x6001, _format("rd, imm", rd, upper), "lui rd, imm",
         "rd == zero and fits(sext(imm, 20), 6)"),
        ("c.slli", 0x0002, _format("rd, imm", rd, amount), "slli rd, rd, imm", "rd == zero"),
        ("c.slli64", 0x0002, _format("rd", rd), "slli rd, rd, 0", ""),
        ("c.srli64", 0x8001, high, "srli high, high, 0", ""),
        ("c.srai64", 0x8401, high, "srai high, high, 0", ""),
        ("c.mv", 0x8002, pair, "add rd, zero, rs2", "rd == zero"),
        ("c.add", 0x9002, pair, "add rd, rd, rs2", "rd == zero"),
    ):  # fmt: skip
        yield Short(
            mnemonic, format, meaning, feature="c", extension="zca", when=when, automatic=False,
            word=word,
        )  # fmt: skip
    bare = _format("")
    for name, number in LOCALITIES.items():
        yield Short(
            f"c.ntl.{name}", bare, f"add zero, zero, x{number}", feature="c",
            extension="zihintntl zca", automatic=False, word=0x9002 | number << 2,
        )  # fmt: skip


def _accesses(load: str, store: str, word: int, size: int) -> Iterator[Short]:
    near, stack_load, stack_store = {
        4: ("5:3@10 2@6 6@5", "5@12 4:2@4 7:6@2", "5:2@9 7:6@7"),
        8: ("5:3@10 7:6@5", "5@12 4:3@5 8:6@2", "5:3@10 8:6@7"),
    }[size]
    is_float = load.startswith("f")
    loaded = Register("rd", F, "4:0@7") if is_float else RD
    stored = Register("rs2", F if is_float else X, "4:0@2")
    plain = _format("low, imm(high)", FLOAT_LOW if is_float else LOW, Immediate("imm", near), HIGH)
    from_stack = _format("rd, imm(base)", loaded, Immediate("imm", stack_load), SP)
    to_stack = _format("rs2, imm(base)", stored, Immediate("imm", stack_store), SP)
    when, needs = {"flw": ("zcf", "zca zcf f"), "fld": ("zcd", "zca zcd d")}.get(load, ("", "zca"))
    for mnemonic, bits, format, meaning in (
        (f"c.{load}", 0, plain, f"{load} low, imm(high)"),
        (f"c.{store}", 0x8000, plain, f"{store} low, imm(high)"),
        (f"c.{load}sp", 2, from_stack, f"{load} rd, imm(base)"),
        (f"c.{store}sp", 0x8002, to_stack, f"{store} rs2, imm(base)"),
    ):
        yield _short(mnemonic, word | bits, format, meaning, when=when, needs=needs)
