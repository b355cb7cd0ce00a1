"""The numbering of a target's registers, words, rows and modes, for going to and from names."""

from collections.abc import Hashable, Iterable

from pysched.errors import PyschedError
from pysched.hints import TYPE_CHECKING, Any, TypeVar
from pysched.tables.target import check_limit, mask_of

if TYPE_CHECKING:  # a thawed target does without them
    from pysched.isa import InstructionSet, Macro, Op, RegisterFile, SchedRead, SchedWrite, Short

K = TypeVar("K", bound=Hashable)
NONE = -1
Struct = dict[str, Any]  # the fields of a struct in target.pxd


class Numbering(dict[K, int]):
    """Gives each key the next number when it is first asked for."""

    def __missing__(self, key: K) -> int:
        self[key] = len(self)
        return self[key]


class Catalog:
    """What each index in a `Target` stands for."""

    def __init__(self, isa: "InstructionSet") -> None:
        from pysched.isa.instruction_set import MODES

        self.first_unit: dict[RegisterFile, int] = {}
        self.unit_names: list[str] = []
        self.units: dict[str, int] = {}  # where files share a name, the first has it
        for file in isa.registers:
            first = self.first_unit[file] = len(self.unit_names)
            self.unit_names += file.spellings[0]
            for name, number in file.numbers.items():
                self.units.setdefault(name, first + number)
        check_limit("registers", self.unit_names)
        self._masks: dict[str, int] = {}
        self.files = isa.registers
        self.general_count = len(isa.registers[0])
        self.general_numbers = isa.registers[0].numbers  # by name, in the first file
        self.ops: list[Op | None] = [None, *isa.ops]  # by row
        self.forms: list[Op | Short | Macro] = []
        self.needs: list[str] = []  # by form: its `extension`
        self.rules: dict[object, int] = {}  # of immediates, by their `layout`
        self.mnemonics: Numbering[str] = Numbering()
        self.words: Numbering[str] = Numbering()
        self.writes: Numbering[SchedWrite | None] = Numbering({None: 0})
        self.reads: Numbering[SchedRead | None] = Numbering({None: 0})
        self.modifiers = {"": 0} | {each.name: n + 1 for n, each in enumerate(isa.modifiers)}
        self.instances: list[str] = []  # the resource of each unit that the pipeline books
        self.plain: dict[str, Any] | None = None  # what `plain_rows` has found
        self.aimed_hazards = 0  # a bit for each that only some instructions can close
        self.modes: Numbering[str] = Numbering({name: bit for bit, name in enumerate(MODES)})
        self.variables = list(isa.syntax.variables)
        check_limit("variables", self.variables)
        self._mere_extensions = isa.syntax.extensions.keys() - {
            word[1:] for word in isa.syntax.modes.split()
        }
        for change in (isa.syntax.modes, *isa.syntax.switches.values()):
            self.mode_change(change)

    def copy(self) -> "Catalog":
        """Return one for another processor. What that may add to is its own."""
        twin = object.__new__(Catalog)
        vars(twin).update(vars(self))
        twin.instances, twin.plain = [], None
        twin.writes, twin.reads = Numbering(self.writes), Numbering(self.reads)
        twin.modes = Numbering(self.modes)
        return twin

    def mode_change(self, change: str) -> tuple[int, int]:
        """Return the mode bits that `"+a -b"` sets and clears."""
        last = {word[1:]: word for word in change.split()}  # so that a later word wins
        words = [word for name, word in last.items() if name not in self._mere_extensions]
        sets, clears = ([self.modes[w[1:]] for w in words if w[0] == sign] for sign in "+-")
        return mask_of(sets), mask_of(clears)

    def registers(self, names: str) -> int:
        """Return the mask of units in a list such as `"t0-t6, a0"`."""
        if names not in self._masks:
            items = names.replace(",", " ").split()
            self._masks[names] = mask_of(unit for item in items for unit in self._range(item))
        return self._masks[names]

    def _range(self, item: str) -> Iterable[int]:
        first, _, last = item.partition("-")
        first, last = self._spelt(first), self._spelt(last or first)
        prefix = first.rstrip("0123456789")
        numbers = first.removeprefix(prefix), last.removeprefix(prefix)
        # `s0-s11` goes by name, since those registers need not be neighbours.
        if all(number.isdigit() for number in numbers):
            run = range(int(numbers[0]), int(numbers[1]) + 1)
            units = [self.units[self._spelt(f"{prefix}{number}")] for number in run]
        else:
            units = list(range(self.units[first], self.units[last] + 1))
        if not units:
            raise PyschedError(f"the register range {item} is empty")
        return units

    def _spelt(self, name: str) -> str:
        # A shell eats `$`, so it may be left out.
        for spelling in (name, name.lower(), f"${name.lower()}"):
            if spelling in self.units:
                return spelling
        raise PyschedError(f"unknown register {name}")
