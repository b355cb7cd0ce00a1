"""Time loop kernels on Rocket's RTL, beside the predictions of llvm-mca and of the models."""

import re
import sys
from argparse import ArgumentParser
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import pysched

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
from support.llvm_mca import our_cycles, their_cycles

from bench.corpus.toolchain import call
from bench.rtl.measure import simulate, simulator

HERE = Path(__file__).resolve().parent
GCC = (
    "riscv64-unknown-elf-gcc -march=rv64imafd_zicsr -mabi=lp64d -mcmodel=medany -mno-relax -O2 "
    "-mtune=rocket -ffreestanding -fno-math-errno -fno-strict-aliasing -nostdlib"
)
SHORT, LONG = 32, 128  # a kernel's cycles an element come from the difference between two runs


def link(assembly, defines, folder):
    (folder / "loops.s").write_text(assembly)
    call(f"{GCC} {defines}", HERE / "driver.c", folder / "loops.s", "-o", folder / "loops.elf")
    return folder / "loops.elf"


def loop_bodies(assembly):
    """Return each kernel's loop: from a label to the branch back to it."""
    bodies = {}
    for name, text in re.findall(r"^((?:fit|held)_\w+):\n(.*?)\.size", assembly, re.M | re.S):
        (_, body), = re.findall(r"^(\.L\d+):\n((?:\t.*\n)*?\tb.*,\1\n)", text, re.M)  # fmt: skip
        bodies[name] = re.sub(r"\.L\d+", ".", body)
    return bodies


def on_rtl(assembly, names, folder):
    """Return each kernel's cycles an element."""
    elf = link(assembly, f"-DKERNELS={','.join(names)} -DSHORT={SHORT} -DLONG={LONG}", folder)
    rows = map(str.split, simulate(simulator("rocket"), elf).output.splitlines())
    return [(int(long, 16) - int(short, 16)) / (LONG - SHORT) for short, long in rows]


def executed(assembly, names, folder):
    """Return the cycles an element that `pysched run` gives, from the operands' real values."""

    def total(name, length):
        elf = link(assembly, f"-DONLY={name} -DLENGTH={length} -DLONG={LONG}", folder)
        return pysched.run(elf, target="rocket-litex").cycles

    return [(total(name, LONG) - total(name, SHORT)) / (LONG - SHORT) for name in names]


def steady(cycles):
    return [(long - short) / 100 for short, long in zip(cycles(100), cycles(200), strict=True)]


def show(names, columns):
    print(f"{'':24}" + "".join(f"{heading:>18}" for heading in columns))
    for name, *row in zip(names, *columns.values(), strict=True):
        print(f"{name:24}" + "".join(f"{value:18.2f}" for value in row))


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a prefix of the kernels' names")
    options = parser.parse_args()
    assembly = call(f"{GCC} -S -o -", HERE / "kernels.c")
    bodies = {k: v for k, v in loop_bodies(assembly).items() if k.startswith(options.only)}
    names, blocks = list(bodies), list(bodies.values())
    with TemporaryDirectory() as place:
        folder = Path(place)
        truth = on_rtl(assembly, names, folder)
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


if __name__ == "__main__":
    main()
