import { get } from "./api.js";
import { h } from "./dom.js";
import { exact } from "./format.js";
import { badge, card, empty, heading, region, stat, table } from "./widgets.js";

/** An edge reports ten times a second. */
const silentAfter = 1;

/** @returns {Promise<Pipeline>} */
const pipeline = () => get("pipeline");

/** @param {Pipeline["edges"][number]} edge */
const health = (edge) => (Number(edge.silence ?? Infinity) > silentAfter ? "silent" : edge.away ? "in an outage" : "connected");

export function pipelinePage() {
  return [
    heading("Pipeline", "From the edges, through the log, to the ledger"),
    h("div", { class: "stats" },
      stat("Edges", async () => {
        const { edges, reconciler } = await pipeline();
        return reconciler ? [exact(edges.length), `${edges.filter((e) => health(e) === "connected").length} connected`] : ["Unknown", "The reconciler lists them"];
      }),
      stat("Reconciler", async () => ((await pipeline()).reconciler ? ["Active", "It shares limits between edges"] : [h("span", { class: "down" }, "Away"), "Check that ingest is running"])),
      stat("Log lag", async () => [exact((await pipeline()).log_lag), "Batches not yet in the ledger"]),
      stat("Outside lag", async () => [exact((await pipeline()).outside_lag), "Batches of events and voids waiting"])),
    card({ title: "Edges", note: "Each run of an enforcer has its own id. One that is silent for 10 seconds leaves the list." }, region(async () => {
      const { edges, reconciler } = await pipeline();
      if (edges.length === 0) return empty(reconciler ? "No edge is connected" : "No reconciler is active");
      return table([
        ["Edge", (/** @type {Pipeline["edges"][number]} */ e) => h("code", {}, e.id)],
        ["State", (e) => badge(health(e), health(e) === "connected" ? "good" : "bad")],
        ["Last heard", (e) => (e.silence ? `${Number(e.silence).toFixed(2)} s ago` : "Not yet"), "number"],
      ], edges);
    }, { live: true })),
  ];
}
