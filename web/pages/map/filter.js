// The filter field, in which "route_id=M4 & speed>0" becomes a view's `where`.

/** @typedef {NonNullable<import("../../client.js").View["where"]>} Where */

const TERM = /^([^=!<>]+?)\s*(=|!=|<=|>=|<|>)\s*([^=<>].*)$/;

/** @type {Record<string, string>} */
const COMPARISONS = { "!=": "not", "<": "lt", "<=": "lte", ">": "gt", ">=": "gte" };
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
  /** @type {Map<string, any>} */
  const where = new Map();
  for (const term of text.trim() ? (text.match(/(?:"[^"]*"|[^&])+/g) ?? [text]) : []) {
    const [, path, sign, value] = TERM.exec(term.trim()) ?? [];
    if (!path) throw new SyntaxError("Write a field, a sign and a value, as in route_id=M4 & speed>0.");
    const earlier = where.get(path);
    if (earlier && (sign === "=" || Array.isArray(earlier) || COMPARISONS[sign] in earlier)) {
      throw new SyntaxError(`${path} is named twice. For one of several values, write ${path}=a|b.`);
    }
    if (sign === "=") where.set(path, (value.match(/(?:"[^"]*"|[^|])+/g) ?? []).flatMap(readings));
    else where.set(path, { ...earlier, [COMPARISONS[sign]]: readings(value).at(-1) });
  }
  return where.size > 0 ? Object.fromEntries(where) : undefined;
}

/**
 * Lists what a typed value may mean. Digits stay text, which to the gateway equals the number.
 *
 * @param {string} typed In quotes, it is taken as it is.
 */
function readings(typed) {
  const value = typed.trim();
  if (/^".*"$/.test(value)) return [value.slice(1, -1)];
  return LITERALS.has(value) ? [value, LITERALS.get(value)] : [value];
}
