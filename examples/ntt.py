"""The first three layers of ML-DSA's number-theoretic transform, with Montgomery products.

void ntt_layers(int32_t a[restrict 256], const int32_t zetas[restrict 7]);
"""

from pysched import Kernel
from pysched.kernel import i32, i64, ptr

Q = 8380417
Q_INVERSE = pow(Q, -1, 1 << 32)


def montgomery(k, a, zeta):
    product = k.convert(a, i64) * k.convert(zeta, i64)
    low = k.convert(product, i32) * Q_INVERSE
    return k.convert(product - k.convert(low, i64) * Q >> 32, i32)


def build(target):
    k = Kernel("ntt_layers", target)
    a, zetas = k.args(ptr, ptr, restrict=True)
    z = [k.load(i32, zetas, 4 * i) for i in range(7)]
    with k.range(a, a + 4 * 32, 4) as p:
        x = [k.load(i32, p, 4 * 32 * i) for i in range(8)]
        for layer, half in enumerate((4, 2, 1)):
            for i in (i for i in range(8) if not i & half):
                t = montgomery(k, x[i + half], z[(1 << layer) - 1 + i // (2 * half)])
                x[i], x[i + half] = x[i] + t, x[i] - t
        for i in range(8):
            k.store(x[i], p, 4 * 32 * i)
    return k


if __name__ == "__main__":
    print(build("vexriscv").assembly())
