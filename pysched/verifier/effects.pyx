"""The rows' effects, compiled to recipes for terms."""

cimport cython
from libc.stdint cimport uint64_t

from pysched.base.registers cimport NONE, add_unit, has
from pysched.tables.target cimport OPAQUE, SELECT
from pysched.verifier.terms cimport (
    COUNTER, JOINED, MERGE, MERGED_PLACES, UNKNOWN, is_operator, kind_named,
)

import marshal

from pysched.tables.plain_rows import plain_rows


cdef enum:  # recipes that are no kind of term
    READY = -1           # constant
    IMMEDIATE = -2       # code: its position
    NAMED_REGISTER = -3  # code: its position. count: its span
    FIXED_REGISTER = -4  # code: its unit
    LOADING = -5         # code: the size
    LINKING = -6

cdef tuple PC = ("name", "pc"), LINK = ("name", "link")
cdef dict OPPOSITES = {"ne": "eq", "ge": "lt", "geu": "ltu"}


cdef class Valuation:
    cdef TermRef value_of(self, int unit) except NULL:
        return self.terms.no_bits if has(&self.zeros, unit) else self.terms.register_at(unit)

    cdef TermRef load(self, TermRef address, int size) except NULL:
        return self.terms.leaf(UNKNOWN, 0)

    cdef TermRef link(self) except NULL:
        return self.terms.leaf(UNKNOWN, 0)


cdef TermRef computed(Valuation state, const Recipe *recipe, const TermRef *operands) except NULL:
    cdef int index, kind = recipe.kind
    cdef TermRef left
    if kind == NAMED_REGISTER:
        if recipe.count == 1:
            return state.value_of(<int>operands[recipe.code].code)
        for index in range(recipe.count):
            state.terms.push(state.value_of(<int>operands[recipe.code].code + index))
        return state.terms.gathered(JOINED, 0, recipe.count)
    if kind == IMMEDIATE:
        return operands[recipe.code]
    if kind == READY:
        return recipe.constant
    if is_operator(kind):
        left = computed(state, &recipe.parts[0], operands)
        return state.terms.operated(kind, left, computed(state, &recipe.parts[1], operands))
    if kind == LOADING:
        return state.load(computed(state, recipe.parts, operands), <int>recipe.code)
    if kind == FIXED_REGISTER:
        return state.value_of(<int>recipe.code)
    if kind == LINKING:
        return state.link()
    for index in range(recipe.count):
        state.terms.push(computed(state, &recipe.parts[index], operands))
    return state.terms.gathered(kind, recipe.code, recipe.count)


cdef bint has_load(const Recipe *recipe) noexcept:
    cdef int index
    for index in range(recipe.count if recipe.kind >= 0 else 0):
        if has_load(&recipe.parts[index]):
            return True
    return recipe.kind == LOADING


@cython.final
cdef class Effect:
    """What one row does."""


@cython.final
cdef class Effects:
    """Each row's Effect, compiled on first use."""

    def __init__(self, Target target):
        self.target, self.terms = target, Terms(target.bits)
        self.plain = plain_rows(target.model, target.catalog)
        self.by_row = [None] * len(self.plain["rows"])
        for unit in self.plain["zeros"]:
            add_unit(&self.zeros, unit)

    cdef Effect of(self, int row):
        if self.by_row[row] is None:
            self.by_row[row] = EffectCompiler(self, marshal.loads(self.plain["rows"][row])).effect
        return <Effect>self.by_row[row]


