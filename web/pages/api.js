// The pages' access to the gateway. A credential is kept for the tab alone, and leaves it only in
// an Authorization header or an auth message.

import { connect, SpillwayError } from "../client.js";

const STORAGE_KEY = "spillway.credential";
const REQUEST_TIMEOUT = 10_000;

/** The gateway's address, with any path prefix that a proxy gave it. */
export const root = new URL("..", import.meta.url);

/** How far the gateway's clock is ahead of this one, in milliseconds. */
let clockOffset = 0;

/** A link may carry "#token=...". Browsers send no fragment, and this takes it out of the address bar. */
function takeLinkedToken() {
  const linked = /^#token=(.+)/.exec(location.hash)?.[1];
  if (!linked) return false;
  history.replaceState(null, "", location.pathname + location.search);
  // Only ASCII is decoded: a header takes nothing else, and a stray % may be part of a key.
  const token = linked.replace(/%[2-6][\da-f]|%7[\da-e]/gi, decodeURIComponent);
  sessionStorage.setItem(STORAGE_KEY, token);
  return true;
}

takeLinkedToken();
addEventListener("hashchange", () => takeLinkedToken() && location.reload());

export const credential = sessionStorage.getItem(STORAGE_KEY) ?? undefined;

/**
 * Starts the page again with another credential, or with none.
 *
 * @param {string} [value]
 */
export function useCredential(value) {
  if (value) sessionStorage.setItem(STORAGE_KEY, value);
  else sessionStorage.removeItem(STORAGE_KEY);
  location.reload();
}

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

/**
 * Calls the HTTP API, and returns its JSON reply if there is one.
 *
 * @param {string} path
 * @param {RequestInit} [init]
 * @returns {Promise<any>}
 */
export async function request(path, init) {
  const sentAt = Date.now();
  const reply = await fetch(new URL(path, root), {
    ...init,
    headers: credential ? { Authorization: `Bearer ${credential}` } : {},
    cache: "no-store",
    signal: AbortSignal.timeout(REQUEST_TIMEOUT),
  });
  compareClocks(sentAt, Date.parse(reply.headers.get("Date") ?? ""));
  const body = reply.headers.get("Content-Type")?.includes("json") ? await reply.json() : undefined;
  if (reply.ok) return body;
  const { code = "unavailable", message = `the gateway answered ${reply.status}` } = body?.error ?? {};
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
export function openSocket(options) {
  return connect(root, { token: credential, parse: parseExactly, ...options });
}

/**
 * Parses JSON, keeping as its digits any integer that a double would round.
 *
 * @param {string} text
 */
function parseExactly(text) {
  if (!/[:,[]\s*-?\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_key, value, /** @type {{source?: string} | undefined} */ context = undefined) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value,
  );
}
