"""Print, as Markdown, cycles after / before with `-O3 --abi` and a profile of other input."""

import argparse
import json
import random
import re
import shlex
import struct
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean, geometric_mean
from tempfile import TemporaryDirectory

import pysched
from pysched.api.linked import read_linked
from pysched.profiling.emulator import Emulator
from pysched.profiling.interpreter import Interpreter
from pysched.profiling.session import emulation_of
from pysched.profiling.tracer import RunTracer

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from bench.corpus import judging, toolchain
from bench.corpus.toolchain import Failure
from bench.playstation import measure as playstation
from bench.quality.cycles_table import JUDGES, show
from bench.quality.run_error import COMPILED_FOR, MODELS
from bench.rtl import measure as rtl

ROOT = Path(__file__).resolve().parents[2]
ROWS = ["playstation:gcc-O2", "playstation:clang-O2", "vexriscv:gcc-O2", "cv32e40p:gcc-O2"]
COLUMNS = {
    "none": "no profile",
    "profile": "with a profile",
    "samples": "with samples",
    "scratchpad": "and the scratchpad",
    "promised": "with promised depths",
    "gcc": "GCC's `-fprofile-use` alone",
}
SCRATCHPAD = 0x1F80_0000, 1024
PERIOD = 1000
START_UP = "void _start(void);\nvoid start(void) { copy_to_fast_memory(); _start(); }\n"


