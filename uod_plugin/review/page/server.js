// Talks to the server. A decision is sent until it is saved, and the page goes on only then.

import { $, pause, toast } from "./dom.js";

export const AWAY = "The server has stopped. All decisions so far are saved; start uod review again to go on.";
export class Refusal extends Error {}
export class Absence extends Error {}

export async function request(path, options) {
  const response = await fetch(`/api/${path}`, options).catch(() => Promise.reject(new Absence(AWAY)));
  if (response.ok || response.status === 409) return response;
  throw new Refusal((await response.json().catch(() => null))?.error ?? `The server answered ${response.status}.`);
}

export const get = async (path) => (await request(path)).json();
export const survey = await get("survey");
export const events = new EventTarget();
export const newId = () => crypto.randomUUID().replaceAll("-", "");
export let status = await get("status");
export let isSaving = false;

export const cropOf = ({ recording, crop }) => `/api/recordings/${recording}/crops/${crop}?${survey.recordings[recording].check}`;
export const editOf = (place, fields) => ({ recording: survey.recordings[place].name, check: survey.recordings[place].check, ...fields });

// An edit for each recording. The name "" rejects. An animal's `verdict` is the one that this page showed.
export function verdicts(animals, name, isSuggested = false) {
  const edits = new Map();
  for (const { recording, animal, verdict } of animals) {
    const fields = name === "" ? { op: "reject" } : { op: "name", name, is_suggested: isSuggested };
    if (!edits.has(recording)) edits.set(recording, editOf(recording, { ...fields, animals: [], was: {} }));
    edits.get(recording).animals.push(animal);
    if (verdict !== null) edits.get(recording).was[animal] = verdict;
  }
  return [...edits.values()];
}

export function setStatus(newer) {
  status = newer;
  if (!isSaving) {
    $("saved").textContent = !status.decisions ? "" : status.tables.isCurrent ? "✓ Saved" : "Saved; writing tables";
    warn(status.tables.error && `Your decisions are saved, but the tables are behind: ${status.tables.error}`);
  }
  events.dispatchEvent(new Event("status"));
}

export const warn = (text) => Object.assign($("alert"), { textContent: text, hidden: !text });

// This tab's own decisions, so that undoing never takes back a colleague's.
const stackKey = `uod ${survey.folder}`;
const stacks = JSON.parse(sessionStorage.getItem(stackKey)) ?? { undo: [], redo: [] };

function drawStacks() {
  sessionStorage.setItem(stackKey, JSON.stringify(stacks));
  for (const name of ["undo", "redo"]) $(name).disabled = !stacks[name].length;
}

function ask({ name, meant }) {
  const dialog = $("question");
  dialog.querySelector("p").textContent = `“${name}” is very like “${meant}”. Which did you mean?`;
  dialog.querySelector("[value=meant]").textContent = meant;
  dialog.querySelector("[value=new]").textContent = `${name} is another species`;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}

// Gives what was done in words, or null if nothing was.
async function send(decision, query = "") {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(decision) };
  let answer;
  while (!answer) {
    try {
      answer = await (await request(`decisions${query}`, options)).json();
    } catch (error) {
      if (error instanceof Refusal) throw new Refusal(`That was not saved: ${error.message}`);
      $("saved").textContent = "Not saved";
      warn("Your last decision is not saved yet. Keep this tab open and start uod review again, and it will be.");
      await pause(1000);
    }
  }
  if (!answer.meant) return answer.text;
  const choice = await ask(answer);
  for (const edit of decision.edits) if (edit.name && choice === "meant") edit.name = answer.meant;
  return choice ? send(decision, "?new") : null;
}

let redraw = async () => {};
export const afterEachDecision = (work) => (redraw = work);

async function commit(fields, done) {
  if (isSaving) return false;
  const decision = { id: newId(), who: survey.who, ...fields };
  document.body.ariaBusy = isSaving = true;
  try {
    const text = await send(decision);
    if (text === null) return false;
    await done(decision.id, text);
    drawStacks();
    await redraw();
    return true;
  } finally {
    document.body.ariaBusy = isSaving = false;
    setStatus(status);
  }
}

// `then` runs once it is saved, before the page is drawn again.
export const decide = (fields, then = () => {}) =>
  commit(fields, (id, text) => {
    Object.assign(stacks, { undo: [...stacks.undo.slice(-199), { id, text }], redo: [] });
    if (text) toast(text);
    return then();
  });

// For clicks in a frame, which mean the same however late they are sent. Other actions are ignored while one is saved.
export async function decideInTurn(fields, then) {
  while (isSaving) await pause(10);
  return decide(fields, then);
}

export function stepBack(from) {
  const last = stacks[from].at(-1);
  if (!last) return;
  return commit({ undoes: last.id }, (id) => {
    stacks[from].pop();
    stacks[from === "undo" ? "redo" : "undo"].push({ id, text: last.text });
    toast(`${from === "undo" ? "Undone" : "Redone"}. ${last.text}`);
  });
}

addEventListener("beforeunload", (event) => isSaving && event.preventDefault());
drawStacks();
