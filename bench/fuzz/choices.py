"""An input's bytes as a row of choices, for harnesses that make calls and do not read a file."""

from contextlib import contextmanager

import pysched

EDGES = (
    -1,
    0,
    1,
    63,
    64,
    255,
    256,
    4096,
    65535,
    65536,
    2**31 - 1,
    2**31,
    2**32,
    2**63,
    -(2**63),
    2**64,
)


class Choices:
    """It is true while bytes are left. After that, each choice is the first."""

    def __init__(self, data):
        self.data, self.position = data, 0

    def __bool__(self):
        return self.position < len(self.data)

    def below(self, limit):
        self.position += 1
        return self.data[self.position - 1] % limit if self.position <= len(self.data) else 0

    def one_of(self, options):
        return options[self.below(len(options))]

    def some_of(self, options, most=3):
        return [self.one_of(options) for _ in range(self.below(most + 1))]

    def flag(self):
        return self.below(2) == 1

    def number(self, usual=8):
        """Return mostly one below `usual`, and now and then one at the edge of some type."""
        kind = self.below(256)
        return kind % usual if kind < 240 else EDGES[kind - 240]

    def keywords(self, **makers):
        """Return some of them, each with a value from its maker."""
        return {name: make() for name, make in makers.items() if self.below(3) == 1}

    def rest(self):
        return self.data[self.position :]


class Tally:
    """The calls that pysched carried out, and those that it refused as it should."""

    done = refused = 0


@contextmanager
def attempt():
    try:
        yield
    except pysched.PyschedError:
        Tally.refused += 1
    else:
        Tally.done += 1
