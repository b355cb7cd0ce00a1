"""The light `NamedTuple` makes the class that `typing`'s does."""

import pickle
import typing
from inspect import signature

from pysched import hints
from pysched.errors import Location


def declared(base):
    class Span(base):
        """Some bytes."""

        start: int
        size: int = 4

        @property
        def end(self):
            return self.start + self.size

    return Span


def test_it_is_like_the_real_one():
    ours, real = declared(hints.NamedTuple), declared(typing.NamedTuple)
    for name in ("__doc__", "__module__", "__annotations__", "_fields", "_field_defaults"):
        assert getattr(ours, name) == getattr(real, name)
    assert signature(ours) == signature(real)
    assert repr(ours(8)._replace(size=2)) == repr(real(8, 2))
    assert ours(start=8).end == 12


def test_it_can_be_pickled():
    assert repr(pickle.loads(pickle.dumps(Location("f.s", 3)))) == repr(Location("f.s", 3))
