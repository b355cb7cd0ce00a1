"""Finding the macro behind two instructions that one relocation covers."""

import re

from pysched.disassembler.text import text_at
from pysched.isa import Macro
from pysched.tables.target import Target

_SYMBOL = "\0"


def macro_for(target: Target, modifier: str, code: bytes, size: int, big_endian: bool) -> list[str]:
    """Return the pieces of its text that go round the symbol, or none."""
    decoded = "; ".join(text_at(target, word, 0, big_endian) for word in (code[:size], code[size:]))
    for macro in _macros(target, modifier):
        names = re.findall(r"\w+", macro.syntax)
        pattern = re.escape("; ".join(macro.steps))
        pattern = re.sub(rf"{modifier}\\\((\w+)\\\)", r"\\w+", pattern)
        for name in names:
            first, *rest = re.split(rf"\b{name}\b", pattern)
            if rest:
                pattern = f"{first}(?P<{name}>\\w+)" + f"(?P={name})".join(rest)
        if found := re.fullmatch(pattern, decoded):
            operands = ", ".join(found.groupdict().get(name, _SYMBOL) for name in names)
            return f"{macro.mnemonic}\t{operands}".split(_SYMBOL)
    return []


def _macros(target: Target, modifier: str) -> list[Macro]:
    key = f"macros with {modifier}"
    if key not in target.derived:
        rows = (row for row in target.model.isa.rows if isinstance(row, Macro))
        target.derived[key] = [row for row in rows if f"{modifier}(" in "".join(row.steps)]
    macros: list[Macro] = target.derived[key]
    return macros
