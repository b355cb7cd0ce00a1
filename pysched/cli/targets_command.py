"""List the processors that --target takes by name.

example: pysched targets | grep RISC-V
"""

from argparse import ArgumentParser, Namespace

from pysched.tables.lookup import list_targets


def configure(parser: ArgumentParser) -> None:
    parser.epilog = "For one of your own, write --target path/to/file.py:ClassName."


def run(arguments: Namespace) -> int:
    targets = list_targets()
    width = max(map(len, targets))
    for name, processor in targets.items():
        summary = (processor.__doc__ or "").partition("\n")[0]
        print(f"{name:{width}}  {summary}")
    return 0
