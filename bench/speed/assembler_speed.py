"""Time assembling Duktape beside GNU as and llvm-mc: the least CPU time of several runs, in ms.

python -m compileall -q pysched targets && python bench/speed/assembler_speed.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support.duktape import duktape

import pysched

RUNS = 7
PEERS = {
    "r3000a": (
        "mipsel-linux-gnu-as -march=r3000",
        "llvm-mc-22 -filetype=obj -triple=mipsel -mcpu=mips1",
    ),
    "rocket-rv64": (
        "riscv64-unknown-elf-as",
        "llvm-mc-22 -filetype=obj -triple=riscv64 -mattr=+m,+a,+d",
    ),
}


def process_time(*words):
    process = subprocess.Popen(words, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    return usage.ru_utime + usage.ru_stime if status == 0 else float("nan")


def call_time(path, target):
    start = time.process_time()
    pysched.assemble(path, target)
    return time.process_time() - start


def main(paths):
    command = str(Path(sys.executable).with_name("pysched"))
    with tempfile.TemporaryDirectory() as folder:
        output, small = f"{folder}/out.o", Path(folder, "small.s")
        small.write_text("nop\n")
        for target, (gnu, llvm) in PEERS.items():
            path = Path(paths.pop(0)) if paths else duktape(target)
            # llvm-mc lacks two of the directives that GCC writes for MIPS.
            plain = Path(folder, "plain.s")
            text = path.read_text().replace("\t.module\tarch=r3000", "")
            plain.write_text(text.replace("\t.half\t", "\t.2byte\t"))
            ours = command, "assemble", "--target", target, "-o", output
            jobs = {
                "library call": (call_time, path, target),
                "GNU as": (process_time, *gnu.split(), path, "-o", output),
                "llvm-mc": (process_time, *llvm.split(), plain, "-o", output),
                "command": (process_time, *ours, path),
                "command, one nop": (process_time, *ours, small),
                "python -c pass": (process_time, sys.executable, "-c", "pass"),
            }
            rounds = [[job(*words) for job, *words in jobs.values()] for _ in range(RUNS)]
            least = (f"{1000 * min(times):.0f}" for times in zip(*rounds, strict=True))
            print(target, dict(zip(jobs, least, strict=True)))


if __name__ == "__main__":
    main(sys.argv[1:])
