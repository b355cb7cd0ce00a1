"""Builds the Cython modules.

PYSCHED_CHECKED=1 adds bounds checks and AddressSanitizer, whose runtime must then be preloaded:
see `make test-checked`. PYSCHED_CFLAGS comes after the flags below, and so overrides them.
"""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

CHECKED = os.environ.get("PYSCHED_CHECKED") == "1"
SANITIZERS = ["-fsanitize=address,bounds", "-fsanitize-undefined-trap-on-error"]
FLAGS = [
    *(["-O0", "-g1", "-DPYSCHED_CHECKED", *SANITIZERS] if CHECKED else ["-O2", "-g0"]),
    "-fwrapv",
    "-Wno-unused-function",
    "-Wno-uninitialized",  # Cython copies whole structs, of which we fill what is used
    *os.environ.get("PYSCHED_CFLAGS", "").split(),
]
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "cdivision": True,
    "auto_pickle": False,
    "binding": False,
}


def main() -> None:
    extensions = [
        Extension(".".join(path.with_suffix("").parts), [str(path)], extra_compile_args=FLAGS)
        for path in sorted(Path("pysched").rglob("*.pyx"))
    ]
    target_packages = [f"pysched.targets.{name}" for name in find_packages("targets")]
    setup(
        packages=[*find_packages(include=["pysched*"]), "pysched.targets", *target_packages],
        package_dir={"pysched": "pysched", "pysched.targets": "targets"},
        package_data={"": ["py.typed", "*.pyi", "*.pxd", "*.html", "*.css", "*.js"]},
        include_package_data=False,
        ext_modules=cythonize(
            extensions,
            build_dir="build/checked" if CHECKED else "build/c",
            compiler_directives=DIRECTIVES,
            nthreads=os.cpu_count(),
            quiet=True,
        ),
        options={
            "build": {"build_base": "build/checked" if CHECKED else "build"},
            "build_ext": {"parallel": os.cpu_count()},
        },
    )


if __name__ == "__main__":  # Cython's workers may import this file
    main()
