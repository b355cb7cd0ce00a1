"""The text substitution of `.macro`, `.irp` and `.irpc`. Misuse raises ValueError."""

import re
from collections.abc import Iterator
from functools import lru_cache

LONGEST_ARGUMENTS = 1 << 16
LONGEST_EXPANSION = 1 << 27

_NAME = rb"[\w.$]+"
_ESCAPE = re.compile(rb"\\(\(\)|@|" + _NAME + rb")")
_TOKEN = re.compile(rb'"(?:\\.|[^"\\])*"|\'\\?.\'?|\s+|[^\s,"\'()\[\]]+|.', re.DOTALL)
_KEYWORD = re.compile(rb"(" + _NAME + rb")=(?!=)(.*)", re.DOTALL)
_PARAMETER = re.compile(rb"(" + _NAME + rb")(?::(req|vararg))?(?:=(.*))?", re.DOTALL)
_OPERATORS = frozenset(b"+-*/%<>=!&|^~:")


class TextMacro:
    """A `.macro` definition."""

    def __init__(self, header: bytes, body: bytes) -> None:
        words = [word for word, _ in _split(header) if word]
        if not words:
            raise ValueError("this macro has no name")
        self.name = words[0].lower()
        self.pieces = _ESCAPE.split(body)
        self.counts_expansions = b"\\@" in body
        self.defaults: dict[bytes, bytes] = {}
        self.required: list[bytes] = []
        self.takes_rest = False
        for word in words[1:]:
            parameter = _PARAMETER.fullmatch(word)
            if not parameter or parameter[1] in self.defaults or self.takes_rest:
                raise ValueError(f"bad macro parameter `{_shown(word)}`")
            self.defaults[parameter[1]] = _unquoted(parameter[3] or b"")
            self.required += [parameter[1]] if parameter[2] == b"req" else []
            self.takes_rest = parameter[2] == b"vararg"

    def expand(self, operands: bytes, serial: int) -> bytes:
        """Return the body for one call. `serial` is the value of `\\@`."""
        values = {**self.defaults, b"@": b"%d" % serial}
        unfilled = list(self.defaults)
        for word, offset in _split(operands):
            keyword = _KEYWORD.fullmatch(word)
            if keyword and keyword[1] in self.defaults:
                values[keyword[1]] = _unquoted(keyword[2])
            elif not unfilled:
                raise ValueError(f"too many arguments for the macro {_shown(self.name)}")
            elif self.takes_rest and len(unfilled) == 1:
                values[unfilled[0]] = operands[offset:]
                break
            elif word:
                values[unfilled.pop(0)] = _unquoted(word)
            else:
                unfilled.pop(0)
        for name in self.required:
            if not values[name]:
                raise ValueError(f"the macro {_shown(self.name)} needs a value for {_shown(name)}")
        return _substitute(self.pieces, values)


def repetitions(header: bytes, body: bytes, by_letter: bool) -> Iterator[bytes]:
    """Yield `body` for each word, or letter, that the header of an `.irp` or `.irpc` lists."""
    name, *words = [_unquoted(word) for word, _ in _split(header)] or [b""]
    if not name:
        raise ValueError("expected the name of a parameter")
    if by_letter:
        words = [bytes([letter]) for letter in b"".join(words)]
    pieces = _ESCAPE.split(body)
    for word in words or [b""]:
        yield _substitute(pieces, {name: word})


def same_text(operands: bytes) -> bool:
    """Decide `.ifc a, b`."""
    tokens = _TOKEN.findall(operands)
    if b"," not in tokens:
        raise ValueError("expected two strings with a comma between them")
    comma = tokens.index(b",")
    return b"".join(tokens[:comma]).strip() == b"".join(tokens[comma + 1 :]).strip()


def _substitute(pieces: list[bytes], values: dict[bytes, bytes]) -> bytes:
    """Every second piece is a name that followed a backslash."""
    values[b"()"] = b""
    filled = pieces.copy()
    filled[1::2] = [values[name] if name in values else b"\\" + name for name in pieces[1::2]]
    if sum(map(len, filled)) > LONGEST_EXPANSION:
        raise ValueError("this expands to over 128 MiB")
    return b"".join(filled)


@lru_cache(maxsize=256)
def _split(text: bytes) -> tuple[tuple[bytes, int], ...]:
    if len(text) > LONGEST_ARGUMENTS:
        raise ValueError("these arguments are longer than 64 KiB")
    return tuple(_arguments(text))


def _arguments(text: bytes) -> Iterator[tuple[bytes, int]]:
    """Yield arguments and their offsets. Blanks separate them too, except around an operator."""
    word, start, depth, follows_blank = b"", 0, 0, False
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token.isspace() and not depth:
            follows_blank = bool(word)
            continue
        if token == b"," and not depth:
            yield word, start
            word, start, follows_blank = b"", match.end(), False
            continue
        if follows_blank and word[-1] not in _OPERATORS and not _is_infix(text, match.start()):
            yield word, start
            word = b""
        start = start if word else match.start()
        word += token
        follows_blank = False
        depth = max(0, depth + (token in b"([") - (token in b")]"))
    if word or text.rstrip().endswith(b","):
        yield word, start


def _is_infix(text: bytes, offset: int) -> bool:
    return (text[offset] in _OPERATORS and text[offset] not in b"%~") or text[
        offset : offset + 2
    ] == b"% "


def _unquoted(word: bytes) -> bytes:
    return word[1:-1] if len(word) > 1 and word.startswith(b'"') and word.endswith(b'"') else word


def _shown(word: bytes) -> str:
    return word.decode(errors="replace")
