// Numbers and times as people read them. Intl formats a decimal string exactly.

/** @param {string | number} value @param {Intl.NumberFormatOptions} options */
const number = (value, options) => new Intl.NumberFormat("en", options).format(/** @type {number} */ (value));

/** @param {string | number} value */
export const exact = (value) => number(value, { maximumFractionDigits: 18 });

/** @param {string | number} value */
export const compact = (value) => number(value, { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} share */
export const percent = (share) => number(share, { style: "percent", maximumFractionDigits: Math.abs(share) < 0.1 ? 1 : 0, roundingMode: "trunc" });

/** It keeps every decimal place that the amount has. @param {string} amount @param {string} [currency] */
export function money(amount, currency) {
  return currency ? number(amount, { style: "currency", currency, maximumFractionDigits: 18 }) : exact(amount);
}

/** @param {string | number | Date} time @param {Intl.DateTimeFormatOptions} options */
export const clock = (time, options) => new Date(time).toLocaleString("en", { hourCycle: "h23", ...options });

/** @param {string | number | Date} time @param {string} [timeZone] */
export const date = (time, timeZone) => clock(time, { dateStyle: "medium", timeZone });

/** @param {string | number | Date} time */
export const moment = (time) => clock(time, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit" });

/** Gives "in 3 days". @param {string} time */
export function fromNow(time) {
  const seconds = Math.max((Date.parse(time) - Date.now()) / 1000, 1);
  /** @type {[Intl.RelativeTimeFormatUnit, number][]} */
  const units = [["day", 86400], ["hour", 3600], ["minute", 60]];
  const [unit, length] = units.find(([, length]) => seconds >= 1.5 * length) ?? ["second", 1];
  return new Intl.RelativeTimeFormat("en").format(Math.round(seconds / length), unit);
}

/** @param {string} unit */
export const unitName = (unit) => (unit === "cu" ? "CU" : unit);

/** @type {Record<string, string>} */
const windowNames = { "1s": "second", "1m": "minute", "1h": "hour" };

/** Gives "CU per month". Credits have no period. @param {{unit: string, per?: string}} limit */
export function measure({ unit, per }) {
  if (unit === "concurrent") return "requests at once";
  return `${unit === "spend" ? "spent" : unitName(unit)} ${per ? `per ${windowNames[per] ?? per}` : "prepaid"}`;
}
