// The pages' access to the gateway. A credential leaves the page only in an Authorization header or
// an auth message. Without one, the browser sends the cookies of an app that mounts the gateway.

import { connect, SpillwayError } from "../client.js";
import { credential, dropIfRefused, signedOut } from "./credential.js";
import { parseExactly } from "./exact.js";

const REQUEST_TIMEOUT = 10_000;

/** The gateway's address, with any path prefix that a proxy gave it. */
export const root = new URL("..", import.meta.url);

/** How far the gateway's clock is ahead of this one, in milliseconds. */
let clockOffset = 0;

/**
 * Reports whether another credential could mend the error.
 *
 * @param {unknown} error
 */
export function isDenial(error) {
  return (
    error instanceof SpillwayError && ["unauthorized", "forbidden", "token_expired"].includes(error.code)
  );
}

/** The time by the gateway's clock, which is the one that stamps events. */
export const now = () => Date.now() + clockOffset;

/** @type {(ms: number) => Promise<void>} */
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Calls the HTTP API, and returns its JSON reply if there is one. Any failure is a `SpillwayError`.
 *
 * @param {string} path Relative to `root`.
 * @param {RequestInit} [init]
 * @returns {Promise<any>}
 */
export async function request(path, init) {
  const sentAt = Date.now();
  let reply, body;
  try {
    signedOut.throwIfAborted();
    reply = await fetch(new URL(path, root), {
      ...init,
      headers: credential ? { Authorization: `Bearer ${credential}` } : {},
      cache: "no-store",
      signal: AbortSignal.timeout(REQUEST_TIMEOUT),
    });
    compareClocks(sentAt, Date.parse(reply.headers.get("Date") ?? ""));
    body = reply.headers.get("Content-Type")?.includes("json") ? await reply.json() : undefined;
  } catch (cause) {
    throw new SpillwayError("connect_failed", "the gateway cannot be reached", { cause });
  }
  if (reply.ok) return body;
  const { code = "unavailable", message = `the gateway answered ${reply.status}` } = body?.error ?? {};
  dropIfRefused(body?.error);
  throw new SpillwayError(code, message);
}

/**
 * The Date header counts whole seconds, so only a difference that it cannot explain is corrected.
 *
 * @param {number} sentAt
 * @param {number} date
 */
function compareClocks(sentAt, date) {
  if (Number.isNaN(date)) return;
  const [least, most] = [date - Date.now(), date + 1000 - sentAt];
  clockOffset = Math.min(Math.max(clockOffset, least), most);
}

/** @param {import("../client.js").ConnectOptions} [options] */
export function openSocket({ onStatus, ...options } = {}) {
  const gateway = connect(root, {
    token: credential,
    parse: parseExactly,
    ...options,
    onStatus(status) {
      dropIfRefused(status.error);
      onStatus?.(status);
    },
  });
  signedOut.addEventListener("abort", () => gateway.close());
  return gateway;
}
