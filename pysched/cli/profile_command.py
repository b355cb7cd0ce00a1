"""Make one profile from traces, samples and other profiles of a program.

A trace has one hexadecimal address on each line, for every instruction in the order that they ran.
Samples have a count after each address, or need --samples. The report goes to standard error.

example: pysched profile game.elf level1.trace level2.trace -o profile.json
"""

import json
import os
import sys
from argparse import ArgumentParser, Namespace

from pysched.api.gather import DEFAULT_PERIOD, profile
from pysched.cli.common import read_input, write_output
from pysched.report.console import terminal
from pysched.report.profile import LISTED, ReadingProgress, profile_report


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("program", help="the ELF executable that ran")
    add("inputs", nargs="+", metavar="TRACE", help="addresses or a profile; - is standard input")
    add("-o", dest="output", default="-", metavar="FILE", help="default: standard output")
    add("--target", help="the model that times it (default: the built-in one that suits it best)")
    add("--features", default="", metavar="+A,-B", help="switch features")
    add("--samples", action="store_true", help="each address is one sample")
    add(
        "--period", type=float, default=DEFAULT_PERIOD, metavar="CYCLES",
        help=f"from one sample to the next (default {DEFAULT_PERIOD})",
    )  # fmt: skip
    add("--column", type=int, metavar="N", help="the address is the Nth field; ignore the others")
    add("--html", metavar="FILE", help="write where the cycles go as a page")
    add(
        "--top",
        type=int,
        default=LISTED,
        metavar="N",
        help=f"list N functions and stalls; 0 is all (default {LISTED})",
    )
    add("-q", "--quiet", action="store_true", help="print no report and no bar")


def run(arguments: Namespace) -> int:
    data, name = read_input(arguments.program)
    console, paths = terminal(sys.stderr), arguments.inputs
    total = sum(map(os.path.getsize, paths)) if all(map(os.path.isfile, paths)) else None
    with ReadingProgress(console, total, hidden=arguments.quiet) as progress:
        result = profile(
            data, *(sys.stdin.buffer if path == "-" else path for path in paths), name=name,
            target=arguments.target, features=arguments.features, samples=arguments.samples,
            period=arguments.period, column=arguments.column, progress=progress.update,
        )  # fmt: skip
    if arguments.html:
        write_output(arguments.html, result.to_html().encode(errors="replace"))
    write_output(arguments.output, f"{json.dumps(result.to_json(), indent=1)}\n".encode())
    for warning in result.warnings:
        print(warning, file=sys.stderr)
    if not arguments.quiet:
        console.print(profile_report(result, arguments.top))
    return 0
