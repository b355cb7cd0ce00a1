"""Displays in a real Jupyter kernel, exports, and the manual's examples."""

import sys
from pathlib import Path
from xml.etree import ElementTree

import nbformat
import networkx
import pytest
from nbclient import NotebookClient
from support.tools import call

import pysched

EXAMPLES = Path(__file__).parents[2] / "examples"
SET_UP = """
import pysched
source = "f: lw a2, 0(a0)\\nadd a3, a3, a2\\naddi a0, a0, 4\\nbne a0, a1, f\\nret\\n"
block = pysched.parse(source, target="rocket-rv32").blocks[0]
dag = pysched.Dag("rocket-rv32")
dag.add("WriteIMul", after=[dag.add("WriteLDW", name="<script>")]);
"""
DISPLAYS = {
    "block": ("text/html", "add a3, a3, a2"),
    "block.dag()": ("image/svg+xml", "data a2 2"),
    "block.dag().schedule()": ("text/html", "4 cycles"),
    "dag": ("image/svg+xml", "&lt;script&gt;"),
    "dag.modulo_schedule()": ("text/html", "&lt;script&gt;"),
    "pysched.schedule(source, target='rocket-rv32')": ("text/html", "estimated cycles"),
    "pysched.load_target('vexriscv')": ("text/html", "Latency"),
    "k = pysched.Kernel('f', 'r3000a'); k.ret(); k": ("text/html", "f for r3000a"),
}


def test_each_object_displays_in_a_notebook():
    cells = list(map(nbformat.v4.new_code_cell, [SET_UP, *DISPLAYS]))
    notebook = NotebookClient(nbformat.v4.new_notebook(cells=cells), timeout=120).execute()
    for cell, (kind, expected) in zip(notebook.cells[1:], DISPLAYS.values(), strict=True):
        shown = cell.outputs[-1].data[kind]
        assert expected in shown and "<script>" not in shown
        assert kind == "text/html" or ElementTree.fromstring(shown).tag.endswith("svg")


def test_graphviz_and_networkx():
    dag = pysched.Dag("rocket-rv32")
    load = dag.add("WriteLDW", name='a "b" \\')
    dag.connect(dag.add("WriteIMul", after=[load]), load, distance=2)
    assert '0 [label="a \\"b\\" \\\\"];' in dag.to_graphviz()
    assert '1 -> 0 [label="data 4 distance 2"' in dag.to_graphviz()
    graph = dag.to_networkx()
    assert isinstance(graph, networkx.MultiDiGraph) and graph.nodes[1]["latency"] == 4
    assert list(graph.edges(data="distance")) == [(0, 1, 0), (1, 0, 2)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("own_heuristic", "pysched        11 cycles"),
        ("peephole", "addi a1, a1, 7     from the pass"),
        ("accelerator", "takes 11 cycles\na new one starts every 2"),
    ],
)
def test_the_examples(name, expected):
    assert expected in call(sys.executable, EXAMPLES / f"{name}.py").stdout
