"""Verify schedules of the corpus, or seeded mutants of them."""

import argparse
import sys
import time
from collections import Counter
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support import corpus
from support.mutations import mutants

import pysched


def files(arguments):
    for target, builds in corpus.BUILDS.items():
        for build in builds:
            for program in arguments.programs or corpus.programs(target):
                yield target, build, corpus.assembly(target, build, program)


def scheduled(arguments, target, build, path, folder):
    """Return the source, with the loops' advice if that is asked for, and its schedule."""
    options = {"target": target, "level": arguments.level, "abi": arguments.abi}
    if arguments.profile:
        program = corpus.link(target, build, path, folder / "profiled")
        options["profile"] = pysched.run(program, target).to_json()
    if arguments.annotate:
        text, path = pysched.loops(path, target=target).annotated, folder / path.name
        path.write_bytes(text)
    return path, pysched.schedule(path, **options).text


def prove(arguments, folder):
    """Return how many schedules were not proved."""
    verdicts, seconds, lines = Counter(), 0.0, 0
    for target, build, path in files(arguments):
        path, after = scheduled(arguments, target, build, path, folder)
        start = time.process_time()
        verdict = pysched.verify(path, after, target=target, abi=arguments.abi)
        seconds += time.process_time() - start
        lines += after.count("\n")
        verdicts[verdict.status] += 1
        if not verdict:
            print(f"{target} {build} {path.name}: {verdict.status}\n{verdict.diagnostics[0]}")
    print(f"-O{arguments.level}: {dict(verdicts)}; {lines:,} lines in {seconds:.1f} s of CPU")
    return verdicts["differs"] + verdicts["not proved"]


def mutate(arguments, folder):
    """Return how many mutants were proved although they misbehave."""
    verdicts, wrong = Counter(), 0
    for seed, (target, build, path) in enumerate(files(arguments), arguments.seed):
        path, after = scheduled(arguments, target, build, path, folder)
        expected = corpus.outcome(target, corpus.link(target, build, path, folder / "before"))
        for kind, line, text in islice(mutants(after, seed), arguments.mutants):
            try:
                verdict = pysched.verify(path, text, target=target, abi=arguments.abi)
            except pysched.AssemblyError:
                continue
            verdicts[verdict.status] += 1
            if verdict:
                (folder / "mutant.s").write_text(text)
                program = corpus.link(target, build, folder / "mutant.s", folder / "mutant")
                has_hazard = pysched.check(text, target=target).findings
                is_wrong = corpus.outcome(target, program) != expected or bool(has_hazard)
                wrong += is_wrong
                code = " ".join(after.split("\n")[line - 1].split("#")[0].split())
                fate = "WRONGLY proved" if is_wrong else "proved"
                print(f"{target} {build} {path.name}:{line}: {fate}: {kind}: {code}")
    print(f"{verdicts.total()} mutants: {dict(verdicts)}; {wrong} proved ones misbehave")
    return wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", help="by default, all")
    parser.add_argument("-O", dest="level", type=int, default=2)
    parser.add_argument("--abi", action="store_true", help="schedule and verify with --abi")
    parser.add_argument("--profile", action="store_true", help="schedule with a run's profile")
    parser.add_argument("--annotate", action="store_true", help="obey the advice of `loops`")
    parser.add_argument("--mutants", type=int, default=0, help="for each file")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        return bool(
            mutate(arguments, Path(folder)) if arguments.mutants else prove(arguments, Path(folder))
        )


if __name__ == "__main__":
    sys.exit(main())
