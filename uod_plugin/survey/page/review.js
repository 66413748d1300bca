// The counts, what the reviewer made of them, and the file that `--corrections` reads.

const items = Array.from(document.querySelectorAll("script.item"), (element) => ({
  ...JSON.parse(element.textContent),
  preview: element.nextElementSibling, // decoded only when it is shown
}));
const counts = items.filter((item) => item.species !== undefined);
const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const keyOf = (item) => JSON.stringify(["uod", document.body.dataset.model, item.recording, item.species, item.check]);
let isUnsaved = false;
let canRemember = true;

// A verdict is a list of [name, count], or null. The browser keeps it until the tables hold a newer one.
// `saved` is what last went into a file: when that reaches the tables, a change made since is still the newer.
for (const item of counts) {
  item.verdict = item.applied;
  try {
    const kept = JSON.parse(localStorage.getItem(keyOf(item)));
    if (kept && same(kept.applied, item.applied)) Object.assign(item, { verdict: kept.verdict, saved: kept.saved });
    else if (kept && same(kept.saved, item.applied)) item.verdict = kept.verdict;
    if (kept) remember(item);
  } catch {
    canRemember = false;
  }
}

function decide(item, verdict) {
  item.verdict = verdict;
  isUnsaved = true;
  remember(item);
}

function remember(item) {
  try {
    localStorage.setItem(keyOf(item), JSON.stringify({ verdict: item.verdict, applied: item.applied, saved: item.saved }));
  } catch {
    canRemember = false;
  }
}

const proposed = (item) => item.verdict || [[item.species, item.maxn]];

function stateOf(item) {
  if (!item.verdict) return "open";
  return same(item.verdict, [[item.species, item.maxn]]) ? "accepted" : "changed";
}

// A verdict that was saved and then undone is new too: the file may have been applied since this page was loaded.
const isNew = (item) => item.saved !== undefined || !same(item.verdict, item.applied);

function noteSaved() {
  for (const item of counts.filter(isNew)) {
    item.saved = item.verdict;
    remember(item);
  }
  isUnsaved = false;
}

function reviewFile() {
  // The apostrophe keeps a spreadsheet from running a name as a formula.
  const cell = (value) => `"${String(value).replace(/^\s*[=+\-@]/, "'$&").replaceAll('"', '""')}"`;
  const rows = [["recording", "species", "maxn", "name", "model_maxn", "check"]];
  // What the tables held already is left out, or it would undo a colleague's later change.
  for (const item of counts.filter(isNew)) {
    for (const [name, maxn] of item.verdict || [["", ""]]) {
      rows.push([item.recording, item.species, maxn, name, item.maxn, item.check]);
    }
  }
  return "\ufeff" + rows.map((row) => row.map(cell).join(",") + "\r\n").join("");
}

addEventListener("beforeunload", (event) => {
  if (isUnsaved && !canRemember) event.preventDefault();
});
