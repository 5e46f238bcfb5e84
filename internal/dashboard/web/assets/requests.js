import { get, queryString } from "./api.js";
import { form, tell } from "./dialog.js";
import { h } from "./dom.js";
import { exact, moment } from "./format.js";
import { accountLink, go } from "./links.js";
import { between } from "./range.js";
import { badge, card, empty, field, heading, paged, select, table } from "./widgets.js";

const day = 86_400_000;

/** @param {Recorded} r */
const status = (r) => badge(String(r.status), r.outcome === "refused" || r.status >= 500 ? "bad" : r.status >= 400 ? "warn" : "good");

/** @param {Recorded} r */
const route = (r) => h("code", {}, r.route?.includes(" ") ? r.route : `${r.method} ${r.route ?? "(no route)"}`);

/** @param {Recorded} r */
function details(r) {
  /** @type {[string, Child][]} */
  const facts = [
    ["Time", moment(r.time)], ["Id", r.id && h("code", {}, r.id)], ["Status", status(r)], ["Account", r.account && accountLink(r.account)],
    ["Plan", r.plan], ["Key", r.key && h("code", {}, r.key)], ["Route", route(r)], ["Call", r.call], ["Limit", r.limit], ["Billed", `${exact(r.cu)} CU`],
    ["Took", r.outcome === "admitted" && `${(Number(r.duration) * 1000).toFixed(1)} ms`], ...Object.entries(r.fields ?? {}),
  ];
  return h("div", { class: "details" }, h("p", { class: "why" }, r.why), h("dl", {}, facts.map(([name, value]) => value && [h("dt", {}, name), h("dd", {}, value)])));
}

/** @param {URLSearchParams} asked */
export function requestsPage(asked) {
  const [id, account, outcome] = ["id", "account", "outcome"].map((name) => asked.get(name)?.trim() ?? "");
  const search = form([
    field("Request id", h("input", { name: "id", value: id, placeholder: "From Weir-Request-Id", class: "mono", autocomplete: "off" })),
    field("Account", h("input", { name: "account", value: account, placeholder: "Any" })),
    field("Outcome", select("outcome", [["", "Any"], ["admitted", "Admitted"], ["refused", "Refused"], ["rejected", "Rejected"]], outcome)),
  ], h("button", { class: "primary" }, "Search"), async (values) => go("#/requests" + queryString(values)));
  const query = id ? { id } : { account, outcome, ...between(Date.now() - 7 * day, Date.now() + day) };
  const results = paged(async (after) => {
    /** @type {{requests: Recorded[], next?: string}} */
    const page = await get("requests", { ...query, after, limit: 25 });
    return [page.requests, page.next];
  }, (found) => {
    if (found.length === 0) return id ? empty("No request has that id", "Only a refused or rejected request has one.") : empty("No such requests in the last 7 days");
    return id ? found.map(details) : table([
      ["Time", (/** @type {Recorded} */ r) => h("button", { class: "link", click: () => tell("Request", details(r)) }, moment(r.time))],
      ["Status", status],
      ["Account", (r) => accountLink(r.account)],
      ["Route", route, "extra"],
      ["Limit", (r) => r.limit, "extra"],
      ["CU", (r) => exact(r.cu), "number extra"],
    ], found);
  });
  return [
    heading("Requests", "See why a request was admitted or refused"),
    h("search", { class: "card filters" }, search),
    card(id ? { title: "Request" } : { title: "Latest requests", note: "In the last 7 days. Choose a time for the reason." }, results),
  ];
}
