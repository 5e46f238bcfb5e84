// A chart of values over time. The shapes are an SVG that stretches, and the labels are HTML, which does not.

import { fill, h, sized, svg } from "./dom.js";
import { clock, compact, exact } from "./format.js";

/** @typedef {{name: string, tone: string, values: number[]}} Series */

const gridLines = 4;

/** Returns a round top for the axis, whose grid lines are whole numbers. @param {number} most */
function ceiling(most) {
  const power = 10 ** Math.max(Math.floor(Math.log10(most / gridLines)), 0);
  const steps = [1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10].map((n) => n * power);
  return gridLines * (steps.find((step) => Number.isInteger(step) && step * gridLines >= most) ?? 10 * power);
}

/** Stacks the series. @param {Series[]} series @param {number} top */
function bars(series, top) {
  const floors = series[0].values.map(() => 1);
  return series.map(({ tone, values }) => svg("path", {
    class: `fill ${tone}`,
    d: values.map((value, i) => `M${i + 0.14} ${floors[i]}V${(floors[i] -= value / top)}h0.72v${value / top}z`).join(""),
  }));
}

/** The last window has not ended, so the line to it is dashed. @param {Series} series @param {number} top */
function area({ tone, values }, top) {
  const points = values.map((value, i) => `${i + 0.5} ${1 - value / top}`);
  return [
    svg("path", { class: `wash ${tone}`, d: `M${points.join("L")}V1H0.5z` }),
    svg("path", { class: `line ${tone}`, d: "M" + points.slice(0, -1).join("L") }),
    svg("path", { class: `line partial ${tone}`, d: "M" + points.slice(-2).join("L") }),
  ];
}

/** Picks up to seven windows to name: midnights, if there are many hours. @param {number[]} starts @param {import("./range.js").Window} window */
function timeLabels(starts, window) {
  const byDay = window === "day" || starts.length > 60;
  return starts.flatMap((start, i) => {
    const at = new Date(start);
    const named = window === "minute" ? at.getMinutes() % 10 === 0 : window === "day" ? i % 5 === 2 : at.getHours() % (byDay ? 24 : 4) === 0;
    const share = (i + 0.5) / starts.length;
    if (!named || share < 0.02 || share > 0.96) return [];
    return sized(h("span", {}, clock(at, byDay ? { month: "short", day: "numeric" } : { timeStyle: "short" })), share);
  });
}

/** @param {"bars" | "area"} kind @param {number[]} starts @param {import("./range.js").Window} window @param {Series[]} series */
export function chart(kind, starts, window, series) {
  const top = ceiling(Math.max(...starts.map((_, i) => series.reduce((sum, s) => sum + s.values[i], 0)), 1));
  const tip = h("div", { class: "tip", "aria-live": "polite" }), cursor = h("div", { class: "cursor", hidden: true }, tip);
  let at = starts.length - 1;
  /** @param {number} i */
  const show = (i) => {
    at = Math.min(Math.max(i, 0), starts.length - 1);
    sized(cursor, (at + 0.5) / starts.length).hidden = false;
    tip.classList.toggle("left", at > starts.length / 2);
    fill(tip, h("strong", {}, clock(starts[at], { dateStyle: "medium", timeStyle: window === "day" ? undefined : "short" })),
      series.map((s) => h("div", {}, h("span", { class: `key ${s.tone}` }, s.name), h("b", {}, exact(s.values[at])))));
  };
  /** @param {PointerEvent} event */
  const point = (event) => {
    const box = plot.getBoundingClientRect();
    show(Math.floor(((event.clientX - box.left) / box.width) * starts.length));
  };
  /** @param {KeyboardEvent} event */
  const keydown = (event) => {
    const next = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: starts.length }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    show(next);
  };
  const hide = () => (cursor.hidden = true);
  const plot = h("div", {
    class: "plot", tabindex: 0, role: "group", "aria-label": `${series.map((s) => s.name).join(", ")} by ${window}. The arrow keys read each value.`,
    pointermove: point, pointerdown: point, pointerleave: hide, focus: () => show(at), blur: hide, keydown,
  }, svg("svg", { viewBox: `0 0 ${starts.length} 1`, preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("path", { class: "rule", d: Array.from({ length: gridLines + 1 }, (_, i) => `M0 ${i / gridLines}H${starts.length}`).join("") }),
    ...(kind === "bars" ? bars(series, top) : area(series[0], top))), cursor);
  return h("figure", { class: "chart" },
    h("div", { class: "values", "aria-hidden": "true" }, Array.from({ length: gridLines + 1 }, (_, i) => h("span", {}, compact(top - (top * i) / gridLines)))),
    plot,
    h("div", { class: "times", "aria-hidden": "true" }, timeLabels(starts, window)),
    h("figcaption", {}, series.map((s) => h("span", { class: `key ${s.tone}` }, s.name))));
}
