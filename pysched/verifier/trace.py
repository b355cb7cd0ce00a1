"""Symbolic execution of one side, from a place in the code up to the next decision."""

from typing import Any, NamedTuple, Protocol

from pysched.verifier.context import Facts, Setting
from pysched.verifier.effects import Effect
from pysched.verifier.memory import (
    ANY_BASE,
    HISTORIES,
    LEAST_ADDRESS,
    NOTED,
    ORDER,
    PRIVATE,
    STORED,
)
from pysched.verifier.routines import AFTER, BEFORE, CallSummary
from pysched.verifier.terms import OPEN, Symbolic, subterms
from pysched.verifier.words import Word

FIRST_SLOT = 1000  # the least of the `slot_units`
CALL_WEIGHT = 1000  # no access moves across a call

_UNTRACED = frozenset({"loaded", "fetch", "read", "constant", "after", "junk", "symbol"})


class TailCall(NamedTuple):
    """A place that stands for a tail call by `word`. Without a symbol, it goes to a pointer."""

    word: Word
    symbol: Symbolic | None
    linkage: tuple[Any, ...] = ()


Position = Word | TailCall | None  # None is past the end of the code


class Call:
    """A call or a barrier, with the state in which it was made."""

    def __init__(
        self, trace: "Trace", word: Word, key: Any, inputs: list[Symbolic], summary: CallSummary
    ) -> None:
        self.word = word
        self.key = key  # what must be the same in both files
        self.inputs = inputs
        self.slots: list[Symbolic] = []  # what it finds in those that are followed like registers
        self.summary = summary
        self.kept = summary.kept
        self.is_indirect = False  # it may lead to any routine whose address is taken
        self.skipped: int | None = None  # the link register, which the call itself has set
        self.registers = trace.registers
        self.histories = trace.histories
        self.earlier = trace.histories[ORDER]
        self.previous = trace.latest
        self.term = Symbolic("call", self, ())


class FrameAccess(NamedTuple):
    word: Word
    offset: int
    size: int
    floor: int | None  # the stack pointer at the time


class Guide(Protocol):
    """Takes a Trace through decisions whose outcome is known."""

    def pauses_before(self, trace: "Trace", word: Word) -> bool: ...
    def way(self, trace: "Trace") -> int | None:
        """Return the index of the successor to go on with, if the trace need not end here."""


