import { before, get } from "./api.js";
import { fill, h } from "./dom.js";
import { date, exact } from "./format.js";
import { accountHash, accountLink } from "./links.js";
import { canWrite } from "./session.js";
import { editAccount } from "./terms.js";
import { badge, card, empty, heading, paged, table } from "./widgets.js";

/** @param {string} prefix */
function list(prefix) {
  return paged(async (after) => {
    /** @type {{accounts: Account[], next?: string}} */
    const page = await get("accounts", { limit: 50, after: after ?? before(prefix) });
    return [page.accounts.filter((a) => a.id.startsWith(prefix)), page.next?.startsWith(prefix) ? page.next : undefined];
  }, (accounts) => {
    if (accounts.length === 0 && prefix) {
      return empty("No registered account starts with that", h("a", { href: accountHash(prefix) }, `Look for usage of ${prefix}`));
    }
    if (accounts.length === 0) return empty("There are no accounts yet", "Create one, give it a key, and send a request through the proxy.");
    return table([
      ["Account", (/** @type {Account} */ a) => accountLink(a.id)],
      ["Plan", (a) => badge(a.plan, "accent")],
      ["Overrides", (a) => Object.entries(a.overrides).map(([name, n]) => badge(`${name} ${exact(n)}`)), "extra"],
      ["Time zone", (a) => a.timezone, "extra"],
      ["Created", (a) => date(a.created), "number"],
    ], accounts);
  });
}

export function accountsPage() {
  const body = h("div", {}, list(""));
  /** @type {HTMLInputElement} */
  const search = h("input", { type: "search", placeholder: "Id starts with…", "aria-label": "Find an account", input: () => fill(body, list(search.value.trim())) });
  return [
    heading("Accounts", "Who calls your API, and on which plan", canWrite() && h("button", { class: "primary", click: () => editAccount() }, "New account")),
    card({ title: "Registered accounts", actions: search }, body),
  ];
}
