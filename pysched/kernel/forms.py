"""Finding the rows that a mnemonic and its operands stand for, through macros if need be."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from types import CodeType
from typing import Any

from pysched.isa import Immediate, Keyword, Macro, Operand, Register
from pysched.isa.expression import split_operands
from pysched.kernel.machine import Machine
from pysched.kernel.rows import Row, fits
from pysched.kernel.types import sext, zext
from pysched.kernel.values import Label, Value

Use = tuple[Row, list[Any]]
_SYMBOLIC = re.compile(r"(?:(%\w+)\()?[A-Za-z_.][\w.$]*(?: ?[-+] ?\w+)?(?(1)\))", re.ASCII)
_FUNCTIONS = {
    "sext": sext,
    "zext": zext,
    "fits": lambda value, bits: sext(value, bits) == value,
    "ufits": lambda value, bits: zext(value, bits) == value,
    "trailing_zeros": lambda value: (value & -value).bit_length() - 1,
    "constant": lambda value: isinstance(value, int),
}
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
        if len(names) != len(operands) or macro.feature not in ("", *model.features):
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
        return _evaluate(formula, {"x": value}) if isinstance(value, int) else f"{name}({value})"
    return _evaluate(text, given)


@cache
def _compiled(text: str) -> CodeType:
    return compile(text, "<row>", "eval")


def _evaluate(text: str, names: dict[str, Any]) -> Any:
    """Return None where the operands make no sense in `text`."""
    try:
        return eval(_compiled(text), dict(_FUNCTIONS), names)
    except (TypeError, NameError, SyntaxError):
        return None


def _suit(machine: Machine, wanted: Sequence[Operand], operands: list[Any], when: str) -> bool:
    numbers = {}
    for operand, given in zip(wanted, operands, strict=False):
        find: Callable[..., Any] = _register if isinstance(operand, Register) else _immediate
        numbers[operand.name] = find(machine, operand, given)
        if numbers[operand.name] is None:
            return False
    if not when:
        return True
    catalog = machine.target.catalog
    on = catalog.mode_change(machine.target.model.isa.syntax.modes)[0]
    return bool(_evaluate(when, {m: on >> bit & 1 for m, bit in catalog.modes.items()} | numbers))


def _register(machine: Machine, operand: Register, given: Any) -> int | None:
    """Return its number. That of a virtual register equals no other."""
    if isinstance(given, Value) and given.unit is not None:
        number = given.unit - machine.target.catalog.first_unit[operand.file]
    elif isinstance(given, str):
        number = operand.file.numbers.get(given, operand.file.numbers.get(f"${given}", -1))
    elif isinstance(given, Value | Unnamed):
        bank = machine.bank_of_file.get(operand.file)
        if bank is None or bank not in machine.allocatable or operand.span > 1:
            return None
        first = machine.target.catalog.first_unit[operand.file]
        takes_all = len(operand.numbers) == len(operand.file) or all(
            unit - first in operand.numbers for unit in machine.allocatable[bank]
        )
        return (
            id(given) if takes_all and getattr(given, "bits", 0) <= machine.widths[bank] else None
        )
    else:
        return None
    return number if number in operand.numbers else None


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
