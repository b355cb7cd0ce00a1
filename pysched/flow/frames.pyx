"""Following the stack and frame pointers, to tell what each memory access may touch.

Sets each access's `region` and `frame_offset`, the SAVES and RESTORES flags, and each block's
`saved` and `stack_offset`. Offsets count from the stack pointer at the function's entry. The frame
is what lies below that: anything may see the caller's memory above it.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free

from pysched.base.registers cimport (
    MAX_UNITS, NONE, add_unit, common, drop_unit, has, is_empty, no_registers, overlap, pop_unit,
    unite, within, without,
)
from pysched.base.storage cimport reserve
from pysched.flow cimport graph as g
from pysched.flow.graph cimport NEXT, UNKNOWN_OFFSET, Block, instruction_in, writer_before
from pysched.program cimport program as p
from pysched.program.instructions cimport copied_register, operand_units
from pysched.tables cimport target as t


cdef enum:
    NOT_IN_FRAME = UNKNOWN_OFFSET + 1  # the frame pointer holds something else
    LARGEST_FRAME = 1 << 30
    LONGEST_EPILOGUE = 4  # blocks

cdef struct FrameState:
    int32_t stack, frame
    RegisterSet saved      # on every path
    RegisterSet untouched  # preserved registers that still hold the caller's values
    bint is_known, is_queued


cdef int find_frames(Graph graph) except -1:
    cdef FrameFinder finder = FrameFinder(graph)
    cdef int32_t function
    with nogil:
        for function in range(graph.function_count):
            finder.analyse(function)
    return 0


@cython.final
cdef class FrameFinder:
    cdef Graph graph
    cdef Function *function
    cdef const t.AbiRegisters *abi
    cdef FrameState *states  # at each block's start, from the function's first
    cdef const char *literals  # by symbol
    cdef int32_t *queue
    cdef int32_t state_room, queue_room, queued, deferred
    cdef RegisterSet savable, restored  # the latter from their slots, for an exit
    cdef int32_t slot[MAX_UNITS]  # where each savable register is saved
    cdef FrameState at_tables
    cdef bint escapes, loses_track, is_recording, calls_keep_frame

    def __init__(self, Graph graph):
        self.graph = graph
        self.abi = &graph.target.abi
        self.literals = find_literals(graph)

    def __dealloc__(self):
        free(self.states)
        free(self.queue)

    cdef int analyse(self, int32_t number) except -1 nogil:
        cdef Function *function = &self.graph.functions[number]
        cdef int32_t index, count = function.end_block - function.first_block
        cdef FrameState lost = FrameState(
            UNKNOWN_OFFSET, UNKNOWN_OFFSET, no_registers(), no_registers(), True, False
        )
        self.function = function
        for index in range(function.first_block, function.end_block):
            if self.graph.blocks[index].jump != NONE and self.is_irregular(
                &self.graph.program.instructions[self.graph.blocks[index].jump]
            ):
                function.follows_abi = False  # it passes every register to that routine
        self.calls_keep_frame = function.follows_abi or self.sets_stack_from_frame()
        self.savable = without(self.abi.preserved, function.reserved)
        add_unit(&self.savable, self.abi.return_address)
        cdef RegisterSet units = self.savable
        reserve(&self.states, &self.state_room, count, sizeof(FrameState))
        reserve(&self.queue, &self.queue_room, 2 * count, sizeof(int32_t))
        self.restored = no_registers()
        self.escapes = self.loses_track = self.is_recording = self.at_tables.is_known = False
        self.queued = self.deferred = 0
        while not is_empty(units):
            self.slot[pop_unit(&units)] = UNKNOWN_OFFSET
        for index in range(count):
            self.states[index].is_known = self.states[index].is_queued = False
        if not function.is_entangled and self.abi.stack_pointer != NONE:
            self.merge(
                function.first_block,
                FrameState(0, NOT_IN_FRAME, no_registers(), self.savable, True, False)
            )
            self.settle()
        for index in range(count):
            if self.graph.blocks[function.first_block + index].flags & g.ENTRY_POINT:
                if not self.states[index].is_known or (index and self.is_open_to_all(index)):
                    self.merge(function.first_block + index, lost)
        self.settle()
        self.is_recording = True
        for index in range(count):
            if not self.states[index].is_known:  # it never runs, so it tells nothing
                continue
            self.visit(function.first_block + index)
        for index in range(function.first_block, function.end_block if self.escapes else 0):
            self.doubt_overwritten_slots(&self.graph.blocks[index])
        for index in range(function.first_block, function.end_block if self.escapes else 0):
            self.find_restores(&self.graph.blocks[index])
        for index in range(function.first_block, function.end_block):
            self.classify(&self.graph.blocks[index])
        return 0

    cdef inline bint is_open_to_all(self, int32_t index) noexcept nogil:
        """Under the ABI, only the function itself goes to the cases of its jump tables."""
        cdef const Block *entry = &self.graph.blocks[self.function.first_block + index]
        return not self.function.follows_abi or entry.flags & g.LANDING != 0 or (
            entry.flags & g.TABLE_TARGET != 0 and not self.at_tables.is_known
        )

    cdef inline bint is_irregular(self, const Instruction *jump) noexcept nogil:
        """Only a jump to one of the ABI's `frame_calls` is so in a function that may change."""
        cdef int32_t symbol = self.graph.program.symbol_of(jump)
        return (
            symbol != NONE and self.graph.program.symbols[symbol].flags & p.IRREGULAR != 0
            and self.function.freedom > g.LEFT_ALONE
        )

    cdef bint sets_stack_from_frame(self) noexcept nogil:
        cdef const Instruction *each
        cdef int32_t index, position
        for index in range(self.function.first_block, self.function.end_block):
            for position in range(self.graph.blocks[index].count):
                each = instruction_in(self.graph, &self.graph.blocks[index], position)
                if has(&each.defs, self.abi.stack_pointer):
                    if has(&each.uses, self.abi.frame_pointer):
                        return True
        return False

    cdef void settle(self) noexcept nogil:
        """Returns from calls go last: if one disagrees with the rest, its call never returns."""
        cdef int32_t count = self.function.end_block - self.function.first_block, block
        cdef FrameState state
        cdef const FrameState *other
        while self.queued or self.deferred:
            if self.queued:
                self.queued -= 1
                block = self.queue[self.queued]
                self.states[block - self.function.first_block].is_queued = False
                self.spread(block, self.visit(block))
                continue
            self.deferred -= 1
            block = self.queue[count + self.deferred]
            state = self.visit(block)
            block = self.graph.blocks[block].successor[NEXT]
            other = &self.states[block - self.function.first_block]
            if not other.is_known or other.stack == state.stack or state.frame != NOT_IN_FRAME:
                self.merge(block, state)

    cdef void spread(self, int32_t index, FrameState state) noexcept nogil:
        cdef const Block *block = &self.graph.blocks[index]
        cdef int32_t way, other, count = self.function.end_block - self.function.first_block
        for way in range(2):
            other = block.successor[way]
            if other == NONE or self.graph.blocks[other].function != block.function:
                continue
            if (
                block.flags & g.CALL_EXIT and self.function.follows_abi and self.deferred < count
                and (
                    self.graph.blocks[other].predecessor_count > 1
                    or self.graph.blocks[other].flags & g.TABLE_TARGET
                )
            ):
                self.queue[count + self.deferred] = index
                self.deferred += 1
            else:
                self.merge(other, state)
        if (
            block.flags & g.INDIRECT_EXIT and self.function.has_tables
            and meet(&self.at_tables, &state)
        ):
            for other in range(self.function.first_block, self.function.end_block):
                if self.graph.blocks[other].flags & g.TABLE_TARGET:
                    self.merge(other, self.at_tables)

    cdef void merge(self, int32_t block, FrameState state) noexcept nogil:
        cdef FrameState *known = &self.states[block - self.function.first_block]
        if meet(known, &state) and not known.is_queued:
            known.is_queued = True
            self.queue[self.queued] = block
            self.queued += 1

    cdef FrameState visit(self, int32_t index) noexcept nogil:
        cdef Block *block = &self.graph.blocks[index]
        cdef FrameState state = self.states[index - self.function.first_block]
        cdef int position
        for position in range(block.count):
            self.step(instruction_in(self.graph, block, position), &state)
        if self.is_recording:
            # What callees keep of a floating-point register depends on an ABI that is not shown.
            block.saved, block.stack_offset = common(state.saved, self.graph.general), state.stack
            if block.flags & g.RETURN_EXIT and state.stack != 0 and state.stack != UNKNOWN_OFFSET:
                self.graph.confine(block.function, g.LEFT_ALONE, "its stack pointer is unbalanced")
            if block.flags & (g.UNKNOWN_EXIT | g.FALLS_OFF) and state.frame != NOT_IN_FRAME:
                self.escapes |= not self.function.follows_abi
            if block.flags & g.INDIRECT_EXIT and not self.function.has_tables:
                self.escapes |= state.stack != 0
            if block.flags & (g.TAIL_EXIT | g.FALLS_OFF) and state.stack != 0:  # as to a cold part
                self.escapes |= not (block.flags & g.CALL_EXIT and self.function.follows_abi)
        if block.flags & g.CALL_EXIT and state.frame != NOT_IN_FRAME and not self.calls_keep_frame:
            state.frame = UNKNOWN_OFFSET
        return state

    cdef inline int32_t offset_in(self, const FrameState *state, int unit) noexcept nogil:
        if unit == NONE:
            return NOT_IN_FRAME
        if unit == self.abi.stack_pointer:
            return state.stack
        return state.frame if unit == self.abi.frame_pointer else NOT_IN_FRAME

    cdef inline void step(self, Instruction *instruction, FrameState *state) noexcept nogil:
        cdef int stack = self.abi.stack_pointer, frame = self.abi.frame_pointer
        cdef bint reads = has(&instruction.uses, stack) or (
            state.frame != NOT_IN_FRAME and has(&instruction.uses, frame)
        )
        cdef int32_t result = NOT_IN_FRAME
        if reads:
            result = self.follow_pointer(instruction, state)
        if instruction.flags & t.CALLS and self.is_irregular(instruction):
            state.stack = UNKNOWN_OFFSET
        elif has(&instruction.defs, stack):
            instruction.keeps_stack = result == state.stack != UNKNOWN_OFFSET and self.is_recording
            state.stack = UNKNOWN_OFFSET if result == NOT_IN_FRAME else result
        elif has(&instruction.defs, frame):
            state.frame = result
            self.function.uses_frame_pointer |= result != NOT_IN_FRAME
        if self.is_recording:
            if (
                has(&instruction.defs, stack)
                or (result != NOT_IN_FRAME and has(&instruction.defs, frame))
            ):
                instruction.flags |= p.SAVES
            if (
                instruction.flags & t.BARRIER
                and self.graph.program.statements[instruction.statement].is_inline
            ):
                self.escapes = True
            self.escapes |= instruction.row == t.UNKNOWN_ROW
            self.escapes |= state.stack == UNKNOWN_OFFSET or state.stack > 0
        if instruction.row == t.UNKNOWN_ROW and not self.function.follows_abi:
            state.stack = UNKNOWN_OFFSET
        state.untouched = without(state.untouched, instruction.defs)

    cdef int32_t follow_pointer(self, Instruction *instruction, FrameState *state) noexcept nogil:
        """Note what an instruction does with a frame address. Return the one it makes, if any."""
        cdef const t.Row *row = &self.graph.target.rows[instruction.row]
        cdef bint is_plain = instruction.part_count == 0 and instruction.reference == NONE
        is_plain &= not instruction.flags & p.ANCHORED  # a `.reloc` may change its number
        cdef int source = NONE
        cdef int64_t constant = 0
        if row.base != NONE and is_plain:
            self.access(instruction, row, state)
            return NOT_IN_FRAME
        if is_plain:
            source = copied_register(self.graph.target, instruction, &constant)
        if (
            source == NONE
            or not (
                has(&instruction.defs, self.abi.stack_pointer)
                or has(&instruction.defs, self.abi.frame_pointer)
            )
        ):
            self.escapes |= self.is_recording
            self.loses_track |= self.is_recording and instruction.flags & (t.LOADS | t.STORES) != 0
            return NOT_IN_FRAME
        return shifted(self.offset_in(state, source), constant)

    cdef void access(
        self, Instruction *instruction, const t.Row *row, FrameState *state
    ) noexcept nogil:
        cdef RegisterSet data = operand_units(
            self.graph.target, instruction, row.inputs & ~(1 << row.base)
        )
        cdef int32_t place = self.offset_in(state, instruction.operand[row.base])
        cdef int unit
        if self.is_recording and (
            has(&data, self.abi.stack_pointer)
            or (has(&data, self.abi.frame_pointer) and state.frame != NOT_IN_FRAME)
        ):
            self.escapes = True
        if place == NOT_IN_FRAME:
            return
        place = shifted(place, 0 if row.offset == NONE else instruction.operand[row.offset])
        if self.is_recording and (place == UNKNOWN_OFFSET or place >= 0):
            # Unwind rules may describe it, if the frame was set up elsewhere.
            instruction.flags |= 0 if self.moved_register(instruction) == NONE else p.SAVES
        # One that is misaligned may lie partly in the frame and partly in the caller's.
        if place == UNKNOWN_OFFSET or (row.access_is_exact and -row.access_bytes < place < 0):
            self.escapes |= self.is_recording
            self.loses_track |= self.is_recording
            return
        cdef bint saves = (
            instruction.flags & t.STORES and not is_empty(data) and place < 0
            and within(data, state.untouched)
        )
        if saves:
            state.saved = unite(state.saved, data)
        if not self.is_recording:
            return
        if place < 0:
            instruction.region, instruction.frame_offset = p.SHARED_FRAME, place
        if saves:
            unit = pop_unit(&data)
            self.slot[unit] = place if self.slot[unit] in (UNKNOWN_OFFSET, place) else NOT_IN_FRAME

    cdef void doubt_overwritten_slots(self, const Block *block) noexcept nogil:
        """A load restores nothing if another value may have gone to the slot."""
        cdef const Instruction *store
        cdef RegisterSet units
        cdef int position, unit
        for position in range(block.count):
            store = instruction_in(self.graph, block, position)
            if store.flags & t.STORES and store.region == p.SHARED_FRAME:
                units = self.savable
                drop_unit(&units, self.moved_register(store))
                while (unit := pop_unit(&units)) != NONE:
                    if self.slot[unit] == store.frame_offset:
                        self.slot[unit] = NOT_IN_FRAME

    cdef void find_restores(self, const Block *block) noexcept nogil:
        """A load from a register's slot restores it if control goes straight on to an exit."""
        cdef RegisterSet written = no_registers()
        cdef const Block *later = block
        cdef Instruction *instruction
        cdef int position
        for _ in range(LONGEST_EPILOGUE):
            if later.flags & g.UNKNOWN_EXIT or (later.successor[0] < 0) == (later.successor[1] < 0):
                break
            later = &self.graph.blocks[max(later.successor[0], later.successor[1])]
            for position in range(later.count):
                written = unite(written, instruction_in(self.graph, later, position).defs)
        if not later.flags & (g.RETURN_EXIT | g.TAIL_EXIT) or later.successor[NEXT] != NONE:
            return
        for position in range(block.count - 1, -1, -1):
            instruction = instruction_in(self.graph, block, position)
            if (
                instruction.flags & (t.LOADS | t.STORES) == t.LOADS
                and self.uses_slot(instruction) and not overlap(instruction.defs, written)
            ):
                instruction.flags |= p.RESTORES
                self.restored = unite(self.restored, instruction.defs)
            written = unite(written, instruction.defs)

    cdef void classify(self, Block *block) noexcept nogil:
        cdef Instruction *instruction
        cdef int position
        cdef bint is_private = not self.escapes and not self.function.is_entangled
        cdef bint hides_saves = self.function.follows_abi and not self.loses_track
        for position in range(block.count):
            instruction = instruction_in(self.graph, block, position)
            if not instruction.flags & (t.LOADS | t.STORES):
                continue
            if instruction.region == p.SHARED_FRAME:
                if self.moved_register(instruction) != NONE:
                    if self.uses_slot(instruction) or self.is_ambiguous(instruction):
                        instruction.flags |= p.SAVES
                if is_private or (
                    hides_saves and self.uses_slot(instruction)
                    and has(&self.restored, self.moved_register(instruction))
                ):
                    instruction.region = p.PRIVATE_FRAME
            elif is_read_only(self.graph, self.literals, block, position):
                instruction.region = p.READ_ONLY_MEMORY
            elif is_private or (
                self.function.follows_abi and names_object(self.graph, instruction)
            ):
                instruction.region = p.OUTSIDE_FRAME

    cdef int moved_register(self, const Instruction *access) noexcept nogil:
        """Return the savable register that is loaded or stored, or NONE."""
        cdef const t.Row *row = &self.graph.target.rows[access.row]
        cdef RegisterSet data = common(self.savable, operand_units(
            self.graph.target, access, (row.inputs | row.outputs) & ~(1 << row.base)
        ))
        return pop_unit(&data)

    cdef bint uses_slot(self, const Instruction *access) noexcept nogil:
        """Whether it moves a register to or from the one place where its entry value went."""
        cdef int unit = self.moved_register(access) if access.region >= p.SHARED_FRAME else NONE
        return unit != NONE and self.slot[unit] == access.frame_offset

    cdef bint is_ambiguous(self, const Instruction *access) noexcept nogil:
        """Whether its register's entry value went to several places, any of which may be a save."""
        return self.slot[self.moved_register(access)] == NOT_IN_FRAME


