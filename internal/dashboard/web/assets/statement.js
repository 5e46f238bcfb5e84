import { absent } from "./api.js";
import { fill, h } from "./dom.js";
import { clock, date, exact, money, percent } from "./format.js";
import { badge, card, empty, region, select, table } from "./widgets.js";

const monthsBack = 24;

/** @param {{start: string, end: string}} period @param {string} zone */
const dates = ({ start, end }, zone) => `${date(start, zone)} – ${date(Date.parse(end) - 1, zone)}`;

/** @param {Step} step @param {number} i @param {Line} line */
function tier(step, i, { currency, tiers = [] }) {
  const below = tiers[i - 1]?.up_to, unit = money(step.unit, currency);
  const band = step.up_to ? `Up to ${exact(step.up_to)}: ` : below && `Over ${exact(below)}: `;
  return h("li", {}, band, exact(step.quantity), step.size && ` packs of ${exact(step.size)}`, ` × ${unit}`,
    !!Number(step.flat) && ` + ${money(step.flat ?? "0", currency)}`, ` = ${money(step.amount, currency)}`);
}

/** @param {Line} line @param {Statement} statement @param {string} zone @returns {Child} */
function describe(line, statement, zone) {
  const whole = Date.parse(line.start) === Date.parse(statement.start) && Date.parse(line.end) === Date.parse(statement.end);
  return [
    h("strong", {}, line.description), line.kind === "unpriced" && badge("unpriced"),
    h("ul", { class: "working" },
      (!whole || line.share) && h("li", {}, dates(line, zone), line.share && `, ${percent(Number(line.share))} of a period`),
      line.quantity && h("li", { class: "narrow" }, `${exact(line.quantity)} used`),
      !!Number(line.included) && h("li", {}, `${exact(line.included ?? 0)} included`),
      !!Number(line.prepaid) && h("li", {}, `${exact(line.prepaid ?? 0)} paid by credits`),
      line.tiers?.map((step, i) => tier(step, i, line)),
      line.recomputed?.map((l) => h("li", {}, l.description, l.quantity && `, now ${exact(l.quantity)}`, `: ${money(l.amount, l.currency)}`)),
      line.billed && h("li", {}, `Less what was billed: ${money(line.billed, line.currency)}`)),
  ];
}

/** @param {Statement} s @param {string} zone */
function draw(s, zone) {
  const totals = [[s.currency, s.total], ...Object.entries(s.other_totals ?? {})].map(([currency, sum]) => money(sum, currency)).join(" + ");
  return [
    h("div", { class: "summary" },
      h("div", {}, h("strong", {}, dates(s, zone)), s.status === "open" ? badge("preview", "accent") : badge("closed", "good"),
        h("p", {}, s.closed_at ? `Closed on ${date(s.closed_at, zone)}. It will not change.` : "It can change until the period closes.")),
      s.lines.length > 0 && h("div", { class: "total" }, h("p", {}, s.status === "open" ? "Total so far" : "Total"), h("strong", {}, totals))),
    s.lines.length === 0 ? empty("Nothing is billed for this period") : table([
      ["Item", (/** @type {Line} */ line) => describe(line, s, zone)],
      ["Quantity", (line) => line.quantity && exact(line.quantity), "number extra"],
      ["Amount", (line) => money(line.amount, line.currency), "number"],
    ], s.lines),
  ];
}

/** @param {(period?: string) => Promise<Statement>} load @param {string} zone The account's. */
export function statements(load, zone) {
  const now = new Date();
  /** @type {[string, string][]} */
  const months = Array.from({ length: monthsBack }, (_, i) => {
    const month = new Date(Date.UTC(now.getFullYear(), now.getMonth() - i));
    return [month.toISOString().slice(0, 7), "From " + clock(month, { month: "long", year: "numeric", timeZone: "UTC" })];
  });
  const period = select("period", [["", "Current period"], ...months]), body = h("div");
  const show = () => fill(body, region(async () => {
    const name = period.value, first = await load(name).catch(absent);
    if (!first) return empty("There is no statement for this period");
    // After a change of anchor or zone, a second period can start in the same month.
    const split = name && clock(first.end, { month: "numeric", timeZone: zone }) === clock(first.start, { month: "numeric", timeZone: zone });
    const second = split && (await load(name + ".2").catch(absent));
    return [draw(first, zone), second && draw(second, zone)];
  }));
  period.ariaLabel = "Period";
  period.addEventListener("change", show);
  show();
  return card({ title: "Statement", note: `Dates are in ${zone}`, actions: period, wide: true }, body);
}
