"use strict";
// Users' text reaches the page only through textContent, or through plain() where Plotly draws it.

const POINTS = 4000; // The most events drawn at once; zooming in brings the others.
const PAGE_ROWS = 200;
const SHAPES = ["circle", "square"];

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const chart = byId("chart");

function unpack(text, Type) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return new Type(bytes.buffer);
}

const times = unpack(data.times, Float64Array);
const source = unpack(data.source, Int32Array); // -1 is unassigned, and -2 an echo.
const train = unpack(data.train, Int32Array);
const confidence = unpack(data.confidence, Uint8Array);
const panels = data.panels.map(({ name, values }) => ({ name, values: unpack(values, Float32Array) }));

const plain = (text) => text.replace(/[&<>%]/g, (letter) => `&#${letter.charCodeAt(0)};`);
const colour = (label) => (label < 0 ? data.grey : data.colours[label % data.colours.length]);
const nameOf = (label) => (label >= 0 ? `source ${label}` : label === -1 ? "unassigned" : "echo");
const dated = data.origin !== null;
const toX = (time) => (dated ? new Date(Math.round(data.origin + 1000 * time)).toISOString().slice(0, -1) : time);
const fromX = (x) => (dated ? (chart._fullLayout.xaxis.r2l(x) - data.origin) / 1000 : x);
const padded = (start, end) => [start - (0.02 * (end - start) || 1), end + (0.02 * (end - start) || 1)];

