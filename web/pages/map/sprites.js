const DIRECTIONS = 64;

/** Every look a marker can have at one size, drawn once: stamping is far cheaper than filling paths. */
export class Sprites {
  #sheet;
  #cell;

  /**
   * @param {number} size In device pixels.
   * @param {import("./theme.js").Theme} theme
   */
  constructor(size, theme) {
    this.size = size;
    this.theme = theme;
    const cell = (this.#cell = Math.ceil(size) + 2);
    const canvas = new OffscreenCanvas(cell * (DIRECTIONS + 1), cell * theme.palette.length);
    const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const arrow = new Path2D("M0 -.43 L.3 .33 L0 .17 L-.3 .33 Z");
    const dot = new Path2D("M-.24 0 a.24 .24 0 1 0 .48 0 a.24 .24 0 1 0 -.48 0");
    pen.strokeStyle = theme.ground;
    pen.lineJoin = "round";
    pen.lineWidth = 0.13;
    theme.palette.forEach((color, row) => {
      pen.fillStyle = color;
      for (let column = 0; column <= DIRECTIONS; column++) {
        const shape = column < DIRECTIONS ? arrow : dot;
        pen.setTransform(size, 0, 0, size, (column + 0.5) * cell, (row + 0.5) * cell);
        pen.rotate((column / DIRECTIONS) * 2 * Math.PI);
        pen.stroke(shape);
        pen.fill(shape);
      }
    });
    this.#sheet = canvas.transferToImageBitmap();
  }

  /**
   * Draws a marker centred on a point, in device pixels.
   *
   * @param {CanvasRenderingContext2D} pen
   * @param {import("./marker.js").Marker} marker
   * @param {number} x
   * @param {number} y
   */
  stamp(pen, { heading, color }, x, y) {
    const cell = this.#cell;
    const column =
      heading === undefined ? DIRECTIONS : Math.round((heading / 360) * DIRECTIONS) & (DIRECTIONS - 1);
    pen.drawImage(
      this.#sheet,
      column * cell,
      color * cell,
      cell,
      cell,
      x - cell / 2,
      y - cell / 2,
      cell,
      cell,
    );
  }
}
