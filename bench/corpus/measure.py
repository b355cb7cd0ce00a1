#!/usr/bin/env python3
"""Run real compiler output on the referee, before and after a tool has rewritten it."""

import argparse
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean, geometric_mean
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from bench.corpus import judging, toolchain
from bench.corpus.toolchain import Failure

# For a tool's {features}: those that make a model as ideal as the referee.
IDEAL = {"r3000a": "-slow-loads,-instruction-cache"}


@dataclass
class Run:
    result: tuple[int, str]  # exit status and output
    cycles: int
    wasted: int  # nops executed and stall cycles
    hazards: int
    first_hazard: str
    order: str
    registers: str
    words: int  # code size of the program's own object
    nops: int  # nops in that object


@cache
def referee() -> Path:
    sources = sorted((toolchain.HERE.parent / "referee").glob("*.c"))
    return toolchain.cached(toolchain.CACHE / "referee", sources, "gcc -O2", "-lm")


def execute(target: str, build: str, code: Path, stem: Path, limit: int = 2_000_000_000) -> Run:
    """Link and run an assembly or object file. Data lies at a fixed address."""
    code = toolchain.assemble(target, build, code, Path(f"{stem}.o"))
    elf = toolchain.link(target, build, code, stem)
    done = subprocess.run([referee(), elf, str(limit)], capture_output=True, errors="replace")
    counts = json.loads(done.stderr.splitlines()[-1])
    if counts["outcome"] != "exit":
        raise Failure(f"{stem.name}.elf: {done.stderr}")
    listing = toolchain.call("llvm-objdump-22 -dz --no-show-raw-insn --no-leading-addr", code)
    mnemonics = [line.split()[0] for line in listing.splitlines() if line.startswith(" ")]
    return Run(
        (done.returncode, done.stdout),
        counts["cycles"],
        counts["nops"] + counts["stalls"],
        counts["hazards"],
        done.stderr.splitlines()[0] if counts["hazards"] else "",
        counts["order"],
        counts["registers"],
        len(mnemonics),
        mnemonics.count("nop"),
    )


def trial(target: str, build: str, source: Path, args: argparse.Namespace) -> tuple[Run, Run]:
    text = toolchain.assembly(target, build, source, args.cflags)
    with TemporaryDirectory() as scratch:
        folder = (args.keep or Path(scratch)) / target / build
        folder.mkdir(parents=True, exist_ok=True)
        text = Path(shutil.copy(text, folder))  # out of the cache, in case the tool writes to it
        before = execute(target, build, text, folder / f"{source.stem}-before")
        if not args.tool:
            return before, before
        output = judging.rewrite(target, text, args, IDEAL.get(target, ""))
        limit = 10 * before.cycles + 1_000_000  # ends an endless loop soon
        after = execute(target, build, output, folder / f"{source.stem}-after", limit)
    if after.result != before.result:
        raise Failure(f"result {before.result} became {after.result}")
    if after.hazards:
        count = f"{after.hazards} hazards (the input had {before.hazards})"
        raise Failure(f"{count}; first {after.first_hazard}")
    if after.order != before.order and not args.plain_memory:
        raise Failure("accesses to writable memory outside the stack changed in order or number")
    if after.registers != before.registers and not args.abi:
        raise Failure("a register differs at a call or a return (--abi allows that)")
    return before, after


def figures(pairs: list[tuple[Run, Run]]) -> dict[str, float]:
    """Each program weighs the same, except in the static figures, which are sums."""
    saved = fmean((a.cycles - b.cycles) / a.cycles for a, b in pairs)
    wasted = fmean(a.wasted / a.cycles for a, _ in pairs)
    nops = sum(a.nops for a, _ in pairs)
    return {
        "cycles": round(geometric_mean(b.cycles for _, b in pairs)),
        "wasted": wasted,
        "won": saved / wasted if wasted else 0,
        "worst": max((b.cycles / a.cycles for a, b in pairs if not a.hazards), default=1),
        "words": sum(b.words for _, b in pairs),
        "nops": sum(b.nops for _, b in pairs),
        "shrunk": sum(a.words - b.words for a, b in pairs) / nops if nops else 0,
        "hazards": sum(b.hazards for _, b in pairs),
    }


def row(name: str, f: dict[str, float]) -> str:
    return (
        f"{name:34}{f['cycles']:>11,}{f['wasted']:>8.1%}{f['won']:>8.1%}{f['worst']:>7.3f}"
        f" {f['words']:>8,} {f['nops']:>6,} {f['shrunk']:>7.1%} {f['hazards']:>8,}"
    )


def arguments() -> argparse.Namespace:
    parser = judging.tool_options(__doc__)
    parser.add_argument("--target", action="append", choices=toolchain.BUILDS)
    parser.add_argument("--plain-memory", action="store_true", help="allow reordered accesses")
    parser.add_argument("--abi", action="store_true", help="allow other values in dead registers")
    return parser.parse_args()


def main() -> int:
    args, results, failures = arguments(), {}, 0
    referee()
    print(f"{'':34}     cycles  wasted     won  worst    words   nops  shrunk  hazards")
    for target in args.target or toolchain.BUILDS:
        toolchain.runtime(target)
        sources = judging.sources(target, args)
        for build in args.build or toolchain.BUILDS[target]:
            with ThreadPoolExecutor(args.jobs) as pool:
                jobs = {s.stem: pool.submit(trial, target, build, s, args) for s in sources}
            pairs = []
            for name, job in jobs.items():
                try:
                    pairs.append(job.result())
                except Failure as failure:
                    failures += 1
                    print(f"FAILED {target} {build} {name}: {failure}")
                    continue
                if args.each:
                    print(row(f"  {name}", figures(pairs[-1:])))
            if pairs:
                results[f"{target} {build}"] = figures(pairs)
                print(row(f"{target} {build}", figures(pairs)), flush=True)
    return judging.conclude(results, failures, args)


if __name__ == "__main__":
    judging.start(main)
