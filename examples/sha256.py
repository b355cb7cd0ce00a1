"""The compression function of SHA-256, for one aligned block. `constants` are the standard's K.

void sha256_block(uint32_t state[restrict 8], const uint32_t block[restrict 16],
                  const uint32_t constants[restrict 64]);
"""

from pysched import Kernel
from pysched.kernel import ptr, u32


def build(target):
    k = Kernel("sha256_block", target)
    state, block, constants = k.args(ptr, ptr, ptr, restrict=True)
    rotate = k.rotate_right
    w = k.slot(256)
    for i in range(16):
        k.store(k.byte_swap(k.load(u32, block, 4 * i)), w, 4 * i)
    with k.range(w, w + 4 * 48, 4) as p:
        early, late = k.load(u32, p, 4 * 1), k.load(u32, p, 4 * 14)
        s0 = rotate(early, 7) ^ rotate(early, 18) ^ early >> 3
        s1 = rotate(late, 17) ^ rotate(late, 19) ^ late >> 10
        k.store(k.load(u32, p) + k.load(u32, p, 4 * 9) + s0 + s1, p, 4 * 16)
    v = [k.var(k.load(u32, state, 4 * i)) for i in range(8)]
    with k.range(w, w + 4 * 64, 4 * 8) as p:
        for i in range(8):  # the names move along, and the values stay in their registers
            a, b, c, d, e, f, g, h = (v[n - i] for n in range(8))
            t = h + k.load(u32, p, 4 * i) + k.load(u32, constants, 4 * i) + (g ^ e & (f ^ g))
            t += rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)
            d += t
            k.assign(
                h, t + (b ^ (a ^ b) & (b ^ c)) + (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22))
            )
        constants += 4 * 8
    for i in range(8):
        k.store(k.load(u32, state, 4 * i) + v[i], state, 4 * i)
    return k


if __name__ == "__main__":
    print(build("vexriscv").assembly())
