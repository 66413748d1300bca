// The grid of animals. It changes only after the reviewer's own action, never while they are looking it over.

import { $, clock, html, toast, wasSeen } from "./dom.js";
import { dot, labelOf, prompt } from "./palette.js";
import { cropOf, decide, events, get, setStatus, status, survey, verdicts } from "./server.js";

const SETTLING_MS = 1200; // after a drawing, newer suggestions may still replace it unasked
const selected = new Set();
const idOf = (card) => `${card.recording} ${card.animal}`;
const lookOf = (card) => `${idOf(card)} ${card.crop} ${card.sample}`;
let view = "open";
let more = {};
let groups = [];
let cards = [];
let anchor = null;
let painting = null;
let drawn = { at: 0, version: null, turn: 0 };

async function refresh() {
  const query = new URLSearchParams({ view, ...more, ...($("only").value && { place: $("only").value }) });
  const turn = ++drawn.turn;
  const answer = await get(`grid?${query}`);
  if (turn !== drawn.turn) return;
  const focused = cards.findIndex((card) => card.element.matches(":focus-visible"));
  groups = answer.groups;
  // A card that stays keeps its element, so its picture is not loaded again.
  const kept = new Map(cards.filter((card) => !card.sides).map((card) => [lookOf(card), card]));
  for (const group of groups) group.cards = group.cards.map((card) => Object.assign((group.kind !== "conflict" && kept.get(lookOf(card))) || card, card, { group }));
  cards = groups.flatMap((group) => group.cards);
  const shown = new Set(cards.map(idOf));
  for (const id of selected) if (!shown.has(id)) selected.delete(id);
  Object.assign(drawn, { at: performance.now(), version: answer.status.suggestions?.version });
  setStatus(answer.status);
  drawGuide(answer.totals);
  $("groups").replaceChildren(...groups.map(groupElement));
  for (const card of cards) card.element.tabIndex = card === card.group.cards[0] ? 0 : -1;
  anchor = null;
  if (focused >= 0) cards[Math.min(focused, cards.length - 1)]?.element.focus({ preventScroll: true });
  drawSelection();
}

function drawGuide(totals) {
  for (const button of $("views").children) {
    button.ariaPressed = button.dataset.view === view;
    button.lastElementChild.textContent = totals[button.dataset.view].toLocaleString("en");
  }
  const rest = "cannot raise the MaxN of any species that is named in their recording. Look through them for a species that is new there, or for an exact MeanCount. Until then they keep the model's name in the tables.";
  const isDone = view !== "reviewed" && !totals[view] && !totals.open;
  const words = {
    open: "Select the animals of one species, and choose or type its name. Under each is a link to its moment in the footage.",
    rest: totals.rest ? `These ${rest}` : "Every animal that is left can change a MaxN.",
    reviewed: totals.reviewed ? "To change a decision, select the animal and name it again." : "Nothing is reviewed yet.",
  };
  const where = $("only").value && " in this recording";
  const done = [
    html("h2", {}, totals.rest ? "The rest cannot change a MaxN" : "No animal is left to name", where),
    html("p", {}, totals.rest ? `The other ${totals.rest.toLocaleString("en")} ${rest}` : "Next, look at each peak for animals that the model missed."),
    html("a", { class: "button primary", href: "#peaks" }, "Check the peaks"),
  ];
  $("guide").className = isDone ? "done" : "";
  $("guide").replaceChildren(...(isDone ? done : [words[view]]));
}

function groupElement(group) {
  const titles = {
    conflict: ["Reviewers disagree", "the upper name stands until you choose"],
    suggested: [group.name === "" ? "Not an animal?" : `${group.name}?`, "suggested"],
    alike: ["Lookalikes"],
    unsorted: ["Not yet named"],
    named: [group.name],
    rejected: ["Not an animal"],
    masked: ["In a masked region"],
  };
  const [title, remark] = titles[group.kind];
  const hidden = group.total - group.cards.length;
  const showMore = () => {
    more[`more ${group.key}`] = 2 * cards.filter((card) => card.group.key === group.key).length + 24;
    refresh();
  };
  group.all = html("button", { class: "quiet", onclick: () => selectGroup(group) });
  group.accept = group.kind === "suggested" && html("button", { class: "primary", onclick: (event) => accept(group, event) });
  const heading = html("h2", {}, group.name !== null && dot(group.name), title, html("span", { class: "dim" }, [group.total.toLocaleString("en"), remark].filter(Boolean).join(" · ")));
  return html(
    "div",
    { class: `group ${group.kind}` },
    html("div", { class: "bar" }, heading, group.accept, group.all, hidden > 0 && html("button", { class: "quiet", onclick: showMore }, "Show more")),
    html("div", { class: "cards" }, group.cards.map((card) => (card.whole ??= cardElement(card)))),
  );
}

