// The operators' dashboard: its frame, and the page that the address's fragment names.

import { accountPage } from "./account.js";
import { accountsPage } from "./accounts.js";
import { credential } from "./api.js";
import { fill, h, svg } from "./dom.js";
import { overviewPage } from "./overview.js";
import { pipelinePage } from "./pipeline.js";
import { requestsPage } from "./requests.js";
import { forget, loginPage, logOut, session } from "./session.js";
import { badge, empty, heading } from "./widgets.js";

const sections = [
  { name: "", title: "Overview", icon: "M3 13V8M8 13V3M13 13V6" },
  { name: "accounts", title: "Accounts", icon: "M8 7.5a2.5 2.5 0 1 0 0-5 2.5 2.5 0 0 0 0 5M3 13.5c0-4.5 10-4.5 10 0" },
  { name: "requests", title: "Requests", icon: "M7 11.5a4.5 4.5 0 1 0 0-9 4.5 4.5 0 0 0 0 9M10.5 10.5l3 3" },
  { name: "pipeline", title: "Pipeline", icon: "M1.5 8h3l2-5 3 10 2-5h3" },
];

/** @param {string[]} path @param {URLSearchParams} query @returns {Child} */
function page([section = "", id, tab = ""], query) {
  if (section === "") return overviewPage();
  if (section === "accounts") return id ? accountPage(id, tab) : accountsPage();
  if (section === "requests") return requestsPage(query);
  if (section === "pipeline") return pipelinePage();
  return [heading("Not found", ""), empty("There is no such page", h("a", { href: "#/" }, "Go to the overview"))];
}

/** @param {string} part */
function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch { // A typed % stands for itself.
    return part;
  }
}

/** @param {string} [why] */
function showLogin(why) {
  document.title = "Log in · Weir";
  fill(document.body, loginPage(show, why));
  document.getElementsByName("token")[0].focus();
}

function show() {
  const s = session();
  if (!s) return showLogin();
  credential.headers = { "Weir-Session": s.proof };
  credential.lapsed = () => {
    forget();
    showLogin("Your session has ended. Log in again.");
  };
  const [where, query] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/);
  const path = where.split("/").map(decoded);
  const main = h("main", {}, page(path, new URLSearchParams(query)));
  fill(document.body, h("div", { class: "frame" },
    h("aside", {},
      h("a", { class: "brand", href: "#/" }, h("img", { src: "../assets/icon.svg", alt: "", width: 26, height: 26 }), "Weir"),
      h("nav", { "aria-label": "Main" }, sections.map(({ name, title, icon }) =>
        h("a", { href: "#/" + name, "aria-current": name === path[0] && "page" }, svg("svg", { viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: icon })), title))),
      h("div", { class: "who" }, badge(s.role === "admin" ? "admin" : "read-only"), h("button", { class: "link", click: () => logOut().then(show) }, "Log out"))),
    main));
  const title = main.querySelector("h1");
  document.title = `${title?.textContent} · Weir`;
  title?.focus({ preventScroll: true });
  scrollTo(0, 0);
}

addEventListener("hashchange", show);
addEventListener("storage", ({ key }) => key === "weir.session" && show()); // Another tab logged in or out.
show();
