"""The small C project that the tests of `place` and `profile` build."""

import re
import shutil
from pathlib import Path

from support.tools import COMPILERS, call

PROJECT = Path(__file__).parents[1] / "placement" / "project"
DOCS = Path(__file__).parents[2] / "docs"
SECTIONS = "-ffunction-sections -fdata-sections"
FLAGS = "-O2 -ffreestanding -fno-pic -fno-stack-protector -fno-toplevel-reorder"
GNU_LD = {"r3000a": "mipsel-linux-gnu-ld", "rocket-rv32": "riscv64-unknown-elf-ld -m elf32lriscv"}
LLD = "ld.lld-22"


def from_the_manual(page, language, start=""):
    """Return the first block of code in `language` that begins with `start`."""
    return re.search(
        rf"```{language}\n({re.escape(start)}.*?)```", (DOCS / page).read_text(), re.S
    )[1]


class Project:
    """Compiled in `folder`. The program exits with 0 if its result is right."""

    def __init__(self, folder, target="r3000a", flags=SECTIONS, address=None):
        self.folder, self.target, self.flags = folder, target, flags
        self.objects = [self.compile(PROJECT / f"{name}.c") for name in ("start", "main", "render")]
        self.script = (PROJECT / "game.ld").read_text()
        if address:  # for QEMU, where data needs pages of its own
            self.script = self.script.replace("0x80010000", hex(address))
            self.script = self.script.replace("data :", "data ALIGN(4096) :")

    def compile(self, source):
        output = self.folder / f"{source.stem}.o"
        call(f"{COMPILERS[self.target]['gcc']} {FLAGS} {self.flags} -c", source, "-o", output)
        return output

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def link(self, name, *more, order="", fast="", linker=LLD, script=None, check=True):
        """Return the executable, beside which its map lies; or without `check`, the process."""
        self.write("order.ld", order), self.write("order.fast.ld", fast)
        self.write("game.ld", script or self.script)
        options = f"--gc-sections -T game.ld -Map={name}.map -o {name}.elf"
        done = call(f"{linker} {options}", *self.objects, *more, cwd=self.folder, check=check)
        return self.folder / f"{name}.elf" if check else done


def copy_project(folder):
    shutil.copytree(PROJECT, folder, dirs_exist_ok=True)
