"""Write a processor's model, by timing small programs on a simulator or a board, or on llvm-mca.

The command is run without a shell. It executes {elf}, and prints its cycles on its last line.
The model is then checked on random sequences, and the report goes to standard error.

example: pysched fit --isa ISA --run './simulate {elf}' --name MyCore -o mycore.py
"""

import os
import sys
from argparse import ArgumentParser, Namespace

from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from pysched.cli.common import read_input, write_output
from pysched.errors import Location, PyschedError
from pysched.fitting.fit_call import LISTED, MEMORY, SEQUENCES, TIMEOUT, fit
from pysched.report.console import terminal


def configure(parser: ArgumentParser) -> None:
    def number(text: str) -> int:
        return int(text, 0)

    add = parser.add_argument
    add("--isa", help="an instruction set with its extensions, or a target to derive from")
    add("--features", default="", metavar="+A,-B", help="switch features")
    add("--run", dest="simulator", metavar="COMMAND", help="executes {elf} and prints its cycles")
    add("--llvm", metavar="CPU", help="fit to llvm-mca's model of this processor instead")
    add("--check", metavar="MODEL", help="fit nothing, and only check this target")
    add("--name", default="Fitted", help="of the model's class (default Fitted)")
    add("-o", dest="output", metavar="FILE", help="where the model goes (default: standard output)")
    add("--address", type=number, help="where programs are loaded, and start")
    add("--ending", metavar="FILE", help="assembly that ends a program, in place of Linux's exit")
    add("--memory", type=number, default=MEMORY, metavar="BYTES",
        help=f"the most that a search for caches may sweep (default {MEMORY})")  # fmt: skip
    add("-j", "--jobs", type=int, default=1, metavar="N", help="run N programs at once")
    add("--timeout", type=float, default=TIMEOUT, metavar="SECONDS",
        help=f"for one run (default {TIMEOUT:g})")  # fmt: skip
    add("--cache", metavar="FOLDER", help="keep the counts here, also after the fit has finished")
    add("--sequences", type=int, default=SEQUENCES, metavar="N",
        help=f"check on N random sequences (default {SEQUENCES})")  # fmt: skip
    add("--top", type=int, default=LISTED, metavar="N",
        help=f"list N that the model does not explain; 0 is all (default {LISTED})")  # fmt: skip


def run(arguments: Namespace) -> int:
    output = arguments.output or "-"
    if arguments.check and arguments.output:
        raise PyschedError("--check writes no model, so it takes no -o")
    if not os.path.isdir(os.path.dirname(output) or "."):  # before minutes of work
        raise PyschedError("cannot write it: no such folder", Location(output))
    ending = arguments.ending and read_input(arguments.ending)[0].decode("utf-8-sig", "replace")
    names = "llvm check name features address memory sequences jobs timeout cache".split()
    console = terminal(sys.stderr)
    columns = SpinnerColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_interactive
    ) as bar:
        task = bar.add_task("starting", total=None)
        result = fit(
            arguments.isa, arguments.simulator, ending=ending,
            progress=lambda stage, runs: bar.update(task, description=f"{stage}: {runs:,} runs"),
            **{name: getattr(arguments, name) for name in names},
        )  # fmt: skip
    if result.source:
        write_output(output, result.source.encode())
    print(result.report(max(arguments.top, 0)), file=sys.stderr)
    return 0
