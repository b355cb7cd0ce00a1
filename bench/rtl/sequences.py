"""Time random sequences on Rocket's RTL, and count those that rocket-litex gets exactly right.

Prints each sequence with the cycles in which its instructions retired, counted from the first.
tests/model/rocket_litex_cycles.txt is the output for 60 sequences and seed 0.
"""

import random
import re
import sys
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

import pysched

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from bench.corpus.toolchain import call, link
from bench.rtl.measure import simulator

LENGTH = 8
FACTOR = 70_000  # in a0, by which every multiplication is timed
SHAPES = (
    "add X,X,X", "add X,X,X", "mul X,a0,X", "mulw X,a0,X", "mulh X,a0,X", "ld X,M", "lbu X,M",
    "sd X,M", "sw X,M", "fld F,M", "fsd F,M", "fadd.d F,F,F", "fmul.s F,F,F", "fmv.d F,F",
    "fcvt.d.w F,X", "feq.d X,F,F",
)  # fmt: skip
OPERANDS = {"X": "t{}", "F": "ft{}", "M": "{}*8(s0)"}


def draw_sequence(draw):
    def operand(match):
        return OPERANDS[match[0]].format(draw.randrange(4))

    return "; ".join(re.sub("[XFM]", operand, draw.choice(SHAPES)) for _ in range(LENGTH))


def retire_cycles(sequences, folder):
    """Each runs three times from an empty pipeline, and the last time counts."""
    runs = "".join(
        f"li s1,3\n.balign 64\n1: .rept 8; nop; .endr\nsequence{index}: {sequence}\n"
        "nop; nop; fence; frflags t6; addi s1,s1,-1; bnez s1,1b\n"
        for index, sequence in enumerate(sequences)
    )
    (folder / "main.s").write_text(
        f".globl main\nmain: la s0,cells; li a0,{FACTOR}\n{runs}li a0,0; tail exit\n"
        ".data\n.balign 64\ncells: .space 64\n"
    )
    elf = link("rocket-rv64", "gcc", folder / "main.s", folder / "main")
    call("", simulator("rocket"), "-t", folder / "trace", elf)
    trace = (folder / "trace").read_text().splitlines()
    retired = {int(pc, 16): int(cycle) for cycle, pc, *_ in map(str.split, trace)}
    symbols = call("riscv64-unknown-elf-nm -n", elf)
    starts = [int(address, 16) for address in re.findall(r"(\w+) t sequence", symbols)]
    return [[retired[start + 4 * n] - retired[start] for n in range(LENGTH)] for start in starts]


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=2)
    options = parser.parse_args()
    draw = random.Random(options.seed)
    sequences = [draw_sequence(draw) for _ in range(options.count)]
    with TemporaryDirectory() as folder:
        measured = retire_cycles(sequences, Path(folder))
    for sequence, cycles in zip(sequences, measured, strict=True):
        print(sequence, "#", *cycles)
    for model in ("rocket-rv64", "rocket-litex"):
        exact = 0
        for sequence, cycles in zip(sequences, measured, strict=True):
            pipeline = pysched.Pipeline(model)
            exact += cycles == [pipeline.issue(x, [FACTOR]).cycle for x in sequence.split(";")]
        print(f"{model}: {exact} of {options.count} exact", file=sys.stderr)


if __name__ == "__main__":
    main()
