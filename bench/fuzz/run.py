"""Fuzz the checked build: run.py SECONDS [HARNESS...]. `make fuzz` builds it and runs this.

Inputs and findings gather in build/fuzz/HARNESS. The exit status is 1 if there is any finding.
"""

import os
import re
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

HERE = Path(__file__).resolve().parent
FINDINGS = ("crash-*", "timeout-*", "oom-*", "raised-*[0-9]")


def fuzz(name, seconds):
    folder = Path("build/fuzz", name)
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    environment = {
        **os.environ,
        "LD_PRELOAD": str(Path(find_spec("atheris").origin).parents[1] / "asan_with_fuzzer.so"),
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:quarantine_size_mb=32",
        "PYTHONMALLOC": "malloc",  # so that reading past the end of a `bytes` is seen
    }
    start, cpu_start, runs = time.monotonic(), _cpu_seconds(), 0
    while (left := int(start + int(seconds) - time.monotonic())) > 0:  # a crash ends a worker
        options = f"-max_total_time={left} -timeout=60 -rss_limit_mb=4096 -print_final_stats=1"
        log = subprocess.run(
            [sys.executable, HERE / "worker.py", name, "corpus", *options.split()],
            cwd=folder, env=environment, stderr=subprocess.PIPE, check=False,
        ).stderr  # fmt: skip
        (folder / f"log-{time.time():.0f}").write_bytes(log)
        count = re.search(rb"number_of_executed_units: (\d+)", log)
        if not count:
            sys.exit(log[-3000:].decode(errors="replace"))
        runs += int(count[1])
    findings = [path for pattern in FINDINGS for path in folder.glob(pattern)]
    print(
        f"{name}: {runs:,} inputs in {time.monotonic() - start:.0f} s, "
        f"{_cpu_seconds() - cpu_start:.0f} s of CPU, {len(findings)} findings",
        *findings, sep="\n", flush=True,
    )  # fmt: skip
    return bool(findings)


def _cpu_seconds():
    times = os.times()
    return times.children_user + times.children_system


if __name__ == "__main__":
    names = sys.argv[2:] or ("assembly", "binary", "model")
    sys.exit(max(fuzz(name, sys.argv[1]) for name in names))
