"""The cycles, dependences and pressure of a run of machine instructions; see path.pxd."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memset

from pysched.base.registers cimport (
    MAX_UNITS, NONE, RegisterSet, count_trailing_zeros, has, is_empty, pop_unit,
)
from pysched.base.storage cimport append, decoded, reserve
from pysched.program.program cimport IS_NOP, parts_of, word_count
from pysched.tables.target cimport JUMPS, LOADS, MAX_OPERANDS, STORES, Row, Timing
from pysched.timing.step cimport (
    JUMP_WAIT, REPLAY_MEMORY, Scoreboard, block_issue, earliest, forget, hazard_gap, issue_at,
    issue_line, issue_nops, nops_needed, start_pipeline,
)


cdef enum:
    MOST_ITERATIONS = 64  # a loop that has not repeated by then is timed by its last `AVERAGED`
    AVERAGED = 48
    STEPS_BETWEEN_SIGNALS = 1 << 22


cdef class Path:
    """A dependence is (source, reader, register or None for memory, latency, iterations apart)."""

    def __init__(self, Program program, bint follows_calls=False):
        self.program, self.target, self.follows_calls = program, program.target, follows_calls

    def __dealloc__(self):
        free(self.words)
        free(self.penalties)

    def __len__(self):
        return self.count

    cdef int add(self, const Instruction *instruction, int padding) except -1 nogil:
        """Add its words, after `padding` nops that take an issue slot each and nothing else."""
        cdef const Instruction *parts = parts_of(self.program, instruction)
        cdef int part
        for part in range(word_count(instruction)):
            append(&self.words, &self.count, &self.room, &parts[part], sizeof(Instruction))
            self.words[self.count - 1].padding = 0 if part else padding
            reserve(&self.penalties, &self.penalty_room, self.count, sizeof(uint8_t))
            self.penalties[self.count - 1] = 0
        return 0

    cdef double time_loop(self) noexcept nogil:
        """Return the cycles of an iteration in the steady state, with nops to close any hazard.

        Iterations are issued until one leaves the pipeline as an earlier one did.
        """
        cdef Scoreboard pipeline
        cdef uint64_t states[MOST_ITERATIONS]
        cdef int64_t ends[MOST_ITERATIONS]
        cdef int64_t clock = 0
        cdef int now, then
        start_pipeline(self.target, &pipeline)
        for now in range(MOST_ITERATIONS):
            states[now] = iterate(self, &pipeline, &clock)
            ends[now] = clock
            for then in range(now):
                if states[then] == states[now]:
                    return <double>(clock - ends[then]) / (now - then)
        return <double>(clock - ends[MOST_ITERATIONS - 1 - AVERAGED]) / <int>AVERAGED

    def steady_cycles(self):
        return self.time_loop()

    def total_cycles(self, int64_t iterations):
        """Return the cycles until the last result is written, plus one, as llvm-mca does."""
        cdef Scoreboard pipeline
        cdef int64_t batch, last, finish = -1
        start_pipeline(self.target, &pipeline)
        while self.count and iterations > 0:
            batch = min(iterations, STEPS_BETWEEN_SIGNALS // self.count + 1)
            with nogil:
                last = issue_line(self.target, &pipeline, self.words, self.count, batch)
            finish, iterations = max(finish, last), iterations - batch
            PyErr_CheckSignals()
        return finish + 1

    def pressure(self):
        """Return the cycles for which each unit of a resource is busy, if rivals share evenly."""
        names = self.target.catalog.instances
        slots, held = holds_of(self, 0)
        busy = {"issue": slots} | dict.fromkeys(names, 0.0)
        for units, cycles in held.items():
            for unit, name in enumerate(names):
                busy[name] += (units >> unit & 1) * cycles / names.count(name)
        return busy

    def resource_bound(self):
        """Return the cycles for which the busiest resource is held, without nops, and its name."""
        names = self.target.catalog.instances
        slots, held = holds_of(self, IS_NOP)
        bounds = [(cycles, names[count_trailing_zeros(units)]) for units, cycles in held.items()]
        return max([(slots, "issue"), *bounds], key=lambda bound: bound[0])

    def dependences(self, bint repeats):
        """Return one for each value that is read, in the order of the readers."""
        producers = Producers(self)
        if repeats:
            producers.follow(0, self.count)
        return producers.follow(0, self.count, repeats)

    def overwrites(self):
        """A register that no operand names cannot be renamed, so a write waits for its reader."""
        cdef const Instruction *word
        cdef RegisterSet units
        cdef int32_t tag, index, reader
        cdef int rule, gap
        readers, found = {}, []
        for tag in range(2 * self.count):
            index = tag % self.count
            word = &self.words[index]
            units = word.uses
            while not is_empty(units):
                readers[pop_unit(&units)] = index
            units = self.target.rows[word.row].fixed_defs
            while tag >= self.count and not word.flags & JUMPS and not is_empty(units):
                unit = pop_unit(&units)
                reader = readers.get(unit, index)
                if reader != index:
                    gap = hazard_gap(self.target, &self.words[reader], word, &rule)
                    cycles = (gap + 1) // self.target.costs.issue_width
                    found.append((reader, index, unit, cycles, int(reader > index)))
        return found


cdef inline uint64_t mixed(uint64_t hashed, uint64_t value) noexcept nogil:
    hashed = (hashed ^ value) * 0x9E3779B97F4A7C15ULL
    return hashed ^ hashed >> 32


cdef uint64_t iterate(Path path, Scoreboard *pipeline, int64_t *clock) noexcept nogil:
    """Issue the words once, and return a hash of all that can hold up the next iteration.

    How far each word is from the last fixes what it leaves in flight. Only the choices among units
    and the replays can go back further.
    """
    cdef const Instruction *word
    cdef uint64_t state = 1
    cdef int64_t previous
    cdef int index, age, nops
    for index in range(path.count):
        word, previous = &path.words[index], pipeline.cycle
        nops = max(word.padding, nops_needed(path.target, pipeline, word))
        issue_nops(path.target, pipeline, nops)
        issue_at(path.target, pipeline, word, earliest(path.target, pipeline, word))
        clock[0] += pipeline.cycle - previous
        if index:
            state = mixed(state, (pipeline.cycle - previous) << 8 | nops)
        block_issue(pipeline, path.penalties[index], JUMP_WAIT)
        if callee_runs_after(path, index):
            forget(path.target, pipeline)
    for index in range(path.target.costs.rival_units):
        if pipeline.free[index]:  # it has been used
            state = mixed(state + index, pipeline.free[index] - pipeline.cycle)
    for index in range(path.target.costs.rules.rotation_count):
        state = mixed(state, pipeline.rules.rotations[index].due)
        state = mixed(state, pipeline.rules.rotations[index].skipped)
    for index in range(path.target.costs.rules.replay_count):
        for age in range(REPLAY_MEMORY):
            previous = pipeline.cycle - pipeline.rules.triggers[index][age].cycle
            state = mixed(state, min(previous, path.target.costs.rules.replays[index].furthest + 1))
    return mixed(state, pipeline.slots_used)


cdef tuple holds_of(Path path, uint64_t skipped_flags):
    """Return the cycles that each issue slot is taken, and each unit of each set of rivals."""
    cdef const Timing *timing
    cdef int index, hold
    cdef double slots = 0
    held = {}
    for index in range(path.count):
        if not path.words[index].flags & skipped_flags:
            timing = &path.target.costs.timings[path.words[index].timing]
            slots += timing.micro_ops + timing.blocks * path.target.costs.issue_width
            for hold in range(timing.hold_count):
                units = timing.instances[hold]
                held[units] = held.get(units, 0) + timing.release[hold] - timing.acquire[hold]
    held = {units: cycles / (<object>units).bit_count() for units, cycles in held.items()}
    return slots / path.target.costs.issue_width, held


cdef int read_latency(
    Target target, const Instruction *writer, const Instruction *reader, int unit
) noexcept nogil:
    """Return the cycles that must pass from the one's issue until the other can read `unit`."""
    cdef const Row *row = &target.rows[reader.row]
    cdef int position, advance, cycles = 0, latency = target.costs.timings[writer.timing].latency
    cdef int write = target.rows[writer.row].write
    if not target.costs.has_advances or reader.part_count or has(&row.fixed_uses, unit):
        return latency
    for position in range(MAX_OPERANDS):
        if row.inputs >> position & 1 and reader.operand[position] == unit:
            advance = target.costs.advances[row.read[position] * target.costs.write_count + write]
            cycles = max(cycles, latency - advance)
    return cycles


