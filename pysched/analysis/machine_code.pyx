"""The machine words that source stands for, and when each issues; see machine_code.pxd."""

cimport cython
from libc.stdint cimport int64_t
from libc.stdlib cimport free

from pysched.base.registers cimport NONE
from pysched.base.storage cimport NameTable, Text, append, reserve
from pysched.flow.graph cimport NEXT, TAKEN, Block
from pysched.program.program cimport (
    INSTRUCTION, IS_NOP, SWAPPED, Instruction, Program, is_raw_word,
)
from pysched.reader.gas_reorder cimport Manner, arrange
from pysched.tables.target cimport JUMPS, LACKED, REORDER_MODE, UNKNOWN_ROW, Target
from pysched.timing.blame cimport Blame, Observation, close_hazard, observe, start_blame
from pysched.timing.control_cost cimport jump_cost
from pysched.timing.path cimport callee_runs_after
from pysched.timing.step cimport JUMP_WAIT, NO_WAIT, block_issue, forget, usual_timing

from functools import lru_cache

from pysched.analysis.causes import stall_wordings
from pysched.reader.read import read


def straight_line(Program program):
    """Return all instructions in the order of the text, with the timings for unknown operands."""
    cdef MachineCode code = MachineCode(program)
    cdef const Instruction *all = program.instructions
    cdef int32_t index
    arrange(program, Manner(2, False, NULL))  # as GNU as does
    for index in range(program.instruction_count):
        add_instruction(code, index, NONE, NONE)
        if all[index].flags & JUMPS and all[index].modes & REORDER_MODE:
            if not (index and all[index - 1].flags & SWAPPED):
                add_nops(code, program.target.delay_slots, index, NONE, NONE)
    for index in range(code.count):
        code.words[index].timing = usual_timing(program.target, &code.words[index])
    return code


cpdef MachineCode code_of(Graph graph, blocks):
    """Return the `blocks` as they are written, one after another."""
    cdef MachineCode code = MachineCode(graph.program, True)
    cdef const Block *block
    cdef BlockSpan span
    cdef int32_t number, entry, index
    code.graph = graph
    for number in blocks:
        block, span = &graph.blocks[number], BlockSpan(number, code.count, 0)
        for entry in range(0 if is_data(graph.program, block) else block.written_count):
            index = block.written[entry].instruction
            add_nops(code, block.written[entry].padding, index, number, entry)
            add_instruction(code, index, number, entry)
            if entry + 1 == block.written_count and index == block.jump:
                add_nops(code, graph.target.delay_slots, index, number, entry)
        span.end = code.count
        append(&code.spans, &code.span_count, &code.span_room, &span, sizeof(span))
    return code


cdef bint is_data(Program program, const Block *block) noexcept:
    """Data between instructions may be code in numbers, but a block of nothing else is a table."""
    cdef int32_t index, statement
    for index in range(block.written_count):
        statement = program.instructions[block.written[index].instruction].statement
        if program.statements[statement].kind == INSTRUCTION:
            return False
    return True


@lru_cache(maxsize=8)
def nop_of(Target target):
    return read(target, target.model.isa.syntax.nop.encode(), "<nop>")


cdef int add_instruction(MachineCode code, int32_t index, int32_t block, int32_t entry) except -1:
    code.add(&code.program.instructions[index], 0)
    return note_origin(code, WordOrigin(index, block, entry, False))


cdef int add_nops(
    MachineCode code, int count, int32_t near, int32_t block, int32_t entry
) except -1:
    for _ in range(count):
        nop = nop_of(code.target)
        code.add((<Program>nop).instructions, 0)
        note_origin(code, WordOrigin(near, block, entry, True))
    return 0


cdef inline int note_origin(MachineCode code, WordOrigin origin) except -1:
    while code.origin_count < code.count:
        append(&code.origins, &code.origin_count, &code.origin_room, &origin, sizeof(origin))
    return 0


