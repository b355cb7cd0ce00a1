"""Reading an ELF file: its code with symbols and relocations, or a whole program to run."""

import re

from pysched.disassembler import ELF
from pysched.disassembler import elf_file as elf
from pysched.disassembler.elf_file import ElfHeaders, SectionEntry, opened, opened_in_full
from pysched.disassembler.elf_tables import (
    FILE,
    FUNCTION,
    LOCAL,
    UNTYPED,
    ElfSymbol,
    ImageRelocation,
    by_section,
    place_symbols,
    read_relocations,
)
from pysched.disassembler.executable import Executable, FunctionExtent, Segment
from pysched.disassembler.image import CodeSection, Image, format_of
from pysched.errors import Location, PyschedError
from pysched.tables.target import Target

MAX_MEMORY, MAX_SEGMENTS = 1 << 30, 64  # of a program to run


def read_elf(target: Target, data: bytes, name: str) -> Image:
    with opened(data, name) as file:
        if format_of(target).machine not in (0, file.machine) or file.bits != max(target.bits, 32):
            message = f"it is for {file.machine_name()} with {file.bits} bits"
            raise PyschedError(f"{message}, not for {target.name}", Location(name))
        is_linked = file.type != elf.ET_REL
        if is_linked and not file.sections:
            return Image(name, file.is_big_endian, True, _segments(file), True)
        sections, taken = _sections(file, is_linked)
        extensions = _extensions(target, file)
        return Image(name, file.is_big_endian, is_linked, sections, False, taken, extensions)


def _extensions(target: Target, file: ElfHeaders) -> str:
    if not target.model.isa.syntax.extensions:
        return ""
    notes = []
    for each in file.sections:
        if each.name.endswith(".attributes"):
            notes.append(file.contents(each.offset, each.size))
        elif each.type == elf.SHT_SYMTAB:
            notes += re.findall(rb"\0(\$[^\0]+)", file.names_in(each))
    return format_of(target).extension_directive(notes)


def _entries(file: ElfHeaders, address: int, size: int) -> list[int]:
    return [file.entry - address] if 0 <= file.entry - address < size else []


def _segments(file: ElfHeaders) -> list[CodeSection]:
    return [
        CodeSection(
            "",
            each.address,
            file.contents(each.offset, each.file_size),
            entries=_entries(file, each.address, each.file_size),
        )
        for each in file.segments
        if each.type == elf.PT_LOAD and each.flags & elf.PF_X
    ]


def _sections(file: ElfHeaders, is_linked: bool) -> tuple[list[CodeSection], list[tuple[int, int]]]:
    """Return the code, and the places in it that relocations in data name."""
    code = [
        index
        for index, each in enumerate(file.sections)
        if each.flags & elf.SHF_EXECINSTR and each.type == elf.SHT_PROGBITS
    ]
    numbers = {index: number for number, index in enumerate(code)}
    symbols = file.symbols or file.read_table(elf.SHT_DYNSYM)

    def entries_of(table: SectionEntry, limit: int) -> list[ImageRelocation]:
        return read_relocations(
            file.contents(table.offset, table.size), table.type == elf.SHT_RELA, file.bits // 8,
            file.is_big_endian, symbols, file.sections, numbers, limit,
        )  # fmt: skip

    relocations: dict[int, list[ImageRelocation]] = {index: [] for index in code}
    taken = []
    for each in () if is_linked else file.sections:
        if each.type not in (elf.SHT_REL, elf.SHT_RELA):
            continue
        holder = file.section(each.info)
        if each.info in numbers:
            relocations[each.info] += entries_of(each, holder.size)
        elif holder.flags & elf.SHF_ALLOC and holder.name != ".eh_frame":
            contents = file.contents(holder.offset, holder.size)
            taken += [
                (one.section, one.value + _addend(file, contents, one))
                for one in entries_of(each, holder.size)
                if one.section >= 0
            ]
    sections, members = [], by_section(symbols)
    for index in code:
        header = file.sections[index]
        address, contents = header.address * is_linked, file.contents(header.offset, header.size)
        named, data = place_symbols(members.get(index, []), address, header.size, is_linked)
        entries = _entries(file, address, header.size) if is_linked else [0]
        sections.append(
            CodeSection(header.name, address, contents, named, relocations[index], entries, data)
        )
    return sections, taken


