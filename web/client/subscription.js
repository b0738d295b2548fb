import { SpillwayError } from "./errors.js";

/** @import { Backoff } from "./backoff.js" */
/** @import { Notice, Position, StreamOptions, TopicEvent, TopicMessage, TopicStatus } from "./types.js" */

/**
 * @typedef {object} Stream
 * @property {Position | undefined} position Follows the last event processed, and is always safe to save.
 * @property {TopicStatus} status
 * @property {Promise<void>} closed Resolves after `close`. Rejects on a final refusal or a handler's error.
 * @property {() => void} close
 */

/**
 * What a subscription feeds: a stream's handlers, or a live map, which takes whole batches.
 *
 * @typedef {Partial<StreamOptions> & {
 *   policy?: string,
 *   onBatch?: (events: TopicEvent[]) => unknown,
 *   onSynced?: () => unknown,
 * }} Reader
 */

/**
 * @typedef {object} Host
 * @property {(message: object) => void} send
 * @property {() => void} claim Asks to be attached.
 * @property {() => void} forget
 */

/** Refusals that time can mend. */
const TEMPORARY = new Set(["unavailable", "over_limit"]);

/** How often a slow reader shows progress that nobody has asked about. */
const PROGRESS_INTERVAL = 1000;

const WORST_FIRST = /** @type {const} */ (["silent", "starting", "live"]);

/**
 * Runs one topic's messages through its reader, one at a time and without timers, so that a hidden
 * tab keeps acking. It subscribes again only once all it had received is processed; that is why
 * a resume neither loses nor repeats an event.
 */
export class Subscription {
  /** @type {Position | undefined} */
  position;
  /** @type {TopicStatus} */
  status = { state: "connecting", notices: [] };
  /** @type {Promise<void>} */
  closed;

  #topic;
  #reader;
  #backoff;
  #host;
  /** @type {(error?: Error) => void} */
  #settle = () => {};
  /** @type {TopicMessage[]} Bounded by the gateway's window. */
  #inbox = [];
  #working = false;
  /** Whether the current socket has confirmed this subscription. */
  #confirmed = false;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #retry;
  #epoch = "";
  /** @type {Map<string, Notice>} */
  #notices = new Map();
  /** The last event processed, or 0 once that is acked. */
  #unacked = 0;
  #ackedAt = 0;

  /**
   * @param {string} topic
   * @param {Reader} reader
   * @param {Backoff} backoff
   * @param {Host} host
   */
  constructor(topic, reader, backoff, host) {
    this.#topic = topic;
    this.#reader = reader;
    this.#backoff = backoff;
    this.#host = host;
    this.position = reader.since ?? undefined;
    this.closed = new Promise((resolve, reject) => {
      this.#settle = (error) => (error ? reject(error) : resolve());
    });
  }

  get ready() {
    return !this.#working && !this.#retry;
  }

