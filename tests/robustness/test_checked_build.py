"""The checked build stops at a write just outside an arena's array, or a growing one."""

import shlex
import sys
import sysconfig
from pathlib import Path

import pytest
from support.tools import call

import pysched

pytestmark = pytest.mark.build("checked")

PYTHON = shlex.quote(sys.executable)
PROBE = """
from libc.stdint cimport int32_t
from pysched.base.storage cimport Arena, reserve

def in_arena(int count, int index):
    cdef Arena arena = Arena()
    arena.take(64)
    cdef int32_t *array = <int32_t *>arena.take(count * sizeof(int32_t))
    arena.take(64)
    array[index] = 1

def in_growing_array(int count, int index):
    cdef int32_t *array = NULL
    cdef int32_t room = 0
    for needed in range(1, count + 1):
        reserve(&array, &room, needed, sizeof(int32_t))
        array[needed - 1] = 0
    array[index] = 1
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probe")
    (folder / "probe.pyx").write_text(PROBE)
    call(f"{PYTHON} -m cython -3 probe.pyx -I", Path(pysched.__file__).parents[1], cwd=folder)
    headers = sysconfig.get_path("include")
    call("gcc -shared -fPIC -fsanitize=address probe.c -o probe.so -I", headers, cwd=folder)
    return folder


@pytest.mark.parametrize("function", ["in_arena", "in_growing_array"])
@pytest.mark.parametrize("count", [5, 1000])
def test_only_a_write_outside_is_stopped(folder, function, count):
    for index, is_outside in (count - 1, False), (count, True), (-1, True):
        script = (
            f"import sys; sys.path.append('.'); import probe; probe.{function}({count}, {index})"
        )
        done = call(f"{PYTHON} -c", script, cwd=folder, check=False)
        assert (done.returncode != 0, "WRITE of size 4" in done.stderr) == (is_outside, is_outside)
