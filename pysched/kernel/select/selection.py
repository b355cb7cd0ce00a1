"""From a function's nodes to machine instructions on virtual registers."""

from collections import Counter
from collections.abc import Sequence

from pysched.kernel import opcodes as G
from pysched.kernel.banks import RegBank
from pysched.kernel.body import KernelBody, RowUse
from pysched.kernel.convention import Passing
from pysched.kernel.ir import Operation, Value, error
from pysched.kernel.provenance import UNKNOWN
from pysched.kernel.select import expansions
from pysched.kernel.select.bank_choice import choose_banks, describe
from pysched.kernel.select.emitter import Emitted, Held, Unsupported
from pysched.kernel.select.simplifier import Simplifier
from pysched.kernel.virtual_code import Descriptor

# The frame builder completes these two. An argument's immediate is its offset above the frame.
STACK_ARGUMENT = Descriptor("", 1)
EXIT = Descriptor("", 0, "stops")
_AT_EDGE = "copy fixed"  # keeps the registers that a call passes busy as briefly as can be
Banks = tuple[RegBank, ...]


class Selector(Simplifier):
    """After construction, `out` holds the function and `local_bytes` the stack it addresses."""

    def __init__(self, function: KernelBody) -> None:
        prefixes = function.protocol.machine.target.model.isa.syntax.local_prefixes
        super().__init__(function.protocol, f"{prefixes[-1]}{function.name}_")
        self.function = function
        self.label_count = function.labels
        self.local_bytes = function.outgoing_bytes + function.slot_bytes
        self.makes_calls = self._returns_early = False
        self._transfer_slot: int | None = None
        self._held: dict[int, Held] = {}
        self._slots: dict[int, int] = {}  # offsets from the stack pointer, by value number
        self._block_constants: dict[tuple[RegBank, int, int], int] = {}
        self._loop_constants: dict[tuple[RegBank, int, int], int] = {}
        self._before_loop: list[Emitted] | None = None  # while in a loop that constants leave
        self._loop_depth = 0
        self._writes = Counter(v.number for n in function.nodes for v in n.operands[: n.results])
        self._homes, mappings = choose_banks(self.machine, function.nodes)
        node = None
        try:
            self.line = function.line
            self._enter()
            for node, mapping in zip(function.nodes, mappings, strict=True):
                self.line = node.line
                handler = _HANDLERS.get(node.opcode, Selector._compute)
                handler(self, node, mapping.banks if mapping else ())
        except Unsupported as missing:
            what = describe(node) if node else "a function's entry"
            message = f"{self.machine.target.name} cannot do {what}"
            raise error(message, f"it has no pattern for {missing}", self.line) from None

    def expand(self, name: str, result: Held, inputs: Sequence[Held]) -> Held:
        return expansions.expand(self, name, result, inputs)

    def transfer_slot(self) -> int:
        if self._transfer_slot is None:
            self._transfer_slot = max(self.local_bytes, self.protocol.home_bytes) + 7 & -8
            self.local_bytes = self._transfer_slot + 8
        return self._transfer_slot

    def place(self, label: int) -> None:
        self.forget()
        super().place(label)

    def forget(self) -> None:
        self._block_constants.clear()
        super().forget()

    def materialize(self, held: Held) -> int:
        """A constant is made once a block, or once ahead of the outermost loop."""
        key = held.bank, held.size, held.constant
        known = self._block_constants if self._before_loop is None else self._loop_constants
        if key not in known:
            out = self.out
            self.out = out if self._before_loop is None else self._before_loop
            known[key] = super().materialize(held)
            self.out = out
        return known[key]

    def call(
        self,
        callee: str | Held,
        arguments: Sequence[tuple[bool, Held]],
        result: tuple[bool, int] | None,
    ) -> Held | None:
        """Each argument, and the result, comes with whether it is a float."""
        protocol = self.protocol
        passings, stack = protocol.arguments((is_float, each.size) for is_float, each in arguments)
        if stack > max(self.function.outgoing_bytes, protocol.home_bytes):
            raise Unsupported(f"it, and too few argument registers to call {callee}")
        address = [] if isinstance(callee, str) else [self.register(callee)]
        units = self._send([each for _, each in arguments], passings)
        form, texts = (protocol.call_indirect, ()) if address else (protocol.call, (callee,))
        self.out.append((form, [*protocol.clobbered, *address, *units], texts, None, self.line))
        self.makes_calls = True
        self.forget()
        if result is None:
            return None
        return self._receive([(*result, protocol.result(*result))])[0]

    def _send(self, values: Sequence[Held], passings: Sequence[Passing]) -> list[int]:
        """Put `values` in their places, and return the units among those."""
        copies = []
        self.access = UNKNOWN
        for value, (bank, places) in zip(values, passings, strict=True):
            held = self._in_bank(value, bank)
            for part, (unit, offset) in zip(held.parts or [held], places, strict=True):
                if unit is None:
                    word = Held(bank, self.bits, self.register(part))
                    self.store("store", word, self.stack_pointer, offset)
                else:
                    copies.append((Held(bank, part.size, unit), part))
        for to, part in copies:
            self.move(to, part, _AT_EDGE)
        return [to.register for to, _ in copies]

    def _receive(self, expected: Sequence[tuple[bool, int, Passing]]) -> list[Held]:
        values = [self.fresh(passing.bank, size) for _, size, passing in expected]
        for held, (_, _, (bank, places)) in zip(values, expected, strict=True):
            for part, (unit, offset) in zip(held.parts or [held], places, strict=True):
                if unit is None:
                    self.out.append((STACK_ARGUMENT, [part.register], [offset], None, self.line))
                else:
                    self.move(part, Held(bank, part.size, unit), _AT_EDGE)
        for index, (is_float, size, (bank, _)) in enumerate(expected):
            # A float comes with any bits above it.
            if is_float and size < self.bits and bank is self.machine.integers:
                values[index] = self.op("trunc", size, Held(bank, 64, values[index].register))
        return values

    def _enter(self) -> None:
        kinds = [(each.type.is_float, each.bits) for each in self.function.arguments]
        passings, _ = self.protocol.arguments(kinds)
        received = self._receive([(*k, p) for k, p in zip(kinds, passings, strict=True)])
        for value, held in zip(self.function.arguments, received, strict=True):
            self._define(value, held)

    def _return(self, node: Operation, banks: Banks) -> None:
        """Each return fills the result registers itself, so that no value spans them all."""
        units = []
        for value, held in zip(node.operands, self._inputs(node, banks), strict=True):
            units += self._send([held], [self.protocol.result(value.type.is_float, value.bits)])
        if node is self.function.nodes[-1]:
            if self._returns_early:
                self.place(self.function.exit)
            self.out.append((EXIT, units, (), None, self.line))
        else:
            self._returns_early = True
            self._goto(self.function.exit, units)

    def _home(self, value: Value) -> Held:
        held = self._held.get(value.number)
        if held is None:
            if value.unit is not None:
                held = Held(self.machine.bank_of_unit[value.unit], value.bits, value.unit)
            else:
                held = self.fresh(self._homes.get(value.number, self.machine.integers), value.bits)
            self._held[value.number] = held
            self._note_write(value)
        return held

    def _note_write(self, value: Value) -> None:
        if self._writes[value.number] != 1:
            self.overwrite(self._held[value.number])

    def _in_bank(self, held: Held, bank: RegBank) -> Held:
        if held.bank is bank:
            return held
        if held.constant is not None:
            return self.constant(held.constant, held.size, bank)
        copy = self.fresh(bank, held.size)
        self.move(copy, held)
        return copy

    def _inputs(self, node: Operation, banks: Banks) -> list[Held]:
        return [
            self._in_bank(self._home(value), bank)
            if value.constant is None
            else self.constant(value.constant, value.bits, bank)
            for value, bank in zip(
                node.operands[node.results :], banks[node.results :], strict=True
            )
        ]

    def _define(self, value: Value, held: Held) -> None:
        """Give a new value the registers of `held`. Only an argument's may change later."""
        home = self._homes.get(value.number, self.machine.integers)
        self._held[value.number] = self._in_bank(held, home)
        self._note_write(value)

    def _compute(self, node: Operation, banks: Banks) -> None:
        result = node.operands[0]
        name = "add" if node.opcode is G.PTR_ADD else node.opcode.name
        self._define(result, self.operate(name, banks[0], result.bits, self._inputs(node, banks)))

    def _copy(self, node: Operation, banks: Banks) -> None:
        to, source = self._home(node.operands[0]), node.operands[1]
        if source.constant is None:
            self.move(to, self._home(source))
        else:
            self.move(to, self.constant(source.constant, source.bits, to.bank))
        self._note_write(node.operands[0])

    def _load(self, node: Operation, banks: Banks) -> None:
        result = self.fresh(banks[0], node.operands[0].bits)
        self.load(node.opcode.name, result, *self._address(node, self._inputs(node, banks)[0]))
        self._define(node.operands[0], result)

    def _store(self, node: Operation, banks: Banks) -> None:
        value, base = self._inputs(node, banks)
        if value.constant is not None:
            value = self._in_bank(value, self.machine.integers)
        self.store(node.opcode.name, value, *self._address(node, base))

    def _address(self, node: Operation, base: Held) -> tuple[Held, int]:
        offset, is_volatile = node.detail
        pointer = node.operands[1]
        origin, leads_to_volatile = self.function.facts.get(pointer.number, UNKNOWN)
        self.access = origin, is_volatile or leads_to_volatile
        slot = self._slots.get(pointer.number)
        return (base, offset) if slot is None else (self.stack_pointer, slot + offset)

    def _slot(self, node: Operation, banks: Banks) -> None:
        offset = self._slots[node.operands[0].number] = self.function.outgoing_bytes + node.detail
        self._define(node.operands[0], self.op("add", self.bits, self.stack_pointer, offset))

    def _symbol(self, node: Operation, banks: Banks) -> None:
        symbol = Held(banks[0], self.bits, constant=node.detail)
        self._define(node.operands[0], self.operate("address", banks[0], self.bits, [symbol]))

    def _call(self, node: Operation, banks: Banks) -> None:
        inputs, values = self._inputs(node, banks), node.operands[node.results :]
        callee = node.detail.symbol or inputs.pop()
        arguments = [
            (value.type.is_float, held) for value, held in zip(values, inputs, strict=False)
        ]
        first = node.operands[0] if node.results else None
        kind = None if first is None else (first.type.is_float, first.bits)
        result = self.call(callee, arguments, kind)
        if first is not None and result is not None:
            self._define(first, result)

    def _row(self, node: Operation, banks: Banks) -> None:
        use: RowUse = node.detail
        inputs = self._inputs(node, banks)
        results, outputs = node.operands[: node.results], []
        for value, bank in zip(results, banks, strict=False):
            # An operand that is both read and written must be one register.
            tied = [
                h for h, v in zip(inputs, node.operands[node.results :], strict=True) if v is value
            ]
            outputs.append(tied[0] if tied else self._home(value))
            if outputs[-1].bank is not bank:
                outputs[-1] = self.fresh(bank, value.bits)
        numbers = [self.register(held) for held in outputs + inputs]
        registers = [numbers[~each] if each < 0 else each for each in use.registers]
        address = -1 if use.base is None else node.operands[use.base].number
        detail = (*self.function.facts.get(address, UNKNOWN), use.offset)
        texts = [f"{self.prefix}{use.label}" if each is None else each for each in use.immediates]
        self.out.append(
            (use.form, registers, texts, detail if use.label is None else use.label, self.line)
        )
        self.makes_calls |= self.machine.return_address in registers
        for value, held in zip(results, outputs, strict=True):
            if held is not self._home(value):
                self.move(self._home(value), held)
            self._note_write(value)

    def _branch(self, node: Operation, banks: Banks) -> None:
        a, b = self._inputs(node, banks)
        expansions.branch(self, node.opcode.name, a, b, node.detail)

    def _jump(self, node: Operation, banks: Banks) -> None:
        self._goto(node.detail, [])

    def _goto(self, label: int, units: list[int]) -> None:
        self.out.append((self.protocol.jump, units, [f"{self.prefix}{label}"], label, self.line))

    def _label(self, node: Operation, banks: Banks) -> None:
        if node.detail.used:
            self.place(node.detail.number)

    def _loop_start(self, node: Operation, banks: Banks) -> None:
        if self._before_loop is not None:
            self._loop_depth += 1
        elif node.detail:
            self._before_loop, self.out = self.out, []

    def _loop_end(self, node: Operation, banks: Banks) -> None:
        if self._loop_depth:
            self._loop_depth -= 1
        elif self._before_loop is not None:
            self._before_loop += self.out
            self.out, self._before_loop = self._before_loop, None
            self._loop_constants.clear()
            self._block_constants.clear()


_HANDLERS = {
    G.ARGUMENT: lambda *_: None,
    G.COPY: Selector._copy,
    G.BITCAST: Selector._copy,
    G.SLOT: Selector._slot,
    G.ADDRESS: Selector._symbol,
    G.CALL: Selector._call,
    G.ROW: Selector._row,
    G.RETURN: Selector._return,
    G.JUMP: Selector._jump,
    G.LABEL: Selector._label,
    G.LOOP_START: Selector._loop_start,
    G.LOOP_END: Selector._loop_end,
    **dict.fromkeys(G.BRANCHES, Selector._branch),
    **dict.fromkeys((G.LOAD, *G.NARROW_LOADS), Selector._load),
    **dict.fromkeys((G.STORE, *G.NARROW_STORES), Selector._store),
}