  get #ended() {
    return this.status.state === "closed";
  }

  close() {
    this.end();
  }

  attach() {
    const { consumer } = this.#reader;
    this.#unacked = 0;
    this.#send("subscribe", consumer ? { consumer } : { since: this.position });
  }

  /** @param {Error} [error] Why the gateway has put the subscription off. */
  detach(error) {
    this.#confirmed = false;
    // What a consumer cannot ack will be sent again, perhaps to its successor.
    if (this.#reader.consumer) this.#inbox = [];
    if (error || this.status.state !== "connecting") this.#report("connecting", error);
  }

  /** @param {SpillwayError} error */
  refused(error) {
    this.#confirmed = false;
    if (this.#ended || !TEMPORARY.has(error.code)) return this.end(error);
    this.#retry = setTimeout(() => {
      this.#retry = undefined;
      this.#host.claim();
    }, this.#backoff.next());
    this.detach(error);
  }

  /** @param {Error} [error] */
  end(error) {
    if (this.#ended) return;
    this.#ack();
    if (this.#confirmed) this.#send("unsubscribe");
    this.#confirmed = false;
    this.#inbox = [];
    clearTimeout(this.#retry);
    this.#host.forget();
    this.#settle(error);
    this.#report("closed", error);
  }

  /** @param {TopicMessage} message */
  receive(message) {
    if (this.#ended) {
      if (message.op === "subscribed") this.#send("unsubscribe");
      return;
    }
    if (message.op === "subscribed") this.#confirmed = true;
    this.#inbox.push(message);
    if (!this.#working) this.#work();
  }

  async #work() {
    this.#working = true;
    try {
      for (let message; (message = this.#inbox.shift());) {
        const pending = this.#process(message);
        if (isPromise(pending)) await pending;
      }
      // The gateway stores a consumer's position, so it hears of progress without asking.
      if (this.#reader.consumer) this.#ack();
    } catch (thrown) {
      this.end(thrown instanceof Error ? thrown : new Error(String(thrown)));
    }
    this.#working = false;
    if (!this.#confirmed) this.#host.claim();
  }

  /** @param {TopicMessage} message */
  #process(message) {
    switch (message.op) {
      case "subscribed":
        return this.#start(message);
      case "events":
        return this.#reader.onBatch ? this.#batch(message.events) : this.#each(message.events);
      case "ack_request":
        return this.#ack(message.seq);
      case "gap":
        return this.#gap(message);
      case "synced":
        return this.#synced();
      case "notice":
        return this.#notice(message);
    }
  }

  /** @param {{policy: string, epoch: string, seq: number}} subscribed */
  #start({ policy, epoch, seq }) {
    const { policy: needed = policy, consumer } = this.#reader;
    if (policy !== needed) {
      throw new SpillwayError("wrong_policy", `${this.#topic} has the policy ${policy}, not ${needed}`);
    }
    const resuming = Boolean(this.position?.epoch);
    this.#epoch = epoch;
    this.#ackedAt = Date.now();
    this.#notices.clear();
    // Only its gap moves a position past a hole. If the socket ends first, the gap is reported again.
    if (!resuming || consumer) this.position = { epoch, seq };
    // A latest topic cannot resume: whatever happened meanwhile is replaced by a snapshot.
    if (resuming && policy === "latest") return this.#gap({ reason: "reset", epoch, seq });
    return this.#progress("syncing");
  }

  /** @param {TopicEvent[]} events */
  async #each(events) {
    const { onEvent, consumer } = this.#reader;
    for (const event of events) {
      if (this.#ended || (consumer && !this.#confirmed)) return;
      const position = { epoch: this.#epoch, seq: event.seq };
      const pending = onEvent?.(event, position);
      if (isPromise(pending)) await pending;
      this.#processed(position);
    }
  }

  /** @param {TopicEvent[]} events */
  async #batch(events) {
    await this.#reader.onBatch?.(events);
    const last = events.at(-1);
    if (last) this.#processed({ epoch: this.#epoch, seq: last.seq });
  }

  /** @param {Position} position */
  #processed(position) {
    this.position = position;
    this.#unacked = position.seq;
    if (Date.now() - this.#ackedAt >= PROGRESS_INTERVAL) this.#ack();
  }

  /** @param {import("./types.js").Gap & {epoch?: string, seq?: number}} gap */
  async #gap({ reason, missed, epoch, seq = 0 }) {
    if (reason === "reset") this.#progress("syncing");
    await this.#reader.onGap?.(missed ? { reason, missed } : { reason });
    if (!epoch) return;
    this.#epoch = epoch;
    this.position = { epoch, seq };
  }

  async #synced() {
    this.#backoff.reset();
    await this.#reader.onSynced?.();
    this.#progress("live");
  }

  /** @param {Notice} notice */
  #notice({ kind, feed, state, message }) {
    this.#notices.set(`${kind} ${feed}`, { kind, feed, state, message });
    this.#progress(this.status.state);
  }

  #ack(seq = this.#unacked) {
    if (!seq || !this.#confirmed) return;
    this.#unacked = 0;
    this.#ackedAt = Date.now();
    this.#send("ack", { seq });
  }

  /**
   * @param {string} op
   * @param {object} [fields]
   */
  #send(op, fields) {
    this.#host.send({ op, topic: this.#topic, ...fields });
  }

  /**
   * Reports a state, unless the message behind it came from a socket that has since ended.
   *
   * @param {TopicStatus["state"]} state
   */
  #progress(state) {
    if (this.#confirmed) this.#report(state);
  }

  /**
   * @param {TopicStatus["state"]} state
   * @param {Error} [error]
   */
  #report(state, error) {
    const notices = [...this.#notices.values()];
    /** @type {(kind: string) => (state: string) => boolean} */
    const reportedBy = (kind) => (state) => notices.some((n) => n.kind === kind && n.state === state);
    const feed = WORST_FIRST.find(reportedBy("feed"));
    const store = /** @type {const} */ (["unavailable", "available"]).find(reportedBy("store"));
    const status = (this.status = { state, feed, store, notices, error });
    // Outside this call, so that a listener that throws or closes cannot leave the client half updated.
    queueMicrotask(() => this.#reader.onStatus?.(status));
  }
}

/**
 * @param {any} value
 * @returns {value is PromiseLike<unknown>}
 */
function isPromise(value) {
  return typeof value?.then === "function";
}
