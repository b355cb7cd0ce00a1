"""A fitted model as a Python file."""

import json
import os
import sys
import textwrap
from collections.abc import Sequence
from typing import Any

from pysched.errors import PyschedError
from pysched.fitting.model_draft import ModelDraft
from pysched.fitting.specimens import reads_of
from pysched.fitting.starting_point import StartingPoint
from pysched.isa.rows import SchedClass
from pysched.model import MemoryRegion

WIDTH = 100
NO_BREAK = "\0"  # a space at which a line may not end


def model_source(draft: ModelDraft, name: str, notes: list[str]) -> str:
    """`notes` are the paragraphs of its docstring."""
    start, names = draft.start, _Names(draft.start)
    body = []
    declarations = draft.declarations()
    for title, (kind, arguments, keywords) in declarations.items():
        parts = list(map(hex, arguments)) if kind is MemoryRegion else names.several(arguments)
        parts += [f"{key}={names.of(value)}" for key, value in keywords.items()]
        body += [_call(f"    @{kind.__name__}(", parts, ")"), f"    class {title}: ..."]
    imports, base = base_class(start)
    header = [base, f"issue_width={draft.width}"]
    if start.keywords:
        imports[0] += f", {start.isa.name}"
        header += [f"isa={start.isa.name}", "complete_model=False"]
    header += [f"features={_quoted(start.features)}"] if start.features else []
    kinds = sorted({each.kind.__name__ for each in declarations.values()})
    short = f"from pysched import {', '.join(kinds)}"
    escaped = (note.replace("\\", "\\\\").replace('"', '\\"') for note in notes)
    lines = [
        '"""' + "\n\n".join(textwrap.fill(note, WIDTH - 3) for note in escaped) + '\n"""\n',
        short if len(short) <= WIDTH else _call("from pysched import (", kinds, ")"),
        *(f"from {start.package} import {m} as {m[0].upper()}" for m in sorted(names.modules)),
        *imports,
    ]
    if names.needs_rows:
        lines.append(f"\nROWS = {{op.mnemonic: op for op in reversed({base}.isa.ops)}}")
    lines += ["\n", _call(f"class {name}(", header, "):"), *body]
    return "\n".join(lines) + "\n"


def base_class(start: StartingPoint) -> tuple[list[str], str]:
    """Return the lines that get hold of the class to derive from, and its name."""
    processor = start.processor
    module, name = processor.__module__, processor.__name__
    if getattr(sys.modules.get(module), name, None) is processor:
        return [f"from {module} import {name}"], name
    arguments = vars(processor).get("origin", (None, ()))[1]
    match arguments:
        case (str(path), str(name), _):
            place = f"{path}:{name}"
        case (bytes(), str(path)) if os.path.isfile(path):
            place = os.path.abspath(path)
        case _:
            advice = "declare it at the top level of a module"
            raise PyschedError(f"a file could not import {processor.name}", help=advice)
    return [
        "from pysched import load_target",
        f"\nBase = load_target({place!a}).model.processor",
    ], "Base"


class _Names:
    """Spells values, and notes what they need imported."""

    def __init__(self, start: StartingPoint) -> None:
        self.modules: set[str] = set()
        self.needs_rows = False
        self.ops = start.ops
        self.known = {
            value: (module, f"{module[0].upper()}.{key}")
            for module in ("writes", "reads")
            for key, value in vars(start.module(module)).items()
            if isinstance(value, SchedClass)
        }

    def several(self, values: Any) -> list[str]:
        return [self.of(value) for value in values]

    def of(self, value: Any) -> str:
        if isinstance(value, SchedClass):
            return self._class(value)
        if isinstance(value, list):
            return f"[{', '.join(self.several(value))}]"
        if isinstance(value, dict):
            pairs = (f"{self.of(key)}:{NO_BREAK}{self.of(each)}" for key, each in value.items())
            return f"{{{', '.join(pairs)}}}"
        return _quoted(value) if isinstance(value, str) else repr(value).replace(" ", NO_BREAK)

    def _class(self, value: SchedClass) -> str:
        if value in self.known:
            self.modules.add(self.known[value][0])
            return self.known[value][1]
        self.needs_rows = True
        op = next(op for op in self.ops if value is op.write or value in reads_of(op).values())
        row = f"ROWS[{_quoted(op.mnemonic)}]"
        if value is op.write:
            return f"{row}.write"
        if not isinstance(op.reads, Sequence):
            return f"{row}.reads"
        return f"{row}.reads[{op.reads.index(value)}]"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace(" ", NO_BREAK)


def _call(opening: str, parts: list[str], closing: str) -> str:
    text = textwrap.fill(
        ", ".join(parts) + closing, WIDTH, initial_indent=opening,
        subsequent_indent=" " * len(opening), break_long_words=False, break_on_hyphens=False,
    )  # fmt: skip
    return text.replace(NO_BREAK, " ")
