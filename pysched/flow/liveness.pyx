"""Liveness over the whole file.

By default every register is read at every call and exit. Under the ABI, code may still keep a value
in any register across a call that it knows leaves it alone, and pass arguments to its own functions
in any register. So there are two rounds. The first follows only reads that some instruction makes;
what it finds live after a call is kept across that call. The second adds what others may read.
"""

cimport cython
from libc.stdint cimport int32_t

from pysched.base.registers cimport add_unit, drop_unit, is_empty, set_from_mask, within
from pysched.flow cimport graph as g
from pysched.flow.graph cimport NEXT, Function
from pysched.flow.wiping cimport wipes_registers
from pysched.program cimport program as p
from pysched.tables cimport target as t


cdef struct Summary:  # of a block
    RegisterSet uses, defs
    RegisterSet kept  # across its call
    bint reaches_exit


cdef int find_liveness(Graph graph) except -1:
    """Needs `find_frames` and `find_loops`. Also sets each function's `spare` registers."""
    cdef Solver solver = Solver(graph)
    cdef int32_t index
    for mode, names in graph.target.model.isa.abi.absent.items():
        if solver.modes() >> <int>graph.target.catalog.modes[mode] & 1:
            solver.absent = set_from_mask(graph.target.catalog.registers(names))
    with nogil:
        solver.summarise()
        if solver.has_promises:
            solver.find_writes()
            solver.solve_file()
            for index in range(graph.function_count):
                if graph.functions[index].follows_abi and wipes_registers(graph, index):
                    graph.functions[index].follows_abi = False
        solver.start_second_round()
        solver.solve_file()
    return 0