cdef RegisterSet saved_or_restored(Graph graph, const Instruction *access) noexcept nogil:
    """Return the registers that an instruction moves to or from their save slot."""
    cdef const t.Row *row = &graph.target.rows[access.row]
    if not access.flags & p.SAVES or access.region < p.SHARED_FRAME:
        return no_registers()
    return operand_units(graph.target, access, (row.inputs | row.outputs) & ~(1 << row.base))


cdef bint sets_frame_pointer(Graph graph, const Instruction *instruction) noexcept nogil:
    return instruction.flags & (p.SAVES | t.LOADS) == p.SAVES and (
        has(&instruction.defs, graph.target.abi.frame_pointer)
    )


cdef RegisterSet merely_saved(Graph graph, const Function *function) noexcept nogil:
    """Return the preserved registers that go to one slot, which is only loaded back into them."""
    cdef const Instruction *saves[MAX_UNITS]
    cdef const Instruction *access
    cdef RegisterSet units, moved
    cdef RegisterSet saved = no_registers(), restored = no_registers(), seen = no_registers()
    cdef int32_t index, position, unit, kind, gap
    for kind in range(2):  # the stores first
        for index in range(function.first_block, function.end_block):
            for position in range(graph.blocks[index].count):
                access = instruction_in(graph, &graph.blocks[index], position)
                if access.region < p.SHARED_FRAME or (access.flags & t.LOADS != 0) != kind:
                    continue
                moved = saved_or_restored(graph, access)
                units = without(saved, moved) if kind else moved
                restored = unite(restored, common(moved, access.defs))
                while not is_empty(units):
                    unit = pop_unit(&units)
                    if not has(&saved, unit):
                        saves[unit] = access
                        add_unit(&saved, unit)
                    gap = access.frame_offset - saves[unit].frame_offset
                    if kind and -bytes_of(graph, access) < gap < bytes_of(graph, saves[unit]):
                        add_unit(&seen, unit)
                    elif gap and not kind:
                        add_unit(&seen, unit)
    return without(common(restored, graph.target.abi.preserved), seen)


