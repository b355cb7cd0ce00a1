"""`pysched.assemble`: from assembly to an object file or an image."""

import os
from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Any

from pysched.api.source import Source, load
from pysched.assembler.elf_writer import ElfFile
from pysched.assembler.object_file import ObjectFile
from pysched.assembler.steps import build_object
from pysched.errors import AssemblyError, Diagnostic, PyschedError
from pysched.isa.objects import ObjectFormat
from pysched.reader.read import read
from pysched.tables.formats import object_format
from pysched.tables.lookup import TargetLike, image_formats, load_target

FORMATS = ("elf", "bin", *image_formats())
BYTE_ORDER_MARK = b"\xef\xbb\xbf"


def assemble(
    source: Source,
    target: TargetLike,
    *,
    features: str = "",
    format: str = "elf",
    base: int | None = None,
    entry: str | None = None,
    level: int = 0,
    flags: str | Iterable[str] = (),
    name: str = "",
    include_paths: Iterable[str | os.PathLike[str]] = (),
    symbols: Mapping[str, int] | None = None,
    **scheduling: Any,
) -> ObjectFile:
    """Assemble `source`, which is text, bytes or a path.

    `format` is "elf" for a relocatable object, "bin" for a flat image at `base`, or a target's own,
    such as "psexe", for an executable that starts at `entry`. `flags` are those of GNU as, such as
    `"-EB -G0"` or `"-march=rv32imc"`. A `level` above 0 schedules first, and further keywords go
    to `pysched.schedule`.
    """
    _check_options(format, base, entry, level)
    loaded = load_target(target, features)
    words = flags.split() if isinstance(flags, str) else list(flags)
    facts = object_format(loaded, words)
    _check_format(facts, format)
    text, name = load(source, name)
    folders = [os.fspath(folder) for folder in include_paths]
    words = facts.implied_flags(text) + words
    if format != "elf" and facts.small_data:
        words.insert(0, "-G0")  # unless asked to, an image does not rely on the global pointer

    def build(text: bytes) -> ElfFile:
        fresh = object_format(loaded, words)
        modes = " ".join(fresh.modes)
        program = read(loaded, text, name, folders, symbols, modes, fresh.small_data, fresh.expand)
        return build_object(program, fresh, folders, is_final=format != "elf")

    warnings: list[Diagnostic] = []
    if level:
        from pysched.api.schedule import schedule

        # On the first line, so that messages keep their line numbers.
        preamble = "".join(f"{each}; " for each in facts.preamble.values() if each).encode()
        scheduled = schedule(
            preamble + text.removeprefix(BYTE_ORDER_MARK), target=loaded, level=level, name=name,
            include_paths=folders, symbols=symbols, debug=facts.lists_source_lines,
            **scheduling,
        )  # fmt: skip
        warnings = scheduled.warnings
        try:
            elf = build(scheduled.data)
        except AssemblyError:
            build(text)  # the same fault, at the line where the user has it
            raise
    else:
        elf = build(text)
    result = ObjectFile(elf, warnings + elf.unit.warnings)
    if format == "elf":
        result.data = bytes(elf)
        return result
    from pysched.assembler.link import Linker

    header = None if format == "bin" else import_module(image_formats()[format][2])
    image = Linker(elf, (header.BASE if header else 0) if base is None else base)
    result.placed = image.sections, image.symbols
    result.data = header.write(image.flat(), entry) if header else bytes(image.data)
    return result


def _check_options(format: str, base: int | None, entry: str | None, level: int) -> None:
    if format not in FORMATS:
        raise PyschedError(f"unknown format {format}", help=f"choose from: {', '.join(FORMATS)}")
    if base is not None and format == "elf":
        raise PyschedError("an object has no base address", help="add --format bin, or link it")
    if entry is not None and format not in image_formats():
        raise PyschedError(f"only a {' or a '.join(image_formats())} has an entry point")
    if level not in (0, 1, 2, 3):
        raise PyschedError(f"the level is 0, 1, 2 or 3, not {level}")


def _check_format(facts: ObjectFormat, format: str) -> None:
    if format in image_formats() and format not in facts.image_formats:
        raise PyschedError(f"a {format} is not for this target, or this byte order")
