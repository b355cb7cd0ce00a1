"""Compiling an instruction set into the structs of target.pxd: terms, forms and rows."""

cimport cython
from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_Resize
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from pysched.base.registers cimport NONE
from pysched.isa.meaning cimport Access, Meaning, meaning_of
from pysched.tables.target cimport (
    IMMEDIATE_OPERAND, KEYWORD_OPERAND, LACKED, REGISTER_OPERAND, Form, MacroStep, OperandRule, Row,
    RowAlias, Template,
)

from pysched.errors import ModelError
from pysched.isa import Immediate, Keyword, Macro, Op, Register, SchedRead, Short
from pysched.isa.expression import parse_term, split_operands, subterms
from pysched.isa.rows import TRAITS
from pysched.tables.target import FLAGS, LIMITS, SLOTS, SYMBOL_SHIFTS, check_limit, mask_of

cdef object WORD = <uint64_t>-1
cdef tuple UNKNOWABLE = (("name", "pc"), ("name", "link"))


cpdef dict register_set(mask):
    return {"word": [mask & WORD, mask >> 64 & WORD, mask >> 128]}


cpdef list padded(list values, str limit, filler=NONE):
    """Fill `values` up to the length of a fixed array."""
    check_limit(limit, values)
    return values + [filler] * (LIMITS[limit] - len(values))


@cython.final
cdef class TermTable:
    """Holds each distinct term once. They are numbered from `first`."""

    cdef object catalog
    cdef Py_ssize_t first
    cdef dict formulas
    cdef readonly dict indices  # of each distinct term, as `(operator, left, right, value)`

    def __init__(self, catalog, Py_ssize_t first=0):
        self.catalog, self.first, self.formulas, self.indices = catalog, first, {}, {}

    cpdef formula(self, str text, variables):
        """Add an expression that is evaluated while reading, where a register is its unit."""
        if not text:
            return NONE
        key = (text, *variables.items())
        if key not in self.formulas:
            for term in subterms(parse_term(text)):
                if term[0] == "opaque":
                    raise ValueError(f"`{text}` calls {term[1]}, which cannot be evaluated")
                if term[0] == "load" or term in UNKNOWABLE and term[1] not in variables:
                    raise ValueError(f"`{text}` needs a value that is known only at run time")
            self.formulas[key] = self.add(parse_term(text), variables, "number")
        return self.formulas[key]

    cpdef add(self, tuple term, variables, str registers="fixed"):
        operator = term[0]
        if operator == "name":
            return self.name(term[1], variables, registers)
        if operator == "number":
            return self.leaf("number", <int64_t><uint64_t>(term[1] & <uint64_t>-1))
        if operator == "opaque":
            return self.leaf("opaque", 0)
        if operator in SYMBOL_SHIFTS:
            if term[1][0] != "name" or term[1][1] not in variables:
                raise ValueError(f"{operator}() takes the name of an operand")
            bit = variables[term[1][1]] + SYMBOL_SHIFTS[operator]
            return self.bit("eq" if operator == "constant" else "ne", SLOTS["symbolic"], bit)
        parts = [self.add(each, variables, registers) for each in term[1:]] + [NONE, NONE]
        return self.intern(operator, parts[0], parts[1], parts[2])

    cdef name(self, str name, variables, str registers):
        if name in variables:
            return self.leaf("variable", variables[name])
        if name in self.catalog.units:
            return self.leaf(registers, self.catalog.units[name])
        if name in self.catalog.modes:
            return self.bit("ne", SLOTS["modes"], self.catalog.modes[name])
        if name in self.catalog.variables:
            return self.leaf("variable", SLOTS["kept"] + self.catalog.variables.index(name))
        if ("name", name) in UNKNOWABLE:
            return self.leaf("opaque", 0)
        raise ValueError(f"{name} is not an operand, a register or a mode")

    cdef intern(self, operator, left, right, value):
        key = operator, left, right, value
        return self.indices.setdefault(key, self.first + len(self.indices))

    cdef leaf(self, operator, value):
        return self.intern(operator, NONE, NONE, value)

    cdef bit(self, comparison, slot, bit):
        word, mask = self.leaf("variable", slot), self.leaf("number", 1 << bit)
        masked = self.intern("and", word, mask, NONE)
        return self.intern(comparison, masked, self.leaf("number", 0), NONE)


cdef inline number_of(numbering, key):
    """The same as `numbering[key]`, without a call into Python for a new key."""
    return numbering.setdefault(key, len(numbering))


cdef append(bytearray array, const void *item, size_t size):
    PyByteArray_Resize(array, len(array) + size)
    memcpy(PyByteArray_AS_STRING(array) + len(array) - size, item, size)


