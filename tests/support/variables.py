"""What debug data says about variables, as pyelftools and LLVM read it, and whether it is true."""

import itertools
import json
import operator
import re
from collections import defaultdict
from functools import cache
from io import BytesIO
from typing import NamedTuple

import unicorn
from elftools.dwarf.dwarf_expr import DWARFExprParser
from elftools.dwarf.locationlists import LocationExpr, LocationParser
from elftools.elf.elffile import ELFFile
from unicorn import mips_const, riscv_const

from support import corpus
from support.tools import call
from support.traced_runs import EXIT, SPAN, STACK, new_machine, register_id

_FIRST_NUMBER = 100_000  # the line of the first instruction
_CODE = range(0x400000, 0x500000)
_BINARY = {
    "plus": operator.add, "minus": operator.sub, "mul": operator.mul, "and": operator.and_,
    "or": operator.or_, "xor": operator.xor,
    "shl": lambda a, b: a << b % 64, "shr": lambda a, b: a >> b % 64,
}  # fmt: skip
_SIGNED = {
    "shra": lambda a, b: a >> b % 64, "lt": operator.lt, "ge": operator.ge, "eq": operator.eq,
    "ne": operator.ne,
}  # fmt: skip


class Coverage(NamedTuple):
    covered: int
    in_scope: int


def coverage(target, build, text, folder):
    """Return the bytes of code in which variables have a location, and those of their scopes."""
    (folder / "code.s").write_text(text)
    code = corpus.assemble(target, build, folder / "code.s", folder / "code.o")
    call("ld.lld-22 --unresolved-symbols=ignore-all --noinhibit-exec", code, "-o", folder / "code")
    figures = json.loads(call("llvm-dwarfdump-22 --statistics", folder / "code").stdout)
    return Coverage(
        figures["sum_all_variables(#bytes in parent scope covered by DW_AT_location)"],
        figures["sum_all_variables(#bytes in parent scope)"],
    )


def numbered(text):
    """Give each instruction a line of its own, by which it is known again after scheduling."""
    numbers, file = itertools.count(_FIRST_NUMBER), re.search(r"\.loc\s+(\d+)", text)[1]
    head, first, rest = text.partition("\t.loc")
    rest = re.sub(
        r"(?m)^\t(?!nop)[a-z]", lambda at: f"\t.loc {file} {next(numbers)}\n{at[0]}", rest
    )
    return head + first + rest


class Trace(NamedTuple):
    values: dict  # by instruction: for each time that it is about to run, the values by variable
    scopes: dict  # by instruction: the blocks and inlined calls that it lies in
    arguments: list  # for each value that a call site gives: whether the callee got it


class _UnknownError(Exception):
    pass


