// The gateway's errors and notices, in words for people who do not know its protocol.

import { formatTime } from "./format.js";

/** @type {Record<string, string | undefined>} */
const SENTENCES = {
  unauthorized: "You need to sign in.",
  token_expired: "Your session has expired.",
  kicked: "An operator disconnected this page.",
  shutdown: "The gateway is stopping or restarting.",
  queue_full: "This page fell too far behind.",
  ack_timeout: "This page fell too far behind.",
  write_timeout: "The connection stalled.",
  ping_timeout: "The connection stalled.",
  timeout: "The gateway does not answer.",
  remote_eof: "The gateway cannot be reached.",
  connect_failed: "The gateway cannot be reached.",
  client_closed: "This page was left.",
  wrong_policy: "The map shows only topics with the policy “latest”.",
};

/** @param {unknown} error */
export function explain(error) {
  const { code = "", message = "" } = /** @type {{code?: string, message?: string}} */ (error ?? {});
  return SENTENCES[code] ?? asSentence(message.replace(`${code}: `, ""));
}

/**
 * Makes a sentence of one of the gateway's messages, with its times on the reader's clock.
 *
 * @param {string} message
 */
export function asSentence(message) {
  return withLocalTimes(message)
    .replace(/^[a-z]/, (letter) => letter.toUpperCase())
    .replace(/[^.]$/, "$&.");
}

/** @param {string} message */
export const withLocalTimes = (message) =>
  message.replace(/\d{4}-\d\d-\d\dT[\d:.]{8,}Z/g, (time) => formatTime(Date.parse(time)));
