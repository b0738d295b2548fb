// The token or key that the pages use. It is kept for the tab alone, and a page has one for life:
// changing it starts the page again.

/** Two gateways may be mounted on one origin, and neither may get the other's key. */
const MOUNT = new URL("..", import.meta.url).pathname;
const CREDENTIAL = `spillway.credential ${MOUNT}`;
const REFUSAL = `spillway.refusal ${MOUNT}`;

const leaving = new AbortController();

/** Aborted once this page's credential must no longer be used. */
export const signedOut = leaving.signal;

/** A link may carry "#token=...". Browsers send no fragment, and this takes it out of the address bar. */
function takeLinkedToken() {
  const linked = /^#token=(.+)/.exec(location.hash)?.[1];
  if (!linked) return false;
  history.replaceState(null, "", location.pathname + location.search);
  // Only ASCII is decoded: a header takes nothing else, and a stray % may be part of a key.
  const token = linked.replace(/%[2-6][\da-f]|%7[\da-e]/gi, decodeURIComponent);
  sessionStorage.setItem(CREDENTIAL, token);
  return true;
}

takeLinkedToken();
addEventListener("hashchange", () => takeLinkedToken() && restart());

export const credential = sessionStorage.getItem(CREDENTIAL) ?? undefined;

/** Why the gateway refused the credential that this tab had until just now, in a sentence. */
export const refusal = sessionStorage.getItem(REFUSAL) ?? undefined;
sessionStorage.removeItem(REFUSAL);

// Back restores a page whole, with the credential that it had. Capturing runs this before the client reconnects.
addEventListener(
  "pageshow",
  () => (sessionStorage.getItem(CREDENTIAL) ?? undefined) === credential || restart(),
  {
    capture: true,
  },
);

function restart() {
  leaving.abort();
  document.body.hidden = true;
  location.reload();
}

/**
 * Starts the page again with another credential, or with none.
 *
 * @param {string} [value]
 */
export function useCredential(value) {
  if (value) sessionStorage.setItem(CREDENTIAL, value);
  else sessionStorage.removeItem(CREDENTIAL);
  restart();
}

/**
 * Signs out if the error says that the credential is no good, since even a public topic would refuse it.
 *
 * @param {{code: string, message: string}} [error]
 */
export function dropIfRefused(error) {
  if (!credential || signedOut.aborted || !error) return;
  if (error.code !== "unauthorized" && error.code !== "token_expired") return;
  const expired = /expired|revoked/.test(error.code + error.message);
  sessionStorage.setItem(
    REFUSAL,
    expired ? "Your token has expired." : "That token or key was not accepted.",
  );
  useCredential();
}
