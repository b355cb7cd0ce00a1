# The control flow of a Program. A function's blocks are consecutive, in layout order.
#
# A block lists its instructions in machine order, without filler nops. Its jump, if it has one, is
# last, or last but one where a delay slot is filled: a jump reads its operands and decides, the
# slot runs, and only then does control leave (and a callee run). A jump that is last on a processor
# with delay slots is followed by an implied nop. So passes see plain sequential code, and a slot
# that overwrites its branch's condition needs no special case.

from libc.stdint cimport int32_t, uint32_t

from pysched.base.registers cimport NONE, RegisterSet, drop_unit, has, no_registers, unite, without
from pysched.base.storage cimport Arena
from pysched.program.program cimport Instruction, Program
from pysched.tables.target cimport BARRIER, Target


cdef enum:
    TAKEN = 0  # the two ways out of a block. Edge number `2 * block + way` names one
    NEXT = 1

cdef struct Placement:
    int32_t instruction
    int32_t cycle    # in which it issues, from the block's start, with nothing in flight
    int32_t padding  # nops before it

cdef enum:  # block flags
    ENTRY_POINT = 1 << 0  # control may arrive from outside the graph's edges
    TABLE_TARGET = 1 << 1  # its address is taken, so the function's indirect jumps may come here
    FENCED = 1 << 2       # nothing crosses its start
    CALL_EXIT = 1 << 3
    TAIL_EXIT = 1 << 4    # its jump goes to another function, or to an address that is not known
    RETURN_EXIT = 1 << 5
    INDIRECT_EXIT = 1 << 6
    FALLS_OFF = 1 << 7    # it runs into the next function, or off the end of its section
    LOOP_HEADER = 1 << 8
    REACHED = 1 << 9      # from an entry point
    SKIPPED_INTO = 1 << 10  # some jump lands after its first instruction
    NEEDS_LABEL = 1 << 11   # a pass has pointed a jump at it, and `label` was made for that
    MEASURED = 1 << 12      # its `taken_share` comes from a profile
    PADDED = 1 << 13        # alignment or a change of section comes before it
    NAMED = 1 << 14         # it has a label that a debugger shows
    ADDED = 1 << 15         # a pass made it. It has no statements, and is printed after the last
    LANDING = 1 << 16       # code takes its address, so unlike a case, a callee may jump to it
    UNKNOWN_EXIT = CALL_EXIT | TAIL_EXIT | RETURN_EXIT | INDIRECT_EXIT

cdef struct Block:
    # Shape: the builder's, and changed only through an Editor
    Placement *entries
    int32_t count, room
    int32_t jump                # an instruction
    int32_t successor[2]        # by way. After a call, NEXT is where it returns
    int32_t first_edge          # the edges that arrive, linked through their blocks' `next_edge`
    int32_t next_edge[2]
    int32_t predecessor_count
    int32_t function
    int32_t callee, next_call   # the function that it calls or tail-calls, and its next such block
    uint32_t flags
    bint skips_first            # its slot holds a copy of the TAKEN block's first instruction

    # Liveness and the frame: see liveness.pxd
    RegisterSet live_in, exit_reads, exit_kills
    RegisterSet saved           # general registers that every path has saved by its end
    int32_t stack_offset        # of the stack pointer at its end, from the function's entry

    # Loops and frequencies
    int32_t loop                # the header of its innermost loop; a header's own index
    int32_t outer_loop          # of a header: the header of the loop around it
    int32_t depth
    float frequency             # for each entry to the function
    float taken_share

    # Cost: see `pysched.passes.context.cost`
    int32_t cycles, issued, blocked, nops, bytes, busy
    float stall[2]
    float branch_cost           # the mean cycles that its jump loses
    int32_t edge_nops[2]
    bint is_illegal, pads_others
    int32_t address             # in its function, before any pass
    int32_t growth              # of its jump, by the encoding that its distance needs

    # Printing
    int32_t tail_padding        # nops on the NEXT edge alone
    int32_t lead_nops           # the assembler's, before its labels, with its first entry's padding
    int32_t label               # a symbol at its start that a jump can name
    int32_t skip_label          # one made for the place after its first instruction
    int32_t body                # the first statement after its labels
    int32_t first_statement, last_statement  # of its instructions as written; NONE if it had none
    int32_t written_count
    Placement *written          # `entries` before any pass, filler nops included

cdef enum:
    UNKNOWN_OFFSET = -0x7FFFFFFF

cdef enum Freedom:
    VERBATIM      # it depends on its layout, so not even a nop can be added
    LEFT_ALONE    # only hazards are closed
    BLOCKS_ONLY   # instructions stay in their blocks, and registers keep their names
    FREE

cdef enum MemoryModel:
    ORDERED_MEMORY, PLAIN_MEMORY, UNALIASED_MEMORY

