import { Backoff } from "./backoff.js";
import { closeError, SpillwayError } from "./errors.js";

/** @import { ConnectOptions, ConnectionStatus, Message } from "./types.js" */

/** Causes that another attempt would only meet again. */
const FINAL = new Set(["kicked", "protocol_error", "unauthorized", "too_big"]);

/** Time to get a token, open the socket and authenticate. */
const OPEN_TIMEOUT = 15_000;

/** A socket that ends sooner counts as a failure, so a gateway that accepts and closes is not hammered. */
const STABLE_AFTER = 10_000;

const REFRESH_RETRY = 5000;
const LONGEST_TIMER = 2 ** 31 - 1;

const PROTOCOL_NUMBERS = ["id", "seq", "first", "last", "missed", "expires_at"];

/** One authenticated socket at a time, replaced whenever it ends or falls silent. */
export class Link {
  /** @type {ConnectionStatus} */
  status = { state: "connecting" };

  #url;
  #options;
  #listener;
  #backoff;
  #Socket;
  #lifetime = new AbortController();

  /** Aborted when the current attempt ends, which detaches its socket and voids its pending token. */
  #attempt = new AbortController();
  /** @type {WebSocket | undefined} */
  #socket;
  /** The one timer: the open timeout, the next check of an open link, or the next attempt. */
  #timer = setTimeout(() => this.#connect());
  #openedAt = 0;
  #heardAt = 0;
  #refreshAt = Infinity;
  /** @type {string | undefined} The token last sent. */
  #offered;
  /** @type {string | undefined} The one that `token_expired` is about, which a refresh replaces once accepted. */
  #token;

  /**
   * @param {string} url
   * @param {ConnectOptions} options
   * @param {{status(status: ConnectionStatus): void, message(message: Message): void}} listener
   */
  constructor(url, options, listener) {
    this.#url = url;
    this.#options = options;
    this.#listener = listener;
    this.#backoff = new Backoff(options);
    this.#Socket = /** @type {typeof WebSocket} */ (options.WebSocket ?? globalThis.WebSocket);
    if (!this.#Socket) {
      clearTimeout(this.#timer);
      throw new TypeError('this runtime has no WebSocket: pass the class from "ws" as options.WebSocket');
    }
    if (globalThis.document) this.#followPage();
  }

  /** @param {string} text */
  send(text) {
    if (this.#socket?.readyState === this.#Socket.OPEN) this.#socket.send(text);
  }

  /** @param {SpillwayError} [error] */
  close(error) {
    if (this.status.state === "closed") return;
    this.#lifetime.abort();
    this.#hangUp();
    this.#report({ state: "closed", error });
  }

  /** A page in the back-forward cache runs nothing, so it must not hold a subscription. */
  #followPage() {
    const { signal } = this.#lifetime;
    const leave = () => this.#lost(new SpillwayError("client_closed", "the page was left"));
    const retryNow = () => this.status.retryAt && !document.hidden && this.#connect();
    for (const type of ["pagehide", "freeze"]) addEventListener(type, leave, { signal, capture: true });
    for (const type of ["pageshow", "online", "visibilitychange"]) {
      addEventListener(type, retryNow, { signal, capture: true });
    }
  }

  async #connect() {
    this.#hangUp();
    const { signal } = (this.#attempt = new AbortController());
    const { error, retryAt } = this.status;
    this.#after(OPEN_TIMEOUT, () => this.#lost(new SpillwayError("timeout", "connecting took too long")));
    if (retryAt) this.#report({ state: "reconnecting", error });
    try {
      const token = await this.#supplyToken();
      if (signal.aborted) return;
      if (error?.code === "token_expired" && token === this.#token) return this.close(error);
      this.#dial(token, signal);
    } catch (cause) {
      if (!signal.aborted) this.#lost(new SpillwayError("connect_failed", String(cause), { cause }));
    }
  }

  async #supplyToken() {
    const { token } = this.#options;
    const supplied = await (typeof token === "function" ? token() : token);
    if (supplied && typeof supplied !== "string") throw new TypeError("the token must be a string");
    return supplied;
  }

  /**
   * @param {string | undefined} token
   * @param {AbortSignal} signal
   */
  #dial(token, signal) {
    const socket = (this.#socket = new this.#Socket(this.#url));
    socket.onopen = () => (token ? this.#authenticate((this.#token = token)) : this.#opened());
    socket.onmessage = (event) => this.#receive(event.data);
    socket.onclose = (event) => this.#lost(closeError(event));
    // Node's own class sends no close after a failed handshake. This stays set, or `ws` would throw.
    socket.onerror = () => {
      if (!signal.aborted && this.status.state !== "open") this.#lost(closeError({ code: 1006, reason: "" }));
    };
    signal.addEventListener("abort", () => {
      socket.onopen = socket.onmessage = socket.onclose = null;
      socket.close(1000);
    });
  }

  /** @param {string} token */
  #authenticate(token) {
    this.#offered = token;
    this.send(JSON.stringify({ op: "auth", token }));
  }

  #opened() {
    this.#openedAt = this.#heardAt = Date.now();
    this.#check();
    this.#report({ state: "open" });
  }

