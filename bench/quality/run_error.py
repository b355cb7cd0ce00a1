"""Compare the cycles of `pysched.run` with a judge's, on the corpus's unscheduled executables."""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import pysched

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from bench.corpus import judging, toolchain
from bench.corpus import measure as referee
from bench.corpus.toolchain import Failure
from bench.playstation import measure as playstation
from bench.rtl import measure as rtl

# The model of each judge's machine, and the corpus target whose compilers suit it.
MODELS = {core: core for core in rtl.CORES if core not in rtl.UNMODELLED}
MODELS |= {"playstation": "r3000a", "rocket": "rocket-litex"}
COMPILED_FOR = {"playstation": playstation.TARGET, **rtl.CORES}


def judged(judge: str, build: str, text: Path, stem: Path) -> tuple[Path, tuple, int]:
    """Link as the judge's `measure.py` does. Return the executable, its result and its cycles."""
    target = COMPILED_FOR[judge]
    code = toolchain.assemble(target, build, text, Path(f"{stem}.o"))
    if judge != "playstation":
        elf = toolchain.link(target, build, code, stem)
        run = rtl.simulate(rtl.simulator(judge), elf)
        return elf, (run.status, run.output), run.cycles
    elf = playstation.link(code, [], Path(f"{stem}-console.elf"))
    result, cycles = playstation.play(elf)
    if result != referee.execute(target, build, code, stem).result:
        raise playstation.BadInput(f"the compiler's own code gives {result}")
    return elf, result, cycles


def trial(build: str, source: Path, args: argparse.Namespace) -> dict[str, float]:
    text = toolchain.assembly(COMPILED_FOR[args.judge], build, source, args.cflags)
    with TemporaryDirectory() as folder:
        elf, expected, cycles = judged(args.judge, build, text, Path(folder, source.stem))
        ours = pysched.run(elf, args.target or MODELS[args.judge], features=args.features)
    if (result := (ours.exit_status, ours.stdout.decode(errors="replace"))) != expected:
        raise Failure(f"the judge gives {expected}, and pysched {result}")
    return {"judge": cycles, "run": ours.cycles, "error": ours.cycles / cycles - 1}


def main() -> int:
    parser = judging.build_options(__doc__)
    parser.add_argument("--judge", required=True, choices=MODELS)
    parser.add_argument("--target", help="a pysched target (default: the judge's own model)")
    parser.add_argument("--features", default="", help="as in --features=-slow-loads")
    args, results, failures = parser.parse_args(), {}, 0
    target = COMPILED_FOR[args.judge]
    toolchain.runtime(target)  # before the threads
    if args.judge == "playstation":
        playstation.prepare()
    if args.each:
        print(f"{'':16}{'judge':>12}{'run':>12}{'error':>9}")
    for build in args.build or ["gcc-O2"]:
        each = {}
        with ThreadPoolExecutor(args.jobs) as pool:
            jobs = {
                s.stem: pool.submit(trial, build, s, args) for s in judging.sources(target, args)
            }
            for name, job in jobs.items():
                try:
                    each[name] = row = job.result()
                except (Failure, pysched.PyschedError) as failure:
                    failures += 1
                    print(f"FAILED {build} {name}: {failure}")
                except playstation.BadInput as reason:
                    print(f"LEFT OUT {build} {name}: {reason}")
                if args.each and name in each:
                    cells = f"{row['judge']:>12,}{row['run']:>12,}{row['error']:>+9.2%}"
                    print(f"  {name:14}{cells}", flush=True)
        if errors := {name: abs(row["error"]) for name, row in each.items()}:
            title, mean = f"{args.judge} {build}", fmean(errors.values())
            worst = max(errors, key=errors.get)
            results[title] = {"mean": mean, "worst": errors[worst], "programs": each}
            print(f"{title}: mean error {mean:.2%}, worst {errors[worst]:.2%} ({worst})")
    return judging.conclude(results, failures, args)


if __name__ == "__main__":
    judging.start(main)
