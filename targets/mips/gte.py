"""The PlayStation's geometry engine, which is its COP2: registers, moves and commands.

Every row is written as GNU as takes it. The commands' names are macros for `cop2`.
"""

from collections.abc import Iterator

from pysched.isa import Format, Immediate, Macro, Op, Register, RegisterFile, SchedWrite
from pysched.targets.mips import writes as W
from pysched.targets.mips.operands import IMM, RS, RT

_DATA = """vxy0 vz0 vxy1 vz1 vxy2 vz2 rgbc otz ir0 ir1 ir2 ir3 sxy0 sxy1 sxy2 sxyp
    sz0 sz1 sz2 sz3 rgb0 rgb1 rgb2 res1 mac0 mac1 mac2 mac3 irgb orgb lzcs lzcr""".split()
_CONTROL = """r11r12 r13r21 r22r23 r31r32 r33 trx try trz l11l12 l13l21 l22l23 l31l32 l33
    rbk gbk bbk lr1lr2 lr3lg1 lg2lg3 lb1lb2 lb3 rfc gfc bfc
    ofx ofy h dqa dqb zsf3 zsf4 flag""".split()


def _file(name: str, registers: list[str]) -> RegisterFile:
    aliases = {f"c2_{register}": number for number, register in enumerate(registers)}
    return RegisterFile(name, [f"${number}" for number in range(32)], aliases=aliases)


DATA, CONTROL = _file("gte_data", _DATA), _file("gte_control", _CONTROL)
RESERVED = "c2_vxy0-c2_lzcr c2_r11r12-c2_flag"

# Registers that are views of others. Each has rows of its own.
_VIEWS = {15: "c2_sxy2", 28: "pack(c2_ir1, c2_ir2, c2_ir3)", 29: "pack(c2_ir1, c2_ir2, c2_ir3)"}
_SIDE_EFFECTS = {
    15: "c2_sxy0 = c2_sxy1; c2_sxy1 = c2_sxy2; c2_sxy2 = gte_write({0})",
    28: "c2_ir1 = red({0}); c2_ir2 = green({0}); c2_ir3 = blue({0})",
    30: "c2_lzcs = gte_write({0}); c2_lzcr = leading_bits({0})",
}

_GROUPS = {
    "V0": _DATA[0:2], "V1": _DATA[2:4], "V2": _DATA[4:6], "IR": _DATA[9:12], "SXY": _DATA[12:15],
    "SZ": _DATA[16:20], "RGB": _DATA[20:23], "MAC": _DATA[25:28],
    "RT": _CONTROL[0:5], "TR": _CONTROL[5:8], "LLM": _CONTROL[8:13], "BK": _CONTROL[13:16],
    "LCM": _CONTROL[16:21], "FC": _CONTROL[21:24], "SCREEN": _CONTROL[24:29],
}  # fmt: skip
_PROJECTED, _COLOURED = "mac0 MAC ir0 IR SXY SZ", "MAC IR RGB"
_FIFO = "rgbc rgb1 rgb2"  # a colour is pushed with the code byte of RGBC

# Each command's usual word, and the registers that it reads and writes. All write FLAG too.
# fmt: off
COMMANDS = {
    "rtps":  (0x0180001, "V0 RT TR SCREEN sxy1 sxy2 sz1 sz2 sz3", _PROJECTED),
    "rtpt":  (0x0280030, "V0 V1 V2 RT TR SCREEN sz3",             _PROJECTED),
    "nclip": (0x1400006, "SXY",                                   "mac0"),
    "avsz3": (0x158002D, "sz1 sz2 sz3 zsf3",                      "mac0 otz"),
    "avsz4": (0x168002E, "SZ zsf4",                               "mac0 otz"),
    "mvmva": (0x0400012, "RT LLM LCM TR BK FC",                   "MAC IR"),
    "sqr":   (0x0A00428, "IR",                                    "MAC IR"),
    "op":    (0x170000C, "IR r11r12 r22r23 r33",                  "MAC IR"),
    "ncs":   (0x0C8041E, f"V0 LLM BK LCM {_FIFO}",                _COLOURED),
    "nct":   (0x0D80420, "V0 V1 V2 LLM BK LCM rgbc",              _COLOURED),
    "nccs":  (0x108041B, f"V0 LLM BK LCM {_FIFO}",                _COLOURED),
    "ncct":  (0x118043F, "V0 V1 V2 LLM BK LCM rgbc",              _COLOURED),
    "ncds":  (0x0E80413, f"V0 LLM BK LCM FC ir0 {_FIFO}",         _COLOURED),
    "ncdt":  (0x0F80416, "V0 V1 V2 LLM BK LCM FC ir0 rgbc",       _COLOURED),
    "cc":    (0x138041C, f"IR BK LCM {_FIFO}",                    _COLOURED),
    "cdp":   (0x1280414, f"IR BK LCM FC ir0 {_FIFO}",             _COLOURED),
    "dpcs":  (0x0780010, f"FC ir0 {_FIFO}",                       _COLOURED),
    "dpct":  (0x0F8002A, "FC ir0 rgbc RGB",                       _COLOURED),
    "dcpl":  (0x0680029, f"IR FC ir0 {_FIFO}",                    _COLOURED),
    "intpl": (0x0980011, f"IR FC ir0 {_FIFO}",                    _COLOURED),
    "gpf":   (0x190003D, f"IR ir0 {_FIFO}",                       _COLOURED),
    "gpl":   (0x1A0003E, f"IR ir0 MAC {_FIFO}",                   _COLOURED),
}
# fmt: on

