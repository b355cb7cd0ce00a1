"""Comparing our object files with those of GNU as."""

import io
import shlex
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from elftools.elf.elffile import ELFFile

import pysched
from support.tools import require

GNU_AS = {"r3000a": "mipsel-linux-gnu-as", "rocket-rv32": "riscv64-unknown-elf-as"}
GNU_AS["rocket-rv64"] = GNU_AS["rocket-rv32"]
USUAL_FLAGS = {
    "r3000a": "-march=r3000 -32",
    "rocket-rv32": "-march=rv32imafd_zicsr_zifencei",
    "rocket-rv64": "-march=rv64imafd_zicsr_zifencei",
}
TABLES = ("SHT_NULL", "SHT_SYMTAB", "SHT_STRTAB", "SHT_REL", "SHT_RELA", "SHT_GROUP")


def gnu_object(target, source, flags=None, folder=None):
    """Return the bytes that GNU as makes of `source`, a str or a Path, or None if it refuses."""
    require(GNU_AS[target])
    flags = USUAL_FLAGS[target] if flags is None else flags
    text = source.read_bytes() if isinstance(source, Path) else source.encode()
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "gnu.o")
        line = [GNU_AS[target], *shlex.split(flags), "-o", output]
        done = subprocess.run(line, input=text, capture_output=True, cwd=folder)
        return None if done.returncode else output.read_bytes()


def describe(data):
    """Return all that an object says, by topic, free of its numbering of sections and symbols."""
    elf = ELFFile(io.BytesIO(data))
    sections = list(elf.iter_sections())
    names = [section.name for section in sections]
    symbols = [
        (
            each.name,
            names[each["st_shndx"]] if isinstance(each["st_shndx"], int) else each["st_shndx"],
            each["st_value"],
            each["st_size"],
            *each["st_info"].values(),
            *each["st_other"].values(),
        )
        for each in elf.get_section_by_name(".symtab").iter_symbols()
    ]
    facts = {("header", ""): [elf["e_flags"], elf["e_machine"], elf.little_endian]}
    # GNU as also gives each group a section symbol, which nothing uses.
    facts["symbols", ""] = sorted(
        (each for each in symbols if each[:2] != ("", ".group")), key=repr
    )
    for section in sections:
        if section["sh_type"] in ("SHT_REL", "SHT_RELA"):
            facts.setdefault(("relocations", names[section["sh_info"]]), []).extend(
                (each["r_offset"], each["r_info_type"], symbols[each["r_info_sym"]][:3],
                 each.entry.get("r_addend"))
                for each in section.iter_relocations()
            )  # fmt: skip
        elif section["sh_type"] == "SHT_GROUP":
            members = [names[n] for n in memoryview(section.data()).cast("I")[1:]]
            facts["group", symbols[section["sh_info"]][0]] = sorted(members)
        elif section["sh_type"] not in TABLES:
            fields = "sh_type", "sh_flags", "sh_size", "sh_addralign", "sh_entsize"
            facts.setdefault(("section", section.name), []).extend(section[key] for key in fields)
            contents = b"" if section["sh_type"] == "SHT_NOBITS" else section.data()
            facts["bytes", section.name] = facts.get(("bytes", section.name), b"") + contents
    return facts


def differences(ours, theirs, topics=None, skipped=()):
    """Return a line for each topic on which two objects differ."""
    ours, theirs = describe(ours), describe(theirs)
    lines = []
    for key in sorted(ours.keys() | theirs.keys()):
        mine, other = ours.get(key, []), theirs.get(key, [])
        if mine == other or (topics and key[0] not in topics) or key[1] in skipped:
            continue
        if key[0] == "bytes":
            mine, other = (bytes(each).hex(" ", -4).split() for each in (mine, other))
        if key[0] == "symbols":
            mine, other = Counter(mine), Counter(other)
            mine, other = list(mine - other), list(other - mine)
        pairs = enumerate(zip(mine, other, strict=False))
        at = next((n for n, (a, b) in pairs if a != b), min(len(mine), len(other)))
        lines.append(
            f"{' '.join(key)} at {at}: ours {mine[at : at + 4]}, GNU's {other[at : at + 4]}"
        )
    return lines


def assert_as_gnu(target, source, flags=None, features="", topics=None):
    flags = USUAL_FLAGS[target] if flags is None else flags
    theirs = gnu_object(target, source, flags)
    assert theirs is not None, "GNU as refuses this"
    ours = pysched.assemble(source, target, flags=flags, features=features).data
    lines = differences(ours, theirs, topics)
    assert not lines, "\n".join(lines)
