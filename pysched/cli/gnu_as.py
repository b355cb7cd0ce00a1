"""The `as` of `pysched as-dir`: the command line of GNU as, as builds write it."""

import gc
import os
import sys
from collections.abc import Iterator, Mapping, Sequence

from pysched import __version__
from pysched.errors import Location, PyschedError
from pysched.hints import Any

# Builds look for these two words at the start of the first line, and for a version at its end.
_GNU_NAME, _GNU_VERSION = "GNU assembler", "2.40"
OWN_MARK = "(pysched drop-in)"

_WITH_VALUES = ("features", "scratch", "reserve", "memory", "assembler", "log")
_SWITCHES = ("abi", "repair", "verify", "prove", "inline-asm")
_TAKE_A_WORD = """o I G march mabi mtune misa-spec mpriv-spec defsym debug-prefix-map MD itbl
    emulation hash-size size-check multibyte-handling listing-lhs-width listing-lhs-width2
    listing-rhs-width listing-cont-lines""".split()
_WITHOUT_EFFECT = """Qy Qn w X J K nocpp traditional-format reduce-memory-overheads hash-size
    size-check=error elf-stt-common=no generate-missing-build-notes=no""".split()
# These add to what GNU as writes, and change no instruction.
_OUTPUT_ONLY = """statistics gstabs gstabs+ gsframe gdwarf-sections gdwarf-cie-version size-check
    compress-debug-sections=zlib-gnu compress-debug-sections=zstd elf-stt-common multibyte-handling
    generate-missing-build-notes listing-lhs-width listing-lhs-width2 listing-rhs-width
    listing-cont-lines mcsr-check mno-arch-attr""".split()
_MOST_RESPONSE_FILES = 2000

_HELP = """Usage: as [option...] [asmfile...]
Schedules compiler output for {target}, and assembles it as GNU as does. It takes the options of
GNU as, and hands a file on to GNU as if it cannot honour one. Its own options are:
  --schedule=N            schedule at level N, even a hand-written file; 0 only assembles
  --features=+A,-B        switch the target's features
  --abi --scratch=R --reserve=R --memory=M --inline-asm --repair --verify --unroll-threshold=N
                          as in `pysched schedule`
  --no-prove, --prove     skip the proof of each function, or make it after all
  --assembler=PROGRAM     the GNU as that files are handed on to
  --log=FILE              add a line that says what became of this file
Among those that it honours itself:
  -o FILE  -I DIR  --defsym SYM=VAL  --MD FILE  @FILE  -v  --version  --help
  -W --no-warn  --warn  --fatal-warnings  -L --keep-locals  --strip-local-absolute
  -g  --gdwarf-N  --debug-prefix-map OLD=NEW  --compress-debug-sections
  --execstack  --noexecstack  -no-pad-sections"""


