"""Print, as Markdown, each judge's cycles after / before scheduling, and the error of `run`."""

import argparse
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from bench.corpus import judging
from bench.quality.run_error import MODELS

BENCH = Path(__file__).resolve().parents[1]
JUDGES = {
    "playstation": "PlayStation (emulator)",
    "vexriscv": "VexRiscv (RTL)",
    "vexriscv-lite": "VexRiscv lite (RTL)",
    "cv32e40p": "CV32E40P (RTL)",
    "rocket": "Rocket (RTL)",
}
INPUTS = {
    "gcc-O2": ["--build=gcc-O2"],
    "clang-O2": ["--build=clang-O2"],
    "gcc-O3-unroll": ["--build=gcc-O3", "--cflags=-funroll-loops"],
}
LEVELS = {"default": "", "`-O3 --abi`": "-O3 --abi"}


def ask(script: str, *options: object) -> dict | None:
    """Return a script's figures, or None if any program failed. Its rows go to standard error."""
    with TemporaryDirectory() as folder:
        output = Path(folder, "figures.json")
        line = [sys.executable, *map(str, (BENCH / script, "--each", *options))]
        print("$", shlex.join(line), file=sys.stderr, flush=True)
        if subprocess.run([*line, "--json", output], stdout=sys.stderr).returncode:
            return None
        return next(iter(json.loads(output.read_text()).values()), None)


def cells(judge: str, name: str, args: argparse.Namespace) -> list[str]:
    chosen = [*INPUTS[name], f"--jobs={args.jobs}", *["--held-out"] * args.held_out, *args.programs]
    if judge == "playstation":
        measure = ["playstation/measure.py", f"--layouts={args.layouts}"]
    else:
        measure = ["rtl/measure.py", f"--core={judge}"]
    schedule = f"{shlex.quote(sys.executable)} -m pysched schedule --target {MODELS[judge]}"
    ratios, worst = [], []
    for options in LEVELS.values():
        tool = f"{schedule} {options} {{input}} -o {{output}}"
        if figures := ask(*measure, f"--tool={tool}", f"--timeout={args.timeout}", *chosen):
            ratio, program = max((f["ratio"], n) for n, f in figures["programs"].items())
            ratios.append(f"{figures['ratio']:.3f}")
            worst.append(f"{ratio:.3f} `{program}`")
        else:
            ratios.append("failed")
            worst.append("failed")
    error = ask("quality/run_error.py", f"--judge={judge}", *chosen)
    return [*ratios, *worst, f"{error['mean']:.1%}" if error else "failed"]


def show(*row: str) -> None:
    print("|", " | ".join(row), "|", flush=True)


def main() -> int:
    parser = judging.program_options(__doc__)
    add = parser.add_argument
    add("--judge", action="append", choices=JUDGES, help="default: all")
    add("--input", action="append", choices=INPUTS, help="default: GCC's; clang's for PlayStation")
    add("--layouts", type=judging.positive, default=8, help="link orders on the PlayStation")
    add("--jobs", type=judging.positive, default=os.cpu_count(), help="programs at once")
    add("--timeout", type=float, default=600, help="seconds for scheduling one program")
    args, has_failed = parser.parse_args(), False
    headings = [*LEVELS, *(f"worst, {level}" for level in LEVELS), "mean error of `run`"]
    show("judge", "input", *headings)
    show("---", "---", *["---:"] * len(headings))
    for judge in args.judge or JUDGES:
        usual = [name for name in INPUTS if judge == "playstation" or name.startswith("gcc")]
        for name in args.input or usual:
            row = cells(judge, name, args)
            has_failed |= "failed" in row
            show(JUDGES[judge], name, *row)
    return int(has_failed)


if __name__ == "__main__":
    judging.start(main)
