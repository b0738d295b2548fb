const DIRECTIONS = 64;
/** An arrow for each direction, and a dot for none. */
const COLUMNS = DIRECTIONS + 1;

/** Every look a marker can have at one size, drawn once: stamping is far cheaper than filling paths. */
export class Sprites {
  #sheet;
  #pixels;

  /**
   * @param {number} size In device pixels.
   * @param {import("./theme.js").Theme} theme
   */
  constructor(size, theme) {
    this.size = size;
    this.theme = theme;
    const cell = (this.cell = Math.ceil(size) + 2);
    const canvas = new OffscreenCanvas(cell * COLUMNS, cell * theme.palette.length);
    const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const arrow = new Path2D("M0 -.43 L.3 .33 L0 .17 L-.3 .33 Z");
    const dot = new Path2D("M-.24 0 a.24 .24 0 1 0 .48 0 a.24 .24 0 1 0 -.48 0");
    pen.strokeStyle = theme.ground;
    pen.lineJoin = "round";
    pen.lineWidth = 0.13;
    theme.palette.forEach((color, row) => {
      pen.fillStyle = color;
      for (let column = 0; column < COLUMNS; column++) {
        const shape = column < DIRECTIONS ? arrow : dot;
        pen.setTransform(size, 0, 0, size, (column + 0.5) * cell, (row + 0.5) * cell);
        pen.rotate((column / DIRECTIONS) * 2 * Math.PI);
        pen.stroke(shape);
        pen.fill(shape);
      }
    });
    this.#pixels = pen.getImageData(0, 0, canvas.width, canvas.height);
    this.#sheet = canvas.transferToImageBitmap();
  }

  /**
   * Draws a look centred on a point, in device pixels.
   *
   * @param {CanvasRenderingContext2D} pen
   * @param {number} look
   * @param {number} x
   * @param {number} y
   */
  stamp(pen, look, x, y) {
    const { cell } = this;
    pen.drawImage(this.#sheet, ...this.#box(look), x - cell / 2, y - cell / 2, cell, cell);
  }

  /**
   * Yields each pixel of a look that is not clear.
   *
   * @param {number} look
   */
  *dots(look) {
    const [left, top] = this.#box(look);
    const colors = new Int32Array(this.#pixels.data.buffer);
    for (let y = 0; y < this.cell; y++) {
      for (let x = 0; x < this.cell; x++) {
        const color = colors[(top + y) * this.#pixels.width + left + x];
        if (color >>> 24) yield { x, y, color };
      }
    }
  }

  /**
   * @param {number} look
   * @returns {import("./tiles.js").Box}
   */
  #box(look) {
    const { cell } = this;
    return [(look % COLUMNS) * cell, Math.floor(look / COLUMNS) * cell, cell, cell];
  }
}

/**
 * Numbers a marker's colour and direction.
 *
 * @param {import("./marker.js").Marker} marker
 */
export function lookOf({ heading, color }) {
  const column =
    heading === undefined ? DIRECTIONS : Math.round((heading / 360) * DIRECTIONS) & (DIRECTIONS - 1);
  return color * COLUMNS + column;
}
