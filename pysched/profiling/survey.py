"""Following one function of a linked program: its blocks, calls, stack and the data it names.

Linked code has lost its labels, so registers are followed instead. That finds the callees of
two-instruction calls, jump tables, and the object that an access falls in.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from pysched.disassembler.executable import Executable, FunctionExtent
from pysched.profiling.machine_words import MachineWord, machine_words, stack_registers
from pysched.profiling.tally import Places
from pysched.tables.catalog import NONE
from pysched.tables.target import Target

COLD_SUFFIX = ".cold"  # of the part of a function that a compiler has moved away
REACH = 1 << 16  # of an offset from the upper half of an address
TABLE_ENTRY = 4  # bytes


class Holds(Enum):
    NUMBER = auto()  # exactly `number`
    STACK = auto()  # exactly `number` more than the stack pointer at the function's entry
    NEAR = auto()  # `number` plus something. This kind and the rest are guesses
    IN_FRAME = auto()
    ARGUMENT = auto()  # what register `number` held at the entry, plus something
    LOADED = auto()  # from the table at `number`


class Tracked(NamedTuple):
    kind: Holds
    number: int = 0


Registers = dict[int, Tracked]
LOOSER = {Holds.NUMBER: Holds.NEAR, Holds.STACK: Holds.IN_FRAME}


@dataclass(eq=False)
class LinkedBlock:
    words: list[MachineWord]
    jump: MachineWord | None
    successors: list[int] = field(default_factory=list)  # a branch's destination comes first
    leaves: bool = False  # it may return, or jump to another function
    calls: bool = False  # or it jumps to another function
    callee: FunctionExtent | None = None  # if that is known
    through_pointer: bool = False
    passed: Registers = field(default_factory=dict)  # at its end
    accesses: list[tuple[MachineWord, Tracked]] = field(default_factory=list)


@dataclass
class Survey:
    blocks: dict[int, LinkedBlock]  # by address; the entry is first
    frame: int = 0  # bytes
    arguments: int = 0  # bytes above its frame that it touches
    is_variadic: bool = False  # it looks so
    doubt: str = ""  # why the frame, or what it calls by address, is not known
    numbers: set[int] = field(default_factory=set)  # that it makes from other numbers
    origins: set[int] = field(default_factory=set)  # that it makes from nothing
    addends: set[int] = field(default_factory=set)  # that it adds to what it has lost track of


class Surveyor(Places):
    def __init__(self, target: Target, image: Executable) -> None:
        super().__init__(target, image)
        self.stack_pointer, self.zeros, self.preserved, self.arguments = stack_registers(target)
        self.cold_parts: dict[str, list[FunctionExtent]] = {}
        for function in filter(is_cold_part, image.functions):
            self.cold_parts.setdefault(whole_name(function), []).append(function)
        self._words: dict[int, list[MachineWord]] = {}
        self._surveys: dict[int, Survey] = {}

    def words(self, function: FunctionExtent) -> list[MachineWord]:
        start, end, _ = function
        if start not in self._words:
            self._words[start] = machine_words(self.decoder, self.image.code(start, end), start)
        return self._words[start]

    def survey(self, function: FunctionExtent) -> Survey:
        if function.address not in self._surveys:
            self._surveys[function.address] = _Follower(self, function).follow()
        return self._surveys[function.address]

    def may_return(self, function: FunctionExtent) -> bool:
        words = self.words(function)
        return not any(w.jumps or w.may_trap for w in words[-1 - self.target.delay_slots :]) or any(
            word.jumps
            and not word.calls
            and not function.address <= (word.destination or -1) < function.end
            for word in words
        )

    def is_address(self, number: int) -> bool:
        return number >= REACH // 16 and any(
            each.address - REACH <= number < each.address + each.size + REACH
            for each in self.image.segments
        )


def is_cold_part(function: FunctionExtent) -> bool:
    return whole_name(function) != function.names[0]


def whole_name(function: FunctionExtent) -> str:
    return function.names[0].partition(COLD_SUFFIX)[0]


class _Follower:
    def __init__(self, surveyor: Surveyor, function: FunctionExtent) -> None:
        self.surveyor, self.function, self.sp = surveyor, function, surveyor.stack_pointer
        self.mask = (1 << surveyor.target.bits) - 1
        parts = [function, *surveyor.cold_parts.get(function.names[0], ())]
        self.words = {word.address: word for part in parts for word in surveyor.words(part)}
        self.leaders = {function.address} | {
            word.destination for word in self.words.values() if word.destination in self.words
        }
        self.unlisted: list[int] = []  # code that only a table that was not found can lead to
        self.found = Survey({})

    def follow(self) -> Survey:
        while True:  # a table's entries split blocks
            known = len(self.leaders), len(self.unlisted)
            self._settle()
            self.unlisted += self._unreached()
            self.leaders.update(self.unlisted)
            if known == (len(self.leaders), len(self.unlisted)):
                return self.found

    def _settle(self) -> None:
        start = {unit: Tracked(Holds.ARGUMENT, unit) for unit in self.surveyor.arguments}
        states = {self.function.address: start | {self.sp: Tracked(Holds.STACK)}}
        pending, self.found, self.has_tables = set(states), Survey({}), False
        while pending:
            pending.remove(address := min(pending))
            block = self.found.blocks[address] = self._block(address)
            after = self._visit(block, dict(states[address]))
            for following in block.successors:
                joined = _join(states[following], after) if following in states else after
                if joined != states.get(following):
                    states[following] = joined
                    pending.add(following)
                    self.leaders.add(following)

    def _unreached(self) -> list[int]:
        if not self.has_tables:
            return []
        reached = {word.address for block in self.found.blocks.values() for word in block.words}
        starts, is_entered = [], False
        for address, word in self.words.items():
            if address in reached or word.is_unknown:
                is_entered = False
            elif not is_entered and not word.is_nop:
                starts.append(address)
                is_entered = True
        return starts

    def _block(self, address: int) -> LinkedBlock:
        block, slots = LinkedBlock([], None), self.surveyor.target.delay_slots
        while word := self.words.get(address):
            block.words.append(word)
            address, slots = word.end, slots - bool(block.jump)
            block.jump = block.jump or (word if word.jumps else None)
            if slots == 0 if block.jump else address in self.leaders:
                break
        return block

    def _visit(self, block: LinkedBlock, held: Registers) -> Registers:
        """Fill in `block`, and return what its successors start with."""
        goal = None
        for word in block.words:
            held |= dict.fromkeys(self.surveyor.zeros, Tracked(Holds.NUMBER))
            if word is block.jump and word.inputs:
                goal = self._plus(held.get(word.inputs[0]), word.offset)
            self._execute(block, word, held)
        block.passed, jump, end = held, block.jump, block.words[-1].end
        goes_on = jump is None or jump.is_conditional
        if jump and jump.destination is not None:
            goal = Tracked(Holds.NUMBER, jump.destination)
        if jump and jump.calls:
            self._call(block, goal)
            goes_on = goes_on or not block.callee or self.surveyor.may_return(block.callee)
            held = {
                unit: held[unit] for unit in (self.sp, *self.surveyor.preserved) if unit in held
            }
        elif jump and jump.returns:
            self._leave(block)
        elif jump:
            self._jump(block, goal)
        if goes_on and end in self.words:
            block.successors.append(end)
        elif goes_on and not block.calls and not any(word.may_trap for word in block.words[-2:]):
            self._jump(block, Tracked(Holds.NUMBER, end))
        return held

    def _execute(self, block: LinkedBlock, word: MachineWord, held: Registers) -> None:
        value = None
        if word.is_unknown:
            self._doubt(f"has an instruction that {self.surveyor.target.name} lacks")
        elif word.base != NONE and (place := self._plus(held.get(word.base), word.offset)):
            block.accesses.append((word, place))
            if place.kind is Holds.STACK:
                size = self.surveyor.target.bits // 8
                self.found.arguments = max(self.found.arguments, place.number + size & -size)
                # Arguments from registers are stored next to the others, or their address is taken.
                if word.stores and place.number == -size:
                    stored = [held.get(unit) for unit in word.inputs]
                    self.found.is_variadic |= any(e and e.kind is Holds.ARGUMENT for e in stored)
            elif place.kind is Holds.NEAR:
                value = Tracked(Holds.LOADED, place.number)
        elif word.output != NONE:
            value = self._result(word, held)
            self._note_number(word, value)
        for unit in word.outputs:
            held.pop(unit, None)
        if value and word.output != NONE:
            held[word.output] = value
            self.found.is_variadic |= value.kind is Holds.STACK and value.number > 0
        pointer = held.get(self.sp)
        if pointer and pointer.kind is Holds.STACK:
            self.found.frame = max(self.found.frame, -pointer.number)
        else:
            self._doubt("moves the stack pointer by an amount that is not constant")

    def _note_number(self, word: MachineWord, value: Tracked | None) -> None:
        if value and value.kind is Holds.NUMBER:
            (self.found.numbers if word.inputs else self.found.origins).add(value.number)
        is_lost = not value or value.kind in (Holds.NEAR, Holds.LOADED)
        if is_lost and word.copied != NONE and len(word.inputs) == 1:
            self.found.addends.add(word.offset)

    def _result(self, word: MachineWord, held: Registers) -> Tracked | None:
        if word.copied != NONE:
            return self._plus(held.get(word.copied), word.offset)
        inputs = [held.get(unit) for unit in word.inputs]
        numbers = [each.number for each in inputs if each and each.kind is Holds.NUMBER]
        if len(numbers) == len(inputs):
            number = word.fold(numbers)
            return None if number is None else Tracked(Holds.NUMBER, number)
        if not (word.adds or word.subtracts):
            return None
        for pointer, index in [inputs, inputs[::-1]][: 1 + word.adds]:
            if pointer and pointer.kind is Holds.STACK and index and index.kind is Holds.NUMBER:
                step = (index.number + self.mask // 2 & self.mask) - self.mask // 2
                return self._plus(pointer, step if word.adds else -step)
        pointers = [
            each
            for each in inputs[: 1 + word.adds]
            if each
            and (
                each.kind not in (Holds.NUMBER, Holds.NEAR) or self.surveyor.is_address(each.number)
            )
        ]
        return _loosened(min(pointers, key=lambda each: each.kind.value)) if pointers else None

    def _plus(self, value: Tracked | None, offset: int) -> Tracked | None:
        if value and value.kind in (Holds.NUMBER, Holds.NEAR):
            return Tracked(value.kind, value.number + offset & self.mask)
        if value and value.kind is Holds.STACK:
            return Tracked(value.kind, value.number + offset)
        return value

    def _call(self, block: LinkedBlock, goal: Tracked | None) -> None:
        block.calls = True
        if not goal or goal.kind is not Holds.NUMBER:
            block.through_pointer = True
        elif (callee := self.surveyor.function(goal.number)).address == goal.number < callee.end:
            block.callee = callee
        else:
            self._doubt(f"goes to {goal.number:#x}, where no function starts")

    def _leave(self, block: LinkedBlock) -> None:
        block.leaves = True
        if block.passed.get(self.sp) != Tracked(Holds.STACK):
            self._doubt("does not restore the stack pointer")

    def _jump(self, block: LinkedBlock, goal: Tracked | None) -> None:
        if goal and goal.kind is Holds.NUMBER:
            if goal.number in self.words:
                block.successors.append(goal.number)
                return
        else:
            # A relative table's entry is added to the table's address, which gives NEAR.
            is_table = goal and goal.kind in (Holds.LOADED, Holds.NEAR)
            entries = list(self._entries(goal)) if goal and is_table else []
            block.successors += dict.fromkeys(entries + self.unlisted)
            self.has_tables = True
            if entries or block.passed.get(self.sp) != Tracked(Holds.STACK):
                return
        self._call(block, goal)
        self._leave(block)

    def _entries(self, table: Tracked) -> Iterator[int]:
        origin, address = table.number * (table.kind is Holds.NEAR), table.number
        while data := self.surveyor.image.code(address, address + TABLE_ENTRY):
            entry = origin + int.from_bytes(data, "little", signed=True) & self.mask
            if entry in self.words and entry != self.function.address:
                yield entry
            elif entry != self.function.end:  # where cases that cannot happen lead
                return
            address += TABLE_ENTRY

    def _doubt(self, reason: str) -> None:
        self.found.doubt = self.found.doubt or reason


def _loosened(value: Tracked) -> Tracked:
    kind = LOOSER.get(value.kind, value.kind)
    return Tracked(kind, 0 if kind is Holds.IN_FRAME else value.number)


def _join(old: Registers, new: Registers) -> Registers:
    joined = {}
    for unit, value in old.items():
        if value == (other := new.get(unit)):
            joined[unit] = value
        elif other and _loosened(value).kind is _loosened(other).kind:
            joined[unit] = _loosened(value)
    return joined
