"use strict";
// Names from the recording reach the page only as text nodes, never as markup.

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en-US");
const percent = (part, whole) => (whole ? (100 * part) / whole : 0).toFixed(2) + "%";
const state = { event: null, tree: null, zoom: 0, matches: null, sortColumn: 1, rows: 15 };

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function fillList(id, sentences) {
  byId(id).replaceChildren(...sentences.map((sentence) => element("li", sentence)));
}

function describeAmount(weight, samples) {
  const time = state.event.isOffCpu ? `${(weight / 1e9).toFixed(3)} s blocked, ` : "";
  return `${percent(weight, state.event.weight)}, ${time}${count(samples)} samples`;
}

/** A canvas as wide as its box, sharp on any screen. */
function preparePen(canvas, height) {
  const scale = Math.min(window.devicePixelRatio, 16000 / height);
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * scale;
  canvas.height = height * scale;
  const pen = canvas.getContext("2d");
  pen.scale(scale, scale);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  return pen;
}

// The verdict

function showVerdict() {
  const { command, host, recordings, incomplete, unreadable, missingRanks, samples, lost, damage, advice } = data.verdict;
  const flaws = [
    incomplete > unreadable && `${count(incomplete - unreadable)} not complete`,
    unreadable && `${count(unreadable)} unreadable`,
    missingRanks && `${count(missingRanks)} rank${missingRanks === 1 ? "" : "s"} missing`,
  ];
  const whole = flaws.filter(Boolean).join(", ") || "complete";
  const loss = lost ? `${count(lost)} lost (${percent(lost, lost + samples)})` : "none lost";
  const part = data.isSelection ? ["Below is only the part that was selected."] : [];
  byId("command").textContent = [host, command].filter(Boolean).join(": ");
  byId("verdict").textContent =
    `${count(recordings)} recording${recordings === 1 ? "" : "s"}, ${whole}: ${count(samples)} samples, ${loss}`;
  byId("verdict").classList.toggle("bad", incomplete + missingRanks + lost > 0);
  fillList("remarks", [...damage, ...advice, ...part]);
}

// The flame graph. Frame 0 stands for all; each frame comes before those that it calls.

const ROW_HEIGHT = 18;
const FRAMES_DRAWN_MAX = 5000;

function buildTree(event) {
  const frames = [{ depth: 0, function: -1, weight: event.weight, samples: event.samples, start: 0, used: 0, parent: -1 }];
  const path = [0];
  for (let at = 0; at < event.frames.length; at += 4) {
    const depth = event.frames[at] + 1;
    const weight = event.frames[at + 2];
    while (path.length > depth) frames[path.pop()].end = frames.length;
    const parent = frames[path[depth - 1]];
    path.push(frames.length);
    frames.push({
      depth, function: event.frames[at + 1], weight, samples: event.frames[at + 3],
      start: parent.start + parent.used, used: 0, parent: path[depth - 1],
    });
    parent.used += weight;
  }
  for (const index of path) frames[index].end = frames.length;
  return frames;
}

function functionOf(frame) {
  return frame.function < 0 ? ["all", "", "task"] : data.functions[frame.function];
}

/** The frames under the zoom that are at least so heavy, or null if they are too many to draw. */
function framesFrom(leastWeight) {
  const found = [];
  for (let index = state.zoom; index < state.tree[state.zoom].end; ) {
    const isWide = state.tree[index].weight >= leastWeight;
    if (isWide && found.push(index) > FRAMES_DRAWN_MAX) return null;
    index = isWide ? index + 1 : state.tree[index].end;
  }
  return found;
}

function makeBox(index, left, width, pixels) {
  const frame = state.tree[index];
  const [name, , kind] = functionOf(frame);
  const box = element("div", width * pixels > 20 ? name : "", kind);
  box.classList.toggle("match", Boolean(state.matches?.[frame.function]));
  box.dataset.frame = index;
  box.style.cssText = `left:${100 * left}%;width:${100 * width}%;top:${frame.depth * ROW_HEIGHT}px;` +
    `--shade:${((frame.function + 1) * 7) % 15}%`;
  return box;
}

