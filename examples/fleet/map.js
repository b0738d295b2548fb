// A customer's map. It asks for what is on screen, and its token decides whose vans those are.

import * as L from "leaflet";
import { connect } from "spillway-client";

// For streets, add L.tileLayer(...) with a tile server that you may use.
const map = L.map("map").setView([47.38, 8.54], 12);
const statusLine = /** @type {HTMLElement} */ (document.getElementById("status"));
/** @type {Map<string, L.CircleMarker>} */
const markers = new Map();

const gateway = connect(undefined, {
  async token({ signal }) {
    const reply = await fetch(`token${location.search}`, { signal });
    if (!reply.ok) throw new Error("no such customer");
    return reply.text();
  },
  onStatus: ({ error }) => error && (statusLine.textContent = error.message),
});

const vans = gateway.latest("fleet", {
  view: onScreen(),
  locate: true,
  onChange: ({ changed, removed }) => [...changed, ...removed].forEach(draw),
  onStatus: ({ state, error }) => (statusLine.textContent = error?.message ?? state),
});
map.on("moveend", () => vans.setView(onScreen()));

/** The screen and a margin, so that a short pan shows vans that are already there. */
function onScreen() {
  const bounds = map.getBounds().pad(0.25);
  /** @type {(degrees: number, limit: number) => number} */
  const within = (degrees, limit) => Math.max(-limit, Math.min(degrees, limit));
  const [west, east] = [bounds.getWest(), bounds.getEast()].map((lon) => within(lon, 180));
  const [south, north] = [bounds.getSouth(), bounds.getNorth()].map((lat) => within(lat, 90));
  return { bbox: [west, south, east, north] };
}

/** @param {string} key */
function draw(key) {
  const at = vans.at(key);
  if (!at) {
    markers.get(key)?.remove();
    markers.delete(key);
  } else if (!markers.get(key)?.setLatLng([at[1], at[0]])) {
    // Leaflet reads a string as HTML, so the key goes in as an element's text.
    const label = Object.assign(document.createElement("span"), { textContent: key });
    markers.set(
      key,
      L.circleMarker([at[1], at[0]], { radius: 5 }).bindTooltip(label, { permanent: true }).addTo(map),
    );
  }
}
