"""Finding the images in a file: archives, targets' own executables and flat images."""

from collections.abc import Iterator
from importlib import import_module

from pysched.disassembler import ARCHIVE, ELF, THIN_ARCHIVE
from pysched.disassembler.image import CodeSection, Image, format_of
from pysched.errors import Location, PyschedError
from pysched.tables.lookup import image_formats
from pysched.tables.target import Target

LARGEST_FILE = 1 << 28
_MEMBER_HEADER = 60
_INDEX_NAMES = (b"/", b"/SYM64/", b"__.SYMDEF", b"__.SYMDEF SORTED")


def images(target: Target, data: bytes, name: str) -> Iterator[Image]:
    check_size(data, name)
    if own := [kind for kind, row in image_formats().items() if data.startswith(row[0])]:
        yield _own_image(target, own[0], data, name)
    elif data.startswith(THIN_ARCHIVE):
        raise PyschedError("a thin archive holds no code", Location(name), help="name its members")
    elif data.startswith(ARCHIVE):
        for member, contents in _members(data, name):
            yield _elf_image(target, contents, f"{name}({member})")
    else:
        yield _elf_image(target, data, name)


def flat_image(target: Target, data: bytes, name: str, base: int, big_endian: bool) -> Image:
    check_size(data, name)
    if not 0 <= base <= (1 << target.bits) - len(data):
        raise PyschedError(f"it does not fit at {base:#x}", Location(name))
    return Image(name, big_endian, True, [CodeSection("", base, data, entries=[0])])


def check_size(data: bytes, name: str) -> None:
    if len(data) > LARGEST_FILE:
        raise PyschedError("the file is larger than 256 MiB", Location(name))


def _elf_image(target: Target, data: bytes, name: str) -> Image:
    if not data.startswith(ELF):
        raise PyschedError("this is not an ELF file", Location(name))
    from pysched.disassembler.elf_reader import read_elf

    return read_elf(target, data, name)


def _members(data: bytes, name: str) -> Iterator[tuple[str, bytes]]:
    """Yield the files in a GNU or BSD archive."""
    long_names, position = b"", len(ARCHIVE)
    while position < len(data):
        header, start = data[position : position + _MEMBER_HEADER], position + _MEMBER_HEADER
        member, size = header[:16].rstrip(), header[48:58].strip()
        if header[58:] != b"`\n" or not size.isdigit() or start + int(size) > len(data):
            raise PyschedError(f"the archive is damaged at byte {position}", Location(name))
        contents = data[start : start + int(size)]
        position = start + len(contents) + len(contents) % 2
        if member.startswith(b"#1/") and member[3:].isdigit():
            length = int(member[3:])
            member, contents = contents[:length].rstrip(b"\0"), contents[length:]
        elif member.startswith(b"/") and member[1:].isdigit():
            member = long_names[int(member[1:]) :].partition(b"\n")[0]
        if member == b"//":
            long_names = contents
        elif member not in _INDEX_NAMES:
            yield member.removesuffix(b"/").decode(errors="replace"), contents


def _own_image(target: Target, kind: str, data: bytes, name: str) -> Image:
    header, format = import_module(image_formats()[kind][2]), format_of(target)
    if format.machine and kind not in format.image_formats:
        raise PyschedError(f"a {header.NAME} is not for {target.name}", Location(name))
    try:
        base, code, start = header.read(data)
    except ValueError as error:
        raise PyschedError(str(error), Location(name)) from None
    section = CodeSection("", base, code, entries=[start] if start < len(code) else [])
    return Image(name, format.is_big_endian, True, [section], mixes_data=True)
