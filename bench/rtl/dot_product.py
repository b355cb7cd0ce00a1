"""Time the dot-product loop on the Rocket RTL: as written, and after each level of scheduling.

usage: bench/rtl/build.sh build/rtl && python bench/rtl/dot_product.py build/rtl/rocket-sim
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from compare import GCC, HERE, call

import pysched

DOT = (HERE.parents[1] / "examples" / "dot.s").read_text()
SHORT, LONG = 200, 600
MASKS = {"8-bit": 0xFF, "16-bit": 0xFFFF, "signed 32-bit": -1}
DRIVER = """
long dot(const int *, const int *, const int *end), putchar(int);
int x[LONG], y[LONG];

static void print(unsigned long value) {
    for (int shift = 60; shift >= 0; shift -= 4) putchar("0123456789abcdef"[value >> shift & 15]);
    putchar(' ');
}

static void timed(int length) {
    unsigned long start, end, sum;
    for (int run = 0; run < 3; run++) {
        __asm__ volatile("rdcycle %0" : "=r"(start) : : "memory");
        sum = dot(x, y, x + length);
        __asm__ volatile("rdcycle %0" : "=r"(end) : : "memory");
    }
    print(end - start), print(sum);
}

int main(void) {
    unsigned seed = 1;
    for (int i = 0; i < LONG; i++) {
        seed = seed * 1664525 + 1013904223;
        x[i] = (seed ^ seed >> 15) & MASK, y[i] = (seed ^ seed >> 11) & MASK;
    }
    timed(SHORT), timed(LONG);
    return 0;
}
"""


def on_rtl(simulator, text, mask):
    """Return the cycles of one iteration, and the sum."""
    with TemporaryDirectory() as scratch:
        source, driver, program = (
            Path(scratch) / name for name in ("dot.s", "driver.c", "dot.elf")
        )
        source.write_text(text)
        driver.write_text(DRIVER)
        parts = HERE / "link.ld", HERE / "crt0.S", driver, source
        call(f"{GCC} -DSHORT={SHORT} -DLONG={LONG} -DMASK={mask} -T", *parts, "-o", program)
        short, _, long, total = (int(word, 16) for word in call(simulator, program).stdout.split())
    return (long - short) / (LONG - SHORT), total


def main():
    versions = {"as written": DOT}
    for target, level in ("rocket-rv64", 2), ("rocket-rv64", 3), ("rocket-litex", 3):
        versions[f"-O{level} {target}"] = pysched.schedule(DOT, target=target, level=level).text
    print(f"{'':20}", *(f"{name:>14}" for name in MASKS))
    sums = set()
    for name, text in versions.items():
        cycles, totals = zip(
            *(on_rtl(sys.argv[1], text, mask) for mask in MASKS.values()), strict=True
        )
        print(f"{name:20}", *(f"{each:14.2f}" for each in cycles), flush=True)
        sums.add(totals)
    return 0 if len(sums) == 1 else "the sums differ"


if __name__ == "__main__":
    sys.exit(main())
