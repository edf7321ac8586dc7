"use strict";

const CONFIG = { responsive: true, displaylogo: false, showSendToCloud: false, showTips: false, doubleClick: "reset" };
const NARROW = 640;
const charts = [...document.querySelectorAll(".chart")];
const near = new Set();
const zoomOfLink = new Map();

// A chart is drawn, and follows its link's zoom, only near the screen: a page may hold hundreds.
async function show(chart) {
  if (!chart.drawing) chart.drawing = draw(chart);
  await chart.drawing;
  const zoom = zoomOfLink.get(chart.dataset.link);
  if (zoom === chart.zoom) return;
  chart.zoom = zoom;
  chart.following = true;
  await Plotly.relayout(chart, zoom ? { "xaxis.range": [...zoom] } : { "xaxis.autorange": true });
  chart.following = false;
}

async function draw(chart) {
  const { data, layout } = JSON.parse(chart.nextElementSibling.textContent);
  if (chart.clientWidth < NARROW && !layout.legend) {
    layout.margin = { ...layout.margin, l: 56, r: 8 };
    layout.legend = { orientation: "h", x: 0, y: 1, yanchor: "bottom", maxheight: 48 };
  }
  await Plotly.newPlot(chart, data, layout, CONFIG);
  if (chart.dataset.link) chart.on("plotly_relayout", () => lead(chart));
}

function lead(chart) {
  if (chart.following) return;
  const { autorange, range } = chart.layout.xaxis;
  chart.zoom = autorange ? undefined : [...range];
  zoomOfLink.set(chart.dataset.link, chart.zoom);
  near.forEach(show);
}

const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) near[isIntersecting ? "add" : "delete"](target);
    near.forEach(show);
  },
  { rootMargin: "100% 0px" },
);
charts.forEach((chart) => watcher.observe(chart));
addEventListener("beforeprint", () => charts.forEach(show));

for (const section of document.querySelectorAll("section[id]")) {
  const link = document.createElement("a");
  link.href = `#${section.id}`;
  link.textContent = section.querySelector("h2").textContent;
  document.querySelector("nav").append(link);
}

// Pointing at a component lights its wires and its neighbours.
function light(diagram, name) {
  const neighbours = new Set([name]);
  for (const wire of diagram.querySelectorAll(".wire")) {
    const ends = [wire.dataset.source, wire.dataset.target];
    if (wire.classList.toggle("lit", ends.includes(name))) ends.forEach((end) => neighbours.add(end));
  }
  for (const box of diagram.querySelectorAll(".box")) {
    box.classList.toggle("lit", neighbours.has(box.dataset.name));
  }
}

for (const diagram of document.querySelectorAll(".diagram")) {
  diagram.addEventListener("mouseover", ({ target }) => light(diagram, target.closest(".box")?.dataset.name));
  diagram.addEventListener("mouseleave", () => light(diagram));
}
