"""Putting stalls and hazards into words, for analyses and profiles alike."""

from pysched.tables.target import Target
from pysched.timing.step import describe_wait


def work_name(target: Target, row: int) -> str:
    """Return the name of the model's entry that times `row`, such as `Multiply`."""
    op = target.catalog.ops[row]
    entries = target.model.timings_of(op) if op else []
    return entries[-1].name if entries else "unknown"


def _describe_stall(
    target: Target, cause: int, subject: int, culprit_row: int | None
) -> tuple[str, str, str]:
    """Return a stall's kind, its register, unit or rule, and the cause that totals go by."""
    kind, name = describe_wait(target, cause, subject)
    work = "earlier" if culprit_row is None else work_name(target, culprit_row)
    wording = {
        "operand": f"{work} result",
        "overwrite": f"overwriting {work} result",
        "unit": f"{name} busy",
        "block": f"blocked by {work}",
    }
    return kind, name, wording.get(kind, name)


class _Wordings(dict[tuple[int, int, int | None], tuple[str, str, str]]):
    def __init__(self, target: Target) -> None:
        self.target = target

    def __missing__(self, key: tuple[int, int, int | None]) -> tuple[str, str, str]:
        return self.setdefault(key, _describe_stall(self.target, *key))


def stall_wordings(target: Target) -> _Wordings:
    """Return what `_describe_stall` does, by its other arguments."""
    wordings: _Wordings = target.derived.setdefault("stall wordings", _Wordings(target))
    return wordings
