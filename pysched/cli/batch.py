"""Running a command over many files, in threads, since the core releases the GIL."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence

from pysched.cli.common import bad_value, read_input, read_sole_input
from pysched.errors import Location, PyschedError
from pysched.hints import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from argparse import ArgumentParser

T = TypeVar("T")


def add_jobs_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-j", "--jobs", type=_positive, default=1, metavar="N", help="work on N files at once"
    )


def each_file(paths: Sequence[str], work: Callable[[bytes, str], T], jobs: int) -> list[T]:
    """Return `work(data, name)` for each path, in order. The first error ends them all."""
    if len(paths) == 1:
        return [work(*read_sole_input(paths[0]))]
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(jobs)
    try:
        results = pool.map(lambda path: work(*read_input(path)), paths)
        if not sys.stderr.isatty():
            return list(results)
        from rich.console import Console
        from rich.progress import track

        return list(track(results, "", len(paths), console=Console(stderr=True), transient=True))
    finally:
        pool.shutdown(cancel_futures=True)


def output_paths(inputs: Sequence[str], output: str, suffix: str = "") -> list[str]:
    """Return where each input's result goes: to `output`, or if that is a folder, into it."""
    if not os.path.isdir(output):
        if len(inputs) > 1:
            raise PyschedError("with several inputs, -o must name a folder that exists")
        return [output]
    sources: dict[str, str] = {}
    for path in inputs:
        if path == "-":
            raise PyschedError("standard input has no name to give its result in a folder")
        stem, extension = os.path.splitext(os.path.basename(path))
        goal = os.path.join(output, stem + (suffix or extension))
        if goal in sources:
            raise PyschedError(f"its result would replace that of {sources[goal]}", Location(path))
        sources[goal] = path
    return list(sources)


def _positive(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) <= 1024:
        raise bad_value(f"expected a number from 1 to 1024, not {text}")
    return int(text)
