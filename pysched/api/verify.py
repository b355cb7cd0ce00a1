"""`pysched.verify`."""

import os
from collections.abc import Iterable, Mapping

from pysched.api.assemble import assemble
from pysched.api.source import Source, load, read_program
from pysched.errors import Diagnostic, PyschedError
from pysched.tables.lookup import TargetLike, load_target
from pysched.verifier.objections import find_objections
from pysched.verifier.rules import Rules
from pysched.verifier.verdict import DIFFERS, NOT_PROVED, PROVED, Verdict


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
    inline_asm: bool = False,
    include_paths: Iterable[str | os.PathLike[str]] = (),
    symbols: Mapping[str, int] | None = None,
    names: tuple[str, str] = ("", ""),
) -> Verdict:
    """Check that `after` computes what `before` does, and that it has no hazard.

    `abi`, `scratch`, `reserve`, `memory` and `inline_asm` make the same promises as to `schedule`.
    `names` are what messages call the two sources.
    """
    loaded = load_target(target, features)
    rules = Rules(loaded, abi, scratch, reserve, memory, inline_asm)
    folders = list(include_paths)
    texts = [
        load(source, name or _default_name(source, role))
        for source, name, role in zip((before, after), names, ("before", "after"), strict=True)
    ]
    programs = [read_program(text, loaded, name, folders, symbols) for text, name in texts]

    def fault(text: bytes, name: str) -> Diagnostic | None:
        try:
            assemble(text, loaded, name=name, include_paths=folders, symbols=symbols)
        except PyschedError as error:
            return error.diagnostic
        return None

    objections, count = find_objections(programs.pop(0), programs.pop(), rules)
    if objections:
        diagnostics = tuple(dict.fromkeys(each.diagnostic for each in objections))
        return Verdict(DIFFERS if objections[0].differs else NOT_PROVED, diagnostics, count)
    # Only addresses show whether a branch is still in range, or the code fits before an `.org`.
    if (found := fault(*texts[1])) and not fault(*texts[0]):
        return Verdict(DIFFERS, (found,), count)
    return Verdict(PROVED, (), count)


def _default_name(source: Source, role: str) -> str:
    is_text = isinstance(source, bytes) or (isinstance(source, str) and "\n" in source)
    return f"<{role}>" if is_text else ""
