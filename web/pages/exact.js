// Parsing JSON so that every number can be shown as it was written.

/** A number that JavaScript would write otherwise, such as 64000.50, 0.00000081 or 9007199254740993. */
class Digits extends Number {
  #text;

  /** @param {string} text */
  constructor(text) {
    super(text);
    this.#text = text;
  }

  toString() {
    return this.#text;
  }

  toJSON() {
    return /** @type {JSON & {rawJSON(text: string): unknown}} */ (JSON).rawJSON(this.#text);
  }
}

/** Finds at least every such number. Most messages have none, and are spared the slower parse. */
const SUSPECT = /[:,[](-?(?:[\d.]{16,}|\d+\.\d*0|0\.0{6}\d+|[\d.]+[eE][-+]?\d+)|-0)(?=[,}\]])/g;

/** @param {string} digits */
const isRewritten = (digits) => String(Number(digits)) !== digits;

/** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
const keepDigits = (_key, value, { source } = {}) =>
  typeof value === "number" && source && String(value) !== source ? new Digits(source) : value;

/** @param {string} text Compact JSON. */
export function parseExactly(text) {
  for (const [, digits] of text.matchAll(SUSPECT))
    if (isRewritten(digits)) return JSON.parse(text, keepDigits);
  return JSON.parse(text);
}
