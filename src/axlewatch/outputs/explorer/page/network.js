// Parts 3 to 5: one window, its graph, and what the network makes of it.
import { role } from "./bus.js";
import { $, bar, box, chart, dot, figure, html, line, path, percent, scale, svg, text } from "./draw.js";

const MEANINGS = {
  early: "came early", late: "came late", "off beat": "off its beat", uneven: "uneven gaps", rate: "too many frames",
  hurry: "hurried", step: "payload leapt", stray: "payload strayed", zigzag: "payload zigzagged", "new bits": "new bits moved",
  unknown: "unknown ID", young: "barely seen yet", latecomer: "appeared late", hindsight: "earlier frame doubted",
  score: "checks’ score", proof: "checks have proof",
};
let picked = null;

export function drawWindows(scene, number) {
  const { width: size, stride, context, forged } = scene.windows;
  const first = (number + 1 - context) * stride, count = (context - 1) * stride + size;
  figure("windows", 78 + 22 * context, "Frames, and the eight windows over them", (width) => {
    const x = scale(0, count, 0, width), lanes = scene.ids.length;
    const frames = Array.from({ length: count }, (_, n) => {
      const tall = scene.forged[first + n] ? 46 : 12 + (26 * ((scene.id[first + n] * 7) % lanes)) / lanes;
      return box(x(n), 50 - tall, Math.max(0.8, x(0.66)), tall, `fill ${role(scene.forged[first + n])}`, 1);
    });
    const windows = Array.from({ length: context }, (_, n) => {
      const own = number + 1 - context + n, newest = own === number, y = 66 + 22 * n, right = n < context / 2;
      const words = `${own}${forged[own] ? `: ${forged[own]} forged` : ""}`;
      return [box(x(n * stride), y, x(size), 16, `fill ${role(forged[own])} ${newest ? "" : "faded"}`, 5),
        text(right ? x(n * stride + size) + 8 : x(n * stride) - 8, y + 12, words, right ? "start" : "end", newest ? "ink" : "")];
    });
    return [box(x(count - size), 0, x(size), 66 + 22 * context, `shade ${role(forged[number])}`, 5), frames, windows];
  });
  const [start, end] = [number * stride, number * stride + size - 1].map((n) => scene.times[n]);
  $("window-words").textContent = `Window ${number} spans ${(end - start).toFixed(0)} ms, and ${forged[number] || "none"} of its ${size} frames ${forged[number] === 1 ? "is" : "are"} forged.`;
}

