"""The options that `schedule -O3` and `loops` share."""

from __future__ import annotations

from pysched.hints import TYPE_CHECKING, Any
from pysched.passes.loops.options import MEASURED_FACTOR, MEASURED_GROWTH, Unrolling

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace


def add_unroll_options(parser: ArgumentParser, growth: bool = True) -> None:
    usual = Unrolling()
    group = parser.add_argument_group("unrolling")
    group.add_argument(
        "--unroll-threshold", type=int, default=usual.threshold, metavar="COUNT",
        help="unroll fully up to this constant trip count (default: %(default)s)",
    )  # fmt: skip
    group.add_argument(
        "--unroll-factor", type=int, metavar="COPIES",
        help=f"unroll other loops by up to this factor (default: {usual.factor}, or "
        f"{MEASURED_FACTOR} with a profile)",
    )  # fmt: skip
    if growth:
        group.add_argument(
            "--growth", type=float, metavar="SHARE",
            help=f"-O3 may enlarge the code by this share of its size (default: {usual.growth}, or "
            f"{MEASURED_GROWTH} with a profile)",
        )  # fmt: skip


def unroll_options(arguments: Namespace) -> dict[str, Any]:
    names = ("unroll_threshold", "unroll_factor", "growth")
    return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}
