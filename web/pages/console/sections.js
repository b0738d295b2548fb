// The console's tables.

import { now, request } from "../api.js";
import { el, find, setText } from "../dom.js";
import { formatAge, formatBytes, formatCount, formatDuration, formatRate, plural } from "../format.js";
import { button } from "../shell.js";
import { renderTable } from "../table.js";
import { bar } from "./charts.js";
import { DEPARTURES } from "./history.js";

/** @import { Connection, Consumer, Feed, Stats } from "./replies.js" */

const NAMED_KEYS = 3;
const LISTED_CONSUMERS = 50;
const ALARMING_LAG = 2000;

/**
 * @template Row
 * @param {string} id
 * @param {string} caption
 * @param {Row[]} rows
 * @param {(row: Row) => string} keyOf
 * @param {import("../table.js").Column<Row>[]} columns
 */
function renderSection(id, caption, rows, keyOf, columns) {
  setText(find(`#${id} header p`), caption);
  renderTable(find(`#${id} table`, HTMLTableElement), columns, rows, keyOf);
}

/** @param {string} policy */
const badge = (policy) => el("span", { class: "policy", "data-policy": policy }, policy);

/** @type {(text: string, alarming: boolean) => Node} */
const flagged = (text, alarming) => el("span", { class: alarming ? "alarm" : "" }, text);

/** @type {(shown: number, total: number, noun: string) => string} */
const partOf = (shown, total, noun) => (shown < total ? `${shown} of ` : "") + plural(total, noun);

/**
 * A button that deletes something once the operator has confirmed which.
 *
 * @param {string} label
 * @param {string} question
 * @param {string} path
 */
function deleteButton(label, question, path) {
  const element = button(label, "danger", () => {
    if (confirm(question)) request(path, { method: "DELETE" }).catch((error) => alert(error.message));
  });
  element.title = question;
  return element;
}

/**
 * @param {import("./history.js").History["topics"]} topics
 * @param {number} total
 */
export function renderTopics(topics, total) {
  /** @param {(typeof topics)[number]} topic */
  const link = ({ name, policy }) =>
    policy === "latest" ? el("a", { href: `./?${new URLSearchParams({ topic: name })}` }, name) : name;
  /** @param {(typeof topics)[number]} topic */
  const holding = ({ policy, keys, retained }) =>
    policy === "latest" ? plural(keys, "key") : plural(retained, "event");
  const caption = partOf(topics.length, total, "topic") + (topics.length < total ? ", the busiest" : "");
  renderSection("topics", caption, topics, (t) => t.name, [
    { title: "Topic", class: "name", cell: link },
    {
      title: "Policy",
      cell: (t) => el("span", { class: "muted" }, badge(t.policy), t.durable ? " durable" : ""),
    },
    {
      title: "Events a second",
      class: "number",
      cell: (t) => (t.rate.values.length ? formatRate(t.rate.last) : "–"),
    },
    { title: "", class: "chart", cell: (t) => t.rate.sparkline() },
    { title: "Subscribers", class: "number", cell: (t) => formatCount(t.subscribers) },
    { title: "Held publishers", class: "number", cell: (t) => flagged(formatCount(t.held), t.held > 0) },
    { title: "Retains", class: "number", cell: holding },
    { title: "Size", class: "number", cell: (t) => formatBytes(t.retained_bytes) },
  ]);
}

/** @param {{total: number, connections: Connection[]}} reply */
export function renderConnections({ total, connections }) {
  const rows = connections.map((connection) => {
    const [worst, ...others] = connection.subscriptions.toSorted(
      (a, b) => b.lag_ms - a.lag_ms || b.queued - a.queued,
    );
    const topics = worst ? worst.topic + (others.length > 0 ? ` +${others.length}` : "") : "–";
    return {
      ...connection,
      worst,
      topics,
      who: [connection.subject, connection.remote].filter(Boolean).join(" · "),
    };
  });
  /** @param {(typeof rows)[number]} row */
  const disconnect = ({ id, who }) =>
    deleteButton("Disconnect", `Disconnect ${who}?`, `v1/connections/${encodeURIComponent(id)}`);
  renderSection("connections", partOf(rows.length, total, "connection"), rows, (c) => String(c.id), [
    { title: "Client", class: "name", cell: (c) => c.who },
    {
      title: "Lag",
      class: "number",
      cell: (c) => flagged(formatDuration(c.lag_ms), c.lag_ms >= ALARMING_LAG),
    },
    { title: "Slowest topic", class: "name", cell: (c) => c.topics },
    { title: "Policy", cell: ({ worst }) => (worst ? badge(worst.policy) : "") },
    {
      title: "Window in use",
      class: "number",
      cell: ({ worst }) => (worst ? `${formatCount(worst.in_flight)} / ${formatCount(worst.window)}` : ""),
    },
    {
      title: "Queue",
      class: "number",
      cell: ({ worst, queue_bytes }) =>
        worst ? formatCount(worst.queued) + (queue_bytes ? ` · ${formatBytes(queue_bytes)}` : "") : "",
    },
    { title: "", class: "number action", cell: disconnect },
  ]);
}