class Debugger:
    """Steps through an executable that was made of `numbered` text."""

    def __init__(self, target, executable):
        self.target, self.elf = target, ELFFile(BytesIO(executable.read_bytes()))
        self.word = self.elf.elfclass // 8
        self.dwarf = self.elf.get_dwarf_info(relocate_dwarf_sections=False)
        self.unit = next(self.dwarf.iter_CUs())
        self.parse = DWARFExprParser(self.unit.structs).parse_expr
        rows = self.dwarf.line_program_for_CU(self.unit).get_entries()
        self.numbers = {
            row.state.address: row.state.line
            for row in rows
            if row.state and not row.state.end_sequence and row.state.line >= _FIRST_NUMBER
        }
        self.located, self.scopes, self.call_sites = defaultdict(list), defaultdict(set), {}
        self.serials = itertools.count()
        self._index(self.unit.get_top_DIE(), [], None)
        symbols = list(self.elf.get_section_by_name(".symtab").iter_symbols())
        self.functions = {
            each["st_value"] for each in symbols if each["st_info"].type == "STT_FUNC"
        }
        self.main = next(each["st_value"] for each in symbols if each.name == "main")

    def run(self, most_stores=None):
        self.machine, self.frames = new_machine(self.target), []
        for start, size in ((0x400000, 1 << 20), (0x800000, 1 << 20), (0x10000000, 32 << 20)):
            self.machine.mem_map(start, size)
        for segment in self.elf.iter_segments("PT_LOAD"):
            self.machine.mem_write(segment["p_vaddr"], segment.data())
        for name, value in (("sp", STACK + SPAN - 256), ("ra", EXIT)):
            self.machine.reg_write(register_id(self.target, name), value)
        self.trace, self.stores_left = Trace(defaultdict(list), {}, []), most_stores or -1
        self.machine.hook_add(unicorn.UC_HOOK_CODE, self._step)
        self.machine.emu_start(self.main, EXIT)
        return self.trace

    def _step(self, machine, address, _size, _data):
        is_mips, self.registers = self.target == "r3000a", {}
        stack, link = (self._register(each) for each in ((29, 31) if is_mips else (2, 1)))
        while self.frames and (stack, address) == self.frames[-1][:2]:
            self.frames.pop()
        if address in self.functions:
            is_tail_call = self.frames and (stack, link) == self.frames[-1][:2]
            # GCC for MIPS gives the address of the delay slot.
            site = self.call_sites.get(link) or self.call_sites.get(link - 4 * is_mips, ())
            for register, value, base in () if is_tail_call else site:
                if (given := self._value(value, base, self.word)) is not None:
                    self.trace.arguments.append((given[0] - self._register(register)) % 256 == 0)
            machine.mem_write(stack - 256, bytes(256))  # what a variable shows before it is set
            self.frames.append((stack, link, [self._register(each) for each in range(32)]))
        word = int.from_bytes(machine.mem_read(address, 4), "little")
        self.stores_left -= word >> 29 == 5 if is_mips else word & 0x7B == 0x23
        if self.stores_left == 0:
            machine.emu_stop()
        if address in self.numbers and word != (0 if is_mips else 0x13):
            self.trace.scopes.setdefault(self.numbers[address], set()).add(
                frozenset(self.scopes[address])
            )
            values = {}
            for variable, operations, base, size in self.located[address]:
                for offset, (piece, length) in _pieces(operations, size).items():
                    if (value := self._value(piece, base, length, True)) is not None:
                        values[variable, offset] = value
            self.trace.values[self.numbers[address]].append(values)

    def _register(self, number):
        if number not in self.registers:
            self.registers[number] = self._read_register(number)
        return self.registers[number]

    def _read_register(self, number):
        if self.target == "r3000a":
            return self.machine.reg_read(mips_const.UC_MIPS_REG_0 + number)
        first = riscv_const.UC_RISCV_REG_X0 if number < 32 else riscv_const.UC_RISCV_REG_F0 - 32
        return self.machine.reg_read(first + number)

    def _value(self, operations, base, size, is_location=False):
        """Return a number and its size, or None. Addresses of code differ, so they are left out."""
        try:
            value = self._evaluate(operations, base)
            last = operations[-1].op_name
            if is_location and last != "DW_OP_stack_value" and not last.startswith("DW_OP_reg"):
                value = self._load(value, size)
        except (_UnknownError, unicorn.UcError):
            return None
        return None if value in _CODE else (value % 256**size, size)

    def _load(self, address, size):
        return int.from_bytes(self.machine.mem_read(address, size), "little")

    def _evaluate(self, operations, base):
        stack = []
        for operation in operations:
            name, digits = _split(operation.op_name)
            operands = [int(digits), *operation.args] if digits.isdigit() else operation.args
            if name in ("reg", "regx", "breg", "bregx"):
                stack.append(self._register(operands[0]) + sum(operands[1:]))
            elif name in ("lit", "const", "consts", "constu", "addr"):
                stack.append(operands[0])
            elif name == "fbreg":
                stack.append(self._evaluate(base, None) + operands[0])
            elif name == "call_frame_cfa":
                stack.append(self.frames[-1][0])
            elif name == "entry_value" and 0 <= operands[0][0].op - 0x50 < 32:
                stack.append(self.frames[-1][2][operands[0][0].op - 0x50])
            elif name in ("deref", "deref_size"):
                stack.append(self._load(stack.pop(), sum(operands) or self.word))
            elif name == "plus_uconst":
                stack[-1] += operands[0]
            elif name in _BINARY:
                stack[-2:] = [_BINARY[name](*stack[-2:])]
            elif name == "pick":
                stack.append(stack[-1 - operands[0]])
            elif name in ("swap", "rot"):
                top = stack.pop()
                stack.insert(-1 if name == "swap" else -2, top)
            elif name in _SIGNED:
                sign = 256**self.word // 2
                stack[-2:] = [_SIGNED[name](*((each ^ sign) - sign for each in stack[-2:]))]
            elif name != "stack_value":
                raise _UnknownError
            stack[-1] %= 256**self.word
        return stack[-1]

    def _index(self, entry, scope, base):
        attributes = entry.attributes
        if "DW_AT_frame_base" in attributes:
            base = self.parse(attributes["DW_AT_frame_base"].value)
        if entry.tag.endswith("call_site"):
            link = attributes.get("DW_AT_call_return_pc") or attributes.get("DW_AT_low_pc")
            for child in entry.iter_children() if link else ():
                register, value = (
                    self.parse(each.value) if each.form.endswith("loc") else None
                    for each in child.attributes.values()
                )
                if register:
                    self.call_sites.setdefault(link.value, []).append(
                        (register[0].op - 0x50, value, base)
                    )
            return
        serial = next(self.serials)
        if entry.get_parent() and ("DW_AT_high_pc" in attributes or "DW_AT_ranges" in attributes):
            scope = self._addresses(self._ranges(entry))
            for address in scope:
                self.scopes[address].add(serial)
        if "DW_AT_location" in attributes and (size := self._size(entry)):
            found = LocationParser(self.dwarf.location_lists()).parse_from_attribute(
                attributes["DW_AT_location"], self.unit["version"], entry
            )
            if isinstance(found, LocationExpr):
                is_static = found.loc_expr[:1] in ([0x03], [0xA1])
                parts = [] if is_static else [(scope, found.loc_expr)]
            else:
                parts = [
                    (self._addresses([span]), item.loc_expr) for span, item in self._spans(found)
                ]
            for addresses, expression in parts:
                operations = self.parse(expression)
                for address in addresses:
                    self.located[address].append((serial, operations, base, size))
        for child in entry.iter_children():
            self._index(child, scope, base)

    def _addresses(self, spans):
        return [at for start, end in spans for at in range(start, end) if at in self.numbers]

    def _ranges(self, entry):
        if "DW_AT_ranges" in entry.attributes:
            offset = entry.attributes["DW_AT_ranges"].value
            items = self.dwarf.range_lists().get_range_list_at_offset(offset, self.unit)
            return [span for span, _ in self._spans(items)]
        start, end = entry.attributes["DW_AT_low_pc"].value, entry.attributes["DW_AT_high_pc"]
        return [(start, end.value + start * (end.form != "DW_FORM_addr"))]

    def _spans(self, items):
        low_pc = self.unit.get_top_DIE().attributes.get("DW_AT_low_pc")
        base = low_pc.value if low_pc else 0
        for item in items:
            if hasattr(item, "base_address"):
                base = item.base_address
            elif hasattr(item, "begin_offset"):
                start = 0 if item.is_absolute else base
                yield (start + item.begin_offset, start + item.end_offset), item

    def _size(self, entry):
        """Return that of a variable that fits two registers, or else 0."""
        while entry.tag not in ("DW_TAG_array_type", "DW_TAG_pointer_type"):
            if "DW_AT_byte_size" in entry.attributes:
                size = entry.attributes["DW_AT_byte_size"].value
                return size * (size <= 2 * self.word)
            links = entry.attributes.keys() & {"DW_AT_type", "DW_AT_abstract_origin"}
            if not links:
                return 0
            entry = entry.get_DIE_from_attribute(links.pop())
        return self.word * (entry.tag == "DW_TAG_pointer_type")


