"""The steps from a Program to an object file."""

import os
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import Any

from pysched.asm.output.directives import Listener
from pysched.asm.output.elf import ElfFile
from pysched.asm.output.line_table import write_line_table
from pysched.asm.output.sections import Sections
from pysched.asm.output.unit import Unit
from pysched.asm.output.walk import Walker
from pysched.errors import PyschedError
from pysched.isa.objects import ObjectFormat
from pysched.program.program import Program
from pysched.tables.target import Target


def object_format(target: Target, flags: Iterable[str] = ()) -> ObjectFormat:
    """Return the target's format for one file, having obeyed these flags of GNU as."""
    declared: Any = target.model.isa.object_format
    if declared is None:
        raise PyschedError(f"{target.name} declares no object format, so it cannot be assembled")
    if isinstance(declared, str):
        module, _, name = declared.partition(":")
        declared = getattr(import_module(module), name)
    format: ObjectFormat = declared(target)
    for flag in flags:
        if flag.removeprefix("-").startswith(("-gdwarf-", "gdwarf-")) and flag[-1] in "2345":
            format.dwarf_version, format.lists_source_lines = max(int(flag[-1]), 3), True
        elif flag in ("-g", "-g0", "-g1", "-g2", "-g3", "--gdwarf2", "--gen-debug"):
            format.lists_source_lines = flag != "-g0"
        elif flag in ("--noexecstack", "--execstack"):
            format.stack_flags = 4 * (flag == "--execstack")
        elif not format.take_flag(flag) and not flag.startswith("-O"):
            raise format.refuse_flag(flag, f"it is not a flag for {target.name}")
    return format


def build_object(
    program: Program, format: ObjectFormat, include_paths: Sequence[str], is_final: bool
) -> ElfFile:
    """Assemble `program`. If the result `is_final`, no linker will relax it."""
    unit = Unit(program, format, not is_final)
    unit.include_paths = list(include_paths)
    sections = Sections(unit)
    listener = Listener(sections)
    listener.files.version = format.dwarf_version
    format.start(sections)
    unit.enter(0)
    walker = Walker(unit)
    # As in GNU as, a numbered `.file` shows that the source brings its own lines.
    walker.lists_source = format.lists_source_lines and not walker.numbers_files()
    walker.read(listener)
    for number, name in enumerate(program.files if walker.lists_source else (), 1):
        listener.files.add(number, [os.fsencode(name)], "")
    if walker.lines.count or _is_empty(sections, ".debug_line"):
        write_line_table(sections, listener.files, walker.lines)
    if walker.lines.count and (".debug_info" not in sections or _is_empty(sections, ".debug_info")):
        from pysched.asm.output.compile_unit import write_compile_unit

        write_compile_unit(sections, listener.files, walker.lines.ranges())
    if listener.frames:
        listener.frames.write()
    if format.stack_flags is not None:
        sections.named(".note.GNU-stack", flags=format.stack_flags)
    format.finish(sections)
    unit.zeros_for = None  # it would keep the unit alive, in a cycle
    return ElfFile(sections, walker, listener.source_names)


def _is_empty(sections: Sections, name: str) -> bool:
    return name in sections and not sections.unit.content_size(sections.named(name).index)
