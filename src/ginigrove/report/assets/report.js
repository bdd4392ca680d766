// Draws the figures and works the slider. Every count comes from Python, one for each stop of the
// slider; only the ratios that depend on the reader's beta and costs are worked out here.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const placeOf = (key) => document.querySelector(`[data-figure="${key}"]`);

const figures = { ...data.models[0]?.figures, ...data.figures };
const stale = new Set();

// Plotly's own `responsive` drops a figure's height, so the width is given here.
function draw(key) {
  // Plotly keeps and changes what it is given, and redraws only what differs from that.
  const { data: traces, layout } = structuredClone(figures[key]);
  const place = placeOf(key);
  layout.width = place.clientWidth;
  Plotly.react(place, traces, layout, { displayModeBar: false });
  // Printing leaves no time to draw again. With these, the style sheet scales a figure to the paper.
  place.style.setProperty("--shape", `${layout.width} / ${layout.height}`);
  for (const svg of place.querySelectorAll(".main-svg")) {
    svg.setAttribute("viewBox", `0 0 ${layout.width} ${layout.height}`);
  }
  stale.delete(key);
  place.ariaBusy = "false";
}

// Figures are redrawn one a frame, those in view first, which keeps dragging smooth.
function redrawSoon(key) {
  if (!stale.size) requestAnimationFrame(redrawNext);
  stale.add(key);
  placeOf(key).ariaBusy = "true";
}

function redrawNext() {
  if (stale.size > 1) requestAnimationFrame(redrawNext);
  if (stale.size) draw([...stale].find(isInView) ?? [...stale][0]);
}

function isInView(key) {
  const { top, bottom } = placeOf(key).getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

function countsAt({ tp, fp, fn, tn }, stop) {
  return { tp: tp[stop], fp: fp[stop], fn: fn[stop], tn: tn[stop] };
}

// The counts expected at the prevalence in use, which is usually that of the rows.
function restatedAt(model, stop) {
  const { tp, fp, fn, tn } = countsAt(model, stop);
  const [positive, negative] = model.weights;
  return { tp: tp * positive, fp: fp * negative, fn: fn * positive, tn: tn * negative };
}

const recall = (c) => c.tp / (c.tp + c.fn);
const precision = (c) => c.tp / (c.tp + c.fp);
const cost = (c, prices) => prices.fp * c.fp + prices.fn * c.fn;

function fbeta(c, beta) {
  const miss = Math.min(beta, 1) ** 2;
  const alarm = Math.max(beta, 1) ** -2;
  const found = (miss + alarm) * c.tp;
  return found / (found + miss * c.fn + alarm * c.fp);
}

function percent(share) {
  if (Number.isNaN(share)) return "undefined";
  if (share > 0 && share < 0.0005) return "<0.1%";
  if (share >= 0.9995 && share < 1) return ">99.9%";
  return `${(100 * share).toFixed(1)}%`;
}

function amount(value) {
  if (Number.isNaN(value)) return "undefined";
  const digits = value < 100 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 2 };
  return value.toLocaleString("en", digits);
}

// A count, or a sum of weights.
function tally(value) {
  const digits = value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 };
  return value.toLocaleString("en", digits);
}

// Of equally good stops, the one that flags fewest rows, as in Python.
function bestStop(merits, low) {
  const known = merits.map((merit) => (Number.isNaN(merit) ? -Infinity : merit));
  return known[low ? "indexOf" : "lastIndexOf"](Math.max(...known));
}

