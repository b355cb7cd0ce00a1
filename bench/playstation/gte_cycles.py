#!/usr/bin/env python3
"""Time the programs in gte/ on Mednafen's PlayStation, with each of some sets of options."""

import argparse
import shlex
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from bench.corpus import toolchain
from bench.corpus.toolchain import Failure
from bench.playstation.measure import HERE, TARGET, link, play

OPTIONS = ["", "--inline-asm", "--inline-asm --abi", "--inline-asm -O3", "--inline-asm -O3 --abi"]
BUILDS = {"gcc-O2": "", "clang-O2": "-fno-integrated-as"}  # clang's own assembler lacks ctc2


def ratios(source: Path, build: str, options: list[str], folder: Path) -> list[float]:
    """Return cycles after / before. The output must be the same, and the object free of hazards."""

    def run(text: Path) -> tuple[tuple[int | str, str], int | None]:
        code = toolchain.assemble(TARGET, "gcc-O2", text, folder / "program.o")
        return play(link(code, [], folder / "program.elf"))

    text = toolchain.assembly(TARGET, build, source, BUILDS[build])
    expected, before = run(text)
    found, output = [], folder / "scheduled.s"
    for each in options:
        toolchain.call(
            f"pysched schedule --target {TARGET}", *shlex.split(each), text, "-o", output
        )
        result, after = run(output)
        if result != expected or not (before and after):
            raise Failure(f"{source.name} with {each}: result {expected} became {result}")
        toolchain.call(f"pysched check --target {TARGET}", folder / "program.o")
        found.append(after / before)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--options", action="append", help="as in --options='--inline-asm -O1'")
    options = parser.parse_args().options or OPTIONS
    print("| program | build |", *(f"`{each}` |" if each else "default |" for each in options))
    print("| --- " * (2 + len(options)) + "|")
    for source in sorted((HERE / "gte").glob("*.c")):
        for build in BUILDS:
            with TemporaryDirectory() as folder:
                row = ratios(source, build, options, Path(folder))
            print(f"| `{source.name}` | {build} |", *(f"{each:.3f} |" for each in row), flush=True)


if __name__ == "__main__":
    try:
        main()
    except (Failure, OSError) as error:
        sys.exit(f"gte_cycles: {error}")
