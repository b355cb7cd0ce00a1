"""From a resolved model to a `Target`."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from pysched.isa import InstructionSet
from pysched.isa.expression import Term
from pysched.model import Model
from pysched.model.entries import PREDICATE_VARIABLES
from pysched.tables.catalog import NONE, Catalog, Struct
from pysched.tables.compile_isa import (
    FormTable,
    TermTable,
    compile_rows,
    register_set,
)
from pysched.tables.compile_timing import RowKind, compile_costs, row_kinds
from pysched.tables.target import LIMITS, Formula, Target, check_limit, mask_of


class _InstructionsOf:
    """A model, as a key that is equal for all whose instructions compile to the same tables."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.key = model.processor.isa, model.isa.rows, model.isa.ops, model.features

    def __hash__(self) -> int:
        return hash((self.model.processor.isa, self.model.features))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _InstructionsOf) and self.key == other.key


class Untimed(NamedTuple):
    target: Target
    tables: Struct  # that it was loaded from
    term_count: int
    kinds: list[RowKind]


def compile_target(model: Model) -> Target:
    untimed, catalog, costs = compile_tables(model)
    return untimed.target.timed(model, catalog, costs)


def compile_tables(model: Model) -> tuple[Untimed, Catalog, Struct]:
    """Return its instruction set, and what `Target.timed` takes. The tables are plain data."""
    untimed = _compile_instructions(_InstructionsOf(model))
    catalog = untimed.target.catalog.copy()
    entries = (entry for entries in model.timings.values() for entry in entries)
    texts = {text: None for entry in entries for text in (entry.formula, entry.when) if text}
    terms = _timing_terms(untimed.target.catalog, untimed.term_count, tuple(texts))
    tables = compile_costs(model, catalog, terms, untimed.kinds)
    tables |= {"first_term": untimed.term_count, "terms": list(terms.indices)}
    return untimed, catalog, tables


@lru_cache(maxsize=16)
def _timing_terms(catalog: Catalog, first: int, formulas: tuple[str, ...]) -> TermTable:
    """It has every formula of the model, so those who share it add nothing."""
    terms = TermTable(catalog, first)
    for text in formulas:
        terms.formula(text, PREDICATE_VARIABLES)
    return terms


@lru_cache(maxsize=16)
def _compile_instructions(of: _InstructionsOf) -> Untimed:
    """Of the model, this may read only what the key has: the instruction set and the features."""
    model, isa = of.model, of.model.isa
    catalog = Catalog(isa)
    terms = TermTable(catalog)
    forms = FormTable(model, catalog, terms)
    modes = " ".join([isa.syntax.modes, *(f"+{name}" for name in model.extensions)])
    tables: Struct = {
        "initial_modes": catalog.mode_change(modes)[0],
        "abi": _convention(isa, catalog),
        "rules": forms.rules,
        "forms": forms.forms,
        "steps": forms.steps,
        "templates": forms.templates,
        "patterns": forms.aliases,
        "first_form": forms.first_form,
        "vocabularies": forms.vocabularies,
        "rows": compile_rows(model, catalog, terms, forms),
        "modifiers": _modifiers(isa, catalog, terms),
    }
    tables |= _register_words(isa, catalog)
    tables["terms"] = list(terms.indices)
    check_limit("modes", catalog.modes)
    return Untimed(Target(model, catalog, tables), tables, len(terms.indices), row_kinds(isa.ops))


def compile_formula(target: Target, text: str | Term, names: Iterable[str]) -> Formula:
    """Return a function of the values of `names`. Raises ValueError if `text` is no formula."""
    terms = TermTable(target.catalog)
    variables = {name: slot for slot, name in enumerate(names)}
    root = (
        terms.formula(text, variables)
        if isinstance(text, str)
        else terms.add(text, variables, "number")
    )
    return Formula(target, list(terms.indices), root)


def _modifiers(isa: InstructionSet, catalog: Catalog, terms: TermTable) -> list[Struct]:
    check_limit("modifiers", isa.modifiers)
    return [{"word": NONE, "value": NONE, "completes": NONE, "names_anchor": False}] + [
        {
            "word": catalog.words[modifier.name],
            "value": terms.formula(modifier.value, {"x": 0}),
            "completes": catalog.modifiers[modifier.completes] or NONE,
            "names_anchor": modifier.names_anchor,
        }
        for modifier in isa.modifiers
    ]


def _register_words(isa: InstructionSet, catalog: Catalog) -> Struct:
    spellings: dict[int, int] = {}
    unit_words = []
    for file in isa.registers:
        check_limit("spellings", file.spellings)
        for names in zip(*file.spellings, strict=True):
            words = [catalog.words[name] for name in names]
            unit_words += (words + words[:1] * LIMITS["spellings"])[: LIMITS["spellings"]]
            if len(set(words)) > 1:
                spellings |= {word: spelling for spelling, word in enumerate(words)}
    units = {catalog.words[name]: unit for name, unit in catalog.units.items()}
    return {
        "unit_words": unit_words,
        "word_units": [units.get(word, NONE) for word in catalog.words.values()],
        "word_spellings": [spellings.get(word, 0) for word in catalog.words.values()],
    }


def _convention(isa: InstructionSet, catalog: Catalog) -> Struct:
    abi = isa.abi
    single = {
        "stack_pointer": abi.stack_pointer,
        "frame_pointer": abi.frame_pointer,
        "return_address": abi.return_address,
        "global_pointer": abi.global_pointer,
        "temporary": isa.syntax.temporary,
    }
    zeros = mask_of(catalog.first_unit[f] + f.zero for f in isa.registers if f.zero is not None)
    everything = (1 << len(catalog.unit_names)) - 1 & ~zeros
    reserved = catalog.registers(f"{abi.reserved} {abi.stack_pointer}")
    preserved = catalog.registers(abi.preserved)
    sets = {
        "everything": everything,
        "zeros": zeros,
        "arguments": catalog.registers(abi.arguments),
        "results": catalog.registers(abi.results),
        "preserved": preserved,
        "reserved": reserved,
        "clobbered": everything & ~preserved & ~reserved,
    }
    units: Struct = {key: catalog.registers(name).bit_length() - 1 for key, name in single.items()}
    return units | {key: register_set(mask) for key, mask in sets.items()}
