"""Schedule what clang -Os makes of demo/blend.c, for both processors, and show before and after."""

from itertools import zip_longest
from pathlib import Path

import pysched


def code(text):
    lines = [line.expandtabs(8).rstrip() for line in text.splitlines()]
    return [line for line in lines if line.endswith(":") or line.lstrip()[:1].isalpha()]


for target in ("r3000a", "rocket-rv32"):
    source = Path(__file__).with_name("demo") / f"blend-{target}.s"
    result = pysched.schedule(source, target=target, verify=True)
    print(f"\n{target + ', from clang':42}scheduled, and proved the same")
    for before, after in zip_longest(code(source.read_text()), code(result.text), fillvalue=""):
        print(f"{before:42}{after}".rstrip())
    print(result.summary())
