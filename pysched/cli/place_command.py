"""Order a program's functions against the instruction cache, and fill its fast memory.

It writes a file for the next link, and reports on standard error. With --fast-memory, two more go
beside OUT, with its suffix replaced: .fast.ld for the linker, and .fast.c with the start-up copy.

example: pysched place --target r3000a game.elf --profile profile.json --format ld -o order.ld
"""

import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from pysched.api.place import place
from pysched.cli.common import add_target_options, read_input, write_output
from pysched.errors import Location, PyschedError
from pysched.report.console import terminal
from pysched.report.placed import placement_report
from pysched.report.profile import LISTED


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("program", help="an ELF executable, compiled with -ffunction-sections")
    add_target_options(parser)
    add("--profile", required=True, metavar="FILE", help="from `run --json` or `pysched profile`")
    add("-o", dest="output", default="-", metavar="OUT", help="default: standard output")
    add(
        "--format", choices=("names", "ld"), default="names",
        help="names, with numbers for bytes to skip (the default), or a linker script to INCLUDE",
    )  # fmt: skip
    add(
        "--padding",
        type=_size,
        metavar="BYTES",
        help="the most to add in all (default: the instruction cache's size)",
    )
    add("--map", metavar="FILE", help="the linker's map of the program, which shows what can move")
    add(
        "--fast-memory", type=_span, metavar="ADDRESS:SIZE",
        help="promise that this memory is free, and that no DMA needs what goes there",
    )  # fmt: skip
    add(
        "--fast-stack", action="append", default=[], metavar="FUNCTION[:BYTES]",
        help="keep room in it for this function's stack, whose depth you may promise",
    )  # fmt: skip
    add(
        "--regions", type=lambda text: tuple(text.split(":")), metavar="FAST:CODE",
        help="if the linker script has MEMORY regions: those of the fast memory and of the code",
    )  # fmt: skip
    add("--html", metavar="FILE", help="write the profile and the cache's conflicts as a page")
    add(
        "--top",
        type=int,
        default=LISTED,
        metavar="N",
        help=f"list N of each thing; 0 is all (default {LISTED})",
    )
    add("-q", "--quiet", action="store_true", help="print only warnings")


def run(arguments: Namespace) -> int:
    if arguments.fast_memory and arguments.output == "-":
        raise PyschedError("--fast-memory writes several files", help="name the first with -o")
    data, name = read_input(arguments.program)
    placed = place(
        data, arguments.target, profile=arguments.profile, features=arguments.features, name=name,
        padding=arguments.padding, link_map=arguments.map, fast_memory=arguments.fast_memory,
        fast_stack=arguments.fast_stack, regions=arguments.regions,
    )  # fmt: skip
    files = {arguments.html: placed.to_html()} if arguments.html else {}
    if placed.fast:
        stem = os.path.splitext(arguments.output)[0]
        files |= {f"{stem}.fast.ld": placed.fast_ld(), f"{stem}.fast.c": placed.fast_start_up()}
    files[arguments.output] = placed.to_ld() if arguments.format == "ld" else placed.to_names()
    for path in files:  # so that none is written unless all can be
        if not os.path.isdir(os.path.dirname(path) or "."):
            raise PyschedError("cannot write it: No such file or directory", Location(path))
    for path, text in files.items():
        write_output(path, text.encode(errors="replace"))
    sys.stdout.flush()
    for warning in placed.warnings:
        if warning.severity != "note" or not arguments.quiet:
            print(warning, file=sys.stderr)
    if not arguments.quiet:
        terminal(sys.stderr).print(placement_report(placed, arguments.top))
    return 0


def _size(text: str) -> int:
    scale = {"K": 1 << 10, "M": 1 << 20}.get(text[-1:].upper())
    try:
        return int(text[:-1], 0) * scale if scale else int(text, 0)
    except ValueError:
        raise ArgumentTypeError(
            f"expected a number such as 1024, 0x400 or 1K, not {text}"
        ) from None


def _span(text: str) -> tuple[int, int]:
    address, colon, size = text.partition(":")
    if not colon:
        raise ArgumentTypeError(f"expected ADDRESS:SIZE, such as 0x1f800000:1024, not {text}")
    return _size(address), _size(size)
