"""The steps from a Program to an object file."""

import os
from collections.abc import Sequence

from pysched.assembler.dwarf_files import write_compile_unit, write_line_table
from pysched.assembler.elf_writer import ElfFile
from pysched.assembler.encode import Walker
from pysched.assembler.rare_directives import Listener
from pysched.assembler.sections import Sections
from pysched.assembler.state import Assembly
from pysched.isa.objects import ObjectFormat
from pysched.program.program import Program


def build_object(
    program: Program, format: ObjectFormat, include_paths: Sequence[str], is_final: bool
) -> ElfFile:
    """Assemble `program`. If the result `is_final`, no linker will relax it."""
    unit = Assembly(program, format, not is_final)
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
        write_compile_unit(sections, listener.files, walker.lines.ranges())
    listener.name_versions()
    if listener.frames:
        listener.frames.write()
    if format.stack_flags is not None:
        sections.named(".note.GNU-stack", flags=format.stack_flags)
    format.finish(sections)
    unit.zeros_for = None  # it would keep the unit alive, in a cycle
    return ElfFile(sections, walker, listener.source_names)


def _is_empty(sections: Sections, name: str) -> bool:
    return name in sections and not sections.unit.content_size(sections.named(name).index)
