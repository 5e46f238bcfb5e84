// The ranges of time that a page can show, on the browser's clock.

import { h } from "./dom.js";

/** @typedef {"minute" | "hour" | "day"} Window */
/** @typedef {{name: string, words: string, window: Window, count: number}} Range */

/** @type {Range[]} */
const ranges = [
  { name: "1h", words: "hour", window: "minute", count: 60 },
  { name: "24h", words: "24 hours", window: "hour", count: 24 },
  { name: "7d", words: "7 days", window: "hour", count: 168 },
  { name: "30d", words: "30 days", window: "day", count: 30 },
];

export const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** The choice lasts as long as the tab. */
export const chosenRange = () => ranges.find((r) => r.name === sessionStorage.getItem("weir.range")) ?? ranges[2];

/** @param {() => void} changed */
export function rangePicker(changed) {
  return h("div", { class: "segments", role: "radiogroup", "aria-label": "Range of time" }, ranges.map((range) => {
    const change = () => {
      sessionStorage.setItem("weir.range", range.name);
      changed();
    };
    return h("label", {}, h("input", { type: "radio", name: "range", value: range.name, checked: range === chosenRange(), change }), range.name);
  }));
}

/** Returns the start of each window, through the present one, and then that one's end. @param {Range} range */
export function bounds({ window, count }) {
  const now = new Date();
  const intoMinute = now.getTime() % 60_000;
  return Array.from({ length: count + 1 }, (_, i) => {
    const step = i + 1 - count;
    if (window === "day") return new Date(now.getFullYear(), now.getMonth(), now.getDate() + step).getTime();
    return now.getTime() - intoMinute + 60_000 * (window === "hour" ? 60 * step - now.getMinutes() : step);
  });
}

/** @param {number} from @param {number} to */
export const between = (from, to) => ({ from: new Date(from).toISOString(), to: new Date(to).toISOString(), tz: zone });

/** @param {Range} range */
export function span(range) {
  const all = bounds(range);
  return between(all[0], all[range.count]);
}
