"""What is wrong with a program as it stands: hazards, bad delay slots, and lacking instructions."""

from pysched.errors import Diagnostic, Location
from pysched.flow.graph import Graph
from pysched.flow.hazards import (
    find_hazards,
    is_in_slot,
    is_reordered,
    lacked_instructions,
    may_be_meant,
    misplaced_in_slots,
    share_function,
)
from pysched.flow.pragmas import meant_hazards
from pysched.hints import NamedTuple
from pysched.tables.target import Target
from pysched.tables.variants import needed_extensions

_IN_SLOT = {
    "jump": "is a jump in a delay slot",
    "macro": "is several instructions, and only the first is in the delay slot",
    "other": "must not be in a delay slot",
}


class Line(NamedTuple):
    """An instruction, and where it was written."""

    location: Location
    text: str


class Finding(NamedTuple):
    """One fault. `first` causes it; `second`, if there is one, is the other instruction involved.

    `kind` is `hazard`, `open hazard` (unknown code runs too soon, after the jump `second`),
    `jump in slot`, `macro in slot`, `other in slot`, `shared slot`, `missing slot`, or `lacked`.
    """

    kind: str
    message: str
    first: Line
    second: Line | None = None
    note: str = ""
    rule: str = ""
    is_repairable: bool = False  # nobody can have meant it

    def diagnostic(self, severity: str = "error", help: str = "") -> Diagnostic:
        notes = ((self.second.location, self.note),) if self.second else ()
        return Diagnostic(severity, self.message, self.first.location, notes, help)


def hazard_findings(graph: Graph, in_reorder_mode: bool = True) -> list[Finding]:
    """Those `in_reorder_mode` are left by GNU as, and closed by our own assembler."""
    program = graph.program
    findings, meant = [], meant_hazards(graph)
    for first, second, index, distance, leaves in find_hazards(graph):
        rule = program.target.model.hazards[index]
        if not in_reorder_mode and is_reordered(graph, first):
            continue
        if rule.precaution or (
            (first, rule.name) in meant and share_function(graph, first, second)
        ):
            continue
        one, other = _line(graph, first), _line(graph, second)
        needed = f"{rule.gap} instruction{'s' * (rule.gap > 1)}"
        if leaves:
            message = f"`{one.text}` needs {needed} before unknown code runs, and has {distance}"
            note = f"control leaves by `{other.text}`"
        else:
            message = f"`{one.text}` needs {needed} before `{other.text}`, and has {distance}"
            reason = " ".join(rule.doc.split()).rstrip(".")
            note = f"`{other.text}` is here" + (
                f": {reason[0].lower()}{reason[1:]}" if reason else ""
            )
        kind = "open hazard" if leaves else "hazard"
        findings.append(
            Finding(
                kind,
                f"{rule.name} hazard: {message}",
                one,
                other,
                note,
                rule.name,
                leaves or not (may_be_meant(graph, first) and may_be_meant(graph, second)),
            )
        )
    return findings


def idle_marks(graph: Graph) -> list[Diagnostic]:
    """Return a warning for each `hazard=` pragma whose instruction starts no such hazard."""
    marks, rules = meant_hazards(graph), graph.program.target.model.hazards
    for first, _, index, _, _ in find_hazards(graph) if marks else ():
        marks.pop((first, rules[index].name), None)
    return [
        Diagnostic(
            "warning",
            f"no {rule} hazard starts at the instruction that this pragma marks",
            graph.program.statement_location(statement),
            help="its function stays as it is all the same",
        )
        for (_, rule), statement in marks.items()
    ]


def slot_findings(graph: Graph, unrepaired: bool = False) -> list[Finding]:
    findings = []
    for jump, slot, kind in misplaced_in_slots(graph):
        if unrepaired and not (kind == "other" and is_in_slot(graph, jump, slot)):
            continue
        other = _line(graph, jump)
        if kind == "missing":
            message = f"the delay slot of `{other.text}` lies past the end of its section"
            findings.append(Finding("missing slot", message, other))
            continue
        one = _line(graph, slot)
        if kind == "shared":
            message = f"the delay slot of `{other.text}` lies in the next function"
            findings.append(Finding("shared slot", message, other, one, f"it is `{one.text}`"))
            continue
        note = f"the slot belongs to `{other.text}`"
        findings.append(
            Finding(
                f"{kind} in slot",
                f"`{one.text}` {_IN_SLOT[kind]}",
                one,
                other,
                note,
                "",
                not may_be_meant(graph, slot),
            )
        )
    return findings


def lacked_findings(graph: Graph) -> list[Finding]:
    lines = [_line(graph, instruction) for instruction in lacked_instructions(graph)]
    target = graph.program.target
    names = [line.text if line.text.startswith(".") else line.text.split()[0] for line in lines]
    messages = {name: _lack(target, name) for name in set(names)}
    return [Finding("lacked", messages[n], line) for n, line in zip(names, lines, strict=True)]


def _lack(target: Target, mnemonic: str) -> str:
    needed = needed_extensions(target, mnemonic.lower())
    if needed:
        return f"`{mnemonic}` needs the extension {needed}"
    return f"{target.name} has no instruction `{mnemonic}`"


def all_findings(graph: Graph) -> list[Finding]:
    findings = hazard_findings(graph) + slot_findings(graph) + lacked_findings(graph)
    return sorted(findings, key=lambda finding: finding.first.location)


def _line(graph: Graph, instruction: int) -> Line:
    return Line(graph.program.location(instruction), graph.program.source_text(instruction))
