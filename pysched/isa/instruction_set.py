"""An instruction set: its registers, rows, assembly syntax and calling convention."""

from collections.abc import Callable, Container, Mapping, Sequence
from functools import lru_cache

from pysched.errors import ModelError, caller
from pysched.hints import NamedTuple
from pysched.isa.operand_kinds import Modifier, Operand, RegisterFile
from pysched.isa.rows import Macro, Op, SchedWrite, Short

MODES = {
    "reorder": "the source has no delay slots; the assembler fills them and pads hazards",
    "macros": "macros may expand to several instructions",
    "temporary": "macros may use the assembler's temporary register",
    "compress": "the assembler picks short encodings",
}


class Syntax(NamedTuple):
    """What an instruction set adds to GNU assembly.

    `switches` maps a directive to the modes that it changes: `"+name"`, `"-name"`, `"push"` or
    `"pop"`. Modes beyond `MODES` are the target's own, for its macros to test, but no
    instruction is moved under `unmoved`. Where one of these
    directives has other operands, `interpret` gets the statement. It returns the key of
    `switches` that has the same effect, or the changes themselves, or "", and raises ValueError to
    refuse the file.

    Those changes may also name `extensions`, which decide what rows the rest of the file has. One
    that `modes` names is a mode too, so that a `when` can test it.
    """

    comment: str = "#"
    local_prefixes: Sequence[str] = (".L",)  # of labels that stay out of the symbol table
    data: Mapping[str, int] = {}  # directives that store values, with their widths in bytes
    notes: Sequence[str] = ()  # directives that describe code without changing it
    function_starts: Sequence[str] = ()  # directives whose operand names a function
    sections: Mapping[str, str] = {}  # directives that enter a section, with its name
    switches: Mapping[str, str] = {}
    interpret: Callable[[str], str] | None = None
    interpreted: Sequence[str] = ()  # further directives for `interpret`
    modes: str = "+macros +temporary"  # at the top of a file
    temporary: str = ""  # the register that macros may overwrite
    nop: str = "nop"
    variables: Mapping[str, int] = {}  # two at most, that macros keep; with their first values
    small_sections: Sequence[str] = ()  # names, and prefixes of names, of those with small data
    large_symbols: Sequence[str] = ()  # the linker defines these, and never as small data
    settling: Sequence[str] = ()  # notes before which the assembler pads open hazards
    extensions: Mapping[str, str] = {}  # each with those that it implies or excludes, as "+a -b"
    assumed: str = ""  # the extensions at the top of a file
    frame_note: str = ""  # the directive whose first operand is the frame's base register
    mask_note: str = ""  # the one whose first has a bit for each saved register, from the top slot


class Abi(NamedTuple):
    """The calling convention. Registers are lists such as `"a0-a7 t2"`.

    Registers that are neither `preserved` nor `reserved` are the caller's to save.
    """

    stack_pointer: str = ""
    frame_pointer: str = ""
    return_address: str = ""
    arguments: str = ""  # all that a call may read, the static chain included
    results: str = ""
    preserved: str = ""
    reserved: str = ""  # live everywhere, and never allocated
    pinned_symbols: Sequence[str] = ()  # an instruction that names one stays where it is
    irregular_calls: Sequence[str] = ()  # prefixes of functions that break the convention
    global_pointer: str = ""  # macros may reach small data through it
    absent: Mapping[str, str] = {}  # by mode: registers that a file in that mode does not have
    frame_calls: Sequence[str] = ()  # irregular ones that only build or undo their caller's frame


class InstructionSet:
    """Everything about a family of processors but their timing.

    `operands` are the names that macros may use for theirs. `bits` is the width of an address, and
    of the arithmetic in effects. `lowering` holds the rules that only a `Kernel` needs, or names
    them as `"module:attribute"` so that they load on first use. `emulation` and `object_format`
    likewise hold what `pysched.run` and `pysched.assemble` need.
    """

    def __init__(
        self,
        name: str,
        *,
        bits: int,
        registers: Sequence[RegisterFile],
        rows: Sequence[Op | Short | Macro],
        operands: Sequence[Operand] = (),
        modifiers: Sequence[Modifier] = (),
        syntax: Syntax = Syntax(),  # noqa: B008
        abi: Abi = Abi(),  # noqa: B008
        lowering: object = None,
        emulation: object = None,
        object_format: object = None,
    ) -> None:
        if not (isinstance(syntax.comment, str) and len(syntax.comment.encode()) == 1):
            message = f"a comment starts with one character, not {syntax.comment!r}"
            raise ModelError(message, caller())
        self.name = name
        self.bits = bits
        self.registers = tuple(registers)
        self.rows = tuple(rows)
        self.operands = tuple(operands)
        self.modifiers = tuple(modifiers)
        self.syntax = syntax
        self.abi = abi
        self.lowering = lowering
        self.emulation = emulation
        self.object_format = object_format
        self.ops = tuple(row for row in rows if isinstance(row, Op))

    def extend(
        self, name: str, *rows: Op | Short | Macro, lowering: object = None
    ) -> "InstructionSet":
        """Return a copy that also has `rows`, and `lowering` in place of its own, if given."""
        settings = {key: value for key, value in vars(self).items() if key not in ("name", "ops")}
        settings |= {"rows": self.rows + rows, "lowering": lowering or self.lowering}
        return InstructionSet(name, **settings)

    def timed_by(self, timed: Container[SchedWrite]) -> "InstructionSet":
        """Return a copy whose `ops` fall back on other classes where theirs is not `timed`."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin.ops = _with_fallbacks(self, frozenset(w for w in _optional(self) if w not in timed))
        return twin

    def __repr__(self) -> str:
        return f"<InstructionSet {self.name}>"


@lru_cache(maxsize=16)
def _optional(isa: InstructionSet) -> set[SchedWrite]:
    return {op.write for op in isa.ops if op.write.like}


@lru_cache(maxsize=16)
def _with_fallbacks(isa: InstructionSet, untimed: frozenset[SchedWrite]) -> tuple[Op, ...]:
    return tuple(op.fallback if op.write in untimed else op for op in isa.ops)