function add(parent, tag, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

function addDot(parent, label) {
  const dot = document.createElement("span");
  dot.className = "dot";
  dot.style.background = colour(label);
  parent.prepend(dot);
}

/** The index of the first event at or after `time`. */
function firstFrom(time) {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Events in the range, by their look. Thinning picks irregularly, since a fixed stride could lock on to one source. */
function inView([start, end]) {
  const [first, stop] = [firstFrom(start), firstFrom(end)];
  const stride = Math.ceil((stop - first) / POINTS);
  const groups = new Map();
  let count = 0;
  for (let at = first; at < stop; at += stride, count++) {
    const index = Math.min(at + ((Math.imul(at, 2654435761) >>> 8) % stride), stop - 1);
    const look = source[index] < 0 ? source[index] : source[index] % (data.colours.length * SHAPES.length);
    if (!groups.has(look)) groups.set(look, []);
    groups.get(look).push(index);
  }
  const [drawn, all] = [count, stop - first].map((number) => number.toLocaleString("en"));
  byId("shown").textContent = stride > 1 ? `Showing ${drawn} of ${all} events; zoom in for the rest.` : `Showing ${all} events.`;
  return [...groups].sort((a, b) => a[0] - b[0]);
}

function eventTraces(range) {
  const groups = inView(range);
  const size = groups.reduce((sum, group) => sum + group[1].length, 0) > 1500 ? 3.5 : 5.5;
  return groups.flatMap(([look, indices]) => {
    const x = indices.map((i) => toX(times[i]));
    const text = indices.map((i) => {
      const own = train[i] >= 0 ? `, train ${train[i]}` : source[i] >= 0 ? ", stray" : "";
      const date = dated ? `<br>${toX(times[i]).replace("T", " ")} UTC` : "";
      return `${nameOf(source[i])}${own}<br>at ${times[i].toFixed(6)} ${data.unit}${date}<br>confidence ${confidence[i]}%`;
    });
    return panels.map(({ name, values }, place) => {
      const foot = look < 0 && place === 0; // These events have no interval.
      const symbol = foot ? "line-ns-open" : look < 0 ? ["circle-open", "x-thin-open"][look + 2] : SHAPES[Math.floor(look / data.colours.length)];
      return {
        x,
        y: indices.map((i) => (foot ? -0.05 * look - 0.02 : values[i])),
        text,
        yaxis: foot ? "y9" : `y${place + 2}`,
        mode: "markers",
        marker: { color: colour(look), size, symbol },
        name: nameOf(look),
        uid: `events${look + 2}x${place}`,
        legendgroup: nameOf(look),
        showlegend: place === 0 && (look < 0 || data.nSources <= data.colours.length),
        hovertemplate: `%{text}${foot ? "" : `<br>${plain(name)} %{y:.5~g}`}<extra></extra>`,
      };
    });
  });
}

function countTraces() {
  const bins = data.counts.columns;
  const x = bins.start.flatMap((start, i) => [toX(start), toX(bins.end[i])]);
  const twice = (values) => values.flatMap((value) => [value, value]);
  const text = bins.best.map((best, i) => {
    const effort = bins.effort[i] === null ? "" : `<br>${bins.effort[i]} s recorded`;
    return `sources: ${best} (${bins.minimum[i]} to ${bins.maximum[i]})<br>${bins.events[i]} events${effort}`;
  });
  const band = {
    x: bins.start.map((start, i) => toX((start + bins.end[i]) / 2)),
    base: bins.minimum,
    y: bins.maximum.map((most, i) => most - bins.minimum[i]),
    type: "bar",
    marker: { color: "#d9d9d9", line: { width: 0 } },
    hoverinfo: "skip",
  };
  const best = { x, y: twice(bins.best), text: twice(text), mode: "lines", line: { color: "#222" }, hoverinfo: "text" };
  return [band, best].map((trace) => ({ ...trace, showlegend: false }));
}

function mapTraces() {
  if (!data.map) return [];
  const [cells, width] = [unpack(data.map.values, Uint8Array), data.map.times.length];
  const heatmap = {
    type: "heatmap",
    x: data.map.times.map(toX),
    y: data.map.intervals,
    z: data.map.intervals.map((_, row) => cells.subarray(row * width, (row + 1) * width)),
    yaxis: `y${panels.length + 2}`,
    colorscale: [[0, "#fff"], [0.02, "#dde6ef"], [1, "#08203f"]],
    zmin: 0,
    zmax: Math.max(cells.reduce((most, cell) => Math.max(most, cell), 0), 1),
    showscale: false,
    hovertemplate: `interval %{y:.4~g} ${data.unit}<br>%{z}% in step<extra></extra>`,
  };
  return [heatmap];
}

function layout(range) {
  const rows = [["sources", 90], ...panels.map(({ name }) => [name, 190])];
  if (data.map) rows.push([`rhythm map: interval (${data.unit})`, 210]);
  const gap = 22;
  const height = rows.reduce((sum, row) => sum + row[1] + gap, -gap);
  const frame = { showline: true, linecolor: "#999", gridcolor: "#eee", zeroline: false, minorloglabels: "complete" };
  const axes = {};
  let top = height;
  rows.forEach(([name, own], place) => {
    const domain = [(top - own) / height, top / height];
    axes[`yaxis${place ? place + 1 : ""}`] = { ...frame, domain, title: { text: plain(name), font: { size: 12 } } };
    top -= own + gap;
  });
  const most = Math.max(1, ...data.counts.columns.maximum);
  Object.assign(axes.yaxis, { range: [-0.05 * most, 1.1 * most], dtick: Math.ceil(most / 4), fixedrange: true });
  Object.assign(axes.yaxis2, { type: wideIntervals ? "log" : "linear", rangemode: "tozero" });
  if (data.map) axes[`yaxis${rows.length}`].type = "log";
  const { start, end } = data.doubts.columns;
  const shade = { type: "rect", yref: "y2 domain", y0: 0, y1: 1, layer: "below", fillcolor: "#fdf0d5", line: { width: 0 } };
  const seen = start.flatMap((_, i) => (start[i] < range[1] && end[i] > range[0] ? [i] : [])).slice(0, 50);
  return {
    ...axes,
    yaxis9: { overlaying: "y2", range: [0, 1], visible: false, fixedrange: true },
    xaxis: {
      ...frame,
      type: dated ? "date" : "linear",
      range: range.map(toX),
      anchor: `y${rows.length}`,
      title: { text: dated ? "time (UTC)" : `time (${data.unit})` },
    },
    shapes: seen.map((i) => ({ ...shade, x0: toX(start[i]), x1: toX(end[i]) })),
    height: height + 100,
    margin: { l: 64, r: 130, t: 30, b: 70 },
    legend: { y: 0.97, itemsizing: "constant", tracegroupgap: 0, uirevision: 1 },
    bargap: 0,
    hovermode: "closest",
  };
}

const [shortest, longest] = panels[0].values.reduce(
  (ends, value) => (value > 0 && (value < ends[0] || value > ends[1]) ? [Math.min(ends[0], value), Math.max(ends[1], value)] : ends),
  [Infinity, 0],
);
const wideIntervals = longest > 12 * shortest;
const whole = padded(...data.extent);
const fixedTraces = [...countTraces(), ...mapTraces()];

/** Draw the events in `range`. `heights` holds the vertical zoom to keep, by axis. */
function draw(range, heights = {}) {
  const view = layout(range);
  for (const [axis, own] of Object.entries(heights)) view[axis].range = own;
  const empty = panels.map((_, place) => ({ x: [], y: [], yaxis: `y${place + 2}`, showlegend: false }));
  const config = { responsive: true, displaylogo: false, doubleClick: "autosize", modeBarButtons: [["zoom2d", "pan2d", "autoScale2d", "toImage"]] };
  return Plotly.react(chart, [...fixedTraces, ...empty, ...eventTraces(range)], view, config);
}

function onZoom(change) {
  if (change["xaxis.autorange"]) return draw(whole);
  if (!Object.keys(change).some((key) => key.startsWith("xaxis.range"))) return undefined;
  const zoomed = Object.entries(chart.layout).filter(([name, axis]) => name.startsWith("yaxis") && axis.autorange === false);
  return draw(chart.layout.xaxis.range.map(fromX), Object.fromEntries(zoomed.map(([name, axis]) => [name, axis.range])));
}

function addTable(section, { columns, total }) {
  const names = Object.keys(columns).filter((name) => name !== "end_utc");
  const count = columns.start.length;
  if (!count) return add(section, "p", "None.");
  const scroll = add(section, "div");
  scroll.className = "scroll";
  const table = add(scroll, "table");
  const head = table.createTHead().insertRow();
  for (const name of names) add(head, "th", name.replaceAll("_", " "));
  const body = table.createTBody();
  const more = add(section, "button", "More rows");
  more.onclick = () => {
    for (let i = body.rows.length, stop = Math.min(i + PAGE_ROWS, count); i < stop; i++) {
      const row = body.insertRow();
      for (const name of names) {
        const value = columns[name][i];
        const exact = typeof value !== "number" || Number.isInteger(value);
        const cell = add(row, "td", exact ? (value ?? "") : Math.abs(value) >= 10 ? value.toFixed(3) : +value.toPrecision(4));
        if (name === "source") addDot(cell, value ?? -1);
      }
      row.tabIndex = 0;
      row.onclick = () => draw(padded(columns.start[i], columns.end[i])).then(() => chart.scrollIntoView());
      row.onkeydown = (event) => event.key === "Enter" && row.onclick();
    }
    more.hidden = body.rows.length === count;
  };
  more.onclick();
  if (total > count) add(section, "p", `These are the ${count} largest of ${total}.`);
  return table;
}

document.title = `${data.count}: ${data.title}`;
for (const id of ["title", "count", "about"]) byId(id).textContent = data[id];
byId("lines").textContent = data.lines.join("\n");
data.sources.forEach((line, label) => {
  const item = add(byId("sources"), "li", line.trim());
  if (line.includes(":")) addDot(item, label);
});
addTable(byId("trains"), data.trains);
addTable(byId("doubts"), data.doubts);
draw(whole).then(() => {
  chart.on("plotly_relayout", onZoom);
  document.body.dataset.ready = "yes";
});
