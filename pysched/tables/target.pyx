"""A target as flat arrays, and the evaluator of its formulas; see target.pxd."""

cimport cython
from libc.stdint cimport INT16_MAX
from libc.string cimport memcpy

from pysched.base.registers cimport MAX_UNITS, NONE, count_leading_zeros, count_trailing_zeros

from pysched.errors import ModelError

# The numbers that the compiler must agree on.
FLAGS = {
    "loads": LOADS, "stores": STORES, "jumps": JUMPS, "conditional": CONDITIONAL,
    "indirect": INDIRECT, "calls": CALLS, "reads_pc": READS_PC, "barrier": BARRIER | PINNED,
    "pinned": PINNED, "traps": TRAPS, "raises_flags": RAISES_FLAGS, "no_slot": NO_SLOT,
    "resumes": RESUMES, "reserves": RESERVES, "releases": RELEASES,
    "lacked": LACKED | BARRIER | PINNED,
}
LIMITS = {
    "registers": MAX_UNITS, "operands": MAX_OPERANDS, "pieces": MAX_PIECES, "holds": MAX_HOLDS,
    "units": MAX_INSTANCES, "spellings": MAX_SPELLINGS, "hazards": 64, "modifiers": 63,
    "modes": 16, "variables": MAX_KEPT, "replays": MAX_REPLAYS, "write ports": 1,
    "round-robin resources": MAX_ROTATIONS, "memory regions": MAX_REGIONS, "load shadows": 1,
}
SLOTS = {"modes": MODE_SLOT, "symbolic": SYMBOLIC_SLOT, "kept": KEPT_SLOT}
SYMBOL_SHIFTS = {"constant": 0, "local": LOCAL_SHIFT, "small": SMALL_SHIFT}

cdef dict OPERATORS = {
    "number": NUMBER, "variable": VARIABLE, "fixed": FIXED, "load": LOAD, "opaque": OPAQUE,
    "select": SELECT, "add": ADD, "sub": SUB, "mul": MUL, "and": AND, "or": OR, "xor": XOR,
    "sll": SLL, "srl": SRL, "sra": SRA, "eq": EQ, "ne": NE, "lt": LT, "ge": GE, "ltu": LTU,
    "geu": GEU, "both": BOTH, "either": EITHER, "sext": SEXT, "zext": ZEXT, "fits": FITS,
    "ufits": UFITS, "trailing_zeros": TRAILING_ZEROS, "mulh": MULH, "mulhu": MULHU,
    "mulhsu": MULHSU, "div": DIV, "divu": DIVU, "rem": REM, "remu": REMU,
    "clz": LEADING_ZEROS,
}


def check_limit(str what, items, location=None):
    if len(items) > LIMITS[what]:
        raise ModelError(f"{len(items)} {what} are too many; the limit is {LIMITS[what]}", location)


def mask_of(bits):
    cdef object mask = 0
    for bit in bits:
        mask |= 1 << bit
    return mask


@cython.final
cdef class Target:
    """An instruction set with one processor's timing. Get one from `pysched.load_target`."""

    def __init__(self, model, catalog, dict tables):
        """Load an instruction set alone. Only what `timed` makes of it can be used."""
        self.model = model
        self.catalog = catalog
        self.derived = {}
        self.arena = Arena()
        self.bits = model.isa.bits
        self.initial_modes = tables["initial_modes"]
        self.abi = tables["abi"]
        self.terms = load_terms(self.arena, tables["terms"])
        load_syntax(self, tables)
        load_words(self, tables)

    def timed(self, model, catalog, dict tables):
        """Return a target with the same instruction set, and the costs of `model`."""
        cdef Target target = Target.__new__(Target)
        target.model, target.catalog, target.arena = model, catalog, Arena()
        target.derived = {"untimed": self}  # which owns the arrays that they share
        target.delay_slots = model.settings["delay_slots"]
        share_syntax(target, self)
        cdef size_t inherited = tables["first_term"]
        target.terms = load_terms(target.arena, tables["terms"], inherited)
        memcpy(target.terms, self.terms, inherited * sizeof(Term))
        load_row_costs(target, self.rows, tables["rows"])
        load_costs(&target.costs, target.arena, model, tables)
        return target

    def __reduce__(self):
        from pysched.tables.pickling import reduce_target

        return reduce_target(self)

    @property
    def name(self):
        return self.model.name

    def __repr__(self):
        return f"<Target {self.model.name}>"

    def _repr_html_(self):
        from pysched.model.tables_text import to_html_tables

        return to_html_tables(self.model)

    def row(self, int index):
        """Return the fields of a `Row`."""
        return self.rows[index]

    def timing(self, int row):
        """Return the fields of a row's `Timing`, for unknown operands in the usual memory."""
        cdef const Timing *timing = &self.costs.timings[self.rows[row].timing]
        while timing.usual == NONE and timing.when != NONE:
            timing = &self.costs.timings[timing.otherwise]
        if timing.usual != NONE:
            timing = &self.costs.timings[timing.usual]
        return timing[0]

    cdef void *allocate(self, list items, size_t size) except NULL:
        return self.arena.take(len(items) * size)

    cdef int32_t *numbers(self, list items) except NULL:
        cdef int32_t *array = <int32_t *>self.allocate(items, sizeof(int32_t))
        for index, item in enumerate(items):
            array[index] = item
        return array

    cdef Text *index_names(self, list names, NameTable table) except NULL:
        cdef Text *texts = <Text *>self.allocate(names, sizeof(Text))
        cdef int index
        for index, name in enumerate(names):
            texts[index] = self.arena.keep(name.encode())
            table.put(texts[index], index)
        return texts


