// The Spillway client, for browsers and Node.

import { Client } from "./client/client.js";

export { SpillwayError } from "./client/errors.js";

/** @typedef {import("./client/client.js").Client} Gateway */
/** @typedef {import("./client/subscription.js").Stream} Stream */
/**
 * @template [T=any]
 * @typedef {import("./client/live-map.js").LiveMap<T>} LiveMap
 */
/**
 * @template [T=any]
 * @typedef {import("./client/types.js").TopicEvent<T>} TopicEvent
 */
/** @typedef {import("./client/types.js").Change} Change */
/** @typedef {import("./client/types.js").ConnectOptions} ConnectOptions */
/** @typedef {import("./client/types.js").ConnectionStatus} ConnectionStatus */
/** @typedef {import("./client/types.js").Gap} Gap */
/** @typedef {import("./client/types.js").Notice} Notice */
/** @typedef {import("./client/types.js").Position} Position */
/** @typedef {import("./client/types.js").Receipt} Receipt */
/** @typedef {import("./client/types.js").TopicStatus} TopicStatus */

/**
 * Opens a connection that keeps itself open until `close` or a final refusal.
 * It returns at once, and subscriptions may be made straight away.
 *
 * @param {string | URL} [url] The gateway's address, as http(s) or ws(s).
 *   Defaults to the gateway that served this module.
 * @param {ConnectOptions} [options]
 * @returns {Gateway}
 */
export function connect(url = new URL(".", import.meta.url), options = {}) {
  return new Client(socketURL(url), options);
}

/** @param {string | URL} address */
function socketURL(address) {
  const page = globalThis.location?.href;
  const url = URL.canParse(address, page) && new URL(address, page);
  if (!url || !/^(http|ws)s?:$/.test(url.protocol)) {
    throw new TypeError('connect needs the gateway\'s address, such as "http://127.0.0.1:8080"');
  }
  url.protocol = url.protocol.replace("http", "ws");
  url.pathname = url.pathname.replace(/(\/v1\/ws)?\/?$/, "/v1/ws");
  url.hash = "";
  return url.href;
}
