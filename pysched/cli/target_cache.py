"""Keeping the built-in targets compiled on disk, since a build starts a command for each file.

An entry is a checksum, a list of the files that it was made from, and the frozen target. Whatever
is wrong with it, or with its folder, the target is compiled as if there were none. A user's model
is a program that may read anything, so it is never kept.
"""

import marshal
import os
import sys
import time
from zlib import crc32

from pysched.base.folders import cache_folder
from pysched.errors import PyschedError
from pysched.tables import freezing
from pysched.tables.lookup import built_in_targets, load_target
from pysched.tables.target import Target

# A file that changed after this may differ from the module that was loaded from it, or change
# again within one tick of its file system's clock.
_SETTLED_NS = time.time_ns() - 2 * 10**9
_MAKERS = ("pysched.base", "pysched.isa", "pysched.model", "pysched.tables", "pysched.targets")

Stamps = dict[str, tuple[int, ...]]


def cached_target(name: str, features: str = "") -> Target:
    """Return a target that acts as that of `load_target`."""
    module = built_in_targets().get(name, "").partition(":")[0]
    folder = os.path.join(cache_folder(), "tables")
    if not module or module in sys.modules or not os.path.isabs(folder):
        return load_target(name, features)
    key = ascii((name, features, __file__, sys.version))
    entry = f"{name}-{crc32(key.encode()):08x}"
    if frozen := _fetch(folder, entry, key):
        return freezing.thaw(frozen, lambda: load_target(name, features))
    target = load_target(name, features)
    from contextlib import suppress

    with suppress(OSError, PyschedError):  # a home that is full or read-only
        _keep(folder, entry, key, target)
    return target


def _fetch(folder: str, entry: str, key: str) -> memoryview | None:
    try:
        handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            if not _is_private(os.fstat(handle)):
                return None
            with open(os.open(entry, os.O_RDONLY, dir_fd=handle), "rb") as file:
                data = memoryview(file.read())
        finally:
            os.close(handle)
        if data[:4] != _checksum(data[4:]):
            return None
        known, stamps, size = marshal.loads(data[4:])
        return data[-size:] if known == key and stamps == _stamps(stamps) else None
    except (OSError, EOFError, TypeError, ValueError):
        return None


def _keep(folder: str, entry: str, key: str, target: Target) -> None:
    from pysched.cli.common import write_output

    modules = [module for name, module in sys.modules.copy().items() if name.startswith(_MAKERS)]
    stamps = _stamps([__file__, *(module.__file__ or "" for module in modules)])
    if max(changed for changed, *_ in stamps.values()) > _SETTLED_NS:
        return
    above = folder
    while not os.path.exists(above):
        above = os.path.dirname(above)
    if os.stat(above).st_uid != os.geteuid():  # under sudo, the home may be somebody else's
        return
    os.makedirs(folder, 0o700, exist_ok=True)
    if _is_private(os.stat(folder)) and os.access(folder, os.W_OK):
        frozen = freezing.freeze(target.model)
        data = marshal.dumps((key, stamps, len(frozen))) + frozen
        write_output(os.path.join(folder, entry), _checksum(data) + data)


def _is_private(folder: os.stat_result) -> bool:
    return folder.st_uid == os.geteuid() and not folder.st_mode & 0o077


def _stamps(paths: Stamps | list[str]) -> Stamps:
    """Installers set a file's time of modification at will, but cannot set its time of change."""
    found = zip(paths, map(os.stat, paths), strict=True)
    return {path: (it.st_ctime_ns, it.st_mtime_ns, it.st_size, it.st_ino) for path, it in found}


def _checksum(data: bytes | memoryview) -> bytes:
    return crc32(data).to_bytes(4, "little")