function drawFlame() {
  const focus = state.tree[state.zoom];
  const pixels = byId("flame").clientWidth || 1000;
  const boxes = document.createDocumentFragment();
  const whole = focus.weight || 1;
  let shown = null;
  let deepest = 0;
  for (let least = whole / pixels; !shown; least *= 1.5) shown = framesFrom(least);
  for (let index = focus.parent; index >= 0; index = state.tree[index].parent) {
    boxes.appendChild(makeBox(index, 0, 1, pixels)).classList.add("above");
  }
  for (const index of shown) {
    const frame = state.tree[index];
    boxes.appendChild(makeBox(index, (frame.start - focus.start) / whole, frame.weight / whole, pixels));
    deepest = Math.max(deepest, frame.depth);
  }
  byId("flame").replaceChildren(boxes);
  byId("flame").style.height = `${(deepest + 1) * ROW_HEIGHT}px`;
  byId("reset").disabled = state.zoom === 0;
  describeFrame(state.zoom);
}

function describeFrame(index) {
  const frame = state.tree[index];
  const [name, binary] = functionOf(frame);
  const hint = index ? "" : ". Callers are above what they call; a click zooms.";
  byId("detail").textContent =
    `${describeAmount(frame.weight, frame.samples)}: ${name}${binary ? ` (${binary})` : ""}${hint}`;
}

function zoomTo(index) {
  state.zoom = index;
  drawFlame();
}

// Searching

/** Text is found anywhere, in any case. Between slashes it is a regular expression. */
function matcherFor(query) {
  if (/^\/.+\/$/s.test(query)) {
    const pattern = new RegExp(query.slice(1, -1));
    return (name) => pattern.test(name);
  }
  const lowered = query.toLowerCase();
  return (name) => name.toLowerCase().includes(lowered);
}

/** A stack counts once, however many of its frames match. */
function describeMatches() {
  let weight = 0;
  let samples = 0;
  for (let index = 1; index < state.tree.length; ) {
    const frame = state.tree[index];
    const isMatch = state.matches[frame.function];
    weight += isMatch ? frame.weight : 0;
    samples += isMatch ? frame.samples : 0;
    index = isMatch ? frame.end : index + 1;
  }
  return `Matched ${state.event.pruned ? "at least " : ""}${describeAmount(weight, samples)}`;
}

function search() {
  const query = byId("search").value;
  try {
    const matcher = query ? matcherFor(query) : null;
    state.matches = matcher && data.functions.map(([name]) => matcher(name));
    byId("matched").textContent = matcher ? describeMatches() : "";
  } catch {
    state.matches = null;
    byId("matched").textContent = "Not a regular expression";
  }
  drawFlame();
  drawTable();
}

function searchExactly(name) {
  byId("search").value = `/^${name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$/`;
  search();
}

// The table. A row is: function, self, total, samples, the most in one rank, that rank.

function makeHeading(title, column) {
  const heading = element("th", "", "number");
  const button = heading.appendChild(element("button", title));
  if (column === state.sortColumn) heading.setAttribute("aria-sort", "descending");
  button.onclick = () => {
    state.sortColumn = column;
    drawTable();
  };
  return heading;
}

function makeShare(weight) {
  const cell = element("td", percent(weight, state.event.weight), "number share");
  cell.style.setProperty("--share", cell.textContent);
  return cell;
}

function makeRow([number, self, total, samples, most, rank]) {
  const [name, binary] = data.functions[number];
  const ranks = state.event.ranks.length;
  const row = element("tr", "");
  row.append(makeShare(self), makeShare(total), element("td", count(samples), "number"));
  row.append(Object.assign(element("td", name), { title: name }), element("td", binary));
  if (ranks > 1) {
    row.append(element("td", rank === null ? "" : `rank ${rank}: ${((most * ranks) / self).toFixed(2)} × the mean`));
  }
  row.onclick = () => searchExactly(name);
  return row;
}

function drawTable() {
  const { table, ranks, functionCount } = state.event;
  const rows = table.filter(([number]) => !state.matches || state.matches[number]);
  rows.sort((a, b) => b[state.sortColumn] - a[state.sortColumn]);
  byId("table-head").replaceChildren(
    makeHeading("Self", 1), makeHeading("Total", 2), makeHeading("Samples", 3),
    element("th", "Function"), element("th", "Binary", "wide"),
    ...(ranks.length > 1 ? [element("th", "Most self in", "wide")] : []),
  );
  byId("table").replaceChildren(...rows.slice(0, state.rows).map(makeRow));
  byId("more").hidden = rows.length <= state.rows;
  byId("table-note").textContent =
    table.length < functionCount ? `Pruned to ${count(table.length)} of ${count(functionCount)} functions` : "";
}

// Ranks. Each is: number, weight, samples.

