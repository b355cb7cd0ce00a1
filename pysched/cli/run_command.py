"""Execute a static program on Unicorn, and time the path that it takes on the model.

The program may make Linux's write and exit calls. Its output and exit status are passed on, and
the report goes to standard error.

example: pysched run --target r3000a game.elf --json profile.json
"""

import json
import sys
from argparse import ArgumentParser, Namespace
from typing import BinaryIO

from pysched.api.run import DEFAULT_LIMIT, Sink
from pysched.api.run import run as run_program
from pysched.cli.common import add_target_options, read_input, write_output
from pysched.report.console import terminal
from pysched.report.profile import LISTED, RunProgress, profile_report


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("program", help="a static ELF executable")
    add_target_options(parser)
    parser.add_argument(
        "--json", metavar="FILE",
        help="write the profile, which `schedule` and `place` take; - is standard output",
    )  # fmt: skip
    parser.add_argument("--html", metavar="FILE", help="write where the cycles go as a page")
    parser.add_argument(
        "--limit", type=int, default=DEFAULT_LIMIT, metavar="N",
        help=f"give up after N instructions (default {DEFAULT_LIMIT:,})",
    )  # fmt: skip
    parser.add_argument(
        "--top", type=int, default=LISTED, metavar="N",
        help=f"list N functions, stalls and hazards; 0 is all (default {LISTED})",
    )  # fmt: skip
    parser.add_argument("-q", "--quiet", action="store_true", help="print no report")


def run(arguments: Namespace) -> int:
    data, name = read_input(arguments.program)
    console = terminal(sys.stderr)
    with RunProgress(console, name, hidden=arguments.quiet) as progress:

        def sink(file: BinaryIO) -> Sink:
            def write(text: bytes) -> None:
                if file.isatty():
                    progress.step_aside(text)
                file.write(text)
                file.flush()

            return write

        output = sys.stderr if arguments.json == "-" else sys.stdout
        profile = run_program(
            data, arguments.target, features=arguments.features, limit=arguments.limit, name=name,
            stdout=sink(output.buffer), stderr=sink(sys.stderr.buffer), progress=progress.update,
            locality=bool(arguments.json),
        )  # fmt: skip
    if arguments.html:
        write_output(arguments.html, profile.to_html().encode(errors="replace"))
    if arguments.json:
        write_output(arguments.json, f"{json.dumps(profile.to_json(), indent=1)}\n".encode())
    if not arguments.quiet:
        console.print(profile_report(profile, arguments.top))
    return profile.exit_status or 0