@cython.final
cdef class Formula:
    """One formula for Python to evaluate, as the reader does at the top of a file."""

    cdef Arena arena
    cdef Term *terms
    cdef int32_t root
    cdef int64_t initial[VARIABLE_SLOTS]

    def __init__(self, Target target, list terms, int root):
        self.arena, self.root = Arena(), root
        self.terms = load_terms(self.arena, terms)
        self.initial[<int>MODE_SLOT] = target.initial_modes
        for slot, value in enumerate(target.model.isa.syntax.variables.values(), KEPT_SLOT):
            self.initial[slot] = value

    def __call__(self, values):
        """A value that is not a number stands for a symbol."""
        cdef int64_t variables[VARIABLE_SLOTS]
        cdef int slot
        variables = self.initial
        for slot, value in enumerate(values[:MAX_OPERANDS]):
            if isinstance(value, int):
                variables[slot] = <int64_t><uint64_t>(value & <uint64_t>-1)
            else:
                variables[<int>SYMBOLIC_SLOT] |= 1 << slot
        return evaluate(self.terms, self.root, variables, 64)


cdef Term *load_terms(Arena arena, list terms, size_t first=0) except NULL:
    cdef Term *array = <Term *>arena.take((first + len(terms)) * sizeof(Term))
    for index, (operator, left, right, value) in enumerate(terms, first):
        array[index] = Term(OPERATORS[operator], left, right, value)
    return array


cdef void *copied(Target target, structs) except NULL:
    return memcpy(target.arena.take(len(structs)), <char *>structs, len(structs))


cdef load_syntax(Target target, dict tables):
    cdef int index
    target.rules = <OperandRule *>copied(target, tables["rules"])
    target.forms = <Form *>copied(target, tables["forms"])
    target.steps = <MacroStep *>copied(target, tables["steps"])
    target.templates = <Template *>copied(target, tables["templates"])
    target.patterns = <RowAlias *>copied(target, tables["patterns"])
    target.rows = <Row *>copied(target, tables["rows"])
    target.modifiers = <ModifierRule *>target.allocate(tables["modifiers"], sizeof(ModifierRule))
    for index, item in enumerate(tables["modifiers"]):
        target.modifiers[index] = item
    target.form_count = len(tables["forms"]) // sizeof(Form)
    target.row_count = len(tables["rows"]) // sizeof(Row)
    target.modifier_count = len(tables["modifiers"])


cdef load_words(Target target, dict tables):
    cdef int index, word
    cdef list vocabularies = tables["vocabularies"]
    target.mnemonics = NameTable()
    target.mnemonic_names = target.index_names(list(target.catalog.mnemonics), target.mnemonics)
    target.first_form = target.numbers(tables["first_form"])
    target.words = NameTable()
    target.word_names = target.index_names(list(target.catalog.words), target.words)
    target.word_count = len(target.catalog.words)
    target.word_units = target.numbers(tables["word_units"])
    target.word_spellings = target.numbers(tables["word_spellings"])
    target.unit_words = target.numbers(tables["unit_words"])
    target.word_values = <int16_t *>target.allocate(
        vocabularies, target.word_count * sizeof(int16_t)
    )
    for index in range(len(vocabularies) * target.word_count):
        target.word_values[index] = NONE
    for index, vocabulary in enumerate(vocabularies):
        for word, value in vocabulary.items():
            target.word_values[index * target.word_count + word] = value


