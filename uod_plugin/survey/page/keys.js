// What the keys and the mouse do.

let lastName = "";
const field = (kind) => $("rows").querySelector(kind);
const say = (text) => ($("message").textContent = text);

function record(verdict) {
  decide(current, verdict);
  drawEntry(current);
  drawProgress();
  drawVerdict(current);
}

// Take what the form holds as the verdict, if it makes sense.
function commit() {
  if (!$("verdict").reportValidity()) return false;
  const verdict = Array.from($("rows").children, (row, at) => [
    row.querySelector(".name").value.trim().replace(/\s+/g, " ") || (at ? "" : current.species),
    Number(row.querySelector(".count").value),
  ]).filter(([name]) => name);
  if (new Set(verdict.map(([name]) => name)).size < verdict.length) {
    say("A species is listed twice.");
    return false;
  }
  if (verdict[0][0] !== current.species) lastName = verdict[0][0];
  $("list").focus();
  record(verdict);
  return true;
}

// What was typed is kept when the reviewer moves on by other means than Enter.
function leave() {
  const isEdited = current?.species !== undefined && $("state").className === "typed";
  return !isEdited || commit();
}

function go(item) {
  if (item && leave()) show(item);
}

const step = (by) => go(listed[Math.min(Math.max(listed.indexOf(current) + by, 0), listed.length - 1)]);

function nextOpen() {
  const at = listed.indexOf(current) + 1;
  const open = [...listed.slice(at), ...listed.slice(0, at)].find(FILTERS.open);
  if (open) go(open);
  else say(counts.some(FILTERS.open) ? "All in this list are reviewed." : "All are reviewed. Press D to save the review.");
}

function accept() {
  if (current?.species === undefined) return nextOpen();
  if (commit()) nextOpen();
}

function change(by) {
  field(".count").value = Math.min(Math.max((Number(field(".count").value) || 0) + by, 0), document.body.dataset.most);
  commit();
}

function edit(input) {
  input.focus();
  input.select();
}

function zoomToNextBox() {
  const box = [...current.boxes, ...current.faint][++current.zoomedTo];
  if (!box) return zoom(null);
  const [x1, y1, x2, y2] = box;
  const fits = Math.min(current.size[0] / (x2 - x1), current.size[1] / (y2 - y1));
  zoom([(x1 + x2) / 2, (y1 + y2) / 2, Math.min(Math.max(fits / 1.5, 1), 5)]);
}

function save() {
  if (!leave()) return;
  const href = URL.createObjectURL(new Blob([reviewFile()], { type: "text/csv" }));
  html("a", { href, download: "review.csv" }).click();
  noteSaved();
  say("To apply the review, run: uod survey --out FOLDER --corrections review.csv");
}

const ANYWHERE = {
  enter: accept,
  arrowdown: () => step(1),
  arrowright: () => step(1),
  j: () => step(1),
  arrowup: () => step(-1),
  arrowleft: () => step(-1),
  k: () => step(-1),
  pagedown: () => step(20),
  pageup: () => step(-20),
  home: () => go(listed[0]),
  end: () => go(listed.at(-1)),
  n: nextOpen,
  d: save,
  "/": () => edit($("search")),
};
const ON_A_COUNT = {
  "+": () => change(1),
  "=": () => change(1),
  "-": () => change(-1),
  s: () => edit(field(".name")),
  r: () => lastName && (field(".name").value = lastName) && commit(),
  o: () => edit(addRow("", 1).querySelector(".name")),
  u: () => record(null),
  b: () => $("view").classList.toggle("bare"),
  z: zoomToNextBox,
  escape: () => zoom(null),
};

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const { target } = event;
  const counted = current?.species !== undefined;
  let action = ANYWHERE[key] || (counted && ON_A_COUNT[key]);
  if (event.ctrlKey || event.metaKey || event.altKey) {
    action = key === "s" && !event.altKey && save;
  } else if (target.matches("input, select") && (key === "escape" || (key === "enter" && !target.form))) {
    action = () => {
      $("list").focus();
      if (target.form) drawVerdict(current);
    };
  } else if (target.matches(".count") && "sor".includes(key)) {
    // These letters are no part of a number, so "4 S" goes on from the count to the name.
  } else if (target.matches("input, select") || (target.matches("button") && key === "enter")) {
    return;
  } else if (counted && /^\d$/.test(key)) {
    return edit(field(".count")); // the digit then lands in it
  }
  if (!action) return;
  event.preventDefault();
  if (!(event.repeat && key === "enter")) action(); // a key that is held must not accept unseen frames
});

$("verdict").addEventListener("input", () => Object.assign($("state"), { className: "typed", textContent: "Press Enter to keep this" }));
$("verdict").addEventListener("submit", (event) => {
  event.preventDefault();
  accept();
});
for (const id of ["search", "only", "order"]) {
  $(id).addEventListener("focus", () => leave() && $(id).focus());
  $(id).addEventListener("input", drawList);
}
$("save").addEventListener("click", () => {
  save();
  $("list").focus();
});
$("losses").addEventListener("click", () => {
  if (!leave()) return;
  $("only").value = $("only").value === "faulty" ? "all" : "faulty";
  drawList();
  $("list").focus();
});
$("sharp").addEventListener("load", () => ($("sharp").style.visibility = "visible"));
$("view").addEventListener("click", (event) => {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform($("view").getScreenCTM().inverse());
  zoom($("view").classList.contains("zoomed") ? null : [x, y, 3]);
});

items.forEach((item, at) => {
  item.entry = html("li", { id: `count-${at}`, onclick: () => go(item) });
  item.entry.setAttribute("role", "option");
  drawEntry(item);
});
current = items.find(FILTERS.open);
drawHeader();
drawProgress();
drawList();
$("list").focus();
