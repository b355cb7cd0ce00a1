"""A target as flat arrays; see target.pxd."""

cimport cython
from libc.string cimport memcpy

from pysched.tables.registers cimport MAX_UNITS, NONE
from pysched.tables.storage cimport text_of
from pysched.tables.terms cimport (
    KEPT_SLOT, LOCAL_SHIFT, MAX_KEPT, MODE_SLOT, SMALL_SHIFT, SYMBOLIC_SLOT, operator_named,
)
from pysched.tables.timing cimport MAX_HOLDS, MAX_INSTANCES, load_costs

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
    "modes": 16, "variables": MAX_KEPT,
}
SLOTS = {"modes": MODE_SLOT, "symbolic": SYMBOLIC_SLOT, "kept": KEPT_SLOT}
SYMBOL_SHIFTS = {"constant": 0, "local": LOCAL_SHIFT, "small": SMALL_SHIFT}


@cython.final
cdef class Target:
    """An instruction set with one processor's timing. Get one from `pysched.load_target`."""

    def __init__(self, model, catalog, dict tables):
        self.model = model
        self.catalog = catalog
        self.derived = {}
        self.arena = Arena()
        self.bits = model.isa.bits
        self.delay_slots = model.settings["delay_slots"]
        self.initial_modes = tables["initial_modes"]
        self.abi = tables["abi"]
        load_terms(self, tables["terms"])
        load_syntax(self, tables)
        load_words(self, tables)
        load_costs(&self.costs, self.arena, model, catalog, tables["costs"])

    @property
    def name(self):
        return self.model.name

    def __repr__(self):
        return f"<Target {self.model.name}>"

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
            encoded = name.encode()
            self.arena.copy(text_of(encoded), &texts[index])
            table.put(texts[index], index)
        return texts


cdef load_terms(Target target, list terms):
    cdef int index
    target.terms = <Term *>target.allocate(terms, sizeof(Term))
    for index, (operator, left, right, value) in enumerate(terms):
        target.terms[index] = Term(operator_named(operator), left, right, value)


cdef void *copied(Target target, bytearray structs) except NULL:
    return memcpy(target.arena.take(len(structs)), <char *>structs, len(structs))


cdef load_syntax(Target target, dict tables):
    cdef int index
    target.rules = <OperandRule *>target.allocate(tables["rules"], sizeof(OperandRule))
    for index, item in enumerate(tables["rules"]):
        target.rules[index] = item
    target.forms = <Form *>copied(target, tables["forms"])
    target.steps = <Step *>copied(target, tables["steps"])
    target.templates = <Template *>copied(target, tables["templates"])
    target.patterns = <Pattern *>target.allocate(tables["patterns"], sizeof(Pattern))
    for index, item in enumerate(tables["patterns"]):
        target.patterns[index] = item
    target.rows = <Row *>target.allocate(tables["rows"], sizeof(Row))
    for index, item in enumerate(tables["rows"]):
        target.rows[index] = item
    target.modifiers = <ModifierRule *>target.allocate(tables["modifiers"], sizeof(ModifierRule))
    for index, item in enumerate(tables["modifiers"]):
        target.modifiers[index] = item
    target.form_count = len(tables["forms"]) // sizeof(Form)
    target.row_count = len(tables["rows"])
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
