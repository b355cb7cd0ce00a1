"""The numbers that decide what is worth doing. None of them can make a change legal or illegal."""

from collections.abc import Mapping

from pysched.hints import NamedTuple


class Tuning(NamedTuple):
    """`Thresholds` in graph.pxd has the same fields, for Cython."""

    # Guessing frequencies
    stays_in_loop: float = 0.9
    iterations: float = 8
    fails: float = 0.01  # a path that traps, or calls and never returns
    jumps_forward: float = 0.42  # compilers lay the likelier path straight
    equality_bias: float = 0.1

    # The cost of code, in cycles
    word_share: float = 0.01  # each time it runs, so that a nop in a stall's shadow still goes
    word_charge: float = 0.02  # however cold the code
    open_slot: float = 0.004  # an empty slot is easier to fill later than any other nop
    unknown_need: float = 0.25  # the chance that unknown code waits for a result in flight

    # Hoisting
    hoist_window: int = 12  # instructions at the top of a block that are tried
    hoist_crowd: int = 6  # those at the end of one, among which a newcomer must find its place
    hoist_trials: int = 8  # that may fail, for one block
    slot_margin: float = 0.25  # a slot is kept for a path that is this much likelier
    likely: float = 0.85  # the rarer path may pay for one that is this likely
    rarer: float = 6  # or a block that runs this many times less often
    invariant_gain: float = 1.5  # how much more often it must run in the loop than before it

    # Loops
    usual_trips: float = 12  # of a loop with one way out; searches end sooner
    most_trips: float = 1024  # that count towards a frequency
    least_gain: float = 0.02  # of the loop's cycles
    loop_byte_charge: float = 0.012  # cycles that a byte must save each time the loop is entered
    misses_by_file: float = 0.05  # of each new line, on each entry to a loop in a large file
    misses_by_function: float = 3  # in a function as large as the cache, where it evicts others too
    longest_unrolled: int = 400  # instructions
    stage_cuts: int = 4  # that pipelining tries
    longest_test: int = 16  # instructions that rotation copies
    longest_tail: int = 20  # and any other jump
    least_jump_saving: float = 0.25  # cycles, each time that a jump would have run
    jump_byte_charge: float = 0.006
    trust_in_guesses: float = 0.5  # the power to which a guessed frequency counts in sharing bytes
    least_budget: int = 1024  # bytes at -O3, however small the file
    reinvested: float = 0.2  # at -O2, of the bytes that were saved
    least_reinvested: int = 128  # bytes, if that many were saved

    # With a profile
    hot_share: float = (
        2e-4  # of all the branches and calls that ran: a block with fewer runs is cold
    )
    line_waste: float = 0.1  # cycles for a taken jump, which uses only parts of two cache lines
    spread_charge: float = 0.5  # more, if it goes as far as the instruction cache is long
    front_pull: float = 0.125  # for each hot byte and call, if it lies that far from the start
    unfilled_slot: float = 0.4  # the chance that the delay slot of a jump is wasted
    jump_charge: float = 2  # cycles that a new jump must save in the whole run
    layout_effort: int = 4_000_000  # blocks that the search may cost, for one function
    longest_trace: int = 48  # instructions that are copied to follow a jump
    least_trace_saving: float = 0.1  # cycles, each time that the jump would have run
    early_budget: float = 0.5  # the share of the growth that the loop passes get
    function_budget: float = 0.125  # and each run of the function passes. The rest is for the late


class Heat(NamedTuple):
    """What a profile says of a file's functions, by their numbers."""

    calls: Mapping[int, float] = {}  # of those that were measured
    idle: frozenset[int] = frozenset()  # those that never ran
    least: float = 0  # runs of a block that is hot

    def runs(self, function: int, frequency: float) -> float:
        """Return a block's claim on the bytes that a file may grow by, or 0 if it has none."""
        if function not in self.calls:
            return frequency * (function not in self.idle)
        runs = frequency * self.calls[function]
        return runs if runs >= self.least else 0

    def weight(self, function: int, frequency: float) -> float:
        """Return what a cycle that is saved on each entry to the function counts for."""
        return self.calls.get(function) or float(frequency ** (Tuning().trust_in_guesses - 1))
