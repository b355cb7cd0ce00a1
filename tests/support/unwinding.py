"""Checking unwind tables against the truth, at every address that a program runs."""

import unicorn
from elftools.dwarf.callframe import FDE
from unicorn import mips_const, riscv_const

from support.traced_runs import PRESERVED, call_main, linked, new_machine, register_id

# By DWARF's numbers: the return address, then the preserved registers.
_MIPS, _RISCV = (31, *range(16, 24), 30), (1, 8, 9, *range(18, 28))


def false_rules(target, text, assembler=None):
    """Return where each false rule, (function, register or "cfa"), is first so, and a count.

    The count is of the instructions that were checked.
    """
    elf, machine = linked(target, text, assembler), new_machine(target)
    zero = mips_const.UC_MIPS_REG_0 if target == "r3000a" else riscv_const.UC_RISCV_REG_X0
    numbers = _MIPS if target == "r3000a" else _RISCV
    symbols = elf.get_section_by_name(".symtab").iter_symbols()
    names = {each["st_value"]: each.name for each in symbols if each["st_info"].type == "STT_FUNC"}
    rows = _rows_by_address(elf)
    frames, found, checked = [], {}, []

    def check(_machine, address, _size, _data):
        stack = machine.reg_read(register_id(target, "sp"))
        values = {number: machine.reg_read(zero + number) for number in numbers}
        while frames and (address, stack) == (frames[-1][1][numbers[0]], frames[-1][0]):
            frames.pop()
        if address in names:
            frames.append((stack, values))
        if address not in rows:
            return
        (function, row), (entry_stack, at_entry) = rows[address], frames[-1]
        checked.append(address)
        if machine.reg_read(zero + row["cfa"].reg) + row["cfa"].offset != entry_stack:
            found.setdefault((names[function], "cfa"), address - function)
        for number, value in values.items():
            if number in row and row[number].type == "OFFSET":
                place = entry_stack + row[number].arg
                value = int.from_bytes(machine.mem_read(place, elf.elfclass // 8), "little")
            if value != at_entry[number]:
                found.setdefault((names[function], number), address - function)

    machine.hook_add(unicorn.UC_HOOK_CODE, check)
    call_main(target, machine, elf, {name: 1001 + 2 * at for at, name in enumerate(PRESERVED)})
    return found, len(checked)


def _rows_by_address(elf):
    dwarf = elf.get_dwarf_info(relocate_dwarf_sections=False)
    rows = {}
    for entry in dwarf.CFI_entries() if dwarf.has_CFI() else dwarf.EH_CFI_entries():
        if isinstance(entry, FDE):
            start = entry["initial_location"]
            for row in entry.get_decoded().table:
                for address in range(row["pc"], start + entry["address_range"], 2):
                    rows[address] = start, row
    return rows