cdef inline int bytes_of(Graph graph, const Instruction *access) noexcept nogil:
    return graph.target.rows[access.row].access_bytes


cdef inline int32_t shifted(int32_t offset, int64_t constant) noexcept nogil:
    if offset == UNKNOWN_OFFSET or offset == NOT_IN_FRAME:
        return offset
    return (
        offset + constant if -LARGEST_FRAME < offset + constant < LARGEST_FRAME else UNKNOWN_OFFSET
    )


cdef bint meet(FrameState *known, const FrameState *state) noexcept nogil:
    """Lower `known` to what `state` has too, and return whether that changed it."""
    cdef FrameState old = known[0]
    if not known.is_known:
        known[0] = state[0]
        known.is_known, known.is_queued = True, False
        return True
    known.stack = old.stack if old.stack == state.stack else UNKNOWN_OFFSET
    known.frame = old.frame if old.frame == state.frame else UNKNOWN_OFFSET
    known.saved, known.untouched = (
        common(old.saved, state.saved), common(old.untouched, state.untouched)
    )
    return not (
        known.stack == old.stack and known.frame == old.frame
        and within(old.saved, known.saved) and within(old.untouched, known.untouched)
    )


cdef bint names_object(Graph graph, const Instruction *instruction) noexcept nogil:
    """Under the ABI, an address with a symbol in it stays inside that symbol's object."""
    return (
        graph.program.symbol_of(instruction) != NONE and not instruction.flags & p.UNRESOLVED
        and not (graph.program.symbols[graph.program.symbol_of(instruction)].flags & p.ASSIGNED)
    )


