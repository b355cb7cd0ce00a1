"""Giving each value a home bank and each operation a mapping, at the least cost with copies.

Values that an operation with alternatives ties together first choose as a group, which lets a
choice travel round a loop. Then each is moved alone while that pays.
"""

from collections.abc import Sequence

from pysched.kernel.banks import InstructionMapping, OperandInfo, Options, RegBank
from pysched.kernel.ir import Operation, Value, error
from pysched.kernel.machine import Machine

_SWEEPS = 4
_THROUGH_MEMORY = 3  # how much dearer a copy is between a pair of registers and one


def choose_banks(
    machine: Machine, nodes: Sequence[Operation]
) -> tuple[dict[int, RegBank], list[InstructionMapping | None]]:
    """Return the homes by value number (the integer bank, if absent) and each node's mapping."""
    options = [_options(machine, node) for node in nodes]
    cheapest = {id(each): each[0].banks for each in options if each}
    is_plain = all(bank is machine.integers for banks in cheapest.values() for bank in banks)
    if is_plain:
        return {}, [each[0] if each else None for each in options]
    choice = _Choice(machine, nodes, options)
    return choice.homes, [choice.best(n)[1] if each else None for n, each in enumerate(options)]


def _options(machine: Machine, node: Operation) -> Options:
    operands = node.operands
    if node.opcode.shape is None:
        return (InstructionMapping(None, 0, node.detail.banks, ()),) if operands else ()
    options = machine.table.lookup(
        node.opcode,
        tuple([each.bits for each in operands]),
        lambda: [OperandInfo(v.type, v.bits, v.register, v.constant) for v in operands],
    )
    if not options[0].banks:
        hint = f"no register bank rule matches; see `pysched model {machine.target.name} --banks`"
        raise error(f"{machine.target.name} cannot do {describe(node)}", hint, node.line)
    return options


def describe(node: Operation) -> str:
    types = [str(each.type) for each in node.operands]
    results = "".join(f" -> {name}" for name in types[: node.results])
    return f"{node.opcode}({', '.join(types[node.results :])}){results}"


class _Choice:
    def __init__(
        self, machine: Machine, nodes: Sequence[Operation], options: list[Options]
    ) -> None:
        self.machine = machine
        self.nodes = nodes
        self.options = options
        self.homes: dict[int, RegBank] = {}
        self.mentions: dict[int, list[int]] = {}
        self.candidates: dict[int, dict[RegBank, None]] = {}
        self.leaders: dict[int, int] = {}
        self._survey()
        undecided = [number for number, banks in self.candidates.items() if len(banks) > 1]
        groups: dict[int, list[int]] = {}
        for number in undecided:
            groups.setdefault(self._leader(number), []).append(number)
        for group in groups.values():
            self._move(group)
        loose = [number for group in groups.values() if len(group) > 1 for number in group]
        for _ in range(_SWEEPS):
            if not sum(self._move([number]) for number in loose):
                break

    def best(self, index: int) -> tuple[int, InstructionMapping]:
        """Return the cheapest mapping of a node under the present homes, and its cost."""
        operands, homes = self.nodes[index].operands, self.homes
        best = None
        for option in self.options[index]:
            cost = option.cost
            for value, bank in zip(operands, option.banks, strict=True):
                home = homes.get(value.number, bank)
                if home is not bank:
                    cost += self._copy_cost(value, home, bank)
            if best is None or cost < best[0]:
                best = cost, option
        assert best is not None
        return best

    def _copy_cost(self, value: Value, one: RegBank, other: RegBank) -> int:
        is_split = value.bits > min(self.machine.widths[one], self.machine.widths[other])
        return max(one.copy_cost, other.copy_cost) * (_THROUGH_MEMORY if is_split else 1)

    def _survey(self) -> None:
        for index, (node, options) in enumerate(zip(self.nodes, self.options, strict=True)):
            tied = None
            for position, value in enumerate(node.operands):
                number = value.number
                if value.unit is not None:
                    self.homes[number] = self.machine.bank_of_unit[value.unit]
                elif number >= 0:
                    banks = {option.banks[position]: None for option in options}
                    self.mentions.setdefault(number, []).append(index)
                    self.candidates.setdefault(number, {}).update(banks)
                    self.homes.setdefault(number, options[0].banks[position])
                    if len(banks) > 1:
                        tied = self._leader(number) if tied is None else tied
                        self.leaders[self._leader(number)] = tied

    def _leader(self, number: int) -> int:
        leaders = self.leaders
        while (above := leaders.get(number, number)) != number:
            leaders[number] = leaders.get(above, above)
            number = above
        return number

    def _move(self, group: list[int]) -> bool:
        """Put `group` in the bank where it costs least, and return whether that changed it."""
        nodes = {index for number in group for index in self.mentions[number]}

        def total() -> int:
            return sum(self.best(n)[0] << 3 * min(self.nodes[n].depth, 8) for n in nodes)

        start = best = {number: self.homes[number] for number in group}
        least = total()
        for bank in self.machine.banks:
            trial = {n: bank if bank in self.candidates[n] else start[n] for n in group}
            if trial != start:
                self.homes.update(trial)
                if (cost := total()) < least:
                    best, least = trial, cost
        self.homes.update(best)
        return best is not start
