"""Print a folder whose `as` schedules and assembles every file of an existing build.

examples:
  mipsel-linux-gnu-gcc -B"$(pysched as-dir --target r3000a)" -march=r3000 -mfp32 -O2 -c game.c
  clang -fno-integrated-as -B"$(pysched as-dir --target rocket-rv32 --memory=plain)" -c game.c
"""

from argparse import ArgumentParser, Namespace

from pysched.api.as_dir import as_dir
from pysched.cli import common
from pysched.cli.schedule_command import add_scheduling_options, scheduling_options


def configure(parser: ArgumentParser) -> None:
    common.add_target_options(parser)
    parser.add_argument(
        "-O", dest="level", type=int, choices=range(4), default=2,
        help="the level of `pysched schedule`; 0 only assembles; default: 2",
    )  # fmt: skip
    parser.add_argument("--folder", help="default: one under ~/.cache/pysched")
    parser.add_argument(
        "--hand-written", action="store_true", help="also schedule files that no compiler wrote"
    )
    parser.add_argument(
        "--assembler", default="", metavar="PROGRAM",
        help="the GNU as for what pysched cannot assemble; default: the compiler's own",
    )  # fmt: skip
    parser.add_argument(
        "--log", default="", metavar="FILE", help="add a line for each file: what became of it"
    )
    add_scheduling_options(parser, proves=True)


def run(arguments: Namespace) -> int:
    folder = as_dir(
        arguments.target,
        features=arguments.features,
        level=arguments.level,
        folder=arguments.folder,
        hand_written=arguments.hand_written,
        assembler=arguments.assembler,
        log=arguments.log,
        **scheduling_options(arguments),
    )
    print(folder)
    return 0
