import { SpillwayError } from "./errors.js";

/** @import { Link } from "./link.js" */
/** @import { Renewal } from "./tokens.js" */
/** @import { Receipt } from "./types.js" */

/**
 * @typedef {object} Publish
 * @property {string} topic
 * @property {string} text The message, without its closing brace.
 * @property {boolean} sent
 * @property {Renewal | undefined} renew Set until the publish has had its second try.
 * @property {(receipt: Receipt) => void} resolve
 * @property {(error: SpillwayError) => void} reject
 */

/**
 * A link's unanswered publishes. One that is `forbidden` gets a second try with a new token. Its
 * topic is paused until then, so that the publishes behind it keep their order.
 */
export class Publishes {
  #link;
  /** @type {Map<number, Publish>} By id, in the order of the calls. */
  #pending = new Map();
  /** @type {Map<string, {renewed: boolean}>} */
  #paused = new Map();

  /** @param {Link} link */
  constructor(link) {
    this.#link = link;
  }

  /**
   * @param {{topic: string, events: unknown[], idempotency_key?: string}} request
   * @returns {Promise<Receipt>}
   */
  add(request) {
    return new Promise((resolve, reject) => {
      const id = this.#link.nextId();
      const text = JSON.stringify({ op: "publish", id, ...request }).slice(0, -1);
      const publish = {
        topic: request.topic,
        text,
        sent: false,
        renew: this.#link.tokens.renewal(),
        resolve,
        reject,
      };
      this.#pending.set(id, publish);
      this.#send(publish);
    });
  }

  /** Sends what has been waiting. */
  flush() {
    for (const publish of this.#pending.values()) this.#send(publish);
  }

  /**
   * @param {number} id
   * @param {Receipt} receipt
   */
  accepted(id, receipt) {
    const publish = this.#pending.get(id);
    if (!publish) return;
    this.#pending.delete(id);
    publish.resolve(receipt);
    this.#resume(publish.topic);
  }

  /**
   * Reports whether the id was that of a publish.
   *
   * @param {number} id
   * @param {SpillwayError} error
   */
  refused(id, error) {
    const publish = this.#pending.get(id);
    if (!publish) return false;
    const { topic, renew } = publish;
    if (error.code === "forbidden" && renew && !this.#paused.has(topic)) this.#pause(topic, renew, error);
    publish.sent = false;
    if (!this.#paused.has(topic)) {
      if (error.code === "forbidden") this.#endPause(topic);
      this.#pending.delete(id);
      publish.reject(error);
    } else if (error.code === "unavailable") {
      this.#abandon(topic, error); // it may have been published, so it must not go again
    } else {
      this.#resume(topic);
    }
    return true;
  }

  /** @param {SpillwayError} [cause] Why the socket ended. */
  failAll(cause) {
    for (const { sent, reject } of this.#pending.values()) {
      const [code, outcome] = sent ? ["unavailable", "outcome unknown"] : ["not_connected", "not sent"];
      reject(new SpillwayError(code, `${outcome}: ${cause?.message ?? "closed"}`, { cause }));
    }
    this.#pending.clear();
    this.#paused.clear();
  }

  /** @param {Publish} publish */
  #send(publish) {
    if (publish.sent || this.#link.status.state !== "open" || this.#paused.has(publish.topic)) return;
    publish.sent = true;
    // By this count the gateway knows, and refuses, what was sent behind a failure.
    this.#link.send(`${publish.text},"errors":${this.#link.errors}}`);
  }

  /**
   * @param {string} topic
   * @param {Renewal} renew
   * @param {SpillwayError} refusal
   */
  async #pause(topic, renew, refusal) {
    const pause = { renewed: false };
    this.#paused.set(topic, pause);
    pause.renewed = await renew();
    if (this.#paused.get(topic) !== pause) return;
    if (pause.renewed) this.#resume(topic);
    else this.#abandon(topic, refusal);
  }

  /**
   * Ends a topic's pause once there is a new token and all that was sent has been answered.
   *
   * @param {string} topic
   */
  #resume(topic) {
    if (!this.#paused.get(topic)?.renewed) return;
    for (const publish of this.#pending.values()) if (publish.topic === topic && publish.sent) return;
    this.#endPause(topic);
    this.flush();
  }

  /**
   * @param {string} topic
   * @param {SpillwayError} error
   */
  #abandon(topic, error) {
    this.#endPause(topic);
    for (const [id, publish] of this.#pending) {
      if (publish.topic !== topic || publish.sent) continue;
      this.#pending.delete(id);
      publish.reject(error);
    }
  }

  /**
   * None of the topic's publishes gets another try, which could pass one that has failed for good.
   *
   * @param {string} topic
   */
  #endPause(topic) {
    this.#paused.delete(topic);
    for (const publish of this.#pending.values()) if (publish.topic === topic) publish.renew = undefined;
  }
}
