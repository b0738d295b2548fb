// The Spillway client as a gateway serves it. Bundlers get client/index.js, since they would take
// the default address below for a file to bundle.

import { connect as connectTo } from "./client/index.js";

export * from "./client/index.js";

/**
 * Opens a connection that keeps itself open until `close` or a final refusal.
 * It returns at once, and subscriptions may be made straight away.
 *
 * @param {string | URL} [url] The gateway's address, as http(s) or ws(s). It may be left out only
 *   where this module was loaded from the gateway.
 * @param {import("./client/types.js").ConnectOptions} [options]
 */
export function connect(url = new URL(".", import.meta.url), options) {
  return connectTo(url, options);
}
