"""Telling code from data, by following control flow and then by the look of what is left."""

cimport cython
from libc.stdlib cimport calloc, free

from pysched.base.registers cimport NONE
from pysched.base.storage cimport append
from pysched.program.program cimport IS_NOP, RETURNS
from pysched.reader.decoder cimport destination_of, is_unusual
from pysched.tables.target cimport CALLS, CONDITIONAL, INDIRECT, JUMPS, UNKNOWN_ROW


cdef enum:
    LONGEST_WAIT = 64  # more nops than this in a row are zeroed data
    UNKNOWN_SPACING = 4  # unknown instructions that are closer together are data

cdef enum Ending:
    ODD_WORD, BOUNDARY, JUMP, RETURN

cdef struct Run:  # instructions that follow each other, until control leaves them for good
    int32_t end, count, odd_count
    Ending ending


@cython.final
cdef class Discovery:
    """Offsets that callers give lie within the section."""

    def __init__(self, Decoder decoder, bytes contents, address):
        self.decoder, self.contents, self.code = decoder, contents, contents
        self.size, self.address = len(contents), <int64_t><unsigned long long>address
        self.marks = <uint8_t *>calloc(self.size + 1, 1)
        if self.marks == NULL:
            raise MemoryError

    def __dealloc__(self):
        free(self.marks)
        free(self.pending)

    def declare_data(self, int32_t start, int32_t end, bint unless_run=False):
        cdef int32_t offset
        for offset in range(start, min(end, self.size)):
            self.marks[offset] |= STORED if unless_run else DATA

    def sweep(self, int32_t start, int32_t end, bint with_unknown):
        """Take all that is not declared data for code, but unknown words only if asked."""
        cdef Instruction instruction
        with nogil:
            while start < end:
                if not is_free(self, start):
                    start += 1
                    continue
                self.decode(start, &instruction)
                if with_unknown or instruction.row != UNKNOWN_ROW:
                    claim(self, start, &instruction)
                start += instruction.size

    def follow(self, int32_t start, bint is_certain):
        """Take all that can run after `start` for code."""
        with nogil:
            if is_certain or not self.marks[start] & STORED:
                follow(self, start)

    def try_label(self, int32_t start):
        """Follow `start` if it looks like code. A function may hold a few odd instructions."""
        cdef Run run
        with nogil:
            if is_free(self, start):
                run = measure(self, start, True)
                if run.ending == RETURN or (run.ending != ODD_WORD and run.odd_count == 0):
                    follow(self, start)

    def guess(self):
        """Find code that only pointers reach: runs with nothing odd, and a proper end."""
        cdef Instruction instruction
        cdef Run run
        cdef int32_t offset = 0
        cdef bint after_code = False
        with nogil:
            while offset < self.size:
                if not is_free(self, offset):
                    after_code = self.marks[offset] & (START | INSIDE)
                    offset += 1
                    continue
                self.decode(offset, &instruction)
                if instruction.flags & IS_NOP and not is_odd(self, offset, &instruction):
                    offset += instruction.size
                    continue
                run = measure(self, offset, False)
                after_code = run.ending >= JUMP or (
                    run.ending == BOUNDARY and after_code and self.marks[run.end] & START
                )
                if after_code:
                    follow(self, offset)
                offset = offset + instruction.size if after_code else run.end

    cdef int decode(self, int32_t offset, Instruction *out) noexcept nogil:
        return self.decoder.decode(self.code + offset, self.size - offset, out)

    cdef int32_t goal_of(self, int32_t offset, const Instruction *jump) noexcept nogil:
        """Return the offset that a direct jump goes to, or NONE if it leaves the section."""
        cdef int64_t goal = destination_of(self.decoder.target, jump, self.address + offset)
        goal -= self.address
        return NONE if self.marks[offset] & RELOCATED or not 0 <= goal < self.size else goal


cdef inline bint is_direct(const Instruction *instruction) noexcept nogil:
    return instruction.flags & (JUMPS | INDIRECT) == JUMPS


cdef inline bint leaves(const Instruction *instruction) noexcept nogil:
    return instruction.flags & (JUMPS | CONDITIONAL | CALLS) == JUMPS


cdef inline bint is_free(Discovery discovery, int32_t offset) noexcept nogil:
    return (
        offset < discovery.size and not discovery.marks[offset] & (START | INSIDE | DATA | STORED)
        and offset % discovery.decoder.shortest == 0
    )


