"""Caches, and memories that make an access wait. A subclass's cache replaces its base's."""

from pysched.errors import ModelError
from pysched.model.entries import Entry

MAX_CACHE = 1 << 26
MAX_WAIT = 1000


class Cache(Entry):
    """`size` bytes in lines of `line`. Of a set's `ways`, the one unused for longest is replaced.

    A miss stops the pipeline for `miss` cycles.
    """

    def __init__(self, size: int, line: int, ways: int, miss: int, feature: str) -> None:
        super().__init__(feature)
        self.size = self._whole("size", size, 4, MAX_CACHE)
        self.line = self._power_of_two("line", line, 4096)
        self.ways = self._whole("ways", ways, 1, 64)
        self.miss = self._whole("miss", miss, 0, MAX_WAIT)
        sets, rest = divmod(self.size, self.line * self.ways)
        if rest or sets.bit_count() != 1:
            raise ModelError("size must be line * ways * a power of two", self.location)


class InstructionCache(Cache):
    """A miss also costs `per_word` cycles for each four bytes that it fetches.

    With `partial_fill`, it fetches only from the missed word on, and earlier ones become invalid.
    """

    def __init__(
        self,
        *,
        size: int,
        line: int,
        miss: int,
        ways: int = 1,
        per_word: int = 0,
        partial_fill: bool = False,
        feature: str = "",
    ) -> None:
        super().__init__(size, line, ways, miss, feature)
        self.per_word = self._whole("per_word", per_word, 0, MAX_WAIT)
        self.partial_fill = self._switch("partial_fill", partial_fill)


class DataCache(Cache):
    """A store that misses goes straight to memory, or with `write_allocate`, fetches its line.

    Replacing a line that such a cache has written costs `write_back` more cycles.
    """

    def __init__(
        self,
        *,
        size: int,
        line: int,
        miss: int,
        ways: int = 1,
        write_allocate: bool = False,
        write_back: int = 0,
        feature: str = "",
    ) -> None:
        super().__init__(size, line, ways, miss, feature)
        self.write_allocate = self._switch("write_allocate", write_allocate)
        self.write_back = self._whole("write_back", write_back, 0, MAX_WAIT)


class MemoryRegion(Entry):
    """`size` bytes at `start`, where a `load`, `store` or `fetch` waits so many more cycles.

    An access that hits in a cache does not wait. Unless it is `cached`, the caches are bypassed.
    The `usual` region is assumed for an address that is unknown, or lies in no region.
    """

    def __init__(
        self,
        start: int,
        size: int,
        *,
        load: int = 0,
        store: int = 0,
        fetch: int = 0,
        cached: bool = True,
        usual: bool = False,
        feature: str = "",
    ) -> None:
        super().__init__(feature)
        self.start = self._whole("start", start, 0, (1 << 64) - 1)
        self.size = self._whole("size", size, 1, min((1 << 64) - self.start, (1 << 64) - 1))
        self.load = self._whole("load", load, 0, MAX_WAIT)
        self.store = self._whole("store", store, 0, MAX_WAIT)
        self.fetch = self._whole("fetch", fetch, 0, MAX_WAIT)
        self.cached = self._switch("cached", cached)
        self.usual = self._switch("usual", usual)
