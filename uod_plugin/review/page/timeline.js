// Counts and losses over a recording. Places run from 0 to 1.

import { $, clamp, svg } from "./dom.js";
import { colourOf } from "./palette.js";

const now = svg("line", { y2: 1 });

export function drawTimeline({ bars, doubtful, losses }) {
  const most = (runs) => runs.reduce((highest, [, , count]) => Math.max(highest, count), 1);
  const outline = (runs, top) =>
    runs.map(([start, end, count], at) => `${runs[at - 1]?.[1] === start ? "" : `M${start} 1.1`}V${1 - count / top}H${end}${runs[at + 1]?.[0] === end ? "" : "V1.1"}`).join("");
  const top = 1.1 * most(Object.values(bars).flat());
  $("timeline").replaceChildren(
    ...losses.map(([start, end, cause]) => svg("rect", { class: cause === "not counted" ? "outside" : "loss", x: start, width: end - start, height: 1 }, svg("title", {}, cause))),
    svg("path", { class: "doubtful", d: outline(doubtful, 3 * most(doubtful)) }),
    ...Object.entries(bars).map(([name, runs]) => svg("path", { class: "series", colour: colourOf(name), d: outline(runs, top) })),
    now,
  );
  const causes = [...new Set(losses.map(([, , cause]) => cause))].filter((cause) => cause !== "not counted");
  const parts = [causes.length && `Red is ${causes.join(" or ")} footage.`, doubtful.length && "Grey: faint boxes. Click one to count it."];
  $("legend").textContent = $("legend").title = parts.filter(Boolean).join(" ");
}

export function markTime(place) {
  for (const name of ["x1", "x2"]) now.setAttribute(name, place);
}

export function onSeek(seek) {
  const follow = (event) => {
    const box = $("timeline").getBoundingClientRect();
    seek(clamp((event.clientX - box.x) / box.width, 0, 1));
  };
  $("timeline").onpointerdown = (event) => {
    $("timeline").setPointerCapture(event.pointerId);
    follow(event);
  };
  $("timeline").onpointermove = (event) => $("timeline").hasPointerCapture(event.pointerId) && follow(event);
}
