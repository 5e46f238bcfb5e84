import { fill, h } from "./dom.js";
import { valuesOf } from "./widgets.js";

/** @param {string} title @param {Child[]} body */
export function dialog(title, ...body) {
  /** @type {HTMLDialogElement} */
  const element = h("dialog", { "aria-label": title, close: () => element.remove() }, h("h2", {}, title), body);
  document.body.append(element);
  element.showModal();
  return element;
}

/**
 * A form runs act once at a time, and shows why it failed.
 * @param {Child} fields @param {Child} buttons @param {(values: Record<string, string>) => Promise<unknown>} act
 */
export function form(fields, buttons, act) {
  const failure = h("p", { class: "failure", role: "alert" });
  /** @param {SubmitEvent} event */
  const submit = async (event) => {
    event.preventDefault();
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    fill(failure);
    await act(valuesOf(element)).catch((error) => fill(failure, error.message));
    element.ariaBusy = "false";
  };
  const element = h("form", { submit }, fields, failure, h("div", { class: "actions" }, buttons));
  return element;
}

/**
 * Asks in a dialog, and closes it once act succeeds.
 * @template Result
 * @param {{title: string, verb: string, danger?: boolean}} words @param {Child} fields
 * @param {(values: Record<string, string>) => Promise<Result>} act @param {(result: Result) => void} then
 */
export function ask({ title, verb, danger }, fields, act, then) {
  const buttons = [h("button", { type: "button", click: () => box.close() }, "Cancel"), h("button", { class: danger ? "danger" : "primary" }, verb)];
  const box = dialog(title, form(fields, buttons, async (values) => {
    const result = await act(values);
    box.close();
    then(result);
  }));
}

/** @param {string} title @param {Child[]} body */
export function tell(title, ...body) {
  const box = dialog(title, body, h("div", { class: "actions" }, h("button", { class: "primary", click: () => box.close() }, "Done")));
}

/** Shows a secret that leaves the page with the dialog. @param {string} title @param {string} note @param {string} secret */
export function reveal(title, note, secret) {
  /** @type {HTMLInputElement} */
  const text = h("input", { readonly: true, value: secret, class: "mono", "aria-label": title, focus: () => text.select() });
  const copy = h("button", {
    "aria-live": "polite",
    click: async () => {
      text.select();
      try {
        await navigator.clipboard.writeText(secret);
        fill(copy, "Copied");
      } catch { // A page without TLS has no clipboard.
        fill(copy, "Press Ctrl+C");
      }
    },
  }, "Copy");
  tell(title, h("p", {}, note), h("div", { class: "secret" }, text, copy));
}
