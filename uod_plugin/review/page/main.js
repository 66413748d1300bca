// Chooses the screen, hands keys to it, and keeps up with the server.

import { $, pause, toast } from "./dom.js";
import animals from "./grid.js";
import { onChoice, paletteKey } from "./palette.js";
import peaks from "./player.js";
import results from "./results.js";
import { AWAY, Absence, Refusal, afterEachDecision, get, isSaving, setStatus, status, stepBack, survey, warn } from "./server.js";

const SCREENS = { animals, peaks, results };
let screen;

function route() {
  const [asked, ...where] = location.hash.slice(1).split("/");
  const name = Object.hasOwn(SCREENS, asked) ? asked : "animals";
  screen?.close?.();
  screen = SCREENS[name];
  for (const id of Object.keys(SCREENS)) $(id).hidden = id !== name;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  $("palette").hidden = !screen.choose;
  return screen.open(...where);
}

function press(event) {
  const key = event.key.toLowerCase();
  const hasControl = event.ctrlKey || event.metaKey;
  if (event.target.matches("input, select") || document.querySelector("dialog[open]") || event.altKey) return;
  if (key === "z" || key === "y") stepBack(key === "y" || event.shiftKey ? "redo" : "undo");
  else if (hasControl) return;
  else if (key === "?") $("help").showModal();
  else if (key === "escape") screen.clear?.();
  else if (!screen.key?.(key, event) && !(screen.choose && !event.repeat && paletteKey(key, event))) return;
  event.preventDefault();
}

async function keepUp() {
  for (;;) {
    await pause(status.suggestions?.isBusy || !status.tables.isCurrent ? 200 : 1000);
    try {
      if (!isSaving && !document.hidden) setStatus(await get("status"));
    } catch {
      if (!isSaving) warn(AWAY);
    }
  }
}

document.title = `${survey.title} · Review`;
$("title").textContent = survey.title;
$("undo").onclick = () => stepBack("undo");
$("redo").onclick = () => stepBack("redo");
$("show-help").onclick = () => $("help").showModal();
$("clear").onclick = () => screen.clear();
onChoice((name, event) => screen.choose(name, event));
afterEachDecision(() => screen.refresh());
addEventListener("hashchange", route);
addEventListener("keydown", press);
// A control that a pointer used gives the keys back to the screen.
addEventListener("click", (event) => event.detail && event.target.closest("button:not(.crop), a")?.blur());
addEventListener("change", (event) => event.target.matches("select:hover") && event.target.blur());
addEventListener("unhandledrejection", (event) => {
  toast(event.reason.message);
  if (event.reason instanceof Refusal || event.reason instanceof Absence) event.preventDefault();
});
route();
keepUp();
