from hypothesis import settings


def examples(count):
    """Try `count` cases in the quick profile, and as many times more as another profile asks."""
    scale = settings.default.max_examples / settings.get_profile("quick").max_examples
    return settings(max_examples=round(count * scale))
