"""The HTML report, in Chromium."""

import html
import json

import pytest
from support.browser import browse

import pysched
from pysched.cli.main import main

HOSTILE = "</script><img src=x onerror=document.title=1>"
SOURCE = f"""\
.globl sum, "{HOSTILE}"
sum:
.Lloop: lw a2, 0(a0)
        mul a2, a2, a2
        add a3, a3, a2
        addi a0, a0, 4
        bne a0, a1, .Lloop
        ret
"{HOSTILE}":
        ret
"""
# Runs after the page's own script, and does what a reader would.
VISIT = """<script>
const all = (query, within = document) => [...within.querySelectorAll(query)];
const texts = (query, within) => all(query, within).map((each) => each.textContent);
const width = (bar) => bar.getBBox().width + 1;
const seen = { title: texts("h2")[0], requests: performance.getEntriesByType("resource").length };
seen.panels = all("section").map((panel) => ({
  heading: texts("h3", panel)[0],
  code: texts(".code", panel),
  arcs: all(".arc", panel).length,
  stalls: all("rect.stall", panel).map((bar) => width(bar) / width(all("rect.issue", panel)[0])),
  top: panel.getBoundingClientRect().top,
}));
all(".step")[2].dispatchEvent(new Event("mouseenter"));
seen.detail = texts("#detail")[0];
seen.pointed = all(".arc.pointed").length;
document.querySelector("#filter").value = "IMG";
document.querySelector("#filter").dispatchEvent(new Event("input"));
const found = all("#regions button").filter((button) => button.offsetHeight);
found.forEach((button) => button.click());
Object.assign(seen, { found: found.length, chosen: texts("h2")[0], images: all("img").length });
document.body.replaceChildren(JSON.stringify(seen));
</script>"""


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    source, page = folder / "<b>.s", folder / "report.html"
    source.write_text(SOURCE)
    assert main(["analyze", "--target", "rocket-rv32", str(source), "--html", str(page)]) == 0
    page.write_text(page.read_text().replace("</body>", f"{VISIT}</body>"))
    return json.loads(browse(page))


def test_it_opens_on_the_loop_before_and_after_scheduling(seen):
    before, after = seen["panels"]
    assert seen["title"].startswith("loop .Lloop9 → ")
    assert (before["heading"], after["heading"]) == ("before", "after")
    assert before["top"] == after["top"]
    assert before["code"][:2] == ["lw a2, 0(a0)", "mul a2, a2, a2"]
    assert before["stalls"] == pytest.approx([1, 3]) and sum(after["stalls"]) < 4


def test_pointing_at_an_instruction_shows_its_dependences(seen):
    assert (seen["panels"][0]["arcs"], seen["pointed"]) == (6, 2)
    assert "needs a2 from line 4 (latency 4), a3 from line 5 (latency 1, the it" in seen["detail"]


def test_names_stay_text_and_nothing_is_fetched(seen):
    assert seen["found"] == 1 and HOSTILE in seen["chosen"]
    assert (seen["images"], seen["requests"]) == (0, 0)


def test_it_draws_inside_a_notebooks_frame(tmp_path):
    frame = pysched.analyze(SOURCE, ["rocket-rv64", "sifive-u74"])._repr_html_()
    tell = 'parent.postMessage([...document.querySelectorAll("h3")].map(h => h.innerHTML), "*")'
    frame = frame.replace("&lt;/body&gt;", html.escape(f"<script>{tell}</script></body>"))
    listen = "<script>onmessage = ({data}) => document.body.replaceChildren(data)</script>"
    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{listen}<body>{frame}</body>")
    assert browse(tmp_path / "notebook.html") == "rocket-rv64,sifive-u74"


def test_code_that_cannot_be_scheduled_gets_a_note():
    analysis = pysched.analyze(
        ".set noreorder\nlw $2, 0($4)\nmove $3, $2\n", "r3000a", schedule=True
    )
    assert analysis.compared is None
    assert "there is no scheduled version: <input>:" in str(analysis)
