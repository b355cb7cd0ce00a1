"""Every command and library call, at four sizes, beside its peer and with its peak memory.

They run from a normal installation, with compiled bytecode. Times are the least CPU time of several
rounds, in which we and the peer take turns. `-k "not tenfold"` leaves out the slowest part.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import time
import venv
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest
from support import corpus, llvm_mca
from support.duktape import duktape
from support.tools import ASSEMBLERS, EMULATORS, call, require

import pysched
import pysched.targets

TARGETS = ("r3000a", "rocket-rv64")
SIZES = ("small", "typical", "duktape", "tenfold")
ROUNDS, ENOUGH_SECONDS = 15, 1.5
SMALL = {
    "r3000a": ("lw $8,{0}($4)\nlw $9,{0}($5)\naddu $8,$8,$9\nsw $8,{0}($6)\n", "jr $31\n"),
    "rocket-rv64": ("lw t0,{0}(a0)\nlw t1,{0}(a1)\nadd t0,t0,t1\nsw t0,{0}(a2)\n", "ret\n"),
}
# The command's arguments, the library call, and the peer. GNU as stands in where none does the job.
COMMANDS = {
    "schedule": ("{source} -o {output}", "schedule(source, target=target)", "as"),
    "assemble": ("{source} -o {output}", "assemble(source, target)", "as"),
    "check": ("{source}", "check(source, target=target)", "as"),
    "loops": ("{source}", "loops(source, target=target)", "as"),
    "analyze": ("{source}", "analyze(source, target)", "as"),
    "disassemble": ("{object}", "disassemble(object, target=target)", "llvm-objdump"),
    "verify": ("{source} {scheduled}", "verify(source, scheduled, target=target)", "as"),
}
# What pip 26 writes for the command. pip 23 also imports `re`.
LAUNCHER = "import sys\nfrom pysched.cli.main import main\nsys.exit(main())\n"
TIMED_CALL = """
import time
from pysched import load_target, {name}
globals().update({files!r})
load_target(target)
times = []
while len(times) < 200 and sum(times) < 0.5:
    start = time.process_time()
    {code}
    times.append(time.process_time() - start)
print(min(times))
"""


class Cost(NamedTuple):
    seconds: float
    mebibytes: float

    def __str__(self):
        digits = (self.seconds < 0.001) + (self.seconds < 0.1)
        return f"{self.seconds * 1e3:,.{digits}f} ms, {self.mebibytes:.0f} MiB"


class Site:
    """An installation, and the inputs, in a folder of their own."""

    def __init__(self, folder):
        self.folder = folder
        venv.create(folder, symlinks=True)
        self.python = folder / "bin" / "python"
        packages = next(folder.glob("lib/*/site-packages"))
        shutil.copytree(pysched.__path__[0], packages / "pysched")
        shutil.copytree(
            pysched.targets.__path__[0], packages / "pysched/targets", dirs_exist_ok=True
        )
        others = [path for path in sys.path if path.endswith("site-packages")]
        (packages / "dependencies.pth").write_text("\n".join(others))
        call(f"{self.python} -m compileall -q", packages)
        (folder / "launch").write_text(LAUNCHER)
        self.command = f"{self.python} {folder / 'launch'}"
        self.files = cache(self._files)
        self.environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
        time.sleep(2)  # targets are not cached from files that have only just changed

    def _files(self, target, size):
        stem = self.folder / f"{target}-{size}"
        names = {"source": ".s", "scheduled": ".fast.s", "object": ".o", "output": ".out"}
        files = {key: f"{stem}{suffix}" for key, suffix in names.items()}
        Path(files["source"]).write_text(text_of(target, size))
        Path(files["scheduled"]).write_bytes(pysched.schedule(files["source"], target=target).data)
        call(ASSEMBLERS[target], files["source"], "-o", files["object"])
        return files | {"target": target}

    def seconds(self, line):
        process = subprocess.Popen(
            shlex.split(line), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
            cwd=self.folder, env=self.environment,
        )  # fmt: skip
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode == 0, line
        return usage.ru_utime + usage.ru_stime

    def watch(self, *words):
        """Return the peak memory, output and CPU time. Our own child's peak would include ours."""
        done = call("time -f '%M %U %S'", *words, cwd=self.folder, env=self.environment)
        peak, user, system = map(float, done.stderr.split()[-3:])
        return peak / 1024, done.stdout, user + system

    def race(self, *lines):
        first = [self.watch(*shlex.split(line)) for line in lines]
        rounds = [[seconds for _, _, seconds in first]]  # only good to 10 ms
        if (spent := sum(rounds[0])) < 2 * ENOUGH_SECONDS:
            count = max(2, min(ROUNDS, int(ENOUGH_SECONDS / max(spent, 0.01))))
            rounds = [[self.seconds(line) for line in lines] for _ in range(count)]
        least = map(min, zip(*rounds, strict=True))
        return [Cost(seconds, peak) for seconds, (peak, _, _) in zip(least, first, strict=True)]

    def library(self, code, files):
        name = next(word for word in re.findall(r"\w+", code) if word in pysched.__all__)
        script = TIMED_CALL.format(name=name, code=code, files=files)
        peak, output, _ = self.watch(self.python, "-c", script)
        return Cost(float(output), peak)


