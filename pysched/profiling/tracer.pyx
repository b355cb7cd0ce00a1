"""Timing each instruction that the emulator executes, in a C hook.

An instruction is decoded when it is first met, into a Site, which also holds its counts. Memory
grows with the code that runs, and not with how long it runs.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t, uint8_t, uintptr_t
from libc.string cimport memcpy

from pysched.base.registers cimport MAX_UNITS, NONE
from pysched.base.storage cimport NameTable, Text, append
from pysched.profiling.ledger cimport (
    DATA_MISS, FETCH_MISS, ISSUE, JUMP, MISPREDICTION, SLOW_FETCH, STACK_HAZARD, Event, Ledger,
    Site, enter,
)
from pysched.profiling.recorder cimport Recorder, record_fetch
from pysched.program.program cimport IS_NOP, Instruction
from pysched.reader.decoder cimport LONGEST_WORD, Decoder, decoder_for, destination_of
from pysched.tables.target cimport (
    CONDITIONAL, INDIRECT, JUMPS, LACKED, LOADS, STORES, MemoryRange, Row, Target, region_at,
    sign_extend,
)
from pysched.timing.cache cimport HIT, CacheState, empty_cache, is_newest
from pysched.timing.predictor cimport Charge, Predictor, fall_through
from pysched.timing.step cimport NO_WAIT, has_variants, register_read, timing_for, usual_timing

from pysched.profiling.interpreter import Decoded


cdef enum:
    STEPS_BETWEEN_REPORTS = 1 << 20
    PAGE = 1024  # none is smaller

PENALTIES = ("jump", "misprediction", "instruction miss", "data miss", "slow fetch")
# The ledger's bytes for remembering stretches, and how many it lets pass first: see ledger.pxd.
MEMORY, PATIENCE = 16 << 20, 1000

ctypedef int (*ReadRegister)(void *engine, int register, void *value) noexcept nogil
ctypedef int (*StopEmulator)(void *engine) noexcept nogil


@cython.final
cdef class RunTracer:
    """Give the emulator `hook` for every instruction, with `address` as its user data.

    `locate` turns a program's address into the host's, and `report` is told of progress.
    """

    cdef Target target
    cdef Decoder decoder
    cdef Ledger ledger
    cdef NameTable by_address
    cdef Site *current
    cdef Site *branch       # a jump whose destination is not known yet
    cdef int64_t decided    # the count of instructions at which it will be
    cdef Predictor predictor
    cdef CacheState instruction_cache, data_cache
    cdef public Recorder recorder  # or None
    cdef void *engine
    cdef ReadRegister read_register
    cdef StopEmulator stop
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
        self.ledger, self.by_address = Ledger(target, MEMORY, PATIENCE), NameTable()
        self.decoder = decoder_for(target, False, machine.variant)
        self.interpreter, self.substitutes = interpreter, {}
        self.locate = machine.locate
        self.engine = <void *><uintptr_t>machine.handle
        self.read_register = <ReadRegister><uintptr_t>machine.c_function("uc_reg_read")
        self.stop = <StopEmulator><uintptr_t>machine.c_function("uc_emu_stop")
        for unit, register in enumerate(machine.register_ids):
            self.registers[unit] = register
        self.stack_start, self.stack_end = machine.stack
        self.address_mask = ~<uint64_t>0 >> (64 - target.bits)
        self.checkpoint = min(limit, STEPS_BETWEEN_REPORTS)
        self.predictor = Predictor(target)
        self.instruction_cache = empty_cache(&target.costs.instruction_cache)
        self.data_cache = empty_cache(&target.costs.data_cache)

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
        self.close()
        return [
            (site.address, site.instruction.row, bool(site.instruction.flags & IS_NOP),
             site.count, site.cycles, site.taken)
            for site in self.ledger.sites[:self.ledger.site_count]
        ]

    def events(self):
        """Return the stalls, the hazards, the accesses below the stack pointer, and the penalties.

        Each is (site, culprit, cause, subject, times, cycles). A hazard's subject is its rule, and
        a penalty's an index of PENALTIES.
        """
        cdef const Event *event
        found = [], [], [], []  # by EventKind
        self.close()
        for index in range(self.ledger.site_count):
            event = self.ledger.sites[index].events
            while event:
                fields = index, event.culprit, event.cause, event.subject, event.times, event.cycles
                found[<int>event.kind].append(fields)
                event = event.next
        return found

    cdef int close(self) except -1:
        self.ledger.close()
        if self.ledger.is_out_of_memory:
            raise MemoryError
        return 0

    cdef inline void step(self, uint64_t address) noexcept nogil:
        cdef Site *site = self.current.successor if self.current else NULL
        if self.has_sequel:
            self.finish_substitute()
        if site == NULL or site.address != address or site.word != word_at(site.code):
            site = self.find(address)
            if site == NULL:
                return
            if self.current:
                self.current.successor = site
        self.current = site
        if site.flags & LACKED:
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
            site.timing = timing_for(
                self.target, &site.instruction, self.operand(site, 0), self.operand(site, 1)
            )
        enter(self.ledger, site, ISSUE, site.timing if site.base == NONE else self.access(site))
        self.instructions += 1
        if site.is_foreign:
            self.substitute(site)
        if site.flags & JUMPS:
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

    cdef inline void resolve_jump(self, uint64_t address) noexcept nogil:
        cdef Site *site = self.branch
        cdef Charge cost
        cdef bint is_taken = address != fall_through(self.target, &site.instruction, site.address)
        site.taken += is_taken
        self.branch = NULL
        if is_taken:
            self.ledger.end_stretch()
        if self.target.costs.control.is_charged:
            cost = self.predictor.charge(&site.instruction, site.address, address, site.is_backward)
            if cost.cycles:
                enter(
                    self.ledger, site, MISPREDICTION if cost.is_mispredicted else JUMP, cost.cycles
                )

    cdef inline void fetch(self, Site *site) noexcept nogil:
        cdef int cycles
        if self.instruction_cache is None or not is_cached(self.target, site.memory):
            if site.memory.fetch:
                enter(self.ledger, site, SLOW_FETCH, site.memory.fetch)
        elif not is_newest(self.instruction_cache, site.address):
            cycles = self.instruction_cache.access(site.address, False)
            if cycles != HIT:
                enter(self.ledger, site, FETCH_MISS, cycles + site.memory.fetch)

    cdef inline int access(self, Site *site) noexcept nogil:
        """Return the instruction's timing, for the place where its data lies."""
        cdef bint is_on_stack = site.base == self.target.abi.stack_pointer and site.offset >= 0
        if is_on_stack and not self.target.costs.region_count and self.data_cache is None:
            if self.recorder is None:
                return site.timing
        cdef uint64_t address = (self.value_of(site.base) + site.offset) & self.address_mask
        if not is_on_stack and self.is_below_stack_pointer(address):
            self.ledger.note(site, STACK_HAZARD, NO_WAIT, 0, NONE, 0, 1)
        cdef int cycles = HIT, region = region_at(&self.target.costs, address)
        cdef const MemoryRange *memory = &self.target.costs.regions[region]
        cdef bint writes = site.flags & STORES != 0
        if self.data_cache is not None and is_cached(self.target, memory):
            cycles = self.data_cache.access(address, writes)
            if cycles != HIT:
                enter(self.ledger, site, DATA_MISS, cycles + memory.load)
        # Small data cannot be moved out of the global pointer's reach.
        if self.recorder is not None and site.base != self.target.abi.global_pointer:
            if is_on_stack or not self.recorder.touch_object(address, writes, cycles != HIT):
                if is_on_stack or address >= self.stack_pointer():
                    self.recorder.touch_stack(address, writes, cycles != HIT)
        cdef int first = self.target.costs.timings[site.timing].by_region
        return site.timing if first == NONE else first + region

    cdef inline void record(self, const Site *site) noexcept nogil:
        if record_fetch(self.recorder, site.address, site.size) and self.engine:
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
                self.ledger.end_stretch()
                self.report(self.instructions, self.ledger.cycles)
        except BaseException as error:
            self.fail(error)
        self.checkpoint = min(self.limit, self.instructions + STEPS_BETWEEN_REPORTS)
        if self.instructions == self.limit:
            self.met_limit = True
            self.halt()

    cdef Site *find(self, uint64_t address) noexcept nogil:
        cdef int32_t index = self.by_address.find(key_of(&address))
        cdef Site *site = NULL if index == NONE else self.ledger.sites[index]
        if site and site.word == word_at(site.code):
            return site
        return self.try_adding_site(address)

    cdef Site *try_adding_site(self, uint64_t address) noexcept with gil:
        """As a `with gil` block in `find`, it would make every return take the GIL."""
        try:
            return self.add_site(address)
        except BaseException as error:
            self.fail(error)
        return NULL

    cdef Site *add_site(self, uint64_t address) except NULL:
        """Code that has been overwritten gets a new site too."""
        cdef Ledger ledger = self.ledger
        cdef Site *site = <Site *>ledger.arena.take(sizeof(Site))
        site.address = address
        site.code = self.code_at(address)
        site.word = word_at(site.code)
        self.decoder.decode(site.code, LONGEST_WORD, &site.instruction)
        cdef const Row *row = &self.target.rows[site.instruction.row]
        site.varies = has_variants(self.target, site.instruction.row)
        if site.varies and not self.engine:  # a path that was recorded elsewhere has no values
            site.varies = False
            site.instruction.timing = usual_timing(self.target, &site.instruction)
        site.base, site.timing = NONE, site.instruction.timing
        site.flags, site.size = site.instruction.flags, site.instruction.size
        site.memory = &self.target.costs.regions[region_at(&self.target.costs, address)]
        if is_branch(&site.instruction):
            site.is_backward = (
                <uint64_t>destination_of(self.target, &site.instruction, address)
                & self.address_mask
            ) <= address
        if row.flags & (LOADS | STORES) and row.base != NONE and self.engine:
            site.base = site.instruction.operand[row.base]
            site.offset = 0 if row.offset == NONE else site.instruction.operand[row.offset]
        site.index = append(
            &ledger.sites, &ledger.site_count, &ledger.site_room, &site, sizeof(site)
        )
        substitute = self.substitute_for(site) if self.engine else None
        site.is_foreign, self.substitutes[site.index] = substitute is not None, substitute
        self.by_address.put(key_of(&site.address), site.index)
        return site

    cdef const uint8_t *code_at(self, uint64_t address) except NULL:
        """The emulator maps whole pages, but a recording may hold only part of one."""
        cdef const Site *near = self.current
        if self.engine and near and near.address // PAGE == address // PAGE:
            return near.code + <int64_t>(address - near.address)
        return <const uint8_t *><uintptr_t>self.locate(address)

    cdef substitute_for(self, const Site *site):
        cdef Instruction slot
        cdef int size = site.instruction.size
        cdef bint has_slot = self.target.delay_slots and site.instruction.flags & JUMPS
        if has_slot:
            self.decoder.decode(site.code + size, LONGEST_WORD, &slot)
        if (slot.form if has_slot else site.instruction.form) in self.interpreter.native:
            return None
        word = decoded_at(self.target, &site.instruction, site.address)
        if not has_slot:
            return self.interpreter.substitute(word)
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
