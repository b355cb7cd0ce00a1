"""Liveness over the whole file.

By default every register is read at every call and exit. Under the ABI, code may still keep a value
in any register across a call that it knows leaves it alone, and pass arguments to its own functions
in any register. So there are three rounds, and each adds to the last. The first follows only reads
that some instruction makes; what it finds live after a call is kept across that call. The second
tells callers what barriers may read, and callees what callers keep. The third adds what others may
read.
"""

cimport cython
from libc.stdint cimport int32_t

from pysched.base.registers cimport add_unit, drop_unit, is_empty, set_from_mask, within
from pysched.flow cimport graph as g
from pysched.flow.edges cimport block_named
from pysched.flow.frames cimport merely_saved, saved_or_restored
from pysched.flow.graph cimport NEXT, TAKEN, Function
from pysched.flow.transfers cimport Place, Transfers, destination, next_of
from pysched.flow.wiping cimport wipes_registers
from pysched.flow.worklist cimport (
    Worklist, enlist, enlist_all, enlist_predecessors, next_block, start_worklist,
)
from pysched.program cimport program as p
from pysched.program.instructions cimport operand_units
from pysched.tables cimport target as t


cdef enum Round:
    NAMED_READS, BARRIER_READS, ASSUMED_READS

cdef struct Summary:  # of a block
    RegisterSet uses, defs
    RegisterSet kept      # across its call
    RegisterSet restores  # saved registers that have their entry values back at its end
    int32_t goal[2]       # by way: the block of the file that it calls, or leaves its function for
    int32_t next_arrival[2]
    bint is_indirect      # it may go to any block that `is_callable`
    bint is_callable, reaches_exit

cdef struct Interface:  # of a function
    RegisterSet held      # by its callers, across it
    RegisterSet reread    # saved registers whose entry values it reads once they are restored
    RegisterSet spoilt    # preserved registers that it may hand back changed
    RegisterSet shielded  # those that it cannot, whatever it and its callees write
    int32_t first_arrival  # the edges whose `goal` is in it, linked through `next_arrival`
    bint is_callable, is_queued


cdef int find_liveness(Graph graph) except -1:
    """Needs `find_frames` and `find_loops`. Also sets each function's `spare` registers."""
    cdef Solver solver = Solver(graph)
    cdef int32_t index
    for mode, names in graph.target.model.isa.abi.absent.items():
        if solver.modes() >> <int>graph.target.catalog.modes[mode] & 1:
            solver.absent = set_from_mask(graph.target.catalog.registers(names))
    solver.survey()
    if solver.has_promises:
        solver.find_goals(Transfers(graph))
        with nogil:
            solver.find_spoilt()
            solver.find_writes()
            solver.solve_file(NAMED_READS)
            for index in range(graph.function_count):
                if graph.functions[index].follows_abi and wipes_registers(graph, index):
                    graph.functions[index].follows_abi = False
            solver.note_named_reads()
            solver.solve_file(BARRIER_READS)
    with nogil:
        solver.assume_convention()
        solver.solve_file(ASSUMED_READS)
    return 0