cdef bint is_read_only(
    Graph graph, const char *literals, const Block *block, int position
) noexcept nogil:
    """Whether this is a load of `low(label)` from `high(label)`, where a literal lies."""
    cdef const Instruction *load = instruction_in(graph, block, position)
    cdef const t.Row *row = &graph.target.rows[load.row]
    cdef int32_t symbol = graph.program.symbol_of(load)
    if symbol == NONE or load.flags & t.STORES or load.part_count or row.base == NONE:
        return False
    if not row.access_is_exact:  # it may read what lies before the label
        return False
    cdef const p.Reference *low = &graph.program.references[load.reference]
    if low.value.constant or not literals[symbol]:
        return False
    cdef const Instruction *writer = writer_before(graph, block, position, load.operand[row.base])
    if writer == NULL or graph.program.symbol_of(writer) != symbol or not is_empty(writer.uses):
        return False
    cdef const p.Reference *high = &graph.program.references[writer.reference]
    return (
        high.modifier == graph.target.modifiers[low.modifier].completes and not high.value.constant
    )


cdef char *find_literals(Graph graph) except NULL:
    """Mark the labels of read-only data that has no other name, and so is not volatile."""
    cdef p.Program program = graph.program
    cdef char *literals = <char *>graph.arena.take(program.symbol_count + 1)
    cdef const p.Statement *statement
    cdef int32_t index, symbol
    cdef const int32_t *order = program.assembly_order()
    waiting = {}  # by section: the symbols since its last data, with NONE for each named one
    for index in range(program.statement_count):
        statement = &program.statements[order[index]]
        if not program.sections[statement.section].flags & p.READ_ONLY_SECTION:
            continue
        section = program.sections[statement.section].whole
        if statement.kind == p.ASSIGNMENT:
            waiting.setdefault(section, []).append(NONE)
        elif statement.kind == p.LABEL:
            is_local = program.symbols[statement.subject].flags & p.TEMPORARY
            waiting.setdefault(section, []).append(statement.subject if is_local else NONE)
        elif statement.kind in (p.VALUES, p.BYTES) and statement.count:
            labels = waiting.pop(section, ())
            for symbol in () if NONE in labels else labels:
                literals[symbol] = not program.symbols[symbol].flags & (
                    p.ASSIGNED | p.GLOBAL | p.TAKEN_BY_DATA
                )
    return literals
