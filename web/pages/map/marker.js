import { clamp, latToY, lonToX } from "./camera.js";

/** How many past positions a trail holds. */
export const TRAIL_LENGTH = 8;

/** A glide lasts as long as the wait for its fix did, within these bounds. */
const SHORTEST_GLIDE = 100;
const LONGEST_GLIDE = 2000;

/** @typedef {readonly [lon: number, lat: number, heading?: number]} At */

const stillness = matchMedia("(prefers-reduced-motion: reduce)");

/** A record on the map. It glides to each new fix, and is never drawn ahead of the data. */
export class Marker {
  /** Where it is drawn. */
  x;
  y;
  /** @type {number | undefined} Degrees clockwise from north. */
  heading;
  /** An index into the palette. */
  color = 0;
  /** @type {number[]} Past positions as x, y pairs, oldest first. */
  trail = [];

  #fromX;
  #fromY;
  #toX;
  #toY;
  #fixedAt;
  #duration = 0;

  /**
   * @param {string} key
   * @param {At} at
   * @param {number} time
   */
  constructor(key, [lon, lat, heading], time) {
    this.key = key;
    this.x = this.#fromX = this.#toX = lonToX(lon);
    this.y = this.#fromY = this.#toY = latToY(lat);
    this.heading = heading;
    this.#fixedAt = time;
  }

  /**
   * @param {At} at
   * @param {number} time
   */
  moveTo([lon, lat, heading], time) {
    const x = lonToX(lon);
    const y = latToY(lat);
    const dx = x - this.#toX;
    const dy = y - this.#toY;
    if (dx === 0 && dy === 0) {
      this.heading = heading ?? this.heading;
      return;
    }
    this.heading = heading ?? (Math.atan2(dx, -dy) * 180) / Math.PI;
    this.advance(time);
    const crossedDateLine = Math.abs(dx) > 0.5;
    if (crossedDateLine) this.trail.length = 0;
    else this.#extendTrail();
    this.#fromX = this.x;
    this.#fromY = this.y;
    this.#toX = x;
    this.#toY = y;
    const jumps = crossedDateLine || stillness.matches;
    this.#duration = jumps ? 0 : clamp(time - this.#fixedAt, SHORTEST_GLIDE, LONGEST_GLIDE);
    this.#fixedAt = time;
  }

  /**
   * Puts the marker where it belongs at this time, and reports whether it has further to go.
   *
   * @param {number} time
   */
  advance(time) {
    const progress = this.#duration ? clamp((time - this.#fixedAt) / this.#duration, 0, 1) : 1;
    this.x = this.#fromX + (this.#toX - this.#fromX) * progress;
    this.y = this.#fromY + (this.#toY - this.#fromY) * progress;
    return progress < 1;
  }

  #extendTrail() {
    const { trail } = this;
    if (trail.length === 2 * TRAIL_LENGTH) trail.copyWithin(0, 2).length -= 2;
    trail.push(this.x, this.y);
  }
}
