"""Running assembly on Unicorn, as GNU as and ld build it, and recording what can be observed."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import unicorn
from elftools.elf.elffile import ELFFile
from unicorn import mips_const, riscv_const

from support.tools import ASSEMBLERS, call

CODE, DATA, STACK, EXIT, SPAN = 0x100000, 0x300000, 0x500000, 0x700000, 0x10000
_SCRIPT = f"""SECTIONS {{
    . = {CODE}; .text : {{ *(.text*) }}
    . = {CODE + SPAN}; .rodata : {{ *(.*rodata*) }}
    . = {DATA}; .data : {{ *(.*data*) *(.*bss*) }}
    /DISCARD/ : {{ *(.MIPS.abiflags .reginfo) }}
}}"""
_MACHINES = {
    "r3000a": ("mipsel-linux-gnu-ld", unicorn.UC_ARCH_MIPS, unicorn.UC_MODE_MIPS32),
    "rocket-rv32": (
        "riscv64-unknown-elf-ld -m elf32lriscv",
        unicorn.UC_ARCH_RISCV,
        unicorn.UC_MODE_RISCV32,
    ),
    "rocket-rv64": ("riscv64-unknown-elf-ld", unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV64),
}
PRESERVED = "sp s0 s1 s2 s3 s4 s5 s6 s7".split()
OTHERS = "a0 a1 a2 a3 t0 t1 t2 t3 t4 t5 t6".split()


class Run(NamedTuple):
    registers: dict
    data: bytes
    accesses: list  # to `.data`, in order
    strays: list  # accesses below the stack pointer


def register_id(target, name):
    if target == "r3000a":
        return getattr(mips_const, f"UC_MIPS_REG_{name.upper()}")
    return getattr(riscv_const, f"UC_RISCV_REG_{name.upper()}")


def runs(target, text, inputs):
    """Call `main` once for each of `inputs`, which give registers their values."""
    linker, architecture, mode = _MACHINES[target]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "script").write_text(_SCRIPT)
        call(ASSEMBLERS[target], "-o", folder / "code.o", input=text)
        call(linker, "-e", "main", "-T", "script", "code.o", "-o", "code", cwd=folder)
        with open(folder / "code", "rb") as file:
            elf = ELFFile(file)
            entry = elf["e_entry"]
            image = {each["sh_addr"]: each.data() for each in elf.iter_sections() if each["sh_addr"]}

    machine = unicorn.Uc(architecture, mode)
    machine.ctl_set_tcg_buffer_size(1 << 21)
    for start in (CODE, CODE + SPAN, DATA, STACK, EXIT):
        machine.mem_map(start, SPAN)
    stack_pointer = register_id(target, "sp")
    accesses, strays = [], []

    def record(_machine, kind, address, size, _value, _data):
        if DATA <= address < DATA + SPAN:
            accesses.append((kind, address, size))
        elif STACK <= address < machine.reg_read(stack_pointer):
            strays.append(address)

    def decode(_machine, address, _size, _data):
        word = int.from_bytes(machine.mem_read(address, 4), "little")
        if word >> 31:
            base = machine.reg_read(mips_const.UC_MIPS_REG_0 + (word >> 21 & 31))
            record(machine, word >> 26, base + (word & 0x7FFF) - (word & 0x8000), None, None, None)

    if target == "r3000a":  # Unicorn goes astray when a memory hook fires in a delay slot
        machine.hook_add(unicorn.UC_HOOK_CODE, decode)
    else:
        machine.hook_add(unicorn.UC_HOOK_MEM_READ | unicorn.UC_HOOK_MEM_WRITE, record)
    results = []
    for values in inputs:
        for address, contents in image.items():
            machine.mem_write(address, contents)
        for name, value in {**values, "sp": STACK + SPAN - 256, "ra": EXIT}.items():
            machine.reg_write(register_id(target, name), value)
        machine.emu_start(entry, EXIT, timeout=5_000_000)
        assert machine.reg_read(register_id(target, "pc")) in (EXIT, entry), "it did not return"
        registers = {name: machine.reg_read(register_id(target, name)) for name in PRESERVED + OTHERS}
        results.append(Run(registers, bytes(machine.mem_read(DATA, SPAN)), accesses[:], strays[:]))
        accesses.clear()
    return results
