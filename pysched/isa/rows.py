"""Instructions, one row each, and the other ways of writing them."""

from collections.abc import Sequence
from functools import cached_property

from pysched.errors import ModelError, caller
from pysched.isa.expression import split_operands
from pysched.isa.operand_kinds import Operand

TRAITS = {
    "barrier": "reads and may write every register and all memory; nothing crosses it",
    "pinned": "nothing crosses it",
    "traps": "may trap, so it runs exactly when it did, in order with memory accesses",
    "raises_flags": "sets flags or needs its unit on, so it runs on exactly the paths where it did",
    "no_slot": "must not sit in a delay slot",
    "resumes": "returns from an interrupt; its function is left alone",
    "reserves": "opens a load-reserved sequence, in which nothing moves",
    "releases": "closes a load-reserved sequence",
}


class SchedClass:
    """A name that rows share and that processors give a cost."""

    name: str

    def __repr__(self) -> str:
        return self.name


class SchedWrite(SchedClass):
    """The kind of work that an instruction does; see `WriteRes`.

    To a processor that gives it no timing, it is the kind that it is `like`, in every rule.
    """

    def __init__(self, name: str, like: "SchedWrite | None" = None) -> None:
        self.name, self.like = name, like


class SchedRead(SchedClass):
    """The way in which an instruction reads one operand; see `ReadAdvance`.

    Where an instruction's SchedWrite falls back on the one that it is `like`, so does this.
    """

    def __init__(self, name: str, like: "SchedRead | None" = None) -> None:
        self.name, self.like = name, like


class Format:
    """How a group of instructions is written and laid out.

    `syntax` names the operands, as in `"rd, offset(base)"`. Each keyword gives the lowest bit of a
    fixed field, which rows then fill.
    """

    def __init__(self, syntax: str, *operands: Operand, size: int = 4, **fields: int) -> None:
        by_name = {operand.name: operand for operand in operands}
        written = split_operands(syntax)
        if {name for name, _ in written} != by_name.keys():
            raise ModelError(f"`{syntax}` must name exactly: {', '.join(by_name)}", caller())
        self.syntax = syntax
        self.operands = tuple(by_name[name] for name, _ in written)
        self.size = size
        self.fields = fields


class Encoded:
    """A mnemonic with a machine word. `when` restricts its operands.

    The processor must have its `feature`, and the file its `extension`: `"a b|c"` asks for a, and
    for b or c.
    """

    def __init__(
        self,
        mnemonic: str,
        format: Format,
        feature: str,
        extension: str,
        when: str,
        fields: dict[str, int],
    ) -> None:
        self.location = caller(2)
        self.mnemonic = mnemonic
        self.format = format
        self.feature = feature
        self.extension = extension
        self.when = when
        self.bits = 0
        for name, value in fields.items():
            if name not in format.fields:
                raise ModelError(f"the format of {mnemonic} has no field {name}", self.location)
            self.bits |= value << format.fields[name]


class Op(Encoded):
    """One machine instruction.

    `effect` says what it does (see `pysched.isa.expression`), in terms of its operands, of fixed
    registers, of `pc`, and of `link`, the address that a call returns to. `reads` gives a
    `SchedRead` for each register operand that it reads, in order, or one for all of them.
    `traits` are words from `TRAITS`. One that is `exact` is shortened only inside a macro.
    """

    def __init__(
        self,
        mnemonic: str,
        format: Format,
        effect: str,
        write: SchedWrite,
        reads: SchedRead | Sequence[SchedRead] = (),
        *,
        traits: str = "",
        feature: str = "",
        extension: str = "",
        when: str = "",
        exact: int = False,
        **fields: int,
    ) -> None:
        super().__init__(mnemonic, format, feature, extension, when, fields)
        if not isinstance(write, SchedWrite):
            raise ModelError(f"{mnemonic} needs one SchedWrite, not {write!r}", self.location)
        self.exact = int(exact)
        self.effect = effect
        self.write = write
        self.reads = reads
        self.traits = tuple(traits.split())

    @cached_property
    def fallback(self) -> "Op":
        """The same row, with the classes that its own are like."""
        twin, reads = object.__new__(type(self)), self.reads
        vars(twin).update(vars(self), write=self.write.like)
        if isinstance(reads, SchedRead):
            twin.reads = reads.like or reads
        else:
            twin.reads = [each and (each.like or each) for each in reads]
        return twin


class Short(Encoded):
    """A shorter encoding of the first of `meanings`. An assembler may use it for any of them.

    One that is not `automatic` is used only where it is written. One with no meanings is a word
    that can be assembled, and is otherwise a barrier.
    """

    def __init__(
        self,
        mnemonic: str,
        format: Format,
        *meanings: str,
        feature: str = "",
        extension: str = "",
        when: str = "",
        automatic: int = True,
        **fields: int,
    ) -> None:
        super().__init__(mnemonic, format, feature, extension, when, fields)
        self.meanings = meanings
        self.automatic = bool(automatic)


class Macro:
    """A pseudo-instruction: `Macro("neg rd, rs", "sub rd, zero, rs")`.

    The first macro whose operands fit, and whose `when` holds, is taken; rows come before macros.
    Steps may use other macros. Their operands are expressions over this macro's operands, register
    names and `here`, the step's own address; a name that starts with `_` is a symbol. An expression
    keeps the symbol of the first operand that it names, unless it starts with `#`. `[rt + 1]` is a
    computed register. A mnemonic that starts with `@` is for other macros alone.

    `when` may also test modes, `constant(x)`, and whether a symbol is `local(x)` to the file or
    `small(x)` data. `sets` names a mode that the macro switches on, and `keeps` a variable of the
    `Syntax` that takes its first operand. The first `exact` steps are never padded, swapped or
    shortened. With `ends_as_first`, what follows is padded as if it followed the first step.
    A macro that names an `extension` needs no other for its steps.
    """

    def __init__(
        self,
        syntax: str,
        *steps: str,
        when: str = "",
        feature: str = "",
        extension: str = "",
        traits: str = "",
        sets: str = "",
        keeps: str = "",
        exact: int = 0,
        ends_as_first: bool = False,
    ) -> None:
        self.location = caller()
        self.mnemonic, _, self.syntax = syntax.partition(" ")
        self.steps = steps
        self.when = when
        self.feature = feature
        self.extension = extension
        self.traits = tuple(traits.split())
        self.sets = sets
        self.keeps = keeps
        self.exact = exact
        self.ends_as_first = ends_as_first
