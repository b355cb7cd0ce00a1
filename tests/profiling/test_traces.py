"""`pysched profile`: traces from QEMU, samples of them, and merging."""

import json
import os
import pty
import random
import re
import subprocess
import sys
from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.executables import executable
from support.placing import FLAGS, PROJECT, SECTIONS, Project
from support.tools import COMPILERS, EMULATORS, call

import pysched
from pysched.cli.main import main
from pysched.profiling.flow_fit import fit_flow

MODELS = {"r3000a": "r3000a", "rocket-rv32": "vexriscv"}


def executed(target, elf):
    log = elf.with_suffix(".log")
    call(f"{EMULATORS[target]} -singlestep -d exec,nochain -D", log, elf)
    return [int(at, 16) for at in re.findall(r"\[\w+/(\w+)/", log.read_text())]


def lines(addresses, form="{:x}\n"):
    return "".join(map(form.format, addresses)).encode()


@pytest.fixture(scope="module")
def games(tmp_path_factory):
    found = {}
    for target, model in MODELS.items():
        game = found[target] = Project(tmp_path_factory.mktemp("game"), target, address=0x10000)
        game.elf, game.model = game.link("plain"), model
        game.addresses, game.ran = executed(target, game.elf), pysched.run(game.elf, model)
    return found


@pytest.mark.parametrize("target", MODELS)
def test_a_trace_gives_what_running_does(games, target):
    game = games[target]
    ours = pysched.profile(game.elf, lines(game.addresses))
    assert (ours.target, ours.instructions) == (game.model, game.ran.instructions)
    assert ours.code == game.ran.code and ours.instruction_misses == game.ran.instruction_misses
    assert ours.cycles == pytest.approx(game.ran.cycles, rel=0.05)  # without the data cache
    for part in "ranges", "calls", "path":
        assert getattr(ours.locality, part) == getattr(game.ran.locality, part)
    for part in "objects", "functions":  # their accesses are told from the code alone
        found, true = ([each.loads for each in getattr(p.locality, part)] for p in (ours, game.ran))
        assert all(0.6 * b - 5 <= a <= b for a, b in zip(found, true, strict=True))
        assert max(true) > 1000


@pytest.mark.parametrize(
    ("start", "form", "options"),
    [
        (b"\xef\xbb\xbf# a comment\r\n\r\n", "  0X{:08X}\t\r\n", {}),
        (b"", "{:08x}: 27bdffe8 addiu $sp, -24\n", {}),
        (b"", "77,{:x},12\n", {"column": 2}),
        (b"bfc00000\n", "ffffffff{:08x}\n", {}),
    ],
)
def test_traces_as_tools_write_them(games, start, form, options):
    game = games["r3000a"]
    addresses, profile = game.addresses[:3000], pysched.profile
    expected = profile(game.elf, lines(addresses).rstrip(), target="r3000a")
    found = profile(game.elf, start + lines(addresses, form), target="r3000a", **options)
    assert found.to_json() == expected.to_json() and found.instructions == 3000


def test_interrupts_and_other_windows_do_no_harm(tmp_path):
    elf = executable(
        tmp_path,
        "r3000a",
        "li $t0, 50\n1: addiu $t0, -1\nnop\nbnez $t0, 1b\nnop",
        ld_flags="-Ttext=0x80010000 --image-base=0x80000000",
    )
    addresses = [0x10000, *[0x10004, 0x10008, 0x1000C, 0x10010] * 50]
    addresses[22:22] = range(0x80, 0x100, 4)
    found = pysched.profile(elf, lines(addresses), target="r3000a")
    assert found.instructions == 201 and "not in its code, such as 0x80" in str(found.warnings[0])


def samples_of(game, count):
    """Draw from the trace, where a load takes about as long as the model says."""
    weights = [1 + 5 * (at in game.loads) for at in game.addresses]
    return random.Random(1).choices(game.addresses, weights, k=count)


