"""Finding and running the GNU as that the drop-in `as` hands files on to."""

import glob
import os
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from itertools import pairwise

from pysched.cli.gnu_as import OWN_MARK
from pysched.errors import PyschedError

_HANDED_ON = "PYSCHED_HANDED_ON"  # in the environment of the assembler that we run


def find_assembler(named: str, patterns: Sequence[str]) -> str | None:
    """Return the one that the user `named`, or else GCC's own, or else one on the path."""
    if _HANDED_ON in os.environ:
        raise PyschedError(f"{os.environ[_HANDED_ON]} leads back to pysched")
    if not named:
        return next(filter(_is_other, _candidates(patterns)), None)
    program = shutil.which(named)
    if program is None or not _is_other(program):
        raise PyschedError(f"cannot hand the file on: {named} does not run, or is pysched itself")
    return program


def run_assembler(line: list[str], text: bytes | None) -> subprocess.CompletedProcess[bytes]:
    """With no `text`, it gets our own standard input."""
    environment = os.environ | {_HANDED_ON: line[0]}
    return subprocess.run(line, input=text, capture_output=True, env=environment)


def _candidates(patterns: Sequence[str]) -> Iterator[str]:
    folders = os.get_exec_path()
    if driver := os.environ.get("COLLECT_GCC"):
        found = _ask_gcc(driver)
        yield from [found] if os.sep in found else [os.path.join(each, found) for each in folders]
    # clang does not tell its assembler who it is.
    for pattern in patterns:
        for folder in folders:
            yield from sorted(glob.glob(os.path.join(glob.escape(folder), pattern)))


def _ask_gcc(driver: str) -> str:
    """Return the `as` that it would run if it did not know our folder."""
    try:
        words = shlex.split(os.environ.get("COLLECT_GCC_OPTIONS", ""))
    except ValueError:
        words = []
    prefixes = [after for word, after in pairwise(words) if word == "-B"]
    prefixes += os.environ.get("COMPILER_PATH", "").split(os.pathsep)
    for prefix in filter(None, prefixes):
        program = os.path.join(prefix, "as") if os.path.isdir(prefix) else prefix + "as"
        if _is_other(program):
            return program
    return _answer([driver, "-print-prog-name=as"]).strip()


def _is_other(program: str) -> bool:
    """Asking it sees through links, copies and wrappers."""
    version = _answer([program, "--version"])
    return bool(version) and OWN_MARK not in version


def _answer(line: list[str]) -> str:
    environment = {name: value for name, value in os.environ.items() if name != "COMPILER_PATH"}
    try:
        done = subprocess.run(line, stdin=subprocess.DEVNULL, capture_output=True, env=environment)
    except OSError:
        return ""
    return "" if done.returncode else os.fsdecode(done.stdout)