  /** @param {string} text */
  #receive(text) {
    this.#heardAt = Date.now();
    /** @type {Message} */
    let message;
    try {
      const { parse } = this.#options;
      message = parse ? withPlainNumbers(parse(text)) : JSON.parse(text);
    } catch (cause) {
      return this.close(new SpillwayError("protocol_error", "a message could not be parsed", { cause }));
    }
    if (message.op === "authenticated") return this.#authenticated(message.expires_at);
    // A hidden tab's timers may run a minute late, but its messages arrive on time.
    if (this.#heardAt >= this.#refreshAt) this.#check();
    this.#listener.message(message);
  }

  /** @param {number | undefined} expiresAt */
  #authenticated(expiresAt) {
    this.#token = this.#offered;
    if (expiresAt && typeof this.#options.token === "function") {
      const left = expiresAt - Date.now();
      // No time left on a token just accepted means that this clock is wrong.
      this.#refreshAt = Date.now() + (left > 0 ? Math.max(left / 2, 250) : 30_000);
    } else {
      this.#refreshAt = Infinity;
    }
    if (this.status.state === "open") this.#check();
    else this.#opened();
  }

  /** Does whatever is due on an open link, and sleeps until the next thing is. */
  #check() {
    const now = Date.now();
    const deadAt = this.#heardAt + (this.#options.idleTimeout ?? 60_000);
    if (now >= deadAt) return this.#lost(new SpillwayError("timeout", "the gateway has fallen silent"));
    if (now >= this.#refreshAt) this.#refresh();
    this.#after(Math.min(deadAt, this.#refreshAt) - now, () => this.#check());
  }

  /** A supplier that fails is asked again; if it never recovers, the token's expiry reports it. */
  async #refresh() {
    const { signal } = this.#attempt;
    this.#refreshAt = Date.now() + REFRESH_RETRY;
    const token = await this.#supplyToken().catch(() => undefined);
    if (token && !signal.aborted) this.#authenticate(token);
  }

  /** @param {SpillwayError} error */
  #lost(error) {
    const unrenewable = error.code === "token_expired" && typeof this.#options.token !== "function";
    if (FINAL.has(error.code) || unrenewable) return this.close(error);
    if (this.status.state === "open" && Date.now() - this.#openedAt >= STABLE_AFTER) this.#backoff.reset();
    this.#hangUp();
    const delay = this.#backoff.next();
    this.#after(delay, () => this.#connect());
    this.#report({ state: "reconnecting", error, retryAt: Date.now() + delay });
  }

  #hangUp() {
    clearTimeout(this.#timer);
    this.#attempt.abort();
    this.#socket = undefined;
    this.#refreshAt = Infinity;
  }

  /**
   * @param {number} delay
   * @param {() => void} action
   */
  #after(delay, action) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(action, Math.min(delay, LONGEST_TIMER));
  }

  /** @param {ConnectionStatus} status */
  #report(status) {
    this.status = status;
    this.#listener.status(status);
  }
}

/**
 * Makes the protocol's own numbers plain again, since a lossless parser may wrap every number.
 *
 * @param {any} message
 * @returns {Message}
 */
function withPlainNumbers(message) {
  for (const name of PROTOCOL_NUMBERS) if (name in message) message[name] = Number(message[name]);
  for (const event of message.op === "events" ? message.events : []) {
    event.seq = Number(event.seq);
    event.ts = Number(event.ts);
  }
  return message;
}
