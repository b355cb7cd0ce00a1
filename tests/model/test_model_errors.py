"""Mistakes in a model's file. Each message must point at the line marked `# here`."""

import re

import pytest

from pysched import PyschedError, load_target
from pysched.cli.main import main
from pysched.targets.mips import reads as mips_reads

HEADER = """\
from pysched.isa import SchedWrite
from pysched.model import *
from pysched.targets.riscv import reads as R, writes as W
from pysched.targets.riscv.isa import RV32, RiscV
from pysched.targets.riscv.rocket import RocketRV32
"""


def entry(call, before=""):
    return f"class Mine(RocketRV32):\n{before}    @{call}  # here\n    class Entry: ...\n"


def refusal(tmp_path, source):
    path = tmp_path / "mine.py"
    path.write_text(HEADER + source)
    with pytest.raises(PyschedError) as raised:
        load_target(f"{path}:Mine")
    line = next(n for n, text in enumerate(path.read_text().splitlines(), 1) if "# here" in text)
    assert raised.value.diagnostic.location[:2] == (str(path), line)
    return str(raised.value)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            "WriteRes(W.IMul, holds={'IMull': 1})",
            "Mine has no unit IMull\nhelp: did you mean IMul?",
        ),
        ("WriteRes(W.IMul, holds={int: 1})", "int is not a unit\nhelp: declare it @ProcResource"),
        ("WriteRes(W.IMul, holds=['IMul'])", "holds must map units to cycles"),
        ("WriteRes(W.IMul, holds={'IMul': (3, 2)})", "release cycle must be a whole number from 3"),
        ("WriteRes(W.IMul, latency=-1)", "latency must be a whole number from 0 to 10000, not -1"),
        ("WriteRes(W.IMul, latency=2.7)", "not 2.7"),
        ("WriteRes(W.IMul, latency=True)", "not True"),
        ("WriteRes(W.IMul, end_group='no')", "end_group must be True or False"),
        (
            "WriteRes(W.IMul, latncy=3)",
            "WriteRes has no argument latncy\nhelp: did you mean latency?",
        ),
        ("WriteRes()", "WriteRes needs at least one SchedWrite"),
        ("WriteRes(R.IMul)", "expected a SchedWrite, not ReadIMul"),
        ("WriteRes(SchedWrite('WriteIMul'))", "this WriteIMul is not the one that RV32 uses"),
        (
            "WriteRes(W.IMul, when='frist > 0')",
            "name frist in a predicate\nhelp: did you mean first",
        ),
        ("WriteRes(W.IMul, when='fit(first, 8)')", "did you mean fits?"),
        ("WriteRes(W.IMul, when='first >')", "cannot parse `first >`"),
        (
            "WriteRes(W.IMul, when='mem8[first]')",
            "a predicate sees only first, second and immediate",
        ),
        ("WriteRes(W.ShiftImm, when='second > 8')", "needs a second register, and slli has none"),
        ("WriteRes(W.IALU, when='first == 0')", "needs a first register, and lui has none"),
        ("WriteRes(W.IALU, when='first + second', only=['add', 'addi'])", "and addi has none"),
        ("WriteRes(W.IMul, when=lambda a: a)", "when must be a string"),
        ("WriteRes(W.IMul, only=['add'])", "add is not one of WriteIMul"),
        ("WriteRes(W.IMul, only='mulh')", "expected a list, not 'mulh'"),
        ("WriteRes(W.IMul, feature='turbo')", "Mine has no feature turbo"),
        ("WriteRes(SchedWrite('New'), when='first')", "New has a variant but no plain timing"),
        ("ProcResource(units=0)", "units must be a whole number from 1 to 64, not 0"),
        ("ProcResource(units=64)", "71 units are too many; the limit is 64"),
        ("ProcResource(buffer_size=16)", "buffer_size=16 describes an out-of-order core"),
        ("ProcResource(super='Entry')", "the unit Entry contains itself"),
        ("ProcResource(group=['ALU', 'Alu'])", "Mine has no unit Alu"),
        ("ProcResource(2, group=['ALU'])", "a group takes neither units nor super"),
        ("ReadAdvance(W.IALU, cycles=1)", "expected a SchedRead, not WriteIALU"),
        ("ReadAdvance(R.IALU, cycles=1, after=W.LDW)", "expected a list, not WriteLDW"),
        ("Hazard(W.LDW, gap=64)", "gap must be a whole number from 1 to 63"),
        ("Hazard(gap=1)", "Hazard needs at least one SchedWrite"),
        ("Hazard(W.LDW, gap=1, relation='raw')", "relation must be one of: read after write,"),
        ("Hazard(W.LDW, gap=1, registers='q7')", "unknown register q7"),
        ("Feature('x', implies=['y'])", "Mine has no feature y"),
        ("Feature('x', implies=[''])", "Mine has no feature"),
        ("Feature('a,b')", "'a,b' cannot be written after --features"),
        ("Replay(W.LDW, after=[], distance=1, penalty=1)", "Replay needs at least one"),
        ("Replay(W.LDW, after=[W.STW], distance=(3, 2), penalty=1)", "distance must be"),
        ("Replay(W.LDW, after=[W.STW], distance=1, penalty=0)", "penalty must be"),
        ("WritePort(W.IMul, taken_by=[W.IALU], stage=0)", "stage must be"),
        ("WriteRes(W.Shift)", "has no Shift\nhelp: did you mean ShiftImm or ShiftReg or"),
        ("WriteRes(*W.LOAD)", "writes has no LOAD\nhelp: did you mean LOADS?"),
        ("ReadAdvance(R.StoreDate, cycles=1)", "has no StoreDate\nhelp: did you mean StoreData?"),
        ("ReadAdvance(R.IALU, cycles=1, after=W.STORE)", "did you mean STORES?"),
        ("Hazard(W.LDW, gap=1, unless=R.Stor)", "did you mean StoreData?"),
        ("ReadAdvance(R.IALU)", "ReadAdvance missing 1 required keyword-only argument: 'cycles'"),
        ("WriteRes(W.IMul, latency='clz(first)')", "depends on registers\nhelp: add assume="),
        ("WriteRes(W.IMul, latency=3, assume=2)", "assume goes with a latency that is a formula"),
        ("WriteRes(W.IMul, latency='immediate')", "needs an immediate, and mul has none"),
        ("WriteRes(W.IMul, blocks='latency * 2')", 'or written as in "latency - 1"'),
        ("BranchCost(forward=3)", "forward is a pair (taken, not taken), not 3"),
        ("JumpCost(jump=-1, indirect=0)", "jump must be a whole number from 0 to 200"),
        ("BranchPredictor(penalty=3, counters=100)", "counters must be a power of two"),
        ("DataCache(size=3000, line=32, miss=9)", "size must be line * ways * a power of two"),
        ("MemoryRegion(0, 0)", "size must be a whole number from 1"),
        ("LoadShadow(W.LDW, hides=2)", "Entry has no wait to hide: there is no region"),
    ],
)
def test_a_bad_entry(tmp_path, call, message):
    assert message in refusal(tmp_path, entry(call))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("class Mine(RiscV, isa=RV32): ...", "Mine gives WriteIALU (used by lui) no timing"),
        ("class Mine(Processor): ...", "Mine has no instruction set"),
        ("class Mine(RocketRV32, micro_op_buffer_size=32): ...", "an out-of-order core"),
        ("class Mine(RocketRV32, issue_widht=2): ...", "did you mean issue_width?"),
        ("class Mine(RocketRV32, IssueWidth=2): ...", "unknown setting IssueWidth"),
        ("class Mine(RocketRV32, issue_width=0): ...", "issue_width must be a whole number"),
        ("class Mine(RocketRV32, delay_slots=2): ...", "delay_slots must be a whole number"),
        ("class Mine(RocketRV32, complete_model='no'): ...", "complete_model must be"),
        ("class Mine(RocketRV32, features='+turbo'): ...", "Mine has no feature turbo"),
        ("class Mine(Rocket): ...", "NameError: name 'Rocket' is not defined"),
        ("class Mine(RocketRV32) ...", "error: "),
        ("raise SystemExit(0)", "SystemExit"),
    ],
)
def test_a_bad_class(tmp_path, source, message):
    assert message in refusal(tmp_path, f"{source}  # here\n")


