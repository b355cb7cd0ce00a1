"""The sentences about a region that the terminal and the HTML page share."""

from pysched.analysis.results import AnalysisData, Chain, Step, TimedCode

LISTED_LINES = 12
_WAITS = {
    "operand": "waits {cycles} for {subject} from {culprit}",
    "overwrite": "waits {cycles} to overwrite {subject} from {culprit}",
    "unit": "waits {cycles} for {subject}, held by {culprit}",
    "block": "waits {cycles} while {culprit} blocks the pipeline",
    "branch": "waits {cycles} for the pipeline to refill after {culprit}",
    "hazard": "needs {cycles} of nops: {subject}",
}


def number(value: float) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:,.2f}".rstrip("0").rstrip(".")


def counted(value: float, noun: str) -> str:
    return f"{number(value)} {noun}{'' if value == 1 else 's'}"


def position(step: Step | TimedCode) -> str:
    """Return the step's line, or what stands for it, as briefly as a margin needs."""
    return step.place.rpartition("+")[2].rpartition("/")[2] or str(step.line)


def where(step: Step) -> str:
    return position(step) if step.place else f"line {step.line}"


def scope(analysis: AnalysisData) -> str:
    if not analysis.compared:
        return f"on {analysis.title}"
    target = f"on {analysis.target}, " if analysis.title == "before" else "on "
    return f"{target}{analysis.title} -> {analysis.compared.title}"


def headline(region: TimedCode) -> str:
    cycles = counted(region.cycles, "cycle")
    if region.kind != "function":
        cycles += " an iteration"
    elif (
        region.estimated_cycles is not None and abs(region.estimated_cycles - region.cycles) > 0.01
    ):
        cycles += f" with each block once, about {region.estimated_cycles:,.0f} a call"
    calls = f"; {counted(region.calls, 'call')} not counted" if region.calls else ""
    return (
        f"{cycles}; {counted(region.instructions, 'instruction')}, IPC {region.ipc:.2f}; "
        f"{counted(region.nops, 'nop')}, {counted(region.stalls, 'stall cycle')}{calls}"
    )


def chain_texts(region: TimedCode) -> list[tuple[str, bool]]:
    """Return a sentence on each chain, and whether it is the one that the timeline marks."""
    chains = {"critical path": region.critical_path, "recurrence": region.recurrence}
    return [
        (f"{name}: {_course(region, chain)}", chain is region.marked_chain)
        for name, chain in chains.items()
        if chain
    ]


def _course(region: TimedCode, chain: Chain) -> str:
    lines = list(dict.fromkeys(position(region.steps[index]) for index in chain.steps))
    listed = ", ".join(lines[:LISTED_LINES]) + (", ..." if len(lines) > LISTED_LINES else "")
    noun = "" if region.steps[0].place else "lines " if len(lines) > 1 else "line "
    return f"{counted(chain.cycles, 'cycle')}, through {noun}{listed}"


def explanation(region: TimedCode, step: Step) -> str:
    """Return why the step is late or unsafe, or nothing."""
    sentences = []
    if stall := step.stall:
        other = "waits {cycles}: {subject}" + ", after {culprit}" * (stall.culprit is not None)
        sentences.append(
            _WAITS.get(stall.kind, other).format(
                cycles=counted(stall.cycles, "cycle") if stall.cycles else "a slot",
                subject=stall.subject,
                culprit=_named(region, stall.culprit),
            )
        )
    if hazard := step.hazard:
        sentences.append(f"HAZARD {hazard.name} after {_named(region, hazard.culprit)}")
    return "; ".join(sentences)


def _named(region: TimedCode, index: int | None) -> str:
    if index is None:
        return "earlier code"
    return f"{region.steps[index].text.split()[0]} ({where(region.steps[index])})"
