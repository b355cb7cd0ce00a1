"""Timing a program as one straight line that repeats, as llvm-mca does."""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t
from libc.stdlib cimport free, malloc

from pysched.asm.reorder cimport follow_assembler
from pysched.program.program cimport SWAPPED, Instruction, Program, parts_of, word_count
from pysched.tables.target cimport JUMPS, REORDER_MODE
from pysched.timing.step cimport Pipeline, issue_line, start_pipeline, usual_timing

from pysched.asm.reader import read


cdef enum:
    STEPS_BETWEEN_SIGNALS = 1 << 22


def total_cycles(Program program, int64_t iterations):
    """Return the cycles until the last result of `iterations` passes is written, plus one.

    Jumps are not followed, operands have their usual timing, and nops close any hazard and
    fill the delay slots that the assembler would.
    """
    cdef Pipeline pipeline
    cdef int64_t batch, finish = -1
    cdef int count
    cdef size_t room = 2 * program.instruction_count + 1
    for count in range(program.instruction_count):
        room += program.instructions[count].part_count
    cdef Program filler = None
    if program.target.delay_slots:
        follow_assembler(program)
        filler = read(program.target, program.target.model.isa.syntax.nop.encode(), "<nop>")
    cdef Instruction *line = <Instruction *>malloc(room * sizeof(Instruction))
    if line == NULL:
        raise MemoryError
    try:
        count = flatten(program, NULL if filler is None else filler.instructions, line)
        start_pipeline(program.target, &pipeline)
        while count and iterations > 0:
            batch = min(iterations, STEPS_BETWEEN_SIGNALS // count + 1)
            with nogil:
                finish = max(finish, issue_line(program.target, &pipeline, line, count, batch))
            iterations -= batch
            PyErr_CheckSignals()
    finally:
        free(line)
    return finish + 1


cdef int flatten(Program program, const Instruction *nop, Instruction *line) noexcept nogil:
    cdef const Instruction *instruction
    cdef int index, part, count = 0
    for index in range(program.instruction_count):
        instruction = &program.instructions[index]
        for part in range(word_count(instruction)):
            line[count] = parts_of(program, instruction)[part]
            line[count].timing = usual_timing(program.target, line[count].row)
            count += 1
        if nop != NULL and instruction.flags & JUMPS and instruction.modes & REORDER_MODE:
            if not (index and program.instructions[index - 1].flags & SWAPPED):
                line[count] = nop[0]
                count += 1
    return count
