"""What library calls take as input: assembly text, its bytes, or a path."""

import os
from collections.abc import Iterable, Mapping

from pysched.disassembler import is_binary
from pysched.errors import Location, PyschedError
from pysched.hints import Any
from pysched.program.program import Program
from pysched.reader.read import read
from pysched.reader.whole_file import has_raw_words
from pysched.tables.target import Target

Source = str | bytes | os.PathLike[str]

_SUFFIXES = (".s", ".S", ".asm", ".o", ".a", ".elf", ".exe")


class FilePath(os.PathLike[str]):
    """Marks a string as a path, without the cost of importing pathlib."""

    def __init__(self, path: str) -> None:
        self.path = path

    def __fspath__(self) -> str:
        return self.path


def load(source: Source, name: str = "") -> tuple[bytes, str]:
    """Return the bytes of `source`, and its name in messages.

    A string is assembly text, unless it is one line that ends like a file's name.
    """
    if isinstance(source, bytes):
        return source, name or "<input>"
    if isinstance(source, str) and ("\n" in source or not source.endswith(_SUFFIXES)):
        return source.encode(errors="surrogateescape"), name or "<input>"
    path = os.fspath(source)
    try:
        with open(path, "rb") as file:
            return file.read(), name or path
    except OSError as error:
        raise PyschedError(f"cannot read it: {error.strerror}", Location(path)) from None


def parsed_json(data: bytes, name: str, advice: str = "") -> Any:
    import json

    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        place = Location(name, getattr(error, "lineno", 0), getattr(error, "colno", 0))
        cause = f"this is not JSON: {getattr(error, 'msg', error)}"
        raise PyschedError(cause, place, help=advice) from None


def read_program(
    source: Source,
    target: Target,
    name: str = "",
    include_paths: Iterable[str | os.PathLike[str]] = (),
    symbols: Mapping[str, int] | None = None,
) -> Program:
    data, name = load(source, name)
    if is_binary(data):
        hint = "`pysched disassemble` turns it into assembly"
        raise PyschedError("this is machine code, not assembly", Location(name), help=hint)
    program = read(target, data, name, [os.fspath(path) for path in include_paths], symbols)
    if has_raw_words(program):
        from pysched.reader.raw_words import decode_raw_words

        decode_raw_words(program)
    return program
