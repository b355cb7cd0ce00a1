"""Turn an object, an archive, an executable or a flat image into assembly.

examples:
  pysched disassemble --target r3000a game.exe -o game.s
  pysched disassemble --target rocket-rv32 --base 0x1000 rom.bin
"""

from argparse import ArgumentParser, Namespace

from pysched.api.disassemble import disassemble
from pysched.cli.common import add_target_options, read_sole_input, write_output


def configure(parser: ArgumentParser) -> None:
    add_target_options(parser)
    parser.add_argument("input", help="ELF, archive, PS-EXE or flat image; - is standard input")
    parser.add_argument("-o", dest="output", default="-", metavar="FILE", help="write it here")
    parser.add_argument("--base", type=address, help="the input is a flat image at this address")
    parser.add_argument("--big-endian", action="store_true", help="the flat image is big-endian")
    parser.add_argument(
        "--all", dest="everything", action="store_true",
        help="decode all of a PS-EXE, even what looks like data",
    )  # fmt: skip


def run(arguments: Namespace) -> int:
    data, name = read_sole_input(arguments.input)
    text = disassemble(
        data,
        target=arguments.target,
        features=arguments.features,
        base=arguments.base,
        big_endian=arguments.big_endian,
        everything=arguments.everything,
        name=name,
    )
    write_output(arguments.output, text.encode())
    return 0


def address(text: str) -> int:
    return int(text, 0)
