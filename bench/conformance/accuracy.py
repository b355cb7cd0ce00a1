"""Compare the cycles of `pysched.run` on the corpus with those of another simulator.

The simulator is a command that takes an executable, passes its output on, and ends its standard
error with one line of JSON that has `cycles`.
"""

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pysched

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support import corpus
from support.tools import call

TOLERANCE = 0.005


def error(simulator, target, build, program):
    with TemporaryDirectory() as folder:
        source = corpus.assembly(target, build, program)
        executable = corpus.link(target, build, source, Path(folder) / "program.elf")
        theirs, ours = call(simulator, executable, check=False), pysched.run(executable, target)
    if theirs.stdout != ours.stdout.decode():
        sys.exit(f"{target} {build} {program}: the outputs differ")
    return abs(ours.cycles / json.loads(theirs.stderr.splitlines()[-1])["cycles"] - 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulator")
    parser.add_argument("--build", action="append", help="such as gcc-O0; default: the usual ones")
    arguments, worst = parser.parse_args(), 0
    for target, builds in corpus.BUILDS.items():
        for build in arguments.build or builds:
            errors = [error(arguments.simulator, target, build, p) for p in corpus.programs(target)]
            exact = f"{errors.count(0)} of {len(errors)} exact"
            print(f"{target} {build}: {exact}, largest error {max(errors):.4%}", flush=True)
            worst = max(worst, *errors)
    return int(worst > TOLERANCE)


if __name__ == "__main__":
    sys.exit(main())
