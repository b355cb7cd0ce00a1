"""Timing a program as one straight line that repeats, as llvm-mca does."""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t
from libc.stdlib cimport free, malloc

from pysched._pipeline cimport (
    Pipeline, earliest, issue_at, issue_nops, nops_needed, start_pipeline, usual_timing,
)
from pysched.program.program cimport Instruction, Program, parts_of, word_count
from pysched.tables.target cimport Target


cdef enum:
    STEPS_BETWEEN_SIGNALS = 1 << 22


def total_cycles(Program program, int64_t iterations):
    """Return the cycles until the last result of `iterations` passes is written, plus one.

    Jumps are not followed, operands have their usual timing, and nops close any hazard.
    """
    cdef Pipeline pipeline
    cdef int64_t batch, finish = -1
    cdef int count = sum(
        [word_count(&program.instructions[index]) for index in range(program.instruction_count)]
    )
    cdef Instruction *line = <Instruction *>malloc((count + 1) * sizeof(Instruction))
    if line == NULL:
        raise MemoryError
    try:
        flatten(program, line)
        start_pipeline(program.target, &pipeline)
        while count and iterations > 0:
            batch = min(iterations, STEPS_BETWEEN_SIGNALS // count + 1)
            with nogil:
                finish = repeat(program.target, &pipeline, line, count, batch, finish)
            iterations -= batch
            PyErr_CheckSignals()
    finally:
        free(line)
    return finish + 1


cdef void flatten(Program program, Instruction *line) noexcept nogil:
    cdef int index, part
    for index in range(program.instruction_count):
        for part in range(word_count(&program.instructions[index])):
            line[0] = parts_of(program, &program.instructions[index])[part]
            line.timing = usual_timing(program.target, line.row)
            line += 1


cdef int64_t repeat(
    Target target, Pipeline *pipeline, const Instruction *line, int count, int64_t times,
    int64_t finish,
) noexcept nogil:
    cdef int64_t cycle
    cdef int index
    for _ in range(times):
        for index in range(count):
            if pipeline.open_count:
                issue_nops(target, pipeline, nops_needed(target, pipeline, &line[index]))
            cycle = earliest(target, pipeline, &line[index])
            issue_at(target, pipeline, &line[index], cycle)
            finish = max(finish, cycle + target.costs.timings[line[index].timing].latency)
    return finish
