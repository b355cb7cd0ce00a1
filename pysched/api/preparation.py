"""The steps before and after the passes, which `schedule` and `parse` share."""

import os
from collections.abc import Collection, Mapping

from pysched.api.source import read_program
from pysched.errors import AssemblyError, Diagnostic, Location
from pysched.flow.build import build_graph
from pysched.flow.findings import (
    Finding,
    hazard_findings,
    idle_marks,
    lacked_findings,
    slot_findings,
)
from pysched.flow.frequency import estimate_frequencies
from pysched.flow.graph import Graph
from pysched.flow.pragmas import Promises, apply_promises, open_inline_assembly
from pysched.flow.promises import leave_unproved
from pysched.flow.tuning import Heat
from pysched.hints import TYPE_CHECKING, Any, NamedTuple
from pysched.passes.context.block_scheduler import Context
from pysched.passes.driver import prepare
from pysched.passes.loops.options import requested_factors
from pysched.printer.print_graph import has_debug_info, print_graph
from pysched.tables.target import Target

if TYPE_CHECKING:
    from pysched.dwarf.update import Revision


class InputFile(NamedTuple):
    data: bytes
    name: str
    target: Target
    promises: Promises
    repair: bool
    include_paths: list[str | os.PathLike[str]]
    symbols: Mapping[str, int] | None


class Prepared:
    """A file that has been read, checked and analysed. `printed` ends the work on it."""

    def __init__(
        self,
        file: InputFile,
        level: int,
        profile: Mapping[str, Any] | None = None,
        unproved: Collection[int] | None = (),
    ) -> None:
        """It leaves alone the functions at the `unproved` statements, or with None, all."""
        program = read_program(file.data, file.target, file.name, file.include_paths, file.symbols)
        open_inline_assembly(program, file.promises)
        graph = build_graph(program)
        self.pragmas = requested_factors(graph, apply_promises(graph, file.promises))
        leave_unproved(graph, unproved)
        self.warnings = _vet(graph, file.repair)
        if level < 3:  # only `unroll=none` holds
            self.pragmas = {key: 1 for key, factor in self.pragmas.items() if factor == 1}
        self.heat, stale = _weigh_branches(graph, profile)
        self.warnings += stale
        self.revision = _revision_of(graph)
        self.context: Context = prepare(graph, level, self.pragmas)

    def printed(self, debug: bool) -> bytes:
        for finding in hazard_findings(self.context.graph):
            raise _refusal(finding, "no nop can go between them here; change the source")
        for finding in slot_findings(self.context.graph, unrepaired=True):
            raise _refusal(finding, "it cannot be moved out of the slot here; change the source")
        data = print_graph(self.context.graph, debug, self.revision)
        self.warnings += self.revision.warnings if self.revision else []
        return data


def _revision_of(graph: Graph) -> "Revision | None":
    if not has_debug_info(graph):
        return None
    from pysched.dwarf.update import Revision

    return Revision(graph)


def _weigh_branches(
    graph: Graph, profile: Mapping[str, Any] | None
) -> tuple[Heat, list[Diagnostic]]:
    if profile is None:
        return Heat(estimate_frequencies(graph)), []
    from pysched.flow.measurements import apply_profile

    message = "the profile of {} does not fit its branches, and is not used"
    heat, stale = apply_profile(graph, profile)
    place = Location(graph.program.files[0])
    return heat, [Diagnostic("warning", message.format(function), place) for function in stale]


def _vet(graph: Graph, repair: bool) -> list[Diagnostic]:
    """Refuse input whose meaning is in doubt, and return warnings for what will be repaired."""
    warnings = idle_marks(graph)
    for finding in slot_findings(graph) + hazard_findings(graph):
        if finding.kind in ("jump in slot", "macro in slot"):
            raise _refusal(finding, "move it out of the slot")
        if finding.kind in ("shared slot", "missing slot"):
            warnings.append(finding.diagnostic("warning", "the code on both sides stays as it is"))
            continue
        if not (repair or finding.is_repairable):
            hint = "if that is not meant, --repair separates them"
            if finding.rule:
                hint += f"; if it is, add `# pysched: hazard={finding.rule}` to this line"
            raise _refusal(finding, hint)
        warnings.append(finding.diagnostic("warning", "repaired"))
    if lacked := lacked_findings(graph):
        others = list(dict.fromkeys(finding.first.text.split()[0] for finding in lacked))[1:]
        hint = "it stays where it is, and nothing crosses it"
        if others:
            more = f" and {len(others) - 5} more" * (len(others) > 5)
            hint += f"; likewise {', '.join(others[:5])}{more}"
        warnings.append(lacked[0].diagnostic("warning", hint))
    return warnings


def _refusal(finding: Finding, hint: str) -> AssemblyError:
    _, message, location, notes, _ = finding.diagnostic()
    return AssemblyError(message, location, notes, hint)
