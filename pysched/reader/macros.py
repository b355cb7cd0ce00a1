"""The text substitution of `.macro`, `.irp` and `.irpc`. Misuse raises ValueError."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import count

LONGEST_ARGUMENTS = 1 << 16
LONGEST_EXPANSION = 1 << 27

_NAME, _BARE_NAME = rb"[\w.$]+", rb"[A-Za-z_.$][\w.$]*"
_MARKED = rb"\\\([^)\n]*\)|\\[@&]|\\" + _NAME + rb"|&" + _BARE_NAME + rb"&?|&&"
_USES = {False: b"(%b)" % _MARKED, True: b"(%b|%b)" % (_MARKED, _BARE_NAME)}
_LOCALS = rb"(?im)(?:^|(?<=;))[ \t]*LOCAL[ \t]+([\w.$, \t]*)"
_TOKEN = re.compile(rb'"(?:\\.|[^"\\])*"|\'\\?.\'?|\s+|[^\s,"\'()\[\]<]+|.', re.DOTALL)
_KEYWORD = re.compile(rb"(" + _NAME + rb")=(?!=)(.*)", re.DOTALL)
_PARAMETER = re.compile(rb"(" + _NAME + rb")(?::(req|vararg))?(?:=(.*))?", re.DOTALL)
# GNU as drops the blanks that do not part two words.
_IDLE_BLANKS = re.compile(rb"""(?<![\w.$"'\s\x80-\xff])\s+|\s+(?![\w.$"'\\\s\x80-\xff])""")


class MacroSyntax:
    """How one file's arguments and bodies are read. `evaluate` gives the value of an expression.

    Under `.altmacro`, `%x` passes a value and `<x>` text, parameters need no backslash, and `LOCAL`
    makes up labels.
    """

    def __init__(self, evaluate: Callable[[bytes], int]) -> None:
        self.is_alternate = False
        self.evaluate = evaluate
        self.local_numbers = count(1)

    def split(self, text: bytes) -> tuple[tuple[bytes, int], ...]:
        return _split(text, self.is_alternate)

    def value_of(self, word: bytes) -> bytes:
        if not self.is_alternate:
            is_quoted = len(word) > 1 and word.startswith(b'"') and word.endswith(b'"')
            return word[1:-1] if is_quoted else word
        if word.startswith(b"%"):
            return b"%d" % self.evaluate(word[1:])
        if word.startswith(b"<"):
            word = _IDLE_BLANKS.sub(b"", _bracketed(word, 0)[0])
        elif not word.startswith(b'"'):
            return word
        return re.sub(rb"!(.)", rb"\1", word)

    def substitute(self, body: bytes, values: dict[bytes, bytes]) -> bytes:
        pieces = _pieces(body, self.is_alternate)
        filled = pieces.copy()
        filled[1::2] = [_replacement(use, values) for use in pieces[1::2]]
        if sum(map(len, filled)) > LONGEST_EXPANSION:
            raise ValueError("this expands to over 128 MiB")
        return b"".join(filled)

    def repetitions(self, header: bytes, body: bytes, by_letter: bool) -> Iterator[bytes]:
        """Yield `body` for each word, or letter, that the header of an `.irp` or `.irpc` lists."""
        name, *words = [self.value_of(word) for word, _ in self.split(header)] or [b""]
        if not name:
            raise ValueError("expected the name of a parameter")
        if by_letter:
            words = [bytes([letter]) for letter in b"".join(words)]
        for word in words or [b""]:
            yield self.substitute(body, {name: word})


class TextMacro:
    """A `.macro` definition."""

    def __init__(self, syntax: MacroSyntax, header: bytes, body: bytes) -> None:
        words = [word for word, _ in syntax.split(header) if word]
        if not words:
            raise ValueError("this macro has no name")
        self.syntax, self.name, self.body = syntax, words[0].lower(), body
        self.counts_expansions = b"\\@" in body
        self.defaults: dict[bytes, bytes] = {}
        self.required: list[bytes] = []
        self.takes_rest = False
        for word in words[1:]:
            parameter = _PARAMETER.fullmatch(word)
            if not parameter or parameter[1] in self.defaults or self.takes_rest:
                raise ValueError(f"bad macro parameter `{_shown(word)}`")
            self.defaults[parameter[1]] = syntax.value_of(parameter[3] or b"")
            self.required += [parameter[1]] if parameter[2] == b"req" else []
            self.takes_rest = parameter[2] == b"vararg"

    def expand(self, operands: bytes, serial: int) -> bytes:
        """Return the body for one call. `serial` is the value of `\\@`."""
        values = {**self.defaults, b"@": b"%d" % serial}
        unfilled = list(self.defaults)
        for word, offset in self.syntax.split(operands):
            keyword = _KEYWORD.fullmatch(word)
            if keyword and keyword[1] in self.defaults and not self.syntax.is_alternate:
                values[keyword[1]] = self.syntax.value_of(keyword[2])
            elif not unfilled:
                raise ValueError(f"too many arguments for the macro {_shown(self.name)}")
            elif self.takes_rest and len(unfilled) == 1:
                values[unfilled[0]] = operands[offset:]
                break
            elif word:
                values[unfilled.pop(0)] = self.syntax.value_of(word)
            else:
                unfilled.pop(0)
        for name in self.required:
            if not values[name]:
                raise ValueError(f"the macro {_shown(self.name)} needs a value for {_shown(name)}")
        if not self.syntax.is_alternate:
            return self.syntax.substitute(self.body, values)
        pieces = re.split(_LOCALS, self.body)
        for name in b" ".join(pieces[1::2]).replace(b",", b" ").split():
            values[name] = b".LL%04x" % next(self.syntax.local_numbers)
            self.counts_expansions = True
        return self.syntax.substitute(b"".join(pieces[::2]), values)


def same_text(operands: bytes) -> bool:
    """Decide `.ifc a, b`."""
    tokens = _TOKEN.findall(operands)
    if b"," not in tokens:
        raise ValueError("expected two strings with a comma between them")
    comma = tokens.index(b",")
    return b"".join(tokens[:comma]).strip() == b"".join(tokens[comma + 1 :]).strip()


@lru_cache(maxsize=256)
def _pieces(body: bytes, is_alternate: bool) -> list[bytes]:
    """Every second piece may be the use of a parameter."""
    return re.split(_USES[is_alternate], body)


def _replacement(use: bytes, values: dict[bytes, bytes]) -> bytes:
    return use[2:-1] if use.startswith(b"\\(") else values.get(use.strip(b"\\&"), use)


@lru_cache(maxsize=256)
def _split(text: bytes, is_alternate: bool) -> tuple[tuple[bytes, int], ...]:
    if len(text) > LONGEST_ARGUMENTS:
        raise ValueError("these arguments are longer than 64 KiB")
    return tuple(_arguments(text, is_alternate))


def _arguments(text: bytes, is_alternate: bool) -> Iterator[tuple[bytes, int]]:
    """Yield arguments and their offsets. Outside brackets, a blank between two words parts them.

    A comma does even inside, which is why `name(1, 2)` can call a macro.
    """
    word, start, at, depth, is_closed = b"", 0, 0, 0, False
    while match := _TOKEN.match(text, at):
        token, place = match[0], at
        is_text = is_alternate and token == b"<" and not word.startswith(b"%")
        token = text[at : _bracketed(text, at)[1]] if is_text else token
        at += len(token)
        if token == b",":
            yield word, start
            word, start, depth, is_closed = b"", at, 0, False
        elif not token.isspace():
            if is_closed or (is_text and word and not word.endswith(b"=")):
                yield word, start
                word = b""
            start = start if word else place
            is_closed = is_text or (not word and token.startswith(b'"'))
            word += token
            depth = max(0, depth + (token in b"([") - (token in b")]"))
        elif word and not _IDLE_BLANKS.match(text, place):
            is_closed |= not depth
            word += b" " * (not is_closed)
    if word or text.rstrip().endswith(b","):
        yield word, start


def _bracketed(text: bytes, start: int) -> tuple[bytes, int]:
    """Return what `<a>`, or `<a> <b>`, holds at `start`, and where it ends."""
    depth, held = 0, []
    for match in re.compile(rb"!.|>\s*<|.").finditer(text, start):
        if depth > 1 or (depth and match[0][:1] != b">"):
            held.append(match[0])
        depth += (match[0] == b"<") - (match[0] == b">")
        if depth == 0:
            return b"".join(held), match.end()
    raise ValueError("this `<` is never closed")


def _shown(word: bytes) -> str:
    return word.decode(errors="replace")
