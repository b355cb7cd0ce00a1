"""Profiles that no run wrote."""

from decimal import Decimal

import pytest

import pysched
from pysched.cli.main import main

LOOP = ".globl f; f: lw a1, 0(a0); add a2, a2, a1; addi a0, a0, 4; bne a0, a3, f; ret"


@pytest.mark.parametrize("call", [pysched.schedule, pysched.assemble])
@pytest.mark.parametrize(
    "count",
    [10**5000, 1e300, float("inf"), float("nan"), Decimal("nan"), -1, True, "1", None, [1]],
    ids=range(10),
)  # fmt: skip
def test_an_odd_count_is_refused(call, count):
    for pair in ([count, 1], [1, count]):
        with pytest.raises(pysched.PyschedError, match="profile"):
            call(LOOP, target="rocket-rv32", level=3, profile={"branches": {"f": [pair]}})


@pytest.mark.parametrize("pair", [[1 << 64, 0], [0, 1 << 64], [1 << 64, 1 << 64], [0, 0], [2.5, 1]])
def test_an_extreme_count_works(pair):
    profile = {"branches": {"f": [pair]}}
    result = pysched.schedule(LOOP, target="rocket-rv32", level=3, profile=profile, verify=True)
    assert 0 < result.after.cycles <= result.before.cycles


@pytest.mark.parametrize("count", ["1e999", "NaN", "9" * 400, "9" * 5000, None], ids=range(5))
def test_the_command_writes_nothing(count, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "f.s").write_text(LOOP)
    (tmp_path / "p").write_text(f'{{"branches": {{"f": [[{count}, 1]]}}}}' if count else "null")
    assert main("schedule --target rocket-rv32 f.s --profile p -o out.s".split()) == 2
    assert "error: " in capsys.readouterr().err and not (tmp_path / "out.s").exists()
