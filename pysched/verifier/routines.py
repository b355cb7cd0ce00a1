"""The places where code can be entered, and what a call to each may do to registers."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pysched.verifier.control_flow import ControlFlow
from pysched.verifier.rules import AbiUnits, Rules, Units
from pysched.verifier.stretches import admit_inline_assembly
from pysched.verifier.terms import subterms
from pysched.verifier.wipes import wipes_a_register
from pysched.verifier.words import Version, Word

BEFORE, AFTER = 0, 1
SIDES = BEFORE, AFTER
RETURNS_TWICE = frozenset({"setjmp", "sigsetjmp", "savectx", "vfork", "getcontext"})
NO_UNITS: Units = frozenset()


class Routine:
    """A pair of entry points with one name: a function, or a label that unknown code may reach."""

    def __init__(self, name: str, entries: tuple[Word, Word], rules: Rules) -> None:
        self.name = name
        self.title = name or "the code at the top of its section"
        self.entries = entries
        self.rules = rules
        self.is_replaceable = False  # by the linker
        self.is_irregular = False
        self.is_delicate = False  # control can come back into it in ways that are not modelled
        self.has_barrier = False
        self.saves_link = False  # it stores its return address, and so has a frame
        self.stack_holders: Units = NO_UNITS  # frame pointers that it sets the stack pointer from
        self.labels: list[str] = []  # those at which an indirect jump stays in this routine
        self.reached: tuple[set[Word], set[Word]] = set(), set()
        self.writes: tuple[set[int], set[int]] = set(), set()  # with its callees
        self.own_writes: set[int] = set()  # of either version
        self.callees: tuple[set[Routine], set[Routine]] = set(), set()

    def ends_with(self, call: Word, following: Word | None) -> bool:
        """Under the ABI, no function runs into the next with its frame still there."""
        while following and following.is_nop and not following.routine:
            following = following.next
        is_last = following is None or bool(following.routine)
        return is_last and self.rules.abi and self.saves_link and not call.is_conditional

    @property
    def has_same_branches(self) -> bool:
        """Whether both versions have as many conditional branches."""
        return len({sum(word.is_conditional for word in words) for words in self.reached}) == 1

    @property
    def may_be_unrolled(self) -> bool:
        """Whether BEFORE has a loop, or AFTER has other branches."""
        jumps = (word for word in self.reached[BEFORE] if word.link is None)
        has_loop = any(w.destination and w.destination.number <= w.number for w in jumps)
        return has_loop or not self.has_same_branches


class CallSummary(NamedTuple):
    """What one call or barrier does to each register."""

    callee: Routine | None
    reads: Units  # besides those that the proof of `callee` turns out to need
    kept: Units  # certainly unchanged
    untouched: Units  # changed by no code in sight, so the caller may rely on it
    undefined: Units  # left with no meaning
    spoilt: Units  # written by the callee in AFTER alone


class Routines:
    """Finds the routines of BEFORE, and their namesakes in AFTER."""

    def __init__(self, codes: tuple[Version, Version], rules: Rules) -> None:
        self.codes = codes
        before = codes[BEFORE]
        self.convention = AbiUnits(before.program.target, before.effects.zeros)
        self.missing: list[tuple[str, Word]] = []
        self.by_entry: dict[Word, Routine] = {}
        self.functions: dict[Word, list[Word]] = {}  # the words of each in BEFORE, by the first
        self.head: dict[Word, Word] = {}
        self._summaries: dict[tuple[Routine | None, Rules, bool], CallSummary] = {}
        self.landings: list[Routine] = []  # labels inside functions, open to any indirect jump
        self._cases: set[str] = set()  # the labels that some routine has followed a jump to
        self._mark_functions()
        for code in codes:
            admit_inline_assembly(code, rules.inline_asm)
            _mark_pinned(code)
        self.flow = ControlFlow(before, self.functions, self.convention.return_address)
        self._rules = self._read_pragmas(rules)
        for head in self.functions:
            self._add(head.routine, head)
        for routine in list(self.by_entry.values()):
            self._explore(routine)
        self._add_other_entries()
        self._close_writes()
        self.taken = {
            routine: None
            for word, routine in self.by_entry.items()
            if any("taken" in before.traits[name] for name in word.labels)
        }
        self._has_promises = any(each.abi or each.scratch for each in self._rules.values())

    def named(self, name: str) -> Routine | None:
        word = self.codes[BEFORE].word_at.get(name)
        return self.by_entry.get(word) if word else None

    def versions(self) -> Iterator[tuple[Routine, tuple[list[Word], list[Word]]]]:
        """Yield each function that both files have, with its words in each."""
        for head, words in self.functions.items():
            if routine := self.by_entry.get(head):
                twins = [routine.entries[AFTER]]
                while twins[-1].next and not twins[-1].next.routine:
                    twins.append(twins[-1].next)
                yield routine, (words, twins)

    def callee_name(self, call: Word) -> str:
        if call.symbol:
            return str(call.symbol.detail) if call.symbol.op == "symbol" else ""
        return call.relocation.rpartition(",")[2]

    def is_irregular(self, call: Word) -> bool:
        return (
            call.link not in (None, self.convention.return_address)
            or (call.link is not None and call.is_conditional)
            or self.callee_name(call).startswith(self.convention.irregular_calls)
        )

    def free(self, rules: Rules) -> Units:
        """Return the registers that a function with these rules may overwrite."""
        free = self.convention.temporaries if rules.frees_temporaries else NO_UNITS
        return (free | rules.scratch) - rules.reserve - self.convention.stack

    def may_differ(self, routine: Routine, units: Units) -> list[int]:
        """Where all registers are the same at every entry and call, only a write can part them."""
        return sorted(units if self._has_promises else units & routine.own_writes)

    def live_at_exit(self, rules: Rules) -> Units:
        results = self.convention.results - rules.scratch if rules.abi else NO_UNITS
        return self.convention.everything - self.free(rules) | results

    def summary(self, name: str, rules: Rules, is_irregular: bool) -> CallSummary:
        key = self.named(name), rules, is_irregular
        if key not in self._summaries:
            self._summaries[key] = self._summary(*key)
        return self._summaries[key]

    def barrier(self) -> CallSummary:
        return CallSummary(None, self.convention.everything, *[NO_UNITS] * 4)

    def _summary(self, callee: Routine | None, rules: Rules, is_irregular: bool) -> CallSummary:
        abi = self.convention
        if is_irregular or (callee and callee.is_irregular):
            return self.barrier()._replace(callee=callee)
        outputs = abi.reserved | rules.reserve - abi.preserved
        if rules.abi:
            is_local = callee is not None and not callee.is_replaceable
            reads = (NO_UNITS if is_local else abi.arguments) | abi.reserved | rules.reserve
            reads |= abi.temporaries - self.free(rules)
            if callee and not callee.rules.abi:
                reads |= abi.preserved
            kept = abi.preserved - rules.reserve
            outputs |= abi.results
        else:
            reads, kept = abi.everything - self.free(rules) | abi.arguments, NO_UNITS
        reads, kept = reads | abi.stack, kept | abi.stack
        loose = self.free(rules) - outputs - kept
        if callee is None:
            return CallSummary(None, reads, kept, loose, loose, NO_UNITS)
        before, after = callee.writes
        theirs = self.free(callee.rules) - abi.preserved if rules.abi else self.free(callee.rules)
        untouched = abi.everything - before - {abi.return_address}
        spoilt = untouched & after & theirs
        undefined = loose - untouched
        if rules.frees_temporaries:
            undefined |= callee.rules.scratch - kept
        else:  # the user has said that nobody needs these
            undefined |= abi.everything - self.live_at_exit(callee.rules) - kept
        if not (callee.is_replaceable or callee.has_barrier):
            kept |= untouched - spoilt - undefined
        return CallSummary(callee, reads, kept, untouched, undefined, spoilt)

    def _mark_functions(self) -> None:
        before, after = self.codes
        called = {word.destination for word in before.words() if word.link is not None}
        for run in before.runs.values():
            for word in run:
                names = [n for n in word.labels if before.traits[n] & {"global", "function"}]
                if word.labels and (names or word in called):
                    word.routine = (names or word.labels)[0]
                    if word.routine in after.word_at:
                        after.word_at[word.routine].routine = word.routine
                if word.routine or word is run[0]:
                    head = word
                    self.functions[head] = []
                self.functions[head].append(word)
                self.head[word] = head

    def _read_pragmas(self, given: Rules) -> dict[Word, Rules]:
        """A comment belongs to the function of the next instruction."""
        before = self.codes[BEFORE]
        target = before.program.target
        rules = {}
        for head, words in self.functions.items():
            rules[head] = given
            resumes = any(word.effect and "resumes" in word.effect.op.traits for word in words)
            if resumes or head.routine.startswith(self.convention.irregular_calls):
                rules[head] = Rules(False, NO_UNITS, NO_UNITS, given.memory)
        remark_lines = []
        at_line = {word.number: word for word in before.words() if word.line.parts}
        for number, line in enumerate(before.lines):
            remark_lines += [number] if line.remark else []
            while remark_lines and number in at_line:
                head, at = self.head[at_line[number]], remark_lines.pop(0)
                place = before.program.statement_location(at)
                rules[head] = rules[head].amended(before.lines[at].remark, target, place)
        for head, words in self.functions.items():
            if rules[head].abi and wipes_a_register(self.flow, self.convention, words):
                rules[head] = rules[head]._replace(wipes=True)
        return rules

    def _add(self, name: str, word: Word) -> Routine | None:
        twin = self.codes[AFTER].word_at.get(name) if name else self._first_word_like(word)
        if twin is None:
            self.missing.append((name, word))
            return None
        before, after = self.codes
        for label in filter(before.is_visible, word.labels):
            if after.word_at.get(label) is not twin:
                self.missing.append((label, word))
        rules = self._rules[self.head[word]]
        routine = self.by_entry[word] = Routine(name, (word, twin), rules)
        routine.is_replaceable = any("global" in before.traits[label] for label in word.labels)
        routine.is_irregular = name.startswith(self.convention.irregular_calls)
        return routine

    def _first_word_like(self, word: Word) -> Word | None:
        """Return the start of the same section in AFTER."""
        name = self.codes[BEFORE].sections[word.line.section][0]
        ours, theirs = (
            [run[0] for n, run in sorted(code.runs.items()) if code.sections[n][0] == name]
            for code in self.codes
        )
        return theirs[ours.index(word)] if len(ours) == len(theirs) else None

    def _add_other_entries(self) -> None:
        """Code may be entered at a label whose address is taken, or that only a name leads to."""
        before = self.codes[BEFORE]
        reached = {word for each in self.by_entry.values() for word in each.reached[BEFORE]}
        public = (table for n, table in before.tables.items() if "global" in before.traits[n])
        cases = self._cases.difference(*public)
        for name, word in before.word_at.items():
            owner = self.by_entry.get(self.head[word])
            first: Word | None = word  # data is code, if only it leads to some instruction
            while first and not first.line.parts:
                first = first.next
            is_data = first is not word and (first is None or first in reached)
            if word in self.by_entry or is_data or owner is None:
                continue
            is_taken = before.is_visible(name)
            if word in reached:
                # The proof takes a watched word for a barrier, after which any state may come.
                is_covered = name in cases or (word.is_watched and owner.rules.abi)
                if not is_taken or is_covered or owner.is_delicate:
                    continue
            elif not is_taken and "temporary" in before.traits[name]:
                continue
            if routine := self._add(name, word):
                self._explore(routine)
                reached |= routine.reached[BEFORE]
                self.landings += [routine] * is_taken

    def _explore(self, routine: Routine) -> None:
        before, link = self.codes[BEFORE], self.convention.return_address
        body = self.functions[self.head[routine.entries[BEFORE]]]
        routine.saves_link = any(w.effect and w.effect.stores and link in w.uses for w in body)
        routine.stack_holders = self.convention.frame_pointers.intersection(
            unit for w in body if self.convention.stack_pointer in w.defs for unit in w.uses
        )
        if routine.rules.abi:
            routine.labels = self._case_labels(body)
        for side in SIDES:
            self._walk(routine, side)
        start, end = body[0].number, body[-1].number
        while start and not before.lines[start - 1].parts:
            start -= 1
        routine.is_delicate |= any(  # an unknown instruction may jump to the label that it names
            self.head[before.word_at[name]] is body[0]
            for word in body
            if word.effect is None and word.symbol
            for name in before.code_named(word.symbol)
        )
        routine.is_delicate |= any(
            line.kind == "frame" and line.text.lower().startswith(".cfi_lsda")
            for line in before.lines[start:end]
        )

    def _case_labels(self, body: list[Word]) -> list[str]:
        """Return a function's own taken labels, and those that it names, or its tables do."""
        before = self.codes[BEFORE]
        labels = [name for word in body for name in word.labels if before.is_visible(name)]
        for word in body:
            for term in subterms(word.symbol) if word.symbol and not word.is_jump else ():
                labels += before.code_named(term)
                labels += before.tables.get(term.detail, ()) if term.op == "symbol" else ()
        return [
            name
            for name in dict.fromkeys(labels)
            if (word := before.word_at[name]).effect
            if not word.routine or "temporary" in before.traits[name]
        ]

    def _walk(self, routine: Routine, side: int) -> None:
        code, reached, writes = self.codes[side], routine.reached[side], routine.writes[side]
        entry = routine.entries[side]
        pending: list[Word | None] = [entry]
        while pending:
            word = pending.pop()
            if word is None or word in reached:
                continue
            if word.routine and word is not entry:
                self._note_call(routine, side, word.routine)
                continue
            slots, following = code.slots_of(word)
            for each in (word, *slots):
                writes.update(each.defs)
                routine.own_writes.update(each.defs)
                if each.is_barrier or each.line.is_inline:
                    routine.has_barrier = True
                    writes.update(self.convention.results if each.is_barrier else ())
            reached.add(word)
            if word.link is not None:
                pending.append(None if routine.ends_with(word, following) else following)
            elif not word.is_jump or word.is_conditional:
                pending.append(following)
            if not word.is_jump:
                continue
            if word.link is None and word.destination and not word.linkage:
                pending.append(word.destination)
            elif word.link is not None or word.symbol:
                self._note_call(routine, side, self.callee_name(word))
                if self.is_irregular(word):
                    writes.update(self.convention.everything)
            elif self.convention.return_address not in word.uses:
                pending += map(code.word_at.get, routine.labels)
                self._cases.update(routine.labels)
                if not routine.labels:
                    self._note_call(routine, side, self.callee_name(word))
                else:  # it may be a tail call as well
                    routine.has_barrier = True
                    writes.update(self.convention.results)

    def _note_call(self, routine: Routine, side: int, name: str) -> None:
        routine.is_delicate |= name.lstrip("_") in RETURNS_TWICE
        callee = self.named(name)
        if callee:
            routine.callees[side].add(callee)
        if callee is None or "weak" in self.codes[BEFORE].traits.get(name, ()):
            abi = self.convention
            routine.writes[side].update(
                abi.temporaries | abi.reserved if routine.rules.abi else abi.everything
            )

    def _close_writes(self) -> None:
        changed = True
        while changed:
            changed = False
            for routine in self.by_entry.values():
                for side in SIDES:
                    changed |= _absorb(routine, side, routine.callees[side])