cdef class MachineCode(Path):
    def __dealloc__(self):
        free(self.origins)
        free(self.spans)

    def location(self, int32_t word):
        return self.program.location(self.origins[word].instruction)

    def text(self, int32_t word):
        cdef int32_t index = self.origins[word].instruction
        cdef const Instruction *whole = &self.program.instructions[index]
        if self.origins[word].is_filler:
            return f"{self.target.model.isa.syntax.nop} <by the assembler>"
        text = self.program.source_text(index)
        if not (whole.part_count or is_raw_word(&self.program.statements[whole.statement])):
            return text
        nop, op = self.target.model.isa.syntax.nop, self.target.catalog.ops[self.words[word].row]
        return f"{nop if self.words[word].flags & IS_NOP else op and op.mnemonic} <{text}>"

    def block_spans(self):
        """Return each block's first word and the word after its last."""
        return {span.block: (span.first, span.end) for span in self.spans[:self.span_count]}

    def nops(self):
        cdef int32_t word, total = 0
        for word in range(self.count):
            total += self.words[word].flags & IS_NOP != 0
        return total

    def unknown(self):
        """Return the words that the processor does not have."""
        return [
            word for word in range(self.count)
            if self.words[word].row == UNKNOWN_ROW or self.words[word].flags & LACKED
        ]

    cdef void charge(self, const BlockSpan *span, int32_t successor) noexcept:
        """Let a block's jump cost what it does on the way to `successor`."""
        cdef const Block *block = &self.graph.blocks[span.block]
        if block.jump != NONE and span.end > span.first:
            self.penalties[span.end - 1] = jump_cost(
                self.target, &self.program.instructions[block.jump],
                successor != block.successor[NEXT], NONE != block.successor[TAKEN] <= span.block,
            )


# Issuing the words for a timeline: when each goes, and what held it up.

cdef enum:
    PADDED = -1  # as a cause: nops had to close the hazard that is its subject

cdef struct Reason:
    int32_t cause, subject
    int32_t row  # of the culprit, or NONE

cdef struct IssuedWord:
    int64_t cycle
    Reason reason
    int32_t stall, culprit
    int32_t hazard, hazard_culprit


@cython.final
@cython.no_gc
cdef class Progress:
    """The pipeline, on one way through the code."""

    cdef Blame blame
    cdef int32_t last  # the word that issued last

    cdef Progress copy(self):
        cdef Progress other = Progress.__new__(Progress)
        other.blame, other.last = self.blame, self.last
        return other


