"""Print a processor model's tables, save it as JSON, or export it to LLVM.

example: pysched model rocket-rv64 --json -o mine.json
"""

import sys
from argparse import ArgumentParser, Namespace

from pysched.api.model import model_json, model_tablegen, model_tables
from pysched.cli.common import write_output
from pysched.errors import Diagnostic


def configure(parser: ArgumentParser) -> None:
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument(
        "name", nargs="?", metavar="TARGET",
        help="a name from `pysched targets`, path/to/file.py:ClassName, or model.json",
    )  # fmt: skip
    target.add_argument("--target", help="the same, as other commands spell it")
    parser.add_argument("--features", default="", metavar="+A,-B", help="switch features")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="write what --target FILE.json loads")
    form.add_argument("--tablegen", action="store_true", help="write an LLVM scheduling model")
    form.add_argument("--banks", action="store_true", help="print the register bank rules")
    parser.add_argument("-o", "--output", default="-", metavar="FILE", help="default: stdout")


def run(arguments: Namespace) -> int:
    target = arguments.target if arguments.name is None else arguments.name
    if arguments.tablegen:
        text, omitted = model_tablegen(target, arguments.features)
        for each in omitted:
            print(Diagnostic("warning", f"LLVM cannot express {each}"), file=sys.stderr)
    elif arguments.banks:
        from pysched.kernel.machine import model_banks

        text = model_banks(target, arguments.features)
    else:
        text = (model_json if arguments.json else model_tables)(target, arguments.features)
    write_output(arguments.output, f"{text.rstrip()}\n".encode(errors="replace"))
    return 0
