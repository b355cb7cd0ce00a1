"""Outside tools. A test that needs a missing one is skipped; in CI that is a failure."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

TARGETS = ("r3000a", "rocket-rv32", "rocket-rv64")

_MIPS = "-mabi=32 -msoft-float -mno-abicalls -G0"
_RV32 = "-march=rv32im -mabi=ilp32 -mno-relax"
_RV64 = "-march=rv64imafd -mabi=lp64d -mno-relax"
COMPILERS = {
    "r3000a": {
        "gcc": f"mipsel-linux-gnu-gcc -march=r3000 -mfp32 -mno-llsc {_MIPS}",
        "clang": f"clang-22 --target=mipsel-none-elf -march=mips1 -mno-check-zero-division {_MIPS}",
    },
    "rocket-rv32": {
        "gcc": f"riscv64-unknown-elf-gcc -mtune=rocket {_RV32}",
        "clang": f"clang-22 --target=riscv32 -mcpu=rocket-rv32 {_RV32}",
    },
    "rocket-rv64": {
        "gcc": f"riscv64-unknown-elf-gcc -mtune=rocket {_RV64}",
        "clang": f"clang-22 --target=riscv64 -mcpu=rocket-rv64 {_RV64}",
    },
}
ASSEMBLERS = {
    "r3000a": "mipsel-linux-gnu-as -march=r3000 -32",
    "rocket-rv32": "riscv64-unknown-elf-as -march=rv32imafd_zicsr_zifencei",
    "rocket-rv64": "riscv64-unknown-elf-as -march=rv64imafd_zicsr_zifencei",
}
EMULATORS = {"r3000a": "qemu-mipsel", "rocket-rv32": "qemu-riscv32", "rocket-rv64": "qemu-riscv64"}
C_LIBRARY = Path("/usr/lib/picolibc/riscv64-unknown-elf/include")
C_FLAGS = (
    "-S -w -DNDEBUG -ffreestanding -fbuiltin -ffunction-sections -fno-pic -fno-stack-protector "
    f"-fno-math-errno -isystem {C_LIBRARY} -idirafter /usr/include"
)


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
