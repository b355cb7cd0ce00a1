"""The design's rules about what may know what. import-linter cannot read Cython, so this does."""

import configparser
import re
from collections import defaultdict
from pathlib import Path

import pytest

import pysched

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "pysched"
SOURCES = sorted(path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".pyx", ".pxd"))


def heights():
    contract = configparser.ConfigParser()
    contract.read(ROOT / ".importlinter")
    layers = contract["importlinter:contract:layers"]["layers"].strip().splitlines()
    return {name: -depth for depth, line in enumerate(layers) for name in re.findall(r"\w+", line)}


def imports(path):
    return set(re.findall(r"^\s*from pysched\.(\w+)", code_of(path), re.MULTILINE))


def layer_of(path):
    return path.relative_to(PACKAGE).parts[0].partition(".")[0]


def test_imports_go_one_way():
    height = heights()
    upward = [
        (path.name, name)
        for path in SOURCES
        if path.stem not in ("__init__", "__main__") or path.parent != PACKAGE
        for name in imports(path)
        if name != layer_of(path) and height[name] >= height[layer_of(path)]
    ]
    assert not upward


def test_the_verifier_has_its_own_pipeline_and_dependences():
    used = {name for path in (PACKAGE / "verifier").glob("*.p[xy]*") for name in imports(path)}
    assert used <= {
        "verifier",
        "errors",
        "isa",
        "model",
        "tables",
        "program",
        "reader",
        "base",
        "hints",
    }


def code_of(path):
    """Return its text without comments and docstrings, which may give examples."""
    return re.sub(r'''"""[\s\S]*?"""|#.*''', "", path.read_text())


@pytest.mark.parametrize("layer", heights())
def test_no_package_names_a_target(layer):
    names = r"(?i)\b(mips\w*|risc-?v|r3000a?|rocket|addiu|mflo|auipc|jalr)\b"
    paths = [path for path in SOURCES if layer_of(path) == layer]
    assert paths
    assert not [path.name for path in paths if re.search(names, code_of(path))]


def test_no_two_modules_or_types_share_a_name():
    homes = defaultdict(set)
    for path in SOURCES:
        types = re.findall(r"^(?:cdef (?:class|struct|enum)|class) ([A-Z]\w+)", code_of(path), re.M)
        for name in {*types, path.stem} - {"__init__"}:
            homes[name].add(path.with_suffix(""))
    assert not {name for name, paths in homes.items() if len(paths) > 1}


def test_every_public_name_is_typed_and_documented():
    typed = re.findall(r" as (\w+)", (PACKAGE / "__init__.pyi").read_text())
    assert sorted(typed) == pysched.__all__
    reference = (ROOT / "docs" / "api.md").read_text()
    assert not [name for name in pysched.__all__ if f"`{name}" not in reference]
    assert all(getattr(pysched, name) for name in pysched.__all__)
