"""Allocating a selected function, giving it a frame, and writing it as sequential assembly.

From the stack pointer up, a frame holds outgoing arguments, the user's slots, spills, and the saved
registers, with the return address at the top.
"""

import linecache
import os
from collections.abc import Callable
from functools import cache

from pysched.kernel.allocate.allocator import allocate
from pysched.kernel.allocate.prepass import order
from pysched.kernel.banks import RegBank
from pysched.kernel.body import KernelBody
from pysched.kernel.ir import Line, error
from pysched.kernel.select.emitter import LABEL, Emitter, Held, Unsupported
from pysched.kernel.select.selection import EXIT, STACK_ARGUMENT, Selector
from pysched.kernel.virtual_code import VirtualCode, tidy

_GROWTH = 4  # at most so many words for each instruction, with its nops or as a far branch


def write_function(function: KernelBody, schedules: bool, comments: bool) -> tuple[str, list[Line]]:
    """Return the assembly, and the line of Python behind each of its lines."""
    selector = Selector(function)
    try:
        # Only a frame too large for an offset needs a register set aside.
        frame = StackFrame(selector, schedules, comments, False)
        if frame.body_needs_scratch:
            frame = StackFrame(selector, schedules, comments, True)
    except Unsupported as missing:
        message = f"{selector.machine.target.name} cannot build this function's frame"
        raise error(message, f"it has no pattern for {missing}", function.line) from None
    return "\n".join(frame.text) + "\n", frame.lines


