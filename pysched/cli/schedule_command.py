"""Make assembly faster and free of hazards.

examples:
  pysched schedule --target r3000a game.s -o game.fast.s
  pysched schedule --target r3000a -j4 asm/*.s -o fast/
  gcc -O2 -S -o - game.c | pysched schedule --target rocket-rv32 - -o game.s
"""

from __future__ import annotations

import sys

from pysched.cli import batch, common
from pysched.cli.target_cache import cached_target
from pysched.cli.unroll_options import add_unroll_options, unroll_options
from pysched.flow.pragmas import MEMORY_MODELS, Promises
from pysched.hints import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="IN.s", help="assembly; - is standard input")
    parser.add_argument(
        "-o",
        dest="output",
        default="-",
        metavar="OUT.s",
        help="a file, a folder, or - (the default)",
    )
    batch.add_jobs_option(parser)
    common.add_target_options(parser)
    parser.add_argument(
        "-O", dest="level", type=int, choices=range(4), default=2,
        help="0 only fixes hazards, 1 schedules basic blocks, 2 (the default) whole functions, "
        "and 3 also unrolls and pipelines loops",
    )  # fmt: skip
    add_scheduling_options(parser)
    common.add_reader_options(parser)
    parser.add_argument(
        "-g", dest="debug", action="store_true", help="add a line table that points at the input"
    )
    parser.add_argument(
        "--explain", action="store_true", help="say why each remaining nop and stall is there"
    )
    parser.add_argument(
        "--exact", type=float, nargs="?", metavar="SECONDS",
        help="search for optimal orders with CP-SAT, for 10 seconds or --exact=SECONDS",
    )  # fmt: skip
    parser.add_argument("-q", "--quiet", action="store_true", help="print no summary")


def add_promise_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("promises about the code")
    group.add_argument(
        "--abi",
        action="store_true",
        help="it follows the calling convention; name global register variables with --reserve",
    )
    group.add_argument(
        "--scratch", default="", metavar="REGISTERS", help="these are dead at exits and calls"
    )
    group.add_argument(
        "--reserve",
        default="",
        metavar="REGISTERS",
        help="these are always live, and never renamed",
    )
    group.add_argument(
        "--memory", choices=MEMORY_MODELS, default="ordered",
        help="plain: no devices or volatile; noalias: also, pointer arguments don't alias",
    )  # fmt: skip
    group.add_argument(
        "--inline-asm",
        action="store_true",
        help="its inline assembly may be scheduled, and the nops that pad it may go",
    )


def promise_options(arguments: Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in Promises._fields}


def add_scheduling_options(parser: ArgumentParser, proves: bool = False) -> None:
    add_promise_options(parser)
    add_unroll_options(parser)
    parser.add_argument(
        "--repair", action="store_true", help="also repair hazards in hand-written noreorder code"
    )
    parser.add_argument(
        "--verify", action="store_true", help="fail unless the result is proved equivalent"
    )
    if proves:
        parser.add_argument(
            "--no-prove", dest="prove", action="store_false",
            help="write each function's schedule without proving it first",
        )  # fmt: skip
    else:
        parser.add_argument(
            "--prove", action="store_true",
            help="leave a function as it came unless its schedule is proved equivalent",
        )  # fmt: skip
    parser.add_argument("--profile", metavar="FILE", help="branch counts from `pysched run --json`")


def scheduling_options(arguments: Namespace) -> dict[str, Any]:
    return {
        **promise_options(arguments),
        **unroll_options(arguments),
        "repair": arguments.repair,
        "verify": arguments.verify,
        "prove": arguments.prove,
        "profile": (common.read_json(arguments.profile) or {}) if arguments.profile else None,
    }


def run(arguments: Namespace) -> int:
    # `assemble` shares the options above, and may not need the scheduler.
    from pysched.api.outcome import Schedule
    from pysched.api.schedule import schedule

    outputs = batch.output_paths(arguments.inputs, arguments.output)
    options = {
        "target": cached_target(arguments.target, arguments.features),
        "level": arguments.level,
        "explain": arguments.explain,
        "debug": arguments.debug,
        "exact": arguments.exact,
        "progress": None if arguments.quiet else _show_progress,
        **scheduling_options(arguments),
        **common.reader_options(arguments),
    }

    def work(source: bytes, name: str) -> tuple[str, Schedule]:
        return name, schedule(source, name=name, **options)

    results = batch.each_file(arguments.inputs, work, arguments.jobs)
    for output, (name, result) in zip(outputs, results, strict=True):
        for remark in (*result.warnings, *result.explanations):
            print(remark, file=sys.stderr)
        common.write_output(output, result.data)
        if not arguments.quiet:
            print(f"{name}: {result.summary()}", file=sys.stderr)
        if arguments.exact is not None and not arguments.quiet:
            from pysched.passes.exact.search import summary

            print(f"{name}: {summary(result.exact)}", file=sys.stderr)
    return 0


def _show_progress(block: object, done: int, total: int) -> None:
    print(f"[{done}/{total}] {block}", file=sys.stderr)
