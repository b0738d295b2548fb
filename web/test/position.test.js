import assert from "node:assert/strict";
import { test } from "node:test";
import { Camera, latToY, lonToX, yToLat } from "../pages/map/camera.js";
import { locator } from "../pages/map/position.js";

const point = { type: "Point", coordinates: [2, 1, 300] };
const here = { lat: 1, lon: 2, heading: undefined };

test("coordinates are found in the usual places", () => {
  const records = [
    { lat: 1, lon: 2 },
    { lat: 1, lng: 2 },
    { Latitude: "1.0", Longitude: " 2" },
    { LAT: 1, LONG: 2 },
    { location: { latitude: 1, longitude: 2 } },
    { vehicle: { position: { latitude: 1, longitude: 2 } } },
    point,
    { type: "Feature", geometry: point, properties: null },
    {
      geometry: {
        type: "Polygon",
        coordinates: [
          [
            [1, 0],
            [3, 0],
            [3, 2],
            [1, 0],
          ],
        ],
      },
    },
  ];
  for (const record of records) assert.deepEqual(locator()(record), here, JSON.stringify(record));
});

test("a heading is found beside the coordinates or above them", () => {
  assert.equal(locator()({ lat: 1, lon: 2, bearing: 0 }).heading, 0);
  assert.equal(locator()({ position: here, track: "90" }).heading, 90);
  assert.equal(locator()({ geometry: point, properties: { course: 45 } }).heading, 45);
});

test("nothing doubtful is put on the map", () => {
  const records = [
    null,
    "text",
    [1, 2],
    { lat: 1 },
    { lat: null, lon: null },
    { lat: "", lon: 2 },
    { lat: true, lon: 2 },
    { lat: 0, lon: 0 },
    { lat: 91, lon: 181 },
    { destination: here },
    { coordinates: [1, 2] },
    { type: "Point", coordinates: [] },
    { type: "LineString", coordinates: [[1, 2], null] },
  ];
  for (const record of records) assert.equal(locator()(record), undefined, JSON.stringify(record));
});

test("a rule's paths replace the search", () => {
  assert.deepEqual(locator({ lat: "2", lon: "1", heading: "3" })(["id", 2, 1, 90]), { ...here, heading: 90 });
  const nested = locator({ lat: "at.0.y", lon: "at.0.x" });
  assert.deepEqual(nested({ at: [{ x: 2, y: 1 }], lat: 50, lon: 50 }), here);
  assert.equal(nested({ lat: 50, lon: 50 }), undefined);
});

test("the projection is Web Mercator", () => {
  // Central London lies in tile 511, 340 of level 10.
  assert.deepEqual(
    [lonToX(-0.1276), latToY(51.5072)].map((v) => Math.floor(v * 1024)),
    [511, 340],
  );
  assert.ok(Math.abs(yToLat(latToY(-33.9)) + 33.9) < 1e-9);
});

test("zooming keeps the point under the pointer in place", () => {
  const camera = Object.assign(new Camera(), { width: 800, height: 600, zoom: 10 });
  const under = () =>
    [camera.left + 100 / camera.scale, camera.top + 500 / camera.scale].map((v) => v.toFixed(12));
  const before = under();
  camera.zoomBy(1.7, 100, 500);
  assert.deepEqual(under(), before);
});

test("a geometry across the antimeridian stays beside it", () => {
  const middle = (...lons) =>
    locator()({ type: "LineString", coordinates: lons.map((lon) => [lon, -17]) }).lon;
  assert.deepEqual([middle(177, -179), middle(179, 180, -180, -177), middle(-100, 120)], [179, -179, 10]);
});