def block_of(target, instructions):
    return "".join(SMALL[target][0].format(4 * index) for index in range(instructions // 4))


def text_of(target, size):
    if size == "small":
        return f".text\n.globl f\nf:\n{block_of(target, 16)}{SMALL[target][1]}"
    if size == "typical":
        return corpus.assembly(target, "gcc-O2", "json").read_text()
    text = duktape(target).read_text()
    if size == "duktape":
        return text
    names = re.findall(r"(?m)^(?:\t\.set\t)?((?!\d)[\w.$]+)(?::|,| =)", text)
    renamed = {*names, *(f".text.{name}" for name in names)}
    words = re.split(r"([\w.$]+)", re.sub(r"(?m)^\t\.(module|attribute|nan|file)\b.*\n", "", text))
    return text + "".join(f"{w}.copy{n}" if w in renamed else w for n in range(9) for w in words)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    require("time")
    return Site(tmp_path_factory.mktemp("site"))


@pytest.fixture
def report(request, capsys):
    def show(*cells):
        with capsys.disabled():
            print("\n| " + " | ".join(map(str, (request.node.callspec.id, *cells))) + " |", end="")

    return show


@pytest.mark.parametrize("command", ["schedule", "assemble", "check", "as", "uncached"])
@pytest.mark.parametrize("target", pysched.targets.BUILT_IN)
def test_start_up(site, report, target, command):
    files = site.files(TARGETS["mips" not in pysched.targets.BUILT_IN[target]], "small")
    if command == "as":
        call(
            f"{site.command} as-dir --target {target} --hand-written --folder", site.folder / target
        )
        line = f"{site.folder / target / 'as'} {files['source']} -o {files['output']}"
    else:
        name, start = command, site.command
        if command == "uncached":
            name, start = "schedule", f"env XDG_CACHE_HOME={os.devnull} {start}"
        line = f"{start} {name} --target {target} {COMMANDS[name][0].format(**files)}"
    ours, bare = site.race(line, f"{site.python} -c pass")
    report(ours, f"python: {bare}", f"{ours.seconds / bare.seconds:.2f}x")


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("target", TARGETS)
def test_command(site, report, target, command, size):
    files, (arguments, code, peer) = site.files(target, size), COMMANDS[command]
    peers = {
        "as": f"{ASSEMBLERS[target]} {files['source']} -o {files['output']}",
        "llvm-objdump": f"llvm-objdump-22 -dr {files['object']}",
    }
    line = f"{site.command} {command} --target {target} {arguments.format(**files)}"
    ours, theirs = site.race(line, peers[peer])
    report(
        ours,
        site.library(code, files),
        f"{peer}: {theirs}",
        f"{ours.seconds / theirs.seconds:.2f}x",
    )


@pytest.mark.parametrize("size", SIZES[:3])
@pytest.mark.parametrize("target", TARGETS)
def test_proof_in_the_drop_in(site, report, target, size):
    files, folder = site.files(target, size), site.folder / target
    call(f"{site.command} as-dir --target {target} --hand-written --folder", folder)
    line = f"{folder / 'as'} {files['source']} -o {files['output']}"
    proved, unproved = site.race(line, f"{line} --no-prove")
    report(proved, f"--no-prove: {unproved}", f"{proved.seconds / unproved.seconds:.2f}x")


@pytest.mark.parametrize("target", TARGETS)
def test_run(site, report, target):
    """The time of `run` follows the path that is executed, and not the size of the file."""
    source = corpus.assembly(target, "gcc-O2", "json")
    program = str(corpus.link(target, "gcc-O2", source, site.folder / "program.elf"))
    ours, theirs = site.race(
        f"{site.command} run --target {target} {program}", f"{EMULATORS[target]} {program}"
    )
    library = site.library("run(program, target)", {"program": program, "target": target})
    report(ours, library, f"qemu: {theirs}", f"{ours.seconds / theirs.seconds:.2f}x")


@pytest.mark.parametrize(
    ("words", "code"),
    [
        pytest.param("targets", "list_targets()", id="targets"),
        pytest.param("model r3000a", "model_tables(target)", id="model"),
        pytest.param("model r3000a --json", "model_json(target)", id="model-json"),
        pytest.param("model r3000a --tablegen", "model_tablegen(target)", id="model-tablegen"),
        pytest.param("as-dir --target r3000a --folder as-dir", "", id="as-dir"),
    ],
)
def test_without_input(site, report, words, code):
    ours, bare = site.race(f"{site.command} {words}", f"{site.python} -c pass")
    library = code and site.library(code, {"target": "r3000a"})
    report(ours, library, f"python: {bare}", f"{ours.seconds / bare.seconds:.2f}x")


@pytest.mark.parametrize(
    "code",
    [
        pytest.param("schedule(block, target=target)", id="schedule"),
        pytest.param("assemble(block, target)", id="assemble"),
        pytest.param("check(block, target=target)", id="check"),
        pytest.param("analyze(block, target)", id="analyze"),
        pytest.param("analyze(block, target, block=True)", id="analyze-100-iterations"),
        pytest.param("[*map(Pipeline(target).issue, block.splitlines())]", id="Pipeline"),
    ],
)
def test_warm_call(site, report, code):
    target = "rocket-rv64"
    (path := site.folder / "block.s").write_text(block := block_of(target, 20))
    (theirs,) = site.race(f"{llvm_mca.command(target)} {path}")
    ours = site.library(code, {"block": block, "target": target})
    report(ours, f"llvm-mca: {theirs}", f"1/{theirs.seconds / ours.seconds:.0f}")


@pytest.mark.parametrize("command", ["schedule", "assemble"])
@pytest.mark.parametrize("target", TARGETS)
def test_two_threads(report, target, command):
    """By the clock on the wall. zlib's gain shows whether two cores were there to be had."""
    texts, work = [duktape(target).read_bytes()] * 4, getattr(pysched, command)

    def gain(job):
        times, results = {1: [], 2: []}, set()
        for threads in (1, 2) * 4:
            with ThreadPoolExecutor(threads) as pool:
                start = time.perf_counter()
                results.update(pool.map(job, texts))
                times[threads].append(time.perf_counter() - start)
        assert len(results) == 1
        return f"{min(times[1]) / min(times[2]):.2f}x"

    report(gain(lambda text: work(text, target=target).data), f"zlib: {gain(zlib.compress)}")
