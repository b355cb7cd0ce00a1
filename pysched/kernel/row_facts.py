"""What a kernel needs to know about an instruction row, read from the Target's."""

import re
from collections.abc import Mapping

from pysched.isa import Immediate, Keyword, Macro, Op, Operand, Register
from pysched.isa.meaning import meaning_of
from pysched.kernel.virtual_code import Descriptor
from pysched.tables.target import FLAGS, Target

_NAME = re.compile(r"[^\s,()]+")


def literal(text: str) -> str:
    """Protect `text` from `str.format`."""
    return text.replace("{", "{{").replace("}", "}}")


def fits(operand: Operand, value: int) -> bool:
    if isinstance(operand, Keyword):
        return value in operand.words.values() or (
            operand.numeric and 0 <= value < 1 << operand.width
        )
    assert isinstance(operand, Immediate)
    low, high = operand.limits
    return (
        low <= value <= high and not value % operand.multiple and bool(value or not operand.nonzero)
    )


def bits_of(mask: int) -> list[int]:
    return [bit for bit in range(mask.bit_length()) if mask >> bit & 1]


def _note(target: Target, op: Op) -> str:
    """Return a comment for a row that does what a macro is named for, as a command may."""
    called = re.search(r"= (\w+)\(", op.effect)
    isa = target.model.isa
    macros = (row for row in isa.rows if called and row.mnemonic == called[1] != op.mnemonic)
    name = next((row.mnemonic for row in macros if isinstance(row, Macro)), "")
    return name and f"\t{literal(isa.syntax.comment)} {name}"


class RowFacts:
    """An `Op`. `written` and `read` hold positions among its operands; the fixed ones are units."""

    def __init__(self, target: Target, number: int) -> None:
        model, row = target.model, target.row(number)
        self.op = op = model.isa.ops[number - 1]
        self.meaning = meaning_of(op.effect)
        self.operands = op.format.operands
        self.required = max(
            (n + 1 for n, each in enumerate(self.operands) if each.default is None), default=0
        )
        self.is_available = model.has(op)
        registers = [n for n, each in enumerate(self.operands) if isinstance(each, Register)]
        self.written = bits_of(row["outputs"])
        self.read = [n for n in registers if row["inputs"] >> n & 1 or n not in self.written]
        self.fixed_written, self.fixed_read = (
            [64 * n + bit for n, word in enumerate(row[key]["word"]) for bit in bits_of(word)]
            for key in ("fixed_defs", "fixed_uses")
        )
        self.base, self.offset = (
            row[key] if row["access_is_exact"] and row[key] >= 0 else None
            for key in ("base", "offset")
        )
        self.bytes = row["access_bytes"] * row["access_is_exact"]
        traits = {name for name, mask in FLAGS.items() if row["flags"] & mask == mask}
        self.flags = traits & {"loads", "stores"}
        if "traps" in traits:
            self.flags |= {"volatile", "stores"}
        has_pair = any(getattr(each, "span", 1) > 1 for each in self.operands)  # not tracked
        if has_pair or traits & {"pinned", "reads_pc"}:
            self.flags.add("fixed")
        hazards = [hazard for hazard in model.hazards if op.write in hazard.writes]
        self.guard = max((hazard.gap + 1 for hazard in hazards if hazard.before), default=0)
        self.note = _note(target, op)
        timing = target.timing(number)
        self.latency = max(timing["latency"] - timing["blocks"], 0)  # what other work can fill

    def form(
        self,
        count: int,
        spelt: Mapping[int, str],
        flags: str = "",
        clobbered: int = 0,
    ) -> tuple[Descriptor, list[int]]:
        """Return the form with `count` operands, of which those in `spelt` are plain text.

        Its registers are the operands at the positions that are returned with it, written ones
        first. The fixed writes and `clobbered` more follow those written, and the fixed reads come
        last. Its immediates are the remaining operands, in order.
        """
        written = [n for n in self.written if n not in spelt]
        read = [n for n in self.read if n not in spelt]
        extra = len(self.fixed_written) + clobbered
        fields = {n: literal(text) for n, text in spelt.items()}
        others = [n for n in range(count) if n not in fields and n not in written + read]
        fields |= {n: f"{{{slot}}}" for slot, n in enumerate(others)}
        slots = {n: slot for slot, n in enumerate(written)}
        slots |= {n: len(written) + extra + slot for slot, n in enumerate(read)}
        fields |= {n: f"{{{len(others) + slot}}}" for n, slot in slots.items()}
        named = {self.operands[n].name: text for n, text in fields.items()}
        given = self.op.format.syntax.split(",")[: count - len(self.operands) or None]
        syntax = _NAME.sub(lambda name: named[name[0]], ", ".join(map(str.strip, given)))
        text = f"{literal(self.op.mnemonic)}\t{syntax}".rstrip() + self.note
        base = -1 if self.base is None else slots.get(self.base, -1)
        flags = " ".join([*self.flags, flags])
        form = Descriptor(
            text, len(written) + extra, flags, self.latency, self.guard, base, self.bytes
        )
        return form, written + read
