// Draws the list, the frame and the chart. Names only ever go in as text.

const $ = (id) => document.getElementById(id);
const plural = (number, word) => `${number.toLocaleString("en")} ${word}${number === 1 ? "" : "s"}`;
const MARKS = { open: "○", accepted: "✓", changed: "✎" };
const STATES = { open: "Not reviewed", accepted: "✓ Accepted", changed: "✎ Changed" };
const FILTERS = {
  all: () => true,
  open: (item) => item.verdict === null,
  seen: (item) => item.verdict !== undefined && total(item) > 0,
  changed: (item) => stateOf(item) === "changed",
  faulty: (item) => item.remarks.length > 0,
};
let listed = items;
let current;

const total = (item) => proposed(item).reduce((sum, [, maxn]) => sum + maxn, 0);

function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  const minutes = Math.floor(tenths / 600);
  const rest = ((tenths % 600) / 10).toFixed(1).padStart(4, "0");
  return minutes < 60 ? `${minutes}:${rest}` : `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${rest}`;
}

const html = (tag, properties) => Object.assign(document.createElement(tag), properties);

function svg(tag, attributes, text = "") {
  const element = document.createElementNS($("view").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

function drawEntry(item) {
  const counted = item.species !== undefined;
  const names = counted ? proposed(item).filter(([, maxn]) => maxn).map(([name]) => name).join(", ") : "no counts";
  const cells = { mark: counted ? MARKS[stateOf(item)] : "!", title: item.recording, kind: names, number: counted ? total(item) : "–" };
  item.entry.className = stateOf(item) + (item.remarks.length ? " faulty" : "");
  item.entry.title = `${item.recording}  ${names}`;
  item.entry.replaceChildren(...Object.entries(cells).map(([className, textContent]) => html("span", { className, textContent })));
}

function drawList() {
  const words = $("search").value.toLowerCase().split(/\s+/);
  const textOf = (item) => [item.recording, item.species, ...(item.verdict || []).map(([name]) => name)].join(" ").toLowerCase();
  listed = items.filter((item) => FILTERS[$("only").value](item) && words.every((word) => textOf(item).includes(word)));
  if ($("order").value === "maxn") listed.sort((one, other) => (other.maxn ?? -1) - (one.maxn ?? -1));
  $("list").replaceChildren(...listed.map((item) => item.entry));
  show(listed.includes(current) ? current : listed[0]);
}

function drawProgress() {
  const done = counts.filter((item) => item.verdict).length;
  Object.assign($("progress"), { max: counts.length || 1, value: done });
  $("reviewed").textContent = `${done} of ${counts.length} reviewed`;
  const names = new Set(counts.flatMap((item) => proposed(item).map(([name]) => name)));
  $("names").replaceChildren(...[...names].sort().map((value) => html("option", { value })));
}

function show(item) {
  current?.entry.setAttribute("aria-selected", false);
  current = item;
  const counted = item?.species !== undefined;
  $("stage").hidden = $("activity").hidden = $("verdict").hidden = !counted;
  $("recording").textContent = item ? item.recording : "Nothing matches";
  $("where").textContent = $("message").textContent = "";
  $("remarks").replaceChildren(...(item?.remarks || []).map((textContent) => html("li", { textContent })));
  if (!item) return;
  item.entry.setAttribute("aria-selected", true);
  $("list").setAttribute("aria-activedescendant", item.entry.id);
  if ($("list").scrollHeight > $("list").clientHeight) item.entry.scrollIntoView({ block: "nearest" });
  if (!counted) return;
  const which = item.maxn ? "MaxN at" : "Nothing counted; the likeliest frame is at";
  const within = item.videoTime === item.time ? "" : `, ${clock(item.videoTime)} into ${item.video}`;
  $("where").textContent = `${which} ${clock(item.time)}, frame ${item.frame}${within}`;
  drawFrame(item);
  drawChart(item);
  drawVerdict(item);
}

function drawFrame(item) {
  const [width, height] = item.size;
  for (const image of [$("preview"), $("sharp")]) {
    image.setAttribute("width", width);
    image.setAttribute("height", height);
  }
  $("preview").setAttribute("href", "data:image/jpeg;base64," + item.preview.textContent);
  $("sharp").removeAttribute("href");
  $("sharp").style.visibility = "hidden";
  const outline = ([x1, y1, x2, y2, score], kind) => {
    const box = svg("rect", { class: kind, x: x1, y: y1, width: x2 - x1, height: y2 - y1 });
    box.append(svg("title", {}, `score ${score}`));
    return box;
  };
  const size = Math.max(width, height) / 60;
  $("boxes").replaceChildren(
    ...item.faint.map((box) => outline(box, "faint")),
    ...item.boxes.map((box) => outline(box, "counted")),
    ...item.boxes.map(([x, y], at) => svg("text", { x, y: Math.max(y - size / 4, size) }, at + 1)),
  );
  zoom(null);
}

// Around [x, y, how many times], or out again.
function zoom(spot) {
  const [width, height] = current.size;
  const [x, y, times] = spot || [width / 2, height / 2, 1];
  const corner = (centre, side) => Math.min(Math.max(centre - side / times / 2, 0), side - side / times);
  $("view").setAttribute("viewBox", [corner(x, width), corner(y, height), width / times, height / times].join(" "));
  $("view").classList.toggle("zoomed", Boolean(spot));
  $("boxes").setAttribute("font-size", Math.max(width, height) / 60 / times);
  if (!spot) current.zoomedTo = -1;
  // The frame at full size lies beside the page. Without it, the page's own copy stays in view.
  else $("sharp").setAttribute("href", current.file.split("/").map(encodeURIComponent).join("/"));
}

function drawChart(item) {
  const top = Math.max(item.maxn, 1);
  const path = (heightOf) => item.bars.map((count, at) => (heightOf(count) ? `M${at} ${top}v${-heightOf(count)}h1V${top}z` : "")).join("");
  const [from, to] = item.span;
  const now = 0.5 + ((item.time - from) / (to - from || 1)) * (item.bars.length - 1);
  $("chart").setAttribute("viewBox", `0 0 ${item.bars.length} ${top}`);
  $("chart").replaceChildren(
    svg("path", { class: "gaps", d: path((count) => (count < 0 ? top : 0)) }),
    svg("path", { class: "bars", d: path((count) => Math.max(count, 0)) }),
    svg("line", { class: "now", x1: now, x2: now, y1: 0, y2: top }),
  );
  $("top").textContent = top;
  $("from").textContent = clock(from);
  $("to").textContent = clock(to);
  $("figures").textContent = item.maxn ? `MeanCount ${item.mean.toFixed(2)}, first seen at ${clock(item.firstSeen)}` : "";
}

function addRow(name, maxn) {
  const row = $("row").content.firstElementChild.cloneNode(true);
  row.querySelector(".name").value = name;
  row.querySelector(".count").value = maxn;
  $("rows").append(row);
  return row;
}

function drawVerdict(item) {
  $("model").textContent = `The model's MaxN: ${item.maxn} ${item.species}`;
  $("rows").replaceChildren();
  for (const [name, maxn] of proposed(item)) addRow(name, maxn);
  Object.assign($("state"), { className: stateOf(item), textContent: STATES[stateOf(item)] });
}

function drawHeader() {
  const recordings = (chosen) => new Set(chosen.map((item) => item.recording)).size;
  const faulty = recordings(items.filter((item) => item.status !== "ok"));
  $("summary").textContent = `${plural(recordings(items), "recording")}, ${recordings(counts.filter((item) => item.maxn))} with animals`;
  Object.assign($("losses"), { hidden: !faulty, textContent: `Footage lost in ${plural(faulty, "recording")}` });
}
