import { fill, h, sized } from "./dom.js";

const refreshEvery = 15_000;

/** @type {WeakMap<Element, () => Promise<void>>} */
const loaders = new WeakMap();

/**
 * A region shows a skeleton, and then what load gives or why it failed. A live one loads again every few seconds.
 * @param {() => Promise<Child>} load @param {{live?: boolean}} [options]
 */
export function region(load, { live = false } = {}) {
  const element = h("div", { class: "region", "data-live": live, "aria-busy": "true" },
    h("div", { class: "skeleton", role: "status", "aria-label": "Loading" }, h("i"), h("i"), h("i")));
  let latest = 0;
  const run = async () => {
    const turn = ++latest;
    element.ariaBusy = "true";
    const content = await load().catch((error) =>
      h("div", { class: "state failed", role: "alert" }, h("strong", {}, "This could not be loaded"), h("p", {}, error.message),
        h("button", { click: run }, "Try again")));
    if (turn !== latest) return;
    fill(element, content);
    element.ariaBusy = "false";
  };
  loaders.set(element, run);
  run();
  return element;
}

/** @param {Element} element A region. */
export const reload = (element) => loaders.get(element)?.();

// A region that someone is pointing at, tabbing through or selecting from is left alone.
setInterval(() => {
  if (document.hidden || getSelection()?.toString()) return;
  document.querySelectorAll('[data-live][aria-busy="false"]:not(:focus-within, :has(.plot:hover))').forEach(reload);
}, refreshEvery);

/** @param {{title: string, note?: Child, actions?: Child, wide?: boolean}} head @param {Child[]} body */
export function card({ title, note, actions, wide }, ...body) {
  return h("section", { class: wide ? "card wide" : "card", "aria-label": title },
    h("header", {}, h("div", {}, h("h2", {}, title), note && h("p", {}, note)), actions), body);
}

/** @param {Child} title @param {Child} note @param {Child[]} actions */
export function heading(title, note, ...actions) {
  return h("header", { class: "heading" }, h("div", {}, h("h1", { tabindex: -1 }, title), h("p", {}, note)), h("div", { class: "actions" }, actions));
}

/** @param {string} title @param {Child} [hint] */
export const empty = (title, hint) => h("div", { class: "state" }, h("strong", {}, title), hint && h("p", {}, hint));

/** @param {string} text @param {"" | "good" | "warn" | "bad" | "accent"} [tone] */
export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);

/** @param {string} label @param {() => Promise<[figure: Child, note: Child]>} load */
export function stat(label, load) {
  return h("section", { class: "card stat", "aria-label": label }, h("h2", {}, label), region(async () => {
    const [figure, note] = await load();
    return [h("strong", {}, figure), h("p", {}, note)];
  }, { live: true }));
}

/** @param {number} share @param {string} tone */
export const bar = (share, tone) => h("div", { class: `bar ${tone}`, "aria-hidden": "true" }, sized(h("i"), share));

/**
 * A column's class is "number" to align it right, and "extra" to drop it on a phone.
 * @template Row @param {[title: string, cell: (row: Row) => Child, className?: string][]} columns @param {Row[]} rows
 */
export function table(columns, rows) {
  return h("div", { class: "scroll" }, h("table", {},
    h("thead", {}, h("tr", {}, columns.map(([title, , className]) => h("th", { scope: "col", class: className }, title)))),
    h("tbody", {}, rows.map((row) => h("tr", {}, columns.map(([, cell, className]) => h("td", { class: className }, cell(row))))))));
}

/**
 * A paged region draws all the rows so far, with a button for more.
 * @template Row @param {(after?: string) => Promise<[rows: Row[], next?: string]>} page @param {(rows: Row[]) => Child} draw
 */
export function paged(page, draw) {
  /** @type {Row[]} */
  let rows = [];
  /** @type {string | undefined} */
  let after;
  const element = region(async () => {
    const [more, next] = await page(after);
    rows = after ? [...rows, ...more] : more;
    after = undefined;
    const showMore = async () => {
      after = next;
      await reload(element);
      element.querySelector("footer")?.querySelector("button")?.focus({ preventScroll: true });
    };
    return [draw(rows), next && h("footer", {}, h("button", { click: showMore }, "Show more"))];
  });
  return element;
}

/** @param {string} label @param {Child} control @param {Child} [hint] */
export const field = (label, control, hint) => h("label", { class: "field" }, h("span", {}, label), control, hint && h("small", {}, hint));

/** @param {string} name @param {[value: string, label: string][]} options @param {string} [chosen] */
export function select(name, options, chosen) {
  return h("select", { name }, options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)));
}

/** @param {HTMLFormElement} form */
export const valuesOf = (form) => /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(form)));
