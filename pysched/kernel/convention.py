"""Where a calling convention puts arguments and results."""

from collections.abc import Iterable
from typing import NamedTuple

from pysched.errors import Location, suggestion
from pysched.kernel.banks import RegBank
from pysched.kernel.ir import KernelError, error
from pysched.kernel.lowering import Convention
from pysched.kernel.machine import Machine
from pysched.kernel.virtual_code import Descriptor


class ArgumentPlace(NamedTuple):
    """A register, or if `unit` is None, a word at `offset` from the stack pointer at the call."""

    unit: int | None
    offset: int = 0


class Passing(NamedTuple):
    """How one value travels: in `bank`, with a place for each part, the low one first."""

    bank: RegBank
    places: tuple[ArgumentPlace, ...]


def protocol_of(machine: Machine, name: str | None, location: Location) -> "Linkage":
    """Return the convention called `name`, or the default one."""
    protocol = machine.derived.get((Linkage, name))
    if not isinstance(protocol, Linkage):
        widest = max((machine.widths[bank] for bank in machine.banks[1:]), default=0)
        usable = {c.name: c for c in machine.lowering.conventions if c.float_bits <= widest}
        if name is not None and name not in usable:
            message = f"{machine.target.name} has no calling convention {name}"
            raise KernelError(message, location, help=suggestion(str(name), list(usable)))
        convention = usable[name] if name else next(iter(usable.values()))
        protocol = machine.derived[Linkage, name] = Linkage(machine, convention)
    return protocol


class Linkage:
    """A `Convention` on one machine."""

    def __init__(self, machine: Machine, convention: Convention) -> None:
        self.machine = machine
        self.convention = convention
        self.word = machine.bits // 8
        self._arguments = machine.units(convention.arguments)
        self._float_arguments = machine.units(convention.float_arguments)
        self._results = machine.units(convention.results)
        self._float_results = machine.units(convention.float_results)
        self.passing_units = {*self._arguments, *self._results}
        self.home_bytes = len(self._arguments) * self.word * convention.home_area
        # A callee keeps no more of a float register than the convention passes in one. The passes
        # take it to keep all, so neither they nor the allocator may use such a register.
        self.unusable = {
            unit
            for bank in machine.banks[1:]
            if convention.float_bits < machine.widths[bank]
            for unit in machine.preserved.intersection(machine.allocatable[bank])
        }
        allocatable = [unit for units in machine.allocatable.values() for unit in units]
        self.clobbered = [machine.return_address]
        self.clobbered += [unit for unit in allocatable if unit not in machine.preserved]
        count, lowering = len(self.clobbered), machine.lowering
        self.call = Descriptor(_tabbed(lowering.call.format("{0}")), count, "fixed")
        self.call_indirect = Descriptor(
            _tabbed(lowering.call_indirect.format(f"{{{count}}}")), count, "fixed"
        )
        self.jump = Descriptor(_tabbed(lowering.jump.format("{0}")), 0, "branches stops")
        self.ret = Descriptor(_tabbed(lowering.ret), 0, "stops")

    def arguments(self, kinds: Iterable[tuple[bool, int]]) -> tuple[list[Passing], int]:
        """Place values given as (is a float, bits). Also return the bytes of stack needed."""
        return self._place(kinds, self._arguments, self._float_arguments)

    def result(self, is_float: bool, bits: int) -> Passing:
        [passing], stack = self._place([(is_float, bits)], self._results, self._float_results)
        if stack > self.home_bytes:
            raise error(f"{self.convention.name} has no registers for a result of {bits} bits")
        return passing

    def _place(
        self, kinds: Iterable[tuple[bool, int]], integers: list[int], floats: list[int]
    ) -> tuple[list[Passing], int]:
        machine, convention = self.machine, self.convention
        passings = []
        next_integer = next_float = 0
        stack = self.home_bytes
        for is_float, bits in kinds:
            if is_float and bits <= convention.float_bits and next_float < len(floats):
                unit = floats[next_float]
                passings.append(Passing(machine.bank_of_unit[unit], (ArgumentPlace(unit),)))
                next_float += 1
                continue
            parts = max(bits // machine.bits, 1)
            next_integer += next_integer % parts * convention.even_pairs
            places = [ArgumentPlace(unit) for unit in integers[next_integer : next_integer + parts]]
            next_integer += parts
            stack += -stack % (parts * self.word) * (not places)
            while len(places) < parts:
                places.append(ArgumentPlace(None, stack))
                stack += self.word
            passings.append(Passing(machine.integers, tuple(places)))
        return passings, stack


def _tabbed(text: str) -> str:
    return text.replace(" ", "\t", 1)