def test_samples_give_branches_calls_and_an_order(games):
    game = games["r3000a"]
    listing = call("llvm-objdump-22 -d", game.elf).stdout
    game.loads = {int(at, 16) for at in re.findall(r"(?m)^ *(\w+):.*\t(?:lw|lbu)\t", listing)}
    model, drawn = pysched.load_target("r3000a", "-instruction-cache"), samples_of(game, 4000)
    period = pysched.run(game.elf, model).cycles / 4000
    counted = "".join(f"{at:#x} {count}\n" for at, count in Counter(drawn).items()).encode()
    ours = pysched.profile(game.elf, counted, target=model, period=period)
    raw = pysched.profile(game.elf, lines(drawn), target=model, period=period, samples=True)
    assert ours.to_json() == raw.to_json()
    assert ours.cycles == pytest.approx(4000 * period, rel=0.03)
    for name in "shade", "render":
        for pair, true in zip(ours.branches[name], game.ran.branches[name], strict=True):
            if sum(true) > 1000:
                assert pair[0] / sum(pair) == pytest.approx(true[0] / sum(true), abs=0.07)
                assert sum(pair) == pytest.approx(sum(true), rel=0.3)
    placed = pysched.place(
        game.elf, "r3000a", profile=ours.to_json(), fast_memory=(0x1F80_0000, 1024)
    )
    assert pysched.run(game.link("placed", order=placed.to_ld()), "r3000a").instruction_misses < 200
    assert {"palette", "histogram"} <= {each.names[0] for each in placed.fast.objects}
    text = call(
        f"{COMPILERS['r3000a']['gcc']} {FLAGS} {SECTIONS} -S -o -", PROJECT / "render.c"
    ).stdout
    guided, guessed = (
        pysched.schedule(text, target="r3000a", profile=p) for p in (ours.to_json(), None)
    )
    assert not guided.warnings and guided.before.cycles != guessed.before.cycles


def test_samples_in_endless_loops_and_behind_pointers(tmp_path):
    body = "1: la a0, work\n jalr a0\n j 1b"
    elf = executable(
        tmp_path,
        "rocket-rv32",
        body,
        ".globl work\nwork: nop\n nop\n ret",
        ld_flags="-Ttext=0x20000",
    )
    found = pysched.profile(elf, b"20000 30\n20008 30\n2001c 60\n", target="cv32e40p", period=100)
    ((caller, callee, times),) = found.locality.calls
    assert [found.locality.functions[at].name for at in (caller, callee)] == ["_start", "work"]
    assert times == pytest.approx(12_000 / 11, rel=0.3)


@settings(max_examples=30, deadline=None)
@given(
    st.lists(st.lists(st.integers(1, 8), min_size=1, max_size=6), min_size=1, max_size=6),
    st.randoms(),
)
def test_a_flow_that_fits_the_samples_exactly_is_found(paths, draw):
    flows = Counter()
    for path in paths:
        times, nodes = 10 ** draw.uniform(0, 4), [0, *dict.fromkeys(path)]
        flows.update(dict.fromkeys(zip(nodes, [*nodes[1:], 0], strict=True), times))
    number = {node: at for at, node in enumerate(sorted({tail for tail, _ in flows}))}
    costs = [draw.uniform(1, 50) for _ in flows]
    arcs = [
        (number[tail], number[head], cost, cost * flow)
        for ((tail, head), flow), cost in zip(flows.items(), costs, strict=True)
    ]
    assert fit_flow(len(number), arcs) == pytest.approx(list(flows.values()), rel=0.02)