class Request:
    """What the words ask for."""

    def __init__(self, words: Sequence[str], defaults: Mapping[str, Any]) -> None:
        self.inputs: list[str] = []
        self.output = "a.out"
        self.dependency_file = ""
        self.include_paths: list[str] = []
        self.symbols: dict[str, int] = {}
        self.flags: list[str] = []  # for the object format
        self.output_flags: list[str] = []  # that only GNU as honours, even for scheduled code
        self.gnu_words: list[str] = []  # all but the files' names and our own options
        self.seen: set[str] = set()
        self.warnings = "warn"
        self.options: dict[str, Any] = dict(defaults)
        pending = _expanded(words)
        for word in pending:
            if word in ("-", "--") or not word.startswith("-"):
                self.inputs.append("-" if word == "--" else word)
            elif not self._take_own(word):
                written = [word]
                if word.lstrip("-") in _TAKE_A_WORD:
                    if (value := next(pending, None)) is None:
                        raise PyschedError(f"{word} needs a value")
                    written.append(value)
                self._take(("=" if len(word) > 2 else "").join(written), written)

    def _take_own(self, word: str) -> bool:
        key, equals, value = word.removeprefix("--").partition("=")
        if (key in _WITH_VALUES and equals) or (key in _SWITCHES and not equals):
            self.options[key.replace("-", "_")] = value if equals else True
        elif key == "no-prove" and not equals:
            self.options["prove"] = False
        elif key == "schedule":
            if value not in ("0", "1", "2", "3"):
                raise PyschedError(f"--schedule takes 0, 1, 2 or 3, as in --schedule=2: {word}")
            self.options |= {"level": int(value), "hand_written": True}
        elif key == "unroll-threshold" and value.isdecimal():
            self.options["unroll_threshold"] = int(value)
        else:
            return False
        return True

    def _take(self, word: str, written: list[str]) -> None:
        bare = word.lstrip("-")
        key, _, value = bare.partition("=")
        if word.startswith("-o"):
            self.output = word[2:]
        elif key == "MD":
            self.dependency_file = value
        elif word in ("-v", "-V", "-version", "--version", "--help"):
            self.seen.add(word)
        else:
            self.gnu_words += written
            if word.startswith("-I"):
                self.include_paths.append(word[2:])
            elif key == "defsym" and (number := _number(value.partition("=")[2])) is not None:
                self.symbols[value.partition("=")[0]] = number
            elif bare in ("W", "no-warn", "warn", "fatal-warnings"):
                self.warnings = "no-warn" if bare == "W" else bare
            elif {bare, key}.isdisjoint(_WITHOUT_EFFECT):
                is_listing = key[:1] == "a" and not key[1:].strip("cdghlmns")
                is_output = is_listing or not {bare, key}.isdisjoint(_OUTPUT_ONLY)
                (self.output_flags if is_output else self.flags).append(word)


def main(words: Sequence[str], defaults: Mapping[str, Any]) -> int:
    """`defaults` are the keywords of `pysched.as_dir`, which `words` may override."""
    gc.disable()  # the process is short, and collecting would take a tenth of it
    try:
        request = Request(words, defaults)
        if not _answer_probes(request):
            from pysched.cli.drop_in import DropIn

            DropIn(request).run()
        print(end="", flush=True)  # unlike `sys.stdout.flush`, it allows for a closed one
    except PyschedError as error:
        print(error, file=sys.stderr)
        return 2
    except OSError as error:
        place = Location(error.filename or "pysched")
        print(PyschedError(error.strerror or str(error), place), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


def _answer_probes(request: Request) -> bool:
    """Return whether that is all that was asked for."""
    target = request.options["target"]
    if "--help" in request.seen:
        print(_HELP.format(target=target))
    elif request.seen & {"--version", "-version"}:
        print(f"{_GNU_NAME} {OWN_MARK} {_GNU_VERSION}")
        print(f"This is pysched {__version__} for {target}, in place of that version of GNU as.")
    else:
        if request.seen:
            print(f"{_GNU_NAME} version {_GNU_VERSION} {OWN_MARK}", file=sys.stderr)
        return False
    return True


def _expanded(words: Sequence[str]) -> Iterator[str]:
    """Replace each `@file` by the words in it. One that names no file stays."""
    pending, count = list(reversed(words)), 0
    while pending:
        word = pending.pop()
        if not (word.startswith("@") and os.path.isfile(word[1:])):
            yield word
            continue
        import shlex

        count += 1
        if count > _MOST_RESPONSE_FILES:
            raise PyschedError("response files name each other without end", Location(word[1:]))
        with open(word[1:], "rb") as file:
            try:
                pending += reversed(shlex.split(os.fsdecode(file.read()).removeprefix("\ufeff")))
            except ValueError as error:
                raise PyschedError(str(error).lower(), Location(word[1:])) from None


def _number(text: str) -> int | None:
    try:
        number = int(text, 8 if text.lstrip("-").isdecimal() and text.lstrip("-")[0] == "0" else 0)
    except ValueError:
        return None
    return (number + (1 << 63)) % (1 << 64) - (1 << 63)
