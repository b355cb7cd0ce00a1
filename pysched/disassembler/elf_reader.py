"""Reading an ELF file: its code with symbols and relocations, or a whole program to run."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf.constants import P_FLAGS, SH_FLAGS
from elftools.elf.elffile import ELFFile

from pysched.disassembler import ELF
from pysched.disassembler.executable import Executable, FunctionExtent, Segment
from pysched.disassembler.image import CodeSection, Image, ImageRelocation, ImageSymbol, format_of
from pysched.errors import Location, PyschedError
from pysched.tables.target import Target

MAX_MEMORY, MAX_SEGMENTS = 1 << 30, 64  # of a program to run
_KINDS = {"STT_FUNC": "function", "STT_OBJECT": "object", "STT_NOTYPE": ""}
MAPPING = re.compile(r"\$(d|x|xrv\w+)(\..*)?")  # marks where data or code starts
# pyelftools lets these through when an offset or an index in the file is wrong.
_DAMAGE = (
    ELFError, ConstructError, ValueError, OverflowError, LookupError, AssertionError,
    AttributeError, TypeError, RecursionError,
)  # fmt: skip


@contextmanager
def opened(data: bytes, name: str) -> Iterator[Any]:
    try:
        yield ELFFile(BytesIO(data))
    except _DAMAGE as error:
        raise PyschedError(f"the ELF file is damaged: {error}", Location(name)) from None


def read_elf(target: Target, data: bytes, name: str) -> Image:
    with opened(data, name) as file:
        _check_machine(target, file, data, name)
        is_linked = file["e_type"] != "ET_REL"
        if is_linked and not file.num_sections():
            return Image(name, not file.little_endian, True, _segments(file, data), True)
        sections, taken = _sections(file, data, is_linked)
        extensions = _extensions(target, file)
        return Image(name, not file.little_endian, is_linked, sections, False, taken, extensions)


def _extensions(target: Target, file: Any) -> str:
    if not target.model.isa.syntax.extensions:
        return ""
    notes = [each.data() for each in file.iter_sections() if each.name.endswith(".attributes")]
    for table in file.iter_sections("SHT_SYMTAB"):
        notes += re.findall(rb"(?<=\0)\$[^\0]+", table.stringtable.data())
    return format_of(target).extension_directive(notes)


def _check_machine(target: Target, file: Any, data: bytes, name: str) -> None:
    machine = int.from_bytes(data[18:20], "little" if file.little_endian else "big")
    if format_of(target).machine not in (0, machine) or file.elfclass != max(target.bits, 32):
        message = f"it is for {file['e_machine']} with {file.elfclass} bits, not for {target.name}"
        raise PyschedError(message, Location(name))


def _contents(data: bytes, offset: int, size: int) -> bytes:
    if offset + size > len(data):
        raise ValueError("its code runs past its end")
    return data[offset : offset + size]


def _entries(file: Any, address: int, size: int) -> list[int]:
    return [file["e_entry"] - address] if 0 <= file["e_entry"] - address < size else []


def _segments(file: Any, data: bytes) -> list[CodeSection]:
    return [
        CodeSection(
            "",
            each["p_vaddr"],
            _contents(data, each["p_offset"], each["p_filesz"]),
            entries=_entries(file, each["p_vaddr"], each["p_filesz"]),
        )
        for each in file.iter_segments("PT_LOAD")
        if each["p_flags"] & P_FLAGS.PF_X
    ]


def _sections(
    file: Any, data: bytes, is_linked: bool
) -> tuple[list[CodeSection], list[tuple[int, int]]]:
    """Return the code, and the places in it that relocations in data name."""
    headers = list(file.iter_sections())
    code = {
        index: each
        for index, each in enumerate(headers)
        if each["sh_flags"] & SH_FLAGS.SHF_EXECINSTR and each["sh_type"] == "SHT_PROGBITS"
    }
    tables = {each["sh_type"]: each for each in headers}
    table = tables.get("SHT_SYMTAB", tables.get("SHT_DYNSYM"))
    symbols = [] if table is None else list(table.iter_symbols())
    members: dict[int, list[Any]] = {index: [] for index in code}
    for symbol in symbols:
        if symbol["st_shndx"] in code and symbol.name and symbol["st_info"]["type"] in _KINDS:
            members[symbol["st_shndx"]].append(symbol)
    numbers = {index: number for number, index in enumerate(code)}
    relocations: dict[int, list[ImageRelocation]] = {index: [] for index in code}
    taken = []
    for each in () if is_linked else headers:
        if each["sh_type"] not in ("SHT_REL", "SHT_RELA"):
            continue
        found = (
            _relocation(entry, symbols[entry["r_info_sym"]], headers, numbers)
            for entry in each.iter_relocations()
        )
        holder = headers[each["sh_info"]]
        if each["sh_info"] in code:
            relocations[each["sh_info"]] += found
        elif holder["sh_flags"] & SH_FLAGS.SHF_ALLOC and holder.name != ".eh_frame":
            contents = _contents(data, holder["sh_offset"], holder["sh_size"])
            taken += [
                (one.section, one.value + _addend(file, contents, one))
                for one in found
                if one.section is not None
            ]
    sections = []
    for index, header in code.items():
        address, size = header["sh_addr"] if is_linked else 0, header["sh_size"]
        named, data_ranges = _symbols(members[index], address, size, is_linked)
        contents = _contents(data, header["sh_offset"], size)
        entries = _entries(file, address, size) if is_linked else [0]
        inside = [each for each in relocations[index] if each.offset < size]
        sections.append(
            CodeSection(header.name, address, contents, named, inside, entries, data_ranges)
        )
    return sections, taken


def _addend(file: Any, contents: bytes, relocation: ImageRelocation) -> int:
    if relocation.addend is not None:
        return relocation.addend
    field = contents[relocation.offset : relocation.offset + file.elfclass // 8]
    return int.from_bytes(field, "little" if file.little_endian else "big", signed=True)


def _symbols(
    members: list[Any], address: int, size: int, is_linked: bool
) -> tuple[list[ImageSymbol], list[tuple[int, int]]]:
    """Return the symbols of one section, and the ranges that they declare to be data."""
    symbols, mappings = [], []
    for each in members:
        offset, info = each["st_value"] - address, each["st_info"]
        if not 0 <= offset <= size:
            continue
        if mapping := MAPPING.fullmatch(each.name):
            mappings.append((offset, mapping[1] == "d"))
        else:
            extent, is_global = min(each["st_size"], size - offset), info["bind"] != "STB_LOCAL"
            kind, is_weak = _KINDS[info["type"]], info["bind"] == "STB_WEAK" and not is_linked
            symbols.append(ImageSymbol(each.name, offset, extent, kind, is_global, is_weak))
    mappings.sort()
    ends = [offset for offset, _ in mappings[1:]] + [size]
    ranges = [
        (start, end) for (start, is_data), end in zip(mappings, ends, strict=False) if is_data
    ]
    functions = [*sorted(each.offset for each in symbols if each.kind == "function"), size]
    ranges += [  # a function outweighs an object, which may be a mere marker
        (each.offset, min(each.offset + each.size, functions[bisect_left(functions, each.offset)]))
        for each in symbols
        if each.kind == "object"
    ]
    return symbols, ranges


def _relocation(
    entry: Any, symbol: Any, headers: list[Any], numbers: dict[int, int]
) -> ImageRelocation:
    is_section = symbol["st_info"]["type"] == "STT_SECTION"
    return ImageRelocation(
        offset=entry["r_offset"],
        type=entry["r_info_type"],
        name=headers[symbol["st_shndx"]].name if is_section else symbol.name,
        section=numbers.get(symbol["st_shndx"]),
        value=symbol["st_value"],
        addend=entry["r_addend"] if entry.is_RELA() else None,
        is_section=is_section,
        is_global=symbol["st_info"]["bind"] != "STB_LOCAL",
    )


def read_executable(target: Target, machine: str, data: bytes, name: str) -> Executable:
    """Return a program to run. `machine` is the `e_machine` that it must have."""
    if not data.startswith(ELF):
        advice = "`run` takes a linked program; `analyze` takes assembly"
        raise PyschedError("not an ELF file", Location(name), help=advice)
    with opened(data, name) as file:
        _check_kind(file, name, target, machine)
        segments = _loaded(file, data, name)
        functions, extensions = _functions(file, segments), _extensions(target, file)
        return Executable(
            name, file["e_entry"], segments, functions, _files(file), extensions, file["e_flags"]
        )


def _check_kind(file: Any, name: str, target: Target, machine: str) -> None:
    found = (file["e_machine"], file.elfclass, file.little_endian)
    if found != (machine, target.bits, True):
        order = "" if file.little_endian else "big-endian "
        built_for = f"{order}{file.elfclass}-bit {file.get_machine_arch()}"
        raise PyschedError(f"it is built for {built_for}, not for {target.name}", Location(name))
    if file["e_type"] == "ET_REL":
        raise PyschedError("it is an object file", Location(name), help="link it first")
    if file["e_type"] != "ET_EXEC" or any(file.iter_segments("PT_INTERP")):
        raise PyschedError("not a static executable", Location(name), help="link with -static")


def _loaded(file: Any, data: bytes, name: str) -> list[Segment]:
    headers = [header for header in file.iter_segments("PT_LOAD") if header["p_memsz"]]
    if len(headers) > MAX_SEGMENTS or sum(header["p_memsz"] for header in headers) > MAX_MEMORY:
        limits = f"{MAX_SEGMENTS} segments and {MAX_MEMORY >> 20} MiB"
        raise PyschedError(f"the program is too large; the limits are {limits}", Location(name))
    segments = []
    for header in headers:
        address, size, flags = header["p_vaddr"], header["p_memsz"], header["p_flags"]
        contents = data[header["p_offset"] :][: header["p_filesz"]]
        if not header["p_filesz"] == len(contents) <= size or address + size >= 1 << file.elfclass:
            raise ValueError(f"the segment at {address:#x} does not fit")
        writable, executable = bool(flags & P_FLAGS.PF_W), bool(flags & P_FLAGS.PF_X)
        segments.append(Segment(address, size, contents, writable, executable))
    copies = [  # where start-up code finds the first values of data that it moves
        Segment(at, len(data), data, False, False)
        for at, data in ((h["p_paddr"], s.data) for h, s in zip(headers, segments, strict=True))
        if at and data and at + len(data) < 1 << file.elfclass
        and not any(s.address < at + len(data) and at < s.address + s.size for s in segments)
    ]  # fmt: skip
    return copies + segments


def _functions(file: Any, segments: list[Segment]) -> list[FunctionExtent]:
    """Hand-written code often gives neither type nor size: then a global label starts one."""
    starts: dict[int, list[Any]] = {}
    for table in file.iter_sections("SHT_SYMTAB"):
        for symbol in table.iter_symbols():
            kind, binding = symbol["st_info"]["type"], symbol["st_info"]["bind"]
            is_function = kind == "STT_FUNC" or (kind == "STT_NOTYPE" and binding != "STB_LOCAL")
            if is_function and isinstance(symbol["st_shndx"], int):
                starts.setdefault(symbol["st_value"], []).append(symbol)
    functions: list[FunctionExtent] = []
    for segment in sorted(each for each in segments if each.executable):
        limit = segment.address + len(segment.data)
        addresses = sorted(at for at in starts if segment.address <= at < limit)
        for address, following in zip(addresses, [*addresses[1:], limit], strict=False):
            if functions and address < functions[-1].end:
                continue
            symbols = sorted(starts[address], key=lambda symbol: -symbol["st_size"])
            size = symbols[0]["st_size"]
            end = min(address + size, limit) if size else following
            functions.append(FunctionExtent(address, end, tuple(symbol.name for symbol in symbols)))
    return functions


def _files(file: Any) -> dict[int, str]:
    files, source = {}, ""
    for table in file.iter_sections("SHT_SYMTAB"):
        for symbol in table.iter_symbols():
            if symbol["st_info"]["type"] == "STT_FILE":  # it heads the local symbols of its file
                source = symbol.name
            elif (symbol["st_info"]["type"], symbol["st_info"]["bind"]) == (
                "STT_FUNC",
                "STB_LOCAL",
            ):
                files[symbol["st_value"]] = source
    return files