@cython.final
cdef class Solver:
    cdef Graph graph
    cdef const t.AbiRegisters *abi
    cdef Summary *summaries
    cdef Interface *interfaces
    cdef int32_t *queue  # a ring of functions to solve
    cdef int32_t head, queued
    cdef Worklist work
    cdef Round round
    # A compiler may know where a call through a register goes: to any code whose address it takes.
    cdef RegisterSet indirect_writes, indirect_reads, indirect_held, live_after_indirect
    cdef RegisterSet at_labels  # what is live where any function's indirect jump may land
    cdef RegisterSet absent     # from the variant of the instruction set that the file uses
    cdef bint has_hidden_calls, has_promises

    def __init__(self, Graph graph):
        self.graph = graph
        self.abi = &graph.target.abi
        self.summaries = <Summary *>graph.arena.take(graph.block_count * sizeof(Summary))
        self.queue = <int32_t *>graph.arena.take(graph.function_count * sizeof(int32_t))
        self.interfaces = <Interface *>graph.arena.take(graph.function_count * sizeof(Interface))
        start_worklist(&self.work, graph, 0, graph.block_count)

    cdef unsigned modes(self) noexcept:
        cdef unsigned seen = 0
        cdef int32_t index
        for index in range(self.graph.program.instruction_count):
            seen |= self.graph.program.instructions[index].modes
        return seen

    cdef void push(self, int32_t function) noexcept nogil:
        if not self.interfaces[function].is_queued:
            self.interfaces[function].is_queued = True
            self.queue[(self.head + self.queued) % self.graph.function_count] = function
            self.queued += 1

    cdef int32_t pop(self) noexcept nogil:
        cdef int32_t function = self.queue[self.head]
        self.head = (self.head + 1) % self.graph.function_count
        self.queued -= 1
        self.interfaces[function].is_queued = False
        return function

    cdef void push_callers(self, int32_t function) noexcept nogil:
        cdef int32_t edge = self.interfaces[function].first_arrival
        while edge != NONE:
            self.push(self.graph.blocks[edge >> 1].function)
            edge = self.summaries[edge >> 1].next_arrival[edge & 1]

    cdef void push_indirect_callers(self) noexcept nogil:
        cdef int32_t index
        for index in range(self.graph.block_count):
            if self.summaries[index].is_indirect:
                self.push(self.graph.blocks[index].function)

    cdef void survey(self) noexcept nogil:
        cdef int32_t index, position
        cdef const Instruction *instruction
        cdef const Block *block
        cdef Function *function
        for index in range(self.graph.block_count):
            block = &self.graph.blocks[index]
            function = &self.graph.functions[block.function]
            for position in range(block.count):
                instruction = instruction_in(self.graph, block, position)
                function.lends_temporary |= instruction.modes & t.TEMPORARY_MODE != 0
                self.has_hidden_calls |= instruction.flags & (p.HIDES_CALL | t.LACKED) != 0
                if not instruction.flags & t.BARRIER:  # inline assembly may restore what it writes
                    function.writes = unite(function.writes, instruction.defs)
                    # A register that is only saved and restored may be so for a callee's sake.
                    if not (instruction.flags & p.SAVES and instruction.flags & t.LOADS):
                        function.spare = unite(function.spare, instruction.defs)
            self.has_promises |= function.follows_abi or not is_empty(function.scratch)
            self.summaries[index].goal[TAKEN] = self.summaries[index].goal[NEXT] = NONE
            self.summaries[index].is_indirect = block.flags & g.INDIRECT_EXIT != 0
            self.interfaces[block.function].first_arrival = NONE

    cdef int find_goals(self, Transfers transfers) except -1:
        cdef Graph graph = self.graph
        cdef Block *block
        cdef Place place
        cdef int32_t index
        cdef set switching = set()
        for index in range(graph.block_count):
            block, place = &graph.blocks[index], destination(graph, index)
            self.add_goal(index, TAKEN, place.block)
            self.add_goal(index, NEXT, next_of(graph, index))
            self.summaries[index].is_indirect = transfers.may_go_to_taken(index)
            if block.flags & g.INDIRECT_EXIT:
                switching.add(block.function)
            elif block.flags & (g.CALL_EXIT | g.TAIL_EXIT) and (
                place.index or place.block == NONE != block_named(
                    graph, graph.program.symbol_of(&graph.program.instructions[block.jump])
                )
            ):  # it goes some way past a label
                block.exit_reads = self.abi.everything
        for index in transfers.taken:
            block = &graph.blocks[index]
            self.summaries[index].is_callable = (
                block.function not in switching
                or index == graph.functions[block.function].first_block
            )
        for index in range(graph.program.symbol_count):
            if graph.program.symbols[index].flags & p.TAKEN_BY_CODE:
                if block_named(graph, index) != NONE:
                    self.summaries[block_named(graph, index)].is_callable = True
        for index in transfers.taken:
            if self.summaries[index].is_callable:
                self.interfaces[graph.blocks[index].function].is_callable = True
        return 0

    cdef void add_goal(self, int32_t index, int way, int32_t goal) noexcept nogil:
        cdef const Block *block = &self.graph.blocks[index]
        if goal == NONE:
            return
        cdef Interface *interface = &self.interfaces[self.graph.blocks[goal].function]
        if goal != block.successor[way] or self.graph.blocks[goal].function != block.function:
            self.summaries[index].goal[way] = goal
            self.summaries[index].next_arrival[way] = interface.first_arrival
            interface.first_arrival = 2 * index + way

    cdef void summarise(self, int32_t number) noexcept nogil:
        """Until the last round, saving a register for the caller is no read of it."""
        cdef const Function *function = &self.graph.functions[number]
        cdef Interface *interface = &self.interfaces[number]
        cdef RegisterSet uses, moved, saved = no_registers()
        cdef int32_t index, position
        cdef const Instruction *instruction
        cdef const Block *block
        cdef Summary *summary
        if self.round != ASSUMED_READS:
            saved = merely_saved(self.graph, function)
        for index in range(function.first_block, function.end_block):
            block, summary = &self.graph.blocks[index], &self.summaries[index]
            summary.defs = summary.restores = no_registers()
            for position in range(block.count):
                instruction = instruction_in(self.graph, block, position)
                moved = common(saved_or_restored(self.graph, instruction), saved)
                uses = without(instruction.uses, moved)
                if self.round != NAMED_READS and instruction.flags & (t.BARRIER | p.HIDES_CALL):
                    uses = self.abi.everything
                if self.round == ASSUMED_READS and instruction.flags & t.BARRIER:
                    summary.uses = uses
                interface.reread = unite(interface.reread, common(uses, summary.restores))
                summary.uses = unite(summary.uses, without(uses, summary.defs))
                summary.defs = unite(summary.defs, instruction.defs)
                summary.restores = unite(
                    without(summary.restores, instruction.defs), common(moved, instruction.defs)
                )
            if self.round == ASSUMED_READS and block.flags & g.FENCED:
                if function.freedom == g.FREE:
                    summary.uses = self.abi.everything

    cdef void find_spoilt(self) noexcept nogil:
        """A call that changes a preserved register is outside the ABI, and so is its caller."""
        cdef Interface *interface
        cdef const Block *block
        cdef int32_t number, edge
        for number in range(self.graph.function_count):
            interface = &self.interfaces[number]
            interface.shielded = shielded_by(self.graph, &self.graph.functions[number])
            interface.spoilt = without(
                common(self.graph.functions[number].writes, self.abi.preserved), interface.shielded
            )
            self.push(number)
        while self.queued:
            interface = &self.interfaces[self.pop()]
            edge = NONE if is_empty(interface.spoilt) else interface.first_arrival
            while edge != NONE:
                block = &self.graph.blocks[edge >> 1]
                if block.flags & g.CALL_EXIT and edge & 1 == TAKEN:
                    self.graph.functions[block.function].follows_abi = False
                if absorb(
                    &self.interfaces[block.function].spoilt,
                    without(interface.spoilt, self.interfaces[block.function].shielded),
                ):
                    self.push(block.function)
                edge = self.summaries[edge >> 1].next_arrival[edge & 1]

    cdef void find_writes(self) noexcept nogil:
        """Add to each function's `writes` what its callers must expect its callees to write.

        These sets may be too small, never too large.
        """
        cdef Function *function
        cdef int32_t index
        self.indirect_writes = self.abi.clobbered
        for index in range(self.graph.function_count):
            self.push(index)
        self.spread_writes(no_registers())
        for index in range(self.graph.function_count):
            function = &self.graph.functions[index]
            if self.interfaces[index].is_callable and function.symbol != NONE:
                if self.graph.program.symbols[function.symbol].flags & p.TAKEN_BY_CODE:
                    self.indirect_writes = common(self.indirect_writes, function.writes)
            self.push(index)
        self.spread_writes(self.indirect_writes)

    cdef void spread_writes(self, RegisterSet indirect) noexcept nogil:
        cdef Function *function
        cdef RegisterSet writes
        cdef int32_t index, number
        while self.queued:
            number = self.pop()
            function = &self.graph.functions[number]
            writes = function.writes
            for index in range(function.first_block, function.end_block):
                if self.graph.blocks[index].flags & (g.CALL_EXIT | g.TAIL_EXIT):
                    writes = unite(writes, self.callee_writes(&self.graph.blocks[index], indirect))
            if not within(writes, function.writes):
                function.writes = writes
                self.push_callers(number)

    cdef RegisterSet callee_writes(self, const Block *block, RegisterSet indirect) noexcept nogil:
        if block.callee != NONE:
            return common(self.graph.functions[block.callee].writes, self.abi.clobbered)
        if self.graph.program.instructions[block.jump].flags & t.INDIRECT:
            return indirect
        return self.abi.clobbered

    cdef void solve_file(self, Round round) noexcept nogil:
        cdef int32_t index, last = self.graph.function_count - 1
        self.round = round
        for index in range(self.graph.function_count):
            self.summarise(index)
            self.push(last - index if round == ASSUMED_READS else index)
        while self.queued:
            self.solve(self.pop())

    cdef void solve(self, int32_t number) noexcept nogil:
        cdef const Function *function = &self.graph.functions[number]
        cdef Interface *interface = &self.interfaces[number]
        cdef int32_t index
        cdef Block *block
        cdef const Summary *summary
        cdef RegisterSet live, at_tables = self.at_labels
        cdef bint has_grown = False, jumps_indirectly = False
        for index in range(function.first_block, function.end_block):
            self.describe_exit(function, index)
            jumps_indirectly |= self.graph.blocks[index].flags & g.INDIRECT_EXIT != 0
        enlist_all(&self.work, self.graph, function, True)
        while self.work.first != NONE:
            index = next_block(&self.work)
            block, summary = &self.graph.blocks[index], &self.summaries[index]
            if block.flags & g.INDIRECT_EXIT:
                block.exit_reads = unite(block.exit_reads, at_tables)
            live = live_out(self.graph, block)
            if absorb(&interface.reread, common(live, summary.restores)):
                enlist(&self.work, function.first_block)
            live = unite(summary.uses, without(live, summary.defs))
            if index == function.first_block:
                live = unite(live, interface.reread)
            if absorb(&block.live_in, live):
                enlist_predecessors(&self.work, self.graph, index)
                has_grown = True
            if block.flags & g.TABLE_TARGET and absorb(&at_tables, block.live_in):
                for index in range(function.first_block, function.end_block):
                    if self.graph.blocks[index].flags & g.INDIRECT_EXIT:
                        enlist(&self.work, index)
        if self.round == ASSUMED_READS or not jumps_indirectly:
            if absorb(&self.at_labels, at_tables):
                self.push_indirect_callers()
        if self.round != ASSUMED_READS and has_grown:
            self.tell_callers(number)
        for index in range(function.first_block, function.end_block):
            if self.round == BARRIER_READS:
                self.tell_what_is_held(index)
            elif self.round == ASSUMED_READS:
                self.tell_what_is_live(function, index)

    cdef void tell_callers(self, int32_t number) noexcept nogil:
        cdef const Function *function = &self.graph.functions[number]
        cdef int32_t index
        cdef bint has_grown = False
        self.push_callers(number)
        for index in range(function.first_block, function.end_block):
            if self.summaries[index].is_callable:
                has_grown |= absorb(&self.indirect_reads, self.graph.blocks[index].live_in)
        if has_grown:
            self.push_indirect_callers()

    cdef void tell_what_is_held(self, int32_t index) noexcept nogil:
        cdef const Summary *summary = &self.summaries[index]
        cdef RegisterSet held = unite(
            self.interfaces[self.graph.blocks[index].function].held,
            without(common(summary.kept, self.abi.clobbered), self.abi.results),
        )
        cdef int32_t way, other
        for way in range(2):
            if summary.goal[way] != NONE:
                other = self.graph.blocks[summary.goal[way]].function
                if absorb(&self.interfaces[other].held, held):
                    self.push(other)
        if summary.is_indirect and absorb(&self.indirect_held, held):
            for other in range(self.graph.function_count):
                if self.interfaces[other].is_callable:
                    if absorb(&self.interfaces[other].held, held):
                        self.push(other)

    cdef void tell_what_is_live(self, const Function *function, int32_t index) noexcept nogil:
        cdef const Block *block = &self.graph.blocks[index]
        cdef const Summary *summary = &self.summaries[index]
        cdef RegisterSet live = function.live_at_return, lost = block.exit_kills
        cdef int32_t other
        if summary.goal[NEXT] != NONE:
            self.need_at_return(self.graph.blocks[summary.goal[NEXT]].function, live)
        if block.flags & g.CALL_EXIT:
            if next_of(self.graph, index) == NONE:
                return
            live = self.graph.blocks[next_of(self.graph, index)].live_in
            if block.successor[NEXT] == NONE:
                live = unite(summary.kept, self.interfaces[block.function].held)
        elif summary.is_indirect:
            lost = without(self.indirect_writes, self.interfaces[block.function].held)
        if summary.goal[TAKEN] != NONE:
            other = self.graph.blocks[summary.goal[TAKEN]].function
            self.need_at_return(other, live if self.is_private(other) else without(live, lost))
        elif summary.is_indirect and absorb(&self.live_after_indirect, without(live, lost)):
            for other in range(self.graph.function_count):
                if self.interfaces[other].is_callable:
                    self.need_at_return(other, self.live_after_indirect)

    cdef bint is_private(self, int32_t function) noexcept nogil:
        """If so, it may have more result registers than the ABI has."""
        return function != NONE and not self.graph.functions[function].is_exposed

    cdef void need_at_return(self, int32_t number, RegisterSet live) noexcept nogil:
        drop_unit(&live, self.abi.return_address)
        if absorb(&self.graph.functions[number].live_at_return, live):
            self.push(number)

    cdef void describe_exit(self, const Function *function, int32_t index) noexcept nogil:
        cdef Block *block = &self.graph.blocks[index]
        cdef const Summary *summary = &self.summaries[index]
        cdef RegisterSet held = self.interfaces[block.function].held
        cdef RegisterSet reads = no_registers(), kills = no_registers()
        cdef int way
        if block.flags & g.CALL_EXIT and function.follows_abi:
            if not self.graph.program.instructions[block.jump].flags & t.CONDITIONAL:
                kills = without(
                    self.callee_writes(block, self.indirect_writes), unite(summary.kept, held)
                )
            if self.round == NAMED_READS:
                kills = common(
                    kills if block.callee != NONE else self.abi.clobbered, self.abi.results
                )
                if self.is_private(block.callee):
                    kills = no_registers()
        if self.round == ASSUMED_READS:
            reads = self.assumed_reads(function, block)
            if block.flags & g.FALLS_OFF:
                reads = unite(reads, held)
            if not summary.reaches_exit and not function.follows_abi:
                reads = unite(reads, without(self.abi.everything, function.scratch))
        else:
            for way in range(2):
                if summary.goal[way] != NONE:
                    reads = unite(reads, self.graph.blocks[summary.goal[way]].live_in)
            if summary.is_indirect:
                reads = unite(reads, self.indirect_reads)
            drop_unit(&reads, self.abi.return_address)
        block.exit_reads, block.exit_kills = unite(block.exit_reads, reads), kills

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

    cdef void note_named_reads(self) noexcept nogil:
        cdef int32_t index
        cdef const Block *block
        cdef Function *function
        for index in range(self.graph.block_count):
            block = &self.graph.blocks[index]
            function = &self.graph.functions[block.function]
            if index == function.first_block:
                function.reads = common(block.live_in, self.abi.clobbered)
                drop_unit(&function.reads, self.abi.return_address)
            if block.flags & g.CALL_EXIT and next_of(self.graph, index) != NONE:
                self.summaries[index].kept = without(
                    self.graph.blocks[next_of(self.graph, index)].live_in, block.exit_kills
                )

    cdef void assume_convention(self) noexcept nogil:
        cdef int32_t index
        cdef Function *function
        cdef RegisterSet usual = unite(self.abi.arguments, self.abi.results)
        for index in range(self.graph.function_count):
            function = &self.graph.functions[index]
            function.live_at_return = unite(self.abi.results, self.abi.preserved)
            # One that reads what is no argument saves it, as a handler does, or shares it.
            if (
                not function.follows_abi or function.is_entangled
                or function.freedom <= g.LEFT_ALONE
                or (function.is_exposed and not within(function.reads, usual))
                or (self.has_hidden_calls and self.interfaces[index].is_callable)
            ):
                function.live_at_return = self.abi.everything
            function.live_at_return = without(function.live_at_return, function.scratch)
            self.choose_spare(function)
            self.find_exits(function)

    cdef void find_exits(self, const Function *function) noexcept nogil:
        """In a loop that never ends, no later write shows that a register is free."""
        cdef const Block *block
        cdef int32_t index, way
        cdef bint reaches
        enlist_all(&self.work, self.graph, function, True)
        while self.work.first != NONE:
            index = next_block(&self.work)
            block = &self.graph.blocks[index]
            reaches = block.flags & (g.UNKNOWN_EXIT | g.FALLS_OFF) != 0
            for way in range(2):
                if block.successor[way] != NONE:
                    reaches |= self.summaries[block.successor[way]].reaches_exit
            if reaches and not self.summaries[index].reaches_exit:
                self.summaries[index].reaches_exit = True
                enlist_predecessors(&self.work, self.graph, index)

    cdef void choose_spare(self, Function *function) noexcept nogil:
        """On entry, `spare` holds what the function itself writes, restores apart."""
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