cdef share_syntax(Target target, Target owner):
    target.bits, target.initial_modes, target.abi = owner.bits, owner.initial_modes, owner.abi
    target.rules, target.forms, target.steps = owner.rules, owner.forms, owner.steps
    target.templates, target.patterns = owner.templates, owner.patterns
    target.modifiers, target.modifier_count = owner.modifiers, owner.modifier_count
    target.form_count, target.row_count = owner.form_count, owner.row_count
    target.mnemonics, target.mnemonic_names = owner.mnemonics, owner.mnemonic_names
    target.first_form = owner.first_form
    target.words, target.word_names = owner.words, owner.word_names
    target.word_count, target.word_values = owner.word_count, owner.word_values
    target.word_units, target.word_spellings = owner.word_units, owner.word_spellings
    target.unit_words = owner.unit_words


cdef load_row_costs(Target target, const Row *untimed, list groups):
    cdef size_t size = target.row_count * sizeof(Row)
    cdef Row *row
    target.rows = <Row *>memcpy(target.arena.take(size), untimed, size)
    for rows, timing, (opens, closes, ends) in groups:
        for index in rows:
            row = &target.rows[<int>index]
            row.timing, row.opens, row.closes, row.ends = timing, opens, closes, ends


cdef int load_costs(Costs *costs, Arena arena, model, dict tables) except -1:
    cdef int index
    costs.issue_width = model.settings["issue_width"]
    costs.control = tables["control"]
    costs.instruction_cache, costs.data_cache = tables["caches"]
    costs.region_count = len(tables["regions"])
    for index, item in enumerate(tables["regions"]):
        costs.regions[index] = item
    load_timings(costs, arena, tables["timings"])
    costs.hazard_count = len(tables["hazards"])
    costs.hazards = <HazardRule *>arena.take(costs.hazard_count * sizeof(HazardRule))
    for index, item in enumerate(tables["hazards"]):
        costs.hazards[index] = item
    costs.write_count = tables["write_count"]
    costs.advances = <int8_t *>arena.take(tables["read_count"] * costs.write_count)
    cdef int read, cycles
    for read, cycles, writes in tables["advances"]:
        for index in writes:
            costs.advances[read * costs.write_count + index] = cycles
            costs.has_advances |= cycles != 0
    costs.rival_units = tables["rival_units"]
    costs.has_rules = tables["has_rules"]
    costs.rules = tables["rules"]
    costs.write_rules = <WriteRules *>arena.take(costs.write_count * sizeof(WriteRules))
    for index, item in enumerate(tables["write_rules"]):
        costs.write_rules[index] = item
    return 0


cdef int load_timings(Costs *costs, Arena arena, list timings) except -1:
    """After those that the model states come the ones that its formulas and regions give."""
    cdef int index, case, count = len(timings), total = 0
    cdef Timing *timing
    for item in timings:
        accesses = costs.region_count * (item["loads"] or item["stores"])
        total += (1 + FORMULA_CASES * (item["formula"] != NONE)) * (1 + accesses)
    if total > INT16_MAX:
        raise ValueError("too many timings")
    costs.timings = <Timing *>arena.take(total * sizeof(Timing))
    for index, item in enumerate(timings):
        timing = &costs.timings[index]
        timing[0] = item
        if timing.formula != NONE:
            timing.by_latency = count
            fill_latencies(&costs.timings[count], timing, item["following"])
            count += FORMULA_CASES
    for index in range(count):
        timing = &costs.timings[index]
        if costs.region_count and (timing.loads or timing.stores):
            timing.by_region = count
            for case in range(costs.region_count):
                costs.timings[count + case] = in_region(costs, timing[0], &costs.regions[case])
            timing[0] = costs.timings[count]
            count += costs.region_count
        else:
            timing.shadow = 0
    for index in range(count):
        timing = &costs.timings[index]
        timing.duration = max(timing.latency, timing.blocks + 1 if timing.blocks else 0)
        for case in range(timing.hold_count):
            timing.duration = max(timing.duration, timing.release[case])
        costs.longest_duration = max(costs.longest_duration, timing.duration)
    return 0


cdef fill_latencies(Timing *cases, const Timing *timing, dict following):
    """`following` has the distance from the latency of `blocks`, and of holds by their index."""
    cdef int latency, hold, distance
    for latency in range(FORMULA_CASES):
        cases[latency] = timing[0]
        cases[latency].latency = latency
    for key, distance in following.items():
        hold = NONE if key == "blocks" else key
        for latency in range(FORMULA_CASES):
            if hold == NONE:
                cases[latency].blocks = max(latency + distance, 0)
            else:
                cases[latency].release[hold] = max(latency + distance, timing.acquire[hold])


