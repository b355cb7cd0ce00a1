"""`pysched.check`: finding hazards."""

import os
from collections.abc import Iterable, Iterator, Mapping

from pysched.api.source import Source, load, read_program
from pysched.disassembler import is_binary
from pysched.flow.build import build_graph
from pysched.flow.findings import Finding, Line, all_findings
from pysched.hints import Any, NamedTuple
from pysched.tables.lookup import TargetLike, load_target
from pysched.tables.target import Target


class CheckResult(NamedTuple):
    findings: list[Finding]

    @property
    def is_clean(self) -> bool:
        return not self.findings

    def to_json(self) -> dict[str, Any]:
        return {
            "findings": [
                {
                    "kind": finding.kind,
                    "rule": finding.rule,
                    "message": finding.message,
                    "first": _place(finding.first),
                    "second": finding.second and _place(finding.second),
                }
                for finding in self.findings
            ]
        }

    def __str__(self) -> str:
        return "\n".join(str(finding.diagnostic()) for finding in self.findings)


def check(
    source: Source,
    *,
    target: TargetLike,
    features: str = "",
    name: str = "",
    include_paths: Iterable[str | os.PathLike[str]] = (),
    symbols: Mapping[str, int] | None = None,
) -> CheckResult:
    """Report every hazard along control flow, and each instruction that the processor lacks.

    `source` may also be an object, an archive or an executable.
    """
    processor = load_target(target, features)
    data, name = load(source, name)
    if is_binary(data):
        return CheckResult(list(_check_binary(processor, data, name)))
    program = read_program(data, processor, name, include_paths, symbols)
    return CheckResult(all_findings(build_graph(program)))


def _check_binary(target: Target, data: bytes, name: str) -> Iterator[Finding]:
    from pysched.disassembler.listing import listings

    for listing in listings(target, data, name):
        for finding in all_findings(build_graph(listing.program())):
            first, second = finding.first, finding.second
            yield finding._replace(
                first=Line(listing.place(first.location.line), first.text),
                second=second and Line(listing.place(second.location.line), second.text),
            )


def _place(line: Line) -> dict[str, Any]:
    return {**line.location._asdict(), "text": line.text}
