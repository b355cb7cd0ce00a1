"""A folder with an `as` that compiler drivers can use."""

import hashlib
import os
import shlex
import sys
import tempfile
from typing import Any

from pysched.api.assemble import assemble
from pysched.base.folders import cache_folder
from pysched.errors import Location, PyschedError

_LAUNCHER = """import sys

from pysched.cli.gnu_as import main
from pysched.cli.leaving import leave

leave(main(sys.argv[1:], {!a}))
"""


def as_dir(
    target: str,
    *,
    features: str = "",
    level: int = 2,
    folder: str | None = None,
    hand_written: bool = False,
    assembler: str = "",
    log: str = "",
    **scheduling: Any,
) -> str:
    """Write the `as` for these options, and return its folder with a slash, for `cc -B`.

    With `hand_written`, it schedules those files too. It hands what it cannot assemble on to
    `assembler`, and adds a line to the file `log` for each input.
    """
    assemble("", target, features=features, level=level, **scheduling)  # refuse bad options now
    path, colon, name = target.rpartition(":")
    options = {
        "target": os.path.abspath(path) + colon + name if colon else target,
        "features": features,
        "level": level,
        "hand_written": hand_written,
        "assembler": os.path.abspath(assembler) if os.sep in assembler else assembler,
        "log": log and os.path.abspath(log),
        **scheduling,
    }
    if folder is None:
        digest = hashlib.sha256(repr((sys.executable, options)).encode()).hexdigest()
        folder = os.path.join(cache_folder(), f"as-{digest[:16]}")
    folder = os.path.abspath(folder)
    command = shlex.join([sys.executable, os.path.join(folder, "launch.py")])
    _write(folder, "launch.py", _LAUNCHER.format(options))
    _write(folder, "as", f'#!/bin/sh\nexec {command} "$@"\n')
    return os.path.join(folder, "")


def _write(folder: str, name: str, text: str) -> None:
    """A parallel build may be running the file, or writing it too, so it is replaced at once."""
    try:
        os.makedirs(folder, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft:
            draft.write(os.fsencode(text))
        os.chmod(draft.name, 0o755)
        os.replace(draft.name, os.path.join(folder, name))
    except OSError as error:
        message = f"cannot write here: {error.strerror}"
        raise PyschedError(message, Location(folder), help="choose another with --folder") from None
