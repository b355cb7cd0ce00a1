"""`Kernel`: one function, built from Python."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pysched.api.schedule import schedule
from pysched.errors import Location, PyschedError
from pysched.kernel import opcodes as G
from pysched.kernel.allocate.frame import write_function
from pysched.kernel.body import KernelBody, Transfer
from pysched.kernel.build.named_instructions import Instructions
from pysched.kernel.build.operations import ValueOrNumber
from pysched.kernel.convention import protocol_of
from pysched.kernel.ir import Line, Operation, Value, error, user_line
from pysched.kernel.machine import machine_of
from pysched.kernel.provenance import UNKNOWN, Fact, are_apart, trace
from pysched.kernel.types import Type, ptr
from pysched.tables.lookup import TargetLike, load_target

_SYMBOL = re.compile(r"[A-Za-z_][\w.]*", re.ASCII)
_FILE = "<kernel>"
_MOST_ROWS = 300  # in a notebook
_SLOT_ALIGNMENT = 8
_LARGEST_FRAME = 1 << 28


class Kernel(Instructions):
    """A function called `name`, which C can call. docs/kernels.md is the manual.

    `returns` is the type of its result; by default, that of the first value given to `ret`. `abi`
    names a calling convention; by default, the first that the processor has the registers for.
    """

    def __init__(
        self,
        name: str,
        target: TargetLike,
        *,
        returns: Type | None = None,
        features: str = "",
        abi: str | None = None,
    ) -> None:
        self._line = user_line()
        try:
            self.target = load_target(target, features)
            machine = machine_of(self.target)
        except PyschedError as problem:
            raise _moved(problem, problem.diagnostic.location or Location(*self._line)) from None
        super().__init__(protocol_of(machine, abi, Location(*self._line)))
        self.name = self._symbol(name)
        self._arguments: list[Value] = []
        self._returns = None if returns is None else self._register_type(returns)
        self._returns_nothing = False
        self._exit = self.label()
        self._roots: dict[int, Fact] = {}
        self._outgoing_bytes = self._slot_bytes = 0

    def arg(self, type: Type, *, restrict: bool = False, volatile: bool = False) -> Value:
        """Declare the next argument, and return it as a variable. The options are for pointers."""
        argument = self.var(self._register_type(type))
        if type is ptr:
            self._root(argument, restrict, volatile)
        elif restrict or volatile:
            raise error(f"only a pointer can be restrict or volatile, not {type}")
        self._arguments.append(argument)
        return argument

    def args(self, *types: Type, restrict: bool = False) -> list[Value]:
        """Declare several arguments. `restrict` applies to each pointer among them."""
        return [self.arg(type, restrict=restrict and type is ptr) for type in types]

    def slot(self, size: int) -> Value:
        """Return a pointer to `size` bytes of the frame, aligned for any type."""
        if type(size) is not int or not 0 < size <= _LARGEST_FRAME - self._slot_bytes:
            raise error(f"a slot cannot have {size!r} bytes", f"a frame has 1 to {_LARGEST_FRAME}")
        pointer = self._make(G.SLOT, ptr, detail=self._slot_bytes)
        self._slot_bytes += size + -size % _SLOT_ALIGNMENT
        return self._root(pointer, True, False)

    def address(self, symbol: str, *, volatile: bool = False) -> Value:
        """Return a pointer to a symbol that the linker supplies."""
        return self._root(self._make(G.ADDRESS, ptr, detail=self._symbol(symbol)), False, volatile)

    def pointer(self, address: ValueOrNumber, *, volatile: bool = True) -> Value:
        """Return an address as a pointer. It is taken for a device's, unless `volatile` is off."""
        value = (
            self.convert(address, ptr) if isinstance(address, Value) else self.const(address, ptr)
        )
        pointer = self._make(G.COPY, ptr, value)
        self._roots[pointer.number] = 0, volatile
        return pointer

    def call(
        self, callee: str | Value, *arguments: ValueOrNumber, returns: Type | None = None
    ) -> Any:
        """Call a symbol or a pointer, which must not be variadic. Return its result, if any."""
        values = [self._snapshot(self._value(each)) for each in arguments]
        passings, stack = self._protocol.arguments((v.type.is_float, v.bits) for v in values)
        self._outgoing_bytes = max(self._outgoing_bytes, stack)
        banks = [passing.bank for passing in passings]
        symbol = "" if isinstance(callee, Value) else self._symbol(callee)
        if isinstance(callee, Value):
            values.append(self._snapshot(self._value(callee, ptr)))
            banks.append(self.machine.integers)
        results = [] if returns is None else [self._fresh(self._register_type(returns))]
        banks[:0] = [self._protocol.result(v.type.is_float, v.bits).bank for v in results]
        self._record(G.CALL, len(results), (*results, *values), Transfer(tuple(banks), symbol))
        self._time += 1
        return results[0] if results else None

    def ret(self, value: ValueOrNumber | None = None) -> None:
        """Return from the function. One with no result also returns at its end."""
        if value is None and self._returns is not None:
            raise error(f"{self.name} returns {self._returns}, so ret needs a value")
        result = None if value is None else self._snapshot(self._value(value, self._returns))
        if result is not None and self._returns is None:
            if self._returns_nothing:
                raise error(f"an earlier ret of {self.name} has no value")
            self._returns = result.type
        self._returns_nothing = result is None
        self._nodes.append(self._return(result))

    def _return(self, result: Value | None) -> Operation:
        values = () if result is None else (result,)
        banks = tuple(self._protocol.result(v.type.is_float, v.bits).bank for v in values)
        return Operation(G.RETURN, 0, values, Transfer(banks), 0)

    def assembly(self, level: int | None = 2, *, comments: bool = True) -> str:
        """Return GNU assembly, scheduled at `level`; with None, sequential and in the given order.

        With `comments`, each instruction carries the line of Python that made it.
        """
        function = self._function_so_far()
        text, lines = write_function(function, bool(level), comments)
        return text if level is None else self._scheduled(function, text, lines, level)

    def object(self, level: int = 2, *, flags: str = "") -> bytes:
        """Return an ELF object file. `flags` are those of GNU as."""
        return self._assembled(level, flags)

    def code(self, level: int = 2, *, base: int = 0, flags: str = "") -> bytes:
        """Return bare machine code, to run at `base`, of a kernel that names no other symbol."""
        return self._assembled(level, flags, format="bin", base=base)

    def __repr__(self) -> str:
        return f"<Kernel {self.name} for {self.target.name}>"

    def _repr_html_(self) -> str:
        from pysched.base.html_table import html_table

        title, marker = f"{self.name} for {self.target.name}", self.target.model.isa.syntax.comment
        try:
            lines = self.assembly().splitlines()
        except PyschedError as problem:
            return html_table(title, ["cannot be built yet"], [[problem]])
        code = [line.partition(f"\t{marker} ") for line in lines if not line.startswith("\t.")]
        rows = [(text.replace("\t", "  "), source) for text, _, source in code]
        if len(rows) > _MOST_ROWS:
            rows[_MOST_ROWS:] = [(f"... and {len(rows) - _MOST_ROWS:,} more", "")]
        return html_table(title, ["instruction", "from"], rows)

    def __reduce__(self) -> tuple[Any, ...]:
        from pysched.tables.pickling import dumps_naming

        for line in self._unfinished.values():
            raise error("a kernel cannot be pickled while this block is open", line=line)
        abi = self._protocol.convention.name
        names = {id(each): name for name, each in self._shared().items()}
        return _unpickled, (
            type(self),
            self.target,
            abi,
            dumps_naming(vars(self), lambda each: names.get(id(each))),
        )

    def _shared(self) -> dict[str, Any]:
        """Return what the recorded operations refer to and compare by identity."""
        shared = {"kernel": self, "target": self.target, "machine": self.machine}
        shared["linkage"] = self._protocol
        shared |= {f"bank {n}": bank for n, bank in enumerate(self.machine.lowering.banks)}
        return shared | {f"opcode {name}": opcode for name, opcode in G.BY_NAME.items()}

    def _assembled(self, level: int, flags: str, **image: Any) -> bytes:
        from pysched.api.assemble import assemble

        def encode(text: str) -> bytes:
            words = f"{self._protocol.convention.assembler_flags} {flags}"
            return assemble(text, self.target, flags=words, name=_FILE, **image).data

        if "-EB" in flags.split():
            raise error("kernels are little-endian: the halves of a wide value would change places")
        function = self._function_so_far()
        text, lines = write_function(function, bool(level), False)
        scheduled = self._scheduled(function, text, lines, level)
        try:
            return encode(scheduled)
        except PyschedError as problem:
            with self._blamed(lines):
                encode(text)  # the same fault, at a line whose Python is known
            raise _moved(problem, Location(*self._line)) from None

    def _memory_model(self, function: KernelBody) -> str:
        if self._names_volatile or any(flag for _, flag in self._roots.values()):
            return "ordered"
        origins = {self._roots[each.number][0] for each in self._arguments if each.type is ptr}
        return "noalias" if are_apart(origins, _accesses(function)) else "plain"

    def _scheduled(self, function: KernelBody, text: str, lines: list[Line], level: int) -> str:
        names, units = self.machine.names, self.target.catalog.units
        reserve = [names[unit] for unit in sorted(self._reserved) if units[names[unit]] == unit]
        with self._blamed(lines):
            return schedule(
                text,
                target=self.target,
                level=level,
                abi=True,
                reserve=" ".join(reserve),
                memory=self._memory_model(function),
                name=_FILE,
            ).text

    @contextmanager
    def _blamed(self, lines: list[Line]) -> Iterator[None]:
        """Point an error in generated assembly at the Python that made it."""
        try:
            yield
        except PyschedError as problem:
            place = problem.diagnostic.location
            is_known = place and place.file == _FILE and 0 < place.line <= len(lines)
            line = lines[place.line - 1] if place and is_known else user_line()
            raise _moved(problem, Location(*line)) from None

    def _function_so_far(self) -> KernelBody:
        for line in self._unfinished.values():
            raise error("this block is not finished", "enter it with `with`, and leave it", line)
        for label in self._labels:
            if label.used and not label.placed:
                raise error("this jumps to a label that is never placed", line=label.used)
        kinds = [(each.type.is_float, each.bits) for each in self._arguments]
        banks = tuple(passing.bank for passing in self._protocol.arguments(kinds)[0])
        nodes = [Operation(G.ARGUMENT, len(banks), tuple(self._arguments), Transfer(banks), 0)]
        nodes += self._nodes
        nodes[0].line = self._line
        if nodes[-1].opcode is not G.RETURN:
            # If the end can be reached with a result due, this reads a value that is never set.
            unset = Value(self, self._returns, self._count) if self._returns else None
            nodes.append(self._return(unset))
            nodes[-1].line = nodes[-2].line
        nodes = self._counting_down(nodes)
        outgoing = max(self._outgoing_bytes, self._protocol.home_bytes * bool(self._slot_bytes))
        return KernelBody(
            name=self.name,
            protocol=self._protocol,
            line=self._line,
            nodes=_without_absorbed(nodes),
            arguments=self._arguments,
            has_result=self._returns is not None,
            exit=self._exit.number,
            labels=len(self._labels),
            facts=trace(nodes, self._roots),
            outgoing_bytes=outgoing + -outgoing % _SLOT_ALIGNMENT,
            slot_bytes=self._slot_bytes,
            reserved=self._reserved,
        )

    def _symbol(self, name: Any) -> str:
        if not (isinstance(name, str) and _SYMBOL.fullmatch(name)):
            raise error(f"{name!r} is not a symbol", "use letters, digits, `_` and `.`")
        return name

    def _root(self, pointer: Value, is_exclusive: bool, is_volatile: bool) -> Value:
        origin = len(self._roots) + 1
        self._roots[pointer.number] = origin if is_exclusive else -origin, is_volatile
        return pointer

    def _snapshot(self, value: Value) -> Value:
        """Setting up a call may overwrite a physical register before it is read."""
        return value if value.unit is None else self._retyped(value, value.type)


