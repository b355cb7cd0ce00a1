"""Checking unwind tables against the truth, at every address where a program can stop."""

import unicorn
from elftools.dwarf.callframe import FDE
from unicorn import mips_const, riscv_const

from support.traced_runs import PRESERVED, call_main, linked, new_machine, register_id

# By DWARF's numbers: the return address, then the preserved registers.
_MIPS = (31, *range(16, 24), 30, *range(52, 64))
_RISCV = (1, 8, 9, *range(18, 28), 40, 41, *range(50, 60))
_FIRST_FLOATING = 32


def false_rules(target, text, assembler=None):
    """Return where each false rule, (function, register or "cfa", why), is first so, and a count.

    The count is of the instructions that were checked. A slot below the stack pointer is "freed",
    since a signal may overwrite it. On entry to a function, its caller's rules are checked too.
    """
    elf, machine = linked(target, text, assembler), new_machine(target)
    is_mips = target == "r3000a"
    numbers = _MIPS if is_mips else _RISCV
    symbols = elf.get_section_by_name(".symtab").iter_symbols()
    names = {each["st_value"]: each.name for each in symbols if each["st_info"].type == "STT_FUNC"}
    rows = _rows_by_address(elf)
    frames, found, checked, slots = [], {}, [], set()
    if is_mips:
        status = mips_const.UC_MIPS_REG_CP0_STATUS
        machine.reg_write(status, machine.reg_read(status) | 1 << 29)  # floating point on
    for number in numbers:
        machine.reg_write(_register_id(is_mips, number), 5001 + 2 * number)

    def read(number):
        return machine.reg_read(_register_id(is_mips, number))

    def judge(address, frame, stack, values, when=""):
        (function, row), (entry_stack, at_entry) = rows[address], frame
        wrong = []
        if read(row["cfa"].reg) + row["cfa"].offset != entry_stack:
            wrong.append(("cfa", "wrong"))
        for number, value in values.items():
            size = 8 if number >= _FIRST_FLOATING and not is_mips else elf.elfclass // 8
            if number in row and row[number].type == "OFFSET":
                place = entry_stack + row[number].arg
                value = int.from_bytes(machine.mem_read(place, size), "little")
                wrong += [(number, "freed")] * (place < stack)
            wrong += [(number, "wrong")] * ((value - at_entry[number]) % 256**size != 0)
        for subject, why in wrong:
            found.setdefault((names[function], subject, why + when), address - function)

    def check(_machine, address, _size, _data):
        stack = machine.reg_read(register_id(target, "sp"))
        values = {number: read(number) for number in numbers}
        if is_mips and _is_mips_jump(int.from_bytes(machine.mem_read(address, 4), "little")):
            slots.add(address + 4)
        if address in slots:  # an exception there reports the jump
            slots.clear()
            return
        while frames and (address, stack) == (frames[-1][1][numbers[0]], frames[-1][0]):
            frames.pop()
        if address in names:
            link = values[numbers[0]]
            while frames and (link, stack) == (frames[-1][1][numbers[0]], frames[-1][0]):
                frames.pop()  # a tail call
            if frames and link - 2 in rows:
                judge(link - 2, frames[-1], stack, values, " in a call")
            frames.append((stack, values))
        if address in rows:
            checked.append(address)
            judge(address, frames[-1], stack, values)

    machine.hook_add(unicorn.UC_HOOK_CODE, check)
    call_main(target, machine, elf, {name: 1001 + 2 * at for at, name in enumerate(PRESERVED)})
    return found, len(checked)


def _register_id(is_mips, number):
    if is_mips:
        general, floating = mips_const.UC_MIPS_REG_0, mips_const.UC_MIPS_REG_F0
    else:
        general, floating = riscv_const.UC_RISCV_REG_X0, riscv_const.UC_RISCV_REG_F0
    return general + number if number < _FIRST_FLOATING else floating + number - _FIRST_FLOATING


def _is_mips_jump(word):
    opcode = word >> 26
    return 1 <= opcode <= 7 or word >> 21 == 0x228 or (opcode == 0 and word & 0x3E == 8)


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
