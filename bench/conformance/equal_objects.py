"""Compare whole objects with those of GNU as, for GCC's output of the corpus and of Duktape.

python bench/conformance/equal_objects.py [--no-duktape] [CONFIGURATION...]
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support import corpus
from support.duktape import duktape
from support.gnu_objects import differences, gnu_object

import pysched

_MIPS, _RV32, _RV64 = "-march=r3000 -32", "-march=rv32im -mabi=ilp32", "-march=rv64gc -mabi=lp64d"
_UNWIND = "-g -fasynchronous-unwind-tables"
# Each has a target, flags for GCC, and flags for the assembler.
CONFIGURATIONS = {
    "r3000a": ("r3000a", "", f"{_MIPS} -G0"),
    "r3000a-g": ("r3000a", "-g", f"{_MIPS} -G0"),
    "r3000a-macros": ("r3000a", "-G8 -mno-explicit-relocs -mno-split-addresses", f"{_MIPS} -G8"),
    "r3000a-pic-big": ("r3000a", f"-EB -mabicalls -fpic {_UNWIND}", f"{_MIPS} -EB -KPIC"),
    "r3000a-fpu": ("r3000a", "-mhard-float", f"{_MIPS} -G0"),
    "rv32im": ("rocket-rv32", "", f"{_RV32} -mno-relax"),
    "rv32im-relax-g": ("rocket-rv32", "-mrelax -g", _RV32),
    "rv64gc": ("rocket-rv64", "-march=rv64gc", f"{_RV64} -mno-relax"),
    "rv64gc-relax": ("rocket-rv64", "-march=rv64gc -mrelax", _RV64),
    "rv64gc-pic-g": ("rocket-rv64", f"-march=rv64gc -mrelax -fpic {_UNWIND}", f"{_RV64} -fpic"),
}


def main(words):
    failures = 0
    for name in [word for word in words if word in CONFIGURATIONS] or CONFIGURATIONS:
        target, c_flags, flags = CONFIGURATIONS[name]
        paths = [
            corpus.assembly(target, "gcc-O2", each, c_flags) for each in corpus.programs(target)
        ]
        if "--no-duktape" not in words:
            paths.append(duktape(target, "gcc", f"-O2 {c_flags}".strip()))
        equal = 0
        for path in paths:
            ours = pysched.assemble(path, target, flags=flags, features="+fpu" * ("fpu" in name))
            lines = differences(ours.data, gnu_object(target, path, flags))
            equal += not lines
            if lines:
                print(path, *(line[:400] for line in lines[:4]), sep="\n    ")
        print(f"{name}: {equal} of {len(paths)} equal", flush=True)
        failures += len(paths) - equal
    return failures > 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
