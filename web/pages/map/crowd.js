/** @import { Sprites } from "./sprites.js" */

/**
 * Draws thousands of markers by writing their pixels itself. A canvas spends microseconds on each
 * `drawImage`, however small, which without a GPU is several frames for 10,000. The price is that
 * these markers move in whole pixels.
 */
export class Crowd {
  #image;
  #pixels;
  /** @type {Int32Array[]} For each look, pairs of an offset into the image and a colour. */
  #dots = [];

  /**
   * @param {Sprites} sprites
   * @param {{width: number, height: number}} canvas
   */
  constructor(sprites, { width, height }) {
    this.sprites = sprites;
    // With a border of one cell, a marker at the edge needs no clipping.
    this.#image = new ImageData(width + 2 * sprites.cell, height + 2 * sprites.cell);
    this.#pixels = new Int32Array(this.#image.data.buffer);
  }

  /** @param {{width: number, height: number}} canvas */
  fits({ width, height }) {
    const border = 2 * this.sprites.cell;
    return this.#image.width === width + border && this.#image.height === height + border;
  }

  /**
   * Adds a marker centred on a point, in device pixels.
   *
   * @param {number} look
   * @param {number} x
   * @param {number} y
   * @param {number} opacity
   */
  stamp(look, x, y, opacity) {
    const { cell } = this.sprites;
    const { width, height } = this.#image;
    const left = Math.round(x + cell / 2);
    const top = Math.round(y + cell / 2);
    if (left < 0 || top < 0 || left + cell > width || top + cell > height) return;
    const pixels = this.#pixels;
    const dots = (this.#dots[look] ??= this.#listDots(look));
    const corner = top * width + left;
    for (let i = 0; i < dots.length; i += 2) {
      const at = corner + dots[i];
      pixels[at] = blend(pixels[at], dots[i + 1], ((dots[i + 1] >>> 24) * opacity) | 0);
    }
  }

  /**
   * Replaces the canvas with what has been stamped, and starts afresh.
   *
   * @param {CanvasRenderingContext2D} pen
   */
  paint(pen) {
    pen.putImageData(this.#image, -this.sprites.cell, -this.sprites.cell);
    this.#pixels.fill(0);
  }

  /** @param {number} look */
  #listDots(look) {
    const dots = [...this.sprites.dots(look)];
    return Int32Array.from(dots.flatMap(({ x, y, color }) => [y * this.#image.width + x, color]));
  }
}

/**
 * Lays a colour over a pixel. Both have alpha in the top byte, and red and blue are mixed at once.
 *
 * @param {number} under
 * @param {number} over
 * @param {number} alpha From 0 to 255, in place of the colour's own.
 */
function blend(under, over, alpha) {
  if (under === 0 || alpha === 255) return (alpha << 24) | (over & 0xffffff);
  const rest = 256 - alpha;
  const redBlue = (Math.imul(over & 0xff00ff, alpha) + Math.imul(under & 0xff00ff, rest)) >>> 8;
  const green = ((over & 0xff00) * alpha + (under & 0xff00) * rest) >>> 8;
  return (Math.max(alpha, under >>> 24) << 24) | (green & 0xff00) | (redBlue & 0xff00ff);
}
