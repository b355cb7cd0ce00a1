"""Run GCC's gcc.c-torture/execute programs under QEMU, through the scheduler.

They come from Debian's gcc-12-source, and are unpacked into build/ once. A program that does not
build, or fails without the scheduler too, is counted apart. Exit 1 if any fails only with it.
"""

import shlex
import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support import corpus
from support.tools import C_FLAGS, COMPILERS, EMULATORS, TARGETS, call

import pysched

SOURCES = Path("/usr/src/gcc-12")
UNPACKED = Path(__file__).parents[2] / "build" / "torture"
LINKERS = {
    "r3000a": "mipsel-linux-gnu-ld",
    "rocket-rv32": "riscv64-unknown-elf-ld -m elf32lriscv",
    "rocket-rv64": "riscv64-unknown-elf-ld",
}
OLD_C = "-std=gnu89 -fwrapv -fno-strict-aliasing -Wno-error=int-conversion"
SECONDS = 20


def programs():
    if not UNPACKED.exists():
        (archive,) = SOURCES.glob("gcc-12*.tar.xz")
        UNPACKED.mkdir(parents=True)
        call("tar --strip-components=5 --wildcards -C", UNPACKED, "-xf", archive, "*/execute/*")
    return sorted(UNPACKED.glob("*.c"))


def succeeds(*line):
    try:
        return subprocess.run(line, capture_output=True, timeout=SECONDS).returncode == 0
    except subprocess.TimeoutExpired:
        return False


class Trial:
    """One target, compiler and set of flags."""

    def __init__(self, target, options, folder):
        self.target, self.options, self.folder = target, options, folder
        flags = shlex.split(options.cflags)
        self.driver = [*shlex.split(COMPILERS[target][options.compiler]), "-w", *flags]
        runtime = corpus.assembly(target, "gcc-O2", corpus.CORPUS / "runtime.c", "-fno-builtin")
        self.libraries = [
            corpus.assemble(target, "gcc", runtime, folder / "runtime.o"),
            call(COMPILERS[target]["gcc"], "-print-libgcc-file-name").stdout.strip(),
        ]

    def runs(self, assembly):
        code, executable = self.folder / "program.o", self.folder / "program"
        linker = [*LINKERS[self.target].split(), "-z", "muldefs", "-z", "execstack"]
        script = corpus.CORPUS / "link.ld"
        if self.target == "r3000a" and "-fPIC" in self.driver:
            linker.append("--defsym=_gp=ADDR(.got)+0x7ff0")
        return (
            succeeds(*self.driver, "-c", assembly, "-o", code)
            and succeeds(*linker, "-T", script, code, *self.libraries, "-o", executable)
            and succeeds(EMULATORS[self.target], executable)
        )

    def verdict(self, source):
        before, after = self.folder / "before.s", self.folder / "after.s"
        flags = shlex.split(f"{C_FLAGS} {OLD_C} {self.options.cflags}")
        if not succeeds(*self.driver, *flags, source, "-o", before):
            return "not compiled"
        processor = pysched.load_target(self.target, self.options.features)
        level, abi = self.options.level, self.options.abi
        try:
            result = pysched.schedule(before, target=processor, level=level, abi=abi)
        except pysched.PyschedError:
            return "FAILED, refused" if self.runs(before) else "fail by themselves"
        if any(each.second for each in pysched.check(result.data, target=processor).findings):
            return "FAILED, hazard"
        after.write_bytes(result.data)
        if self.runs(after):
            if result.data == before.read_bytes():
                return "passed unchanged"
            status = pysched.verify(before, after, target=processor, abi=abi).status
            return "passed" if status == "proved" else f"passed, but {status}"
        return "FAILED" if self.runs(before) else "fail by themselves"


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("-O", dest="level", type=int, default=2, help="the scheduler's level")
    parser.add_argument("--target", action="append", choices=TARGETS)
    parser.add_argument("--abi", action="store_true", help="schedule with --abi")
    parser.add_argument("--features", default="")
    parser.add_argument("--compiler", choices=("gcc", "clang"), default="gcc")
    parser.add_argument("--cflags", default="-O2")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take each Nth program")
    parser.add_argument("--first", type=int, default=0, metavar="N", help="start from the Nth")
    options = parser.parse_args()
    failed = False
    for target in options.target or TARGETS:
        counts = Counter()
        with tempfile.TemporaryDirectory() as folder:
            trial = Trial(target, options, Path(folder))
            for source in programs()[options.first :: options.every]:
                verdict = trial.verdict(source)
                counts[verdict] += 1
                failed |= verdict.startswith("FAILED")
                if verdict.startswith(("FAILED", "passed, but")):
                    print(f"{target} {source.name}: {verdict}", flush=True)
        summary = ", ".join(f"{count} {verdict}" for verdict, count in sorted(counts.items()))
        print(f"{target} {options.compiler} {options.cflags}: {summary}", flush=True)
    return failed


if __name__ == "__main__":
    sys.exit(main())
