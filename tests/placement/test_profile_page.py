"""The HTML report of a profile, in Chromium."""

import json

import pytest
from support.browser import browse
from support.placing import Project
from support.tools import call

import pysched
from pysched.cli.main import main

HOSTILE = "</script><img src=x onerror=document.title=1>"
VISIT = """<script>
const all = (query, within = document) => [...within.querySelectorAll(query)];
const text = (each) => each.textContent;
const rows = (table) => all(`${table} tbody tr`).map((row) => all("td", row).map(text));
const width = (bar) => all("span", bar).reduce((sum, part) => sum + part.offsetWidth, 0);
const area = (chart) => all("rect", chart).reduce((sum, bar) => sum + bar.getBBox().height, 0);
const seen = { ranked: rows("#functions"), widths: all(".bar div").map(width) };
Object.assign(seen, { conflicts: rows("#conflicts"), areas: all("#sets svg").map(area) });
seen.hasCache = document.querySelector("#cache").offsetHeight > 0;
all("#causes button").find((button) => button.textContent.startsWith("instruction cache")).click();
seen.byMisses = rows("#functions");
document.querySelector("#filter").value = "IMG";
document.querySelector("#filter").dispatchEvent(new Event("input"));
Object.assign(seen, { found: rows("#functions"), images: all("img").length });
seen.requests = performance.getEntriesByType("resource").length;
document.body.replaceChildren(JSON.stringify(seen));
</script>"""


def visit(page):
    page.write_text(page.read_text().replace("</body>", f"{VISIT}</body>"))
    return json.loads(browse(page))


@pytest.fixture(scope="module")
def game(tmp_path_factory):
    game = Project(tmp_path_factory.mktemp("page"))
    game.elf = game.link("plain")
    call("llvm-objcopy-22", f"--redefine-sym=main={HOSTILE}", game.elf)
    game.json, page = game.folder / "profile.json", game.folder / "placed.html"
    run = f"run -q --target r3000a {game.elf} --json {game.json} --html {game.folder}/run.html"
    place = f"place -q --target r3000a {game.elf} --profile {game.json} --html {page}"
    assert main(run.split()) == main([*place.split(), "-o", str(game.folder / "order")]) == 0
    game.profile, game.seen = pysched.run(game.elf, "r3000a"), visit(page)
    return game


def test_functions_are_ranked_with_bars_to_scale(game):
    functions, seen = game.profile.functions, game.seen
    assert [row[:2] for row in seen["ranked"]] == [[f.name, f"{f.cycles:,}"] for f in functions]
    assert seen["widths"][2] / seen["widths"][0] == pytest.approx(
        functions[2].cycles / functions[0].cycles, abs=0.03
    )


def test_a_cause_ranks_them_afresh(game):
    costs = [f.causes.get("instruction cache misses", 0) for f in game.profile.functions]
    assert [row[1] for row in game.seen["byMisses"]] == [
        f"{c:,}" for c in sorted(costs, reverse=True) if c
    ]


def test_conflicts_are_shown_before_and_after(game):
    name, evictor, before, after = game.seen["conflicts"][0]
    assert (
        {name, evictor} == {"shade", "blend"}
        and int(before.replace(",", "")) > 5000
        and after == "0"
    )
    assert game.seen["hasCache"] and game.seen["areas"][0] > 50 * game.seen["areas"][1] > 0


def test_names_stay_text_and_nothing_is_fetched(game):
    assert [row[0] for row in game.seen["found"]] == [HOSTILE]
    assert (game.seen["images"], game.seen["requests"]) == (0, 0)
    assert HOSTILE not in (game.folder / "order").read_text()


def test_a_profile_alone_has_no_conflicts(game):
    seen = visit(game.folder / "run.html")
    assert seen["ranked"] == game.seen["ranked"] and not seen["hasCache"]
