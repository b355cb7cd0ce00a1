"""What the Unicorn emulator must be told to run programs of an instruction set."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from pysched.isa.rows import Macro, Op, Short


class SystemCalls(NamedTuple):
    """How a program calls Linux. Registers have their assembly names."""

    interrupt: int  # the emulator's number for the exception
    number: str
    arguments: Sequence[str]
    result: str
    write: int
    exits: Sequence[int]
    failed: str = ""  # set to 1 beside a positive error number; without it, errors are negative
    number_by_flag: Mapping[int, str] = {}  # under a bit of `e_flags`, this replaces `number`


class Emulation(NamedTuple):
    """Names are Unicorn's constants without their prefixes: `"MIPS"` stands for `UC_ARCH_MIPS`.

    Unicorn executes those of `rows` that need only `extensions`. Any other row is executed by its
    effect, whose opaque functions take unsigned numbers. The words of an extension in `twins` are
    also those of another, which has other registers: so many bits are copied there, with ones above
    them, and come back sign-extended.
    """

    machine: str  # `e_machine` of its executables, such as "EM_MIPS"
    architecture: str
    mode: str
    registers: Mapping[str, str]  # by register file: a name, with {} for the register's number
    system_calls: SystemCalls
    initial: Mapping[str, int] = {}  # registers that do not start at zero
    windows: Sequence[tuple[int, int]] = ()  # address ranges that show memory from address 0 up
    exceptions: Mapping[int, str] = {}  # what the emulator's other exception numbers mean
    rows: Sequence[Op | Short | Macro] | None = None  # None stands for all
    extensions: str = ""
    functions: Mapping[str, Callable[..., int]] = {}
    twins: Mapping[str, tuple[str, int]] = {}
