"""Builds the Cython modules. PYSCHED_CHECKED=1 adds the address and undefined-behaviour checks."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

CHECKED = os.environ.get("PYSCHED_CHECKED") == "1"
SANITIZERS = ["-fsanitize=address,bounds", "-fno-sanitize-recover=all"] if CHECKED else []
FLAGS = ["-O1", "-g", *SANITIZERS] if CHECKED else ["-O2", "-g0"]
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "cdivision": True,
    "auto_pickle": False,
    "binding": False,
}

extensions = [
    Extension(
        ".".join(path.with_suffix("").parts),
        [str(path)],
        extra_compile_args=[*FLAGS, "-fwrapv", "-Wno-unused-function"],
        extra_link_args=SANITIZERS,
    )
    for path in sorted(Path("pysched").rglob("*.pyx"))
]
target_packages = [f"pysched.targets.{name}" for name in find_packages("targets")]

setup(
    packages=[*find_packages(include=["pysched*"]), "pysched.targets", *target_packages],
    package_dir={"pysched": "pysched", "pysched.targets": "targets"},
    package_data={"": ["py.typed", "*.pyi", "*.pxd", "*.html", "*.css", "*.js"]},
    ext_modules=cythonize(
        extensions,
        build_dir="build/checked" if CHECKED else "build/c",
        compiler_directives=DIRECTIVES,
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
