"""What a target declares so that kernels build for it: banks, patterns and calling conventions."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from pysched.errors import Location, ModelError, caller
from pysched.kernel import opcodes as G
from pysched.kernel.banks import (
    RegBank,
    RegBankInstrMapping,
    RegBankMappingRule,
    RegBankTypeMapping,
)


class Pattern:
    """Instructions for a generic operation: `Pattern("add 32", "addw d, a, b")`.

    The opcode may be followed by the sizes of its first operands, results first. Steps name the
    result `d`, the inputs `a`, `b` and `c`, temporaries `t` and `u`, and a branch's `label`. An
    input that stands in an immediate, or in `when`, must be a constant, and the immediate must fit.
    Banks and features follow from the rows. The first pattern that fits is taken.

    `"add(shl)"` is for an `add` of which one input comes from a `shl`. The inner operation's inputs
    come first. The sizes are the result's and then those inputs'. It is tried before the others.
    """

    def __init__(self, operation: str, *steps: str, when: str = "") -> None:
        self.location = caller()
        self.opcode, *sizes = operation.split()
        self.sizes = tuple(map(int, sizes))
        self.steps = steps
        self.when = when


class Convention(NamedTuple):
    """How values are passed. Registers are lists such as `"a0-a7"`.

    Floating-point values of up to `float_bits` take float registers while those last; all else
    takes integer registers, then the stack. `even_pairs` starts a two-register value at an even
    register. With `home_area`, a caller sets stack aside for the argument registers too.
    """

    name: str
    arguments: str
    results: str
    stack_alignment: int
    float_arguments: str = ""
    float_results: str = ""
    float_bits: int = 0
    even_pairs: bool = False
    home_area: bool = False
    assembler_flags: str = ""  # that mark an object as following this convention


class Lowering:
    """Subclass this, and give the subclass to `InstructionSet(lowering=...)`.

    The first of `banks` holds integers and addresses. The first of `conventions` that the processor
    has the registers for is the default. Every `RegBankInstrMapping` in the body applies, whether
    it stands alone or in a tuple. The four templates are assembly text, in which `{}` stands for a
    label, a symbol or a register. If the assembler does not extend branches, `far_jump` is one
    more, for those that span over `reach` instructions. `header` lists the directives before a
    function's label. While the feature `return_address_first` is on, an epilogue restores the
    return address before the other registers.
    """

    banks: ClassVar[Sequence[RegBank]]
    patterns: ClassVar[Sequence[Pattern]]
    conventions: ClassVar[Sequence[Convention]]
    jump: ClassVar[str]
    call: ClassVar[str]
    call_indirect: ClassVar[str]
    ret: ClassVar[str]
    far_jump: ClassVar[str] = ""
    reach: ClassVar[int] = 0
    header: ClassVar[Sequence[str]] = (".text", ".globl\t{}", ".p2align\t2", ".type\t{}, STT_FUNC")
    return_address_first: ClassVar[str] = ""
    mappings: ClassVar[tuple[RegBankInstrMapping, ...]] = ()
    location: ClassVar[Location]

    def __init_subclass__(cls) -> None:
        cls.location = caller()
        entries = {k: v for base in reversed(cls.__mro__) for k, v in vars(base).items()}
        entries.pop("mappings")
        items = [x for v in entries.values() for x in (v if isinstance(v, tuple | list) else [v])]
        cls.mappings = tuple(item for item in items if isinstance(item, RegBankInstrMapping))
        rules = {rule: None for mapping in cls.mappings for rule in mapping.rules}
        taken: dict[int, RegBankMappingRule | None] = {0: None}
        for rule in sorted(rules, key=lambda rule: (not rule.has_given_id, not rule.id)):
            if rule.has_given_id and (other := taken.get(rule.id)):
                notes = ((other.location, "the other one is here"),)
                raise ModelError(f"two rules have the id {rule.id}", rule.location, notes)
            if rule.id in taken:
                rule.id = max(each.id for each in rules) + 1
            taken[rule.id] = rule
            for each in rule.mappings:
                if each.bank not in getattr(cls, "banks", ()):
                    message = f"{each.bank} is not one of the banks of {cls.__name__}"
                    raise ModelError(message, rule.location)


def single_bank_rules(bank: RegBank) -> tuple[RegBankInstrMapping, ...]:
    """Return the rules that put every operand in `bank`, in two registers if it is too wide.

    Floating-point arithmetic gets priority -1, so a rule for real hardware wins over it.
    """
    first, second = (RegBankTypeMapping(bank, index, split=True) for index in (0, 1))
    one = RegBankMappingRule([first], name="Integer")
    two = RegBankMappingRule([first, second], name="IntegerMixed")
    soft = RegBankMappingRule([first], priority=-1, name="SoftFloat")
    soft_mixed = RegBankMappingRule([first, second], priority=-1, name="SoftFloatMixed")
    return (
        RegBankInstrMapping([*G.ARITHMETIC, *G.EXTREMA], [one]),
        RegBankInstrMapping([G.COPY, G.BSWAP], [one]),
        RegBankInstrMapping([G.SUM], [one]),
        RegBankInstrMapping(G.BRANCHES, [one]),
        RegBankInstrMapping([G.ADDRESS, G.SLOT], [one]),
        RegBankInstrMapping([*G.SHIFTS, *G.ROTATES, G.PTR_ADD], [two]),
        RegBankInstrMapping(G.COMPARES, [two]),
        RegBankInstrMapping([G.SELECT], [two]),
        RegBankInstrMapping([*G.RESIZES, G.BITCAST, G.LOAD, *G.NARROW_LOADS], [two]),
        RegBankInstrMapping([G.STORE, *G.NARROW_STORES], [two]),
        RegBankInstrMapping(G.FLOAT_ARITHMETIC, [soft]),
        RegBankInstrMapping([G.FNEG, G.FABS], [soft]),
        RegBankInstrMapping(G.FLOAT_COMPARES, [soft_mixed]),
        RegBankInstrMapping([*G.FLOAT_RESIZES, *G.TO_FLOAT, *G.FROM_FLOAT], [soft_mixed]),
    )
