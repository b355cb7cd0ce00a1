"""Explain where the cycles of each function and loop go, in assembly, an object or an executable.

examples: pysched analyze --target r3000a game.s --function draw
          pysched analyze --target rocket-rv64 --target sifive-u74 fir.s
          pysched analyze --target rocket-rv32 fir.s --html report.html
"""

import os
import sys
from argparse import ArgumentParser, Namespace

from pysched.api.analyze import DEFAULT_ITERATIONS, analyze
from pysched.api.source import FilePath
from pysched.cli.common import add_reader_options, read_sole_input, reader_options, write_output
from pysched.errors import Location, PyschedError


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("input", nargs="?", help="the file; - is standard input")
    add("--target", action="append", required=True, help="a processor; give two to compare them")
    add("--features", action="append", metavar="+A,-B", help="once, or once for each target")
    add("--function", action="append", default=[], metavar="NAME", help="look only at this one")
    add("--all", action="store_true", help="print every timeline, however many")
    add("--schedule", action="store_true", help="compare with the output of `schedule`")
    add("--after", type=FilePath, metavar="FILE", help="compare with this version of the code")
    add("--block", action="store_true", help="take the input as one basic block, like llvm-mca")
    add("--iterations", type=int, metavar="N", help=f"of --block (default {DEFAULT_ITERATIONS})")
    add("--json", nargs="?", const="-", metavar="FILE", help="write JSON, by default to stdout")
    add(
        "--html", nargs="?", const="-", metavar="FILE",
        help="write a self-contained page; with nothing else to compare, it implies --schedule",
    )  # fmt: skip
    add_reader_options(parser)


def run(arguments: Namespace) -> int:
    _settle_paths(arguments)
    features = arguments.features or [""]
    has_comparison = len(arguments.target) > 1 or arguments.after is not None
    data, name = read_sole_input(arguments.input)
    analysis = analyze(
        data,
        arguments.target,
        features=features[0] if len(features) == 1 else features,
        after=arguments.after,
        schedule=arguments.schedule or (arguments.html is not None and not has_comparison),
        block=arguments.block,
        iterations=arguments.iterations,
        functions=arguments.function,
        name=name,
        **reader_options(arguments),
    )
    if arguments.json:
        import json

        write_output(arguments.json, f"{json.dumps(analysis.to_json())}\n".encode())
    if arguments.html:
        write_output(arguments.html, analysis.to_html().encode(errors="replace"))
    if not arguments.json and not arguments.html:
        from pysched.report.analysis import analysis_report
        from pysched.report.console import terminal

        everything = arguments.all or bool(arguments.function) or arguments.block
        terminal(sys.stdout).print(analysis_report(analysis, everything))
    return 0


def _settle_paths(arguments: Namespace) -> None:
    """In `--json game.s` with no other file, game.s is the input."""
    for option in ("json", "html"):
        if arguments.input is None and getattr(arguments, option) not in (None, "-"):
            arguments.input = getattr(arguments, option)
            setattr(arguments, option, "-")
    if arguments.input is None:
        raise PyschedError("name the file to analyse", help="- is standard input")
    if arguments.json and arguments.json == arguments.html:
        raise PyschedError("--json and --html need different files")
    inputs = {os.path.realpath(path) for path in (arguments.input, arguments.after) if path}
    for path in (arguments.json, arguments.html):
        if path not in (None, "-") and os.path.realpath(path) in inputs:
            raise PyschedError("the report would overwrite the input", Location(path))
