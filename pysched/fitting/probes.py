"""Probes: small loops, and the executables that run them."""

import struct
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import NamedTuple

from pysched.api.assemble import assemble
from pysched.api.pipeline import Pipeline
from pysched.fitting.specimens import (
    Repertoire,
    fixed_registers,
    inputs_of,
    result_of,
    spelled,
)
from pysched.fitting.starting_point import StartingPoint
from pysched.isa import Op, RegisterFile
from pysched.isa.meaning import meaning_of
from pysched.tables.formats import object_format

ROUNDS = (16, 28)  # enough to fill a branch history, and then a multiple of any short period
COPIES = 4  # of the instruction, in most probes
PAGE = 4096
# Probes load from the first bytes of their data, and store above them, to keep clear of replays.
STORED, PASSED, DATA_BYTES = 64, 128, 256
PATTERN = 0x3FC1_2345  # an ordinary number in floating point too, alone or twice


class OperandValues(NamedTuple):
    """The defaults are the typical ones, for which a model's `assume` is measured."""

    first: int = 100_000
    second: int = 104
    immediate: int = 8
    loader: int = -1  # which load fills a register that is not for integers


TYPICAL = OperandValues()


class Probe(NamedTuple):
    """Its cost is that of one round of `loop`: the difference between two numbers of `rounds`."""

    loop: tuple[str, ...]
    setup: tuple[str, ...]
    aside: tuple[str, ...] = ()  # code that the loop jumps to
    table: tuple[int, ...] = ()  # bytes at .Ltable
    room: int = 0  # more bytes there, with any contents
    rounds: tuple[int, int] = ROUNDS


class ProbeWriter:
    def __init__(self, start: StartingPoint, address: int | None, ending: str | None) -> None:
        self.start, self.idioms, self.repertoire = start, start.idioms, Repertoire(start)
        self.address = self.idioms.start if address is None else address
        self.ending = self.idioms.ending if ending is None else ending
        abi, catalog, file = start.isa.abi, start.target.catalog, self.repertoire.integers
        kept = f"{abi.reserved} {abi.stack_pointer} {abi.return_address}"
        mask = catalog.registers(f"{kept} {start.isa.syntax.temporary}")
        self.counter, self.base, self.zero, *self.free = (
            name
            for number, name in enumerate(file.spellings[0])
            if number != file.zero and not mask >> catalog.units[name] & 1
        )
        self.slot = [start.isa.syntax.nop] * start.target.delay_slots

    def sketch(self) -> "Sketch":
        return Sketch(self)

    def text(self, probe: Probe, rounds: int) -> str:
        idioms = self.idioms
        lines = [
            idioms.preamble,
            idioms.address.format(self.base, ".Ldata"),
            idioms.constant.format(self.zero, 0),
            *probe.setup,
            idioms.constant.format(self.counter, rounds),
            ".balign 64",
            *probe.loop,
            self.ending,
            ".Lend:",
            idioms.jump.format(".Lend"),
            *self.slot,
            *probe.aside,
            f".space 64\n.balign {PAGE}\n.Ldata:\n.fill {DATA_BYTES // 4}, 4, {PATTERN}\n.Ltable:",
            *(f".byte {each}" for each in probe.table),
        ]
        return "\n".join(lines) + "\n"

    def executable(self, probe: Probe, rounds: int) -> bytes:
        """Return an ELF file with one segment, which starts with its entry point."""
        target, at = self.start.target, self.address
        text = self.text(probe, rounds)
        image = assemble(text, target, format="bin", base=at, name="<probe>").data
        sizes, wide, offset = (
            (len(image), len(image) + probe.room),
            target.bits == 64,
            128 + at % 64,
        )
        if wide:
            segment = struct.pack("<IIQQQQQQ", 1, 7, offset, at, at, *sizes, 64)
        else:
            segment = struct.pack("<8I", 1, offset, at, at, *sizes, 7, 64)
        layout = "<4sBBB9xHHI3QI6H" if wide else "<4sBBB9xHHI3II6H"
        size, machine = struct.calcsize(layout), object_format(target).machine
        header = struct.pack(
            layout, b"\x7fELF", 1 + wide, 1, 1, 2, machine, 1, at, size, 0, 0,
            size, len(segment), 1, 0, 0, 0,
        )  # fmt: skip
        return (header + segment).ljust(offset, b"\0") + image


