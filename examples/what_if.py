"""Would a slower multiplier hurt the dot product? Only if the kernel is not unrolled to suit it."""

from dot_product import build

import pysched
from pysched import WriteRes
from pysched.targets.riscv import writes
from pysched.targets.riscv.rocket import RocketRV32

UNROLLS = (1, 2, 4, 8, 16)


def with_multiplier(latency):
    class Variant(RocketRV32, name=f"multiply-in-{latency}"):
        @WriteRes(writes.IMul, latency=latency, holds={RocketRV32.IMul: 1})
        class Multiply: ...

    return Variant


def cycles_per_sample(processor, unroll):
    text = build(processor, unroll).assembly()
    loops = pysched.analyze(text, processor)["dot"].loops
    return max(loop.cycles for loop in loops) / unroll


if __name__ == "__main__":
    print("cycles a sample" + "".join(f"{f'unroll {unroll}':>11}" for unroll in UNROLLS))
    for latency in (1, 2, 4, 8):
        processor = with_multiplier(latency)
        row = "".join(f"{cycles_per_sample(processor, unroll):11.2f}" for unroll in UNROLLS)
        print(f"{processor.name:15}{row}")