cdef struct Function:
    int32_t first_block, end_block
    int32_t symbol              # NONE for code before any function's label
    Freedom freedom
    const char *reason          # why it is not FREE
    int32_t first_call          # a block that calls it
    bint is_exposed             # code outside the file, or a pointer, may call it
    bint is_replaceable         # the linker may put another in its place
    bint is_entangled           # other functions jump or fall into its body, or it into theirs
    bint has_tables             # some of its blocks are TABLE_TARGETs
    bint has_unknown_size       # data or alignment lies among its code
    bint uses_frame_pointer
    bint lends_temporary        # the assembler's macros may overwrite their register in it
    bint is_changed             # set by the printer
    bint follows_abi            # as the user said
    MemoryModel memory
    RegisterSet scratch, reserved  # as the user said
    RegisterSet reads, writes      # by it and its callees
    RegisterSet live_at_return
    RegisterSet spare              # what renaming may use, where it is dead

cdef struct Thresholds:  # see tuning.py
    float stays_in_loop, iterations, fails, jumps_forward, equality_bias
    double word_share, word_charge, open_slot, unknown_need
    int hoist_window, hoist_crowd, hoist_trials
    double slot_margin, likely
    float rarer, invariant_gain, usual_trips, most_trips
    double least_gain, loop_byte_charge, least_jump_saving, jump_byte_charge
    int longest_unrolled, stage_cuts, longest_test, longest_tail


cdef class Graph:
    cdef readonly Program program
    cdef Target target
    cdef Arena arena
    cdef Thresholds tuning
    cdef public bint trusts_compiler  # for a report alone: trip counts may rest on the ABI
    cdef RegisterSet general  # the first register file
    cdef Block *blocks
    cdef Function *functions
    cdef readonly int32_t block_count, function_count
    cdef int32_t block_room, function_room
    cdef int32_t *instruction_at  # by statement; data among the code has an instruction too
    cdef int32_t *block_at        # by statement, for labels and instructions: where it was written
    cdef int32_t *ordered         # by block: each function's blocks in reverse postorder
    # (jump, instruction, kind) for each delay slot that is not as it must be
    cdef list misplaced

    cdef int32_t add_block(self, int32_t function) except -1 nogil
    cdef void link(self, int32_t block, int way, int32_t successor) noexcept nogil
    cdef int insert(self, Block *block, int index, int32_t instruction) except -1 nogil
    cdef void remove(self, Block *block, int index) noexcept nogil
    cdef void confine(self, int32_t function, Freedom freedom, const char *reason) noexcept nogil


cdef inline Instruction *instruction_in(Graph graph, const Block *block, int index) noexcept nogil:
    return &graph.program.instructions[block.entries[index].instruction]


cdef inline Instruction *writer_before(
    Graph graph, const Block *block, int index, int unit
) noexcept nogil:
    """Return the instruction shortly before `index` that surely gave `unit` its value, or NULL."""
    for index in range(index - 1, max(index - 32, -1), -1):
        if instruction_in(graph, block, index).flags & BARRIER:
            break
        if has(&instruction_in(graph, block, index).defs, unit):
            return instruction_in(graph, block, index)
    return NULL


cdef inline int jump_index(const Block *block) noexcept nogil:
    """Return the position of the block's jump, or its length if it has none."""
    if block.jump == NONE:
        return block.count
    return block.count - (1 if block.entries[block.count - 1].instruction == block.jump else 2)


cdef inline bint has_empty_slot(Graph graph, const Block *block) noexcept nogil:
    return graph.target.delay_slots and jump_index(block) == block.count - 1


cdef inline int32_t following_edge(Graph graph, int32_t edge) noexcept nogil:
    return graph.blocks[edge >> 1].next_edge[edge & 1]


cdef inline float share_of(const Block *block, int way) noexcept nogil:
    return block.taken_share if way == TAKEN else 1 - block.taken_share


cdef inline bint has_place(const Block *block) noexcept nogil:
    """Whether the printer has somewhere to put the block's instructions."""
    return block.first_statement != NONE or block.flags & ADDED != 0


cdef inline bint is_sealed(const Block *block) noexcept nogil:
    """Whether nothing may move across the block's start."""
    return block.flags & (ENTRY_POINT | FENCED) != 0 or not has_place(block)


cdef inline bint has_one_way_in(const Block *block) noexcept nogil:
    return block.predecessor_count == 1 and not is_sealed(block)


cdef inline RegisterSet lost_in_call(Graph graph, const Block *block) noexcept nogil:
    cdef RegisterSet lost = without(graph.target.abi.everything, graph.target.abi.preserved)
    if not block.flags & CALL_EXIT:
        return no_registers()
    if not (graph.functions[block.function].follows_abi or graph.trusts_compiler):
        return graph.target.abi.everything
    lost = unite(lost, graph.functions[block.function].reserved)  # a global variable
    drop_unit(&lost, graph.target.abi.stack_pointer)
    return lost


cdef inline RegisterSet written_by(Graph graph, const Instruction *instruction) noexcept nogil:
    return graph.target.abi.everything if instruction.flags & BARRIER else instruction.defs
