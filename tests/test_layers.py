"""The design's rules about what may know what. import-linter cannot read Cython, so this does."""

import configparser
import re
from pathlib import Path

import pytest

import pysched

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "pysched"
CYTHON = sorted(path for path in PACKAGE.rglob("*") if path.suffix in (".pyx", ".pxd"))


def heights():
    contract = configparser.ConfigParser()
    contract.read(ROOT / ".importlinter")
    layers = contract["importlinter:contract:layers"]["layers"].strip().splitlines()
    return {name: -depth for depth, line in enumerate(layers) for name in re.findall(r"\w+", line)}


def imports(path):
    return set(re.findall(r"^\s*from pysched\.(\w+)", path.read_text(), re.MULTILINE))


def layer_of(path):
    return path.relative_to(PACKAGE).parts[0].partition(".")[0]


def test_cython_imports_go_one_way():
    height = heights()
    upward = [
        (path.name, name)
        for path in CYTHON
        for name in imports(path)
        if name != layer_of(path) and height[name] >= height[layer_of(path)]
    ]
    assert not upward


def test_the_verifier_has_its_own_pipeline_and_dependences():
    used = {name for path in (PACKAGE / "verifier").glob("*.p[xy]*") for name in imports(path)}
    assert used <= {"verifier", "errors", "isa", "model", "tables", "program", "reader", "base"}


@pytest.mark.parametrize(
    "layer", ["_core", "timing", "flow", "passes", "dwarf", "printer", "verifier"]
)
def test_neutral_code_names_no_target(layer):
    names = r"(?i)\b(mips\w*|risc-?v|r3000a?|rocket|addiu|mflo|auipc|jalr)\b"
    paths = [p for p in PACKAGE.rglob("*.p[xy]*") if layer_of(p) == layer and p.suffix != ".pyc"]
    assert paths
    assert not [path.name for path in paths if re.search(names, path.read_text())]


def test_every_public_name_is_typed_and_documented():
    typed = re.findall(r" as (\w+)", (PACKAGE / "__init__.pyi").read_text())
    assert sorted(typed) == pysched.__all__
    reference = (ROOT / "docs" / "api.md").read_text()
    assert not [name for name in pysched.__all__ if f"`{name}" not in reference]
    assert all(getattr(pysched, name) for name in pysched.__all__)
