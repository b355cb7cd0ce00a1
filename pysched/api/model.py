"""Printing, saving and exporting processor models."""

from pysched.model.tablegen import TableGen, to_tablegen
from pysched.model.tables_text import to_tables
from pysched.tables.lookup import TargetLike, installed_targets, load_target


def model_tables(target: TargetLike, features: str = "") -> str:
    """Return the model's entries as text tables."""
    return to_tables(load_target(target, features).model)


def model_json(target: TargetLike, features: str = "") -> str:
    """Return the model as JSON. Saved as `NAME.json`, it serves as a target."""
    from pysched.model.stored import to_json

    return to_json(load_target(target, features).model, installed_targets())


def model_tablegen(target: TargetLike, features: str = "") -> TableGen:
    """Return the model as an LLVM `.td` file (`.text`), and what LLVM cannot say (`.omitted`)."""
    loaded = load_target(target, features)
    timings = {op: loaded.timing(row) for row, op in enumerate(loaded.catalog.ops) if op}
    return to_tablegen(loaded.model, timings)
