import { openSocket } from "../pages/api.js";

/** @typedef {"unsent" | "held" | "published" | "read" | "lost"} EventState */

/**
 * One policy's run: a publisher and a slow reader, each on its own socket. All that it reports
 * comes from what the gateway did.
 */
export class Lane {
  /** @type {EventState[]} */
  events;
  /** How many events the gateway has said were lost. */
  lost = 0;
  /** How often the gateway has cut the reader off. */
  cuts = 0;
  /** Whether the reader has been subscribed. */
  ready = false;

  /** @type {Error | undefined} */
  #error;
  #topic;
  #publisher = openSocket();
  #reader = openSocket({
    onStatus: ({ error, retryAt }) => {
      if (retryAt && error?.code === "queue_full") this.cuts++;
    },
  });
  /** @type {number[]} When each event was produced. */
  #producedAt = [];
  #publishing = Promise.resolve();
  /** The first event that the reader has neither read nor lost. */
  #next = 0;

  /**
   * @param {string} policy
   * @param {number} total
   * @param {() => Promise<void>} work What the reader does with each event.
   */
  constructor(policy, total, work) {
    this.#topic = `${policy}.${Math.random().toString(36).slice(2, 8)}`;
    this.events = Array(total).fill("unsent");
    const stream = this.#reader.stream(this.#topic, {
      onStatus: ({ state }) => (this.ready ||= state === "live"),
      onGap: ({ missed = 0 }) => (this.lost += missed),
      onEvent: async ({ data: index }) => {
        this.events.fill("lost", this.#next, index);
        this.#next = index;
        await work();
        this.events[this.#next++] = "read";
        if (this.#next === total) this.close();
      },
    });
    stream.closed.catch((error) => (this.#error = error));
  }

  /** How long the oldest event that the gateway has not accepted has been waiting, in milliseconds. */
  get held() {
    return this.#ageOf(this.events.indexOf("held"));
  }

  /** How old the event in the reader's hands is, in milliseconds. */
  get behind() {
    return this.#ageOf(this.#next);
  }

  get trouble() {
    return this.#error ?? this.#publisher.status.error;
  }

  /** Produces the next event. The publisher sends it once the gateway has accepted all before it. */
  produce() {
    const index = this.#producedAt.push(performance.now()) - 1;
    this.events[index] = "held";
    this.#publishing = this.#publishing.then(async () => {
      if (this.#error) return;
      try {
        await this.#publisher.publish(this.#topic, { key: "reading", data: index });
        if (this.events[index] === "held") this.events[index] = "published";
      } catch (error) {
        if (this.#publisher.status.state !== "closed") this.#error = /** @type {Error} */ (error);
      }
    });
  }

  close() {
    this.#publisher.close();
    this.#reader.close();
  }

  /** @param {number} index */
  #ageOf(index) {
    return index in this.#producedAt ? performance.now() - this.#producedAt[index] : 0;
  }
}
