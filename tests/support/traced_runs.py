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
    boundaries: list  # the registers at each call and return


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


class _Observer:
    """Records what the contract names. With `device`, each access to `.data` also sets off a device
    that reads and changes the four words whose address is stored at `dma`."""

    def __init__(self, target, elf, device):
        self.target, self.machine = target, new_machine(target)
        symbols = {s.name: s["st_value"] for s in elf.get_section_by_name(".symtab").iter_symbols()}
        self.dma = symbols.get("dma") if device else None
        self.entries = {symbols.get(name) for name in ("main", "first", "second", "outside")}
        self.accesses, self.strays, self.boundaries, self.returns = [], [], [], []
        self.machine.hook_add(unicorn.UC_HOOK_CODE, self.step)

    def read(self, name):
        return self.machine.reg_read(register_id(self.target, name))

    def registers(self):
        names = PRESERVED + OTHERS + ["v0"] * (self.target == "r3000a")
        return {name: self.read(name) for name in names}

    def step(self, machine, address, _size, _data):
        if address in self.entries or [address] == self.returns[-1:]:
            if address not in self.entries:
                self.returns.pop()
            elif [self.read("ra")] != self.returns[-1:]:
                self.returns.append(self.read("ra"))
            values = self.registers().items()  # addresses of code move with it
            self.boundaries.append({n: v * (not CODE <= v < CODE + SPAN) for n, v in values})
        # Unicorn goes astray when a memory hook fires in a delay slot, so accesses are decoded.
        word = int.from_bytes(machine.mem_read(address, 4), "little")
        if self.target == "r3000a" and word >> 31:
            base = machine.reg_read(mips_const.UC_MIPS_REG_0 + (word >> 21 & 31))
            self.access(word >> 26, base + (word & 0x7FFF) - (word & 0x8000))
        elif self.target != "r3000a" and word & 0x5B == 0x03:
            base = machine.reg_read(riscv_const.UC_RISCV_REG_X0 + (word >> 15 & 31))
            offset = word >> 25 << 5 | word >> 7 & 31 if word & 0x20 else word >> 20
            self.access(word & 0x707F, base + (offset & 0x7FF) - (offset & 0x800))

    def access(self, kind, address):
        if STACK <= address < self.read("sp"):
            self.strays.append(address)
        elif DATA <= address < DATA + SPAN:
            self.accesses.append((kind, address))
            buffer = self.dma and int.from_bytes(self.machine.mem_read(self.dma, 4), "little")
            if buffer:
                seen = bytes(self.machine.mem_read(buffer, 16))
                self.machine.mem_write(buffer, bytes((byte + 1) & 255 for byte in seen))
                self.accesses.append(seen)


def runs(target, text, inputs, assembler=None, device=False):
    """Call `main` once for each of `inputs`, which give registers their values."""
    elf = linked(target, text, assembler)
    observer, results = _Observer(target, elf, device), []
    for values in inputs:
        logs = observer.accesses, observer.strays, observer.boundaries = [], [], []
        call_main(target, observer.machine, elf, values)
        data = bytes(observer.machine.mem_read(DATA, SPAN))
        results.append(Run(observer.registers(), data, *logs))
    return results