/** @param {Stats["disconnects"]} disconnects */
export function renderDisconnects(disconnects) {
  const rows = Object.entries(disconnects)
    .filter(([, count]) => count > 0)
    .sort(([, a], [, b]) => b - a);
  const total = rows.reduce((sum, [, count]) => sum + count, 0);
  renderSection(
    "disconnects",
    `${total ? formatCount(total) : "None"} since the start`,
    rows,
    ([cause]) => cause,
    [
      { title: "", cell: ([cause]) => el("code", {}, cause) },
      {
        title: "",
        class: "share",
        cell: ([cause, n]) => bar(n, rows[0][1], DEPARTURES.has(cause) ? "left" : "cut"),
      },
      { title: "", class: "number", cell: ([, count]) => formatCount(count) },
    ],
  );
}

/** @param {Stats["catch_up"]} histogram */
export function renderCatchUp({ count, sum_seconds, buckets }) {
  /** @param {{le: number} | undefined} bucket */
  const bound = (bucket) => formatDuration((bucket?.le ?? 0) * 1000);
  const all = [...buckets, { le: Infinity, count }].map((bucket, i) => ({
    label: i < buckets.length ? `up to ${bound(bucket)}` : `over ${bound(buckets.at(-1))}`,
    count: bucket.count - (buckets[i - 1]?.count ?? 0),
  }));
  const rows = all.filter((row) => row.count > 0);
  const highest = Math.max(...rows.map((row) => row.count));
  const caption = count
    ? `${plural(count, "subscription")}, mean ${formatDuration((sum_seconds / count) * 1000)}`
    : "None yet";
  renderSection("catch-up", caption, rows, (row) => row.label, [
    { title: "", cell: (row) => row.label },
    { title: "", class: "share", cell: (row) => bar(row.count, highest) },
    { title: "", class: "number", cell: (row) => formatCount(row.count) },
  ]);
}

/** @param {string[]} keys */
function keyList(keys) {
  const more = keys.length > NAMED_KEYS ? ` and ${formatCount(keys.length - NAMED_KEYS)} more` : "";
  return keys.slice(0, NAMED_KEYS).join(", ") + more || "–";
}

/** @param {Feed[]} feeds */
export function renderFeeds(feeds) {
  /** @type {Record<string, string | undefined>} */
  const tones = { live: "good", silent: "bad" };
  /** @param {Feed} feed */
  const coverage = ({ covered, not_covered, refused }) =>
    `${formatCount(covered)} / ${formatCount(covered + new Set([...not_covered, ...refused]).size)}`;
  renderSection("feeds", plural(feeds.length, "feed"), feeds, (f) => f.name, [
    { title: "Feed", class: "name", cell: (f) => f.name },
    {
      title: "State",
      cell: (f) => el("span", { class: "state", "data-tone": tones[f.state] ?? "" }, f.state),
    },
    { title: "Topic", cell: (f) => f.topic },
    { title: "Covered", class: "number", cell: coverage },
    { title: "Not covered", class: "name", cell: (f) => keyList(f.not_covered) },
    { title: "Refused", class: "name", cell: (f) => keyList(f.refused) },
    {
      title: "Last success",
      cell: (f) => (f.last_success ? `${formatAge(now() - f.last_success)} ago` : "never"),
    },
    {
      title: "Last error",
      class: "prose",
      cell: (f) => el("span", { class: f.state === "live" ? "muted" : "" }, f.last_error || "–"),
    },
  ]);
}

/** @param {Consumer[]} consumers */
export function renderConsumers(consumers) {
  find("#consumers").hidden = consumers.length === 0;
  const rows = consumers.toSorted((a, b) => b.lag - a.lag).slice(0, LISTED_CONSUMERS);
  /** @param {Consumer} consumer */
  const path = ({ topic, name, subject }) =>
    `v1/consumers/${encodeURIComponent(topic)}/${encodeURIComponent(name)}?${new URLSearchParams({ subject })}`;
  renderSection("consumers", partOf(rows.length, consumers.length, "consumer"), rows, path, [
    { title: "Name", class: "name", cell: (c) => c.name },
    { title: "Owner", class: "name", cell: (c) => c.subject || "–" },
    { title: "Topic", class: "name", cell: (c) => c.topic },
    { title: "Position", class: "number", cell: (c) => formatCount(c.seq) },
    { title: "Events behind", class: "number", cell: (c) => formatCount(c.lag) },
    {
      title: "",
      class: "number action",
      cell: (c) => deleteButton("Delete", `Forget the position of ${c.name}?`, path(c)),
    },
  ]);
}

/** @param {Error} error */
export function renderConsumersFailure(error) {
  find("#consumers").hidden = false;
  renderSection("consumers", `Cannot be listed: ${error.message}`, [], String, []);
}
