"""Time loop kernels on Rocket's RTL, and compare the models' predictions and schedules.

usage: bench/rtl/build.sh build/rtl && python bench/rtl/compare.py build/rtl/rocket-sim
"""

import re
import sys
from argparse import ArgumentParser
from pathlib import Path
from statistics import geometric_mean, mean
from tempfile import TemporaryDirectory

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "tests"))

from support.llvm_mca import our_cycles, their_cycles  # noqa: E402
from support.tools import call  # noqa: E402

import pysched  # noqa: E402

GCC = (
    "riscv64-unknown-elf-gcc -march=rv64imafd_zicsr -mabi=lp64d -mcmodel=medany -mno-relax -O2 "
    "-mtune=rocket -ffreestanding -fno-math-errno -fno-strict-aliasing -nostdlib"
)
SHORT, LONG = 32, 128  # a kernel's cycles an element come from the difference between two runs
MODELS = ("rocket-rv64", "rocket-litex")


def simulate(simulator, folder, sources, defines="", options=""):
    """Link `sources` for the RTL, run them, and return the finished process."""
    parts = HERE / "link.ld", HERE / "crt0.S", *sources
    call(f"{GCC} {defines} -T", *parts, "-o", folder / "rtl.elf")
    return call(f"{simulator} {options}", folder / "rtl.elf")


def loop_bodies(assembly):
    """Return each kernel's loop: from a label to the branch back to it."""
    bodies = {}
    for name, text in re.findall(r"^((?:fit|held)_\w+):\n(.*?)\.size", assembly, re.M | re.S):
        (_, body), = re.findall(r"^(\.L\d+):\n((?:\t.*\n)*?\tb.*,\1\n)", text, re.M)  # fmt: skip
        bodies[name] = re.sub(r"\.L\d+", ".", body)
    return bodies


def on_rtl(simulator, assembly, names, folder):
    """Return each kernel's cycles an element, and the checksums of their results."""
    (folder / "rtl.s").write_text(assembly)
    defines = f"-DKERNELS={','.join(names)} -DSHORT={SHORT} -DLONG={LONG}"
    sources = HERE / "driver.c", folder / "rtl.s"
    lines = simulate(simulator, folder, sources, defines).stdout.splitlines()
    rows = [[int(word, 16) for word in line.split()] for line in lines]
    return [(long - short) / (LONG - SHORT) for short, long, _ in rows], [row[2] for row in rows]


def executed(assembly, names, folder):
    """Return the cycles an element that `pysched run` gives, from the operands' real values."""
    (folder / "run.s").write_text(assembly)

    def total(name, length):
        sources = HERE / "driver.c", folder / "run.s"
        call(f"{GCC} -DONLY={name} -DLENGTH={length}", *sources, "-o", folder / "run.elf")
        return pysched.run(folder / "run.elf", target="rocket-litex").cycles

    return [(total(name, LONG) - total(name, SHORT)) / (LONG - SHORT) for name in names]


def steady(cycles):
    return [(long - short) / 100 for short, long in zip(cycles(100), cycles(200), strict=True)]


def show(names, columns):
    print(f"{'':24}" + "".join(f"{heading:>18}" for heading in columns))
    for name, *row in zip(names, *columns.values(), strict=True):
        print(f"{name:24}" + "".join(f"{value:18.2f}" for value in row))


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("simulator")
    parser.add_argument("--only", default="", help="a prefix of the kernels' names")
    parser.add_argument("--levels", default="123", help="the -O levels to schedule at")
    parser.add_argument("--abi", action="store_true", help="schedule with --abi")
    options = parser.parse_args()
    assembly = call(f"{GCC} -S -o -", HERE / "kernels.c").stdout
    bodies = {k: v for k, v in loop_bodies(assembly).items() if k.startswith(options.only)}
    names, blocks = list(bodies), list(bodies.values())
    with TemporaryDirectory() as place:
        folder = Path(place)
        truth, checksums = on_rtl(options.simulator, assembly, names, folder)
        predictions = {
            "llvm-mca": steady(lambda n: their_cycles("rocket-rv64", blocks, n)),
            "rocket-rv64": steady(lambda n: our_cycles("rocket-rv64", blocks, n, "")),
            "litex, block": steady(lambda n: our_cycles("rocket-litex", blocks, n, "")),
            "litex, run": executed(assembly, names, folder),
        }
        show(names, {"RTL": truth, **predictions})
        for group in sorted({name.partition("_")[0] for name in names} | {""}, reverse=True):
            chosen = [n for n, name in enumerate(names) if name.startswith(group)]
            errors = [mean(abs(p[n] / truth[n] - 1) for n in chosen) for p in predictions.values()]
            print(f"{'mean error ' + (group or 'all'):42}" + "".join(f"{e:18.1%}" for e in errors))

        ratios = {}
        for level, model in ((level, model) for level in options.levels for model in MODELS):
            text = pysched.schedule(assembly, target=model, level=int(level), abi=options.abi).text
            cycles, sums = on_rtl(options.simulator, text, names, folder)
            if sums != checksums:
                sys.exit(f"{model} -O{level} changed a result")
            ratios[f"{model} -O{level}"] = [a / b for a, b in zip(cycles, truth, strict=True)]
    if ratios:
        print("\nRTL cycles after scheduling, as a share of those before")
        show(names, ratios)
        print(
            f"{'geometric mean':24}"
            + "".join(f"{geometric_mean(r):18.3f}" for r in ratios.values())
        )


if __name__ == "__main__":
    main()
