"""The cache of compiled targets changes nothing but the time that a command takes."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import corpus

import pysched
import pysched.targets
from pysched.tables.freezing import freeze, thaw

SOURCE = "f: mult $4,$5\nmflo $2\njr $31\n"
# It prints what it has imported. Files that were just written count as settled, if asked.
LAUNCHER = """import os, sys
before = set(sys.modules)
from pysched.cli import main, target_cache
target_cache._SETTLED_NS += int(os.environ["PATIENCE"])
status = main.main(sys.argv[1:])
print("\\n", *set(sys.modules) - before, file=sys.stderr)
sys.exit(status)
"""


class Installation:
    def __init__(self, packages, home):
        self.packages, self.home = packages, home
        self.folder = home / "pysched" / "tables"

    def run(self, words="schedule --target r3000a -", text=SOURCE, patience=10**12):
        """Return what it prints, and the modules that it has loaded."""
        changes = {"PYTHONPATH": self.packages, "XDG_CACHE_HOME": self.home, "PATIENCE": patience}
        done = subprocess.run(
            [sys.executable, "-S", "-P", "-c", LAUNCHER, *words.split()],
            env=os.environ | {key: str(value) for key, value in changes.items()},
            input=text.encode(), capture_output=True, check=True,
        )  # fmt: skip
        messages, _, modules = done.stderr.decode().rstrip().rpartition("\n")
        return (done.stdout, messages), set(modules.split())

    def compiles(self, expected, **options):
        printed, modules = self.run(**options)
        assert printed == expected
        return "pysched.model" in modules

    def entry(self):
        (entry,) = self.folder.iterdir()
        return entry


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    shutil.copytree(pysched.__path__[0], folder / "pysched")
    shutil.copytree(pysched.targets.__path__[0], folder / "pysched/targets", dirs_exist_ok=True)
    return folder


@pytest.fixture
def site(packages, tmp_path):
    return Installation(packages, tmp_path)


@pytest.fixture
def expected(site):
    """What the first run prints. It fills the cache."""
    return site.run()[0]


@pytest.mark.parametrize("command", ["schedule", "assemble -O2 -o -", "check", "loops"])
@pytest.mark.parametrize("target", ["r3000a", "rocket-rv64"])
def test_a_build_needs_neither_the_model_nor_slow_libraries(site, target, command):
    text = corpus.assembly(target, "gcc-O2", "json").read_text()
    (first, compiling), (second, modules) = (
        site.run(f"{command} --target {target} -", text) for _ in range(2)
    )
    assert first == second
    assert "pysched.model" in compiling
    assert not modules & {"pysched.model", "pysched.tables.compile", "argparse", "re", "typing"}
    assert ("pysched.isa" in modules) == command.startswith("assemble")


@pytest.mark.parametrize("name", pysched.targets.BUILT_IN)
def test_a_thawed_target_acts_as_the_real_one(name):
    real = pysched.load_target(name)
    thawed = thaw(freeze(real.model), lambda: pytest.fail("it was compiled"))
    family = "r3000a" if real.delay_slots else f"rocket-rv{real.bits}"
    text = corpus.assembly(family, "gcc-O2", "json").read_text()
    for options in ({}, {"level": 3, "abi": True}):
        ours, theirs = (pysched.schedule(text, target=each, **options) for each in (thawed, real))
        assert ours[:4] == theirs[:4]
    assert pysched.assemble(text, thawed).data == pysched.assemble(text, real).data


def test_what_was_not_kept_comes_from_the_real_target():
    real = pysched.load_target("r3000a")
    thawed = thaw(freeze(real.model), lambda: real)
    assert thawed.model.isa.ops is real.model.isa.ops
    assert thawed.model.hazards[1].writes is real.model.hazards[1].writes
    assert thawed.catalog.forms is real.catalog.forms
    assert pysched.schedule(SOURCE, target=thawed, verify=True, explain=True).explanations
    with pytest.raises(pysched.AssemblyError, match="r3000a takes `addu rd, rs, rt`"):
        pysched.assemble("addu $2,($3)\n", thawed)


def test_features_have_an_entry_of_their_own(site):
    text, plain = "f: lw $2,0($4)\njr $31\n", "schedule --target r3000a -"
    lines = plain, f"{plain} --features -slow-loads"
    first, second = ([site.run(line, text)[0] for line in lines] for _ in range(2))
    assert first == second
    assert first[0] != first[1]


def test_a_changed_model_is_compiled_again(site, expected):
    """Even if its size and its time of modification are as they were."""
    path = site.packages / "pysched/targets/mips/r3000a.py"
    text, times = path.read_text(), path.stat()
    try:
        path.write_text(text.replace("latency=14", "latency=24"))
        os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
        shutil.rmtree(path.parent / "__pycache__", ignore_errors=True)
        changed = site.run()[0]
        assert changed != expected
        assert not site.compiles(changed)
    finally:
        path.write_text(text)
        shutil.rmtree(path.parent / "__pycache__", ignore_errors=True)


@pytest.mark.parametrize("name", ["compile_timing.py", "freezing.py", "target.*.so"])
def test_so_is_one_whose_compiler_has_changed(site, expected, name):
    assert not site.compiles(expected)
    next((site.packages / "pysched/tables").glob(name)).touch()
    assert site.compiles(expected)


def test_a_file_that_has_only_just_changed_is_not_trusted(site):
    (site.packages / "pysched/targets/mips/isa.py").touch()
    site.run(patience=-(10**12))
    assert not site.folder.exists()


def test_a_users_model_is_never_kept(site, tmp_path):
    model = "from pysched.targets.mips.r3000a import R3000A\nclass Mine(R3000A): ...\n"
    (tmp_path / "mine.py").write_text(model)
    site.run(f"schedule --target {tmp_path}/mine.py:Mine -")
    assert not site.folder.exists()


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda data: b"", id="empty"),
        pytest.param(lambda data: data[: len(data) // 2], id="cut"),
        pytest.param(lambda data: data[:-999] + bytes([data[-999] ^ 1]) + data[-998:], id="bit"),
    ],
)
def test_a_damaged_entry_is_replaced(site, expected, damage):
    site.entry().write_bytes(damage(site.entry().read_bytes()))
    assert site.compiles(expected)
    assert not site.compiles(expected)


def test_another_targets_entry_is_not_taken_for_ours(site, expected):
    ours = site.entry()
    site.run("schedule --target mips1 -")
    next(site.folder.glob("mips1-*")).replace(ours)
    assert site.compiles(expected)


def test_a_folder_that_others_can_write_is_neither_read_nor_written(site, expected):
    site.folder.chmod(0o770)
    assert site.compiles(expected)
    site.entry().unlink()
    assert site.compiles(expected)
    assert not list(site.folder.iterdir())


def test_nor_is_one_that_somebody_else_owns(site, expected, monkeypatch):
    other = f"import os; os.geteuid = lambda: {os.geteuid() + 1}\n"
    monkeypatch.setitem(globals(), "LAUNCHER", other + LAUNCHER)
    assert site.compiles(expected)
    shutil.rmtree(site.folder.parent)
    assert site.compiles(expected)
    assert not site.folder.parent.exists()


def test_a_home_that_cannot_be_written_goes_unmentioned(site, expected):
    site.home = Path(os.devnull)
    assert site.compiles(expected)


def test_commands_may_fill_it_at_once(site):
    with ThreadPoolExecutor(4) as pool:
        (printed,) = set(pool.map(lambda _: site.run()[0], range(4)))
    assert site.entry()
    assert not site.compiles(printed)
