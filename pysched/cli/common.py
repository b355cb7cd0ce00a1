"""Options and file handling that commands share."""

from __future__ import annotations

import os
import sys

from pysched.api.source import FilePath, load, parsed_json
from pysched.errors import Location, PyschedError
from pysched.hints import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

# Large pages halve the page faults of these files. The arrays of larger ones outweigh the rest,
# and get large pages of their own.
LARGE_FILE = range(1 << 19, 1 << 23)
MEMORY_PER_BYTE = 48


def add_target_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--target",
        required=True,
        help="a name from `pysched targets`, path/to/file.py:ClassName, or model.json",
    )
    parser.add_argument("--features", default="", metavar="+A,-B", help="switch features")


def add_reader_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-I", dest="include_paths", action="append", default=[], metavar="FOLDER",
        help="look here for .include files",
    )  # fmt: skip
    parser.add_argument(
        "--defsym", action="append", default=[], type=_definition, metavar="NAME=VALUE",
        help="define a symbol, as GNU as does",
    )  # fmt: skip


def reader_options(arguments: Namespace) -> dict[str, Any]:
    return {"include_paths": arguments.include_paths, "symbols": dict(arguments.defsym)}


def read_input(path: str) -> tuple[bytes, str]:
    """Return the bytes at `path`, where `-` is standard input, and its name in messages."""
    return (sys.stdin.buffer.read(), "<stdin>") if path == "-" else load(FilePath(path))


def read_sole_input(path: str) -> tuple[bytes, str]:
    """Like `read_input`, for a process that works on this one file and then ends."""
    data, name = read_input(path)
    if len(data) in LARGE_FILE:
        from pysched.cli.heap import keep_in_large_pages

        keep_in_large_pages(MEMORY_PER_BYTE * len(data))
    return data, name


def read_json(path: str) -> Any:
    return parsed_json(*read_input(path))


def write_output(path: str, data: bytes) -> None:
    """Replace the file at `path` in one step, so that no failure leaves half of it."""
    if path == "-":
        sys.stdout.buffer.write(data)
        return
    exists = os.path.exists(path)
    is_device = exists and not os.path.isfile(path)
    destination = path if is_device else os.path.realpath(path)
    draft = path if is_device else f"{destination}.{os.urandom(4).hex()}.part"
    try:
        with open(draft, "wb") as file:
            file.write(data)
        if not is_device:
            if exists:
                os.chmod(draft, os.stat(destination).st_mode)
            os.replace(draft, destination)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise PyschedError(f"cannot write it: {error.strerror}", Location(path)) from None
    finally:
        if not is_device and os.path.exists(draft):
            os.unlink(draft)


def bad_value(message: str) -> Exception:
    """Return the error for an option's `type` to raise."""
    from argparse import ArgumentTypeError

    return ArgumentTypeError(message)


def _definition(text: str) -> tuple[str, int]:
    name, _, value = text.partition("=")
    try:
        return name, int(value, 0)
    except ValueError:
        raise bad_value(f"expected NAME=NUMBER, not {text}") from None
