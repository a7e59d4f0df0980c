// Small builders for HTML and SVG. Text always goes in as text.
export const $ = (id) => document.getElementById(id);
export const chosen = (name) => document.querySelector(`[name=${name}]:checked`).value;
export const percent = (share) => `${(100 * share).toFixed(share > 0.99 && share < 1 ? 1 : 0)}%`;

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(3).filter((child) => child || child === 0));
  return element;
}
export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const text = (x, y, words, anchor = "middle", style = "") =>
  svg("text", { x, y, "text-anchor": anchor, class: style }, String(words));
export const line = (x1, y1, x2, y2, style) => svg("line", { x1, y1, x2, y2, class: style });
export const box = (x, y, width, height, style, rx = 2) => svg("rect", { x, y, width, height, rx, class: style });
export const dot = (cx, cy, r, style) => svg("circle", { cx, cy, r, class: style });
export const path = (points, style) => svg("polyline", { points: points.join(" "), class: style });
export const scale = (from, to, start, end) => (value) => start + ((value - from) / (to - from || 1)) * (end - start);

export const bar = (label, share, value, style) =>
  html("div", { class: `bar ${style}` }, html("span", {}, label),
    html("div", {}, html("i", { style: `width: ${100 * share}%` })), html("b", {}, value));

export function say(slider, words) {
  $(`${slider}-text`).textContent = words;
  $(slider).setAttribute("aria-valuetext", words);
}

// Figures are drawn at their real width, so that their text is as readable on a phone.
export function figure(id, height, label, draw, role = "img") {
  const width = $(id).clientWidth;
  $(id).replaceChildren(svg("svg", { width, height, role, "aria-label": label }, draw(width, height)));
}

export function ticks(low, high, most = 4) {
  const rough = (high - low || 1) / most, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((each) => each * power >= rough), first = Math.floor(low / step);
  return Array.from({ length: Math.max(2, Math.ceil(high / step) - first + 1) }, (_, n) => +((first + n) * step).toPrecision(8));
}

export function chart(id, height, label, across, upwards, draw, unit = "") {
  figure(id, height, label, (width) => {
    const levels = ticks(...upwards), left = 12 + 7 * Math.max(...levels.map((each) => String(each).length));
    const x = scale(...across, left + 6, width - 12), y = scale(levels[0], levels.at(-1), height - 24, 8);
    const marks = ticks(...across, width / 80).filter((each) => each >= across[0] && each <= across[1]);
    return [
      levels.map((level) => [line(left, y(level), width, y(level), "grid"), text(left - 8, y(level) + 4, level, "end")]),
      marks.map((mark) => text(x(mark), height - 4, mark + unit)),
      draw(x, y),
    ];
  });
}
