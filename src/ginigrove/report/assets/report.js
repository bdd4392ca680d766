// Draws the figures and works the slider. Every count comes from Python, one for each stop of the
// slider; only the ratios that depend on the reader's beta and costs are worked out here.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const placeOf = (key) => document.querySelector(`[data-figure="${key}"]`);

const figures = { ...data.models[0]?.figures, ...data.figures };
const stale = new Set();
const isFolded = (key) => placeOf(key).closest("details:not([open])") !== null;
let sliderState = () => ""; // the model and the threshold of the charts that follow the slider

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
  if (isFolded(key)) return; // It is drawn when its section opens.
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
  if (Number.isNaN(share)) return "";
  if (share > 0 && share < 0.0005) return "<0.1%";
  if (share >= 0.9995 && share < 1) return ">99.9%";
  return `${(100 * share).toFixed(1)}%`;
}

function amount(value) {
  if (Number.isNaN(value)) return "";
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

const fitBox = (box) => box.style.setProperty("--digits", box.value.length);

function startSlider() {
  const slider = byId("slider");
  const typed = byId("typed");
  const explorer = byId("explorer");
  const boxes = explorer.querySelectorAll("[type=number]");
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
      // A sentence whose figure cannot be worked out gives way to the reason.
      const sentence = place.closest("[data-unless]");
      if (!sentence) continue;
      sentence.hidden = !place.textContent;
      sentence.nextElementSibling.hidden = !sentence.hidden;
    }
    for (const cell of ["tp", "fp", "fn", "tn"]) {
      document.querySelector(`#explorer .${cell} b`).textContent = texts[cell];
    }
    typed.value = threshold;
    boxes.forEach(fitBox);
    const isOwn = threshold === model.thresholds[model.chosen];
    document.body.classList.toggle("moved", !isOwn || model !== data.models[0]);
    slider.setAttribute(
      "aria-valuetext",
      `${threshold}: ${texts.tp} found, ${texts.fn} ${byId("unflagged").textContent}, ${texts.fp} false alarms`,
    );
    byId("reset").disabled = isOwn;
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
    explorer.classList.toggle("low", model.low);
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
  for (const box of boxes) box.addEventListener("input", () => fitBox(box));
  for (const sentence of explorer.querySelectorAll("[data-unless]")) {
    const reason = document.createElement(sentence.tagName);
    reason.textContent = sentence.dataset.unless;
    sentence.after(reason);
  }
  // Leaving the threshold's box can move a button from under the pointer before the click ends.
  // So the box keeps the focus until then.
  const pressed = (event) => event.target.closest("button, summary");
  explorer.addEventListener("mousedown", (event) => pressed(event) && event.preventDefault());
  explorer.addEventListener("click", (event) => pressed(event)?.focus({ preventScroll: true }), true);
  sliderState = () => [model.name, `threshold ${threshold}`].filter(Boolean).join(", ");
  byId("model")?.addEventListener("change", (event) => choose(event.target.selectedIndex));
  choose(0);
}

function copyCommand({ target: button }) {
  getSelection().selectAllChildren(button.previousElementSibling);
  // navigator.clipboard is missing where the page is served without TLS.
  if (document.execCommand("copy")) button.textContent = "Copied";
}

// Plotly reads tags, entities and TeX in a title, as in drawing.py.
const literal = (text) => text.replace(/[&<>$%]/g, (letter) => `&#${letter.charCodeAt(0)};`);

// A saved chart leaves its page behind, so its picture and its file's name say what it shows.
function saveChart({ target: button }) {
  const place = button.closest("figure").querySelector(".plot");
  const [key, format, title] = [place.dataset.figure, button.dataset.save, place.getAttribute("aria-label")];
  const about = [document.querySelector("h1").textContent];
  if (!(key in data.figures)) about.push(sliderState());
  const subject = about.join(", ");
  const figure = structuredClone(figures[key]);
  const text = `<b>${literal(title)}</b><br>${literal(subject)}`;
  figure.layout.title = { text, x: 0.01, y: 1, yanchor: "top", pad: { t: 24 }, font: { size: 14 } };
  figure.layout.margin.t = key === "matrix" ? 150 : 96;
  // It has one size whatever the window's, and a PNG is fine enough to print.
  const longest = Math.max(title.length, subject.length);
  const width = Math.max(640, parseInt(place.style.minWidth) || 0, 9 * longest);
  const height = Math.max(440, figure.layout.height) + figure.layout.margin.t;
  const words = `${title} ${subject}`.match(/[\p{L}\p{M}\p{N}]+/gu);
  const filename = [...words.join("-")].slice(0, 80).join("");
  Plotly.downloadImage(figure, { filename, format, width, height, scale: format === "png" ? 3 : 1 });
}

function hintAtSwiping(box) {
  const hint = box.previousElementSibling;
  const edge = box.getBoundingClientRect().right + 1;
  const hidesStar = [...box.querySelectorAll(".gap")].some((cell) => cell.getBoundingClientRect().right > edge);
  hint.hidden = box.scrollWidth <= box.clientWidth + 1;
  hint.textContent = `Swipe sideways for the rest${hidesStar ? ", which has a starred gap" : ""}.`;
}

const keysIn = (part) => [...part.querySelectorAll(".plot")].map((place) => place.dataset.figure);
const resizing = new ResizeObserver((changes) => {
  for (const { target } of changes) {
    if (!target.matches(".plot")) requestAnimationFrame(() => hintAtSwiping(target));
    else if (target.clientWidth !== target.layout?.width) redrawSoon(target.dataset.figure);
  }
});
keysIn(document).filter((key) => !isFolded(key)).forEach(draw);
for (const part of document.querySelectorAll(".plot, .scrolls")) resizing.observe(part);
for (const box of document.querySelectorAll("figure .scrolls")) {
  box.onscroll = () => box.style.setProperty("--scrolled", `${box.scrollLeft}px`);
}
for (const part of document.querySelectorAll("details")) {
  part.ontoggle = () => {
    keysIn(part).forEach(redrawSoon);
    part.querySelectorAll(".scrolls").forEach(hintAtSwiping);
  };
}
for (const button of document.querySelectorAll("[data-save]")) button.onclick = saveChart;
for (const button of document.querySelectorAll(".copy")) button.onclick = copyCommand;

addEventListener("beforeprint", () => {
  const folded = [...document.querySelectorAll("details:not([open])")];
  for (const part of folded) part.open = true;
  new Set([...stale, ...folded.flatMap(keysIn)]).forEach(draw);
  const refold = () => folded.forEach((part) => (part.open = false));
  addEventListener("afterprint", refold, { once: true });
});
if (data.models.length) startSlider();
