"""Print each program's executed instructions, and the bytes of code that they come from.

Hot code is the fewest instructions that make up 99% of those executed. QEMU does the counting.
"""

import sys
from bisect import bisect_left
from collections import Counter
from itertools import accumulate
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from bench.corpus import judging, toolchain


def counts(target: str, build: str, source: Path) -> list[int]:
    """Return how often each instruction runs, the most first."""
    with TemporaryDirectory() as folder:
        text = toolchain.assembly(target, build, source)
        elf = toolchain.link(target, build, text, Path(folder, source.stem))
        line = [toolchain.EMULATORS[target], "-singlestep", "-d", "exec,nochain", elf]
        with Popen(line, stdout=DEVNULL, stderr=PIPE) as emulator:
            addresses = Counter(entry.split(b"/")[1] for entry in emulator.stderr)
    if emulator.returncode:
        raise toolchain.Failure(f"{source.stem}: exit status {emulator.returncode}")
    return sorted(addresses.values(), reverse=True)


def main() -> int:
    parser = judging.program_options(__doc__)
    parser.add_argument("--target", choices=toolchain.EMULATORS, default="r3000a")
    parser.add_argument("--build", type=judging.build, default="gcc-O2")
    args = parser.parse_args()
    print(f"{'':16}{'instructions':>14}{'hot bytes':>12}{'bytes run':>12}")
    for source in judging.sources(args.target, args):
        sums = list(accumulate(counts(args.target, args.build, source)))
        hot = 1 + bisect_left(sums, 0.99 * sums[-1])
        print(f"{source.stem:16}{sums[-1]:>14,}{4 * hot:>12,}{4 * len(sums):>12,}", flush=True)
    return 0


if __name__ == "__main__":
    judging.start(main)