class Program:
    """One program of the corpus, built in `folder` as a user of the manual would."""

    def __init__(self, judge: str, build: str, source: Path, folder: Path) -> None:
        self.judge, self.build, self.source, self.folder = judge, build, source, folder
        self.machine, self.model = COMPILED_FOR[judge], pysched.load_target(MODELS[judge])
        self.is_console = judge == "playstation"
        self.expected = None

    def text(self, is_training: bool) -> str:
        flags = "-fdata-sections" + " -DTRAINING" * is_training
        return toolchain.assembly(self.machine, self.build, self.source, flags).read_text()

    def scheduled(self, is_training: bool, profile: dict | None) -> str:
        text = self.text(is_training)
        return pysched.schedule(text, target=self.model, level=3, abi=True, profile=profile).text

    def assemble(self, name: str, text: str) -> Path:
        (source := self.folder / f"{name}.s").write_text(text)
        return toolchain.assemble(self.machine, self.build, source, source.with_suffix(".o"))

    def link(self, name: str, text: str, order: str = "", fast: str = "", *more: object) -> Path:
        script = playstation.SCRIPT if self.is_console else (toolchain.HERE / "link.ld").read_text()
        script = script.replace("*(.text .text.*) }", f"\n{order}*(.text .text.*) }}\n{fast}")
        (stem := self.folder / name).with_suffix(".ld").write_text(script)
        if self.is_console:
            runtime = playstation.runtime("-fdata-sections")
        else:
            runtime = toolchain.runtime(self.machine, "-fdata-sections")
        toolchain.call(
            "ld.lld-22 --gc-sections -T", f"{stem}.ld", self.assemble(name, text), runtime, *more,
            f"-Map={stem}.map", "-o", f"{stem}.elf",
        )  # fmt: skip
        return stem.with_suffix(".elf")

    def cycles(self, elf: Path) -> int:
        if self.is_console:
            result, cycles = playstation.play(as_loaded(elf))
        else:
            run = rtl.simulate(rtl.simulator(self.judge), elf)
            result, cycles = (run.status, run.output), run.cycles
        self.expected = self.expected or result
        if result != self.expected or not cycles:
            raise Failure(f"result {self.expected} became {result} in {elf.name}")
        return cycles

    def unplaced(self, name: str, code: Path, layouts: int) -> float:
        """On the PlayStation, the mean over link orders, as its judge takes it."""
        if not self.is_console:
            return self.cycles(toolchain.link(self.machine, self.build, code, self.folder / name))
        orders = (playstation.shuffled(code, layout) for layout in range(layouts))
        elf = self.folder / f"{name}.elf"
        return fmean(self.cycles(playstation.link(code, order, elf)) for order in orders)

    def profile(self, elf: Path, is_sampled: bool = False) -> dict:
        if not is_sampled:
            return pysched.run(elf, self.model).to_json()
        return pysched.profile(elf, samples(elf, self.model), target=self.model).to_json()

    def place(self, elf: Path, profile: dict, **options: object):
        link_map = elf.with_suffix(".map")
        return pysched.place(elf, self.model, profile=profile, link_map=link_map, **options)

    def guided(self, name: str, is_sampled: bool) -> int:
        """Profile, schedule, profile again, and place."""
        profile = self.profile(self.link(f"{name}-plain", self.text(True)), is_sampled)
        self.training, self.measured = (self.scheduled(each, profile) for each in (True, False))
        self.elf = self.link(f"{name}-scheduled", self.measured)
        if not self.model.model.instruction_cache:
            return self.cycles(self.elf)
        self.latest = self.profile(self.link(f"{name}-training", self.training), is_sampled)
        order = self.place(self.elf, self.latest).to_ld()
        return self.cycles(self.link(name, self.measured, order))

    def compiled(self, source: Path, flags: str = "") -> str:
        driver = (
            f"{toolchain.driver(self.machine, self.build)} {toolchain.C_FLAGS} -O2 {flags} -o -"
        )
        return toolchain.call(driver.replace(" -w ", " "), f"-I{toolchain.HERE}", source)

    def by_gcc(self) -> Path:
        """Return the object that GCC makes with its own counts of the training input's edges."""
        named = f"-dumpbase {shlex.quote(str(self.folder / 'counts'))}"
        counting = f"{named} -DTRAINING -fprofile-arcs -fprofile-info-section=gcov_info"
        writer = self.assemble("gcda", self.compiled(Path(__file__).with_name("gcda.c")))
        more = writer, "--wrap=main", "-znostart-stop-gc"
        elf = self.link("counting", self.compiled(self.source, counting), "", "", *more)
        (self.folder / "counts.gcda").write_bytes(pysched.run(elf, self.model).stderr)
        using = f"{named} -fprofile-use -fno-profile-values -Werror=missing-profile"
        return self.assemble("gcc", self.compiled(self.source, using))

    def with_scratchpad(self, is_promised: bool) -> int:
        """Follow the advice of `place`, with the wrapper from the manual."""
        plan = self.place(self.elf, self.latest, fast_memory=SCRATCHPAD).fast
        trees = (plan.ventured if is_promised else plan.advised).trees
        roots = [tree.root for tree in trees]
        options = {"fast_memory": SCRATCHPAD, "fast_stack": [tree.option for tree in trees]}
        placed = self.place(self.elf, self.latest, **options)
        macro = re.search(r"```asm\n(# MIPS.*?)```", (ROOT / "docs/profiling.md").read_text(), re.S)
        wrappers = "".join(f"fast_stack {tree.root}, {tree.arguments}\n" for tree in trees)
        (start_up := self.folder / "start.c").write_text(placed.fast_start_up() + START_UP)
        more = [
            self.assemble("wrappers", macro[1] + wrappers),
            self.assemble("start", self.compiled(start_up)),
            "--entry=start",
            *(f"--wrap={root}" for root in roots),
        ]
        exports = "".join(f".globl {root}\n" for root in roots)
        # The wrappers are hot too, so the order is made once more with them in the program.
        training = self.link("fast-training", self.training + exports, "", placed.fast_ld(), *more)
        elf = self.link("fast-unordered", self.measured + exports, "", placed.fast_ld(), *more)
        order = self.place(elf, self.profile(training)).to_ld()
        return self.cycles(
            self.link("fast", self.measured + exports, order, placed.fast_ld(), *more)
        )


def as_loaded(elf: Path) -> Path:
    """Move each segment to its load address, as `objcopy` would, so that the copy is needed."""
    data = bytearray(elf.read_bytes())
    table, count = struct.unpack_from("<I12xH", data, 28)
    for at in range(table, table + 32 * count, 32):
        data[at + 8 : at + 12] = data[at + 12 : at + 16]
    (image := elf.with_suffix(".image")).write_bytes(data)
    return image


