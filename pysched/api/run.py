"""`pysched.run`: execute a program, and time it on a processor's model."""

import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from pysched.api.source import FilePath, load
from pysched.errors import Diagnostic, PyschedError
from pysched.profiling.profile_data import ProfileData
from pysched.profiling.session import profile_program
from pysched.tables.lookup import TargetLike, load_target

DEFAULT_LIMIT = 2_000_000_000
MAX_LIMIT = 1 << 62
Sink = Callable[[bytes], object]


@dataclass(kw_only=True, repr=False)
class Profile(ProfileData):
    """The outcome of `run` or `profile`. It prints as their report, and displays in a notebook."""

    stdout: bytes = b""
    stderr: bytes = b""
    warnings: list[Diagnostic] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        """Return what `--json` writes, which `schedule` and `place` take as a profile."""
        fields = asdict(replace(self, locality=None))
        del fields["stdout"], fields["stderr"], fields["warnings"]
        fields["locality"] = self.locality and self.locality.to_json()
        return {"target": self.target, "program": self.program, "ipc": self.ipc, **fields}

    def to_html(self) -> str:
        """Return the page that `--html` writes."""
        from pysched.report.profile_page import profile_page

        return profile_page(self)

    def __repr__(self) -> str:
        return f"<Profile of {self.program} on {self.target}: {self.cycles:,} cycles>"

    def __rich__(self) -> Any:
        from pysched.report.profile import profile_report

        return profile_report(self)

    def __str__(self) -> str:
        from pysched.report.console import as_text

        return as_text(self.__rich__())

    def _repr_html_(self) -> str:
        from pysched.report.console import as_html

        return as_html(self.__rich__())


def run(
    program: str | bytes | os.PathLike[str],
    target: TargetLike,
    *,
    features: str = "",
    limit: int = DEFAULT_LIMIT,
    stdout: Sink | None = None,
    stderr: Sink | None = None,
    progress: Callable[[int, int], object] | None = None,
    name: str = "",
    locality: bool = True,
) -> Profile:
    """Run a static executable, given as a path or its bytes, for at most `limit` instructions.

    What it writes goes to `stdout` and `stderr` if they are given, and else into the result.
    `progress` is called now and then with the instructions and cycles so far. Without `locality`,
    which only `place` needs, it is a little faster.
    """
    if not 0 < limit <= MAX_LIMIT:
        raise PyschedError(f"the limit must be from 1 to 2**62 instructions, not {limit}")
    compiled = load_target(target, features)
    data, name = load(FilePath(program) if isinstance(program, str) else program, name)
    output, errors = bytearray(), bytearray()
    streams = {1: stdout or output.extend, 2: stderr or errors.extend}
    fields = profile_program(compiled, data, name, streams, limit, progress, locality)
    return Profile(**fields, stdout=bytes(output), stderr=bytes(errors))