cdef bint claim(Discovery discovery, int32_t offset, const Instruction *word) noexcept nogil:
    """Mark an instruction, unless it is cut short, or overlaps data or another one."""
    cdef int index, size = word.size
    if size < discovery.decoder.shortest or discovery.marks[offset] & (DATA | INSIDE):
        return False
    for index in range(1, size):
        if discovery.marks[offset + index] & (DATA | START):
            return False
    discovery.marks[offset] |= START | (DIRECT if is_direct(word) else 0)
    for index in range(1, size):
        discovery.marks[offset + index] |= INSIDE
    return True


cdef int follow(Discovery discovery, int32_t offset) except -1 nogil:
    follow_line(discovery, offset)
    while discovery.pending_count:
        discovery.pending_count -= 1
        follow_line(discovery, discovery.pending[discovery.pending_count])
    return 0


cdef int follow_line(Discovery discovery, int32_t offset) except -1 nogil:
    cdef Instruction instruction
    cdef int32_t goal
    cdef int slots = NONE  # left before the last jump acts
    cdef bint ends = False, calls = False, is_return_site = False
    while offset < discovery.size and offset % discovery.decoder.shortest == 0:
        discovery.decode(offset, &instruction)
        if discovery.marks[offset] & FOLLOWED and slots <= 0:
            break
        if not discovery.marks[offset] & START:
            # A call may never return, and then data may come next.
            if is_return_site and is_odd(discovery, offset, &instruction):
                break
            if discovery.marks[offset] & STORED and instruction.row == UNKNOWN_ROW:
                break
            if instruction.row == UNKNOWN_ROW:
                if has_unknown_soon(discovery, offset + instruction.size):
                    break
        if not claim(discovery, offset, &instruction):
            break
        # A slot is followed afresh if something jumps to it.
        discovery.marks[offset] |= 0 if slots > 0 else FOLLOWED
        slots -= 1
        if instruction.flags & JUMPS and slots < 0:
            slots = discovery.decoder.target.delay_slots
            ends, calls = leaves(&instruction), instruction.flags & CALLS
            goal = discovery.goal_of(offset, &instruction) if is_direct(&instruction) else NONE
            if goal != NONE:
                append(
                    &discovery.pending, &discovery.pending_count, &discovery.pending_room, &goal,
                    sizeof(goal),
                )
        if slots == 0 and ends:
            break
        is_return_site = calls if slots == 0 else is_return_site and instruction.flags & IS_NOP
        offset += instruction.size
    return 0


cdef bint has_unknown_soon(Discovery discovery, int32_t offset) noexcept nogil:
    cdef Instruction instruction
    for _ in range(UNKNOWN_SPACING):
        if not is_free(discovery, offset):
            break
        offset += discovery.decode(offset, &instruction)
        if instruction.row == UNKNOWN_ROW:
            return True
        if leaves(&instruction):
            break
    return False


cdef bint is_odd(
    Discovery discovery, int32_t offset, const Instruction *instruction
) noexcept nogil:
    return is_unusual(discovery.decoder.target, instruction) or (
        instruction.flags & (JUMPS | INDIRECT | CALLS) == JUMPS
        and not discovery.marks[offset] & RELOCATED and discovery.goal_of(
            offset, instruction
        ) == NONE
    )


cdef Run measure(Discovery discovery, int32_t start, bint is_tolerant) noexcept nogil:
    """Decode from `start` on, marking nothing. An odd word ends the run, unless tolerated."""
    cdef Instruction instruction
    cdef Run run = Run(start, 0, 0, BOUNDARY)
    cdef Ending ending = BOUNDARY
    cdef int32_t furthest = start, nops = 0, offset
    cdef int slots = NONE
    while is_free(discovery, run.end):
        offset = run.end
        run.end += discovery.decode(offset, &instruction)
        run.count += 1
        nops = nops + 1 if instruction.flags & IS_NOP else 0
        if is_odd(discovery, offset, &instruction) or (slots > 0 and instruction.flags & JUMPS):
            run.odd_count += 1
        if nops > LONGEST_WAIT or run.odd_count > (1 + run.count // 8 if is_tolerant else 0):
            run.ending = ODD_WORD
            return run
        slots -= 1
        if instruction.flags & JUMPS:
            slots = discovery.decoder.target.delay_slots
            ending = BOUNDARY
            if leaves(&instruction) and furthest <= offset:
                ending = RETURN if instruction.flags & RETURNS else JUMP
            elif is_direct(&instruction) and not instruction.flags & CALLS:
                furthest = max(furthest, discovery.goal_of(offset, &instruction))
        if slots == 0 and ending != BOUNDARY:
            run.ending = ending
            return run
    return run
