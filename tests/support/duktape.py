"""Duktape, the large input: about 90,000 instructions."""

from pathlib import Path

from support.tools import compile_c

SOURCE = Path("/usr/share/duktape/duktape.c")
CACHE = Path(__file__).parents[2] / "build" / "duktape"


def duktape(target, compiler="gcc", flags="-O2"):
    """Return the path of its assembly, which is compiled once."""
    path = CACHE / f"{target}-{compiler}{flags.replace(' ', '')}.s"
    if not path.exists():
        text = compile_c(target, compiler, SOURCE, flags)
        CACHE.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return path
