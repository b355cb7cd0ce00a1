"""What `.cfi_*` directives add up to, and the directives that lead from one state to another."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

Rule = tuple[int, str, str]  # its statement, its text, and its first operand as a DWARF register


class UnwindState(NamedTuple):
    base: str  # the frame's address is this register plus `offset`
    offset: int
    registers: Mapping[str, str]  # the directive in force for each that has one

    def changes_to(self, wanted: "UnwindState") -> Iterator[str]:
        if wanted.base != self.base:
            yield f".cfi_def_cfa {wanted.base}, {wanted.offset}"
        elif wanted.offset != self.offset:
            yield f".cfi_def_cfa_offset {wanted.offset}"
        for register in {**self.registers, **wanted.registers}:
            if self.registers.get(register) != wanted.registers.get(register):
                yield wanted.registers.get(register, f".cfi_restore {register}")


def follow_rules(rules: Iterable[Rule], stack_pointer: int) -> dict[int, UnwindState] | None:
    """Return the state after each statement and, under -1, before all; None if one is unknown."""
    state = UnwindState(str(stack_pointer), 0, {})
    states, remembered = {-1: state}, []
    try:
        for statement, text, register in rules:
            name, *operands = text.replace(",", " ").split()
            if name == ".cfi_remember_state":
                remembered.append(state)
            elif name == ".cfi_restore_state":
                state = remembered.pop()
            else:
                state = _after(state, name, register, operands)
            states[statement] = state
    except (LookupError, ValueError):
        return None
    return states


def _after(state: UnwindState, name: str, register: str, operands: list[str]) -> UnwindState:
    match name.removeprefix(".cfi_"), operands:
        case "def_cfa", [_, offset]:
            return state._replace(base=register, offset=int(offset, 0))
        case "def_cfa_register", [_]:
            return state._replace(base=register)
        case "def_cfa_offset", [offset]:
            return state._replace(offset=int(offset, 0))
        case "adjust_cfa_offset", [offset]:
            return state._replace(offset=state.offset + int(offset, 0))
        case "offset" | "rel_offset" as kind, [_, offset]:
            rule = f".cfi_offset {register}, {int(offset, 0) - state.offset * (kind != 'offset')}"
        case "same_value" | "undefined", [_]:
            rule = f"{name} {register}"
        case "restore", [_]:
            others = {each: rule for each, rule in state.registers.items() if each != register}
            return state._replace(registers=others)
        case _:
            raise ValueError(name)
    return state._replace(registers={**state.registers, register: rule})