cdef Timing in_region(const Costs *costs, Timing timing, const MemoryRange *region) noexcept:
    """Add the region's wait, unless the data cache is taken to hold the data."""
    cdef int wait = region.load if timing.loads else region.store
    if region.cached and costs.data_cache.sets:
        wait = 0
    timing.shadow = min(timing.shadow, wait)
    timing.back_to_back = min(timing.back_to_back, wait)
    timing.blocks += wait - timing.shadow
    timing.latency = max(timing.latency + wait - timing.shadow, wait + 1 if wait else 0)
    return timing


cdef inline uint64_t zero_extend(int64_t value, int64_t bits) noexcept nogil:
    return value if <uint64_t>bits >= 64 else value & ((<uint64_t>1 << bits) - 1)


cdef uint64_t high_product(uint64_t a, uint64_t b, int bits) noexcept nogil:
    if bits <= 32:
        return a * b >> bits
    cdef uint64_t a_low = a & 0xFFFFFFFFU, b_low = b & 0xFFFFFFFFU
    cdef uint64_t middle = (a >> 32) * b_low + (a_low * b_low >> 32)
    cdef uint64_t other = a_low * (b >> 32) + (middle & 0xFFFFFFFFU)
    return (a >> 32) * (b >> 32) + (middle >> 32) + (other >> 32)


cdef int64_t unwrapped(Operator operator, int64_t a, int64_t b, int bits) noexcept nogil:
    cdef uint64_t x = zero_extend(a, bits), y = zero_extend(b, bits)
    if operator == ADD:
        return x + y
    elif operator == SUB:
        return x - y
    elif operator == MUL:
        return x * y
    elif operator == AND:
        return a & b
    elif operator == OR:
        return a | b
    elif operator == XOR:
        return a ^ b
    elif operator == SLL:
        return x << y if y < 64 else 0
    elif operator == SRL:
        return x >> y if y < 64 else 0
    elif operator == SRA:
        return a >> (y if y < 64 else 63)
    elif operator == EQ:
        return a == b
    elif operator == NE:
        return a != b
    elif operator == LT:
        return a < b
    elif operator == GE:
        return a >= b
    elif operator == LTU:
        return x < y
    elif operator == GEU:
        return x >= y
    elif operator == BOTH:
        return a != 0 and b != 0
    elif operator == EITHER:
        return a != 0 or b != 0
    elif operator == SEXT:
        return sign_extend(a, b) if 0 < b < 64 else a
    elif operator == ZEXT:
        return zero_extend(a, b)
    elif operator == FITS:
        return b >= 64 or (b > 0 and sign_extend(a, b) == a)
    elif operator == UFITS:
        return zero_extend(x, b) == x
    elif operator == TRAILING_ZEROS:
        return count_trailing_zeros(x) if x else bits
    elif operator == LEADING_ZEROS:
        return count_leading_zeros(x) - (64 - bits) if x else bits
    elif operator == MULHU:
        return high_product(x, y, bits)
    elif operator == MULHSU:
        return high_product(x, y, bits) - (y if a < 0 else 0)
    elif operator == MULH:
        return high_product(x, y, bits) - (y if a < 0 else 0) - (x if b < 0 else 0)
    elif operator == DIV:
        return -1 if b == 0 else <int64_t>(0 - x) if b == -1 else a // b
    elif operator == DIVU:
        return <int64_t>(x // y) if y else -1
    elif operator == REM:
        return a if b == 0 else 0 if b == -1 else a % b
    elif operator == REMU:
        return x % y if y else x
    return 0


cdef int64_t apply(Operator operator, int64_t a, int64_t b, int bits) noexcept nogil:
    """Apply a binary operator to values that are `bits` wide and held sign-extended."""
    return sign_extend(unwrapped(operator, a, b, bits), bits)


cdef int64_t evaluate(
    const Term *terms, int32_t root, const int64_t *variables, int bits
) noexcept nogil:
    """Evaluate a term with no FIXED, LOAD or OPAQUE in it."""
    cdef const Term *term = &terms[root]
    if term.operator == NUMBER:
        return sign_extend(term.value, bits)
    if term.operator == VARIABLE:
        return sign_extend(variables[term.value], bits)
    cdef int64_t left = 0 if term.left == NONE else evaluate(terms, term.left, variables, bits)
    if term.operator == SELECT:
        return evaluate(terms, term.right if left else <int32_t>term.value, variables, bits)
    cdef int64_t right = 0 if term.right == NONE else evaluate(terms, term.right, variables, bits)
    return apply(term.operator, left, right, bits)
