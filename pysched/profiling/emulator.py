"""A program in Unicorn: its memory, its registers and the system calls that it may make."""

import ctypes
import errno
import mmap
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import Any

from pysched.disassembler.executable import Executable, Segment
from pysched.errors import Location, PyschedError
from pysched.isa.emulation import Emulation
from pysched.tables.catalog import NONE
from pysched.tables.target import Target
from pysched.tables.variants import variant_after

PAGE = 4096
STACK_SIZE = 8 << 20
STACK_TOP = 0x7F00_0000
START_FRAME = 64  # zeros, which read as no arguments and no environment
REFUSED = "an instruction that the emulator cannot execute"

Streams = Mapping[int, Callable[[bytes], object]]  # by file descriptor


class BadAccess(Exception):
    """A load or store that was made for the program has failed."""


class Emulator:
    """After `execute`, there is an `exit_status`, a `fault`, or neither if the hook stopped it."""

    def __init__(self, target: Target, emulation: Emulation, image: Executable, streams: Streams):
        self.target, self.emulation, self.image, self.streams = target, emulation, image, streams
        self.exit_status: int | None = None
        self.fault = ""
        self.unicorn = _import_unicorn()
        self.engine = self.unicorn.Uc(
            getattr(self.unicorn, f"UC_ARCH_{emulation.architecture}"),
            getattr(self.unicorn, f"UC_MODE_{emulation.mode}"),
        )
        self.engine.ctl_exits_enabled(True)  # with none given, no address ends the run
        self.handle: int = self.engine._uch.value
        self.register_ids = [
            self._register_id(emulation.registers.get(file.name, "").format(number))
            for file in target.catalog.files
            for number in range(len(file))
        ]
        self.variant = variant_after(target, image.extensions)
        self.regions: list[tuple[int, int, int, mmap.mmap]] = []  # start, end and host address
        self._read_only: set[int] = set()  # their starts
        first = target.catalog.first_unit
        self._zeros = {first[file] + file.zero for file in first if file.zero is not None}
        self._pc, self._word = self._register_id("PC"), ctypes.c_uint64()
        # The binding's own methods take several times as long.
        library, handle = self._library(), self.engine._uch
        self._read_register = partial(library.uc_reg_read, handle)
        self._write_register = partial(library.uc_reg_write, handle)
        self._word_address = ctypes.byref(self._word)
        self.segments = [s._replace(address=self._physical(s.address)) for s in image.segments]
        self.stack = _place_stack(self.segments, image.name)
        self._load()

    def c_function(self, name: str) -> int:
        return ctypes.cast(getattr(self._library(), name), ctypes.c_void_p).value or 0

    def locate(self, address: int) -> int:
        """Return the host's address of a mapped byte. A word can always be read there."""
        address = self._physical(address)
        return next(host + address - at for at, end, host, _ in self.regions if at <= address < end)

    def execute(self, hook: int, hook_data: int) -> None:
        """Run the program, with the C function at `hook` called before each instruction."""
        unicorn, pointer = self.unicorn, ctypes.c_void_p
        everywhere = ctypes.c_uint64(1), ctypes.c_uint64(0)
        # The Python binding takes only Python callbacks, which would be 100 times as slow.
        status = self._library().uc_hook_add(
            self.engine._uch, ctypes.byref(ctypes.c_size_t()), unicorn.UC_HOOK_CODE,
            pointer(hook), pointer(hook_data), *everywhere,
        )  # fmt: skip
        if status:
            raise unicorn.UcError(status)
        self.engine.hook_add(unicorn.UC_HOOK_INTR, self._on_exception)
        self.engine.hook_add(unicorn.UC_HOOK_MEM_INVALID, self._on_bad_access)
        try:
            self.engine.emu_start(self.image.entry, 0)
        except unicorn.UcError as error:
            is_refused = error.errno == unicorn.UC_ERR_INSN_INVALID
            self.fault = self.fault or (REFUSED if is_refused else str(error))

    def get(self, unit: int) -> int:
        self._word.value = 0
        self._read_register(self.register_ids[unit], self._word_address)
        return self._word.value

    def put(self, unit: int, value: int) -> None:
        if unit not in self._zeros:
            self._word.value = value
            self._write_register(self.register_ids[unit], self._word_address)

    def jump(self, address: int) -> None:
        """In the hook, this also keeps the emulator from executing the instruction."""
        self._word.value = address
        self._write_register(self._pc, self._word_address)

    def load(self, address: int, size: int) -> int:
        memory, offset, _ = self._cells(address, size, "load from")
        return int.from_bytes(memory[offset : offset + size], "little")

    def store(self, address: int, size: int, value: int) -> None:
        memory, offset, is_read_only = self._cells(address, size, "store to")
        if is_read_only:
            raise BadAccess(f"store to read-only address {address:#x}")
        memory[offset : offset + size] = (value % (1 << 8 * size)).to_bytes(size, "little")

    def _cells(self, address: int, size: int, access: str) -> tuple[mmap.mmap, int, bool]:
        physical = self._physical(address)
        for start, end, _, memory in self.regions:
            if start <= physical <= end - size:
                return memory, physical - start, start in self._read_only
        raise BadAccess(f"{access} unmapped address {address:#x}")

    def _physical(self, address: int) -> int:
        windows = self.emulation.windows
        return next((address - start for start, end in windows if start <= address < end), address)

    def _library(self) -> Any:
        return import_module("unicorn.unicorn_py3.unicorn").uclib

    def _register_id(self, name: str) -> int:
        family = self.emulation.architecture
        constants = import_module(f"unicorn.{family.lower()}_const")
        return getattr(constants, f"UC_{family}_REG_{name}") if name else NONE

    def _get(self, register: str) -> int:
        return self.get(self.target.catalog.units[register]) % (1 << self.target.bits)

    def _set(self, register: str, value: int) -> None:
        self.put(self.target.catalog.units[register], value % (1 << self.target.bits))

    def _load(self) -> None:
        unicorn = self.unicorn
        stack = Segment(self.stack[0], STACK_SIZE, b"", writable=True, executable=False)
        for start, size, _, writable, executable in _pages([*self.segments, stack]):
            memory = mmap.mmap(-1, size + PAGE)
            host = ctypes.addressof(ctypes.c_char.from_buffer(memory))
            rights = unicorn.UC_PROT_WRITE * writable | unicorn.UC_PROT_EXEC * executable
            self.engine.mem_map_ptr(start, size, unicorn.UC_PROT_READ | rights, host)
            self.regions.append((start, start + size, host, memory))
            self._read_only |= set() if writable else {start}
        for segment in self.image.segments:
            ctypes.memmove(self.locate(segment.address), segment.data, len(segment.data))
        self._set(self.target.model.isa.abi.stack_pointer, self.stack[1] - START_FRAME)
        for name, value in self.emulation.initial.items():
            self.engine.reg_write(self._register_id(name), value)

    def _on_exception(self, engine: Any, interrupt: int, _: object) -> None:
        calls = self.emulation.system_calls
        others = (name for flag, name in calls.number_by_flag.items() if self.image.flags & flag)
        number, arguments = (
            self._get(next(others, calls.number)),
            list(map(self._get, calls.arguments)),
        )
        if interrupt != calls.interrupt:
            self.fault = self.emulation.exceptions.get(interrupt, f"exception {interrupt}")
        elif number in calls.exits:
            self.exit_status = arguments[0] & 0xFF
        elif number != calls.write:
            self.fault = f"system call {number} is neither write nor exit"
        else:
            result = self._write(*arguments[:3])
            self._set(calls.result, abs(result) if calls.failed else result)
            if calls.failed:
                self._set(calls.failed, result < 0)
            return
        engine.emu_stop()

    def _write(self, descriptor: int, address: int, length: int) -> int:
        if descriptor not in self.streams:
            return -errno.EBADF
        if not length:
            return 0
        if not any(at <= self._physical(address) <= end - length for at, end, *_ in self.regions):
            return -errno.EFAULT
        self.streams[descriptor](ctypes.string_at(self.locate(address), length))
        return length

    def _on_bad_access(self, engine: Any, access: int, address: int, *_: object) -> bool:
        unicorn = self.unicorn
        self.fault = {
            unicorn.UC_MEM_READ_UNMAPPED: "load from unmapped address {:#x}",
            unicorn.UC_MEM_WRITE_UNMAPPED: "store to unmapped address {:#x}",
            unicorn.UC_MEM_WRITE_PROT: "store to read-only address {:#x}",
        }.get(access, "jump to {:#x}, where there is no code").format(address)
        return False


def _import_unicorn() -> Any:
    try:
        return import_module("unicorn")
    except ImportError:
        advice = "pip install 'pysched[run]'"
        raise PyschedError("running a program needs the Unicorn emulator", help=advice) from None


def _pages(segments: list[Segment]) -> list[Segment]:
    """Widen `segments` to whole pages. Those that share a page are joined."""
    joined: list[Segment] = []
    for address, size, _, writable, executable in sorted(segments):
        start, end = address & -PAGE, (address + size + PAGE - 1) & -PAGE
        if joined and start < joined[-1].address + joined[-1].size:
            last = joined.pop()
            start, end = last.address, max(end, last.address + last.size)
            writable, executable = writable or last.writable, executable or last.executable
        joined.append(Segment(start, end - start, b"", writable, executable))
    return joined


def _place_stack(segments: list[Segment], name: str) -> tuple[int, int]:
    """Return the highest free room under STACK_TOP."""
    top = STACK_TOP
    for pages in reversed(_pages(segments)):
        if pages.address < top and pages.address + pages.size > top - STACK_SIZE:
            top = pages.address
    if top <= STACK_SIZE:
        raise PyschedError("the program leaves no room for a stack", Location(name))
    return top - STACK_SIZE, top