@cython.final
cdef class OperandList:
    """What the forms with the same operands share."""

    cdef dict variables  # the position of each operand, by name
    cdef tuple names
    cdef Form form       # with the fields that describe the operands


@cython.final
cdef class FormTable:
    """The forms of a model, in the order in which the reader tries them."""

    cdef readonly bytearray forms, steps, templates, rules, aliases  # arrays of their structs
    cdef readonly list vocabularies, first_form
    cdef list patterns  # the aliases, until they are chained
    cdef readonly list flags  # by form
    cdef readonly dict first_short  # by row
    cdef object model, catalog, mnemonics
    cdef TermTable terms
    cdef dict _rule_of, _first_template, _shapes, _vocabulary_of, _macro_operands, _rows_named
    cdef set _known

    def __init__(self, model, catalog, TermTable terms):
        self.model, self.catalog, self.terms = model, catalog, terms
        self.mnemonics, self._rule_of = catalog.mnemonics, {}
        self.forms, self.steps, self.templates = bytearray(), bytearray(), bytearray()
        self.rules, self.aliases = bytearray(), bytearray()
        self.flags, self.patterns, self.vocabularies = [], [], []
        self.first_short = {}
        self._first_template, self._shapes, self._vocabulary_of, self._rows_named = {}, {}, {}, {}
        self._macro_operands = {operand.name: operand for operand in model.isa.operands}
        for row, op in enumerate(model.isa.ops, 1):
            self._rows_named.setdefault(op.mnemonic, []).append((row, op))
        self._known = {entry.mnemonic for entry in model.isa.rows}
        # Ops come first, so that row N has form N - 1.
        others = [row for row in model.isa.rows if not isinstance(row, Op)]
        catalog.forms = [*model.isa.ops, *others]
        catalog.needs = [entry.extension for entry in catalog.forms]
        for entry in catalog.forms:
            try:
                self._add_form(entry)
            except ValueError as error:
                raise ModelError(f"{entry.mnemonic}: {error}", entry.location) from None
        self.first_form = self._chain_forms()
        self._chain_shorts()

    cdef _add_form(self, entry):
        cdef bint is_macro = isinstance(entry, Macro), is_op = isinstance(entry, Op)
        cdef OperandList shape = self._shape(entry.syntax if is_macro else entry.format)
        cdef Form form = shape.form
        cdef str mnemonic = entry.mnemonic, when = entry.when
        cdef tuple steps = tuple(entry.steps if is_macro else () if is_op else entry.meanings)
        cdef bint asks_symbols = "local(" in when or "small(" in when
        index = len(self.flags)
        if not is_macro or (len(steps) == 1 and mnemonic[:1] != "@" and not asks_symbols):
            patterns = [self._pattern(index, step, shape.variables) for step in steps]
            form.pattern = patterns[0] if patterns else NONE
        form.first_step = len(self.steps) // sizeof(MacroStep)
        for step in steps if is_macro else steps[:1]:
            self._add_step(step, shape)
            form.step_count += 1
        form.mnemonic = number_of(self.mnemonics, mnemonic)
        form.when, form.asks_symbols = self.terms.formula(when, shape.variables), asks_symbols
        form.flags = self._flags(entry, entry.traits if is_macro or is_op else ())
        form.exact = entry.exact if is_macro or is_op else 0
        if is_macro:
            form.ends_as_first = entry.ends_as_first
            if entry.sets:
                form.sets_modes = 1 << self.catalog.modes[entry.sets]
            if entry.keeps:
                form.keeps = self.catalog.variables.index(entry.keeps)
        else:
            form.size, form.bits = entry.format.size, entry.bits
            form.row = index + 1 if is_op else NONE
        append(self.forms, &form, sizeof(Form))
        self.flags.append(form.flags)

    cdef OperandList _shape(self, source):
        """Describe the operands of a format, or of a macro's syntax."""
        cdef OperandList shape = self._shapes.get(source)
        if shape is None:
            written = split_operands(source if isinstance(source, str) else source.syntax)
            if isinstance(source, str):
                operands = [self._macro_operand(name) for name, _ in written]
            else:
                operands = source.operands
            shape = self._shapes[source] = OperandList()
            shape.variables = {operand.name: position for position, operand in enumerate(operands)}
            shape.names = tuple(shape.variables)
            shape.form.pattern = shape.form.row = shape.form.keeps = NONE
            shape.form.operand_count = len(shape.names)
            rules = [self._rule(operand, shape.variables) for operand in operands]
            shape.form.rule = padded(rules, "operands")
            shape.form.bases = mask_of([place for place, (_, base) in enumerate(written) if base])
        return shape

    cdef _flags(self, entry, traits):
        for name in entry.extension.replace("|", " ").split() if entry.extension else ():
            if name not in self.model.isa.syntax.extensions:
                raise ValueError(f"{name} is not among the `extensions` of its Syntax")
        flags = FLAGS["lacked"] if entry.feature and entry.feature not in self.model.features else 0
        for trait in traits:
            if trait not in TRAITS:
                raise ValueError(f"unknown trait {trait}; choose from: {', '.join(TRAITS)}")
            flags |= FLAGS[trait]
        return flags

    cdef _macro_operand(self, name):
        if name not in self._macro_operands:
            raise ValueError(f"{name} is not among the instruction set's `operands`")
        return self._macro_operands[name]

    cdef _rule(self, operand, dict variables):
        if operand in self._rule_of:
            return self._rule_of[operand]
        pieces = operand.pieces
        rule = {
            "kind": IMMEDIATE_OPERAND, "vocabulary": NONE, "allowed": register_set(0),
            "first_unit": 0,
            "span": 1, "low": 0, "high": -1, "multiple": 1, "fallback": operand.default or 0,
            "optional": operand.default is not None, "nonzero": False, "is_signed": False,
            "relative": False, "modifiers": 0, "piece_count": len(pieces),
            "packed": self.terms.formula(operand.packed, variables),
            "unpacked": self.terms.formula(operand.unpacked, variables),
            "piece_source": padded([piece.source for piece in pieces], "pieces", 0),
            "piece_width": padded([piece.width for piece in pieces], "pieces", 0),
            "piece_position": padded([piece.position for piece in pieces], "pieces", 0),
        }
        if isinstance(operand, Register):
            if operand.file not in self.catalog.first_unit:
                raise ValueError(f"the instruction set has no register file {operand.file.name}")
            first = self.catalog.first_unit[operand.file]
            rule["kind"] = REGISTER_OPERAND
            rule["vocabulary"] = self.vocabulary(operand.file.numbers, first)
            rule["allowed"] = register_set(mask_of(operand.numbers) << first)
            rule["first_unit"], rule["span"] = first + operand.first, operand.span
        elif isinstance(operand, Keyword):
            rule["kind"], rule["vocabulary"] = KEYWORD_OPERAND, self.vocabulary(operand.words, 0)
            rule["high"] = (1 << (operand.width or 15)) - 1 if operand.numeric else -1
        elif isinstance(operand, Immediate):
            rule["low"], rule["high"] = operand.limits
            rule["multiple"], rule["nonzero"] = operand.multiple, operand.nonzero
            rule["is_signed"], rule["relative"] = operand.signed, operand.relative
            rule["modifiers"] = mask_of([self._modifier(name) for name in operand.accepts])
            self.catalog.rules.setdefault(operand.layout, len(self._rule_of))
        self._rule_of[operand] = len(self._rule_of)
        cdef OperandRule packed = rule
        append(self.rules, &packed, sizeof(OperandRule))
        return self._rule_of[operand]

    cdef vocabulary(self, words, first):
        """Return the index of the table from `words` to their values plus `first`."""
        if id(words) not in self._vocabulary_of:
            self._vocabulary_of[id(words)] = len(self.vocabularies)
            numbers = self.catalog.words
            self.vocabularies.append({number_of(numbers, w): first + n for w, n in words.items()})
        return self._vocabulary_of[id(words)]

    cdef _modifier(self, name):
        if name not in self.catalog.modifiers:
            raise ValueError(f"the instruction set has no modifier {name}")
        return self.catalog.modifiers[name]

    cdef _add_step(self, str text, OperandList shape):
        mnemonic, _, syntax = text.partition(" ")
        if mnemonic not in self._known:
            raise ValueError(f"the step `{text}` names no instruction")
        cdef tuple operands = split_operands(syntax)
        # Macros come in families, whose steps differ only in their mnemonics.
        key = syntax, shape.names
        first = self._first_template.get(key)
        if first is None:
            check_limit("operands", operands)
            first = self._first_template[key] = len(self.templates) // sizeof(Template)
            for operand, is_base in operands:
                self._add_template(operand, is_base, shape.variables)
        cdef MacroStep step = MacroStep(self.mnemonics[mnemonic], len(operands), first)
        append(self.steps, &step, sizeof(MacroStep))

    cdef _add_template(self, str text, bint is_base, dict variables):
        cdef Template template = Template(
            source=NONE, term=NONE, word=NONE, symbol=NONE, modifier=0, is_here=False,
            is_base=is_base, is_register=text.startswith("["),
        )
        if text.startswith("%"):
            name, _, text = text[:-1].partition("(")
            template.modifier = self._modifier(name)
        if text in variables:
            template.source = variables[text]
        elif text.startswith(("#", "[")):
            template.term = self.terms.formula(text.strip("#[]"), variables)
        elif text.startswith("_"):
            template.symbol = self.catalog.words[text]
        elif text.startswith("here"):
            template.is_here = True
            template.term = self.terms.formula("0" + text.removeprefix("here"), variables)
        elif text in self.catalog.units or text in self.catalog.words:
            template.word = self.catalog.words[text]
        else:
            names = [term[1] for term in subterms(parse_term(text)) if term[0] == "name"]
            template.source = variables.get(names[0], NONE) if names else NONE
            template.term = self.terms.formula(text, variables)
        append(self.templates, &template, sizeof(Template))

    cdef _pattern(self, form, str step, dict variables):
        """Describe `step` as a row with some operands fixed, if it is that simple."""
        mnemonic, _, syntax = step.partition(" ")
        texts = [text for text, _ in split_operands(syntax)]
        for name in variables:
            if name not in texts:
                return NONE
        for row, op in self._rows_named.get(mnemonic, ()):
            fixed = self._fixed_values(texts, op.format.operands, variables)
            if fixed is not None:
                source = padded([variables.get(text, NONE) for text in texts], "operands")
                pattern = {"form": form, "row": row, "next": NONE, "source": source}
                self.patterns.append({**pattern, "fixed": padded(fixed, "operands", 0)})
                return len(self.patterns) - 1
        return NONE

    cdef list _fixed_values(self, list texts, operands, dict variables):
        if len(texts) != len(operands):
            return None
        values = []
        for text, operand in zip(texts, operands):
            if text in variables:
                values.append(0)
            elif isinstance(operand, Register) and text in operand.file.numbers:
                values.append(self.catalog.first_unit[operand.file] + operand.file.numbers[text])
            elif text.removeprefix("-").isdigit():
                values.append(int(text))
            else:
                return None
        return values

    cdef list _chain_forms(self):
        """Link the forms of each mnemonic. Those that the processor lacks are the last resort.

        A row that needs no extension, as one that a user adds, comes before its namesakes that do.
        """
        first = [NONE] * len(self.catalog.mnemonics)
        cdef Form *forms = <Form *>PyByteArray_AS_STRING(self.forms)
        cdef Py_ssize_t index
        cdef uint32_t lacked
        ops = self.model.isa.ops
        order = sorted(range(len(ops)), key=[op.extension != "" for op in ops].__getitem__)
        order += range(len(ops), len(self.flags))
        for lacked in (LACKED, 0):
            for index in reversed(order):
                if forms[index].flags & LACKED == lacked:
                    forms[index].next = first[forms[index].mnemonic]
                    first[forms[index].mnemonic] = index
        return first

    cdef _chain_shorts(self):
        for index, pattern in reversed(list(enumerate(self.patterns))):
            entry = self.catalog.forms[pattern["form"]]
            if isinstance(entry, Short) and entry.automatic and not self.flags[pattern["form"]]:
                pattern["next"] = self.first_short.get(pattern["row"], NONE)
                self.first_short[pattern["row"]] = index
        cdef RowAlias alias
        for alias in self.patterns:
            append(self.aliases, &alias, sizeof(RowAlias))


