// Holds the page's state, asks the server, and wires the controls to the parts.
import { drawAttacks, drawCar, drawFrames } from "./bus.js";
import { $, bar, chosen, html, say } from "./draw.js";
import { drawPoisoning, drawProbes, drawRounds } from "./fleet.js";
import { drawGraph, drawNetwork, drawWindows } from "./network.js";

const all = (selector) => [...document.querySelectorAll(selector)];
const answers = new Map(), sliders = all("[name=window]");
let scene, insight, fleet, experiments, attacks, number, clock = 0, newest = -1;
let paused = matchMedia("(prefers-reduced-motion: reduce)").matches;

async function ask(address, keep = true) {
  try {
    const answer = answers.get(address) ?? (await (await fetch(address)).json());
    if (keep) answers.set(address, answer);
    $("lost").hidden = true;
    return answer;
  } catch {
    $("lost").hidden = false;
    return null;
  }
}

async function showScene() {
  const wanted = (attacks = all("[name=attack]:checked").map((each) => each.value).join());
  const answer = await ask(`scene?attacks=${wanted}`);
  if (!answer || wanted !== attacks) return;
  [scene, insight, newest] = [answer, null, -1];
  clock = scene.attack[0] - 5;
  drawCar(scene);
  drawAttacks(scene);
  for (const slider of sliders) slider.max = scene.windows.forged.length - 1;
  await showWindow(onset() + 1);
}

function onset() {
  const { forged, stride, width } = scene.windows;
  return forged.some(Boolean) ? forged.findIndex(Boolean) : Math.ceil((scene.times.findIndex((time) => time >= scene.attack[0]) - width) / stride);
}

async function showWindow(wanted) {
  number = Math.min(Math.max(wanted, sliders[0].min), sliders[0].max);
  for (const slider of sliders) {
    slider.value = number;
    say(slider.id, `${number}`);
  }
  drawWindows(scene, number);
  const asked = scene, answer = await ask(`scene?attacks=${attacks}&window=${number}`, false);
  if (answer?.number !== number || asked !== scene) return;
  drawGraph((insight = answer));
  drawNetwork(scene, insight);
}

function play(before) {
  requestAnimationFrame((now) => {
    if (scene) {
      if (!paused) clock = (clock + Math.min(100, now - (before ?? now)) * chosen("speed")) % scene.times.at(-1);
      const latest = scene.times.findLastIndex((time) => time <= clock);
      if (latest !== newest) drawFrames(scene, (newest = latest));
    }
    play(now);
  });
}

function pause(wanted) {
  paused = wanted;
  $("pause").textContent = paused ? "Play" : "Pause";
}

function step() {
  pause(true);
  clock = scene.times.find((time) => time > clock) ?? 0;
}

async function awaitFleet() {
  const answer = await ask("fleet", false);
  if (!answer || answer.waiting) return setTimeout(awaitFleet, 1000);
  for (const note of all(".waiting")) Object.assign(note, answer.error ? { textContent: `No fleet could be trained: ${answer.error}` } : { hidden: true });
  if (answer.error) return;
  fleet = answer;
  for (const card of all(".fleet")) card.hidden = false;
  redraw();
}

function drawExperiment() {
  const { title, rows, note, command, places } = experiments[chosen("experiment")], most = Math.max(1, ...rows.map((row) => row[1]));
  $("experiment").replaceChildren(html("h3", {}, title), ...rows.map(([name, value, ours]) => bar(name, value / most, value.toFixed(places), ours ? "genuine" : "hollow")),
    html("p", {}, note), html("p", { class: "mono soft" }, command));
}

function redraw() {
  if (scene) [drawCar, drawAttacks].forEach((draw) => draw(scene));
  if (insight) [drawWindows(scene, number), drawGraph(insight), drawNetwork(scene, insight)];
  if (fleet) [drawRounds, drawPoisoning, drawProbes].forEach((draw) => draw(fleet));
  newest = -1;
}

const reactions = {
  attack: showScene,
  window: (event) => showWindow(+event.target.value),
  experiment: drawExperiment,
  ...Object.fromEntries(["skew", "round"].map((name) => [name, () => drawRounds(fleet)])),
  ...Object.fromEntries(["poison", "defence", "hacked"].map((name) => [name, () => drawPoisoning(fleet)])),
  ...Object.fromEntries(["probed", "probers", "probe"].map((name) => [name, () => drawProbes(fleet)])),
};
addEventListener("input", (event) => reactions[event.target.name]?.(event));
addEventListener("resize", redraw);
$("pause").onclick = () => pause(!paused);
$("step").onclick = step;
$("onset").onclick = () => showWindow(onset());

const reading = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    const link = document.querySelector(`nav [href="#${target.id}"]`);
    isIntersecting ? link.setAttribute("aria-current", "true") : link.removeAttribute("aria-current");
  }
}, { rootMargin: "-40% 0px -59%" });
all(".part").forEach((part) => reading.observe(part));

pause(paused);
play();
experiments = await ask("experiments.json");
drawExperiment();
await showScene();
awaitFleet();
