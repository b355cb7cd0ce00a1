"""Random RISC-V blocks, and what llvm-mca and pysched make of them."""

import json
import random
import re
from itertools import repeat

import pysched
from pysched.analysis.machine_code import straight_line
from pysched.api.source import read_program
from pysched.isa import Immediate, Register
from pysched.targets.riscv import writes as W
from support.tools import call

PROCESSORS = {"rocket-rv32": "riscv32", "rocket-rv64": "riscv64", "sifive-u74": "riscv64"}
BITS = {"sifive-u74": "+zba,+zbb,+zbs"}  # LLVM gives these no timing on Rocket


def command(processor):
    features = f"+m,+a,+f,+d,-c,{BITS.get(processor, '')}".strip(",")
    return f"llvm-mca-22 -mtriple={PROCESSORS[processor]} -mcpu={processor} -mattr={features}"


def timed_ops(processor):
    """Return the rows that LLVM has a timing for, one of each mnemonic."""
    model = pysched.load_target(processor, BITS.get(processor, "")).model
    ops = filter(model.has, reversed(model.isa.ops))
    return list({op.mnemonic: op for op in ops if op.write is not W.System}.values())


def written(op, numbers):
    """Return `op` as text, with registers from 10 up: llvm-mca 22 gets dependences on x0 wrong."""

    def operand(match):
        each = next(operand for operand in op.format.operands if operand.name == match[0])
        if isinstance(each, Register):
            return each.file.spellings[0][10 + next(numbers)]
        if isinstance(each, Immediate):
            return "." if each.relative else "8"
        return "mscratch" if "mscratch" in each.words else next(iter(each.words))

    return f"{op.mnemonic} {re.sub(r'[a-z0-9]+', operand, op.format.syntax)}"


def random_blocks(processor, count, seed):
    """Each block draws on a few kinds of work, so that no slow kind hides the rest in most."""
    draw = random.Random(seed)
    kinds = {}
    for op in timed_ops(processor):
        kinds.setdefault(op.write, []).append(op)
    common = [*W.ARITHMETIC, *W.LOADS, *W.STORES, W.Jmp, W.IMul]
    common = [kinds[write] for write in common if write in kinds]
    for _ in range(count):
        mix = draw.choices(common, k=draw.randint(1, 6))
        mix += draw.choices(list(kinds.values()), k=draw.randint(0, 5))
        numbers = map(draw.randrange, repeat(draw.choice([2, 4, 8, 16])))
        ops = [draw.choice(draw.choice(mix)) for _ in range(draw.randint(1, 24))]
        yield "".join(f"{written(op, numbers)}\n" for op in ops)


def report(processor, blocks, *options):
    """Return llvm-mca's report, which has a region for each block."""
    text = "".join(f"# LLVM-MCA-BEGIN\n{block}# LLVM-MCA-END\n" for block in blocks)
    done = call(command(processor), "--json", *options, input=text)
    return json.loads(done.stdout)


def their_cycles(processor, blocks, iterations):
    # A call is otherwise charged 100 cycles for the function that it stands for.
    latency = 3 if processor == "sifive-u74" else 1
    options = f"--iterations={iterations} --call-latency={latency} --resource-pressure=0"
    regions = report(processor, blocks, *options.split())["CodeRegions"]
    return [region["SummaryView"]["TotalCycles"] for region in regions]


def our_cycles(processor, blocks, iterations, features="+in-order-writeback"):
    target = pysched.load_target(processor, f"{features},{BITS.get(processor, '')}")
    return [straight_line(read_program(block, target)).total_cycles(iterations) for block in blocks]
