import { absent } from "./api.js";
import { h } from "./dom.js";
import { exact, fromNow, measure, percent } from "./format.js";
import { badge, bar, card, empty, region } from "./widgets.js";

const day = 86_400_000;

/** @param {Standing} s @param {Child} title @param {boolean} forecast */
export function standing(s, title, forecast) {
  const head = h("span", {}, title, s.shadow && badge("shadow"), s.key && h("code", { class: "muted" }, s.key));
  if (s.used === undefined) {
    const counted = s.by.includes("global") ? "shared by all callers" : `for each ${s.by.join(" and ")}`;
    return h("li", {}, head, h("p", {}, `${exact(s.limit)} ${measure(s)}, ${counted}`));
  }
  const share = Number(s.share), tone = s.shadow ? "violet" : share >= 0.95 ? "bad" : share >= 0.8 ? "warn" : "accent";
  const ends = forecast && share < 1 && s.runs_out && h("span", { class: "down" }, ` · runs out ${fromNow(s.runs_out)} at this pace`);
  return h("li", {}, head, h("b", {}, percent(share)), bar(share, tone),
    h("p", {}, `${exact(s.used)} of ${exact(s.limit)} ${measure(s)}`, s.reset && ` · resets ${fromNow(s.reset)}`, ends));
}

/** @param {() => Promise<Quota>} load @param {string} [created] An account's first day is too short to forecast from. */
export function limits(load, created) {
  return card({ title: "Limits", note: "As they stand now", wide: true }, region(async () => {
    const quota = await load().catch(absent);
    if (!quota) return empty("No limits to show", "This account is not registered.");
    if (quota.limits.length === 0) return empty("This plan has no limits");
    const forecast = Date.now() - Date.parse(created ?? "") > day;
    return [
      h("ul", { class: "ranking columns" }, quota.limits.map((s) => standing(s, h("strong", {}, s.name), forecast))),
      !!quota.keys_left_out && h("footer", {}, `The limits of ${exact(quota.keys_left_out)} more keys are not shown.`),
    ];
  }, { live: true }));
}
