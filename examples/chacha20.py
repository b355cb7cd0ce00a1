"""The block function of ChaCha20. With the feature `zbb`, each rotation is one instruction.

void chacha20_block(uint32_t out[restrict 16], const uint32_t in[restrict 16]);
"""

from pysched import Kernel
from pysched.kernel import ptr, u32

COLUMNS = (0, 4, 8, 12), (1, 5, 9, 13), (2, 6, 10, 14), (3, 7, 11, 15)
DIAGONALS = (0, 5, 10, 15), (1, 6, 11, 12), (2, 7, 8, 13), (3, 4, 9, 14)


def build(target):
    k = Kernel("chacha20_block", target)
    out, state = k.args(ptr, ptr, restrict=True)
    x = [k.var(k.load(u32, state, 4 * i)) for i in range(16)]
    with k.range(10):
        for a, b, c, d in COLUMNS + DIAGONALS:
            for total, term, mixed, bits in (
                (a, b, d, 16),
                (c, d, b, 12),
                (a, b, d, 8),
                (c, d, b, 7),
            ):
                x[total] += x[term]
                k.assign(x[mixed], k.rotate_left(x[mixed] ^ x[total], bits))
    for i in range(16):
        k.store(x[i] + k.load(u32, state, 4 * i), out, 4 * i)
    return k


if __name__ == "__main__":
    print(build("vexriscv").assembly())
