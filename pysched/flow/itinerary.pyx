"""A function's instructions in one plain form, whether they come from source or from a profile.

Each is `(kind, what, constants, goal)`. `what` is its row; for a BRANCH, the lower of its own and
the opposite one, and `constants` tells whether it is that opposite. `goal` is a position in the
list, or None. A delay slot comes before its jump.
"""

from libc.stdint cimport int32_t, uint8_t

from pysched.base.registers cimport NONE
from pysched.base.storage cimport decoded
from pysched.flow.graph cimport TAKEN, Block, Function, Graph, instruction_in, jump_index
from pysched.program cimport program as p
from pysched.program.instructions cimport rule_of
from pysched.program.program cimport Instruction, parts_of, word_count
from pysched.reader.decoder cimport Decoder, decoder_for, destination_of
from pysched.reader.scanner cimport after, first_word, starts_with
from pysched.tables cimport target as t
from pysched.tables.target cimport Target

IDLE, WORK, ACCESS, BRANCH, JUMP, EXIT = range(6)


cdef tuple described(Target target, const Instruction *word, bint has_symbol, goal):
    cdef int32_t position, row = word.row, opposite = target.rows[row].opposite
    if word.flags & t.JUMPS and word.flags & t.CONDITIONAL:
        is_opposite = NONE != opposite < row
        return BRANCH, opposite if is_opposite else row, is_opposite, goal
    if word.flags & t.CALLS:  # the linker may choose its form
        return WORK, NONE, None, None
    if word.flags & t.JUMPS:
        return EXIT if goal is None else JUMP, NONE, None, goal
    if word.flags & p.IS_NOP or row == t.UNKNOWN_ROW:
        return IDLE, NONE, None, None
    constants = None if has_symbol else tuple([
        word.operand[position]
        for position in range(target.forms[target.rows[row].form].operand_count)
        if rule_of(target, row, position).kind == t.IMMEDIATE_OPERAND
    ])
    return ACCESS if word.flags & (t.LOADS | t.STORES) else WORK, row, constants, None


def source_itinerary(Graph graph, int32_t number):
    """It has one BRANCH for each block that ends in one. Call this before any pass."""
    cdef const Function *function = &graph.functions[number]
    cdef const Block *block
    cdef const Instruction *instruction
    cdef const Instruction *part
    cdef int32_t index, position, word
    steps, starts = [], {}
    for index in range(function.first_block, function.end_block):
        block, starts[index] = &graph.blocks[index], len(steps)
        for position in range(block.count):
            instruction = instruction_in(graph, block, position)
            for word in range(word_count(instruction)):
                part = &parts_of(graph.program, instruction)[word]
                if not part.flags & t.JUMPS:
                    steps.append(described(graph.target, part, part.reference != NONE, None))
        if block.jump != NONE:
            index = block.successor[TAKEN]
            steps.append(described(
                graph.target, instruction_in(graph, block, jump_index(block)), True,
                index if function.first_block <= index < function.end_block else None,
            ))
    return [(kind, what, constants, starts.get(goal)) for kind, what, constants, goal in steps]


def code_itinerary(Target target, bytes code, address):
    """Return that of the machine code of a function that lies at `address`."""
    cdef Instruction word
    cdef const uint8_t *start = code
    cdef Py_ssize_t size, offset = 0
    cdef Decoder decoder = decoder_for(target)
    cdef bint is_slot = False
    steps, starts = [], {}
    while offset < len(code):
        size = decoder.decode(start + offset, len(code) - offset, &word)
        goal = None
        if word.flags & (t.JUMPS | t.INDIRECT) == t.JUMPS:
            goal = destination_of(target, &word, address % 2**62 + offset) - address % 2**62
            goal = goal if 0 <= goal < len(code) else None
        starts[offset] = len(steps)
        step = described(target, &word, False, goal)
        steps.insert(len(steps) - (is_slot and not word.flags & t.JUMPS), step)
        is_slot = target.delay_slots and word.flags & t.JUMPS
        offset += max(size, decoder.shortest)
    return [(kind, what, constants, starts.get(goal)) for kind, what, constants, goal in steps]


def source_file(Graph graph):
    """Return the name that the object's symbol table will give its file, or the empty string."""
    cdef const p.Statement *statement
    cdef int32_t index
    for index in range(graph.program.statement_count):
        statement = &graph.program.statements[index]
        if statement.kind == p.NOTE and starts_with(statement.text, ".file"):
            if starts_with(after(statement.text, first_word(statement.text)), '"'):
                return decoded(statement.text).split('"')[1]
    return ""
