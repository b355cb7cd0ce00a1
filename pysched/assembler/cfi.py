"""Unwind tables, from `.cfi_*`. Misuse raises ValueError."""

from pysched.assembler.sections import ALLOCATED, Sections
from pysched.isa.encodings import leb

_FACTOR = -4  # of offsets
_OMITTED, _FROM_HERE = 0xFF, 0x10  # encodings of addresses
_ON_REGISTERS = {"undefined": 7, "same_value": 8}

Address = tuple[int, int, int]  # encoding, symbol, addend
_NO_ADDRESS = _OMITTED, -1, 0


class Frame:
    """One function. A step is a label that it advances to, or the bytes of one instruction."""

    def __init__(self, start: int, return_column: int) -> None:
        self.start = self.end = start
        self.steps: list[int | bytes] = []
        self.shared: int | None = None  # how many steps may go into a common entry
        self.return_column = return_column
        self.personality = self.handlers = _NO_ADDRESS
        self.is_signal = False


class Frames:
    def __init__(self, sections: Sections) -> None:
        self.sections, self.unit, self.format = sections, sections.unit, sections.unit.format
        self.tables = [".eh_frame"]
        self.frames: list[Frame] = []
        self.open: dict[int, Frame] = {}  # by section
        self.last_label = -1
        self.offsets = [0]  # of the frame's address, and under it those that were remembered

    def obey(self, name: str, operands: str) -> None:
        words = [word.strip() for word in operands.split(",")]
        frame = self.open.get(self.unit.section)
        if name == "sections":
            self.tables = [each for each in words if each]
            if not set(self.tables) <= {".eh_frame", ".debug_frame"}:
                raise ValueError("only .eh_frame and .debug_frame are supported")
        elif name == "startproc":
            self._start(frame, operands == "simple")
        elif frame is None:
            raise ValueError(f"this `.cfi_{name}` has no `.cfi_startproc`")
        elif name == "endproc":
            self.open.pop(self.unit.section).end = self.unit.label()
        elif name == "personality":
            frame.personality = self._address(words)
        elif name == "lsda":
            frame.handlers = self._address(words)
        elif name == "signal_frame":
            frame.is_signal = True
        elif name == "return_column":
            frame.return_column = self._register(operands)
        else:
            self._add(frame, name, words)

    def _start(self, frame: Frame | None, is_bare: bool) -> None:
        if frame:
            raise ValueError("the `.cfi_startproc` before this one is still open")
        self.last_label, self.offsets = self.unit.label(), [0]
        frame = self.open[self.unit.section] = Frame(self.last_label, self.format.return_register)
        frame.steps += [] if is_bare else [b"\x0d" + leb(self.format.stack_register)]
        self.frames.append(frame)

    def _add(self, frame: Frame, name: str, words: list[str]) -> None:
        has_moved = not self.unit.is_here(self.last_label)
        if frame.shared is None and (has_moved or name in ("remember_state", "escape")):
            frame.shared = len(frame.steps)
        if has_moved:
            self.last_label = self.unit.label()
            frame.steps.append(self.last_label)
        try:
            frame.steps.append(self._instruction(name, words))
        except IndexError:
            raise ValueError(f"`.cfi_{name}` needs more operands") from None

    def _instruction(self, name: str, words: list[str]) -> bytes:
        if name in ("offset", "rel_offset", "val_offset"):
            offset = self._number(words[1]) - (self.offsets[-1] if name == "rel_offset" else 0)
            register, steps = self._register(words[0]), _factored(offset)
            if name != "val_offset" and register < 64 and steps >= 0:
                return bytes((0x80 | register,)) + leb(steps)
            codes = (0x14, 0x15) if name == "val_offset" else (0x05, 0x11)
            return bytes((codes[steps < 0],)) + leb(register) + leb(steps, steps < 0)
        if name == "restore":
            numbers = map(self._register, words)
            return b"".join(bytes((0xC0 | n,)) if n < 64 else b"\6" + leb(n) for n in numbers)
        if name in ("def_cfa_offset", "adjust_cfa_offset", "def_cfa"):
            offset = self._number(words[name == "def_cfa"])
            offset = self.offsets[-1] = offset + self.offsets[-1] * (name == "adjust_cfa_offset")
            amount = leb(_factored(offset), True) if offset < 0 else leb(offset)
            if name == "def_cfa":
                return (b"\x12" if offset < 0 else b"\x0c") + leb(self._register(words[0])) + amount
            return (b"\x13" if offset < 0 else b"\x0e") + amount
        if name == "def_cfa_register":
            return b"\x0d" + leb(self._register(words[0]))
        if name == "register":
            return b"\x09" + leb(self._register(words[0])) + leb(self._register(words[1]))
        if name in _ON_REGISTERS:
            return b"".join(leb(_ON_REGISTERS[name]) + leb(self._register(each)) for each in words)
        if name == "remember_state":
            self.offsets.append(self.offsets[-1])
            return b"\x0a"
        if name == "restore_state":
            if len(self.offsets) == 1:
                raise ValueError("no state is remembered")
            self.offsets.pop()
            return b"\x0b"
        if name == "escape":
            return bytes(self._number(word) & 255 for word in words)
        raise ValueError(f"`.cfi_{name}` is not supported")

    def _number(self, word: str) -> int:
        is_decimal = word.removeprefix("-").isdecimal() and word.lstrip("-")[0] != "0"
        return int(word) if is_decimal else self.unit.number(word)

    def _register(self, word: str) -> int:
        number = self.format.frame_registers.get(word)
        return self._number(word) if number is None else number

    def _address(self, words: list[str]) -> Address:
        encoding = self._number(words[0])
        if encoding == _OMITTED:
            return _NO_ADDRESS
        if encoding & ~0x9F or encoding & 7 not in (0, 2, 3, 4) or len(words) != 2:
            raise ValueError("expected an encoding of fixed size, and a symbol")
        return encoding, *self.unit.value(words[1])

    def write(self) -> None:
        """Add the tables, once the code is laid out."""
        if self.open:
            raise self.unit.error("a `.cfi_startproc` has no `.cfi_endproc`")
        for name in self.tables if self.frames else ():
            flags = ALLOCATED if name == ".eh_frame" else 0
            section = self.sections.named(name, flags=flags, alignment=self.format.bits // 8)
            self.unit.enter(section.index)
            _TableWriter(self.sections, name == ".eh_frame").write(self.frames)


class _TableWriter:
    def __init__(self, sections: Sections, is_loaded: bool) -> None:
        self.unit, self.is_loaded = sections.unit, is_loaded
        self.word = self.unit.format.bits // 8
        self.encoding = self.unit.format.frame_encoding if is_loaded else 0
        self.common: dict[object, list[tuple[int, list[int | bytes]]]] = {}  # labels and steps

    def write(self, frames: list[Frame]) -> None:
        for frame in frames:
            shared = frame.steps[: frame.shared]
            key: tuple[object, ...] = frame.return_column, frame.is_signal
            key += (frame.personality, frame.handlers[0]) if self.is_loaded else ()
            entries = self.common.setdefault(key, [])
            fitting = [each for each in entries if each[1] == shared[: len(each[1])]]
            if not fitting:
                entries.append((self._common_entry(frame, shared), shared))
            label, shared = (fitting or entries)[-1]
            is_padded = frame is frames[-1] or not self.is_loaded
            self._entry(frame, label, len(shared), self.word if is_padded else 4)

    def _common_entry(self, frame: Frame, steps: list[int | bytes]) -> int:
        unit, version = self.unit, self.unit.format.frame_version
        label = unit.label()
        unit.write(bytes(4))
        start = unit.label()
        personality, handlers = frame.personality[0], frame.handlers[0]
        letters = b"z" + b"P" * (personality != _OMITTED) + b"L" * (handlers != _OMITTED) + b"R"
        unit.write((bytes(4) if self.is_loaded else b"\xff" * 4) + bytes((version,)))
        unit.write(letters * self.is_loaded + b"S" * frame.is_signal + b"\0\1" + leb(_FACTOR, True))
        unit.write(
            bytes((frame.return_column & 255,)) if version == 1 else leb(frame.return_column)
        )
        if self.is_loaded:
            unit.write(leb(len(letters) - 1 + self._size(personality)))
            unit.write(bytes((personality,)) * (personality != _OMITTED))
            self._put(frame.personality)
            unit.write(bytes((handlers,)) * (handlers != _OMITTED) + leb(self.encoding))
        self._finish(start, frame.start, steps, 4 if self.is_loaded else self.word)
        return label

    def _entry(self, frame: Frame, common: int, shared: int, alignment: int) -> None:
        unit = self.unit
        unit.write(bytes(8))
        start = unit.label(4)
        width = 4 if self.is_loaded else self.word
        unit.refer(4, 4, *((start, common) if self.is_loaded else (common,)))
        self._put((self.encoding, frame.start, 0))
        unit.write(bytes(width))
        unit.refer(width, width, frame.end, frame.start)
        if self.is_loaded:
            unit.write(leb(self._size(frame.handlers[0])))
            self._put(frame.handlers)
        self._finish(start, frame.start, frame.steps[shared:], alignment)

    def _size(self, encoding: int) -> int:
        return 0 if encoding == _OMITTED else (self.word, 0, 2, 4, 8)[encoding & 7]

    def _put(self, address: Address) -> None:
        encoding, symbol, addend = address
        size = self._size(encoding)
        self.unit.write(bytes(size))
        if size and encoding & _FROM_HERE:
            self.unit.refer(size, size, symbol, self.unit.label(size), addend)
        elif size:
            self.unit.refer(size, size, symbol, -1, addend)

    def _finish(self, start: int, last: int, steps: list[int | bytes], alignment: int) -> None:
        unit = self.unit
        for step in steps:
            if isinstance(step, bytes):
                unit.write(step)
            else:
                self._advance(last, step)
                last = step
        unit.write(bytes(-unit.address(unit.label()) % alignment))
        unit.store_length(start)

    def _advance(self, last: int, label: int) -> None:
        unit = self.unit
        distance = unit.address(label) - unit.address(last)
        width = 0 if distance < 64 else 1 if distance < 256 else 2 if distance < 65536 else 4
        if width:
            field = distance.to_bytes(width, "big" if unit.format.is_big_endian else "little")
            unit.write(bytes((2 + width // 2,)) + field)
        elif distance:
            unit.write(bytes((0x40 | distance,)))
        if distance and not unit.is_rigid(last, label):
            unit.refer(width or 1, width, label, last, 0, "set")


def _factored(offset: int) -> int:
    if offset % _FACTOR:
        raise ValueError(f"the offset {offset} is not a multiple of {-_FACTOR}")
    return offset // _FACTOR