class Trace:
    """The state at the next decision, in terms of the state at `start`.

    `ending` is "branch", "jump" (to a pointer), "exit", "end" (of the code, or in a call that does
    not return), "cycle", for a loop with no decision in it, or "pause", at the request of a Guide.
    """

    def __init__(self, context: Setting, side: int, facts: Facts) -> None:
        self.context = context
        self.side = side
        self.terms = context.terms
        self.code = context.routines.codes[side]
        self.registers = dict(facts.constants)
        self.histories = [self.terms.make("history", kind) for kind in HISTORIES]
        self.latest: Call | None = None
        self.strays = set(facts.strays)
        self.has_leaked = facts.has_leaked
        self._bases = facts.bases
        self._bases_of: dict[Symbolic, int] = {}
        self.origins: dict[Symbolic, Word] = {}
        self.frame_accesses: list[FrameAccess] = []
        self.constant_loads: list[tuple[Word, Symbolic, int]] = []
        self.events = 0  # how many ordered effects there have been
        self.steps = 0  # words that have run, apart from delay slots
        self.progress = 0  # accesses and calls, weighted, by which to tell which side is ahead
        # Runs of nops outside delay slots, by the events and the word that come before each.
        self.nops: dict[tuple[int, Word], list[Word]] = {}
        self.word = context.routine.entries[side]  # the latest to run; in the end, the decision
        self.ending = "start"
        self.subject = self.terms.nothing  # the condition, or the pointer that is jumped to
        self.compared: frozenset[Symbolic] = frozenset()  # the registers' values in that condition
        self.successors: list[Position] = []  # of a branch: if `subject` holds, and if not
        self._loaded: dict[tuple[Symbolic, int], Symbolic] = {}
        self._substituted: dict[Symbolic, Symbolic] = {}

    def facts(self) -> Facts:
        constants = {unit: term for unit, term in self.registers.items() if not term.flags}
        bases = tuple(self.bases_of(self.read(unit)) for unit in range(len(self._bases)))
        return Facts(constants, frozenset(self.strays), self.has_leaked, bases)

    def bases_of(self, term: Symbolic) -> int:
        """Return the base pointers that `term` may be computed from."""
        if term not in self._bases_of:
            bases = 0
            for each in subterms(term):
                if each.op == "register":
                    bases |= self._bases[each.detail] if each.detail < FIRST_SLOT else ANY_BASE
                elif each.op == "entry":
                    bases |= 2 << each.detail
                elif each.op == "stack":
                    bases |= 2 << self.context.convention.stack_pointer
                elif each.op in _UNTRACED or (
                    each.op in ("number", "offset") and abs(each.detail) >= LEAST_ADDRESS
                ):
                    bases = ANY_BASE
                    break
            self._bases_of[term] = bases
        return self._bases_of[term]

    def run(self, position: Position, guide: "Guide | None" = None) -> None:
        name = self.context.routine.entries[BEFORE].routine  # AFTER's may be the next one's too
        jumps: set[Word] = set()
        while isinstance(position, Word):
            word = position
            if word.routine and word.routine != name:
                position = TailCall(self.word, self.terms.make("symbol", word.routine))
            elif guide and guide.pauses_before(self, word):
                self.word, self.ending, self.successors = word, "pause", [word]
                return
            elif not word.is_jump:
                self.steps += 1
                self._execute(word)
                position = word.next
            elif word in jumps:
                self.word, self.ending, self.successors = word, "cycle", [word]
                return
            else:
                self.steps += 1
                if word.link is None:
                    jumps.add(word)
                position = self._jump(word)
                way = guide.way(self) if guide and self.ending == "branch" else None
                if way is not None:
                    position, self.ending = self.successors[way], "start"
                    self.subject, self.successors = self.terms.nothing, []
                    jumps.clear()
                if self.ending != "start":
                    return
        self.ending = "end" if position is None else "exit"
        if position is not None:
            self.word = position.word
            self._call(*position, None)

    def may_return(self) -> bool:
        """Under the ABI, nothing comes back from a last call, or from a jump out of a frame."""
        routine = self.context.routine
        if self.ending == "exit" and self.word.is_indirect and routine.labels:
            return not self.terms.frame_offset(self.read(self.context.convention.stack_pointer))
        return self.ending != "end" or self.word.link is None or not routine.rules.abi

    def read(self, unit: int) -> Symbolic:
        value = self.registers.get(unit)
        return value or self._unwritten(unit, self.latest)

    def read_before(self, call: Call, unit: int) -> Symbolic:
        return call.registers.get(unit) or self._unwritten(unit, call.previous)

    def _unwritten(self, unit: int, call: Call | None) -> Symbolic:
        if unit in self.context.zeros:
            return self.terms.zero
        while call and unit in call.kept:
            call = call.previous
        if call is None:
            return self.terms.make("register", unit)
        if self.side == AFTER and unit in call.summary.spoilt:
            return self.terms.make("junk", call.summary.callee)
        return self.terms.make("after", unit, (call.term,))

    def substitute(self, term: Symbolic) -> Symbolic:
        """Restate a term about the state after this trace in terms of the state before it."""
        if not term.flags & OPEN:
            return term
        if term.op == "register":
            return self.read(term.detail)
        if term.op == "history":
            return self.histories[int(term.detail)]
        result = self._substituted.get(term)
        if result is None:
            args = tuple([self.substitute(arg) for arg in term.args])
            if term.op == "cell":
                kind, offset, size = term.detail
                result = self.context.memory.frame_view(self.histories[kind], offset, size)
            elif term.op == "read":
                result = self.context.memory.plain_read(
                    args[0], args[1], term.detail, self.bases_of
                )
            else:
                result = self.terms.apply(term.op, term.detail, args)
            self._substituted[term] = result
        return result

    def link(self) -> Symbolic:
        return self.terms.make("link", None, (self.histories[ORDER],))

    def load(self, address: Symbolic, size: int) -> Symbolic:
        if (address, size) not in self._loaded:  # an effect may name one access twice
            self._loaded[address, size] = self._load(address, size)
        return self._loaded[address, size]

    def _load(self, address: Symbolic, size: int) -> Symbolic:
        terms, memory = self.terms, self.context.memory
        offset = self._frame_offset(address)
        if offset is not None:
            if self._is_private(offset, size):
                if unit := self.context.slot_units.get((offset, size)):
                    return self.read(unit)
                view = memory.frame_view(self.histories[PRIVATE], offset, size)
                return terms.make("fetch", (offset, size), (view,))
            if not memory.is_ordered:
                return memory.plain_read(self.histories[ORDER], address, size, self.bases_of)
            if (offset, size) in (self.context.saves or ()):
                self._note(("restore", size), address)
                return terms.make("fetch", (offset, size), (self.histories[STORED],))
        if (
            self.word.symbol
            and not address.flags
            and memory.is_constant(memory.extent(address, size))
        ):
            self.constant_loads.append((self.word, address, size))
            return terms.make("constant", size, (address,))
        floor = self._floor() if offset is None else terms.nothing
        if memory.is_ordered:
            access = self._access(("load", size), address, terms.nothing, floor)
            return terms.make("loaded", None, (access,))
        self._note(("load", size), address, floor)
        return memory.plain_read(self.histories[ORDER], address, size, self.bases_of)

    def _store(self, address: Symbolic, size: int, value: Symbolic) -> None:
        offset = self._frame_offset(address)
        floor = self._floor() if offset is None else self.terms.nothing
        if offset is not None and self._is_private(offset, size):
            if unit := self.context.slot_units.get((offset, size)):
                self.registers[unit] = self.terms.binary("zext", value, self.terms.number(8 * size))
            else:
                self._record(PRIVATE, "put", (offset, size), value)
        elif self.context.memory.is_ordered:
            self._access(("store", size), address, value, floor)
        else:
            self._record(ORDER, "write", size, address, value, floor)

    def _frame_offset(self, address: Symbolic) -> int | None:
        offset, effect = self.terms.frame_offset(address), self.word.effect
        if offset is None or effect is None or effect.base is None:
            return None
        if self.word.operands[effect.base] in self.context.anchors:
            return offset
        self.has_leaked = True
        return None

    def _is_private(self, offset: int, size: int) -> bool:
        """Note an access to the frame, and return whether nothing else can see it."""
        floor = self.terms.frame_offset(self.read(self.context.convention.stack_pointer))
        self.frame_accesses.append(FrameAccess(self.word, offset, size, floor))
        return self.context.is_private(offset, size)

    def _access(self, what: tuple[Any, ...], *operands: Symbolic) -> Symbolic:
        access = self._record(ORDER, "access", what, *operands)
        self.events += 1
        if what[0] != "load" and self.context.saves and not self.context.hides_saves:
            self.histories[STORED] = access
        return access

    def _is_static(self) -> bool:
        symbol = self.word.symbol
        return symbol is not None and self.terms.split(symbol)[0].op == "symbol"

    def _floor(self) -> Symbolic:
        """Return the stack pointer, if an access through a pointer could fall below it."""
        if self.context.saves is None or self._is_static():
            return self.terms.nothing
        pointer = self.read(self.context.convention.stack_pointer)
        return self.terms.make("floor", self.has_leaked, (pointer,))

    def _note(self, what: Any, *values: Symbolic) -> None:
        self._record(NOTED, "note", what, *values)

    def _record(self, kind: int, op: str, detail: Any, *args: Symbolic) -> Symbolic:
        term = self.histories[kind] = self.terms.make(op, detail, (self.histories[kind], *args))
        self.origins[term] = self.word
        return term

    def _execute(self, word: Word) -> None:
        if word.is_nop:
            if not (word.in_slot or word.is_promised_filler):
                self.nops.setdefault((self.events, self.word), []).append(word)
            return
        self.word, effect = word, word.effect
        is_moved = word.relocation and effect and effect.base is not None  # to any address
        if (
            effect is None
            or effect.is_barrier
            or word.line.is_inline
            or word.is_watched
            or is_moved
        ):
            self._barrier(word)
            if effect is None or effect.is_barrier:
                return
        operands = word.operands
        if effect.base is not None:  # saves and reloads may have moved far, or gone
            base = operands[effect.base]
            is_anchor = base in self.context.anchors
            self.progress += not is_anchor or self.terms.frame_offset(self.read(base)) is None
        if effect.loads:
            self._loaded = {}
        results = [compute(self, operands) for _, compute in effect.writes]
        self._watch_frame(word, effect, results)
        if word.is_hint:
            self._hint(word, effect)
        if word.relocation or effect.extras:
            results = self._relocated(word, effect, results)
        if effect.traps or effect.raises_flags:
            self._side_effect(word, effect, results)
        for address, size, value in effect.stores:
            self._store(address(self, operands), size, value(self, operands))
        for (position, _), result in zip(effect.writes, results, strict=True):
            unit, span = operands[position], effect.spans[position]
            if unit in self.context.exposed and result is not self.read(unit):
                self._note(("set", unit), result)
            self.origins.setdefault(result, word)
            if span > 1:
                for index in range(span):
                    self.registers[unit + index] = self.terms.make("piece", index, (result,))
            elif unit not in self.context.zeros:
                self.registers[unit] = result
        if self.strays:
            self.strays.difference_update(word.defs)

    def _watch_frame(self, word: Word, effect: Effect, results: list[Symbolic]) -> None:
        """Notice when a pointer into the frame is used other than as a base or to make a frame."""
        if self.has_leaked:
            return
        offset_of = self.terms.frame_offset
        for position in effect.inputs:
            unit = word.operands[position]
            value = self.registers.get(unit)
            if value is not None and not value.flags and offset_of(value) is not None:
                is_copied = len(results) == 1 and offset_of(results[0]) is not None
                is_copied &= self.context.convention.frame_pointers.issuperset(word.defs)
                self.has_leaked |= not (is_copied or position == effect.base)
                if is_copied and self.context.convention.stack_pointer in word.defs:
                    self.has_leaked |= (offset_of(results[0]) or 0) > 0  # the frame is given up
            elif unit in self.strays:
                self.has_leaked = True

    def _inputs(self, word: Word) -> tuple[Symbolic, ...]:
        registers = word.effect.units(word.effect.inputs, word.operands) if word.effect else ()
        return *map(self.read, registers), *word.immediates

    def _hint(self, word: Word, effect: Effect) -> None:
        """Its registers are not values but part of its name, and it speaks of the next word."""
        subject = None if word.in_slot else word.next
        while subject and subject.in_shadow:
            subject = subject.next
        earlier = self.code.runs[word.line.section][word.index - 1] if word.index else None
        about = subject and subject.effect, bool(earlier and earlier.is_barrier)
        inputs = self.terms.make("joined", None, self._inputs(subject) if subject else ())
        self._access(("hint", effect.op, word.operands, about), inputs)

    def _relocated(self, word: Word, effect: Effect, results: list[Symbolic]) -> list[Symbolic]:
        """The linker may rewrite this word, so only the same word gives the same results."""
        what = effect.op, word.relocation, word.immediates
        if word.relocation or not results:
            self._note(what, self.terms.make("joined", None, self._inputs(word)))
        if word.is_jump:
            return results
        return [self.terms.make("relocated", what, (result,)) for result in results]

    def _side_effect(self, word: Word, effect: Effect, results: list[Symbolic]) -> None:
        terms = self.terms
        if effect.raises_flags:
            self._note(effect.op.mnemonic, terms.make("joined", None, tuple(results)))
        if effect.traps:
            inputs = self._inputs(word)
            either_way = effect.commutes and len(inputs) == 2
            operands = terms.make("operands" if either_way else "joined", None, inputs)
            self._access(("trap", effect.op.mnemonic), operands)

    def _jump(self, word: Word) -> Position:
        effect, terms = word.effect, self.terms
        assert effect and effect.destination
        self.word, operands = word, word.operands  # it may load its destination
        condition = effect.condition(self, operands) if effect.condition else terms.nothing
        self.compared = frozenset(map(self.read, word.uses))
        pointer = terms.nothing if word.symbol or word.destination else None
        pointer = pointer or effect.destination(self, operands)
        self._execute(word)
        link = self.read(word.link) if word.link is not None else None
        slots, following = self.code.slots_of(word)
        for slot in slots:
            self._execute(slot)
        self.word = word
        test = terms.make("joined", effect.is_negative, (condition,))
        if word.link is not None:
            inputs = [pointer, test if word.is_conditional else terms.nothing]
            is_linked = self.read(word.link) is link
            call = self._call(word, word.symbol, word.linkage, inputs)
            call.skipped = word.link if is_linked else None
            return None if self.context.routine.ends_with(word, following) else following
        if pointer is not terms.nothing:
            # An indirect jump with a condition is not modelled, beyond that it is kept.
            self.ending, self.subject = "jump", pointer
            if word.is_conditional:
                self.subject = terms.make("joined", None, (pointer, test))
                self.successors = [following]
            return None
        destination: Position = word.destination
        if word.linkage or destination is None:
            destination = TailCall(word, word.symbol, word.linkage)
        if word.is_conditional:
            self.ending, self.subject = "branch", condition
            self.successors = [destination, following][:: -1 if effect.is_negative else 1]
        return destination

    def _call(
        self,
        word: Word,
        symbol: Symbolic | None,
        linkage: tuple[Any, ...],
        inputs: list[Symbolic] | None,
    ) -> Call:
        """Make a call; without `inputs`, a tail call."""
        routines, convention = self.context.routines, self.context.convention
        is_named = symbol is not None and symbol.op == "symbol"
        name = symbol.detail if symbol and is_named else routines.callee_name(word)
        is_irregular = word.is_jump and routines.is_irregular(word) and inputs is not None
        is_irregular |= bool(symbol and not is_named and self.code.code_named(symbol))  # `f + 4`
        summary = routines.summary(name, self.context.routine.rules, is_irregular)
        key = "call" if inputs else "tail call", symbol, linkage, word.link if inputs else None
        is_indirect = not (name or symbol) and self.context.routine.rules.abi
        has_frame = self.terms.frame_offset(self.read(convention.stack_pointer))
        if is_indirect and inputs is None and not has_frame:  # it may be a return, too
            results = convention.results - self.context.routine.rules.scratch
            summary = summary._replace(reads=summary.reads | results)
        if inputs is None:
            inputs = (
                [self.read(convention.return_address)] if convention.return_address >= 0 else []
            )
        call = Call(self, word, key, inputs, summary)
        call.is_indirect = is_indirect
        # It returns with the stack pointer that it got, so what it takes that from has not changed.
        if holders := self.context.routine.stack_holders - call.kept:
            call.kept |= self._frame_addresses(holders)
        return self._cross(call, summary.reads)

    def _frame_addresses(self, units: frozenset[int]) -> frozenset[int]:
        offset_of = self.terms.frame_offset
        return frozenset(unit for unit in units if offset_of(self.read(unit)) is not None)

    def _barrier(self, word: Word) -> None:
        effect, convention = word.effect, self.context.convention
        key: Any = "".join(word.line.text.split())
        if effect:  # inline assembly is pinned where it is, and then has its usual effect
            key = effect.op, (word.operands if effect.is_barrier else ()), word.is_watched
        elif word.line.values:
            key = word.line.text.split()[0].lower(), *map(self.code.value, word.line.values)
        elif word.line.parts and self.code.slots and word.next and not word.next.routine:
            slot = word.next  # an unknown instruction may be a jump
            key = key, slot.effect, slot.immediates, tuple(slot.uses)
        inputs = [self.read(unit) for unit in word.uses] if word.is_barrier else []
        call = Call(
            self, word, ("barrier", key, word.relocation), inputs, self.context.routines.barrier()
        )
        call.kept = self._frame_addresses(convention.frame_pointers.difference(word.defs))
        self._cross(call, convention.everything - call.kept)
        self.has_leaked |= any(self.terms.frame_offset(value) is not None for value in inputs)
        self.has_leaked |= effect is None or not self.strays.isdisjoint(word.uses)

    def _lend_slots(self, call: Call) -> dict[int, Symbolic]:
        """Any slot may be an argument, to be read or changed. Return what each holds afterwards."""
        floor = self.terms.frame_offset(self.read(self.context.convention.stack_pointer))
        later = {}
        for slot, unit in self.context.slot_units.items():
            is_there = floor is None or slot[0] >= floor
            if is_there and slot in self.context.lasting:
                later[unit] = self.read(unit)
            else:
                call.slots += [self.read(unit)] * is_there
                later[unit] = self.terms.make("fetch", slot, (call.term,))
        return later

    def _cross(self, call: Call, visible: frozenset[int]) -> Call:
        stack_pointer = self.context.convention.stack_pointer
        self.has_leaked = (
            self.has_leaked
            or not self.strays.isdisjoint(visible)
            or any(
                not value.flags and unit != stack_pointer and unit in visible
                for unit, value in self.registers.items()
                if self.terms.frame_offset(value) is not None
            )
        )
        slots = self._lend_slots(call)
        self.registers = {unit: t for unit, t in self.registers.items() if unit in call.kept}
        self.registers |= slots
        self.strays &= call.kept | call.summary.untouched - call.summary.undefined
        self.strays.update(
            unit
            for unit, value in call.registers.items()
            if unit not in call.kept and self.terms.frame_offset(value) is not None
            if unit == stack_pointer or unit not in call.summary.undefined
        )
        self.histories = [call.term for _ in HISTORIES]
        self.events += 1
        self.progress += CALL_WEIGHT
        self.latest = call
        self.origins[call.term] = call.word
        return call
