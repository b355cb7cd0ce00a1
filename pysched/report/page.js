"use strict";
// Draws the report from its JSON. Users' text only ever enters the page as text nodes.

const { sides, notes, regions } = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 2 });
const largest = (values) => values.reduce((a, b) => Math.max(a, b), 0);
const HINT = "Point at an instruction to see what it needs. Arcs are dependences; dashed ones come from the iteration before.";
const ROW = 19, CHARACTER = 7.25, GUTTER = 46, LONGEST_TEXT = 30;
const NARROWEST_CELL = 6, WIDEST_CELL = 18, FEWEST_COLUMNS = 16;
const DEEPEST_INDENT = 4;
let chosen = 0;

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function change([first, second]) {
  if (!second) return html("span", { class: "cycles" }, number(first.cycles));
  const verdict = ["better", "", "worse"][Math.sign(second.cycles - first.cycles) + 1];
  return html("span", { class: `cycles ${verdict}` }, `${number(first.cycles)} → ${number(second.cycles)}`);
}

// Both panels get one scale, so that the faster one is visibly shorter.
function scaleFor(pair, width) {
  const steps = pair.flatMap((region) => region?.steps ?? []);
  const characters = Math.min(LONGEST_TEXT, largest(steps.map((step) => step.text.length)));
  const margin = GUTTER + (1 + largest(steps.map((step) => step.line.length))) * CHARACTER;
  const left = margin + (characters + 2) * CHARACTER;
  const span = largest(steps.map((step) => step.cycle + Math.max(step.latency, 1)));
  const cell = Math.max(NARROWEST_CELL, Math.min(WIDEST_CELL, Math.floor((width - left) / span)));
  const columns = Math.min(span, Math.max(FEWEST_COLUMNS, Math.floor((width - left) / cell)));
  return { margin, left, cell, columns, width: Math.max(width, left + cell * columns) };
}

function drawStep(step, y, column, scale, isCritical) {
  const kinds = `step ${isCritical ? "critical" : ""} ${step.hazard ? "hazard" : ""}`;
  const text = step.text.length > LONGEST_TEXT ? `${step.text.slice(0, LONGEST_TEXT - 1)}…` : step.text;
  const group = svg("g", { class: kinds, tabindex: 0, transform: `translate(0 ${y})` },
    svg("rect", { class: "row", width: scale.width, height: step.why ? 2 * ROW - 4 : ROW }),
    svg("text", { class: "faint", x: scale.margin - 6, y: 14, "text-anchor": "end" }, step.line),
    svg("text", { class: "code", x: scale.margin, y: 14 }, text));
  const bar = (kind, from, to) => {
    [from, to] = [Math.max(from, 0), Math.min(to, scale.columns)];
    if (to <= from) return;
    const x = scale.left + from * scale.cell, width = (to - from) * scale.cell - 1;
    group.append(svg("rect", { class: kind, x, width, y: 3, height: ROW - 6, rx: 2 }));
  };
  bar("stall", column - step.stall, column);
  bar(step.nop ? "nop" : "issue", column, column + 1);
  bar("latency", column + 1, column + step.latency);
  if (step.why) group.append(svg("text", { class: "why", x: scale.margin + 12, y: ROW + 10 }, step.why));
  return group;
}

function drawArc(from, to, kinds) {
  const edge = GUTTER - 2, reach = Math.min(GUTTER * 1.2, 10 + Math.sqrt(Math.abs(to - from)) * 2.2);
  const [start, end, bend] = from === to ? [from + 5, to - 3, 18] : [from + 2, to - 2, reach];
  const head = `M${edge - 4} ${end - 3}l4 3l-4 3`;
  return svg("path", { class: kinds, d: `M${edge} ${start}C${edge - bend} ${start} ${edge - bend} ${end} ${edge} ${end}${head}` });
}

function describe(region, step) {
  const needs = step.needs.map(([on, through, latency, carried]) =>
    `${through} from ${region.steps[on].where} (latency ${latency}${carried ? ", the iteration before" : ""})`);
  const sentences = [`issues in cycle ${step.cycle}, latency ${step.latency}`, step.why, needs.length && `needs ${needs.join(", ")}`];
  return [html("b", {}, `${step.line}: ${step.text}`), ` ${sentences.filter(Boolean).join("; ")}`];
}

