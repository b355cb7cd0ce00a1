"""The time to build a kernel, beside clang's to compile it.

Times are CPU milliseconds, the best of several runs. A kernel is built from nothing to an object.
"""

import os
import resource
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support.tools import COMPILERS, TARGETS, call

from pysched.kernel import Kernel, ptr, u32

STEPS = 32  # of six instructions each


def mixer(target, steps, live=4, branch_every=0):
    """Fold words into `live` accumulators; with `branch_every`, some steps are conditional."""
    k = Kernel("mix", target)
    data, out = k.args(ptr, ptr)
    state = [k.var(k.load(u32, out, 4 * n)) for n in range(live)]
    for step in range(steps):
        mine, other = state[step % live], state[(step + 1) % live]
        mixed = (k.load(u32, data, 4 * (step % 256)) ^ other) + (mine << 5 | mine >> 27)
        if branch_every and step % branch_every == 0:
            with k.if_(mixed != other):
                k.assign(mine, mixed)
        else:
            k.assign(mine, mixed)
    for n in range(live):
        k.store(state[n], out, 4 * n)
    return k


def mixer_in_c(steps, live=4):
    lines = ["void mix(const unsigned *data, unsigned *out) {"]
    lines += [f"unsigned s{n} = out[{n}];" for n in range(live)]
    for step in range(steps):
        mine, other = f"s{step % live}", f"s{(step + 1) % live}"
        lines.append(f"{mine} = (data[{step}] ^ {other}) + ({mine} << 5 | {mine} >> 27);")
    return "\n".join([*lines, *(f"out[{n}] = s{n};" for n in range(live)), "}\n"])


def children_time():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def best(action, runs, clock=time.process_time):
    def once():
        start = clock()
        action()
        return 1000 * (clock() - start)

    return min(once() for _ in range(runs))


def instructions(kernel):
    lines = kernel.assembly(None, comments=False).splitlines()
    return sum(line.startswith("\t") and not line.startswith("\t.") for line in lines)


def against_clang(target, source):
    ours = best(lambda: mixer(target, STEPS).object(), 50)
    command = COMPILERS[target]["clang"], "-O2", "-c", source, "-o", os.devnull
    theirs = best(lambda: call(*command), 10, children_time)
    size = instructions(mixer(target, STEPS))
    print(f"{target}: {size} instructions, {ours:.2f} ms; clang {theirs:.1f} ms")


def growth(target, title, **shape):
    cells = []
    for steps in (170, 1700, 17000):
        size = instructions(mixer(target, steps, **shape))
        taken = best(lambda steps=steps: mixer(target, steps, **shape).object(), 2)
        cells.append(f"{1000 * taken / size:.1f} us each at {size:,}")
    print(f"{target}, {title}: {'; '.join(cells)}", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        source = Path(folder) / "mix.c"
        source.write_text(mixer_in_c(STEPS))
        for target in TARGETS:
            against_clang(target, source)
    for target in TARGETS[:2]:
        growth(target, "one block")
        growth(target, "60 values live", live=60)
        growth(target, "a branch every fourth step", branch_every=4)
