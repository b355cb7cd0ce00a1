"""Which of a target's forms exist, under the extensions that a file has switched on."""

from collections.abc import Iterator

from pysched.base.extensions import Names, meets, switched
from pysched.hints import NamedTuple
from pysched.tables.target import Target


class Variant(NamedTuple):
    names: Names
    forms: bytes  # for each, one of the three below. It lives as long as the target
    sets: int  # the modes that are named after extensions, and are on
    clears: int


PRESENT, MISSING, VOUCHED = range(3)  # the last names an extension that is on


def variant_of(target: Target, change: str = "", start: Variant | None = None) -> Variant:
    """Return what `"+a -b"` makes of `start`, or of a file that names no extension."""
    catalog, syntax = target.catalog, target.model.isa.syntax
    names = switched(syntax.extensions, start.names if start else target.model.extensions, change)
    key = f"variant {sorted(names)}"
    if key not in target.derived:
        states = {each: VOUCHED if meets(names, each) else MISSING for each in set(catalog.needs)}
        forms = bytes(map((states | {"": PRESENT}).__getitem__, catalog.needs))
        modes = catalog.mode_change(" ".join("-+"[n in names] + n for n in syntax.extensions))
        target.derived.setdefault(key, Variant(names, forms, *modes))
    variant: Variant = target.derived[key]
    return variant


def variant_in_modes(target: Target, modes: int) -> Variant:
    """Return as much as a statement's modes tell of its extensions."""
    bits = target.catalog.modes.items()
    return variant_of(target, " ".join("-+"[modes >> bit & 1] + name for name, bit in bits))


def variant_after(target: Target, statement: str) -> Variant:
    """Return the extensions of a file that starts with this directive, or with none."""
    interpret = target.model.isa.syntax.interpret
    return variant_of(target, interpret(statement) if statement and interpret else "")


def needed_extensions(target: Target, mnemonic: str) -> str:
    """Say which extensions have `mnemonic`, as in "a or b". Empty if none would help."""
    from pysched.isa import Macro

    features = ("", *target.model.features)

    def needs(name: str, depth: int) -> Iterator[str]:
        for form in target.catalog.forms:
            if form.mnemonic != name or form.feature not in features:
                continue
            if form.extension:
                yield form.extension
            elif isinstance(form, Macro) and depth:
                for step in form.steps:
                    yield from needs(step.partition(" ")[0], depth - 1)

    choices = " or ".join(each.replace(" ", " with ") for each in dict.fromkeys(needs(mnemonic, 2)))
    return choices.replace("|", " or ")
