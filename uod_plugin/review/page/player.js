// The player: each peak in turn, or any moment, and the edits that are made on a frame.

import { $, clock, html, plural, toast, wasSeen } from "./dom.js";
import { Footage } from "./footage.js";
import { colourOf, dot, isUnnamed, labelOf, prompt } from "./palette.js";
import { decide, decideInTurn, editOf, get, isSaving, newId, setStatus, survey, verdicts } from "./server.js";
import * as stage from "./stage.js";
import { drawTimeline, markTime, onSeek } from "./timeline.js";

const selected = new Set();
let footage = null;
let tool = null; // "add" or "mask"
let addedName = null; // what an added animal is called

const frame = () => footage?.moment?.frame;
const chosen = () => (footage?.moment?.isNear ? frame().boxes.filter((box) => selected.has(box.animal)) : []);
const inRecording = (boxes) => boxes.map((box) => ({ ...box, recording: footage.place }));
const editHere = (op, fields) => editOf(footage.place, { op, sample: frame().sample, ...fields });
const suggested = () => frame().boxes.filter((box) => box.suggestion !== null);
const area = ({ xyxy: [x1, y1, x2, y2] }) => (x2 - x1) * (y2 - y1);
const holds = ([x1, y1, x2, y2], [x, y], reach = 0) => x >= x1 - reach && x <= x2 + reach && y >= y1 - reach && y <= y2 + reach;

async function open(place, sample, animal) {
  setStatus(await get("status"));
  if (place === undefined) ({ place, sample } = (await get(`next?place=${footage?.place ?? 0}`)) ?? { place: footage?.place ?? 0 });
  await visit(Number(place), sample, animal);
}

async function visit(place, sample, animal) {
  selected.clear();
  if (animal) selected.add(animal);
  useTool(null);
  if (footage?.place !== place || footage.isClosed) {
    footage?.close();
    footage = new Footage(place, drawMoment);
    stage.zoom(0);
  }
  const own = footage;
  await own.reload();
  if (own !== footage) return;
  const { toCheck, peaks, likeliest } = own.info;
  await own.toSample(Number(sample ?? toCheck[0] ?? peaks[0]?.sample ?? likeliest ?? 0));
  if (own === footage) drawRecording();
}

async function refresh() {
  const [status] = await Promise.all([get("status"), footage.reload()]);
  setStatus(status);
  drawRecording();
}

function drawRecording() {
  const { remarks, typed } = footage.info;
  const takeBack = ({ classId, counts }) => decide({ edits: [editOf(footage.place, { op: "count", class_id: classId, counts: [], was: counts })] });
  const typedLine = (one) =>
    html("p", { class: "bar" }, `A typed count applies here: ${one.text}.${one.overruled && ` A colleague typed ${one.overruled}.`}`, html("button", { onclick: () => takeBack(one) }, "Take it back"));
  $("recording").value = footage.place;
  $("remarks").replaceChildren(...remarks.map((remark) => html("p", {}, remark)), ...typed.map(typedLine));
  drawTimeline(footage.info);
  drawMoment();
}

