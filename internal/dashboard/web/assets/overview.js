import { absent, get } from "./api.js";
import { fill, h } from "./dom.js";
import { exact } from "./format.js";
import { standing } from "./limits.js";
import { accountLink } from "./links.js";
import { chosenRange, rangePicker, zone } from "./range.js";
import { Traffic } from "./traffic.js";
import { badge, card, empty, heading, region } from "./widgets.js";

function nearLimits() {
  return card({ title: "Near a limit", note: "Quotas at 80% or more, now" }, region(async () => {
    /** @type {{quotas: Standing[], total: number} | undefined} */
    const near = await get("quotas", { above: 0.8, limit: 6 }).catch(absent);
    if (!near?.total) return empty("No account is near a quota");
    const more = near.total - near.quotas.length;
    return [
      h("ul", { class: "ranking" }, near.quotas.map((s) => standing(s, [accountLink(s.account), badge(s.name)], false))),
      more > 0 && h("footer", {}, `And ${exact(more)} more: `, h("code", {}, "weir quota"), " lists them."),
    ];
  }, { live: true }));
}

export function overviewPage() {
  const grid = h("div", { class: "grid" });
  const draw = () => {
    const traffic = new Traffic((query) => get("usage", query), chosenRange(), true);
    fill(grid, traffic.stats(), traffic.requests(), traffic.meter("cu"), traffic.refusals(),
      traffic.ranking({ title: "Top accounts", note: "By compute units" }, "cu", "account", (group) => accountLink(group.account)),
      traffic.routes(), nearLimits(), traffic.shadows("limit,account", (group) => [accountLink(group.account), badge(group.limit)]));
  };
  draw();
  return [heading("Overview", `All accounts, in ${zone} time`, rangePicker(draw)), grid];
}
