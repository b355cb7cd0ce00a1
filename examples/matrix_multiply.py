"""The product of two square matrices of a fixed size, computed a tile at a time.

void multiply(int c[restrict 24][24], const int a[restrict 24][24], const int b[restrict 24][24]);
"""

from pysched import Kernel
from pysched.kernel import i32, ptr

SIZE = 24
ROW = 4 * SIZE  # bytes


def build(target, height=3, width=3, unroll=4):
    k = Kernel("multiply", target)
    c, a, b = k.args(ptr, ptr, ptr, restrict=True)
    with k.range(a, a + SIZE * ROW, height * ROW) as rows:
        with k.range(b, b + ROW, 4 * width) as columns:
            tile = {(i, j): k.var(0) for i in range(height) for j in range(width)}
            left, right, end = k.var(rows), k.var(columns), rows + ROW
            with k.do_while(lambda: left != end):
                for step in range(unroll):
                    xs = [k.load(i32, left, i * ROW + 4 * step) for i in range(height)]
                    ys = [k.load(i32, right, step * ROW + 4 * j) for j in range(width)]
                    for i, j in tile:
                        tile[i, j] += xs[i] * ys[j]
                left += 4 * unroll
                right += ROW * unroll
            for (i, j), total in tile.items():
                k.store(total, c, i * ROW + 4 * j)
            c += 4 * width
        c += (height - 1) * ROW
    return k


if __name__ == "__main__":
    for target in ("r3000a", "rocket-rv32", "rocket-rv64"):
        print(f"# {target}\n{build(target).assembly()}")
