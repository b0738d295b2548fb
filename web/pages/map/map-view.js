import { find, setText } from "../dom.js";
import { Camera } from "./camera.js";
import { listenForGestures } from "./gestures.js";
import { drawGraticule, scaleBar } from "./graticule.js";
import { MarkerLayer } from "./marker-layer.js";
import { darkScheme, readTheme } from "./theme.js";
import { Tiles } from "./tiles.js";

/** @param {string} selector */
const penOf = (selector) =>
  /** @type {CanvasRenderingContext2D} */ (find(selector, HTMLCanvasElement).getContext("2d"));

/** The map itself. It draws only while something moves, and the ground only when the camera does. */
export class MapView {
  #camera = new Camera();
  #groundPen = penOf("#ground");
  #markerPen = penOf("#markers");
  layer = new MarkerLayer(this.#markerPen, this.#camera);

  #theme = readTheme();
  #tiles;
  #frameRequested = false;
  #groundStale = true;
  /** Until the user moves the camera, it is refitted when the window changes or records arrive. */
  #fitted = true;
  #aimed = false;

  /**
   * @param {import("../shell.js").Settings} settings
   * @param {(key: string | undefined) => void} onTap
   */
  constructor(settings, onTap) {
    if (settings.tiles) {
      this.#tiles = new Tiles(settings.tiles, () => this.#redrawAll());
      setText(find("#credit"), settings.tiles_credit);
    }
    /** @type {import("./gestures.js").Controls} */
    const controls = {
      pan: (dx, dy) => this.#steer(() => this.#camera.pan(dx, dy)),
      zoom: (levels, x, y) => this.#steer(() => this.#camera.zoomBy(levels, x, y)),
      fit: () => {
        this.#fitted = true;
        this.keepFitted();
      },
      tap: (x, y) => onTap(this.layer.keyAt(x, y)),
    };
    listenForGestures(find("#markers"), controls);
    find("#zoom-in").onclick = () => controls.zoom(1);
    find("#zoom-out").onclick = () => controls.zoom(-1);
    find("#fit").onclick = controls.fit;
    new ResizeObserver(([entry]) => this.#resize(entry.contentRect)).observe(find("#stage"));
    darkScheme.addEventListener("change", () => {
      this.#theme = readTheme();
      this.#redrawAll();
    });
  }

  /** Shows every marker, unless the user has chosen a view. */
  keepFitted() {
    if (this.#fitted) this.#camera.fit(this.layer.markers.values());
    this.#aimed ||= this.layer.markers.size > 0;
    this.#redrawAll();
  }

  /** @param {string} key */
  centerOn(key) {
    const marker = this.layer.markers.get(key);
    if (marker) this.#steer(() => Object.assign(this.#camera, { x: marker.x, y: marker.y }));
  }

  redraw() {
    if (this.#frameRequested) return;
    this.#frameRequested = true;
    requestAnimationFrame(() => {
      this.#frameRequested = false;
      this.#draw();
    });
  }

  #redrawAll() {
    this.#groundStale = true;
    this.redraw();
  }

  /** @param {() => void} move */
  #steer(move) {
    move();
    this.#fitted = false;
    this.#aimed = true;
    this.#redrawAll();
  }

  /** @param {DOMRectReadOnly} size */
  #resize({ width, height }) {
    if (!width || !height) return;
    // A banner that changes only the height must not make the map jump.
    const refit = width !== this.#camera.width;
    Object.assign(this.#camera, { width, height });
    if (refit) this.keepFitted();
    this.#groundStale = true;
    this.#draw();
  }

  #draw() {
    if (!this.#camera.width) return;
    this.#sizeCanvases();
    if (this.#groundStale) this.#drawGround();
    if (this.layer.draw(performance.now(), this.#theme)) this.redraw();
  }

  /** Checked each frame, since a window can move to a screen of another density without resizing. */
  #sizeCanvases() {
    const width = Math.round(this.#camera.width * devicePixelRatio);
    const height = Math.round(this.#camera.height * devicePixelRatio);
    for (const { canvas } of [this.#groundPen, this.#markerPen]) {
      if (canvas.width === width && canvas.height === height) continue;
      Object.assign(canvas, { width, height });
      this.#groundStale = true;
    }
  }

  #drawGround() {
    const pen = this.#groundPen;
    this.#groundStale = false;
    pen.scale(devicePixelRatio, devicePixelRatio);
    drawGraticule(pen, this.#camera, this.#theme);
    pen.resetTransform();
    // Tiles of the whole world would be thrown away as soon as there are markers to fit.
    if (this.#aimed) this.#tiles?.draw(pen, this.#camera, this.#theme);
    const { text, pixels } = scaleBar(this.#camera);
    setText(find("#scale"), text);
    find("#scale").style.width = `${pixels}px`;
  }
}
