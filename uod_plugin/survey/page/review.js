// The counts, what the reviewer made of them, and the file that `--corrections` reads.

const items = Array.from(document.querySelectorAll("script.item"), (element) => ({
  ...JSON.parse(element.textContent),
  picture: element.nextElementSibling, // decoded only when it is shown
}));
const counts = items.filter((item) => item.species !== undefined);
const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const keyOf = (item) => JSON.stringify(["uod", document.body.dataset.model, item.recording, item.species, item.check]);
let isUnsaved = false;
let canRemember = true;

// A verdict is a list of [name, count], or null. The browser keeps it until the tables hold a newer one.
for (const item of counts) {
  item.verdict = item.applied;
  try {
    const kept = JSON.parse(localStorage.getItem(keyOf(item)));
    if (kept && same(kept.applied, item.applied)) item.verdict = kept.verdict;
  } catch {
    canRemember = false;
  }
}

function decide(item, verdict) {
  item.verdict = verdict;
  isUnsaved = true;
  try {
    localStorage.setItem(keyOf(item), JSON.stringify({ verdict, applied: item.applied }));
  } catch {
    canRemember = false;
  }
}

const proposed = (item) => item.verdict || [[item.species, item.maxn]];

function stateOf(item) {
  if (!item.verdict) return "open";
  return same(item.verdict, [[item.species, item.maxn]]) ? "accepted" : "changed";
}

function reviewFile() {
  // The apostrophe keeps a spreadsheet from running a name as a formula.
  const cell = (value) => `"${String(value).replace(/^\s*[=+\-@]/, "'$&").replaceAll('"', '""')}"`;
  const rows = [["recording", "species", "maxn", "name", "model_maxn", "check"]];
  for (const item of counts) {
    const takenBack = item.applied ? [["", ""]] : [];
    for (const [name, maxn] of item.verdict || takenBack) {
      rows.push([item.recording, item.species, maxn, name, item.maxn, item.check]);
    }
  }
  return "\ufeff" + rows.map((row) => row.map(cell).join(",") + "\r\n").join("");
}

addEventListener("beforeunload", (event) => {
  if (isUnsaved && !canRemember) event.preventDefault();
});