@pytest.mark.parametrize("name", ["First", "Entry"])
def test_two_timings_name_both_lines(tmp_path, name):
    first = f"    @WriteRes(W.IMul, latency=1)\n    class {name}: ...\n"
    message = refusal(tmp_path, entry("WriteRes(W.IDiv, W.IMul, latency=18)", first))
    assert "Mine gives WriteIMul two timings, latency 1 and latency 18" in message
    assert "mine.py:7: note: the first one is here" in message


def test_two_hazards_of_one_name_are_refused(tmp_path):
    first = "    @Hazard(W.LDW, gap=1)\n    class Entry: ...\n"
    assert "gives Entry two entries" in refusal(tmp_path, entry("Hazard(W.IMul, gap=1)", first))


@pytest.mark.parametrize(
    ("call", "clash"),
    [
        ("MemoryRegion(0xFFF, 16)", "overlap"),
        ("MemoryRegion(0x1000, 16, usual=True)", "are both usual"),
    ],
)
def test_regions_that_clash_name_both_lines(tmp_path, call, clash):
    first = "    @MemoryRegion(0, 0x1000, usual=True)\n    class Ram: ...\n"
    message = refusal(tmp_path, entry(call, first))
    assert f"the regions Ram and Entry {clash}" in message
    assert "mine.py:7: note: Ram is here" in message


