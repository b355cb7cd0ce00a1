"""What the user and the calling convention promise about one function."""

cimport cython

from pysched.base.registers cimport (
    NONE, add_unit, has, no_registers, pop_unit, set_from_mask, unite, without,
)

from pysched.errors import PyschedError

MEMORY_MODELS = ("ordered", "plain", "noalias")


cdef RegisterSet units_named(Target target, str names) except *:
    return set_from_mask(target.catalog.registers(names)) if names else no_registers()


cdef int lowest(RegisterSet units) noexcept:
    return pop_unit(&units)


@cython.final
cdef class AbiUnits:
    """The target's ABI, as sets of register units."""

    def __init__(self, Target target, dict plain):
        abi, catalog = target.model.isa.abi, target.catalog
        self.stack = units_named(target, abi.stack_pointer)
        self.stack_pointer = lowest(self.stack)
        self.return_address = lowest(units_named(target, abi.return_address))
        self.frame_pointers = unite(self.stack, units_named(target, abi.frame_pointer))
        self.arguments = units_named(target, abi.arguments)
        self.results = units_named(target, abi.results)
        self.preserved = self.savable = units_named(target, abi.preserved)
        self.reserved = units_named(target, abi.reserved)
        add_unit(&self.savable, self.return_address)
        zeros, starts, wants_result = plain["zeros"], plain["file_starts"], False
        for unit in range(len(catalog.unit_names)):
            add_unit(&self.everything, NONE if unit in zeros else unit)
            wants_result |= unit in starts
            if wants_result and has(&self.results, unit):  # the first in its register file
                add_unit(&self.first_results, unit)
                wants_result = False
        for unit in range(min({*starts, len(catalog.unit_names)} - {0})):
            add_unit(&self.pointers, unit if has(&self.reserved, unit) else NONE)
        self.temporaries = without(
            self.everything, unite(unite(self.preserved, self.reserved), self.stack)
        )
        self.irregular_calls = tuple(abi.irregular_calls)
        self.pinned_symbols = frozenset(abi.pinned_symbols)
        self.absent = {1 << catalog.modes[mode]: names for mode, names in abi.absent.items()}


@cython.final
cdef class Rules:
    """The options in force for one function."""

    def __init__(
        self, Target target, bint abi, str scratch, str reserve, str memory, bint inline_asm
    ):
        self.scratch, self.reserve = units_named(target, scratch), units_named(target, reserve)
        self.abi, self.memory, self.inline_asm = abi, memory_model(memory), inline_asm

    cdef Rules copy(self):
        cdef Rules other = Rules.__new__(Rules)
        other.abi, other.wipes, other.inline_asm = self.abi, self.wipes, self.inline_asm
        other.scratch, other.reserve, other.memory = self.scratch, self.reserve, self.memory
        return other

    cdef Rules amended(self, str remark, Target target, place):
        """Apply the words of a `# pysched:` comment. Others do not bear on what code computes."""
        cdef Rules rules = self.copy()
        for setting in remark.split():
            name, _, value = setting.partition("=")
            try:
                if name == "abi":
                    rules.abi = True
                elif name == "scratch":
                    rules.scratch = unite(rules.scratch, units_named(target, value))
                elif name == "reserve":
                    rules.reserve = unite(rules.reserve, units_named(target, value))
                elif name == "memory":
                    rules.memory = memory_model(value)
            except PyschedError as error:
                found = error.diagnostic
                raise PyschedError(found.message, place, help=found.help) from None
        return rules


cdef str memory_model(str name):
    if name not in MEMORY_MODELS:
        choices = f"choose from: {', '.join(MEMORY_MODELS)}"
        raise PyschedError(f"unknown memory model {name}", help=choices)
    return name
