import { SpillwayError } from "./errors.js";
import { isPromise, Reader } from "./reader.js";

/** @import { HistoryOptions, Page, Position, StreamOptions } from "./types.js" */

/**
 * A topic's events, given to `onEvent` one at a time and in order.
 *
 * @template [T=any]
 */
export class Stream {
  /** @type {Position | undefined} Follows the last event processed, and is always safe to save. */
  position;

  #reader;
  #onPosition;
  #storageKey;
  #history;
  /** @type {Position | undefined} The oldest event that `onEvent` or `history` has given, or will. */
  #oldest;
  #markStarted = () => {};
  /** @type {Promise<unknown>} Pages are fetched in turn, each before the last, once the stream has started. */
  #turn = new Promise((resolve) => (this.#markStarted = () => resolve(undefined)));

  /**
   * @param {string} topic
   * @param {StreamOptions<T>} options
   * @param {{place(reader: Reader): void, history(options: HistoryOptions): Promise<Page<T>>}} client
   */
  constructor(topic, options, client) {
    if (typeof options?.onEvent !== "function" || typeof options.onGap !== "function") {
      throw new TypeError("stream needs onEvent, and onGap to be told when events were lost");
    }
    const { onEvent, onGap, onPosition, onStatus, last, consumer, remember } = options;
    if (consumer && (options.since || last || remember)) {
      throw new TypeError("a consumer takes no since, last or remember: the gateway keeps its position");
    }
    this.#onPosition = onPosition;
    this.#history = client.history;
    this.#storageKey = remember && `spillway.position ${topic} ${remember}`;
    const saved = this.#storageKey && JSON.parse(sessionStorage.getItem(this.#storageKey) ?? "null");
    const since = (this.position = saved || options.since || undefined);

    /** @type {(result: unknown, position?: Position) => unknown} */
    const thenMoveTo = (result, position) =>
      isPromise(result) ? result.then(() => this.#moveTo(position)) : this.#moveTo(position);
    /** @type {import("./reader.js").Handlers} */
    const handlers = {
      status: (status) => {
        if (status.state === "closed") this.#markStarted();
        onStatus?.(status);
      },
      start: (position) => {
        if (!this.#oldest) this.#startAfter(position);
        return this.#moveTo(position);
      },
      event: (event, position) => thenMoveTo(onEvent(event, position), position),
      gap: (gap, position) => {
        if (position) this.#startAfter(position);
        return thenMoveTo(onGap(gap), position);
      },
    };
    this.#reader = new Reader(topic, since ? { since } : { last, consumer }, handlers, client.place);
    this.#reader.place();
  }

  get status() {
    return this.#reader.status;
  }

  /** Resolves after `close`. Rejects on a final refusal or a handler's error. */
  get closed() {
    return this.#reader.closed;
  }

  close() {
    this.#reader.end();
  }

  /**
   * Scrolls back: fetches the events before all that this stream has given, oldest first.
   *
   * @param {{limit?: number}} [options]
   * @returns {Promise<Page<T>>}
   */
  history({ limit } = {}) {
    const page = this.#turn.then(async () => {
      const before = this.#oldest;
      if (!before)
        throw (
          this.status.error ?? new SpillwayError("client_closed", "the stream was closed before it started")
        );
      const page = await this.#history({ before, limit });
      if (this.#oldest !== before) throw new SpillwayError("reset", "the stream has had a gap meanwhile");
      this.#oldest = { ...before, seq: page.events[0]?.seq ?? before.seq };
      return page;
    });
    this.#turn = page.catch(() => {});
    return page;
  }

  /** @param {Position} position */
  #startAfter({ epoch, seq }) {
    this.#oldest = { epoch, seq: seq + 1 };
    this.#markStarted();
  }

  /** @param {Position | undefined} position */
  #moveTo(position) {
    if (!position) return;
    this.position = position;
    if (this.#storageKey) sessionStorage.setItem(this.#storageKey, JSON.stringify(position));
    return this.#onPosition?.(position);
  }
}
