"""What `place` and `profile` take as input: an executable, and profiles of it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pysched.api.source import load, parsed_json
from pysched.disassembler import ELF
from pysched.disassembler.elf_reader import read_executable
from pysched.disassembler.executable import Executable
from pysched.errors import Location, PyschedError
from pysched.profiling.merging import profile_from_json
from pysched.profiling.profile_data import ProfileData
from pysched.profiling.session import emulation_of
from pysched.tables.target import Target

PathOrBytes = str | bytes | os.PathLike[str]


def read_file(source: PathOrBytes, name: str = "") -> tuple[bytes, str]:
    return load(Path(source) if isinstance(source, str) else source, name)


def read_linked(target: Target, data: bytes, name: str) -> Executable:
    if not data.startswith(ELF):
        raise PyschedError("not an ELF file", Location(name), help="give the linker's output")
    image = read_executable(target, emulation_of(target).machine, data, name)
    if not image.functions:
        raise PyschedError("it names no functions", Location(name), help="do not strip it")
    return image


def stored_profile(
    source: PathOrBytes | Mapping[str, Any], name: str = ""
) -> tuple[ProfileData, str]:
    if isinstance(source, Mapping):
        return profile_from_json(source, name or "<profile>"), name or "<profile>"
    data, name = read_file(source, name)
    stored = parsed_json(data, name, "`pysched profile` turns a trace into a profile")
    return profile_from_json(stored, name), name
