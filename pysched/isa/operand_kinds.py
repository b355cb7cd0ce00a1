"""Registers, operands and their places in an instruction word."""

from collections.abc import Mapping, Sequence

from pysched.errors import ModelError, caller
from pysched.hints import NamedTuple

ANY_VALUE = (-(1 << 63), (1 << 63) - 1)


class RegisterFile:
    """Registers of one kind. Each spelling lists a name for every register, in number order.

    They are as wide as the instruction set's addresses, unless `bits` is given.
    """

    def __init__(
        self,
        name: str,
        *spellings: Sequence[str],
        bits: int | None = None,
        zero: int | None = None,
        aliases: Mapping[str, int] | None = None,
    ) -> None:
        if not spellings or len({len(spelling) for spelling in spellings}) != 1:
            raise ModelError(f"each spelling of {name} must name every register", caller())
        self.name = name
        self.spellings = tuple(tuple(spelling) for spelling in spellings)
        self.bits = bits
        self.zero = zero
        self.aliases = dict(aliases or {})
        self.numbers = {name: n for names in spellings for n, name in enumerate(names)}
        self.numbers.update(self.aliases)

    def __len__(self) -> int:
        return len(self.spellings[0])


class Piece(NamedTuple):
    """`width` bits of a value, from bit `source` up, stored in the word from bit `position` up."""

    source: int
    width: int
    position: int


class Operand:
    """Something that an instruction names. `at` places its bits, as in `"11:5@25 4:0@7"`.

    Where the word does not hold its value as it is, `packed` is a formula for what it holds, and
    `unpacked` gives the value back, with the operand's own name for its bits. Both may name the
    operands before it.
    """

    default: int | None = None
    packed = unpacked = ""

    def __init__(self, name: str, at: str) -> None:
        self.name = name
        try:
            self.pieces = tuple(map(_piece, at.split()))
        except ValueError:
            example = 'write each piece as HIGH:LOW@POSITION, such as "4:0@7"'
            raise ModelError(f"bad placement {at!r}", caller(2), help=example) from None
        self.width = max((piece.source + piece.width for piece in self.pieces), default=0)


class Register(Operand):
    """A register of `file`. The word holds its number minus `first`; `span` of 2 makes a pair."""

    def __init__(
        self,
        name: str,
        file: RegisterFile,
        at: str = "",
        *,
        first: int = 0,
        exclude: Sequence[int] = (),
        only: int | None = None,
        span: int = 1,
        unpacked: str = "",
    ) -> None:
        super().__init__(name, at)
        self.file = file
        self.first = first
        self.span = span
        self.unpacked = unpacked
        end = min(len(file), first + (1 << self.width)) if at and not unpacked else len(file)
        numbers = range(first, end, span) if only is None else [only]
        self.numbers = tuple(number for number in numbers if number not in exclude)


class Immediate(Operand):
    """A number, by default any that fits its bits; with no bits (in a macro), any at all.

    `accepts` lists the modifiers, such as `%lo`, under which a symbol may stand here; the empty
    string allows a bare symbol. `relative` marks a distance from the instruction to a label.
    """

    def __init__(
        self,
        name: str,
        at: str = "",
        *,
        signed: bool = False,
        limits: tuple[int, int] | None = None,
        nonzero: bool = False,
        accepts: Sequence[str] = (),
        relative: bool = False,
        default: int | None = None,
        packed: str = "",
        unpacked: str = "",
    ) -> None:
        super().__init__(name, at)
        self.signed = signed
        self.multiple = 1 << min((piece.source for piece in self.pieces), default=0)
        low = -(1 << self.width >> 1) if signed else 0
        self.limits = limits or ((low, low + (1 << self.width) - 1) if at else ANY_VALUE)
        self.nonzero = nonzero
        self.accepts = tuple(accepts)
        self.relative = relative
        self.packed, self.unpacked = packed, unpacked
        self.default = default

    @property
    def layout(self) -> tuple[object, ...]:
        """What it is as a field of a word. Immediates that agree in this take the same values."""
        return (*map(tuple, self.pieces), *self.limits, self.nonzero, self.relative)


class Keyword(Operand):
    """A number that is written as a word, such as a rounding mode. `numeric` allows digits too."""

    def __init__(
        self,
        name: str,
        words: Mapping[str, int],
        at: str = "",
        *,
        numeric: bool = False,
        default: int | None = None,
    ) -> None:
        super().__init__(name, at)
        self.words = words
        self.numeric = numeric
        self.default = default


class Modifier(NamedTuple):
    """A relocation operator, such as `%hi`."""

    name: str
    value: str = ""  # what it gives for a constant `x`; empty if it needs a symbol
    completes: str = ""  # added to this other modifier's result, it gives the symbol's address
    names_anchor: bool = False  # its symbol labels the instruction that holds the other half
    names_entry: bool = False  # it leads to the entry that holds its symbol's address
    one_to_one: bool = False  # a loader needs exactly one of it for each that it `completes`


def _piece(text: str) -> Piece:
    bits, position = text.split("@")
    high, _, low = bits.partition(":")
    source = int(low or high)
    return Piece(source, int(high) - source + 1, int(position))