class Sketch:
    """A probe in the making. Its instructions are independent, unless they are told otherwise."""

    def __init__(self, writer: ProbeWriter) -> None:
        self.writer, self.idioms, self.repertoire = writer, writer.idioms, writer.repertoire
        self.lines: list[str] = []
        self.setup: list[str] = []
        self.aside: list[str] = []
        self._constants: dict[object, str] = {}
        self._sinks = cycle(writer.free[:4])
        self._free = {self.repertoire.integers: iter(writer.free[4:])}
        self._results: dict[RegisterFile, Iterator[str]] = {}
        self._hazards = Pipeline(writer.start.target) if writer.start.target.model.hazards else None

    def register(self, file: RegisterFile | None = None) -> str:
        file = file or self.repertoire.integers
        return next(self._free.setdefault(file, iter(file.spellings[0])))

    def constant(self, value: int | str) -> str:
        """Return a register that holds a number, or the address of a label."""
        if value not in self._constants:
            self._constants[value] = self.register()
            idiom = self.idioms.address if isinstance(value, str) else self.idioms.constant
            self.setup.append(idiom.format(self._constants[value], value))
        return self._constants[value]

    def loaded(self, file: RegisterFile, loader: int) -> str:
        op = self.repertoire.loaders[file][loader]
        if op not in self._constants:
            self._constants[op] = self.register(file)
            self.setup += [self._spelled(op, self._constants[op], TYPICAL, {}), *self.writer.slot]
        return self._constants[op]

    def put(self, line: str) -> None:
        """Add an instruction, after the nops that its hazards need."""
        nops = self._hazards.issue(line).nops if self._hazards else 0
        self.lines += [*[self.writer.start.isa.syntax.nop] * nops, line]

    def put_jump(self, line: str) -> None:
        for each in (line, *self.writer.slot):
            self.put(each)

    def emit(self, op: Op, values: OperandValues = TYPICAL, **given: object) -> str:
        """Add `op`, and return the register that it writes, if it names one."""
        result, register = result_of(op), ""
        if result:
            if result.file not in self._results:
                self._results[result.file] = cycle([self.register(result.file) for _ in range(4)])
            register = str(given.get(result.name) or next(self._results[result.file]))
        self.put(self._spelled(op, register, values, given))
        return register

    def emit_and_use(self, op: Op, values: OperandValues = TYPICAL, apart: int = 0) -> None:
        register, result = self.emit(op, values), result_of(op)
        fixed = fixed_registers(op, meaning_of(op.effect).outputs)
        self.fill(apart)
        if not result and not fixed:
            return self.fill(1)
        reader = self.repertoire.readers[result.file if result else fixed[0]]
        given = {each.name: register for each in inputs_of(reader)}
        self.put(self._spelled(reader, next(self._sinks), TYPICAL, given))

    def filler(self, register: str = "") -> str:
        return self.idioms.add.format(register or next(self._sinks), *[self.writer.zero] * 2)

    def fill(self, count: int) -> None:
        for _ in range(count):
            self.put(self.filler())

    def jump(self, label: str) -> list[str]:
        return [self.idioms.jump.format(label), *self.writer.slot]

    def done(
        self, table: Sequence[int] = (), room: int = 0, rounds: tuple[int, int] = ROUNDS
    ) -> Probe:
        counter = self.writer.counter
        self.fill(2)
        self.put_jump(self.idioms.if_nonzero.format(counter, ".Lloop"))
        loop = ".Lloop:", self.idioms.decrement.format(counter), *self.lines
        return Probe(loop, tuple(self.setup), tuple(self.aside), tuple(table), room, rounds)

    def operand_sources(self, op: Op, values: OperandValues) -> dict[str, str]:
        """Return a register for each input of `op`."""
        access, found = meaning_of(op.effect).access, {}
        for nth, each in enumerate(inputs_of(op)):
            if access and each.name == access.base:
                found[each.name] = self.writer.base
            elif each.file is self.repertoire.integers:
                found[each.name] = self.constant(values[min(nth, 1)])
            else:
                found[each.name] = self.loaded(each.file, values.loader)
        return found

    def _spelled(
        self,
        op: Op,
        register: str,
        values: OperandValues,
        given: dict[str, object] | dict[str, str],
    ) -> str:
        meaning, result = meaning_of(op.effect), result_of(op)
        operands: dict[str, object] = {**self.operand_sources(op, values)}
        operands |= {result.name: register} if result else {}
        number = STORED * meaning.stores if meaning.access else values.immediate
        return spelled(op, {**operands, **given}, number)
