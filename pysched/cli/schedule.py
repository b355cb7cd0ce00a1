"""Make assembly faster and free of hazards.

examples:
  pysched schedule --target r3000a game.s -o game.fast.s
  gcc -O2 -S -o - game.c | pysched schedule --target rocket-rv32 - -o game.s
"""

import sys
from argparse import ArgumentParser, Namespace
from typing import Any

from pysched.cli import common
from pysched.cli.unrolling import add_unroll_options, unroll_options
from pysched.flow.pragmas import MEMORY_MODELS


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("input", metavar="IN.s", help="assembly; - is standard input")
    parser.add_argument("-o", dest="output", default="-", metavar="OUT.s", help="default: -")
    common.add_target_options(parser)
    parser.add_argument(
        "-O", dest="level", type=int, choices=range(4), default=2,
        help="0 closes hazards, 1 schedules blocks, 2 (the default) functions, 3 also unrolls",
    )  # fmt: skip
    add_scheduling_options(parser)
    common.add_reader_options(parser)
    parser.add_argument("--explain", action="store_true", help="list each nop and stall left")
    parser.add_argument(
        "--exact", type=float, nargs="?", metavar="SECONDS",
        help="search for optimal orders with CP-SAT, for 10 seconds or --exact=SECONDS",
    )  # fmt: skip
    parser.add_argument("-q", "--quiet", action="store_true", help="print no summary")


def add_promise_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("promises about the code")
    group.add_argument("--abi", action="store_true", help="it follows the ABI, and fixes no register")
    group.add_argument("--scratch", default="", metavar="REGISTERS", help="dead at exits and calls")
    group.add_argument("--reserve", default="", metavar="REGISTERS", help="never rename into these")
    group.add_argument(
        "--memory", choices=MEMORY_MODELS, default="ordered",
        help="plain: no devices or volatile; noalias: also, different base pointers don't overlap",
    )  # fmt: skip


def promise_options(arguments: Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in ("abi", "scratch", "reserve", "memory")}


def add_scheduling_options(parser: ArgumentParser) -> None:
    add_promise_options(parser)
    add_unroll_options(parser)
    parser.add_argument(
        "--repair", action="store_true", help="also repair hazards in hand-written noreorder code"
    )
    parser.add_argument("--verify", action="store_true", help="fail unless the result is proved")
    parser.add_argument("--profile", metavar="FILE", help="branch counts from `pysched run --json`")


def scheduling_options(arguments: Namespace) -> dict[str, Any]:
    return {
        **promise_options(arguments),
        **unroll_options(arguments),
        "repair": arguments.repair,
        "verify": arguments.verify,
        "profile": arguments.profile and common.read_json(arguments.profile),
    }


def run(arguments: Namespace) -> int:
    from pysched.api.schedule import schedule  # `assemble` shares the options, and may not need it

    source, name = common.read_input(arguments.input)
    result = schedule(
        source,
        name=name,
        target=arguments.target,
        features=arguments.features,
        level=arguments.level,
        explain=arguments.explain,
        exact=arguments.exact,
        progress=None if arguments.quiet else _show_progress,
        **scheduling_options(arguments),
        **common.reader_options(arguments),
    )
    for remark in (*result.warnings, *result.explanations):
        print(remark, file=sys.stderr)
    common.write_output(arguments.output, result.data)
    if not arguments.quiet:
        print(f"{name}: {result.summary()}", file=sys.stderr)
        if arguments.exact is not None:
            from pysched.passes.exact import summary

            print(f"{name}: {summary(result.exact)}", file=sys.stderr)
    return 0


def _show_progress(block: object, done: int, total: int) -> None:
    print(f"[{done}/{total}] {block}", file=sys.stderr)