function startSlider() {
  const slider = byId("slider");
  const typed = byId("typed");
  let model;
  let threshold; // as text: that of the slider's stop, or a typed one that flags the same rows

  const setting = (id) => (byId(id).validity.valid ? byId(id).valueAsNumber : NaN);
  const beta = () => setting("beta");
  const prices = () => ({ fp: setting("cost-fp"), fn: setting("cost-fn") });
  const everyStop = () => model.thresholds.map((_, stop) => restatedAt(model, stop));
  const allFbetas = (weight = beta()) => everyStop().map((c) => fbeta(c, weight));
  const allCosts = (price = prices()) => everyStop().map((c) => cost(c, price));

  function showNumbers() {
    const stop = slider.valueAsNumber;
    const c = restatedAt(model, stop);
    const texts = {
      recall: percent(recall(c)),
      precision: percent(precision(c)),
      fbeta: percent(fbeta(c, beta())),
      cost: amount(cost(c, prices())),
    };
    for (const [cell, count] of Object.entries(countsAt(model, stop))) texts[cell] = tally(count);
    for (const place of document.querySelectorAll("[data-show]")) {
      place.textContent = texts[place.dataset.show];
    }
    typed.value = threshold;
    slider.setAttribute(
      "aria-valuetext",
      `${threshold}: ${texts.tp} found, ${texts.fn} missed, ${texts.fp} false alarms`,
    );
    byId("reset").disabled = threshold === model.thresholds[model.chosen];
    byId("highest").disabled = Number.isNaN(beta());
    byId("cheapest").disabled = Number.isNaN(cost(c, prices()));
    document.querySelectorAll(".command").forEach((place, index) => {
      place.textContent = `${model.commands[index]} ${threshold}`;
      place.nextElementSibling.textContent = "Copy";
    });
  }

  function moveFigures() {
    const at = Number(threshold);
    const c = restatedAt(model, slider.valueAsNumber);
    const trace = (key, uid) => figures[key].data.find((each) => each.uid === uid);
    const moveDot = (key, x, y) => Object.assign(trace(key, "dot"), { x: [x], y: [y] });

    for (const shape of [...figures.scores.layout.shapes, ...figures.trade_off.layout.shapes]) {
      shape.x0 = at;
      if (shape.type === "line") shape.x1 = at;
    }
    trace("trade_off", "curve").y = allFbetas();
    trace("cost", "curve").y = allCosts();
    trace("beta", "curve").y = trace("beta", "curve").x.map((weight) => fbeta(c, weight));
    moveDot("precision_recall", recall(c), precision(c));
    moveDot("roc", c.fp / (c.fp + c.tn), recall(c));
    moveDot("cost", at, cost(c, prices()));
    moveDot("beta", beta(), fbeta(c, beta()));
  }

  function update() {
    showNumbers();
    moveFigures();
    Object.keys(model.figures).forEach(redrawSoon);
  }

  function goTo(stop, text) {
    slider.value = stop;
    threshold = text ?? model.thresholds[slider.valueAsNumber];
    byId("inexact").textContent = "";
    update();
  }

  const step = (stops) => goTo(slider.valueAsNumber + stops);

  function choose(index) {
    model = data.models[index];
    Object.assign(figures, model.figures);
    byId("explorer").classList.toggle("low", model.low);
    document.querySelector("[data-side]").textContent = model.low ? "below" : "above";
    slider.max = model.thresholds.length - 1;
    goTo(model.chosen);
  }

  function goToTyped() {
    const { thresholds, above, upTo } = model;
    const wanted = typed.valueAsNumber;
    if (Number.isNaN(wanted)) return update();
    if (wanted <= Number(thresholds[0])) return goTo(0);
    if (wanted >= Number(thresholds.at(-1))) return goTo(thresholds.length - 1);
    const nearness = thresholds.map((each) => -Math.abs(each - wanted));
    const same = nearness.map((near, stop) => (above[stop] < wanted && wanted <= upTo[stop] ? near : NaN));
    if (!same.every(Number.isNaN)) return goTo(bestStop(same), String(wanted));
    goTo(bestStop(nearness));
    byId("inexact").textContent =
      `This page has no counts for ${wanted}. These are for the nearest stop, ${threshold}, ` +
      "which may flag other rows.";
  }

  function copyCommand({ target: button }) {
    getSelection().selectAllChildren(button.previousElementSibling);
    // navigator.clipboard is missing where the page is served without TLS.
    if (document.execCommand("copy")) button.textContent = "Copied";
  }

  for (const id of ["beta", "cost-fp", "cost-fn"]) byId(id).oninput = update;
  slider.oninput = () => goTo(slider.value);
  typed.onchange = goToTyped;
  typed.onkeydown = (event) => {
    const stops = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    if (!stops) return;
    event.preventDefault();
    if (typed.value !== threshold) goToTyped();
    step(stops);
  };
  byId("lower").onclick = () => step(-1);
  byId("raise").onclick = () => step(1);
  byId("reset").onclick = () => goTo(model.chosen);
  byId("highest").onclick = () => goTo(bestStop(allFbetas(), model.low));
  byId("cheapest").onclick = () => goTo(bestStop(allCosts().map((total) => -total), model.low));
  for (const button of document.querySelectorAll(".copy")) button.onclick = copyCommand;
  byId("model")?.addEventListener("change", (event) => choose(event.target.selectedIndex));
  choose(0);
}

const resizing = new ResizeObserver((changes) => {
  for (const { target: place } of changes) {
    if (place.clientWidth !== place.layout.width) redrawSoon(place.dataset.figure);
  }
});
for (const key of Object.keys(figures)) {
  draw(key);
  resizing.observe(placeOf(key));
}
for (const button of document.querySelectorAll("[data-save]")) {
  const filename = button.closest("figure").querySelector(".plot").dataset.figure;
  const format = button.dataset.save;
  button.onclick = () => {
    // One size whatever the window's, and a PNG fine enough to print.
    const figure = structuredClone(figures[filename]);
    const width = Math.max(640, parseInt(placeOf(filename).style.minWidth) || 0);
    const height = Math.max(440, figure.layout.height);
    Plotly.downloadImage(figure, { filename, format, width, height, scale: format === "png" ? 3 : 1 });
  };
}
addEventListener("beforeprint", () => {
  stale.forEach(draw);
  for (const folded of document.querySelectorAll("#ranking details")) folded.open = true;
});
if (data.models.length) startSlider();