def _unpickled(kind: type[Kernel], target: TargetLike, abi: str, state: bytes) -> Kernel:
    from pysched.tables.pickling import loads_naming

    kernel = kind.__new__(kind)
    Kernel.__init__(kernel, "unnamed", target, abi=abi)
    vars(kernel).update(loads_naming(state, kernel._shared().__getitem__))
    return kernel


def _accesses(function: KernelBody) -> Iterator[tuple[int, bool]]:
    """Yield the origin of each access, and whether it stores."""
    for node in function.nodes:
        if node.opcode is G.ROW and (flags := node.detail.flags) & {"loads", "stores"}:
            base, stores = node.detail.base, "stores" in flags
        elif node.opcode in G.ACCESSES:
            base, stores = 1, not node.results
        else:
            continue
        address = -1 if base is None else node.operands[base].number
        yield function.facts.get(address, UNKNOWN)[0], stores


def _without_absorbed(nodes: list[Operation]) -> list[Operation]:
    """Drop the comparisons and sums that only branches and accesses needed, which absorbed them."""
    kept = []
    read: set[int] = set()
    for node in reversed(nodes):
        if not (node.results and node.operands[0].recipe) or node.operands[0].number in read:
            kept.append(node)
            read.update([each.number for each in node.operands])
    return kept[::-1]


def _moved(problem: PyschedError, location: Location) -> PyschedError:
    return type(problem)(problem.diagnostic.message, location, help=problem.diagnostic.help)