export function drawGraph(window) {
  const nodes = window.nodes.map((node, place) => ({ ...node, place })).sort((one, other) => one.name.localeCompare(other.name));
  const current = nodes.find((node) => node.name === picked) ?? nodes.reduce((one, other) => (other.attention > one.attention ? other : one));
  const hadFocus = $("graph").contains(document.activeElement), side = Math.min(420, $("graph").clientWidth);
  figure("graph", side, "The window's IDs; choose one", (width) => {
    const radius = side / 2 - 58, spots = [], crowded = nodes.length > 18;
    const buttons = nodes.map((node, n) => {
      const angle = (2 * Math.PI * n) / nodes.length - Math.PI / 2, [cos, sin] = [Math.cos(angle), Math.sin(angle)];
      const [x, y] = (spots[node.place] = [width / 2 + radius * cos, side / 2 + radius * sin]);
      const size = Math.min(18, (crowded ? 2 : 4) + 2.2 * Math.sqrt(node.frames)), turned = (angle * 180) / Math.PI + (cos < 0 ? 180 : 0);
      const label = crowded
        ? svg("g", { transform: `translate(${x} ${y}) rotate(${turned})` }, text((cos < 0 ? -1 : 1) * (size + 7), 4, node.name, cos < 0 ? "end" : "start"))
        : text(x + (size + 26) * cos, y + (size + 15) * sin + 4, node.name, "middle", node === current ? "ink" : "");
      const facts = { class: `node ${role(node.forged)}`, role: "button", tabindex: 0, "aria-label": node.name, "aria-pressed": node === current };
      const button = svg("g", facts, dot(x, y, size + 5, "halo"), dot(x, y, size, "fill"), label);
      const pick = (event) => {
        if (event.key && !["Enter", " "].includes(event.key)) return;
        event.preventDefault();
        picked = node.name;
        drawGraph(window);
      };
      return Object.assign(button, { onclick: pick, onkeydown: pick });
    });
    const edges = window.edges.map((ends) => svg("path", {
      d: `M${spots[ends[0]]}Q${[width, side].map((size, axis) => (size + spots[ends[0]][axis] + spots[ends[1]][axis]) / 4)} ${spots[ends[1]]}`,
      class: ends.some((end) => window.nodes[end].forged) ? "thin forged" : "thin",
    }));
    return [edges, buttons];
  }, "group");
  if (hadFocus) $("graph").querySelector("[aria-pressed=true]").focus({ preventScroll: true });
  const loudest = Object.entries(current.evidence).sort((one, other) => other[1] - one[1]).slice(0, 9);
  $("node").replaceChildren(html("h3", {}, current.name),
    html("p", { class: "soft" }, `${current.frames} of the window’s frames, ${current.forged || "none"} of them forged. Its loudest evidence, from 0 to 1:`),
    ...loudest.map(([name, value]) => bar(MEANINGS[name] ?? name, value, value.toFixed(2), role(value >= 0.5))));
}

export function drawNetwork(scene, window) {
  const { forged, context } = scene.windows;
  const attended = window.nodes.toSorted((one, other) => other.attention - one.attention).slice(0, 8);
  $("attention").replaceChildren(...attended.map((node) => bar(node.name, node.attention, percent(node.attention), role(node.forged))));
  const strongest = Math.max(...window.memory.flat().map(Math.abs)) || 1;
  figure("memory", 24 * context, "The memory's channels for each of the last eight windows", (width) =>
    window.memory.map((channels, n) => {
      const own = window.number + 1 - context + n, x = scale(0, channels.length, 34, width);
      const stripes = channels.map((value, channel) => svg("rect", {
        x: x(channel), y: 24 * n, width: x(1) - x(0), height: 20, class: "fill", opacity: 0.05 + Math.cbrt(Math.abs(value) / strongest),
      }));
      return [text(26, 24 * n + 14, own, "end", own === window.number ? "ink" : ""), svg("g", { class: role(forged[own]) }, stripes)];
    }));
  const families = Object.entries(window.families).sort((one, other) => other[1] - one[1]);
  $("verdict").replaceChildren(html("h4", {}, "Verdict"), html("div", { class: `large ${window.flagged ? "forged" : "taken"}` }, percent(window.probability)),
    html("p", {}, window.flagged ? "likely to hold an attack, so it is flagged. The kind is only a guess:" : "likely to hold an attack, so it passes."),
    ...(window.flagged ? families.map(([name, share]) => bar(name, share, percent(share), "forged")) : []));
  drawVerdicts(scene.windows, window.number);
}

function drawVerdicts({ probability, forged, threshold, context }, number) {
  const [first, last] = [context - 1, probability.length - 1];
  chart("verdicts", 150, "The probability of each window", [first, last], [0, 1], (x, y) => [
    forged.includes(0) && forged.some(Boolean) && box(x(forged.findIndex(Boolean)), y(1), x(forged.findLastIndex(Boolean)) - x(forged.findIndex(Boolean)), y(0) - y(1), "shade forged"),
    line(x(first), y(threshold), x(last), y(threshold), "line dashed"), text(x(last), y(threshold) - 6, "threshold", "end"),
    path(probability.slice(first).map((value, n) => [x(first + n), y(value)]), "line genuine"),
    dot(x(number), y(probability[number]), 6, `ring ${role(probability[number] > threshold)}`),
  ]);
}
