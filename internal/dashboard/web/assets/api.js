// Calls to the API. Paths are relative, so the pages work under a prefix.

export class Refusal extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail.charAt(0).toUpperCase() + detail.slice(1) + (/[.?!]$/.test(detail) ? "" : "."));
    this.status = status;
  }
}

/** What is sent with every call, and what happens once it no longer works. */
export const credential = {
  /** @type {Record<string, string>} */
  headers: {},
  /** @type {(refusal: Refusal) => void} */
  lapsed: () => {},
};

/** @param {Query} query */
export function queryString(query) {
  const pairs = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  return pairs.length ? "?" + new URLSearchParams(pairs.map(([name, value]) => [name, String(value)])) : "";
}

/** @param {string} method @param {string} path What follows /v1/. @param {object} [body] @returns {Promise<any>} */
export async function send(method, path, body) {
  const { headers, lapsed } = credential;
  const response = await fetch("../v1/" + path, {
    method, headers: { ...headers, "Content-Type": "application/json" }, body: JSON.stringify(body), signal: AbortSignal.timeout(60_000),
  }).catch(() => {
    throw new Refusal(0, "the server did not answer");
  });
  if (response.ok) return response.status === 204 ? undefined : response.json();
  const problem = await response.json().catch(() => ({}));
  const refusal = new Refusal(response.status, problem.detail ?? `the server answered ${response.status}`);
  if (response.status === 401 && headers === credential.headers) lapsed(refusal);
  throw refusal;
}

/** @type {Map<string, Promise<any>>} */
const underWay = new Map();

/** Cards that ask the same at once share one call. @param {string} path @param {Query} [query] @returns {Promise<any>} */
export function get(path, query = {}) {
  const target = path + queryString(query), key = JSON.stringify([target, credential.headers]);
  const answer = underWay.get(key) ?? send("GET", target).finally(() => underWay.delete(key));
  underWay.set(key, answer);
  return answer;
}

/** For catch: it turns a 404 into undefined. @param {unknown} error */
export function absent(error) {
  if (error instanceof Refusal && error.status === 404) return undefined;
  throw error;
}

/** @param {string} id */
export const accountPath = (id) => "accounts/" + encodeURIComponent(id);

/** Returns a cursor just before the ids that start with prefix. A list is in order of id. @param {string} prefix */
export function before(prefix) {
  const letters = [...prefix], last = letters.pop()?.codePointAt(0);
  return last ? letters.join("") + String.fromCodePoint(last - 1, 0x10ffff) : "";
}
