"""Project triangles with the PlayStation's geometry engine, whose matrices are already set.

struct vertex { short x, y, z, pad; };
struct projected { int xy[3]; int depth; };
void project(struct projected *restrict out, const struct vertex *restrict in, int triangles);

The kernel names no wait and no nop: the scheduler knows the engine's timing and its hazards.
"""

from pysched import Kernel
from pysched.kernel import i32, ptr


def build():
    k = Kernel("project", "r3000a")
    out, vertices, triangles = k.args(ptr, ptr, i32, restrict=True)
    with k.range(triangles):
        for n in range(3):
            k.lwc2(f"c2_vxy{n}", 8 * n, vertices)
            k.lwc2(f"c2_vz{n}", 8 * n + 4, vertices)
        k.rtpt()
        for n in range(3):
            k.swc2(f"c2_sxy{n}", 4 * n, out)
        k.avsz3()
        k.store(k.mfc2("c2_otz"), out, 12)
        vertices += 24
        out += 16
    return k


if __name__ == "__main__":
    print(build().assembly())
