import { Reader } from "./reader.js";

/** @import { LatestOptions, TopicEvent, View } from "./types.js" */

/**
 * The state of a `latest` topic within a view: each key's newest data. It keeps its contents while
 * the socket is down, and equals the topic again once `status.state` is `live`. An event without a
 * key is held under "".
 *
 * @template [T=any]
 * @extends {Map<string, T>}
 */
export class LiveMap extends Map {
  /** How many events the gateway has skipped because this reader was behind. */
  skipped = 0;
  /** When the gateway accepted the newest event received, in Unix milliseconds; 0 before any. */
  newest = 0;

  #reader;
  #onChange;
  /** @type {Map<string, TopicEvent<T>>} */
  #events = new Map();
  /** @type {Set<string>} Keys that no whole snapshot has confirmed since the last reset. */
  #doubted = new Set();

  /**
   * @param {string} topic
   * @param {LatestOptions} options
   * @param {(reader: Reader) => void} place
   */
  constructor(topic, { view, every, locate, onChange, onStatus }, place) {
    super();
    this.#onChange = onChange;
    /** @type {import("./reader.js").Handlers} */
    const handlers = {
      status: onStatus,
      start: () => this.#doubtAll(),
      batch: (events) => this.#apply(events),
      gap: ({ reason, missed = 0 }) => {
        this.skipped += missed;
        if (reason === "reset") this.#doubtAll();
      },
      synced: (whole) => whole && this.#dropDoubted(),
      state: () => [...this.#events.values()].filter(({ key = "" }) => !this.#doubted.has(key)),
      stale: () => this.#doubted.size > 0,
    };
    const terms = { view, every: every || undefined, locate: locate || undefined };
    this.#reader = new Reader(topic, { policy: "latest", ...terms }, handlers, place);
    this.#reader.place();
  }

  get status() {
    return this.#reader.status;
  }

  /** Resolves after `close`. Rejects on a final refusal or an error in `onChange`. */
  get closed() {
    return this.#reader.closed;
  }

  /** @returns {View} The view in force. */
  get view() {
    return JSON.parse(this.#reader.standingView);
  }

  /**
   * Replaces the view, and resolves once the map holds this view or a later one. If the gateway
   * refuses it, the promise rejects and the old view stays.
   *
   * @param {View} [view] Default: everything.
   */
  setView(view) {
    return this.#reader.setView(view);
  }

  /**
   * Returns when the gateway accepted the key's value, in Unix milliseconds.
   *
   * @param {string} key
   */
  updatedAt(key) {
    return this.#events.get(key)?.ts;
  }

  /**
   * Returns where the gateway places the key's record, if `locate` is set and it has a position.
   *
   * @param {string} key
   */
  at(key) {
    return this.#events.get(key)?.at;
  }

  /**
   * Returns who published the key's value, if the topic's rule has `sender`.
   *
   * @param {string} key
   */
  from(key) {
    return this.#events.get(key)?.from;
  }

  /**
   * Reports whether the key's value is only the last one known, from before a reconnect.
   *
   * @param {string} key
   */
  isStale(key) {
    return this.#doubted.has(key);
  }

  /** Stops following the topic. The contents stay. */
  close() {
    this.#reader.end();
  }

  #doubtAll() {
    this.#doubted = new Set(this.#events.keys());
  }

  /** A key that a snapshot of a view omits may well exist outside it. */
  #dropDoubted() {
    const removed = [...this.#doubted];
    if (removed.length === 0) return;
    this.#doubted.clear();
    for (const key of removed) {
      this.delete(key);
      this.#events.delete(key);
    }
    return this.#onChange?.({ changed: [], removed, left: this.#reader.mayOmit ? [...removed] : [] });
  }

  /** @param {TopicEvent[]} events */
  #apply(events) {
    /** @type {Set<string>} */
    const changed = new Set();
    /** @type {Set<string>} Keys that were not held before this batch, whose removal is no news. */
    const added = new Set();
    /** @type {Map<string, boolean | undefined>} With whether each has only left the view. */
    const removed = new Map();
    for (const event of events) {
      const { key = "", ts } = event;
      if (this.#doubted.size > 0) this.#doubted.delete(key);
      if (ts > this.newest) this.newest = ts;
      if (event.delete) {
        if (this.delete(key) && !added.delete(key)) removed.set(key, event.left);
        this.#events.delete(key);
        changed.delete(key);
      } else {
        const { size } = this;
        if (this.set(key, event.data).size > size && !removed.delete(key)) added.add(key);
        this.#events.set(key, event);
        changed.add(key);
      }
    }
    if (changed.size + removed.size === 0) return;
    const gone = [...removed.keys()];
    return this.#onChange?.({
      changed: [...changed],
      removed: gone,
      left: gone.filter((key) => removed.get(key)),
    });
  }
}
