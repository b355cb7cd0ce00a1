#!/usr/bin/env python3
"""Time real compiler output on Mednafen's PlayStation, before and after a tool has rewritten it."""

import argparse
import json
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path
from statistics import fmean, geometric_mean
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from bench.corpus import judging, toolchain
from bench.corpus.measure import execute, referee
from bench.corpus.toolchain import Failure
from bench.playstation import run as console

HERE = Path(__file__).resolve().parent

TARGET = "r3000a"
CACHE = toolchain.CACHE / "playstation"
SCRIPT = (HERE / "link.ld").read_text()


class BadInput(Exception):
    """The input meets a hazard on the console, so there is no time to compare with."""


@dataclass
class Trial:
    before: float  # cycles, mean over layouts
    after: float
    ratios: list[float]  # after / before in each layout


@cache
def runtime(flags: str = "") -> Path:
    """The corpus's runtime, with a heap that fits the console."""
    source = CACHE / "source" / "runtime.c"
    toolchain.remember(
        source, (toolchain.HERE / "runtime.c").read_text().replace("[16 << 20]", "[1 << 20]")
    )
    text = toolchain.assembly(TARGET, "gcc-O2", source, f"-fno-builtin {flags}".strip())
    return toolchain.cached(CACHE / "runtime.o", [text], toolchain.driver(TARGET, "gcc"), "-c")


def prepare() -> None:
    """Build what the threads share, before they start."""
    referee(), toolchain.runtime(TARGET), runtime(), console.boot_code()


def shuffled(code: Path, layout: int) -> list[str]:
    """Layout 0 is the linker's own. The others sort the functions by a hash of their names."""
    listing = toolchain.call("llvm-readelf-22 -S -W", code, runtime()) if layout else ""
    names = set(re.findall(r"\] \.text\.(\S+)", listing))
    return sorted(names, key=lambda name: sha256(f"{layout} {name}".encode()).digest())


def link(code: Path, order: list[str], elf: Path) -> Path:
    """An entry of `order` is a function's name, or a number of bytes to skip."""
    lines = [f". += {x};" if x.isdigit() else f"*(.text.{x} .text.startup.{x})" for x in order]
    script = elf.with_suffix(".ld")
    script.write_text(SCRIPT.replace("/* ORDER */", "\n".join(["", *lines, ""])))
    toolchain.call("ld.lld-22 --gc-sections -T", script, code, runtime(), "-o", elf)
    return elf


def relink(code: Path, elf: Path, args: argparse.Namespace) -> Path:
    """Let --link-tool write an order of functions, or an executable of its own."""
    output = elf.with_name(f"{elf.stem}-relinked.elf")
    values = {"input": elf, "object": code, "runtime": runtime(), "script": elf.with_suffix(".ld")}
    judging.run_tool(args.link_tool, args.timeout, output, target=TARGET, **values)
    written = output.read_bytes()
    if written.startswith(b"\x7fELF"):
        return output
    return link(code, written.decode(errors="replace").split(), output)


def play(elf: Path) -> tuple[tuple[int | str, str], int | None]:
    """The result and the cycles. A run always takes the same time, so it is made only once."""
    digest = sha256(console.rom(elf.read_bytes()) + (HERE / "run.py").read_bytes())
    record = CACHE / "runs" / digest.hexdigest()[:24]
    run = json.loads(record.read_text()) if record.exists() else console.run(elf)
    if run["cycles"] and not record.exists():
        toolchain.remember(record, json.dumps(run))
    ending = run["status"] if run["outcome"] == "exit" else run["outcome"]
    return (ending, run["output"]), run["cycles"]


def trial(build: str, source: Path, args: argparse.Namespace) -> Trial:
    with TemporaryDirectory() as scratch:
        folder = (args.keep or Path(scratch)) / build
        folder.mkdir(parents=True, exist_ok=True)
        text = Path(shutil.copy(toolchain.assembly(TARGET, build, source, args.cflags), folder))
        stem = folder / source.stem
        old = new = toolchain.assemble(TARGET, build, text, text.with_suffix(".o"))
        expected = execute(TARGET, build, old, Path(f"{stem}-referee")).result
        if args.tool:
            output = judging.rewrite(TARGET, text, args)
            new = toolchain.assemble(TARGET, build, output, output.with_suffix(".o"))
        pairs = []
        for layout in range(args.layouts):
            elf = link(old, shuffled(old, layout), Path(f"{stem}-before{layout}.elf"))
            old_result, before = new_result, after = play(elf)
            if args.tool or args.link_tool:
                elf = link(new, shuffled(new, layout), Path(f"{stem}-after{layout}.elf"))
                new_result, after = play(relink(new, elf, args) if args.link_tool else elf)
                if new_result != expected:
                    raise Failure(f"result {expected} became {new_result} in layout {layout}")
            if old_result != expected:
                raise BadInput(f"the compiler's own code gives {old_result}, not {expected}")
            pairs.append((before, after))
    befores, afters = zip(*pairs, strict=True)
    return Trial(fmean(befores), fmean(afters), [b / a for a, b in pairs])


def figures(trials: list[Trial]) -> dict[str, float]:
    """Each program weighs the same."""
    ratios = [trial.after / trial.before for trial in trials]
    layouts = [
        geometric_mean(each) for each in zip(*(trial.ratios for trial in trials), strict=True)
    ]
    return {
        "cycles": round(geometric_mean(trial.after for trial in trials)),
        "ratio": geometric_mean(ratios),
        "worst": max(ratios),
        "as_linked": layouts[0],
        "lowest": min(layouts),
        "highest": max(layouts),
    }


def row(name: str, f: dict[str, float]) -> str:
    return (
        f"{name:22}{f['cycles']:>12,}{f['ratio']:>8.4f}{f['worst']:>8.4f}{f['as_linked']:>11.4f}"
        f"{f['lowest']:>9.4f} to {f['highest']:.4f}"
    )


def arguments() -> argparse.Namespace:
    parser = judging.tool_options(__doc__)
    add = parser.add_argument
    add("--link-tool", type=judging.command, help="a command with {input}, an ELF, and {output}")
    add("--layouts", type=judging.positive, default=8, help="link orders to average (default: 8)")
    return parser.parse_args()


def main() -> int:
    args, results, failures = arguments(), {}, 0
    sources = judging.sources(TARGET, args)
    prepare()
    print(f"{'':22}      cycles   ratio   worst  as linked   in one layout")
    for build in args.build or toolchain.BUILDS[TARGET]:
        with ThreadPoolExecutor(args.jobs) as pool:
            jobs = {source.stem: pool.submit(trial, build, source, args) for source in sources}
        trials = {}
        for name, job in jobs.items():
            try:
                trials[name] = job.result()
            except Failure as failure:
                failures += 1
                print(f"FAILED {build} {name}: {failure}")
            except BadInput as reason:
                print(f"LEFT OUT {build} {name}: {reason}")
            if args.each and name in trials:
                print(row(f"  {name}", figures([trials[name]])))
        if trials:
            total = figures(list(trials.values()))
            each = {name: figures([done]) for name, done in trials.items()}
            results[f"{TARGET} {build}"] = total | {"programs": each}
            print(row(f"{TARGET} {build}", total), flush=True)
    return judging.conclude(results, failures, args)


if __name__ == "__main__":
    judging.start(main)
