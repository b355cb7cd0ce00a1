"""Timing each instruction that the emulator executes, in a C hook.

An instruction is decoded when it is first met, into a Site, which also holds its counts. Memory
grows with the code that runs, and not with how long it runs.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int16_t, int32_t, int64_t, uint32_t, uint64_t, uint8_t, uintptr_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from pysched.base.registers cimport MAX_UNITS, NONE
from pysched.base.storage cimport Arena, NameTable, Text, append
from pysched.profiling.recorder cimport Recorder, record_fetch
from pysched.program.program cimport IS_NOP, Instruction
from pysched.reader.decoder cimport LONGEST_WORD, Decoder, decoder_for, destination_of
from pysched.tables.target cimport (
    CONDITIONAL, INDIRECT, JUMPS, LACKED, LOADS, STORES, UNKNOWN_ROW, MemoryRange, Row, Target,
    region_at, sign_extend,
)
from pysched.timing.blame cimport Blame, Observation, observe, start_blame
from pysched.timing.cache cimport HIT, CacheState, empty_cache
from pysched.timing.predictor cimport Charge, Predictor, fall_through
from pysched.timing.step cimport (
    BLOCK_WAIT, NO_WAIT, await_fetch, block_issue, has_variants, register_read, timing_for,
    usual_timing,
)

from pysched.profiling.interpreter import Decoded


cdef enum:
    STEPS_BETWEEN_REPORTS = 1 << 20

cdef enum EventKind:
    STALL, HAZARD, STACK_HAZARD, PENALTY

cdef enum Penalty:
    JUMP, MISPREDICTION, FETCH_MISS, DATA_MISS, SLOW_FETCH

PENALTIES = ("jump", "misprediction", "instruction miss", "data miss", "slow fetch")

cdef struct Event:  # one thing that went wrong at a site, however often
    EventKind kind
    int32_t cause, subject, culprit
    int64_t cycles, times
    Event *next

cdef struct Site:
    Instruction instruction
    uint64_t address
    const uint8_t *code  # in the emulator's memory
    uint32_t word        # what was there when it was decoded
    int32_t index
    int32_t base         # the register that holds its address, if it loads or stores
    bint varies          # its timing depends on its operands
    bint is_backward
    bint is_foreign      # to the emulator, so it has a substitute
    int16_t timing       # wherever its data lies
    const MemoryRange *memory  # that holds the instruction
    int64_t count, cycles, taken
    Event *events
    Site *successor      # the last time round

ctypedef int (*ReadRegister)(void *engine, int register, void *value) noexcept nogil
ctypedef int (*Stop)(void *engine) noexcept nogil


@cython.final
cdef class RunTracer:
    """Give the emulator `hook` for every instruction, with `address` as its user data.

    `locate` turns a program's address into the host's, and `report` is told of progress.
    """

    cdef Target target
    cdef Decoder decoder
    cdef Blame blame
    cdef Arena arena
    cdef NameTable by_address
    cdef Site **sites
    cdef int32_t site_count, site_room
    cdef Site *current
    cdef Site *branch       # a jump whose destination is not known yet
    cdef int64_t decided    # the count of instructions at which it will be
    cdef Predictor predictor
    cdef CacheState instruction_cache, data_cache
    cdef public Recorder recorder  # or None
    cdef int32_t charged    # the cycles before the next instruction that have their cause already
    cdef void *engine
    cdef ReadRegister read_register
    cdef Stop stop
    cdef int registers[MAX_UNITS]
    cdef uint64_t stack_start, stack_end, address_mask
    cdef int64_t limit, checkpoint
    cdef object locate, report, interpreter
    cdef dict substitutes  # by site
    cdef object sequel     # of the latest, if `has_sequel`
    cdef bint has_sequel
    cdef readonly int64_t instructions
    cdef readonly object failure  # the exception that stopped the emulator
    cdef readonly bint met_limit, met_stranger
    cdef bint is_stopped

    def __init__(self, Target target, machine, interpreter, int64_t limit, report):
        self.target, self.limit, self.report = target, limit, report
        self.arena, self.by_address = Arena(), NameTable()
        self.decoder = decoder_for(target, False, machine.variant)
        self.interpreter, self.substitutes = interpreter, {}
        self.locate = machine.locate
        self.engine = <void *><uintptr_t>machine.handle
        self.read_register = <ReadRegister><uintptr_t>machine.c_function("uc_reg_read")
        self.stop = <Stop><uintptr_t>machine.c_function("uc_emu_stop")
        for unit, register in enumerate(machine.register_ids):
            self.registers[unit] = register
        self.stack_start, self.stack_end = machine.stack
        self.address_mask = ~<uint64_t>0 >> (64 - target.bits)
        self.checkpoint = min(limit, STEPS_BETWEEN_REPORTS)
        self.predictor = Predictor(target)
        self.instruction_cache = empty_cache(&target.costs.instruction_cache)
        self.data_cache = empty_cache(&target.costs.data_cache)
        start_blame(target, &self.blame)

    def __dealloc__(self):
        free(self.sites)

    @property
    def hook(self):
        return <uintptr_t>on_instruction

    @property
    def address(self):
        return <uintptr_t><void *>self

    @property
    def last_address(self):
        """Where the latest instruction lies, or None before the first."""
        return self.current.address if self.current else None

    def counts(self):
        """Return (address, row, is a nop, executions, cycles, times taken) for each site."""
        return [
            (site.address, site.instruction.row, bool(site.instruction.flags & IS_NOP),
             site.count, site.cycles, site.taken)
            for site in self.sites[:self.site_count]
        ]

    def events(self):
        """Return the stalls, the hazards, the accesses below the stack pointer, and the penalties.

        Each is (site, culprit, cause, subject, times, cycles). A hazard's subject is its rule, and
        a penalty's an index of PENALTIES.
        """
        cdef const Event *event
        found = [], [], [], []  # by EventKind
        for index in range(self.site_count):
            event = self.sites[index].events
            while event:
                fields = index, event.culprit, event.cause, event.subject, event.times, event.cycles
                found[<int>event.kind].append(fields)
                event = event.next
        return found

    cdef void step(self, uint64_t address) noexcept nogil:
        cdef Site *site = self.current.successor if self.current else NULL
        cdef Observation issued
        if self.has_sequel:
            self.finish_substitute()
        if site == NULL or site.address != address or site.word != word_at(site.code):
            site = self.find(address)
            if site == NULL:
                return
            if self.current:
                self.current.successor = site
        self.current = site
        if site.instruction.row == UNKNOWN_ROW or site.instruction.flags & LACKED:
            self.met_stranger = True
            self.halt()
        elif self.instructions == self.checkpoint:
            self.pause()
        if self.is_stopped:
            return
        if self.branch and self.instructions == self.decided:
            self.resolve_jump(address)
        self.fetch(site)
        if self.recorder is not None:
            self.record(site)
        if site.varies:
            site.instruction.timing = site.timing = timing_for(
                self.target, &site.instruction, self.operand(site, 0), self.operand(site, 1)
            )
        if site.base != NONE:
            self.access(site)
        observe(self.target, &self.blame, &site.instruction, site.index, &issued)
        self.instructions += 1
        site.count += 1
        site.cycles += issued.elapsed - self.charged
        if issued.stall > self.charged:
            self.note(
                site, STALL, issued.cause, issued.subject, issued.culprit,
                issued.stall - self.charged,
            )
        self.charged = 0
        cdef int blocks = self.target.costs.timings[site.instruction.timing].blocks
        if blocks:
            self.charge(site, STALL, BLOCK_WAIT, NONE, blocks)
        if issued.hazard != NONE:
            self.note(site, HAZARD, NO_WAIT, issued.hazard, issued.hazard_culprit, 0)
        if site.is_foreign:
            self.substitute(site)
        if site.instruction.flags & JUMPS:
            self.branch, self.decided = site, self.instructions + self.target.delay_slots

    cdef void substitute(self, const Site *site) noexcept with gil:
        try:
            before, self.sequel = self.substitutes[site.index]
            self.has_sequel = self.sequel is not None
            before()
        except BaseException as error:
            self.fail(error)

    cdef void finish_substitute(self) noexcept with gil:
        self.has_sequel = False
        try:
            self.sequel()
        except BaseException as error:
            self.fail(error)

    cdef inline void charge(
        self, Site *site, EventKind kind, int cause, int subject, int cycles
    ) noexcept nogil:
        """Lay cycles for which the pipeline is blocked on their cause, not on what comes next."""
        self.note(site, kind, cause, subject, site.index, cycles)
        self.charged += cycles
        site.cycles += cycles

    cdef inline void penalise(self, Site *site, Penalty penalty, int cycles) noexcept nogil:
        block_issue(&self.blame.pipeline, cycles, BLOCK_WAIT)
        self.charge(site, PENALTY, NO_WAIT, penalty, cycles)

    cdef inline void resolve_jump(self, uint64_t address) noexcept nogil:
        cdef Site *site = self.branch
        cdef Charge cost
        site.taken += address != fall_through(self.target, &site.instruction, site.address)
        self.branch = NULL
        if self.target.costs.control.is_charged:
            cost = self.predictor.charge(&site.instruction, site.address, address, site.is_backward)
            if cost.cycles:
                self.penalise(site, MISPREDICTION if cost.is_mispredicted else JUMP, cost.cycles)

    cdef inline void fetch(self, Site *site) noexcept nogil:
        cdef int cycles = site.memory.fetch
        cdef Penalty penalty = SLOW_FETCH
        if self.instruction_cache is not None and is_cached(self.target, site.memory):
            cycles, penalty = self.instruction_cache.access(site.address, False), FETCH_MISS
            if cycles == HIT:
                return
            cycles += site.memory.fetch
        elif not cycles:
            return
        cycles += await_fetch(&self.blame.pipeline, cycles)
        self.charge(site, PENALTY, NO_WAIT, penalty, cycles)

    cdef inline void access(self, Site *site) noexcept nogil:
        cdef int position = self.target.rows[site.instruction.row].offset
        cdef int64_t offset = 0 if position == NONE else site.instruction.operand[position]
        cdef bint is_on_stack = site.base == self.target.abi.stack_pointer and offset >= 0
        if is_on_stack and not self.target.costs.region_count and self.data_cache is None:
            if self.recorder is None:
                return
        cdef uint64_t address = (self.value_of(site.base) + offset) & self.address_mask
        if not is_on_stack and self.is_below_stack_pointer(address):
            self.note(site, STACK_HAZARD, NO_WAIT, 0, NONE, 0)
        cdef int cycles = HIT, region = region_at(&self.target.costs, address)
        cdef const MemoryRange *memory = &self.target.costs.regions[region]
        cdef bint writes = site.instruction.flags & STORES != 0
        if self.target.costs.timings[site.timing].by_region != NONE:
            site.instruction.timing = self.target.costs.timings[site.timing].by_region + region
        if self.data_cache is not None and is_cached(self.target, memory):
            cycles = self.data_cache.access(address, writes)
            if cycles != HIT:
                self.penalise(site, DATA_MISS, cycles + memory.load)
        if self.recorder is None or site.base == self.target.abi.global_pointer:
            return  # small data cannot be moved out of that register's reach
        if is_on_stack or not self.recorder.touch_object(address, writes, cycles != HIT):
            if is_on_stack or address >= self.stack_pointer():
                self.recorder.touch_stack(address, writes, cycles != HIT)

    cdef inline void record(self, const Site *site) noexcept nogil:
        if record_fetch(self.recorder, site.address, site.instruction.size) and self.engine:
            self.recorder.enter(self.stack_pointer())

    cdef inline uint64_t stack_pointer(self) noexcept nogil:
        return self.value_of(self.target.abi.stack_pointer) & self.address_mask

    cdef void halt(self) noexcept nogil:
        self.is_stopped = True
        if self.engine:
            self.stop(self.engine)

    cdef void fail(self, error) noexcept:
        """No exception can pass through the emulator, so it is kept for the caller."""
        self.failure = error
        self.halt()

    cdef void pause(self) noexcept with gil:
        """Let Python see signals and progress, and stop at the limit."""
        try:
            PyErr_CheckSignals()
            if self.report is not None:
                self.report(self.instructions, self.blame.pipeline.cycle + 1)
        except BaseException as error:
            self.fail(error)
        self.checkpoint = min(self.limit, self.instructions + STEPS_BETWEEN_REPORTS)
        if self.instructions == self.limit:
            self.met_limit = True
            self.halt()

    cdef Site *find(self, uint64_t address) noexcept nogil:
        cdef int32_t index = self.by_address.find(key_of(&address))
        if index != NONE and self.sites[index].word == word_at(self.sites[index].code):
            return self.sites[index]
        with gil:
            try:
                return self.add_site(address)
            except BaseException as error:
                self.fail(error)
        return NULL

    cdef Site *add_site(self, uint64_t address) except NULL:
        """Code that has been overwritten gets a new site too."""
        cdef Site *site = <Site *>self.arena.take(sizeof(Site))
        site.address = address
        site.code = <const uint8_t *><uintptr_t>self.locate(address)
        site.word = word_at(site.code)
        self.decoder.decode(site.code, LONGEST_WORD, &site.instruction)
        cdef const Row *row = &self.target.rows[site.instruction.row]
        site.varies = has_variants(self.target, site.instruction.row)
        if site.varies and not self.engine:  # a path that was recorded elsewhere has no values
            site.varies = False
            site.instruction.timing = usual_timing(self.target, &site.instruction)
        site.base, site.timing = NONE, site.instruction.timing
        site.memory = &self.target.costs.regions[region_at(&self.target.costs, address)]
        if is_branch(&site.instruction):
            site.is_backward = (
                <uint64_t>destination_of(self.target, &site.instruction, address)
                & self.address_mask
            ) <= address
        if row.flags & (LOADS | STORES) and row.base != NONE and self.engine:
            site.base = site.instruction.operand[row.base]
        site.index = append(&self.sites, &self.site_count, &self.site_room, &site, sizeof(site))
        substitute = self.substitute_for(site) if self.engine else None
        site.is_foreign, self.substitutes[site.index] = substitute is not None, substitute
        self.by_address.put(key_of(&site.address), site.index)
        return site

    cdef substitute_for(self, const Site *site):
        cdef Instruction slot
        cdef int size = site.instruction.size
        word = decoded_at(self.target, &site.instruction, site.address)
        if not (self.target.delay_slots and site.instruction.flags & JUMPS):
            return self.interpreter.substitute(word)
        self.decoder.decode(site.code + size, LONGEST_WORD, &slot)
        following = decoded_at(self.target, &slot, site.address + size)
        return self.interpreter.substitute(word, following)

    cdef inline int64_t value_of(self, int unit) noexcept nogil:
        cdef uint64_t value = 0
        if unit != NONE and self.registers[unit] != NONE:
            self.read_register(self.engine, self.registers[unit], &value)
        return sign_extend(value, self.target.bits)

    cdef inline int64_t operand(self, const Site *site, int nth) noexcept nogil:
        return self.value_of(register_read(self.target, &site.instruction, nth))

    cdef bint is_below_stack_pointer(self, uint64_t address) noexcept nogil:
        """An interrupt may overwrite such memory at any time."""
        if not self.stack_start <= address < self.stack_end:
            return False
        return address < self.stack_pointer() <= self.stack_end

    cdef void note(
        self, Site *site, EventKind kind, int cause, int subject, int culprit, int cycles
    ) noexcept nogil:
        cdef Event *event = site.events
        while event and not (
            event.culprit == culprit and event.subject == subject
            and event.cause == cause and event.kind == kind
        ):
            event = event.next
        if event == NULL:
            with gil:
                try:
                    event = <Event *>self.arena.take(sizeof(Event))
                except MemoryError as error:
                    self.fail(error)
                    return
            event[0] = Event(kind, cause, subject, culprit, 0, 0, site.events)
            site.events = event
        event.cycles += cycles
        event.times += 1


cdef decoded_at(Target target, const Instruction *word, uint64_t address):
    cdef list operands = word.operand
    if word.flags & (JUMPS | INDIRECT) == JUMPS:
        operands[target.rows[word.row].destination] = destination_of(target, word, address)
    return Decoded(address, word.size, word.form, word.row, operands)


def branch_addresses(Decoder decoder, bytes code, uint64_t address):
    """Return where the conditional branches lie in `code`, which starts at `address`."""
    cdef Instruction instruction
    cdef const uint8_t *start = code
    cdef Py_ssize_t offset = 0
    found = []
    while offset < len(code):
        size = decoder.decode(start + offset, len(code) - offset, &instruction)
        if is_branch(&instruction):
            found.append(address + offset)
        offset += max(size, decoder.shortest)
    return found


cdef void on_instruction(void *engine, uint64_t address, uint32_t size, void *data) noexcept nogil:
    # The emulator finishes a delay slot after it is told to stop.
    if not (<RunTracer>data).is_stopped:
        (<RunTracer>data).step(address)


cdef inline bint is_cached(Target target, const MemoryRange *memory) noexcept nogil:
    return memory.cached or not target.costs.region_count


cdef inline bint is_branch(const Instruction *instruction) noexcept nogil:
    return instruction.flags & (JUMPS | CONDITIONAL) == JUMPS | CONDITIONAL


cdef inline uint32_t word_at(const uint8_t *code) noexcept nogil:
    cdef uint32_t word
    memcpy(&word, code, sizeof(word))
    return word


cdef inline Text key_of(const uint64_t *address) noexcept nogil:
    return Text(<const char *>address, sizeof(uint64_t))
