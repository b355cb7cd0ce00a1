"""What the Unicorn emulator must be told to run programs of an instruction set."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class SystemCalls(NamedTuple):
    """How a program calls Linux. Registers have their assembly names."""

    interrupt: int  # the emulator's number for the exception
    number: str
    arguments: Sequence[str]
    result: str
    write: int
    exits: Sequence[int]
    failed: str = ""  # set to 1 beside a positive error number; without it, errors are negative


class Emulation(NamedTuple):
    """Names are Unicorn's constants without their prefixes: `"MIPS"` stands for `UC_ARCH_MIPS`."""

    machine: str  # `e_machine` of its executables, such as "EM_MIPS"
    architecture: str
    mode: str
    registers: Mapping[str, str]  # by register file: a name, with {} for the register's number
    system_calls: SystemCalls
    initial: Mapping[str, int] = {}  # registers that do not start at zero
    windows: Sequence[tuple[int, int]] = ()  # address ranges that show memory from address 0 up
    exceptions: Mapping[int, str] = {}  # what the emulator's other exception numbers mean
