import { Backoff } from "./backoff.js";
import { SpillwayError } from "./errors.js";
import { Link } from "./link.js";
import { LiveMap } from "./live-map.js";
import { Subscription } from "./subscription.js";

/** @import { Reader, Stream } from "./subscription.js" */
/** @import * as types from "./types.js" */

/**
 * @typedef {object} Publish
 * @property {string} [unsent] The message, until a socket has taken it.
 * @property {(receipt: types.Receipt) => void} resolve
 * @property {(error: SpillwayError) => void} reject
 */

const TOPIC_NAME = /^[\w.:-]{1,200}$/;

/** A connection to a gateway, shared by any number of subscriptions and publishes. */
export class Client {
  #link;
  #options;
  /** @type {Map<string, Subscription>} What the application wants, by topic. */
  #wanted = new Map();
  /**
   * What holds each topic on the current socket. A closed subscription stays until the gateway
   * confirms its end, so that its last messages never reach a successor.
   *
   * @type {Map<string, Subscription>}
   */
  #holders = new Map();
  /** @type {Map<number, Publish>} */
  #publishes = new Map();
  #nextId = 1;

  /**
   * @param {string} url
   * @param {types.ConnectOptions} options
   */
  constructor(url, options) {
    this.#options = options;
    this.#link = new Link(url, options, {
      status: (status) => this.#statusChanged(status),
      message: (message) => this.#route(message),
    });
  }

  get status() {
    return this.#link.status;
  }

  /**
   * Returns a `Map` that follows the state of a `latest` topic.
   *
   * @template [T=any]
   * @param {string} topic
   * @param {types.LatestOptions} [options]
   * @returns {LiveMap<T>}
   */
  latest(topic, options = {}) {
    return new LiveMap(options, (reader) => this.#subscribe(topic, reader));
  }

  /**
   * Delivers a topic's events in order, resuming after each reconnect.
   *
   * @template [T=any]
   * @param {string} topic
   * @param {types.StreamOptions<T>} options
   * @returns {Stream}
   */
  stream(topic, options) {
    if (typeof options?.onEvent !== "function" || typeof options.onGap !== "function") {
      throw new TypeError("stream needs onEvent, and onGap to be told when events were lost");
    }
    if (options.since && options.consumer) {
      throw new TypeError("give since or consumer, not both: the gateway keeps a consumer's position");
    }
    return this.#subscribe(topic, options);
  }

  /**
   * Publishes one event or several, all or nothing. While the socket is down it waits for the next
   * attempt. After the code `unavailable` the outcome is unknown; after any other, nothing was published.
   *
   * @param {string} topic
   * @param {types.NewEvent | types.NewEvent[]} events
   * @param {{idempotencyKey?: string}} [options]
   * @returns {Promise<types.Receipt>}
   */
  publish(topic, events, { idempotencyKey } = {}) {
    return new Promise((resolve, reject) => {
      this.#requireUsable(topic);
      const id = this.#nextId++;
      const message = { op: "publish", id, topic, events: [events].flat(), idempotency_key: idempotencyKey };
      const publish = { unsent: JSON.stringify(message), resolve, reject };
      this.#publishes.set(id, publish);
      if (this.status.state === "open") this.#sendPublish(publish);
    });
  }

  /** Ends every subscription, acking what it has processed, and closes the socket for good. */
  close() {
    for (const subscription of this.#wanted.values()) subscription.close();
    this.#link.close();
  }

  /** @param {string} topic */
  #requireUsable(topic) {
    if (typeof topic !== "string" || !topic) throw new TypeError("the topic must be a name");
    if (this.status.state === "closed") {
      throw this.status.error ?? new SpillwayError("client_closed", "this connection has been closed");
    }
  }

  /**
   * @param {string} topic
   * @param {Reader} reader
   */
  #subscribe(topic, reader) {
    this.#requireUsable(topic);
    if (this.#wanted.has(topic)) {
      throw new SpillwayError("already_subscribed", `this connection already reads ${topic}`);
    }
    const subscription = new Subscription(topic, reader, new Backoff(this.#options), {
      send: (message) => this.#link.send(JSON.stringify(message)),
      claim: () => this.#claim(topic),
      forget: () => this.#wanted.delete(topic),
    });
    this.#wanted.set(topic, subscription);
    // The gateway cannot repeat every bad name, and a refusal without its topic would reach nobody.
    if (TOPIC_NAME.test(topic)) this.#claim(topic);
    else subscription.end(badName(topic));
    return subscription;
  }

  /**
   * Subscribes to the topic if it is wanted, free and its reader is ready.
   *
   * @param {string} topic
   */
  #claim(topic) {
    const subscription = this.#wanted.get(topic);
    if (this.status.state !== "open" || this.#holders.has(topic) || !subscription?.ready) return;
    this.#holders.set(topic, subscription);
    subscription.attach();
  }

  /** @param {Publish} publish */
  #sendPublish(publish) {
    if (publish.unsent) this.#link.send(publish.unsent);
    publish.unsent = undefined;
  }

  /** @param {types.ConnectionStatus} status */
  #statusChanged(status) {
    if (status.state === "open") {
      for (const topic of this.#wanted.keys()) this.#claim(topic);
      for (const publish of this.#publishes.values()) this.#sendPublish(publish);
    } else if (status.state === "closed" || status.retryAt) {
      this.#socketEnded(status);
    }
    queueMicrotask(() => this.#options.onStatus?.(status));
  }

  /** @param {types.ConnectionStatus} status */
  #socketEnded({ state, error }) {
    for (const { unsent, reject } of this.#publishes.values()) {
      const [code, outcome] = unsent ? ["not_connected", "not sent"] : ["unavailable", "outcome unknown"];
      reject(new SpillwayError(code, `${outcome}: ${error?.message ?? "closed"}`, { cause: error }));
    }
    this.#publishes.clear();
    this.#holders.clear();
    for (const subscription of this.#wanted.values()) {
      if (state === "closed") subscription.end(error);
      else subscription.detach();
    }
  }

  /** @param {types.Message} message */
  #route(message) {
    if (message.op === "published") {
      const { id, epoch, first, last, duplicate } = message;
      this.#takePublish(id)?.resolve({ epoch, first, last, ...(duplicate && { duplicate }) });
    } else if (message.op === "error") {
      const error = new SpillwayError(message.code, message.message);
      if (message.id) this.#takePublish(message.id)?.reject(error);
      else if (message.topic) this.#release(message.topic, error);
    } else if (message.op === "unsubscribed") {
      const { topic, reason } = message;
      // This may answer a predecessor, which the gateway had already ended for a reason of its own.
      if (reason === "requested" && this.#holders.get(topic)?.status.state !== "closed") return;
      this.#release(topic, new SpillwayError(reason, `the gateway ended ${topic}: ${reason}`));
    } else if ("topic" in message) {
      this.#holders.get(message.topic)?.receive(message);
    }
  }

  /** @param {number} id */
  #takePublish(id) {
    const publish = this.#publishes.get(id);
    this.#publishes.delete(id);
    return publish;
  }

  /**
   * @param {string} topic
   * @param {SpillwayError} error
   */
  #release(topic, error) {
    const holder = this.#holders.get(topic);
    this.#holders.delete(topic);
    holder?.refused(error);
    this.#claim(topic);
  }
}

/** @param {string} topic */
function badName(topic) {
  const message = `"${topic.slice(0, 200)}" is no topic name: use up to 200 letters, digits and ._-:`;
  return new SpillwayError("bad_request", message);
}
