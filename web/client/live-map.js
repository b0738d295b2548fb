/** @import { Reader, Stream } from "./subscription.js" */
/** @import { LatestOptions, TopicEvent } from "./types.js" */

/**
 * The state of a `latest` topic: each key's newest data. It keeps its contents while the socket is
 * down, and equals the topic again once `status.state` is `live`. An event without a key is held
 * under "".
 *
 * @template [T=any]
 * @extends {Map<string, T>}
 */
export class LiveMap extends Map {
  /** How many events the gateway has skipped because this reader was behind. */
  skipped = 0;
  /** When the gateway accepted the newest event received, in Unix milliseconds; 0 before any. */
  newest = 0;

  #stream;
  #onChange;
  /** @type {Map<string, number>} */
  #times = new Map();
  /** @type {Set<string>} Keys that the snapshot in progress has not confirmed yet. */
  #doubted = new Set();

  /**
   * @param {LatestOptions} options
   * @param {(reader: Reader) => Stream} subscribe
   */
  constructor({ onChange, onStatus }, subscribe) {
    super();
    this.#onChange = onChange;
    this.#stream = subscribe({
      policy: "latest",
      onStatus,
      onBatch: (events) => this.#apply(events),
      onSynced: () => this.#apply([...this.#doubted].map((key) => ({ key, delete: true }))),
      onGap: ({ reason, missed = 0 }) => {
        this.skipped += missed;
        if (reason === "reset") this.#doubted = new Set(this.keys());
      },
    });
  }

  get status() {
    return this.#stream.status;
  }

  /** Resolves after `close`. Rejects on a final refusal or an error in `onChange`. */
  get closed() {
    return this.#stream.closed;
  }

  /**
   * Returns when the gateway accepted the key's value, in Unix milliseconds.
   *
   * @param {string} key
   */
  updatedAt(key) {
    return this.#times.get(key);
  }

  /** Stops following the topic. The contents stay. */
  close() {
    this.#stream.close();
  }

  /** @param {Partial<TopicEvent>[]} events */
  #apply(events) {
    /** @type {Set<string>} */
    const changed = new Set();
    /** @type {Set<string>} */
    const removed = new Set();
    for (const { key = "", ts = 0, data, delete: deleted } of events) {
      if (this.#doubted.size > 0) this.#doubted.delete(key);
      if (ts > this.newest) this.newest = ts;
      if (deleted) {
        if (this.delete(key)) removed.add(key);
        this.#times.delete(key);
        changed.delete(key);
      } else {
        this.set(key, data);
        this.#times.set(key, ts);
        changed.add(key);
        if (removed.size > 0) removed.delete(key);
      }
    }
    if (changed.size + removed.size === 0) return;
    return this.#onChange?.({ changed: [...changed], removed: [...removed] });
  }
}
