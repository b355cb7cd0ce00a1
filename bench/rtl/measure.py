#!/usr/bin/env python3
"""Run real compiler output on a core's RTL, before and after a tool has rewritten it."""

import argparse
import fcntl
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from bench.corpus import judging, toolchain
from bench.corpus.toolchain import Failure

HERE = Path(__file__).resolve().parent
# The corpus target whose compilers and flags suit each core.
CORES = {
    "rocket": "rocket-rv64",
    "vexriscv": "rocket-rv32",
    "vexriscv-lite": "rocket-rv32",
    "cv32e40p": "rocket-rv32",
    "vexriscv-imac": "rocket-rv32",
    "picorv32": "rocket-rv32",
}
UNMODELLED = ("vexriscv-imac", "picorv32")  # only `pysched fit` has models of these


@dataclass
class Run:
    status: int
    output: str
    cycles: int
    instructions: int


def simulator(core: str) -> Path:
    """Build the core's simulator, once for each content of its sources."""
    names = "build", "harness.h", "firmware.S", f"{core.split('-')[0]}.cpp"
    home = HERE / "unmodelled" if core in UNMODELLED else HERE
    sources = [HERE / name for name in names if (HERE / name).exists()]
    sources += sorted(home.iterdir()) if core in UNMODELLED else []
    digest = sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    folder = toolchain.CACHE / "rtl" / core / digest[:12]
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # another `measure` may be building it too
        if not (folder / "simulator").exists():
            toolchain.call("", home / "build", core, folder)
    return folder / "simulator"


def simulate(program: Path, elf: Path, limit: int = 1_000_000_000) -> Run:
    """Run `elf`. The RTL is deterministic, so the same bytes are simulated only once."""
    record = program.parent / "runs" / sha256(elf.read_bytes()).hexdigest()
    if not record.exists():
        line = [program, "-m", str(limit), elf]
        done = subprocess.run(line, capture_output=True, errors="replace")
        if not done.stderr.startswith("{"):
            raise Failure(f"{elf.name}: {done.stderr.strip()}")
        run = {"status": done.returncode, "output": done.stdout, **json.loads(done.stderr)}
        toolchain.remember(record, json.dumps(run))
    return Run(**json.loads(record.read_text()))


def trial(program: Path, build: str, source: Path, args: argparse.Namespace) -> tuple[Run, Run]:
    target = CORES[args.core]
    text = toolchain.assembly(target, build, source, args.cflags)
    with TemporaryDirectory() as scratch:
        folder = (args.keep or Path(scratch)) / args.core / build
        folder.mkdir(parents=True, exist_ok=True)
        text = Path(shutil.copy(text, folder))  # out of the cache, in case the tool writes to it
        elf = toolchain.link(target, build, text, folder / f"{source.stem}-before")
        before = simulate(program, elf)
        if not args.tool:
            return before, before
        output = judging.rewrite(target, text, args)
        elf = toolchain.link(target, build, output, folder / f"{source.stem}-after")
        after = simulate(program, elf, 2 * before.cycles + 100_000)  # ends an endless loop soon
    if (after.status, after.output) != (before.status, before.output):
        raise Failure(f"result {before.status, before.output} became {after.status, after.output}")
    return before, after


def figures(pairs: list[tuple[Run, Run]]) -> dict[str, float]:
    ratios = [b.cycles / a.cycles for a, b in pairs]
    return {
        "before": round(geometric_mean(a.cycles for a, _ in pairs)),
        "after": round(geometric_mean(b.cycles for _, b in pairs)),
        "cpi": geometric_mean(a.cycles / a.instructions for a, _ in pairs),
        "ratio": geometric_mean(ratios),
        "worst": max(ratios),
    }


def row(name: str, f: dict[str, float]) -> str:
    return (
        f"{name:28}{f['before']:>12,}{f['after']:>12,}"
        f"{f['cpi']:>7.2f}{f['ratio']:>8.4f}{f['worst']:>8.4f}"
    )


def arguments() -> argparse.Namespace:
    parser = judging.tool_options(__doc__)
    parser.add_argument("--core", required=True, choices=CORES)
    parser.add_argument("--simulator", action="store_true", help="print its path, and stop")
    return parser.parse_args()


def main() -> int:
    args, results, failures = arguments(), {}, 0
    program, target = simulator(args.core), CORES[args.core]
    if args.simulator:
        print(program)
        return 0
    sources = judging.sources(target, args)
    toolchain.runtime(target)
    print(f"{'':28}      before       after    CPI   ratio   worst")
    for build in args.build or toolchain.BUILDS[target]:
        pairs = {}
        with ThreadPoolExecutor(args.jobs) as pool:
            jobs = {s.stem: pool.submit(trial, program, build, s, args) for s in sources}
            for name, job in jobs.items():
                try:
                    pairs[name] = job.result()
                except Failure as failure:
                    failures += 1
                    print(f"FAILED {args.core} {build} {name}: {failure}")
                    continue
                if args.each:
                    print(row(f"  {name}", figures([pairs[name]])), flush=True)
        if pairs:
            name, total = f"{args.core} {build}", figures(list(pairs.values()))
            results[name] = total | {"programs": {n: figures([p]) for n, p in pairs.items()}}
            print(row(name, total), flush=True)
    return judging.conclude(results, failures, args)


if __name__ == "__main__":
    judging.start(main)
