"""Outside tools. A test that needs a missing one is skipped; in CI that is a failure."""

import os
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

TARGETS = ("r3000a", "rocket-rv32", "rocket-rv64")

# The tests compile as the benchmarks do. The root stays off sys.path, where it would hide a build.
TOOLCHAIN = runpy.run_path(str(Path(__file__).parents[2] / "bench" / "corpus" / "toolchain.py"))
COMPILERS, C_FLAGS, C_LIBRARY = TOOLCHAIN["DRIVERS"], TOOLCHAIN["C_FLAGS"], TOOLCHAIN["C_LIBRARY"]
EMULATORS = TOOLCHAIN["EMULATORS"]
ASSEMBLERS = {
    "r3000a": "mipsel-linux-gnu-as -march=r3000 -32",
    "rocket-rv32": "riscv64-unknown-elf-as -march=rv32imafd_zicsr_zifencei",
    "rocket-rv64": "riscv64-unknown-elf-as -march=rv64imafd_zicsr_zifencei",
}


def require(*needs):
    """Skip unless each need, a program's name or a Path, is installed."""
    for need in needs:
        if not (need.exists() if isinstance(need, Path) else shutil.which(need)):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{need} is not installed")


def call(command, *words, check=True, **options):
    """Run `command`, followed by `words`, and return the finished process."""
    line = [*shlex.split(command), *map(str, words)]
    require(line[0])
    done = subprocess.run(line, capture_output=True, text=True, errors="replace", **options)
    assert not (check and done.returncode), f"{shlex.join(line)}\n{done.stderr[-2000:]}"
    return done


def compile_c(target, compiler, source, flags="-O2"):
    """Return the assembly that "gcc" or "clang" makes of the C file at `source`."""
    require(C_LIBRARY, source)
    return call(f"{COMPILERS[target][compiler]} {C_FLAGS} {flags} -o -", source).stdout
