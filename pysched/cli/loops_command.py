"""Report each loop's trip count, recurrences and bounds, with advice on unrolling it.

examples:
  pysched loops --target rocket-rv32 filter.s
  pysched loops --target r3000a game.exe
  pysched loops --target r3000a game.s --annotate -o game.marked.s
"""

from __future__ import annotations

from pysched.api.loop_advice import loops
from pysched.cli import common
from pysched.cli.schedule_command import add_promise_options, promise_options
from pysched.cli.target_cache import cached_target
from pysched.cli.unroll_options import add_unroll_options, unroll_options
from pysched.disassembler import is_binary
from pysched.errors import Location, PyschedError
from pysched.hints import TYPE_CHECKING

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "input", metavar="FILE", help="assembly, an object or an executable; - is standard input"
    )
    parser.add_argument("-o", dest="output", default="-", metavar="OUT", help="default: -")
    common.add_target_options(parser)
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="write the report as JSON")
    form.add_argument(
        "--annotate", action="store_true", help="write the assembly, with the advice as pragmas"
    )
    add_unroll_options(parser, growth=False)
    add_promise_options(parser)
    common.add_reader_options(parser)


def run(arguments: Namespace) -> int:
    source, name = common.read_sole_input(arguments.input)
    if arguments.annotate and is_binary(source):
        hint = "`pysched disassemble` turns it into assembly"
        raise PyschedError("machine code cannot be annotated", Location(name), help=hint)
    result = loops(
        source,
        name=name,
        target=cached_target(arguments.target, arguments.features),
        **unroll_options(arguments),
        **promise_options(arguments),
        **common.reader_options(arguments),
    )
    if arguments.annotate:
        common.write_output(arguments.output, result.annotated)
        return 0
    if arguments.json:
        import json

        text = json.dumps(result.to_json(), indent=1)
    else:
        text = str(result)
    common.write_output(arguments.output, f"{text}\n".encode(errors="surrogateescape"))
    return 0