function cardElement(card) {
  const { name, isPhotos } = survey.recordings[card.recording];
  const when = isPhotos ? `#${card.frame + 1}` : clock(card.time);
  const handlers = {
    onclick: (event) => click(card, event),
    onpointerdown: (event) => (painting = event.pointerType === "mouse" && !event.shiftKey ? { card, before: new Set(selected) } : null),
    onpointerenter: (event) => event.buttons === 1 && painting && paint(card),
  };
  card.element = html("button", { class: "crop", "aria-label": `Animal in ${name} at ${when}`, ...handlers }, html("img", { loading: "lazy", src: cropOf(card), alt: "" }));
  card.link = `#peaks/${card.recording}/${card.sample}/${card.animal}`;
  const side = ({ name, who }) => html("button", { class: "side", onclick: (event) => wasSeen(event, drawn.at) && decide({ edits: verdicts([card], name) }) }, labelOf(name), html("span", { class: "dim" }, who));
  return html("div", { class: "card" }, card.element, html("a", { href: card.link, tabindex: -1, title: `See it in ${name}`, draggable: "false" }, html("span", {}, name), html("span", {}, when)), card.sides?.map(side));
}

const selectedOf = (some) => some.filter((card) => selected.has(idOf(card)));

function drawSelection() {
  for (const card of cards) card.element.ariaPressed = selected.has(idOf(card));
  for (const group of groups) {
    const count = selectedOf(group.cards).length;
    group.all.textContent = count === group.cards.length ? "Select none" : "Select all";
    if (group.accept) group.accept.textContent = count ? `Accept ${count} selected` : `Accept ${group.cards.length === 1 ? "this one" : `these ${group.cards.length}`}`;
  }
  prompt(selected.size, "Select animals, then choose their species.");
}

function selectRun(from, to) {
  const [first, last] = [cards.indexOf(from), cards.indexOf(to)].sort((one, other) => one - other);
  for (const card of cards.slice(first, last + 1)) selected.add(idOf(card));
  drawSelection();
}

function paint(card) {
  selected.clear();
  for (const id of painting.before) selected.add(id);
  selectRun(painting.card, card);
}

function click(card, event) {
  if (event.shiftKey && anchor) return selectRun(anchor, card);
  anchor = card;
  if (!selected.delete(idOf(card))) selected.add(idOf(card));
  drawSelection();
}

function selectGroup(group) {
  const isWhole = selectedOf(group.cards).length === group.cards.length;
  for (const card of group.cards) selected[isWhole ? "delete" : "add"](idOf(card));
  drawSelection();
}

function give(chosen, name, isSuggested) {
  return decide({ edits: verdicts(chosen, name, isSuggested) }, () => chosen.forEach((card) => selected.delete(idOf(card))));
}

function accept(group, event) {
  const chosen = selectedOf(group.cards);
  if (group.accept && wasSeen(event, drawn.at)) give(chosen.length ? chosen : group.cards, group.name, true);
}

const focusedCard = () => cards.find((card) => card.element.matches(":focus-visible"));

function choose(name, event) {
  if (!selected.size && !anchor && event && !wasSeen(event, drawn.at)) return; // the focus has only just fallen on this card
  const chosen = selected.size ? selectedOf(cards) : [focusedCard()].filter(Boolean);
  if (chosen.length) give(chosen, name, false);
  else toast(`First select the ${name === "" ? "boxes that are no animal" : `animals that are ${name}`}.`);
}

// The next card to the side, or the nearest in the row above or below.
function neighbour(card, key) {
  const at = cards.indexOf(card);
  if (key === "arrowleft" || key === "arrowright") return cards[at + (key === "arrowleft" ? -1 : 1)];
  const { x, y } = card.element.getBoundingClientRect();
  const onward = (key === "arrowup" ? cards.slice(0, at).reverse() : cards.slice(at + 1)).slice(0, 60);
  const apart = onward.map((other) => [other, other.element.getBoundingClientRect()]).filter(([, box]) => Math.abs(box.y - y) > 1);
  const distance = ([, box]) => 100 * Math.abs(box.y - y) + Math.abs(box.x - x);
  return apart.sort((one, other) => distance(one) - distance(other))[0]?.[0];
}

function key(name, event) {
  const card = cards.find((one) => one.element === document.activeElement);
  if (name.startsWith("arrow")) {
    const next = card ? neighbour(card, name) : cards[0];
    anchor = next ?? card;
    next?.element.focus({ focusVisible: true });
    if (event.shiftKey && card && next) selectRun(card, next);
  } else if (name === "n" && !selected.size && focusedCard()) {
    click(card, event);
    return false;
  } else if (!card) return false;
  else if (name === "a") selectGroup(card.group);
  else if (name === "enter") accept(card.group, event);
  else if (name === "p") location.hash = card.link;
  else return false;
  return true;
}

function clear() {
  selected.clear();
  drawSelection();
}

function show(newView) {
  view = newView;
  more = {};
  $("scroll").scrollTop = 0;
  return refresh();
}

$("only").append(...survey.recordings.map(({ name }, place) => html("option", { value: place }, name)));
$("only").onchange = () => show(view);
$("regroup").onclick = refresh;
for (const button of $("views").children) button.onclick = () => show(button.dataset.view);
addEventListener("pointerup", () => (painting = null));
events.addEventListener("status", () => {
  const isBehind = !$("animals").hidden && view !== "reviewed" && cards.length > 0 && drawn.version !== status.suggestions?.version;
  const isUnseen = performance.now() - drawn.at < SETTLING_MS && !selected.size && !painting && !status.suggestions?.isBusy;
  $("regroup").hidden = !isBehind || isUnseen;
  if (isBehind && isUnseen) refresh();
});

export default { open: refresh, refresh, choose, key, clear };
