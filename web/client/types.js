// The client's types. Nothing here is loaded at run time.

/** @import { SpillwayError } from "./errors.js" */

/**
 * @typedef {object} ConnectOptions
 * @property {string | (() => string | Promise<string>)} [token] A token or the API key. A function
 *   is called for each connection, and again before its token expires.
 * @property {(status: ConnectionStatus) => void} [onStatus]
 * @property {new (url: string) => unknown} [WebSocket] For Node 20: the class from the `ws` package.
 * @property {(text: string) => any} [parse] Replaces `JSON.parse`, which rounds integers above 2^53.
 * @property {number} [retryDelay] The longest first wait before reconnecting. Default 1,000 ms.
 * @property {number} [maxRetryDelay] The longest wait of all. Default 15,000 ms.
 * @property {number} [idleTimeout] Silence after which the link counts as dead. Default 60,000 ms.
 */

/**
 * @typedef {object} ConnectionStatus
 * @property {"connecting" | "open" | "reconnecting" | "closed"} state `closed` is final.
 * @property {SpillwayError} [error] Why the last socket ended.
 * @property {number} [retryAt] When the next attempt starts, in Unix milliseconds.
 */

/**
 * @typedef {object} TopicStatus
 * @property {"connecting" | "syncing" | "live" | "closed"} state `syncing` lasts for the snapshot or replay.
 * @property {"starting" | "live" | "silent"} [feed] The worst state among the topic's feeds, if it has any.
 * @property {"available" | "unavailable"} [store] Set once the gateway has reported on its storage.
 * @property {Notice[]} notices The newest notice from each source.
 * @property {Error} [error] Why the subscription ended, or why the gateway has put it off.
 */

/**
 * @typedef {object} Notice
 * @property {string} kind `feed` or `store`.
 * @property {string} [feed] The feed's name.
 * @property {string} state
 * @property {string} [message]
 */

/**
 * @template [T=any]
 * @typedef {object} TopicEvent
 * @property {number} seq
 * @property {number} ts When the gateway accepted it, in Unix milliseconds.
 * @property {string} [key]
 * @property {T} data Absent from a delete.
 * @property {boolean} [delete]
 */

/** @typedef {{data: unknown, key?: string | number} | {key: string | number, delete: true}} NewEvent */

/**
 * A place in a topic, as plain JSON. `{seq: 0}` is the start of what is retained.
 *
 * @typedef {{epoch?: string, seq: number}} Position
 */

/**
 * @typedef {object} Gap
 * @property {"skipped" | "expired" | "reset"} reason
 * @property {number} [missed] How many events; unknown after a `reset`.
 */

/** @typedef {{epoch: string, first: number, last: number, duplicate?: boolean}} Receipt */

/** @typedef {{changed: string[], removed: string[]}} Change */

/**
 * @template [T=any]
 * @typedef {object} StreamOptions
 * @property {(event: TopicEvent<T>, position: Position) => unknown} onEvent Called for one event at a
 *   time, with the position that follows it. The event is acked once a returned promise has resolved.
 * @property {(gap: Gap) => unknown} onGap Called, and awaited, before the events that follow a hole.
 * @property {(status: TopicStatus) => void} [onStatus]
 * @property {Position} [since] Resumes after a saved position. Default: new events only.
 * @property {string} [consumer] Has the gateway keep the position under this name.
 */

/**
 * @typedef {object} LatestOptions
 * @property {(change: Change) => unknown} [onChange] Called once a batch, after the map has changed.
 *   The next batch waits for a returned promise.
 * @property {(status: TopicStatus) => void} [onStatus]
 */

/**
 * A message from the gateway.
 *
 * @typedef {{op: "authenticated", expires_at?: number}
 *   | {op: "heartbeat"}
 *   | {op: "published", id: number} & Receipt
 *   | {op: "error", code: string, message: string, topic?: string, id?: number}
 *   | {op: "unsubscribed", topic: string, reason: string}
 *   | TopicMessage} Message
 */

/**
 * @typedef {{topic: string} & (
 *   | {op: "subscribed", policy: string, epoch: string, seq: number}
 *   | {op: "events", events: TopicEvent[]}
 *   | {op: "ack_request", seq: number}
 *   | {op: "synced"}
 *   | {op: "gap", epoch?: string, seq?: number} & Gap
 *   | {op: "notice"} & Notice)} TopicMessage
 */

export {};
