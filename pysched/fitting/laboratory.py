"""Timing probes on the machine and on drafts of its model, and choosing between the drafts."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from pysched.analysis.machine_code import straight_line
from pysched.api.run import run
from pysched.api.source import read_program
from pysched.fitting.model_draft import ModelDraft
from pysched.fitting.probes import COPIES, ROUNDS, TYPICAL, OperandValues, Probe, ProbeWriter
from pysched.fitting.runner import Runner
from pysched.fitting.specimens import inputs_of
from pysched.isa import Op
from pysched.tables.target import Target

ProgressReport = Callable[[str, int], object]  # the stage, and the runs so far
NOISY_ROUNDS = (128, 1328)
WARM_UPS = (16, 32, 64, 128)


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


def _after(rounds: int) -> tuple[int, int]:
    return rounds, rounds + ROUNDS[1] - ROUNDS[0]


class Laboratory:
    def __init__(
        self, writer: ProbeWriter, runner: Runner, jobs: int, progress: ProgressReport | None
    ) -> None:
        self.writer, self.runner, self.jobs, self.progress = writer, runner, jobs, progress
        self.sketch, self.repertoire = writer.sketch, writer.repertoire
        self.stage = "the command"
        self._warm_up = 0  # instructions, until a predictor has learnt a loop
        self._measured: dict[Probe, float] = {}
        self._programs: dict[tuple[Probe, int], bytes] = {}

    def calibrate(self) -> None:
        """See whether counts repeat, when the shortest loop settles, and whether they grow."""
        probe = self.sketch().done()
        self.runner.look_for_noise(*self._program(probe, ROUNDS[0]))
        if self.runner.repeats == 1:
            *early, late = self.measure([probe._replace(rounds=_after(n)) for n in WARM_UPS])
            settled = next(
                n for n, cycles in zip(WARM_UPS, [*early, late], strict=True) if cycles == late
            )
            self._warm_up = 2 * settled * len(probe.loop) if settled > ROUNDS[0] else 0
        if self.measure([probe])[0] <= 0:
            cause = "the number that a run gives does not grow with the program's length"
            raise self.runner.failure(cause, *self._program(probe, ROUNDS[0]))

    def measure(self, probes: Sequence[Probe]) -> list[float]:
        """Return the cycles that the machine takes for a round of each."""
        new = [probe for probe in dict.fromkeys(probes) if probe not in self._measured]
        rounds = {probe: self._rounds(probe) for probe in new}
        counts = iter(self._run([self._program(p, n) for p in new for n in rounds[p]]))
        for probe, (few, many) in rounds.items():
            cycles = -(next(counts) - next(counts)) / (many - few)
            self._measured[probe] = round(2 * cycles) / 2 if many == NOISY_ROUNDS[1] else cycles
        return [self._measured[probe] for probe in probes]

    def loader_trials(self, op: Op) -> dict[OperandValues, Probe]:
        """Where a register file has several loads, only one gives `op` numbers of its own kind."""
        files = {each.file for each in inputs_of(op)} - {self.repertoire.integers}
        trials = {}
        for loader in range(min((len(self.repertoire.loaders[file]) for file in files), default=1)):
            sketch, values = self.sketch(), TYPICAL._replace(loader=loader)
            for _ in range(COPIES):
                sketch.emit_and_use(op, values)
            trials[values] = sketch.done()
        return trials

    def typical_values(self, op: Op) -> tuple[OperandValues, bool]:
        """Return those that take longest, since nonsense ends early, and whether any do."""
        trials = self.loader_trials(op)
        cycles = self.measure(list(trials.values())) if len(trials) > 1 else [0.0]
        return list(trials)[cycles.index(max(cycles))], len(set(cycles)) > 1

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

    def _rounds(self, probe: Probe) -> tuple[int, int]:
        if probe.rounds != ROUNDS:
            return probe.rounds
        if self.runner.repeats > 1:
            return NOISY_ROUNDS
        return _after(max(ROUNDS[0], self._warm_up // len(probe.loop)))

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