@cython.final
cdef class Producers:
    """The last word to write each register and address, as `iteration * len(path) + word`."""

    cdef Path path
    cdef int32_t writers[MAX_UNITS]
    cdef dict stores
    cdef dict sums  # by writer: the pointer that an addition of a constant gave

    def __init__(self, Path path):
        self.path, self.stores, self.sums = path, {}, {}
        memset(self.writers, NONE, sizeof(self.writers))

    def copy(self):
        cdef Producers other = Producers(self.path)
        other.writers, other.stores, other.sums = self.writers, dict(self.stores), self.sums
        return other

    def follow(self, int32_t first, int32_t end, int32_t iteration=0):
        """Go past the words from `first` up to `end`, and return their dependences."""
        cdef const Instruction *word
        cdef RegisterSet units
        cdef int32_t index, unit, source, count = self.path.count
        found = []
        for index in range(first, end):
            word = &self.path.words[index]
            units = word.uses
            while not is_empty(units):
                unit = pop_unit(&units)
                source = self.writers[unit]
                if source != NONE:
                    cycles = read_latency(
                        self.path.target, &self.path.words[source % count], word, unit
                    )
                    found.append((source % count, index, unit, cycles, iteration - source // count))
            address = self.address_of(word)
            if word.flags & LOADS and address is not None and address in self.stores:
                source = self.stores[address]
                found.append((source % count, index, None, 1, iteration - source // count))
            self.note(word, address, iteration * count + index)
            if callee_runs_after(self.path, index):
                self.sign(self.path.target.abi.clobbered, NONE)
                self.stores.clear()
        return found

    cdef int note(self, const Instruction *word, address, int32_t tag) except -1:
        cdef const Row *row = &self.path.target.rows[word.row]
        if word.flags & STORES:
            self.stores[address] = tag
        elif row.addend != NONE and word.reference == NONE:
            origin, distance = self.pointer_in(word.operand[row.augend])
            self.sums[tag] = origin, distance + word.operand[row.addend]
        self.sign(word.defs, tag)
        return 0

    cdef void sign(self, RegisterSet units, int32_t tag) noexcept:
        while not is_empty(units):
            self.writers[pop_unit(&units)] = tag

    cdef object address_of(self, const Instruction *word):
        """Return something that is equal for two accesses only if their addresses are."""
        cdef const Row *row = &self.path.target.rows[word.row]
        if row.base == NONE or row.offset == NONE or not row.access_is_exact:
            return None
        origin, distance = self.pointer_in(word.operand[row.base])
        if word.reference == NONE:
            return origin, distance + word.operand[row.offset]
        return origin, distance, decoded(self.path.program.references[word.reference].text)

    cdef tuple pointer_in(self, int unit):
        """Return a register's value, as an earlier value and the distance from that."""
        return self.sums.get(self.writers[unit]) or ((unit, self.writers[unit]), 0)
