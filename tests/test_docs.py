"""The manual's Python runs, its links lead somewhere, and README lists it all."""

import re
import sys
from importlib import import_module
from pathlib import Path

import pytest
from support.tools import call

from pysched.isa.rows import SchedClass

ROOT = Path(__file__).parents[1]
PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])
RUN_WITH_THE_KERNELS = {"kernels.md", "adding-a-target.md"}


def python_in(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if python_in(page) and page.name not in RUN_WITH_THE_KERNELS],
    ids=lambda page: page.name,
)
def test_examples_run(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(python_in(page)))
    assert call(sys.executable, "page.py", cwd=tmp_path).returncode == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!http)([^)#]+\.\w+)[^)]*\)", page.read_text())
    assert not [link for link in links if not (page.parent / link).exists()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)\)", page.read_text()):
        text = (page.parent / (path or page.name)).read_text()
        headings = re.findall(r"(?m)^#+ (.*)", text.lower())
        assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_named_benchmarks_exist(page):
    paths = re.findall(r"\bbench/[\w/-]+(?:\.\w+)?", page.read_text())
    assert not [path for path in paths if not (ROOT / path).exists()]


@pytest.mark.parametrize("module", ["mips.writes", "mips.reads", "riscv.writes", "riscv.reads"])
def test_the_manual_lists_every_write_and_read(module):
    listed = (ROOT / "docs/models.md").read_text().partition("## The writes and reads")[2]
    names = vars(import_module(f"pysched.targets.{module}"))
    classes = [name for name, value in names.items() if isinstance(value, SchedClass)]
    assert classes and not [name for name in classes if f"`{name}`" not in listed]


def test_the_readme_lists_every_page():
    table = (ROOT / "README.md").read_text().partition("## Pages")[2]
    pages = [str(page.relative_to(ROOT)) for page in PAGES if page.parent != ROOT]
    assert not [page for page in pages if f"({page})" not in table]