@cython.final
cdef class Timeline:
    """Call `branch_out` or `repeat` once, and then ask."""

    cdef MachineCode code
    cdef Target target
    cdef IssuedWord *issued  # by run and word
    cdef int32_t room
    cdef object wordings
    cdef readonly int runs, calls
    cdef readonly int64_t clock

    def __init__(self, MachineCode code):
        self.code, self.target = code, code.target
        self.wordings = stall_wordings(self.target)

    def __dealloc__(self):
        free(self.issued)

    def branch_out(self, dict came_from):
        """Issue each of a function's blocks once, after the block that it `came_from`.

        Return the cycles of a call, by the blocks' frequencies.
        """
        cdef const BlockSpan *spans = self.code.spans - self.code.spans[0].block
        cdef list ends = [None] * self.code.span_count, cycles = [0] * self.code.span_count
        cdef dict last_from = {before: after for after, before in came_from.items()}
        cdef int32_t first = self.code.spans[0].block, block, parent, word
        cdef double estimate = 0
        cdef Progress progress
        self.make_room(1)
        for after, before in came_from.items():
            block, self.clock = after, 0
            if before is None:
                progress = self.start()
            else:
                parent = before
                progress = ends[parent - first]
                if last_from[before] == after:
                    ends[parent - first] = None
                else:
                    progress = progress.copy()
                self.code.charge(&spans[parent], block)
            self.run(progress, spans[block].first, spans[block].end, False, self.issued)
            ends[block - first] = progress if after in last_from else None
            cycles[block - first] = self.clock
            estimate += self.clock * <double>self.code.graph.blocks[block].frequency
        self.clock = 0
        for block in range(first, first + self.code.span_count):
            for word in range(spans[block].first, spans[block].end):
                self.issued[word].cycle += self.clock
            self.clock += <int64_t>cycles[block - first]
        return estimate

    def repeat(self, int warm, int runs):
        """Time some `runs` of the code after `warm` others. Nops close each hazard."""
        cdef Progress progress = self.start()
        cdef int32_t index, count = self.code.count
        self.make_room(runs)
        for _ in range(warm):
            self.run(progress, 0, count, True, self.issued)
        self.clock = self.calls = 0
        for index in range(runs):
            self.run(progress, 0, count, True, self.issued + index * count)
        if self.issued[0].cycle < 0:  # it shares a cycle with the iteration before
            for index in range(count):
                self.issued[index].cycle += 1

    def causes(self):
        """Return the stall cycles of a mean run, by cause."""
        cdef NameTable places = NameTable()
        cdef const IssuedWord *word
        cdef int32_t index, place, room = 0, count = 0
        cdef IssuedWord *totals = NULL
        cdef dict found = {}
        try:
            for index in range(self.runs * self.code.count):
                word = &self.issued[index]
                if word.reason.cause != NO_WAIT:
                    place = places.find(Text(<const char *>&word.reason, sizeof(Reason)))
                    if place == NONE:
                        place = append(&totals, &count, &room, word, sizeof(IssuedWord))
                        places.put(Text(<const char *>&word.reason, sizeof(Reason)), place)
                        totals[place].cycle = 0
                    totals[place].cycle += word.stall
            for index in range(count):
                cause = self.wording(totals[index].reason)[2]
                found[cause] = found.get(cause, 0) + totals[index].cycle
        finally:
            free(totals)
        return {cause: cycles / <object>self.runs for cause, cycles in found.items()}

    def steps(self, place_of):
        """Return the first run."""
        from pysched.analysis.results import BrokenHazard, Stall, Step

        cdef const Instruction *word
        cdef const IssuedWord *issued
        cdef int32_t index
        steps = []
        for index in range(self.code.count):
            word, issued = &self.code.words[index], &self.issued[index]
            location, stall, hazard = self.code.location(index), None, None
            if issued.reason.cause != NO_WAIT:
                stall = Stall(issued.stall, *self.wording(issued.reason), step_of(issued.culprit))
            if issued.hazard != NONE:
                name = self.target.model.hazards[issued.hazard].name
                hazard = BrokenHazard(name, step_of(issued.hazard_culprit))
            steps.append(Step(
                location.line, place_of(location), self.code.text(index), issued.cycle,
                self.target.costs.timings[word.timing].latency, word.flags & IS_NOP != 0,
                "", 1.0, stall, hazard,
            ))
        return steps

    cdef int make_room(self, int runs) except -1:
        self.runs = runs
        return reserve(
            &self.issued, &self.room, <Py_ssize_t>runs * self.code.count, sizeof(IssuedWord)
        )

    cdef Progress start(self):
        cdef Progress progress = Progress.__new__(Progress)
        progress.last = NONE
        start_blame(self.target, &progress.blame)
        return progress

    cdef void run(
        self, Progress progress, int32_t first, int32_t end, bint pads, IssuedWord *issued
    ) noexcept:
        cdef Blame *blame = &progress.blame
        cdef const Instruction *word
        cdef const Observation *broken
        cdef Observation seen, closed
        cdef int32_t index, padding
        cdef int64_t previous
        cdef bint is_padded
        for index in range(first, end):
            word, previous = &self.code.words[index], blame.pipeline.cycle
            if progress.last != NONE:
                block_issue(&blame.pipeline, self.code.penalties[progress.last], JUMP_WAIT)
            is_padded = pads and blame.pipeline.open_count and close_hazard(
                self.target, blame, word, &closed
            )
            padding = blame.pipeline.cycle - previous
            observe(self.target, blame, word, index, &seen)
            broken = &closed if is_padded and self.code.follows_calls else &seen
            issued[index] = IssuedWord(
                self.clock - 1 + seen.cycle - previous,
                Reason(
                    seen.cause, seen.subject,
                    NONE if seen.culprit == NONE else self.code.words[seen.culprit].row,
                ),
                seen.stall + padding, seen.culprit, broken.hazard, broken.hazard_culprit,
            )
            if is_padded and seen.cause == NO_WAIT:
                issued[index].reason = Reason(PADDED, closed.hazard, NONE)
                issued[index].stall, issued[index].culprit = padding, closed.hazard_culprit
            self.clock += blame.pipeline.cycle - previous
            progress.last = index
            if callee_runs_after(self.code, index):
                forget(self.target, &blame.pipeline)
                self.calls += 1

    cdef tuple wording(self, Reason reason):
        if reason.cause != PADDED:
            return self.wordings[reason.cause, reason.subject, step_of(reason.row)]
        hazards = self.target.model.hazards
        name = "hazard" if reason.subject == NONE else hazards[reason.subject].name
        return "hazard", name, f"{name} nops"


cdef object step_of(int32_t tag):
    return None if tag == NONE else tag
