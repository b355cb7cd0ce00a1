"""The manual's way from a plain Makefile to a profiled, placed build."""

import os
import sys
from pathlib import Path

from support.placing import FLAGS, copy_project, from_the_manual
from support.tools import COMPILERS, call

import pysched

PLAIN = f"""\
CC = {COMPILERS["r3000a"]["gcc"]}
LD = mipsel-linux-gnu-ld
CFLAGS = {FLAGS}
OBJECTS = start.o main.o render.o

game.elf: $(OBJECTS)
\t$(LD) -L plain -T game.ld $^ -o $@
"""


def test_each_step_makes_the_program_faster(tmp_path):
    copy_project(tmp_path)
    (tmp_path / "Makefile").write_text(
        PLAIN + from_the_manual("joining-a-build.md", "make", "# Profile")
    )
    recipe = from_the_manual("profiling.md", "asm", "# MIPS")
    (tmp_path / "stacks.s").write_text(f"{recipe}fast_stack render, 40\n")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "XDG_CACHE_HOME": str(tmp_path / "cache")}
    call("make fast.elf game.elf", cwd=tmp_path, env=environment)
    plain, scheduled, fast = (
        pysched.run(tmp_path / f"{name}.elf", "r3000a") for name in ("game", "second", "fast")
    )
    assert (plain.exit_status, scheduled.exit_status, fast.exit_status) == (0, 0, 0)
    assert fast.cycles < 0.85 * scheduled.cycles and fast.cycles < 0.75 * plain.cycles
    assert fast.instruction_misses < 300 and fast.hazard_count == 0
    assert "is up to date" in call("make fast.elf", cwd=tmp_path, env=environment).stdout
