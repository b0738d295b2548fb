// What the operators' routes reply. Nothing here is loaded at run time.

/**
 * @typedef {object} Topic
 * @property {string} name
 * @property {string} policy
 * @property {boolean} durable
 * @property {string} epoch
 * @property {number} seq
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
 *   lag_ms: number}} Subscription
 */

/**
 * @typedef {object} Stats
 * @property {number} connections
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
 * @property {string[]} not_covered
 * @property {string[]} refused
 * @property {number | null} [last_success]
 * @property {string | null} [last_error]
 */

/** @typedef {{topic: string, subject: string, name: string, seq: number, lag: number}} Consumer */

export {};
