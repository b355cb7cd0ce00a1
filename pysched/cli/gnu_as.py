"""The `as` of `pysched as-dir`: the command line of GNU as, as compiler drivers write it."""

import gc
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from pysched import __version__
from pysched.api.assemble import assemble
from pysched.cli.common import read_input, write_output
from pysched.errors import PyschedError
from pysched.tables.lookup import load_target

_TAKE_A_WORD = ("-o", "-I", "-G", "-march", "-mabi", "-mtune", "--defsym", "--debug-prefix-map")
_WITH_VALUES = ("features", "scratch", "reserve", "memory")
_SWITCHES = ("abi", "repair", "verify")
_WITHOUT_EFFECT = ("-Qy", "-Qn", "--traditional-format", "--warn",
                   "--nocompress-debug-sections", "--compress-debug-sections=none")  # fmt: skip


class Request:
    """What the words ask for. Those that are not known here go to the target."""

    def __init__(self, words: Sequence[str], defaults: Mapping[str, Any]) -> None:
        self.inputs: list[str] = []
        self.output = "a.out"
        self.seen: set[str] = set()
        self.options: dict[str, Any] = {"flags": [], "include_paths": [], "symbols": {}, **defaults}
        pending = list(reversed(words))
        while pending:
            word = pending.pop()
            if word in _TAKE_A_WORD:
                if not pending:
                    raise PyschedError(f"{word} needs a value")
                word += ("=" if len(word) > 2 else "") + pending.pop()
            self._take(word)

    def _take(self, word: str) -> None:
        key, equals, value = word.removeprefix("--").partition("=")
        if word in ("-", "--") or not word.startswith("-"):
            self.inputs.append("-" if word == "--" else word)
        elif word.startswith("-o"):
            self.output = word[2:]
        elif word.startswith("-I"):
            self.options["include_paths"].append(word[2:])
        elif (key in _WITH_VALUES and equals) or (key in _SWITCHES and not equals):
            self.options[key] = value if equals else True
        elif key == "schedule" and value in ("0", "1", "2", "3"):
            self.options["level"] = int(value)
        elif key == "unroll-threshold" and value.isdecimal():
            self.options["unroll_threshold"] = int(value)
        elif key == "defsym":
            name, _, number = value.partition("=")
            try:
                self.options["symbols"][name] = int(number, 0)
            except ValueError:
                raise PyschedError(f"--defsym needs NAME=NUMBER, not {value}") from None
        elif word in ("-v", "-version", "--version", "-W", "--no-warn", "--fatal-warnings"):
            self.seen.add(word)
        elif word not in _WITHOUT_EFFECT and key != "debug-prefix-map":
            self.options["flags"].append(word)


def main(words: Sequence[str], defaults: Mapping[str, Any]) -> int:
    """`defaults` are keywords of `pysched.assemble`, which `words` may override."""
    gc.disable()  # the process is short, and collecting would take a tenth of it
    try:
        return _run(Request(words, defaults))
    except PyschedError as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _fixed_registers(options: Mapping[str, Any]) -> list[str]:
    """Return those that GCC was told to take out of the calling convention."""
    prefixes = ("-ffixed-", "-fcall-saved-", "-fcall-used-")
    words = os.environ.get("COLLECT_GCC_OPTIONS", "").replace("'", " ").split()
    names = [w.removeprefix(prefix) for w in words for prefix in prefixes if w.startswith(prefix)]
    if not names:
        return []
    catalog = load_target(options["target"], options.get("features", "")).catalog
    # GCC also takes a register's number, and has registers that we never rename.
    spellings = [catalog.unit_names[int(name)] if name.isdecimal() and int(name) < 64 else name
                 for name in names]  # fmt: skip
    return [name for name in spellings if name in catalog.units or f"${name}" in catalog.units]


def _run(request: Request) -> int:
    version = f"pysched {__version__} for {request.options['target']}, in place of GNU as"
    if "--version" in request.seen:
        print(version)
        return 0
    if request.seen & {"-v", "-version"}:
        print(version, file=sys.stderr)
    texts, names = zip(*map(read_input, request.inputs or ["-"]), strict=True)
    if any(os.path.realpath(each) == os.path.realpath(request.output) for each in names):
        raise PyschedError(f"{request.output} is both an input and the output")
    if fixed := _fixed_registers(request.options):
        request.options["reserve"] = " ".join([request.options.get("reserve", ""), *fixed])
    result = assemble(b"\n".join(texts), name="+".join(names), **request.options)
    warnings = [] if request.seen & {"-W", "--no-warn"} else result.warnings
    for warning in warnings:
        print(warning, file=sys.stderr)
    if warnings and "--fatal-warnings" in request.seen:
        raise PyschedError("--fatal-warnings makes these warnings errors")
    write_output(request.output, result.data)
    return 0
