// Parts 1 and 2: the car, its frames, and the attacks on them.
import { $, box, chart, dot, figure, html, line, path, svg, text } from "./draw.js";

const ROWS = 11, BIN = 100, INTRUDER = "intruder";
let units = new Map();

export const role = (forged) => (forged ? "forged" : "genuine");

export function drawCar(scene) {
  const counts = new Map(), most = $("car").clientWidth < 460 ? 6 : 8;
  scene.id.forEach((id) => scene.ids[id].ecu && counts.set(scene.ids[id].ecu, (counts.get(scene.ids[id].ecu) ?? 0) + 1));
  const busiest = [...counts.keys()].sort((one, other) => counts.get(other) - counts.get(one));
  const names = busiest.length > most ? [...busiest.filter((name) => name !== "others").slice(0, most - 1), "others"] : busiest;
  figure("car", 312, "A car from above, with its control units on one bus", (width) => {
    const columns = Math.ceil(names.length / 2), room = (width - 84) / Math.max(columns, 2), middle = 140;
    const unit = (name, x, y, style) => [name, svg("g", { class: `unit ${style}` }, line(x, y, x, middle),
      box(x - room / 2 + 4, y - 17, room - 8, 34, "", 9), text(x, y + 4, name.replace("clock group", "unit").slice(0, room / 7.5)))];
    const place = (n) => [42 + room * (Math.floor(n / 2) + 0.5), middle + (n % 2 ? 56 : -56)];
    units = new Map(names.sort().map((name, n) => unit(name, ...place(n), "genuine")));
    units.set(...unit(INTRUDER, 42 + room, 290, scene.forged.includes(1) ? "forged" : "absent"));
    const outline = `M46 30H${width - 110}C${width - 20} 30 ${width - 4} 80 ${width - 4} ${middle}S${width - 20} 250 ${width - 110} 250H46Q4 250 4 205V75Q4 30 46 30Z`;
    return [
      [0.12, 0.66].map((at) => [18, 240].map((y) => box(at * width, y, 0.15 * width, 22, "tyre", 8))),
      svg("path", { d: outline, class: "body" }), [...units.values()], line(26, middle, width - 30, middle, "line genuine"),
      [26, width - 30].map((x) => dot(x, middle, 5, "ring genuine")),
    ];
  });
}

export function drawFrames(scene, newest) {
  const sender = (n) => (scene.forged[n] ? INTRUDER : (scene.ids[scene.id[n]].ecu ?? "others"));
  const rows = Array.from({ length: ROWS }, (_, back) => newest - back).filter((n) => n >= 0);
  $("frames").replaceChildren(...rows.map((n) => html("tr", { class: role(scene.forged[n]) },
    html("td", {}, (scene.times[n] / 1000).toFixed(5)), html("td", {}, scene.ids[scene.id[n]].name),
    html("td", { class: "roomy" }, sender(n).replace("clock group", "unit")), html("td", {}, scene.data[n]))));
  const sending = units.get(sender(newest)) ?? units.get("others");
  for (const unit of units.values()) unit.classList.toggle("sending", unit === sending);
}

export function drawAttacks(scene) {
  const seconds = scene.times.at(-1) / 1000, bins = Array.from({ length: Math.floor((1000 * seconds) / BIN) + 1 }, () => [0, 0]);
  scene.times.forEach((time, n) => bins[Math.floor(time / BIN)][scene.forged[n]]++);
  const highest = Math.max(...bins.map(([genuine, forged]) => genuine + forged));
  chart("load", 210, "Genuine and forged frames over time", [0, seconds], [0, highest], (x, y) =>
    bins.map(([genuine, forged], n) => [[0, genuine], [genuine, genuine + forged]].map(([low, high], side) =>
      box(x((n * BIN) / 1000), y(high), 0.78 * (x(BIN / 1000) - x(0)), y(low) - y(high), `fill ${role(side)}`, 1))), " s");
  drawSignal(scene, seconds);
  const lines = scene.incidents.map((each) =>
    html("p", {}, html("span", { class: `pill ${each.severity}` }, each.kind), `The checks say: ${each.explanation}.`));
  $("incidents").replaceChildren(...(lines.length ? lines : [html("p", {}, html("span", { class: "pill clear" }, "quiet"), "The checks raise no incident.")]));
}

function drawSignal({ signal, times, forged }, seconds) {
  $("signal-title").textContent = signal ? `What receivers read: ${signal.name} ${signal.unit && `(${signal.unit})`}` : "No signal moves here, so none can be spoofed";
  if (!signal) return;
  const range = [Math.min(0, ...signal.values), Math.max(...signal.values)];
  chart("signal", 210, "The signal's values over time", [0, seconds], range, (x, y) => {
    const points = signal.frames.map((n, place) => [x(times[n] / 1000), y(signal.values[place]), forged[n]]);
    return [path(points.map((point) => point.slice(0, 2)), "thin"), points.map(([cx, cy, false_]) => dot(cx, cy, 1.8, `fill ${role(false_)}`))];
  }, " s");
}
