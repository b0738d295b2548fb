// The filter field, in which "route_id=M4 & speed>0" becomes a view's `where`.

/** @typedef {NonNullable<import("../../client.js").View["where"]>} Where */

const TERM = /^([^=!<>]+?)\s*(=|!=|<=|>=|<|>)\s*([^=<>].*)$/;
const ADVICE = "Write a field, a sign and a value, as in route_id=M4|M5 & speed>0.";

/** A phone's keyboard curls the quotes that are typed. */
const QUOTED = /"[^"]*"|“[^”]*”|\B'[^']*'\B|‘[^’]*’/.source;

/** @type {Record<string, string>} */
const BOUNDS = { "<": "lt", "<=": "lte", ">": "gt", ">=": "gte" };
/** @type {Map<string, boolean | null>} */
const LITERALS = new Map([
  ["true", true],
  ["false", false],
  ["null", null],
]);

/**
 * Returns undefined for a blank text, and throws a sentence's worth of advice for a wrong one.
 *
 * @param {string} text
 * @returns {Where | undefined}
 */
export function parseFilter(text) {
  if (!text.trim()) return;
  /** @type {Map<string, any>} */
  const where = new Map();
  for (const term of split(text, "&")) {
    const [, path, sign, typed] = TERM.exec(term) ?? [];
    if (!path) throw new SyntaxError(ADVICE);
    const values = split(typed, "|");
    // In "a=1 | b=2" the second half is a condition, and no value of a.
    if (values.slice(1).some((value) => BOUNDS[sign] || (unquote(value) === value && TERM.test(value)))) {
      throw new SyntaxError(
        "Write | only between the values after = or !=. Put a value with a sign in quotes.",
      );
    }
    const earlier = where.get(path);
    if (earlier && (sign === "=" || Array.isArray(earlier) || BOUNDS[sign] in earlier)) {
      throw new SyntaxError(`${path} is named twice. For one of several values, write ${path}=a|b.`);
    }
    if (BOUNDS[sign]) where.set(path, { ...earlier, [BOUNDS[sign]]: unquote(values[0]) });
    else if (sign === "=") where.set(path, values.flatMap(readings));
    else where.set(path, { ...earlier, not: [...(earlier?.not ?? []), ...values.flatMap(readings)] });
  }
  return Object.fromEntries(where);
}

/**
 * Splits a text outside its quotes, into at least one part that is not blank.
 *
 * @param {string} text
 * @param {"&" | "|"} separator
 */
function split(text, separator) {
  const parts = text.match(new RegExp(`(?:${QUOTED}|[^${separator}])+`, "g")) ?? [];
  const filled = parts.map((part) => part.trim()).filter(Boolean);
  if (filled.length === 0) throw new SyntaxError(ADVICE);
  return filled;
}

/** @param {string} value */
const unquote = (value) => (new RegExp(`^(?:${QUOTED})$`).test(value) ? value.slice(1, -1) : value);

/**
 * Lists what a typed value may mean. Digits stay text, which to the gateway equals the number.
 *
 * @param {string} value In quotes, it is taken as it is.
 */
const readings = (value) => (LITERALS.has(value) ? [value, LITERALS.get(value)] : [unquote(value)]);
