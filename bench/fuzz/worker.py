"""One atheris process: worker.py HARNESS CPU_SECONDS [libFuzzer's options]. `run.py` starts it."""

import os
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path
from random import Random

import atheris
from choices import Tally
from harnesses import HARNESSES


def main():
    os.environ.pop("LD_PRELOAD", None)  # the linker and the emulator run as they are
    harness, seconds = HARNESSES[sys.argv.pop(1)], float(sys.argv.pop(1))
    for number, seed in enumerate(harness.seeds()):
        Path(f"corpus/seed-{number}").write_bytes(seed)
        if number < 4:
            with suppress(Exception):  # it is recorded when the fuzzer gets there
                harness.call(seed)  # imports what is to be instrumented
    instrument(tuple(f"pysched.{package}." for package in harness.watched.split()))
    counts, start, inputs = os.open("counts", os.O_WRONLY | os.O_CREAT), time.process_time(), 0
    Tally.done = Tally.refused = 0

    def attempt(data):
        nonlocal inputs
        inputs += 1
        try:
            if data:
                harness.call(data)
        except Exception as error:
            record(error, data)
        spent = time.process_time() - start
        line = f"{spent:.2f} {inputs} {Tally.done} {Tally.refused}"
        os.pwrite(counts, line.ljust(80).encode(), 0)  # now, since the next input may crash
        if spent >= seconds:
            os._exit(0)

    def mutate(data, room, seed):
        random = Random(seed)
        if harness.mutate and random.random() < 0.7:
            return harness.mutate(data, random)[:room]
        return atheris.Mutate(data, room)

    atheris.Setup(sys.argv, attempt, custom_mutator=mutate)
    atheris.Fuzz()


def instrument(packages):
    for name, module in list(sys.modules.items()):
        if name.startswith(packages):
            owners = [module, *(each for each in vars(module).values() if isinstance(each, type))]
            for function in {each for owner in owners for each in _functions(owner, name)}:
                atheris.instrument_func(function)


def _functions(owner, module):
    for each in vars(owner).values():
        if isinstance(each, type(main)) and each.__module__ == module:
            yield each


def record(error, data):
    """Keep the shortest input for each place that raises, and go on."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    path = Path(f"raised-{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}")
    if not path.exists() or len(data) < path.stat().st_size:
        path.write_bytes(data)
        path.with_suffix(".txt").write_text("".join(traceback.format_exception(error)))


if __name__ == "__main__":
    main()
