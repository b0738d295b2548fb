// Keys and records as text.

import { formatValue } from "../format.js";

const MOST_FIELDS = 500;
const DEEPEST_FIELD = 3;

export const byKey = new Intl.Collator("en", { numeric: true }).compare;

/** @param {string} key */
export const keyLabel = (key) => key || "(no key)";

/**
 * Lists a record's values by dotted path.
 *
 * @param {unknown} value
 * @param {string[]} path
 * @returns {[path: string, text: string][]}
 */
export function fields(value, path = []) {
  const opens =
    typeof value === "object" &&
    value !== null &&
    !(value instanceof Number) &&
    !(path.length > 0 && Array.isArray(value));
  const members = opens && path.length < DEEPEST_FIELD ? Object.entries(value).slice(0, MOST_FIELDS) : [];
  if (members.length === 0) return [[path.length > 0 ? path.join(".") : "value", formatValue(value)]];
  return members.flatMap(([name, member]) => fields(member, [...path, name]));
}
