// The frame with its boxes: zooming, and what pointers and keys draw on it. Corners are in the frame's own pixels.

import { $, clamp, html } from "./dom.js";

const SLOP = 6; // screen pixels that a tap may slide
const view = { zoom: 1, x: 0.5, y: 0.5 };
const pointers = new Map();
let size = [16, 9];
let gesture = null;
let draft = null; // a box that the keyboard is placing
let owner;

// `player` has tap(point, reach), grab(point), isDrawing(), drawn(xyxy), moved(box, xyxy) and touched().
export const serve = (player) => (owner = player);

export function layout() {
  const room = $("stage").getBoundingClientRect();
  const aspect = $("picture").naturalWidth / $("picture").naturalHeight || size[0] / size[1];
  const width = Math.min(room.width, room.height * aspect) * view.zoom;
  const height = width / aspect;
  const within = (centre, side, space) => (side <= space ? 0.5 : clamp(centre, space / side / 2, 1 - space / side / 2));
  Object.assign(view, { x: within(view.x, width, room.width), y: within(view.y, height, room.height) });
  const place = { width, height, left: room.width / 2 - view.x * width, top: room.height / 2 - view.y * height };
  for (const [name, value] of Object.entries(place)) $("canvas").style[name] = `${value}px`;
}

// About a point of the screen, or else towards a box.
export function zoom(factor, about, xyxy) {
  const before = about && pointAt(about);
  view.zoom = clamp(view.zoom * factor, 1, 12);
  if (xyxy) Object.assign(view, { x: (xyxy[0] + xyxy[2]) / 2 / size[0], y: (xyxy[1] + xyxy[3]) / 2 / size[1] });
  layout();
  if (before) keepUnder(before, about);
}

function keepUnder(point, screen) {
  const now = pointAt(screen);
  view.x += (point[0] - now[0]) / size[0];
  view.y += (point[1] - now[1]) / size[1];
  layout();
}

function pointAt({ clientX, clientY }) {
  const box = $("canvas").getBoundingClientRect();
  return [((clientX - box.x) / box.width) * size[0], ((clientY - box.y) / box.height) * size[1]];
}

function put(element, [x1, y1, x2, y2]) {
  const shares = { left: x1 / size[0], top: y1 / size[1], width: (x2 - x1) / size[0], height: (y2 - y1) / size[1] };
  for (const [name, share] of Object.entries(shares)) element.style[name] = `${100 * share}%`;
  return element;
}

// Each has `xyxy` and `kind`, and may have `colour`, `label`, `hasHandles` and `extra`.
export function drawBoxes(frameSize, boxes) {
  size = frameSize;
  const handles = () => ["first", "last"].map((corner) => html("span", { class: `handle ${corner}` }));
  const element = ({ xyxy, kind, colour = "#fff", label, hasHandles, extra }) =>
    html("div", { class: `box ${kind} ${xyxy[1] < size[1] / 20 ? "top" : ""} ${xyxy[0] > 0.85 * size[0] ? "right" : ""}`, colour }, label && html("span", { class: "label" }, label), hasHandles && handles(), extra);
  $("boxes").replaceChildren(...boxes.map((box) => put(element(box), box.xyxy)));
  layout();
}

function drawDraft(xyxy) {
  $("draft").hidden = !xyxy;
  if (xyxy) put($("draft"), xyxy);
}

const spanned = ([x1, y1], [x2, y2]) => [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
const isInFrame = ([x, y]) => x >= 0 && y >= 0 && x <= size[0] && y <= size[1];

function pinch() {
  const [one, other] = pointers.values();
  const centre = { clientX: (one.clientX + other.clientX) / 2, clientY: (one.clientY + other.clientY) / 2 };
  return { centre, spread: Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY) || 1 };
}

$("stage").onpointerdown = (event) => {
  if (event.target.closest("button") || event.button === 2) return;
  $("stage").setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, event);
  drawDraft((draft = null));
  if (pointers.size > 1) return void (gesture = { pinch: pinch() });
  if (!owner.touched()) return void (gesture = null);
  const from = pointAt(event);
  const corner = ["first", "last"].find((name) => event.target.classList.contains(name));
  const box = owner.grab(corner ? null : from);
  const isPan = event.shiftKey || event.button === 1 || (event.pointerType === "touch" && view.zoom > 1 && !box && !owner.isDrawing());
  gesture = { start: event, from, corner, box, isPan };
};

$("stage").onpointermove = (event) => {
  if (!gesture || !pointers.has(event.pointerId)) return;
  pointers.set(event.pointerId, event);
  if (gesture.pinch) {
    const [before, now] = [gesture.pinch, pinch()];
    keepUnder(pointAt(before.centre), now.centre);
    zoom(now.spread / before.spread, now.centre);
    return void (gesture.pinch = now);
  }
  const { start, from, corner, box, isPan } = gesture;
  gesture.isDrag ||= Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) > SLOP;
  if (!gesture.isDrag) return;
  if (isPan) return keepUnder(from, event);
  const to = pointAt(event);
  const moves = (at) => !corner || corner === (at < 2 ? "first" : "last");
  const moved = box?.xyxy.map((value, at) => value + moves(at) * (to[at % 2] - from[at % 2]));
  drawDraft((gesture.xyxy = box ? spanned(moved.slice(0, 2), moved.slice(2)) : spanned(from, to)));
};

$("stage").onpointerup = $("stage").onpointercancel = (event) => {
  const ended = pointers.delete(event.pointerId) && event.type === "pointerup" && gesture;
  gesture = null;
  drawDraft(null);
  if (!ended || ended.pinch) return;
  const reach = ((event.pointerType === "touch" ? 14 : 3) * size[0]) / $("canvas").clientWidth;
  if (ended.xyxy && ended.box) owner.moved(ended.box, ended.xyxy);
  else if (ended.xyxy) owner.drawn(ended.xyxy);
  else if (!ended.isDrag && isInFrame(ended.from)) owner.tap(ended.from, reach);
};

$("stage").addEventListener("wheel", (event) => {
  event.preventDefault();
  zoom(event.deltaY < 0 ? 1.2 : 1 / 1.2, event);
}, { passive: false });
new ResizeObserver(layout).observe($("stage"));

// For the keyboard: a copy of `box`, or a new one in the middle of the view.
export function beginDraft(box) {
  const [x, y, half] = [view.x * size[0], view.y * size[1], size[0] / 32 / view.zoom];
  draft = { box, xyxy: box?.xyxy ?? [x - half, y - half, x + half, y + half] };
  drawDraft(draft.xyxy);
}

export const dropDraft = () => drawDraft((draft = null));

export function draftKey(key, event) {
  const step = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] }[key];
  if (!draft || !(step || key === "enter")) return false;
  const { box, xyxy } = draft;
  if (step) {
    const moved = xyxy.map((value, at) => value + ((at >= 2 || !event.shiftKey) * step[at % 2] * size[0]) / 128 / view.zoom);
    drawDraft((draft.xyxy = moved[2] > moved[0] && moved[3] > moved[1] ? moved : xyxy));
  } else {
    dropDraft();
    if (box) owner.moved(box, xyxy);
    else owner.drawn(xyxy);
  }
  return true;
}