def marked_functions(code: Version) -> dict[tuple[Word, str], list[Word]]:
    """Return the words of a function, by each word and rule that a `hazard=` pragma marks in it."""
    marks: dict[tuple[Word, str], list[Word]] = {}
    for number, line in enumerate(code.lines):
        for name, _, rule in (each.partition("=") for each in line.remark.split()):
            later = (word for word in code.words() if word.number >= number)
            if name == "hazard" and (first := min(later, key=lambda w: w.number, default=None)):
                run = code.runs[first.line.section]
                starts = [0, *(word.index for word in run if word.routine), len(run)]
                function = run[max(n for n in starts if n <= first.index) :]
                function = function[: min(n for n in starts if n > first.index) - function[0].index]
                marks |= {(w, rule): function for w in function if w.number == first.number}
    return marks


def _mark_pinned(code: Version) -> None:
    """From a `pin` pragma to `unpin`, or the function's end, code counts as inline assembly.

    So does a whole function in which a hazard is meant.
    """
    for words in marked_functions(code).values():
        for word in words:
            word.line = word.line._replace(is_inline=True)
    for number, line in enumerate(code.lines):
        if "pin" in line.remark.split() and number in code.indices:
            ends = (n for n, each in enumerate(code.lines) if "unpin" in each.remark.split())
            end = next((n for n in ends if n > number), len(code.lines))
            for count, word in enumerate(code.runs[line.section][code.indices[number] :]):
                if word.number >= end or (count and word.routine):
                    break
                word.line = word.line._replace(is_inline=True)


def _absorb(routine: Routine, side: int, callees: Iterable[Routine]) -> bool:
    state = len(routine.writes[side]), routine.has_barrier
    for callee in callees:
        routine.writes[side].update(callee.writes[side])
        routine.has_barrier |= callee.has_barrier
    return state != (len(routine.writes[side]), routine.has_barrier)
