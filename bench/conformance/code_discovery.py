"""How much of a PS-EXE's code is found, against the function symbols of the same program's ELF."""

import re
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from elftools.elf.elffile import ELFFile
from support import corpus
from support.objects import playstation_executable
from support.tools import call

import pysched

LAYOUT = """SECTIONS {
    . = 0x80010000;
    .text : { *(.text*) } .rodata : { *(.rodata* .rdata) } .data : { *(.data* .sdata*) }
    /DISCARD/ : { *(.MIPS.abiflags .reginfo .pdr .eh_frame .note.*) }
}"""


def instructions(binary):
    """Return the addresses of the instructions other than nops."""
    text = pysched.disassemble(binary, target="r3000a")
    return set(re.findall(r"# (\w{8}): (?!00000000)\w", text))


def compare(folder, build, program):
    source = corpus.assembly("r3000a", build, program)
    corpus.assemble("r3000a", build, source, folder / "code.o")
    # Unused functions stay in, since no jump leads to them. Nothing runs, so no runtime is needed.
    call("ld.lld-22 --noinhibit-exec -e main -T layout code.o -o elf", cwd=folder)
    call("llvm-objcopy-22 -O binary elf image", cwd=folder)
    with open(folder / "elf", "rb") as file:
        entry = ELFFile(file)["e_entry"]
    elf = (folder / "elf").read_bytes()
    executable = playstation_executable((folder / "image").read_bytes(), entry)
    known, found = instructions(elf), instructions(executable)
    return {
        "programs": 1,
        "instructions": len(known),
        "missed": len(known - found),
        "data taken for code": len(found - known),
    }


def main():
    totals = Counter()
    with TemporaryDirectory() as name:
        (Path(name) / "layout").write_text(LAYOUT)
        for build in corpus.BUILDS["r3000a"]:
            for program in corpus.programs("r3000a"):
                totals.update(compare(Path(name), build, program))
    for what, count in totals.items():
        print(f"{what}: {count:,}")


if __name__ == "__main__":
    main()
