// The operator's login. The cookie is half of it, and the page's storage has the other half.

import { credential, send } from "./api.js";
import { form } from "./dialog.js";
import { h } from "./dom.js";
import { field } from "./widgets.js";

const stored = "weir.session";

/** @returns {Session | undefined} */
export function session() {
  /** @type {Session | null} */
  const s = JSON.parse(localStorage.getItem(stored) ?? "null");
  return s ?? undefined;
}

/** The server decides; this only hides what it would refuse. */
export const canWrite = () => session()?.role === "admin";

export const forget = () => localStorage.removeItem(stored);

export async function logOut() {
  forget();
  await send("DELETE", "session").catch(() => {}); // The cookie is useless alone.
}

/** @param {() => void} done @param {string} [why] */
export function loginPage(done, why) {
  credential.headers = {};
  credential.lapsed = () => {};
  const token = h("input", { name: "token", type: "password", required: true, autocomplete: "current-password" });
  return h("main", { class: "login" }, h("div", { class: "card" },
    h("img", { src: "../assets/icon.svg", alt: "", width: 40, height: 40 }),
    h("h1", {}, "Log in to Weir"), h("p", {}, why ?? "Use the admin token or the read token."),
    form([
      h("input", { hidden: true, autocomplete: "username", value: "weir" }), // for password managers
      field("Token", token, ["A generated admin token is in ", h("code", {}, "weir-data/admin-token"), "."]),
    ], h("button", { class: "primary" }, "Log in"), async (values) => {
      localStorage.setItem(stored, JSON.stringify(await send("POST", "session", values)));
      done();
    })));
}
