"""One file as machine words, linked by what runs after each."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from pysched.errors import AssemblyError, Location
from pysched.program.program import Program
from pysched.verifier.effects import Effect, Effects
from pysched.verifier.plain_program import Line, Part, lines_of, names_of, sections_of
from pysched.verifier.terms import Symbolic, subterms

HERE = -2
DEEPEST_VALUE = 200  # of operations and aliases together
# Jump tables and pointers to functions lie in these. A table elsewhere may name a faulting load.
ORDINARY_SECTIONS = re.compile(r"\.(text|s?data|s?rodata|rdata|gcc_except_table)(\.|$)")
NAME = re.compile(r"[\w.$]+")

PlainValue = tuple[Any, ...]


class Word:
    """A machine instruction. Without an `effect` it is data, or an unknown mnemonic."""

    # These are set on the few words to which they apply.
    is_jump = False
    is_conditional = False
    is_nop = False
    is_hint = False  # it has no effect, but is no plain nop
    is_watched = False  # a table in a section of its own names it
    is_fragile = False  # it depends on where instructions lie
    has_slots = False  # the words that follow it in the text are its delay slots
    in_slot = False
    is_entered = False  # control may come to its label, which is more than a mark for debug data
    in_shadow = False  # it is a nop that a hazard may need
    is_promised_filler = False  # it pads inline assembly, under `--inline-asm`
    link: int | None = None  # where a call leaves its return address
    symbol: Symbolic | None = None  # what a direct jump names, or what any other word mentions
    destination: "Word | None" = None
    linkage: tuple[Any, ...] = ()  # of a jump that the linker resolves: how it is relocated
    relocation: str = ""  # the text of a `.reloc` that is applied to it
    routine: str = ""  # the routine that starts here
    # If it only copies several values: what each register or cell of the stack gets. The
    # key None is the program counter.
    copies: Mapping[Symbolic | None, Symbolic] = {}
    labels: tuple[str, ...] = ()
    alignments: tuple[str, ...] = ()  # the directives that come just before it

    def __init__(self, line: Line, number: int, effect: Effect | None) -> None:
        self.line = line
        self.number = number  # of its statement
        self.effect = effect
        self.operands: tuple[Any, ...] = ()
        self.uses: list[int] = []
        self.defs: list[int] = []
        self.next: Word | None = None
        self.index = 0  # in its section

    @property
    def text(self) -> str:
        return " ".join(self.line.text.split())

    @property
    def is_barrier(self) -> bool:
        return self.effect is None or self.effect.is_barrier

    @property
    def is_indirect(self) -> bool:
        return self.is_jump and not (self.symbol or self.destination)

    @property
    def immediates(self) -> tuple[Symbolic, ...]:
        """Its operands, apart from registers and a jump's destination."""
        target = self.effect.target if self.effect else None
        return tuple(
            each
            for n, each in enumerate(self.operands)
            if isinstance(each, Symbolic) and n != target
        )


