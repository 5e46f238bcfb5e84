// An API that asks Weir about each request, and tells it the status and cost afterwards. Run `weir up`, then:
//
//   node server.mjs
//   curl -i -H "Authorization: Bearer $KEY" http://127.0.0.1:8000/hello
import { createServer } from "node:http";

const { WEIR_URL = "http://127.0.0.1:8081", WEIR_CHECK_TOKEN = "", PORT = "8000" } = process.env;

/** @typedef {{account?: string, key_id?: string, ticket?: string}} Admission */

/**
 * @param {"/v1/check" | "/v1/settle"} call
 * @param {Record<string, unknown>} fields
 */
function weir(call, fields) {
  return fetch(WEIR_URL + call, {
    method: "POST",
    headers: { "Content-Type": "application/json", "Weir-Token": WEIR_CHECK_TOKEN },
    body: JSON.stringify(fields),
    signal: AbortSignal.timeout(5000),
  });
}

/**
 * @param {import("node:http").IncomingMessage} request
 * @param {import("node:http").ServerResponse} response
 */
async function serve(request, response) {
  const decision = await weir("/v1/check", {
    method: request.method,
    path: request.url,
    host: request.headers.host,
    ip: request.socket.remoteAddress,
    headers: Object.fromEntries(Object.entries(request.headers).map(([name, value]) => [name, String(value)])),
    settle: true,
  });
  for (const [name, value] of decision.headers) {
    if (!["connection", "content-length", "date", "transfer-encoding"].includes(name)) response.setHeader(name, value);
  }
  if (!decision.ok) {
    response.writeHead(decision.status).end(await decision.text());
    return;
  }

  const { account, ticket } = /** @type {Admission} */ (await decision.json());
  response.end(JSON.stringify({ hello: account }));
  if (ticket) {
    const settled = await weir("/v1/settle", { ticket, status: response.statusCode, cu: 2 });
    if (!settled.ok) throw new Error(await settled.text());
  }
}

createServer((request, response) => {
  serve(request, response).catch((error) => {
    console.error(error);
    if (!response.headersSent) response.writeHead(503, { "Retry-After": "1" }).end();
  });
}).listen(Number(PORT), "127.0.0.1");
