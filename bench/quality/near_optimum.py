"""Compare the default scheduler with the proven optimum, on blocks drawn from the corpus.

Exit 1 if it is more than 1% above the lower bounds in total.
"""

import sys
from argparse import ArgumentParser
from pathlib import Path
from random import Random

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support import corpus

from pysched import load_target
from pysched.api.source import read_program
from pysched.flow.build import build_graph
from pysched.flow.frequency import estimate_frequencies
from pysched.flow.pragmas import Promises, apply_promises
from pysched.passes.driver import prepare
from pysched.passes.exact.orders import movable_blocks
from pysched.passes.exact.search import search
from pysched.passes.loops.options import Unrolling
from pysched.passes.order import run_passes


def sample(target, path, options, random):
    """Search the next few of the file's blocks, as the default passes leave them."""
    graph = build_graph(read_program(path, load_target(target)))
    apply_promises(graph, Promises(options.abi, "", "", "ordered"))
    estimate_frequencies(graph)
    results = []

    def search_some(context):
        blocks = [each for each in movable_blocks(context) if options.shortest <= each.count <= 40]
        for block in random.sample(blocks, min(options.each, len(blocks))):
            results.append(search(block, options.seconds))

    run_passes(prepare(graph, options.level, {}), Unrolling(), {}, search_some)
    return results


def report(name, results):
    listed, bound = sum(each.listed for each in results), sum(each.bound for each in results)
    reached = sum(each.listed == each.bound for each in results)
    print(
        f"{name}: {len(results)} blocks, {reached} proven optimal as listed; "
        f"{listed} cycles against a bound of {bound}, {listed / bound - 1:.2%} more"
    )
    return listed / bound


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("-O", dest="level", type=int, default=2)
    parser.add_argument("--abi", action="store_true", help="schedule with --abi")
    parser.add_argument("--blocks", type=int, default=500)
    parser.add_argument("--each", type=int, default=6, help="blocks from one file")
    parser.add_argument("--shortest", type=int, default=5, help="instructions in a block")
    parser.add_argument("--seconds", type=float, default=10, help="for one block")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    random = Random(options.seed)
    drawn = [
        (target, build, result)
        for target, builds in corpus.BUILDS.items()
        for build in builds
        for program in corpus.programs(target)
        for result in sample(target, corpus.assembly(target, build, program), options, random)
    ]
    drawn = random.sample(drawn, min(options.blocks, len(drawn)))
    for target, build, result in drawn:
        if result.listed != result.bound:
            print(target, build, str(result).rpartition("/")[2])
    for name in corpus.BUILDS:
        report(name, [result for target, _, result in drawn if target == name])
    return report("all", [result for *_, result in drawn]) > 1.01


if __name__ == "__main__":
    sys.exit(main())
