"""Print the CPU time in which each input past a limit is refused, as a whole process."""

import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
from support.excesses import IN_READING, IN_WRITING, run_capped


def seconds(text, message, folder):
    before = sum(os.times()[2:4])
    done = run_capped("assemble", text, folder, seconds=10)
    assert done.returncode == 2 and message in done.stderr, done.stderr[-500:]
    return sum(os.times()[2:4]) - before


with tempfile.TemporaryDirectory() as folder:
    for name, case in (IN_READING | IN_WRITING).items():
        print(f"{min(seconds(*case, Path(folder)) for _ in range(3)):5.2f} s  {name}", flush=True)
