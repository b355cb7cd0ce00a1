"""What `pysched.schedule` returns."""

from collections.abc import Sequence

from pysched.errors import Diagnostic
from pysched.hints import TYPE_CHECKING, NamedTuple
from pysched.passes.context.block_scheduler import Context

if TYPE_CHECKING:
    from pysched.passes.exact.search import ExactBlock
    from pysched.report.explanations import Explanation
    from pysched.scripting.emitted import EmittedInstruction


class Figures(NamedTuple):
    """`cycles` is the model's estimate for one call of each function; `size` is in bytes."""

    cycles: int
    nops: int
    size: int


class Schedule(NamedTuple):
    """The scheduled file. `data` keeps bytes that are not UTF-8 as they were."""

    data: bytes
    before: Figures
    after: Figures
    warnings: list[Diagnostic]
    explanations: list["Explanation"]  # with `explain`
    exact: Sequence["ExactBlock"]  # with `exact`: each block's cycles and lower bound
    instructions: Sequence["EmittedInstruction"]

    @property
    def text(self) -> str:
        return self.data.decode(errors="surrogateescape")

    def summary(self) -> str:
        names = ("estimated cycles", "nops", "bytes")
        changes = zip(names, self.before, self.after, strict=True)
        return ", ".join(f"{name} {old:,} -> {new:,}" for name, old, new in changes)

    def _repr_html_(self) -> str:
        from pysched.report.notebook import timeline

        rows = [(getattr(i.origin, "line", ""), i.text, i.cycle) for i in self.instructions]
        return timeline(self.summary(), rows)


def figures_of(context: Context) -> Figures:
    cycles, nops, size = context.figures()
    return Figures(round(cycles), nops, size)
