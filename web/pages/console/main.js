// The console: polls the operators' routes, so that watching the gateway adds no socket to it.

import { credential, isDenial, request } from "../api.js";
import { find, setText } from "../dom.js";
import { formatCount, formatDuration, formatRate } from "../format.js";
import { askToSignIn, showBanner, startPage } from "../shell.js";
import { History } from "./history.js";
import * as sections from "./sections.js";

const POLL_INTERVAL = 1000;
const LONGEST_PAUSE = 15_000;
const LISTED_CONNECTIONS = 10;

const trends = new History();
/** @type {Promise<void> | undefined} */
let listingConsumers;

await startPage("Console");
poll();

async function poll() {
  const started = performance.now();
  try {
    if (!document.hidden) await refresh();
  } catch (error) {
    const detail = error instanceof Error ? error.message : String(error);
    trends.interrupt();
    if (isDenial(error)) {
      const dialog = askToSignIn(
        "API key",
        credential
          ? `That did not open the console: ${detail}`
          : "The console is for the gateway's operators.",
      );
      dialog.onclose = () =>
        setTrouble({ title: "The console needs the API key.", detail: "Reload the page to sign in." });
      return;
    }
    setTrouble({ title: "Not live: the gateway does not answer.", detail });
  }
  // A gateway with very many topics takes longer to list them, and is asked less often.
  const pause = Math.min(LONGEST_PAUSE, 5 * (performance.now() - started));
  setTimeout(poll, Math.max(POLL_INTERVAL, pause));
}

async function refresh() {
  const [{ topics }, connections, stats, { feeds }] = await Promise.all([
    request("v1/topics"),
    request(`v1/connections?limit=${LISTED_CONNECTIONS}`),
    request("v1/stats"),
    request("v1/feeds"),
  ]);
  trends.add(topics, stats, connections.connections[0]?.lag_ms ?? 0);
  renderTrend("connections", formatCount);
  renderTrend("rate", formatRate);
  renderTrend("lag", formatDuration);
  renderTrend("cuts", formatCount);
  sections.renderTopics(trends.topics, topics.length);
  sections.renderConnections(connections);
  sections.renderDisconnects(stats.disconnects);
  sections.renderCatchUp(stats.catch_up);
  sections.renderFeeds(feeds);
  setTrouble();
  listingConsumers ??= refreshConsumers().finally(() => (listingConsumers = undefined));
}

/** This needs the store, and the rest of the page must not wait for a store that is down. */
async function refreshConsumers() {
  try {
    sections.renderConsumers((await request("v1/consumers")).consumers);
  } catch (error) {
    sections.renderConsumersFailure(/** @type {Error} */ (error));
  }
}

/**
 * @param {"connections" | "rate" | "lag" | "cuts"} name
 * @param {(value: number) => string} format
 */
function renderTrend(name, format) {
  const trend = trends[name];
  const card = find(`#trend-${name}`);
  setText(find("dd", HTMLElement, card), trend.values.length > 0 ? format(trend.last) : "–");
  card.querySelector("svg")?.remove();
  card.append(trend.sparkline());
}

/** @param {Parameters<typeof showBanner>[0]} [trouble] */
function setTrouble(trouble) {
  showBanner(trouble);
  find("main").classList.toggle("stale", Boolean(trouble));
}
