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
    if (this.values.push(value) > SAMPLES) this.values.shift();
  }

  /** Draws the values against a baseline of zero, with the newest at the right edge. */
  sparkline() {
    const { values } = this;
    const highest = Math.max(...values) || 1;
    const start = SAMPLES - values.length;
    const line = values
      .map((value, i) => `${start + i},${(10 - (9.5 * value) / highest).toFixed(2)}`)
      .join(" ");
    const chart = document.createElementNS(SVG, "svg");
    chart.setAttribute("class", "spark");
    chart.setAttribute("aria-hidden", "true");
    chart.setAttribute("viewBox", `0 0 ${SAMPLES - 1} 10`);
    chart.setAttribute("preserveAspectRatio", "none");
    const shapes = { polygon: `${start},10 ${line} ${SAMPLES - 1},10`, polyline: line };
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