def _addend(file: ElfHeaders, contents: bytes, relocation: ImageRelocation) -> int:
    if relocation.has_addend:
        return relocation.addend
    field = contents[relocation.offset : relocation.offset + file.bits // 8]
    return int.from_bytes(field, file.order, signed=True)


def read_executable(target: Target, machine: str, data: bytes, name: str) -> Executable:
    """Return a program to run. `machine` is the `e_machine` that it must have."""
    if not data.startswith(ELF):
        advice = "`run` takes a linked program; `analyze` takes assembly"
        raise PyschedError("not an ELF file", Location(name), help=advice)
    with opened(data, name) as file:
        _check_kind(file, name, target, machine)
        segments = _loaded(file, name)
        functions, extensions = _functions(file, segments), _extensions(target, file)
        return Executable(
            name, file.entry, segments, functions, _files(file), extensions, file.flags
        )


def _check_kind(file: ElfHeaders, name: str, target: Target, machine: str) -> None:
    is_known = 0 != format_of(target).machine == file.machine or file.machine_name() == machine
    if not is_known or file.bits != target.bits or file.is_big_endian:
        with opened_in_full(file.data, name) as full:
            kind = full.get_machine_arch()
        built_for = f"{'big-endian ' * file.is_big_endian}{file.bits}-bit {kind}"
        raise PyschedError(f"it is built for {built_for}, not for {target.name}", Location(name))
    if file.type == elf.ET_REL:
        raise PyschedError("it is an object file", Location(name), help="link it first")
    if file.type != elf.ET_EXEC or any(each.type == elf.PT_INTERP for each in file.segments):
        raise PyschedError("not a static executable", Location(name), help="link with -static")


def _loaded(file: ElfHeaders, name: str) -> list[Segment]:
    headers = [each for each in file.segments if each.type == elf.PT_LOAD and each.size]
    if len(headers) > MAX_SEGMENTS or sum(header.size for header in headers) > MAX_MEMORY:
        limits = f"{MAX_SEGMENTS} segments and {MAX_MEMORY >> 20} MiB"
        raise PyschedError(f"the program is too large; the limits are {limits}", Location(name))
    segments = []
    for _, flags, offset, address, _, file_size, size in headers:
        contents = file.data[offset : offset + file_size]
        if not file_size == len(contents) <= size or address + size >= 1 << file.bits:
            raise ValueError(f"the segment at {address:#x} does not fit")
        writable, executable = bool(flags & elf.PF_W), bool(flags & elf.PF_X)
        segments.append(Segment(address, size, contents, writable, executable))
    copies = [  # where start-up code finds the first values of data that it moves
        Segment(at, len(data), data, False, False)
        for at, data in ((h.load_address, s.data) for h, s in zip(headers, segments, strict=True))
        if at and data and at + len(data) < 1 << file.bits
        and not any(s.address < at + len(data) and at < s.address + s.size for s in segments)
    ]  # fmt: skip
    return copies + segments


def _functions(file: ElfHeaders, segments: list[Segment]) -> list[FunctionExtent]:
    """Hand-written code often gives neither type nor size: then a global label starts one."""
    starts: dict[int, list[ElfSymbol]] = {}
    for symbol in file.symbols:
        is_function = symbol.type == FUNCTION or (
            symbol.type == UNTYPED and symbol.binding != LOCAL
        )
        if is_function and symbol.section not in (elf.SHN_UNDEF, elf.SHN_ABS, elf.SHN_COMMON):
            starts.setdefault(symbol.value, []).append(symbol)
    functions: list[FunctionExtent] = []
    for segment in sorted(each for each in segments if each.executable):
        limit = segment.address + len(segment.data)
        addresses = sorted(at for at in starts if segment.address <= at < limit)
        for address, following in zip(addresses, [*addresses[1:], limit], strict=False):
            if functions and address < functions[-1].end:
                continue
            symbols = sorted(starts[address], key=lambda symbol: -symbol.size)
            end = min(address + symbols[0].size, limit) if symbols[0].size else following
            functions.append(FunctionExtent(address, end, tuple(symbol.name for symbol in symbols)))
    return functions


def _files(file: ElfHeaders) -> dict[int, str]:
    files, source = {}, ""
    for symbol in file.symbols:
        if symbol.type == FILE:  # it heads the local symbols of its file
            source = symbol.name
        elif symbol.type == FUNCTION and symbol.binding == LOCAL:
            files[symbol.value] = source
    return files