@cython.final
cdef class Solver:
    cdef Graph graph
    cdef const t.AbiRegisters *abi
    cdef Summary *summaries
    cdef int32_t *queue  # a ring of functions to solve
    cdef char *is_queued
    cdef int32_t head, queued
    cdef bint assumes  # the second round
    # GCC may know where a call through a register goes: to any function whose address code takes.
    cdef RegisterSet indirect_writes, indirect_reads, live_after_indirect
    cdef RegisterSet at_labels  # what is live where any function's indirect jump may land
    cdef RegisterSet absent     # from the variant of the instruction set that the file uses
    cdef bint has_hidden_calls, has_promises

    def __init__(self, Graph graph):
        self.graph = graph
        self.abi = &graph.target.abi
        self.summaries = <Summary *>graph.arena.take(graph.block_count * sizeof(Summary))
        self.queue = <int32_t *>graph.arena.take(graph.function_count * sizeof(int32_t))
        self.is_queued = <char *>graph.arena.take(graph.function_count)

    cdef unsigned modes(self) noexcept:
        cdef unsigned seen = 0
        cdef int32_t index
        for index in range(self.graph.program.instruction_count):
            seen |= self.graph.program.instructions[index].modes
        return seen

    cdef void push(self, int32_t function) noexcept nogil:
        if not self.is_queued[function]:
            self.is_queued[function] = True
            self.queue[(self.head + self.queued) % self.graph.function_count] = function
            self.queued += 1

    cdef int32_t pop(self) noexcept nogil:
        cdef int32_t function = self.queue[self.head]
        self.head = (self.head + 1) % self.graph.function_count
        self.queued -= 1
        self.is_queued[function] = False
        return function

    cdef void push_callers(self, const Function *function) noexcept nogil:
        cdef int32_t call = function.first_call
        while call != NONE:
            self.push(self.graph.blocks[call].function)
            call = self.graph.blocks[call].next_call

    cdef bint may_be_called_indirectly(self, const Function *function) noexcept nogil:
        return (
            function.is_exposed
            and (
                function.symbol == NONE
                or self.graph.program.symbols[function.symbol].flags & (
                    p.TAKEN_BY_CODE | p.TAKEN_BY_DATA
                )
            )
        )

    cdef void summarise(self) noexcept nogil:
        cdef int32_t index, position
        cdef const Instruction *instruction
        cdef Block *block
        cdef Summary *summary
        cdef Function *function
        for index in range(self.graph.block_count):
            block, summary = &self.graph.blocks[index], &self.summaries[index]
            function = &self.graph.functions[block.function]
            for position in range(block.count):
                instruction = instruction_in(self.graph, block, position)
                summary.uses = unite(summary.uses, without(instruction.uses, summary.defs))
                summary.defs = unite(summary.defs, instruction.defs)
                function.lends_temporary |= instruction.modes & t.TEMPORARY_MODE != 0
                self.has_hidden_calls |= instruction.flags & (p.HIDES_CALL | t.LACKED) != 0
                if not instruction.flags & t.BARRIER:  # inline assembly may restore what it writes
                    function.writes = unite(function.writes, instruction.defs)
            function.spare = function.writes
            self.has_promises |= function.follows_abi or not is_empty(function.scratch)

    cdef void find_writes(self) noexcept nogil:
        """Add to each function's `writes` what its callers must expect its callees to write."""
        cdef Function *function
        cdef int32_t index
        self.indirect_writes = self.abi.clobbered
        for index in range(self.graph.function_count):
            self.push(index)
        self.spread_writes(no_registers())
        for index in range(self.graph.function_count):
            function = &self.graph.functions[index]
            if self.may_be_called_indirectly(function) and function.symbol != NONE:
                if self.graph.program.symbols[function.symbol].flags & p.TAKEN_BY_CODE:
                    self.indirect_writes = common(self.indirect_writes, function.writes)
            self.push(index)
        self.spread_writes(self.indirect_writes)

    cdef void spread_writes(self, RegisterSet indirect) noexcept nogil:
        cdef Function *function
        cdef RegisterSet writes
        cdef int32_t index
        while self.queued:
            function = &self.graph.functions[self.pop()]
            writes = function.writes
            for index in range(function.first_block, function.end_block):
                if self.graph.blocks[index].flags & (g.CALL_EXIT | g.TAIL_EXIT):
                    writes = unite(writes, self.callee_writes(&self.graph.blocks[index], indirect))
            if not within(writes, function.writes):
                function.writes = writes
                self.push_callers(function)

    cdef RegisterSet callee_writes(self, const Block *block, RegisterSet indirect) noexcept nogil:
        if block.callee != NONE:
            return common(self.graph.functions[block.callee].writes, self.abi.clobbered)
        if self.graph.program.instructions[block.jump].flags & t.INDIRECT:
            return indirect
        return self.abi.clobbered

    cdef void solve_file(self) noexcept nogil:
        cdef int32_t index
        for index in range(self.graph.function_count):
            self.push(self.graph.function_count - 1 - index if self.assumes else index)
        while self.queued:
            self.solve(&self.graph.functions[self.pop()])

    cdef void solve(self, Function *function) noexcept nogil:
        cdef int32_t index, number
        cdef Block *block
        cdef RegisterSet live, at_tables = self.at_labels
        cdef bint changed = True, jumps_indirectly = False
        for index in range(function.first_block, function.end_block):
            self.describe_exit(function, index)
            jumps_indirectly |= self.graph.blocks[index].flags & g.INDIRECT_EXIT != 0
        while changed:
            changed = False
            for index in range(function.end_block - 1, function.first_block - 1, -1):
                number = self.graph.ordered[index]
                block = &self.graph.blocks[number]
                if block.flags & g.INDIRECT_EXIT:
                    block.exit_reads = unite(block.exit_reads, at_tables)
                live = unite(
                    self.summaries[number].uses,
                    without(live_out(self.graph, block), self.summaries[number].defs),
                )
                if not within(live, block.live_in):
                    block.live_in = unite(block.live_in, live)
                    changed |= block.flags & g.LOOP_HEADER != 0
                if block.flags & g.TABLE_TARGET and not within(block.live_in, at_tables):
                    at_tables, changed = unite(at_tables, block.live_in), True
        if (self.assumes or not jumps_indirectly) and not within(at_tables, self.at_labels):
            self.at_labels = at_tables
            for index in range(self.graph.block_count):
                if self.graph.blocks[index].flags & g.INDIRECT_EXIT:
                    self.push(self.graph.blocks[index].function)
        if self.assumes:
            self.tell_callees(function)
        else:
            self.tell_callers(function)

    cdef void tell_callers(self, Function *function) noexcept nogil:
        cdef RegisterSet reads = common(
            self.graph.blocks[function.first_block].live_in, self.abi.clobbered
        )
        drop_unit(&reads, self.abi.return_address)
        if not within(reads, function.reads):
            function.reads = unite(function.reads, reads)
            self.push_callers(function)

    cdef void tell_callees(self, const Function *function) noexcept nogil:
        cdef int32_t index, other
        cdef const Block *block
        cdef RegisterSet live
        for index in range(function.first_block, function.end_block):
            block = &self.graph.blocks[index]
            if not block.flags & (g.CALL_EXIT | g.TAIL_EXIT | g.INDIRECT_EXIT):
                continue
            live = function.live_at_return
            if block.flags & g.CALL_EXIT:
                if block.successor[NEXT] == NONE:
                    continue
                live = self.graph.blocks[block.successor[NEXT]].live_in
            if block.callee != NONE:
                self.need_at_return(block.callee, without(live, self.not_returned(block)))
            elif self.graph.program.instructions[block.jump].flags & t.INDIRECT:
                live = without(
                    live, block.exit_kills if block.flags & g.CALL_EXIT else self.indirect_writes
                )
                if not within(live, self.live_after_indirect):
                    self.live_after_indirect = unite(self.live_after_indirect, live)
                    for other in range(self.graph.function_count):
                        if self.may_be_called_indirectly(&self.graph.functions[other]):
                            self.need_at_return(other, live)

    cdef RegisterSet not_returned(self, const Block *call) noexcept nogil:
        """A local function may have more result registers than the ABI has."""
        return call.exit_kills if self.graph.functions[call.callee].is_exposed else no_registers()

    cdef void need_at_return(self, int32_t number, RegisterSet live) noexcept nogil:
        cdef Function *function = &self.graph.functions[number]
        drop_unit(&live, self.abi.return_address)
        if not within(live, function.live_at_return):
            function.live_at_return = unite(function.live_at_return, live)
            self.push(number)

    cdef void describe_exit(self, const Function *function, int32_t index) noexcept nogil:
        cdef Block *block = &self.graph.blocks[index]
        cdef RegisterSet reads = no_registers(), kills = no_registers()
        if block.callee != NONE:
            reads = self.graph.functions[block.callee].reads
        if block.flags & g.CALL_EXIT and function.follows_abi:
            if not self.graph.program.instructions[block.jump].flags & t.CONDITIONAL:
                kills = without(
                    self.callee_writes(block, self.indirect_writes), self.summaries[index].kept
                )
            if not self.assumes:
                kills = common(
                    kills if block.callee != NONE else self.abi.clobbered, self.abi.results
                )
                if block.callee != NONE and within(self.not_returned(block), no_registers()):
                    kills = no_registers()
        if self.assumes:
            reads = unite(reads, self.assumed_reads(function, block))
            if not self.summaries[index].reaches_exit and not function.follows_abi:
                reads = unite(reads, without(self.abi.everything, function.scratch))
        block.exit_reads, block.exit_kills = reads, kills

    cdef RegisterSet assumed_reads(
        self, const Function *function, const Block *block
    ) noexcept nogil:
        cdef RegisterSet reads = unite(self.abi.reserved, function.reserved)
        cdef RegisterSet unknown = without(self.abi.everything, function.scratch)
        cdef bint leaves = (
            block.flags & (g.RETURN_EXIT | g.TAIL_EXIT)
            or (
                block.flags & g.INDIRECT_EXIT
                and not (
                    function.has_tables and function.follows_abi
                    and block.stack_offset not in (0, g.UNKNOWN_OFFSET)
                )
            )
        )
        cdef int way
        for way in range(2):
            if (
                block.successor[way] != NONE
                and self.graph.blocks[block.successor[way]].function != block.function
            ):
                return self.abi.everything
        if block.flags & g.FALLS_OFF and not (block.flags & g.CALL_EXIT and function.follows_abi):
            reads = unite(reads, unknown)
        if block.flags & g.CALL_EXIT:
            reads = unite(
                reads, without(self.abi.preserved, block.saved) if function.follows_abi else unknown
            )
        if leaves:
            reads = unite(reads, function.live_at_return)
            if (
                block.stack_offset != 0
                or (block.flags & g.INDIRECT_EXIT and block.stack_offset == g.UNKNOWN_OFFSET)
            ):
                reads = unite(reads, unknown)
        if block.flags & g.CALL_EXIT or (leaves and not block.flags & g.RETURN_EXIT):
            reads = unite(reads, self.abi.arguments)
            add_unit(&reads, self.abi.return_address)
        return reads

    cdef void start_second_round(self) noexcept nogil:
        cdef int32_t index, position
        cdef Block *block
        cdef Function *function
        cdef RegisterSet usual = unite(self.abi.arguments, self.abi.results)
        self.assumes = True
        for index in range(self.graph.function_count):
            function = &self.graph.functions[index]
            function.live_at_return = unite(self.abi.results, self.abi.preserved)
            # One that reads what is no argument saves it, as a handler does, or shares it.
            if (
                not function.follows_abi or function.is_entangled
                or function.freedom <= g.LEFT_ALONE
                or (function.is_exposed and not within(function.reads, usual))
                or (self.has_hidden_calls and self.may_be_called_indirectly(function))
            ):
                function.live_at_return = self.abi.everything
            function.live_at_return = without(function.live_at_return, function.scratch)
            self.choose_spare(function)
            self.find_exits(function)
        for index in range(self.graph.block_count):
            block = &self.graph.blocks[index]
            if block.flags & g.CALL_EXIT and block.successor[NEXT] != NONE:
                self.summaries[index].kept = without(
                    self.graph.blocks[block.successor[NEXT]].live_in, block.exit_kills
                )
            for position in range(block.count):
                if instruction_in(self.graph, block, position).flags & t.BARRIER:
                    self.summaries[index].uses = self.abi.everything
            if block.flags & g.FENCED and self.graph.functions[block.function].freedom == g.FREE:
                self.summaries[index].uses = self.abi.everything

    cdef void find_exits(self, const Function *function) noexcept nogil:
        """In a loop that never ends, no later write shows that a register is free."""
        cdef const Block *block
        cdef Summary *summary
        cdef int32_t index, way
        cdef bint changed = True, reaches
        while changed:
            changed = False
            for index in range(function.end_block - 1, function.first_block - 1, -1):
                block = &self.graph.blocks[self.graph.ordered[index]]
                summary = &self.summaries[self.graph.ordered[index]]
                reaches = block.flags & (g.UNKNOWN_EXIT | g.FALLS_OFF) != 0
                for way in range(2):
                    if block.successor[way] != NONE:
                        reaches |= self.summaries[block.successor[way]].reaches_exit
                changed |= reaches != summary.reaches_exit and block.flags & g.LOOP_HEADER != 0
                summary.reaches_exit = reaches

    cdef void choose_spare(self, Function *function) noexcept nogil:
        """On entry, `spare` holds what the function itself writes."""
        cdef RegisterSet spare = unite(function.spare, function.scratch)
        if function.follows_abi:
            spare = unite(spare, self.abi.clobbered)
        spare = without(spare, unite(self.absent, unite(self.abi.reserved, function.reserved)))
        drop_unit(&spare, self.abi.return_address)
        if function.lends_temporary:
            drop_unit(&spare, self.abi.temporary)
        if function.uses_frame_pointer:
            drop_unit(&spare, self.abi.frame_pointer)
        function.spare = spare
