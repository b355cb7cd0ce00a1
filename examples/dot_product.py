"""A dot product of 16-bit samples, built for every target from one description.

int dot(const short *a, const short *b, int count);
"""

from pysched import Kernel
from pysched.kernel import i16, i32, ptr


def build(target, unroll=8):
    k = Kernel("dot", target)
    a, b, count = k.args(ptr, ptr, i32)
    total = k.var(0)
    with k.if_(count > 0):
        # Whole groups first, then one sample at a time. `unroll` is a power of two.
        for group, samples in ((unroll, count & -unroll), (1, count & unroll - 1)):
            end = a + samples * 2
            with k.while_(lambda: a != end):  # noqa: B023
                for j in range(group):
                    total += k.load(i16, a, 2 * j) * k.load(i16, b, 2 * j)
                a += 2 * group
                b += 2 * group
    k.ret(total)
    return k


if __name__ == "__main__":
    for target in ("r3000a", "rocket-rv32", "rocket-rv64"):
        print(f"# {target}\n{build(target).assembly()}")
