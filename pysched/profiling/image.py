"""A static executable: what to put in memory, and where its functions lie."""

from io import BytesIO
from typing import Any, NamedTuple

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf.constants import P_FLAGS
from elftools.elf.elffile import ELFFile

from pysched.errors import Location, PyschedError
from pysched.isa.emulation import Emulation
from pysched.tables.target import Target

MAX_MEMORY = 1 << 30
MAX_SEGMENTS = 64


class Segment(NamedTuple):
    address: int
    size: int
    data: bytes  # zeros follow
    writable: bool
    executable: bool


class FunctionExtent(NamedTuple):
    address: int
    end: int
    names: tuple[str, ...]


class Executable(NamedTuple):
    name: str
    entry: int
    segments: list[Segment]
    functions: list[FunctionExtent]  # in address order, without overlaps

    def code(self, address: int, end: int) -> bytes:
        """Return what the file holds from `address`, up to `end` or the end of its segment."""
        for start, size, data, _, _ in self.segments:
            if start <= address < start + size:
                return data[address - start : end - start]
        return b""


def read_image(data: bytes, name: str, target: Target, emulation: Emulation) -> Executable:
    if not data.startswith(b"\x7fELF"):
        advice = "`run` takes a linked program; `analyze` takes assembly"
        raise PyschedError("not an ELF file", Location(name), help=advice)
    try:
        elf = ELFFile(BytesIO(data))
        _check_kind(elf, name, target, emulation)
        segments = _segments(elf, data, name)
        return Executable(name, elf["e_entry"], segments, _functions(elf, segments))
    except (ELFError, ConstructError, OverflowError, ValueError) as error:
        raise PyschedError(f"damaged ELF file: {error}", Location(name)) from None


def _check_kind(elf: Any, name: str, target: Target, emulation: Emulation) -> None:
    found = (elf["e_machine"], elf.elfclass, elf.little_endian)
    if found != (emulation.machine, target.bits, True):
        order = "" if elf.little_endian else "big-endian "
        built_for = f"{order}{elf.elfclass}-bit {elf.get_machine_arch()}"
        raise PyschedError(f"it is built for {built_for}, not for {target.name}", Location(name))
    if elf["e_type"] == "ET_REL":
        raise PyschedError("it is an object file", Location(name), help="link it first")
    if elf["e_type"] != "ET_EXEC" or any(elf.iter_segments("PT_INTERP")):
        raise PyschedError("not a static executable", Location(name), help="link with -static")


def _segments(elf: Any, data: bytes, name: str) -> list[Segment]:
    headers = [header for header in elf.iter_segments("PT_LOAD") if header["p_memsz"]]
    if len(headers) > MAX_SEGMENTS or sum(header["p_memsz"] for header in headers) > MAX_MEMORY:
        limits = f"{MAX_SEGMENTS} segments and {MAX_MEMORY >> 20} MiB"
        raise PyschedError(f"the program is too large; the limits are {limits}", Location(name))
    segments = []
    for header in headers:
        address, size, flags = header["p_vaddr"], header["p_memsz"], header["p_flags"]
        contents = data[header["p_offset"] :][: header["p_filesz"]]
        if not header["p_filesz"] == len(contents) <= size or address + size >= 1 << elf.elfclass:
            raise ValueError(f"the segment at {address:#x} does not fit")
        writable, executable = bool(flags & P_FLAGS.PF_W), bool(flags & P_FLAGS.PF_X)
        segments.append(Segment(address, size, contents, writable, executable))
    return segments


def _functions(elf: Any, segments: list[Segment]) -> list[FunctionExtent]:
    """Hand-written code often gives neither type nor size: then a global label starts one."""
    starts: dict[int, list[Any]] = {}
    for table in elf.iter_sections("SHT_SYMTAB"):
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
