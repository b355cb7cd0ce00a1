"""An analysis as one HTML page that needs no other file. Its script draws it from JSON."""

import json
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from pysched.analysis.results import AnalysisData, TimedCode
from pysched.report.wording import chain_texts, explanation, headline, position, scope, where

FRAME_HEIGHT = 640


def page(analysis: AnalysisData) -> str:
    sides = [analysis, analysis.compared] if analysis.compared else [analysis]
    data = {
        "sides": [
            {"title": side.title, "total": side.total_cycles, "iterations": side.iterations}
            for side in sides
        ],
        "notes": [note for side in sides for note in side.notes],
        "regions": [[each and _region(each) for each in pair] for pair in analysis.pairs()],
    }
    compared = scope(analysis).replace(" -> ", " \N{RIGHTWARDS ARROW} ")
    return filled("page", data, analysis.file, compared)


def filled(name: str, data: object, file: str, subtitle: str) -> str:
    """Return the page made of the files with this `name`. Every page has the style of the first."""

    def text(stem: str, kind: str) -> str:
        return files("pysched.report").joinpath(f"{stem}.{kind}").read_text("utf-8")

    return Template(text(name, "html")).substitute(
        file=escape(file),
        scope=escape(subtitle),
        style="".join(text(stem, "css") for stem in dict.fromkeys(["page", name])),
        script=text(name, "js"),
        # With no `<` in it, nothing in the data can end its element.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def framed(analysis: AnalysisData) -> str:
    """Return the page in a frame, which keeps its style and script apart from a notebook's."""
    style = f"width:100%;height:{FRAME_HEIGHT}px;border:0"
    source = escape(page(analysis))
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{source}"></iframe>'


def _region(region: TimedCode) -> dict[str, Any]:
    return {
        "kind": region.kind,
        "name": region.name,
        "depth": region.depth,
        "cycles": region.cycles,
        "waste": region.nops + region.stalls,
        "headline": headline(region),
        "chains": chain_texts(region),
        "chain": region.marked_chain.steps,
        "pressure": list(region.pressure.items()),
        "steps": [
            {
                "line": position(step),
                "where": where(step),
                "text": step.text,
                "label": step.label,
                "cycle": step.cycle,
                "latency": step.latency,
                "nop": step.is_nop,
                "stall": step.stall.cycles if step.stall else 0,
                "hazard": bool(step.hazard),
                "why": explanation(region, step),
                "needs": [[d.on, d.through, d.latency, d.carried] for d in step.dependences],
            }
            for step in region.steps
        ],
    }