class Version:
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
        self.labels_at: dict[int, list[str]] = defaultdict(list)  # by statement
        for name, symbol in zip(self.names, self.symbols, strict=True):
            if symbol.value is None and 0 <= symbol.line < len(self.lines):
                self.labels_at[symbol.line].append(name)
                section = self.lines[symbol.line].section
                if "taken" in symbol.traits and self.sections[section][1] == "debug":
                    self.sections[section] = self.sections[section][0], "data"
        # Groups may share a name, so each section also has its rank among its namesakes.
        self.section_keys: list[tuple[str, int]] = []
        seen: Counter[str] = Counter()
        for name, _ in self.sections:
            self.section_keys.append((name, seen[name]))
            seen[name] += 1
        self.code_sections = {line.section for line in self.lines if line.parts}
        self.code_sections |= {n for n, (_, kind) in enumerate(self.sections) if kind == "code"}
        self.runs: dict[int, list[Word]] = defaultdict(list)  # the words of each section
        self.word_at: dict[str, Word] = {}
        self.indices: dict[int, int] = {}  # by statement: how many words of its section precede it
        self.tables: dict[str, list[str]] = defaultdict(list)  # the code that data points to
        self.literals: set[str] = set()  # labels of read-only data that has no other name
        self.stored: list[tuple[int, list[str], Symbolic]] = []  # values in data, with their labels
        self.relocations: set[int] = set()  # the statements that are some word's `relocation`
        modifiers = enumerate(program.target.model.isa.modifiers, 1)
        naming = {index for index, modifier in modifiers if modifier.names_anchor}
        self.anchors = {
            self.names[part.value[1]]
            for line in self.lines
            for part in line.parts
            if part.modifier in naming and part.value and part.value[1] >= 0
        }
        statements = self._lay_out()
        self._add_aliases()
        for words in statements:
            for index in range(len(words)):
                self._decode(words, index)
        for word in self.words() if self.slots else ():
            for slot in self.slots_of(word)[0]:
                slot.in_slot = True
        self._read_data()
        mentions = [word.symbol for word in self.words() if word.symbol and not word.is_jump]
        for term in mentions + [term for _, _, term in self.stored] if self.anchors else ():
            self.anchors.difference_update(self.code_named(term))
        for name, word in self.word_at.items():
            word.is_entered |= self.is_visible(name) or "temporary" not in self.traits[name]
        for word in self.words():
            if word.destination:
                word.destination.is_entered = True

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

    def is_visible(self, label: str) -> bool:
        """Whether more than the jumps of this file can tell where a label is."""
        traits = self.traits[label]
        is_taken = "taken" in traits and label not in self.anchors
        return is_taken or not traits.isdisjoint(("global", "function"))

    def result(self, word: Word) -> Symbolic:
        """Return what a word computes from its registers, if it has one result."""
        if word.effect is None or len(word.effect.writes) != 1:
            return self.terms.nothing
        return word.effect.writes[0][1](_Registers(self.effects), word.operands)

    def stores_what_it_loads(self, word: Word) -> bool:
        """Whether memory goes into a value that it stores, as it does in an atomic sum."""
        stores = word.effect.stores if word.effect else ()
        values = (value(_Cells(self.effects), word.operands) for _, _, value in stores)
        return any(each.op == "cell" for value in values for each in subterms(value))

    def value(self, value: PlainValue, depth: int = 0) -> Symbolic:
        """Return the term for an expression, following the aliases that no linker sees."""
        constant, symbol, operation = value
        term = self.terms.zero
        if depth > DEEPEST_VALUE:
            raise AssemblyError(f"an expression is nested over {DEEPEST_VALUE} deep", self.file)
        if operation:
            sides = self.value(operation[1], depth + 1), self.value(operation[2], depth + 1)
            term = self.terms.make("expression", operation[0], sides)
        elif symbol >= 0:
            entry = self.symbols[symbol]
            is_alias = entry.value and entry.value[1] >= 0 and not entry.value[0]
            is_linked = "weak" in entry.traits or (is_alias and "global" in entry.traits)
            if entry.value and not is_linked:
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

    def _as_assembled(self) -> list[tuple[int, Line]]:
        return sorted(enumerate(self.lines), key=lambda each: each[1].subsection)

    def _lay_out(self) -> list[list[Word]]:
        """Make the words of each statement, and give them their labels."""
        waiting: dict[int, list[str]] = defaultdict(list)
        alignments: dict[int, list[str]] = defaultdict(list)
        statements = []
        for number, line in self._as_assembled():
            if line.section not in self.code_sections:
                continue
            self.indices[number] = len(self.runs.get(line.section, ()))
            waiting[line.section] += [n for n in self.labels_at.get(number, ()) if n != "."]
            if line.kind in ("alignment", "origin"):
                alignments[line.section].append("".join(line.text.split()))
            if not line.parts and line.kind not in ("values", "bytes"):
                continue
            rows = [part.row for part in line.parts] or [0]
            words = [Word(line, number, self.effects[row] if row else None) for row in rows]
            if labels := waiting.pop(line.section):
                words[0].labels = tuple(labels)
                self.word_at.update(dict.fromkeys(labels, words[0]))
            words[0].alignments = tuple(alignments.pop(line.section, ()))
            run = self.runs[line.section]
            for word in words:
                word.index = len(run)
                if run:
                    run[-1].next = word
                run.append(word)
            statements.append(words)
        return statements

    def _add_aliases(self) -> None:
        aliases = {
            name: term.detail
            for name, symbol in zip(self.names, self.symbols, strict=True)
            if symbol.value and not symbol.traits.isdisjoint(("global", "weak"))
            if (term := self.value(symbol.value)).op == "symbol"
        }
        for name, label in aliases.items():
            for _ in range(DEEPEST_VALUE):
                label = aliases.get(label, label)
            if word := self.word_at.get(label):
                self.word_at[name] = word
                word.labels += (name,)

    def _decode(self, words: list[Word], index: int) -> None:
        word = words[index]
        effect, line = word.effect, word.line
        if effect is None:
            if line.parts and line.parts[0].value:
                word.symbol = self.value(line.parts[0].value)
            if line.parts:  # it may read any register that it names, and jump to `.+8`
                units, names = self.program.target.catalog.units, NAME.findall(line.text)[1:]
                word.uses = [units[name] for name in names if name in units]
                word.uses = [unit for unit in word.uses if unit not in self.effects.zeros]
                word.is_fragile = "." in names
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
        if len(effect.writes) + len(effect.stores) > 1:
            word.copies = _Cells(self.effects).copies(word, effect)
        if effect.destination:
            self._decode_jump(words, index, effect, part)
        elif not (word.defs or effect.stores or effect.loads or effect.op.traits):
            word.is_hint = bool(word.uses) or any(n is not self.terms.zero for n in word.immediates)
            word.is_nop = not word.is_hint

    def _reference(self, words: list[Word], index: int, part: Part) -> Symbolic:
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

    def _labelled(self, value: Symbolic) -> Word | None:
        word = self.word_at.get(value.detail) if value.op == "symbol" else None
        return word if word and word.effect else None

    def _decode_jump(self, words: list[Word], index: int, effect: Effect, part: Part) -> None:
        word = words[index]
        word.is_jump = True
        word.has_slots = bool(self.slots) and (index + 1 < len(words) or not word.line.reorders)
        if effect.link is not None and word.operands[effect.link] not in self.effects.zeros:
            word.link = word.operands[effect.link]
        if effect.condition:
            fixed = None if word.uses else effect.condition(_Registers(self.effects), word.operands)
            outcome = fixed and self.terms.folded(fixed)
            word.is_conditional = outcome is None or outcome == effect.is_negative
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
        if name and ("global" in self.traits[name] or word.destination is None):
            modifiers = tuple(each.modifier for each in word.line.parts)
            word.linkage = effect.op.format, modifiers, word.line.text.partition("@")[2].strip()
        if word.link is not None and word.destination:  # a call to the next word asks where it is
            word.is_fragile |= word.destination is self.slots_of(word)[1] and not any(
                "function" in self.traits[label] for label in word.destination.labels
            )

    def _read_data(self) -> None:
        """Find literals, the tables that point to code, and the relocations that apply to it."""
        labels: dict[int, list[str]] = defaultdict(list)
        is_open: set[int] = set()  # sections in which no data has followed the latest label
        for number, line in self._as_assembled():
            section, kind = self.sections[line.section]
            if line.kind == "relocation":
                self._relocate(number)
            if kind == "debug":
                continue
            if number in self.labels_at and line.kind in ("label", "assignment"):
                if line.section not in is_open:
                    labels[line.section] = []
                labels[line.section] += self.labels_at[number]
                is_open.add(line.section)
            elif line.kind in ("values", "bytes", "instruction"):
                names = labels[line.section]
                traits = (self.traits[name] & {"temporary", "global"} for name in names)
                is_first = line.section in is_open and kind == "constant"
                if is_first and all(each == {"temporary"} for each in traits):
                    self.literals.update(names)
                is_open.discard(line.section)
                for term in (self.value(each) for each in line.values if each[1] >= 0 or each[2]):
                    self.stored.append((number, names, term))
                    for label in names:
                        self.tables[label] += self.code_named(term)
                    if kind in ("data", "code") and not ORDINARY_SECTIONS.match(section):
                        for word in map(self.word_at.__getitem__, self.code_named(term)):
                            if word.line.section != line.section:
                                word.is_watched, word.is_nop = True, False
        for symbol in self.symbols:
            if symbol.value and symbol.traits & {"temporary", "global"} != {"temporary"}:
                self.literals.difference_update(
                    n.detail for n in subterms(self.value(symbol.value))
                )

    def _relocate(self, number: int) -> None:
        line = self.lines[number]
        place, _, rest = "".join(line.text.split()).partition(",")
        word = self.word_at.get(self.names[line.symbol]) if line.symbol >= 0 else None
        if word and word.effect and not re.search("[-+]", place):
            word.relocation += rest
            word.is_nop = False
            word.is_fragile |= word.is_jump and not word.is_indirect  # it may go anywhere
            self.relocations.add(number)

    def code_named(self, term: Symbolic) -> list[str]:
        """Return the labels of instructions that `term` mentions."""
        return [each.detail for each in subterms(term) if self._labelled(each)]


