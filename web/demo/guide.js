// The demo's panel beside the map: what the visitor is seeing, the switch that breaks it, and what
// a view saves.

import { openSocket, pause, request, root } from "../pages/api.js";
import { el, find, setText } from "../pages/dom.js";
import { formatBytes } from "../pages/format.js";

const UPSTREAM = "demo/api/upstream";
const INTERVAL = 1000;
/** Each rate is the mean of this many intervals. */
const RATE_INTERVALS = 4;

const POLICIES = {
  wait: "Hold the publisher until the reader catches up. For payments and jobs.",
  latest: "Skip to the newest value of each key. For positions and prices, as on this map.",
  disconnect: "Cut the reader off, and let it resume from the log. For chat and notifications.",
};

/**
 * @param {string} topic
 * @param {() => number} received How much text the map has been sent so far.
 */
export function showGuide(topic, received) {
  const essential = { class: "essential" };
  const guide = el(
    "aside",
    { id: "guide", "aria-label": "About this demo" },
    el("h2", {}, "A fleet from a polled API"),
    el(
      "p",
      essential,
      "The gateway polls a simulated bus operator once a second, and sends this page only what changed.",
    ),
    el("label", essential, upstreamSwitch(), "Break the upstream"),
    el("h2", {}, "Only what you look at"),
    el("p", {}, "Zoom in or filter, and compare with a second socket that reads it all."),
    savings(topic, received),
    el("h2", {}, "When a reader is slow"),
    ...Object.entries(POLICIES).map(([policy, text]) =>
      el("p", {}, el("span", { class: "policy", "data-policy": policy }, policy), text),
    ),
    el(
      "a",
      { class: "button primary", href: new URL("demo/slow-reader", root).href },
      "Compare the policies",
    ),
  );
  const styles = el("link", { rel: "stylesheet", href: new URL("guide.css", import.meta.url).href });
  styles.onload = () => find("#content").append(guide);
  document.head.append(styles);
}

/** Another tab or a restart can change the switch too, so it is read again and again. */
function upstreamSwitch() {
  const toggle = el("input", { id: "break", type: "checkbox", role: "switch" });
  /** @type {Promise<unknown>} The visitor's newest change. */
  let change = Promise.resolve();
  toggle.onchange = () => {
    const body = JSON.stringify({ broken: toggle.checked });
    change = change.then(() => request(UPSTREAM, { method: "PUT", body })).catch(() => {}); // the next reading undoes it
  };
  (async () => {
    for (; ; await pause(INTERVAL)) {
      const before = change;
      await before;
      const reading = await request(UPSTREAM).catch(() => undefined); // the banner tells of an outage
      if (reading && change === before) toggle.checked = reading.broken;
    }
  })();
  return toggle;
}

/**
 * Measures what the map is sent against what a reader without a view is, before compression.
 * The demo's text is ASCII, so a character is a byte.
 *
 * @param {string} topic
 * @param {() => number} received
 */
function savings(topic, received) {
  let everything = 0;
  const parse = (/** @type {string} */ text) => {
    everything += text.length;
    return JSON.parse(text);
  };
  openSocket({ parse })
    .latest(topic, { locate: true })
    .closed.catch(() => {}); // the map reports the same refusal

  const list = el("dl", { id: "savings", class: "essential" });
  const [map, all, saved] = ["This map", "Everything", "Saved"].map((title) => {
    const value = el("dd", {}, "–");
    list.append(el("div", {}, el("dt", {}, title), value));
    return value;
  });
  /** @type {{time: number, map: number, all: number}[]} */
  let totals = [];
  setInterval(() => {
    const last = { time: performance.now(), map: received(), all: everything };
    totals = [...totals.slice(-RATE_INTERVALS), last];
    const [first] = totals;
    if (first === last) return;
    /** @param {"map" | "all"} reader */
    const rate = (reader) => (1000 * (last[reader] - first[reader])) / (last.time - first.time);
    setText(map, `${formatBytes(Math.round(rate("map")))}/s`);
    setText(all, `${formatBytes(Math.round(rate("all")))}/s`);
    setText(
      saved,
      rate("map") < rate("all") ? `${Math.round(100 * (1 - rate("map") / rate("all")))}%` : "nothing",
    );
  }, INTERVAL);
  return list;
}
