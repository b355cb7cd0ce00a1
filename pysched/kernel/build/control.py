"""Labels, conditions and loops of a `Kernel`."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Generic, NamedTuple, TypeVar

from pysched.kernel import opcodes as G
from pysched.kernel.build.operations import OPPOSITE, Operations, ValueOrNumber
from pysched.kernel.ir import Label, Line, Operation, Value, error, user_line
from pysched.kernel.machine import Machine
from pysched.kernel.types import sext, zext

T = TypeVar("T")
Condition = Callable[[], ValueOrNumber]


class LoopLabels(NamedTuple):
    start: Operation  # its detail says whether the only way in is from the top
    next: Label
    end: Label


class CountedRange(NamedTuple):
    """A `range` that runs `trips` times, at least once."""

    setting: Operation  # of its counter
    latch: list[Operation]  # from the step to the branch
    trips: Value


class WithBlock(Generic[T]):
    """A `with` block that the kernel knows of, so that one that is never entered is an error."""

    def __init__(self, kernel: "Control", manager: AbstractContextManager[T]) -> None:
        self.kernel = kernel
        self.manager = manager
        kernel._unfinished[self] = user_line()

    def __enter__(self) -> T:
        self.outer = self.kernel._scope
        self.kernel._scope = self
        return self.manager.__enter__()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.manager.__exit__(None, None, None)
            del self.kernel._unfinished[self]
        self.kernel._scope = self.outer

    def __getstate__(self) -> None:
        """Once it is left, only its identity matters."""

    def __iter__(self) -> Iterator[T]:
        raise error("a kernel's loop is a `with` block", "write `with kernel.range(...) as i:`")


class Control(Operations):
    """The part of `Kernel` that branches."""

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self._labels: list[Label] = []
        self._loops: list[LoopLabels] = []
        self._counted: list[CountedRange] = []
        self._unfinished: dict[object, Line] = {}
        self._last_if: Operation | None = None  # the label that closed it

    def label(self) -> Label:
        self._labels.append(Label(self, len(self._labels)))
        return self._labels[-1]

    def place(self, label: Label) -> Label:
        """Put `label` before the next operation, and return it."""
        if self._label(label).placed:
            raise error("this label is already placed")
        for loop in self._loops:
            loop.start.detail = False
        self._scope = label
        return self._place(label)

    def goto(self, label: Label, when: ValueOrNumber | None = None) -> None:
        """Jump to `label`, always or only `when` a value is not zero."""
        if when is None:
            self._record(G.JUMP, 0, (), self._destination(label))
        else:
            self._branch(when, True, label)

    def if_(self, condition: ValueOrNumber) -> WithBlock[None]:
        return WithBlock(self, self._if(condition))

    def else_(self) -> WithBlock[None]:
        """Open the block that runs if the `if_` block just before it did not."""
        return WithBlock(self, self._else())

    def loop(self) -> WithBlock[None]:
        """Repeat until `break_`."""
        return WithBlock(self, self._while(None, False))

    def while_(self, condition: Condition) -> WithBlock[None]:
        """Repeat while `condition()` holds. Python calls it twice: for the entry and the bottom."""
        return WithBlock(self, self._while(self._function(condition), True))

    def do_while(self, condition: Condition) -> WithBlock[None]:
        """Run the block, and again while `condition()` holds."""
        return WithBlock(self, self._while(self._function(condition), False))

    def range(
        self, start: ValueOrNumber, stop: ValueOrNumber | None = None, step: int = 1
    ) -> WithBlock[Value]:
        """Count as Python's `range` does, over integers or pointers. `stop` is read once."""
        first, last = self._pair(0, start) if stop is None else self._pair(start, stop)
        if first.type.is_float or type(step) is not int or not step:
            raise error("a range needs integers or pointers, and a constant step that is not 0")
        return WithBlock(self, self._range(first, last, step))

    def break_(self, when: ValueOrNumber | None = None) -> None:
        self.goto(self._innermost("break_").end, when)

    def continue_(self, when: ValueOrNumber | None = None) -> None:
        self.goto(self._innermost("continue_").next, when)

    def _innermost(self, what: str) -> LoopLabels:
        if not self._loops:
            raise error(f"{what} is outside any loop")
        return self._loops[-1]

    def _function(self, condition: Condition) -> Condition:
        if not callable(condition):
            raise error("a loop's condition must be a function", "write `lambda: ...`")
        return condition

    def _label(self, label: Label) -> Label:
        if not isinstance(label, Label) or label.kernel is not self:
            raise error(f"expected a label of this kernel, not {label!r}")
        return label

    def _destination(self, label: Label) -> int:
        label.used = self._label(label).used or user_line()
        return label.number

    def _place(self, label: Label) -> Label:
        self._record(G.LABEL, 0, (), label)
        label.placed = self._nodes[-1].line
        self._time += 1
        return label

    def _branch(self, condition: ValueOrNumber, sense: bool, label: Label) -> None:
        if isinstance(condition, int):
            if bool(condition) == sense:
                self.goto(label)
            return
        value = self._boolean(condition)
        opcode, a, b = self._recipe(value) or (G.BR_NE, value, self.const(0))
        self._record(opcode if sense else OPPOSITE[opcode], 0, (a, b), self._destination(label))

    @contextmanager
    def _if(self, condition: ValueOrNumber) -> Iterator[None]:
        end = self.label()
        self._branch(condition, False, end)
        yield
        self._place(end)
        self._last_if = self._nodes[-1]

    @contextmanager
    def _else(self) -> Iterator[None]:
        if not self._nodes or self._nodes[-1] is not self._last_if:
            raise error("else_ must come straight after an if_ block")
        otherwise, end = self._nodes.pop(), self.label()
        self._last_if = None
        self.goto(end)
        self._nodes.append(otherwise)
        yield
        self._place(end)

    def _open(self, end: Label) -> Label:
        self._record(G.LOOP_START, 0, (), True)
        self._loops.append(LoopLabels(self._nodes[-1], self.label(), end))
        self._depth += 1
        return self._place(self.label())

    def _close(self) -> None:
        self._depth -= 1
        self._record(G.LOOP_END, 0, ())
        self._place(self._loops.pop().end)

    @contextmanager
    def _while(self, condition: Condition | None, tests_first: bool) -> Iterator[None]:
        end = self.label()
        if condition and tests_first:
            self._branch(condition(), False, end)
        top = self._open(end)
        yield
        self._place(self._loops[-1].next)
        self.goto(top, condition() if condition else None)
        self._close()

    def _pointer_trips(self, start: Value, stop: Value, step: int) -> int:
        """Return the count from a pointer to itself plus a constant, which does not wrap, or 0."""
        opcode, base, distance = self._recipe(stop) or (None, start, start)
        if opcode is not G.PTR_ADD or base is not start or distance.constant is None:
            return 0
        return max(-(-distance.constant // step), 0) if abs(step) < 1 << 30 else 0

    def _counting_down(self, nodes: list[Operation]) -> list[Operation]:
        """Let each counter that only its loop reads run down to 0, which needs no limit."""
        mentions = Counter(each.number for node in nodes for each in node.operands)
        changed: dict[Operation, Operation] = {}
        for setting, latch, count in self._counted:
            counter, step, branch = setting.operands[0], latch[0], latch[-1]
            own = [each for node in (setting, *latch) for each in node.operands if each is counter]
            if mentions[counter.number] == len(own):
                minus_one = self.const(-1, step.operands[2].type)
                changed[setting] = setting.on(counter, count)
                changed[step] = step.on(step.operands[0], counter, minus_one)
                changed[branch] = branch.on(counter, self.const(0, counter.type))
        return [changed.get(node, node) for node in nodes]

    @contextmanager
    def _range(self, start: Value, stop: Value, step: int) -> Iterator[Value]:
        end = self.label()
        lands_on_stop, trips = abs(step) == 1, 0
        if start.constant is not None and stop.constant is not None:
            read = sext if start.type.is_signed else zext
            first, last = read(start.constant, start.bits), read(stop.constant, stop.bits)
            trips = max(-((first - last) // step), 0)
            lands_on_stop = abs(trips * step) < 1 << stop.bits
            if lands_on_stop:
                stop = self.const(sext(first + trips * step, stop.bits), stop.type)
            self._branch(not trips, True, end)
        elif trips := self._pointer_trips(start, stop, step):
            stop, lands_on_stop = start + trips * step, True
        else:
            stop = self._retyped(stop, stop.type)
            self._branch(start < stop if step > 0 else start > stop, False, end)
        counter = self.var(start)
        setting = self._nodes[-1]
        top = self._open(end)
        self._counters.add(counter.number)
        yield counter
        self._counters.remove(counter.number)
        self._place(self._loops[-1].next)
        latch = len(self._nodes)
        counter += step
        if lands_on_stop:
            self.goto(top, counter != stop)
            if trips or (start.constant == 0 and step == 1):
                count = self.const(trips, counter.type) if trips else stop
                self._counted.append(CountedRange(setting, self._nodes[latch:], count))
        else:
            self.goto(top, counter < stop if step > 0 else counter > stop)
        self._close()
