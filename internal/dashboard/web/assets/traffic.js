// Cards about usage, for everyone's or one account's.

import { chart } from "./chart.js";
import { h } from "./dom.js";
import { compact, exact, percent, unitName } from "./format.js";
import { between, bounds, span } from "./range.js";
import { bar, card, empty, region, stat } from "./widgets.js";

/** @typedef {import("./range.js").Range} Range */
/** @typedef {(query: Query) => Promise<{rows: UsageRow[]}>} Source */

const ranked = 6;
const tones = ["bad", "warn", "violet", "teal"];

/** @param {UsageRow[]} rows */
const sum = (rows) => rows.reduce((total, row) => total + Number(row.value), 0);

/** @param {UsageRow[]} rows @param {number[]} edges */
function byWindow(rows, edges) {
  const values = edges.slice(1).map(() => 0);
  for (const row of rows) {
    const start = Date.parse(row.start);
    values[Math.max(edges.findLastIndex((edge, i) => edge <= start && i < values.length), 0)] += Number(row.value);
  }
  return values;
}

export class Traffic {
  /** @param {Source} source @param {Range} range @param {boolean} tops Whether the source takes top. */
  constructor(source, range, tops) {
    this.source = source;
    this.range = range;
    this.tops = tops;
  }

  /** @param {Query} query */
  async rows(query) {
    return (await this.source({ ...span(this.range), ...query })).rows;
  }

  /** @param {string} what */
  none(what) {
    return empty(`No ${what} in the last ${this.range.words}`);
  }

  stats() {
    return h("div", { class: "stats wide" },
      stat("Requests", () => this.growth("requests")),
      stat("Compute units", () => this.growth("cu")),
      stat("Refused", async () => {
        const [refused, admitted] = (await Promise.all([this.rows({ meter: "refused" }), this.rows({ meter: "requests" })])).map(sum);
        return [compact(refused), `${percent(refused / (refused + admitted || 1))} of all requests`];
      }),
      stat("Server errors", async () => {
        const rows = await this.rows({ meter: "requests", group_by: "status" });
        const errors = sum(rows.filter((row) => Number(row.group.status) >= 500));
        return [compact(errors), `${percent(errors / (sum(rows) || 1))} of those admitted`];
      }));
  }

  /** Compares with as much of the range before as has passed of this one. @param {string} meter @returns {Promise<[Child, Child]>} */
  async growth(meter) {
    const edges = bounds(this.range), length = edges[this.range.count] - edges[0];
    const before = between(edges[0] - length, Date.now() - length);
    const [now, then] = (await Promise.all([this.rows({ meter }), this.rows({ meter, ...before })])).map(sum);
    const change = then > 0 && [h("span", { class: now >= then ? "up" : "down" }, now >= then ? "↑ " : "↓ ", percent(Math.abs(now / then - 1))), " on the "];
    return [h("span", { title: exact(now) }, compact(now)), [change || "None in the ", this.range.words, " before"]];
  }

  /**
   * @param {{title: string, note: string, wide?: boolean}} head @param {"bars" | "area"} kind @param {string} what
   * @param {(window: string) => Promise<[name: string, tone: string, rows: UsageRow[]][]>} load
   */
  timeline(head, kind, what, load) {
    return card(head, region(async () => {
      const edges = bounds(this.range), parts = await load(this.range.window);
      if (parts.every(([, , rows]) => rows.length === 0)) return this.none(what);
      return chart(kind, edges.slice(0, -1), this.range.window, parts.map(([name, tone, rows]) => ({ name, tone, values: byWindow(rows, edges) })));
    }, { live: true }));
  }

  requests() {
    return this.timeline({ title: "Traffic", note: `Requests per ${this.range.window}`, wide: true }, "bars", "requests", async (window) => {
      const [admitted, refused] = await Promise.all(["requests", "refused"].map((meter) => this.rows({ meter, window })));
      return [["Admitted", "accent", admitted], ["Refused", "bad", refused]];
    });
  }

  /** @param {string} meter */
  meter(meter) {
    const head = { title: meter === "cu" ? "Compute units" : meter, note: `Billed per ${this.range.window}` };
    return this.timeline(head, "area", "usage", async (window) => [[unitName(meter), "teal", await this.rows({ meter, window })]]);
  }

  refusals() {
    return this.timeline({ title: "Refusals", note: "By the limit that refused" }, "bars", "refusals", async (window) => {
      const rows = await this.rows({ meter: "refused", window, group_by: "limit" });
      /** @param {string} name */
      const of = (name) => rows.filter((row) => row.group.limit === name);
      const names = [...new Set(rows.map((row) => row.group.limit))].sort((a, b) => sum(of(b)) - sum(of(a)));
      /** @type {[string, string, UsageRow[]][]} */
      const parts = names.slice(0, tones.length).map((name, i) => [name, tones[i], of(name)]);
      if (names.length > tones.length) parts.push(["Other limits", "grey", names.slice(tones.length).flatMap(of)]);
      return parts;
    });
  }

  /**
   * @param {{title: string, note: string, tone?: string, none?: Child}} head @param {string} meter @param {string} groupBy
   * @param {(group: Record<string, string>) => Child} label
   */
  ranking(head, meter, groupBy, label) {
    return card(head, region(async () => {
      const all = await this.rows({ meter, group_by: groupBy, top: this.tops ? ranked : undefined });
      const rows = all.toSorted((a, b) => Number(b.value) - Number(a.value)).slice(0, ranked);
      if (rows.length === 0) return head.none ?? this.none("usage");
      return h("ol", { class: "ranking" }, rows.map((row) => h("li", {},
        h("span", {}, label(row.group)), h("b", {}, exact(row.value)), bar(Number(row.value) / Number(rows[0].value), head.tone ?? "accent"))));
    }, { live: true }));
  }

  routes() {
    return this.ranking({ title: "Top routes", note: "By compute units", tone: "teal" }, "cu", "route", ({ route }) => (route ? h("code", {}, route) : "Other paths"));
  }

  keys() {
    return this.ranking({ title: "Top keys", note: "By requests" }, "requests", "key", ({ key }) => (key ? h("code", {}, key) : "No key"));
  }

  /** @param {(group: Record<string, string>) => Child} who @param {string} groupBy */
  shadows(groupBy, who) {
    const none = empty("No shadow limit would have refused anything", ["Give a limit ", h("code", {}, "shadow: true"), " to try it before it refuses."]);
    return this.ranking({ title: "Shadow results", note: "Requests that a shadow limit would have refused", tone: "violet", none }, "shadowed", groupBy, who);
  }
}