class StackFrame(Emitter):
    """Emits with physical registers only; its one temporary is `scratch`."""

    def __init__(self, selector: Selector, schedules: bool, comments: bool, reserves: bool) -> None:
        super().__init__(selector.protocol)
        machine, function = self.machine, selector.function
        self.selector = selector
        self.text: list[str] = []
        self.lines: list[Line] = []
        self.line = function.line
        self.comment = _commenter(machine.target.model.isa.syntax.comment if comments else "")
        unfit = machine.preserved | function.reserved | self.protocol.passing_units
        self.spare = [unit for unit in machine.allocatable[machine.integers] if unit not in unfit]
        self.uses_scratch = self.body_needs_scratch = False
        code = self._allocated(function.reserved | set(self.spare[-1:] * reserves), schedules)
        listing = code.listing(machine.names)
        self._lay_out(code, [spelt[1] for source, spelt in listing if source is None])
        name = function.name
        for directive in machine.lowering.header:
            self._write(f"\t{directive.format(name)}", False)
        self._write(f"{name}:", False)
        self._prologue()
        places: dict[int, int] = {}  # of labels, in `text`
        branches: list[tuple[int, int]] = []
        for source, spelt in listing:
            self.uses_scratch = False
            if source is None:
                stores, unit, slot = spelt
                self._transfer(stores, unit, self.spill_base + slot * self.spill_bytes)
            else:
                form, _, texts, label, self.line = selector.out[source]
                if form is EXIT:
                    self._epilogue()
                    continue
                if form is STACK_ARGUMENT:
                    self._transfer(False, machine.names.index(spelt[0]), self.size + texts[0])
                elif form is LABEL:
                    places[label] = len(self.text)
                    self._write(f"{texts[0]}:", False)
                else:
                    if form.branches:
                        branches.append((len(self.text), label))
                    self._write("\t" + form.text.format(*texts, *spelt))
            self.body_needs_scratch |= self.uses_scratch
        self._write(f"\t.size\t{name}, .-{name}", False)
        self._extend(branches, places)

    def new_register(self, bank: RegBank) -> int:
        if not self.spare:
            raise error("the frame is too large to address: no register is spare", line=self.line)
        self.uses_scratch = True
        return self.spare[-1]

    def _extend(self, branches: list[tuple[int, int]], places: dict[int, int]) -> None:
        """Send each branch that may be out of reach to a far jump just after it."""
        lowering, prefix = self.machine.lowering, self.selector.prefix
        detours = {}
        for index, label in branches if lowering.far_jump else ():
            if abs(places[label] - index) * _GROWTH > lowering.reach:
                goal, near, onward = f"{prefix}{label}", f"{prefix}far{index}", f"{prefix}on{index}"
                detours[index] = [
                    self.text[index].replace(goal, near, 1),
                    f"\t{lowering.jump.format(onward)}",
                    f"{near}:",
                    f"\t{lowering.far_jump.format(goal)}",
                    f"{onward}:",
                ]
        if detours:
            groups = [detours.get(index, [text]) for index, text in enumerate(self.text)]
            self.text = [text for group in groups for text in group]
            self.lines = [at for at, group in zip(self.lines, groups, strict=True) for _ in group]

    def _allocated(self, reserved: set[int], schedules: bool) -> VirtualCode:
        machine, selector = self.machine, self.selector
        banks = []
        for bank in machine.banks:
            units = [unit for unit in machine.allocatable[bank] if unit not in reserved]
            saved = [unit for unit in units if unit in machine.preserved]
            banks.append(([unit for unit in units if unit not in saved], saved))
        code = VirtualCode(
            selector.out, selector.bank_of, len(machine.names), selector.label_count, banks
        )
        if (culprit := tidy(code)) is not None:
            line = selector.out[culprit][4]
            hint = "set it on every path: a loop or an if_ block may not run"
            if all(later[4] == line for later in selector.out[culprit:]) and (
                selector.function.has_result
            ):
                hint += ", and every path must end in `ret`"
            raise error("a value may be read before it is set", hint, line)
        if schedules:
            order(code, machine.target.model.settings["issue_width"])
        if (culprit := allocate(code)) is not None:
            hint = "name fewer physical registers"
            raise error("no register is left for this", hint, selector.out[culprit][4])
        return code

    def _lay_out(self, code: VirtualCode, spilt_units: list[int]) -> None:
        machine, written = self.machine, code.written()
        self.saved = [machine.return_address] * (machine.return_address in written)
        self.saved += sorted(written & machine.preserved & machine.bank_of_unit.keys())
        self.spill_bytes = max(map(self._bytes, set(spilt_units)), default=1)
        bottom = max(
            self.selector.local_bytes, self.protocol.home_bytes * self.selector.makes_calls
        )
        self.spill_base = bottom + -bottom % self.spill_bytes
        self.depths = []  # of the saved registers, below the top
        depth = 0
        for unit in self.saved:
            depth += self._bytes(unit) + -depth % self._bytes(unit)
            self.depths.append(depth)
        size = self.spill_base + code.slots * self.spill_bytes + depth
        self.size = size + -size % self.protocol.convention.stack_alignment

    def _bytes(self, unit: int) -> int:
        return self.machine.widths[self.machine.bank_of_unit[unit]] // 8

    def _prologue(self) -> None:
        self._adjust(-self.size)
        for unit, depth in zip(self.saved, self.depths, strict=True):
            self._transfer(True, unit, self.size - depth)

    def _epilogue(self) -> None:
        restores = list(zip(self.saved, self.depths, strict=True))
        if self.machine.lowering.return_address_first not in self.machine.target.model.features:
            restores.reverse()
        for unit, depth in restores:
            self._transfer(False, unit, self.size - depth)
        self._adjust(self.size)
        self._write(f"\t{self.protocol.ret.text}")

    def _adjust(self, distance: int) -> None:
        inputs = [self.stack_pointer, self.constant(distance, self.bits)]
        if distance and not self.match("add", self.stack_pointer, inputs):
            raise Unsupported("add")
        self._flush()

    def _transfer(self, stores: bool, unit: int, offset: int) -> None:
        held = Held(self.machine.bank_of_unit[unit], 8 * self._bytes(unit), unit)
        if stores:
            self.store("store", held, self.stack_pointer, offset)
        else:
            self.load("load", held, self.stack_pointer, offset)
        self._flush()

    def _flush(self) -> None:
        for form, units, texts, *_ in self.out:
            self._write("\t" + form.text.format(*texts, *(self.machine.names[u] for u in units)))
        self.out.clear()

    def _write(self, text: str, is_instruction: bool = True) -> None:
        self.text.append(text + self.comment(self.line) if is_instruction else text)
        self.lines.append(self.line)


def _commenter(marker: str) -> Callable[[Line], str]:
    @cache
    def comment(line: Line) -> str:
        text = f"{os.path.basename(line[0])}:{line[1]}: {linecache.getline(*line).strip()}"
        # The C preprocessor, which reads a .S file first, must find nothing to continue.
        text = "".join(filter(str.isprintable, text)).replace("/*", "/ *").rstrip("\\: ")
        return f"\t{marker} {text}" if marker else ""

    return comment
