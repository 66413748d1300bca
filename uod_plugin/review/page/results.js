// MaxN as the tables have it, and the log's latest decisions.

import { $, clock, html, plural } from "./dom.js";
import { dot, isUnnamed, labelOf } from "./palette.js";
import { decide, get, setStatus, survey } from "./server.js";

function cell({ peaks, hasCounts }, place, name) {
  const peak = peaks.find((one) => one.name === name);
  if (!peak) return html("td", { class: "zero" }, hasCounts ? "0" : "–");
  const link = { href: `#peaks/${place}${peak.sample === null ? "" : `/${peak.sample}`}`, title: peak.mean === null ? "" : `MeanCount ${peak.mean.toPrecision(3)}` };
  const when = peak.time === null || survey.recordings[place].isPhotos ? "" : clock(peak.time);
  return html("td", { class: peak.isReviewed ? "" : "open" }, html("a", link, html("b", {}, peak.maxn), when && html("small", {}, when)));
}

function row(recording, place, names) {
  const warning = recording.remarks.length > 0 && html("span", { class: "warning", title: recording.remarks.join("\n") }, " ⚠");
  const heading = html("th", {}, html("a", { href: `#peaks/${place}` }, survey.recordings[place].name, warning));
  return html("tr", {}, heading, names.map((name) => cell(recording, place, name)));
}

function entry({ id, who, time, text, undoing }) {
  const when = time ? new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }) : "an earlier version";
  const button = html("button", { class: "quiet", onclick: (event) => event.detail < 2 && decide({ undoes: undoing ?? id }) }, undoing ? "Restore" : "Undo");
  return html("li", { class: undoing ? "undone" : "" }, html("span", {}, text), html("span", { class: "dim" }, [who, when].filter(Boolean).join(" · ")), button);
}

async function refresh() {
  const [status, { recordings, decisions }] = await Promise.all([get("status"), get("results")]);
  setStatus(status);
  const peaks = recordings.flatMap((recording) => recording.peaks);
  const names = [...new Set(peaks.map((peak) => peak.name))].sort((one, other) => isUnnamed(one) - isUnnamed(other) || one.localeCompare(other));
  const open = peaks.filter((peak) => !peak.isReviewed).length;
  const toCheck = recordings.reduce((sum, recording) => sum + recording.toCheck.length, 0);
  const progress = [
    open ? `${open.toLocaleString("en")} of ${plural(peaks.length, "count")}, in yellow, can still change, as some animals have no name.` : "No animal that is left can change these counts.",
    toCheck ? `Look for missed animals in ${plural(toCheck, "more frame")}.` : "Every peak is checked.",
    "Click a count to see the clearest frame that reaches it. A time is when it was first reached.",
  ];
  const head = html("tr", {}, html("th", {}, "Recording"), names.map((name) => html("th", {}, dot(name), " ", labelOf(name))));
  $("results").replaceChildren(
    html("h2", {}, "MaxN"),
    html("p", { class: "dim" }, progress.join(" ")),
    html("div", { class: "sheet" }, html("table", {}, html("thead", {}, head), html("tbody", {}, recordings.map((one, place) => row(one, place, names))))),
    html("h2", {}, "Your files"),
    html("p", { class: "dim" }, `They follow each decision, in ${survey.folder}. Use maxn.csv and matrix.csv for analysis, methods.md for your paper, and report.html to share.`),
    html("h2", {}, "Latest decisions"),
    decisions.length ? html("ul", { id: "decisions" }, decisions.map(entry)) : html("p", { class: "dim" }, "There are none yet."),
  );
}

export default { open: refresh, refresh };
