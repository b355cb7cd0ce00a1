"""Putting the blocks of each hot function in the order that its profile favours.

This decides what may move, asks `ordering` for an order, and then gives each block the branch and
the jump that its new place needs. Nothing changes until the order has been chosen.
"""

cimport cython
from libc.stdint cimport int32_t

from pysched.base.registers cimport NONE, no_registers
from pysched.base.storage cimport Arena, reserve
from pysched.flow cimport graph as g
from pysched.flow.frequency cimport branches_at
from pysched.flow.graph cimport NEXT, TAKEN, Block, Function, Graph, instruction_in, share_of
from pysched.flow.movable cimport REORDERED, CodeSpan, is_numbered, may_reorder, span_of
from pysched.passes.context.branches cimport invert, retarget
from pysched.passes.function.delay_slots cimport drop_fillers
from pysched.passes.layout.ordering cimport OrderSearch, LaidPiece
from pysched.passes.loops.draft cimport (
    Draft, block_in, ends_inline, has_plain_exits, jump_of, put_in_order,
)
from pysched.passes.loops.synthesis cimport synthesise
from pysched.program cimport program as p
from pysched.program.instructions cimport rule_of
from pysched.program.program cimport Instruction
from pysched.tables cimport target as t

from pysched.flow.tuning import Tuning


cdef enum:
    ANY_DISTANCE = 1 << 30


def lay_out_blocks(Draft draft, heat):
    cdef Graph graph = draft.graph
    cdef const Function *function
    cdef int32_t number, index
    cdef Instruction jump
    cdef int zero = draft.kit.zero
    if not graph.program.instruction_count or not synthesise(
        graph.target, &jump, graph.program.instructions, draft.kit.jump, zero, zero, zero
    ):
        return
    changed = []
    for number, calls in heat.calls.items():
        function = &graph.functions[number]
        if any([
            heat.runs(number, graph.blocks[index].frequency)
            for index in range(function.first_block, function.end_block)
        ]) and may_reorder(graph, function) and Arrangement(draft, number, calls).run():
            changed.append(number)
    put_in_order(draft)
    for number in changed:
        draft.ctx.cost.time_function(&graph.functions[number])


