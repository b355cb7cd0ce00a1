"""Finding the rows that a mnemonic and its operands stand for, through macros if need be."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pysched.isa import Immediate, Keyword, Macro, Operand, Register
from pysched.isa.expression import parse_term, split_operands, subterms
from pysched.kernel.ir import Label, Value
from pysched.kernel.machine import Machine
from pysched.kernel.row_facts import RowFacts, fits
from pysched.kernel.types import sext

Use = tuple[RowFacts, list[Any]]
_SYMBOLIC = re.compile(r"(?:(%\w+)\()?[A-Za-z_.][\w.$]*(?: ?[-+] ?\w+)?(?(1)\))", re.ASCII)
_DEEPEST = 16


class Unnamed:
    """A register that the user did not give: an omitted result, or a macro's temporary."""


def resolve(machine: Machine, mnemonic: str, operands: Sequence[Any]) -> tuple[list[Use], Any]:
    """Return the rows (none, if nothing fits), and the `Unnamed` result if it was left out."""
    result = Unnamed()
    full, short = list(operands), [result, *operands]
    for find, words in ((_rows, full), (_rows, short), (_macros, short), (_macros, full)):
        for uses in find(machine, mnemonic, words, 0):
            if words is full:
                return uses, None
            if _is_only_made(result, uses):
                return uses, result
    return [], None


def _is_only_made(result: Unnamed, uses: list[Use]) -> bool:
    for row, operands in uses:
        places = {n for n, each in enumerate(operands) if each is result}
        if places:
            return not places & set(row.read) and not row.meaning.jump
    return False


def _rows(machine: Machine, mnemonic: str, operands: list[Any], depth: int) -> Iterator[list[Use]]:
    for row in machine.rows(mnemonic):
        may_fit = row.is_available and row.required <= len(operands) <= len(row.operands)
        if may_fit and _suit(machine, row.operands, operands, row.op.when):
            yield [(row, operands)]


def _macros(
    machine: Machine, mnemonic: str, operands: list[Any], depth: int
) -> Iterator[list[Use]]:
    model = machine.target.model
    known = {operand.name: operand for operand in model.isa.operands}
    for macro in machine.macros.get(mnemonic, ()) if depth < _DEEPEST else ():
        names = [name for name, _ in split_operands(macro.syntax)]
        if len(names) != len(operands) or not model.has(macro):
            continue
        if not _suit(machine, [known[name] for name in names], operands, macro.when):
            continue
        if uses := _expand(machine, macro, dict(zip(names, operands, strict=True)), depth):
            yield uses


def _expand(machine: Machine, macro: Macro, given: dict[str, Any], depth: int) -> list[Use]:
    """Return no rows for a macro that depends on its own address."""
    given = {machine.target.model.isa.syntax.temporary: Unnamed(), **given}
    uses = []
    for step in macro.steps:
        mnemonic, _, rest = step.partition(" ")
        if re.search(r"\bhere\b|%call\(", rest):
            return []
        operands = [_step_operand(machine, text, given) for text, _ in split_operands(rest)]
        found = next(_rows(machine, mnemonic, operands, depth), None) or next(
            _macros(machine, mnemonic, operands, depth + 1), None
        )
        if not found:
            return []
        uses += found
    return uses


def _step_operand(machine: Machine, text: str, given: dict[str, Any]) -> Any:
    if text in given or re.fullmatch(r"[A-Za-z_$][\w$]*", text):
        return given.get(text, text)
    if text.startswith("%"):
        name, _, inner = text[:-1].partition("(")
        value = _step_operand(machine, inner, given)
        formula = next(m.value for m in machine.target.model.isa.modifiers if m.name == name)
        if not isinstance(value, int):
            return value and f"{name}({value})"
        return machine.evaluate(formula, {"x": value}) if formula else None
    if text.startswith("["):  # no register can be computed from a virtual one
        return None
    formula = text.removeprefix("#")
    names = [term[1] for term in subterms(parse_term(formula)) if term[0] == "name"]
    values = {name: given[name] for name in names if name in given}
    is_constant = all(isinstance(value, int) for value in values.values())
    return machine.evaluate(formula, values) if is_constant else None


def _suit(machine: Machine, wanted: Sequence[Operand], operands: list[Any], when: str) -> bool:
    numbers = {}
    for operand, given in zip(wanted, operands, strict=False):
        find: Callable[..., Any] = _register if isinstance(operand, Register) else _immediate
        numbers[operand.name] = find(machine, operand, given)
        if numbers[operand.name] is None:
            return False
    return not when or bool(machine.evaluate(when, numbers))


def _register(machine: Machine, operand: Register, given: Any) -> int | None:
    """Return its unit, or for a virtual register, a number that equals no other."""
    first = machine.target.catalog.first_unit[operand.file]
    if isinstance(given, Value) and given.unit is not None:
        number = given.unit - first
    elif isinstance(given, str):
        number = operand.file.numbers.get(given, operand.file.numbers.get(f"${given}", -1))
    elif isinstance(given, Value | Unnamed):
        bank = machine.bank_of_file.get(operand.file)
        if bank is None or bank not in machine.allocatable or operand.span > 1:
            return None
        takes_all = len(operand.numbers) == len(operand.file) or all(
            unit - first in operand.numbers for unit in machine.allocatable[bank]
        )
        return (
            id(given) if takes_all and getattr(given, "bits", 0) <= machine.widths[bank] else None
        )
    else:
        return None
    return first + number if number in operand.numbers else None


def _immediate(machine: Machine, operand: Operand, given: Any) -> Any:
    if isinstance(operand, Keyword):
        if isinstance(given, str):
            return operand.words.get(given)
        return given if type(given) is int and operand.numeric and fits(operand, given) else None
    assert isinstance(operand, Immediate)
    if isinstance(given, Label):
        return given if "" in operand.accepts else None
    if isinstance(given, str):
        match = _SYMBOLIC.fullmatch(given)
        is_symbol = match and given not in machine.target.catalog.units
        return given if match and is_symbol and (match[1] or "") in operand.accepts else None
    if not isinstance(given, int) or operand.relative:
        return None
    if operand.limits[0] < 0 and 0 <= given < 1 << machine.bits:
        given = sext(given, machine.bits)
    return given if fits(operand, given) else None
