"""What an executable's tables say of where the linker put things: sections and data objects."""

from typing import NamedTuple

from pysched.disassembler.elf_file import SHF_ALLOC, SHF_EXECINSTR, opened, opened_in_full
from pysched.disassembler.elf_tables import MAPPING, OBJECT, ElfSymbol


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
                each.name, each.address, each.address + each.size, bool(each.flags & SHF_EXECINSTR)
            )
            for index, each in enumerate(file.sections)
            if each.flags & SHF_ALLOC
        }
        starts: dict[int, list[ElfSymbol]] = {}
        marks = set()
        for symbol in file.symbols:
            if (mark := MAPPING.fullmatch(symbol.name)) and mark[1] != "d":
                marks.add(symbol.value)
            elif symbol.type == OBJECT and symbol.section in sections:
                starts.setdefault(symbol.value, []).append(symbol)
        objects: list[DataObject] = []
        for address, symbols in sorted(starts.items()):
            symbols.sort(key=lambda symbol: -symbol.size)
            size, section = symbols[0].size, sections[symbols[0].section].name
            if size and not (objects and address < objects[-1].address + objects[-1].size):
                names = tuple(symbol.name for symbol in symbols if symbol.size)
                objects.append(DataObject(address, size, names, section))
        return LinkedNames(list(sections.values()), objects, marks)


def compiled_ranges(data: bytes, name: str) -> list[tuple[int, int]]:
    """Return the start and end of each input section of code that the debug data tells of."""
    with opened(data, name) as file:
        if not any(each.name == ".debug_info" for each in file.sections):
            return []
    with opened_in_full(data, name) as full:
        tops = (unit.get_top_DIE().attributes for unit in full.get_dwarf_info().iter_CUs())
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