function drawTimeline(region, scale) {
  const backdrop = svg("g", {}), rows = svg("g", {}), arcs = svg("g", { "pointer-events": "none" });
  const critical = new Set(region.chain), every = scale.cell < 12 ? 10 : 5;
  const middles = [];
  let y = 0, origin = -Infinity;
  const groups = region.steps.map((step, index) => {
    if (step.cycle - origin >= scale.columns) {  // the axis starts again from the left
      origin = index ? step.cycle - Math.min(step.stall, scale.columns - 4) : 0;
      for (let cycle = Math.ceil(origin / every) * every; cycle < origin + scale.columns; cycle += every) {
        const x = scale.left + (cycle - origin) * scale.cell;
        backdrop.append(svg("text", { class: "faint", x, y: y + 13 }, cycle));
      }
      y += ROW;
    }
    if (step.label) {
      rows.append(svg("text", { class: "faint", x: scale.margin - 8, y: y + 14 }, `${step.label}:`));
      y += ROW;
    }
    const group = rows.appendChild(drawStep(step, y, step.cycle - origin, scale, critical.has(index)));
    middles.push(y + ROW / 2);
    y += step.why ? 2 * ROW - 4 : ROW;
    return group;
  });
  const linked = groups.map(() => []);
  region.steps.forEach((step, index) => {
    for (const [on, , , carried] of step.needs) {
      const kinds = `arc ${carried ? "carried" : ""} ${critical.has(on) && critical.has(index) ? "critical" : ""}`;
      const arc = arcs.appendChild(drawArc(middles[on], middles[index], kinds));
      linked[index].push([arc, groups[on]]);
      linked[on].push([arc, groups[index]]);
    }
  });
  groups.forEach((group, index) => {
    const point = (on) => () => {
      group.classList.toggle("pointed", on);
      for (const [arc, other] of linked[index]) {
        arc.classList.toggle("pointed", on);
        other.classList.toggle("related", on && other !== group);
      }
      byId("detail").replaceChildren(...(on ? describe(region, region.steps[index]) : [HINT]));
    };
    for (const event of ["mouseenter", "focus"]) group.addEventListener(event, point(true));
    for (const event of ["mouseleave", "blur"]) group.addEventListener(event, point(false));
  });
  return svg("svg", { width: scale.width, height: y + 4 }, backdrop, rows, arcs);
}

function drawPanel(side, region) {
  const total = side.total === null ? "" : `: ${number(side.total)} cycles for ${number(side.iterations)} iterations`;
  const heading = html("h3", {}, side.title + total);
  if (!region) return html("section", {}, heading, html("p", {}, "It has no counterpart here."));
  const chains = region.chains.map(([text, marked]) => html("p", { class: marked ? "chain" : "" }, text));
  const meters = region.pressure.map(([name, busy]) =>
    html("span", {}, `${name} ${number(busy)}`, html("meter", { max: region.cycles, value: busy })));
  return html("section", {}, heading,
    html("div", {}, html("p", {}, region.headline), ...chains),
    html("div", { class: "pressure" }, html("span", {}, "pressure:"), ...meters),
    html("div", { class: "timeline" }));
}

function show(index) {
  const pair = regions[index], buttons = byId("regions").children;
  buttons[chosen].removeAttribute("aria-current");
  buttons[chosen = index].setAttribute("aria-current", "true");
  const title = pair[0].kind === "block" ? pair[0].name : `${pair[0].kind} ${pair[0].name}`;
  const cycles = change(pair);
  cycles.append(" cycles");
  byId("title").replaceChildren(title, cycles);
  const panels = sides.map((side, n) => drawPanel(side, pair[n]));
  byId("panels").replaceChildren(...panels);
  const scale = scaleFor(pair, panels[0].clientWidth - 16);  // a scroll bar may yet appear
  panels.forEach((panel, n) => pair[n] && panel.lastChild.append(drawTimeline(pair[n], scale)));
  byId("detail").replaceChildren(HINT);
}

function listRegions() {
  let owner = "";
  regions.forEach((pair, index) => {
    const { name, depth } = pair[0];
    if (!depth) owner = name.toLowerCase();
    const label = html("span", { class: "name", style: `padding-left:${10 * Math.min(depth, DEEPEST_INDENT)}px` }, depth ? `loop ${name}` : name);
    const button = html("button", { title: name, "data-function": owner }, label, change(pair));
    button.addEventListener("click", () => show(index));
    byId("regions").append(button);
  });
  byId("columns").append(sides.length > 1 ? `cycles: ${sides[0].title} → ${sides[1].title}` : "cycles");
  byId("filter").addEventListener("input", ({ target }) => {
    for (const button of byId("regions").children) {
      button.hidden = !button.dataset.function.includes(target.value.toLowerCase());
    }
  });
}

// The page opens on the deepest loop, and among those on the one that wastes most.
function mostTelling() {
  const order = (a, b) => regions[b][0].depth - regions[a][0].depth || regions[b][0].waste - regions[a][0].waste;
  return [...regions.keys()].sort(order)[0];
}

byId("notes").append(...notes.map((note) => html("p", {}, note)));
listRegions();
if (regions.length) {
  show(mostTelling());
  byId("regions").children[chosen].scrollIntoView({ block: "nearest" });
  addEventListener("resize", () => show(chosen));
} else {
  byId("title").append("It has no instructions.");
}