cdef int32_t reach_of(Graph graph, int row) noexcept nogil:
    """Some room is left for what later passes add."""
    cdef const t.OperandRule *rule = rule_of(graph.target, row, graph.target.rows[row].destination)
    return min(rule.high - rule.high // 8, ANY_DISTANCE) if rule.relative else ANY_DISTANCE


cdef inline bint can_be_named(const Block *block) noexcept nogil:
    return block.label != NONE or (g.has_place(block) and not block.flags & g.FENCED)


cdef inline bint just_jumps(Graph graph, const Block *block) noexcept nogil:
    return block.jump != NONE and block.successor[TAKEN] != NONE and not branches_at(graph, block)


@cython.final
cdef class Arrangement:
    cdef Draft draft
    cdef Graph graph
    cdef OrderSearch search
    cdef LaidPiece *pieces
    cdef int32_t number, first, count
    cdef double calls
    cdef set gone  # pieces that nothing leads to, and that have no code or will lose it
    cdef set to_relay

    def __init__(self, Draft draft, int32_t number, double calls):
        self.draft, self.graph, self.number, self.calls = draft, draft.graph, number, calls
        self.first = self.graph.functions[number].first_block
        self.count = self.graph.functions[number].end_block - self.first
        self.search = new_search(self.graph, self.count)
        self.pieces, self.to_relay = self.search.pieces, set()

    cdef inline Block *block(self, int32_t piece) noexcept nogil:
        return &self.graph.blocks[self.first + piece]

    def run(self):
        """Return whether the function has changed."""
        cdef OrderSearch search = self.search
        cdef int32_t piece, size = 0
        for piece in range(self.count):
            self.draft.editor.commit()
            drop_fillers(self.draft.ctx, self.first + piece)
            size += self.block(piece).bytes + 2 * self.draft.ctx.cost.nop_bytes
        if size > reach_of(self.graph, self.draft.kit.jump) or not self.glue():
            return False
        for piece in range(self.count):
            self.describe(piece)
        self.gone = {piece for piece in range(self.count) if self.is_unused(piece, 0)}
        present = [piece for piece in range(self.count) if piece not in self.gone]
        for size, piece in enumerate(present):
            search.order[size] = piece
        cdef double former = search.cost_of(search.order, len(present))
        for piece in present:
            if self.pieces[piece].goal[TAKEN] == NONE:
                continue
            self.pieces[piece].may_relay = self.may_relay(piece)
            if self.is_free(piece):
                row = jump_of(self.graph, self.block(piece)).row
                self.pieces[piece].may_invert = self.graph.target.rows[<int>row].opposite != NONE
        self.thread_jumps()
        runs = self.glued_runs()
        last = [runs.pop()] if self.pieces[self.count - 1].is_glued else []
        if not runs:
            return False
        is_hot = [run is runs[0] or max([self.runs_of(each) for each in run]) >= 1 for run in runs]
        search.arrange(
            [run for run, hot in zip(runs, is_hot) if hot],
            [run for run, hot in zip(runs, is_hot) if not hot] + last,
        )
        if search.cost + search.jump_charge >= former * 0.99 or not self.glued_ones_reach():
            return False
        self.adopt(len(last[0]) if last else 0)
        return True

    cdef double runs_of(self, int32_t piece) noexcept:
        return self.block(piece).frequency * self.calls

    cdef bint glue(self) except -1:
        """Keep together what cannot be parted. Return False if nothing may move at all."""
        cdef const Block *block
        cdef int32_t piece, goal
        for piece in range(self.count):
            block = self.block(piece)
            if block.flags & g.TAIL_EXIT and branches_at(self.graph, block):
                return False  # how far it has to reach is not known
            if not self.glue_to_numbers(piece):
                return False
            if piece and (block.flags & g.FENCED or not g.has_place(block)):
                self.glue_between(piece - 1, piece)
            if block.flags & g.FALLS_OFF:
                self.glue_between(piece, self.count)
            elif not g.has_place(block) or ends_inline(self.graph, block):
                self.glue_between(piece, piece + 1)
            goal = block.successor[NEXT]
            if goal != NONE and (is_fixed(self.graph, block) or ends_pinned(self.graph, block)):
                self.glue_between(piece, goal - self.first)
            goal = block.successor[TAKEN]
            if goal != NONE and is_fixed(self.graph, block):
                self.glue_between(piece, goal - self.first)
        for piece in range(self.count):  # it may fall through blocks that have been emptied
            if self.pieces[piece].is_glued and self.block(piece).successor[NEXT] != NONE:
                self.glue_between(piece, self.block(piece).successor[NEXT] - self.first)
        return True

    cdef bint glued_ones_reach(self) except -1:
        """Whether the branches that cannot be changed reach their goals in the new order."""
        cdef const LaidPiece *piece
        cdef int32_t number, low, high, room
        for number in range(self.count):
            piece = &self.pieces[number]
            if piece.goal[TAKEN] != NONE and not piece.may_relay:
                low, high = sorted((piece.position, self.pieces[piece.goal[TAKEN]].position))
                # Each block between them may get new jumps.
                room = piece.reach - 3 * self.draft.ctx.cost.nop_bytes * (high - low)
                if abs(self.pieces[piece.goal[TAKEN]].address - piece.address) + piece.size > room:
                    return False
        return True

    cdef int32_t end_of_run(self, int32_t piece) noexcept:
        while piece < self.count - 1 and self.pieces[piece].is_glued:
            piece += 1
        return piece

    cdef bint may_relay(self, int32_t piece) noexcept:
        """Whether its branch may go to a jump, for which there is room after its glued run."""
        cdef int32_t end = self.end_of_run(piece), size = 0, other
        if is_fixed(self.graph, self.block(piece)) or not self.is_free(end):
            return False
        for other in range(piece + 1, end + 1):
            size += self.pieces[other].size
        return size < self.pieces[piece].reach // 2 and (
            self.pieces[end].goal[NEXT] != NONE or self.block(end).jump != NONE
        )

    cdef void glue_between(self, int32_t one, int32_t other) noexcept:
        for one in range(min(one, other), max(one, other)):
            self.pieces[one].is_glued = True

    cdef bint glue_to_numbers(self, int32_t piece) except -1:
        """`1b` and `1f` find their label by its place."""
        cdef p.Program program = self.graph.program
        cdef const Instruction *instruction
        cdef const p.Expr *value
        cdef CodeSpan span
        cdef int32_t index, label
        for index in range(self.block(piece).count):
            instruction = instruction_in(self.graph, self.block(piece), index)
            if instruction.reference == NONE:
                continue
            value = &program.references[instruction.reference].value
            if not is_numbered(program, value):
                continue
            if value.node != NONE:
                return False
            span = span_of(self.graph, &self.graph.functions[self.number])
            label = program.symbols[value.symbol].statement
            while 0 <= label < span.last and self.graph.block_at[label] == NONE:
                label += 1
            if label < 0 or not 0 <= self.graph.block_at[label] - self.first < self.count:
                return False
            self.glue_between(piece, self.graph.block_at[label] - self.first)
        return True

    cdef void describe(self, int32_t number) noexcept:
        cdef const Block *block = self.block(number)
        cdef LaidPiece *piece = &self.pieces[number]
        cdef int way
        piece.size, piece.reach = block.bytes, ANY_DISTANCE
        piece.pull = self.search.pull * min(self.runs_of(number), self.calls) * block.bytes
        for way in range(2):
            piece.goal[way] = max(block.successor[way] - self.first, NONE)
            piece.runs[way] = self.runs_of(number) * share_of(block, way)
        if just_jumps(self.graph, block):
            piece.goal[NEXT], piece.goal[TAKEN] = piece.goal[TAKEN], NONE
        if piece.goal[TAKEN] == NONE:
            piece.runs[TAKEN], piece.runs[NEXT] = 0, self.runs_of(number)
        else:
            piece.reach = reach_of(self.graph, jump_of(self.graph, block).row)

    cdef inline bint is_free(self, int32_t piece) noexcept:
        return not self.pieces[piece].is_glued and not is_fixed(self.graph, self.block(piece))

    cdef bint is_unused(self, int32_t piece, int32_t bypassed) noexcept:
        """Whether it can go, once so many edges pass it by."""
        cdef const Block *block = self.block(piece)
        return block.predecessor_count == bypassed and not (
            g.is_sealed(block) or block.flags & g.NAMED or block.count and not bypassed
            or self.pieces[piece].is_glued or self.pieces[piece - 1].is_glued
        )

    cdef int thread_jumps(self) except -1:
        """Go straight to where a lone jump leads, since the new order may not need it."""
        cdef int32_t piece, goal
        cdef int way
        bypassed = {}
        for piece in range(self.count):
            for way in range(2 if self.is_free(piece) and not self.is_lone_jump(piece) else 0):
                goal = self.pieces[piece].goal[way]
                if goal != NONE and self.is_lone_jump(goal):
                    bypassed[goal] = bypassed.get(goal, 0) + 1
                    self.pieces[piece].goal[way] = self.pieces[goal].goal[NEXT]
                    self.pieces[goal].runs[NEXT] = max(
                        self.pieces[goal].runs[NEXT] - self.pieces[piece].runs[way], 0
                    )
        self.gone |= {goal for goal, count in bypassed.items() if self.is_unused(goal, count)}
        return 0

    cdef inline bint is_lone_jump(self, int32_t piece) noexcept:
        cdef const Block *block = self.block(piece)
        return block.count == 1 and just_jumps(self.graph, block) and self.is_free(piece) and (
            not block.flags & g.FENCED
        )

    cdef list glued_runs(self):
        cdef int32_t piece
        runs = []
        for piece in range(self.count):
            if piece and self.pieces[piece - 1].is_glued:
                runs[-1].append(piece)
            elif piece not in self.gone:
                runs.append([piece])
        return runs

    cdef int adopt(self, int32_t last_count) except -1:
        """The last `last_count` pieces end the function."""
        cdef Draft draft = self.draft
        cdef OrderSearch search = self.search
        cdef int32_t position, piece, follower
        reserve(
            &self.graph.blocks, &self.graph.block_room, self.graph.block_count + 3 * self.count,
            sizeof(Block),
        )
        reserve(&draft.following, &draft.following_room, self.graph.block_room, sizeof(int32_t))
        draft.editor.make_room(3 * self.count)
        draft.function, draft.is_changed, draft.has_failed = self.number, True, False
        order = [search.order[position] for position in range(search.count)]
        cut = len(order) - last_count
        blocks = [self.first + piece for piece in order[:cut] + sorted(self.gone) + order[cut:]]
        for position, follower in zip(blocks, blocks[1:] + [NONE]):
            draft.following[position] = follower
            block_in(draft, position).flags &= ~g.PADDED if position != self.first else ~0
        self.block(0).flags |= REORDERED
        for piece, follower in zip(order, order[1:] + [NONE]):
            if self.is_free(piece):
                self.connect(piece, follower)
            elif search.should_relay(piece, TAKEN):
                self.to_relay.add(piece)
        for piece in self.gone:
            draft.go_only(self.first + piece, NONE)
            self.block(piece).frequency = 0
        self.bring_within_reach()
        draft.editor.commit()
        return 0

    cdef int connect(self, int32_t number, int32_t follower) except -1:
        cdef const LaidPiece *piece = &self.pieces[number]
        cdef Block *block = self.block(number)
        cdef int32_t own = self.first + number, onward = piece.goal[NEXT], goal = piece.goal[TAKEN]
        if onward == NONE:
            return 0
        if goal != NONE:
            is_inverted = self.search.should_invert(number, follower)
            if self.search.should_relay(number, NEXT if is_inverted else TAKEN):
                self.to_relay.add(number)
            if is_inverted:
                invert(self.graph.target, self.draft.editor.instruction(block.jump))
                goal, onward, block.taken_share = onward, goal, 1 - block.taken_share
            if block.successor[TAKEN] != self.first + goal:
                retarget(self.draft.editor, own, self.first + goal)
        elif just_jumps(self.graph, block):
            if onward == follower:
                self.draft.go_only(own, self.first + onward)
            elif block.successor[TAKEN] != self.first + onward:
                retarget(self.draft.editor, own, self.first + onward)
            return 0
        self.draft.editor.link(own, NEXT, self.first + onward)
        return 0 if onward == follower else self.jump_onward(own)

    cdef int jump_onward(self, int32_t number) except -1:
        """Make a block jump to where it fell. Return the block that holds the jump."""
        cdef Block *block = block_in(self.draft, number)
        cdef int32_t holder = number, goal = block.successor[NEXT]
        if block.jump != NONE:
            holder = self.add_jump_block(number, number, NEXT)
            self.draft.editor.link(number, NEXT, holder)
        self.add_jump(holder, number, goal)
        return holder

    cdef int32_t add_jump_block(self, int32_t anchor, int32_t source, int way) except -1:
        cdef const Block *block = block_in(self.draft, source)
        cdef int32_t added = self.draft.add_after(
            anchor, source, block.frequency * share_of(block, way)
        )
        cdef Block *new = block_in(self.draft, added)
        new.flags, new.exit_reads = g.ADDED | g.REACHED, no_registers()
        new.live_in = block_in(self.draft, block.successor[way]).live_in
        return added

    cdef int add_jump(self, int32_t holder, int32_t source, int32_t goal) except -1:
        """The jump gets the source line of the code that it leads away from."""
        cdef const Block *block = block_in(self.draft, source)
        cdef int zero = self.draft.kit.zero
        cdef int32_t model = block.jump
        if model == NONE and block.count:
            model = block.entries[block.count - 1].instruction
        elif model == NONE:
            model = self.graph.instruction_at[
                (block if block.last_statement != NONE else self.block(0)).last_statement
            ]
        self.draft.append_made(holder, model, self.draft.kit.jump, zero, zero, zero)
        assert not self.draft.has_failed, "`lay_out_blocks` has made such a jump"
        self.draft.branch(holder, NONE, NONE, 1)
        retarget(self.draft.editor, holder, goal)
        self.draft.ctx.cost.time_block(block_in(self.draft, holder))
        return 0

    cdef int bring_within_reach(self) except -1:
        """Send each branch that cannot reach its goal to a jump, in a gap that it does reach."""
        cdef const Block *block
        cdef int32_t piece, reach, distance
        waiting = [piece for piece in range(self.count) if self.pieces[piece].may_relay]
        relayed = set()
        is_settled = False
        while not is_settled:
            is_settled, gaps = True, self.find_gaps()
            for piece in waiting:
                block = self.block(piece)
                reach = self.pieces[piece].reach
                distance = block_in(self.draft, block.successor[TAKEN]).address - block.address
                is_far = max(distance, block.bytes - distance) > reach
                if (is_far or piece in self.to_relay) and piece not in relayed:
                    relayed.add(piece)
                    self.relay(piece, gaps, reach - reach // 4, is_far)
                    is_settled = False
        return 0

    cdef list find_gaps(self):
        """Set the addresses. Return the blocks that do not fall into the next."""
        cdef Block *block
        cdef int32_t address = 0, number = self.first
        cdef bint is_glued = False
        gaps = []
        while number != NONE:
            block = block_in(self.draft, number)
            block.address, address = address, address + block.bytes
            if number < self.first + self.count:
                is_glued = self.pieces[number - self.first].is_glued
            if block.jump != NONE and block.successor[NEXT] == NONE and not is_glued:
                gaps.append(number)
            number = self.draft.following[number]
        return gaps

    cdef int relay(self, int32_t piece, list gaps, int32_t reach, bint is_far) except -1:
        cdef const Block *block = self.block(piece)
        cdef const Block *other
        cdef int32_t gap, distance, own = self.first + piece, anchor = NONE
        cdef int32_t goal = block.successor[TAKEN]
        for gap in gaps:  # the last is furthest from the hot code, and a forward branch is cheap
            other = block_in(self.draft, gap)
            distance = other.address + other.bytes - block.address - block.bytes
            anchor = gap if -reach * is_far <= distance < reach else anchor
        if anchor == NONE:
            if not is_far:
                return 0
            anchor = self.jump_onward(self.first + self.end_of_run(piece))
            gaps.append(anchor)
        gap = self.add_jump_block(anchor, own, TAKEN)
        self.add_jump(gap, own, goal)
        block_in(self.draft, gap).address = block_in(self.draft, anchor).address
        return retarget(self.draft.editor, own, gap)


cdef bint is_fixed(Graph graph, const Block *block) noexcept nogil:
    """Whether its ways out cannot be pointed elsewhere."""
    cdef int way
    for way in range(2):
        if block.successor[way] != NONE and not can_be_named(&graph.blocks[block.successor[way]]):
            return True
    if block.successor[TAKEN] == NONE:
        return block.jump != NONE and jump_of(graph, block).flags & t.PINNED != 0
    return not has_plain_exits(graph, block)


cdef inline bint ends_pinned(Graph graph, const Block *block) noexcept nogil:
    """Then what it falls into may belong to it, as an instruction does to a hint."""
    return block.jump == NONE and block.count > 0 and (
        instruction_in(graph, block, block.count - 1).flags & (t.PINNED | t.BARRIER) != 0
    )


cdef OrderSearch new_search(Graph graph, int32_t count):
    cdef OrderSearch search = OrderSearch()
    cdef const t.CacheShape *cache = &graph.target.costs.instruction_cache
    tuning = Tuning()
    search.arena = Arena()
    search.pieces = <LaidPiece *>search.arena.take(count * sizeof(LaidPiece))
    search.order = <int32_t *>search.arena.take(2 * count * sizeof(int32_t))
    search.trial = search.order + count
    search.control, search.effort = graph.target.costs.control, tuning.layout_effort
    search.jump_cycles = 1 + search.control.jump + tuning.unfilled_slot * graph.target.delay_slots
    search.jump_charge = tuning.jump_charge
    if cache.sets:
        search.cache_size = cache.sets * cache.ways << cache.line_bits
        search.line_waste = tuning.line_waste
        search.spread_charge = tuning.spread_charge / search.cache_size
        search.pull = tuning.front_pull / search.cache_size
    return search
