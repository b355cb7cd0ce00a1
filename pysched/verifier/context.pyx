"""What is known about a routine as a whole, and at the start of each trace of it."""

cimport cython
from libc.stdlib cimport calloc, free

from pysched.base.registers cimport (
    MAX_UNITS, NONE, add_unit, pop_unit, unite, within, without,
)
from pysched.verifier.memory cimport any_base
from pysched.verifier.routines cimport OLD
from pysched.verifier.terms cimport ENTRY, FETCH, NO_OFFSET, frame_offset, slot_end


@cython.final
cdef class Setting:
    """What all the traces of one routine share.

    An access is known to be in the frame only through an anchor: a "frame pointer" or the stack
    pointer, the "stack pointer" alone, or "any" register. Any choice is sound, but the proof needs
    one under which both files agree on what is known.
    """

    def __init__(
        self, Routines routines, Routine routine, str anchors="frame pointer",
        bint is_reshaped=False,
    ):
        cdef AbiUnits abi = routines.convention
        self.routines, self.routine, self.convention = routines, routine, abi
        self.anchors = abi.frame_pointers
        if anchors != "frame pointer":
            self.anchors = abi.stack if anchors == "stack pointer" else abi.everything
        self.is_reshaped, self.terms = is_reshaped, routine.terms
        self.exposed = unite(abi.stack, routine.rules.reserve)
        self.memory = Memory(routines.before, self.terms, routine.rules.memory)
        self.slot_units, self.lasting = {}, set()
        self.hides_saves = routine.rules.abi or not self.memory.is_ordered

    def with_private_frame(self):
        cdef Setting other = Setting(self.routines, self.routine, is_reshaped=self.is_reshaped)
        other.anchors, other.slot_units, other.lasting = self.anchors, self.slot_units, self.lasting
        return other

    cdef bint is_private(self, int64_t slot) except -1:
        if self.saves is None:
            return slot_end(slot) <= 0
        return self.hides_saves and slot in self.saves


@cython.final
cdef class Facts:
    """What holds on every path to a place."""

    def __dealloc__(self):
        free(self.values)

    @property
    def constants(self):
        return {
            index if index < self.width else FIRST_SLOT + index - self.width:
            self.terms.view(self.values[index])
            for index in range(self.size) if self.values[index] != NULL
        }

    cdef Facts meet(self, Facts other):
        """Return what holds in both cases: this itself, if all of it does."""
        cdef RegisterSet strays = unite(self.strays, other.strays)
        cdef bint is_weaker = other.has_leaked and not self.has_leaked
        cdef int index
        for index in range(self.size):
            if self.values[index] != other.values[index]:
                is_weaker |= self.values[index] != NULL
                if index < self.width and (
                    is_in_frame(self.values[index]) or is_in_frame(other.values[index])
                ):
                    add_unit(&strays, index)
        for index in range(self.width if self.bases != NULL else 0):
            is_weaker |= not within(other.bases[index], self.bases[index])
        if not is_weaker and within(strays, self.strays):
            return self
        cdef Facts met = new_facts(self.terms, self.width, self.size, self.bases != NULL)
        met.strays, met.has_leaked = strays, self.has_leaked or other.has_leaked
        for index in range(self.size):
            if self.values[index] == other.values[index]:
                met.values[index] = self.values[index]
        for index in range(self.width if self.bases != NULL else 0):
            met.bases[index] = unite(self.bases[index], other.bases[index])
        return met


cdef inline bint is_in_frame(TermRef term) noexcept:
    return term != NULL and frame_offset(term) != NO_OFFSET


cdef Facts new_facts(Terms terms, int width, int size, bint has_bases):
    cdef Facts facts = Facts.__new__(Facts)
    facts.terms, facts.width, facts.size = terms, width, size
    facts.values = <TermRef *>calloc(
        1, size * sizeof(TermRef) + has_bases * width * sizeof(RegisterSet)
    )
    if facts.values == NULL:
        raise MemoryError
    if has_bases:
        facts.bases = <RegisterSet *>(facts.values + size)
    return facts


cdef Facts blank_facts(Setting context):
    # A register that nothing writes may still be a pointer, which a call makes any pointer.
    cdef int width = MAX_UNITS if context.memory.is_noalias else context.routines.width
    return new_facts(
        context.terms, width, width + len(context.slot_units), context.memory.is_noalias
    )


cdef Facts entry_facts(Setting context):
    cdef Facts facts = blank_facts(context)
    cdef RegisterSet saved = without(context.convention.savable, context.routine.rules.scratch)
    cdef Terms terms = context.terms
    cdef int unit
    while (unit := pop_unit(&saved)) != NONE:
        facts.values[unit] = terms.leaf(ENTRY, unit)
    if context.convention.stack_pointer != NONE:
        facts.values[context.convention.stack_pointer] = terms.entry_stack
    for slot, unit in context.slot_units.items():
        facts.values[facts.width + unit - FIRST_SLOT] = terms.unary(FETCH, slot, terms.no_value)
    cdef bint is_inside = context.routine.entries[OLD] not in context.routines.functions
    for unit in range(facts.width if facts.bases != NULL else 0):
        add_unit(&facts.bases[unit], unit)
        if is_inside:
            facts.bases[unit] = any_base()
    return facts
