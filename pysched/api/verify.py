"""`pysched.verify`."""

import gc
import os
from collections.abc import Iterable, Mapping

from pysched.api.source import Source, read_program
from pysched.tables.lookup import TargetLike, load_target
from pysched.verifier.rules import Rules, memory_model, units_named
from pysched.verifier.verdict import Verdict, compare


def verify(
    before: Source,
    after: Source,
    *,
    target: TargetLike,
    features: str = "",
    abi: bool = False,
    scratch: str = "",
    reserve: str = "",
    memory: str = "ordered",
    include_paths: Iterable[str | os.PathLike[str]] = (),
    symbols: Mapping[str, int] | None = None,
    names: tuple[str, str] = ("", ""),
) -> Verdict:
    """Check that `after` computes what `before` does, and that it has no hazard.

    `abi`, `scratch`, `reserve` and `memory` make the same promises as they do to `schedule`.
    `names` are what messages call the two sources.
    """
    loaded = load_target(target, features)
    registers = units_named(loaded, scratch), units_named(loaded, reserve)
    rules = Rules(abi, *registers, memory_model(memory))
    folders = list(include_paths)
    original, changed = (
        read_program(source, loaded, name or _default_name(source, role), folders, symbols)
        for source, name, role in zip((before, after), names, ("before", "after"), strict=True)
    )
    # A proof makes millions of objects and frees none, so collecting would only cost time.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return compare(original, changed, rules)
    finally:
        if was_collecting:
            gc.enable()


def _default_name(source: Source, role: str) -> str:
    is_text = isinstance(source, bytes) or (isinstance(source, str) and "\n" in source)
    return f"<{role}>" if is_text else ""
