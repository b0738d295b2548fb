import { clamp } from "./camera.js";

/** @import { Camera } from "./camera.js" */
/** @import { Theme } from "./theme.js" */

const DEEPEST_LEVEL = 19;
const SPARE_TILES = 64;

/** @typedef {{image: HTMLImageElement, bitmap?: ImageBitmap, theme?: Theme}} Tile */

/** Street tiles from a URL template. A tile that is missing leaves what is beneath it showing. */
export class Tiles {
  #template;
  #onLoad;
  /** @type {Map<string, Tile>} Least recently drawn first. */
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
    let inView = 0;
    for (let y = tileAt(top); y <= tileAt(top + height / scale); y++) {
      for (let x = tileAt(left); x <= tileAt(left + width / scale); x++) {
        const [dx, dy] = [edge(x, left), edge(y, top)];
        /** @type {Box} */
        const box = [dx, dy, edge(x + 1, left) - dx, edge(y + 1, top) - dy];
        this.#request(z, x, y);
        this.#drawBest(pen, z, x, y, box, theme);
        inView++;
      }
    }
    for (const name of [...this.#cache.keys()].slice(0, -inView - SPARE_TILES)) this.#cache.delete(name);
  }

  /**
   * Draws the tile or, until it has loaded, its part of the nearest one above it.
   *
   * @param {CanvasRenderingContext2D} pen
   * @param {number} z
   * @param {number} x
   * @param {number} y
   * @param {Box} box
   * @param {Theme} theme
   */
  #drawBest(pen, z, x, y, box, theme) {
    for (let up = 0; up <= z; up++) {
      const tile = this.#cache.get(`${z - up}/${x >> up}/${y >> up}`);
      if (!tile?.image.complete || !tile.image.naturalWidth) continue;
      if (!tile.bitmap || tile.theme !== theme) tile.bitmap = render(tile.image, theme);
      tile.theme = theme;
      const parts = 2 ** up;
      const size = tile.bitmap.width / parts;
      return pen.drawImage(tile.bitmap, (x % parts) * size, (y % parts) * size, size, size, ...box);
    }
  }

  /**
   * @param {number} z
   * @param {number} x
   * @param {number} y
   */
  #request(z, x, y) {
    const name = `${z}/${x}/${y}`;
    let tile = this.#cache.get(name);
    if (!tile) {
      /** @type {Record<string, string | number>} */
      const values = { z, x, y, s: "abc"[(x + y) % 3], r: devicePixelRatio > 1 ? "@2x" : "" };
      tile = { image: new Image() };
      tile.image.onload = this.#onLoad;
      tile.image.src = this.#template.replace(/\{([zxysr])\}/g, (_, letter) => String(values[letter]));
    }
    this.#cache.delete(name);
    this.#cache.set(name, tile);
  }
}

/** @typedef {[x: number, y: number, width: number, height: number]} Box */

/**
 * Renders a tile once, since a vector image is slow to draw. For the dark scheme its lightness is
 * inverted, its hues are kept, and its black is raised to the ground's colour.
 *
 * @param {HTMLImageElement} image
 * @param {Theme} theme
 */
function render(image, theme) {
  const { naturalWidth: size } = image;
  const canvas = new OffscreenCanvas(size, size);
  const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.drawImage(image, 0, 0, size, size);
  const light = canvas.transferToImageBitmap();
  if (!theme.dark) return light;
  /** @type {(mode: GlobalCompositeOperation, color?: string) => void} */
  const lay = (mode, color) => {
    pen.globalCompositeOperation = mode;
    if (!color) return pen.drawImage(light, 0, 0);
    pen.fillStyle = color;
    pen.fillRect(0, 0, size, size);
  };
  lay("source-over");
  lay("difference", "#fff");
  lay("color");
  lay("screen", theme.ground);
  return canvas.transferToImageBitmap();
}
