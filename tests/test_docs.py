"""The manual's Python runs as it stands, and its links lead somewhere."""

import re
import sys
from pathlib import Path

import pytest
from support.tools import call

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