@cache
def _split(name):
    return re.fullmatch(r"DW_OP_(?:GNU_)?(\D+)(.*)", name).groups()


def _pieces(operations, size):
    pieces, offset, start = {}, 0, 0
    for index, operation in enumerate(operations):
        if operation.op_name == "DW_OP_piece":
            pieces |= (
                {offset: (operations[start:index], operation.args[0])} if index > start else {}
            )
            offset, start = offset + operation.args[0], index + 1
    return pieces if start or not operations else {0: (operations, size)}


def false_values(before, after):
    """Return the (instruction, variable) pairs that are shown wrongly, and how many were compared.

    An instruction that runs as often as it did must show the same each time. One that has left a
    loop, or runs on more paths, must show values that the variable had.
    """
    ever = defaultdict(set)
    for values in itertools.chain.from_iterable(before.values.values()):
        for variable, value in values.items():
            ever[variable].add(value)
    wrong, count = set(), 0
    for instruction, times in after.values.items():
        former = before.values.get(instruction, [])
        for index, values in enumerate(times):
            count += len(values)
            for variable, value in values.items():
                if len(former) == len(times):
                    is_true = former[index].get(variable) == value
                else:
                    is_true = value in ever[variable]
                wrong |= set() if is_true else {(instruction, variable)}
    return wrong, count
