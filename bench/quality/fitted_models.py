"""Fit a model to a judge, and compare the two on the corpus; or fit LLVM's in-order processors."""

import argparse
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean, geometric_mean

import pysched

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from bench.corpus import judging, toolchain
from bench.playstation import measure as playstation
from bench.playstation import run as console
from bench.quality import run_error
from bench.rtl import measure as rtl

ISAS = {"playstation": "mips1", "rocket": "rv64gc"}
BUILD = "gcc-O2"


def fit_judge(args: argparse.Namespace, model: Path) -> None:
    def play(elf: Path) -> int:
        return console.run(elf)["cycles"]

    is_console, began = args.judge == "playstation", time.monotonic()
    run = play if is_console else [rtl.simulator(args.judge), "{elf}"]
    cache, runs = args.cache and args.cache / args.judge, [0]
    fitted = pysched.fit(
        ISAS.get(args.judge, "rv32im"), run, jobs=args.jobs, cache=cache,
        progress=lambda _, count: runs.append(count),
    )  # fmt: skip
    model.write_text(fitted.source)
    print(f"{fitted.report(3 * args.each or 1)}\n{runs[-1]} runs, {time.monotonic() - began:.0f} s")


def over_corpus(args: argparse.Namespace, trial) -> dict:
    sources = judging.sources(run_error.COMPILED_FOR[args.judge], args)
    with ThreadPoolExecutor(args.jobs) as pool:
        return dict(zip((s.stem for s in sources), pool.map(trial, sources), strict=True))


def gain(args: argparse.Namespace, target: str) -> float:
    """The share of the judge's cycles that `schedule --abi` saves with this model."""
    tool = [sys.executable, "-m", "pysched", "schedule", "--abi", "--target", target]
    args.tool = f"{shlex.join(tool)} {{input}} -o {{output}}"

    def ratio(source: Path) -> float:
        if args.judge == "playstation":
            done = playstation.trial(BUILD, source, args)
            return done.after / done.before
        before, after = rtl.trial(rtl.simulator(args.judge), BUILD, source, args)
        return after.cycles / before.cycles

    return 1 - geometric_mean(over_corpus(args, ratio).values())


def fit_llvm() -> None:
    line = ["llc-22", "-mtriple=riscv64", "-mcpu=help"]
    listing = subprocess.run(line, input="", capture_output=True, text=True).stderr
    for processor in dict.fromkeys(re.findall(r"Select the (\S+) processor", listing)):
        try:
            print(f"{processor:22}{pysched.fit(llvm=processor, sequences=1000).summary()}")
        except pysched.PyschedError as error:
            print(f"{processor:22}{error.diagnostic.message}")


def main() -> int:
    parser = judging.program_options(__doc__)
    add = parser.add_argument
    add("--judge", required=True, choices=[*run_error.COMPILED_FOR, "llvm"])
    add("--cache", type=Path, help="keep the probes' counts here")
    add("--gains", action="store_true", help="also schedule with it, and with the written model")
    add("--layouts", type=judging.positive, default=2, help="link orders, on the PlayStation")
    add("--jobs", type=judging.positive, default=1)
    add("--each", action="store_true", help="print a row for each program")
    parser.set_defaults(cflags="", features="", keep=None, object=False, link_tool=None, timeout=60)
    args = parser.parse_args()
    args.core = args.judge
    if args.judge == "llvm":
        fit_llvm()
        return 0
    toolchain.runtime(run_error.COMPILED_FOR[args.judge])
    if args.judge == "playstation":
        playstation.prepare()
    model = toolchain.CACHE / f"fitted-{args.judge}.py"
    fit_judge(args, model)
    args.target = f"{model}:Fitted"
    rows = over_corpus(args, lambda source: run_error.trial(BUILD, source, args))
    for name, row in rows.items() if args.each else ():
        print(f"  {name:14}{row['error']:>+9.2%}")
    errors = [abs(row["error"]) for row in rows.values()]
    print(f"{model}: mean error {fmean(errors):.2%}, worst {max(errors):.2%}, {len(rows)} programs")
    if args.gains:
        print(f"scheduling saves {gain(args, args.target):.2%}")
        if args.judge in run_error.MODELS:
            print(f"and with the written model {gain(args, run_error.MODELS[args.judge]):.2%}")
    return 0


if __name__ == "__main__":
    judging.start(main)
