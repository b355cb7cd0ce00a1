"""Fuzz the checked build: run.py CPU_SECONDS [HARNESS...]. `make fuzz` builds it and runs this.

The harnesses share the time evenly; starting them is not counted. Inputs and findings gather in
build/fuzz/HARNESS. The exit status is 1 if there is any finding.
"""

import os
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

HERE = Path(__file__).resolve().parent
NAMES = "assembly binary model trace profile place dag views variant kernel".split()
FINDINGS = ("crash-*", "timeout-*", "oom-*", "raised-*[0-9]")
OPTIONS = "-timeout=60", "-rss_limit_mb=4096", "-len_control=0"
COLUMNS = "CPU seconds", "inputs", "calls done", "calls refused", "findings"


def fuzz(name, seconds):
    """Return a figure for each of COLUMNS, and the findings."""
    folder = Path("build/fuzz", name)
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    environment = {
        **os.environ,
        "LD_PRELOAD": str(Path(find_spec("atheris").origin).parents[1] / "asan_with_fuzzer.so"),
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:quarantine_size_mb=32",
        "PYTHONMALLOC": "malloc",  # so that reading past the end of a `bytes` is seen
    }
    totals, counts = [0.0] * 4, folder / "counts"
    while totals[0] < seconds - 0.01:  # a crash ends a worker
        counts.write_text("")
        words = HERE / "worker.py", name, str(seconds - totals[0]), "corpus", *OPTIONS
        log = subprocess.run(
            [sys.executable, *words], cwd=folder, env=environment, stderr=subprocess.PIPE
        ).stderr
        (folder / f"log-{time.time():.0f}").write_bytes(log)
        if not (figures := counts.read_text().split()):
            sys.exit(log[-3000:].decode(errors="replace"))
        totals = [total + float(each) for total, each in zip(totals, figures, strict=True)]
        if b"INITED" not in log:  # a seed crashes, or reading the corpus took all the time
            break
    findings = [path for pattern in FINDINGS for path in sorted(folder.glob(pattern))]
    return [*totals, len(findings)], findings


def show(title, cells):
    print(f"{title:10}", *(f"{cell:>14}" for cell in cells), flush=True)


def main():
    names, rows, findings = sys.argv[2:] or NAMES, [], []
    show("", COLUMNS)
    for name in names:
        figures, found = fuzz(name, float(sys.argv[1]) / len(names))
        show(name, (f"{each:,.0f}" for each in figures))
        rows.append(figures)
        findings += found
    show("in all", (f"{sum(column):,.0f}" for column in zip(*rows, strict=True)))
    print(*findings, sep="\n")
    return bool(findings)


if __name__ == "__main__":
    sys.exit(main())
