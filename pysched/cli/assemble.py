"""Write an object file or an image.

examples:
  pysched assemble --target r3000a game.s -o game.o
  pysched assemble --target r3000a -O2 --format psexe demo.s -o demo.exe
  pysched assemble --target rocket-rv32 -march=rv32imc --format bin --base 0x1000 rom.s -o rom
"""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from pysched.api.assemble import FORMATS, assemble
from pysched.cli import common
from pysched.cli.schedule import add_scheduling_options, scheduling_options


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("input", metavar="IN.s", help="assembly; - is standard input")
    parser.add_argument(
        "-o", dest="output", required=True, metavar="OUT", help="- is standard output"
    )
    common.add_target_options(parser)
    parser.add_argument("--format", choices=FORMATS, default="elf")
    parser.add_argument("--base", type=_address, metavar="ADDRESS", help="of a bin or a psexe")
    parser.add_argument("--entry", metavar="SYMBOL", help="of a psexe; default: _start, or main")
    parser.add_argument(
        "-O", dest="level", type=int, choices=range(4), default=0,
        help="schedule first, at this level of `pysched schedule`; 0 (the default) does not",
    )  # fmt: skip
    group = parser.add_argument_group("flags of GNU as")
    for flag, examples in {
        "-m": "-march=rv64gc, -mabi=lp64d, -mno-relax, -msoft-float",
        "-E": "-EB or -EL",
        "-G": "-G0: the largest object that is reached through the global pointer",
        "-K": "-KPIC",
        "-f": "-fpic",
    }.items():
        group.add_argument(
            flag, dest="flags", action="append", default=[], type=flag.__add__, metavar="...",
            help=examples,
        )  # fmt: skip
    add_scheduling_options(parser)
    common.add_reader_options(parser)


def run(arguments: Namespace) -> int:
    source, name = common.read_input(arguments.input)
    result = assemble(
        source,
        name=name,
        target=arguments.target,
        features=arguments.features,
        format=arguments.format,
        base=arguments.base,
        entry=arguments.entry,
        level=arguments.level,
        flags=arguments.flags,
        **scheduling_options(arguments),
        **common.reader_options(arguments),
    )
    for warning in result.warnings:
        print(warning, file=sys.stderr)
    common.write_output(arguments.output, result.data)
    return 0


def _address(text: str) -> int:
    try:
        return int(text, 0)
    except ValueError:
        raise ArgumentTypeError(f"expected a number such as 0x80010000, not {text}") from None
