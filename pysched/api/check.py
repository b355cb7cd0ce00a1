"""`pysched.check`: finding hazards."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from pysched.api.source import Source, read_program
from pysched.flow.build import build_graph
from pysched.flow.findings import Finding, Line, all_findings
from pysched.tables.lookup import TargetLike, load_target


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
    """Report every hazard along control flow, and each instruction that the processor lacks."""
    program = read_program(source, load_target(target, features), name, include_paths, symbols)
    return CheckResult(all_findings(build_graph(program)))


def _place(line: Line) -> dict[str, Any]:
    return {**line.location._asdict(), "text": line.text}
