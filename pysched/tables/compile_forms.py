"""Compiling the syntax and encodings of rows: operand rules, forms, macro steps and patterns."""

from collections.abc import Mapping, Sequence

from pysched.errors import ModelError
from pysched.isa import Format, Immediate, Keyword, Macro, Op, Operand, Register, Short
from pysched.isa.expression import parse_term, subterms
from pysched.isa.rows import TRAITS, split_operands
from pysched.model import Model
from pysched.tables.catalog import NONE, Catalog, Struct, check_limit, mask_of, padded, register_set
from pysched.tables.compile_terms import TermTable
from pysched.tables.target import FLAGS

REGISTER, IMMEDIATE, KEYWORD = range(3)
Shape = tuple[dict[str, int], list[int], int]  # positions by name, rules, and bases


class FormTable:
    """The forms of a model, in the order in which the reader tries them."""

    def __init__(self, model: Model, catalog: Catalog, terms: TermTable) -> None:
        self.model, self.catalog, self.terms = model, catalog, terms
        self.rules: list[Struct] = []
        self.forms: list[Struct] = []
        self.steps: list[Struct] = []
        self.templates: list[Struct] = []
        self.patterns: list[Struct] = []
        self.vocabularies: list[dict[int, int]] = []
        self.first_short: dict[int, int] = {}  # by row
        self._rule_of = catalog.rules
        self._first_template: dict[tuple[str, ...], int] = {}
        self._shapes: dict[Format | str, Shape] = {}
        self._vocabulary_of: dict[int, int] = {}
        self._macro_operands = {operand.name: operand for operand in model.isa.operands}
        self._rows_named: dict[str, list[tuple[int, Op]]] = {}
        for row, op in enumerate(model.isa.ops, 1):
            self._rows_named.setdefault(op.mnemonic, []).append((row, op))
        self._known = {entry.mnemonic for entry in model.isa.rows}
        # Ops come first, so that row N has form N - 1.
        catalog.forms = sorted(model.isa.rows, key=lambda entry: not isinstance(entry, Op))
        for entry in catalog.forms:
            try:
                self.forms.append(self._form(entry))
            except ValueError as error:
                raise ModelError(f"{entry.mnemonic}: {error}", entry.location) from None
        self.first_form = self._chain_forms()
        self._chain_shorts()

    def _form(self, entry: Op | Short | Macro) -> Struct:
        index = len(self.forms)
        is_macro = isinstance(entry, Macro)
        steps = entry.steps if isinstance(entry, Macro) else getattr(entry, "meanings", ())
        variables, rules, bases = self._shape(
            entry.syntax if isinstance(entry, Macro) else entry.format
        )
        asks_symbols = "local(" in entry.when or "small(" in entry.when
        is_alias = len(steps) == 1 and entry.mnemonic[0] != "@" and not asks_symbols
        patterns = [self._pattern(index, s, variables) for s in steps if is_alias or not is_macro]
        first_step = len(self.steps)
        self.steps += [self._step(text, variables) for text in (steps if is_macro else steps[:1])]
        sets, keeps = (entry.sets, entry.keeps) if isinstance(entry, Macro) else ("", "")
        return {
            "mnemonic": self.catalog.mnemonics[entry.mnemonic],
            "next": NONE,
            "operand_count": len(variables),
            "rule": rules,
            "bases": bases,
            "when": self.terms.formula(entry.when, variables),
            "row": index + 1 if isinstance(entry, Op) else NONE,
            "first_step": first_step,
            "step_count": len(self.steps) - first_step,
            "pattern": patterns[0] if patterns else NONE,
            "flags": self._flags(entry),
            "sets_modes": 1 << self.catalog.modes[sets] if sets else 0,
            "keeps": self.catalog.variables.index(keeps) if keeps else NONE,
            "exact": 0 if isinstance(entry, Short) else entry.exact,
            "ends_as_first": isinstance(entry, Macro) and entry.ends_as_first,
            "asks_symbols": asks_symbols,
            "size": 0 if isinstance(entry, Macro) else entry.format.size,
            "bits": 0 if isinstance(entry, Macro) else entry.bits,
        }

    def _shape(self, source: Format | str) -> Shape:
        """Describe the operands of a format, or of a macro's syntax."""
        if source not in self._shapes:
            written = split_operands(source if isinstance(source, str) else source.syntax)
            if isinstance(source, str):
                operands = tuple(self._macro_operand(name) for name, _ in written)
            else:
                operands = source.operands
            self._shapes[source] = (
                {operand.name: position for position, operand in enumerate(operands)},
                padded([self._rule(operand) for operand in operands], "operands"),
                mask_of(position for position, (_, base) in enumerate(written) if base),
            )
        return self._shapes[source]

    def _flags(self, entry: Op | Short | Macro) -> int:
        flags = FLAGS["lacked"] if entry.feature and entry.feature not in self.model.features else 0
        for trait in () if isinstance(entry, Short) else entry.traits:
            if trait not in TRAITS:
                raise ValueError(f"unknown trait {trait}; choose from: {', '.join(TRAITS)}")
            flags |= FLAGS[trait]
        return flags

    def _macro_operand(self, name: str) -> Operand:
        if name not in self._macro_operands:
            raise ValueError(f"{name} is not among the instruction set's `operands`")
        return self._macro_operands[name]

    def _rule(self, operand: Operand) -> int:
        if operand in self._rule_of:
            return self._rule_of[operand]
        pieces = operand.pieces
        rule: Struct = {
            "kind": IMMEDIATE, "vocabulary": NONE, "allowed": register_set(0), "first_unit": 0,
            "span": 1, "low": 0, "high": -1, "multiple": 1, "fallback": operand.default or 0,
            "optional": operand.default is not None, "nonzero": False, "is_signed": False,
            "relative": False, "modifiers": 0, "piece_count": len(pieces),
            "piece_source": padded([piece.source for piece in pieces], "pieces", 0),
            "piece_width": padded([piece.width for piece in pieces], "pieces", 0),
            "piece_position": padded([piece.position for piece in pieces], "pieces", 0),
        }  # fmt: skip
        if isinstance(operand, Register):
            if operand.file not in self.catalog.first_unit:
                raise ValueError(f"the instruction set has no register file {operand.file.name}")
            first = self.catalog.first_unit[operand.file]
            rule["kind"] = REGISTER
            rule["vocabulary"] = self.vocabulary(operand.file.numbers, first)
            rule["allowed"] = register_set(mask_of(operand.numbers) << first)
            rule["first_unit"], rule["span"] = first + operand.first, operand.span
        elif isinstance(operand, Keyword):
            rule["kind"], rule["vocabulary"] = KEYWORD, self.vocabulary(operand.words)
            rule["high"] = (1 << (operand.width or 15)) - 1 if operand.numeric else -1
        elif isinstance(operand, Immediate):
            rule["low"], rule["high"] = operand.limits
            rule["multiple"], rule["nonzero"] = operand.multiple, operand.nonzero
            rule["is_signed"], rule["relative"] = operand.signed, operand.relative
            rule["modifiers"] = mask_of(map(self._modifier, operand.accepts))
        self._rule_of[operand] = len(self.rules)
        self.rules.append(rule)
        return self._rule_of[operand]

    def vocabulary(self, words: Mapping[str, int], first: int = 0) -> int:
        """Return the index of the table from `words` to their values plus `first`."""
        if id(words) not in self._vocabulary_of:
            self._vocabulary_of[id(words)] = len(self.vocabularies)
            self.vocabularies.append({self.catalog.words[w]: first + n for w, n in words.items()})
        return self._vocabulary_of[id(words)]

    def _modifier(self, name: str) -> int:
        if name not in self.catalog.modifiers:
            raise ValueError(f"the instruction set has no modifier {name}")
        return self.catalog.modifiers[name]

    def _step(self, text: str, variables: Mapping[str, int]) -> Struct:
        mnemonic, _, syntax = text.partition(" ")
        if mnemonic not in self._known:
            raise ValueError(f"the step `{text}` names no instruction")
        operands = split_operands(syntax)
        # Macros come in families, whose steps differ only in their mnemonics.
        key = syntax, *variables
        if key not in self._first_template:
            check_limit("operands", operands)
            self._first_template[key] = len(self.templates)
            self.templates += [self._template(*each, variables) for each in operands]
        return {
            "mnemonic": self.catalog.mnemonics[mnemonic],
            "count": len(operands),
            "first_template": self._first_template[key],
        }

    def _template(self, text: str, is_base: bool, variables: Mapping[str, int]) -> Struct:
        template = {
            "source": NONE, "term": NONE, "word": NONE, "symbol": NONE, "modifier": 0,
            "is_here": False, "is_base": is_base, "is_register": text.startswith("["),
        }  # fmt: skip
        if text.startswith("%"):
            name, _, text = text[:-1].partition("(")
            template["modifier"] = self._modifier(name)
        if text in variables:
            template["source"] = variables[text]
        elif text[0] in "#[":
            template["term"] = self.terms.formula(text.strip("#[]"), variables)
        elif text.startswith("_"):
            template["symbol"] = self.catalog.words[text]
        elif text.startswith("here"):
            template["is_here"] = True
            template["term"] = self.terms.formula("0" + text.removeprefix("here"), variables)
        elif text in self.catalog.units or text in self.catalog.words:
            template["word"] = self.catalog.words[text]
        else:
            names = [term[1] for term in subterms(parse_term(text)) if term[0] == "name"]
            template["source"] = variables.get(names[0], NONE) if names else NONE
            template["term"] = self.terms.formula(text, variables)
        return template

    def _pattern(self, form: int, step: str, variables: Mapping[str, int]) -> int:
        """Describe `step` as a row with some operands fixed, if it is that simple."""
        mnemonic, _, syntax = step.partition(" ")
        texts = [text for text, _ in split_operands(syntax)]
        if not variables.keys() <= set(texts):
            return NONE
        for row, op in self._rows_named.get(mnemonic, ()):
            fixed = self._fixed_values(texts, op.format.operands, variables)
            if fixed is not None:
                source = padded([variables.get(text, NONE) for text in texts], "operands")
                pattern = {"form": form, "row": row, "next": NONE, "source": source}
                self.patterns.append({**pattern, "fixed": padded(fixed, "operands", 0)})
                return len(self.patterns) - 1
        return NONE

    def _fixed_values(
        self, texts: list[str], operands: Sequence[Operand], variables: Mapping[str, int]
    ) -> list[int] | None:
        if len(texts) != len(operands):
            return None
        values = []
        for text, operand in zip(texts, operands, strict=True):
            if text in variables:
                values.append(0)
            elif isinstance(operand, Register) and text in operand.file.numbers:
                values.append(self.catalog.first_unit[operand.file] + operand.file.numbers[text])
            elif text.removeprefix("-").isdigit():
                values.append(int(text))
            else:
                return None
        return values

    def _chain_forms(self) -> list[int]:
        """Link the forms of each mnemonic. Those that the processor lacks are the last resort."""
        first = [NONE] * len(self.catalog.mnemonics)
        lacked = [form["flags"] & FLAGS["lacked"] == FLAGS["lacked"] for form in self.forms]
        for index in sorted(range(len(self.forms)), key=lacked.__getitem__)[::-1]:
            form = self.forms[index]
            form["next"], first[form["mnemonic"]] = first[form["mnemonic"]], index
        return first

    def _chain_shorts(self) -> None:
        for index, pattern in reversed(list(enumerate(self.patterns))):
            form = self.forms[pattern["form"]]
            entry = self.catalog.forms[pattern["form"]]
            if isinstance(entry, Short) and entry.automatic and not form["flags"]:
                pattern["next"] = self.first_short.get(pattern["row"], NONE)
                self.first_short[pattern["row"]] = index