MANY_MISTAKES = """\
class Mine(RiscV, isa=RV32, issue_widht=2):  # here
    @ProcResource(units=0)
    class Alu: ...
    @WriteRes(W.Shift, W.Mul, holds={Alu: 1})
    class Misspelt: ...
    @WriteRes(W.IALU, holds={Alu: 1, "Port": 1}, feature="turbo")
    class Lost: ...
    @WriteRes(W.LDW, holds={Alu: 1, "Port": 1})
    class Load: ...
    @WriteRes(W.LDW, when="second > 0")
    class Variant: ...
"""


def test_all_mistakes_come_together_and_none_follows_from_another(tmp_path):
    found = re.findall(r"mine.py:(\d+): error: (.*)", refusal(tmp_path, MANY_MISTAKES))
    assert found == [
        ("6", "unknown setting issue_widht"),
        ("7", "units must be a whole number from 1 to 64, not 0"),
        ("9", "pysched.targets.riscv.writes has no Shift"),
        ("9", "pysched.targets.riscv.writes has no Mul"),
        ("11", "Mine has no feature turbo"),
        ("13", "Mine has no unit Port"),
        ("15", "`second > 0` needs a second register, and lw has none"),
    ]


def test_a_misspelt_name_outside_a_class_stops_there(tmp_path):
    source = "from pysched.targets.mips import writes\nSLOW = [writes.Lod]  # here\n"
    assert "has no Lod; did you mean Load?" in refusal(tmp_path, source)
    assert not hasattr(mips_reads, "Bass")


def test_a_decorator_without_its_call_is_refused(tmp_path):
    assert "write @ProcResource()" in refusal(tmp_path, entry("ProcResource"))


def test_the_command_prints_the_error_alone(tmp_path, capsys):
    (tmp_path / "mine.py").write_text(HEADER + entry("ProcResource(units=0)"))
    assert main(["model", f"{tmp_path}/mine.py:Mine"]) == 2
    out, err = capsys.readouterr()
    assert not out
    assert err.startswith(f"{tmp_path}/mine.py:7: error: units must be")
