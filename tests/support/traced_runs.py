"""Running assembly on Unicorn, as GNU as and ld build it, and recording what can be observed."""

import tempfile
from io import BytesIO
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
    . = {DATA}; .data : {{ *(.*data*) *(.*bss*) *(COMMON) }}
    . = {DATA + SPAN // 2}; .got : {{ *(.got*) }}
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


def linked(target, text, assembler=None):
    """Return the ELF file that starts at `main`."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "script").write_text(_SCRIPT)
        call(assembler or ASSEMBLERS[target], "-o", folder / "code.o", input=text)
        call(_MACHINES[target][0], "-e", "main", "-T", "script", "code.o", "-o", "code", cwd=folder)
        return ELFFile(BytesIO((folder / "code").read_bytes()))


def new_machine(target):
    machine = unicorn.Uc(*_MACHINES[target][1:])
    machine.ctl_set_tcg_buffer_size(1 << 21)
    for start in (CODE, CODE + SPAN, DATA, STACK, EXIT):
        machine.mem_map(start, SPAN)
    if target != "r3000a":
        machine.reg_write(riscv_const.UC_RISCV_REG_MSTATUS, 1 << 13)  # floating point on
    return machine


def call_main(target, machine, elf, values):
    for section in elf.iter_sections():
        if section["sh_addr"]:
            machine.mem_write(section["sh_addr"], section.data())
    for name, value in {**values, "sp": STACK + SPAN - 256, "ra": EXIT}.items():
        machine.reg_write(register_id(target, name), value)
    machine.emu_start(elf["e_entry"], EXIT, timeout=20_000_000)
    assert not machine.query(unicorn.UC_QUERY_TIMEOUT), "it did not return"


def runs(target, text, inputs, assembler=None):
    """Call `main` once for each of `inputs`, which give registers their values."""
    elf, machine = linked(target, text, assembler), new_machine(target)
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
        call_main(target, machine, elf, values)
        names = PRESERVED + OTHERS + ["v0"] * (target == "r3000a")
        registers = {name: machine.reg_read(register_id(target, name)) for name in names}
        results.append(Run(registers, bytes(machine.mem_read(DATA, SPAN)), accesses[:], strays[:]))
        accesses.clear()
    return results
