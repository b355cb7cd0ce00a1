"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const ROWS = 100;
const CONFLICTS = 40;
const COLOURS = ["#d3392c", "#8a3fd1", "#12958c", "#e36c1a", "#c2408f", "#6b8e23", "#8b6b4a", "#667085"];
const find = (query) => document.querySelector(query);
const count = (number) => number.toLocaleString("en-US");
const share = (cycles) => `${((100 * cycles) / (data.cycles || 1)).toFixed(1)}%`;

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

const totals = new Map();
for (const { causes } of data.functions) {
  for (const [cause, cycles] of Object.entries(causes)) totals.set(cause, (totals.get(cause) ?? 0) + cycles);
}
const causes = [...totals.keys()].filter((cause) => totals.get(cause)).sort((a, b) => totals.get(b) - totals.get(a));
const colours = new Map([["useful work", "var(--issue)"], ["nops", "var(--nop)"]]);
causes.filter((cause) => !colours.has(cause)).forEach((cause, at) => {
  colours.set(cause, COLOURS[Math.min(at, COLOURS.length - 1)]);
});
let chosen = null;

function drawFunctions() {
  const cost = (each) => (chosen === null ? each.cycles : each.causes[chosen] ?? 0);
  const wanted = find("#filter").value.toLowerCase();
  const ranked = data.functions
    .filter((each) => cost(each) && each.name.toLowerCase().includes(wanted))
    .sort((a, b) => cost(b) - cost(a));
  const body = find("#functions tbody");
  body.replaceChildren();
  for (const each of ranked.slice(0, ROWS)) {
    const row = add(body, "tr");
    add(row, "td", each.name);
    add(row, "td", count(cost(each)), "number");
    add(row, "td", share(cost(each)), "number");
    const bar = add(add(row, "td", "", "bar"), "div");
    for (const cause of (chosen === null ? causes : [chosen]).filter((cause) => each.causes[cause])) {
      const part = add(bar, "span");
      part.style.width = `${(100 * each.causes[cause]) / cost(ranked[0])}%`;
      part.style.background = colours.get(cause);
      part.title = `${cause}: ${count(each.causes[cause])}`;
    }
  }
  find("#ranked").textContent = chosen ?? "cycles";
  find("#more").textContent = ranked.length > ROWS ? `and ${count(ranked.length - ROWS)} more` : "";
}

function drawCauses() {
  for (const cause of causes) {
    const button = add(find("#causes"), "button");
    add(button, "i").style.background = colours.get(cause);
    button.append(`${cause} ${share(totals.get(cause))}`);
    button.onclick = () => {
      chosen = chosen === cause ? null : cause;
      for (const each of find("#causes").children) each.ariaPressed = each === button && chosen !== null;
      drawFunctions();
    };
  }
}

function drawCache() {
  const shape = (parent, tag, attributes) => {
    const made = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    return made;
  };
  // Both charts have one scale, so that their areas compare.
  const highest = Object.values(data.sets).flat().reduce((a, b) => Math.max(a, b), 1);
  for (const [side, sets] of Object.entries(data.sets)) {
    add(find("#sets"), "h3", side);
    const box = { viewBox: `0 0 ${sets.length} 100`, preserveAspectRatio: "none", role: "img", "aria-label": side };
    const chart = shape(find("#sets"), "svg", box);
    sets.forEach((misses, x) => {
      if (!misses) return;
      const height = (100 * misses) / highest;
      const bar = shape(chart, "rect", { x, y: 100 - height, width: 1, height, class: "stall" });
      shape(bar, "title", {}).textContent = `set ${x}: ${count(misses)} misses`;
    });
  }
  for (const [name, evictor, before, after] of data.conflicts.slice(0, CONFLICTS)) {
    const row = add(find("#conflicts tbody"), "tr");
    add(row, "td", name);
    add(row, "td", evictor);
    add(row, "td", count(before), "number");
    add(row, "td", count(after), `number ${after < before ? "better" : after > before ? "worse" : ""}`);
  }
  find("#cache").hidden = false;
}

for (const note of data.notes) add(find("#notes"), "p", note);
find("#filter").oninput = drawFunctions;
drawCauses();
drawFunctions();
if (data.sets) drawCache();
