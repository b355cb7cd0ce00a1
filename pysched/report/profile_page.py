"""A profile, and what `place` makes of it, as one HTML page that needs no other file."""

from pysched.placement.plan import PlacementData
from pysched.profiling.profile_data import ProfileData
from pysched.report.page import filled
from pysched.report.placed import fast_summary, order_summary, paired_conflicts


def profile_page(profile: ProfileData, placed: PlacementData | None = None) -> str:
    functions = [
        {
            "name": each.name,
            "cycles": each.cycles,
            "causes": {"useful work": max(each.cycles - each.wasted, 0), "nops": each.nops}
            | each.causes,
        }
        for each in profile.functions
    ]
    data: dict[str, object] = {"cycles": profile.cycles, "functions": functions, "notes": []}
    if placed:
        order = placed.functions
        data["notes"] = [order_summary(order), *(fast_summary(placed.fast) if placed.fast else ())]
        if order.before and order.after:
            data["sets"] = {"before": order.before.by_set, "after": order.after.by_set}
            data["conflicts"] = paired_conflicts(order.before, order.after)
    scope = f"on {profile.target}: {profile.cycles:,} cycles"
    return filled("profile_page", data, profile.program, scope)
