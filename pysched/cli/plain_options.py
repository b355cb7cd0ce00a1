"""Reading a plainly written command line without argparse, which is slow to import.

Anything else goes to argparse: help, abbreviations, and every mistake.
"""

from collections.abc import Iterator, Sequence
from types import SimpleNamespace

from pysched.hints import Any

_KNOWN = {"action", "choices", "default", "dest", "help", "metavar", "nargs", "required", "type"}


class NotPlainError(Exception):
    """Only argparse knows what the words, or the options that were declared, mean."""


class PlainParser:
    """Takes the declarations that an `ArgumentParser` does, for options and a run of files."""

    def __init__(self) -> None:
        self.options: dict[str, dict[str, Any]] = {}
        self.defaults: dict[str, Any] = {}
        self.required: set[str] = set()
        self.exclusive: list[PlainParser] = []
        self.files: list[str] = []
        self.has_list = False  # of any length, as its only argument without a flag

    def add_argument_group(self, title: str) -> "PlainParser":
        return self

    def add_mutually_exclusive_group(self) -> "PlainParser":
        self.exclusive.append(group := PlainParser())
        group.options = self.options
        return group

    def add_argument(self, *flags: str, **option: Any) -> None:
        action = option.get("action")
        if not option.keys() <= _KNOWN or action not in (None, "append", "store_true"):
            raise NotPlainError
        if not flags[0].startswith("-"):
            counts = [None] if self.files else [None, "+"]
            if self.has_list or option.get("nargs") not in counts:
                raise NotPlainError
            if option.keys() & {"type", "choices"}:
                raise NotPlainError
            self.files.append(flags[0])
            self.has_list = option.get("nargs") == "+"
            return
        default = option.get("default", False if action == "store_true" else None)
        is_converted = "type" in option and isinstance(default, str)
        if is_converted or option.get("nargs") not in (None, "?"):
            raise NotPlainError
        name = option.setdefault("dest", flags[-1].lstrip("-").replace("-", "_"))
        self.defaults.setdefault(name, default)
        self.options |= dict.fromkeys(flags, option)
        if option.get("required"):
            self.required.add(name)

    def parse_args(self, words: Sequence[str]) -> SimpleNamespace:
        given: dict[str, Any] = {}
        files: list[str] = []
        rest, follows_file = iter(words), False
        for word in rest:
            if _is_flag(word):
                self._take(word, rest, given)
            elif follows_file or not files:
                files.append(word)
            else:
                raise NotPlainError
            follows_file = not _is_flag(word)
        values = [files] if self.has_list and files else files
        if len(values) != len(self.files) or not given.keys() >= self.required:
            raise NotPlainError
        for group in self.exclusive:
            if len(given.keys() & group.defaults.keys()) > 1:
                raise NotPlainError
            given = group.defaults | given
        return SimpleNamespace(**self.defaults | given | dict(zip(self.files, values, strict=True)))

    def _take(self, word: str, rest: Iterator[str], given: dict[str, Any]) -> None:
        flag, _, text = word.partition("=") if word[1] == "-" else (word[:2], "", word[2:])
        option = self.options.get(flag, {})
        if option.get("action") == "store_true" and word == flag:
            given[option["dest"]] = True
            return
        if word == flag:
            text = next(rest, "--")
        if (
            not option
            or option.get("action") == "store_true"
            or (word == flag and _is_flag(text))
            or text == "--"
            or text.startswith("=")
        ):
            raise NotPlainError
        try:
            value = option.get("type", str)(text)
        except Exception:
            raise NotPlainError from None
        if value not in option.get("choices", [value]):
            raise NotPlainError
        name = option["dest"]
        if option.get("action") == "append":
            value = [*(given.get(name, option.get("default")) or ()), value]
        given[name] = value


def _is_flag(word: str) -> bool:
    return word.startswith("-") and word != "-"