@cython.final
cdef class EffectCompiler:
    cdef readonly Effect effect
    cdef Terms terms
    cdef dict position
    cdef frozenset merged  # the registers that a partial load keeps some of
    cdef set named

    def __init__(self, Effects effects, dict row):
        cdef Effect effect = Effect.__new__(Effect)
        self.effect, self.terms, self.named = effect, effects.terms, set()
        self.merged = row["inputs"] & row["outputs"] if row["loads"] else frozenset()
        effect.mnemonic, effect.write, traits = row["mnemonic"], row["write"], row["traits"]
        effect.format, effect.size, effect.commutes = row["format"], row["size"], row["commutes"]
        effect.is_barrier, effect.traps = "barrier" in traits, "traps" in traits
        effect.raises_flags, effect.resumes = "raises_flags" in traits, "resumes" in traits
        effect.is_barred_from_slots, effect.has_traits = "no_slot" in traits, bool(traits)
        effect.loads, effect.reads_pc = row["loads"], row["reads_pc"]
        self.place_operands(row, effects.target.catalog.units)
        base, effect.access_size = row["access"] or ("", 0)
        effect.base = self.position.get(base, NONE)
        effect.link, effect.target = self.position.get(row["link"], NONE), NONE
        size = len(row["assignments"]) * sizeof(Assigned)
        effect.writes = <Assigned *>self.terms.arena.take(size)
        effect.stores = <Assigned *>self.terms.arena.take(size)
        for place, value, condition in row["assignments"]:
            self.assign(place, value, condition)
        # Operands that the effect does not mention are for someone else, such as the linker.
        for index in range(effect.count):
            effect.has_extras |= not (effect.spans[index] or index in self.named)
        if effect.jumps and effect.destination.kind == IMMEDIATE:
            effect.target = effect.destination.code
            effect.is_relative = row["relative"][effect.target]

    cdef place_operands(self, dict row, units):
        cdef Effect effect = self.effect
        effect.count = len(row["operands"])
        fixed = sorted((row["inputs"] | row["outputs"]).difference(row["operands"]))
        self.position = {name: index for index, name in enumerate(row["operands"] + fixed)}
        effect.spans = self.numbers(row["spans"] + [1] * len(fixed))
        effect.fixed = self.numbers(
            [NONE] * effect.count + [units[name if name in units else f"${name}"] for name in fixed]
        )
        inputs, outputs = self.registers(row["inputs"]), self.registers(row["outputs"])
        effect.inputs, effect.input_count = self.numbers(inputs), len(inputs)
        effect.outputs, effect.output_count = self.numbers(outputs), len(outputs)
        effect.read_as = dict(zip([each for each in inputs if each < effect.count], row["reads"]))

    cdef list registers(self, frozenset names):
        return sorted([self.position[n] for n in names if self.effect.spans[self.position[n]]])

    cdef int32_t *numbers(self, list items) except NULL:
        cdef int32_t *array = <int32_t *>self.terms.arena.take(len(items) * sizeof(int32_t))
        for index, item in enumerate(items):
            array[index] = item
        return array

    cdef assign(self, tuple place, tuple value, tuple condition):
        cdef Effect effect = self.effect
        cdef Assigned *assigned
        if place == PC:
            effect.jumps, effect.has_condition = True, condition is not None
            self.compile(value, &effect.destination)
            if condition is not None:
                effect.is_negative = condition[0] in OPPOSITES
                condition = OPPOSITES.get(condition[0], condition[0]), *condition[1:]
                self.compile(condition, &effect.condition)
            return
        if value == place and place[0] == "name" and self.position[place[1]] >= effect.count:
            value = "opaque", "disturbed", value  # so that a read of it may not cross this row
            add_unit(&effect.disturbed, effect.fixed[self.position[place[1]]])
        is_store = place[0] == "load"
        assigned = &effect.stores[effect.store_count] if is_store else &effect.writes[
            effect.write_count
        ]
        self.compile(("select", condition, value, place) if condition else value, &assigned.value)
        if is_store:
            self.compile(place[1], &assigned.address)
            assigned.position = place[2][1]
            effect.store_count += 1
            effect.stores_what_it_loads |= has_load(&assigned.value)
        elif place[1] in self.position:
            assigned.position = self.position[place[1]]
            effect.write_count += 1

    cdef int compile(self, tuple formula, Recipe *recipe) except -1:
        cdef tuple parts = formula[1:]
        cdef int index
        op = formula[0]
        if formula == LINK:
            recipe.kind = LINKING
        elif formula == PC:
            # Code that reads pc is compared word for word, unless a relocation cancels it.
            recipe.kind, recipe.constant = READY, self.terms.leaf(COUNTER, 0)
        elif op == "number":
            recipe.kind = READY
            recipe.constant = self.terms.constant(<uint64_t>(formula[1] & 0xFFFFFFFFFFFFFFFF))
        elif op == "name":
            self.operand(self.position[formula[1]], recipe)
        else:
            recipe.kind, recipe.code = kind_named(op), 0
            if op == "load":
                recipe.kind, recipe.code, parts = LOADING, formula[2][1], formula[1:2]
            elif not (is_operator(recipe.kind) or recipe.kind == SELECT):
                name, parts = (formula[1], formula[2:]) if op == "opaque" else (op, parts)
                recipe.kind, recipe.code = OPAQUE, self.terms.code_of(name)
                kept = [part[0] == "name" and part[1] in self.merged for part in parts]
                if True in kept:  # what it keeps of its register may well be undefined
                    recipe.kind = MERGE
                    recipe.code = recipe.code * MERGED_PLACES + kept.index(True)
            recipe.count = len(parts)
            recipe.parts = <Recipe *>self.terms.arena.take(recipe.count * sizeof(Recipe))
            for index in range(recipe.count):
                self.compile(parts[index], &recipe.parts[index])
        return 0

    cdef operand(self, int position, Recipe *recipe):
        self.named.add(position)
        recipe.code, recipe.count = position, self.effect.spans[position]
        recipe.kind = NAMED_REGISTER if recipe.count else IMMEDIATE
        if position >= self.effect.count:
            recipe.kind, recipe.code = FIXED_REGISTER, self.effect.fixed[position]
