import os

from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile(
    "long", settings.get_profile("quick"), derandomize=False, max_examples=5000, print_blob=True
)
settings.load_profile("quick")


def pytest_collection_modifyitems(config, items):
    """A test for the other build is left out, since a skip would look like a missing tool."""
    build = "checked" if os.environ.get("PYSCHED_CHECKED") == "1" else "ordinary"
    others = {
        item for item in items if any(mark.args != (build,) for mark in item.iter_markers("build"))
    }
    config.hook.pytest_deselected(items=list(others))
    items[:] = [item for item in items if item not in others]
