"""One file as machine words, linked by what runs after each."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from pysched.errors import AssemblyError, Location
from pysched.program.program import Program
from pysched.verifier.effects import Effect, Effects
from pysched.verifier.listing import Line, Part, lines_of, names_of, sections_of
from pysched.verifier.terms import Term, subterms

HERE = -2
DEEPEST_VALUE = 200  # of operations and aliases together

Value = tuple[Any, ...]


class Word:
    """A machine instruction. Without an `effect` it is data, or an unknown mnemonic."""

    # These are set on the few words to which they apply.
    is_jump = False
    is_conditional = False
    is_nop = False
    is_fragile = False  # it depends on where instructions lie
    has_slots = False  # the words that follow it in the text are its delay slots
    link: int | None = None  # where a call leaves its return address
    symbol: Term | None = None  # what a direct jump names, or what any other word mentions
    destination: "Word | None" = None
    hint: str = ""  # the text of a relocation that is applied to it
    routine: str = ""  # the routine that starts here
    labels: tuple[str, ...] = ()

    def __init__(self, line: Line, number: int, effect: Effect | None) -> None:
        self.line = line
        self.number = number  # of its statement
        self.effect = effect
        self.operands: tuple[Any, ...] = ()
        self.uses: list[int] = []
        self.defs: list[int] = []
        self.next: Word | None = None

    @property
    def text(self) -> str:
        return " ".join(self.line.text.split())

    @property
    def is_barrier(self) -> bool:
        return self.effect is None or self.effect.is_barrier


class Code:
    """The words and symbols of a Program. Symbols go by name, which is what two files share."""

    def __init__(self, program: Program, effects: Effects) -> None:
        self.program = program
        self.effects = effects
        self.terms = effects.terms
        self.file = Location(program.files[0])
        self.slots = program.target.delay_slots
        self.lines = lines_of(program)
        self.sections = sections_of(program)
        self.symbols = names_of(program)
        self.names = self._unique_names()
        self.traits = {name: s.traits for name, s in zip(self.names, self.symbols, strict=True)}
        self.section_kind = {
            name: self.sections[self.lines[symbol.line].section][1]
            for name, symbol in zip(self.names, self.symbols, strict=True)
            if 0 <= symbol.line < len(self.lines) and symbol.value is None
        }
        self.code_sections = {line.section for line in self.lines if line.parts}
        self.code_sections |= {n for n, (_, kind) in enumerate(self.sections) if kind == "code"}
        self.runs: dict[int, list[Word]] = defaultdict(list)  # the words of each section
        self.word_at: dict[str, Word] = {}
        self.tables: dict[str, list[str]] = defaultdict(list)  # the code that data points to
        modifiers = enumerate(program.target.model.isa.modifiers, 1)
        naming = {index for index, modifier in modifiers if modifier.names_anchor}
        self.anchors = {
            self.names[part.value[1]]
            for line in self.lines
            for part in line.parts
            if part.modifier in naming and part.value and part.value[1] >= 0
        }
        statements = self._lay_out()
        for words in statements:
            for index in range(len(words)):
                self._decode(words, index)
        self._read_data()

    def location(self, word: Word) -> Location:
        return self.program.statement_location(word.number)

    def words(self) -> Iterator[Word]:
        for run in self.runs.values():
            yield from run

    def slots_of(self, jump: Word) -> tuple[list[Word], Word | None]:
        """Return the delay slots of `jump`, and the word that follows them."""
        slots: list[Word] = []
        following = jump.next
        while jump.has_slots and following and len(slots) < self.slots:
            slots.append(following)
            following = following.next
        return slots, following

    def value(self, value: Value, depth: int = 0) -> Term:
        """Return the term for an expression, with aliases followed."""
        constant, symbol, operation = value
        term = self.terms.zero
        if depth > DEEPEST_VALUE:
            raise AssemblyError(f"an expression is nested over {DEEPEST_VALUE} deep", self.file)
        if operation:
            sides = self.value(operation[1], depth + 1), self.value(operation[2], depth + 1)
            term = self.terms.make("expression", operation[0], sides)
        elif symbol >= 0:
            entry = self.symbols[symbol]
            if entry.value and "weak" not in entry.traits:
                term = self.value(entry.value, depth + 1)
            else:
                term = self.terms.make("symbol", self.names[symbol])
        return self.terms.plus(term, constant)

    def _unique_names(self) -> list[str]:
        """Number the definitions of `1:`, and the uses of `.`, within their sections."""
        seen: Counter[str] = Counter()
        names = [symbol.text for symbol in self.symbols]
        for index in sorted(range(len(names)), key=lambda index: self.symbols[index].line):
            symbol = self.symbols[index]
            if "numbered" in symbol.traits and 0 <= symbol.line < len(self.lines):
                line = self.lines[symbol.line]
                if line.kind != "note":  # `.size f, .-f` names no place that code can reach
                    key = f"{symbol.text} in {self.sections[line.section][0]}"
                    seen[key] += 1
                    names[index] = f"{key} ({seen[key]})"
        return names

    def _lay_out(self) -> list[list[Word]]:
        """Make the words of each statement, and give them their labels."""
        defined = defaultdict(list)
        for name, symbol in zip(self.names, self.symbols, strict=True):
            if symbol.value is None and name != ".":
                defined[symbol.line].append(name)
        waiting: dict[int, list[str]] = defaultdict(list)
        statements = []
        for number, line in enumerate(self.lines):
            if line.section not in self.code_sections:
                continue
            waiting[line.section] += defined.get(number, ())
            if not line.parts and line.kind not in ("values", "bytes"):
                continue
            rows = [part.row for part in line.parts] or [0]
            words = [Word(line, number, self.effects[row] if row else None) for row in rows]
            if labels := waiting.pop(line.section):
                words[0].labels = tuple(labels)
                self.word_at.update(dict.fromkeys(labels, words[0]))
            run = self.runs[line.section]
            for word in words:
                if run:
                    run[-1].next = word
                run.append(word)
            statements.append(words)
        return statements

    def _decode(self, words: list[Word], index: int) -> None:
        word = words[index]
        effect, line = word.effect, word.line
        if effect is None:
            if line.parts and line.parts[0].value:
                word.symbol = self.value(line.parts[0].value)
            return
        part, number, zeros = line.parts[index], self.terms.number, self.effects.zeros
        operands: list[Any] = [
            value if position in effect.spans else number(value)
            for position, value in enumerate(part.operands[: effect.count])
        ]
        if part.value:
            operands[part.position] = self._reference(words, index, part)
        elif effect.reads_pc:
            word.is_fragile = True
        word.operands = (*operands, *effect.fixed)
        word.uses = [u for u in effect.units(effect.inputs, word.operands) if u not in zeros]
        word.defs = [u for u in effect.units(effect.outputs, word.operands) if u not in zeros]
        if effect.destination:
            self._decode_jump(words, index, effect, part)
        elif not (word.defs or effect.stores or effect.loads or effect.op.traits):
            word.is_nop = True
        if word.symbol and word.symbol.op == "offset":
            word.is_fragile |= word.symbol.args[0].detail in self.word_at and (
                word.is_jump or not self.word_at[word.symbol.args[0].detail].is_barrier
            )

    def _reference(self, words: list[Word], index: int, part: Part) -> Term:
        """Return a symbolic operand. The two halves of a pc-relative pair share their anchor."""
        assert part.value
        word, make = words[index], self.terms.make
        value = self.value(part.value)
        if part.value[1] != HERE:
            word.symbol = value
        if not part.modifier:
            return value
        modifier = self.program.target.model.isa.modifiers[part.modifier - 1]
        anchor = word if word.effect and word.effect.reads_pc else None
        kind = modifier.name, 0
        if modifier.names_anchor:
            is_own = part.value[1] == HERE
            anchor = _part_at(words, index, part.value[0]) if is_own else self._labelled(value)
            first = anchor.line.parts[words.index(anchor) if is_own else 0] if anchor else None
            word.symbol, word.is_fragile = None, not (first and first.value)
            if first and first.value:
                value, kind = self.value(first.value), (modifier.name, first.modifier)
        pair = tuple(name for name in anchor.labels if name in self.anchors) if anchor else ()
        is_low = bool(modifier.completes) or modifier.names_anchor
        return make("low" if is_low else "part", (*kind, pair), (value,))

    def _labelled(self, value: Term) -> Word | None:
        word = self.word_at.get(value.detail) if value.op == "symbol" else None
        return word if word and word.effect else None

    def _decode_jump(self, words: list[Word], index: int, effect: Effect, part: Part) -> None:
        word = words[index]
        word.is_jump = True
        word.has_slots = bool(self.slots) and (index + 1 < len(words) or not word.line.reorders)
        if effect.link is not None and word.operands[effect.link] not in self.effects.zeros:
            word.link = word.operands[effect.link]
        if effect.condition:
            fixed = None if word.uses else effect.condition(_Zeros(self.terms.zero), word.operands)
            is_known = fixed is not None and fixed.op == "number"
            word.is_conditional = not (fixed and is_known and fixed.detail != effect.is_negative)
        if effect.target is None:
            # A macro that computes an address and jumps there goes to the symbol that it names.
            is_computed = not any(each.effect and each.effect.loads for each in words[:index])
            word.symbol = words[0].symbol if index and is_computed else None
        elif part.value and part.value[1] == HERE:
            word.destination = _part_at(words, index, part.value[0])
            word.is_fragile = word.destination is None
        elif part.value is None:
            word.symbol = word.operands[effect.target]
            word.is_fragile = getattr(effect.op.format.operands[effect.target], "relative", False)
        name = word.symbol.detail if word.symbol and word.symbol.op == "symbol" else None
        if name and "weak" not in self.traits[name]:
            word.destination = self.word_at.get(name)
        if word.link is not None and word.destination:  # a call to the next word asks where it is
            word.is_fragile |= word.destination is self.slots_of(word)[1] and not any(
                "function" in self.traits[label] for label in word.destination.labels
            )

    def _read_data(self) -> None:
        """Find the tables that point to code, and the relocations that are applied to it."""
        labels: dict[int, list[str]] = defaultdict(list)
        is_open: set[int] = set()  # sections in which no data has followed the latest label
        starts = defaultdict(list)
        for name, symbol in zip(self.names, self.symbols, strict=True):
            if symbol.value is None:
                starts[symbol.line].append(name)
        for number, line in enumerate(self.lines):
            if self.sections[line.section][1] == "debug":
                continue
            if line.kind in ("label", "assignment") and number in starts:
                if line.section not in is_open:
                    labels[line.section] = []
                labels[line.section] += starts[number]
                is_open.add(line.section)
            elif line.kind in ("values", "bytes", "instruction"):
                is_open.discard(line.section)
                for value in line.values:
                    if value[1] >= 0 or value[2]:
                        for label in labels[line.section]:
                            self.tables[label] += self.code_named(self.value(value))
            elif line.kind == "relocation" and line.symbol >= 0:
                word = self.word_at.get(self.names[line.symbol])
                if word:
                    word.hint += "".join(line.text.split()).partition(",")[2]

    def code_named(self, term: Term) -> list[str]:
        """Return the labels of instructions that `term` mentions."""
        return [each.detail for each in subterms(term) if self._labelled(each)]


class _Zeros:
    """A state for words that read no register but the zero register."""

    def __init__(self, zero: Term) -> None:
        self.zero = zero

    def read(self, unit: int) -> Term:
        return self.zero

    def load(self, address: Term, size: int) -> Term:
        return Term("unknown", None, ())

    def link(self) -> Term:
        return Term("unknown", None, ())


def _part_at(words: list[Word], index: int, distance: int) -> Word | None:
    """Return the word `distance` bytes from one of a macro's, in the macro or just after it."""
    effect = words[index].effect
    assert effect
    place = index + distance // effect.op.format.size
    if 0 <= place < len(words):
        return words[place]
    return words[-1].next if place == len(words) else None
