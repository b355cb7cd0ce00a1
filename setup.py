"""Builds the Cython modules.

PYSCHED_CHECKED=1 adds bounds checks and AddressSanitizer, whose runtime must then be preloaded:
see `make test-checked`. PYSCHED_CFLAGS comes after the flags below, and so overrides them.
PYSCHED_UNCOMPILED=1 leaves the modules out, since the Makefile builds them in a step of their own.
"""

import gc
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

CHECKED = os.environ.get("PYSCHED_CHECKED") == "1"
SANITIZERS = ["-fsanitize=address,bounds", "-fsanitize-undefined-trap-on-error"]
FLAGS = [
    *(["-O0", "-g1", "-DPYSCHED_CHECKED", *SANITIZERS] if CHECKED else ["-O2", "-g0"]),
    "-fwrapv",
    "-w",  # the C is generated, so nobody can act on its warnings
    *os.environ.get("PYSCHED_CFLAGS", "").split(),
]
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "cdivision": True,
    "auto_pickle": False,
    "binding": False,
    "show_performance_hints": False,
    "emit_code_comments": CHECKED,  # to find the line behind a sanitizer's report
}


def show(step: str, done: int, total: int) -> None:
    """A terminal gets a counter, and a log one line for each step."""
    if sys.stderr.isatty():
        end = "\n" if done == total else ""
        print(f"\r{step}: {done} of {total} modules", end=end, file=sys.stderr, flush=True)
    elif not done:
        print(f"{step}: {total} modules", file=sys.stderr, flush=True)


def translated(sources: list[Path]) -> list[Extension]:
    translate = partial(
        cythonize,
        build_dir="build/checked" if CHECKED else "build/c",
        compiler_directives=DIRECTIVES,
        quiet=True,
    )
    wanted = [
        Extension(".".join(path.with_suffix("").parts), [str(path)], extra_compile_args=FLAGS)
        for path in sources
    ]
    extensions = []
    show("Translating Cython to C", 0, len(wanted))
    # Collecting less often takes a fifth off Cython's time.
    with ProcessPoolExecutor(initializer=gc.set_threshold, initargs=(1_000_000,)) as pool:
        for each in pool.map(translate, wanted):
            extensions += each
            show("Translating Cython to C", len(extensions), len(wanted))
    return extensions


class CountedBuild(build_ext):
    def build_extensions(self) -> None:
        self.finished = count(1)
        show("Compiling", 0, len(self.extensions))
        super().build_extensions()

    def build_extension(self, extension: Extension) -> None:
        super().build_extension(extension)
        show("Compiling", next(self.finished), len(self.extensions))


def main() -> None:
    # The largest go first, so that no core is left with one at the end.
    sources = sorted(Path("pysched").rglob("*.pyx"), key=lambda path: (-path.stat().st_size, path))
    target_packages = [f"pysched.targets.{name}" for name in find_packages("targets")]
    setup(
        packages=[*find_packages(include=["pysched*"]), "pysched.targets", *target_packages],
        package_dir={"pysched": "pysched", "pysched.targets": "targets"},
        package_data={"": ["py.typed", "*.pyi", "*.pxd", "*.html", "*.css", "*.js"]},
        include_package_data=False,
        ext_modules=[] if os.environ.get("PYSCHED_UNCOMPILED") == "1" else translated(sources),
        cmdclass={"build_ext": CountedBuild},
        options={
            "build": {"build_base": "build/checked" if CHECKED else "build"},
            "build_ext": {"parallel": os.cpu_count()},
        },
    )


if __name__ == "__main__":  # the workers may import this file
    main()
