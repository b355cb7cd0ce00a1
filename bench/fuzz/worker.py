"""One atheris process: worker.py HARNESS [libFuzzer's options]. `run.py` starts it."""

import sys
import traceback
from pathlib import Path
from random import Random

import atheris

# Compiled modules get their coverage from the compiler.
WATCHED = {
    "assembly": ("pysched.reader.",),
    "binary": ("pysched.disassembler.", "pysched.profiling."),
    "model": ("pysched.model.",),
}


def main():
    name = sys.argv.pop(1)
    from harnesses import HARNESSES, swap_json_value

    harness, seeds = HARNESSES[name]
    for number, seed in enumerate(seeds()):
        Path(f"corpus/seed-{number}").write_bytes(seed)
        if number < 2:
            harness(seed)  # imports what is to be instrumented
    instrument(WATCHED[name])

    def attempt(data):
        try:
            if data:
                harness(data)
        except Exception as error:
            record(error, data)

    def mutate(data, room, seed):
        random = Random(seed)
        if name == "model" and random.random() < 0.8:
            return swap_json_value(data, random)[:room]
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
