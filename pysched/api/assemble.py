"""`pysched.assemble`: from assembly to an object file or an image."""

import os
from collections.abc import Iterable, Mapping
from importlib import import_module

from pysched.api.source import Source, load, read_program
from pysched.assembler.elf_writer import ElfFile
from pysched.assembler.object_file import ObjectFile
from pysched.assembler.steps import build_object
from pysched.errors import AssemblyError, Diagnostic, PyschedError
from pysched.hints import Any
from pysched.isa.objects import ObjectFormat
from pysched.program.program import Program
from pysched.reader.read import read
from pysched.tables.formats import object_format
from pysched.tables.lookup import TargetLike, image_formats, load_target
from pysched.tables.target import Target

FORMATS = ("elf", "bin", *image_formats())
BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class Translation:
    """One file under these flags of GNU as. If it `is_final`, no linker will see the result."""

    def __init__(
        self,
        target: Target,
        text: bytes,
        name: str,
        flags: list[str],
        include_paths: Iterable[str | os.PathLike[str]] = (),
        symbols: Mapping[str, int] | None = None,
        is_final: bool = False,
    ) -> None:
        self.target, self.name, self.symbols, self.is_final = target, name, symbols, is_final
        self.folders = [os.fspath(folder) for folder in include_paths]
        self.facts = object_format(target, flags)
        self.text = self.facts.mend(text.removeprefix(BYTE_ORDER_MARK))
        self.flags = self.facts.implied_flags(text) + flags
        if is_final and self.facts.small_data:
            self.flags.insert(0, "-G0")  # unless asked to, an image does without a global pointer
        self.preamble = [each.encode() for each in self.facts.preamble.values() if each]

    def program(self) -> Program:
        """Return the file as the scheduler sees it."""
        return read_program(
            self._with_preamble(), self.target, self.name, self.folders, self.symbols
        )

    def schedule(self, level: int, **options: Any) -> tuple[bytes, list[Diagnostic]]:
        """Return text that any assembler takes with the same flags, and the warnings."""
        from pysched.api.schedule import schedule

        scheduled = schedule(
            self._with_preamble(), target=self.target, level=level, name=self.name,
            include_paths=self.folders, symbols=self.symbols, debug=self.facts.lists_source_lines,
            **options,
        )  # fmt: skip
        text = scheduled.data
        for directive in self.preamble:
            before, _, after = text.partition(directive)
            text = before + after.removeprefix(b"; ")
        return text, scheduled.warnings

    def build(self, text: bytes) -> ElfFile:
        """Assemble `self.text`, or what scheduling made of it."""
        format = object_format(self.target, self.flags)
        try:
            program = read(
                self.target, text, self.name, self.folders, self.symbols, " ".join(format.modes),
                format.small_data, format.expand,
            )  # fmt: skip
            return build_object(program, format, self.folders, self.is_final)
        except AssemblyError:
            if text != self.text:
                self.build(self.text)  # the same fault, at the line where the user has it
            raise

    def _with_preamble(self) -> bytes:
        """It goes on the first line, so that messages keep their line numbers."""
        return b"; ".join([*self.preamble, self.text])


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
    words = flags.split() if isinstance(flags, str) else list(flags)
    text, name = load(source, name)
    job = Translation(
        load_target(target, features), text, name, words, include_paths, symbols, format != "elf"
    )
    _check_format(job.facts, format)
    text, warnings = job.schedule(level, **scheduling) if level else (job.text, [])
    elf = job.build(text)
    result = ObjectFile(elf, warnings + elf.unit.remarks + elf.unit.warnings)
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
