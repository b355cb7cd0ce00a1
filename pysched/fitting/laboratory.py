"""Timing probes on the machine and on drafts of its model, and choosing between the drafts."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from pysched.analysis.machine_code import straight_line
from pysched.api.run import run
from pysched.api.source import read_program
from pysched.fitting.model_draft import ModelDraft
from pysched.fitting.probes import ROUNDS, Probe, ProbeWriter
from pysched.fitting.runner import Runner
from pysched.tables.target import Target

ProgressReport = Callable[[str, int], object]  # the stage, and the runs so far
NOISY_ROUNDS = (16, 1216)


def best_of(
    draft: ModelDraft, rivals: Iterable[ModelDraft], error: Callable[[ModelDraft], float]
) -> ModelDraft:
    """Return the first with the least error."""
    least = error(draft)
    for rival in rivals:
        if least < 0.01:
            break
        if (found := error(rival)) < least - 0.01:
            draft, least = rival, found
    return draft


class Laboratory:
    def __init__(
        self, writer: ProbeWriter, runner: Runner, jobs: int, progress: ProgressReport | None
    ) -> None:
        self.writer, self.runner, self.jobs, self.progress = writer, runner, jobs, progress
        self.sketch, self.repertoire = writer.sketch, writer.repertoire
        self.stage = "the command"
        self._measured: dict[Probe, float] = {}
        self._programs: dict[tuple[Probe, int], bytes] = {}

    def calibrate(self) -> None:
        """See whether counts repeat, and whether they are counts at all."""
        probe = self.sketch().done()
        self.runner.look_for_noise(*self._program(probe, ROUNDS[0]))
        if self.measure([probe])[0] <= 0:
            cause = "the number that a run gives does not grow with the program's length"
            raise self.runner.failure(cause, *self._program(probe, ROUNDS[0]))

    def measure(self, probes: Sequence[Probe]) -> list[float]:
        """Return the cycles that the machine takes for a round of each."""
        new = [probe for probe in dict.fromkeys(probes) if probe not in self._measured]
        is_noisy = self.runner.repeats > 1
        rounds = {p: NOISY_ROUNDS if is_noisy and p.rounds == ROUNDS else p.rounds for p in new}
        counts = iter(self._run([self._program(p, n) for p in new for n in rounds[p]]))
        for probe, (few, many) in rounds.items():
            cycles = -(next(counts) - next(counts)) / (many - few)
            self._measured[probe] = round(2 * cycles) / 2 if many == NOISY_ROUNDS[1] else cycles
        return [self._measured[probe] for probe in probes]

    def emulate(self, target: Target, probe: Probe) -> float:
        few, many = (run(self._executable(probe, n), target).cycles for n in probe.rounds)
        return (many - few) / (probe.rounds[1] - probe.rounds[0])

    def step_through(self, target: Target, probe: Probe) -> float:
        """Far quicker than `emulate`, but it knows no values, jumps or caches."""
        text = "\n".join([self.writer.idioms.preamble, *probe.loop, ""])
        code = straight_line(read_program(text, target))
        return (code.total_cycles(16) - code.total_cycles(4)) / 12

    def excess(self, draft: ModelDraft, probes: Sequence[Probe]) -> list[float]:
        """Return the cycles of a round of each that `draft` does not account for."""
        target, measured = draft.compile(), self.measure(probes)
        return [
            cycles - self.emulate(target, p) for p, cycles in zip(probes, measured, strict=True)
        ]

    def choose(
        self,
        draft: ModelDraft,
        rivals: Iterable[ModelDraft],
        probes: Sequence[Probe],
        emulated: bool = False,
    ) -> ModelDraft:
        pairs = list(zip(probes, self.measure(probes), strict=True))
        predict = self.emulate if emulated else self.step_through

        def error(each: ModelDraft) -> float:
            target = each.compile()
            return sum(abs(cycles - predict(target, probe)) for probe, cycles in pairs)

        return best_of(draft, rivals, error)

    def _executable(self, probe: Probe, rounds: int) -> bytes:
        if (probe, rounds) not in self._programs:
            self._programs[probe, rounds] = self.writer.executable(probe, rounds)
        return self._programs[probe, rounds]

    def _program(self, probe: Probe, rounds: int) -> tuple[bytes, str]:
        return self._executable(probe, rounds), self.writer.text(probe, rounds)

    def _run(self, programs: list[tuple[bytes, str]]) -> list[int]:
        counts = []
        with ThreadPoolExecutor(self.jobs) as pool:
            try:
                for count in pool.map(lambda pair: self.runner.cycles(*pair), programs):
                    counts.append(count)
                    if self.progress:
                        self.progress(self.stage, self.runner.count)
            except BaseException:
                pool.shutdown(wait=False, cancel_futures=True)
                self.runner.stop()
                raise
        return counts
