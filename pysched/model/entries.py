"""The entries of a processor's timing table. Each decorates an empty class, which names it."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, Self, cast

from pysched.errors import Location, ModelError, caller, suggestion
from pysched.isa import SchedRead, SchedWrite
from pysched.isa.expression import FUNCTIONS, parse_term, subterms
from pysched.model.faults import Faults, UnknownName, refuse_unknown

MAX_CYCLES = 10_000
MAX_GAP = 63
MAX_PREDICATE = 400
MAX_FORMULA_LATENCY = 127
PREDICATE_VARIABLES = {"first": 0, "second": 1, "immediate": 2}
RELATIONS = ("read after write", "write after read", "write after write", "any")


class _KeepsFaults(type):
    """Makes an entry even from bad arguments, so that the rest of the model can be checked too."""

    def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
        entry: Any = object.__new__(cast(Any, cls))
        entry.name, entry.doc, entry.location, entry.faults = cls.__name__, "", caller(), Faults()
        try:
            entry.__init__(*arguments, **keywords)
        except ModelError as error:
            entry.faults += error.diagnostics
        except TypeError as error:
            _note_bad_call(entry, keywords, error)
        return entry


def _note_bad_call(entry: "Entry", keywords: dict[str, Any], error: TypeError) -> None:
    from inspect import signature

    kind = type(entry).__name__
    known = list(signature(type(entry).__init__).parameters)[1:]
    for key in (unknown := [key for key in keywords if key not in known]):
        entry.faults.add(f"{kind} has no argument {key}", entry.location, suggestion(key, known))
    if not unknown:
        entry.faults.add(str(error).replace(".__init__()", ""), entry.location)


class Entry(metaclass=_KeepsFaults):
    """One line of a model. With `feature`, it replaces the plain entry while that is on.

    One with `faults` may lack its other attributes. They are reported with its processor's.
    """

    name: str
    doc: str
    location: Location
    faults: Faults

    def __init__(self, feature: str) -> None:
        self.feature = self._text("feature", feature)

    def __call__(self, named: type) -> Self:
        self.name = named.__name__
        self.doc = named.__doc__ or ""
        return self

    def _whole(self, what: str, value: object, low: int, high: int = MAX_CYCLES) -> int:
        return whole_number(what, value, low, high, self.location)

    def _power_of_two(self, what: str, value: object, high: int) -> int:
        number = self._whole(what, value, 1, high)
        if number.bit_count() != 1:
            raise ModelError(f"{what} must be a power of two, not {number}", self.location)
        return number

    def _text(self, what: str, value: object) -> str:
        if not isinstance(value, str):
            raise ModelError(f"{what} must be a string, not {value!r}", self.location)
        return value

    def _switch(self, what: str, value: object) -> bool:
        if not isinstance(value, bool):
            raise ModelError(f"{what} must be True or False, not {value!r}", self.location)
        return value

    def _all(self, kind: type, values: Sequence[Any]) -> tuple[Any, ...]:
        if isinstance(values, str) or not isinstance(values, Sequence | UnknownName):
            raise ModelError(f"expected a list, not {values!r}", self.location)
        refuse_unknown(values, self.location)
        for value in values:
            if not isinstance(value, kind):
                raise ModelError(f"expected a {kind.__name__}, not {value!r}", self.location)
        return tuple(values)

    def _some(self, kind: type, values: Sequence[Any]) -> tuple[Any, ...]:
        if not values:
            message = f"{type(self).__name__} needs at least one {kind.__name__}"
            raise ModelError(message, self.location)
        return self._all(kind, values)

    def _unit_name(self, unit: object) -> str:
        """Units go by name, so that a subclass can replace one that its base class uses."""
        if isinstance(unit, str):
            return unit
        if isinstance(unit, ProcResource):
            return unit.name
        name = getattr(unit, "__name__", unit)
        raise ModelError(f"{name} is not a unit", self.location, help="declare it @ProcResource")


class ProcResource(Entry):
    """`units` interchangeable units, or with `group`, any one unit of those resources.

    A use also takes a unit of `super`. Occupancy is enforced whether `buffer_size` is 0 or 1.
    The unit that has been free longest is taken; with `round_robin`, the one that llvm-mca takes.
    """

    def __init__(
        self,
        units: int = 1,
        *,
        group: Sequence[object] = (),
        super: object = None,
        buffer_size: int = 0,
        round_robin: bool = False,
        feature: str = "",
    ) -> None:
        Entry.__init__(self, feature)
        if isinstance(units, type):
            raise ModelError("write @ProcResource(), with its parentheses", self.location)
        self.units = self._whole("units", units, 1, 64)
        self.group = tuple(map(self._unit_name, self._all(object, group)))
        self.super = "" if super in (None, "") else self._unit_name(super)
        self.buffer_size = self._whole("buffer_size", buffer_size, -1)
        self.round_robin = self._switch("round_robin", round_robin)
        if buffer_size > 1:
            raise out_of_order("buffer_size", buffer_size, self.location)
        if self.group and (self.super or units != 1):
            raise ModelError("a group takes neither units nor super", self.location)


class WriteRes(Entry):
    """The cost of `writes`: a reader can issue `latency` cycles later.

    `holds` maps each unit needed to the cycle after issue at which it is released, or to a pair
    `(acquire, release)`. With `when`, a predicate over the values of the `first` and `second`
    register read, this is a variant: the first that holds is taken, or else the plain entry.
    Unknown values get the `usual` variant, or else the plain entry. With `only`, the entry is for
    those mnemonics alone, and comes before the others. `retire_ooo`: see `InOrderWriteback`.

    For `blocks` cycles after its own, nothing else issues. `latency` may be a formula, which like
    a predicate also sees the `immediate`; unknown values then get the latency that you `assume`.
    `blocks` and a release cycle can follow it, if written as in `"latency - 1"`.
    """

    def __init__(
        self,
        *writes: SchedWrite,
        latency: int | str = 1,
        holds: Mapping[Any, int | str | tuple[int, int | str]] | None = None,
        blocks: int | str = 0,
        assume: int | None = None,
        micro_ops: int = 1,
        begin_group: bool = False,
        end_group: bool = False,
        single_issue: bool = False,
        retire_ooo: bool = False,
        when: str = "",
        usual: bool = False,
        only: Sequence[str] = (),
        feature: str = "",
    ) -> None:
        super().__init__(feature)
        if not isinstance(holds, Mapping | None):
            example = "write holds={Unit: cycles}"
            raise ModelError("holds must map units to cycles", self.location, help=example)
        self.writes: tuple[SchedWrite, ...] = self._some(SchedWrite, writes)
        self.formula = self._formula("latency", latency) if isinstance(latency, str) else ""
        self.latency = self._assumed(assume) if self.formula else self._whole("latency", latency, 0)
        if assume is not None and not self.formula:
            raise ModelError("assume goes with a latency that is a formula", self.location)
        # The numbers are for the assumed latency, and a distance is from any latency.
        self.blocks, self.block_distance = self._cycles("blocks", blocks, 0)
        self.holds: dict[str, tuple[int, int]] = {}
        self.hold_distances: dict[str, int | None] = {}
        for unit, span in (holds or {}).items():
            self._hold(self._unit_name(unit), span)
        self.micro_ops = self._whole("micro_ops", micro_ops, 0, 64)
        alone = self._switch("single_issue", single_issue)
        self.begin_group = self._switch("begin_group", begin_group) or alone
        self.end_group = self._switch("end_group", end_group) or alone
        self.retire_ooo = self._switch("retire_ooo", retire_ooo)
        self.when = self._formula("when", when) if when != "" else ""
        self.usual = self._switch("usual", usual)
        self.only: tuple[str, ...] = self._all(str, only)

    def variables(self) -> set[str]:
        """Return the operands that its predicate and its formula name."""
        return {name for text in (self.when, self.formula) if text for name in _names_in(text)}

    def _formula(self, what: str, text: str) -> str:
        kind = "predicate" if what == "when" else "formula"
        if len(self._text(what, text)) > MAX_PREDICATE:
            raise ModelError(f"{what} is longer than {MAX_PREDICATE} characters", self.location)
        try:
            terms = list(subterms(parse_term(text)))
        except (ValueError, RecursionError) as error:
            raise ModelError(str(error), self.location) from None
        for operator, name, *_ in terms:
            if operator in ("load", "constant", "local", "small"):
                raise ModelError(f"a {kind} sees only first, second and immediate", self.location)
            if operator == "opaque" or (operator == "name" and name not in PREDICATE_VARIABLES):
                known = FUNCTIONS if operator == "opaque" else PREDICATE_VARIABLES
                hint = suggestion(name, list(known))
                raise ModelError(f"unknown name {name} in a {kind}", self.location, help=hint)
        return text

    def _assumed(self, latency: int | None) -> int:
        if latency is None and _names_in(self.formula) - {"immediate"}:
            hint = "add assume=..., the latency to schedule for when their values are unknown"
            raise ModelError("this latency depends on registers", self.location, help=hint)
        return self._whole("assume", 1 if latency is None else latency, 0, MAX_FORMULA_LATENCY)

    def _cycles(self, what: str, value: object, least: int) -> tuple[int, int | None]:
        if not isinstance(value, str):
            return self._whole(what, value, least), None
        name, distance = value.replace(" ", "")[:7], value.replace(" ", "")[7:] or "+0"
        if (
            name != "latency"
            or distance[0] not in "+-"
            or not distance[1:4].isdecimal()
            or distance[4:]
        ):
            message = f'{what} is a number, or written as in "latency - 1", not {value!r}'
            raise ModelError(message, self.location)
        return max(self.latency + int(distance), least), int(distance)

    def _hold(self, unit: str, span: object) -> None:
        acquire, release = span if isinstance(span, tuple) and len(span) == 2 else (0, span)
        start = self._whole("the acquire cycle", acquire, 0)
        end, self.hold_distances[unit] = self._cycles("the release cycle", release, start)
        self.holds[unit] = start, end


class ReadAdvance(Entry):
    """`reads` need their operand `cycles` later; with `after`, only if one of those wrote it."""

    def __init__(
        self, *reads: SchedRead, cycles: int, after: Sequence[SchedWrite] = (), feature: str = ""
    ) -> None:
        super().__init__(feature)
        self.reads: tuple[SchedRead, ...] = self._some(SchedRead, reads)
        self.cycles = self._whole("cycles", cycles, -100, 100)
        self.after: tuple[SchedWrite, ...] = self._all(SchedWrite, after)


class Hazard(Entry):
    """A minimum distance with no interlock: `gap` instructions must run between the two.

    The first is one of `writes`; the second is one of `before` (any, if empty), and shares a
    register with it as `relation` says, among `registers` if given. An operand read as `unless` is
    exempt. Any of `ended_by` waits for the first to finish. `assembler_gap` is what GNU as pads in
    reorder mode, if less. Without `at_exits`, unknown code is trusted to keep the distance.
    A `precaution` is kept by the scheduler, but its lack is not known to be a fault, so `check`
    does not report it. With `gap=0`, it is only padding that the assembler adds.
    """

    def __init__(
        self,
        *writes: SchedWrite,
        gap: int,
        before: Sequence[SchedWrite] = (),
        relation: str = "read after write",
        registers: str = "",
        unless: SchedRead | None = None,
        ended_by: Sequence[SchedWrite] = (),
        assembler_gap: int | None = None,
        at_exits: bool = True,
        precaution: bool = False,
        feature: str = "",
    ) -> None:
        super().__init__(feature)
        if relation not in RELATIONS:
            raise ModelError(f"relation must be one of: {', '.join(RELATIONS)}", self.location)
        self.writes: tuple[SchedWrite, ...] = self._some(SchedWrite, writes)
        self.gap = self._whole("gap", gap, 0 if assembler_gap else 1, MAX_GAP)
        self.before: tuple[SchedWrite, ...] = self._all(SchedWrite, before)
        self.relation = relation
        self.registers = self._text("registers", registers)
        self.unless: SchedRead | None = unless and self._all(SchedRead, [unless])[0]
        self.ended_by: tuple[SchedWrite, ...] = self._all(SchedWrite, ended_by)
        padded = gap if assembler_gap is None else assembler_gap
        self.assembler_gap = self._whole("assembler_gap", padded, 0, MAX_GAP)
        self.at_exits = self._switch("at_exits", at_exits)
        self.precaution = self._switch("precaution", precaution)


class Feature(Entry):
    """A named switch for rows and entries. While it is on, so are those that it `implies`."""

    def __init__(self, flag: str, *, implies: Sequence[str] = (), default: bool = False) -> None:
        super().__init__("")
        self.flag = self._text("a feature's name", flag)
        if flag.replace(",", " ").split() != [flag] or flag[0] in "+-":
            raise ModelError(f"{flag!r} cannot be written after --features", self.location)
        self.implies: tuple[str, ...] = self._all(str, implies)
        self.default = self._switch("default", default)


@cache
def _names_in(formula: str) -> frozenset[str]:
    return frozenset(term[1] for term in subterms(parse_term(formula)) if term[0] == "name")


def whole_number(what: str, value: object, low: int, high: int, location: Location) -> int:
    """Return `value`, if it is an integer from `low` to `high`."""
    if type(value) is not int or not low <= value <= high:
        limits = f"a whole number from {low} to {high}"
        raise ModelError(f"{what} must be {limits}, not {value!r}", location)
    return value


def out_of_order(what: str, value: int, location: Location) -> ModelError:
    message = f"{what}={value} describes an out-of-order core; pysched schedules in-order ones"
    return ModelError(message, location, help="use 0 or 1")
