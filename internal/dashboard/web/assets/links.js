import { accountPath } from "./api.js";
import { h } from "./dom.js";

/** @param {string} id */
export const accountHash = (id) => "#/" + accountPath(id);

/** @param {string | undefined} id */
export const accountLink = (id) => (id ? h("a", { href: accountHash(id) }, id) : h("span", { class: "muted" }, "No account"));

/** Shows the page at hash, afresh if it is the present one. @param {string} hash */
export function go(hash) {
  if (hash === location.hash) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = hash;
}
