"""Measure what scheduling wins on the corpus, with `pysched.run` as the judge.

Each program is compiled, scheduled, linked and run before and after. It fails if its output or exit
status changes, or if it meets a hazard afterwards.

cycles   geometric mean, after scheduling
wasted   the input's share of cycles that are nops or stalls, mean over programs
won      cycles saved, as a share of the wasted ones
worst    the largest ratio of cycles after to cycles before, among inputs that met no hazard
words    instructions in the objects, after scheduling; `nops` counts the nops among them
shrunk   words saved, as a share of the input's nops
hazards  those that the unscheduled programs ran into
"""

import argparse
import json
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path
from statistics import fmean, geometric_mean
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pysched

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support import corpus
from support.tools import call

COLUMNS = {
    "cycles": (11, ",.0f"),
    "wasted": (8, ".1%"),
    "won": (8, ".1%"),
    "worst": (7, ".3f"),
    "words": (9, ","),
    "nops": (7, ","),
    "shrunk": (8, ".1%"),
    "hazards": (9, ","),
}
NAME_WIDTH = 24


class Failure(Exception):
    """The scheduler failed, or its output misbehaved."""


class Measured(NamedTuple):
    profile: object
    words: int
    nops: int


def measure(target, build, source, stem, **limits):
    code = corpus.assemble(target, build, source, stem.with_suffix(".o"))
    executable = corpus.link(target, build, code, stem.with_suffix(".elf"))
    listing = call("llvm-objdump-22 -dz --no-show-raw-insn --no-leading-addr", code).stdout
    mnemonics = [line.split()[0] for line in listing.splitlines() if line.startswith(" ")]
    profile = pysched.run(executable, target, **limits)
    return Measured(profile, len(mnemonics), mnemonics.count("nop"))


def trial(target, build, program, arguments):
    source = corpus.assembly(target, build, program)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        before = measure(target, build, source, folder / "before")
        options = shlex.split(arguments.options) + ["--abi"] * arguments.abi
        if arguments.profile:
            (folder / "profile.json").write_text(json.dumps(before.profile.to_json()))
            options += ["--profile", folder / "profile.json"]
        output = folder / "after.s"
        command = [sys.executable, "-m", "pysched", "schedule", "--target", target, *options]
        done = subprocess.run([*command, source, "-o", output], capture_output=True, text=True)
        if done.returncode:
            raise Failure(done.stderr)
        after = measure(target, build, output, folder / "after", limit=10 * before.profile.cycles)
    results = [(each.profile.exit_status, each.profile.stdout) for each in (before, after)]
    if results[0] != results[1]:
        raise Failure(f"the result {results[0]} became {results[1]}")
    if after.profile.hazards:
        raise Failure(f"it meets a hazard: {after.profile.hazards[0]}")
    return before, after


def figures(pairs):
    """Each program weighs the same, except in the static figures, which are sums."""
    runs = [(before.profile, after.profile) for before, after in pairs]
    saved = fmean(1 - after.cycles / before.cycles for before, after in runs)
    wasted = fmean(before.wasted / before.cycles for before, _ in runs)
    nops = sum(before.nops for before, _ in pairs)
    return {
        "cycles": geometric_mean(after.cycles for _, after in runs),
        "wasted": wasted,
        "won": saved / wasted if wasted else 0,
        "worst": max((b.cycles / a.cycles for a, b in runs if not a.hazards), default=1),
        "words": sum(after.words for _, after in pairs),
        "nops": sum(after.nops for _, after in pairs),
        "shrunk": sum(a.words - b.words for a, b in pairs) / nops if nops else 0,
        "hazards": sum(before.hazard_count for before, _ in runs),
    }


def show(name, values):
    cells = (f"{values[key]:>{width}{form}}" for key, (width, form) in COLUMNS.items())
    print(f"{name:{NAME_WIDTH}}", *cells, sep="", flush=True)


def measure_build(target, build, arguments):
    """Return the figures of the programs that passed, if any did, and how many failed."""
    names = [name for name in corpus.programs(target) if name in (arguments.programs or [name])]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        jobs = {name: pool.submit(trial, target, build, name, arguments) for name in names}
    pairs = []
    for name, job in jobs.items():
        try:
            pairs.append(job.result())
        except (Failure, AssertionError, pysched.PyschedError) as failure:
            print(f"FAILED {target} {build} {name}: {failure}")
            continue
        if arguments.each:
            show(f"  {name}", figures(pairs[-1:]))
    return pairs and figures(pairs), len(names) - len(pairs)


def parse_arguments():
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=layout)
    parser.add_argument("programs", nargs="*", help="names in bench/corpus/programs (default: all)")
    parser.add_argument("--target", action="append", choices=corpus.BUILDS)
    parser.add_argument("--build", action="append", help="such as gcc-O2 or clang-Os-g")
    parser.add_argument("--options", default="", help="for `pysched schedule`: --options=-O1")
    parser.add_argument("--abi", action="store_true", help="schedule with --abi")
    parser.add_argument("--profile", action="store_true", help="use the first run's branch counts")
    parser.add_argument("--each", action="store_true", help="print a row for each program")
    parser.add_argument("--jobs", type=int, default=cpu_count())
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    arguments = parser.parse_args()
    known = {name for target in corpus.BUILDS for name in corpus.programs(target)}
    if unknown := set(arguments.programs) - known:
        parser.error(f"no such program: {', '.join(sorted(unknown))}")
    return arguments


def main():
    arguments, results, failures = parse_arguments(), {}, 0
    print(" " * NAME_WIDTH, *(f"{key:>{width}}" for key, (width, _) in COLUMNS.items()), sep="")
    for target in arguments.target or corpus.BUILDS:
        for build in arguments.build or corpus.BUILDS[target]:
            values, failed = measure_build(target, build, arguments)
            failures += failed
            if values:
                results[f"{target} {build}"] = values
                show(f"{target} {build}", values)
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1))
    print(f"{failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
