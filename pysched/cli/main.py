"""The `pysched` command."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from pysched import __version__
from pysched.cli.leaving import leave
from pysched.cli.plain_options import NotPlainError, PlainParser
from pysched.errors import Location, PyschedError
from pysched.hints import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from argparse import ArgumentParser

BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141

COMMANDS = {
    "schedule": "make assembly faster and free of hazards",
    "check": "report hazards, and instructions that the processor lacks",
    "verify": "prove that two files are equivalent",
    "analyze": "explain where the cycles go",
    "loops": "report loops, their trip counts and unroll advice",
    "run": "execute a program, and time it on the model",
    "profile": "make a profile from traces or samples, or merge profiles",
    "place": "order functions for the cache, and fill fast memory",
    "assemble": "write an object file or an image",
    "disassemble": "turn machine code into assembly",
    "as-dir": "make a drop-in `as` for an existing build, and print its folder",
    "model": "print, save or export a processor model",
    "fit": "write a processor model, from a simulator, a board or llvm-mca",
    "targets": "list the processors",
}
# A build may run these for each file, so they start without argparse.
FOR_EACH_FILE = ("schedule", "check", "assemble", "verify", "loops")


def main(words: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. With no `words`, be the process, and end it."""
    gc.set_threshold(200_000)  # loading a target makes many objects, and no garbage
    if words is None:
        leave(main(sys.argv[1:]))
    try:
        status = _dispatch(words)
        sys.stdout.flush()
    except PyschedError as error:
        print(error, file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return PIPE_CLOSED
    except (MemoryError, OSError) as error:
        cause = "out of memory" if isinstance(error, MemoryError) else error.strerror or str(error)
        print(
            PyschedError(cause, Location(getattr(error, "filename", None) or "pysched")),
            file=sys.stderr,
        )
        _discard_output()
        return BAD_INPUT
    return status


def _discard_output() -> None:
    """Python flushes stdout again on its way out, which would fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _dispatch(words: Sequence[str]) -> int:
    if not words or words[0] not in COMMANDS:
        _overview().parse_args(words)
        return BAD_INPUT
    # Only the chosen command is imported, to keep start-up short.
    command = import_module(f"pysched.cli.{words[0].replace('-', '_')}_command")
    status: int = command.run(_arguments(command, words[0], _joined(words[1:])))
    return status


def _arguments(command: Any, name: str, words: list[str]) -> object:
    if name in FOR_EACH_FILE:
        try:
            command.configure(plain := PlainParser())
            return plain.parse_args(words)
        except NotPlainError:
            pass
    import argparse

    parser = argparse.ArgumentParser(
        prog=f"pysched {name}",
        description=command.__doc__,
        # Asking the terminal for its width would cost every run three milliseconds of imports.
        formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, width=100),
    )
    command.configure(parser)
    return parser.parse_args(words)


def _joined(words: Sequence[str]) -> list[str]:
    """argparse would take the `-m` of `--features -m` for an option, and a file for seconds."""
    joined: list[str] = []
    for word in words:
        if joined and joined[-1] == "--features":
            joined[-1] += f"={word}"
        else:
            joined.append("--exact=10" if word == "--exact" else word)
    return joined


def _overview() -> "ArgumentParser":
    from argparse import ArgumentParser

    parser = ArgumentParser(
        prog="pysched",
        description="An assembler and instruction scheduler for in-order processors.",
        epilog="example: pysched schedule --target TARGET game.s -o game.fast.s",
    )
    parser.add_argument("--version", action="version", version=f"pysched {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser
