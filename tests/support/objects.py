"""Objects that GNU as makes, and their code."""

from elftools.elf.elffile import ELFFile

from support.tools import call

GNU_AS = {
    "r3000a": "mipsel-linux-gnu-as -march=r3000 -32 -G0",
    "rocket-rv32": "riscv64-unknown-elf-as -march=rv32imafdc_zicsr_zifencei -mno-relax",
    "rocket-rv64": "riscv64-unknown-elf-as -march=rv64imafdc_zicsr_zifencei -mno-relax",
}


def gnu_object(folder, target, text, *flags, name="gnu.o"):
    """Return the path of the object that GNU as makes of `text`."""
    call(GNU_AS[target], *flags, "-o", folder / name, input=text)
    return folder / name


def code_of(path):
    """Return the bytes of each executable section that has any, by name."""
    with open(path, "rb") as file:
        sections = ELFFile(file).iter_sections()
        return {each.name: each.data() for each in sections if each["sh_flags"] & 4 and each.data()}


def playstation_executable(image, entry=0x80010000):
    """Return a PS-EXE that loads `image` at 0x80010000."""
    fields = [entry, 0, 0x80010000, len(image)]
    header = b"PS-X EXE" + bytes(8) + b"".join(each.to_bytes(4, "little") for each in fields)
    return header.ljust(0x800, b"\0") + image
