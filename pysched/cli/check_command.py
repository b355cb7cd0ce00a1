"""Report hazards along control flow, and instructions that the processor lacks.

The exit status is 0 if every file is clean, 1 if anything was found, and 2 for bad input.

example: pysched check --target r3000a build/*.s
"""

from __future__ import annotations

from pysched.api.check import CheckResult, check
from pysched.cli.batch import add_jobs_option, each_file
from pysched.cli.common import add_reader_options, add_target_options, reader_options
from pysched.cli.target_cache import cached_target
from pysched.hints import TYPE_CHECKING

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="assembly, objects, archives or executables"
    )
    add_target_options(parser)
    add_reader_options(parser)
    add_jobs_option(parser)
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")


def run(arguments: Namespace) -> int:
    target = cached_target(arguments.target, arguments.features)

    def work(source: bytes, name: str) -> CheckResult:
        return check(source, target=target, name=name, **reader_options(arguments))

    results = each_file(arguments.files, work, arguments.jobs)
    result = CheckResult([finding for each in results for finding in each.findings])
    if arguments.json:
        import json

        print(json.dumps(result.to_json(), indent=1))
    elif result.findings:
        print(result)
    return 0 if result.is_clean else 1
