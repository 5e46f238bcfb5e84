import { absent, accountPath, get, queryString, send } from "./api.js";
import { ask, reveal, tell } from "./dialog.js";
import { fill, h } from "./dom.js";
import { date, moment } from "./format.js";
import { keys } from "./keys.js";
import { limits } from "./limits.js";
import { accountHash } from "./links.js";
import { chosenRange, rangePicker } from "./range.js";
import { canWrite } from "./session.js";
import { statements } from "./statement.js";
import { editAccount } from "./terms.js";
import { Traffic } from "./traffic.js";
import { badge, empty, field, heading, region, select } from "./widgets.js";

/** @param {string} id */
function shareLink(id) {
  ask({ title: "Customer link", verb: "Make link" }, [
    h("p", {}, `Whoever holds it sees the usage, limits and statements of ${id}, and nothing else.`),
    field("It works for", select("expires_in", [["24h", "24 hours"], ["1h", "An hour"], ["168h", "7 days"], ["720h", "30 days"]])),
  ], (values) => send("POST", accountPath(id) + "/links", values),
  (link) => reveal("The customer's link", `It works until ${moment(link.expires)}.`, new URL(".." + link.path, location.href).href));
}

/** @param {string} id */
function revokeLinks(id) {
  ask({ title: "Revoke links", verb: "Revoke", danger: true }, h("p", {}, `Every link made so far to the page of ${id} stops working. Its keys are not touched.`),
    () => send("DELETE", accountPath(id) + "/links"), () => tell("The links are revoked"));
}

/** @param {string} id @param {Account | undefined} account @param {HTMLElement} tools */
function usage(id, account, tools) {
  const charts = h("div", { class: "grid" });
  const draw = () => {
    const traffic = new Traffic((query) => get("usage", { ...query, account: id }), chosenRange(), true);
    fill(charts, traffic.stats(), limits(() => get(accountPath(id) + "/quota"), account?.created), traffic.requests(), traffic.meter("cu"),
      traffic.refusals(), traffic.routes(), traffic.keys(), traffic.shadows("limit", (group) => group.limit));
  };
  draw();
  fill(tools, rangePicker(draw));
  return charts;
}

/** @param {string} id @param {string} tab */
export function accountPage(id, tab) {
  const about = h("span"), actions = h("div", { class: "actions" }), tools = h("div");
  const tabs = [["", "Usage"], ["keys", "Keys"], ["statements", "Statements"]].map(([name, title]) =>
    h("a", { href: accountHash(id) + (name && "/" + name), "aria-current": name === tab && "page" }, title));
  return [
    heading(id, about, actions),
    h("div", { class: "tabs" }, h("nav", { "aria-label": "Account" }, tabs, h("a", { href: "#/requests" + queryString({ account: id }) }, "Requests")), tools),
    region(async () => {
      /** @type {Account | undefined} */
      const account = await get(accountPath(id)).catch(absent);
      fill(about, account ? [badge(account.plan, "accent"), ` ${account.timezone} · created ${date(account.created)}`] : "Not registered");
      fill(actions, canWrite() && [
        h("button", { click: () => shareLink(id) }, "Customer link"),
        h("button", { click: () => revokeLinks(id) }, "Revoke links"),
        account && h("button", { click: () => editAccount(account) }, "Edit account"),
      ]);
      if (tab === "keys") return account ? keys(id) : empty("Only a registered account has keys");
      if (tab === "statements") return statements((period) => get(accountPath(id) + "/statement", { period }), account?.timezone ?? "UTC");
      return usage(id, account, tools);
    }),
  ];
}
