"""A FIR filter with 8 taps in Q15. `input` has 7 samples more than `output`.

void fir(short *restrict output, const short *restrict input, const short *restrict taps, int n);
"""

from pysched import Kernel
from pysched.kernel import i16, i32, ptr

TAPS = 8


def build(target, unroll=4):
    k = Kernel("fir", target)
    output, samples, coefficients, count = k.args(ptr, ptr, ptr, i32, restrict=True)
    with k.if_(count > 0):
        taps = [k.load(i16, coefficients, 2 * j) for j in range(TAPS)]
        for group, outputs in ((unroll, count & -unroll), (1, count & unroll - 1)):
            end = output + outputs * 2
            with k.while_(lambda: output != end):  # noqa: B023
                # Neighbouring outputs share most of their samples, so each is loaded once.
                window = [k.load(i16, samples, 2 * j) for j in range(TAPS + group - 1)]
                for n in range(group):
                    total = window[n] * taps[0]
                    for j in range(1, TAPS):
                        total += window[n + j] * taps[j]
                    k.store(total >> 15, output, 2 * n, type=i16)
                samples += 2 * group
                output += 2 * group
    return k


if __name__ == "__main__":
    for target in ("r3000a", "rocket-rv32", "rocket-rv64"):
        print(f"# {target}\n{build(target).assembly()}")
