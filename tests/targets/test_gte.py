"""The GTE's commands, and the distances that it needs. Expected values are psx-spx's."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.objects import code_of, gnu_object

import pysched

CASES = Path(__file__).parents[1] / "cases" / "playstation"
EARLY = "+gte-early-writes"

# By word: cycles, and the registers read and written. Data is from 0, control from 32.
IR, MAC, SXY, SZ, RGB = [9, 10, 11], [25, 26, 27], [12, 13, 14], [16, 17, 18, 19], [20, 21, 22]
FLAG, RETURN = 63, 0x03E00008
COMMANDS = {
    0x0180001: (15, [0, 1, 13, 14, *SZ[1:], *range(32, 40), *range(56, 61)],
                [8, 24, *IR, *MAC, *SXY, *SZ]),
    0x1400006: (8, SXY, [24]),
    0x158002D: (5, [*SZ[1:], 61], [7, 24]),
    0x0A00428: (5, IR, IR + MAC),
    0x190003D: (5, [6, 8, 21, 22, *IR], IR + MAC + RGB),
}  # fmt: skip
NAMES = """rtps 180001 rtpt 280030 nclip 1400006 avsz3 158002d avsz4 168002e mvmva 400012 sqr a00428
    op 170000c ncs c8041e nct d80420 nccs 108041b ncct 118043f ncds e80413 ncdt f80416 cc 138041c
    cdp 1280414 dpcs 780010 dpct f8002a dcpl 680029 intpl 980011 gpf 190003d gpl 1a0003e""".split()


def faults_in(*lines, features=""):
    text = "\n".join([".set noreorder", "f:", *lines, "nop", "nop", "jr $ra", "nop\n"])
    return [each.kind for each in pysched.check(text, target="r3000a", features=features).findings]


@pytest.mark.parametrize(
    ("first", "second", "gap"),
    [
        ("mfc2 $t0, $25", "addu $v0, $t0, $t0", 1),
        ("cfc2 $t0, $31", "addu $v0, $t0, $t0", 1),
        ("mtc2 $t0, $9", "sqr", 2),
        ("lwc2 $1, 0($a0)", "cop2 0x180001", 2),
        ("ctc2 $t0, C2_H", "rtpt", 2),
        ("mtc2 $t0, $9", "mfc2 $t1, $29", 2),
        ("mtc2 $t0, $15", "nclip", 2),
        ("mtc2 $t0, $14", "swc2 $15, 0($a0)", 2),
        ("mtc2 $t0, $30", "mfc2 $t1, $31", 2),
        ("mtc2 $t0, $28", "mfc2 $t1, $9", 3),
        ("lwc2 $28, 0($a0)", "gpf 1", 3),
        ("mtc2 $t0, $2", "mvmva 1, 0, 1, 0, 0", 2),
        ("mtc2 $t0, $2", "cop2 0", 2),
        ("rtpt", "mtc2 $t0, $4", 23),
        ("ncdt", "ctc2 $t0, $21", 44),
        ("nclip", "lwc2 $24, 0($a0)", 8),
        ("mtc0 $t0, $12", "rtps", 2),
        ("rtps", "mfc2 $t0, $14", 0),
        ("rtps", "nclip", 0),
        ("mtc2 $t0, $6", "rtps", 0),
        ("rtps", "mtc2 $t0, $2", 0),
        ("mvmva 1, 0, 0, 0, 0", "mtc2 $t0, $2", 0),
        ("mtc2 $t0, $9", "mfc2 $t1, $10", 0),
        ("mtc2 $t0, $15", "mtc2 $t1, $15", 0),
    ],
)
def test_check_knows_each_gap(first, second, gap):
    assert not faults_in(first, *["nop"] * gap, second)
    assert gap == 0 or faults_in(first, *["nop"] * (gap - 1), second)


def test_a_read_waits_for_the_command():
    assert not faults_in("rtpt", "swc2 $14, 0($a0)", "mtc2 $t0, $0")


@pytest.mark.parametrize(
    ("command", "write", "measured"),
    [
        ("rtpt", "mtc2 $t0, C2_VXY0", 0),
        ("rtpt", "mtc2 $t0, C2_VXY1", 3),
        ("rtpt", "mtc2 $t0, C2_VXY2", 2),
        ("rtpt", "ctc2 $t0, C2_H", 5),
        ("rtpt", "ctc2 $t0, C2_DQA", 7),
        ("rtps", "ctc2 $t0, C2_DQB", 3),
        ("ncct", "mtc2 $t0, C2_VZ0", 2),
        ("ncct", "mtc2 $t0, C2_RGBC", 12),
        ("ncdt", "ctc2 $t0, C2_BFC", 14),
        ("dpct", "mtc2 $t0, C2_IR0", 4),
        ("mvmva 1, 1, 0, 1, 0", "mtc2 $t0, C2_VZ0", 2),
        # What was not measured has the figure of the command's latest input.
        ("ncdt", "mtc2 $t0, C2_IR0", 15),
        ("rtpt", "lwc2 C2_VXY0, 0($a0)", 7),
    ],
)
def test_early_writes_need_the_measured_gap_and_a_margin(command, write, measured):
    assert not faults_in(command, *["nop"] * (measured + 2), write, features=EARLY)
    assert faults_in(command, *["nop"] * (measured + 1), write, features=EARLY)


@pytest.mark.parametrize("command", [*NAMES[::2], "mvmva 0, 3, 3, 0, 0"])
def test_early_writes_leave_no_register_without_a_gap(command):
    writes = [f"{move} $t0, ${number}" for move in ("mtc2", "ctc2") for number in range(32)]
    text = ".set noreorder\n" + "".join(f"{command}; {each}; mfc2 $0, $23\n" for each in writes)
    usual, early = (
        {each.second.text for each in pysched.check(text, target="r3000a", features=on).findings}
        for on in ("", EARLY)
    )
    assert usual == early != set()


def test_the_next_vertex_may_be_moved_in_while_a_triangle_is_lit():
    case = CASES / "ncct-reload.s"
    assert pysched.check(case, target="r3000a", features=EARLY).is_clean
    assert not pysched.check(case, target="r3000a").is_clean


@pytest.mark.parametrize("name", ["cop0-other", "cop2-enable", "irq-enable"])
def test_only_a_coprocessor_must_wait_for_the_status_register(name):
    assert pysched.check(CASES / f"{name}.s", target="r3000a").is_clean
    assert not pysched.schedule(CASES / f"{name}.s", target="r3000a", verify=True).warnings


def test_another_system_register_enables_no_coprocessor():
    assert not faults_in("mtc0 $t0, $7", "rtps")


def test_an_access_is_not_moved_up_to_a_write_that_may_isolate_the_cache():
    source = "f: mtc0 $a0, $12\nli $t0, 1\nli $t1, 2\nlw $v0, 0($a1)\naddu $v0, $v0, $t0\njr $ra\n"
    assert pysched.schedule(source, target="r3000a").text.partition("lw")[0].count("li") == 2


def test_a_command_is_refused_in_a_slot():
    assert faults_in("beqz $a0, f", "rtps") == ["other in slot"]


def test_without_the_gte_any_write_needs_the_gap():
    assert faults_in("mtc2 $t0, $9", "mfc2 $t1, $10", features="-gte")
    assert faults_in("rtps", features="-gte") == ["lacked"]


def test_each_name_gives_its_word():
    words = dict(zip(NAMES[::2], NAMES[1::2], strict=True))
    words |= {"sqr 1": "a80428", "mvmva 1, 2, 3, 1, 1": "4da412"}
    code = pysched.assemble("\n".join(words) + "\n", target="r3000a", format="bin").data
    lines = pysched.disassemble(code, target="r3000a").split("\n")
    assert [line.split()[-2:] for line in lines if "cop2" in line] == [
        [f"{0x4A000000 + int(word, 16):x}", name.split()[0]] for name, word in words.items()
    ]


def execute(words):
    """Run straight-line code on symbols. Return its results, and the distances that it breaks."""
    gpr, gte, stores, faults = list(range(32)), [("gte", n) for n in range(64)], [], []
    landing, loaded, busy, last_write = {}, {}, {}, -9

    def read(number, now):
        sources = {15: [14], 28: IR, 29: IR}.get(number, [number])
        faults.extend(("early read", now) for each in sources if now < landing.get(each, 0))
        return hash(tuple(gte[each] for each in sources))

    def use(number, now):
        faults.extend([("load delay", now)] * (loaded.get(number) == now - 1))
        return gpr[number]

    def write(number, value, now):
        changes = {
            15: {12: gte[13], 13: gte[14], 14: value},
            28: {each: (each, value) for each in IR},
            30: {30: value, 31: ("count", value)},
        }.get(number, {number: value})
        for each, new in changes.items():
            faults.extend([("early write", now)] * (now <= busy.get(each, -1)))
            gte[each], landing[each] = new, now + (4 if number == 28 else 3)

    for now, word in enumerate(words):
        opcode, rs, rt, rd = word >> 26, word >> 21 & 31, word >> 16 & 31, word >> 11 & 31
        if word >> 25 == 0x25:
            cycles, reads, writes = COMMANDS[word & 0x1FFFFFF]
            inputs = hash((word, *(read(each, now) for each in reads)))
            faults += [("early command", now)] * (now < last_write + 3)
            busy = dict.fromkeys([*reads, *writes, FLAG], now + cycles)
            for each in (*writes, FLAG):
                gte[each] = each, inputs
        elif opcode == 18 and rs < 4:
            gpr[rt], loaded[rt], busy = read(rd + 16 * rs, now), now, {}
        elif opcode == 18:
            write(rd + 16 * (rs - 4), use(rt, now), now)
            last_write = now
        elif opcode == 50:
            write(rt, (word & 255, len(stores)), now)
            last_write = now
        elif opcode == 58:
            stores.append((word & 255, read(rt, now)))
            busy = {}
        elif opcode == 14:
            gpr[rt] = hash((use(rs, now), word & 255))
        else:
            assert word in (0, RETURN), hex(word)
    return (gpr, gte, stores), faults


gprs = st.sampled_from(["$t0", "$t1", "$t2", "$v0"])
data = st.sampled_from([0, 1, 6, 7, 8, 9, 11, 12, 14, 15, 19, 22, 24, 25, 28, 30])
readable = data | st.sampled_from([29, 31])
control = st.sampled_from([0, 5, 26, 29, 31])
offsets = st.sampled_from([0, 4])
lines = st.one_of(
    st.builds("mtc2 {}, ${}".format, gprs, data),
    st.builds("mfc2 {}, ${}".format, gprs, readable),
    st.builds("ctc2 {}, ${}".format, gprs, control),
    st.builds("cfc2 {}, ${}".format, gprs, control),
    st.builds("lwc2 ${}, {}($a0)".format, data, offsets),
    st.builds("swc2 ${}, {}($a0)".format, readable, offsets),
    st.builds("cop2 {}".format, st.sampled_from(sorted(COMMANDS))),
    st.builds("xori {}, {}, {}".format, gprs, gprs, st.integers(1, 9)),
)


def path_through(folder, text, nonzero):
    """Return the words that run, with nops for branches. `nonzero` holds the registers that are."""
    code = code_of(gnu_object(folder, "r3000a", text))[".text"]
    words = [int.from_bytes(code[at : at + 4], "little") for at in range(0, len(code), 4)]
    path, at = [], 0
    while RETURN not in path:
        word, opcode = words[at], words[at] >> 26
        if word != RETURN and opcode not in (4, 5):
            path.append(word)
            at += 1
            continue
        assert words[at + 1] >> 25 != 0x25, "a command is in a delay slot"
        path += [word * (word == RETURN), words[at + 1]]
        is_taken = (word >> 21 & 31 in nonzero) == (opcode == 5)
        at += 1 + ((word & 0xFFFF ^ 0x8000) - 0x8000 if is_taken else 1)
    return path


@settings(max_examples=150)
@given(blocks=st.lists(st.lists(lines, max_size=8), min_size=5, max_size=5), draw=st.data())
def test_a_schedule_computes_the_same_and_keeps_every_distance(tmp_path_factory, blocks, draw):
    folder = tmp_path_factory.getbasetemp()
    ends = [
        f"beqz $a1, .L{draw.draw(st.integers(1, 2))}",
        ".L1:",
        "bnez $a2, .L2",
        ".L2:",
        "jr $ra",
    ]
    body = [line for block, end in zip(blocks, ends, strict=True) for line in (*block, end)]
    source = "\n".join([".globl f", "f:", *body, ""])
    in_order = ".set noreorder\n" + re.sub(r"(?m)^[bj].*", r"\g<0>; nop", source)
    nonzero = draw.draw(st.sets(st.sampled_from([5, 6])))
    expected, _ = execute(path_through(folder, in_order, nonzero))
    scheduled = pysched.schedule(source, target="r3000a").text
    assert execute(path_through(folder, scheduled, nonzero)) == (expected, [])


def test_a_write_keeps_its_distance_from_a_command_written_as_data():
    wait = "xori $t0, $t0, 1\n" * 8
    source = f"f: .word 0x4AA00428\n{wait}lw $t1, 0($a0)\nmtc2 $t2, $9\nxori $t1, $t1, 1\njr $ra\n"
    assert pysched.schedule(source, target="r3000a").text.partition("mtc2")[0].count("xori") >= 8


@pytest.mark.parametrize("features", ["", "-gte"])
def test_gnu_as_gets_no_chance_to_move_a_command_into_a_slot(tmp_path, features):
    text = pysched.schedule("f: cop2 0x180001\njr $ra\n", target="r3000a", features=features).text
    assert path_through(tmp_path, text, set()) == [0x4A180001, RETURN, 0]


def test_copies_of_a_write_are_proved_where_nothing_waits():
    loop = "lw $t0,0($a0)\naddiu $a0,$a0,4\nmtc2 $t0,$9\naddiu $t1,$t1,-1\nbnez $t1,1b"
    text = f"f:\nli $t1,3\n1:\n# pysched: unroll=full\n{loop}\njr $ra\n"
    assert pysched.schedule(text, target="r3000a", level=3, verify=True).text.count("mtc2") == 3


@pytest.mark.parametrize(("second", "cycles"), [("move $t1, $t2", 9), ("mfc2 $t1, $7", 13)])
def test_a_read_of_the_gte_ends_the_shadow_of_a_load(second, cycles):
    """These are Mednafen's cycles."""
    text = f"lw $t0, 0($a0)\n{second}\n" + "addu $t3, $t4, $t4\n" * 4 + "move $t5, $t0\n"
    once, twice = (
        pysched.analyze(text, "r3000a", block=True, iterations=count).total_cycles
        for count in (1, 2)
    )
    assert twice - once == cycles


def test_a_write_passes_a_wait_but_not_the_first():
    """Unknown code may have left a command running, and the first read waits for that."""
    source = "f: mfc2 $t0, $7\nmfc2 $t1, $24\nmtc2 $a0, $9\nsqr\njr $ra\n"
    order = re.findall(r"m[ft]c2 \S+", pysched.schedule(source, target="r3000a", verify=True).text)
    assert order == ["mfc2 $t0,", "mtc2 $a0,", "mfc2 $t1,"]
