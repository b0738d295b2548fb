/** @import { Notice } from "./types.js" */

const FEED_STATES = /** @type {const} */ (["silent", "starting", "live"]);
const STORE_STATES = /** @type {const} */ (["unavailable", "available"]);

/** The newest notice from each source, since a subscription was last confirmed. */
export class Notices {
  /** Whether a feed has been seen without its records, so that the snapshot may lack some. */
  partial = false;

  /** @type {Map<string, Notice>} */
  #bySource = new Map();

  /** Whether a feed has yet to succeed for the first time. */
  get loading() {
    return [...this.#bySource.values()].some((notice) => notice.pending);
  }

  /** @param {Notice} notice */
  add({ kind, feed, state, message, pending }) {
    this.#bySource.set(`${kind} ${feed}`, { kind, feed, state, message, ...(pending && { pending }) });
    this.partial ||= this.loading;
  }

  /** The notices, and the worst state of each kind. */
  summary() {
    const notices = [...this.#bySource.values()];
    /** @type {(kind: string) => (state: string) => boolean} */
    const reportedBy = (kind) => (state) => notices.some((n) => n.kind === kind && n.state === state);
    return {
      feed: FEED_STATES.find(reportedBy("feed")),
      store: STORE_STATES.find(reportedBy("store")),
      notices,
    };
  }
}
