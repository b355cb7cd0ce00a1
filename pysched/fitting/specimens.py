"""What the rows of an instruction set say about writing one instance of each instruction."""

import re
from collections.abc import Mapping

from pysched.fitting.starting_point import StartingPoint
from pysched.isa import Immediate, Keyword, Op, Register, RegisterFile, SchedRead
from pysched.isa.meaning import meaning_of


def inputs_of(op: Op) -> list[Register]:
    names = meaning_of(op.effect).inputs
    return [
        each for each in op.format.operands if isinstance(each, Register) and each.name in names
    ]


def result_of(op: Op) -> Register | None:
    names = meaning_of(op.effect).outputs
    found = (each for each in op.format.operands if each.name in names)
    return next((each for each in found if isinstance(each, Register)), None)


def immediate_of(op: Op) -> Immediate | None:
    return next((each for each in op.format.operands if isinstance(each, Immediate)), None)


def reads_of(op: Op) -> dict[Register, SchedRead]:
    inputs = inputs_of(op)
    reads = [op.reads] * len(inputs) if isinstance(op.reads, SchedRead) else op.reads
    return {operand: read for operand, read in zip(inputs, reads, strict=False) if read}


def fixed_registers(op: Op, names: frozenset[str]) -> list[str]:
    return sorted(names - {each.name for each in op.format.operands} - {"pc", "link"})


def spelled(op: Op, given: Mapping[str, object], number: int = 8) -> str:
    """Write `op` with the `given` operands. Its immediate is otherwise the nearest to `number`."""
    operands = {each.name: each for each in op.format.operands}

    def operand(match: re.Match[str]) -> str:
        each = operands[match[0]]
        if each.name in given:
            return str(given[each.name])
        if isinstance(each, Register):
            return each.file.spellings[0][each.numbers[0]]
        if isinstance(each, Keyword):
            return next(
                (w for w, n in each.words.items() if n == each.default), next(iter(each.words))
            )
        assert isinstance(each, Immediate)
        return "." if each.relative else str(nearest(each, number))

    return f"{op.mnemonic} {re.sub(r'[A-Za-z_][A-Za-z_0-9]*', operand, op.format.syntax)}".strip()


def nearest(operand: Immediate, number: int) -> int:
    value = min(max(number, operand.limits[0]), operand.limits[1])
    value -= value % operand.multiple
    return value or operand.multiple * operand.nonzero


class Repertoire:
    """The instructions that a probe can execute, and those that it needs around them."""

    def __init__(self, start: StartingPoint) -> None:
        self.integers = start.isa.registers[0]
        plain = [op for op in start.ops if _is_plain(op, start)]
        self.loaders: dict[RegisterFile, list[Op]] = {}
        self.readers: dict[RegisterFile | str, Op] = {}  # the simplest, by file or fixed register
        for op in sorted(plain, key=lambda op: len(inputs_of(op))):
            meaning, result = meaning_of(op.effect), result_of(op)
            if result and meaning.loads:
                self.loaders.setdefault(result.file, []).append(op)
            elif result and result.file is self.integers:
                files: list[RegisterFile | str] = [each.file for each in inputs_of(op)]
                for source in files + fixed_registers(op, meaning.inputs):
                    self.readers.setdefault(source, op)
        self.ops = [op for op in plain if self._can_surround(op)]
        self.branches = tuple(
            op for op in start.ops if op.mnemonic == start.idioms.if_nonzero.split()[0]
        )
        self.add, self.load, self.store = (
            next(op for op in self.ops if op.mnemonic == line.split()[0])
            for line in (start.idioms.add, start.idioms.load, start.idioms.store)
        )
        self.readers[self.integers] = self.add

    def _can_surround(self, op: Op) -> bool:
        meaning, result = meaning_of(op.effect), result_of(op)
        fixed = fixed_registers(op, meaning.inputs | meaning.outputs)
        return (
            all(each.file in self.loaders for each in inputs_of(op))
            and all(name in self.readers for name in fixed)
            and (not result or result.file in self.readers)
        )


def _is_plain(op: Op, start: StartingPoint) -> bool:
    """Whether it computes, loads or stores, and leaves the machine fit to go on."""
    meaning = meaning_of(op.effect)
    if not meaning.assignments or meaning.jump or {"barrier", "pinned"} & set(op.traits):
        return False
    if (meaning.loads or meaning.stores) and not (meaning.access and meaning.access.base):
        return False
    return all(
        each.file.name in start.emulation.registers and len(each.numbers) == len(each.file)
        if isinstance(each, Register)
        else isinstance(each, Immediate) or each.default is not None
        for each in op.format.operands
    )
