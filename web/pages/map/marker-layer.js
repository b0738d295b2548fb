import { Crowd } from "./crowd.js";
import { Marker } from "./marker.js";
import { lookOf, Sprites } from "./sprites.js";

/** @import { Camera } from "./camera.js" */
/** @import { Theme } from "./theme.js" */

/** With more markers than this in view, trails would only hide them, and a `Crowd` draws faster. */
const CROWD = 1000;
const DIMMED = 0.18;
/** Markers this far outside the view are still drawn, in CSS pixels. */
const OVERSCAN = 40;
const TAP_RADIUS = 18;

/** @param {number} room Square CSS pixels of the view for each marker in it. */
const markerSize = (room) => (room < 180 ? 9 : room < 1200 ? 12 : 17);

/** The markers, their trails and the selection. */
export class MarkerLayer {
  /** @type {Map<string, Marker>} */
  markers = new Map();
  /** @type {string | undefined} */
  selected;
  /** @type {((key: string) => boolean) | undefined} While a search is on, which keys are not dimmed. */
  highlighted;

  #pen;
  #camera;
  /** @type {Sprites | undefined} */
  #sprites;
  /** @type {Crowd | undefined} */
  #crowd;
  /** @type {Marker[]} */
  #inView = [];
  /** How many are in view, to within a tenth, so that the style does not flicker at a threshold. */
  #roughCount = 0;

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Camera} camera
   */
  constructor(pen, camera) {
    this.#pen = pen;
    this.#camera = camera;
  }

  /**
   * @param {string} key
   * @param {import("./marker.js").At} at
   * @param {number} color
   * @param {number} time
   */
  place(key, at, color, time) {
    let marker = this.markers.get(key);
    if (marker) marker.moveTo(at, time);
    else this.markers.set(key, (marker = new Marker(key, at, time)));
    marker.color = color;
  }

  /**
   * Returns the key of the marker nearest to a screen point, if one is within a finger's reach.
   *
   * @param {number} x
   * @param {number} y
   */
  keyAt(x, y) {
    const { left, top, scale } = this.#camera;
    let [key, reach] = [/** @type {string | undefined} */ (undefined), TAP_RADIUS];
    for (const marker of this.#inView) {
      const distance = Math.hypot((marker.x - left) * scale - x, (marker.y - top) * scale - y);
      if (distance <= reach) [key, reach] = [marker.key, distance];
    }
    return key;
  }

  /** How many markers the last frame showed. */
  get inView() {
    return this.#inView.length;
  }

  get selectedMarker() {
    return this.selected === undefined ? undefined : this.markers.get(this.selected);
  }

  /**
   * Puts every marker where it belongs at this time, and reports whether any has further to go.
   *
   * @param {number} time
   */
  advance(time) {
    let moving = false;
    for (const marker of this.markers.values()) if (marker.advance(time)) moving = true;
    return moving;
  }

  /** @param {Theme} theme */
  draw(theme) {
    this.#cull();
    const room = (this.#camera.width * this.#camera.height) / this.#roughCount;
    const size = markerSize(room) * devicePixelRatio;
    if (this.#sprites?.size !== size || this.#sprites.theme !== theme) {
      this.#sprites = new Sprites(size, theme);
    }
    const { highlighted } = this;
    const bright = highlighted ? this.#inView.filter((marker) => highlighted(marker.key)) : this.#inView;
    const dim = highlighted ? this.#inView : [];
    const crowded = this.#roughCount > CROWD;
    if (crowded) this.#drawCrowd(dim, bright, this.#sprites);
    else this.#drawFew(dim, bright, this.#sprites);
    if (!crowded || (highlighted && bright.length <= CROWD)) this.#drawTrails(bright, theme);

    const selected = this.selectedMarker;
    if (selected) {
      this.#drawTrails([selected], theme);
      this.#drawRing(selected, theme);
      this.#stamp([selected], this.#sprites, 1);
    }
  }

  #cull() {
    const { x, y, width, height, scale } = this.#camera;
    const reachX = (width / 2 + OVERSCAN) / scale;
    const reachY = (height / 2 + OVERSCAN) / scale;
    let count = 0;
    for (const marker of this.markers.values()) {
      if (Math.abs(marker.x - x) < reachX && Math.abs(marker.y - y) < reachY) this.#inView[count++] = marker;
    }
    this.#inView.length = count;
    if (Math.abs(count - this.#roughCount) > this.#roughCount / 10) this.#roughCount = count;
  }

  /** The camera in device pixels. */
  get #view() {
    const { left, top, scale } = this.#camera;
    return { left, top, scale: scale * devicePixelRatio };
  }

  /** @type {(dim: Marker[], bright: Marker[], sprites: Sprites) => void} */
  #drawFew(dim, bright, sprites) {
    this.#pen.clearRect(0, 0, this.#pen.canvas.width, this.#pen.canvas.height);
    this.#stamp(dim, sprites, DIMMED);
    this.#stamp(bright, sprites, 1);
  }

  /** @type {(dim: Marker[], bright: Marker[], sprites: Sprites) => void} */
  #drawCrowd(dim, bright, sprites) {
    const { canvas } = this.#pen;
    if (this.#crowd?.sprites !== sprites || !this.#crowd.fits(canvas))
      this.#crowd = new Crowd(sprites, canvas);
    const crowd = this.#crowd;
    const { left, top, scale } = this.#view;
    for (const markers of [dim, bright]) {
      const opacity = markers === dim ? DIMMED : 1;
      for (const marker of markers) {
        crowd.stamp(lookOf(marker), (marker.x - left) * scale, (marker.y - top) * scale, opacity);
      }
    }
    crowd.paint(this.#pen);
  }

  /**
   * @param {Marker[]} markers
   * @param {Sprites} sprites
   * @param {number} opacity
   */
  #stamp(markers, sprites, opacity) {
    const { left, top, scale } = this.#view;
    this.#pen.globalAlpha = opacity;
    for (const marker of markers) {
      sprites.stamp(this.#pen, lookOf(marker), (marker.x - left) * scale, (marker.y - top) * scale);
    }
  }

  /**
   * Draws beneath what is there.
   *
   * @param {Marker[]} markers
   * @param {Theme} theme
   */
  #drawTrails(markers, theme) {
    const pen = this.#pen;
    const { left, top, scale } = this.#view;
    pen.globalAlpha = 0.4;
    pen.lineWidth = 2.5 * devicePixelRatio;
    pen.lineJoin = "bevel";
    pen.globalCompositeOperation = "destination-over";
    for (const { trail, x, y, color } of markers) {
      if (trail.length === 0) continue;
      pen.strokeStyle = theme.palette[color];
      pen.beginPath();
      for (let i = 0; i < trail.length; i += 2)
        pen.lineTo((trail[i] - left) * scale, (trail[i + 1] - top) * scale);
      pen.lineTo((x - left) * scale, (y - top) * scale);
      pen.stroke();
    }
    pen.globalCompositeOperation = "source-over";
  }

  /**
   * @param {Marker} marker
   * @param {Theme} theme
   */
  #drawRing({ x, y }, theme) {
    const pen = this.#pen;
    const { left, top, scale } = this.#view;
    pen.globalAlpha = 1;
    pen.fillStyle = theme.surface;
    pen.strokeStyle = theme.ink;
    pen.lineWidth = 2 * devicePixelRatio;
    pen.beginPath();
    pen.arc((x - left) * scale, (y - top) * scale, 13 * devicePixelRatio, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
  }
}
