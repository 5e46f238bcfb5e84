import { get, send } from "./api.js";
import { ask, reveal } from "./dialog.js";
import { h } from "./dom.js";
import { date, fromNow } from "./format.js";
import { canWrite } from "./session.js";
import { badge, card, empty, field, paged, reload, select, table } from "./widgets.js";

const tones = /** @type {const} */ ({ active: "good", expiring: "warn", expired: "", revoked: "bad" });

/** @param {string} account */
export function keys(account) {
  /** @param {Key} key */
  const issued = (key) => {
    reload(list);
    create.focus();
    reveal("The key's secret", "Copy it now. Weir keeps only a hash, so it cannot be shown again.", key.secret ?? "");
  };
  /** @param {Key} key */
  const rotate = (key) => ask({ title: `Rotate ${key.id}`, verb: "Rotate" }, [
    h("p", {}, "The new key has a new secret, and shares the old one's limits."),
    field("The old key stops working", select("grace", [["24h", "In 24 hours"], ["1h", "In an hour"], ["168h", "In 7 days"], ["0", "At once"]])),
  ], (values) => send("POST", `keys/${key.id}/rotate`, values), issued);
  /** @param {Key} key */
  const revoke = (key) => ask({ title: `Revoke ${key.id}`, verb: "Revoke", danger: true }, h("p", {}, "Requests with it get 401 at once. This cannot be undone."),
    () => send("DELETE", `keys/${key.id}`), () => {
      reload(list);
      create.focus();
    });
  /** @param {Key} key */
  const buttons = (key) => canWrite() && h("div", { class: "actions" },
    key.status === "active" && h("button", { "aria-label": `Rotate ${key.id}`, click: () => rotate(key) }, "Rotate"),
    (key.status === "active" || key.status === "expiring") && h("button", { "aria-label": `Revoke ${key.id}`, click: () => revoke(key) }, "Revoke"));

  const create = h("button", {
    class: "primary",
    click: () => ask({ title: "New key", verb: "Create" }, h("p", {}, `It will act for ${account}. Its secret is shown once.`), () => send("POST", "keys", { account }), issued),
  }, "New key");
  const list = paged(async (after) => {
    /** @type {{keys: Key[], next?: string}} */
    const page = await get("keys", { account, after, limit: 100 });
    return [page.keys, page.next];
  }, (all) => all.length === 0 ? empty("This account has no keys") : table([
    ["Key", (/** @type {Key} */ key) => h("code", {}, key.id)],
    ["Status", (key) => badge(key.status === "expiring" && key.ends ? `ends ${fromNow(key.ends)}` : key.status, tones[key.status])],
    ["Created", (key) => date(key.created), "extra"],
    ["Actions", buttons, "number"],
  ], all.toSorted((a, b) => Date.parse(b.created) - Date.parse(a.created))));
  return card({ title: "Keys", actions: canWrite() && create, wide: true }, list);
}
