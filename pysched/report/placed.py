"""A placement in the terminal."""

from rich.console import Group, RenderableType
from rich.table import Table

from pysched.placement.plan import CacheOutcome, FastPlan, FunctionOrder, PlacementData
from pysched.report.console import plain, table
from pysched.report.profile import LISTED, listed

IF_INSIDE = "if no pointer leads out of the program"


def placement_report(placed: PlacementData, top: int = LISTED) -> RenderableType:
    order = placed.functions
    parts: list[RenderableType] = [plain(f"{placed.program} on {placed.target}", "bold")]
    parts.append(plain(order_summary(order)))
    tables = [_conflicts(order.before, order.after, top)] if order.before and order.after else []
    if placed.fast:
        parts += map(plain, fast_summary(placed.fast))
        tables += [_objects(placed.fast, top), _trees(placed.fast, top)]
    return Group(*parts, *(Group("", each) for each in tables if each.row_count))


def order_summary(order: FunctionOrder) -> str:
    count = sum(not isinstance(entry, int) for entry in order.entries)
    text = f"{count:,} functions ordered, with {order.padding:,} bytes of padding"
    if (before := order.before) and (after := order.after):
        text += (
            f"; predicted instruction cache misses: {before.misses:,} before, {after.misses:,} "
            f"after ({before.cycles:,} and {after.cycles:,} cycles)"
        )
    return text


def fast_summary(plan: FastPlan) -> list[str]:
    used = sum(each.size for each in plan.objects)
    stack = f" and {plan.stack:,} of stack" if plan.stack else ""
    lines = [
        f"fast memory at {plan.address:#x}: {used:,} bytes of objects{stack}, of {plan.size:,}; "
        f"saves at most {plan.saves:,} cycles"
    ]
    best = plan.saves
    for advice, caveat in (plan.advised, ""), (plan.ventured, ", if you can promise those depths"):
        if advice.trees and advice.saves > 1.05 * best:
            options, best = " ".join(f"--fast-stack {t.option}" for t in advice.trees), advice.saves
            if not caveat and any(tree.pointer_call for tree in advice.trees):
                caveat = f", {IF_INSIDE}"
            lines.append(f"with {options}: at most {best:,}{caveat}")
    return lines


def paired_conflicts(before: CacheOutcome, after: CacheOutcome) -> list[tuple[str, str, int, int]]:
    """Return each function and its evictor, with their misses before and after, the worst first."""
    sides = [
        {(c.function, c.evictor): c.misses for c in each.conflicts} for each in (before, after)
    ]
    rows = [(*pair, sides[0].get(pair, 0), sides[1].get(pair, 0)) for pair in sides[0] | sides[1]]
    return sorted(rows, key=lambda row: -max(row[2:]))


def _conflicts(before: CacheOutcome, after: CacheOutcome, top: int) -> Table:
    listing = table("misses in", "evicted by", ">before", ">after")
    for function, evictor, old, new in listed(paired_conflicts(before, after), top, listing):
        listing.add_row(plain(function), plain(evictor), f"{old:,}", f"{new:,}")
    return listing


def _objects(plan: FastPlan, top: int) -> Table:
    listing = table("object", ">bytes", ">accesses", ">saves")
    for each in listed(sorted(plan.objects, key=lambda each: -each.saves), top, listing):
        listing.add_row(
            plain(each.names[0]), *(f"{n:,}" for n in (each.size, each.accesses, each.saves))
        )
    return listing


def _trees(plan: FastPlan, top: int) -> Table:
    listing = table("call tree", ">stack", ">seen", ">arguments", ">calls", ">would save", "")
    chosen = {tree.root for tree in plan.on_stack}
    for tree in listed(plan.trees, top, listing):
        remark = IF_INSIDE if tree.pointer_call else tree.why_unknown
        listing.add_row(
            plain(tree.root),
            "?" if tree.depth is None else f"{tree.depth:,}",
            f"{tree.seen:,}" if tree.seen else "",
            *(f"{number:,}" for number in (tree.arguments, tree.calls, tree.saves)),
            plain("on the fast stack" if tree.root in chosen else remark),
        )
    return listing