def test_merging_adds_up_traces_and_profiles_old_and_new(games, tmp_path, capsys):
    game, once = games["r3000a"], games["r3000a"].ran
    stored = once.to_json()
    dropped = "code", "locality", "instruction_misses", "data_misses", "mispredictions"
    old = {key: value for key, value in stored.items() if key not in dropped}
    inputs = [game.write("new.json", json.dumps(stored)), game.write("old.json", json.dumps(old))]
    inputs.append(game.write("trace", lines(game.addresses).decode()))
    assert main(["profile", *map(str, (game.elf, *inputs, "-o", tmp_path / "all.json"))]) == 0
    assert f"{3 * once.instructions:,} instructions" in capsys.readouterr().err
    merged = json.loads((tmp_path / "all.json").read_text())
    assert merged["branches"]["render"] == [[3 * a, 3 * b] for a, b in once.branches["render"]]
    assert len(merged["code"]) == 3 * len(once.code) and len(merged["functions"]) == len(
        once.functions
    )
    before = pysched.place(game.elf, "r3000a", profile=merged).functions.before
    assert before.misses == 2 * once.instruction_misses


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda at: lines(a + 0x100000 for a in at), "100% of the addresses are not in its code"),
        (lambda at: lines(a + 8 for a in at[:5000]), "this is not a trace of"),
        (lambda at: lines(at[::97]), "if these are samples, add --samples"),
        (lambda at: b"# nothing\n", "it holds no addresses"),
        (
            lambda at: b"10000\n  main+4\n",
            "trace:2:3: error: expected a hexadecimal address, not 'main+4'",
        ),
        (lambda at: b"10000 5\n10004 -1\n", "trace:2:7: error: expected a decimal count"),
        (lambda at: b"10000 5\n10004\n", "not the end of the line"),
        (lambda at: b"1" * 17, "expected a hexadecimal address"),
        (lambda at: bytes(1 << 17), "this is not a text file"),
        (lambda at: b'{"cycles": 5}', "this is not a profile"),
        (lambda at: b'{"cycles": ', "trace:1:12: error: this is not JSON"),
    ],
)
def test_a_bad_trace_is_named(games, tmp_path, capsys, change, message):
    game, trace, output = games["r3000a"], tmp_path / "trace", tmp_path / "out"
    trace.write_bytes(change(game.addresses))
    assert main(["profile", *map(str, (game.elf, trace, "--target=r3000a", "-o", output))]) == 2
    assert message in capsys.readouterr().err and not output.exists()


def test_a_profile_of_another_program_is_not_merged(games, tmp_path):
    with pytest.raises(pysched.PyschedError, match="this is not a profile of"):
        pysched.profile(executable(tmp_path, "r3000a", "nop"), games["r3000a"].ran)


@pytest.mark.build("ordinary")  # AddressSanitizer holds on to freed memory
def test_a_stream_takes_little_memory_and_shows_progress(games):
    game, (ours, theirs) = games["r3000a"], pty.openpty()
    line = [
        sys.executable,
        "-m",
        "pysched",
        "profile",
        "--target=r3000a",
        game.elf,
        "-",
        "-o",
        game.folder / "out",
    ]
    environment = os.environ | {"TERM": "xterm"}
    running = subprocess.Popen(line, stdin=subprocess.PIPE, stderr=theirs, env=environment)
    os.close(theirs)
    os.set_blocking(ours, False)
    piece, shown, sizes = lines(game.addresses[:20_000], "{:x}" + 200 * " " + "\n"), b"", []
    while len(sizes) < 25 or (b"MB" not in shown and len(sizes) < 2000):
        running.stdin.write(piece)
        with open(f"/proc/{running.pid}/statm") as status:
            sizes.append(int(status.read().split()[1]) * os.sysconf("SC_PAGE_SIZE"))
        with suppress(BlockingIOError):
            shown += os.read(ours, 1 << 16)
    running.stdin.close()
    os.set_blocking(ours, True)
    with suppress(OSError):
        while os.read(ours, 1 << 16):
            pass
    os.close(ours)
    assert running.wait() == 0 and b"<stdin>" in shown
    assert sizes[-1] - sizes[2] < len(piece) * len(sizes) / 2
