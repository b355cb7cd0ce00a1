"""Assemble the MIPS and RISC-V inputs of GNU as's own test suite, and compare with GNU as.

    python bench/conformance/gnu_suite.py [-v] [NAME...]

It needs Debian's binutils-source. An input counts if GNU as accepts it for the target, and it
stays within the target's instruction set. Debug data names GNU as for its producer here, since
nothing else could make it equal.
"""

import re
import sys
import tarfile
from collections import Counter
from contextlib import chdir
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests"))

from support.gnu_objects import differences, gnu_object  # noqa: E402

import pysched  # noqa: E402
from pysched.assembler import dwarf_files  # noqa: E402

ARCHIVE = Path("/usr/src/binutils/binutils-2.40.tar.xz")
CACHE = ROOT / "build" / "gnu-suite"
SUITES = (
    ("mips", "r3000a", "-march=r3000 -32", "+fpu"),
    ("riscv", "rocket-rv32", "-march=rv32gc", ""),
    ("riscv", "rocket-rv64", "-march=rv64gc", ""),
)
OTHER_SETS = re.compile(
    r"^\s*\.(set|module)\s+(mips([2-9]|16|64|32)|micromips|arch=(?!r?[23]000|mips1|default)"
    r"|msa|dsp|mt|eva|virt|smartmips|mcu|xpa|crc|ginv|fp=(64|xx)|gp=64)"
    r"|^\s*\.(option\s+arch|attribute\s+arch).*(\+|_)(q|v|h|x\w+|z(?!icsr|ifencei|mmul)\w+)",
    re.MULTILINE,
)
# These leave the instruction set without a directive that says so.
OUTSIDE = {
    ("r3000a", "mips-jalx"): "jalx enters MIPS16 code",
    ("r3000a", "mips16-jalx"): "jalx enters MIPS16 code",
    ("r3000a", "mips-gp32-fp64"): "doubles in odd registers",
    ("r3000a", "mips-gp32-fp64-pic"): "doubles in odd registers",
    ("rocket-rv32", "li64"): "64-bit constants",
}


def inputs(folder):
    inner = f"binutils-2.40/gas/testsuite/gas/{folder}"
    if not (CACHE / inner).exists():
        with tarfile.open(ARCHIVE) as archive:
            # Debian's archive repeats each file as a link, which tarfile would seek back for.
            files = (each for each in archive if each.isfile() and each.name.startswith(inner))
            archive.extractall(CACHE, files)
    return sorted((CACHE / inner).glob("*.s"))


def judge(path, target, flags, features):
    """Return a verdict, and the reasons for it."""
    theirs = gnu_object(target, path, flags, path.parent)
    if theirs is None:
        return "refused by GNU as", []
    try:
        with chdir(path.parent):
            result = pysched.assemble(path, target, flags=flags, features=features)
    except pysched.PyschedError as error:
        is_other = (target, path.stem) in OUTSIDE or "but the target" in str(error)
        is_other = is_other or OTHER_SETS.search(path.read_text(errors="replace"))
        return ("for another instruction set" if is_other else "clear error"), [str(error)]
    if lines := differences(result.data, theirs, ("bytes",)):
        is_told = any(each.severity == "note" for each in result.warnings)
        return ("other bytes, with a note" if is_told else "other bytes"), lines
    lines = differences(result.data, theirs)
    return ("same bytes" if lines else "same object"), lines


def main(words):
    dwarf_files.PRODUCER = "GNU AS 2.40"
    names = [word for word in words if word != "-v"]
    for folder, target, flags, features in SUITES:
        verdicts = Counter()
        for path in inputs(folder):
            if names and path.stem not in names:
                continue
            verdict, lines = judge(path, target, flags, features)
            verdicts[verdict] += 1
            if (
                lines
                and verdict != "for another instruction set"
                and ("-v" in words or verdict == "other bytes")
            ):
                print(f"{path.name}: {verdict}", *(each[-330:] for each in lines[:2]), sep="\n    ")
        print(target, dict(verdicts))


if __name__ == "__main__":
    main(sys.argv[1:])
