"""What a kernel needs to know about an instruction row, read from its effect and its timing."""

from collections.abc import Mapping

from pysched.isa import Immediate, Keyword, Op, Operand, Register
from pysched.isa.expression import split_operands
from pysched.isa.meaning import meaning_of
from pysched.kernel.code import Form
from pysched.tables.target import Target

_ACCESSES = {"loads", "stores"}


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


def spell(mnemonic: str, syntax: str, fields: Mapping[str, str]) -> str:
    """Write an instruction, with `fields` for the operands of `syntax` that are present."""
    text = ""
    names = [(name, is_base) for name, is_base in split_operands(syntax) if name in fields]
    for index, (name, is_base) in enumerate(names):
        follows_offset = index and f"{names[index - 1][0]}({name})" in syntax
        text += ", " * bool(index and not follows_offset)
        text += f"({fields[name]})" if is_base else fields[name]
    return f"{mnemonic}\t{text}".rstrip()


class Row:
    """An `Op`. `written` and `read` hold positions among its operands; the fixed ones are units."""

    def __init__(self, op: Op, target: Target) -> None:
        meaning, model, units = meaning_of(op.effect), target.model, target.catalog.units
        self.op = op
        self.meaning = meaning
        self.operands = op.format.operands
        self.required = max(
            (n + 1 for n, each in enumerate(self.operands) if each.default is None), default=0
        )
        self.is_available = not op.feature or op.feature in model.features
        names = [operand.name for operand in self.operands]
        registers = [n for n, each in enumerate(self.operands) if isinstance(each, Register)]
        self.written = [n for n in registers if names[n] in meaning.outputs]
        self.read = [n for n in registers if names[n] in meaning.inputs or n not in self.written]
        self.fixed_written, self.fixed_read = (
            [units[name if name in units else f"${name}"] for name in sorted(group - set(names))]
            for group in (meaning.outputs, meaning.inputs)
        )
        access = meaning.access if meaning.access and meaning.access.exact else None
        self.base = names.index(access.base) if access and access.base in names else None
        self.offset = names.index(access.offset) if access and access.offset in names else None
        self.bytes = access.bytes if access else 0
        if self.offset in registers or self.base not in registers:
            self.base = self.offset = None
        self.flags = {"loads"} if meaning.loads else set()
        self.flags |= {"stores"} if meaning.stores else set()
        if "traps" in op.traits:
            self.flags |= {"volatile", "stores"}
        has_pair = any(getattr(each, "span", 1) > 1 for each in self.operands)  # not tracked
        if has_pair or meaning.reads_pc or {"barrier", "pinned"} & set(op.traits):
            self.flags.add("fixed")
        self.accesses = bool(self.flags & _ACCESSES)
        hazards = [hazard for hazard in model.hazards if op.write in hazard.writes]
        self.guard = max((hazard.gap + 1 for hazard in hazards if hazard.before), default=0)
        self.latency = model.timings[op.write][-1].latency if op.write in model.timings else 1

    def form(
        self,
        count: int,
        spelt: Mapping[int, str],
        flags: str = "",
        clobbered: int = 0,
    ) -> tuple[Form, list[int]]:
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
        text = spell(literal(self.op.mnemonic), self.op.format.syntax, named)
        base = -1 if self.base is None else slots.get(self.base, -1)
        flags = " ".join([*self.flags, flags])
        form = Form(text, len(written) + extra, flags, self.latency, self.guard, base, self.bytes)
        return form, written + read