function drawRanks() {
  const { ranks } = state.event;
  byId("ranks-section").hidden = ranks.length < 2;
  if (ranks.length < 2) return;
  const height = 110;
  const canvas = byId("ranks");
  const pen = preparePen(canvas, height);
  const mean = ranks.reduce((sum, rank) => sum + rank[1], 0) / ranks.length || 1;
  const most = ranks.reduce((a, b) => (b[1] > a[1] ? b : a));
  const least = ranks.reduce((a, b) => (b[1] < a[1] ? b : a));
  const describe = ([rank, weight]) => `rank ${rank} has ${(weight / mean).toFixed(2)} × the mean`;
  const step = Math.min(canvas.clientWidth / ranks.length, 60);
  const floor = height - 16;
  ranks.forEach(([rank, weight], place) => {
    pen.fillStyle = rank === most[0] ? "#08306b" : "#6ba3d0";
    pen.fillRect(place * step, floor, Math.max(step - (step > 4 ? 2 : 0), 1), (-floor * weight) / most[1]);
    pen.fillStyle = "#5d6873";
    if (place % Math.ceil(44 / step) === 0) pen.fillText(rank, place * step + 2, floor + 9);
  });
  pen.fillStyle = "#1d2329";
  pen.fillRect(0, floor - (floor * mean) / most[1], step * ranks.length, 1);
  byId("imbalance").textContent = `Of ${count(ranks.length)}, ${describe(most)}, and ${describe(least)}. The line is the mean.`;
  canvas.onmousemove = ({ offsetX }) => {
    const rank = ranks[Math.floor(offsetX / step)];
    byId("rank-detail").textContent = rank ? `${describe(rank)}: ${describeAmount(rank[1], rank[2])}` : "";
  };
}

// The timeline

const LABEL_WIDTH = 190;
const AXIS_HEIGHT = 18;

function rowName(row) {
  return row.number === null ? `any ${data.heat.unit}` : `${data.heat.unit} ${row.number}`;
}

function heatColour(share) {
  const mix = (light, dark) => Math.round(light + (dark - light) * share);
  return `rgb(${mix(219, 8)},${mix(233, 48)},${mix(246, 107)})`;
}

/** Each row's top. A new writer or node leaves some room. */
function placeRows(rows, height) {
  let top = 0;
  return rows.map((row, place) => {
    const before = rows[place - 1];
    if (before) top += height + (row.node !== before.node ? 8 : row.writer !== before.writer ? 1 : 0);
    return top;
  });
}

function drawLabels(pen, { rows, tops, height }) {
  const free = { node: 0, writer: 0, number: 0 };
  const label = (key, place, left, text) => {
    const isNew = !place || rows[place - 1][key] !== rows[place][key];
    if (!isNew || tops[place] < free[key] || (key !== "number" && rows[place][key] === null)) return;
    pen.fillText(text, left, tops[place] + Math.max(height / 2, 6));
    free[key] = tops[place] + 12;
  };
  pen.fillStyle = "#5d6873";
  rows.forEach((row, place) => {
    label("node", place, 0, `node ${row.node}`);
    label("writer", place, 54, `writer ${row.writer}`);
    label("number", place, 126, rowName(row));
  });
}

function drawCells(pen, { rows, tops, height, step, hottest }) {
  const mark = Math.max(height / 3, 2);
  rows.forEach((row, place) => {
    const paint = (cells, colour, top, size) =>
      cells.forEach((value, column) => {
        if (!value) return;
        const left = Math.round(LABEL_WIDTH + column * step);
        pen.fillStyle = colour(value);
        pen.fillRect(left, tops[place] + top, Math.round(LABEL_WIDTH + (column + 1) * step) - left, size);
      });
    paint(row.samples, (value) => heatColour(value / hottest), 0, height);
    paint(row.throttles, () => "#f5a800", height - mark, mark);
    paint(row.lost, () => "#e0201b", 0, mark);
  });
}

function drawGaps(pen, { rows, tops, height, bottom, seconds, width }) {
  pen.fillStyle = "rgba(112, 112, 112, 0.6)";
  for (const gap of data.heat.gaps) {
    const place = rows.findIndex((row) => row.number === gap.row);
    const [left, right] = [gap.from, gap.to].map((time) => (width * Math.min(time, seconds)) / seconds);
    const span = Math.max(right - left, 2);
    if (gap.row === null) pen.fillRect(LABEL_WIDTH + Math.min(left, width - span), 0, span, bottom);
    else if (place >= 0) pen.fillRect(LABEL_WIDTH + Math.min(left, width - span), tops[place], span, height);
  }
}

