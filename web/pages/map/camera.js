// Web Mercator. A point of the world runs from (0, 0) in the north-west to (1, 1) in the south-east.

export const TILE_SIZE = 256;

const MIN_ZOOM = 0;
const MAX_ZOOM = 20;
const CLOSEST_FIT = 16;
const FIT_MARGIN = 36;
const MAX_LATITUDE = 85.0511;
const EQUATOR_METRES = 40_075_017;

/** @type {(value: number, least: number, most: number) => number} */
export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/** @param {number} lon */
export const lonToX = (lon) => lon / 360 + 0.5;

/** @param {number} x */
export const xToLon = (x) => (x - 0.5) * 360;

/** @param {number} lat */
export const latToY = (lat) =>
  0.5 - Math.asinh(Math.tan((clamp(lat, -MAX_LATITUDE, MAX_LATITUDE) * Math.PI) / 180)) / (2 * Math.PI);

/** @param {number} y */
export const yToLat = (y) => (Math.atan(Math.sinh((0.5 - y) * 2 * Math.PI)) * 180) / Math.PI;

/** The part of the world on screen. Screen coordinates are CSS pixels from the top left. */
export class Camera {
  x = 0.5;
  y = 0.5;
  zoom = 2;
  width = 0;
  height = 0;

  /** Pixels across the whole world. */
  get scale() {
    return TILE_SIZE * 2 ** this.zoom;
  }

  get left() {
    return this.x - this.width / 2 / this.scale;
  }

  get top() {
    return this.y - this.height / 2 / this.scale;
  }

  get metresPerPixel() {
    return (EQUATOR_METRES * Math.cos((yToLat(this.y) * Math.PI) / 180)) / this.scale;
  }

  /**
   * Drags the world by so many pixels.
   *
   * @param {number} dx
   * @param {number} dy
   */
  pan(dx, dy) {
    this.x = clamp(this.x - dx / this.scale, 0, 1);
    this.y = clamp(this.y - dy / this.scale, 0, 1);
  }

  /**
   * Zooms by so many levels, keeping what is at the screen point in place.
   *
   * @param {number} levels
   */
  zoomBy(levels, atX = this.width / 2, atY = this.height / 2) {
    const before = this.scale;
    this.zoom = clamp(this.zoom + levels, MIN_ZOOM, MAX_ZOOM);
    const growth = this.scale / before - 1;
    this.pan((this.width / 2 - atX) * growth, (this.height / 2 - atY) * growth);
  }

  /** @param {Iterable<{x: number, y: number}>} points */
  fit(points) {
    let [left, top, right, bottom] = [Infinity, Infinity, -Infinity, -Infinity];
    for (const { x, y } of points) {
      left = Math.min(left, x);
      right = Math.max(right, x);
      top = Math.min(top, y);
      bottom = Math.max(bottom, y);
    }
    if (left > right) return;
    /** @type {(pixels: number, extent: number) => number} */
    const scaleFor = (pixels, extent) => Math.max(1, pixels - 2 * FIT_MARGIN) / extent;
    const scale = Math.min(scaleFor(this.width, right - left), scaleFor(this.height, bottom - top));
    this.zoom = clamp(Math.log2(scale / TILE_SIZE), MIN_ZOOM, CLOSEST_FIT);
    this.x = (left + right) / 2;
    this.y = (top + bottom) / 2;
  }
}
