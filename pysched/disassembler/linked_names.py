"""What an executable's tables say of where the linker put things: sections and data objects."""

from typing import Any, NamedTuple

from elftools.elf.constants import SH_FLAGS

from pysched.disassembler.elf_reader import MAPPING, opened


class OutputSection(NamedTuple):
    name: str
    address: int
    end: int
    is_code: bool


class DataObject(NamedTuple):
    address: int
    size: int
    names: tuple[str, ...]
    section: str


class LinkedNames(NamedTuple):
    sections: list[OutputSection]  # those in memory
    objects: list[DataObject]  # in address order, without overlaps
    code_marks: set[int]  # of mapping symbols; where there are any, one starts each input section


def read_linked_names(data: bytes, name: str) -> LinkedNames:
    with opened(data, name) as file:
        sections = {
            index: OutputSection(
                each.name,
                each["sh_addr"],
                each["sh_addr"] + each["sh_size"],
                bool(each["sh_flags"] & SH_FLAGS.SHF_EXECINSTR),
            )
            for index, each in enumerate(file.iter_sections())
            if each["sh_flags"] & SH_FLAGS.SHF_ALLOC
        }
        starts: dict[int, list[Any]] = {}
        marks = set()
        for table in file.iter_sections("SHT_SYMTAB"):
            for symbol in table.iter_symbols():
                if (mark := MAPPING.fullmatch(symbol.name)) and mark[1] != "d":
                    marks.add(symbol["st_value"])
                elif symbol["st_info"]["type"] == "STT_OBJECT" and symbol["st_shndx"] in sections:
                    starts.setdefault(symbol["st_value"], []).append(symbol)
        objects: list[DataObject] = []
        for address, symbols in sorted(starts.items()):
            symbols.sort(key=lambda symbol: -symbol["st_size"])
            size, section = symbols[0]["st_size"], sections[symbols[0]["st_shndx"]].name
            if size and not (objects and address < objects[-1].address + objects[-1].size):
                names = tuple(symbol.name for symbol in symbols if symbol["st_size"])
                objects.append(DataObject(address, size, names, section))
        return LinkedNames(list(sections.values()), objects, marks)


def compiled_ranges(data: bytes, name: str) -> list[tuple[int, int]]:
    """Return the start and end of each input section of code that the debug data tells of."""
    with opened(data, name) as file:
        if not file.has_section(".debug_info"):
            return []
        tops = (unit.get_top_DIE().attributes for unit in file.get_dwarf_info().iter_CUs())
        # A unit with several sections has a list of ranges in place of these two.
        bounds = [
            (top["DW_AT_low_pc"], top["DW_AT_high_pc"])
            for top in tops
            if "DW_AT_high_pc" in top and "DW_AT_low_pc" in top
        ]
        return [
            (low.value, high.value + (0 if high.form == "DW_FORM_addr" else low.value))
            for low, high in bounds
        ]
