// The form that creates or changes an account.

import { accountPath, before, get, send } from "./api.js";
import { ask, tell } from "./dialog.js";
import { fill, h } from "./dom.js";
import { exact, measure } from "./format.js";
import { accountHash, go } from "./links.js";
import { field, select } from "./widgets.js";

const prefix = "override:";

/** @param {Plan[]} plans @param {Account} [account] */
function termsFields(plans, account) {
  const plan = select("plan", plans.map((p) => [p.name, p.name]), account?.plan), overrides = h("div", { class: "pair" });
  const drawOverrides = () => fill(overrides, plans.find((p) => p.name === plan.value)?.limits.map((l) => field(l.name,
    h("input", {
      name: prefix + l.name, value: Object.entries(account?.overrides ?? {}).find(([name]) => name === l.name)?.[1],
      placeholder: exact(l.max), inputmode: "numeric", pattern: "\\d+|\\d{1,3}(,\\d{3})+", title: "A whole number",
    }), measure(l))));
  plan.addEventListener("change", drawOverrides);
  drawOverrides();
  return [
    !account && field("Id", h("input", { name: "id", required: true, maxlength: 200, autocomplete: "off" })),
    field("Plan", plan),
    h("div", { class: "pair" },
      field("Time zone", h("input", { name: "timezone", value: account?.timezone ?? "UTC", required: true, list: "zones" }), account && "From the next period"),
      field("Anchor", h("input", { name: "anchor", type: "date", value: account?.anchor }), "Periods start on its day of the month")),
    h("datalist", { id: "zones" }, Intl.supportedValuesOf("timeZone").map((value) => h("option", { value }))),
    h("fieldset", {}, h("legend", {}, "Overrides"), h("p", {}, "Leave one empty for the plan's number."), overrides),
  ];
}

/** Sends only what was changed, so that it cannot undo another operator's edit. @param {Record<string, string>} values @param {Account} [account] */
function patchOf(values, account) {
  const stored = new Map(Object.entries(account?.overrides ?? {}));
  const overrides = Object.entries(values).filter(([name]) => name.startsWith(prefix))
    .map(([name, value]) => /** @type {const} */ ([name.slice(prefix.length), value.replaceAll(",", "")]))
    .filter(([name, value]) => value !== (stored.get(name) ?? ""));
  /** @param {"plan" | "timezone" | "anchor"} name */
  const changed = (name) => (values[name] !== account?.[name] && values[name]) || undefined;
  if (account?.anchor && !values.anchor) throw new Error("An anchor cannot be removed. Give the 1st of a month instead.");
  return {
    plan: changed("plan"), timezone: changed("timezone"), anchor: changed("anchor"),
    overrides: Object.fromEntries(overrides.map(([name, value]) => [name, value || null])),
  };
}

/** @param {Account} [account] With none, it asks for a new one. */
export async function editAccount(account) {
  const title = account ? `Edit ${account.id}` : "New account";
  /** @type {Plan[]} */
  let plans;
  try {
    ({ plans } = await get("plans"));
  } catch (error) {
    return tell(title, h("p", { role: "alert" }, /** @type {Error} */ (error).message));
  }
  if (plans.length === 0) return tell(title, h("p", {}, "There are no plans yet. Run ", h("code", {}, "weir policy apply FILE"), " first."));
  ask({ title, verb: account ? "Save" : "Create" }, termsFields(plans, account), async (values) => {
    const id = account?.id ?? values.id.trim();
    if (["", ".", ".."].includes(id)) throw new Error("That cannot be an account's id.");
    if (!account && (await get("accounts", { after: before(id), limit: 1 })).accounts[0]?.id === id) throw new Error("An account with that id exists.");
    return send("PUT", accountPath(id), patchOf(values, account));
  }, (/** @type {Account} */ saved) => go(account ? location.hash : accountHash(saved.id)));
}
