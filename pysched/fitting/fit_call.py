"""`pysched.fit`: write a processor's model, or check one."""

import keyword
import os
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import pysched.model
from pysched.errors import PyschedError
from pysched.fitting.cache_fit import fit_data_cache, fit_instruction_cache
from pysched.fitting.control_fit import fit_predictor, fit_steady_costs
from pysched.fitting.held_out import Comparison, compare
from pysched.fitting.laboratory import Laboratory, ProgressReport
from pysched.fitting.llvm_fit import LlvmMca, compare_with_llvm, fit_to_llvm
from pysched.fitting.model_draft import ModelDraft
from pysched.fitting.model_source import base_class, model_source
from pysched.fitting.pipeline_fit import PipelineFit
from pysched.fitting.probes import ProbeWriter
from pysched.fitting.runner import RunFunction, Runner, SimulatorCommand
from pysched.fitting.starting_point import StartingPoint, starting_point
from pysched.tables.lookup import TargetLike
from pysched.tables.target import Target

MEMORY, SEQUENCES, TIMEOUT, LISTED = 128 << 10, 100, 60.0, 3


@dataclass(repr=False)
class FitResult:
    """The outcome of `fit`. It prints as the command's report."""

    target: Target
    source: str  # the model as a Python file; empty after a mere check
    notes: list[str]  # on what was not measured
    sequences: list[Comparison]

    @property
    def error(self) -> float:
        """The mean, over the sequences, of the model's error as a fraction of their cycles."""
        return fmean(each.error for each in self.sequences) if self.sequences else 0.0

    @property
    def unexplained(self) -> list[Comparison]:
        """The sequences that the model gets wrong by half a cycle or more, the worst first."""
        wrong = (each for each in self.sequences if abs(each.measured - each.predicted) >= 0.5)
        return sorted(wrong, key=lambda each: -each.error)

    def summary(self) -> str:
        right = len(self.sequences) - len(self.unexplained)
        return (
            f"{self.target.name} explains {right} of {len(self.sequences)} random sequences, "
            f"with a mean error of {self.error:.2%}."
        )

    def report(self, top: int = LISTED) -> str:
        lines = [self.summary(), *self.notes]
        for each in self.unexplained[: top or None]:
            lines += ["", f"{each.measured:g} cycles measured, {each.predicted:g} predicted:"]
            lines += [f"    {line}" for line in each.text.splitlines()]
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.report()

    def __repr__(self) -> str:
        return f"<FitResult for {self.target.name}: error {self.error:.2%}>"


def fit(
    isa: TargetLike | None = None,
    run: str | Sequence[str] | RunFunction | None = None,
    *,
    llvm: str | None = None,
    check: TargetLike | None = None,
    name: str = "Fitted",
    features: str = "",
    address: int | None = None,
    ending: str | None = None,
    memory: int = MEMORY,
    sequences: int = SEQUENCES,
    jobs: int = 1,
    timeout: float = TIMEOUT,
    cache: str | os.PathLike[str] | None = None,
    progress: ProgressReport | None = None,
) -> FitResult:
    """Fit a model of `isa` to the machine that `run` drives, or to LLVM's processor `llvm`.

    `run` is a command with `{elf}` in it, or a function from an executable's path to its cycles.
    With `check` in place of `isa`, that model is only compared with the machine.
    """
    if (run is None) == (llvm is None):
        raise PyschedError("give either --run or --llvm")
    if isa is not None and (llvm is not None or check is not None):
        raise PyschedError("--isa goes with neither --llvm nor --check, which imply it")
    _check_name(name)
    limits = {"sequences": sequences, "jobs": jobs, "timeout": timeout, "memory": memory}
    for what, value in limits.items():
        if not 0 < value <= 1 << 21:
            raise PyschedError(f"{what} must be above 0 and at most {1 << 21}, not {value}")
    if run is None:
        return _with_llvm(LlvmMca(str(llvm)), check, name, features, sequences)
    given = isa if check is None else check
    if given is None:
        raise PyschedError("--run needs --isa, or a model to --check")
    start = starting_point(given, features)
    if check is None:
        base_class(start)  # fails now, if at all
    if address is not None and (
        address % 4 or not 0 <= address < (1 << start.isa.bits) - 2 * memory
    ):
        raise PyschedError(f"a program cannot start at {address:#x}")
    writer = ProbeWriter(start, address, ending)
    runner, result = Runner(run if callable(run) else SimulatorCommand(run, timeout), cache), None
    try:
        lab = Laboratory(writer, runner, jobs, progress)
        lab.calibrate()
        if check is None:
            result = _with_machine(lab, name, memory, sequences)
        else:
            result = FitResult(start.target, "", [], compare(lab, start.target, sequences))
    finally:
        runner.close(has_finished=result is not None)
    return result


def _with_machine(lab: Laboratory, name: str, memory: int, sequences: int) -> FitResult:
    draft = fit_steady_costs(lab, PipelineFit(lab).fit())
    draft = fit_predictor(lab, fit_data_cache(lab, draft, memory))
    draft = fit_instruction_cache(lab, draft, memory)
    notes = [
        _hazard_note(draft.start),
        "Barriers, atomics and coprocessor instructions were not timed, nor was compressed code.",
    ]
    if lab.runner.repeats > 1:
        notes.append(f"Counts varied, so each is the median of {lab.runner.repeats} runs.")
    target = draft.compile(name=name)
    result = FitResult(target, "", notes, compare(lab, target, sequences))
    return _written(result, draft, "the cycles that small programs took")


def _with_llvm(
    mca: LlvmMca, check: TargetLike | None, name: str, features: str, sequences: int
) -> FitResult:
    if check is not None:
        start = starting_point(check, features)
        return FitResult(start.target, "", [], compare_with_llvm(mca, ModelDraft(start), sequences))
    draft = fit_to_llvm(mca, features)
    notes = [
        _hazard_note(draft.start),
        "llvm-mca knows no branch costs or caches, so there are none.",
    ]
    result = FitResult(
        draft.compile(name=name), "", notes, compare_with_llvm(mca, draft, sequences)
    )
    return _written(result, draft, f"llvm-mca's {mca.processor}")


def _written(result: FitResult, draft: ModelDraft, origin: str) -> FitResult:
    notes = [
        f"Written by `pysched fit`, from {origin}.",
        " ".join([result.summary(), *result.notes]),
    ]
    result.source = model_source(draft, result.target.name, notes)
    return result


def _hazard_note(start: StartingPoint) -> str:
    origin = f"those of {start.processor.name}" if start.target.model.hazards else "none"
    return f"Timing cannot reveal hazards: the model has {origin}."


def _check_name(name: str) -> None:
    taken = {"W", "R", "ROWS", *pysched.model.__all__}
    if not (name.isascii() and name.isidentifier()) or keyword.iskeyword(name) or name in taken:
        raise PyschedError(f"{name!r} cannot name the model's class", help="try one such as MyCore")