_OPPOSITE = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "ltu": "geu", "geu": "ltu"}
cdef dict _UNKNOWN = {
    "form": NONE, "flags": FLAGS["barrier"], "inputs": 0, "outputs": 0,
    "fixed_uses": register_set(0), "fixed_defs": register_set(0), "write": 0, "timing": 0,
    "read": padded([], "operands", 0), "opens": 0, "closes": 0, "ends": 0, "base": NONE,
    "offset": NONE, "access_bytes": 0, "access_is_exact": False, "destination": NONE,
    "condition": NONE, "opposite": NONE, "link": NONE, "addend": NONE, "augend": NONE,
    "commutes": [NONE, NONE], "result": NONE, "first_short": NONE,
}


def compile_rows(model, catalog, TermTable terms, forms):
    """Return the unknown row, and then one for each Op, with neither timings nor hazards."""
    cdef dict known = {}  # some rows differ only in their bits
    cdef bytearray array = bytearray((len(model.isa.ops) + 1) * sizeof(Row))
    cdef Row *rows = <Row *>PyByteArray_AS_STRING(array)
    cdef Row *row
    cdef int form
    rows[0] = _UNKNOWN
    for form, op in enumerate(model.isa.ops):
        reads = op.reads
        key = op.format, op.effect, op.write, tuple(reads) if type(reads) is list else reads
        row = &rows[form + 1]
        if key in known:
            row[0] = rows[<int>known[key]]
        else:
            known[key] = form + 1
            try:
                row[0] = _row(op, meaning_of(op.effect), catalog, terms)
            except ValueError as error:
                raise ModelError(f"{op.mnemonic}: {error}", op.location) from None
    for form in range(len(model.isa.ops)):
        row = &rows[form + 1]
        row.form, row.first_short = form, forms.first_short.get(form + 1, NONE)
        row.flags |= <uint32_t>forms.flags[form]
    _pair_opposites(model, rows)
    return array


