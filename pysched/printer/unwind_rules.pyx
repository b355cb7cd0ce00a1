"""Placing a block's `.cfi_*` directives in its new order; see unwind_rules.pxd."""

cimport cython
from libc.stdlib cimport free

from pysched.base.registers cimport NONE
from pysched.base.storage cimport append
from pysched.flow.graph cimport instruction_in
from pysched.program cimport program as p
from pysched.program.program cimport Instruction, Statement
from pysched.reader.unwind cimport (
    FRAME_RULE, POSITIONAL_RULE, SAVE_RULE, SNAPSHOT_RULE, RuleKind, makes_true, rule_kind,
)


@cython.final
cdef class FrameRules:
    def __init__(self, Graph graph, Lines lines):
        self.graph = graph
        self.lines = lines

    def __dealloc__(self):
        free(self.rules)

    cdef int32_t end_of_rules(self, const Block *block) noexcept nogil:
        """Return the statement after the last that may describe the block's instructions."""
        cdef int32_t index = block.last_statement + 1
        cdef const Statement *statement
        while index < self.graph.program.statement_count and self.graph.block_at[index] == NONE:
            statement = &self.graph.program.statements[index]
            if statement.kind == p.SECTION_CHANGE or (
                statement.kind == p.CALL_FRAME
                and rule_kind(self.graph.program, statement) == POSITIONAL_RULE
            ):
                break
            index += 1
        return index

    cdef int place_rules(self, const Block *block) except -1 nogil:
        cdef int32_t index, latest = 0, floor = 0, frame = 0
        cdef PlacedRule rule
        cdef RuleKind kind
        self.count = 0
        for index in range(block.first_statement, self.end_of_rules(block)):
            if self.graph.program.statements[index].kind != p.CALL_FRAME:
                continue
            kind = rule_kind(self.graph.program, &self.graph.program.statements[index])
            rule = PlacedRule(index, max(floor, position_of(self.graph, block, index, kind)))
            if kind == FRAME_RULE:
                rule.after = frame = max(frame, rule.after)
            elif kind == SNAPSHOT_RULE or kind == POSITIONAL_RULE:  # none may pass these
                rule.after = floor = max(latest, rule.after)
            latest = max(latest, rule.after)
            append(&self.rules, &self.count, &self.room, &rule, sizeof(PlacedRule))
        return 0

    cdef int write_rules(self, int32_t after) except -1 nogil:
        cdef int32_t index
        for index in range(self.count):
            if self.rules[index].after == after:
                self.lines.statement(self.rules[index].statement)
        return 0


cdef int32_t position_of(
    Graph graph, const Block *block, int32_t rule, RuleKind kind
) noexcept nogil:
    """Return how many entries must come before the directive at statement `rule`."""
    cdef const Statement *statement = &graph.program.statements[rule]
    cdef const Instruction *instruction
    cdef int32_t index, before = 0, ahead = NONE
    for index in range(block.count if kind != SNAPSHOT_RULE else 0):
        instruction = instruction_in(graph, block, index)
        if kind == POSITIONAL_RULE:
            before = index + 1 if block.first_statement <= instruction.statement < rule else before
        elif (
            not instruction.flags & p.IS_COPY
            and makes_true(graph.program, statement, kind, instruction)
        ):
            if block.first_statement <= instruction.statement < rule:
                before = index + 1 if kind != SAVE_RULE or before == 0 else before
            elif ahead == NONE and instruction.statement == block.last_statement:
                ahead = index + 1  # GCC describes a call's slot before the call
    return before if before or ahead == NONE else ahead
