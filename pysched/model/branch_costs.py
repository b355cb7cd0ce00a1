"""What a change of direction costs. A model has at most one of each; a subclass's replaces it."""

from pysched.errors import ModelError
from pysched.model.entries import Entry

MAX_PENALTY = 200
MAX_COUNTERS = 1 << 16
MAX_TARGETS = 1 << 10


class BranchCost(Entry):
    """The cycles lost after a conditional branch, as a pair `(taken, not taken)`.

    `backward` is for a branch to an earlier address, if that differs. With a `BranchPredictor`,
    these are the costs of a branch that is predicted rightly.
    """

    def __init__(
        self,
        *,
        forward: tuple[int, int],
        backward: tuple[int, int] | None = None,
        feature: str = "",
    ) -> None:
        super().__init__(feature)
        self.forward = self._outcomes("forward", forward)
        self.backward = self.forward if backward is None else self._outcomes("backward", backward)

    def _outcomes(self, what: str, pair: object) -> tuple[int, int]:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise ModelError(f"{what} is a pair (taken, not taken), not {pair!r}", self.location)
        taken, not_taken = (self._whole(what, cycles, 0, MAX_PENALTY) for cycles in pair)
        return taken, not_taken


class JumpCost(Entry):
    """The cycles lost after an unconditional jump: to a label, or `indirect`, through a register.

    A `call` to a label costs what a `jump` does unless it is given, and so for `returns` and
    `indirect`. A call through a register is `indirect`.
    """

    def __init__(
        self,
        *,
        jump: int,
        indirect: int,
        call: int | None = None,
        returns: int | None = None,
        feature: str = "",
    ) -> None:
        super().__init__(feature)
        self.jump = self._whole("jump", jump, 0, MAX_PENALTY)
        self.indirect = self._whole("indirect", indirect, 0, MAX_PENALTY)
        self.call = self._whole("call", jump if call is None else call, 0, MAX_PENALTY)
        returns = indirect if returns is None else returns
        self.returns = self._whole("returns", returns, 0, MAX_PENALTY)


class BranchPredictor(Entry):
    """A table of `counters`, indexed by a branch's address and the last `history` outcomes.

    A wrong guess costs `penalty` cycles. The destinations of the last `targets` jumps are
    remembered: one to a label that is not among them costs `target_miss`, and one through a
    register is guessed wrongly. Returns are guessed from a stack of `return_stack` addresses.
    """

    def __init__(
        self,
        *,
        penalty: int,
        counters: int,
        counter_bits: int = 2,
        history: int = 0,
        targets: int = 0,
        target_miss: int = 0,
        return_stack: int = 0,
        feature: str = "",
    ) -> None:
        super().__init__(feature)
        self.penalty = self._whole("penalty", penalty, 1, MAX_PENALTY)
        self.counters = self._power_of_two("counters", counters, MAX_COUNTERS)
        self.counter_bits = self._whole("counter_bits", counter_bits, 1, 7)
        self.history = self._whole("history", history, 0, 16)
        self.targets = self._whole("targets", targets, 0, MAX_TARGETS)
        self.target_miss = self._whole("target_miss", target_miss, 0, MAX_PENALTY)
        self.return_stack = self._whole("return_stack", return_stack, 0, MAX_TARGETS)