cdef dict _row(op, Meaning meaning, catalog, TermTable terms):
    operands = op.format.operands
    position = {operand.name: index for index, operand in enumerate(operands)}
    registers = [each.name for each in operands if isinstance(each, Register)]
    inputs = [name for name in registers if name in meaning.inputs]
    outputs = [name for name in registers if name in meaning.outputs]
    reads = [op.reads] * len(inputs) if isinstance(op.reads, SchedRead) else op.reads
    if reads and len(reads) != len(inputs):
        raise ValueError(f"it reads {len(inputs)} registers but has {len(reads)} SchedReads")
    read_of = dict(zip(inputs, reads))
    cdef dict row = _UNKNOWN.copy()
    row["flags"] = (
        FLAGS["loads"] * meaning.loads
        | FLAGS["stores"] * meaning.stores
        | FLAGS["reads_pc"] * meaning.reads_pc
    )
    row["inputs"] = mask_of([position[name] for name in inputs])
    row["outputs"] = mask_of([position[name] for name in outputs])
    row["fixed_uses"] = _fixed(meaning.inputs.difference(position), catalog)
    row["fixed_defs"] = _fixed(meaning.outputs.difference(registers), catalog)
    row["write"] = catalog.writes[op.write]
    row["read"] = padded([catalog.reads[read_of.get(name)] for name in position], "operands", 0)
    cdef Access access = meaning.access
    if access and access.base in registers and access.offset not in registers:
        row["base"], row["offset"] = position[access.base], position.get(access.offset, NONE)
        row["access_bytes"], row["access_is_exact"] = access.bytes, access.exact
    if meaning.sum and len(outputs) == 1 and meaning.sum[0] in registers:
        addend = position.get(meaning.sum[1], NONE)
        if addend != NONE and isinstance(operands[addend], Immediate):
            row["augend"], row["addend"] = position[meaning.sum[0]], addend
    if meaning.commutes and set(meaning.commutes) <= set(inputs) - set(outputs):
        row["commutes"] = [position[name] for name in meaning.commutes]
    if len(outputs) == 1:
        result = [each for each in meaning.assignments if each.place == ("name", outputs[0])][0]
        row["result"] = NONE if result.condition else terms.add(result.value, position)
    if meaning.jump:
        names = [term[1] for term in subterms(meaning.jump.value) if term[0] == "name"]
        destination = names[0] if names else ""
        indirect = destination in registers or destination not in position
        row["destination"] = position.get(destination, NONE)
        row["link"] = position.get(meaning.link, NONE)
        row["flags"] |= FLAGS["jumps"] | FLAGS["no_slot"] | FLAGS["indirect"] * indirect
        row["flags"] |= FLAGS["calls"] * bool(meaning.link)
        if meaning.jump.condition:
            row["flags"] |= FLAGS["conditional"]
            row["condition"] = terms.add(meaning.jump.condition, position)
    return row


cdef dict _fixed(frozenset names, catalog):
    """Effects may leave out the `$` of a register's name."""
    if not names:
        return _UNKNOWN["fixed_uses"]
    cdef dict unit_of = catalog.units
    units = [unit_of[name] if name in unit_of else unit_of.get(f"${name}") for name in names]
    if None in units:
        unknown = min([name for name, unit in zip(names, units) if unit is None])
        raise ValueError(f"{unknown} is not an operand or a register")
    return register_set(mask_of(units))


cdef _pair_opposites(model, Row *rows):
    cdef int index
    branches = {}
    for index, op in enumerate(model.isa.ops, 1):
        jump, *others = meaning_of(op.effect).assignments or [None]
        if jump and jump.condition and not others and not rows[index].flags & FLAGS["pinned"]:
            branches[op.format, jump.condition] = index
    for (format, (operator, *arguments)), index in branches.items():
        rows[index].opposite = branches.get(
            (format, (_OPPOSITE.get(operator), *arguments)), NONE
        )
