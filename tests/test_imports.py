"""What the modules of a package may import."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PUBLIC = "pysched(.isa(.objects|.emulation|.idioms)?|.model|.kernel(.opcodes)?)?"
IMPORT = re.compile(
    r"^\s*(?:from (pysched\S*) c?import (\([^)]*\)|.*)|c?import (pysched[\w.]*))", re.MULTILINE
)


def sources(folder):
    return [path for path in (ROOT / folder).rglob("*") if path.suffix in (".py", ".pyx", ".pxd")]


def module_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def imports(path):
    """Yield each module and name, wherever it stands: in a function, or under TYPE_CHECKING."""
    for module, names, whole in IMPORT.findall(path.read_text()):
        for name in re.findall(r"(\w+)(?: as \w+)?", names.partition("#")[0]) or [""]:
            yield module or whole, name


@pytest.mark.parametrize("package", ["kernel", "model"])
def test_no_import_goes_in_a_circle(package):
    paths = sources(f"pysched/{package}")
    graph = {module_of(path): set() for path in paths}
    for path in paths:
        for module, name in imports(path):
            graph[module_of(path)].add(
                f"{module}.{name}" if f"{module}.{name}" in graph else module
            )
    assert any(needs & graph.keys() for needs in graph.values())
    TopologicalSorter(graph).prepare()


def test_targets_import_only_public_names():
    used = {pair for path in sources("targets") for pair in imports(path)}
    outside = [pair for pair in used if not pair[0].startswith("pysched.targets")]
    assert outside
    for module, name in outside:
        assert re.fullmatch(PUBLIC, module)
        exported = getattr(__import__(module, fromlist=["__all__"]), "__all__", None)
        assert name in exported if exported else not name.startswith("_")