function drawMoment() {
  const { moment, info, isPhotos, isPlaying } = footage;
  for (const element of [$("stage"), ...$("peaks").querySelectorAll(".transport, .edits")]) element.hidden = !moment;
  const chip = ({ name, maxn, sample, isConfirmed }) =>
    html(
      "button",
      { class: sample === moment?.sample ? "here" : "", colour: colourOf(name), title: "Go to its MaxN frame", onclick: () => sample !== null && footage.step(sample - footage.goal.sample) },
      dot(name), labelOf(name), html("b", {}, maxn), isConfirmed && "✓",
    );
  const chips = JSON.stringify([footage.place, info.peaks, info.peaks.some((peak) => peak.sample === moment?.sample) && moment.sample]);
  if ($("maxns").dataset.drawn !== chips) {
    $("maxns").replaceChildren(html("span", { class: "dim" }, info.peaks.length ? "MaxN" : "No animal is counted."), ...info.peaks.map(chip));
    $("maxns").dataset.drawn = chips;
    $("maxns").querySelector(".here")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
  drawPrompt();
  $("present").hidden = !moment;
  if (!moment) return markTime(-1);
  const counts = Object.entries(frame().counts).map(([name, count]) => `${count} ${labelOf(name)}`);
  $("clock").textContent = isPhotos ? `Photo ${moment.time + 1} of ${info.length}` : `${clock(moment.time)} / ${clock(info.length)}`;
  $("clock").title = `${frame().file}, frame ${frame().frame}`;
  $("present").textContent = $("present").title = !moment.isNear ? "Not counted" : !moment.isCounted && !isPlaying ? "Between counted frames" : `Here: ${counts.join(", ") || "no animal"}`;
  $("play").textContent = isPlaying ? "Pause" : "Play";
  markTime((moment.time + isPhotos / 2) / info.length);
  stage.drawBoxes(frame().size, moment.isNear ? boxesOf(moment) : []);
  for (const id of ["remove", "split", "carry"]) $(id).disabled = !chosen().length;
  $("carry").hidden = $("split").hidden = isPhotos;
  $("confirm").disabled = !moment.isCounted || !moment.hasPicture || isPlaying;
  $("confirm").textContent = suggested().length ? `Accept ${plural(suggested().length, "suggestion")}, next peak` : "Nothing missed, next peak";
}

function drawPrompt() {
  const words = {
    add: `Click each ${addedName ?? "missed animal"}, or drag a new box around it.`,
    mask: "Drag over what is no animal, such as the bait bag. Tracks that stay in it will not count.",
  };
  prompt(tool === "mask" ? 0 : chosen().length, words[tool] ?? "Is an animal missed or misnamed? Choose its species, and click it.");
  $("palette").classList.toggle("armed", Boolean(tool) || chosen().length > 0);
  for (const name of ["add", "mask"]) $(name).ariaPressed = tool === name;
  $("add").textContent = tool === "add" ? "Stop adding" : "Add animal";
}

function boxesOf({ frame, towards, share, isCounted }) {
  const unmask = (mask) => html("button", { onclick: () => decide({ edits: [editOf(footage.place, { op: "mask", mask })] }) }, "Unmask");
  const labelled = new Set(); // once is enough for each name, or labels would hide a school
  const animals = [...frame.boxes].sort((one, other) => one.xyxy[1] - other.xyxy[1]).map((box) => {
    const goal = (towards && towards.boxes.find((other) => other.animal === box.animal)?.xyxy) || box.xyxy;
    const isSelected = selected.has(box.animal);
    const label = box.suggestion !== null ? `${labelOf(box.suggestion)}?` : box.counts ? !isUnnamed(box.name) && box.name : isSelected && "Not counted";
    const isRepeat = labelled.has(label);
    labelled.add(label);
    return {
      xyxy: box.xyxy.map((value, at) => value + share * (goal[at] - value)),
      kind: `${!box.counts ? "out" : box.isOpen ? "open" : "named"} ${isSelected ? "selected" : isRepeat ? "repeat" : ""}`,
      colour: colourOf(box.suggestion ?? box.name ?? ""),
      label,
      hasHandles: isSelected && chosen().length === 1 && !tool,
    };
  });
  const masks = Object.entries(footage.info.masks).map(([mask, xyxy]) => ({ xyxy, kind: "region", extra: tool === "mask" && unmask(mask) }));
  return [...masks, ...(isCounted ? frame.doubtful.map((xyxy) => ({ xyxy, kind: "doubtful" })) : []), ...animals];
}

function useTool(name, species = null) {
  tool = name;
  addedName = species;
  stage.dropDraft();
  if (name) selected.clear();
  if (footage?.info) drawMoment();
}

function add(xyxy, isPoint = false) {
  const animal = `n${newId()}`;
  const beside = frame().boxes.map((box) => box.animal).filter((key) => key.startsWith("n"));
  const naming = addedName === null ? [] : verdicts(inRecording([{ animal, verdict: null }]), addedName);
  decideInTurn({ edits: [editHere("add", { animal, xyxy, is_point: isPoint, beside }), ...naming] }, () => {
    if (naming.length) return;
    for (const box of frame().boxes) if (!(box.isOpen && beside.includes(box.animal))) selected.delete(box.animal);
    selected.add(animal);
  });
}

// A point gets a box of the size that the frame's others have.
function addPoint([x, y]) {
  const sides = frame().boxes.map((box) => Math.sqrt(area(box))).sort((one, other) => one - other);
  const half = (sides[sides.length >> 1] ?? frame().size[0] / 20) / 2;
  const [across, down] = [Math.min(half, x, frame().size[0] - x) + 0.5, Math.min(half, y, frame().size[1] - y) + 0.5];
  add([x - across, y - down, x + across, y + down], true);
}

stage.serve({
  // Edits belong to counted frames, so a touch anywhere else first goes to the nearest.
  touched() {
    if (footage.moment.isCounted && !footage.isPlaying && footage.goal.sample === frame().sample) return true;
    footage.step(0);
    return false;
  },
  isDrawing: () => Boolean(tool),
  grab: (point) => (tool ? undefined : chosen().find((box) => !point || holds(box.xyxy, point))),
  tap(point, reach) {
    const smallest = (boxes, slack) => boxes.filter((box) => holds(box.xyxy, point, slack)).sort((one, other) => area(one) - area(other))[0];
    const doubtful = frame().doubtful.map((xyxy) => ({ xyxy }));
    const box = smallest(frame().boxes, 0) ?? (smallest(doubtful, 0) ? null : smallest(frame().boxes, reach));
    if (tool === "mask" || (tool && box && selected.has(box.animal))) return; // or a double click would add two
    if (box && addedName !== null) {
      if (box.verdict === addedName) return toast(`That one is counted as ${addedName}. For another in front of it, drag a box.`);
      return decideInTurn({ edits: verdicts(inRecording([box]), addedName) });
    }
    if (box && !tool) {
      if (!selected.delete(box.animal)) selected.add(box.animal);
    } else if (smallest(doubtful, 0)) return add(smallest(doubtful, 0).xyxy);
    else if (tool) return addPoint(point);
    else selected.clear();
    drawMoment();
  },
  drawn(xyxy) {
    if (tool !== "mask") return add(xyxy);
    decide({ edits: [editOf(footage.place, { op: "mask", mask: `n${newId()}`, xyxy })] }, () => (tool = null));
  },
  moved: ({ animal }, xyxy) => decide({ edits: [editHere("move", { animal, xyxy })] }),
});

function choose(name) {
  if (!chosen().length) return name === "" ? toast("First select the boxes that are no animal.") : useTool("add", name);
  decide({ edits: verdicts(inRecording(chosen()), name) }, () => {
    selected.clear();
    if (tool === "add" && name) addedName = name;
  });
}

function confirm(event) {
  if ($("confirm").disabled || isSaving || !wasSeen(event, footage.moment.shownAt)) return;
  const names = [...new Set(suggested().map((box) => box.suggestion))];
  const accepted = names.flatMap((name) => verdicts(inRecording(suggested().filter((box) => box.suggestion === name)), name, true));
  decide({ edits: [...accepted, editHere("confirm")] }, async () => {
    const next = await get(`next?place=${footage.place}`);
    if (next) await visit(next.place, next.sample);
    else location.hash = "results";
  });
}

const actions = {
  remove: () => decide({ edits: chosen().map(({ animal }) => editHere("remove", { animal })) }, () => selected.clear()),
  split() {
    const splits = chosen().filter((box) => box.span[0] < frame().sample).map(({ animal }) => editHere("split", { animal, new: `n${newId()}` }));
    if (!splits.length) return toast("Its track begins here. Go to the first frame in which it is another animal.");
    decide({ edits: splits }, () => {
      selected.clear();
      for (const split of splits) selected.add(split.new);
    });
  },
  carry() {
    const sample = frame().sample + 1;
    if (sample in footage.info.starts) decide({ edits: chosen().map(({ animal, xyxy }) => editHere("add", { animal, xyxy, sample })) }, () => footage.toSample(sample));
  },
  add: () => useTool(tool === "add" ? null : "add"),
  mask: () => useTool(tool === "mask" ? null : "mask"),
  back: () => footage.step(-1),
  forward: () => footage.step(1),
  play: () => (footage.isPlaying ? footage.stop() : footage.play()),
  bare: () => ($("bare").ariaPressed = $("stage").classList.toggle("bare")),
  "zoom-in": () => stage.zoom(1.6, null, chosen()[0]?.xyxy),
  "zoom-out": () => stage.zoom(1 / 1.6),
};
const BUTTONS = { delete: "remove", backspace: "remove", s: "split", c: "carry", " ": "play", b: "bare", "+": "zoom-in", "=": "zoom-in", "-": "zoom-out" };

function selectNext(step) {
  const boxes = [...frame().boxes].sort((one, other) => one.xyxy[0] - other.xyxy[0]);
  const at = boxes.findIndex((box) => selected.has(box.animal));
  selected.clear();
  if (boxes.length) selected.add(boxes.at((Math.max(at, step > 0 ? -1 : 0) + step) % boxes.length).animal);
  stage.zoom(1, null, chosen()[0]?.xyxy);
  drawMoment();
}

function key(name, event) {
  if (!footage?.moment) return false;
  if (stage.draftKey(name, event)) return true;
  if ((name === "enter" || name === " ") && document.activeElement.matches("button:focus-visible")) return false;
  if (name === "arrowleft" || name === "arrowright") footage.step((name === "arrowleft" ? -1 : 1) * (event.shiftKey ? 10 : 1));
  else if (name === "arrowup" || name === "arrowdown") selectNext(name === "arrowup" ? -1 : 1);
  else if (name === "," || name === ".") footage.toTime(footage.goal.time + (name === "," ? -1 : 1) / footage.info.fps);
  else if (name === "enter") confirm(event);
  else if (name in BUTTONS) $(BUTTONS[name]).click();
  else if ("ame".includes(name) && name.length === 1) {
    if (!footage.moment.isCounted) footage.step(0);
    if (name !== "e") useTool(name === "a" ? "add" : "mask", name === "a" ? addedName : null);
    if (name !== "e" || chosen().length) stage.beginDraft(chosen()[0]);
  } else return false;
  return true;
}

function clear() {
  selected.clear();
  useTool(null);
}

for (const [id, action] of Object.entries(actions)) $(id).onclick = action;
$("confirm").onclick = confirm;
$("recording").append(...survey.recordings.map(({ name }, place) => html("option", { value: place }, name)));
$("recording").onchange = () => visit(Number($("recording").value));
onSeek((place) => {
  footage.isPlaying = false;
  footage.toTime(place * footage.info.length - footage.isPhotos / 2, true);
});

export default { open, refresh, choose, key, clear, close: () => footage?.close() };