function drawAxis(pen, { bottom, seconds, width }) {
  const rough = seconds / Math.max(width / 110, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const tick = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  pen.fillStyle = "#5d6873";
  for (let index = 0; (index * tick * width) / seconds < width - 40; index++) {
    const left = LABEL_WIDTH + (index * tick * width) / seconds;
    pen.fillRect(left, bottom, 1, 5);
    pen.fillText(`${+(index * tick).toPrecision(6)} s`, left + 3, bottom + 11);
  }
}

function describeCell({ rows, tops, step }, x, y) {
  const row = rows[tops.findLastIndex((top) => top <= y)];
  const column = Math.floor((x - LABEL_WIDTH) / step);
  if (!row || column < 0) return "";
  const span = data.heat.columnNanoseconds / 1e9;
  const time = (column + 0.5) * span;
  const gap = data.heat.gaps.find((g) => (g.row === null || g.row === row.number) && g.from <= time && time <= g.to);
  return [
    `${rowName(row)} at ${time.toFixed(3)} s: ${count(Math.round((row.samples[column] || 0) / span))} samples/s`,
    row.lost[column] && `${count(row.lost[column])} lost`,
    row.throttles[column] && `throttled ${count(row.throttles[column])} times`,
    gap && (gap.isOffline ? "offline" : "paused"),
    row.writer !== null && `writer ${row.writer}`,
    row.node !== null && `node ${row.node}`,
  ].filter(Boolean).join(", ");
}

function drawHeat() {
  const { rows, columns, columnNanoseconds } = data.heat;
  byId("heat-section").hidden = !columns;
  if (!columns) return;
  const canvas = byId("heat");
  const height = Math.max(Math.min(Math.floor(640 / rows.length), 22), rows.length > 1024 ? 1 : 3);
  const tops = placeRows(rows, height);
  const width = Math.max(canvas.clientWidth - LABEL_WIDTH, 100);
  const layout = {
    rows, tops, height, width,
    bottom: tops.at(-1) + height,
    step: width / columns,
    seconds: (columns * columnNanoseconds) / 1e9,
    hottest: Math.max(1, ...rows.map((row) => Math.max(0, ...row.samples))),
  };
  const pen = preparePen(canvas, layout.bottom + AXIS_HEIGHT);
  pen.fillStyle = "#f6f8fa";
  pen.fillRect(LABEL_WIDTH, 0, width, layout.bottom);
  for (const draw of [drawGaps, drawCells, drawLabels, drawAxis]) draw(pen, layout);
  byId("heat-scale").textContent = `up to ${count(Math.round((layout.hottest * 1e9) / columnNanoseconds))} samples/s`;
  canvas.onmousemove = (event) => {
    byId("heat-detail").textContent = describeCell(layout, event.offsetX, event.offsetY);
  };
}

// Putting it together

function showEvent(place) {
  const event = data.events[place];
  const pruning = `The flame graph is pruned: of ${count(event.stacks)} different stacks it leaves out ` +
    `${count(event.pruned)} frames, each of ${((100 * event.prunedWeight) / event.weight).toPrecision(2)}% or less. ` +
    "The table counts them.";
  Object.assign(state, { event, tree: buildTree(event), zoom: 0 });
  [...byId("events").children].forEach((button, index) => button.setAttribute("aria-pressed", index === place));
  fillList("caveats", [...(event.pruned ? [pruning] : []), ...event.caveats]);
  search();
  drawRanks();
}

function listen() {
  const onFrame = (act) => (event) => event.target.dataset.frame && act(Number(event.target.dataset.frame));
  byId("flame").onclick = onFrame(zoomTo);
  byId("flame").onmouseover = onFrame(describeFrame);
  byId("flame").onmouseleave = () => describeFrame(state.zoom);
  byId("reset").onclick = () => zoomTo(0);
  byId("search").oninput = search;
  byId("more").onclick = () => {
    state.rows *= 4;
    drawTable();
  };
  document.addEventListener("keydown", (event) => event.key === "Escape" && zoomTo(0));
  window.onresize = () => [drawFlame, drawRanks, drawHeat].forEach((draw) => draw());
}

function main() {
  showVerdict();
  data.events.forEach((event, place) => {
    const amount = event.isOffCpu ? `${(event.weight / 1e9).toFixed(3)} s blocked` : `${count(event.samples)} samples`;
    byId("events").appendChild(element("button", `${event.name}: ${amount}`)).onclick = () => showEvent(place);
  });
  if (data.events.length) {
    listen();
    showEvent(0);
  } else {
    byId("events").textContent = "There are no samples to show.";
    for (const id of ["flame-section", "table-section", "ranks-section"]) byId(id).hidden = true;
  }
  drawHeat();
}

main();
