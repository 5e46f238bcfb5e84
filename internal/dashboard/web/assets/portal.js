// A customer's page. The address's fragment is the link's token.

import { credential, get } from "./api.js";
import { fill, h } from "./dom.js";
import { fromNow } from "./format.js";
import { limits } from "./limits.js";
import { chosenRange, rangePicker, zone } from "./range.js";
import { statements } from "./statement.js";
import { Traffic } from "./traffic.js";
import { badge, empty, heading, region } from "./widgets.js";

/** @param {Customer} me */
function page(me) {
  const top = h("div", { class: "grid" }), rest = h("div", { class: "grid" });
  const priced = me.meters.filter((meter) => meter !== "requests" && meter !== "refused");
  const draw = () => {
    const traffic = new Traffic((query) => get("me/usage", query), chosenRange(), false);
    fill(top, traffic.stats());
    fill(rest, traffic.requests(), priced.map((meter) => traffic.meter(meter)), traffic.refusals(), traffic.routes(), traffic.keys());
  };
  draw();
  document.title = `${me.account} · Usage`;
  return [
    heading(me.account, [me.plan && badge(me.plan, "accent"), ` Your usage, in ${zone} time`], rangePicker(draw)),
    top, limits(() => get("me/quota"), me.created), rest, statements((period) => get("me/statement", { period }), me.timezone),
    me.expires && h("footer", {}, `This link expires ${fromNow(me.expires)}.`),
  ];
}

/** @param {string} why */
const showClosed = (why) => fill(document.body, h("main", { class: "login" }, h("div", { class: "card", role: "alert" }, empty("This page cannot be opened", why))));

function show() {
  const token = location.hash.slice(1);
  if (!/^weirlink_[\w.-]+$/.test(token)) return showClosed("The link is incomplete. Copy all of it, or ask for a new one.");
  credential.headers = { Authorization: "Bearer " + token };
  credential.lapsed = (refusal) => showClosed(refusal.message);
  fill(document.body, h("main", { class: "portal" }, region(async () => page(await get("me")))));
}

addEventListener("hashchange", show);
show();
