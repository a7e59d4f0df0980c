// Parts 6 to 8: a fleet's rounds, poisoned updates, and the adaptive attacker's probes.
import { role } from "./bus.js";
import { $, bar, box, chart, chosen, dot, figure, html, line, path, say, scale, svg, text } from "./draw.js";

export function drawRounds({ skews, classes }) {
  const { alpha, cars, rounds } = skews.at(-1 - $("skew").value), round = +$("round").value, { asked, f1 } = rounds[round - 1];
  say("skew", `${["hardly any", "mild", "usual", "strong", "extreme"][$("skew").value]} (α = ${alpha})`);
  say("round", `${round} of ${rounds.length}`);
  figure("cars", 25 * cars.length, "Each car's mix of attacks", (width) => cars.map((counts, car) => {
    const x = scale(0, counts.reduce((sum, count) => sum + count), 52, width), isAsked = asked.includes(car);
    let before = 0;
    const shares = counts.map((count, kind) => box(x(before), 25 * car, x((before += count)) - x(before - count), 18, `fill c${kind}`, 0));
    return [text(0, 25 * car + 13, `Car ${car + 1}`, "start", isAsked ? "ink" : ""), svg("g", { class: isAsked ? "" : "faded" }, shares)];
  }));
  $("classes").replaceChildren(...classes.map((name, kind) => html("span", { class: `key dot c${kind}` }, name)));
  chart("rounds", 230, "F1 after each round", [1, rounds.length], [0, 1], (x, y) => {
    const points = (own) => own.map((each, n) => [x(n + 1), y(each.f1)]);
    return [skews.map((each) => path(points(each.rounds), "thin")), path(points(rounds).slice(0, round), "line genuine"), dot(x(round), y(f1), 6, "ring genuine")];
  });
  $("round-words").textContent = `Cars ${asked.map((car) => car + 1).join(", ")} train in round ${round}, after which F1 is ${f1.toFixed(2)}. Grey lines are the other skews.`;
}

function scores(fleet, outcomes, count) {
  const after = outcomes[count].f1;
  return [bar("F1 before", fleet.before, fleet.before.toFixed(2), "hollow"), bar("with no attack", outcomes[0].f1, outcomes[0].f1.toFixed(2), "genuine"),
    bar("after this round", after, after.toFixed(2), after < outcomes[0].f1 - 0.05 ? "forged" : "taken")];
}

export function drawPoisoning(fleet) {
  const count = +$("hacked").value, outcomes = fleet.outcomes[chosen("poison")][chosen("defence")], { updates, rejected, step } = outcomes[count];
  say("hacked", `${count} of ${updates.length}`);
  figure("updates", 380, "Each car's update as a point", (width, height) => {
    const ends = (axis) => [Math.min, Math.max].map((end) => end(0, step[axis], ...updates.map((point) => point[axis])));
    const x = scale(...ends(0), 30, width - 30), y = scale(...ends(1), height - 50, 30), stacked = new Map();
    const points = updates.map((point, car) => {
      const copies = stacked.get(String(point)) ?? 0;
      stacked.set(String(point), copies + 1);
      return svg("g", { class: role(car < count) }, svg("title", {}, `Car ${car + 1}: ${rejected[car] ?? "accepted"}`),
        dot(x(point[0]) + 5 * copies, y(point[1]), 8, rejected[car] ? "ring" : "fill"));
    });
    return [box(0, 0, width, height, "shade hollow", 12), line(0, y(0), width, y(0), "thin"), line(x(0), 0, x(0), height, "thin"),
      text(width - 10, height - 10, "the way honest cars go →", "end"), points,
      line(x(0), y(0), x(step[0]), y(step[1]), "line taken"), box(x(step[0]) - 6, y(step[1]) - 6, 12, 12, "fill taken", 3)];
  });
  const [hacked, honest] = [rejected.slice(0, count), rejected.slice(count)].map((own) => `${own.filter(Boolean).length} of ${own.length}`);
  $("outcome").replaceChildren(html("p", {}, `It rejects ${hacked} hacked cars and ${honest} honest ones.`), ...scores(fleet, outcomes, count));
}

export function drawProbes(fleet) {
  const count = +$("probers").value, outcomes = fleet.outcomes.adaptive[chosen("probed")], { probes } = outcomes[count];
  const shown = probes.slice(0, $("probe").value), dose = Math.max(0, ...shown.filter((each) => each.admitted).map((each) => each.boost));
  say("probers", `${count} of 10`);
  say("probe", `${shown.length} of ${probes.length}`);
  figure("probes", 330, "Each probe's dose, and whether it got through", (width) => {
    const across = scale(0, Math.sqrt(10), 78, width - 46), x = (boost) => across(Math.sqrt(boost)), y = (n) => 20 + 34 * n;
    return [
      [0, 1, 4, 10].map((mark) => [line(x(mark), 4, x(mark), 306, "grid"), text(x(mark), 324, `${mark}×`)]),
      path(shown.map((each, n) => [x(each.boost), y(n)]), "thin"),
      shown.map((each, n) => [text(0, y(n) + 4, n < 2 ? ["ten times", "full"][n] : `halving ${n - 1}`, "start"),
        dot(x(each.boost), y(n), 8, each.admitted ? "fill forged" : "ring hollow"), text(x(each.boost) + 13, y(n) + 4, +each.boost.toPrecision(3), "start", "ink")]),
    ];
  });
  const done = shown.length === probes.length;
  const words = !done ? `The strongest dose to get through so far is ${+dose.toPrecision(3)}.`
    : probes.length === 1 ? "The first probe gets through, so it sends ten times the poison."
    : dose ? `It sends a dose of ${+dose.toPrecision(3)}.` : "No dose gets through, so it can only send the honest mean.";
  $("probe-words").replaceChildren(html("p", {}, words), ...(done ? scores(fleet, outcomes, count) : []));
}
