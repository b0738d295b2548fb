// Finding where a record is.

/** @typedef {{lat: number, lon: number, heading?: number}} Fix */
/** @typedef {{lat: string, lon: string, heading?: string}} PositionPaths */

const LAT = ["lat", "latitude"];
const LON = ["lon", "lng", "long", "longitude"];
const HEADING = ["heading", "bearing", "course", "track", "true_track", "cog"];

/** Members that hold a record's own position. An `origin` or `destination` is somewhere else. */
const HOLDERS = [
  "geometry",
  "position",
  "location",
  "coordinates",
  "coords",
  "pos",
  "loc",
  "geo",
  "gps",
  "vehicle",
  "properties",
];
const MAX_DEPTH = 2;

const [latNames, lonNames, headingNames, holderNames] = [LAT, LON, HEADING, HOLDERS].map((names) =>
  names.flatMap((name) => [name, name[0].toUpperCase() + name.slice(1), name.toUpperCase()]),
);

/**
 * Returns a function that finds a record's position: at the given paths, or else in the usual places.
 *
 * @param {PositionPaths | null} [paths]
 * @returns {(record: unknown) => Fix | undefined}
 */
export function locator(paths) {
  if (!paths?.lat) return (record) => search(record, 0);
  const [lat, lon, heading] = [paths.lat, paths.lon, paths.heading].map(reader);
  return (record) => toFix(lat(record), lon(record), heading(record));
}

/**
 * @param {string} [path] Dotted, with numbers for array positions.
 * @returns {(record: any) => number | undefined}
 */
function reader(path) {
  if (!path) return () => undefined;
  const steps = path.split(/(?<!\\)\./).map((step) => step.replaceAll("\\.", "."));
  return (record) => toNumber(steps.reduce((value, step) => value?.[step], record));
}

/**
 * @param {any} value
 * @param {number} depth
 * @returns {Fix | undefined}
 */
function search(value, depth) {
  if (typeof value !== "object" || value === null) return;
  let fix = toFix(named(value, latNames), named(value, lonNames)) ?? fromGeometry(value);
  for (let i = 0; !fix && depth < MAX_DEPTH && i < holderNames.length; i++) {
    fix = search(value[holderNames[i]], depth + 1);
  }
  if (fix) fix.heading ??= named(value, headingNames) ?? named(value.properties, headingNames);
  return fix;
}

/**
 * Places a GeoJSON geometry at the middle of its extent.
 *
 * @param {{type?: unknown, coordinates?: unknown}} geometry
 */
function fromGeometry({ type, coordinates }) {
  if (typeof type !== "string" || !Array.isArray(coordinates)) return;
  let points = [coordinates];
  while (Array.isArray(points[0]?.[0])) points = points.flat();
  const [lons, lats] = [0, 1].map((axis) => points.map((point) => toNumber(point?.[axis]) ?? NaN));
  const plain = extent(lons);
  if (plain.span > 180) {
    // A shape that is far narrower when measured across the antimeridian lies across it.
    const { middle, span } = extent(lons.map((lon) => (lon < 0 ? lon + 360 : lon)));
    if (span < plain.span / 2) return toFix(extent(lats).middle, middle > 180 ? middle - 360 : middle);
  }
  return toFix(extent(lats).middle, plain.middle);
}

/** @param {number[]} values */
function extent(values) {
  const least = values.reduce((a, b) => Math.min(a, b), Infinity);
  const most = values.reduce((a, b) => Math.max(a, b), -Infinity);
  return { middle: (least + most) / 2, span: most - least };
}

/**
 * @param {any} object
 * @param {string[]} names
 */
function named(object, names) {
  for (const name of names) {
    const number = toNumber(object?.[name]);
    if (number !== undefined) return number;
  }
}

/**
 * Accepts numbers written as text, as CSV gives them. Blank text and null are no number.
 *
 * @param {unknown} value
 */
function toNumber(value) {
  const number = typeof value === "string" && value.trim() ? Number(value) : value;
  return typeof number === "number" && Number.isFinite(number) ? number : undefined;
}

/**
 * Trackers report (0, 0) when they have no fix, so that counts as no position.
 *
 * @returns {Fix | undefined}
 */
function toFix(lat = NaN, lon = NaN, /** @type {number | undefined} */ heading = undefined) {
  if (Math.abs(lat) <= 90 && Math.abs(lon) <= 180 && (lat || lon)) return { lat, lon, heading };
}