def samples(elf: Path, target: pysched.Target) -> bytes:
    """Return what a timer with jitter would see of the model's cycles, as addresses and counts."""
    image = read_linked(target, elf.read_bytes(), elf.name)
    machine = Emulator(target, emulation_of(target), image, {1: len, 2: len})
    tracer = RunTracer(target, machine, Interpreter(machine), 1 << 40, None)
    machine.execute(tracer.hook, tracer.address)
    addresses, _, _, _, cycles, _ = zip(*tracer.counts(), strict=True)
    drawn = Counter(random.Random(0).choices(addresses, cycles, k=sum(cycles) // PERIOD))
    return "".join(f"{address:x} {count}\n" for address, count in drawn.items()).encode()


def trial(row: str, source: Path, args: argparse.Namespace) -> dict[str, float]:
    judge, build = row.split(":")
    with TemporaryDirectory() as scratch:
        folder = (args.keep or Path(scratch)) / judge / build / source.stem
        folder.mkdir(parents=True, exist_ok=True)
        program, after = Program(judge, build, source, folder), {}
        plain = toolchain.assembly(program.machine, build, source).read_text()
        before = program.unplaced("before", program.assemble("before", plain), args.layouts)
        wanted = args.column or COLUMNS
        if "none" in wanted:
            code = program.assemble("none", program.scheduled(False, None))
            after["none"] = program.unplaced("none", code, args.layouts)
        if "gcc" in wanted and build == "gcc-O2":
            after["gcc"] = program.unplaced("gcc", program.by_gcc(), args.layouts)
        if "samples" in wanted:
            after["samples"] = program.guided("samples", is_sampled=True)
        if {"profile", "scratchpad", "promised"} & {*wanted}:
            after["profile"] = program.guided("profile", is_sampled=False)
        for column in "scratchpad", "promised":
            if column in wanted and program.is_console:
                after[column] = program.with_scratchpad(column == "promised")
    return {column: cycles / before for column, cycles in after.items()}


def summary(each: dict[str, dict[str, float]]) -> list[str]:
    means = {
        column: geometric_mean(ratios[column] for ratios in each.values())
        for column in next(iter(each.values()), ())
    }
    share = ""
    if {"none", "profile", "samples"} <= means.keys():
        share = f"{(means['none'] - means['samples']) / (means['none'] - means['profile']):.0%}"
    guided = [
        (r, name)
        for name in each
        for c, r in each[name].items()
        if c in ("profile", "scratchpad", "promised")
    ]
    worst = "{:.3f} `{}`".format(*max(guided)) if guided else ""
    return [
        *(f"{means[column]:.3f}" if column in means else "" for column in COLUMNS),
        share,
        worst,
    ]


def main() -> int:
    parser = judging.program_options(__doc__)
    add = parser.add_argument
    add("--row", action="append", metavar="JUDGE:BUILD", help=f"default: {' '.join(ROWS)}")
    add("--column", action="append", choices=COLUMNS, help="default: all")
    add("--layouts", type=judging.positive, default=8, help="link orders on the PlayStation")
    add("--jobs", type=judging.positive, help="programs at once")
    add("--keep", type=Path, help="keep inputs, outputs and executables here")
    add("--json", type=Path, help="also write each program's figures to this file")
    args, results, failures = parser.parse_args(), {}, 0
    if unknown := [row for row in args.row or () if row.partition(":")[0] not in JUDGES]:
        parser.error(f"{unknown[0]} names none of these judges: {', '.join(JUDGES)}")
    show("judge", "input", *COLUMNS.values(), "samples' share of the gain", "worst with a profile")
    show("---", "---", *["---:"] * (len(COLUMNS) + 2))
    for row in args.row or ROWS:
        judge, build = row.split(":")
        each = results[row] = {}
        with ProcessPoolExecutor(args.jobs) as pool:
            sources = judging.sources(COMPILED_FOR[judge], args)
            jobs = {source.stem: pool.submit(trial, row, source, args) for source in sources}
            for name, job in jobs.items():
                try:
                    each[name] = job.result()
                    cells = "  ".join(f"{column} {r:.3f}" for column, r in each[name].items())
                except (Failure, pysched.PyschedError) as failure:
                    failures, cells = failures + 1, f"FAILED: {failure}"
                print(f"{row} {name:10} {cells}", file=sys.stderr, flush=True)
        show(JUDGES[judge], build, *summary(each))
    if args.json:
        args.json.write_text(json.dumps(results, indent=1))
    return int(failures > 0)


if __name__ == "__main__":
    judging.start(main)
