// Small helpers. Names only ever go into the page as text.

export const $ = (id) => document.getElementById(id);
export const plural = (number, word) => `${number.toLocaleString("en")} ${word}${number === 1 ? "" : "s"}`;
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function filled(element, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) element[name] = value;
    else if (name === "colour") element.style.setProperty("--colour", value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export const html = (tag, properties = {}, ...children) => filled(document.createElement(tag), properties, children);
export const svg = (tag, properties, ...children) =>
  filled(document.createElementNS($("timeline").namespaceURI, tag), properties, children);

export function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  const minutes = Math.floor(tenths / 600);
  const rest = ((tenths % 600) / 10).toFixed(1).padStart(4, "0");
  return minutes < 60 ? `${minutes}:${rest}` : `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${rest}`;
}

let toastTimer;
export function toast(text) {
  Object.assign($("toast"), { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), 1500 + 40 * text.length);
}

// Accepting is about what was seen. The second half of a double click, or a key that is held, has seen nothing.
const GLANCE_MS = 400;
export const wasSeen = (event, shownAt) => !(event.detail > 1 || event.repeat) && event.timeStamp - shownAt > GLANCE_MS;
