"""Write an object file or an image.

examples:
  pysched assemble --target r3000a game.s -o game.o
  pysched assemble --target r3000a -j4 asm/*.s -o objects/
  pysched assemble --target r3000a -O2 --format psexe demo.s -o demo.exe
  pysched assemble --target rocket-rv32 -march=rv32imc --format bin --base 0x1000 rom.s -o rom
"""

from __future__ import annotations

import sys

from pysched.api.assemble import FORMATS, assemble
from pysched.assembler.object_file import ObjectFile
from pysched.cli import batch, common
from pysched.cli.schedule_command import add_scheduling_options, scheduling_options
from pysched.cli.target_cache import cached_target
from pysched.hints import TYPE_CHECKING
from pysched.tables.lookup import image_formats

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

SUFFIXES = {"elf": ".o", "bin": ".bin"} | {name: row[1] for name, row in image_formats().items()}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="IN.s", help="assembly; - is standard input")
    parser.add_argument(
        "-o", dest="output", required=True, metavar="OUT", help="a file, a folder, or - for stdout"
    )
    batch.add_jobs_option(parser)
    common.add_target_options(parser)
    parser.add_argument("--format", choices=FORMATS, default="elf")
    parser.add_argument(
        "--base", type=_address, metavar="ADDRESS", help="where a bin or a psexe is loaded"
    )
    parser.add_argument(
        "--entry", metavar="SYMBOL", help="where a psexe starts; default: _start, or main"
    )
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
    outputs = batch.output_paths(arguments.inputs, arguments.output, SUFFIXES[arguments.format])
    target = cached_target(arguments.target, arguments.features)
    options = {
        **{key: getattr(arguments, key) for key in ("format", "base", "entry", "level", "flags")},
        **scheduling_options(arguments),
        **common.reader_options(arguments),
    }

    def work(source: bytes, name: str) -> ObjectFile:
        return assemble(source, target, name=name, **options)

    results = batch.each_file(arguments.inputs, work, arguments.jobs)
    for output, result in zip(outputs, results, strict=True):
        for warning in result.warnings:
            print(warning, file=sys.stderr)
        common.write_output(output, result.data)
    return 0


def _address(text: str) -> int:
    try:
        return int(text, 0)
    except ValueError:
        raise common.bad_value(f"expected a number such as 0x80010000, not {text}") from None
