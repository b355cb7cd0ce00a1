"""Getting cycle counts from the user's simulator or board."""

import os
import re
import shlex
import shutil
import signal
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from hashlib import sha256
from numbers import Integral
from pathlib import Path
from statistics import median_low
from tempfile import mkdtemp
from threading import Lock

from pysched.errors import PyschedError

RunFunction = Callable[[Path], int]
NOISY_REPEATS = 5
_NUMBER = r"(?<![\w.-])(\d{1,3}(?:,\d{3})+|\d{1,20})(?!\w|[.,]\d)"
_COUNTS = rf"(?i)\bcycles\W?\s*[:=]\s*{_NUMBER}", rf"(?i){_NUMBER}\s+cycles\b", _NUMBER


class RunFailure(Exception):
    """Why a program gave no count."""


class SimulatorCommand:
    """A command line, as a function of the executable."""

    def __init__(self, command: str | Sequence[str], timeout: float) -> None:
        try:
            words = shlex.split(command) if isinstance(command, str) else command
        except ValueError as error:
            raise PyschedError(f"cannot split the command into words: {error}") from None
        self.words, self.timeout = [os.fspath(word) for word in words], timeout
        self.running: set[int] = set()
        if not any("{elf}" in word for word in self.words):
            raise PyschedError("the command must have {elf} where the program's path goes")

    def identity(self) -> str:
        """Return a name that changes with the command, and with any file that it names."""
        files = filter(os.path.isfile, [shutil.which(self.words[0]) or "", *self.words])
        stamps = [(os.path.abspath(file), os.stat(file).st_mtime_ns) for file in files]
        return sha256(ascii((self.words, stamps)).encode()).hexdigest()[:16]

    def __call__(self, program: Path) -> int:
        words = [word.replace("{elf}", str(program)) for word in self.words]
        try:
            process = subprocess.Popen(
                words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                errors="replace", start_new_session=True,
            )  # fmt: skip
        except OSError as error:
            raise RunFailure(f"cannot run {words[0]}: {error.strerror}") from None
        with process:
            self.running.add(process.pid)
            try:
                output, errors = process.communicate(timeout=self.timeout)
            except subprocess.TimeoutExpired:
                _end_group(process.pid)
                raise RunFailure(f"{words[0]} did not end in {self.timeout:g} seconds") from None
            finally:
                self.running.discard(process.pid)
        if process.returncode:
            said = _last_line(errors) or _last_line(output)
            raise RunFailure(
                f"{words[0]} failed with status {process.returncode}: {said}".strip(": ")
            )
        line = _last_line(output) or _last_line(errors)
        for pattern in _COUNTS:
            if len(found := re.findall(pattern, line)) == 1:
                return int(found[0].replace(",", ""))
        raise RunFailure(f"the last line that {words[0]} printed is no cycle count: {line[:200]!r}")

    def stop(self) -> None:
        for process in list(self.running):
            _end_group(process)


class Runner:
    """Runs each program once. Counts go to a journal, which only outlives success in `cache`."""

    def __init__(self, run: RunFunction, cache: str | os.PathLike[str] | None) -> None:
        self.run, self.repeats, self.count = run, 1, 0
        self.counts: dict[str, int] = {}
        self.journal: Path | None = None
        self.keeps_journal, self.has_failed, self.lock = cache is not None, False, Lock()
        if isinstance(run, SimulatorCommand):
            home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
            self.journal = Path(cache or Path(home, "pysched"), f"fit-{run.identity()}")
        elif cache is not None:
            self.journal = Path(cache, "fit-function")
        if self.journal:
            self.journal.parent.mkdir(parents=True, exist_ok=True)
            self.journal.touch()
            lines = re.findall(r"(\w+) (\d+);", self.journal.read_text(errors="replace"))
            self.counts = {key: int(count) for key, count in lines}
        self.folder = Path(mkdtemp(prefix="pysched-fit-"))

    def close(self, has_finished: bool) -> None:
        if not self.has_failed:
            shutil.rmtree(self.folder, ignore_errors=True)
        if self.journal and has_finished and not self.keeps_journal:
            self.journal.unlink(missing_ok=True)

    def stop(self) -> None:
        if isinstance(self.run, SimulatorCommand):
            self.run.stop()

    def look_for_noise(self, program: bytes, text: str) -> None:
        if len({self._once(program, text, attempt) for attempt in range(4)}) > 1:
            self.repeats = NOISY_REPEATS

    def cycles(self, program: bytes, text: str) -> int:
        return median_low(self._once(program, text, attempt) for attempt in range(self.repeats))

    def failure(self, cause: str, program: bytes, text: str) -> PyschedError:
        self.has_failed = True
        path = self.folder / f"probe-{sha256(program).hexdigest()[:12]}.elf"
        path.write_bytes(program)
        path.with_suffix(".s").write_text(text)
        return PyschedError(cause, help=f"the probe is kept as {path}, with its source beside it")

    def _once(self, program: bytes, text: str, attempt: int) -> int:
        key = f"{sha256(program).hexdigest()[:24]}_{attempt}"
        if key not in self.counts:
            with self.lock:
                self.count += 1
                path = self.folder / f"{self.count}.elf"
            path.write_bytes(program)
            path.chmod(0o755)
            try:
                count = self.run(path)
                if not isinstance(count, Integral) or count < 0:
                    raise RunFailure(f"the function returned {count!r}, which is no cycle count")
            except RunFailure as failure:
                raise self.failure(str(failure), program, text) from None
            finally:
                path.unlink(missing_ok=True)
            self.counts[key] = int(count)
            if self.journal:
                with self.lock, self.journal.open("a") as file:
                    file.write(f"{key} {int(count)};\n")
        return self.counts[key]


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip()


def _end_group(leader: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)
