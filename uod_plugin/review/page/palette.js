// The species to choose from. What a choice does is up to the screen that is open.

import { $, html, plural } from "./dom.js";
import { cropOf, events, status, survey } from "./server.js";

const MOST_LISTED = 60;
const HUES = [185, 325, 50, 255, 140, 290, 0, 220, 160]; // yellow is for animals with no name
const keyOf = (name) => name.normalize("NFC").toLowerCase().replace(/[\s_-]+/g, " ").trim();
// A species keeps its key and its colour while the page is open, so a key never gives another name than it did.
const numbered = [];
let choose = () => {};
let highlighted = 0;
let drawn = "";

export const onChoice = (work) => (choose = work);
export const isUnnamed = (name) => survey.classes.length === 1 && name === survey.classes[0] && !status.species.some((one) => one.name === name);
export const labelOf = (name) => (name === "" ? "Not an animal" : isUnnamed(name) ? `Unnamed ${name}` : name);

export function colourOf(name) {
  const at = numbered.indexOf(name);
  return name === "" ? "var(--bad)" : at < 0 ? "var(--open)" : `oklch(${[78, 90, 64][Math.floor(at / HUES.length) % 3]}% 0.15 ${HUES[at % HUES.length]})`;
}

export const dot = (name) => html("span", { class: "dot", colour: colourOf(name) });

export function prompt(selected, otherwise) {
  $("prompt").textContent = selected ? `Name the ${selected} selected` : otherwise;
  $("clear").hidden = !selected;
  $("palette").classList.toggle("armed", selected > 0);
}

function matches() {
  const typed = keyOf($("name").value);
  const rank = ({ name, common }) => [keyOf(name) === typed, keyOf(name).startsWith(typed), keyOf(common).startsWith(typed), true].indexOf(true);
  const found = status.species.filter(({ name, common }) => typed.split(" ").every((word) => keyOf(`${name} ${common}`).includes(word)));
  const listed = found.sort((one, other) => rank(one) - rank(other)).slice(0, Math.max(MOST_LISTED, found.filter((one) => one.animals).length));
  return typed && !found.some(({ name }) => keyOf(name) === typed) ? [...listed, { name: $("name").value.trim(), isNew: true }] : listed;
}

function pick(name) {
  $("name").value = "";
  $("name").blur();
  draw();
  choose(name);
}

function draw() {
  const typed = $("name").value.trim();
  const state = JSON.stringify([typed, highlighted, status.species]);
  if (state === drawn) return;
  drawn = state;
  $("species").replaceChildren(
    ...matches().map(({ name, common, animals, example, isNew }, at) =>
      html(
        "button",
        { class: typed && at === highlighted ? "likeliest" : "", title: name, onclick: (event) => event.detail < 2 && pick(name) },
        example ? html("img", { src: cropOf(example), alt: "" }) : html("span", { class: "blank" }, isNew && "+"),
        html("span", { class: "words" }, name, html("small", {}, isNew ? "New species" : [common, animals && plural(animals, "animal")].filter(Boolean).join(" · "))),
        animals > 0 && dot(name),
        !typed && numbered.slice(0, 10).includes(name) && html("kbd", {}, (numbered.indexOf(name) + 1) % 10),
      ),
    ),
  );
}

function drawSuggesting() {
  const { waiting, note } = status.suggestions ?? {};
  const idle = status.suggestions && status.species.filter((one) => one.animals).length < 2 ? "Once two species have a name, the rest get suggestions." : "";
  $("suggesting").textContent = [waiting ? `Comparing animals: ${waiting.toLocaleString("en")} to go.` : idle, note].join(" ");
}

// True if the key was one of the palette's.
export function paletteKey(key, event) {
  const name = /^\d$/.test(key) && numbered[(Number(key) + 9) % 10];
  if (name) choose(name, event);
  else if (key === "x") choose("", event);
  else if (key === "n" || key === "/") $("name").focus();
  else return false;
  return true;
}

$("reject").onclick = () => choose("");
$("name").oninput = () => {
  highlighted = 0;
  draw();
};
$("name").onkeydown = (event) => {
  const listed = matches();
  const step = { ArrowDown: 1, ArrowUp: listed.length - 1 }[event.key];
  if (event.key === "Escape") $("name").blur();
  if (!$("name").value.trim() || event.isComposing) return;
  if (event.key === "Enter") pick(listed[highlighted].name);
  else if (step) highlighted = (highlighted + step) % listed.length;
  else return;
  event.preventDefault();
  draw();
};
events.addEventListener("status", () => {
  for (const { name, hasKey } of status.species) if (hasKey && !numbered.includes(name)) numbered.push(name);
  draw();
  drawSuggesting();
});
