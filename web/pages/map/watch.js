import { isDenial } from "../api.js";
import { makePlan } from "./plan.js";
import { Reading } from "./reading.js";

/** @import { Gateway, View } from "../../client.js" */

const POLL_INTERVAL = 2000;
const LONGEST_PAUSE = 15_000;
/** A gateway that leaves a request unanswered for this long is not keeping the page live. */
const PATIENCE = 3000;

/**
 * All that the page reads of one topic. A small topic seen whole takes one subscription. Otherwise
 * the table and the selected record may each need their own, since the map's does not cover them.
 */
export class Watch {
  /** @type {import("./plan.js").Plan | undefined} */
  plan;
  /** @type {unknown} Why the newest plan could not be made. */
  error;
  map;

  #topic;
  #gateway;
  #onStatus;
  #table;
  #selection;
  /** @type {Pick<View, "bbox" | "where">} */
  #wish = {};
  #planned = this.#wish;
  #askedAt = Infinity;
  #wake = () => {};

  /**
   * @param {Gateway} gateway
   * @param {string} topic
   * @param {{onChange(keys: string[]): void, onStatus(): void}} handlers
   */
  constructor(gateway, topic, { onChange, onStatus }) {
    this.#onStatus = onStatus;
    this.#gateway = gateway;
    this.#topic = topic;
    /** @param {View} view */
    const subscribe = (view) =>
      gateway.latest(topic, {
        view,
        locate: true,
        onStatus,
        onChange: ({ changed, removed }) => onChange([...changed, ...removed]),
      });
    this.map = new Reading(subscribe);
    this.#table = new Reading(subscribe);
    this.#selection = new Reading(subscribe);
  }

  /** Whether the map's subscription has every record that passes the filter. */
  get whole() {
    return Boolean(this.plan && !this.plan.unplaced);
  }

  /** Whether the map holds what was last wished for. */
  get loaded() {
    return this.#planned === this.#wish && this.map.loaded;
  }

  /** Whether it would take another credential to go on. */
  get denied() {
    const status = this.map.records?.status;
    return isDenial(this.error) || (status?.state === "closed" && isDenial(status.error));
  }

  get unanswered() {
    return performance.now() - this.#askedAt > PATIENCE;
  }

  /** The subscriptions that are open. */
  get all() {
    return [this.map, this.#table, this.#selection].flatMap(({ records }) => records ?? []);
  }

  /** @param {Pick<View, "bbox" | "where">} wish */
  show(wish) {
    if (JSON.stringify(wish) === JSON.stringify(this.#wish)) return;
    this.#wish = wish;
    this.#wake();
  }

  /**
   * Returns the reading that has the records without a position.
   *
   * @param {boolean} wanted
   */
  readUnplaced(wanted) {
    if (this.#open) this.#table.read(wanted ? this.plan?.unplaced : undefined);
    return this.whole ? this.map : this.#table;
  }

  /**
   * Returns the reading that has this key, wherever it goes, for as long as the topic does.
   *
   * @param {string | undefined} key
   */
  readKey(key) {
    const apart = key && (this.plan?.unplaced || this.plan?.view.where);
    if (this.#open) this.#selection.read(apart ? { keys: [key] } : undefined);
    return apart ? this.#selection : this.map;
  }

  /**
   * Returns a key's position: on the map, or wherever the selected record is.
   *
   * @param {string} key
   */
  find(key) {
    const records = this.map.records?.has(key) ? this.map.records : this.#selection.records;
    return { at: records?.at(key), record: records?.get(key) };
  }

  /** Keeps the plan up to date. It ends once the gateway has denied the topic or closed the socket for good. */
  async run() {
    for (;;) {
      const started = performance.now();
      if (!document.hidden || !this.plan) await this.#replan();
      if (this.denied || !this.#open) return;
      if (this.#planned !== this.#wish && !this.error && !document.hidden) continue;
      // A topic that takes long to count is counted less often.
      const pause = Math.max(POLL_INTERVAL, Math.min(LONGEST_PAUSE, 5 * (performance.now() - started)));
      await new Promise((resolve) =>
        setTimeout((this.#wake = () => resolve(0)), this.error ? POLL_INTERVAL : pause),
      );
    }
  }

  get #open() {
    return this.#gateway.status.state !== "closed";
  }

  async #replan() {
    const wish = this.#wish;
    this.#askedAt = performance.now();
    try {
      this.plan = await makePlan(this.#topic, wish, this.plan);
      this.map.read(this.plan.view);
      this.#planned = wish;
      this.error = undefined;
    } catch (error) {
      this.error = error;
    }
    this.#askedAt = Infinity;
    this.#onStatus();
  }
}
