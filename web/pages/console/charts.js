import { el } from "../dom.js";

const SAMPLES = 60;
const SVG = "http://www.w3.org/2000/svg";

/** The last minute or so of a reading. */
export class Trend {
  /** @type {number[]} */
  values = [];

  get last() {
    return this.values.at(-1) ?? 0;
  }

  /** @param {number} value */
  add(value) {
    this.values = [...this.values, value].slice(-SAMPLES);
    return this;
  }

  /** Draws the values against a baseline of zero, across the whole width however few they are. */
  sparkline() {
    const values = this.values.length === 1 ? [this.last, this.last] : this.values;
    const highest = Math.max(...values) || 1;
    const width = Math.max(1, values.length - 1);
    const line = values.map((value, i) => `${i},${(10 - (9.5 * value) / highest).toFixed(2)}`).join(" ");
    const chart = document.createElementNS(SVG, "svg");
    chart.setAttribute("class", "spark");
    chart.setAttribute("aria-hidden", "true");
    chart.setAttribute("viewBox", `0 0 ${width} 10`);
    chart.setAttribute("preserveAspectRatio", "none");
    const shapes = { polygon: `0,10 ${line} ${width},10`, polyline: line };
    for (const [shape, points] of Object.entries(shapes)) {
      chart.appendChild(document.createElementNS(SVG, shape)).setAttribute("points", points);
    }
    return chart;
  }
}

/**
 * @param {number} value
 * @param {number} highest
 * @param {string} [kind]
 */
export function bar(value, highest, kind = "") {
  const element = el("div", { class: `bar ${kind}` });
  element.style.width = value ? `${Math.max(1, (100 * value) / highest)}%` : "0";
  return element;
}