COMMAND = Format("command", Immediate("command", "24:0@0"), word=0)
COP2 = 0x4A000000
MACRO_OPERANDS = (
    *(Immediate(name, limits=(0, 1)) for name in ("sf", "lm")),
    *(Immediate(name, limits=(0, 3)) for name in ("mx", "vx", "cv")),
)


def rows() -> Iterator[Op | Macro]:
    yield from _moves()
    for name, (word, reads, writes) in COMMANDS.items():
        if name == "mvmva":
            yield from _matrix_products(reads, writes)
        else:
            yield _command(name, reads, writes, f"command & 63 == {word & 63}")
        yield Macro(name, f"cop2 {word}", feature="gte")
    for name in ("sqr", "op", "gpf", "gpl"):
        yield Macro(f"{name} sf", f"cop2 {COMMANDS[name][0]} | sf << 19", feature="gte")
    step = f"cop2 {COMMANDS['mvmva'][0]} | sf << 19 | mx << 17 | vx << 15 | cv << 13 | lm << 10"
    yield Macro("mvmva sf, mx, vx, cv, lm", step, feature="gte")


def _move(mnemonic: str, register: Register, effect: str, write: SchedWrite) -> Op:
    """While COP2 is switched off every move traps, so none may run on a new path."""
    if mnemonic.endswith("wc2"):
        format = Format("ct, imm(rs)", register, IMM, RS, word=0)
    else:
        format = Format("rt, cs", RT, register, word=0)
    word = {
        "mfc2": 0x480,
        "cfc2": 0x484,
        "mtc2": 0x488,
        "ctc2": 0x48C,
        "lwc2": 0xC80,
        "swc2": 0xE80,
    }
    return Op(
        mnemonic, format, effect, write, traits="raises_flags", feature="gte",
        word=word[mnemonic] << 20,
    )  # fmt: skip


def _moves() -> Iterator[Op]:
    for number in (None, *_SIDE_EFFECTS):
        moved, loaded = _data_operands(number, list(_SIDE_EFFECTS))
        effect = "{1} = gte_write({0})" if number is None else _SIDE_EFFECTS[number]
        move, load = (W.ToColour, W.LoadColour) if number == 28 else (W.ToCop2, W.LoadCop2)
        yield _move("mtc2", moved, effect.format("rt", "cs"), move)
        yield _move("lwc2", loaded, effect.format("mem32[rs + imm]", "ct"), load)
    for number in (None, *_VIEWS):
        moved, stored = _data_operands(number, list(_VIEWS))
        value = "gte_read({})" if number is None else f"gte_read({_VIEWS[number]})"
        yield _move("mfc2", moved, f"rt = {value.format('cs')}", W.FromCop2)
        yield _move("swc2", stored, f"mem32[rs + imm] = {value.format('ct')}", W.StoreCop2)
    control = Register("cs", CONTROL, "4:0@11")
    yield _move("ctc2", control, "cs = gte_write(rt)", W.ToCop2Control)
    yield _move("cfc2", control, "rt = gte_read(cs)", W.FromCop2)


def _data_operands(only: int | None, special: list[int]) -> tuple[Register, Register]:
    exclude = special if only is None else []
    return (
        Register("cs", DATA, "4:0@11", only=only, exclude=exclude),
        Register("ct", DATA, "4:0@16", only=only, exclude=exclude),
    )


def _matrix_products(reads: str, writes: str) -> Iterator[Op]:
    """One row for each vector, which is what a loop reloads. Matrix 3 is made of RGBC and IR0."""
    number = f"command & 63 == {COMMANDS['mvmva'][0] & 63}"
    for index, vector in enumerate(("V0", "V1", "V2", "IR")):
        when = f"{number} and command >> 15 & 3 == {index} and command >> 17 & 3 != 3"
        yield _command("mvmva", f"{vector} {reads}", writes, when)
    yield _command("mvmva", f"V0 V1 V2 IR rgbc ir0 {reads}", writes, number)


def _command(name: str, reads: str, writes: str, when: str) -> Op:
    inputs = ", ".join(["command", *registers(reads)])
    effect = f"{', '.join(registers(writes))}, c2_flag = {name}({inputs})"
    # An interrupt makes a command in a delay slot run twice.
    return Op(
        "cop2", COMMAND, effect, W.GTE[name], traits="raises_flags no_slot", feature="gte",
        when=when, word=COP2,
    )  # fmt: skip


def registers(names: str) -> list[str]:
    """Spell out the registers of `COMMANDS`, where a name in capitals is a group."""
    return [f"c2_{each}" for name in names.split() for each in _GROUPS.get(name, [name])]
