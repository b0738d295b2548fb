import { Trend } from "./charts.js";

/** @import { Topic } from "./replies.js" */

const LISTED_TOPICS = 50;
const MINUTE = 60_000;
/** A feed that publishes once a second falls now twice and now not at all between two polls. */
const RATE_POLLS = 5;

/** Causes that mean the reader left, rather than that the gateway cut it off. */
export const DEPARTURES = new Set(["client_closed", "remote_eof", "shutdown"]);

/** Turns the gateway's counters into rates and trends. */
export class History {
  connections = new Trend();
  rate = new Trend(RATE_POLLS);
  lag = new Trend();
  cuts = new Trend();
  /** @type {(Topic & {rate: Trend})[]} The busiest topics, by name. Only these keep a trend. */
  topics = [];

  /** @type {{time: number, topics: Map<string, Topic>} | undefined} */
  #previous;
  /** @type {{time: number, total: number}[]} */
  #cutTotals = [];

  /**
   * @param {Topic[]} topics
   * @param {import("./replies.js").Stats} stats
   * @param {number} worstLag
   */
  add(topics, stats, worstLag) {
    const time = performance.now();
    this.connections.add(stats.connections);
    this.lag.add(worstLag);
    this.#addCuts(stats.disconnects, time);
    this.#addRates(topics, time);
  }

  /** Forgets the counters, which start again if the gateway has restarted. */
  interrupt() {
    this.#previous = undefined;
    this.#cutTotals = [];
  }

  /**
   * @param {Record<string, number>} disconnects
   * @param {number} time
   */
  #addCuts(disconnects, time) {
    const total = Object.entries(disconnects).reduce(
      (sum, [cause, n]) => sum + (DEPARTURES.has(cause) ? 0 : n),
      0,
    );
    this.#cutTotals = this.#cutTotals.filter((past) => past.time > time - MINUTE && past.total <= total);
    this.#cutTotals.push({ time, total });
    this.cuts.add(total - this.#cutTotals[0].total);
  }

  /**
   * @param {Topic[]} topics
   * @param {number} time
   */
  #addRates(topics, time) {
    const previous = this.#previous;
    this.#previous = { time, topics: new Map(topics.map((topic) => [topic.name, topic])) };
    const measured = topics.map((topic) => {
      // A topic that is new to the list may be an old one loaded from storage, so it gives no rate yet.
      const before = previous?.topics.get(topic.name);
      const known = previous && before?.epoch === topic.epoch;
      return { topic, rate: known ? ((topic.seq - before.seq) * 1000) / (time - previous.time) : 0 };
    });
    if (previous) this.rate.add(measured.reduce((sum, { rate }) => sum + rate, 0));

    const trends = new Map(this.topics.map((topic) => [topic.name, topic.rate]));
    this.topics = measured
      .sort(
        (a, b) => b.topic.held - a.topic.held || b.rate - a.rate || b.topic.subscribers - a.topic.subscribers,
      )
      .slice(0, LISTED_TOPICS)
      .map(({ topic, rate }) => {
        const trend = trends.get(topic.name) ?? new Trend(RATE_POLLS);
        if (previous) trend.add(rate);
        return { ...topic, rate: trend };
      })
      .sort((a, b) => a.name.localeCompare(b.name));
  }
}
