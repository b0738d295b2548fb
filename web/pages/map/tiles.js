import { clamp } from "./camera.js";

/** @import { Camera } from "./camera.js" */
/** @import { Theme } from "./theme.js" */

const DEEPEST_LEVEL = 19;
const CACHED_TILES = 400;

/** Street tiles from a URL template. A tile that is missing leaves what is beneath it showing. */
export class Tiles {
  #template;
  #onLoad;
  /** @type {Map<string, HTMLImageElement>} Least recently drawn first. */
  #cache = new Map();

  /**
   * @param {string} template
   * @param {() => void} onLoad
   */
  constructor(template, onLoad) {
    this.#template = template;
    this.#onLoad = onLoad;
  }

  /**
   * @param {CanvasRenderingContext2D} pen Unscaled, so that tiles meet on whole device pixels.
   * @param {Camera} camera
   * @param {Theme} theme
   */
  draw(pen, { left, top, width, height, scale, zoom }, theme) {
    const z = clamp(Math.round(zoom), 0, DEEPEST_LEVEL);
    const across = 2 ** z;
    /** @type {(tile: number, origin: number) => number} */
    const edge = (tile, origin) => Math.round((tile / across - origin) * scale * devicePixelRatio);
    /** @param {number} position */
    const tileAt = (position) => clamp(Math.floor(position * across), 0, across - 1);
    for (let y = tileAt(top); y <= tileAt(top + height / scale); y++) {
      for (let x = tileAt(left); x <= tileAt(left + width / scale); x++) {
        const [dx, dy] = [edge(x, left), edge(y, top)];
        /** @type {Box} */
        const box = [dx, dy, edge(x + 1, left) - dx, edge(y + 1, top) - dy];
        this.#request(z, x, y);
        if (this.#drawBest(pen, z, x, y, box) && theme.dark) darken(pen, box, theme);
      }
    }
  }

  /**
   * Draws the tile or, until it has loaded, its part of the nearest one above it.
   *
   * @param {CanvasRenderingContext2D} pen
   * @param {number} z
   * @param {number} x
   * @param {number} y
   * @param {Box} box
   */
  #drawBest(pen, z, x, y, box) {
    for (let up = 0; up <= z; up++) {
      const image = this.#cache.get(`${z - up}/${x >> up}/${y >> up}`);
      if (!image?.complete || !image.naturalWidth) continue;
      const parts = 2 ** up;
      const size = image.naturalWidth / parts;
      pen.drawImage(image, (x % parts) * size, (y % parts) * size, size, size, ...box);
      return true;
    }
    return false;
  }

  /**
   * @param {number} z
   * @param {number} x
   * @param {number} y
   */
  #request(z, x, y) {
    const name = `${z}/${x}/${y}`;
    let image = this.#cache.get(name);
    if (!image) {
      /** @type {Record<string, string | number>} */
      const values = { z, x, y, s: "abc"[(x + y) % 3], r: devicePixelRatio > 1 ? "@2x" : "" };
      image = new Image();
      image.onload = this.#onLoad;
      image.src = this.#template.replace(/\{([zxysr])\}/g, (_, letter) => String(values[letter]));
    }
    this.#cache.delete(name);
    this.#cache.set(name, image);
    const [oldest] = this.#cache.keys();
    if (this.#cache.size > CACHED_TILES) this.#cache.delete(oldest);
  }
}

/** @typedef {[x: number, y: number, width: number, height: number]} Box */

/**
 * Dims a tile for the dark scheme: inverted, then given the ground's hue.
 *
 * @param {CanvasRenderingContext2D} pen
 * @param {Box} box
 * @param {Theme} theme
 */
function darken(pen, box, theme) {
  pen.globalCompositeOperation = "difference";
  pen.fillStyle = "#fff";
  pen.fillRect(...box);
  pen.globalCompositeOperation = "color";
  pen.fillStyle = theme.ground;
  pen.fillRect(...box);
  pen.globalCompositeOperation = "source-over";
}
