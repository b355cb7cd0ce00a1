"""Threads, in the library and behind `-j`, give what one thread does."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support import corpus
from support.tools import TARGETS

import pysched
from pysched.cli.main import main

PROGRAMS = ("dsp", "json", "qoi", "xxhash")


def sources(target):
    return [corpus.assembly(target, "gcc-O2", name) for name in PROGRAMS]


@pytest.mark.parametrize("target", TARGETS)
def test_threads_share_a_target(target):
    def work(path):
        scheduled = pysched.schedule(path, target=target, level=3)
        return scheduled, pysched.assemble(scheduled.data, target).data

    paths = sources(target) * 3
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, paths)) == list(map(work, paths))


@pytest.mark.parametrize(("command", "suffix"), [("assemble", ".o"), ("schedule", ".s")])
def test_jobs_fill_a_folder(tmp_path, command, suffix):
    paths = sources("r3000a")
    assert main([command, "--target=r3000a", "-j3", *map(str, paths), "-o", str(tmp_path)]) == 0
    work = getattr(pysched, command)
    expected = {path.stem + suffix: work(path, target="r3000a").data for path in paths}
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == expected


def test_one_bad_file_leaves_no_objects(tmp_path, capsys):
    (good := tmp_path / "good.s").write_text("nop\n")
    (bad := tmp_path / "bad.s").write_text("nop\naddu $2\n")
    assert main(["assemble", "--target=r3000a", str(good), str(bad), "-o", str(tmp_path)]) == 2
    assert capsys.readouterr().err.startswith(f"{bad}:2:")
    assert not list(tmp_path.glob("*.o"))
