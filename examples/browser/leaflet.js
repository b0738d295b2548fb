// A `latest` topic on a Leaflet map: one marker a key, moved and removed as the topic changes.

import * as L from "leaflet";
import { connect } from "spillway-client";

// For streets, add L.tileLayer(...) with a tile server that you may use.
const map = L.map("map").fitWorld();
const statusLine = /** @type {HTMLElement} */ (document.getElementById("status"));

/** @type {Map<string, L.CircleMarker>} */
const markers = new Map();

/** @type {import("spillway-client").LiveMap<{lat?: number, lon?: number}>} */
const fleet = connect().latest("fleet", {
  onChange({ changed, removed }) {
    const wasEmpty = markers.size === 0;
    for (const key of [...changed, ...removed]) update(key);
    if (wasEmpty && markers.size > 0) map.fitBounds(L.featureGroup([...markers.values()]).getBounds());
  },
  onStatus({ state, feed, error }) {
    statusLine.textContent = error?.message ?? (feed === "silent" ? "the feed is silent" : state);
  },
});

/** @param {string} key */
function update(key) {
  const { lat, lon } = fleet.get(key) ?? {};
  const marker = markers.get(key);
  if (typeof lat !== "number" || typeof lon !== "number") {
    marker?.remove();
    markers.delete(key);
  } else if (marker) {
    marker.setLatLng([lat, lon]);
  } else {
    // Leaflet reads a string as HTML, so the key goes in as an element's text.
    const label = Object.assign(document.createElement("span"), { textContent: key });
    markers.set(key, L.circleMarker([lat, lon], { radius: 5 }).bindTooltip(label).addTo(map));
  }
}