class _Registers:
    """A state about which nothing is known."""

    def __init__(self, effects: Effects) -> None:
        self.effects = effects

    def read(self, unit: int) -> Symbolic:
        terms = self.effects.terms
        return terms.zero if unit in self.effects.zeros else terms.make("register", unit)

    def load(self, address: Symbolic, size: int) -> Symbolic:
        return Symbolic("unknown", None, ())

    def link(self) -> Symbolic:
        return Symbolic("unknown", None, ())


class _Cells(_Registers):
    """A state in which what is loaded goes by its address."""

    def load(self, address: Symbolic, size: int) -> Symbolic:
        return self.effects.terms.make("cell", None, (address,))

    def copies(self, word: Word, effect: Effect) -> dict[Symbolic | None, Symbolic]:
        operands = word.operands
        found: dict[Symbolic | None, Symbolic] = {
            self.read(operands[position]): value(self, operands)
            for position, value in effect.writes
        }
        for address, size, value in effect.stores:
            found[self.load(address(self, operands), size)] = value(self, operands)
        if effect.destination:
            goal = effect.destination(self, operands)
            found[None] = goal.args[0] if goal.op == "and" else goal
        target, split = self.effects.target, self.effects.terms.split
        stack = self.read(target.catalog.units.get(target.model.isa.abi.stack_pointer, -1))
        is_plain = all(
            each is None
            or each.op in ("register", "number")
            or (each.op == "cell" and split(each.args[0])[0] is stack)
            or (goal is stack and split(each)[0] is stack)
            for goal, value in found.items()
            for each in (goal, value)
        )
        return {goal: value for goal, value in found.items() if value is not goal and is_plain}


def _part_at(words: list[Word], index: int, distance: int) -> Word | None:
    """Return the word `distance` bytes from one of a macro's, in the macro or just after it."""
    effect = words[index].effect
    assert effect
    place = index + distance // effect.op.format.size
    if 0 <= place < len(words):
        return words[place]
    return words[-1].next if place == len(words) else None
