"""Recording in a Graph what the user has promised about registers and memory."""

from libc.stdint cimport int32_t

from pysched.base.registers cimport NONE, RegisterSet, set_from_mask, unite, without
from pysched.base.storage cimport Text, decoded, text_between
from pysched.flow.graph cimport LEFT_ALONE, VERBATIM, Function, Graph, MemoryModel, instruction_in
from pysched.program.program cimport DROPPED, Instruction, Program, Statement
from pysched.reader.scanner cimport contains, end_of
from pysched.tables.target cimport BARRIER, PINNED

from pysched.base.substrings import mentions


def pragma_comments(Program program):
    """Return each statement whose comment has `pysched:` in it, with the text after that."""
    cdef const Statement *statement
    cdef Text comment
    cdef int32_t index
    found = []
    if len(program.files) == 1 and not mentions(program.source, b"pysched:"):
        return found
    for index in range(program.statement_count):
        statement = &program.statements[index]
        comment = statement.raw
        if statement.text.length and comment.start <= statement.text.start < end_of(comment):
            comment = text_between(end_of(statement.text), end_of(comment))
        if contains(comment, "pysched:"):
            before, _, words = decoded(comment).partition("pysched:")
            if len(before.split()) == 1:  # only the comment's own mark
                found.append((index, words.strip().removesuffix("*/")))
    return found


def pin_statements(Graph graph, int first, int end):
    """Make barriers of the instructions from statement `first` up to `end`, in one function."""
    cdef int32_t index, function = NONE
    for index in range(first, min(end, graph.program.statement_count)):
        if graph.instruction_at[index] == NONE:
            continue
        if function not in (NONE, graph.blocks[graph.block_at[index]].function):
            break
        function = graph.blocks[graph.block_at[index]].function
        pin(&graph.program.instructions[graph.instruction_at[index]])


def instruction_from(Graph graph, int statement):
    """Return the first instruction from `statement` on, or None."""
    for statement in range(statement, graph.program.statement_count):
        if graph.instruction_at[statement] != NONE:
            return graph.instruction_at[statement]


def freeze_function(Graph graph, int function):
    """Its meant hazard may read a value that looks dead, so it is taken to read every register."""
    cdef const Function *entry = &graph.functions[function]
    cdef int32_t index, position
    graph.confine(function, VERBATIM, "a hazard in it is meant")
    for index in range(entry.first_block, entry.end_block):
        for position in range(graph.blocks[index].count):
            pin(instruction_in(graph, &graph.blocks[index], position))


def leave_unproved(Graph graph, statements):
    """Only close the hazards of the functions at these statements, or with None, of all."""
    if statements is None:
        functions = range(graph.function_count)
    else:
        functions = {graph.function_of(each) for each in statements} - {None}
    for function in functions:
        graph.confine(function, LEFT_ALONE, "its schedule was not proved")


cdef inline void pin(Instruction *instruction) noexcept:
    instruction.flags = instruction.flags & ~DROPPED | BARRIER | PINNED


def promise(Graph graph, function, bint abi, scratch, reserved, int memory):
    """Add promises to one function, or with None to all. A `memory` of -1 changes nothing."""
    cdef RegisterSet more_scratch = set_from_mask(scratch), more_reserved = set_from_mask(reserved)
    cdef int32_t index, first = function or 0
    cdef Function *entry
    for index in range(first, graph.function_count if function is None else first + 1):
        entry = &graph.functions[index]
        entry.follows_abi |= abi
        entry.reserved = unite(entry.reserved, more_reserved)
        entry.scratch = without(
            unite(entry.scratch, more_scratch), unite(entry.reserved, graph.target.abi.reserved)
        )
        entry.memory = entry.memory if memory < 0 else <MemoryModel>memory