cdef RegisterSet shielded_by(Graph graph, const Function *function) noexcept nogil:
    """Return the registers that it saves or that are reserved; all, if it never returns."""
    cdef const t.AbiRegisters *abi = &graph.target.abi
    cdef RegisterSet found = unite(abi.reserved, function.reserved)
    cdef RegisterSet data, written = no_registers()
    cdef const Instruction *each
    cdef const t.Row *row
    cdef int32_t index, position, symbol
    cdef bint returns = False
    add_unit(&found, abi.stack_pointer)
    for index in range(function.first_block, function.end_block):
        if not graph.blocks[index].flags & g.CALL_EXIT:
            returns |= graph.blocks[index].flags & (g.UNKNOWN_EXIT | g.FALLS_OFF) != 0
        for position in range(graph.blocks[index].count):
            each = instruction_in(graph, &graph.blocks[index], position)
            symbol = graph.program.symbol_of(each) if each.flags & t.JUMPS else NONE
            if symbol != NONE and graph.program.symbols[symbol].flags & p.IRREGULAR:
                return abi.everything  # that routine may save them
            if each.flags & t.STORES and each.flags & (p.SAVES | t.BARRIER):
                found = unite(found, each.uses)
            elif each.flags & t.STORES:  # a large frame is reached through another register
                row = &graph.target.rows[each.row]
                data = operand_units(graph.target, each, row.inputs & ~(1 << row.base))
                found = unite(found, without(data, written))
            written = unite(written, each.defs)
    return found if returns else abi.everything


cdef inline bint absorb(RegisterSet *whole, RegisterSet part) noexcept nogil:
    """Add `part` to `whole`, and return whether that grew."""
    cdef bint grows = not within(part, whole[0])
    whole[0] = unite(whole[0], part)
    return grows
