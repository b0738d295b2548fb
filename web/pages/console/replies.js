// What the operators' routes reply. Nothing here is loaded at run time.

/**
 * @typedef {object} Topic
 * @property {string} name
 * @property {string} policy
 * @property {boolean} durable
 * @property {number} rate Events a second.
 * @property {number} subscribers
 * @property {number} keys
 * @property {number} retained
 * @property {number} retained_bytes
 * @property {number} held
 */

/**
 * @typedef {object} Connection
 * @property {string | number} id
 * @property {string} remote
 * @property {string} [subject]
 * @property {number} queue_bytes
 * @property {number} lag_ms
 * @property {Subscription[]} subscriptions
 */

/**
 * @typedef {{topic: string, policy: string, window: number, in_flight: number, queued: number,
 *   lag_ms: number, lag_known: boolean}} Subscription
 */

/**
 * @typedef {object} Stats
 * @property {number} connections
 * @property {number} rate
 * @property {number} cut_off In the last minute.
 * @property {number} topics
 * @property {Topic[]} busiest
 * @property {string} [trouble] Why the gateway is not ready, or its figures are not whole.
 * @property {boolean} read_only Whether the credential may only look.
 * @property {Record<string, number>} disconnects
 * @property {{count: number, sum_seconds: number, buckets: {le: number, count: number}[]}} catch_up
 *   Each bucket counts everything up to `le` seconds.
 */

/**
 * @typedef {object} Feed
 * @property {string} name
 * @property {string} topic
 * @property {string} state
 * @property {number} covered
 * @property {string[]} not_covered Cut off at a size limit, unlike the count.
 * @property {number} not_covered_count
 * @property {string[]} refused
 * @property {number} refused_count
 * @property {{message: string}[]} warnings
 * @property {number} last_success Unix milliseconds, or 0 for never.
 * @property {string} last_error
 * @property {number} last_error_at
 */

/** @typedef {{topic: string, subject: string, name: string, seq: number, lag: number, lag_ms: number}} Consumer */

export {};
