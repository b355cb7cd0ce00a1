"""Prove that AFTER computes what BEFORE does, with the same effects, and has no hazard.

Exit status: 0 if proved, 1 if they differ, 2 for bad input, and 3 if neither could be shown.

example: pysched verify --target r3000a game.s game.fast.s
"""

from __future__ import annotations

import sys

from pysched.api.verify import verify
from pysched.cli.common import (
    add_reader_options,
    add_target_options,
    read_input,
    read_sole_input,
    reader_options,
)
from pysched.cli.target_cache import cached_target
from pysched.errors import PyschedError
from pysched.hints import TYPE_CHECKING
from pysched.verifier.rules import MEMORY_MODELS
from pysched.verifier.verdict import DIFFERS, NOT_PROVED, PROVED

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

EXIT_STATUS = {PROVED: 0, DIFFERS: 1, NOT_PROVED: 3}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "before", metavar="BEFORE", help="the original; its own hazards are ignored"
    )
    parser.add_argument("after", metavar="AFTER", help="the changed file; - is standard input")
    add_target_options(parser)
    add_reader_options(parser)
    parser.add_argument(
        "--abi", action="store_true", help="the code follows the calling convention"
    )
    parser.add_argument(
        "--scratch", default="", metavar="REGISTERS", help="these are dead at exits and calls"
    )
    parser.add_argument(
        "--reserve", default="", metavar="REGISTERS", help="these are live at exits and calls"
    )
    parser.add_argument(
        "--memory", default="ordered", choices=MEMORY_MODELS,
        help="plain: no devices or volatile; noalias: also, pointer arguments don't alias",
    )  # fmt: skip
    parser.add_argument(
        "--inline-asm", action="store_true", help="inline assembly counts as ordinary code"
    )


def run(arguments: Namespace) -> int:
    if arguments.before == arguments.after == "-":
        raise PyschedError("only one of the two files can be standard input")
    before, before_name = read_sole_input(arguments.before)
    after, after_name = read_input(arguments.after)
    verdict = verify(
        before,
        after,
        target=cached_target(arguments.target, arguments.features),
        abi=arguments.abi,
        scratch=arguments.scratch,
        reserve=arguments.reserve,
        memory=arguments.memory,
        inline_asm=arguments.inline_asm,
        names=(before_name, after_name),
        **reader_options(arguments),
    )
    for diagnostic in verdict.diagnostics:
        print(diagnostic, file=sys.stderr)
    print(verdict.status)
    return EXIT_STATUS[verdict.status]
