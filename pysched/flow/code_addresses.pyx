"""Finding the arithmetic on values that are code addresses on every path.

A path that cannot run brings all sorts of leftovers to an instruction, so one path proves nothing.
Each function is solved alone, and again when more is known of its arguments, its callees' results
or the data that it reads.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t

from pysched.base.registers cimport (
    NONE, RegisterSet, add_unit, common, drop_unit, has, is_empty, no_registers, overlap, pop_unit,
    unite, within,
)
from pysched.flow cimport graph as g
from pysched.flow.graph cimport Block, Function, Graph, instruction_in
from pysched.flow.padding cimport data_size
from pysched.flow.position_dependent cimport code_at, describes_code
from pysched.flow.tracing cimport (
    AREA, Tracer, is_comparison, only_tested, operator_of, passed_on, registers_named, stored_by,
)
from pysched.flow.transfers cimport destination, next_of
from pysched.program cimport program as p
from pysched.program.instructions cimport copied_register
from pysched.program.program cimport Expr, Instruction, Statement
from pysched.tables cimport target as t


cdef enum:
    DISPATCH = -2  # stands for a block, between a function's indirect jumps and its taken labels

# A state maps each register, and ("slot", offset), to what is known of its value: LABEL or LINK; a
# frozenset of the (place, has_moved) that it may point to; or, for the stack and frame pointers, an
# offset. States are shared, so one is copied before it is changed.
cdef str LABEL = "label", LINK = "link"
cdef dict NOTHING = {}


cdef list arithmetic_on_code(Tracer tracer):
    """Return the block and position of each instruction that does some."""
    cdef AddressFinder finder = AddressFinder(tracer)
    finder.survey_data()
    finder.survey_code()
    while finder.stale:
        finder.solve(finder.stale.popitem()[0])
    return [(block, position) for block, found in finder.sums.items() for position in found]


cdef inline bint is_code(fact) noexcept:
    return fact is LABEL or fact is LINK


cdef dict meet(dict ours, dict theirs):
    """Return what holds on both paths: `ours` itself, if that is all of it."""
    if ours is theirs or ours == theirs:
        return ours
    cdef dict both = {}
    for holder, fact in ours.items():
        other = theirs.get(holder)
        if fact == other:
            both[holder] = fact
        elif is_code(fact) and is_code(other):
            both[holder] = LINK
        elif type(fact) is frozenset and type(other) is frozenset:
            both[holder] = fact | other
    return ours if both == ours else both


@cython.final
cdef class AddressFinder:
    cdef Tracer tracer
    cdef Graph graph
    cdef const t.AbiRegisters *abi
    cdef set cells        # the (place, size) of each word of data that holds a code address
    cdef dict readers     # by a word that is no cell yet: the functions that load it
    cdef dict arrivals    # by block: the blocks that call it, or come to it from another function
    cdef dict handed      # by those blocks: the code addresses that they pass
    cdef dict returned    # by function: the code addresses that it returns
    cdef dict stale       # its keys are the functions to solve
    cdef dict sums        # by block: positions
    cdef dict stores      # by block, of the function in hand: the words that get a code address
    cdef dict state
    cdef RegisterSet known  # the registers in `state`
    cdef bint owns_state

    def __init__(self, Tracer tracer):
        self.tracer, self.graph, self.abi = tracer, tracer.graph, &tracer.graph.target.abi
        self.cells, self.readers, self.arrivals, self.handed = set(), {}, {}, {}
        self.returned, self.sums = {}, {}
        self.stale = dict.fromkeys(range(self.graph.function_count))

    cdef int survey_data(self) except -1:
        cdef p.Program program = self.graph.program
        cdef const Statement *statement
        cdef int32_t index, number, width
        for index in range(program.statement_count):
            statement = &program.statements[index]
            if statement.kind == p.VALUES and not describes_code(program, statement.section):
                for number in range(statement.count):
                    if self.names_code(&program.values[statement.subject + number]):
                        width = max(data_size(program, statement), 0) // statement.count
                        self.cells.add((self.tracer.places[index] + number * width, width))
        return 0

    cdef int survey_code(self) except -1:
        cdef int32_t index, goal
        for index in range(self.graph.block_count):
            goal = destination(self.graph, index).block
            if self.is_arrival(index, goal, self.graph.blocks[index].flags & g.CALL_EXIT):
                self.arrivals.setdefault(goal, []).append(index)
            goal = next_of(self.graph, index)
            if self.is_arrival(index, goal, False):
                self.arrivals.setdefault(goal, []).append(~index)
        return 0

    cdef bint is_arrival(self, int32_t index, int32_t goal, bint is_call) noexcept:
        cdef const Block *blocks = self.graph.blocks
        return goal != NONE and (is_call or blocks[goal].function != blocks[index].function)

    cdef bint names_code(self, const Expr *value) noexcept:
        return value.node == NONE and code_at(self.graph, value.symbol) != NONE

    cdef int solve(self, int32_t number) except -1:
        cdef const Function *function = &self.graph.functions[number]
        cdef int32_t index
        cdef dict states = {}, exits = {}
        cdef list pending = []
        self.stores = {}
        for index in range(function.first_block, function.end_block):
            if index not in states or index in self.arrivals:
                self.state = self.entry_state(index)
                self.go(index, states, pending)
                while pending:
                    self.visit(pending.pop(), function, states, exits, pending)
        return self.publish(number, exits)

    cdef dict entry_state(self, int32_t index):
        state = None
        for edge in self.arrivals.get(index, ()):
            handed = self.handed.get(edge, NOTHING)
            state = handed if state is None else meet(state, handed)
        state = {**(state or NOTHING), self.abi.stack_pointer: 0}
        if index == self.graph.functions[self.graph.blocks[index].function].first_block:
            state[self.abi.return_address] = LINK
        state.pop(NONE, None)
        return state

    cdef int go(self, int32_t index, dict states, list pending) except -1:
        old = states.get(index)
        new = self.state if old is None else meet(old, self.state)
        self.owns_state = False
        if new is not old:
            states[index] = new
            pending.append(index)
        return 0

    cdef int visit(
        self, int32_t index, const Function *function, dict states, dict exits, list pending
    ) except -1:
        """`exits` gets the state at each edge out of the function, and at returns under None."""
        cdef int32_t position, goal
        self.state, self.owns_state, self.known = states[index], False, no_registers()
        if index == DISPATCH:
            for goal in range(function.first_block, function.end_block):
                if self.graph.blocks[goal].flags & g.TABLE_TARGET:
                    self.go(goal, states, pending)
            return 0
        cdef const Block *block = &self.graph.blocks[index]
        for holder in self.state:
            if type(holder) is int:
                add_unit(&self.known, holder)
        self.sums.pop(index, None)
        self.stores.pop(index, None)
        for position in range(block.count):
            self.step(index, position)
        self.owns_state = False
        goal = destination(self.graph, index).block
        if self.is_arrival(index, goal, block.flags & g.CALL_EXIT):
            exits[index] = goal, self.state
        elif goal != NONE:
            self.go(goal, states, pending)
        elif block.flags & g.RETURN_EXIT:
            exits[index] = NONE, self.state
        elif block.flags & g.INDIRECT_EXIT and function.has_tables:
            self.go(DISPATCH, states, pending)
        if block.flags & g.CALL_EXIT:
            self.give(self.abi.results, None)
            if goal != NONE:
                for holder, fact in self.returned_by(goal).items():
                    self.put(holder, fact)
        goal = next_of(self.graph, index)
        if self.is_arrival(index, goal, False):
            exits[~index] = goal, self.state
        elif goal != NONE:
            self.go(goal, states, pending)
        return 0

    cdef dict returned_by(self, int32_t block):
        return self.returned.get(self.graph.blocks[block].function, NOTHING)

    cdef int publish(self, int32_t number, dict exits) except -1:
        """Pass on what is newly known. It only ever grows, so the rounds come to an end."""
        cdef int32_t edge, goal, index
        result = None
        for edge, (goal, state) in exits.items():
            addresses = self.addresses_in(state)
            if goal != NONE and not addresses.keys() <= self.handed.get(edge, NOTHING).keys():
                self.handed[edge] = addresses | self.handed.get(edge, NOTHING)
                self.stale[self.graph.blocks[goal].function] = None
            if edge < 0 or not self.graph.blocks[edge].flags & g.CALL_EXIT:
                addresses = addresses if goal == NONE else self.returned_by(goal)
                result = addresses if result is None else meet(result, addresses)
        old = self.returned.get(number, NOTHING)
        if result := {unit: result[unit] for unit in result or () if type(unit) is int}:
            if not result.keys() <= old.keys():
                self.returned[number] = result | old
                for index in range(
                    self.graph.functions[number].first_block, self.graph.functions[number].end_block
                ):
                    for edge in self.arrivals.get(index, ()):
                        self.stale[self.graph.blocks[max(edge, ~edge)].function] = None
        for words in self.stores.values():
            self.cells.update(words)
            for word in words:
                self.stale.update(self.readers.pop(word, NOTHING))
        return 0

    cdef dict addresses_in(self, dict state):
        """Return the code addresses that may be arguments or results, and are no mere saves."""
        cdef dict addresses = {}
        for holder, fact in state.items():
            if type(holder) is int:
                if is_code(fact) and holder != self.abi.return_address:
                    if not has(&self.abi.preserved, holder):
                        addresses[holder] = fact
            elif fact is LABEL and type(top := state.get(self.abi.stack_pointer)) is int:
                # The caller's own arguments would lie further off at each turn of a recursion.
                if holder[1] >= top and not top < 0 <= holder[1]:
                    addresses["slot", holder[1] - top] = fact
        return addresses

    cdef int put(self, holder, fact) except -1:
        if self.state.get(holder) is fact:
            return 0
        if not self.owns_state:
            self.state, self.owns_state = self.state.copy(), True
        if fact is None:
            del self.state[holder]
        else:
            self.state[holder] = fact
        if type(holder) is int:
            if fact is None:
                drop_unit(&self.known, holder)
            else:
                add_unit(&self.known, holder)
        return 0

    cdef int give(self, RegisterSet units, fact) except -1:
        if fact is None:
            units = common(units, self.known)
        while not is_empty(units):
            self.put(pop_unit(&units), fact)
        return 0

    cdef list facts_of(self, RegisterSet units):
        cdef list facts = []
        units = common(units, self.known)
        while not is_empty(units):
            facts.append(self.state[pop_unit(&units)])
        return facts

    cdef bint has_code(self, RegisterSet units) except -1:
        facts = self.facts_of(units)
        return LABEL in facts or LINK in facts

    cdef int note_sum(self, int32_t block, int position) except -1:
        self.sums.setdefault(block, []).append(position)
        return 0

    cdef int step(self, int32_t block, int position) except -1:
        cdef const Instruction *instruction = instruction_in(
            self.graph, &self.graph.blocks[block], position
        )
        fact = None
        if instruction.row == t.UNKNOWN_ROW:
            units = registers_named(self.graph, instruction)
            units = [unit for unit in units if not has(&self.abi.zeros, unit)]
            if any([is_code(self.state.get(unit)) for unit in units[1:] or units]):
                self.note_sum(block, position)
            return self.put(units[0], None) if units else 0
        if (moves := self.tracer.moves_of(instruction)) is not None:
            return self.copy_all(moves)
        if instruction.flags & t.JUMPS:
            fact = LINK if instruction.flags & t.CALLS else None
        elif instruction.reference != NONE:
            fact = self.use_name(instruction, block, position)
        elif not overlap(instruction.uses, self.known):
            pass
        elif instruction.flags & (t.LOADS | t.STORES):
            fact = self.use_pointer(instruction, block, position)
        else:
            fact = self.compute(instruction, block, position)
        if instruction.flags & t.BARRIER:
            self.give(self.abi.results, None)
        self.give(instruction.defs, fact)
        if has(&instruction.defs, self.abi.stack_pointer) and type(fact) is not int:
            self.put(self.abi.stack_pointer, (instruction.statement + <int64_t>1) << AREA)
        return 0

    cdef int copy_all(self, moves) except -1:
        top = self.state.get(self.abi.stack_pointer)
        top = top if type(top) is int else None
        facts = {
            holder_at(goal, top): self.state.get(holder_at(source, top))
            for goal, source in moves.sources.items()
        }
        facts.pop(None, None)
        for holder, fact in facts.items():
            self.put(holder, fact)
        return 0 if top is None else self.put(self.abi.stack_pointer, top + moves.adjustment)

    cdef use_name(self, const Instruction *instruction, int32_t block, int position):
        cdef const Instruction *namer = self.tracer.namer(instruction)
        if namer.reference == NONE:
            return None
        cdef const p.Reference *reference = &self.graph.program.references[namer.reference]
        cdef int64_t place = self.tracer.place_of(&reference.value)
        cdef RegisterSet indices = instruction.uses
        if instruction.flags & t.STORES or self.tracer.reads_symbol(instruction):
            return self.access(instruction, block, position, [place]) if place else None
        if self.tracer.entry_modifiers >> reference.modifier & 1:
            if not instruction.flags & t.LOADS:
                return None  # a part of the entry's offset
        if not self.names_code(&reference.value):
            if self.has_code(indices):
                self.note_sum(block, position)
            return frozenset([(place, False)]) if place else None
        drop_unit(&indices, self.abi.global_pointer)
        if not (is_empty(indices) or self.graph.program.references[instruction.reference].modifier):
            self.note_sum(block, position)
        return LABEL

    cdef use_pointer(self, const Instruction *instruction, int32_t block, int position):
        cdef const t.Row *row = &self.graph.target.rows[instruction.row]
        if row.base == NONE:
            return None
        base = self.state.get(instruction.operand[row.base])
        offset = 0 if row.offset == NONE else instruction.operand[row.offset]
        if type(base) is frozenset:
            return self.access(instruction, block, position, [each + offset for each, _ in base])
        if type(base) is not int:
            return None
        slot = "slot", base + offset
        fact = self.state.get(slot)
        if instruction.flags & t.STORES:
            facts = self.facts_of(stored_by(self.graph, instruction))
            self.put(slot, facts[0] if facts else None)
        return fact

    cdef access(self, const Instruction *instruction, int32_t block, int position, list places):
        """Load or store at one of `places`."""
        size = self.graph.target.rows[instruction.row].access_bytes
        words = [(place, size) for place in places]
        if instruction.flags & t.STORES:
            if LABEL in self.facts_of(stored_by(self.graph, instruction)):
                self.stores.setdefault(block, []).extend(words)
        if not instruction.flags & t.LOADS:
            return None
        for word in words:
            if word not in self.cells:
                self.readers.setdefault(word, {})[self.graph.blocks[block].function] = None
                return None
        if instruction.flags & t.STORES and computes_in_memory(self.graph, instruction):
            self.note_sum(block, position)
        return LABEL

    cdef compute(self, const Instruction *instruction, int32_t block, int position):
        cdef RegisterSet inputs = passed_on(self.graph, block, position)
        cdef int64_t constant
        cdef int source = copied_register(self.graph.target, instruction, &constant)
        if source != NONE and type(fact := self.state.get(source)) is int:
            is_pointer = has(&instruction.defs, self.abi.stack_pointer) or (
                has(&instruction.defs, self.abi.frame_pointer)
            )
            return fact + constant if is_pointer else None
        if not is_empty(inputs):
            facts = self.facts_of(inputs) if within(inputs, self.known) else [None]
            if type(facts[0]) is int:
                return None
            return meet({0: facts[0]}, {0: facts[-1]}).get(0)
        if self.has_code(instruction.uses):
            if not adds_offset(self.graph, block, position):
                return None
            self.note_sum(block, position)
            return None if has(&instruction.defs, self.abi.global_pointer) else LABEL
        if source == NONE and operator_of(self.graph, instruction) != t.ADD:
            return None
        # An index is taken to choose a record, so the first record tells what a field holds.
        pointers = [
            each for facts in self.facts_of(instruction.uses) if type(facts) is frozenset
            for each in facts
        ]
        if source != NONE:
            pointers = [(place + constant, True) for place, has_moved in pointers if not has_moved]
        return frozenset(pointers) or None


cdef holder_at(tuple place, top):
    """Return the key of a place in `pysched.flow.multiple_moves`, or None."""
    if place[0] == "slot":
        return None if top is None else ("slot", top + place[1])
    return place[1] if place[0] == "register" else None


cdef bint computes_in_memory(Graph graph, const Instruction *store) except -1:
    """Whether it is an atomic operation other than a swap."""
    from pysched.isa.expression import subterms
    from pysched.isa.meaning import meaning_of

    meaning = meaning_of(graph.target.model.isa.ops[store.row - 1].effect)
    return bool(meaning.outputs) and any([
        term[0] == "load" for place, value, _ in meaning.assignments if place[0] == "load"
        for term in subterms(value)
    ])


cdef bint adds_offset(Graph graph, int32_t index, int position) noexcept:
    """Whether an instruction that is no copy does more with its operands than test them."""
    cdef const Block *block = &graph.blocks[index]
    cdef const Instruction *instruction = instruction_in(graph, block, position)
    cdef const Instruction *reader
    cdef t.Operator kind = operator_of(graph, instruction)
    if is_empty(instruction.defs) or is_comparison(graph, instruction):
        return False
    if not is_empty(only_tested(graph, instruction)):
        return False
    cdef RegisterSet others = instruction.uses
    pop_unit(&others)
    if kind in (t.XOR, t.AND) and not is_empty(others):  # as compilers compare and choose
        return False
    for position in range(position + 1, block.count if kind in (t.SUB, t.AND) else 0):
        reader = instruction_in(graph, block, position)
        if overlap(unite(reader.uses, reader.defs), instruction.defs):
            return is_empty(reader.uses) or not within(reader.uses, instruction.defs) or not (
                is_comparison(graph, reader)
                or graph.target.rows[reader.row].condition != NONE and reader.flags & t.JUMPS
            )
    return True
