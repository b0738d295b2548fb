// The map page: one `latest` topic, as markers and as a table.

import { isDenial, openSocket, request } from "../api.js";
import { find } from "../dom.js";
import { askToSignIn, startPage } from "../shell.js";
import { renderHealth } from "./health.js";
import { MapView } from "./map-view.js";
import { locator } from "./position.js";
import { renderPanel, UnplacedTable } from "./records.js";
import { Search } from "./search.js";
import { colorOf } from "./theme.js";
import { chooseTopic, showNoRecords } from "./topics.js";

/** Text is refreshed on its own clock, so that its cost does not follow the rate of events. */
const TEXT_INTERVAL = 250;
const INFO_RETRY = 2000;
/** A snapshot arrives in growing batches. Showing each would make the map jump, and slow the rest. */
const SNAPSHOT_INTERVAL = 1000;

const settings = await startPage("Map");
const view = new MapView(settings, (key) => select(key));
if (settings.demo) import("../../demo/guide.js");

const topic = await chooseTopic();
let locate = locator();
await readPositionRule();

const gateway = openSocket({ onStatus: renderText });
const records = gateway.latest(topic, { onChange: apply, onStatus: topicStatusChanged });
const table = new UnplacedTable(records, select);
const search = new Search(records, {
  onInput: renderText,
  onPick(key) {
    view.centerOn(key);
    select(key);
  },
});
let keysChanged = false;
let shown = { at: performance.now(), markers: 0 };

records.closed.catch((error) => isDenial(error) && askToSignIn("Token or API key", error.message));
find("#record-close").onclick = () => select(undefined);
addEventListener("keydown", (event) => event.key === "Escape" && select(undefined));
setInterval(() => document.hidden || renderText(), TEXT_INTERVAL);

/** Asks where this topic keeps its coordinates. A refusal is left for the subscription to report. */
async function readPositionRule() {
  try {
    locate = locator((await request(`v1/topics/${encodeURIComponent(topic)}/info`)).position);
    return true;
  } catch (error) {
    return isDenial(error);
  }
}

/** A gateway that has restarted may have another rule, so each subscription asks again. */
async function topicStatusChanged() {
  renderText();
  if (records.status.state !== "syncing") return showMarkers();
  while (!(await readPositionRule()) && gateway.status.state === "open") {
    await new Promise((resolve) => setTimeout(resolve, INFO_RETRY));
  }
  apply({ changed: [...records.keys()], removed: [], left: [] });
}

/** @param {import("../../client.js").Change} change */
function apply({ changed, removed }) {
  const { layer } = view;
  const time = performance.now();
  for (const key of [...changed, ...removed]) {
    const record = records.get(key);
    const fix = locate(record);
    if (fix) layer.place(key, fix, colorOf(record), time);
    else layer.markers.delete(key);
    table.list(key, !fix && records.has(key));
  }
  keysChanged = true;
  showMarkers();
}

function showMarkers() {
  const next = { at: performance.now(), markers: view.layer.markers.size };
  if (records.status.state === "syncing" && next.at - shown.at < SNAPSHOT_INTERVAL) return;
  // Refit while the topic is filling up, but not for the odd vehicle that joins later.
  if (next.markers > shown.markers * 1.02) view.keepFitted();
  shown = next;
  view.redraw();
}

/** @param {string | undefined} key */
function select(key) {
  view.layer.selected = key;
  view.redraw();
  renderText();
}

function renderText() {
  if (keysChanged) search.update();
  keysChanged = false;
  if (view.layer.highlighted !== search.matches) view.redraw();
  view.layer.highlighted = search.matches;
  renderHealth(gateway.status, records);
  renderPanel(records, view.layer.selected);
  table.render(search.matches);
  if (records.size === 0 && records.status.state === "live" && !records.status.feed) showNoRecords(topic);
  else find("#empty").hidden = true;
}
