"""`pysched.profile`: one profile from traces, samples and other profiles."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from io import BytesIO
from itertools import chain
from typing import Any, BinaryIO

from pysched.api.linked import PathOrBytes, read_file, read_linked, stored_profile
from pysched.api.run import Profile
from pysched.disassembler.linked_names import read_linked_names
from pysched.errors import Location, PyschedError
from pysched.profiling.merging import check_program, merge
from pysched.profiling.profile_data import ProfileData
from pysched.profiling.survey import Surveyor
from pysched.profiling.traces import TraceProfiler
from pysched.tables.lookup import TargetLike, list_targets, load_target
from pysched.tables.target import Target

DEFAULT_PERIOD = 1000
MAX_PERIOD, MAX_COLUMN = 10**9, 1000
PIECE = 1 << 20  # bytes


def profile(
    program: PathOrBytes,
    *sources: PathOrBytes | BinaryIO | Profile | Mapping[str, Any],
    target: TargetLike | None = None,
    features: str = "",
    samples: bool = False,
    period: float = DEFAULT_PERIOD,
    column: int | None = None,
    progress: Callable[[str, int], object] | None = None,
    name: str = "",
) -> Profile:
    """Add up `sources`, each a profile of `program` or a text file of its addresses.

    Addresses are those executed, in order, unless counts follow them or `samples` is set; `period`
    is then the cycles from one sample to the next. `column` picks the field with the address, from
    1. `progress` is called now and then with a file's name and the bytes just read from it.
    Without a `target`, the built-in model that suits the program best times it.
    """
    if not sources:
        raise PyschedError("give at least one trace or profile")
    if not 1 <= period <= MAX_PERIOD:
        raise PyschedError(f"the period must be from 1 to {MAX_PERIOD:,} cycles, not {period}")
    if column is not None and not 1 <= column <= MAX_COLUMN:
        raise PyschedError(f"the column must be from 1 to {MAX_COLUMN}, not {column}")
    data, name = read_file(program, name)
    compiled = load_target(target or _suitable_target(data, name), features)
    image = read_linked(compiled, data, name)
    profiler = TraceProfiler(compiled, image, read_linked_names(data, name).objects)
    parts = []
    for source in sources:
        if isinstance(source, Profile | Mapping):
            part, title = stored_profile(
                source.to_json() if isinstance(source, Profile) else source
            )
        else:
            title, opened = _opened(source)
            with opened as file:
                pieces = _pieces(file, title, progress)
                first = next(pieces, b"")
                if first.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
                    part, _ = stored_profile(b"".join([first, *pieces]), title)
                else:
                    found = profiler.read(
                        chain([first], pieces), title, column or 0, samples, period
                    )
                    part = ProfileData(
                        target=compiled.name, program=name, exit_status=None, **found
                    )
        check_program(part, image, title)
        parts.append(part)
    for part in parts[1:]:
        merge(parts[0], part, image)
    parts[0].program = name
    return Profile(**vars(parts[0]), warnings=profiler.warnings)


def _opened(source: PathOrBytes | BinaryIO) -> tuple[str, AbstractContextManager[BinaryIO]]:
    if isinstance(source, bytes):
        return "<input>", BytesIO(source)
    if not isinstance(source, str | os.PathLike):
        return str(getattr(source, "name", "<input>")), nullcontext(source)
    try:
        return os.fspath(source), open(source, "rb")
    except OSError as error:
        raise PyschedError(
            f"cannot read it: {error.strerror}", Location(os.fspath(source))
        ) from None


def _pieces(
    file: BinaryIO, name: str, progress: Callable[[str, int], object] | None
) -> Iterator[bytes]:
    while piece := file.read(PIECE):
        yield piece
        if progress:
            progress(name, len(piece))


def _suitable_target(data: bytes, name: str) -> Target:
    """Choose the one that lacks fewest of its instructions, and then one with a cache."""
    ranked, failure = [], None
    for target in map(load_target, list_targets().values()):
        try:
            surveyor = Surveyor(target, read_linked(target, data, name))
        except PyschedError as error:
            failure = failure if failure and "built for" in str(error) else error
            continue
        words = (word for each in surveyor.image.functions for word in surveyor.words(each))
        ranked.append(
            (sum(w.is_unknown for w in words), not target.model.instruction_cache, target)
        )
    if failure and not ranked:
        raise failure
    return min(ranked, key=lambda each: each[:2])[2]
