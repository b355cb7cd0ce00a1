"""How much of the variables' coverage survives scheduling, as llvm-dwarfdump counts it.

    python bench/quality/debug_coverage.py [--target T] [--build B] [--level N] [--abi] [PROGRAM...]

`bytes` compares the bytes that have a location. `share` compares them as a part of the bytes in
scope, so it does not change merely because the code shrinks or grows. `of scope` gives that part
before and after.
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support import corpus
from support.variables import coverage

import pysched

LEAST = 0.9


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*")
    parser.add_argument("--target", choices=corpus.BUILDS)
    parser.add_argument("--build")
    parser.add_argument("--level", type=int, default=2)
    parser.add_argument("--abi", action="store_true")
    options = parser.parse_args()
    lowest = 1.0
    for target in [options.target] if options.target else corpus.BUILDS:
        for build in [options.build] if options.build else corpus.BUILDS[target]:
            for program in options.programs or corpus.programs(target):
                source = corpus.assembly(target, f"{build}-g", program).read_text()
                result = pysched.schedule(
                    source, target=target, level=options.level, abi=options.abi
                )
                with tempfile.TemporaryDirectory() as folder:
                    old, new = (
                        coverage(target, build, text, Path(folder))
                        for text in (source, result.text)
                    )
                kept, scope = new.covered / old.covered, new.in_scope / old.in_scope
                lowest = min(lowest, kept)
                print(
                    f"{target:12}{build:10}{program:14}bytes {kept:6.1%}",
                    f" share {kept / scope:6.1%}  of scope",
                    " -> ".join(f"{each.covered / each.in_scope:5.1%}" for each in (old, new)),
                )
    print(f"lowest: {lowest:.1%}")
    return lowest < LEAST


if __name__ == "__main__":
    sys.exit(main())
