// A `latest` topic on a Leaflet map: one marker a key, moved and removed as the topic changes.

import * as L from "leaflet";
import { connect } from "spillway-client";

// For streets, add L.tileLayer(...) with a tile server that you may use.
const map = L.map("map").fitWorld();
const statusLine = /** @type {HTMLElement} */ (document.getElementById("status"));

/** @type {Map<string, L.CircleMarker>} */
const markers = new Map();
let fitted = false;

const fleet = connect().latest("fleet", {
  locate: true,
  onChange({ changed, removed }) {
    for (const key of [...changed, ...removed]) update(key);
    fitOnce();
  },
  onStatus({ state, feed, error }) {
    statusLine.textContent = error?.message ?? (feed === "silent" ? "the feed is silent" : state);
    fitOnce();
  },
});

/** A snapshot comes in several batches, and is whole once the map is live. */
function fitOnce() {
  if (fitted || fleet.status.state !== "live" || markers.size === 0) return;
  fitted = true;
  map.fitBounds(L.featureGroup([...markers.values()]).getBounds(), { padding: [20, 20], animate: false });
}

/** @param {string} key */
function update(key) {
  const [lon, lat] = fleet.at(key) ?? [];
  const marker = markers.get(key);
  if (lat === undefined || lon === undefined) {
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
