"""What may follow --target."""

import subprocess
import sys

import pytest
from support.models import cycles

from pysched import PyschedError, list_targets, load_target
from pysched.api.model import model_json
from pysched.cli.main import main

FAST = '''\
from pysched import WriteRes
from pysched.targets.riscv import rocket, writes as W

class Fast(rocket.RocketRV32):
    """Rocket with a quick multiplier."""
    @WriteRes(W.IMul, latency=3, holds={"IMul": 1})
    class Multiply: ...
'''
CHAIN = "mul a0,a0,a0; mul a0,a0,a0"


@pytest.fixture
def package(tmp_path, monkeypatch):
    """Install a package that offers good targets and bad ones."""
    (tmp_path / "acme_cores.py").write_text(FAST)
    (tmp_path / "acme-1.0.dist-info").mkdir()
    (tmp_path / "acme-1.0.dist-info/METADATA").write_text("Name: acme\nVersion: 1.0\n")
    (tmp_path / "acme-1.0.dist-info/entry_points.txt").write_text(
        "[pysched.targets]\nacme = acme_cores:Fast\nrocket-rv32 = acme_cores:Fast\n"
        "broken = acme_cores:Missing\nodd = acme_cores:W\n"
    )
    monkeypatch.syspath_prepend(tmp_path)


def test_a_class_in_a_file(tmp_path):
    path = tmp_path / "my cores:1" / "fast.py"
    path.parent.mkdir()
    path.write_text("\ufeff" + FAST, newline="\r\n", encoding="utf-8")
    assert cycles(f"{path}:Fast", CHAIN) == [0, 3]
    path.write_text(FAST.replace("latency=3", "latency=12"))
    assert cycles(f"{path}:Fast", CHAIN) == [0, 12]


def test_a_file_imports_its_neighbours(tmp_path):
    (tmp_path / "neighbour_core.py").write_text(FAST)
    (tmp_path / "mine.py").write_text("from neighbour_core import Fast\nclass Mine(Fast): ...\n")
    assert cycles(f"{tmp_path}/mine.py:Mine", CHAIN) == [0, 3]
    assert str(tmp_path) not in sys.path


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("rocket-rv23", "unknown target rocket-rv23\nhelp: did you mean rocket-rv32?"),
        ("R3000A", "did you mean r3000a?"),
        ("fast.py", "name the class too: fast.py:ClassName"),
        ("fast.py:Fats", "fast.py: error: no processor class named Fats\nhelp: did you mean Fast?"),
        ("gone.py:Fast", "gone.py: error: no such file"),
        ("gone.json", "gone.json: error: cannot read it"),
        (7, "a target is a name, a path or a Processor subclass, not 7"),
    ],
)
def test_what_is_no_target(tmp_path, monkeypatch, target, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fast.py").write_text(FAST)
    with pytest.raises(PyschedError) as raised:
        load_target(target)
    assert message in str(raised.value)


def test_a_package_adds_targets_but_replaces_none(package, tmp_path):
    assert cycles("acme", CHAIN) == [0, 3]
    assert cycles("rocket-rv32", CHAIN) == [0, 4]
    (tmp_path / "acme.json").write_text(model_json("acme"))
    assert cycles(tmp_path / "acme.json", CHAIN) == [0, 3]


def test_a_broken_package_spoils_only_its_own_target(package, capsys):
    with pytest.raises(PyschedError, match=r"broken \(acme_cores:Missing\) fails to load"):
        load_target("broken")
    with pytest.raises(PyschedError, match="is not a Processor subclass"):
        load_target("odd")
    assert main(["targets"]) == 0
    out, err = capsys.readouterr()
    assert "Rocket with a quick multiplier." in out
    assert "warning: the target broken" in err


def test_a_built_in_name_does_not_search_for_packages():
    script = "import sys, pysched; pysched.load_target('r3000a'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "pysched.targets.mips.r3000a" in modules
    assert not {"importlib.metadata", "dataclasses_json"} & set(modules)


@pytest.mark.parametrize("name", list_targets())
def test_every_target_loads_with_each_feature_on_and_off(name, capsys):
    assert main(["model", name]) == 0
    table = capsys.readouterr().out.split("\n\n")[1].splitlines()[2:]
    for flag in (row.split()[0] for row in table if row[0] != " "):
        assert flag in load_target(name, f"+{flag}").model.features
        assert flag not in load_target(name, f"-{flag}").model.features


def test_the_tables_show_the_model_that_holds(capsys):
    assert main(["model", "--target", "sifive-u74", "--features", "-f"]) == 0
    rows = [row.split() for row in capsys.readouterr().out.splitlines()]
    assert "Divide 66 PipeB 1, IDiv 65 div divu rem remu".split() in rows
    assert ["LateAlu", "2", "ReadJmp"] in [row[:3] for row in rows]
    assert ["d", "off"] in [row[:2] for row in rows]
    assert not any("fadd.s" in row for row in rows)
